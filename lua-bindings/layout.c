/* Layouts, made from the tables that describe types. A script can edit those or write its own, so
 * nothing in them is trusted. Equal layouts are kept once, however often a program is reloaded. */
#include <string.h>

#include "lua-bindings/data.h"

/* In the registry: layouts by their signatures. */
static const char kept_layouts[] = "heddle.layouts";

enum { MOST_DEPTH = 100, MOST_ALIGNMENT = 1 << 28 };

#define SCALAR(kind, name, size) [kind] = {kind, name, size, size, 0, NULL, NULL, kind, 0}
static const HdLuaLayout scalars[] = {
    SCALAR(HD_DATA_BOOL, "bool", 1),       SCALAR(HD_DATA_INT8, "int8", 1),
    SCALAR(HD_DATA_UINT8, "uint8", 1),     SCALAR(HD_DATA_INT16, "int16", 2),
    SCALAR(HD_DATA_UINT16, "uint16", 2),   SCALAR(HD_DATA_INT32, "int32", 4),
    SCALAR(HD_DATA_UINT32, "uint32", 4),   SCALAR(HD_DATA_INT64, "int64", 8),
    SCALAR(HD_DATA_UINT64, "uint64", 8),   SCALAR(HD_DATA_FLOAT16, "float16", 2),
    SCALAR(HD_DATA_FLOAT, "float", 4),     SCALAR(HD_DATA_DOUBLE, "double", 8),
    SCALAR(HD_DATA_POINTER, "pointer", 8),
};

typedef struct Builder {
    lua_State *L;
    int built; /* the stack index of the layouts so far, by their types' tables */
    unsigned depth;
    char *reason;
} Builder;

bool hd_lua_same_layout(const HdLuaLayout *a, const HdLuaLayout *b)
{
    return a->fingerprint == b->fingerprint && a->size == b->size;
}

/* HD_DATA_VOID if no kind has that name. */
static HdDataKind find_kind(const char *name)
{
    for (HdDataKind kind = HD_DATA_BOOL; kind <= HD_DATA_STRUCT; kind++)
        if (!strcmp(hd_lua_kind_names[kind], name))
            return kind;
    return !strcmp(name, "int")    ? HD_DATA_INT32
           : !strcmp(name, "uint") ? HD_DATA_UINT32
                                   : HD_DATA_VOID;
}

/* Raw, so that no script runs. The value is nil if there is no table. */
static int push_field(lua_State *L, int table, const char *field)
{
    if (!lua_istable(L, table)) {
        lua_pushnil(L);
        return LUA_TNIL;
    }
    lua_pushstring(L, field);
    return lua_rawget(L, table);
}

/* It stays on the stack. "" if it is no string. */
static const char *string_field(lua_State *L, int table, const char *field)
{
    return push_field(L, table, field) == LUA_TSTRING ? lua_tostring(L, -1) : "";
}

/* SIZE_MAX if it is no size. */
static size_t size_field(lua_State *L, int table, const char *field)
{
    push_field(L, table, field);
    lua_Integer size = lua_isinteger(L, -1) ? lua_tointeger(L, -1) : -1;
    lua_pop(L, 1);
    return size >= 0 && size <= PTRDIFF_MAX / 2 ? (size_t)size : SIZE_MAX;
}

static const HdLuaLayout *refuse(const Builder *builder, const char *name, const char *fault)
{
    hd_lua_refuse(builder->reason, "type '%s' %s", name, fault);
    return NULL;
}

/* FNV-1a. */
static void mix(uint64_t *hash, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        *hash = (*hash ^ ((const uint8_t *)bytes)[i]) * UINT64_C(0x100000001b3);
}

static uint64_t fingerprint_of(const HdLuaLayout *layout)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    const uint64_t own[] = {layout->kind, layout->size, layout->count,
                            layout->element ? layout->element->fingerprint : 0};
    mix(&hash, own, sizeof own);
    for (size_t i = 0; layout->fields && i < layout->count; i++) {
        const HdLuaField *field = &layout->fields[i];
        mix(&hash, field->name, field->name_size);
        mix(&hash, (uint64_t[]){field->offset, field->layout->fingerprint}, 2 * sizeof(uint64_t));
    }
    return hash;
}

