# The library, the Lua module and the command, which share the bindings and the embedded scripts.

file(GLOB_RECURSE scripts CONFIGURE_DEPENDS heddle/*.lua "${PROJECT_SOURCE_DIR}/pipelines/*.lua"
     "${PROJECT_SOURCE_DIR}/targets/*.lua")
add_custom_command(
  OUTPUT scripts.c
  COMMAND "${HEDDLE_LUA}" "${CMAKE_CURRENT_SOURCE_DIR}/embed.lua" scripts.c
          "${PROJECT_SOURCE_DIR}" ${scripts}
  DEPENDS embed.lua ${scripts}
  COMMENT "Embedding Lua scripts"
  VERBATIM)

file(GLOB binding_sources CONFIGURE_DEPENDS *.c)
list(FILTER binding_sources EXCLUDE REGEX "/main\\.c$")
add_library(heddle-bindings OBJECT ${binding_sources} scripts.c)
target_include_directories(heddle-bindings PUBLIC "${PROJECT_SOURCE_DIR}"
                                                  "${PROJECT_SOURCE_DIR}/core/include")
target_include_directories(heddle-bindings SYSTEM PUBLIC "${HEDDLE_LUA_INCLUDE_DIR}")

# The part of the C API that runs pipelines, in a Lua state of its own.
file(GLOB host_sources CONFIGURE_DEPENDS host/*.c)
add_library(heddle-host OBJECT ${host_sources})
target_link_libraries(heddle-host PUBLIC heddle-bindings)

# Lua's archive is compiled for executables, so it reaches the standard streams in a way that a
# shared library cannot. Under other names they are variables of ours: see host/private_lua.c.
add_custom_command(
  OUTPUT private-lua.a
  COMMAND "${CMAKE_OBJCOPY}" --redefine-sym stdin=hd_lua_stdin --redefine-sym stdout=hd_lua_stdout
          --redefine-sym stderr=hd_lua_stderr "${HEDDLE_LUA_ARCHIVE}" private-lua.a
  DEPENDS "${HEDDLE_LUA_ARCHIVE}"
  VERBATIM)

add_library(heddle-shared SHARED "${CMAKE_CURRENT_BINARY_DIR}/private-lua.a")
# The API's structs hold no size, so a binary serves only the minor version that it was built for.
set(abi_version ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
set(version_script "${CMAKE_CURRENT_BINARY_DIR}/library.map")
configure_file(library.map.in "${version_script}" @ONLY)
set_target_properties(heddle-shared PROPERTIES
                      OUTPUT_NAME heddle LINK_DEPENDS "${version_script}"
                      SOVERSION ${abi_version})
target_include_directories(heddle-shared INTERFACE "${public_headers}")
target_link_libraries(
  heddle-shared
  PRIVATE heddle-host heddle-bindings "$<LINK_LIBRARY:WHOLE_ARCHIVE,heddle-core,heddle-runtime>"
          "${CMAKE_CURRENT_BINARY_DIR}/private-lua.a" m)
set_property(TARGET heddle-shared PROPERTY LINK_LIBRARY_OVERRIDE
                                           "WHOLE_ARCHIVE,heddle-core,heddle-runtime")
target_link_options(heddle-shared PRIVATE "LINKER:--version-script=${version_script}"
                                          LINKER:-Bsymbolic-functions)
heddle_publish(heddle-shared heddle)

# The module for a host to link, which then uses the host's Lua.
add_library(heddle-lua STATIC $<TARGET_OBJECTS:heddle-bindings>)
target_link_libraries(heddle-lua PUBLIC heddle-shared PRIVATE m)
heddle_publish(heddle-lua lua)

# It uses the Lua of the process that loads it.
add_library(heddle-module MODULE)
set(version_script "${CMAKE_CURRENT_SOURCE_DIR}/module.map")
set_target_properties(heddle-module PROPERTIES OUTPUT_NAME heddle PREFIX ""
                                               LINK_DEPENDS "${version_script}")
target_link_libraries(heddle-module PRIVATE heddle-bindings heddle-shared m)
target_link_options(heddle-module PRIVATE "LINKER:--version-script=${version_script}")
heddle_publish(heddle-module module)

# Start-up is a large part of a small compile, so the command leaves the dynamic linker little to
# relocate or look up. It exports Lua's API for the C modules that scripts load, and the names by
# which gdb finds JIT code even if it is stripped.
add_executable(heddle main.c)
set_target_properties(heddle PROPERTIES POSITION_INDEPENDENT_CODE OFF HEDDLE_STATIC_CXX ON)
target_link_libraries(heddle PRIVATE heddle-host heddle-bindings heddle-core
                                     "${HEDDLE_LUA_ARCHIVE}" m ${CMAKE_DL_LIBS})
target_link_options(heddle PRIVATE -no-pie -static-libgcc "LINKER:--export-dynamic-symbol=lua*"
                                   "LINKER:--export-dynamic-symbol=__jit_debug_*")
heddle_publish(heddle command)
