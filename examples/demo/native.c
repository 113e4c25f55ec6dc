/* The demo's C side: the scalar renderer to compare with. */
#include <tgmath.h>

#include <lauxlib.h>
#include <lua.h>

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
#include "support/side.h"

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

__attribute__((visibility("default"))) int luaopen_demo_native(lua_State *L)
{
    static const luaL_Reg functions[] = {{"render", render}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
