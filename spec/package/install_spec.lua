-- Projects that use Heddle. `./dev check-package` also tries the .deb and FetchContent.
local Workspace = require "spec.support.workspace"
local built = require "spec.support.built"
local count = require "spec.support.count"
local path = require "pl.path"
local utils = require "pl.utils"

local quote = utils.quote_arg

-- These try build files. A sanitized library would need its flags in each project, for no gain.
local cache_file = built.folder .. "/CMakeCache.txt"
if (utils.readfile(cache_file) or ""):find("\nHEDDLE_SANITIZE:STRING=%S") then
  return
end

describe("an installed Heddle", function()
  local workspace = Workspace.new()
  local reserved, prefix

  -- It is staged for one prefix, and used from another.
  lazy_setup(function()
    reserved = os.tmpname()
    prefix = reserved .. " prefix"
    local install = "DESTDIR=%s cmake --install %s --prefix '/not here' >/dev/null && mv %s %s"
    local stage = reserved .. " stage"
    local staged = quote(stage .. "/not here")
    assert(os.execute(install:format(quote(stage), quote(workspace.build), staged, quote(prefix))))
    assert(os.remove(stage)) -- nothing lies outside the prefix
  end)
  lazy_teardown(function()
    assert(os.execute(("rm -r %s %s"):format(quote(reserved), quote(prefix))))
  end)

  local function configure(generator)
    local command = "cmake -B 'the build' -G '%s' -DCMAKE_PREFIX_PATH=%s"
    return command:format(generator, quote(prefix))
  end

  -- It asks for an earlier version, which any later one must serve.
  local function write_project(text)
    local opening = "cmake_minimum_required(VERSION 3.16)\nproject(P C)\n"
    workspace:write("CMakeLists.txt", opening .. "find_package(Heddle 0.0.1 REQUIRED)\n" .. text)
  end

  local function copy_consumer()
    workspace:succeeds(("cp %s/* ."):format(quote(path.abspath("spec/package/consumer"))))
  end

  it("serves find_package, and links no compiler into a program that has kernels", function()
    copy_consumer()
    workspace:succeeds(configure("Ninja") .. " && cmake --build 'the build'")
    assert.equal("11 21 31\n11 21 31\n", workspace:succeeds("the?build/ahead && the?build/jit"))
    local contents = workspace:succeeds("readelf -d the?build/ahead; nm the?build/ahead")
    assert.is_nil(contents:match("libheddle") or contents:match("LLVM") or contents:match("lua_"))
    assert.matches(" scale_avx2\n.* scale_sse2\n", contents) -- not just for the machine that builds
  end)

  it("serves pkg-config and Lua, and carries its notices", function()
    copy_consumer()
    local script = [[set -e; P=%s; export PKG_CONFIG_PATH="$P/lib/pkgconfig"
      link() { eval "cc $1 $(pkg-config --cflags --libs $2)"; }
      "$P/bin/heddle" scale.ispc -o scale.o -h scale_ispc.h
      link "ahead.c scale.o" heddle-runtime; ./a.out
      link jit.c heddle; LD_LIBRARY_PATH="$P/lib" ./a.out
      link lua_host.c "heddle-lua lua5.4"; LD_LIBRARY_PATH="$P/lib" ./a.out scale.lua
      LUA_CPATH_5_4="$P/lib/lua/5.4/?.so" lua5.4 scale.lua
      ls "$P/share/doc/heddle/notices"]]
    assert.equal(
      ("11 21 31\n"):rep(4) .. "llvm.txt\nlua.txt\n",
      workspace:succeeds(script:format(quote(prefix)))
    )
  end)

  it("has headers that stand alone in C99 and C++11", function()
    local script = [[set -e; cd %s/include; for header in heddle/*; do
        cc -std=c99 -xc $STRICT $header; c++ -std=c++11 -xc++ $STRICT $header; done]]
    workspace:succeeds(
      "STRICT='-I. -fsyntax-only -pedantic-errors';" .. script:format(quote(prefix))
    )
  end)

  for _, generator in ipairs { "Ninja", "Unix Makefiles" } do
    it("rebuilds just the kernels whose inputs change, under " .. generator, function()
      write_project [[
        add_library(kernels STATIC)
        set_property(TARGET kernels PROPERTY MINE A=1 B=2)
        heddle_add_kernels(kernels "one a/k.ispc" TARGETS sse2-i32x8,sse4.2 avx1
          DEFINES "MAX(a,b)=(a>b?a:b)" "$<TARGET_PROPERTY:kernels,MINE>" "$<$<BOOL:0>:A=9>"
          INCLUDE_DIRECTORIES "my headers" FLAGS --werror "$<$<BOOL:0>:--wrong>")
        add_subdirectory(two)
        add_executable(main main.c)
        target_link_libraries(main kernels)]]
      workspace:write(
        "two/CMakeLists.txt",
        [[heddle_add_kernels(kernels k.ispc BASE_DIRECTORY .. HEADER_SUFFIX .h REFLECT R=5
            TARGETS sse2 POLICY "my policy.lua" PIPELINE steps.lua)]]
      )
      workspace:write(
        "one a/k.ispc",
        '#include "c.isph"\nexport uniform int one() { return MAX(A, B) + C; }'
      )
      workspace:write(
        "two/k.ispc",
        'export uniform int two() { return __nvvm_reflect("R") + __nvvm_reflect("P"); }'
      )
      workspace:write("my headers/c.isph", "#define C 10")
      workspace:write("two/my policy.lua", 'return { extends = "base.lua" }')
      workspace:write("two/base.lua", "return { reflect = { P = 100 } }")
      workspace:write("two/steps.lua", 'return require "heddle.pipelines.debug"')
      workspace:write(
        "main.c",
        '#include <stdio.h>\n#include "one a/k_ispc.h"\n#include "two/k.h"\n'
          .. 'int main(void) { printf("%d %d", one(), two()); }'
      )
      workspace:succeeds(configure(generator))

      local function build()
        local log = workspace:succeeds("cmake --build 'the build'")
        return { count(log, "Compiling kernel"), workspace:succeeds("the?build/main") }
      end
      assert.same({ 2, "12 105" }, build())
      assert.same({ 0, "12 105" }, build())
      workspace:write("my headers/c.isph", "#define C 20")
      assert.same({ 1, "22 105" }, build())
      workspace:write("two/base.lua", "return { reflect = { P = 200 } }")
      assert.same({ 1, "22 205" }, build())
    end)
  end

  it("gives a program the PTX of a kernel for a GPU", function()
    write_project("add_executable(main main.c)\nheddle_add_kernels(main k.ispc TARGETS nvptx)")
    workspace:write("k.ispc", "export void fill(uniform float x[]) { x[programIndex] = 1; }")
    workspace:write(
      "main.c",
      '#include <stdio.h>\n#include "k_ispc.h"\nconst char ptx[] = {\n#include "k_ispc.ptx.inc"\n};'
        .. "void use(HdGpuLaunch *launch) { fill_launch(launch, 0); }"
        .. "int main(void) { fputs(ptx, stdout); }"
    )
    workspace:succeeds(configure("Ninja") .. " && cmake --build 'the build'")
    local ptx = workspace:succeeds("the?build/main")
    assert.matches(".entry fill", ptx, 1, true)
    assert.equal(workspace:read("the build/main.kernels/k_ispc.ptx"), ptx)
  end)

  it("leaves LLVM's debug info, which stops Valgrind, out of a release", function()
    local is_release = utils.readfile(cache_file):find("\nCMAKE_BUILD_TYPE:STRING=Release\n")
    local sections = workspace:succeeds("readelf -S " .. quote(prefix .. "/lib/libheddle.so"))
    assert.equal(not is_release, sections:find(".debug_info", 1, true) ~= nil)
  end)

  it("refuses two kernels that would write one header", function()
    write_project("add_library(k STATIC)\nheddle_add_kernels(k ../a/k.ispc ../b/k.ispc)")
    local result = workspace:run(configure("Ninja"))
    assert.equal(1, result.status)
    assert.matches("two kernels of 'k' would write 'k_ispc.h'", result.errors, 1, true)
  end)
end)

describe("Heddle as a folder of another project", function()
  local workspace = Workspace.new()

  it("gives the same targets, and leaves that project's settings alone", function()
    local project = [[cmake_minimum_required(VERSION 3.25)
      project(P C)
      add_subdirectory([=[%s]=] heddle)
      add_executable(main main.c)
      heddle_add_kernels(main k.ispc)
      target_link_libraries(main Heddle::lua Heddle::heddle Heddle::runtime)
      add_dependencies(main Heddle::module Heddle::command)]]
    workspace:write("CMakeLists.txt", project:format(path.currentdir()))
    workspace:succeeds("touch main.c k.ispc && cmake -B b -G Ninja && cmake --install b --prefix p")

    local commands = workspace:succeeds("ninja -C b -t commands main")
    for _, output in ipairs { "CMakeFiles/main.dir/main.c.o", "main" } do
      local command = assert(commands:match("\n[^\n]* %-o " .. utils.escape(output) .. " [^\n]*"))
      assert.is_nil(command:gsub("%-Wl,%-rpath", ""):match(" %-[WfOB]%S*"), command)
      assert.is_nil(command:match("LLVM") or command:match("lua5"), command)
    end
    local cache = workspace:read("b/CMakeCache.txt")
    assert.matches("\nCMAKE_BUILD_TYPE:STRING=\n", cache)
    assert.is_nil(cache:match("\nL[UL]%S*") or cache:match("\nCPACK%S*"))
    assert.is_false(path.isdir(workspace:path("p")))
  end)
end)
