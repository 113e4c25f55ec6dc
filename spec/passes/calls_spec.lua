-- The passes that act on calls: version-all-on, inline-masked and limit-inlining.
local count = require "spec.support.count"
local kernel = require "spec.support.kernel"

describe("version-all-on", function()
  local source = [[
    static noinline int add(uniform int x[], int amount, uniform int depth) {
      int history[2] = { amount, 2 * amount };
      x[programIndex] += history[depth & 1];
      return depth ? add(x, amount, depth - 1) : x[programIndex];
    }
    export void f(uniform int x[], uniform int on[], uniform int depth) {
      add(x, 1, depth);
      if (on[programIndex]) x[programIndex] = 2 * add(x, 10, depth);
    }]]

  kernel.each_cpu_gang(function(gang)
    local exports = gang:load(source)
    it("takes the path that fits the mask", function()
      for _, mask in ipairs(gang:masks()) do
        local x = kernel.buffer("int", gang.width)
        exports.f(x, mask.buffer, 1)
        local expected = gang:lanes(function(lane)
          return mask.on[lane] and 66 or 3
        end)
        assert.same(expected, x:totable(), mask.name)
      end
    end)
  end)

  it("gives the callee a store without a mask, within the policy's limit", function()
    local function plain_stores(largest)
      local target = { extends = "avx2", passes = { ["version-all-on"] = { largest = largest } } }
      local ir = kernel.translate(source, "ir", { target = target })
      return count(ir:match("define internal.-\n}"), "store <8 x i32>[^\n]*ptr %%0,")
    end
    assert.equal(0, plain_stores(0))
    assert.is_true(plain_stores(1000) > 0)
  end)
end)

describe("inline-masked", function()
  local function translate(qualifier, budget)
    local source = [[
      static %s void update(float &best, float x) { %s if (x < best) best = x; }
      export unmasked void f(uniform float x[]) {
        float best = 1;
        update(best, x[programIndex]);
        update(best, x[programCount + programIndex]);
        x[programIndex] = best;
      }]]
    local too_long_for_llvm = ("x = x * x - 0.3f;"):rep(200)
    local target = { extends = "avx2", passes = { ["inline-masked"] = { budget = budget } } }
    return (
      kernel.translate(source:format(qualifier, too_long_for_llvm), "ir", { target = target })
    )
  end

  it("turns a store through a reference into a blend", function()
    assert.not_matches("call void @llvm.masked.store", translate(""))
  end)

  it("obeys noinline and the budget", function()
    assert.matches("call [^\n]*@update", translate("noinline"))
    assert.matches("call [^\n]*@update", translate("", 100))
  end)
end)

describe("limit-inlining", function()
  local source = ([[
    export void f(uniform float x[], uniform int on[]) {
      float v = x[programIndex];
      if (on[programIndex]) { %s }
      x[programIndex] = v;
    }]]):format(("v = abs(sin(v + 1));"):rep(34))

  it("leaves the calls past its limit, of a large callee only", function()
    local function calls(copies, callee)
      local target = { extends = "avx2", passes = { ["limit-inlining"] = { copies = copies } } }
      local ir = kernel.translate(source, "ir", { target = target })
      return count(ir, "call [^\n]*@" .. callee)
    end
    assert.is_true(calls(2, "sin_") >= 32)
    assert.same({ 0, 0 }, { calls(2, "abs_"), calls(34, "sin_") })
  end)

  it("leaves the large calls inside a much copied callee that takes a pointer", function()
    local function calls(times)
      local text =
        "static inline void g(float &v) { v = sin(v); } float f(float v) { %s return v; }"
      local target = { extends = "avx2", passes = { ["limit-inlining"] = { copies = 1 } } }
      local ir = kernel.translate(text:format(("g(v);"):rep(times)), "ir", { target = target })
      return count(ir, "call [^\n]*@sin_")
    end
    assert.equal(0, calls(1))
    assert.is_true(calls(2) >= 2)
  end)

  kernel.each_cpu_gang(function(gang)
    local exports, expected = gang:load(source), 0
    for _ = 1, 34 do
      expected = math.abs(math.sin(expected + 1))
    end
    it("keeps to the mask", function()
      for _, mask in ipairs(gang:masks()) do
        local x = kernel.buffer("float", gang.width)
        exports.f(x, mask.buffer)
        local lanes = x:totable()
        for i, wanted in
          ipairs(gang:lanes(function(lane)
            return mask.on[lane] and expected or 0
          end))
        do
          assert.near(wanted, lanes[i], 1e-5)
        end
      end
    end)
  end)
end)
