-- The lower-gang pass.
local count = require "spec.support.count"
local heddle = require "heddle"
local kernel = require "spec.support.kernel"

local TYPES = { "int8", "int16", "int", "int64", "float", "double" }

local SHUFFLE = [[
  export void shuffle_$(uniform $ x[], uniform int from[]) {
    x[programIndex] = shuffle(x[programIndex], from[programIndex]);
  }
]]

local source = [[
  export void reverse(uniform int x[]) {
    x[programIndex] = shuffle(x[programIndex], 2 * programCount - 1 - programIndex);
  }
  export void estimate(uniform float x[], uniform float inverse[], uniform float root[]) {
    inverse[programIndex] = rcp_fast(x[programIndex]);
    root[programIndex] = rsqrt_fast(x[programIndex]);
    inverse[programCount] = rcp_fast(x[programCount]);
    root[programCount] = rsqrt_fast(x[programCount]);
  }
]]
for _, type in ipairs(TYPES) do
  source = source .. SHUFFLE:gsub("%$", type)
end

local function numbers(length, value_of)
  local values = {}
  for lane = 0, length - 1 do
    values[lane + 1] = value_of(lane)
  end
  return values
end

local function check_shuffles(exports, width)
  local random = kernel.random(width)
  local values = numbers(width, function(lane)
    return lane - 20
  end)
  for _, type in ipairs(TYPES) do
    local from = numbers(width, function()
      return random(-width, 2 * width)
    end)
    local x = kernel.buffer(type, values)
    exports["shuffle_" .. type](x, kernel.buffer("int", from))
    local expected = numbers(width, function(lane)
      return values[from[lane + 1] % width + 1]
    end)
    assert.same(expected, x:totable(), type)
  end
  local x = kernel.buffer("int", values)
  exports.reverse(x)
  for lane = 1, width do
    assert.equal(values[width + 1 - lane], x[lane])
  end
end

local function check_estimates(exports, width)
  local values = numbers(width + 1, function(lane)
    return 0.75 + 3 * lane
  end)
  local inverse, root = kernel.buffer("float", #values), kernel.buffer("float", #values)
  exports.estimate(kernel.buffer("float", values), inverse, root)
  for i, x in ipairs(values) do
    assert.near(1, inverse[i] * x, 2 ^ -11)
    assert.near(1, root[i] * math.sqrt(x), 2 ^ -11)
  end
end

describe("lower-gang", function()
  for _, target in ipairs { "sse4", "avx2", "avx512" } do
    for _, width in ipairs { 4, 8, 16, 32, 64 } do
      local spec = heddle.supports(target) and it or pending
      spec(("shuffles and estimates at %d lanes on #%s"):format(width, target), function()
        local program <close> = kernel.compile(source, { target = target, width = width })
        check_shuffles(program.exports, width)
        check_estimates(program.exports, width)
      end)
    end
  end

  it("shuffles a register of floats in one instruction", function()
    for target, instruction in pairs { sse4 = "pshufb", avx2 = "vperm", avx512 = "vperm" } do
      local floats = SHUFFLE:gsub("%$", "float"):gsub("export", "export unmasked")
      local text = kernel.translate(floats, "assembly", { target = target })
      assert.equal(1, count(text, instruction), target)
    end
  end)
end)
