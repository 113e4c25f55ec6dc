/* Opens the Lua module in a host's own Lua 5.4 state, with no heddle.so to find:
 *
 *     luaL_openlibs(L);
 *     luaL_requiref(L, "heddle", luaopen_heddle, 0);
 *     lua_pop(L, 1);
 *
 * The function is in libheddle-lua.a: Heddle::lua to CMake, and heddle-lua to pkg-config. That
 * library calls the Lua that the host links after it, which must be 5.4, compiled as C and with
 * the default types of number. The state needs Lua's standard libraries. */
#ifndef HEDDLE_LUA_MODULE_H
#define HEDDLE_LUA_MODULE_H

#ifdef __cplusplus
extern "C" {
#endif

struct lua_State;

/* A lua_CFunction that returns the module's table. */
__attribute__((visibility("default"))) int luaopen_heddle(struct lua_State *L);

#ifdef __cplusplus
}
#endif

#endif
