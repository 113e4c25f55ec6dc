/* The demo's C side: the scalar renderer to compare with, a clock and a PNG writer. */
#include <tgmath.h>
#include <time.h>

#include <lauxlib.h>
#include <lua.h>
#include <stb_image_write.h>

/* Unlike fminf and fmaxf, these compile to one instruction, as they do in the kernel. */
static inline float min(float a, float b)
{
    return a < b ? a : b;
}

static inline float max(float a, float b)
{
    return a > b ? a : b;
}

/* What the kernel language has and C lacks. */
#define uniform
typedef struct Vec3 Vec3;
typedef struct Sample Sample;
typedef struct Hit Hit;

#include "scene.h"

enum { MAX_SIDE = 8192, CHANNELS = 3 };

static int check_side(lua_State *L, int argument)
{
    lua_Integer side = luaL_checkinteger(L, argument);
    luaL_argcheck(L, side >= 1 && side <= MAX_SIDE, argument, "out of range");
    return (int)side;
}

/* render(pixels, width, height): fills a table as the kernel fills its buffer. */
static int render(lua_State *L)
{
    int width = check_side(L, 2), height = check_side(L, 3);
    for (int y = 0; y < height; y++) {
        for (int x = 0; x < width; x++) {
            lua_pushinteger(L, shade_pixel(x, y, width, height));
            lua_seti(L, 1, y * width + x + 1);
        }
    }
    return 0;
}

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

__attribute__((visibility("default"))) int luaopen_demo_native(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"render", render}, {"write_png", write_png}, {"now", now}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
