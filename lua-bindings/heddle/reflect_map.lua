-- The reflect map of a pipeline's run: the policy's layer, then the pipeline's, then the user's.
-- A layer that is a function is asked here, before the pass starts, so the core never calls Lua.
local check = require "heddle.check"
local tables = require "heddle.tables"

---@alias heddle.Reflect table<string, integer|boolean>|fun(key: string): any

--- What asked for each key. "dead code" is found only for keys that vary, and decides nothing.
---@alias heddle.Asked table<string, "script"|"code"|"dead code">

--- For each varied key, the one value that means the same as leaving it out, or false.
---@alias heddle.Defaults table<string, integer|false>

---@class heddle.ReflectMap
---@field defaults heddle.Defaults
---@field policy heddle.Reflect?
---@field pipeline heddle.Reflect?
---@field assigned heddle.Integers the pipeline's keys since it last gave a whole layer
---@field user heddle.Reflect?
---@field asked heddle.Asked
---@field varied? table<string, true> the user's keys that differ between variants
---@field is_in_family? boolean which checks those keys itself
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
---@param request heddle.Request
---@param asked table a heddle.Asked, or any set of keys if it is only to `finish`
---@return heddle.ReflectMap
function ReflectMap.new(policy, request, asked)
  local user = request.reflect
  local self =
    setmetatable({ policy = policy, user = user, assigned = {}, asked = asked }, ReflectMap)
  self.varied, self.is_in_family = request.varied, request.is_in_family
  self.defaults = {}
  self.view = setmetatable({}, {
    __index = function(_, key)
      asked[check.string(key, "a key of p.reflect")] = "script"
      return look_up(self:upper(), key) or look_up(policy, key)
    end,
    __newindex = function(_, key, value)
      local what = "p.reflect." .. check.string(key, "a key of p.reflect")
      self.assigned[key] = value ~= nil and check.integer(value, what) or nil
    end,
    __pairs = function()
      local merged = {}
      self.is_listed = true
      for key in pairs(self.varied or {}) do
        asked[key] = "script"
      end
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
    if self.asked[key] ~= "script" then
      self.asked[key] = self.varied and self.varied[key] and (self.asked[key] or "dead code")
        or "code"
    end
  end
  return function(override)
    local lower = ReflectMap.overlay(self.policy, override)
    for _, key in ipairs(self.is_in_family and list_keys() or {}) do
      if self.varied[key] then
        local value = self.assigned[key] or look_up(self.pipeline, key) or look_up(lower, key) or 0
        -- The core may have an answer of its own for a reserved key.
        local is_alike = not key:find("^__")
          and (self.defaults[key] == nil or self.defaults[key] == value)
        self.defaults[key] = is_alike and value
      end
    end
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

---@param asker string? a value of heddle.Asked
---@return boolean
function ReflectMap.decides(asker)
  return asker ~= nil and asker ~= "dead code"
end

--- Before the reflect pass, finds the varied keys that its live code asks for. Each in turn is left
--- open; if the other answers make every query of an open key dead, its value cannot matter.
---@param module heddle.native.Module
---@param choices heddle.native.PassChoices[] the usual, and then each override's
function ReflectMap:find_deciding(module, choices)
  local answers, open = {}, {}
  for key in pairs(self.asked) do
    local feature, value = key:match("^__HEDDLE_HAS_(.*)"), choices[1].reflect[key] or 0
    answers[key] = feature and (module:target():has(feature) and 1 or 0) or value
    for _, override in ipairs(feature and {} or choices) do
      answers[key] = (override.reflect[key] or 0) == value and answers[key] or nil
    end
  end
  for _, key in ipairs(tables.sorted_keys(self.varied)) do
    if self.asked[key] == "dead code" then
      local value = answers[key]
      answers[key], open[key] = nil, true
      for _, live in ipairs(module:open_keys(answers) or { key }) do
        if open[live] then
          answers[key], open[key], self.asked[key] = value, nil, "code"
          break
        end
      end
    end
  end
end

--- For a pass in C, whose keys are not known beforehand.
---@param key string
---@param override heddle.Reflect?
---@return integer
function ReflectMap:answer(key, override)
  self.asked[key] = "script"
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
    if not self.asked[key] and not (self.is_in_family and self.varied[key]) then
      local help = self.has_run and check.suggestion(key, self.asked)
        or "; the reflect pass did not run"
      warn(("nothing asks for reflect key '%s'%s"):format(key, help))
    end
  end
end

return ReflectMap
