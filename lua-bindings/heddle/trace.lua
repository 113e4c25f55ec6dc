-- What a compile learns along the way that is not in its options or files, as questions with their
-- answers. The cache asks the same questions again before it trusts an entry.
local tables = require "heddle.tables"

---@alias heddle.Topic "script"|"module"|"reflect"|"reflect_keys"|"build"|"libdevice"|"gpu"

--- All but `values` is plain data, which can cross between processes.
---@class heddle.Trace
---@field answers table<string, string> fingerprints, by "topic:subject"
---@field questions string[] in the order of asking, as one script may set what the next one reads
---@field asked table<string, true> reflect keys
---@field builds? table<string, string> the calls that each build function made
---@field has_reflected? boolean the reflect pass has run
---@field has_run? boolean a pipeline has
---@field obstacle? string why the result cannot be kept
---@field unknown? string what cannot be fingerprinted, unless the caller vouches for it
---@field values { value: any, name: string, fingerprint: string }[]
local Trace = {}
Trace.__index = Trace

--- What is fingerprinted in place of each of Heddle's own functions and classes that scripts hold.
---@type table<any, any>
Trace.stand_ins = setmetatable({}, { __mode = "k" })

--- A pipeline may yield, and let another compile run meanwhile.
---@type table<thread, heddle.Trace?>
local running = setmetatable({}, { __mode = "k" })

---@return heddle.Trace
function Trace.new()
  return setmetatable({ answers = {}, questions = {}, asked = {}, values = {} }, Trace)
end

--- Makes this the trace that `Trace.record` adds to, until the result is closed.
---@return table
function Trace:enter()
  local thread = coroutine.running()
  local outer = running[thread]
  running[thread] = self
  return setmetatable({}, {
    __close = function()
      running[thread] = outer
    end,
  })
end

--- Fingerprints a value, which must then stay as it is.
---@param value any
---@param name string
---@return string
function Trace:watch(value, name)
  local fingerprint, unknown = require("heddle.fingerprint").of(value, name)
  self.unknown = self.unknown or unknown
  if type(value) == "table" or type(value) == "function" then
    table.insert(self.values, { value = value, name = name, fingerprint = fingerprint })
  end
  return fingerprint
end

--- A script that changes its own state does more than make code, and may make other code next time.
function Trace:check_values()
  for _, watched in ipairs(self.values) do
    if require("heddle.fingerprint").of(watched.value, watched.name) ~= watched.fingerprint then
      self.unknown = self.unknown or ("a variable that %s uses has changed"):format(watched.name)
    end
  end
end

---@param question string
---@param answer string
function Trace:note(question, answer)
  if not self.answers[question] then
    table.insert(self.questions, question)
  elseif self.answers[question] ~= answer then
    self.obstacle = self.obstacle or ("%s '%s' gave two values"):format(question:match("(.-):(.*)"))
  end
  self.answers[question] = answer
end

---@param topic heddle.Topic
---@param subject string
---@param value any
function Trace:add(topic, subject, value)
  self:note(topic .. ":" .. subject, self:watch(value, subject))
end

--- Returns the value, and adds it to the trace of the running compile, if that has one.
---@generic T
---@param topic heddle.Topic
---@param subject string
---@param value T
---@return T
function Trace.record(topic, subject, value)
  local self = running[coroutine.running()]
  if self then
    self:add(topic, subject, value)
  end
  return value
end

---@param subject string
---@param calls string
function Trace:add_build(subject, calls)
  self.builds = self.builds or {}
  self.builds[subject] = calls
  self:add("build", subject, calls)
end

--- Takes what the run of a pipeline asked of the user's reflect map. A function notes its own.
---@param map heddle.ReflectMap
function Trace:add_reflect(map)
  self.has_run, self.has_reflected = true, self.has_reflected or map.has_run
  for _, key in ipairs(tables.sorted_keys(map.asked)) do
    self.asked[key] = true
    if type(map.user) == "table" and map.decides(map.asked[key]) then
      self:add("reflect", key, map.user[key])
    end
  end
  if map.is_listed then
    self:add("reflect_keys", "", type(map.user) == "table" and map.user or nil)
  end
end

--- What a child process hands back for `merge`.
---@return table
function Trace:export()
  self:check_values()
  local fields = tables.merge(self)
  fields.values = nil
  return fields
end

---@param other heddle.Trace
function Trace:merge(other)
  for _, question in ipairs(other.questions) do
    self:note(question, other.answers[question])
  end
  for key in pairs(other.asked) do
    self.asked[key] = true
  end
  for _, field in ipairs { "has_reflected", "has_run", "obstacle", "unknown" } do
    self[field] = self[field] or other[field]
  end
end

return Trace
