/* Buffers: typed arrays that scripts pass to kernels. The elements live in the userdata, so the
 * collector sees their true size and there is nothing to close. */
#include <string.h>

#include "lua-bindings/binding.h"

static const char buffer_class[] = "heddle.buffer";

enum { ALIGNMENT = 64 };

HdLuaBuffer *hd_lua_test_buffer(lua_State *L, int index)
{
    return luaL_testudata(L, index, buffer_class);
}

static HdLuaBuffer *check_buffer(lua_State *L)
{
    return luaL_checkudata(L, 1, buffer_class);
}

static HdDataKind check_kind(lua_State *L, int index)
{
    const char *name = luaL_checkstring(L, index);
    HdDataKind kind = hd_lua_find_kind(name);
    if (kind == HD_DATA_VOID)
        luaL_error(L,
                   "unknown buffer type '%s'; the types are bool, int8 to int64, uint8 to uint64, "
                   "int, uint, float16, float and double",
                   name);
    return kind;
}

/* `index` is the argument that gave the length. */
static HdLuaBuffer shape_of(lua_State *L, HdDataKind kind, lua_Integer length, int index)
{
    luaL_argcheck(L, length >= 0, index, "the length is negative");
    luaL_argcheck(L, length <= PTRDIFF_MAX / 16, index, "the length is too large");
    return (HdLuaBuffer){NULL, (size_t)length, (size_t)length * hd_lua_kind_size(kind), kind};
}

HdLuaBuffer hd_lua_check_shape(lua_State *L, int type, int length)
{
    HdDataKind kind = check_kind(L, type);
    return shape_of(L, kind, luaL_checkinteger(L, length), length);
}

HdLuaBuffer *hd_lua_push_buffer(lua_State *L, HdLuaBuffer shape)
{
    HdLuaBuffer *buffer = lua_newuserdatauv(L, sizeof *buffer + ALIGNMENT - 1 + shape.size, 0);
    char *storage = (char *)(buffer + 1);
    shape.data = memset(storage + -(uintptr_t)storage % ALIGNMENT, 0, shape.size);
    *buffer = shape;
    luaL_setmetatable(L, buffer_class);
    return buffer;
}

static void push_element(lua_State *L, const HdLuaBuffer *buffer, size_t i)
{
    HdValue value;
    switch (buffer->kind) {
    case HD_DATA_BOOL:
    case HD_DATA_UINT8:
        value.integer = ((const uint8_t *)buffer->data)[i];
        break;
    case HD_DATA_INT8:
        value.integer = (int64_t)((const int8_t *)buffer->data)[i];
        break;
    case HD_DATA_INT16:
        value.integer = ((const int16_t *)buffer->data)[i];
        break;
    case HD_DATA_UINT16:
        value.integer = ((const uint16_t *)buffer->data)[i];
        break;
    case HD_DATA_INT32:
        value.integer = ((const int32_t *)buffer->data)[i];
        break;
    case HD_DATA_UINT32:
        value.integer = ((const uint32_t *)buffer->data)[i];
        break;
    case HD_DATA_FLOAT16:
        value.real = ((const _Float16 *)buffer->data)[i];
        break;
    case HD_DATA_FLOAT:
        value.real = ((const float *)buffer->data)[i];
        break;
    default:
        value = ((const HdValue *)buffer->data)[i];
    }
    hd_lua_push_scalar(L, buffer->kind, value);
}

/* Stores the value on top of the stack. */
static void set_element(lua_State *L, HdLuaBuffer *buffer, size_t i)
{
    HdValue value;
    if (!hd_lua_to_scalar(L, -1, buffer->kind, &value)) {
        char reason[HD_LUA_MESSAGE_SIZE];
        hd_lua_explain_scalar(L, -1, buffer->kind, reason);
        luaL_error(L, "bad element %I for a buffer of %s: %s", (lua_Integer)i + 1,
                   hd_lua_kind_name(buffer->kind), reason);
    }
    size_t size = hd_lua_kind_size(buffer->kind);
    if (buffer->kind == HD_DATA_FLOAT)
        ((float *)buffer->data)[i] = (float)value.real;
    else if (buffer->kind == HD_DATA_FLOAT16)
        ((_Float16 *)buffer->data)[i] = (_Float16)value.real;
    else /* the low bytes come first */
        memcpy((char *)buffer->data + i * size, &value, size);
}

HdLuaBuffer *hd_lua_push_filled_buffer(lua_State *L, int type, int values)
{
    HdDataKind kind = check_kind(L, type);
    luaL_argexpected(L, lua_istable(L, values), values, "table or length");
    HdLuaBuffer *buffer = hd_lua_push_buffer(L, shape_of(L, kind, luaL_len(L, values), values));
    for (size_t i = 0; i < buffer->length; i++) {
        lua_geti(L, values, (lua_Integer)i + 1);
        set_element(L, buffer, i);
        lua_pop(L, 1);
    }
    return buffer;
}

