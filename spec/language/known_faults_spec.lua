-- Kinds of fault that users of SPMD compilers have met, all under default options.
local Workspace = require "spec.support.workspace"
local heddle = require "heddle"
local kernel = require "spec.support.kernel"
local masked = require "spec.support.masked"

local function quotient(a, b)
  return (a - math.fmod(a, b)) // b
end

local divisions = {}
for type in ("int8 uint8 int16 uint16 int32 uint32 int64 uint64"):gmatch("%S+") do
  divisions[#divisions + 1] = {
    "by zero, as " .. type,
    (([[
      T d = x % 3, n = 100;
      T<2> v = {n, n};
      if (d != 0) { v /= d; n %= d; r = v.y + n; }
      r += d ? 7 / d : 0;
      r += d && (T)9 % d;]]):gsub("T", type)),
    function(x)
      return ({ -1, 107, 54 })[x % 3 + 1]
    end,
  }
end
-- stylua: ignore start
divisions[#divisions + 1] = { "the least integer by -1", [[
  int n = x % 2 ? 0x80000000 : -9, d = -1 - x / 100;
  int64 wide = x % 2 ? 1ull << 63 : -9;
  if (x % 2 == 0) r = n / d + n % d + wide / d + wide % d + n / (2 - u);]],
  function(x) return x % 2 == 0 and 3 * quotient(-9, -1) or nil end }
divisions[#divisions + 1] = { "after a break, a continue or a return", [[
  r = 0;
  for (int d = x % 4; ; d--) { if (d == 0) break; r += 12 / d; }
  for (uniform int i = 0; i < 2; i++) { if (x == i) continue; r += 0 % (x - i); }
  r += share(x);]],
  function(x) return ({ 0, 12, 18, 22 })[x % 4 + 1] + (x > 0 and 60 // x or 0) end,
  declare = "static int share(int d) { if (d == 0) return 0; return 60 / d; }" }
divisions[#divisions + 1] = { "by a uniform zero, where no lane runs",
  "if (x > 100) r = x / (u - 3) + u % (u - 3);" }
-- stylua: ignore end
masked.describe("an idle lane does not divide", divisions)

describe("a callee's store to a varying global", function()
  kernel.each_gang(function(gang)
    local exports = gang:load [[
      struct Record { int a; int8 b[2]; };
      int scalar, array[2];
      static Record record;
      static double<2> vector;
      static bool flag;
      static void set(int v) {
        static int kept;
        Record fresh = {v, {v, v}};
        scalar = v; array[programIndex % 2] = v; record = fresh; vector = v; flag = v == 2;
        kept = v == 3 ? kept : v;
        array[1 - programIndex % 2] = kept;
      }
      static noinline void apart(int v) { set(v); }
      static inline void by_reference(int &target) { target += 10; }
      static void early(int v, bool stays) { if (!stays) return; set(v); }
      export void run(uniform int way, uniform int on[], uniform int out[]) {
        set(1);
        void (*uniform shared)(int) = way == 2 ? apart : set;
        void (*own)(int) = programIndex % 3 ? apart : set;
        if (way == 4) early(2, on[programIndex]);
        if (on[programIndex]) {
          if (way == 0) set(2);
          if (way == 1) apart(2);
          if (way == 2) shared(2);
          if (way == 3) own(2);
          by_reference(scalar);
        }
        out[programIndex] = scalar + array[0] + array[1] + record.a + record.b[1] + vector.y + flag;
      }]]
    it("leaves idle lanes alone", function()
      for way = 0, 4 do
        for _, mask in ipairs(gang:masks()) do
          local out = kernel.buffer("int", gang.width)
          exports.run(way, mask.buffer, out)
          local expected = gang:lanes(function(lane)
            return mask.on[lane] and 23 or 6
          end)
          assert.same(expected, out:totable(), way .. ", " .. mask.name)
        end
      end
    end)
  end)
end)

