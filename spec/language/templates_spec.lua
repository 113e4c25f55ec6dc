-- Function templates: deduction, choice among overloads, instances, and their errors.
local Workspace = require "spec.support.workspace"
local count = require "spec.support.count"
local kernel = require "spec.support.kernel"
local masked = require "spec.support.masked"

masked.describe("a template", {
  {
    "gives an instance for each type and rate",
    "uniform int both = add(u, u); r = add(x, both) + add(x * 0.5, 0.5) * 2 + add<int8>(x, 250);",
    declare = "template <typename T> noinline T add(T a, T b) { return a + b; }",
    function(x)
      return x + 6 + x + 1 + x - 6
    end,
  },
  {
    "stores under its caller's mask",
    "if (x & 1) put(m, r, x);",
    declare = [[template <typename T> noinline void put(uniform T to[], T &also, T value) {
      to[programIndex] = also = value; }]],
    function(x, c)
      if x & 1 == 1 then
        c.m[c.lane] = x
        return x
      end
    end,
  },
  {
    "recurses on a value, down to a specialization",
    "r = power<4>(x);",
    declare = [[template <int N> int power(int x) { return x * power<N - 1>(x); }
      template <> int power<0>(int x) { return 1; }]],
    function(x)
      return x * x * x * x
    end,
  },
  {
    "overloads an operator",
    "Pair p = { x, 1 }; p = p * u * x; p = operator*<int8>(p, 258); r = p.a + p.b;",
    declare = [[struct Pair { int a, b; };
      template <typename T> Pair operator*(Pair p, T k) { p.a *= k; p.b *= k; return p; }]],
    function(x)
      return 6 * x * (x + 1)
    end,
  },
})

