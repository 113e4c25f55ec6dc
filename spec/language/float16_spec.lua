-- float16: rounding against a reference in Lua, and objects that C can link and call.
local Workspace = require "spec.support.workspace"
local kernel = require "spec.support.kernel"
local masked = require "spec.support.masked"

local INFINITY, NAN = 0x7c00, 0x7e00

local function value_of(bits)
  local exponent, fraction = bits >> 10 & 31, bits & 1023
  local size = exponent == 0 and fraction * 2.0 ^ -24 or (fraction + 1024) * 2.0 ^ (exponent - 25)
  if exponent == 31 then
    size = fraction == 0 and math.huge or 0 / 0
  end
  return bits >> 15 == 1 and -size or size
end

local function bits_of(value)
  if value ~= value then
    return NAN
  end
  local raw = string.unpack("i8", string.pack("d", value))
  local exponent = math.max((raw >> 52 & 2047) - 1023, -14)
  local bits = INFINITY
  if exponent < 16 then
    local rounded = math.abs(value) * 2.0 ^ (10 - exponent) + 2.0 ^ 52 - 2.0 ^ 52
    bits = (exponent + 14 << 10) + math.tointeger(rounded)
  end
  return raw >> 63 << 15 | bits
end

-- Each has the float16 values a and b, and d, a double at or next to a tie between two float16s.
-- stylua: ignore
local CASES = {
  { "a + b", function(a, b) return a + b end },
  { "a - b", function(a, b) return a - b end },
  { "a * b", function(a, b) return a * b end },
  { "a / b", function(a, b) return a / b end },
  { "-3 * a", function(a) return -3 * a end },
  { "a < b ? -a : b", function(a, b) return a < b and -a or b end },
  { "sqrt(abs(a))", function(a) return math.sqrt(math.abs(a)) end },
  { "(double)a * 3", function(a) return a * 3 end },
  { "d", function(_, _, d) return d end },
  { "(float)d", function(_, _, d) return (string.unpack("f", string.pack("f", d))) end },
  { "(int64)(3 * d)", function(_, _, d) return math.modf(3 * d) + 0.0 end },
  { "abs(a) < 1e5 ? (int)a : 0",
    function(a) return math.abs(a) < 1e5 and math.modf(a) + 0.0 or 0.0 end },
}

local KERNEL = [[
export void case_%d(uniform uint16 x[], uniform uint16 y[], uniform double z[], uniform int n,
                    uniform uint16 out[], uniform uint16 scalar[]) {
  foreach (i = 0 ... n) {
    float16 a = float16bits(x[i]), b = float16bits(y[i]);
    double d = z[i];
    if (i %% 5) { float16 r = %s; out[i] = isnan(r) ? 0x7e00 : intbits(r); }
  }
  for (uniform int i = 0; i < n; i++) {
    uniform float16 a = float16bits(x[i]), b = float16bits(y[i]);
    uniform double d = z[i];
    uniform float16 r = %s;
    scalar[i] = isnan(r) ? 0x7e00 : intbits(r);
  }
}
]]

local source, x, y, z = "", {}, {}, {}
for i, case in ipairs(CASES) do
  source = source .. KERNEL:format(i, case[1], case[1])
end
local EDGES = { 0, 1, 2, 0x3ff, 0x400, 0x3c00, 0x3c01, 0x7bfe, 0x7bff, INFINITY, NAN }
local random = kernel.random(16)
for i = 1, 1501 do
  local function pick()
    return (i % 3 == 0 and EDGES[random(1, #EDGES)] or random(0, 0x7fff)) | random(0, 1) << 15
  end
  x[i], y[i] = pick(), pick()
  local below = math.min(pick() & 0x7fff, 0x7bff)
  local tie = (value_of(below) + math.min(value_of(below + 1), 65536)) / 2
  z[i] = tie * (1 + random(-1, 1) * 2.0 ^ -random(20, 50)) * (random(0, 1) * 2 - 1)
end

describe("float16", function()
  kernel.each_gang(function(gang)
    local exports = gang:load(source)
    for number, case in ipairs(CASES) do
      it("rounds " .. case[1] .. " once", function()
        local out, scalar = kernel.buffer("uint16", #x), kernel.buffer("uint16", #x)
        local a, b = kernel.buffer("uint16", x), kernel.buffer("uint16", y)
        exports["case_" .. number](a, b, kernel.buffer("double", z), #x, out, scalar)
        local all, running = {}, {}
        for i = 1, #x do
          all[i] = bits_of(case[2](value_of(x[i]), value_of(y[i]), z[i]))
          running[i] = (i - 1) % 5 == 0 and 0 or all[i]
        end
        masked.assert_elements(running, out, "varying")
        masked.assert_elements(all, scalar, "uniform")
      end)
    end
  end)

  it("rounds a literal once, and passes through Lua's numbers and buffers", function()
    local program <close> = kernel.compile [[
      export uniform float16 f(uniform float16 out[], uniform float16 x) {
        out[0] = 1.00048828125f16; out[1] = 1.00048828125000000000001f16;
        out[2] = 1.00146484374999999999999F16; out[3] = -65520.f16; out[4] = 0x1.92p+1f16;
        out[5] = F16_MAX; out[6] = F16_MIN; out[7] = 2048f16 + 1f16; out[8] += x;
        return x * ISPC_TARGET_HAS_FP16_SUPPORT;
      }]]
    local out = kernel.buffer("float16", 9)
    out[9] = 1 / 3
    local third, next = value_of(bits_of(1 / 3)), 1 + 2 ^ -10
    assert.equal(third, program.exports.f(out, 1 / 3))
    assert.same(
      { 1, next, next, -math.huge, 3.140625, 65504, 2 ^ -14, 2048, 2 * third },
      out:totable()
    )
  end)

  describe("in an object", function()
    local workspace = Workspace.new()

    it("needs no conversion from a library", function()
      workspace:write("k.ispc", source)
      for _, flags in ipairs { "sse2", "sse2 -O0", "avx", "avx2", "avx512 -O0" } do
        workspace:succeeds("heddle k.ispc --woff -o k.o --target=" .. flags)
        assert.equal("", workspace:succeeds("nm -u k.o"))
      end
    end)

    it("is C's _Float16, alone and in structs", function()
      workspace:write(
        "k.ispc",
        [[struct Three { float16 a, b, c; };
          struct Mixed { float16 h; int16 n; double d; };
          extern "C" uniform float16 twice(uniform float16 x);
          export uniform Three f(uniform float16 x, uniform Three t, uniform Mixed m) {
            uniform Three r = { twice(x) + t.c, t.a * m.h, t.b + m.n + m.d };
            return r;
          }]]
      )
      workspace:write(
        "main.c",
        [[#include <stdio.h>
          #include "k.h"
          _Float16 twice(_Float16 x) { return x + x; }
          int main(void) {
            struct Three r = f(1.25, (struct Three){1.5, 2, 4}, (struct Mixed){-3, 7, 0.5});
            printf("%g %g %g", (double)r.a, (double)r.b, (double)r.c);
          }]]
      )
      workspace:succeeds("heddle k.ispc --target=sse2 --pic -o k.o -h k.h && cc main.c k.o")
      assert.equal("6.5 -4.5 9.5", workspace:succeeds("./a.out"))
    end)
  end)
end)