describe("with a host in C,", function()
  local workspace = Workspace.new()

  local function run(source, host, target)
    workspace:write("k.ispc", source)
    workspace:write("main.c", '#include <assert.h>\n#include "k.h"\n' .. host)
    for _, level in ipairs { "-O0", "" } do
      local command = "heddle k.ispc --pic --woff --target=%s %s -o k.o -h k.h && cc -w main.c k.o"
      local result = workspace:run(command:format(target, level) .. " && ulimit -c 0 && ./a.out")
      assert.equal(0, result.status, result.errors)
    end
  end

  -- One of each class of the System V rules, and of each way in which two classes meet.
  -- stylua: ignore
  local SHAPES = {
    { "int8" }, { "bool", "int16" }, { "int8", "int8", "int8" }, { "float" }, { "double" },
    { "float", "float" }, { "float", "float", "float" }, { "float", "float", "float", "float" },
    { "int", "float" }, { "float", "float", "int" }, { "int", "double" }, { "double", "int8" },
    { "int64", "int64" }, { "double", "double" }, { "int", "int", "int" },
    { "double", "double", "double" }, { "int8", "int64", "int16" },
    { "float", "float", "float", "float", "float" },
  }

  it("a struct passes by value both ways, in registers and once they have run out", function()
    -- Four integers and seven floats leave too few registers for the last structs.
    local KERNEL = [[
      struct S$ { MEMBERS };
      extern "C" uniform S$ host$(uniform S$ a, uniform int n, uniform S$ b);
      export uniform S$ pass$(uniform S$ a, uniform int i0, uniform int i1, uniform int i2,
          uniform double f0, uniform double f1, uniform double f2, uniform double f3,
          uniform double f4, uniform S$ b, uniform S$ c, uniform int n, uniform float f) {
        uniform S$ r = host$(b, n + i2, c);
        r.LAST += a.LAST + f + f4;
        return r;
      }]]
    local HOST = [[
      struct S$ host$(struct S$ a, int n, struct S$ b) { b.LAST += a.LAST + n; return b; }
      static void check$(void) {
        struct S$ a = {ONES}, b = {ONES}, c = {ONES};
        a.LAST = 2, b.LAST = 4;
        struct S$ r = pass$(a, 0, 0, 8, 0, 0, 0, 0, 16, b, c, 32, 64);
        assert(r.LAST == 127);
        r.LAST = 1;
        assert(ALL_ONE);
      }]]
    local source, host, calls = {}, {}, {}
    for index, shape in ipairs(SHAPES) do
      local members, tests = {}, {}
      for i, type in ipairs(shape) do
        members[i], tests[i] = ("%s m%d;"):format(type, i), ("r.m%d == 1"):format(i)
      end
      local words = {
        MEMBERS = table.concat(members),
        LAST = "m" .. #shape,
        ONES = ("1,"):rep(#shape),
        ALL_ONE = table.concat(tests, " && "),
      }
      source[index] = KERNEL:gsub("[%u_]+", words):gsub("%$", index)
      host[index] = HOST:gsub("[%u_]+", words):gsub("%$", index)
      calls[index] = ("check%d();"):format(index)
    end
    local main = "int main(void) {" .. table.concat(calls) .. "}"
    run(table.concat(source, "\n"), table.concat(host, "\n") .. main, "host")
  end)

  it("arrays, short vectors, pointers and enums in a struct pass by value", function()
    run(
      [[
      enum Kind { PLAIN, ODD };
      struct Inner { float f[2]; };
      struct Nest { Inner inner; Kind kind; };
      struct Holder { float<3> v; };
      struct Span { int *data; float scale; };
      export uniform Holder mix(uniform Nest n, uniform Holder h, uniform Span s,
                                uniform int<2> i) {
        h.v = h.v * s.scale + n.inner.f[1] + n.kind + *s.data + i.y;
        return h;
      }]],
      [[
      int main(void) {
        int data = 100;
        struct Holder h = mix((struct Nest){{{0, 10}}, ODD}, (struct Holder){{{1, 2, 3}}},
                              (struct Span){&data, 2}, (struct int32_t2){{0, 1000}});
        assert(h.v.v[0] == 1113 && h.v.v[2] == 1117);
      }]],
      "host"
    )
  end)

  -- The mapping has 40 GiB on each side of `base`, and only the pages that are touched take memory.
  local FAR_KERNEL = [[
    struct Record { int pad[5], value; };
    static noinline int through(int *p) { return *p; }
    export void far(uniform int base[], uniform int start, uniform int step, uniform int out[]) {
      int i = start + step * programIndex;
      base[i] = 1 + programIndex;
      out[programIndex] = base[i] + through(base + i) + base[start];
      ((uniform Record *uniform)base)[i / 2].value = 7;
      ((uniform int (*uniform)[1024])base)[i / 1024][1023] = 8;
      ((varying int8 *uniform)base)[i / 4 + 16] = 9;
    }
    export void far_unsigned(uniform int8 base[], uniform uint32 start) {
      base[start + programIndex] = 5;
      base[start + programCount] = 6;
    }
    export void far_range(uniform double base[], uniform int start, uniform int end) {
      foreach (i = start ... end) base[i] += i - start + 1;
    }
    export uniform int width() { return programCount; }]]
  local FAR_HOST = [[
    #include <sys/mman.h>
    int main(void) {
      long half = 40L << 30, lanes = width();
      char *map = mmap(0, 2 * half, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
      assert(map != MAP_FAILED);
      int *base = (int *)(map + half), out[64];
      int walks[][2] = {{600000000, 2}, {2000000000, 100003}, {-2000000000, 4099},
                        {536870900, 60000002}};
      for (int w = 0; w < 4; w++) {
        far(base, walks[w][0], walks[w][1], out);
        for (long lane = 0; lane < lanes; lane++) {
          long i = walks[w][0] + walks[w][1] * lane;
          assert(out[lane] == 2 * (1 + lane) + 1);
          assert(base[i / 2 * 6 + 5] == 7 && base[i / 1024 * 1024 + 1023] == 8);
          assert(((char *)base)[(i / 4 + 16) * lanes + lane] == 9);
        }
      }
      far_unsigned((int8_t *)base, 4000000000u);
      assert(map[half + 4000000000 + lanes - 1] == 5 && map[half + 4000000000 + lanes] == 6);
      far_range((double *)base, INT32_MAX - 37, INT32_MAX);
      assert(((double *)base)[INT32_MAX - 1] == 37 && ((double *)base)[INT32_MAX] == 0);
    }]]
  for _, target in ipairs { "sse4", "avx2", "avx512" } do
    local it_if_supported = heddle.supports(target) and it or pending
    it_if_supported("an index reaches past 2 GiB on #" .. target, function()
      run(FAR_KERNEL, FAR_HOST, target)
    end)
  end
end)

describe("sine and cosine of a large argument", function()
  kernel.each_gang(function(gang)
    local exports = gang:load [[
      #define WAVES(T) export void T##_waves(uniform T x[], uniform T y[], uniform int n) { \
        foreach (i = 0 ... n) { \
          T s, c; \
          sincos(x[i], &s, &c); \
          y[i] = sin(x[i]), y[n + i] = cos(x[i]), y[2 * n + i] = s, y[3 * n + i] = c; \
        } \
        for (uniform int i = 0; i < n; i++) y[4 * n + i] = sin(x[i]), y[5 * n + i] = cos(x[i]); \
      }
      WAVES(float) WAVES(double)]]
    for _, case in ipairs { { "float", 127, 1e-6 }, { "double", 1023, 1e-14 } } do
      local type, most_exponent, tolerance = table.unpack(case)
      it("are right for a " .. type, function()
        local N, random, values = 256, kernel.random(5), {}
        for i = 1, N do
          values[i] = (-1) ^ i * (1 + random(0, 1 << 40) / 2 ^ 41) * 2 ^ (most_exponent * i // N)
        end
        local x, y = kernel.buffer(type, values), kernel.buffer(type, 6 * N)
        exports[type .. "_waves"](x, y, N)
        for i = 0, 6 * N - 1 do
          local exact = (i // N % 2 == 0 and math.sin or math.cos)(x[i % N + 1])
          if not (math.abs(y[i + 1]) <= 1 and math.abs(y[i + 1] - exact) <= tolerance) then
            assert.equal(exact, y[i + 1], x[i % N + 1])
          end
        end
      end)
    end
  end)
end)

describe("after a type error", function()
  local PRELUDE = [[
    struct S { int a; uniform float b[2]; }; struct Later; enum E { A };
    void nothing(); int two(int); int two(float); task void job(int);
    template <typename T> T same(T t) { return t; }
    void f(int v, uniform int u, float g, S s, S *p, Later *uniform later, void *q, float<3> w,
           const int c, E e, uniform int r[2][2]) { ]]
  -- stylua: ignore
  local OPERANDS = {
    "v", "u", "g", "s", "p", "*p", "later", "*later", "q", "w", "c", "e", "r", "s.b", "two", "job",
    "same", "nothing()", "NULL", "missing", "(v ? s : *p)", "w.xy",
  }
  -- stylua: ignore
  local FORMS = {
    "X + Y;", "X % Y;", "X << Y;", "X < Y;", "X && Y;", "X = Y;", "X *= Y;", "X[Y];", "X(Y);",
    "v ? X : Y;", "(u ? X : Y) = X;", "X ? Y : Y;", "-X; ~Y;", "X++; !Y;", "*X; &Y;", "X.a; Y->a;",
    "(S)X; (int *)Y;", "sizeof(X) + sizeof Y;", "S t = {X, Y};", "int &t = X; const S &o = Y;",
    "int t[X] = {Y};", "if (X) while (Y) break;", "switch (X) { case Y: ; }",
    "foreach (i = X ... Y) ;",
    "foreach_unique (i in X) Y;", "launch[X] job(Y);", "return X;", 'print("%", X); assert(Y);',
    "new int[X]; delete Y;", "new S(X, Y);", "alloca(X); uniform new E(Y);", "min(X, Y);",
    "same(X); same<int>(Y);", "static int t = X; int __attribute__((aligned(Y))) o;",
  }

  it("the compiler goes on to report it at its place, for operands of every kind", function()
    local random, failures = kernel.random(3), 0
    for _, form in ipairs(FORMS) do
      for _, operand in ipairs(OPERANDS) do
        local other = OPERANDS[random(1, #OPERANDS)]
        for _, words in ipairs { { X = operand, Y = other }, { X = other, Y = operand } } do
          local statement = form:gsub("[XY]", words)
          local diagnostics, compiled =
            kernel.diagnose(PRELUDE .. statement .. " }", { pipeline = "debug", target = "sse4" })
          if not compiled then
            failures = failures + 1
            assert.is_true((diagnostics[1].line or 0) > 0, statement .. tostring(diagnostics))
          end
        end
      end
    end
    assert.is_true(failures > #FORMS * #OPERANDS)
  end)
end)
