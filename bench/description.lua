-- What the comments at the top of a kernel's file say about its arguments. docs/performance.md
-- describes them.
local ELEMENTS = { f32 = true, i32 = true, u8 = true }

---@class Argument
---@field role "in"|"out"|"scalar"
---@field element "f32"|"i32"|"u8"
---@field count? integer of an array
---@field low? number of an input's values
---@field high? number
---@field value? number of a scalar

---@class Description
---@field arguments Argument[]
---@field outliers number the share of results that may differ
---@field fixed string[] "name=value" of each scalar that is marked `fixed`
---@field is_unordered boolean the outputs are sets of integers

---@param text string what follows `// arg`
---@return Argument?
local function parse_argument(text)
  local element, count = text:match("^out (%w+)%[(%d+)%]$")
  if ELEMENTS[element] then
    return { role = "out", element = element, count = count + 0 }
  end

  local low, high
  element, count, low, high = text:match("^(%w+)%[(%d+)%] (%S+) (%S+)$")
  if ELEMENTS[element] and tonumber(low) and tonumber(high) then
    return { role = "in", element = element, count = count + 0, low = low + 0, high = high + 0 }
  end

  local scalar, digits = text:match("^(%w+) [%w_]+=(%S+)")
  local value = ELEMENTS[scalar] and tonumber(digits)
  value = value and (scalar == "f32" and value + 0.0 or math.tointeger(value))
  return value and { role = "scalar", element = scalar, value = value } or nil
end

---@param path string
---@return Description
return function(path)
  local description = { arguments = {}, fixed = {}, outliers = 0, is_unordered = false }
  local has_output = false
  for line in io.lines(path) do
    local text = line:match("^// arg (.-)%s*$")
    if text then
      local argument = parse_argument(text) or error(path .. ": cannot read " .. line, 0)
      table.insert(description.arguments, argument)
      description.fixed[#description.fixed + 1] = text:match("^%w+ (%S+) fixed$")
      has_output = has_output or argument.role == "out"
    end
    description.outliers = tonumber(line:match("^// outliers (%S+)")) or description.outliers
    description.is_unordered = description.is_unordered or line:find("^// unordered%s*$") ~= nil
  end
  if not has_output then
    error(path .. ": no `// arg out` line", 0)
  end
  return description
end
