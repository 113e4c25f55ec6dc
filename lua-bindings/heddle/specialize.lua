-- The values that are baked into exports, as users give them and as the core takes them.
local check = require "heddle.check"
local tables = require "heddle.tables"

local specialize = {}

--- By export, then by parameter. A list holds a table's or a struct's numbers in order.
---@alias heddle.Specialization table<string, table<string, number|boolean|number[]|heddle.Buffer>>

---@param value any
---@param what string
---@return number
local function check_number(value, what)
  if type(value) == "boolean" then
    return value and 1 or 0
  end
  check.expect(type(value) == "number", value, what, "a number or a boolean")
  return value
end

---@param value any
---@return table
local function as_list(value)
  local is_buffer = type(value) == "userdata" and getmetatable(value) ~= nil
  if is_buffer then
    local buffer = value ---@type any
    return buffer.totable and buffer:totable() or { value }
  end
  return type(value) == "table" and value or { value }
end

--- Gives a copy in which every value is a list of numbers.
specialize.check = check.map(check.map(function(given, what)
  return check.list(check_number)(as_list(given), what)
end))

--- Adds what follows `--specialize=`.
---@param exports heddle.Specialization
---@param text string
function specialize.parse(exports, text)
  local export, name, list = text:match("^([%w_]+)%.([%w_]+)=(.+)$")
  local numbers = {}
  for word in ((list or "") .. ","):gmatch("(.-),") do
    numbers[#numbers + 1] = tonumber(word)
      or ({ ["true"] = 1, ["false"] = 0 })[word]
      or check.fail("'--specialize' takes EXPORT.PARAMETER=NUMBER,..., got '%s'", text)
  end
  exports[export] = exports[export] or {}
  exports[export][name] = numbers
end

--- In a fixed order.
---@param exports heddle.Specialization?
---@return { export: string, parameter: string, numbers: number[] }[]
function specialize.list(exports)
  local list = {}
  exports = exports or {}
  for _, export in ipairs(tables.sorted_keys(exports)) do
    for _, name in ipairs(tables.sorted_keys(exports[export])) do
      list[#list + 1] = { export = export, parameter = name, numbers = exports[export][name] }
    end
  end
  return list
end

--- Equal values give equal keys.
---@param exports heddle.Specialization
---@return string
function specialize.key(exports)
  local words = {}
  for _, entry in ipairs(specialize.list(exports)) do
    words[#words + 1] = ("%q.%q"):format(entry.export, entry.parameter)
    for _, number in ipairs(entry.numbers) do
      words[#words + 1] = ("%q"):format(number)
    end
  end
  return table.concat(words, " ")
end

return specialize
