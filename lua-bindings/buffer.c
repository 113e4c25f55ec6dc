/* Buffers: typed arrays that scripts pass to kernels. The elements live in the userdata, so the
 * collector sees their true size and there is nothing to close. A slice, or a struct or an array
 * inside a buffer, points into it and keeps it alive. */
#include <string.h>

#include "lua-bindings/binding.h"

/* Every method closes over the two metatables, which is quicker than finding them by name. */
#define BUFFER_METATABLE lua_upvalueindex(1)
#define STRUCT_METATABLE lua_upvalueindex(2)

HdLuaBuffer *hd_lua_test_buffer(lua_State *L, int index)
{
    HdLuaBuffer *buffer = luaL_testudata(L, index, HD_LUA_BUFFER_CLASS);
    return buffer ? buffer : luaL_testudata(L, index, HD_LUA_STRUCT_CLASS);
}

static const HdLuaBuffer *check_self(lua_State *L, int metatable)
{
    if (!lua_getmetatable(L, 1) || !lua_rawequal(L, -1, metatable))
        luaL_typeerror(L, 1,
                       metatable == BUFFER_METATABLE ? HD_LUA_BUFFER_CLASS : HD_LUA_STRUCT_CLASS);
    lua_pop(L, 1);
    return lua_touserdata(L, 1);
}

/* ---- Making them ---- */

void *hd_lua_check_foreign(lua_State *L, int index)
{
    if (lua_islightuserdata(L, index))
        return lua_touserdata(L, index);
    luaL_argexpected(L, lua_isinteger(L, index), index, "light userdata or integer");
    return (void *)(intptr_t)lua_tointeger(L, index); // NOLINT(performance-no-int-to-ptr)
}

/* `index` is the argument that gave the length. */
static HdLuaBuffer shape_of(lua_State *L, const HdLuaLayout *element, lua_Integer length, int index)
{
    luaL_argcheck(L, length >= 0, index, "the length is negative");
    luaL_argcheck(L, (size_t)length <= PTRDIFF_MAX / 16 / element->size, index,
                  "the length is too large");
    return (HdLuaBuffer){NULL, (size_t)length, (size_t)length * element->size, element};
}

HdLuaBuffer hd_lua_check_shape(lua_State *L, int type, int length)
{
    const HdLuaLayout *element = hd_lua_check_layout(L, type);
    return shape_of(L, element, luaL_checkinteger(L, length), length);
}

HdLuaBuffer hd_lua_check_view(lua_State *L, int first)
{
    HdLuaBuffer view = hd_lua_check_shape(L, first, first + 2);
    view.data = hd_lua_check_foreign(L, first + 1);
    luaL_argcheck(L, view.data || !view.size, first + 1, "the address is null");
    luaL_argcheck(L, (intptr_t)view.data >= 0, first + 1, "the address is negative");
    luaL_argcheck(L, (uintptr_t)view.data % view.element->alignment == 0, first + 1,
                  "the address is not aligned for the type");
    return view;
}

HdLuaBuffer *hd_lua_push_buffer(lua_State *L, HdLuaBuffer shape)
{
    size_t alignment = shape.element->alignment;
    alignment = alignment > HD_LUA_ALIGNMENT ? alignment : HD_LUA_ALIGNMENT;
    HdLuaBuffer *buffer = lua_newuserdatauv(L, sizeof *buffer + alignment - 1 + shape.size, 0);
    shape.data = memset(hd_lua_align(buffer + 1, alignment), 0, shape.size);
    *buffer = shape;
    luaL_setmetatable(L, HD_LUA_BUFFER_CLASS);
    return buffer;
}

/* Pushes a buffer or a struct whose memory belongs to the value at `owner`. */
static void push_borrowed(lua_State *L, HdLuaBuffer part, int metatable, int owner)
{
    *(HdLuaBuffer *)lua_newuserdatauv(L, sizeof part, 1) = part;
    lua_pushvalue(L, owner);
    lua_setiuservalue(L, -2, 1);
    lua_pushvalue(L, metatable);
    lua_setmetatable(L, -2);
}

static char *element_at(const HdLuaBuffer *buffer, size_t place)
{
    return (char *)buffer->data + place * buffer->element->size;
}

static int fail_element(lua_State *L, const HdLuaBuffer *buffer, size_t place, const char *reason)
{
    return luaL_error(L, "bad element %I for a buffer of %s: %s", (lua_Integer)place + 1,
                      buffer->element->name, reason);
}

