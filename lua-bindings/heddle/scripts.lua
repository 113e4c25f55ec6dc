-- Finds policies and pipelines, each given by a stock name, a file's path or the value itself.
local Trace = require "heddle.trace"
local check = require "heddle.check"
local native = require "heddle.native"
local script_files = require "heddle.script_files"

local scripts = {}

---@alias heddle.ScriptKind "target"|"pipeline"

--- A script that a C host gives as text goes by a path too, or by a name in angle brackets.
---@param reference string
---@return boolean
function scripts.is_path(reference)
  return reference:find("/", 1, true) ~= nil
    or reference:sub(-4) == ".lua"
    or reference:find("^<.*>$") ~= nil
end

--- Returns a checker that accepts a name, a path or a value of a type.
---@param value_type type
---@return heddle.Checker
function scripts.reference_to(value_type)
  return function(value, what)
    if type(value) == "string" then
      return check.string(value, what)
    end
    check.expect(type(value) == value_type, value, what, "a name, a path or a " .. value_type)
    return value
  end
end

--- Accepts the outer form of heddle.Steps.
---@type heddle.Checker
function scripts.check_steps(value, what)
  local is_made = type(value) == "function" or type(value) == "table"
  check.expect(
    is_made or type(value) == "string",
    value,
    what,
    "a function, a list, a name or a path"
  )
  return is_made and value or check.string(value, what)
end

--- Makes a path that one file gives, alone or in a list, start from that file's folder.
---@generic T
---@param reference T
---@param file string?
---@return T
function scripts.beside(reference, file)
  local function rebase(path)
    local is_relative = type(path) == "string" and scripts.is_path(path) and not path:find("^/")
    return file and is_relative and (file:match("^.*/") or "") .. path or path
  end
  if not file or type(reference) ~= "table" or getmetatable(reference) or not reference[1] then
    return rebase(reference)
  end
  local list = {}
  for key, item in pairs(reference) do
    list[key] = rebase(item)
  end
  return list
end

---@param kind heddle.ScriptKind
---@param name string
---@return string
local function module_of(kind, name)
  return "heddle." .. kind .. "s." .. name
end

---@param kind heddle.ScriptKind
---@param name string
---@return boolean
function scripts.is_stock(kind, name)
  return package.preload[module_of(kind, name)] ~= nil
end

---@param kind heddle.ScriptKind
---@return table<string, true>
function scripts.stock_names(kind)
  local prefix, names = module_of(kind, ""), {}
  for module in pairs(package.preload) do
    if module:sub(1, #prefix) == prefix then
      names[module:sub(#prefix + 1)] = true
    end
  end
  return names
end

--- Returns the module that holds a stock script, or raises.
---@param kind heddle.ScriptKind
---@param name string
---@return string
function scripts.stock_module(kind, name)
  if not scripts.is_stock(kind, name) then
    check.fail_unknown("unknown " .. kind, name, scripts.stock_names(kind))
  end
  return module_of(kind, name)
end

--- A file is read afresh each time, so that a host sees edits.
---@param kind heddle.ScriptKind
---@param reference any
---@return any value
---@return string? file
function scripts.load(kind, reference)
  if type(reference) ~= "string" then
    return reference
  elseif not scripts.is_path(reference) then
    local module = scripts.stock_module(kind, reference)
    local value = require(module)
    -- A host may add stock names of its own, which the identity of the build does not cover.
    return native.is_embedded(module) and value or Trace.record("module", module, value)
  end
  return Trace.record("script", reference, script_files.run(reference)), reference
end

return scripts