static int new_buffer(lua_State *L)
{
    luaL_argcheck(L, lua_gettop(L) <= 2, 3, "expected only a type, and values or a length");
    if (lua_type(L, 2) == LUA_TNUMBER)
        hd_lua_push_buffer(L, hd_lua_check_shape(L, 1, 2));
    else
        hd_lua_push_filled_buffer(L, 1, 2);
    return 1;
}

static int buffer_from_bytes(lua_State *L)
{
    HdDataKind kind = check_kind(L, 1);
    luaL_checktype(L, 2, LUA_TSTRING);
    size_t size, element_size = hd_lua_kind_size(kind);
    const char *bytes = lua_tolstring(L, 2, &size);
    luaL_argcheck(L, size % element_size == 0, 2, "not a whole number of elements");
    HdLuaBuffer shape = shape_of(L, kind, (lua_Integer)(size / element_size), 2);
    memcpy(hd_lua_push_buffer(L, shape)->data, bytes, size);
    return 1;
}

static int buffer_tobytes(lua_State *L)
{
    const HdLuaBuffer *buffer = check_buffer(L);
    lua_pushlstring(L, buffer->data, buffer->size);
    return 1;
}

static int buffer_totable(lua_State *L)
{
    const HdLuaBuffer *buffer = check_buffer(L);
    luaL_argcheck(L, buffer->length <= INT_MAX, 1, "too long for a table");
    lua_createtable(L, (int)buffer->length, 0);
    for (size_t i = 0; i < buffer->length; i++) {
        push_element(L, buffer, i);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

/* Returns the place, from 0, that argument 2 names. */
static size_t check_index(lua_State *L, const HdLuaBuffer *buffer)
{
    lua_Integer index = lua_type(L, 2) == LUA_TNUMBER ? lua_tointeger(L, 2) : 0;
    if (index < 1 || (size_t)index > buffer->length)
        luaL_error(L, "index %s is outside a buffer of length %I", luaL_tolstring(L, 2, NULL),
                   (lua_Integer)buffer->length);
    return (size_t)index - 1;
}

static int buffer_index(lua_State *L)
{
    const HdLuaBuffer *buffer = check_buffer(L);
    if (lua_type(L, 2) != LUA_TSTRING) {
        push_element(L, buffer, check_index(L, buffer));
        return 1;
    }
    const char *field = lua_tostring(L, 2);
    if (!strcmp(field, "type"))
        lua_pushstring(L, hd_lua_kind_name(buffer->kind));
    else if (luaL_getmetafield(L, 1, field) == LUA_TNIL)
        return luaL_error(L, "a buffer has no field '%s'", field);
    return 1;
}

static int buffer_newindex(lua_State *L)
{
    HdLuaBuffer *buffer = check_buffer(L);
    lua_settop(L, 3);
    set_element(L, buffer, check_index(L, buffer));
    return 0;
}

static int buffer_length(lua_State *L)
{
    lua_pushinteger(L, (lua_Integer)check_buffer(L)->length);
    return 1;
}

static int buffer_next(lua_State *L)
{
    const HdLuaBuffer *buffer = check_buffer(L);
    size_t done = (size_t)luaL_optinteger(L, 2, 0);
    if (done >= buffer->length)
        return 0;
    lua_pushinteger(L, (lua_Integer)done + 1);
    push_element(L, buffer, done);
    return 2;
}

static int buffer_pairs(lua_State *L)
{
    lua_pushcfunction(L, buffer_next);
    lua_pushvalue(L, 1);
    return 2;
}

static int buffer_tostring(lua_State *L)
{
    const HdLuaBuffer *buffer = check_buffer(L);
    lua_pushfstring(L, "%s: %s[%I]", buffer_class, hd_lua_kind_name(buffer->kind),
                    (lua_Integer)buffer->length);
    return 1;
}

void hd_lua_open_buffers(lua_State *L)
{
    static const luaL_Reg methods[] = {
        {"tobytes", buffer_tobytes},     {"totable", buffer_totable},
        {"__index", buffer_index},       {"__newindex", buffer_newindex},
        {"__len", buffer_length},        {"__pairs", buffer_pairs},
        {"__tostring", buffer_tostring}, {NULL, NULL},
    };
    static const luaL_Reg functions[] = {
        {"buffer", new_buffer},
        {"frombytes", buffer_from_bytes},
        {NULL, NULL},
    };
    hd_lua_define_class(L, buffer_class, methods);
    luaL_setfuncs(L, functions, 0);
}
