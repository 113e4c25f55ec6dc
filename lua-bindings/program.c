/* Loaded programs, and checked calls of their exports. A call that succeeds allocates nothing, so
 * no finalizer can close the program under it. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "lua-bindings/binding.h"

static const char program_class[] = "heddle.program";

/* An export is a closure over these. The name outlives the program. */
enum { PROGRAM_UPVALUE = 1, EXPORT_UPVALUE, NAME_UPVALUE };

/* Formats before it touches Lua, because the strings belong to the program. */
__attribute__((format(printf, 2, 3))) static int fail(lua_State *L, const char *format, ...)
{
    char message[2 * HD_LUA_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    return luaL_error(L, "%s", message);
}

__attribute__((format(printf, 2, 3))) static bool refuse(char reason[HD_LUA_MESSAGE_SIZE],
                                                         const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(reason, HD_LUA_MESSAGE_SIZE, format, arguments);
    va_end(arguments);
    return false;
}

bool hd_lua_is_address(const HdDataType *type)
{
    return type->kind == HD_DATA_POINTER || type->kind == HD_DATA_REFERENCE;
}

static bool buffer_fits(const HdLuaBuffer *buffer, const HdDataType *pointer,
                        char reason[HD_LUA_MESSAGE_SIZE])
{
    const HdDataType *leaf = pointer->element;
    while (leaf->kind == HD_DATA_ARRAY || leaf->kind == HD_DATA_VECTOR)
        leaf = leaf->element;
    bool takes_any_type = leaf->kind == HD_DATA_STRUCT || leaf->kind == HD_DATA_VOID;
    if (!takes_any_type && leaf->kind != buffer->kind) {
        const char *wanted = hd_lua_kind_name(leaf->kind);
        return wanted ? refuse(reason, "expected a buffer of %s, got a buffer of %s", wanted,
                               hd_lua_kind_name(buffer->kind))
                      : refuse(reason, "expected an address, as no buffer holds '%s'", leaf->name);
    }
    bool is_empty_array = pointer->kind == HD_DATA_POINTER && buffer->size == 0;
    if (buffer->size < pointer->element->size && !is_empty_array)
        return refuse(reason, "expected a buffer of at least %" PRIu64 " bytes, got %zu",
                      pointer->element->size, buffer->size);
    return true;
}

static bool is_in_context(const HdGpuModule *module, const HdGpuContext *gpu)
{
    return hd_gpu_cuda_context(hd_gpu_module_context(module)) == hd_gpu_cuda_context(gpu);
}

/* `module` is NULL for a program on the CPU, here and below. */
static bool to_address(lua_State *L, int index, const HdGpuModule *module, const HdDataType *type,
                       HdValue *value, char reason[HD_LUA_MESSAGE_SIZE])
{
    const HdLuaBuffer *buffer = hd_lua_test_buffer(L, index);
    const HdLuaDeviceBuffer *remote = buffer ? NULL : hd_lua_test_device_buffer(L, index);
    if (remote) {
        if (!remote->gpu)
            return refuse(reason, "the device buffer is closed");
        if (!module)
            return refuse(reason, "a program on the CPU cannot take a device buffer");
        if (!is_in_context(module, remote->gpu))
            return refuse(reason, "the device buffer belongs to another GPU or context");
        buffer = &remote->shape;
    }
    if (buffer) {
        value->pointer = buffer->data;
        return buffer_fits(buffer, type, reason);
    }
    if (!lua_islightuserdata(L, index))
        return refuse(reason, "expected a buffer, got %s", luaL_typename(L, index));
    value->pointer = lua_touserdata(L, index);
    if (!value->pointer && type->kind == HD_DATA_REFERENCE)
        return refuse(reason, "a reference cannot be null");
    return true;
}

static bool to_argument(lua_State *L, int index, const HdGpuModule *module, const HdDataType *type,
                        HdValue *value, char reason[HD_LUA_MESSAGE_SIZE])
{
    if (hd_lua_is_address(type))
        return to_address(L, index, module, type, value, reason);
    if (!hd_lua_kind_name(type->kind))
        return refuse(reason, "it passes a struct or a short vector by value");
    if (hd_lua_to_scalar(L, index, type->kind, value))
        return true;
    hd_lua_explain_scalar(L, index, type->kind, reason);
    return false;
}

/* The index of an export's upvalue, where the first is at `upvalues`. */
static int upvalue_at(int upvalues, int number)
{
    return upvalues - (number - 1);
}

/* The arguments run from `first` to the top of the stack. `queue` may be NULL. */
static int call(lua_State *L, int upvalues, int first, const HdLuaQueue *queue)
{
    HdProgram *const *program =
        (HdProgram **)lua_touserdata(L, upvalue_at(upvalues, PROGRAM_UPVALUE));
    if (!*program)
        return fail(L, "cannot call '%s': its program is closed",
                    lua_tostring(L, upvalue_at(upvalues, NAME_UPVALUE)));
    const HdExport *export = lua_touserdata(L, upvalue_at(upvalues, EXPORT_UPVALUE));
    const HdGpuModule *module = hd_program_gpu_module(*program);
    if (queue && !(module && is_in_context(module, queue->gpu)))
        return fail(L, "cannot launch '%s': its program is not on the stream's GPU", export->name);
    if (!module && !export->call)
        return fail(L,
                    "cannot call '%s' from Lua: it passes a struct or a short vector by value, "
                    "or something else that Lua has no value for",
                    export->name);
    if (export->result->kind == HD_DATA_STRUCT || export->result->kind == HD_DATA_VECTOR)
        return fail(L, "cannot call '%s' from Lua: it returns a struct by value", export->name);
    if (export->parameter_count > HD_LUA_MAX_ARGUMENTS)
        return fail(L, "cannot call '%s' from Lua: it has more than %d parameters", export->name,
                    HD_LUA_MAX_ARGUMENTS);
    int count = lua_gettop(L) - first + 1, wanted = (int)export->parameter_count;
    if (count != wanted)
        return fail(L, "'%s' takes %d argument%s, got %d", export->name, wanted,
                    wanted == 1 ? "" : "s", count);

    HdValue arguments[HD_LUA_MAX_ARGUMENTS], result;
    char reason[HD_LUA_MESSAGE_SIZE];
    for (int i = 0; i < count; i++) {
        const HdParameter *parameter = &export->parameters[i];
        if (!to_argument(L, first + i, module, parameter->type, &arguments[i], reason))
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
    if (hd_program_fault(*program))
        return fail(L, "call of '%s' failed: %s", export->name, hd_program_fault(*program));

    if (export->result->kind == HD_DATA_VOID)
        return 0;
    if (hd_lua_is_address(export->result))
        lua_pushlightuserdata(L, result.pointer);
    else
        hd_lua_push_scalar(L, export->result->kind, result);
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
    lua_getupvalue(L, index, PROGRAM_UPVALUE);
    lua_getupvalue(L, index, EXPORT_UPVALUE);
    *program = *(HdProgram **)lua_touserdata(L, -2);
    const HdExport *export = lua_touserdata(L, -1);
    lua_pop(L, 2);
    return export;
}

int hd_lua_launch_export(lua_State *L, const HdLuaQueue *queue)
{
    enum { EXPORT = 2 };
    luaL_argexpected(L, lua_tocfunction(L, EXPORT) == call_export, EXPORT, "export");
    /* Its upvalues go under the arguments, last first, as their pseudo-indices run. */
    for (int number = NAME_UPVALUE; number >= PROGRAM_UPVALUE; number--)
        lua_getupvalue(L, EXPORT, number);
    lua_rotate(L, EXPORT + 1, NAME_UPVALUE);
    return call(L, EXPORT + NAME_UPVALUE, EXPORT + NAME_UPVALUE + 1, queue);
}

HdProgram **hd_lua_push_empty_program(lua_State *L)
{
    HdProgram **program = (HdProgram **)lua_newuserdatauv(L, sizeof *program, 0);
    *program = NULL;
    luaL_setmetatable(L, program_class);
    return program;
}

int hd_lua_return_program(lua_State *L)
{
    int handle = lua_gettop(L);
    if (!*(HdProgram **)lua_touserdata(L, handle))
        return 0;
    size_t count;
    const HdExport *exports = hd_program_exports(*(HdProgram **)lua_touserdata(L, handle), &count);
    lua_newtable(L);
    for (size_t i = 0; i < count; i++) {
        lua_pushvalue(L, handle);
        lua_pushlightuserdata(L, (void *)&exports[i]);
        lua_pushstring(L, exports[i].name);
        lua_pushcclosure(L, call_export, NAME_UPVALUE);
        lua_setfield(L, -2, exports[i].name);
    }
    return 2;
}

static int program_close(lua_State *L)
{
    HdProgram **program = (HdProgram **)luaL_checkudata(L, 1, program_class);
    hd_program_release(*program);
    *program = NULL;
    return 0;
}

void hd_lua_open_programs(lua_State *L)
{
    static const luaL_Reg methods[] = {
        {"close", program_close},
        {"__gc", program_close},
        {NULL, NULL},
    };
    hd_lua_define_class(L, program_class, methods);
    lua_pushlightuserdata(L, NULL);
    lua_setfield(L, -2, "null");
}
