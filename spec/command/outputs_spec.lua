-- Objects, assembly and headers, as a C or C++ build uses them.
local dir = require "pl.dir"
local heddle = require "heddle"
local kernel = require "spec.support.kernel"
local utils = require "pl.utils"

local build = require("spec.support.built").folder
local command = utils.quote_arg(build .. "/bin/heddle")

local C = "cc -std=c99 -Wall -Wextra -Werror"
local CPP = "c++ -x c++ -Wall -Wextra -Werror"

local folder

local function write(name, text)
  assert(utils.writefile(folder .. "/" .. name, text, true))
end

--- Runs a shell command in the folder, and returns what it printed.
local function run(line)
  local process = assert(io.popen(("cd %s && (%s) 2>&1"):format(utils.quote_arg(folder), line)))
  local output = process:read("a")
  assert(process:close(), line .. "\n" .. output)
  return output
end

local function write_kernel(name, source, width)
  local options = { name = name .. ".ispc", width = width }
  write(name .. ".o", (kernel.translate(source, "object", options)))
  write(name .. ".h", (kernel.translate(source, "header", options)))
end

--- Builds and runs `body` as C and as C++, and returns what both printed.
local function run_in_both(names, body)
  local includes, objects = "", ""
  for _, name in ipairs(names) do
    includes = includes .. ('#include "%s.h"\n'):format(name):rep(2)
    objects = ("%s %s.o"):format(objects, name)
  end
  write("main.c", includes .. [[
    #include <stddef.h>
    #include <stdio.h>
    #ifdef __cplusplus
    using namespace ispc;
    #define REFER(object) object
    #else
    #define REFER(object) &object
    #endif
  ]] .. body)
  local output = run(("%s main.c %s -o main && ./main"):format(C, objects))
  assert.equal(output, run(("%s main.c -x none %s -o main && ./main"):format(CPP, objects)))
  return output
end

