-- Each x86 target, alone and behind a dispatcher.
local Workspace = require "spec.support.workspace"
local heddle = require "heddle"

local FAMILIES = "SSE2 SSE4 AVX AVX2 AVX512KNL AVX512SKX AVX512ICL AVX512SPR AVX512GNR"

--- Tempts the code generator with what later instruction sets do better.
local TEMPTING = [=[
export uniform int f(uniform int64 a[], uniform float x[], uniform int8 b[], uniform int n) {
  int count = 0;
  foreach (i = 0 ... n) {
    if (a[i] > a[i + 1]) count += popcnt(i) + count_leading_zeros(i) * i;
    x[i] = floor(x[i] * x[b[i]] + 1) + rcp(x[i]) + shuffle(x[i], i);
    b[i] = min(shuffle(b[i], count), (int8)3);
    a[count] = abs(a[i]) * a[i];
  }
  return reduce_max(count) + popcnt(lanemask());
}
]=]

local SHARED = [[
struct Pair { float a, b; };
uniform int calls = 10;
const uniform int table[] = {1, 2, 3};
const uniform int lanes = programCount;
int scratch;
export uniform int which() {
  calls++;
  scratch = programIndex;
#if defined ISPC_TARGET_SSE2
  return 2;
#elif defined ISPC_TARGET_SSE4
  return 4;
#elif defined ISPC_TARGET_AVX
  return 10;
#elif defined ISPC_TARGET_AVX2
  return 20;
#else
  return 512;
#endif
}
export uniform bool is_consistent() { return reduce_max(scratch) + 1 == lanes; }
export uniform float sum(uniform int a, uniform int b, uniform int c, uniform int d, uniform int e,
                         uniform int f, uniform int g, uniform Pair p, uniform double h) {
  return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + p.a * p.b + h + table[a];
}
export void clear(varying Pair * uniform p) { p->a = p->b = 0; }
extern "C" uniform int plain() { return 7; }
]]
local HOST = [[
#include <stdio.h>
#include "k.h"
extern int calls, plain(void);
int main(void) {
  float first = sum(1, 2, 3, 4, 5, 6, 7, (struct Pair){2, 3}, 0.5);
  int chosen = which();
  printf("%d %g %d %d %d", chosen, first, calls, is_consistent(), plain());
}
]]

