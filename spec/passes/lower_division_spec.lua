-- The lower-division pass.
local kernel = require "spec.support.kernel"

-- Each case is a type, and what is done to the dividend to give it a range.
local CASES = {
  { "int32", "a" },
  { "uint32", "a" },
  { "int32", "a & 0x7fffffff" },
  { "uint32", "a >> 1" },
  { "int32", "a >> 8" },
  { "int32", "a >> 11" },
  { "uint32", "a >> 12" },
  { "int32", "a & 0xffff" },
  { "int16", "a" },
  { "uint8", "a" },
}

-- The kernel counts the lanes that differ from scalar division.
local TEMPLATE = [[
  #define CHECK(d, scalar_d) { \
    T a = (T)x[i], n = RANGED, q = n / (T)(d), r = n % (T)(d); \
    wrong += differs(n, (T)(scalar_d), q, r); }
  static noinline int differs(T n, T d, T q, T r) {
    int wrong = 0;
    foreach_active (lane) {
      uniform T a = extract(n, lane), b = extract(d, lane);
      wrong = extract(q, lane) != a / b || extract(r, lane) != a % b;
    }
    return wrong;
  }
  export uniform int check(uniform int x[], uniform int count) {
    int wrong = 0;
    for (uniform int j = 0; j < count; j++) {
      uniform T d = x[j];
      T own = x[(j + programIndex) % count];
      foreach (i = 0 ... count) {
        if (d != 0 && d != (T)-1) CHECK(d, d)
        if (own != 0 && own != (T)-1) CHECK(own, own)
        T other = x[count - 1 - i] + j;
        if (other != 0 && other != (T)-1) CHECK(other, other)
      }
    }
    foreach (i = 0 ... count) { CHECK(7, 7) CHECK(100, 100) CHECK(-3, -3) CHECK(16, 16) }
    return reduce_add(wrong);
  }]]

local function awkward_values()
  local values, random = { 0, 7, 100, 255, 65534, 65529, 65499, -3 }, kernel.random(1)
  for bit = 0, 31 do
    for _, value in ipairs { 1 << bit, (1 << bit) - 1, (1 << bit) + 1, random(0, 1 << bit) } do
      for _, signed in ipairs { value, -value } do
        values[#values + 1] = (signed + (1 << 31)) % (1 << 32) - (1 << 31)
      end
    end
  end
  values[#values + 1] = 641
  return kernel.buffer("int", values)
end

describe("lower-division", function()
  kernel.each_cpu_gang(function(gang)
    if gang.pipeline ~= "release" then
      return
    end
    for _, case in ipairs(CASES) do
      it(("divides %s as %s exactly"):format(case[2], case[1]), function()
        local source = ("typedef %s T;\n#define RANGED %s\n"):format(case[1], case[2]) .. TEMPLATE
        local program <close> = gang:compile(source)
        local x = awkward_values()
        assert.equal(0, program.exports.check(x, #x))
      end)
    end

    it("divides scalars by what a loop does not change", function()
      local program <close> = gang:compile [[
        export void f(uniform int x[], uniform int count, uniform int d, uniform uint32 out[]) {
          for (uniform int i = 0; i < count; i++) {
            uniform int n = x[i];
            if (d == 0 || (d == -1 && n == -2147483647 - 1)) continue;
            out[4 * i] = n / d;
            out[4 * i + 1] = n % d;
            out[4 * i + 2] = (uniform uint32)n / (uniform uint32)d;
            out[4 * i + 3] = (uniform uint32)n % (uniform uint32)d;
          }
        }]]
      local x = awkward_values()
      local values = x:totable()
      for _, d in ipairs(values) do
        local out, expected = kernel.buffer("uint32", 4 * #x), {}
        program.exports.f(x, #x, d, out)
        for _, n in ipairs(values) do
          local results, a, b = { 0, 0, 0, 0 }, n % (1 << 32), d % (1 << 32)
          if d ~= 0 and not (d == -1 and n == -(1 << 31)) then
            results = { (n - math.fmod(n, d)) // d, math.fmod(n, d), a // b, a % b }
          end
          for _, result in ipairs(results) do
            expected[#expected + 1] = result % (1 << 32)
          end
        end
        assert.equal(table.concat(expected, " "), table.concat(out:totable(), " "))
      end
    end)

    it("keeps a chosen divisor of one, and does not trap on an unused zero", function()
      local program <close> = gang:compile [[
        export void f(uniform uint32 x[], uniform int n, uniform uint32 d) {
          foreach (i = 0 ... n) { uint32 by = x[i] > 50 ? d : 1; x[i] = x[i] / by + x[i] % by; }
        }]]
      local values, expected = {}, {}
      for i = 1, 101 do
        values[i], expected[i] = i, i > 50 and i // 7 + i % 7 or i
      end
      local x = kernel.buffer("uint32", values)
      program.exports.f(x, 50, 0)
      program.exports.f(x, #x, 7)
      assert.same(expected, x:totable())
    end)
  end)

  it("leaves no divide of 32 bits in a loop round a ring", function()
    local source = [[
      export void f(uniform int x[], uniform int y[], uniform int n, uniform int d) {
        for (uniform int i = 0; i < n; i++) x[i] = y[x[i] % d];
      }]]
    assert.not_matches("[su]rem i32", (kernel.translate(source, "ir", { target = "avx2" })))
  end)

  it("leaves no integer divide for a varying divisor", function()
    local source = [[
      export void f(uniform int x[], uniform int y[], uniform int n, uniform int d) {
        foreach (i = 0 ... n) x[i] = x[i] / y[i] + y[i] % d;
      }]]
    assert.not_matches("idiv", (kernel.translate(source, "assembly", { target = "avx2" })))
  end)
end)

describe("division by a uniform above 2^31", function()
  kernel.each_cpu_gang(function(gang)
    it("is right for a dividend that is known not to be negative", function()
      local program <close> = gang:compile [[
        export void f(uniform uint32 a[], uniform int w, uniform int h, uniform int s) {
          uniform uint32 *uniform b = a + s / 8;
          for (uniform int y = 0; y < h; y++)
            foreach (x = 1 ... w) {
              int at = 12 * (w - (y * w + x));
              b[at] = b[at + 1] = x;
              a[at + 4] = (uint32)x / max(3576378049u, 1u);
            }
        }]]
      local a = kernel.buffer("uint32", 24)
      a[17] = 9
      program.exports.f(a, 2, 1, 7)
      assert.same({ 1, 1, 0 }, { a[13], a[14], a[17] })
    end)
  end)
end)
