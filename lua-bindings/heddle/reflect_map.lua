-- The reflect map of a pipeline's run: the policy's layer, then the pipeline's, then the user's.
-- A layer that is a function is asked here, before the pass starts, so the core never calls Lua.
local check = require "heddle.check"
local tables = require "heddle.tables"

---@alias heddle.Reflect table<string, integer|boolean>|fun(key: string): any

---@class heddle.ReflectMap
---@field policy heddle.Reflect?
---@field pipeline heddle.Reflect?
---@field assigned heddle.Integers the pipeline's keys since it last gave a whole layer
---@field user heddle.Reflect?
---@field asked table<string, true> by the module or a script
---@field has_run? boolean the reflect pass has
---@field is_listed? boolean a script has gone through all of its keys
---@field view table<string, integer|boolean> what a script reads and writes as p.reflect
local ReflectMap = {}
ReflectMap.__index = ReflectMap

---@type heddle.Checker
function ReflectMap.check(value, what)
  check.expect(
    type(value) == "table" or type(value) == "function",
    value,
    what,
    "a table or a function"
  )
  return type(value) == "function" and value or check.integers(value, what)
end

---@param layer heddle.Reflect?
---@param key string
---@return integer?
local function look_up(layer, key)
  if type(layer) ~= "function" then
    return layer and layer[key] --[[@as integer?]]
  end
  local value = layer(key)
  return value ~= nil and check.integer(value, ("the reflect value of '%s'"):format(key)) or nil
end

ReflectMap.look_up = look_up

--- One layer that does the work of two. It is a table if both are.
---@param lower heddle.Reflect?
---@param upper heddle.Reflect?
---@return heddle.Reflect
function ReflectMap.overlay(lower, upper)
  if type(lower) ~= "function" and type(upper) ~= "function" then
    return tables.merge(lower, upper)
  end
  return function(key)
    return look_up(upper, key) or look_up(lower, key)
  end
end

--- The layers that are above those of the policy and its overrides.
---@return heddle.Reflect
function ReflectMap:upper()
  return ReflectMap.overlay(ReflectMap.overlay(self.pipeline, self.assigned), self.user)
end

---@param policy heddle.Reflect?
---@param user heddle.Reflect?
---@param asked table<string, true>
---@return heddle.ReflectMap
function ReflectMap.new(policy, user, asked)
  local self =
    setmetatable({ policy = policy, user = user, assigned = {}, asked = asked }, ReflectMap)
  self.view = setmetatable({}, {
    __index = function(_, key)
      asked[check.string(key, "a key of p.reflect")] = true
      return look_up(self:upper(), key) or look_up(policy, key)
    end,
    __newindex = function(_, key, value)
      local what = "p.reflect." .. check.string(key, "a key of p.reflect")
      self.assigned[key] = value ~= nil and check.integer(value, what) or nil
    end,
    __pairs = function()
      local merged = {}
      self.is_listed = true
      for _, layer in ipairs { policy or {}, self.pipeline or {}, self.assigned, user or {} } do
        for key in pairs(type(layer) == "table" and layer or {}) do
          merged[key] = self.view[key]
        end
      end
      return pairs(merged)
    end,
  })
  return self
end

--- Lays a table or a function over what the pipeline has given so far.
---@param layer any
function ReflectMap:add(layer)
  local earlier = ReflectMap.overlay(self.pipeline, self.assigned)
  self.pipeline = ReflectMap.overlay(earlier, ReflectMap.check(layer, "p.reflect"))
  self.assigned = {}
end

--- For a run of the reflect pass: gives the answers for a function with an override, or with none.
--- The module's keys are listed only if a layer is a function, or the user's must be checked.
---@param module heddle.native.Module
---@return fun(override: heddle.Reflect?): heddle.Integers
function ReflectMap:answerer(module)
  local upper, known, keys = self:upper(), {}, nil
  local function list_keys()
    keys = keys or module:reflect_keys() or {}
    return keys
  end
  self.has_run = true
  for _, key in ipairs(self.user and list_keys() or {}) do
    self.asked[key] = true
  end
  return function(override)
    local lower = ReflectMap.overlay(self.policy, override)
    if type(upper) == "table" and type(lower) == "table" then
      return tables.merge(lower, upper)
    end
    local answers = {}
    for _, key in ipairs(list_keys()) do
      if known[key] == nil then
        known[key] = look_up(upper, key) or false
      end
      answers[key] = known[key] or look_up(lower, key)
    end
    return answers
  end
end

--- For a pass in C, whose keys are not known beforehand.
---@param key string
---@param override heddle.Reflect?
---@return integer
function ReflectMap:answer(key, override)
  self.asked[key] = true
  return look_up(self:upper(), key) or look_up(override, key) or look_up(self.policy, key) or 0
end

--- Warns of each of the user's keys that nothing has asked for.
---@param warn fun(message: string)
---@param may_run_later boolean another pipeline may yet run the reflect pass
function ReflectMap:finish(warn, may_run_later)
  local user = self.user
  if type(user) ~= "table" or (may_run_later and not self.has_run) then
    return
  end
  for _, key in ipairs(tables.sorted_keys(user)) do
    if not self.asked[key] then
      local help = self.has_run and check.suggestion(key, self.asked)
        or "; the reflect pass did not run"
      warn(("nothing asks for reflect key '%s'%s"):format(key, help))
    end
  end
end

return ReflectMap
