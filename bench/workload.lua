-- A kernel's arguments, made from the comments at the top of its file, and the check of its
-- results.
local describe = require("bench.description")
local dir = require("pl.dir")
local native = require("bench_native")

local FORMATS = { f32 = "f", i32 = "i4", u8 = "B" }
local UNWRITTEN = "\x55"
local TOLERANCE = 1e-3

---@class Workload
---@field path string
---@field name string of the file, and of the function that it exports
---@field arguments any[] numbers and arrays to time with
---@field outputs table<integer, {format: string, size: integer}> by position among the arguments
---@field fixed string[] as in Description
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

---@param path string
---@param new_array? fun(bytes: string): any
---@return Workload
function Workload.read(path, new_array)
  new_array = new_array or native.array
  local description, arguments, outputs = describe(path), {}, {}
  math.randomseed(1)
  for i, it in ipairs(description.arguments) do
    local format = FORMATS[it.element]
    if it.role == "out" then
      outputs[i] = { format = format, size = string.packsize(format) * it.count }
      arguments[i] = new_array(UNWRITTEN:rep(outputs[i].size))
    else
      arguments[i] = it.value or new_array(random_bytes(format, it.count, it.low, it.high))
    end
  end
  return setmetatable({
    path = path,
    name = path:match("([^/]+)%.ispc$"),
    arguments = arguments,
    outputs = outputs,
    fixed = description.fixed,
    outliers = description.outliers,
  }, Workload)
end

---@param names string[] in bench/kernels, or .ispc files, or folders/; none means all
---@param new_array? fun(bytes: string): any
---@return Workload[]
function Workload.read_all(names, new_array)
  local workloads = {}
  for _, name in ipairs(#names > 0 and names or { "bench/kernels/" }) do
    local files = name:find("/$") and dir.getfiles(name, "*.ispc")
      or { name:find("%.ispc$") and name or "bench/kernels/" .. name .. ".ispc" }
    table.sort(files)
    for _, file in ipairs(files) do
      workloads[#workloads + 1] = Workload.read(file, new_array)
    end
  end
  return workloads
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
