-- Runs a function that builds a kernel, or the Lua file that returns one.
local Build = require "heddle.builder.state"
local check = require "heddle.check"
local functions = require "heddle.builder.kit"
local native = require "heddle.native"
local nodes = require "heddle.builder.nodes"
local script_files = require "heddle.script_files"
local tables = require "heddle.tables"
local types = require "heddle.builder.types"

local builder = {}

--- What a build function is given. A name that it lacks is looked up in the kernel.
---@class heddle.Kit: heddle.Types
---@field width integer
---@field defines table<string, string|true>
---@field [string] any

---@param build heddle.Build
---@param defines string[]
---@return heddle.Kit
local function new_kit(build, defines)
  local kit = { width = build.native:width(), defines = {} } ---@type table<string, any>
  for _, define in ipairs(defines) do
    kit.defines[define:match("[^=]*")] = define:match("=(.*)") or true
  end
  for name, value in pairs(types.public) do
    kit[name] = value
  end
  for _, group in pairs(functions) do
    for name, func in pairs(group) do
      local function bound(...)
        if rawequal(..., kit) then
          nodes.check(Build.here(build), kit)
        end
        return func(Build.here(build), ...)
      end
      -- Lua limits the nesting of C calls, which blocks should be spared.
      kit[name] = group == functions.values and native.keep_caller(bound) or bound
    end
  end
  return setmetatable(kit, {
    __index = function(_, name)
      if name == "null" then
        return nodes.offer(Build.here(build), "null")
      end
      return functions.values.name(Build.here(build), name)
    end,
    __newindex = function(_, name)
      Build.here(build):misuse("k.%s cannot be replaced; to assign to a variable, use :set", name)
    end,
  })
end

local check_returned = check.fields { source = check.bytes, build = check.callable }

---@param path string
---@return heddle.Input
local function read_script(path)
  local returned = script_files.run(path)
  returned = type(returned) == "table" and check_returned(returned, "the table from " .. path)
    or { build = returned }
  if type(returned.build) ~= "function" then
    local complaint = "%s must return a function that builds a kernel, or "
      .. "{ source = ..., build = ... }; to run a script, use 'heddle run'"
    error(complaint:format(path), 0)
  end
  returned.name = returned.source and path .. " (source)" or path
  return returned
end

--- Tells apart the builds of one compile: those of its inputs, for each of its targets.
---@param input heddle.Input
---@param request table with `targets`, if the command has several
---@return string
local function subject_of(input, request)
  local position = 0
  for i, linked in ipairs(request.link or {}) do
    position = linked == input and i or position
  end
  return request.targets and ("%s/%s"):format(request.target, request.width) or tostring(position)
end

--- The calls that a build would make today, for the cache. Only the front end runs.
---@param subject string
---@param request table
---@return string?
function builder.calls(subject, request)
  local context <close> = native.context(request)
  local probe = require("heddle.trace").new()
  for _, named in ipairs(request.targets or { false }) do
    local narrow = named and require("heddle.several_targets").narrow(request, named) or request
    if not named or subject_of(narrow, narrow) == subject then
      require("heddle.unit").open(context, tables.merge(narrow, { trace = probe }))
    end
  end
  return (probe.builds or {})[subject]
end

--- Returns the input as the core is to read it, and the callback that adds to it.
---@param input heddle.Input with a `build`, or a Lua file
---@param request heddle.Request
---@return heddle.Input
---@return fun(handle: userdata)
function builder.prepare(input, request)
  local subject = subject_of(input, request)
  input = input.build and input or read_script(input.file)
  local function callback(handle)
    local build <close> = Build.start(handle, request.trace and {})
    build.kit = new_kit(build, request.defines or {})
    input.build(build.kit)
    build:expect_block(nil)
    nodes.check_uses(build)
    if build.log then
      request.trace:add_build(subject, table.concat(build.log))
    end
  end
  if input.source or input.file then
    return input, callback
  end
  return { name = input.name or "<built>", source = "" }, callback
end

return builder
