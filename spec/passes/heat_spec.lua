-- Effort that follows trip counts: loops that an array bounds, and hot and cold code.
local count = require "spec.support.count"
local kernel = require "spec.support.kernel"

local function translate(source, target, policy)
  policy.extends = target
  return (kernel.translate(source, "ir", { target = policy }))
end

local BOUNDED = [[
  noinline float weigh(float x, uniform int first, uniform int channels) {
    float parts[4] = { 1, 2, 3, 4 };
    for (uniform int c = 0; c < channels; c++) parts[c] += x * c;
    for (uniform int c = 1; c < channels; c++) parts[c] *= parts[0] + first;
    return parts[0] + parts[1] + parts[2] + parts[3];
  }
  export void f(uniform float out[], uniform int on[], uniform int channels) {
    if (on[programIndex]) out[programIndex] = weigh(programIndex, 1, channels);
  }]]

-- Each of these loops outlasts its array, and stays inside it.
local LONGER = [[
  noinline int tally(int limit, uniform int n) {
    int some[3] = { 0, 0, 0 }, few[2] = { 0, 0 }, round[2] = { 0, 0 };
    uniform int trips = 0;
    for (uniform int i = 0; i < n; i++, trips++) if (i < limit) some[i] = i + 1;
    for (uniform int i = 0; i < n; i++, trips++) if (i < 2) few[i] = limit;
    for (uniform int i = 0; i < n; i++) round[i & 1] += i;
    return some[0] + some[1] + some[2] + few[1] + round[0] + round[1] + 100 * trips;
  }
  export void g(uniform int out[], uniform int n) {
    out[programIndex] = tally(programIndex & 3, n);
  }]]

local SHARED = [[
  noinline void step(varying float * uniform x, varying int * uniform k) {
    float before = x[0];
    if (k[0] & 1) x[0] = before + k[0];
    k[0] += 2;
    x[1] = before * 2;
  }
  export void h(uniform float x[], uniform int k[], uniform int on[]) {
    if (on[programIndex]) step((varying float * uniform)x, (varying int * uniform)k);
  }]]

describe("effort by heat", function()
  kernel.each_cpu_gang(function(gang)
    for name, limit in pairs { small = math.maxinteger, large = 0 } do
      describe(("in a %s module"):format(name), function()
        local passes = { ["outline-masked"] = { hot = 1 } }
        local exports = gang:load(
          BOUNDED .. LONGER .. SHARED,
          { target = { extends = gang.target, large_module = limit, passes = passes } }
        )

        it("runs a bounded loop for each length", function()
          for _, mask in ipairs(gang:masks()) do
            for channels = 0, 4 do
              local out = kernel.buffer("float", gang.width)
              exports.f(out, mask.buffer, channels)
              for lane = 0, gang.width - 1 do
                local sum = 1
                for c = 1, 3 do
                  sum = sum + (c < channels and (c + 1 + lane * c) * 2 or c + 1)
                end
                assert.equal(mask.on[lane] and sum or 0, out[lane + 1])
              end
            end
          end
        end)

        it("does not shorten a loop that only sometimes steps through an array", function()
          local out = kernel.buffer("int", gang.width)
          exports.g(out, 9)
          for lane = 0, gang.width - 1 do
            local most = lane & 3
            assert.equal(most * (most + 1) // 2 + most + 36 + 1800, out[lane + 1])
          end
        end)

        it("leaves idle lanes alone in cold masked accesses", function()
          for _, mask in ipairs(gang:masks()) do
            local x, k = kernel.buffer("float", 2 * gang.width), kernel.buffer("int", gang.width)
            for lane = 0, gang.width - 1 do
              x[lane + 1], k[lane + 1] = 10 + lane, lane
            end
            exports.h(x, k, mask.buffer)
            for lane = 0, gang.width - 1 do
              local on = mask.on[lane] and 1 or 0
              assert.equal(10 + lane + on * (lane & 1) * lane, x[lane + 1])
              assert.equal(on * (20 + 2 * lane), x[gang.width + lane + 1])
              assert.equal(lane + on * 2, k[lane + 1])
            end
          end
        end)
      end)
    end
  end)

  it("puts the array of a bounded loop in registers", function()
    local off = { passes = { ["unroll-private"] = { bounded = 0 } } }
    assert.matches("alloca", translate(BOUNDED, "avx512", off))
    assert.not_matches("alloca", translate(BOUNDED, "avx512", {}))
  end)

  it("copies a hot function, and not a cold one", function()
    local source = [[
      noinline void hot(varying float * uniform x) { *x = *x * 3; }
      noinline void cold(varying float * uniform x) { *x = *x / 7; }
      export void f(uniform float x[]) {
        cold((varying float * uniform)x);
        for (uniform int i = 0; i < 1000000; i++) hot((varying float * uniform)x);
      }]]
    local ir = translate(source, "avx2", { large_module = 0 })
    assert.same({ 2, 1 }, { count(ir, "= fmul"), count(ir, "= fdiv") })
  end)

  it("finds a helper cold if no export uses it", function()
    local source = [[
      float sum(varying float * uniform x) {
        float total = 1;
        for (uniform int i = 0; i < 24; i++) total += x[i];
        return total;
      }
      export uniform int f() { return 1; }]]
    assert.equal(1, count(translate(source, "avx512", { large_module = 0 }), "= fadd"))
    local library = source:gsub("export", "")
    assert.equal(24, count(translate(library, "avx512", { large_module = 0 }), "= fadd"))
  end)

  it("shares cold masked accesses only where no instruction takes a mask", function()
    local function calls(target)
      local policy = { large_module = 0, passes = { ["outline-masked"] = { hot = 1 } } }
      return count(translate(SHARED, target, policy), "call [^\n]*@heddle.masked")
    end
    assert.is_true(calls("sse4") >= 5)
    assert.equal(0, calls("avx2"))
  end)
end)
