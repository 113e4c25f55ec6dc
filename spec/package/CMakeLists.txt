# Hosts that hold another LLVM or Lua, and one that links the module into its own Lua.
add_executable(neighbour-host neighbour_host.c)
target_include_directories(neighbour-host PRIVATE "${PROJECT_SOURCE_DIR}/core/include")
target_link_libraries(neighbour-host PRIVATE ${CMAKE_DL_LIBS})

add_executable(lua-host consumer/lua_host.c)
target_include_directories(lua-host SYSTEM PRIVATE "${HEDDLE_LUA_INCLUDE_DIR}")
target_link_libraries(lua-host PRIVATE Heddle::lua "${HEDDLE_LUA_ARCHIVE}" m ${CMAKE_DL_LIBS})
