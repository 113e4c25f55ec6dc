-- Calls: the mask that they pass, recursion, function pointers and tasks.
local masked = require "spec.support.masked"

masked.describe("a call", {
  {
    "passes its mask through several levels",
    "if (x > 3) outer(m, x);",
    declare = [[static noinline void inner(uniform int m[], int x) { m[programIndex] = x; }
      static inline void outer(uniform int m[], int x) { if (x & 1) inner(m, x); }]],
    function(x, c)
      c.m[c.lane] = x > 3 and x & 1 == 1 and x or c.m[c.lane]
    end,
  },
  {
    "masks the callee's stores to varying globals",
    [[state = 1; states[0] = states[1] = 2; if (x & 1) set_state(x);
      r = state + 100 * states[0] + 10000 * states[1];]],
    declare = [[static int state; int states[2];
      static noinline void set_state(int x) { state = x; states[x > 9 ? 1 : 0] = x; }]],
    function(x)
      return x & 1 == 0 and 20201 or x > 9 and 10001 * x + 200 or 101 * x + 20000
    end,
  },
  {
    "masks the callee's stores to its static variables",
    "remember(7); if (x & 1) remember(x); r = remember(0);",
    declare = [[static int remember(int x) { static int last; int old = last; last = x;
      return old; }]],
    function(x)
      return x & 1 == 1 and x or 7
    end,
  },
  {
    "copies its arguments",
    "Box box = { { x, 2 } }; r = spoil(x, box); r += x + box.a[0];",
    declare = [[struct Box { int a[2]; };
      static int spoil(int x, Box box) { x++; box.a[0] = 50; return x + box.a[0]; }]],
    function(x)
      return 3 * x + 51
    end,
  },
  {
    "returns a uniform value, and a struct from several places",
    "Span span = span_of(x); r = span.low + 100 * (int)span.high + 10000 * add_one(u);",
    declare = [[struct Span { int low; double high; };
      static noinline uniform int add_one(uniform int u) { return u + 1; }
      static noinline Span span_of(int x) {
        Span a = { 1, x }, b = { x, 2 };
        if (x > 9) return a;
        a.low = 77;
        return b;
      }]],
    function(x)
      return 40000 + (x > 9 and 1 + 100 * x or x + 200)
    end,
  },
  {
    "recurses as deep as each lane needs",
    "r = fibonacci(x % 10);",
    declare = [[static int fibonacci(int n) { if (n < 2) return n;
      return fibonacci(n - 1) + fibonacci(n - 2); }]],
    function(x)
      return ({ 0, 1, 1, 2, 3, 5, 8, 13, 21, 34 })[x % 10 + 1]
    end,
  },
  {
    "stops recursing inside ?: and && when no lane is left",
    "r = triangle(x) + (is_even(x) ? 1000 : 0);",
    declare = [[static int triangle(int n) { return n == 0 ? 0 : n + triangle(n - 1); }
      static bool is_odd(int n);
      static bool is_even(int n) { return n == 0 || is_odd(n - 1); }
      static bool is_odd(int n) { return n != 0 && is_even(n - 1); }]],
    function(x)
      return x * (x + 1) // 2 + (x % 2 == 0 and 1000 or 0)
    end,
  },
})

