# A C module for `require`. It uses the Lua of whatever loads it, so it links none.
function(heddle_add_lua_module name)
  add_library(${name} MODULE ${ARGN})
  target_include_directories(${name} SYSTEM PRIVATE "${HEDDLE_LUA_INCLUDE_DIR}")
  set_target_properties(${name} PROPERTIES PREFIX "")
endfunction()
