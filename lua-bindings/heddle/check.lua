-- Checks the values that scripts hand to Heddle. A checker takes a value and the words that name
-- it, and returns the value in its normal form or raises.
local tables = require "heddle.tables"

local check = {}

local LONGEST_MISSPELLING, MOST_LISTED = 100, 32

---@alias heddle.Checker fun(value: any, what: string): any
---@alias heddle.Integers table<string, integer>

--- Raises an error at the nearest line that is not Heddle's own.
---@param format string
---@param ... any
function check.fail(format, ...)
  local level = 1
  repeat
    level = level + 1
    local frame = debug.getinfo(level, "Sl")
  until not frame or (frame.currentline > 0 and not frame.source:find("^=heddle/"))
  error(format:format(...), level)
end

--- Edits that turn one into the other: a letter added, dropped, changed or swapped with the next.
---@param a string
---@param b string
---@return integer
local function distance(a, b)
  local earlier, above = {}, {}
  for i = 0, #a do
    local row = { [0] = i }
    for j = 1, #b do
      local change = a:byte(i) == b:byte(j) and 0 or 1
      row[j] = i == 0 and j or math.min(above[j] + 1, row[j - 1] + 1, above[j - 1] + change)
      if i > 1 and j > 1 and a:byte(i) == b:byte(j - 1) and a:byte(i - 1) == b:byte(j) then
        row[j] = math.min(row[j], earlier[j - 2] + 1)
      end
    end
    earlier, above = above, row
  end
  return above[#b]
end

--- "; did you mean 'x'?" for the key of `known` that is nearest to a misspelt name, or "".
---@param name string
---@param known table<string, any>
---@return string
function check.suggestion(name, known)
  local best, least = nil, math.max(#name // 3, 1) + 1
  for _, candidate in ipairs(#name <= LONGEST_MISSPELLING and tables.sorted_keys(known) or {}) do
    local edits = math.abs(#candidate - #name) < least and distance(name:lower(), candidate:lower())
    if edits and edits < least and edits < #name then
      best, least = candidate, edits
    end
  end
  return best and ("; did you mean '%s'?"):format(best) or ""
end

--- Raises for a name that is not among the keys of `known`, with the nearest or a list of them.
---@param complaint string such as "unknown pass"
---@param name any
---@param known table<string, any>
function check.fail_unknown(complaint, name, known)
  local names, help = tables.sorted_keys(known), check.suggestion(tostring(name), known)
  if help == "" and #names <= MOST_LISTED then
    help = #names == 0 and "; expected none" or "; expected one of " .. table.concat(names, ", ")
  end
  check.fail("%s '%s'%s", complaint, name, help)
end

---@param value any
---@return string
local function describe(value)
  if type(value) == "string" and #value <= 40 then
    return ("%q"):format(value)
  end
  return type(value) == "number" and tostring(value) or type(value)
end

--- Raises unless `holds`.
---@param holds any
---@param value any
---@param what string
---@param expected string
function check.expect(holds, value, what, expected)
  if not holds then
    check.fail("%s must be %s, got %s", what, expected, describe(value))
  end
end

---@param name type
---@return heddle.Checker
local function of_type(name)
  return function(value, what)
    check.expect(type(value) == name, value, what, "a " .. name)
    return value
  end
end

check.boolean = of_type("boolean")
check.bytes = of_type("string")
check.callable = of_type("function")
check.table = of_type("table")

--- A string that C can hold.
---@type heddle.Checker
function check.string(value, what)
  if check.bytes(value, what):find("\0", 1, true) then
    check.fail("%s must not hold a zero byte", what)
  end
  return value
end

---@type heddle.Checker
function check.identifier(value, what)
  local is_identifier = check.string(value, what):find("^[A-Za-z_][A-Za-z0-9_]*$")
  check.expect(is_identifier, value, what, "a C identifier")
  return value
end

--- Accepts booleans too, as 0 and 1.
---@type heddle.Checker
function check.integer(value, what)
  if type(value) == "boolean" then
    return value and 1 or 0
  end
  local integer = type(value) == "number" and math.tointeger(value)
  check.expect(integer, value, what, "an integer")
  return integer
end

---@param least integer
---@param most integer
---@return heddle.Checker
function check.range(least, most)
  return function(value, what)
    local integer = check.integer(value, what)
    local expected = ("from %d to %d"):format(least, most)
    check.expect(integer >= least and integer <= most, value, what, expected)
    return integer
  end
end

---@param ... string|integer
---@return heddle.Checker
function check.one_of(...)
  local choices = { ... }
  return function(value, what)
    for _, choice in ipairs(choices) do
      if value == choice then
        return choice
      end
    end
    check.expect(false, value, what, "one of " .. table.concat(choices, ", "))
  end
end

---@param check_item heddle.Checker
---@return heddle.Checker
function check.list(check_item)
  return function(value, what)
    local list = {}
    for _ in pairs(check.table(value, what)) do
      list[#list + 1] = check_item(value[#list + 1], ("%s[%d]"):format(what, #list + 1))
    end
    return list
  end
end

check.strings = check.list(check.string)

--- A table whose keys are any strings.
---@param check_item heddle.Checker
---@return heddle.Checker
function check.map(check_item)
  return function(value, what)
    local map = {}
    for name, item in pairs(check.table(value, what)) do
      map[name] = check_item(item, what .. "." .. check.string(name, "a key of " .. what))
    end
    return map
  end
end

check.integers = check.map(check.integer)

--- A table whose fields are all optional, and all among those given.
---@param checkers table<string, heddle.Checker>
---@return heddle.Checker
function check.fields(checkers)
  return function(value, what)
    local checked = {}
    for _, name in ipairs(tables.sorted_keys(check.table(value, what))) do
      if not checkers[name] then
        check.fail_unknown(what .. " has no field", name, checkers)
      end
      checked[name] = checkers[name](value[name], what .. "." .. name)
    end
    return checked
  end
end

return check
