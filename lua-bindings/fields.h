/* Reads and sets the fields of tables. */
#ifndef HD_LUA_FIELDS_H
#define HD_LUA_FIELDS_H

#include "lua-bindings/binding.h"

static inline size_t list_length(lua_State *L, int list)
{
    luaL_checktype(L, list, LUA_TTABLE);
    luaL_argcheck(L, lua_rawlen(L, list) <= INT_MAX, list, "a list is too long");
    return lua_rawlen(L, list);
}

/* The field readers leave what they read on the stack, which keeps it alive. */
static inline int push_field(lua_State *L, int table, const char *field)
{
    luaL_checktype(L, table, LUA_TTABLE);
    lua_getfield(L, table, field);
    return lua_gettop(L);
}

static inline bool boolean_field(lua_State *L, int table, const char *field)
{
    return lua_toboolean(L, push_field(L, table, field));
}

static inline unsigned unsigned_field(lua_State *L, int table, const char *field)
{
    lua_Integer value = luaL_checkinteger(L, push_field(L, table, field));
    luaL_argcheck(L, value >= 0 && value <= UINT_MAX, table, "a field is out of range");
    return (unsigned)value;
}

static inline const char *string_field(lua_State *L, int table, const char *field)
{
    return hd_lua_check_c_string(L, push_field(L, table, field));
}

static inline const char *optional_string_field(lua_State *L, int table, const char *field)
{
    int index = push_field(L, table, field);
    return lua_isnil(L, index) ? NULL : hd_lua_check_c_string(L, index);
}

static inline const char *const *strings_field(lua_State *L, int table, const char *field,
                                               size_t *count)
{
    int list = push_field(L, table, field);
    *count = list_length(L, list);
    const char **strings = (const char **)lua_newuserdatauv(L, *count * sizeof *strings, 0);
    for (size_t i = 0; i < *count; i++) {
        lua_rawgeti(L, list, (lua_Integer)i + 1);
        strings[i] = hd_lua_check_c_string(L, -1);
        lua_pop(L, 1);
    }
    return strings;
}

typedef struct NamedIntegers {
    size_t count;
    HdPassSetting items[];
} NamedIntegers;

/* Pushes the array that it returns. The names stay in the table. */
static inline NamedIntegers *push_named_integers(lua_State *L, int table)
{
    luaL_checktype(L, table, LUA_TTABLE);
    size_t room = 0;
    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1))
        room++;
    NamedIntegers *list = lua_newuserdatauv(L, sizeof *list + room * sizeof list->items[0], 0);
    list->count = 0;
    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
        luaL_argcheck(L, list->count < room && lua_isinteger(L, -1), table, "expected integers");
        list->items[list->count++] =
            (HdPassSetting){hd_lua_check_c_string(L, -2), lua_tointeger(L, -1)};
    }
    return list;
}

/* These are for the table on top of the stack. NULL gives no field. */
static inline void set_string(lua_State *L, const char *field, const char *text)
{
    lua_pushstring(L, text);
    lua_setfield(L, -2, field);
}

static inline void set_integer(lua_State *L, const char *field, lua_Integer value)
{
    lua_pushinteger(L, value);
    lua_setfield(L, -2, field);
}

static inline void set_boolean(lua_State *L, const char *field, bool value)
{
    lua_pushboolean(L, value);
    lua_setfield(L, -2, field);
}

#endif
