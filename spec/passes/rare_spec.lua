-- Tails and other copies that seldom run.
local count = require "spec.support.count"
local kernel = require "spec.support.kernel"

local HISTORY = [[
  %s int recall(int seed, uniform int at) {
    int history[4];
    for (uniform int k = 0; k < 4; k++) history[k] = seed * (k + 1) + at;
    int sum = 0;
    for (uniform int k = 0; k < 4; k++) sum += history[k] * history[3 - k];
    return sum;
  }]]

local function recall(seed, at)
  return 2 * ((seed + at) * (4 * seed + at) + (2 * seed + at) * (3 * seed + at))
end

local EVERY_TAIL = { ["lower-foreach"] = { large = 0 } }

local function translate(source, policy)
  policy.extends = "avx2"
  return (kernel.translate(source, "ir", { target = policy }))
end

local function has_rolled_loop(source, policy)
  local passes = { ["keep-rolled"] = false } -- it says the same of the foreach itself
  for name, settings in pairs(policy and policy.passes or {}) do
    passes[name] = settings
  end
  return translate(source, { passes = passes }):find("llvm.loop.unroll.disable", 1, true) ~= nil
end

describe("the tail of a large foreach", function()
  local source = HISTORY:format("static inline")
    .. [[
    export void f(uniform int x[], uniform int n) {
      foreach (i = 0 ... %s) x[i] = recall(i, n);
    }]]

  it("keeps its loops, in an array of its own, while the main loop has neither", function()
    local ir = translate(source:format("n"), { passes = EVERY_TAIL })
    assert.matches("alloca", ir)
    assert.not_matches("lifetime", ir:match("\nforeach%.full:.-\n\n"))
    assert.is_true(has_rolled_loop(source:format("n"), { passes = EVERY_TAIL }))
  end)

  it("is unrolled if the body is small or the range is constant", function()
    assert.is_false(has_rolled_loop(source:format("n")))
    assert.is_false(has_rolled_loop(source:format("11"), { passes = EVERY_TAIL }))
  end)
end)

describe("a masked body", function()
  local source = [[
    noinline void scale(float x[], uniform int n) {
      for (uniform int k = 0; k < 4; k++) x[k] *= n;
    }
    noinline void twice(float x[], uniform int n) { scale(x, n); scale(x + 4, n); }
    export void f(varying float *uniform x, uniform int n) {
      foreach (i = 0 ... n) { twice(x, n); %s }
    }]]

  it("keeps its loops if only a tail leads to it", function()
    assert.is_true(has_rolled_loop(source:format("")))
  end)

  it("is unrolled if varying control flow leads to it, through other functions too", function()
    assert.is_false(has_rolled_loop(source:format("if (i & 1) twice(x, 3);")))
  end)
end)

describe("rare copies", function()
  local source = HISTORY:format("static inline")
    .. ([[
    static void mix(int &value, int by) { %s value += by; }
    noinline int outer(int seed, uniform int at) {
      int value = recall(seed, at);
      mix(value, seed);
      mix(value, at);
      return value;
    }
    export void called(uniform int x[], uniform int n) {
      foreach (i = 0 ... n) x[i] = outer(i, n) + recall(i, 1);
    }
    export void carried(uniform int x[], uniform int n) {
      int seen[4];
      uniform int gangs = 0;
      foreach (i = 0 ... n) {
        for (uniform int k = 0; k < 4; k++) seen[k] = (gangs ? seen[k] : 0) + k;
        x[i] = seen[n & 3] + seen[3];
        gangs++;
      }
    }]]):format(("value += value >> 30;"):rep(200))

  kernel.each_cpu_gang(function(gang)
    for name, limit in pairs { small = math.maxinteger, large = 0 } do
      it(("give the same lanes in a %s module"):format(name), function()
        local target = { extends = gang.target, large_module = limit, passes = EVERY_TAIL }
        local program <close> = gang:compile(source, { target = target })
        local exports = program.exports
        for _, n in ipairs { 1, gang.width, 2 * gang.width + 3 } do
          local called, carried = kernel.buffer("int", n + 1), kernel.buffer("int", n + 1)
          exports.called(called, n)
          exports.carried(carried, n)
          for i = 0, n - 1 do
            assert.equal(recall(i, n) + i + n + recall(i, 1), called[i + 1])
            assert.equal((i // gang.width + 1) * (n % 4 + 3), carried[i + 1])
          end
          assert.same({ 0, 0 }, { called[n + 1], carried[n + 1] })
        end
      end)
    end
  end)

  it("call a marked function in a large module, where the common copy inlines it", function()
    local function calls(limit)
      return count(translate(source, { large_module = limit }), "call [^\n]*@mix")
    end
    assert.equal(0, calls(math.maxinteger))
    assert.equal(2, calls(0))
  end)
end)

describe("a large module", function()
  local source = [[
    static inline float fetch(uniform float x[], int at) {
      return x[at];
    }
    export void f(uniform float x[], uniform int at[], uniform float out[], uniform int n) {
      foreach (i = 0 ... n) out[i] = fetch(x, at[i]) * 3;
    }]]
  local large = { extends = "avx2", large_module = 0 }

  it("still warns of a gather at its line", function()
    local _, diagnostics = kernel.translate(source, "object", { target = large })
    assert.matches(":2:%d+: [^\n]*gather", tostring(diagnostics))
  end)

  it("keeps other positions only for debug info", function()
    local position = "fmul [^\n]*!dbg"
    assert.matches(position, translate(source, {}))
    assert.not_matches(position, translate(source, large))
    assert.matches(
      position,
      (kernel.translate(source, "ir", { target = large, debug_info = true }))
    )
  end)
end)