masked.describe("a function pointer", {
  declare = [[
    typedef int (*Operation)(int x, uniform int m[]);
    static void record(uniform int m[], uniform int which) {
      m[which]++;
      m[4 + programIndex] = popcnt((int64)lanemask());
    }
    static int negate(int x, uniform int m[]) { record(m, 0); return -x; }
    static int square(int x, uniform int m[]) { record(m, 1); return x * x; }
    static int halve(int x, uniform int m[]) { record(m, 2); if (x & 1) return 0; return x / 2; }
    static uniform Operation operations[3] = { negate, square, halve };
  ]],
  {
    "that is uniform is called once, with the mask",
    "r = operations[u - 2](x, m);",
    function(x, c)
      c.m[4 + c.lane] = #c.running
      return x * x
    end,
    once = function(c)
      c.m[1] = c.m[1] + 1
    end,
  },
  {
    "that is varying is called once for each function, with that function's lanes",
    "Operation operation = operations[x % 3]; r = operation(x, m);",
    function(x, c)
      c.m[4 + c.lane] = masked.count(c, function(other)
        return other % 3 == x % 3
      end)
      return ({ -x, x * x, x & 1 == 1 and 0 or x // 2 })[x % 3 + 1]
    end,
    once = function(c)
      for which = 0, 2 do
        c.m[which] = c.m[which]
          + math.min(
            1,
            masked.count(c, function(x)
              return x % 3 == which
            end)
          )
      end
    end,
  },
  {
    "may be null in idle lanes, and gives each lane its function's uniform result",
    [[Constant f = NULL;
      if (x % 3 == 1) f = eleven; else if (x % 3 == 2) f = twelve;
      if (f != NULL) r = f();]],
    declare = [[typedef uniform int (*Constant)();
      static uniform int eleven() { return 11; }
      static uniform int twelve() { return 12; }]],
    function(x)
      return x % 3 > 0 and 10 + x % 3 or nil
    end,
  },
  {
    "that is varying passes references and returns structs",
    "Maker f = low; if (x > 9) f = high; int a = x; Two two = f(a); r = two.a + two.b + a;",
    declare = [[struct Two { int a; int8 b; };
      typedef Two (*Maker)(int &a);
      static Two low(int &a) { Two two = { a, 1 }; a += 100; return two; }
      static Two high(int &a) { Two two = { 2, (int8)a }; a += 200; return two; }]],
    function(x)
      return 2 * x + (x > 9 and 202 or 101)
    end,
  },
})

masked.describe("a task", {
  declare = [[
    task void fill(uniform int m[], int x, uniform int8 k) {
      m[taskIndex * programCount + programIndex] = x + k * taskIndex + 1000 * taskCount;
    }
    static void launch_fill(uniform int m[], int x) { launch[4] fill(m, x, 1); if (x > 9) return; }
  ]],
  {
    "runs once for each index, with the launcher's mask and arguments",
    "launch[u] fill(m, x, 20); x = 0; sync; r = m[2 * programCount + programIndex];",
    function(x, c)
      for task = 0, 2 do
        c.m[task * c.width + c.lane] = x + 20 * task + 3000
      end
      return x + 3040
    end,
  },
  {
    "is finished when its launcher returns",
    "launch_fill(m, x); r = m[3 * programCount + programIndex];",
    function(x, c)
      for task = 0, 3 do
        c.m[task * c.width + c.lane] = x + task + 4000
      end
      return x + 4003
    end,
  },
  {
    "is launched alone, in a loop, or not at all",
    [[sync;
      launch[u - 3] fill(m, 0, 0);
      for (uniform int i = 0; i < u; i++) { launch fill(m + i * programCount, x + i, 0);
        if (i == 1) sync; }]],
    function(x, c)
      for i = 0, 2 do
        c.m[i * c.width + c.lane] = x + i + 1000
      end
    end,
  },
  {
    "knows its place in three dimensions",
    "launch[2, u, 4] place(m); launch[4][u][2] place(m + 24);",
    declare = [[task void place(uniform int m[]) {
      m[taskIndex] = taskIndex0 + 10 * taskIndex1 + 100 * taskIndex2
        + 1000 * (taskCount0 + 10 * taskCount1 + 100 * taskCount2)
        + (threadIndex < threadCount ? 0 : 1000000);
    }]],
    once = function(c)
      for i = 0, 47 do
        c.m[i] = i % 2 + 10 * (i // 2 % 3) + 100 * (i // 6 % 4) + 432000
      end
    end,
  },
  {
    "launches tasks of its own",
    "launch[u] parent(m, x);",
    declare = [[task void parent(uniform int m[], int x) {
      if (x & 1) launch[2] fill(m + 2 * taskIndex * programCount, x, 5);
    }]],
    function(x, c)
      for task = 0, x & 1 == 1 and 5 or -1 do
        c.m[task * c.width + c.lane] = x + 5 * (task % 2) + 2000
      end
    end,
  },
})
