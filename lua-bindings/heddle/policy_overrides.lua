-- Applies a policy's `functions` to the module of one run of a pipeline.
local ReflectMap = require "heddle.reflect_map"
local check = require "heddle.check"
local tables = require "heddle.tables"

--- Gives either `name` or `pattern`.
---@class heddle.Override
---@field name? string
---@field pattern? string
---@field passes? table<string, any> as in a policy
---@field reflect? heddle.Reflect

---@class heddle.Overrides
---@field list heddle.Override[]
---@field module heddle.native.Module
---@field names table<string, true> every function that the module has had
---@field matched table<heddle.Override, true>
---@field missed table<heddle.Override, table<string, boolean>> by pass: it ran, but never applied
local Overrides = {}
Overrides.__index = Overrides

---@param override heddle.Override
---@param name string
---@return boolean
local function matches(override, name)
  if override.name then
    return override.name == name
  end
  local is_valid, found = pcall(string.find, name, override.pattern)
  if not is_valid then
    check.fail("the override for '%s' has a bad pattern: %s", override.pattern, found)
  end
  return found ~= nil
end

--- Calls `visit` for each function that the module has now and each override that matches it.
---@param visit? fun(name: string, override: heddle.Override)
function Overrides:each_match(visit)
  for _, name in ipairs(self.module:function_names() or {}) do
    self.names[name] = true
    for _, override in ipairs(self.list) do
      if matches(override, name) then
        self.matched[override] = true
        if visit then
          visit(name, override)
        end
      end
    end
  end
end

---@param list heddle.Override[]
---@param module heddle.native.Module
---@param matched table<heddle.Override, true>
---@return heddle.Overrides
function Overrides.new(list, module, matched)
  local self = setmetatable(
    { list = list, module = module, names = {}, matched = matched, missed = {} },
    Overrides
  )
  for _, override in ipairs(list) do
    self.missed[override] = {}
  end
  if #list > 0 then
    self:each_match()
  end
  return self
end

--- What the overrides choose for a pass, by the name of the function.
---@param pass string
---@return table<string, { settings: heddle.Integers, reflect: heddle.Reflect? }>
function Overrides:choices(pass)
  local choices, relevant = {}, {}
  for _, override in ipairs(self.list) do
    if (override.passes or {})[pass] or (pass == "reflect" and override.reflect) then
      relevant[override] = true
      self.missed[override][pass] = self.missed[override][pass] ~= false
    end
  end
  if next(relevant) then
    self:each_match(function(name, override)
      if relevant[override] then
        local earlier = choices[name] or {}
        self.missed[override][pass] = false
        choices[name] = {
          settings = tables.merge(earlier.settings, (override.passes or {})[pass]),
          reflect = ReflectMap.overlay(earlier.reflect, override.reflect),
        }
      end
    end)
  end
  return choices
end

--- Warns of each override that had no effect.
---@param warn fun(message: string)
function Overrides:finish(warn)
  for _, override in ipairs(self.list) do
    local subject = ("the policy's override for '%s'"):format(override.name or override.pattern)
    if not self.matched[override] then
      local suggestion = override.name and check.suggestion(override.name, self.names) or ""
      warn(("%s matches no function%s"):format(subject, suggestion))
    end
    for _, pass in
      ipairs(self.matched[override] and tables.sorted_keys(self.missed[override]) or {})
    do
      if self.missed[override][pass] then
        local reason = "the function was inlined or removed first; declare it noinline"
        warn(("%s has no effect on pass '%s', because %s"):format(subject, pass, reason))
      end
    end
  end
end

return Overrides
