/* What the examples need and Lua lacks: a PNG writer and a wall clock. */
#include <time.h>

#include <lauxlib.h>
#include <lua.h>
#include <stb_image_write.h>

#include "support/side.h"

enum { CHANNELS = 3 };

/* write_png(path, pixels, width, height) */
static int write_png(lua_State *L)
{
    const char *path = luaL_checkstring(L, 1);
    int width = check_side(L, 3), height = check_side(L, 4);
    unsigned char *bytes = lua_newuserdatauv(L, (size_t)width * height * CHANNELS, 0);
    for (int i = 0; i < width * height; i++) {
        lua_geti(L, 2, i + 1);
        for (int channel = 0; channel < CHANNELS; channel++)
            bytes[i * CHANNELS + channel] = lua_tointeger(L, -1) >> (8 * channel);
        lua_pop(L, 1);
    }
    return luaL_fileresult(L, stbi_write_png(path, width, height, CHANNELS, bytes, 0), path);
}

/* now(): wall-clock seconds. */
static int now(lua_State *L)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    lua_pushnumber(L, (double)time.tv_sec + 1e-9 * (double)time.tv_nsec);
    return 1;
}

__attribute__((visibility("default"))) int luaopen_example_support(lua_State *L)
{
    static const luaL_Reg functions[] = {{"write_png", write_png}, {"now", now}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
