/* The command: starts Lua and hands the arguments to heddle/command.lua. */
#include <lualib.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

#include "lua-bindings/binding.h"

static int run_command(lua_State *L)
{
    char **arguments = (char **)lua_touserdata(L, 1);
    luaL_openlibs(L);
    luaL_requiref(L, "heddle", luaopen_heddle, false);
    lua_getglobal(L, "require");
    lua_pushliteral(L, "heddle.command");
    lua_call(L, 1, 1);

    lua_newtable(L);
    for (int i = 0; arguments[i]; i++) {
        lua_pushstring(L, arguments[i]);
        lua_rawseti(L, -2, i);
    }
    lua_call(L, 1, 1);
    return 1;
}

/* Each pass frees what the next allocates again. Handing that back to the system in between takes
 * four times the page faults. */
static void keep_freed_memory(void)
{
    enum { MEBIBYTE = 1 << 20 };
    mallopt(M_TRIM_THRESHOLD, 256 * MEBIBYTE);
    mallopt(M_MMAP_THRESHOLD, 32 * MEBIBYTE);
}

int main(int count, char **arguments)
{
    (void)count;
    keep_freed_memory();
    lua_State *L = luaL_newstate();
    if (!L)
        return EXIT_FAILURE;
    int status = EXIT_FAILURE;
    lua_pushcfunction(L, run_command);
    lua_pushlightuserdata(L, (void *)arguments);
    if (lua_pcall(L, 1, 1, 0) == LUA_OK)
        status = (int)lua_tointeger(L, -1);
    else
        (void)fprintf(stderr, "heddle: error: %s\n", lua_tostring(L, -1));
    lua_close(L);
    return status;
}
