-- Initializers, short vectors, structs and overloaded operators, checked lane by lane.
local kernel = require "spec.support.kernel"

--- Each case is { name, file-scope text, body of `float f(int i)`, function of the lane }.
local cases = {
  {
    "fills the rest of an aggregate with zeros",
    "struct S { int a; float b[3]; };",
    "S s[3] = { { i, { 1, 2 } }, { 10 }, }; return s[0].a + s[0].b[1] + s[0].b[2] + s[i % 3].a;",
    function(i)
      return i + 2 + ({ i, 10, 0 })[i % 3 + 1]
    end,
  },
  {
    "replaces a typedef's rate in a member, a cast and sizeof",
    "typedef uniform int U; typedef varying int V; struct R { varying U lanes; uniform V one; };",
    [[uniform R s = { (varying U)i, 100 };
      return s.lanes + s.one + sizeof(varying U) / programCount + sizeof(uniform V);]],
    function(i)
      return i + 108
    end,
  },
  {
    "folds constants that differ by lane",
    "const int odd = programIndex * 2 + 1; static const float halves = odd > 3 ? odd * .5 : 0;",
    "return halves;",
    function(i)
      return i > 1 and i + 0.5 or 0
    end,
  },
  {
    "spreads one value in braces over the lanes",
    "int three = { 3, }; uniform float<3> twos = 2;",
    "return three + twos[i % 3];",
    function()
      return 5
    end,
  },
  {
    "points static data at static data",
    [[struct Node { int value; Node *next; };
      extern uniform Node nodes[];
      uniform Node nodes[] = { { 1, &nodes[1] }, { 2, nodes + 2 }, { 3, NULL } };]],
    "Node *next = nodes[i % 3].next; return next ? next->value : -1;",
    function(i)
      return ({ 2, 3, -1 })[i % 3 + 1]
    end,
  },
  {
    "keeps a static local between calls",
    "int next() { static int calls = 10; return calls++; }",
    "int first = next(); return next() - first;",
    function()
      return 1
    end,
  },
  {
    "reads the outer name in an initializer",
    "",
    "{ int i = i * 2; return i; }",
    function(i)
      return 2 * i
    end,
  },
  {
    "keeps a variable of an unmasked block in scope",
    "",
    "unmasked { int all = programIndex; } if (i & 1) all = -1; return all;",
    function(i)
      return i & 1 == 1 and -1 or i
    end,
  },
  {
    "takes qualifiers alone to mean int, and a float selector as an int",
    "int halve(const varying n) { const uniform two = 2.5; return n / two; }",
    "switch (i * .5) { case 1: return 10; } return halve(i);",
    function(i)
      return i // 2 == 1 and 10 or i // 2
    end,
  },
  {
    "computes short vectors element by element",
    "typedef float<3> Vec;",
    [[Vec v = { i, 2, 5 }; int<3> n = v.zyx * 2 + 1; n.g++;
      Vec m = v < 3 ? v : n; return m.x + m.y + m[2] + n.yx.x;]],
    function(i)
      return (i < 3 and i or 11) + 2 + (2 * i + 1) + 6
    end,
  },
  {
    "binds a struct's members to its rate",
    [[typedef struct { uniform int u; int b; } Both;
      struct Point { float x, y; }; uniform Point origin = { 1, 2 };]],
    "Both both = { 3, i }; Point p = origin; p.x += both.b; return p.x * p.y + both.u;",
    function(i)
      return 2 * (1 + i) + 3
    end,
  },
  {
    "indexes a function's result",
    "struct Row { int at[3]; }; Row row(int i) { Row r = { { i, 2 * i, 3 * i } }; return r; }",
    "return row(i).at[i % 3];",
    function(i)
      return i * (i % 3 + 1)
    end,
  },
  {
    "writes through a returned reference",
    "int &second(int (&pair)[2]) { return pair[1]; }",
    "int pair[2] = { 1, i }; second(pair) += 5; int &alias = pair[1]; return ++alias;",
    function(i)
      return i + 6
    end,
  },
  {
    "copies what a const reference cannot reach",
    "uniform float table[] = { 1, 2, 3 }; float twice(const float &x) { return 2 * x; }",
    "return twice(table[i % 3]) + twice(i) + twice(table[2]);",
    function(i)
      return 2 * (i % 3 + 1) + 2 * i + 6
    end,
  },
  {
    "calls overloaded operators",
    [[struct N { int v; };
      N operator+(N a, const N &b) { N n = { a.v + b.v }; return n; }
      N operator*(int k, N a) { a.v *= k; return a; }
      N operator-(N a) { return -1 * a; }
      bool operator<(N a, N b) { return a.v < b.v; }
      N &operator=(N &a, int v) { a.v = 10 * v; return a; }
      N &operator+=(N &a, N b) { a = a + b; return a; }
      N operator++(N &a, int) { N old = a; a.v++; return old; }]],
    "N a, b = { 1 }; a = i; a += b++; return (-a + 3 * b).v + (b < a);",
    function(i)
      return 6 - (10 * i + 1) + (i > 0 and 1 or 0)
    end,
  },
  {
    "switches on an enum, under an unroll pragma",
    "enum Kind { LOW = 1, MIDDLE, HIGH = MIDDLE << 1 };",
    [[int sum = 0;
      #pragma unroll(2)
      for (uniform int k = 0, n = 2; k < n; k++)
        switch ((Kind)i) { case LOW: sum++; case HIGH: sum += 10; break; default: sum--; }
      return sum;]],
    function(i)
      return ({ 22, -2, -2, 20 })[i] or -2
    end,
  },
}

local source = {}
for n, case in ipairs(cases) do
  source[n] = ([[%s
    static float f%d(int i) { %s }
    export void run%d(uniform float out[], uniform int on[]) {
      if (on[programIndex]) out[programIndex] = f%d(programIndex);
    }]]):format(case[2], n, case[3], n, n)
end

kernel.each_cpu_gang(function(gang)
  local exports = gang:load(table.concat(source, "\n"))

  for n, case in ipairs(cases) do
    it(case[1], function()
      for _, mask in ipairs(gang:masks()) do
        local out = kernel.buffer("float", gang.width)
        exports["run" .. n](out, mask.buffer)
        local expected = gang:lanes(function(lane)
          return mask.on[lane] and case[4](lane) or 0
        end)
        assert.same(expected, out:totable(), mask.name)
      end
    end)
  end

  it("gives each lane its own initializer", function()
    local constants = table.concat(
      gang:lanes(function(lane)
        return lane * lane
      end),
      ", "
    )
    local computed = table.concat(
      gang:lanes(function(lane)
        return "k + " .. lane
      end),
      ", "
    )
    local program <close> = gang:compile(([[
      const int squares = { %s };
      export void f(uniform int out[], uniform int k) {
        int steps = { %s };
        out[programIndex] = squares + steps;
      }]]):format(constants, computed))
    local out = kernel.buffer("int", gang.width)
    program.exports.f(out, 100)
    assert.same(
      gang:lanes(function(lane)
        return lane * lane + 100 + lane
      end),
      out:totable()
    )
  end)
end)
