find_package(PkgConfig REQUIRED)
pkg_search_module(LUA REQUIRED lua5.4 lua-5.4 lua54 lua>=5.4)

# A C module for `require`. It uses the Lua of whatever loads it, so it links none.
function(heddle_add_lua_module name)
  add_library(${name} MODULE ${ARGN})
  target_include_directories(${name} SYSTEM PRIVATE ${LUA_INCLUDE_DIRS})
  set_target_properties(${name} PROPERTIES PREFIX "")
endfunction()