static unsigned depth_of(const HdLuaLayout *layout)
{
    unsigned depth = layout->element ? layout->element->depth : 0;
    for (size_t i = 0; layout->fields && i < layout->count; i++)
        if (layout->fields[i].layout->depth > depth)
            depth = layout->fields[i].layout->depth;
    return depth + 1;
}

/* Takes the value on top of the stack, which holds the layout's strings and fields. */
static const HdLuaLayout *keep(const Builder *builder, HdLuaLayout layout)
{
    lua_State *L = builder->L;
    /* A part that was built earlier adds its depth with no recursion here. */
    layout.depth = depth_of(&layout);
    if (layout.depth > MOST_DEPTH)
        return refuse(builder, layout.name, "is nested too deeply");
    layout.fingerprint = fingerprint_of(&layout);
    luaL_getsubtable(L, LUA_REGISTRYINDEX, kept_layouts);
    const char *signature =
        lua_pushfstring(L, "%s %I %I %I", layout.name, (lua_Integer)layout.size,
                        (lua_Integer)layout.alignment, (lua_Integer)layout.fingerprint);
    /* This comes first, since a finalizer that it runs may keep the same layout. */
    HdLuaLayout *kept = lua_newuserdatauv(L, sizeof *kept, 1);
    if (lua_getfield(L, -3, signature) != LUA_TNIL)
        return lua_touserdata(L, -1);
    *kept = layout;
    lua_copy(L, -5, -1);
    lua_setiuservalue(L, -2, 1);
    lua_rawset(L, -3);
    return kept;
}

static const HdLuaLayout *build(Builder *builder, int type);

static const HdLuaLayout *build_part(Builder *builder, int table, const char *field)
{
    push_field(builder->L, table, field);
    return build(builder, lua_gettop(builder->L));
}

static const HdLuaLayout *build_sequence(Builder *builder, HdLuaLayout layout)
{
    if (!layout.element)
        return NULL;
    if (!layout.count || layout.count > layout.size / layout.element->size)
        return refuse(builder, layout.name, "has a count that does not suit its size");
    layout.name = lua_pushfstring(builder->L, layout.kind == HD_DATA_VECTOR ? "%s<%I>" : "%s[%I]",
                                  layout.element->name, (lua_Integer)layout.count);
    return keep(builder, layout);
}

static const HdLuaLayout *build_struct(Builder *builder, int type, HdLuaLayout layout)
{
    lua_State *L = builder->L;
    if (push_field(L, type, "members") != LUA_TTABLE || lua_rawlen(L, -1) > INT_MAX)
        return refuse(builder, layout.name, "has no list of members");
    int members = lua_gettop(L), held = members + 1;
    layout.count = lua_rawlen(L, members);
    lua_newtable(L);
    layout.name = hd_lua_push_struct_name(L, layout.name);
    lua_setfield(L, held, "name");
    HdLuaField *fields = lua_newuserdatauv(L, layout.count * sizeof *fields, 0);
    lua_setfield(L, held, "fields");
    size_t end = 0;
    for (size_t i = 0; i < layout.count; i++) {
        HdLuaField *field = &fields[i];
        int member = held + 1;
        lua_rawgeti(L, members, (lua_Integer)i + 1);
        field->name = string_field(L, member, "name");
        field->name_size = strlen(field->name);
        lua_rawseti(L, held, (lua_Integer)i + 1);
        field->offset = size_field(L, member, "offset");
        field->layout = build_part(builder, member, "type");
        if (!field->layout)
            return NULL;
        if (field->offset < end || field->offset > layout.size ||
            field->layout->size > layout.size - field->offset)
            return refuse(builder, layout.name, "has a member outside it, or over another");
        end = field->offset + field->layout->size;
        lua_settop(L, held);
    }
    layout.fields = fields;
    return keep(builder, layout);
}

