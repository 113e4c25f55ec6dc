/* Checked calls of exports. From the test that a program is open until its code returns, a call
 * allocates nothing, so no finalizer can close the program under it. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "lua-bindings/binding.h"

/* Structs passed by value are copied to the C stack, whose size is the host's business. */
enum { MOST_BY_VALUE = 64 << 10, SMALL_SCRATCH = 512 };

/* What a parameter or the result needs, worked out once. */
typedef struct Passing {
    HdDataKind kind;
    /* Of what is pointed at: the kind that its arrays and vectors come down to, its size, and the
     * bits of its address that are zero. */
    HdDataKind leaf;
    size_t size, misalignment;
    /* Of the struct or short vector that is passed, or pointed at. NULL if there is none. */
    const HdLuaLayout *layout;
    size_t offset; /* in the scratch, of one that is passed by value */
} Passing;

/* An export is a closure over this. Its user values are the program's handle, and its own name,
 * which outlives the program. */
typedef struct Callable {
    HdProgram *const *program;
    const HdExport *export;
    bool is_prepared; /* the first call sets the rest */
    int count;
    const HdGpuModule *module; /* NULL for a program on the CPU */
    const void *buffer_metatable;
    size_t scratch_size, scratch_alignment;
    Passing result, parameters[];
} Callable;

enum { PROGRAM_VALUE = 1, NAME_VALUE };