describe("ahead-of-time output", function()
  before_each(function()
    local process = assert(io.popen("mktemp -d"))
    folder = process:read("l")
    process:close()
  end)
  after_each(function()
    dir.rmtree(folder)
  end)

  local LOOKUP = [[
    static const uniform float table[] = { 1.5, 2.5, 3.5, 4.5 };
    uniform int calls = 0;
    extern uniform float bias;
    extern "C" uniform float from_host(uniform float x);
    export void look_up(uniform float x[], uniform int n) {
      uniform float k = from_host(++calls);
      foreach (i = 0 ... n) x[i] = table[i & 3] * k + bias;
    }]]
  local LOOKUP_HOST = [[
    #include <stdio.h>
    #include "k.h"
    extern int calls;
    float bias = 100;
    float from_host(float x) { return 2 * x; }
    int main(void) {
      float x[20] = {0};
      look_up(x, 19);
      return printf("%g %g %g %d", x[0], x[18], x[19], calls) < 0;
    }]]
  local LOOKUP_RESULT = "103 107 0 1"

  for _, pic in ipairs { "", "--pic" } do
    it(("links into every kind of program with flags '%s'"):format(pic), function()
      write("k.ispc", LOOKUP)
      write("main.c", LOOKUP_HOST)
      run(("%s k.ispc --woff %s -o k.o -h k.h"):format(command, pic))
      assert.equal(LOOKUP_RESULT, run(C .. " -fPIE -pie main.c k.o && ./a.out"))
      assert.equal(LOOKUP_RESULT, run(C .. " -fno-pie -no-pie main.c k.o && ./a.out"))
      assert.equal("", run("cc -shared -Wl,-z,text k.o -o k.so"))
      assert.equal(LOOKUP_RESULT, run(C .. " main.c ./k.so && ./a.out"))
    end)
  end

  it("gives assembly that the system's assembler accepts", function()
    write_kernel("k", LOOKUP)
    write("k.s", (kernel.translate(LOOKUP, "assembly")))
    write("main.c", LOOKUP_HOST)
    assert.equal(LOOKUP_RESULT, run(C .. " main.c k.s && ./a.out"))
  end)

  it("calls a varying function in another object", function()
    write_kernel("a", "void twice(int &x) { x *= 2; }")
    write_kernel(
      "b",
      [[
      void twice(int &x);
      export void f(uniform int x[]) {
        foreach (i = 0 ... 3) { int v = x[i]; if (i != 1) twice(v); x[i] = v; }
      }]]
    )
    assert.equal(
      "2 2 6",
      run_in_both(
        { "a", "b" },
        [[
      int main(void) {
        int32_t x[] = {1, 2, 3};
        f(x);
        printf("%d %d %d", x[0], x[1], x[2]);
      }]]
      )
    )
  end)

  it("runs tasks on the host's own job system", function()
    write_kernel(
      "k",
      [[
      task void fill(uniform int x[], uniform int k) { x[taskIndex] = k * taskIndex; }
      export void f(uniform int x[]) { launch[3] fill(x, 5); }]]
    )
    write(
      "main.c",
      [[
      #include <stdio.h>
      #include "k.h"
      static char memory[256] __attribute__((aligned(64)));
      void *ISPCAlloc(void **handle, int64_t size, int32_t alignment) {
        return *handle = size <= 256 && alignment <= 64 ? memory : NULL;
      }
      void ISPCLaunch(void **handle, void *task, void *data, int n, int rows, int layers) {
        *handle = memory;
        for (int i = 0; i < n; i++)
          ((void (*)(void *, int, int, int, int, int, int, int, int, int, int))task)(
              data, 0, 1, i, n, i, 0, 0, n, rows, layers);
      }
      void ISPCSync(void *handle) { printf("%s ", handle == memory ? "synced" : "lost"); }
      int main(void) {
        int32_t x[3];
        f(x);
        printf("%d %d %d", x[0], x[1], x[2]);
      }]]
    )
    assert.equal("synced 0 5 10", run(C .. " main.c k.o && ./a.out"))
  end)

  it("uses the widest registers, whatever CPU it is tuned for", function()
    local source = "export void f(uniform float x[]) { x[programIndex] *= x[programIndex]; }"
    assert.matches("vmulps%s+%%zmm", (kernel.translate(source, "assembly", { target = "avx512" })))
  end)

  it("gives the same bytes in every process", function()
    for _, file in ipairs(dir.getfiles("bench/kernels", "*.ispc")) do
      write("k.ispc", assert(utils.readfile(file)))
      local compile = command .. " k.ispc --woff --target=avx2 -o %s.o -h %s.h"
      run(compile:format("a", "a") .. " && MALLOC_TOP_PAD_=12345 " .. compile:format("b", "b"))
      assert.equal("", run("cmp a.o b.o && cmp a.h b.h"))
    end
  end)

  it("replaces a file whole, with the usual permissions and nothing left beside it", function()
    write("k.ispc", "export void f() {}")
    write("k.o", "old")
    run(("ln k.o kept && umask 022 && %s k.ispc -o k.o"):format(command))
    assert.equal("old644\nk.ispc\nk.o\nkept\n", run("cat kept; stat -c %a k.o; LC_ALL=C ls -A"))
  end)

  describe("in a header", function()
    local TYPES = [[
      enum Mode { OFF, SLOW = 5, FAST };
      struct Opaque;
      struct Inner { int8 tag[3]; bool flag; const float k; };
      typedef struct { int16 z; } Plain;
      struct Outer {
        Inner inner; double grid[2][3]; float<3> direction; Mode mode; uint8<2> pair;
        uniform Outer *next; uniform Opaque *hidden; uniform Plain *plain; uint64 last;
      };
      struct Mixed {
        uniform int8 n; varying bool on; varying double x; varying Inner inner;
        varying float<3> v; uniform float *varying p; uniform int16 last;
      };
    ]]
    local MEASURE = "export void measure_%s(uniform %s *uniform s, uniform uint64 out[]) { %s }\n"
    local MEMBERS = {
      Outer = { "inner", "inner.k", "grid[1][2]", "direction", "mode", "pair", "next", "last" },
      Mixed = { "on", "x", "inner", "inner.tag[2]", "inner.k", "v", "p", "last" },
    }

    for _, width in ipairs { 4, 16 } do
      it(("lays structs out as the kernel does, at %d lanes"):format(width), function()
        local source, checks = TYPES, ""
        for name, members in pairs(MEMBERS) do
          local fills = ("out[0] = sizeof(uniform %s);"):format(name)
          checks = checks .. ("{ static struct %s s; measure_%s(&s, out);\n"):format(name, name)
          checks = checks .. "CHECK(out[0] == sizeof s);\n"
          for i, member in ipairs(members) do
            fills = ("%s out[%d] = (uniform uint64)&s->%s - (uniform uint64)s;"):format(
              fills,
              i,
              member
            )
            checks = ("%sCHECK(out[%d] == offsetof(struct %s, %s));\n"):format(
              checks,
              i,
              name,
              member
            )
          end
          checks = checks .. "}\n"
          source = source .. MEASURE:format(name, name, fills)
        end
        write_kernel("k", source, width)
        assert.equal(
          "",
          run_in_both({ "k" }, [[
          #define CHECK(condition) if (!(condition)) puts(#condition)
          int main(void) { uint64_t out[16]; ]] .. checks .. "}")
        )
      end)
    end

    it("declares a member of no length anywhere in a struct", function()
      write_kernel(
        "k",
        [[
        struct Padded { int first, padding[0]; };
        struct Outer { Padded padded; int last; };
        export uniform int last_of(const uniform Outer &outer) { return outer.last; }]]
      )
      write(
        "main.cc",
        [[
        #include "k.h"
        int main() { return ispc::last_of({ { 1, {} }, 7 }) != 7; }]]
      )
      run("c++ main.cc k.o -o main && ./main")
    end)

    it("declares pointers to functions with varying results", function()
      write_kernel(
        "k",
        [[
        struct Methods {
          float (*sample)(const varying float &at, int index);
          float<3> (*gradient)(float<3> at);
          uniform float *(*find)(uniform int key);
          int last;
        };
        export uniform int last_of(const uniform Methods &methods) { return methods.last; }]]
      )
      assert.equal(
        "7",
        run_in_both(
          { "k" },
          [[
        int main(void) {
          struct Methods methods = {0, 0, 0, 7};
          printf("%d", last_of(REFER(methods)));
        }]]
        )
      )
    end)

    it("declares references, arrays, vectors, enums and varying data", function()
      write_kernel("k", TYPES .. [[
        export uniform Mode mix(const uniform Outer &o, uniform int &count, uniform Mode mode,
                                const uniform float rows[][4], uniform float<3> *uniform v,
                                varying int *uniform lanes, varying Inner *uniform inner,
                                uniform bool class, uniform int8 small) {
          count = o.last + rows[1][2] + v->y + small;
          count += extract(*lanes, 3) + extract(inner->tag[1], 2);
          return class ? mode : OFF;
        }
        export uniform int none() { return 7; }]], 8)
      assert.equal(
        "1 11109 7",
        run_in_both(
          { "k" },
          [[
        #ifdef __cplusplus
        #define ZERO = {}
        #else
        #define ZERO
        #endif
        int main(void) {
          static struct Outer o ZERO;
          static struct v8_varying_Inner inner ZERO;
          static int32_t lanes[8] __attribute__((aligned(32)));
          static const float rows[2][4] = {{0}, {0, 0, 10, 0}};
          struct float3 v = {{0, 100, 0}};
          int32_t count = 0;
          o.last = 10000, lanes[3] = 1000, inner.tag[1][2] = 1;
          enum Mode mode = mix(REFER(o), REFER(count), FAST, rows, &v, &lanes, &inner, true, -2);
          printf("%d %d %d", mode == FAST, count, none());
        }]]
        )
      )
    end)

    it("shares types with another header, and keeps unnamed ones apart", function()
      local shared = "enum E { A }; struct S { E e; int<2> v; };"
      write_kernel("a", shared .. [[
        struct First { struct { int8 x; } part; };
        export void a(uniform S &s, uniform First &first) { s.v.x = first.part.x; }]])
      write_kernel(
        "b",
        shared
          .. [[
        struct Second { struct { double y; } part; };
        export uniform int b(uniform S &s, uniform Second &other) { return s.v.x + other.part.y; }]]
      )
      assert.equal(
        "42",
        run_in_both(
          { "a", "b" },
          [[
        int main(void) {
          struct S s;
          struct First first = {{2}};
          struct Second second = {{40}};
          a(REFER(s), REFER(first));
          printf("%d", b(REFER(s), REFER(second)));
        }]]
        )
      )
    end)

    it("leaves out what is not exported", function()
      local header =
        kernel.translate("struct Secret { int x; }; void hidden(Secret s) {}", "header")
      assert.is_nil(header:find("Secret") or header:find("hidden"))
    end)
  end)
end)

describe("the predefined macros", function()
  it("name the language, the target's family and its width", function()
    local source = [[
      ISPC ISPC_MAJOR_VERSION ISPC_MINOR_VERSION ISPC_POINTER_SIZE TARGET_WIDTH
      ISPC_TARGET_SSE4 ISPC_TARGET_AVX2]]
    local text = kernel.translate(source, "preprocessed", { target = "avx2", width = 16 })
    assert.same(
      { "1", "1", "32", "64", "16", "ISPC_TARGET_SSE4", "1" },
      utils.split(text:match("%S.*"))
    )
  end)

  it("give the limits of each type", function()
    local program <close> = kernel.compile [[
      export void f(uniform int64 n[], uniform double x[]) {
        n[0] = INT8_MIN; n[1] = INT32_MIN; n[2] = UINT32_MAX;
        n[3] = INT64_MIN; n[4] = UINT64_MAX >> 1;
        x[0] = FLT_MIN; x[1] = FLT_MAX; x[2] = DBL_MIN; x[3] = DBL_MAX;
      }]]
    local n, x = heddle.buffer("int64", 5), heddle.buffer("double", 4)
    program.exports.f(n, x)
    assert.same({ -128, -(1 << 31), (1 << 32) - 1, math.mininteger, math.maxinteger }, n:totable())
    assert.same(
      { 2 ^ -126, (2 - 2 ^ -23) * 2 ^ 127, 2 ^ -1022, (2 - 2 ^ -52) * 2 ^ 1023 },
      x:totable()
    )
  end)
end)
