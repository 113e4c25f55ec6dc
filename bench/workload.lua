-- A kernel's arguments, made from the comments at the top of its file, and the check of its
-- results. docs/performance.md describes the comments.
local native = require("bench_native")

local FORMATS = { f32 = "f", i32 = "i4", u8 = "B" }
local UNWRITTEN = "\x55"
local TOLERANCE = 1e-3

---@class Workload
---@field path string
---@field name string of the file, and of the function that it exports
---@field arguments (number | userdata)[] to time with
---@field outputs table<integer, {format: string, size: integer}> by position among the arguments
---@field outliers number the share of results that may differ
local Workload = {}
Workload.__index = Workload

---@param format string
---@param count integer
---@param low number
---@param high number
---@return string
local function random_bytes(format, count, low, high)
  local items = {}
  for i = 1, count do
    local value = low + math.random() * (high - low + (format == "f" and 0 or 1))
    items[i] = string.pack(format, format == "f" and value or math.floor(value))
  end
  return table.concat(items)
end

---@param text string what follows `// arg`
---@return number | userdata | nil argument
function Workload:parse_argument(text)
  local kind, count = text:match("^out (%w+)%[(%d+)%]$")
  if FORMATS[kind] then
    local size = string.packsize(FORMATS[kind]) * count
    self.outputs[#self.arguments + 1] = { format = FORMATS[kind], size = size }
    return native.array(UNWRITTEN:rep(size))
  end

  local low, high
  kind, count, low, high = text:match("^(%w+)%[(%d+)%] (%S+) (%S+)$")
  if FORMATS[kind] and tonumber(low) and tonumber(high) then
    return native.array(random_bytes(FORMATS[kind], count + 0, low + 0, high + 0))
  end

  local scalar, value = text:match("^(%w+) [%w_]+=(%S+)")
  if FORMATS[scalar] and tonumber(value) then
    return scalar == "f32" and value + 0.0 or math.tointeger(value + 0)
  end
end

---@param path string
---@return Workload
function Workload.read(path)
  local name = path:match("([^/]+)%.ispc$")
  local self = { path = path, name = name, arguments = {}, outputs = {}, outliers = 0 }
  setmetatable(self, Workload)
  math.randomseed(1)
  for line in io.lines(path) do
    local text = line:match("^// arg (.-)%s*$")
    if text then
      local argument = self:parse_argument(text) or error(path .. ": cannot read " .. line, 0)
      table.insert(self.arguments, argument)
    end
    self.outliers = tonumber(line:match("^// outliers (%S+)")) or self.outliers
  end
  return next(self.outputs) and self or error(path .. ": no `// arg out` line", 0)
end

--- Calls a build of the kernel once, on fresh outputs, and returns all their values.
---@param kernel lightuserdata
---@return number[]
function Workload:results(kernel)
  local arguments = { table.unpack(self.arguments) }
  for position, output in pairs(self.outputs) do
    arguments[position] = native.array(UNWRITTEN:rep(output.size))
  end
  native.fastest(0, kernel, table.unpack(arguments))
  local values = {}
  for position, argument in ipairs(arguments) do
    local output = self.outputs[position]
    if output then
      local bytes = native.bytes(argument)
      for at = 1, #bytes, string.packsize(output.format) do
        values[#values + 1] = string.unpack(output.format, bytes, at)
      end
    end
  end
  return values
end

--- The share of results that differ: integers at all, floats by more than the tolerance.
---@param expected number[]
---@param actual number[]
---@return number
function Workload.share_differing(expected, actual)
  local count = 0
  for i, want in ipairs(expected) do
    local got = actual[i]
    local close = math.type(want) == "float"
      and math.abs(got - want) / math.max(1, math.abs(want)) <= TOLERANCE
    if not (got == want or close or (got ~= got and want ~= want)) then
      count = count + 1
    end
  end
  return count / #expected
end

return Workload
