# The Lua module and the command, which share the bindings and the embedded scripts.
find_package(Lua 5.4 EXACT REQUIRED)
find_program(HEDDLE_LUA NAMES lua5.4 lua54 lua REQUIRED)
find_library(HEDDLE_LUA_ARCHIVE NAMES liblua5.4.a liblua54.a liblua.a REQUIRED)

file(GLOB scripts CONFIGURE_DEPENDS heddle/*.lua "${PROJECT_SOURCE_DIR}/pipelines/*.lua"
     "${PROJECT_SOURCE_DIR}/targets/*.lua")
add_custom_command(
  OUTPUT scripts.c
  COMMAND "${HEDDLE_LUA}" "${CMAKE_CURRENT_SOURCE_DIR}/embed.lua" scripts.c ${scripts}
  DEPENDS embed.lua ${scripts}
  COMMENT "Embedding Lua scripts"
  VERBATIM)

add_library(heddle-bindings OBJECT buffer.c compiler.c gpu.c gpu_call.c ir.c ir_pass.c open.c
                                   program.c value.c scripts.c)
target_include_directories(heddle-bindings PUBLIC "${PROJECT_SOURCE_DIR}")
target_include_directories(heddle-bindings SYSTEM PUBLIC "${LUA_INCLUDE_DIR}")
target_link_libraries(heddle-bindings PUBLIC heddle-core)

# It uses the Lua of the process that loads it.
add_library(heddle-module MODULE)
set(version_script "${CMAKE_CURRENT_SOURCE_DIR}/module.map")
set_target_properties(heddle-module PROPERTIES OUTPUT_NAME heddle PREFIX ""
                                               LINK_DEPENDS "${version_script}")
target_link_libraries(heddle-module PRIVATE heddle-bindings)
target_link_options(heddle-module PRIVATE "LINKER:--version-script=${version_script}")

# Start-up is a large part of a small compile, so the command leaves the dynamic linker little to
# relocate or look up. It exports Lua's API for the C modules that scripts load.
add_executable(heddle main.c processes.c)
set_target_properties(heddle PROPERTIES POSITION_INDEPENDENT_CODE OFF HEDDLE_STATIC_CXX ON)
target_link_libraries(heddle PRIVATE heddle-bindings "${HEDDLE_LUA_ARCHIVE}" m ${CMAKE_DL_LIBS})
target_link_options(heddle PRIVATE -no-pie -static-libgcc "LINKER:--export-dynamic-symbol=lua*")
