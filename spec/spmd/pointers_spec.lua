-- Pointers at each pair of rates, references and private arrays.
local masked = require "spec.support.masked"

masked.describe("a pointer", {
  {
    "that is uniform reaches one uniform value",
    "uniform int * uniform p = &m[u]; *p += 5; p++; r = *p + p[-2] + x;",
    function(x, c)
      return c.m[4] + c.m[2] + x
    end,
    once = function(c)
      c.m[3] = c.m[3] + 5
    end,
  },
  {
    "that is uniform reaches each lane of a varying value",
    "int a = 1; varying int * uniform p = &a; if (x & 1) *p = x; r = a + 100 * *p;",
    function(x)
      return 101 * (x & 1 == 1 and x or 1)
    end,
  },
  {
    "that is uniform steps over whole gangs of varying data",
    "varying int * uniform p = (varying int * uniform)m; p += 2; r = p[1]; *--p = x;",
    function(x, c)
      c.m[c.width + c.lane] = x
      return c.m[3 * c.width + c.lane]
    end,
  },
  {
    "that is varying reaches a uniform value for each lane",
    [[uniform int * varying p = m + x; r = *p + p[2]; p = &m[32 + 2 * programIndex];
      *p = x; p[1]++;]],
    function(x, c)
      c.m[32 + 2 * c.lane], c.m[33 + 2 * c.lane] = x, c.m[33 + 2 * c.lane] + 1
      return c.m[x] + c.m[x + 2]
    end,
  },
  {
    "that is varying reaches its own lane of varying data",
    "varying int * varying p = (varying int * uniform)m + x; r = *p; p[1] = x;",
    function(x, c)
      c.m[(x + 1) * c.width + c.lane] = x
      return c.m[x * c.width + c.lane]
    end,
  },
  {
    "that is varying chooses between local variables",
    "int a = 1, b = 2; varying int * varying p = x & 1 ? &a : &b; *p += 10 * x; r = 1000 * a + b;",
    function(x)
      return x & 1 == 1 and 1002 + 10000 * x or 1002 + 10 * x
    end,
  },
  {
    "keeps its own lane when made varying from a uniform one",
    "int a = x; varying int * uniform p = &a; varying int * varying q = p; *q += 1; r = a + *q;",
    function(x)
      return 2 * x + 2
    end,
  },
  {
    "moves only in the lanes that run",
    "uniform int * varying p = m; if (x & 1) p += x; for (int i = 0; i < x % 3; i++) p++; r = *p;",
    function(x, c)
      return c.m[(x & 1) * x + x % 3]
    end,
  },
  {
    "subtracts and compares",
    [[uniform int * varying p = m + x;
      varying int * uniform v = (varying int * uniform)m;
      r = (int)(p - (m + 9)) + (p > m + 9 ? 100 : 0) + (p == &m[5] ? 1000 : 0);
      r += 10000 * (int)((v + x) - v) + 1000000 * (int)((v + u) - v) + *(x + m - x);]],
    function(x, c)
      return x - 9 + (x > 9 and 100 or 0) + (x == 5 and 1000 or 0) + 10000 * x + 3000000 + c.m[0]
    end,
  },
  {
    "takes negative, narrow, unsigned and wide indices",
    [[uniform int * uniform p = m + 20;
      r = p[-x] + p[(int8)(-x)] + p[(int64)x] + p[(uint)x] + (m - 200)[(uint8)(200 + x)];]],
    function(x, c)
      return 2 * c.m[20 - x] + 2 * c.m[20 + x] + c.m[x]
    end,
  },
  {
    "does not wrap at an offset beyond 4 GiB",
    "uniform int * uniform far = m - 0x50000000ll; r = far[0x50000000 + x];",
    function(x, c)
      return c.m[x]
    end,
  },
  {
    "compares with NULL",
    "uniform int * varying p = NULL; if (x > 9) p = m; r = (p == NULL ? 1 : 0) + (p ? 2 : 0);",
    function(x)
      return x > 9 and 2 or 1
    end,
  },
  {
    "points at pointers",
    [[uniform int * uniform rows[2] = { m, m + 40 };
      uniform int * varying p = rows[x & 1];
      uniform int * varying * uniform q = &p;
      if (x > 9) *q += 2;
      r = **q;]],
    function(x, c)
      return c.m[40 * (x & 1) + (x > 9 and 2 or 0)]
    end,
  },
  {
    "survives casts through void, bytes and integers",
    [[void * varying p = m + x;
      r = *(uniform int * varying)((uniform int8 * varying)p + 4);
      r += *(uniform int * varying)((int64)p + 8);]],
    function(x, c)
      return c.m[x + 1] + c.m[x + 2]
    end,
  },
  {
    "has a size that follows its rate, as other types do",
    [[int a[3];
      r = (int)(sizeof(uniform int * uniform) + 100 * sizeof(uniform int * varying));
      m[programIndex] = (int)(sizeof(a) + 1000 * sizeof(m[0]) + 10000 * sizeof(x++)) + x;]],
    function(x, c)
      c.m[c.lane] = 12 * c.width + 4000 + 40000 * c.width + x
      return 8 + 800 * c.width
    end,
  },
})