--- Each case is { expression, value }; the declarations come first.
local function computes(name, declarations, cases)
  it(name, function()
    local lines = {}
    for i, case in ipairs(cases) do
      lines[i] = ("out[%d] = extract((varying int)(%s), 0);"):format(i - 1, case[1])
    end
    local program <close> = kernel.gangs[1]:compile(([[%s
      export void run(uniform int out[]) {
        uniform int u = 1, row[5], grid[2][3]; int v = 1; const uniform int k = 1;
        uniform float<3> u3 = 1; int8<2> v2 = 1;
        %s
      }]]):format(declarations, table.concat(lines, "\n")))
    local out = kernel.buffer("int", #cases)
    program.exports.run(out)
    for i, case in ipairs(cases) do
      assert.equal(case[2], out[i], case[1])
    end
  end)
end

-- KIND is the size of T's uniform form, plus 100 if T is varying.
local KIND = "#define KIND { return sizeof(uniform T) + 100 * (sizeof(T) > sizeof(uniform T)); }\n"

describe("deduction", function()
  computes("follows the rules for rates", KIND .. [[
    template <typename T> int plain(T a) KIND
    template <typename T> int as_uniform(uniform T a) KIND
    template <typename T> int as_varying(varying T a) KIND
    template <typename T> int both(T a, T b) KIND]], {
    { "plain(u)", 4 },
    { "plain(v)", 104 },
    { "plain<int16>(u)", 102 },
    { "plain<uniform double>(u)", 8 },
    { "as_uniform(u)", 104 },
    { "as_varying(u)", 4 },
    { "as_varying(v)", 4 },
    { "both(k, u)", 4 },
    { "both(u, v)", 104 },
  })

  computes("looks through pointers, references, arrays, vectors and functions", KIND .. [[
    template <typename T> int pointee(const T *p) KIND
    template <typename T> int referent(const T &a) KIND
    template <typename T, uint N> int length(T<N> a) { return 1000 * N + referent(a[0]); }
    template <typename T, int N> int count(T (&a)[N]) { return N; }
    template <int N> int columns(uniform int a[][N]) { return N; }
    template <typename R, typename T> R apply(R (*uniform f)(T), T a) { return f(a); }
    template <typename R, typename T> R convert(T a, R more = (R)2) { return a + more; }
    template <int N> int last(uniform float<N> a = (float<N>)6) { return a[N - 1]; }
    int next(int a) { return a + 1; }]], {
    { "pointee(row)", 4 },
    { "pointee(&v)", 104 },
    { "referent(k)", 4 },
    { "referent(v + 1.0d)", 108 },
    { "referent(row)", 20 },
    { "referent<uniform float<3>>(u3)", 16 },
    { "length(u3)", 3004 },
    { "length(v2)", 2101 },
    { "count(row)", 5 },
    { "columns(grid)", 3 },
    { "apply(next, u)", 2 },
    { "last<3>()", 6 },
    { "convert<int8>(255)", 1 },
  })
end)

describe("a call", function()
  computes(
    "prefers the cheapest, then a function, then the more detailed template",
    [[
    template <typename T> int f(T a) { return 1; }
    template <typename T> int f(T *uniform a) { return 2; }
    template <typename T, int N> int f(T<N> a) { return 3; }
    int f(int a) { return 4; }
    template <typename T> noinline int g(T a) { return 1; }
    template <typename T> noinline int g(int a) { return 2; }
    template <typename T> int abs(T a) { return 7; }]],
    {
      { "f(u)", 1 },
      { "f(row)", 2 },
      { "f(u3)", 3 },
      { "f(v)", 4 },
      { "f<>(v)", 1 },
      { "g(v)", 1 },
      { "g<int>(v)", 2 },
      { "abs(v)", 1 },
      { "abs(row[0] == row[0])", 7 },
    }
  )

  computes(
    "passes over an instance whose signature is wrong",
    [[
    struct S { int a; };
    template <typename T> int f(T a, T<2> *b) { return 1; }
    template <typename T> int f(T a, void *b) { return 2; }
    static S s;]],
    { { "f(s, row)", 2 } }
  )

  computes(
    "reaches values, specializations and later definitions",
    [[
    enum Mode { SLOW, FAST };
    template <Mode M, bool B, int8 N> uniform int pick() { return 100 * M + 10 * B + N; }
    template <typename T> int late(T a, int b = 5);
    template <> int late<float>(float a, int b);
    int early() { return late(programIndex) + late(programIndex * 1.0); }
    template <typename U> int late(U first, int second) { return second; }
    template <> int late<float>(float a, int b) { return 10 * b; }
    template <int N> uniform int counter() { static uniform int calls; return ++calls; }
    int through(int (*uniform f)(double, int)) { return f(0, 9); }]],
    {
      { "pick<FAST, true, -3>()", 107 },
      { "early()", 55 },
      { "counter<1>() + counter<1>() + counter<2>()", 4 },
      { "through(late) + through(late<double>)", 18 },
    }
  )

  computes(
    "in a template sees what its definition saw, and a struct's later overloads",
    [[
    struct S { int a; };
    static const uniform int row = 30;
    int which(double a) { return 1; }
    template <typename T> int ask(T a) { return row + which(a) + min(0, 1); }
    int which(float a) { return 2; }
    int which(S a) { return 3; }
    static uniform int min;
    static S s;]],
    { { "ask(v * 1.0)", 31 }, { "ask(s)", 33 } }
  )
end)

describe("a mistake", function()
  local function check(name, source)
    it(name, function()
      kernel.check_diagnostics(source)
    end)
  end

  check(
    "in an instance says how it came about",
    [[
    template <typename T> int inner(T a) { return a.size; } // error: has no members
    template <typename T> int outer(T a) { return inner(a); } // note: 'inner<varying float>' is
    int f(float x) { return outer(x); } // note: 'outer<varying float>' is instantiated here]]
  )

  check(
    "in a call names the template",
    [[
    enum E { A };
    template <typename T> T add(T a, T b) { return a + b; }
    template <typename T> void one(uniform T a) {}
    template <int8 N, E M> void values() {}
    void f(int i, float x, uniform int n) {
      add(i, x);             // error: no overload of 'add' takes (varying int32, varying float)
      add<int, int>(i, i);   // error: no overload of 'add<varying int32, varying int32>'
      add<3>(i, i);          // error: no overload of 'add<3>'
      one(i);                // error: a varying value cannot become uniform
      values<n, A>();        // error: must be a uniform integer constant
      values<300, A>();      // error: no overload
      values<1, 0>();        // error: no overload
      values();              // error: no overload
    }]]
  )

  check(
    "in an instance's signature is given as the reason",
    [[
    template <typename T> void f(T a, T<2> *b) {} // note: a short vector cannot hold
    void g(int *p) { f(p, NULL); }                // error: no overload]]
  )

  check(
    "in a declaration is found with no instance",
    [[
    template <typename T> export void a(T x) {}   // error: cannot be export
    template <float F> void b() {}                // error: must be a uniform integer, bool or enum
    template <varying int N> void c() {}          // error: must be a uniform integer, bool or enum
    template <typename T> T d;                    // error: only a function can be a template
    template <typename T> void e(Missing x) {}    // error: unknown type 'Missing'
    template <typename T, int T> void f() {}      // error: already declared
    template <typename T> void g(T x) {}
    template <typename U> void g(U y) {}          // error: template 'g' is already defined
    template <typename T = int> void h() {}       // error: cannot have a default]]
  )

  check(
    "in a specialization is reported",
    [[
    template <typename T> int f(T a) { return 0; }
    template <> int g<int>(int a) { return 1; }          // error: there is no template 'g'
    template <> int f<int>(float a) { return 1; }        // error: no template gives
    template <> static int f<int8>(int8 a) { return 1; } // error: only if its template is
    template <> int f<int>(int a) { return 1; }
    template <> int f<int>(int a) { return 2; }          // error: is already defined
    int use(float x) { return f(x); }
    template <> int f<float>(float a) { return 3; }      // error: after its first use]]
  )

  for limit, source in pairs {
    ["nest deeper than the limit of 256"] = "template <int N> void f() { f<N + 1>(); }",
    ["more instances than the limit"] = "template <int N> void f() { f<2 * N>(); f<2 * N + 1>(); }",
    ["more tokens than the limit"] = ("template <int N> void f() { %s f<N + 1>(); }"):format(
      ("((((((((N))))))));"):rep(1000)
    ),
  } do
    it("that never ends says: " .. limit, function()
      local diagnostics, compiled = kernel.diagnose(source .. " void g() { f<1>(); }")
      assert.is_false(compiled)
      assert.matches(limit, tostring(diagnostics), 1, true)
      assert.equal(1, count(tostring(diagnostics), "error:"))
    end)
  end
end)

describe("instances in several files", function()
  local workspace = Workspace.new()

  it("link, whether they are repeated or defined only once", function()
    workspace:write(
      "shared.isph",
      [[
      template <typename T> noinline T twice(T a) { return a + a; }
      template int twice<int>(int a);
      template <> noinline float twice<float>(float a) { return 3 * a; }
      template <typename T, int N> T scale(T a);]]
    )
    workspace:write(
      "a.ispc",
      [[
      #include "shared.isph"
      template <typename T, int N> T scale(T a) { return twice(a) * N; }
      template int scale<int, 10>(int a);
      template int scale<int, -1>(int a);]]
    )
    workspace:write(
      "b.ispc",
      [[
      #include "shared.isph"
      export uniform int f() {
        int x = programIndex;
        return extract(scale<int, 10>(x) + scale<int, -1>(x) + (int)twice((float)x), 1);
      }]]
    )
    workspace:write("main.c", "int f(void); int main(void) { return f(); }")
    local result =
      workspace:run "heddle a.ispc -o a.o && heddle b.ispc -o b.o && cc main.c a.o b.o && ./a.out"
    assert.same({ "", 21 }, { result.errors, result.status })
  end)
end)
