-- The execution mask: how code sees it, and what it must keep from happening.
local kernel = require "spec.support.kernel"
local masked = require "spec.support.masked"

local count = masked.count

local function bit(condition)
  return condition and 1 or 0
end

local function is_large(x)
  return x > 9
end

masked.describe("the mask", {
  {
    "keeps an assignment from idle lanes",
    "r = x * 2 + programIndex;",
    function(x, c)
      return x * 2 + c.lane
    end,
  },
  {
    "limits any, all and none to the running lanes",
    "r = (any(x > 9) ? 1 : 0) + (all(x > 9) ? 2 : 0) + (none(x > 9) ? 4 : 0);",
    function(_, c)
      local large = count(c, is_large)
      return bit(large > 0) + 2 * bit(large == #c.running) + 4 * bit(large == 0)
    end,
  },
  {
    "shows in lanemask, narrowed by a branch",
    "if (x & 1) r = (int)((uint64)lanemask() % 1000003);",
    function(x, c)
      local bits = 0
      for _, lane in ipairs(c.running) do
        bits = bits | (c.x[lane] & 1) << lane
      end
      return x & 1 == 1 and bits % 1000003 or nil
    end,
  },
  {
    "loses the lanes that have left a loop",
    [[r = 0; for (uniform int i = 0; i < 20; i++) { if (i >= x) break;
      r += popcnt((int64)lanemask()); }]],
    function(x, c)
      local sum = 0
      for i = 0, x - 1 do
        sum = sum + count(c, function(other)
          return i < other
        end)
      end
      return sum
    end,
  },
  {
    "is whole again after a branch and a loop",
    "if (x > 9) r = 0; while (x > 0) x--; r = popcnt((int64)lanemask());",
    function(_, c)
      return #c.running
    end,
  },
  {
    "is all on inside unmasked, and restored after",
    "unmasked { m[programIndex] = programIndex; } m[programCount + programIndex] = x;",
    function(x, c)
      c.m[c.width + c.lane] = x
    end,
    once = function(c)
      for lane = 0, c.width - 1 do
        c.m[lane] = lane
      end
    end,
  },
  {
    "narrows afresh inside unmasked, even after lanes have broken out",
    [[for (uniform int i = 0; i < 2; i++) {
        unmasked { if (programIndex & 1) m[i * programCount + programIndex] = -5; }
        if (x > 9) break;
        r++;
      }]],
    function(x)
      return x > 9 and -1 or 1
    end,
    once = function(c)
      local rounds = count(c, is_large) == #c.running and 1 or 2
      for i = 1, rounds * c.width - 1, 2 do
        c.m[i] = -5
      end
    end,
  },
  {
    "is all on in an unmasked function",
    "fill(m);",
    declare = "static unmasked void fill(uniform int m[]) { m[programIndex] = 9; }",
    once = function(c)
      for lane = 0, c.width - 1 do
        c.m[lane] = 9
      end
    end,
  },
})

masked.describe("a uniform side effect", {
  {
    "happens once if any lane runs, and otherwise not at all",
    "m[0] += 1;",
    once = function(c)
      c.m[0] = c.m[0] + 1
    end,
  },
  {
    "happens on each side of a branch that a lane takes",
    "uniform int n = 0; if (x > 9) n += 1; else n += 2; r = n;",
    function(_, c)
      local large = count(c, is_large)
      return bit(large > 0) + 2 * bit(large < #c.running)
    end,
  },
  {
    "does not follow a break or continue that every lane took",
    [[for (uniform int i = 0; i < u; i++) { if (x < 20) break; m[0] = 0; }
      for (uniform int i = 0; i < u; i++) { if (x < 20) continue; m[1] = 0; }
      for (uniform int i = 0; i < u; i++) { if (x > 9) break; else continue; m[2] = 0; }]],
  },
  {
    "does not follow a return that every lane took",
    "leave(x, m);",
    declare = [[static void leave(int x, uniform int m[]) {
      if (x > 9) return;
      m[0] = 0;
      for (int i = 0; i < 20; i++) if (i == x) return;
      m[1] = 0;
    }]],
    once = function(c)
      c.m[0] = count(c, is_large) < #c.running and 0 or c.m[0]
    end,
  },
  {
    "in a loop's step stops with the last lane",
    "uniform int i = 0; for (; i < 100; i++) if (i == x) break; r = i;",
    function(_, c)
      local last = 0
      for _, lane in ipairs(c.running) do
        last = math.max(last, c.x[lane])
      end
      return last
    end,
  },
  {
    "does not happen in an operand or a case that no lane reaches",
    [[r = x > 19 ? m[0]++ : 1;
      if (x > 19 && m[1]++ > 0) r = 2;
      if (x < 20 || m[2]++ > 0) r += 3;
      switch (x) { case 20: m[3]++; break; default: break; case 21: m[4]++; }]],
    function()
      return 4
    end,
  },
  {
    "cannot trap where no lane runs",
    [[uniform int * uniform nothing = u == 3 ? NULL : m;
      if (x > 19) r = *nothing;
      if (x > 20) r = 7 / (u - 3);
      r = x > 21 ? nothing[1] : 0;]],
    function()
      return 0
    end,
  },
})

masked.describe("an idle lane", {
  {
    "does not divide by zero",
    [[int d = x % 3;
      r = 0;
      if (d != 0) {
        r = 100 / d + 100 % d + (int)(100u / (uint)d) + (int)((int64)100 % (int64)d);
        r += (int8)100 / (int8)d + (uint16)100 % (uint16)d + (int)((uint64)100 / (uint64)d);
        r /= d;
      }]],
    function(x)
      local d = x % 3
      return d == 0 and 0 or (4 * (100 // d) + 3 * (100 % d)) // d
    end,
  },
  {
    "does not overflow a division",
    "int a = x & 1 ? 50 : -2147483647 - 1; int b = 2 - u; if (x & 1) r = a / b + a % b;",
    function(x)
      return x & 1 == 1 and -50 or nil
    end,
  },
  {
    "does not divide in an operand that it skips",
    "r = (x != 0 ? 60 / x : 7) + (x == 0 || 60 % x == 0 ? 100 : 0);",
    function(x)
      return (x ~= 0 and 60 // x or 7) + 100 * bit(x == 0 or 60 % x == 0)
    end,
  },
  {
    "does not read through the null pointer that && or || guards",
    [[uniform int * varying p = x & 1 ? m + x : NULL;
      r = (p != NULL && *p > 1070 ? 1 : 0) + (!p || *p > 1070 ? 2 : 0) + (p ? *p : 0);]],
    function(x, c)
      return x & 1 == 0 and 2 or 3 * bit(c.m[x] > 1070) + c.m[x]
    end,
  },
  {
    "does not read or write at an index that is out of range",
    [[int i = x & 1 ? programIndex : 0x7000000 * (x - 9);
      if (i >= 0 && i < programCount && m[i] > 0) { r = m[i]; m[i] = x; }]],
    function(x, c)
      if x & 1 == 1 then
        local old = c.m[c.lane]
        c.m[c.lane] = x
        return old
      end
    end,
  },
  {
    "has no side effects in an operand that it skips",
    [[int a = 0, b = 0, d = 0, e = 0;
      bool both = x > 9 && ++a > 0, either = x > 9 || ++b < 0;
      r = x & 1 ? ++d : (e += 2);
      r += 10 * a + 100 * b + 1000 * d + 10000 * e + (both == either ? 0 : 5);]],
    function(x)
      return (x > 9 and 10 or 100) + (x & 1 == 1 and 1001 or 20002)
    end,
  },
  {
    "skips operands whatever their rates",
    [[int a = 0;
      r = (u > 5 && ++a > 0 ? 1 : 0) + (u < 5 || ++a > 0 ? 2 : 0) + (u < 5 && x++ > 9 ? 4 : 0);
      r += (x > 10 && u == 3 ? 8 : 0) + (x > 10 || u == 4 ? 16 : 0) + 100 * a;]],
    function(x)
      return 2 + 28 * bit(x > 9)
    end,
  },
})

describe("code whose mask is known", function()
  local function compile(body)
    local source = "unmasked void f(uniform float a[], uniform int n) {" .. body .. "}"
    local ir = kernel.translate(source, "ir", { target = "avx512", pipeline = "release" })
    return ir:find("store <16 x float>", 1, true) ~= nil, ir:find("llvm.masked", 1, true) ~= nil
  end

  it("has no masked access under uniform control flow", function()
    local body = "for (uniform int i = 0; i < n; i++) if (i & 1) a[i * 64 + programIndex] += 1;"
    assert.same({ true, false }, { compile(body) })
  end)

  it("has none inside unmasked", function()
    local body = "if (programIndex < n) unmasked { a[programIndex] += 1; }"
    assert.same({ true, false }, { compile(body) })
  end)

  it("has a plain body and a masked tail in a foreach", function()
    assert.same({ true, true }, { compile "foreach (i = 0 ... n) a[i] += i;" })
  end)
end)
