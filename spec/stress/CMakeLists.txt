# In these copies of Heddle and Lua, the allocators have other names, which starved_host.c defines.
# LLVM and the C library keep the real ones.
set(renames)
foreach(name malloc calloc realloc strdup mmap munmap)
  list(APPEND renames --redefine-sym ${name}=starved_${name})
endforeach()

add_library(starved-bindings STATIC $<TARGET_OBJECTS:heddle-host> $<TARGET_OBJECTS:heddle-bindings>)
add_custom_command(
  OUTPUT bindings.a core.a runtime.a lua.a
  COMMAND "${CMAKE_OBJCOPY}" ${renames} "$<TARGET_FILE:starved-bindings>" bindings.a
  COMMAND "${CMAKE_OBJCOPY}" ${renames} "$<TARGET_FILE:heddle-core>" core.a
  COMMAND "${CMAKE_OBJCOPY}" ${renames} "$<TARGET_FILE:heddle-runtime>" runtime.a
  COMMAND "${CMAKE_OBJCOPY}" ${renames} "${HEDDLE_LUA_ARCHIVE}" lua.a
  DEPENDS starved-bindings heddle-core heddle-runtime
  VERBATIM)

set(archives bindings.a core.a runtime.a lua.a)
list(TRANSFORM archives PREPEND "${CMAKE_CURRENT_BINARY_DIR}/")
add_executable(starved-host starved_host.c ${archives})
target_include_directories(starved-host PRIVATE "${PROJECT_SOURCE_DIR}/core/include")
target_include_directories(starved-host SYSTEM PRIVATE "${HEDDLE_LUA_INCLUDE_DIR}")
target_link_libraries(starved-host PRIVATE ${archives} heddle-llvm Threads::Threads m
                                           ${CMAKE_DL_LIBS})
