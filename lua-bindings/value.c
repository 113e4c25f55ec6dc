/* Converts values between Lua and kernels, for calls and buffers alike. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "heddle/internal/value.h"
#include "lua-bindings/data.h"

/* As in string.pack, a uint64 of 2^63 or more is the negative integer with the same bits. */
static const struct {
    lua_Integer least, most;
} ranges[] = {
    [HD_DATA_INT8] = {INT8_MIN, INT8_MAX},    [HD_DATA_UINT8] = {0, UINT8_MAX},
    [HD_DATA_INT16] = {INT16_MIN, INT16_MAX}, [HD_DATA_UINT16] = {0, UINT16_MAX},
    [HD_DATA_INT32] = {INT32_MIN, INT32_MAX}, [HD_DATA_UINT32] = {0, UINT32_MAX},
    [HD_DATA_INT64] = {INT64_MIN, INT64_MAX}, [HD_DATA_UINT64] = {INT64_MIN, INT64_MAX},
};

bool hd_lua_refuse(char reason[HD_LUA_MESSAGE_SIZE], const char *format, ...)
{
    char text[HD_LUA_MESSAGE_SIZE]; /* an argument may be the reason so far */
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(reason, text, strlen(text) + 1);
    return false;
}

static bool is_real(HdDataKind kind)
{
    return kind == HD_DATA_FLOAT16 || kind == HD_DATA_FLOAT || kind == HD_DATA_DOUBLE;
}

/* Ends a reason that says what was expected. */
static bool add_found(lua_State *L, int index, char reason[HD_LUA_MESSAGE_SIZE])
{
    if (lua_isinteger(L, index))
        return hd_lua_refuse(reason, "%s, got %lld", reason, lua_tointeger(L, index));
    if (lua_type(L, index) == LUA_TNUMBER)
        return hd_lua_refuse(reason, "%s, got %.14g", reason, lua_tonumber(L, index));
    const HdLuaBuffer *buffer = hd_lua_test_buffer(L, index);
    if (!buffer)
        return hd_lua_refuse(reason, "%s, got %s", reason, luaL_typename(L, index));
    if (luaL_testudata(L, index, HD_LUA_STRUCT_CLASS))
        return hd_lua_refuse(reason, "%s, got a struct %s", reason, buffer->element->name);
    return hd_lua_refuse(reason, "%s, got a buffer of %zu %s", reason, buffer->length,
                         buffer->element->name);
}

__attribute__((cold)) static bool refuse_scalar(lua_State *L, int index, HdDataKind kind,
                                                char reason[HD_LUA_MESSAGE_SIZE])
{
    if (kind == HD_DATA_POINTER)
        hd_lua_refuse(reason, "expected an address");
    else if (kind == HD_DATA_BOOL || is_real(kind))
        hd_lua_refuse(reason, "expected %s", is_real(kind) ? "a number" : "a boolean");
    else if (kind == HD_DATA_INT64 || kind == HD_DATA_UINT64)
        hd_lua_refuse(reason, "expected an integer");
    else
        hd_lua_refuse(reason, "expected an integer from %lld to %lld", ranges[kind].least,
                      ranges[kind].most);
    return add_found(L, index, reason);
}

bool hd_lua_to_scalar(lua_State *L, int index, HdDataKind kind, HdValue *value,
                      char reason[HD_LUA_MESSAGE_SIZE])
{
    int type = lua_type(L, index), fits = false;
    if (type == LUA_TNUMBER && is_real(kind)) {
        value->real = lua_tonumberx(L, index, &fits);
    } else if (type == LUA_TNUMBER && kind >= HD_DATA_INT8 && kind <= HD_DATA_UINT64) {
        value->integer = lua_tointegerx(L, index, &fits);
        fits &= value->integer >= ranges[kind].least && value->integer <= ranges[kind].most;
    } else if (type == LUA_TBOOLEAN) {
        value->integer = lua_toboolean(L, index);
        fits = kind == HD_DATA_BOOL;
    } else if (type == LUA_TLIGHTUSERDATA) {
        value->pointer = lua_touserdata(L, index);
        fits = kind == HD_DATA_POINTER;
    }
    return fits || refuse_scalar(L, index, kind, reason);
}

void hd_lua_push_scalar(lua_State *L, HdDataKind kind, HdValue value)
{
    if (is_real(kind))
        lua_pushnumber(L, value.real);
    else if (kind == HD_DATA_BOOL)
        lua_pushboolean(L, value.integer != 0);
    else if (kind >= HD_DATA_POINTER)
        lua_pushlightuserdata(L, value.pointer);
    else
        lua_pushinteger(L, value.integer);
}

