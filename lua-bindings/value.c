/* Converts bools and numbers between Lua and kernels, for calls and buffers alike. */
#include <stdio.h>
#include <string.h>

#include "lua-bindings/binding.h"

typedef struct Kind {
    const char *name, *alias;
    size_t size;
    lua_Integer least, most; /* of an integer */
} Kind;

/* As in string.pack, a uint64 of 2^63 or more is the negative integer with the same bits. */
static const Kind kinds[HD_DATA_FUNCTION + 1] = {
    [HD_DATA_BOOL] = {"bool", NULL, 1, 0, 0},
    [HD_DATA_INT8] = {"int8", NULL, 1, INT8_MIN, INT8_MAX},
    [HD_DATA_UINT8] = {"uint8", NULL, 1, 0, UINT8_MAX},
    [HD_DATA_INT16] = {"int16", NULL, 2, INT16_MIN, INT16_MAX},
    [HD_DATA_UINT16] = {"uint16", NULL, 2, 0, UINT16_MAX},
    [HD_DATA_INT32] = {"int32", "int", 4, INT32_MIN, INT32_MAX},
    [HD_DATA_UINT32] = {"uint32", "uint", 4, 0, UINT32_MAX},
    [HD_DATA_INT64] = {"int64", NULL, 8, INT64_MIN, INT64_MAX},
    [HD_DATA_UINT64] = {"uint64", NULL, 8, INT64_MIN, INT64_MAX},
    [HD_DATA_FLOAT16] = {"float16", NULL, 2, 0, 0},
    [HD_DATA_FLOAT] = {"float", NULL, 4, 0, 0},
    [HD_DATA_DOUBLE] = {"double", NULL, 8, 0, 0},
};

const char *hd_lua_kind_name(HdDataKind kind)
{
    return kinds[kind].name;
}

size_t hd_lua_kind_size(HdDataKind kind)
{
    return kinds[kind].size;
}

HdDataKind hd_lua_find_kind(const char *name)
{
    for (HdDataKind kind = HD_DATA_BOOL; kind <= HD_DATA_DOUBLE; kind++) {
        const Kind *row = &kinds[kind];
        if ((row->name && !strcmp(row->name, name)) || (row->alias && !strcmp(row->alias, name)))
            return kind;
    }
    return HD_DATA_VOID;
}

static bool is_real(HdDataKind kind)
{
    return kind == HD_DATA_FLOAT16 || kind == HD_DATA_FLOAT || kind == HD_DATA_DOUBLE;
}

bool hd_lua_to_scalar(lua_State *L, int index, HdDataKind kind, HdValue *value)
{
    if (lua_type(L, index) != (kind == HD_DATA_BOOL ? LUA_TBOOLEAN : LUA_TNUMBER))
        return false;
    if (kind == HD_DATA_BOOL) {
        value->integer = lua_toboolean(L, index);
        return true;
    }
    if (is_real(kind)) {
        value->real = lua_tonumber(L, index);
        return true;
    }
    int is_integer;
    value->integer = lua_tointegerx(L, index, &is_integer);
    return is_integer && value->integer >= kinds[kind].least && value->integer <= kinds[kind].most;
}

void hd_lua_explain_scalar(lua_State *L, int index, HdDataKind kind,
                           char reason[HD_LUA_MESSAGE_SIZE])
{
    char expected[64], found[32];
    if (kind == HD_DATA_BOOL || is_real(kind))
        (void)snprintf(expected, sizeof expected, is_real(kind) ? "a number" : "a boolean");
    else if (kinds[kind].size == sizeof(lua_Integer))
        (void)snprintf(expected, sizeof expected, "an integer");
    else
        (void)snprintf(expected, sizeof expected, "an integer from %lld to %lld", kinds[kind].least,
                       kinds[kind].most);

    if (lua_isinteger(L, index))
        (void)snprintf(found, sizeof found, "%lld", lua_tointeger(L, index));
    else if (lua_type(L, index) == LUA_TNUMBER)
        (void)snprintf(found, sizeof found, "%.14g", lua_tonumber(L, index));
    else
        (void)snprintf(found, sizeof found, "%s",
                       hd_lua_test_buffer(L, index) ? "a buffer" : luaL_typename(L, index));
    (void)snprintf(reason, HD_LUA_MESSAGE_SIZE, "expected %s, got %s", expected, found);
}

void hd_lua_push_scalar(lua_State *L, HdDataKind kind, HdValue value)
{
    if (kind == HD_DATA_BOOL)
        lua_pushboolean(L, value.integer != 0);
    else if (is_real(kind))
        lua_pushnumber(L, value.real);
    else
        lua_pushinteger(L, value.integer);
}
