-- Branches, loops, jumps and switches, in their plain and coherent forms.
local masked = require "spec.support.masked"

local function sum(first, last, term)
  local total = 0
  for i = first, last do
    total = total + term(i)
  end
  return total
end

local function itself(i)
  return i
end

local cases = {
  {
    "takes each lane down its own side",
    "IF (x < 5) r = 1; else IF (x < 12) { r = 2; IF (x & 1) r = 3; } else r = x;",
    function(x)
      return x < 5 and 1 or x < 12 and 2 + (x & 1) or x
    end,
  },
  {
    "tests a condition once, though the body changes it",
    "IF (x > 9) { x = 0; r = 1; } else { x = 19; r = 2; }",
    function(x)
      return x > 9 and 1 or 2
    end,
  },
  {
    "mixes uniform and varying branches",
    "IF (u == 3) { IF (x > 9) { IF (u > 5) r = 1; else r = 2; } } else r = 3;",
    function(x)
      return x > 9 and 2 or nil
    end,
  },
  {
    "runs uniform loops",
    [[uniform int j = 0;
      FOR (uniform int i = 0; i < u; i++) r += x;
      WHILE (j < u) r += 100 * j++;
      DO r += 1000; while (--j > u);]],
    function(x)
      return 3 * x + 1299
    end,
  },
  {
    "runs a for loop as often as each lane needs",
    "r = 0; FOR (int i = 0; i < x; i++) r += i;",
    function(x)
      return sum(0, x - 1, itself)
    end,
  },
  {
    "leaves each lane's counter where that lane stopped",
    "int i = 0; WHILE (i++ < x) r++; r = 100 * r + i;",
    function(x)
      return 100 * (x - 1) + x + 1
    end,
  },
  {
    "runs a do loop at least once",
    "r = 0; DO { r++; x -= 4; } while (x > 0);",
    function(x)
      return math.max(1, (x + 3) // 4)
    end,
  },
  {
    "does not take back a lane whose test becomes true again",
    "r = 0; FOR (uniform int i = 0; i != x; i++) r++;",
    itself,
  },
  {
    "breaks out of an endless loop",
    "r = 0; FOR (;;) { IF (r * r >= x) break; r++; }",
    function(x)
      return math.ceil(math.sqrt(x))
    end,
  },
  {
    "continues to the step and the test",
    [[r = 0;
      FOR (int i = 0; i < x; i++) { IF ((i + x) % 3 == 0) continue; r += i; }
      int j = 0;
      DO { IF (j & 1) continue; r += 1000; } while (++j < x);]],
    function(x)
      return sum(0, x - 1, function(i)
        return (i + x) % 3 == 0 and 0 or i
      end) + 1000 * math.max(1, (x + 1) // 2)
    end,
  },
  {
    "keeps the lanes that continued when the others meet a uniform break",
    [[r = 0;
      FOR (uniform int i = 0; i < 6; i++) { r++; IF (i < x) continue; IF (u == 3) break;
        r = 99; }]],
    function(x)
      return math.min(x + 1, 6)
    end,
  },
  {
    "keeps the lanes of the other side when one side meets a uniform jump",
    [[r = 0;
      FOR (uniform int i = 0; i < 4; i++) {
        IF (x > 9) { IF (i == 2) break; } else { IF (i == 1) continue; }
        r += 1 << i;
      }]],
    function(x)
      return x > 9 and 3 or 13
    end,
  },
  {
    "breaks out of the inner loop only",
    [[r = 0;
      FOR (int i = 0; i < x % 5; i++) {
        FOR (int j = 0; j < 9; j++) { IF (j > i) break; r++; }
        r += 100;
      }]],
    function(x)
      return sum(1, x % 5, function(i)
        return 100 + i
      end)
    end,
  },
  {
    "starts a loop's variables afresh in each round",
    "r = 0; FOR (int i = 0; i < x; i++) { int a = 1; IF (i & 1) a += i; r += a; }",
    function(x)
      return sum(0, x - 1, function(i)
        return 1 + (i & 1) * i
      end)
    end,
  },
  {
    "returns each lane's own value",
    "r = classify(x, u);",
    declare = [[static int classify(int x, uniform int u) {
      IF (x < 4) return 10;
      IF (x < 8) { IF (u == 3) return 20; return 0; }
      IF (x & 1) return 30; else return x;
    }]],
    function(x)
      return x < 4 and 10 or x < 8 and 20 or x & 1 == 1 and 30 or x
    end,
  },
  {
    "returns from nested loops, and runs nothing more in that lane",
    "r = factor(x, m); r += 1000;",
    declare = [[static int factor(int x, uniform int m[]) {
      FOR (uniform int a = 2; a < 5; a++) {
        int b = 2;
        WHILE (b < 10) { IF (a * b == x) return 10 * a + b; b++; }
        m[programIndex]++;
      }
      return 0;
    }]],
    function(x, c)
      for a = 2, 4 do
        if x % a == 0 and x // a >= 2 then
          return 1000 + 10 * a + x // a
        end
        c.m[c.lane] = c.m[c.lane] + 1
      end
      return 1000
    end,
  },
  {
    "keeps the lanes that broke out when the others meet a uniform return",
    "r = search(x);",
    declare = [[static int search(int x) {
      FOR (uniform int i = 0;; i++) { IF (i == x) break; IF (i == 7) return -7; }
      return x;
    }]],
    function(x)
      return x <= 7 and x or -7
    end,
  },
}

local function spelled(prefix)
  local words = { IF = "if", FOR = "for", WHILE = "while", DO = "do" }
  local function spell(code)
    return code and (code:gsub("%u%u+", function(word)
      return prefix .. words[word]
    end))
  end
  local result = {}
  for i, case in ipairs(cases) do
    result[i] = { case[1], spell(case[2]), case[3], declare = spell(case.declare) }
  end
  return result
end

masked.describe("control flow", spelled "")
masked.describe("coherent control flow", spelled "c")

masked.describe("a switch", {
  {
    "on a uniform value falls through to a break",
    [[r = 0; switch (u) { case 2: r += 1; case 3: r += x; case 4: r += 100; break;
      default: r = 7; }]],
    function(x)
      return x + 100
    end,
  },
  {
    "on a uniform value lets lanes break at different places",
    [[r = 0; switch (u) { case 3: if (x > 9) break; r += 1; default: r += 10; break;
      case 5: r = 7; } r += 100;]],
    function(x)
      return x > 9 and 100 or 111
    end,
  },
  {
    "on a varying value falls through, with default in the middle",
    [[r = 0;
      switch (x % 6) {
      case 0: r += 1;
      case 1: case 2: r += 10; break;
      default: r += 100;
      case 5: r += 1000;
      }]],
    function(x)
      return ({ 11, 10, 10, 1100, 1100, 1000 })[x % 6 + 1]
    end,
  },
  {
    "skips the lanes that match no case, and reads its value once",
    "switch (x++ % 4) { case 1: x = 2; r = 1; break; case 2: r = x; }",
    function(x)
      return x % 4 == 1 and 1 or x % 4 == 2 and x + 1 or nil
    end,
  },
  {
    "takes narrow, wide and negative values",
    [[switch ((int8)(x - 5)) { case -5: r = 1; break; case 0: r = 2; break; default: r = 3; }
      switch ((int64)x << 32) { case 0: r += 10; break; case 5ll << 32: r += 20; }]],
    function(x)
      return x == 0 and 11 or x == 5 and 22 or 3
    end,
  },
  {
    "passes continue to its loop, and keeps break",
    [[r = 0;
      for (uniform int i = 0; i < u; i++) {
        switch ((x + i) % 3) { case 0: continue; case 1: break; default: r += 10; }
        r += 1;
      }]],
    function()
      return 12
    end,
  },
  {
    "nests, and returns",
    "r = pick(x);",
    declare = [[static int pick(int x) {
      switch (x & 1) {
      case 0: switch (x & 2) { case 0: return 1; default: break; } x += 100; break;
      case 1: while (true) { if (x > 30) break; x += 20; }
      }
      return x;
    }]],
    function(x)
      return x & 3 == 0 and 1 or x & 1 == 0 and x + 100 or x + (x > 10 and 20 or 40)
    end,
  },
})