masked.describe("a private array", {
  {
    "of varying values takes uniform and varying indices",
    [[int a[5];
      for (uniform int i = 0; i < 5; i++) a[i] = 10 * i + programIndex;
      if (x > 3) a[x % 5] = -x;
      if (x & 1) a[u] += 1;
      r = a[(x + 1) % 5] + 1000 * a[x % 5] + a[3];]],
    function(x, c)
      local a = {}
      for i = 0, 4 do
        a[i] = 10 * i + c.lane
      end
      a[x % 5] = x > 3 and -x or a[x % 5]
      a[3] = a[3] + (x & 1)
      return a[(x + 1) % 5] + 1000 * a[x % 5] + a[3]
    end,
  },
  {
    "of uniform values is shared by the lanes",
    [[uniform int a[programCount];
      for (uniform int i = 0; i < programCount; i++) a[i] = 50;
      a[programCount - 1 - programIndex] = x;
      r = a[programIndex];]],
    function(_, c)
      local other = c.width - 1 - c.lane
      return masked.count(c, function(_, lane)
        return lane == other
      end) > 0 and c.x[other] or 50
    end,
  },
  {
    "has two dimensions, and zeros where it has no initializer",
    [[int a[2][3] = { { 1, x }, { 4, 5, 6 } }; a[x & 1][x % 3] += 10;
      r = a[0][x % 3] + 100 * a[1][2];]],
    function(x)
      local a = { { 1, x, 0 }, { 4, 5, 6 } }
      a[(x & 1) + 1][x % 3 + 1] = a[(x & 1) + 1][x % 3 + 1] + 10
      return a[1][x % 3 + 1] + 100 * a[2][3]
    end,
  },
  {
    "decays to a pointer",
    [[int a[4] = { 1, 2, 3, 4 }; if (x > 9) double_all(a + 1, x % 4);
      r = *a + a[1] + a[2] + *(a + 3);]],
    declare = "static void double_all(int a[], int n) { for (int i = 0; i < n; i++) a[i] *= 2; }",
    function(x)
      return 10 + (x > 9 and ({ 0, 2, 5, 9 })[x % 4 + 1] or 0)
    end,
  },
  {
    "has its index evaluated once in a compound assignment",
    "int a[3] = { 1, 2, 3 }, i = x & 1; a[i++] += 10; r = a[i]++; r += 100 * (a[0] + a[1] + a[2]);",
    function(x)
      return 1702 + (x & 1)
    end,
  },
})

masked.describe("a reference", {
  {
    "writes only the lanes that run",
    "int a = 5; int &b = a; if (x & 1) b = x; r = a;",
    function(x)
      return x & 1 == 1 and x or 5
    end,
  },
  {
    "carries the mask into a callee",
    "int a = 1, b = x; if (x > 9) exchange(a, b); r = 100 * a + b;",
    declare = "static noinline void exchange(int &a, int &b) { int t = a; a = b; b = t; }",
    function(x)
      return x > 9 and 100 * x + 1 or 100 + x
    end,
  },
  {
    "binds to uniform memory, and to a temporary",
    "bump(m[u]); r = twice(x + 1);",
    declare = [[static void bump(uniform int &a) { a++; }
      static int twice(const int &a) { return 2 * a; }]],
    function(x)
      return 2 * x + 2
    end,
    once = function(c)
      c.m[3] = c.m[3] + 1
    end,
  },
  {
    "is returned from a function",
    "int a[2] = { 1, 2 }; if (x & 1) second(a) = x; r = second(a);",
    declare = "static int &second(int a[]) { return a[1]; }",
    function(x)
      return x & 1 == 1 and x or 2
    end,
  },
})
