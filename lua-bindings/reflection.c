/* Copies what a program says of itself into plain tables. */
#include <string.h>

#include "lua-bindings/data.h"
#include "lua-bindings/fields.h"

/* Stack indices. A type's table is made empty and filled in its turn, so a long chain of pointers
 * is no recursion, and a cycle of them is a cycle of tables. */
typedef struct Types {
    int tables;  /* by the address of the HdDataType */
    int pending; /* those addresses, in order */
    int structs; /* by name */
} Types;

const char *const hd_lua_kind_names[] = {
    [HD_DATA_VOID] = "void",           [HD_DATA_BOOL] = "bool",
    [HD_DATA_INT8] = "int8",           [HD_DATA_UINT8] = "uint8",
    [HD_DATA_INT16] = "int16",         [HD_DATA_UINT16] = "uint16",
    [HD_DATA_INT32] = "int32",         [HD_DATA_UINT32] = "uint32",
    [HD_DATA_INT64] = "int64",         [HD_DATA_UINT64] = "uint64",
    [HD_DATA_FLOAT16] = "float16",     [HD_DATA_FLOAT] = "float",
    [HD_DATA_DOUBLE] = "double",       [HD_DATA_POINTER] = "pointer",
    [HD_DATA_REFERENCE] = "reference", [HD_DATA_ARRAY] = "array",
    [HD_DATA_VECTOR] = "vector",       [HD_DATA_STRUCT] = "struct",
    [HD_DATA_FUNCTION] = "function",   NULL,
};

const char *hd_lua_push_struct_name(lua_State *L, const char *type_name)
{
    luaL_Buffer name;
    luaL_buffinit(L, &name);
    for (const char *space; (space = strchr(type_name, ' ')); type_name = space + 1) {
        size_t size = (size_t)(space + 1 - type_name);
        if (strncmp(type_name, "const ", size) != 0 && strncmp(type_name, "uniform ", size) != 0 &&
            strncmp(type_name, "struct ", size) != 0)
            luaL_addlstring(&name, type_name, size);
    }
    luaL_addstring(&name, type_name);
    luaL_pushresult(&name);
    return lua_tostring(L, -1);
}

static void append(lua_State *L, int list)
{
    lua_rawseti(L, list, (lua_Integer)lua_rawlen(L, list) + 1);
}

static Types begin_types(lua_State *L)
{
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    int top = lua_gettop(L);
    for (int i = 0; i < 3; i++)
        lua_newtable(L);
    return (Types){top + 1, top + 2, top + 3};
}

static void push_table_of(lua_State *L, Types types, const HdDataType *type)
{
    if (lua_rawgetp(L, types.tables, type) != LUA_TNIL)
        return;
    lua_pop(L, 1);
    lua_pushlightuserdata(L, (void *)type);
    append(L, types.pending);
    lua_newtable(L);
    lua_pushvalue(L, -1);
    lua_rawsetp(L, types.tables, type);
}

static void set_type(lua_State *L, Types types, const char *field, const HdDataType *type)
{
    push_table_of(L, types, type);
    lua_setfield(L, -2, field);
}

/* Adds { name, type } to the list on top of the stack, and leaves it above that. */
static void push_named(lua_State *L, Types types, const char *name, const HdDataType *type)
{
    lua_newtable(L);
    set_string(L, "name", name);
    set_type(L, types, "type", type);
    lua_pushvalue(L, -1);
    append(L, -3);
}

static void fill_struct(lua_State *L, Types types, const HdDataType *type)
{
    lua_newtable(L);
    for (size_t i = 0; i < type->count; i++) {
        push_named(L, types, type->members[i].name, type->members[i].type);
        set_integer(L, "offset", type->members[i].offset);
        lua_pop(L, 1);
    }
    lua_setfield(L, -2, "members");

    const char *name = hd_lua_push_struct_name(L, type->name);
    if (lua_getfield(L, types.structs, name) == LUA_TNIL || !type->is_const) {
        lua_pushvalue(L, -3);
        lua_setfield(L, types.structs, name);
    }
    lua_pop(L, 2);
}

static void fill_type(lua_State *L, Types types, const HdDataType *type)
{
    push_table_of(L, types, type);
    set_string(L, "kind", hd_lua_kind_names[type->kind]);
    set_string(L, "name", type->name);
    set_boolean(L, "is_const", type->is_const);
    set_boolean(L, "is_varying", type->is_varying);
    set_integer(L, "size", type->size);
    set_integer(L, "alignment", type->alignment);
    if (type->element)
        set_type(L, types, "element", type->element);
    if (type->kind == HD_DATA_ARRAY || type->kind == HD_DATA_VECTOR)
        set_integer(L, "count", type->count);
    if (type->members)
        fill_struct(L, types, type);
    lua_pop(L, 1);
}

/* Leaves only the value that was on top of the stack. */
static void end_types(lua_State *L, Types types)
{
    for (lua_Integer i = 1; lua_rawgeti(L, types.pending, i) != LUA_TNIL; i++) {
        fill_type(L, types, lua_touserdata(L, -1));
        lua_pop(L, 1);
    }
    lua_copy(L, -2, types.tables);
    lua_settop(L, types.tables);
}

void hd_lua_push_type(lua_State *L, const HdDataType *type)
{
    Types types = begin_types(L);
    push_table_of(L, types, type);
    end_types(L, types);
}

/* A list that has each export under its name too. */
static void push_exports(lua_State *L, Types types, const HdProgram *program)
{
    size_t count;
    const HdExport *exports = hd_program_exports(program, &count);
    lua_newtable(L);
    for (size_t i = 0; i < count; i++) {
        lua_newtable(L);
        set_string(L, "name", exports[i].name);
        set_type(L, types, "result", exports[i].result);
        lua_newtable(L);
        for (size_t j = 0; j < exports[i].parameter_count; j++) {
            push_named(L, types, exports[i].parameters[j].name, exports[i].parameters[j].type);
            lua_pop(L, 1);
        }
        lua_setfield(L, -2, "parameters");
        lua_pushvalue(L, -1);
        lua_setfield(L, -3, exports[i].name);
        append(L, -2);
    }
}

void hd_lua_push_reflection(lua_State *L, const HdProgram *program)
{
    Types types = begin_types(L);
    lua_newtable(L);
    push_exports(L, types, program);
    lua_setfield(L, -2, "exports");
    lua_pushvalue(L, types.structs);
    lua_setfield(L, -2, "structs");

    size_t count;
    const char *const *keys = hd_program_reflect_keys(program, &count);
    lua_newtable(L);
    for (size_t i = 0; i < count; i++) {
        lua_pushstring(L, keys[i]);
        append(L, -2);
    }
    lua_setfield(L, -2, "reflect_keys");

    const HdFile *files = hd_program_files(program, &count);
    lua_newtable(L);
    for (size_t i = 0; i < count; i++) {
        lua_newtable(L);
        set_string(L, "path", files[i].path);
        set_boolean(L, "is_missing", files[i].is_missing);
        append(L, -2);
    }
    lua_setfield(L, -2, "files");
    end_types(L, types);
}
