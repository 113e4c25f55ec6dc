/* Runs a script in a Lua state of its own, with the module linked in. */
#include <heddle/lua_module.h>
#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>

int main(int count, char **arguments)
{
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    luaL_requiref(L, "heddle", luaopen_heddle, 0);
    lua_pop(L, 1);
    int failed = luaL_dofile(L, arguments[count - 1]);
    if (failed)
        fprintf(stderr, "%s\n", lua_tostring(L, -1));
    lua_close(L);
    return failed;
}
