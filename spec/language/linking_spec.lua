-- What one object file shows to another, and to C: names, conventions and alignments.
local Workspace = require "spec.support.workspace"
local count = require "spec.support.count"
local heddle = require "heddle"
local kernel = require "spec.support.kernel"

local SHARED = [[
  struct Sample { int key; float weight[3]; };
  extern int counter;
  extern uniform int table[];
  extern const uniform float scale;
  int twice(int x);
  float twice(float x);
  Sample widen(Sample s, uniform int &calls);
  export void mark(uniform int out[], uniform int value);
  unmasked uniform int lanes_on();
  task void fill(uniform int out[], int value);
  __attribute__((unmangled)) int plain(int x);
  extern "C" uniform int from_c(uniform int x);
  extern int (*uniform hook)(int);]]

local CALLEE = [[
  #include "shared.isph"
  int counter = 100;
  uniform int table[] = {5, 6, 7};
  const uniform float scale = 0.5;
  static int hidden(int x) { return -x; }
  int (*uniform hook)(int) = hidden;
  inline int twice(int x) { counter++; return 2 * x; } // the header's declaration decides
  static float twice(float x) { return 2 * x + 0.5; }
  Sample widen(Sample s, uniform int &calls) { calls++; s.weight[2] = s.key; return s; }
  export void mark(uniform int out[], uniform int value) { out[programIndex] = value; }
  unmasked uniform int lanes_on() { return popcnt(lanemask()); }
  task void fill(uniform int out[], int value) {
    out[programCount * taskIndex + programIndex] = value;
  }
  __attribute__((unmangled)) int plain(int x) { counter += 10; return x + 1; }
  extern "C" uniform int from_c(uniform int x) { return x + 2; }]]

-- Each assertion holds in every lane, and only the odd ones make the calls.
local CALLER = [[
  #include "shared.isph"
  static int hidden(int x) { return x; }
  export void run(uniform int out[]) {
    int x = programIndex;
    bool is_odd = x % 2;
    if (is_odd) {
      uniform int calls = 0;
      Sample s = {x, {1, 2, 3}}, t = widen(s, calls);
      assert(t.weight[2] == x && t.weight[1] == 2 && s.weight[2] == 3 && calls == 1);
      assert(twice(x) == 2 * x && twice(x * scale) == x + 0.5 && plain(x) == x + 1);
      assert(hook(x) == -hidden(x) && table[x % 3] == 5 + x % 3 && from_c(1) == 3);
      assert(lanes_on() == programCount);
      mark(out, 9);
      launch[2] fill(out + programCount, x);
    }
    sync;
    assert(counter == (is_odd ? 111 : 100));
    assert(out[x] == (is_odd ? 9 : 0) && out[2 * programCount + x] == (is_odd ? x : 0));
    print("checked");
  }]]

-- With a task system that runs each launch at once.
local HOST = [[
  typedef void Task(void *, int, int, int, int, int, int, int, int, int, int);
  void *ISPCAlloc(void **group, long size, int alignment) {
    static _Alignas(64) char block[1024];
    return block;
  }
  void ISPCLaunch(void **group, Task *task, void *data, int count, int y, int z) {
    for (int i = 0; i < count; i++) task(data, 0, 1, i, count, i, 0, 0, count, 1, 1);
  }
  void ISPCSync(void *group) {}
  void run(int *);
  int main(void) { static int out[64]; run(out); }]]