static const HdLuaLayout *build_new(Builder *builder, int type)
{
    lua_State *L = builder->L;
    HdLuaLayout layout = {
        .kind = find_kind(string_field(L, type, "kind")),
        .name = string_field(L, type, "name"),
        .size = size_field(L, type, "size"),
        .alignment = size_field(L, type, "alignment"),
    };
    if (!layout.kind && !*layout.name) {
        hd_lua_refuse(builder->reason, "expected a type, such as \"float\", got another table");
        return NULL;
    }
    if (!layout.kind || !layout.size || layout.size == SIZE_MAX)
        return refuse(builder, layout.name, "is of no kind that has a size");
    if (!layout.alignment || layout.alignment > MOST_ALIGNMENT ||
        layout.alignment & (layout.alignment - 1))
        return refuse(builder, layout.name, "has no alignment that is a power of two");
    if (builder->depth > MOST_DEPTH)
        return refuse(builder, layout.name, "is nested too deeply");
    if (layout.kind == HD_DATA_STRUCT)
        return build_struct(builder, type, layout);
    if (layout.kind == HD_DATA_ARRAY || layout.kind == HD_DATA_VECTOR) {
        layout.count = size_field(L, type, "count");
        layout.element = build_part(builder, type, "element");
        return build_sequence(builder, layout);
    }
    layout.element = &scalars[layout.kind == HD_DATA_REFERENCE ? HD_DATA_POINTER : layout.kind];
    if (layout.size == layout.element->size)
        return layout.element;
    layout.kind = HD_DATA_ARRAY;
    layout.count = layout.size / layout.element->size;
    return build_sequence(builder, layout);
}

static const HdLuaLayout *build(Builder *builder, int type)
{
    lua_State *L = builder->L;
    if (!lua_istable(L, type)) {
        hd_lua_refuse(builder->reason, "expected a type, got %s", luaL_typename(L, type));
        return NULL;
    }
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    int top = lua_gettop(L);
    lua_pushvalue(L, type);
    lua_rawget(L, builder->built);
    const HdLuaLayout *layout = lua_touserdata(L, -1);
    if (!layout) {
        builder->depth++;
        layout = build_new(builder, type);
        builder->depth--;
        lua_pushvalue(L, type);
        lua_pushlightuserdata(L, (void *)layout);
        lua_rawset(L, builder->built);
    }
    lua_settop(L, top);
    return layout;
}

const HdLuaLayout *hd_lua_to_layout(lua_State *L, int index, char reason[HD_LUA_MESSAGE_SIZE])
{
    index = lua_absindex(L, index);
    lua_newtable(L);
    Builder builder = {.L = L, .built = lua_gettop(L)};
    builder.reason = reason;
    const HdLuaLayout *layout = build(&builder, index);
    lua_pop(L, 1);
    return layout;
}

const HdLuaLayout *hd_lua_check_layout(lua_State *L, int index)
{
    if (lua_istable(L, index)) {
        char reason[HD_LUA_MESSAGE_SIZE];
        const HdLuaLayout *layout = hd_lua_to_layout(L, index, reason);
        luaL_argcheck(L, layout, index, reason);
        return layout;
    }
    const char *name = luaL_checkstring(L, index);
    HdDataKind kind = find_kind(name);
    if (hd_lua_is_scalar(kind))
        return &scalars[kind];
    luaL_error(L,
               "unknown buffer type '%s'; the types are bool, int8 to int64, uint8 to uint64, "
               "int, uint, float16, float and double, pointer, and those of a reflection",
               name);
    return NULL;
}

const HdLuaField *hd_lua_find_field(lua_State *L, int index, const HdLuaLayout *layout)
{
    if (lua_type(L, index) != LUA_TSTRING)
        return NULL;
    size_t size;
    const char *name = lua_tolstring(L, index, &size);
    const HdLuaField *end = layout->fields + layout->count;
    /* Lua keeps one copy of a short string, so this nearly always finds it. */
    for (const HdLuaField *field = layout->fields; field < end; field++)
        if (field->name == name)
            return field;
    for (const HdLuaField *field = layout->fields; field < end; field++)
        if (field->name_size == size && !memcmp(field->name, name, size))
            return field;
    return NULL;
}
