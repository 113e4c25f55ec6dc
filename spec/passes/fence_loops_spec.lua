-- The fence-loops pass.
local count = require "spec.support.count"
local kernel = require "spec.support.kernel"

--- A function with `loops` loops that only read, and `between` after each.
local function source_of(loops, between)
  local loop = "for (uniform int k = 0; k < n; k++) sum += a[a[programIndex] + k];" .. between
  return ([[
    export void f(uniform int a[], uniform int out[], uniform int n) {
      int sum = 0;
      if (programIndex != 1) { %s }
      out[programIndex] = sum;
    }]]):format(loop:rep(loops))
end

local function fences(source)
  local text = kernel.translate(source, "ir", { target = "avx2" })
  return count(text, "call void @llvm%.sideeffect")
end

describe("fence-loops", function()
  it("breaks up a long run of loops that write nothing", function()
    assert.is_true(fences(source_of(40, "")) >= 2)
  end)

  it("leaves a short run, and one with writes in it", function()
    assert.equal(0, fences(source_of(16, "")))
    assert.equal(0, fences(source_of(20, "out[programIndex] = sum;")))
  end)

  kernel.each_cpu_gang(function(gang)
    if gang.pipeline ~= "release" then
      return
    end
    it("keeps the results", function()
      local options = { policy = { passes = { ["fence-loops"] = { run = 1 } } } }
      local a, expected = {}, {}
      for i = 1, gang.width + 1 do
        a[i] = i - 1
      end
      for lane = 0, gang.width - 1 do
        expected[lane + 1] = lane == 1 and 0 or 3 * (2 * lane + 1)
      end
      local out = kernel.buffer("int", gang.width)
      gang:load(source_of(3, ""), options).f(kernel.buffer("int", a), out, 2)
      assert.same(expected, out:totable())
    end)
  end)
end)
