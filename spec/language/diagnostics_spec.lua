-- Each mistake gives one message, on the line that is marked.
local kernel = require "spec.support.kernel"

local function check(name, source)
  it(name, function()
    kernel.check_diagnostics(source)
  end)
end

describe("names", function()
  check(
    "suggest the nearest known one, once",
    [[
    struct Ray { float length; };
    float f(Ray ray, float radius) {
      float a = raduis;      // error: unknown name 'raduis'; did you mean 'radius'?
      float b = raduis + a;
      float c = sqrtt(b);    // error: did you mean 'sqrt'?
      flaot d = c;           // error: unknown type 'flaot'; did you mean 'float'?
      Rya *p = &ray;         // error: did you mean 'Ray'?
      return ray.lenght      // error: no member 'lenght'; did you mean 'length'?
        + d + p->length;
    }]]
  )

  check(
    "are declared once in a scope",
    [[
    uniform int g;           // note: earlier definition
    uniform int g;           // error: 'g' is already defined
    extern uniform int e;    // note: earlier declaration
    uniform float e;         // error: 'e' was declared as 'uniform int32' before
    struct S { int a, a; };  // error: already has a member 'a'
    void f() {
      int x;                 // note: earlier declaration
      float x;               // error: 'x' is already declared
      { int x; }
    }]]
  )

  check(
    "of tasks exist only in tasks",
    [[
    task void t() { uniform int i = taskIndex; }
    void f() { uniform int i = taskIndex; } // error: only inside a task]]
  )
end)

describe("types", function()
  check(
    "keep varying values out of uniform places",
    [[
    uniform int f(int v, uniform int a[]) {
      uniform int u = v;     // error: a varying value cannot become uniform
      u = a[v];              // error: in an assignment
      u += v;                // error: in an assignment
      u = (uniform int)v;    // error: in a cast
      foreach (i = 0 ... v)  // error: in a foreach range
        a[i] = 0;
      return v;              // error: in a return
    }]]
  )

  check(
    "convert only where the language allows",
    [[
    enum Color { RED }; enum Shape { BOX };
    void f(float *p, const float *c, void *any, float<3> v) {
      int *q = p;            // error: without a cast
      q = any;               // error: without a cast
      int i = p;             // error: without a cast
      Color color = 1;       // error: without a cast
      color = BOX;           // error: without a cast
      float<4> w = v;        // error: cannot convert 'varying float<3>' to 'varying float<4>'
      if (v) {}              // error: in a condition
      p = c;                 // warning: discards const
      any = p;
      p = 0;
    }]]
  )

  check(
    "must be whole and of a sane shape",
    [[
    struct Later;
    Later early;             // error: needs struct 'Later', which is not defined yet
    struct Self { Self s; }; // error: needs struct 'Self'
    void nothing;            // error: cannot have type 'void'
    float open[];            // error: an array with no size
    float negative[-1];      // error: must be positive
    float real[2.5];         // error: must be a uniform integer constant
    float lanes[programIndex]; // error: must be a uniform integer constant
    unsigned float odd;      // error: cannot be unsigned
    uniform varying int both; // error: both uniform and varying
    typedef uniform int U;
    varying U clash;         // error: both uniform and varying
    enum { BIG = 1ll << 40 }; // error: does not fit in 32 bits]]
  )

  check(
    "with a uniform member cannot differ by lane",
    [[
    struct S { uniform int a; int b; };
    int f(uniform S all[], int i) {
      S one = all[i];        // error: has a member declared uniform
      return all[i].a + all[i].b;
    }]]
  )
end)

describe("expressions", function()
  check(
    "take only operands that fit",
    [[
    struct S { int a; };
    void f(S s, float x, int *p, void *any, float<2> v) {
      s + s;                 // error: operator '+' cannot take 'varying S' and 'varying S'
      x % 2;                 // error: operator '%' cannot take
      ~x;                    // error: operator '~' cannot take
      p + p;                 // error: operator '+' cannot take
      *x;                    // error: cannot dereference
      any + 1;               // error: cannot have type 'void'
      x[0];                  // error: cannot index
      x();                   // error: cannot call
      p.a;                   // error: did you mean '->'?
      s->a;                  // error: did you mean '.'?
      v.z;                   // error: has no element 'z'
      x > 0 ? s : x;         // error: cannot choose between
      &(x + 1);              // error: cannot take the address
    }]]
  )

  check(
    "assign only to places that can change",
    [[
    void f(const int c, const float *p, float<2> v) {
      int a[2], b[2];
      c = 1;                 // error: 'c', which is const
      p[0]++;                // error: cannot assign to a 'const uniform float'
      a = b;                 // error: a whole array
      (int)a[0] = 1;         // error: not stored anywhere
      v.yx = v;              // error: swizzle
      foreach (i = 0 ... 4)
        i += 1;              // error: 'i', which is const
    }]]
  )

  check(
    "warn of an access one past an array's end, but not of that address",
    [[
    struct Pair { float a, b; };
    float f(float<3> v) {
      float a[4], grid[2][3];
      Pair pairs[2];
      varying float * uniform end = &a[4];
      end = grid[2];
      end = &pairs[2].a;
      a[4] = 1;              // warning: index 4 is outside
      a[3] += v[3];          // warning: index 3 is outside
      grid[2][0]++;          // warning: index 2 is outside
      return pairs[2].b;     // warning: index 2 is outside
    }]]
  )

  check(
    "warn of undefined and surprising arithmetic",
    [[
    int f(int i, float x, uniform int n) {
      int a[4];
      i = i / 0;             // warning: division by zero
      i = i << 32;           // warning: shifting 'varying int32' by 32
      i = a[7];              // warning: index 7 is outside
      i *= 0.5;              // warning: loses its fraction
      i = min(i, 2.0);
      x = min(i, 2.5);       // warning: narrows this 'uniform float' to 'varying int32'
      return max(n, x);      // warning: narrows this 'varying float' to 'varying int32'
    }]]
  )

  check(
    "have well-formed numbers",
    [[
    float a = 1.5q;          // error: not a valid number
    int b = 0x;              // error: not a valid number
    int c = 1lL;             // error: not a valid number
    float d = 0x1.8;         // error: not a valid number
    int64 e = 18446744073709551616; // error: does not fit in 64 bits
    int f = 'a';             // error: no character constants]]
  )

  check(
    "initialize no more than there is, and static data with constants",
    [[
    int get();
    uniform int many[2] = { 1, 2, 3 }; // error: too many initializers
    int lanes = { 1, 2, 3 }; // error: one for each of the
    int flat[2] = 1;         // error: list in braces
    int late = get();        // error: must be constant
    void f() {
      int local;
      static varying int * uniform p = &local; // error: must be constant
      int &r;                // error: needs an initializer
    }]]
  )
end)

describe("functions", function()
  check(
    "are called with fitting arguments",
    [[
    void one(uniform int a);
    void two(int a, float b); void two(float a, int b);
    void change(float &x);
    task void job();
    void f(int i, uniform float a[], const float c) {
      one();                 // error: 'one' takes 1 argument, but is given 0
      one(i);                // error: in an argument
      two(i, i);             // error: is ambiguous
      two(a, a);             // error: no overload of 'two' takes
      sqrt(i);               // error: is ambiguous
      change(a[i]);          // error: each lane has a different address
      change(c);             // error: cannot bind
      change(i);             // error: cannot bind
      job();                 // error: start it with 'launch'
      launch one(1);         // error: only a function declared 'task'
      void *p = two;         // error: 'two' is overloaded
    }]]
  )

  check(
    "are declared consistently",
    [[
    void twice() {}
    void twice() {}          // error: is already defined
    int result();
    float result();          // error: another result type
    inline noinline void both(); // error: both inline and noinline
    task int job();          // error: a task must return void
    void gap(int a = 1, int b); // error: needs a default argument
    void moving(int a = result()); // error: must be constant
    int none() { return; }   // error: must return a value
    void some() { return 1; } // error: cannot return a value
    __attribute__((primitive("min"))) int mine(int a, int b); // error: only the standard library]]
  )

  check(
    "that are exported take and give uniform values",
    [[
    struct Wide { varying int a; };
    export void a(float x) {}           // error: parameter 'x' of an export must be uniform
    export void b(uniform float *p) {}  // error: write 'uniform' after the '*'
    export void c(uniform Wide w) {}    // error: has a varying member
    export float d() { return 0; }      // error: must return a uniform type
    export void e(uniform int x) {}
    export void e(uniform float x) {}   // error: cannot be overloaded
    static export void f() {}           // error: cannot be static
    export void g(varying float * uniform p) {}]]
  )

  check(
    "that are static need a body",
    [[
    static int helper();
    static inline int unused() { return helper(); }
    int f() { return helper(); } // error: used but never defined]]
  )

  check(
    "warn when deprecated, or when a result may be missing",
    [[
    __attribute__((deprecated("use g"))) void old();
    int f(int x) {           // warning: without returning a value
      old();                 // warning: 'old' is deprecated: use g
      if (x) return 1;
    }
    int g(int x) { if (x) return 1; else return 2; }]]
  )
end)

describe("statements", function()
  check(
    "stand only where they mean something",
    [[
    void f(int v) {
      break;                 // error: inside a loop or a switch
      switch (v) { default: continue; } // error: inside a loop
      case 1: ;              // error: must be inside a switch
      foreach (i = 0 ... 4) {
        break;               // error: cannot leave a foreach loop
        return;              // error: cannot leave a foreach loop
        foreach (j = 0 ... 4) {} // error: cannot be nested
        while (v) break;
        continue;
      }
      foreach_active (i) break; // error: cannot leave a foreach_active loop
      switch (v) {
      case 1:
      case 2 - 1:            // error: already has a case with this value
      case v:                // error: must be a uniform integer constant
      default:
      default: ;             // error: already has a default
      }
    }]]
  )
end)

describe("syntax errors", function()
  check(
    "cost one statement, and no names",
    [[
    struct S { int a b; int c; }; // error: expected ';', but found 'b'
    enum E { A B, C };       // error: expected '}', but found 'B'
    int broken(int a,, int b) { return a; } // error: expected a type
    int f(S s) {
      int x = (1 + ), y = 2; // error: expected an expression
      if (x > ) { x = 1; } else { x = 2; } // error: expected an expression
      for (int i = 0 i < 3; i++) { x++; } // error: expected ';'
      x = missing;           // error: unknown name
      return x + y + s.b + s.c + C + broken(1);
    }]]
  )

  check(
    "leave a variable that is cut off unjudged",
    [[
    task void f uniform int n) {} // error: expected '(', but found 'uniform'
    int g() {
      int a 4];              // error: expected ';', but found '4'
      return a[0] + a[1];
    }]]
  )

  check(
    "end the parse when a brace has no partner",
    [[
    int f(int a) {
      int b = a + };         // error: expected an expression
      return a + b;
    }]]
  )

  it("may end the file inside new or delete", function()
    for _, rest in ipairs { "int *q = new int(1", "int *q = new int[2", "delete (p" } do
      local diagnostics = kernel.diagnose("void f(int *p) { " .. rest)
      assert.equal(1, #diagnostics)
      assert.matches("but the file ends", diagnostics[1].message)
    end
  end)

  check(
    "put a missing semicolon where it belongs",
    [[
    struct S { int a; }      // error: expected ';' after '}'
    int f() {
      int x = 1              // error: expected ';' after '1'
      int y = 2;
      return x + y;
    }]]
  )

  check(
    "point out a missing brace",
    [[
    void f(int x) {
      if (x) {
    }
    void g() {}              // error: is a '}' missing above?
    void h() {}]]
  )

  check("name invoke_sycl", "void f() { invoke_sycl(g); } // error: 'invoke_sycl' is not supported")

  check(
    "name a call of an LLVM intrinsic",
    "int f(int x) { return @llvm.ctpop(x); } // error: needs '--enable-llvm-intrinsics'"
  )

  check(
    "name ISPC's intrinsics headers",
    "#include <intrinsics/xmmintrin.isph> // error: ISPC's intrinsics headers are not supported"
  )
end)

describe("limits", function()
  local function chain(first, step)
    local lines = { first }
    for i = 1, 5000 do
      lines[i + 1] = step:gsub("@", i):gsub("%^", i - 1)
    end
    return table.concat(lines, " ")
  end
  local n = 5000
  for name, source in pairs {
    parentheses = "int x = " .. ("("):rep(n) .. "1" .. (")"):rep(n) .. ";",
    prefixes = "int f(int x) { return " .. ("- "):rep(n) .. "x; }",
    sums = "int f(int x) { return x" .. (" + x"):rep(n) .. "; }",
    blocks = "void f() " .. ("{"):rep(n) .. ("}"):rep(n),
    branches = "void f(int x) { " .. ("if (x) x++; else "):rep(n) .. "; }",
    braces = "int x = " .. ("{"):rep(n) .. "1" .. ("}"):rep(n) .. ";",
    pointers = "int " .. ("*"):rep(n) .. "p;",
    dimensions = "uniform int a" .. ("[1]"):rep(n) .. ";",
    ["doubling structs"] = chain("struct S0 { int a; };", "struct S@ { S^ a, b; };")
      :sub(1, 1500)
      :match(".*};"),
    ["doubling signatures"] = chain("typedef int T0;", "typedef void (*T@)(T^, T^);")
      :sub(1, 400)
      :match(".*;"),
    ["a huge array"] = "uniform int a[1ll << 62];",
    ["a huge variable"] = "uniform int a[1 << 30];",
  } do
    check("refuse " .. name, source .. " // error: limit of")
  end
end)
