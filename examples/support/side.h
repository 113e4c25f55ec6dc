/* The check of an image's width or height. */
#ifndef EXAMPLE_SIDE_H
#define EXAMPLE_SIDE_H

#include <lauxlib.h>

enum { MAX_SIDE = 8192 };

static inline int check_side(lua_State *L, int argument)
{
    lua_Integer side = luaL_checkinteger(L, argument);
    luaL_argcheck(L, side >= 1 && side <= MAX_SIDE, argument, "out of range");
    return (int)side;
}

#endif
