-- Families of variants that are built ahead of time, and called from C.
local Workspace = require "spec.support.workspace"
local heddle = require "heddle"
local path = require "pl.path"

local C = "cc -std=c99 -pedantic -Wall -Wextra -Werror"
local SOURCE = [[
struct Pair { float a, b; };
uniform int calls;
extern uniform int shared;
float fog(float x) { return x + 100 * __nvvm_reflect("STEPS"); }
export uniform int count(uniform Pair p, uniform int &total) {
  total = p.b + shared;
  return ++calls;
}
export void shade(uniform float x[], uniform int n) {
  foreach (i = 0 ... n) if (__nvvm_reflect("FOG")) x[i] = fog(x[i]);
}
]]
local HOST = [[
#include <stdio.h>
#include "k.h"
#include "other.h"
#ifdef __cplusplus
using namespace ispc;
#define REFERENCE(x) x
#else
#define REFERENCE(x) &x
#endif
int shared = 5;
int main(void) {
  struct Pair pair = {1, 2};
  struct other_keys other = {1, 7};
  int total = 0;
  for (int i = 0; i < 8; i++) {
    struct k_keys keys = {i / 4, i % 4 - 1};
    const struct k_variant *variant = k_pick(&keys);
    float x[] = {1, 2};
    if (variant) {
      variant->shade(x, 1);
      printf("%g/%g/%d ", x[0], x[1], variant->count(pair, REFERENCE(total)));
    } else {
      printf("none ");
    }
  }
  printf("%d %d", total, other_pick(&other)->count(pair, REFERENCE(total)));
}
]]
local PRINTED = "1/2/1 none 1/2/2 1/2/3 -99/2/1 none 101/2/1 201/2/1 7 1"
local AXES = "--axis=FOG=0,1 --axis=STEPS=2,-1,1"

