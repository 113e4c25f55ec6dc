/* Calls an export on a GPU so that a script sees what it would on the CPU: each host buffer gets a
 * copy on the device for the length of the call. Nothing allocates in Lua while those exist. */
#include "lua-bindings/binding.h"

/* In the registry: the buffers that returned pointers lie in, as weak keys. */
static const char pointed_buffers[] = "heddle.pointed_buffers";

typedef struct Span {
    char *start;
    size_t size;
} Span;

/* Of the buffers that overlap in a span, so that they overlap on the device too. */
typedef struct Copy {
    Span host;
    char *allocation, *device; /* the second is aligned as the host's memory is */
    bool is_written;
} Copy;

typedef struct Call {
    HdGpuContext *gpu;
    HdGpuLaunch launch;
    const HdLuaBuffer *buffers[HD_LUA_MAX_ARGUMENTS]; /* of each argument, or NULL */
    int buffer_count;
    Copy copies[HD_LUA_MAX_ARGUMENTS];
    size_t copy_count;
} Call;

/* One past the end counts. */
static bool lies_in(const void *address, const void *start, size_t size)
{
    return (uintptr_t)address - (uintptr_t)start <= size;
}

/* The host buffer that an argument is, or the largest that it points into, or NULL. */
static const HdLuaBuffer *find_host_buffer(lua_State *L, int index)
{
    if (!lua_islightuserdata(L, index))
        return hd_lua_test_buffer(L, index);
    const HdLuaBuffer *found = NULL;
    lua_getfield(L, LUA_REGISTRYINDEX, pointed_buffers);
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
        const HdLuaBuffer *buffer = lua_touserdata(L, -2);
        if (lies_in(lua_touserdata(L, index), buffer->data, buffer->size) &&
            (!found || buffer->size > found->size))
            found = buffer;
    }
    lua_pop(L, 1);
    return found;
}

static bool points_at_const(const HdDataType *pointer)
{
    const HdDataType *type = pointer->element;
    while (!type->is_const && (type->kind == HD_DATA_ARRAY || type->kind == HD_DATA_VECTOR))
        type = type->element;
    return type->is_const;
}

static Span span_around(const Call *call, const HdLuaBuffer *buffer)
{
    Span span = {buffer->data, buffer->size};
    for (int i = 0; i < call->buffer_count; i++) {
        const HdLuaBuffer *other = call->buffers[i];
        if (!other)
            continue;
        uintptr_t start = (uintptr_t)span.start, end = start + span.size;
        uintptr_t other_start = (uintptr_t)other->data, other_end = other_start + other->size;
        if (other_start >= end || other_end <= start || (other_start >= start && other_end <= end))
            continue;
        span.start = other_start < start ? other->data : span.start;
        span.size = (other_end > end ? other_end : end) - (uintptr_t)span.start;
        i = -1; /* it may now reach one that it did not */
    }
    return span;
}

/* Returns NULL if the copy cannot be made. */
static Copy *copy_in(Call *call, Span host)
{
    for (Copy *copy = call->copies; copy < call->copies + call->copy_count; copy++)
        if (copy->host.start == host.start && copy->host.size == host.size)
            return copy;
    HdGpuError *error = call->launch.error;
    size_t skipped = (uintptr_t)host.start % HD_LUA_ALIGNMENT;
    char *allocation = hd_gpu_allocate(call->gpu, skipped + host.size, error);
    if (!allocation)
        return NULL;
    Copy *copy = &call->copies[call->copy_count++];
    *copy = (Copy){host, allocation, allocation + skipped, false};
    return hd_gpu_copy(call->gpu, copy->device, host.start, host.size, call->launch.stream, error)
               ? copy
               : NULL;
}

static bool move_arguments(lua_State *L, Call *call, const HdExport *export, int first,
                           HdValue *arguments)
{
    call->buffer_count = (int)export->parameter_count;
    for (int i = 0; i < call->buffer_count; i++)
        call->buffers[i] =
            hd_lua_is_address(export->parameters[i].type) ? find_host_buffer(L, first + i) : NULL;
    for (int i = 0; i < call->buffer_count; i++) {
        if (!call->buffers[i])
            continue;
        Copy *copy = copy_in(call, span_around(call, call->buffers[i]));
        if (!copy)
            return false;
        copy->is_written |= !points_at_const(export->parameters[i].type);
        arguments[i].pointer = copy->device + ((char *)arguments[i].pointer - copy->host.start);
    }
    return true;
}

static bool copy_back(const Call *call)
{
    for (const Copy *copy = call->copies; copy < call->copies + call->copy_count; copy++)
        if (copy->is_written &&
            !hd_gpu_copy(call->gpu, copy->host.start, copy->device, copy->host.size,
                         call->launch.stream, call->launch.error))
            return false;
    return true;
}

/* Turns a pointer into a copy into one into its buffer, and remembers the buffer for when the
 * pointer is passed back. Copies may touch, and then a start wins over an end. */
static void move_result(lua_State *L, const Call *call, int first, HdValue *result)
{
    const Copy *found = NULL;
    for (const Copy *copy = call->copies; copy < call->copies + call->copy_count; copy++)
        if (lies_in(result->pointer, copy->device, copy->host.size) &&
            (!found || result->pointer == copy->device))
            found = copy;
    if (!found)
        return;
    result->pointer = found->host.start + ((char *)result->pointer - found->device);
    lua_getfield(L, LUA_REGISTRYINDEX, pointed_buffers);
    for (int i = 0; i < call->buffer_count; i++) {
        const HdLuaBuffer *buffer = hd_lua_test_buffer(L, first + i);
        if (buffer && lies_in(result->pointer, buffer->data, buffer->size)) {
            lua_pushvalue(L, first + i);
            lua_pushboolean(L, true);
            lua_rawset(L, -3);
        }
    }
    lua_pop(L, 1);
}

bool hd_lua_call_on_gpu(lua_State *L, const HdLuaGpuCall *request, HdValue *result,
                        HdGpuError *error)
{
    const HdExport *export = request->export;
    Call call;
    call.gpu = hd_gpu_module_context(request->module);
    call.launch = (HdGpuLaunch){request->module, request->queue ? request->queue->stream : NULL,
                                .error = error};
    call.copy_count = 0;
    bool succeeded = move_arguments(L, &call, export, request->first, request->arguments) &&
                     hd_export_launch(export, &call.launch, request->arguments, result);
    /* The wait comes before the copies back, so that a fault leaves every buffer as it was. */
    if (succeeded && (!request->queue || call.copy_count))
        succeeded = hd_gpu_wait(call.gpu, call.launch.stream, error);
    if (succeeded && call.copy_count)
        succeeded = copy_back(&call) && hd_gpu_wait(call.gpu, call.launch.stream, error);
    for (size_t i = 0; i < call.copy_count; i++)
        hd_gpu_free(call.gpu, call.copies[i].allocation);
    if (succeeded && hd_lua_is_address(export->result))
        move_result(L, &call, request->first, result);
    return succeeded;
}

void hd_lua_open_gpu_calls(lua_State *L)
{
    luaL_getsubtable(L, LUA_REGISTRYINDEX, pointed_buffers);
    lua_newtable(L);
    lua_pushliteral(L, "k");
    lua_setfield(L, -2, "__mode");
    lua_setmetatable(L, -2);
    lua_pop(L, 1);
}
