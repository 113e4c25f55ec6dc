# Finds the Lua 5.4 that the library and the command hold. FindLua is not used, because it would
# share its cache entries with a parent project, which may want another Lua.
find_program(HEDDLE_LUA NAMES lua5.4 lua54 lua REQUIRED DOC "The Lua 5.4 interpreter")
find_library(HEDDLE_LUA_ARCHIVE NAMES liblua5.4.a liblua54.a liblua.a REQUIRED
             DOC "The static library of Lua 5.4")
find_path(HEDDLE_LUA_INCLUDE_DIR lua.h PATH_SUFFIXES lua5.4 lua54 REQUIRED
          DOC "The folder of Lua 5.4's headers")

file(STRINGS "${HEDDLE_LUA_INCLUDE_DIR}/lua.h" is_lua_54 REGEX "LUA_VERSION_NUM[ \t]+504")
if(NOT is_lua_54)
  message(FATAL_ERROR "Heddle needs Lua 5.4, but ${HEDDLE_LUA_INCLUDE_DIR} holds another. "
                      "Pass -DHEDDLE_LUA_INCLUDE_DIR=<the folder of its lua.h>.")
endif()
# For the folders of this project only.
set(LUA_INCLUDE_DIR "${HEDDLE_LUA_INCLUDE_DIR}")