static HdLuaBuffer *push_filled(lua_State *L, const HdLuaLayout *element, int values)
{
    HdLuaBuffer *buffer = hd_lua_push_buffer(L, shape_of(L, element, luaL_len(L, values), values));
    char reason[HD_LUA_MESSAGE_SIZE];
    for (size_t i = 0; i < buffer->length; i++) {
        lua_geti(L, values, (lua_Integer)i + 1);
        if (!hd_lua_store(L, -1, element, element_at(buffer, i), reason))
            fail_element(L, buffer, i, reason);
        lua_pop(L, 1);
    }
    return buffer;
}

HdLuaBuffer *hd_lua_push_filled_buffer(lua_State *L, int type, int values)
{
    const HdLuaLayout *element = hd_lua_check_layout(L, type);
    luaL_argexpected(L, lua_istable(L, values), values, "table or length");
    return push_filled(L, element, values);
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

/* The string at index 2, as elements that may only be read. */
static HdLuaBuffer check_bytes(lua_State *L, const HdLuaLayout *element)
{
    luaL_checktype(L, 2, LUA_TSTRING);
    size_t size;
    const char *bytes = lua_tolstring(L, 2, &size);
    luaL_argcheck(L, size % element->size == 0, 2, "not a whole number of elements");
    return (HdLuaBuffer){(void *)bytes, size / element->size, size, element};
}

static int buffer_from_bytes(lua_State *L)
{
    HdLuaBuffer bytes = check_bytes(L, hd_lua_check_layout(L, 1));
    memcpy(hd_lua_push_buffer(L, bytes)->data, bytes.data, bytes.size);
    return 1;
}

static int new_view(lua_State *L)
{
    static const char nothing;
    HdLuaBuffer view = hd_lua_check_view(L, 1);
    if (!view.data) /* even a copy of no bytes may not be given NULL */
        view.data = (void *)&nothing;
    lua_settop(L, 4);
    push_borrowed(L, view, BUFFER_METATABLE, 4);
    return 1;
}

/* ---- Ranges ---- */

/* Returns the place, from 0, that an optional argument names. It may be just past the end. */
static size_t check_first(lua_State *L, const HdLuaBuffer *buffer, int index)
{
    lua_Integer first = luaL_optinteger(L, index, 1);
    luaL_argcheck(L, first >= 1 && (size_t)first - 1 <= buffer->length, index,
                  "it starts outside the buffer");
    return (size_t)first - 1;
}

/* The part of a buffer that a method's optional `first` and `count` give. */
static HdLuaBuffer check_range(lua_State *L)
{
    const HdLuaBuffer *buffer = check_self(L, BUFFER_METATABLE);
    size_t first = check_first(L, buffer, 2), rest = buffer->length - first;
    HdLuaBuffer range = shape_of(L, buffer->element, luaL_optinteger(L, 3, (lua_Integer)rest), 3);
    luaL_argcheck(L, range.length <= rest, 3, "it ends outside the buffer");
    range.data = element_at(buffer, first);
    return range;
}

static int buffer_slice(lua_State *L)
{
    HdLuaBuffer range = check_range(L);
    /* A slice of a slice holds the first owner, so that a loop of them builds no chain. */
    if (lua_getiuservalue(L, 1, 1) == LUA_TNONE)
        lua_copy(L, 1, -1);
    push_borrowed(L, range, BUFFER_METATABLE, lua_gettop(L));
    return 1;
}

static int buffer_tobytes(lua_State *L)
{
    HdLuaBuffer range = check_range(L);
    lua_pushlstring(L, range.data, range.size);
    return 1;
}

static int buffer_totable(lua_State *L)
{
    HdLuaBuffer range = check_range(L);
    HdLuaLayout array = {.kind = HD_DATA_ARRAY,
                         .name = "the buffer",
                         .count = range.length,
                         .element = range.element};
    hd_lua_push_copy(L, &array, range.data);
    return 1;
}

static int any_to_table(lua_State *L)
{
    const HdLuaBuffer *one = luaL_testudata(L, 1, HD_LUA_STRUCT_CLASS);
    if (!one)
        return buffer_totable(L);
    hd_lua_push_copy(L, one->element, one->data);
    return 1;
}

static HdLuaBuffer check_source(lua_State *L, const HdLuaLayout *element)
{
    if (lua_type(L, 2) == LUA_TSTRING)
        return check_bytes(L, element);
    const HdLuaBuffer *source =
        lua_istable(L, 2) ? push_filled(L, element, 2) : hd_lua_test_buffer(L, 2);
    luaL_argexpected(L, source, 2, "buffer, string or table");
    luaL_argcheck(L, hd_lua_same_layout(source->element, element), 2,
                  lua_pushfstring(L, "its %s is not laid out as this buffer's %s",
                                  source->element->name, element->name));
    return *source;
}

static int buffer_write(lua_State *L)
{
    const HdLuaBuffer *buffer = check_self(L, BUFFER_METATABLE);
    size_t first = check_first(L, buffer, 3);
    HdLuaBuffer source = check_source(L, buffer->element);
    luaL_argcheck(L, source.length <= buffer->length - first, 2, "it ends outside the buffer");
    memmove(element_at(buffer, first), source.data, source.size);
    return 0;
}

/* ---- Elements and fields ---- */

/* Pushes a part of argument 1: a scalar's value, or else something that refers to it. */
static int push_part(lua_State *L, const HdLuaLayout *layout, void *address)
{
    const HdLuaLayout *element = layout->element;
    if (hd_lua_is_scalar(layout->kind))
        hd_lua_push_copy(L, layout, address);
    else if (element)
        push_borrowed(L,
                      (HdLuaBuffer){address, layout->count, layout->count * element->size, element},
                      BUFFER_METATABLE, 1);
    else
        push_borrowed(L, (HdLuaBuffer){address, 1, layout->size, layout}, STRUCT_METATABLE, 1);
    return 1;
}

/* Stores argument 3. An aggregate is put together aside: the value may refer to what it replaces,
 * and a fault must leave that as it was. */
static bool assign(lua_State *L, const HdLuaLayout *layout, void *address,
                   char reason[HD_LUA_MESSAGE_SIZE])
{
    if (hd_lua_is_scalar(layout->kind))
        return hd_lua_store(L, 3, layout, address, reason);
    lua_settop(L, 3);
    char small[256];
    void *aside = layout->size <= sizeof small ? small : lua_newuserdatauv(L, layout->size, 0);
    if (!hd_lua_store(L, 3, layout, memset(aside, 0, layout->size), reason))
        return false;
    memcpy(address, aside, layout->size);
    return true;
}

/* Returns the place, from 0, that argument 2 names. `type` is that argument's. */
static size_t check_index(lua_State *L, const HdLuaBuffer *buffer, int type)
{
    lua_Integer index = type == LUA_TNUMBER ? lua_tointeger(L, 2) : 0;
    if (index < 1 || (size_t)index > buffer->length)
        luaL_error(L, "index %s is outside a buffer of length %I", luaL_tolstring(L, 2, NULL),
                   (lua_Integer)buffer->length);
    return (size_t)index - 1;
}

static int buffer_index(lua_State *L)
{
    const HdLuaBuffer *buffer = check_self(L, BUFFER_METATABLE);
    int type = lua_type(L, 2);
    if (type != LUA_TSTRING)
        return push_part(L, buffer->element, element_at(buffer, check_index(L, buffer, type)));
    const char *field = lua_tostring(L, 2);
    if (!strcmp(field, "type"))
        lua_pushstring(L, buffer->element->name);
    else if (!strcmp(field, "address"))
        lua_pushlightuserdata(L, buffer->data);
    else if (luaL_getmetafield(L, 1, field) == LUA_TNIL)
        return luaL_error(L, "a buffer has no field '%s'", field);
    return 1;
}

static int buffer_newindex(lua_State *L)
{
    const HdLuaBuffer *buffer = check_self(L, BUFFER_METATABLE);
    size_t place = check_index(L, buffer, lua_type(L, 2));
    char reason[HD_LUA_MESSAGE_SIZE];
    return assign(L, buffer->element, element_at(buffer, place), reason)
               ? 0
               : fail_element(L, buffer, place, reason);
}

static int buffer_length(lua_State *L)
{
    lua_pushinteger(L, (lua_Integer)check_self(L, BUFFER_METATABLE)->length);
    return 1;
}

static int buffer_next(lua_State *L)
{
    const HdLuaBuffer *buffer = check_self(L, BUFFER_METATABLE);
    size_t done = (size_t)luaL_optinteger(L, 2, 0);
    if (done >= buffer->length)
        return 0;
    lua_pushinteger(L, (lua_Integer)done + 1);
    return 1 + push_part(L, buffer->element, element_at(buffer, done));
}

static int return_iterator(lua_State *L, lua_CFunction next)
{
    lua_pushvalue(L, BUFFER_METATABLE);
    lua_pushvalue(L, STRUCT_METATABLE);
    lua_pushcclosure(L, next, 2);
    lua_pushvalue(L, 1);
    return 2;
}

static int buffer_pairs(lua_State *L)
{
    return return_iterator(L, buffer_next);
}

static int buffer_tostring(lua_State *L)
{
    const HdLuaBuffer *buffer = check_self(L, BUFFER_METATABLE);
    lua_pushfstring(L, HD_LUA_BUFFER_CLASS ": %s[%I]", buffer->element->name,
                    (lua_Integer)buffer->length);
    return 1;
}

/* The field that argument 2 names. */
static const HdLuaField *check_field(lua_State *L, const HdLuaBuffer *one)
{
    const HdLuaField *field = hd_lua_find_field(L, 2, one->element);
    if (!field)
        luaL_error(L, "%s has no field '%s'", one->element->name, luaL_tolstring(L, 2, NULL));
    return field;
}

static int struct_index(lua_State *L)
{
    const HdLuaBuffer *one = check_self(L, STRUCT_METATABLE);
    const HdLuaField *field = check_field(L, one);
    return push_part(L, field->layout, (char *)one->data + field->offset);
}

static int struct_newindex(lua_State *L)
{
    const HdLuaBuffer *one = check_self(L, STRUCT_METATABLE);
    const HdLuaField *field = check_field(L, one);
    char reason[HD_LUA_MESSAGE_SIZE];
    if (!assign(L, field->layout, (char *)one->data + field->offset, reason))
        luaL_error(L, "bad field '%s' for %s: %s", field->name, one->element->name, reason);
    return 0;
}

static int struct_next(lua_State *L)
{
    const HdLuaBuffer *one = check_self(L, STRUCT_METATABLE);
    const HdLuaField *fields = one->element->fields;
    const HdLuaField *field = lua_isnoneornil(L, 2) ? fields : check_field(L, one) + 1;
    if (field == fields + one->element->count)
        return 0;
    lua_pushstring(L, field->name);
    return 1 + push_part(L, field->layout, (char *)one->data + field->offset);
}

static int struct_pairs(lua_State *L)
{
    return return_iterator(L, struct_next);
}

static int struct_tostring(lua_State *L)
{
    lua_pushfstring(L, HD_LUA_STRUCT_CLASS ": %s", check_self(L, STRUCT_METATABLE)->element->name);
    return 1;
}

/* Adds them to the table on top of the stack, which it pops. */
static void add_closures(lua_State *L, const luaL_Reg *functions)
{
    luaL_getmetatable(L, HD_LUA_BUFFER_CLASS);
    luaL_getmetatable(L, HD_LUA_STRUCT_CLASS);
    luaL_setfuncs(L, functions, 2);
    lua_pop(L, 1);
}

void hd_lua_open_buffers(lua_State *L)
{
    static const luaL_Reg none[] = {{NULL, NULL}};
    static const luaL_Reg buffer_methods[] = {
        {"tobytes", buffer_tobytes},     {"totable", buffer_totable},
        {"slice", buffer_slice},         {"write", buffer_write},
        {"__index", buffer_index},       {"__newindex", buffer_newindex},
        {"__len", buffer_length},        {"__pairs", buffer_pairs},
        {"__tostring", buffer_tostring}, {NULL, NULL},
    };
    static const luaL_Reg struct_methods[] = {
        {"__index", struct_index},
        {"__newindex", struct_newindex},
        {"__pairs", struct_pairs},
        {"__tostring", struct_tostring},
        {NULL, NULL},
    };
    static const luaL_Reg functions[] = {
        {"buffer", new_buffer}, {"frombytes", buffer_from_bytes},
        {"view", new_view},     {"totable", any_to_table},
        {NULL, NULL},
    };
    hd_lua_define_class(L, HD_LUA_BUFFER_CLASS, none);
    hd_lua_define_class(L, HD_LUA_STRUCT_CLASS, none);
    luaL_getmetatable(L, HD_LUA_BUFFER_CLASS);
    add_closures(L, buffer_methods);
    luaL_getmetatable(L, HD_LUA_STRUCT_CLASS);
    add_closures(L, struct_methods);
    lua_pushvalue(L, -1);
    add_closures(L, functions);
}