/* With a constant size, each copy is one move. */
static inline void copy_scalar(void *to, const void *from, size_t size)
{
    if (size == 4)
        memcpy(to, from, 4);
    else if (size == 8)
        memcpy(to, from, 8);
    else if (size == 2)
        memcpy(to, from, 2);
    else
        memcpy(to, from, 1);
}

static HdValue load_scalar(const HdLuaLayout *layout, const void *address)
{
    HdNarrowValue slot = {0};
    copy_scalar(&slot, address, layout->size);
    return hd_value_widen(slot, layout->kind);
}

/* The entry's key and value are on top of the stack. */
static bool store_entry(lua_State *L, const HdLuaLayout *layout, char *address,
                        char reason[HD_LUA_MESSAGE_SIZE])
{
    int value = lua_gettop(L), key = value - 1;
    if (layout->element) {
        lua_Integer place = lua_isinteger(L, key) ? lua_tointeger(L, key) : 0;
        if (place < 1 || (size_t)place > layout->count) {
            hd_lua_refuse(reason, "expected keys from 1 to %zu for a %s", layout->count,
                          layout->name);
            return add_found(L, key, reason);
        }
        return hd_lua_store(L, value, layout->element,
                            address + (size_t)(place - 1) * layout->element->size, reason) ||
               hd_lua_refuse(reason, "element %lld: %s", place, reason);
    }
    const HdLuaField *field = hd_lua_find_field(L, key, layout);
    if (field)
        return hd_lua_store(L, value, field->layout, address + field->offset, reason) ||
               hd_lua_refuse(reason, "field '%s': %s", field->name, reason);
    if (lua_type(L, key) == LUA_TSTRING)
        return hd_lua_refuse(reason, "%s has no field '%s'", layout->name, lua_tostring(L, key));
    hd_lua_refuse(reason, "expected the names of %s's fields as keys", layout->name);
    return add_found(L, key, reason);
}

static bool store_aggregate(lua_State *L, int index, const HdLuaLayout *layout, void *address,
                            char reason[HD_LUA_MESSAGE_SIZE])
{
    if (lua_istable(L, index)) {
        index = lua_absindex(L, index);
        if (!lua_checkstack(L, 4))
            return hd_lua_refuse(reason, "not enough memory");
        for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1))
            if (!store_entry(L, layout, address, reason))
                return false;
        return true;
    }
    const HdLuaBuffer *buffer = hd_lua_test_buffer(L, index);
    bool is_one = buffer && buffer->length == 1 && hd_lua_same_layout(buffer->element, layout);
    if (is_one || (buffer && layout->element && buffer->length == layout->count &&
                   hd_lua_same_layout(buffer->element, layout->element))) {
        memmove(address, buffer->data, buffer->size);
        return true;
    }
    hd_lua_refuse(reason, "expected a table, or data laid out as %s", layout->name);
    return add_found(L, index, reason);
}

bool hd_lua_store(lua_State *L, int index, const HdLuaLayout *layout, void *address,
                  char reason[HD_LUA_MESSAGE_SIZE])
{
    if (!hd_lua_is_scalar(layout->kind))
        return store_aggregate(L, index, layout, address, reason);
    HdValue value = {0};
    if (!hd_lua_to_scalar(L, index, layout->kind, &value, reason))
        return false;
    HdNarrowValue slot = hd_value_narrow(value, layout->kind);
    copy_scalar(address, &slot, layout->size);
    return true;
}

static void push_table(lua_State *L, const HdLuaLayout *layout, const char *address)
{
    if (layout->count > INT_MAX)
        luaL_error(L, "%s is too long for a table", layout->name);
    luaL_checkstack(L, 2, NULL);
    int count = (int)layout->count;
    lua_createtable(L, layout->element ? count : 0, layout->element ? 0 : count);
    for (size_t i = 0; i < layout->count; i++) {
        if (layout->element) {
            hd_lua_push_copy(L, layout->element, address + i * layout->element->size);
            lua_rawseti(L, -2, (lua_Integer)i + 1);
        } else {
            hd_lua_push_copy(L, layout->fields[i].layout, address + layout->fields[i].offset);
            lua_setfield(L, -2, layout->fields[i].name);
        }
    }
}

void hd_lua_push_copy(lua_State *L, const HdLuaLayout *layout, const void *address)
{
    if (hd_lua_is_scalar(layout->kind))
        hd_lua_push_scalar(L, layout->kind, load_scalar(layout, address));
    else
        push_table(L, layout, address);
}