describe("a family that is built ahead of time", function()
  local workspace = Workspace.new()

  before_each(function()
    workspace:write("k.ispc", SOURCE)
    workspace:write("main.c", HOST)
    workspace:write("my maps.lua", "return { { FOG = true, STEPS = 7 }, {} }")
  end)

  it("gives C and C++ each variant, beside another family of the same source", function()
    workspace:succeeds(("heddle k.ispc %s -o k.o -h k.h"):format(AXES))
    local other = "'--variants=my maps.lua' --family-name=other -o other.o -h other.h"
    workspace:succeeds("heddle k.ispc -g -O0 -M -MF d " .. other)
    assert.equal("other.o: k.ispc \\\n my\\ maps.lua\n", workspace:read("d"))
    assert.equal(PRINTED, workspace:succeeds(C .. " main.c k.o other.o && ./a.out"))
    local cpp = "cc -shared -Wl,-z,text k.o -o k.so && cc -Wall -Werror -x c++ main.c -x none"
    assert.equal(PRINTED, workspace:succeeds(cpp .. " ./k.so other.o && ./a.out"))
    assert.equal("k_pick\n", workspace:succeeds("nm -gj --defined-only k.o"))
    assert.equal("4\n", workspace:succeeds("nm k.o | grep -c 'shade.variant'"))
  end)

  it("picks from the best of several targets, with the cache too", function()
    workspace:write(
      "k.ispc",
      'export uniform int f() { return programCount * __nvvm_reflect("A"); }'
    )
    workspace:write(
      "main.c",
      [[#include "k.h"
      int main(void) {
        return k_pick(&(struct k_keys){3})->f() != 24 || k_pick(&(struct k_keys){2});
      }]]
    )
    local command = "heddle k.ispc --axis=A=1,3 --target=sse2,sse4-i32x8 -o k.o -h k.h --cache=c"
    for _, report in ipairs { "miss", "hit" } do
      assert.matches(report, workspace:run(command .. " --cache-report").errors)
      workspace:succeeds(C .. " main.c k.o k_sse2.o k_sse4.o && ./a.out && rm k*.o")
    end
  end)

  it("is the same from Lua and from the cache", function()
    local command = ("heddle k.ispc %s -o k.o -h k.h --cache=c --cache-report"):format(AXES)
    assert.equal("heddle: cache miss\n", workspace:run(command).errors)
    assert.equal("heddle: cache hit\n", workspace:run(command).errors)
    local variants = { FOG = { 0, 1 }, STEPS = { 2, -1, 1 } }
    for emit, file in pairs { object = "k.o", header = "k.h" } do
      local options = { source = SOURCE, name = "k.ispc", variants = variants, emit = emit }
      assert.is_true(workspace:read(file) == assert(heddle.translate(options)), file)
    end
    assert.equal("heddle: cache miss\n", workspace:run((command:gsub("=2,", "=3,"))).errors)
  end)

  it("names a member for a key that C cannot", function()
    local queries, map = {}, {}
    for i, key in ipairs { "*/\n#error", "a b", "a-b", "int", "key_a_b" } do
      queries[i] = ('__nvvm_reflect("%s")'):format(key:gsub("\n", "\\n"))
      map[key] = i
    end
    local source = ("export uniform int f() { return %s; }"):format(table.concat(queries, "+"))
    for emit, file in pairs { object = "k.o", header = "k.h" } do
      local options = { source = source, variants = { map }, family_name = "odd", emit = emit }
      workspace:write(file, assert(heddle.translate(options)))
    end
    workspace:write(
      "main.c",
      [[#include "k.h"
      int main(void) {
        struct odd_keys keys = {1, .key_a_b_ = 2, .key_a_b__ = 3, .key_int = 4, .key_a_b = 5};
        return odd_pick(&keys)->f() - 15;
      }]]
    )
    workspace:succeeds(C .. " main.c k.o && ./a.out")
  end)

  it("takes a kernel that is built in Lua, once, as a family in this process does", function()
    local builds = 0
    local function build(k)
      builds = builds + 1
      k.export(
        "f",
        { { "x", heddle.types.array(heddle.types.uniform(heddle.types.int)) } },
        function(x)
          k.if_(k.reflect("A"):ne(0), function()
            x[0] = k.reflect "B"
          end)
        end
      )
    end
    local variants = { A = { 0, 1 }, B = { 3, 4 } }
    local family <close> = heddle.family { build = build, variants = variants }
    for _, map in ipairs(family:maps()) do
      local x = heddle.buffer("int", 1)
      assert(family:pick(map)).exports.f(x)
      assert.equal(map.A * map.B, x[1])
    end
    assert.same({ 1, 3 }, { builds, family.compiles })
    for emit, file in pairs { object = "k.o", header = "k.h" } do
      local options = { build = build, variants = variants, family_name = "k", emit = emit }
      workspace:write(file, assert(heddle.translate(options)))
    end
    workspace:write(
      "main.c",
      [[#include "k.h"
      int main(void) {
        int wrong = 0;
        for (int i = 0; i < 4; i++) {
          struct k_keys keys = {i / 2, 3 + i % 2};
          int x = 0;
          k_pick(&keys)->f(&x);
          wrong += x != keys.A * keys.B;
        }
        return wrong;
      }]]
    )
    workspace:succeeds(C .. " main.c k.o && ./a.out")
  end)

  it("refuses what it cannot build", function()
    workspace:write("wide.ispc", SOURCE .. "#if TARGET_WIDTH == 8\nexport void wide() {}\n#endif")
    workspace:write("both.lua", "return { {}, { FOG = 0 } }")
    workspace:write("fog.lua", "return { reflect = { FOG = 1 } }")
    workspace:write("k.ll", "define void @f() { ret void }")
    for _, case in ipairs {
      { 1, "those for avx2 and sse2 differ", "wide.ispc --axis=FOG=0 --target=sse2,avx2" },
      {
        1,
        "'no FOG' and for 'FOG=0' cannot be told",
        "k.ispc --variants=both.lua --policy=fog.lua",
      },
      { 2, "takes KEY=INTEGER", "k.ispc --axis=FOG=on" },
      { 2, "twice", "k.ispc --axis=FOG=0 --axis=FOG=1" },
      { 2, "needs '--variants'", "k.ispc --family-name=k" },
      { 2, "must be a C identifier", "k.ispc --axis=FOG=0 --family-name=a-b" },
      { 2, "overwrite the maps", "k.ispc --variants=k.o" },
      { 1, "did you mean 'STEPS'", "k.ispc --axis=STEP=0,1" },
      { 1, "a target for the CPU", "k.ispc --axis=FOG=0 --target=nvptx --emit-asm" },
      { 1, "one kernel source", "k.ll --axis=FOG=0" },
      { 1, "cannot open none.lua", "k.ispc --variants=none.lua" },
    } do
      workspace:fails(case[1], case[2], "heddle -o k.o " .. case[3])
      assert.is_nil(workspace:read("k.o"))
    end
  end)

  it("is built by CMake, and again when its maps change", function()
    local project = [[
      cmake_minimum_required(VERSION 3.21)
      project(P C)
      add_executable(Heddle::command IMPORTED)
      set_target_properties(Heddle::command PROPERTIES IMPORTED_LOCATION "%s/bin/heddle")
      add_library(Heddle::runtime INTERFACE IMPORTED)
      include("%s")
      add_executable(main main.c)
      heddle_add_kernels(main k.ispc AXES FOG=0,1 STEPS=2,-1,1 HEADER_SUFFIX .h)
      heddle_add_kernels(main other.ispc VARIANTS "my maps.lua" FAMILY_NAME other
                         HEADER_SUFFIX .h TARGETS sse2)
    ]]
    local module = path.abspath("cmake/HeddleKernels.cmake")
    workspace:write("CMakeLists.txt", project:format(workspace.build, module))
    workspace:write("other.ispc", SOURCE)
    assert.equal(
      PRINTED,
      workspace:succeeds("cmake -B b -G Ninja >log && ninja -C b >log && b/main")
    )
    workspace:write("my maps.lua", "return { FOG = { 1 }, STEPS = { 7, 8 } }")
    assert.matches("Compiling kernel other", workspace:succeeds("ninja -C b"))
  end)
end)
