-- Makes a pipeline of whatever can stand for one, such as a list, a file's path or `--passes=`.
local check = require "heddle.check"
local native = require "heddle.native"
local pass_list = require "heddle.pass_list"
local policies = require "heddle.policy"
local scope = require "heddle.pipeline_scope"
local scripts = require "heddle.scripts"
local tables = require "heddle.tables"

local loader = { check_rounds = check.range(1, 1000) }

---@param name string
---@param complaint string
local function check_llvm_name(name, complaint)
  if not native.llvm_passes:find(" " .. name .. " ", 1, true) then
    local known = tables.merge(policies.pass_settings, scripts.stock_names("pipeline"))
    for other in native.llvm_passes:gmatch("%S+") do
      known[other] = true
    end
    check.fail_unknown(complaint, name, known)
  end
end

local load_steps

---@param entry string one of a list of passes
---@param depth integer
---@param complaint string
---@return heddle.Pipeline
local function load_entry(entry, depth, complaint)
  if scripts.is_path(entry) and not entry:find("^repeat%s*[<(]") then
    return function(p)
      p:include(entry)
    end
  elseif scripts.is_stock("pipeline", entry) then
    return (scripts.load("pipeline", entry))
  end
  local name, parameters, body = pass_list.parts(entry)
  if name == "repeat" then
    if not body then
      check.fail("write repeat(PASS,...)")
    end
    local rounds = parameters
      and loader.check_rounds(tonumber(parameters) or parameters, "repeat's limit")
    local steps = loader.parse(body or "", depth + 1)
    return function(p)
      p:until_unchanged(steps, rounds)
    end
  elseif policies.pass_settings[name] then
    if body then
      check.fail("pass '%s' takes its settings between < and >", name)
    end
    local settings = policies.pass_settings[name](pass_list.settings(parameters), name)
    return function(p)
      p:run(name, settings)
    end
  end
  check_llvm_name(name, complaint)
  local passes = name:find("^ln?icm$") and ("loop-mssa(%s)"):format(entry) or entry
  return function(p)
    p:stage(body and (entry:gsub("%s", "")) or name, passes)
  end
end

---@param parts heddle.Pipeline[]
---@return heddle.Pipeline
local function in_order(parts)
  return function(p)
    for _, part in ipairs(parts) do
      part(p)
    end
  end
end

---@param depth integer
local function check_depth(depth)
  if depth > scope.MOST_NESTING then
    check.fail("a list of steps holds itself, or is nested more than %d deep", scope.MOST_NESTING)
  end
end

--- Makes a pipeline of a list as for `--passes=`. Files in it are read when their turn comes.
---@param list string
---@param depth? integer
---@return heddle.Pipeline
function loader.parse(list, depth)
  check_depth(depth or 0)
  local parts = {}
  for i, entry in ipairs(list:find("%S") and pass_list.split(list) or {}) do
    parts[i] = load_entry(entry, depth or 0, "unknown pass")
  end
  return in_order(parts)
end

---@param steps any
---@param what string
---@param depth integer
---@return heddle.Pipeline
function load_steps(steps, what, depth)
  check_depth(depth)
  scripts.check_steps(steps, what)
  if type(steps) == "function" then
    return steps
  elseif type(steps) == "string" and scripts.is_path(steps) then
    local value = scripts.beside(scripts.load("pipeline", steps), steps)
    local pipeline = load_steps(value, steps .. ": a pipeline", depth + 1)
    return function(p)
      scope.run_with(p, { file = steps }, pipeline)
    end
  elseif type(steps) == "string" and depth == 0 and steps:find("^[%w_-]+$") then
    return load_entry(steps, depth, "unknown pipeline")
  elseif type(steps) == "string" then
    return loader.parse(steps, depth)
  elseif getmetatable(steps) then
    return function(p)
      p:run(steps)
    end
  end
  return in_order(check.list(function(step, which)
    return load_steps(step, which, depth + 1)
  end)(steps, what))
end

--- Raises if the steps are at fault.
---@param steps heddle.Steps
---@return heddle.Pipeline
function loader.load(steps)
  return load_steps(steps, "a pipeline", 0)
end

return loader
