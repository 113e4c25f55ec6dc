-- The iterations that interleave leaves over.
local count = require "spec.support.count"
local kernel = require "spec.support.kernel"

local SOURCE = [[
  export void f(uniform int a[], uniform int out[], uniform int n) {
    foreach (i = 0 ... n) {
      int x = a[i], steps = 0;
      while (x > 1) {
        x = (x & 1) != 0 ? 3 * x + 1 : x >> 1;
        steps++;
      }
      out[i] = steps;
    }
  }]]

local function policy(per_access)
  local interleave = { most = 2, always = true }
  return { passes = { interleave = interleave, ["lower-foreach"] = { per_access = per_access } } }
end

local function stores(target, per_access)
  local text = kernel.translate(SOURCE, "ir", { target = target, policy = policy(per_access) })
  return count(text, "store <%d+ x i32>")
end

describe("what interleave leaves over", function()
  it("has no unmasked copy where masks are cheap", function()
    assert.equal(2, stores("avx2", 1))
    assert.equal(3, stores("avx2", 1000))
    assert.equal(3, stores("sse4", 1))
  end)

  kernel.each_cpu_gang(function(gang)
    if gang.pipeline ~= "release" then
      return
    end
    it("runs every count", function()
      local f, size = gang:load(SOURCE, { policy = policy(1) }).f, 4 * gang.width + 1
      local a = {}
      for i = 1, size do
        a[i] = 2 << i % 20
      end
      for n = 0, size do
        local out, expected = kernel.buffer("int", size), {}
        for i = 1, size do
          expected[i] = i <= n and 1 + i % 20 or 0
        end
        f(kernel.buffer("int", a), out, n)
        assert.same(expected, out:totable())
      end
    end)
  end)
end)
