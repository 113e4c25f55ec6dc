/* Compares a buffer with the bytes that it should hold, value by value, so padding never counts. */
#include <math.h>
#include <string.h>

#include "lua-bindings/binding.h"

typedef struct Comparison {
    lua_State *L;
    const char *actual, *expected;
    double tolerance; /* 0 asks for the same bits */
} Comparison;

static bool is_near(const Comparison *comparison)
{
    lua_State *L = comparison->L;
    if (comparison->tolerance == 0 || lua_type(L, -1) != LUA_TNUMBER || lua_isinteger(L, -1))
        return false;
    double actual = lua_tonumber(L, -2), expected = lua_tonumber(L, -1);
    return (isnan(actual) && isnan(expected)) ||
           fabs(actual - expected) / fmax(1, fabs(expected)) <= comparison->tolerance;
}

/* If it does, the first two values that differ are left on the stack. */
static bool differs(const Comparison *comparison, const HdLuaLayout *layout, size_t offset)
{
    const char *actual = comparison->actual + offset, *expected = comparison->expected + offset;
    if (!memcmp(actual, expected, layout->size))
        return false;
    if (hd_lua_is_scalar(layout->kind)) {
        hd_lua_push_copy(comparison->L, layout, actual);
        hd_lua_push_copy(comparison->L, layout, expected);
        if (!is_near(comparison))
            return true;
        lua_pop(comparison->L, 2);
        return false;
    }
    const HdLuaLayout *element = layout->element;
    for (size_t i = 0; i < layout->count; i++)
        if (element
                ? differs(comparison, element, offset + i * element->size)
                : differs(comparison, layout->fields[i].layout, offset + layout->fields[i].offset))
            return true;
    return false;
}

/* Returns the first element that differs, what it holds and what it should; or nothing. */
static int first_difference(lua_State *L)
{
    const HdLuaBuffer *buffer = hd_lua_test_buffer(L, 1);
    luaL_argexpected(L, buffer, 1, "buffer");
    size_t size;
    Comparison comparison = {L, buffer->data, luaL_checklstring(L, 2, &size),
                             luaL_checknumber(L, 3)};
    luaL_argcheck(L, size == buffer->size, 2, "not the size of the buffer");
    if (!memcmp(comparison.actual, comparison.expected, size))
        return 0;
    for (size_t i = 0; i < buffer->length; i++) {
        if (differs(&comparison, buffer->element, i * buffer->element->size)) {
            lua_pushinteger(L, (lua_Integer)i + 1);
            lua_insert(L, -3);
            return 3;
        }
    }
    return 0;
}

/* Returns the address and the size of a buffer or a struct, and nothing for any other value. */
static int extent(lua_State *L)
{
    const HdLuaBuffer *buffer = hd_lua_test_buffer(L, 1);
    if (!buffer)
        return 0;
    lua_pushinteger(L, (lua_Integer)(intptr_t)buffer->data);
    lua_pushinteger(L, (lua_Integer)buffer->size);
    return 2;
}

void hd_lua_open_comparison(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"first_difference", first_difference}, {"extent", extent}, {NULL, NULL}};
    luaL_setfuncs(L, functions, 0);
}