describe("separate files", function()
  local workspace = Workspace.new()

  local function run(command)
    local result = workspace:run("ulimit -c 0; " .. command)
    assert.equal(0, result.status, result.errors)
    return result.output
  end

  for _, target in ipairs { "sse4", "avx2", "avx512" } do
    local it_if_supported = heddle.supports(target) and it or pending
    it_if_supported("share functions, variables and tasks under a mask on #" .. target, function()
      workspace:write("shared.isph", SHARED)
      workspace:write("callee.ispc", CALLEE)
      workspace:write("caller.ispc", CALLER)
      workspace:write("main.c", HOST)
      for _, levels in ipairs { { 0, 2 }, { 2, 0 } } do
        local compile = "heddle --pic --woff --target=" .. target .. " -O%d %s.ispc -o %s.o"
        run(compile:format(levels[1], "callee", "callee"))
        run(compile:format(levels[2], "caller", "caller"))
        assert.equal("checked", run "cc main.c caller.o callee.o && ./a.out")
      end
    end)
  end

  it("see the names that attributes ask for", function()
    workspace:write(
      "k.ispc",
      [[
      __attribute__((unmangled)) int plain(int x) { return x; }
      __attribute__((external_only)) export void outer(uniform int a[]) { a[programIndex] = 1; }
      export void caller(uniform int a[]) __attribute__((external_only)) {
        if (a[programIndex]) outer(a);
      }]]
    )
    run "heddle k.ispc -o k.o"
    assert.equal("caller\nouter\nplain\n", run "nm --extern-only --just-symbols k.o")
  end)

  it("call each other by __regcall, as clang does", function()
    workspace:write(
      "k.ispc",
      [[
      extern "C" __regcall uniform int in_c(uniform int a, uniform float b, uniform int c);
      extern "C" __regcall uniform int in_kernel(uniform int a, uniform int b) {
        return in_c(a, 2, b);
      }]]
    )
    workspace:write(
      "main.c",
      [[
      __regcall int in_c(int a, float b, int c) { return 100 * a + 10 * b + c; }
      __regcall int in_kernel(int, int);
      int main(void) { return in_kernel(1, 3) != 123; }]]
    )
    run "heddle k.ispc --pic -o k.o && clang-22 main.c k.o && ./a.out"
  end)

  it("agree with C and C++ on aligned types, and on members that are references", function()
    workspace:write(
      "k.ispc",
      [[
      typedef int __attribute__((aligned(16))) Spaced;
      struct Line { int8 first; } __attribute__((aligned(128)));
      struct Outer { int8 a; Spaced b, *p; Line lines[2]; int8 c; uniform int &seen; };
      export uniform int inspect(uniform Outer outer, uniform Line line) {
        outer.seen = outer.b + outer.lines[1].first + outer.c + line.first;
        return sizeof(uniform Outer);
      }]]
    )
    workspace:write(
      "main.c",
      [[
      #include "k.h"
      #ifdef __cplusplus
      using namespace ispc;
      #define SEEN seen
      #else
      #define SEEN &seen
      #endif
      int main(void) {
        int seen = 0;
        struct Outer outer = {0, 1, 0, {{0}, {20}}, 100, SEEN};
        struct Line line = {4};
        return inspect(outer, line) != 512 || sizeof outer != 512 || seen != 125;
      }]]
    )
    run "heddle k.ispc --pic -o k.o -h k.h && cc main.c k.o && ./a.out"
    run "clang-22 -x c++ main.c -x none k.o && ./a.out"
  end)
end)

describe("an alignment", function()
  kernel.each_gang(function(gang)
    local exports = gang:load [[
      struct Line { int8 first; } __attribute__((aligned(128)));
      typedef uniform int8 Spaced __attribute__((aligned(128)));
      uniform int8 before;
      __attribute__((aligned(4096))) uniform int8 page;
      export void addresses(uniform int64 out[]) {
        uniform int8 a, b __attribute__((aligned(128)));
        uniform Line line;
        Spaced spaced[3];
        static __attribute__((aligned(2 * 64))) int8 kept;
        const uniform int8 table[2] __attribute__((aligned(128))) = {1, 2};
        void *uniform all[] = {&page, &b, &line, spaced, &kept, table, &a, &before};
        foreach (i = 0 ... 8) out[i] = (int64)all[i];
      }]]
    it("holds for every kind of variable", function()
      local out = kernel.buffer("int64", 8)
      exports.addresses(out)
      assert.equal(0, out[1] % 4096)
      for i = 2, 6 do
        assert.equal(0, out[i] % 128, i)
      end
    end)
  end)
end)

describe("the checker", function()
  it("takes an extern with no type as int, and assert alone as a name", function()
    kernel.check_diagnostics [[
      extern g(int);
      int f(int assert) { assert(assert); return g(assert); }]]
  end)

  it("refuses attributes and conventions that it cannot obey", function()
    kernel.check_diagnostics [[
      struct S { int x; };
      __attribute__((aligned(6))) int a;              // error: a power of two
      __attribute__((aligned(0))) int b;              // error: must be positive
      __attribute__((aligned(8192))) int c;           // error: the limit of 4096
      void d(__attribute__((address_space(1))) int *uniform p); // error: is for Intel Xe
      void e(__attribute__((noescape)) int *p);       // error: only a uniform pointer
      void f(__attribute__((noescape)) int *uniform p, __attribute__((noescape)) uniform int q[]);
      __attribute__((unmangled)) export void g();     // error: cannot also be unmangled
      __attribute__((unmangled)) void h(int);
      __attribute__((unmangled)) void h(float);       // error: cannot be overloaded
      __attribute__((external_only)) void i();        // error: only an export
      __attribute__((memory("write"))) void j();      // error: "none" or "read"
      __declspec(safe, cost2) __attribute__((memory("none"))) int k(int x);
      __declspec(dllexport) void l();                 // error: not 'dllexport'
      extern "C" __vectorcall void m();               // error: __vectorcall is for Windows
      __regcall void n();                             // error: extern "C" can be __regcall
      extern "C" __regcall void o(uniform S s);       // error: by value
      extern "C" __regcall void p();
      void q() { void *uniform r = p; }               // error: no pointer can point to it]]
  end)
end)

describe("a pragma on a foreach", function()
  local function stores(pragma)
    local source = "export void f(uniform float a[], uniform int n) {\n#pragma %s\n"
      .. "foreach (i = 0 ... n) a[i] *= 3; }"
    local assembly = kernel.translate(source:format(pragma), "assembly", { target = "avx2" })
    return count(assembly, "vmulps")
  end

  it("unrolls its main loop", function()
    assert.is_true(stores "unroll 16" >= stores "nounroll" + 15)
  end)
end)
