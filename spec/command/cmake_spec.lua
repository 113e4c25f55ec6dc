-- CMake's own ISPC language, with Heddle as its compiler.
local Workspace = require "spec.support.workspace"

local PROJECT = [[
cmake_minimum_required(VERSION 3.19)
project(Demo C ISPC)
file(WRITE "${PROJECT_BINARY_DIR}/id" "${CMAKE_ISPC_COMPILER_ID} ${CMAKE_ISPC_COMPILER_VERSION}")
include_directories("my headers")
add_library(one STATIC one.ispc)
set_target_properties(one PROPERTIES ISPC_INSTRUCTION_SETS sse2-i32x4)
add_library(many SHARED many.ispc)
set_target_properties(many PROPERTIES ISPC_INSTRUCTION_SETS "sse2-i32x4;avx1-i32x8;avx512skx-x16"
                                      LINKER_LANGUAGE C)
add_executable(demo main.c)
target_link_libraries(demo one many)
]]
local HOST = [[
#include <stdio.h>
#include "many_ispc.h"
#include "one_ispc.h"
int main(void) { printf("%d %d", one(), many()); }
]]

describe("CMake", function()
  local workspace = Workspace.new()

  for _, generator in ipairs { "Ninja", "Unix Makefiles" } do
    it("builds, and follows includes, with " .. generator, function()
      workspace:write("CMakeLists.txt", PROJECT)
      workspace:write("main.c", HOST)
      for _, name in ipairs { "one", "many" } do
        local source = '#include "n.isph"\nexport uniform int %s() { return N; }'
        workspace:write(name .. ".ispc", source:format(name))
      end
      local function build_with(number)
        workspace:write("my headers/n.isph", "#define N " .. number)
        return workspace:succeeds("cmake --build b > log && b/demo || cat log")
      end

      workspace:succeeds(
        ("cmake -B b -G '%s' -DCMAKE_BUILD_TYPE=Release -DCMAKE_ISPC_COMPILER=heddle"):format(
          generator
        )
      )
      assert.equal("Intel 1.32.0", workspace:read("b/id"))
      assert.equal("1 1", build_with(1))
      assert.not_matches("Building", workspace:succeeds("cmake --build b"))
      assert.equal("2 2", build_with(2))
    end)
  end
end)