describe("a target", function()
  local workspace = Workspace.new()

  it("predefines its family, width and element size, under each of its names", function()
    local tests = FAMILIES:gsub("%S+ ?", function(family)
      return ("#ifdef ISPC_TARGET_%s\n%s\n#endif\n"):format(family, family)
    end)
    workspace:write("k.ispc", tests .. "TARGET_WIDTH TARGET_ELEMENT_WIDTH")
    for name, expected in pairs {
      sse2 = "SSE2 4 4",
      ["sse2-x2"] = "SSE2 8 4",
      ["sse4.1-i8x16"] = "SSE4 16 1",
      ["sse4.2-i16x8"] = "SSE4 8 2",
      ["sse4-x2"] = "SSE4 8 4",
      avx1 = "AVX 8 4",
      ["avx-x2"] = "AVX 16 4",
      ["avx1-i64x4"] = "AVX 4 8",
      ["avx2-i8x32"] = "AVX2 32 1",
      ["avx2 --cpu=icx"] = "AVX2 8 4",
      ["avx2vnni-i32x16"] = "AVX2 16 4",
      ["avx512knl-i32x16"] = "AVX512KNL 16 4",
      ["avx512skx-x4"] = "AVX512SKX 4 4",
      ["avx512icl-x32"] = "AVX512ICL 32 2",
      ["avx512spr-x64"] = "AVX512SPR 64 1",
      ["avx512gnr-x16"] = "AVX512GNR 16 4",
    } do
      local text = workspace:succeeds("heddle -E k.ispc --target=" .. name)
      assert.equal(expected .. " ", (text:gsub("%s+", " ")), name)
    end
    assert.matches("^AVX%s", workspace:succeeds("heddle -E k.ispc --device=ps4"))
  end)

  it("uses no instruction that its oldest CPU lacks", function()
    workspace:write("k.ispc", TEMPTING)
    local function assemble(target, features)
      local script = "heddle k.ispc --woff --emit-asm -o k.s --target=%s && as -march=%s k.s"
      return workspace:run(script:format(target, features))
    end
    local haswell = "corei7+avx2+fma+f16c+bmi+bmi2+lzcnt+movbe"
    for target, features in pairs {
      ["sse2-i32x8"] = "generic64",
      ["sse4.1-i32x4"] = "core2+sse4.1",
      ["sse4.2-i8x16"] = "corei7",
      ["avx1-i32x8"] = "corei7+avx",
      ["avx2-i32x8"] = haswell,
      ["avx512knl-i32x16"] = haswell .. "+avx512f+avx512cd",
      ["avx512skx-x64"] = haswell .. "+avx512vl+avx512bw+avx512dq+avx512cd",
    } do
      assert.equal("", assemble(target, features).errors, target)
    end
    assert.matches("pcmpgtq", assemble("sse4.2", "core2+sse4.1").errors)
  end)

  it("rounds on SSE2 as on SSE4, without libm", function()
    local values =
      { 0.0, 0.3, 0.5, 0.7, 1, 1.5, 2.5, 2 ^ 23 - 0.5, 2 ^ 23 + 1, 2 ^ 52 - 0.5, 1 / 0 }
    for i = 1, #values do
      values[#values + 1] = -values[i]
    end
    for _, type in ipairs { "float", "double" } do
      local source = ([[export void f(uniform T x[], uniform T y[], uniform int n) {
        foreach (i = 0 ... n) {
          y[i] = round(x[i]); y[n + i] = floor(x[i]); y[2 * n + i] = ceil(x[i]);
          y[3 * n + i] = trunc(x[i]);
        }
      }]]):gsub("T", type)
      local function rounded(target)
        local program <close> = assert(heddle.compile { source = source, target = target })
        local y = heddle.buffer(type, 4 * #values)
        program.exports.f(heddle.buffer(type, values), y, #values)
        return y:tobytes()
      end
      assert.equal(rounded("sse4"), rounded("sse2"))
      workspace:write("k.ispc", source)
      assert.equal("", workspace:succeeds("heddle k.ispc --woff --target=sse2 -o k.o && nm -u k.o"))
    end
  end)
end)

describe("several targets", function()
  local workspace = Workspace.new()
  before_each(function()
    workspace:write("k.ispc", SHARED)
    workspace:write("main.c", HOST)
  end)

  it("give ISPC's files and symbols, and define each variable once", function()
    workspace:succeeds("heddle k.ispc --target=avx512skx-x16,sse4.1,avx1-i32x8 -o k.x.o -h k.h")
    assert.equal(
      "k.h k.ispc k.x.o k.x_avx.o k.x_avx512skx.o k.x_sse4.o k_avx.h k_avx512skx.h k_sse4.h\n",
      workspace:succeeds("echo $(LC_ALL=C ls -d k*)")
    )
    assert.matches(" T which_avx\n", workspace:succeeds("nm k.x_avx.o"))
    assert.equal(
      "4\n",
      workspace:succeeds("nm *.o | grep -cE ' [BDR] (calls|table|lanes|scratch)'")
    )
    local header = workspace:read("k.h")
    assert.matches("v16_varying_Pair {.*v4_varying_Pair {.*clear%(void %*p%)", header)
    assert.matches("clear(struct v8_varying_Pair *p)", workspace:read("k_avx.h"), 1, true)
  end)

  it("run the best that the CPU and the system allow", function()
    workspace:succeeds(
      "heddle k.ispc --target=avx2,sse2,avx512skx-x16,avx,sse4 -o k.o -h k.h && cc main.c k*.o"
    )
    for cpu, expected in pairs {
      core2duo = 2,
      Penryn = 2,
      Nehalem = 4,
      SandyBridge = 10,
      Haswell = 20,
      ["Haswell,-fma"] = 10,
      ["Haswell,-bmi2,-bmi1"] = 10,
      ["Haswell,-xsave"] = 4,
    } do
      local result = workspace:run(("qemu-x86_64 -cpu %s ./a.out"):format(cpu))
      assert.equal(expected .. " 148.5 11 1 7", result.output, cpu)
    end
  end)

  it("work from a shared library at -O0, and raise SIGILL where none can run", function()
    workspace:succeeds([[
      heddle k.ispc -O0 --pic -ffunction-sections --target=sse4,avx2 -o k.o -h k.h &&
      cc -shared k*.o -o libk.so && cc main.c ./libk.so]])
    assert.matches(" 148.5 11 1 7$", workspace:succeeds("./a.out"))
    local old = workspace:run("ulimit -c 0; qemu-x86_64 -cpu core2duo ./a.out; kill -l $?")
    assert.equal("ILL\n", old.output)
  end)

  it("skip a target that lacks an export", function()
    workspace:write(
      "k.ispc",
      "#ifdef ISPC_TARGET_SSE2\nexport uniform int old() { return TARGET_WIDTH; }\n#endif"
    )
    workspace:write("main.c", '#include "k.h"\nint main(void) { return old() != 8; }')
    workspace:succeeds("heddle k.ispc --target=sse2-x2,sse4 -o k.o -h k.h")
    workspace:succeeds("cc main.c k*.o && ./a.out")
  end)

  it("say each thing once, and write nothing if one fails", function()
    local command = "heddle k.ispc --target=sse2,avx2 -o k.o"
    local gather = "export void f(uniform int x[]) { x[programIndex] = x[x[programIndex]]; }"
    workspace:write("k.ispc", gather)
    assert.equal("1\n", workspace:succeeds(command .. " 2>&1 | grep -c warning; rm *.o"))
    workspace:fails(1, "k.ispc:1:", command .. " --werror")
    for source, part in pairs {
      ["#ifdef ISPC_TARGET_SSE2\n#error old\n#endif"] = "old",
      ["export void f() {} export void f_avx2() {}"] = "needs the name 'f_avx2'",
      ["export void f(\n#if TARGET_WIDTH == 4\nuniform int a\n#endif\n) {}"] = "same signature",
    } do
      workspace:write("k.ispc", source)
      workspace:fails(1, part, command)
    end
    workspace:write("k.ispc", "export void f() {}")
    workspace:write("raises.lua", "return function() error('oops') end")
    workspace:fails(1, "raises.lua:1: oops", command .. " --pipeline=raises.lua")
    assert.equal("", workspace:succeeds("find . -name '*.o'"))
  end)

  it("each keep a variable that starts with a value of their own", function()
    workspace:write(
      "k.ispc",
      "uniform int n = programCount; export uniform int f() { return n++ - programCount; }"
    )
    workspace:write("main.c", "int f(void); int main(void) { return f(); }")
    workspace:fails(0, "different value on each", "heddle k.ispc --target=sse2,sse4-x2 -o k.o")
    workspace:succeeds("cc main.c k*.o && ./a.out")
  end)
end)