/* Formats before it touches Lua, because the strings belong to the program. */
__attribute__((format(printf, 2, 3), cold)) static int fail(lua_State *L, const char *format, ...)
{
    char message[2 * HD_LUA_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    return luaL_error(L, "%s", message);
}

/* `self` is the Callable's stack index, here and below. */
static void check_open(lua_State *L, const Callable *callable, int self)
{
    if (*callable->program)
        return;
    lua_getiuservalue(L, self, NAME_VALUE);
    fail(L, "cannot call '%s': its program is closed", lua_tostring(L, -1));
}

bool hd_lua_is_address(const HdDataType *type)
{
    return type->kind == HD_DATA_POINTER || type->kind == HD_DATA_REFERENCE;
}

static bool is_aggregate(HdDataKind kind)
{
    return kind == HD_DATA_STRUCT || kind == HD_DATA_VECTOR;
}

/* ---- The first call ---- */

static Passing passing_of(lua_State *L, const HdDataType *type, char reason[HD_LUA_MESSAGE_SIZE])
{
    Passing passing = {.kind = type->kind};
    if (hd_lua_is_address(type)) {
        type = type->element;
        passing.size = type->size;
        passing.misalignment = type->alignment ? (type->alignment - 1) % HD_LUA_ALIGNMENT : 0;
        while (type->kind == HD_DATA_ARRAY)
            type = type->element;
        passing.leaf = type->kind == HD_DATA_VECTOR ? type->element->kind : type->kind;
        if (passing.leaf == HD_DATA_STRUCT && !type->size)
            passing.leaf = HD_DATA_VOID;
    }
    if (is_aggregate(type->kind)) {
        hd_lua_push_type(L, type);
        passing.layout = hd_lua_to_layout(L, -1, reason);
        lua_pop(L, 1);
    }
    return passing;
}

static void prepare(lua_State *L, Callable *callable, int self)
{
    /* A share of its own, since this allocates. */
    HdProgram **share = hd_lua_push_empty_program(L);
    check_open(L, callable, self);
    *share = hd_program_retain(*callable->program);
    const HdExport *export = callable->export;
    callable->module = hd_program_gpu_module(*share);
    if (!callable->module && !export->call)
        fail(L, "cannot call '%s' from Lua: its IR passes something that Lua has no value for",
             export->name);
    if (export->parameter_count > HD_LUA_MAX_ARGUMENTS)
        fail(L, "cannot call '%s' from Lua: it has more than %d parameters", export->name,
             HD_LUA_MAX_ARGUMENTS);
    callable->count = (int)export->parameter_count;

    size_t size = 0, alignment = 1;
    for (int i = -1; i < callable->count; i++) {
        char reason[HD_LUA_MESSAGE_SIZE];
        Passing passing =
            passing_of(L, i < 0 ? export->result : export->parameters[i].type, reason);
        if (is_aggregate(passing.kind)) {
            const HdLuaLayout *layout = passing.layout;
            if (!layout) {
                fail(L, "cannot call '%s' from Lua: %s", export->name, reason);
                return;
            }
            alignment = layout->alignment > alignment ? layout->alignment : alignment;
            passing.offset = size + (-size & (layout->alignment - 1));
            size = passing.offset + layout->size;
            if (size > MOST_BY_VALUE)
                fail(L, "cannot call '%s' from Lua: it passes more than %d KiB by value",
                     export->name, MOST_BY_VALUE >> 10);
        }
        *(i < 0 ? &callable->result : &callable->parameters[i]) = passing;
    }
    callable->scratch_size = size;
    callable->scratch_alignment = alignment;
    luaL_getmetatable(L, HD_LUA_BUFFER_CLASS);
    callable->buffer_metatable = lua_topointer(L, -1);
    callable->is_prepared = true;
    hd_program_release(*share);
    *share = NULL;
    lua_pop(L, 2);
}

/* ---- Arguments ---- */

static bool has_type(const HdLuaLayout *element, const Passing *passing,
                     char reason[HD_LUA_MESSAGE_SIZE])
{
    const HdLuaLayout *unit = element;
    while (unit->kind == HD_DATA_ARRAY)
        unit = unit->element;
    if (passing->leaf == HD_DATA_VOID)
        return true;
    if (passing->layout && is_aggregate(unit->kind))
        return hd_lua_same_layout(unit, passing->layout) ||
               hd_lua_refuse(reason, "expected a buffer of %s, got one of %s with another layout",
                             passing->layout->name, element->name);
    while (unit->element)
        unit = unit->element;
    /* A struct may be given as plain numbers, which the script has packed. */
    if (unit->kind == passing->leaf || (passing->leaf == HD_DATA_STRUCT && !unit->fields))
        return true;
    if (passing->leaf == HD_DATA_FUNCTION)
        return hd_lua_refuse(reason, "expected an address, as no buffer holds a function");
    return hd_lua_refuse(reason, "expected a buffer of %s, got a buffer of %s",
                         hd_lua_kind_names[passing->leaf], element->name);
}

static bool buffer_fits(const HdLuaBuffer *buffer, const Passing *passing,
                        char reason[HD_LUA_MESSAGE_SIZE])
{
    if (!has_type(buffer->element, passing, reason))
        return false;
    if (passing->kind == HD_DATA_POINTER && !buffer->size)
        return true;
    if (buffer->size < passing->size)
        return hd_lua_refuse(reason, "expected a buffer of at least %zu bytes, got %zu",
                             passing->size, buffer->size);
    return !((uintptr_t)buffer->data & passing->misalignment) ||
           hd_lua_refuse(reason, "expected a buffer that is aligned to %zu bytes",
                         passing->misalignment + 1);
}

static bool is_in_context(const HdGpuModule *module, const HdGpuContext *gpu)
{
    return hd_gpu_cuda_context(hd_gpu_module_context(module)) == hd_gpu_cuda_context(gpu);
}

static const HdLuaBuffer *to_host_buffer(lua_State *L, int index, const Callable *callable)
{
    if (!lua_getmetatable(L, index))
        return NULL;
    bool is_buffer = lua_topointer(L, -1) == callable->buffer_metatable;
    lua_pop(L, 1);
    return is_buffer ? lua_touserdata(L, index) : luaL_testudata(L, index, HD_LUA_STRUCT_CLASS);
}

static bool to_address(lua_State *L, int index, const Callable *callable, const Passing *passing,
                       HdValue *value, char reason[HD_LUA_MESSAGE_SIZE])
{
    const HdLuaBuffer *buffer = to_host_buffer(L, index, callable);
    const HdLuaDeviceBuffer *remote = buffer ? NULL : hd_lua_test_device_buffer(L, index);
    if (remote) {
        if (!remote->gpu)
            return hd_lua_refuse(reason, "the device buffer is closed");
        if (!callable->module)
            return hd_lua_refuse(reason, "a program on the CPU cannot take a device buffer");
        if (!is_in_context(callable->module, remote->gpu))
            return hd_lua_refuse(reason, "the device buffer belongs to another GPU or context");
        buffer = &remote->shape;
    }
    if (buffer) {
        value->pointer = buffer->data;
        return buffer_fits(buffer, passing, reason);
    }
    if (!lua_islightuserdata(L, index))
        return hd_lua_refuse(reason, "expected a buffer, got %s", luaL_typename(L, index));
    value->pointer = lua_touserdata(L, index);
    if (!value->pointer && passing->kind == HD_DATA_REFERENCE)
        return hd_lua_refuse(reason, "a reference cannot be null");
    return true;
}

static bool to_argument(lua_State *L, int index, const Callable *callable, const Passing *passing,
                        char *scratch, HdValue *value, char reason[HD_LUA_MESSAGE_SIZE])
{
    if (passing->kind < HD_DATA_POINTER)
        return hd_lua_to_scalar(L, index, passing->kind, value, reason);
    if (!is_aggregate(passing->kind))
        return to_address(L, index, callable, passing, value, reason);
    value->pointer = scratch + passing->offset;
    return hd_lua_store(L, index, passing->layout, value->pointer, reason);
}

/* ---- Calls ---- */

/* Zeroed room for what is passed by value. */
static char *make_scratch(lua_State *L, const Callable *callable, char small[SMALL_SCRATCH])
{
    size_t size = callable->scratch_size + callable->scratch_alignment;
    char *room = size <= SMALL_SCRATCH ? small : lua_newuserdatauv(L, size, 0);
    return memset(hd_lua_align(room, callable->scratch_alignment), 0, callable->scratch_size);
}

/* The arguments run from `first` to the top of the stack. `queue` may be NULL. */
static int call(lua_State *L, int self, int first, const HdLuaQueue *queue)
{
    Callable *callable = lua_touserdata(L, self);
    int count = lua_gettop(L) - first + 1;
    if (!callable->is_prepared)
        prepare(L, callable, self);
    char small[SMALL_SCRATCH], reason[HD_LUA_MESSAGE_SIZE];
    char *scratch = callable->scratch_size ? make_scratch(L, callable, small) : small;

    check_open(L, callable, self);
    const HdExport *export = callable->export;
    const HdGpuModule *module = callable->module;
    if (queue && !(module && queue->gpu && is_in_context(module, queue->gpu)))
        return fail(L, "cannot launch '%s': its program is not on the stream's GPU", export->name);
    if (count != callable->count)
        return fail(L, "'%s' takes %d argument%s, got %d", export->name, callable->count,
                    callable->count == 1 ? "" : "s", count);
    HdValue arguments[HD_LUA_MAX_ARGUMENTS], result = {.pointer = scratch};
    for (int i = 0; i < count; i++) {
        const HdParameter *parameter = &export->parameters[i];
        if (!to_argument(L, first + i, callable, &callable->parameters[i], scratch, &arguments[i],
                         reason))
            return fail(L, "bad argument #%d to '%s' (%s%s%s): %s", i + 1, export->name,
                        parameter->type->name, *parameter->name ? " " : "", parameter->name,
                        reason);
    }
    HdGpuError error;
    if (!module)
        export->call(arguments, &result);
    else if (!hd_lua_call_on_gpu(L, &(HdLuaGpuCall){module, export, queue, first, arguments},
                                 &result, &error))
        return fail(L, "call of '%s' failed: %s", export->name, error.message);
    const char *fault = hd_program_fault(*callable->program);
    if (fault)
        return fail(L, "call of '%s' failed: %s", export->name, fault);

    if (callable->result.kind == HD_DATA_VOID)
        return 0;
    if (is_aggregate(callable->result.kind)) /* the result comes first in the scratch */
        hd_lua_push_copy(L, callable->result.layout, scratch);
    else
        hd_lua_push_scalar(L, callable->result.kind, result);
    return 1;
}

static int call_export(lua_State *L)
{
    return call(L, lua_upvalueindex(1), 1, NULL);
}

const HdExport *hd_lua_test_export(lua_State *L, int index, HdProgram **program)
{
    if (lua_tocfunction(L, index) != call_export)
        return NULL;
    lua_getupvalue(L, index, 1);
    const Callable *callable = lua_touserdata(L, -1);
    lua_pop(L, 1);
    *program = *callable->program;
    return callable->export;
}

int hd_lua_call_export(lua_State *L, int index)
{
    lua_getupvalue(L, index, 1);
    lua_insert(L, 1);
    return call(L, 1, 2, NULL);
}

int hd_lua_launch_export(lua_State *L, const HdLuaQueue *queue)
{
    enum { EXPORT = 2 };
    luaL_argexpected(L, lua_tocfunction(L, EXPORT) == call_export, EXPORT, "export");
    lua_getupvalue(L, EXPORT, 1);
    lua_replace(L, EXPORT);
    return call(L, EXPORT, EXPORT + 1, queue);
}

void hd_lua_push_export(lua_State *L, int handle, const HdExport *export)
{
    Callable *callable = lua_newuserdatauv(
        L, sizeof *callable + export->parameter_count * sizeof(Passing), NAME_VALUE);
    *callable = (Callable){.program = (HdProgram **)lua_touserdata(L, handle), .export = export};
    lua_pushvalue(L, handle);
    lua_setiuservalue(L, -2, PROGRAM_VALUE);
    lua_pushstring(L, export->name);
    lua_setiuservalue(L, -2, NAME_VALUE);
    lua_pushcclosure(L, call_export, 1);
}
