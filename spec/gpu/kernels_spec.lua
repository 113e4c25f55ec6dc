-- The benchmark's kernels give the same results on a GPU as on x86.
local Workload = require "bench.workload"
local describe_kernel = require "bench.description"
local dir = require "pl.dir"
local heddle = require "heddle"
local kernel = require "spec.support.kernel"
local native = require "bench_native"
local utils = require "pl.utils"

local BUFFER_TYPES = { f32 = "float", i32 = "int", u8 = "uint8" }

--- Calls a program's kernel on fresh buffers, and returns the values of all its outputs.
local function results(program, workload)
  local arguments, values = {}, {}
  local parameters = utils.split(utils.readfile(workload.path):match("\nexport [^(]*(%b())"), ",")
  for i, argument in ipairs(describe_kernel(workload.path).arguments) do
    local type = parameters[i]:match("uint32") or BUFFER_TYPES[argument.element]
    arguments[i] = argument.value or heddle.frombytes(type, native.bytes(workload.arguments[i]))
  end
  program.exports[workload.name](table.unpack(arguments))
  for i, argument in ipairs(arguments) do
    local output = workload.outputs[i] and argument:totable() or {}
    table.move(output, 1, #output, #values + 1, values)
  end
  return values
end

local paths = dir.getfiles("bench/kernels", "*.ispc")
table.sort(paths)
assert(#paths >= 12)

for _, path in ipairs(paths) do
  describe(path, function()
    local workload, expected
    setup(function()
      workload = Workload.read(path)
      local program <close> = kernel.compile(nil, { file = path })
      expected = results(program, workload)
    end)

    kernel.each_gpu_gang(function(gang)
      it("matches x86", function()
        local program <close> = gang:compile(nil, { file = path })
        local share = Workload.share_differing(expected, results(program, workload))
        assert.is_true(share <= workload.outliers, ("%.3g%% differ"):format(100 * share))
      end)
    end)
  end)
end
