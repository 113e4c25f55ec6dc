/* GPUs, their streams and their buffers. Each handle owns a share of its context, so they can be
 * closed or collected in any order. */
#include <string.h>

#include "lua-bindings/binding.h"

static const char gpu_class[] = "heddle.gpu";
static const char stream_class[] = "heddle.stream";
static const char buffer_class[] = "heddle.device_buffer";
/* In the registry: a handle for each device in use, since a context is slow to start again. */
static const char kept_gpus[] = "heddle.kept_gpus";

/* Every handle starts with its context, which is NULL once it is closed. */
typedef struct GpuBox {
    HdGpuContext *gpu;
} GpuBox;

typedef struct StreamBox {
    HdLuaQueue queue;
    bool is_owned;
} StreamBox;

static void *push_empty(lua_State *L, const char *class, size_t size)
{
    void *box = memset(lua_newuserdatauv(L, size, 0), 0, size);
    luaL_setmetatable(L, class);
    return box;
}

/* Call this after the last allocation, which may have run a finalizer that closed the handle. */
static void *check_open(lua_State *L, int index, const char *class)
{
    GpuBox *box = luaL_checkudata(L, index, class);
    if (!box->gpu)
        luaL_error(L, "this %s is closed", class);
    return box;
}

HdGpuContext *hd_lua_check_gpu(lua_State *L, int index)
{
    return ((GpuBox *)check_open(L, index, gpu_class))->gpu;
}

static void raise_unless(lua_State *L, bool succeeded, const HdGpuError *error)
{
    if (!succeeded)
        luaL_error(L, "%s", error->message);
}

/* The end of an __index: the method that argument 2 names. */
static int find_method(lua_State *L, const char *class, const char *field)
{
    if (luaL_getmetafield(L, 1, field) == LUA_TNIL)
        return luaL_error(L, "a %s has no field '%s'", class, field);
    return 1;
}

/* ---- GPUs ---- */

static int return_reason(lua_State *L, const HdGpuError *error)
{
    luaL_pushfail(L);
    lua_pushstring(L, error->message);
    return 2;
}

void hd_lua_push_gpu(lua_State *L, HdGpuContext *gpu)
{
    GpuBox *box = push_empty(L, gpu_class, sizeof *box);
    box->gpu = hd_gpu_retain(gpu);
}

static int open_gpu(lua_State *L)
{
    lua_Integer index = luaL_optinteger(L, 1, 0);
    luaL_argcheck(L, index >= 0 && index <= INT_MAX, 1, "GPUs are numbered from 0");
    luaL_getsubtable(L, LUA_REGISTRYINDEX, kept_gpus);
    if (lua_rawgeti(L, -1, index) == LUA_TNIL) {
        GpuBox *kept = push_empty(L, gpu_class, sizeof *kept);
        HdGpuError error;
        kept->gpu = hd_gpu_open((unsigned)index, &error);
        if (!kept->gpu)
            return return_reason(L, &error);
        lua_pushvalue(L, -1);
        lua_rawseti(L, -4, index);
    }
    GpuBox *box = push_empty(L, gpu_class, sizeof *box);
    box->gpu = hd_gpu_retain(hd_lua_check_gpu(L, -2));
    return 1;
}

static int adopt_gpu(lua_State *L)
{
    HdCudaContext context = lua_isnoneornil(L, 1) ? NULL : hd_lua_check_foreign(L, 1);
    GpuBox *box = push_empty(L, gpu_class, sizeof *box);
    HdGpuError error;
    box->gpu = hd_gpu_adopt(context, &error);
    return box->gpu ? 1 : return_reason(L, &error);
}

static int is_gpu(lua_State *L)
{
    lua_pushboolean(L, luaL_testudata(L, 1, gpu_class) != NULL);
    return 1;
}

static void push_device(lua_State *L, HdGpuDevice device)
{
    lua_newtable(L);
    lua_pushstring(L, device.name);
    lua_setfield(L, -2, "name");
    lua_pushinteger(L, device.sm);
    lua_setfield(L, -2, "sm");
    lua_pushstring(L, hd_target_best_gpu(device.sm));
    lua_setfield(L, -2, "cpu");
    lua_pushinteger(L, device.multiprocessors);
    lua_setfield(L, -2, "multiprocessors");
    lua_pushinteger(L, (lua_Integer)device.memory);
    lua_setfield(L, -2, "memory");
}

static int list_gpus(lua_State *L)
{
    HdGpuError error;
    unsigned count = hd_gpu_count(&error);
    lua_newtable(L);
    for (unsigned i = 0; i < count; i++) {
        HdGpuDevice device;
        raise_unless(L, hd_gpu_describe(i, &device, &error), &error);
        push_device(L, device);
        lua_pushinteger(L, i);
        lua_setfield(L, -2, "index");
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    lua_pushstring(L, count ? NULL : error.message);
    return 2;
}

static int gpu_index(lua_State *L)
{
    const char *field = luaL_checkstring(L, 2);
    if (luaL_getmetafield(L, 1, field) != LUA_TNIL)
        return 1;
    push_device(L, *hd_gpu_device(hd_lua_check_gpu(L, 1)));
    return lua_getfield(L, -1, field) != LUA_TNIL ? 1 : find_method(L, gpu_class, field);
}

static int gpu_close(lua_State *L)
{
    GpuBox *box = luaL_checkudata(L, 1, gpu_class);
    hd_gpu_release(box->gpu);
    box->gpu = NULL;
    return 0;
}

/* ---- Streams ---- */

static int gpu_stream(lua_State *L)
{
    bool is_owned = lua_isnoneornil(L, 2);
    HdGpuStream stream = is_owned ? NULL : hd_lua_check_foreign(L, 2);
    StreamBox *box = push_empty(L, stream_class, sizeof *box);
    HdGpuContext *gpu = hd_lua_check_gpu(L, 1);
    if (is_owned) {
        HdGpuError error;
        stream = hd_gpu_stream_create(gpu, &error);
        raise_unless(L, stream, &error);
    }
    *box = (StreamBox){{hd_gpu_retain(gpu), stream}, is_owned};
    return 1;
}

static int stream_launch(lua_State *L)
{
    const StreamBox *box = check_open(L, 1, stream_class);
    return hd_lua_launch_export(L, &box->queue);
}

static int stream_wait(lua_State *L)
{
    const StreamBox *box = check_open(L, 1, stream_class);
    HdGpuError error;
    raise_unless(L, hd_gpu_wait(box->queue.gpu, box->queue.stream, &error), &error);
    return 0;
}

static int stream_close(lua_State *L)
{
    StreamBox *box = luaL_checkudata(L, 1, stream_class);
    if (box->is_owned)
        hd_gpu_stream_destroy(box->queue.gpu, box->queue.stream);
    hd_gpu_release(box->queue.gpu);
    *box = (StreamBox){0};
    return 0;
}

/* ---- Buffers ---- */

const HdLuaDeviceBuffer *hd_lua_test_device_buffer(lua_State *L, int index)
{
    return luaL_testudata(L, index, buffer_class);
}

/* The default stream keeps its order with the streams that scripts make, so this sees their work.
 */
static void copy_and_wait(lua_State *L, HdGpuContext *gpu, void *to, const void *from, size_t size)
{
    HdGpuError error;
    bool is_done = hd_gpu_copy(gpu, to, from, size, NULL, &error) && hd_gpu_wait(gpu, NULL, &error);
    raise_unless(L, is_done, &error);
}

/* Pushes a buffer of the GPU at index 1. The collector cannot see how large such buffers are. */
static HdLuaDeviceBuffer *push_allocated(lua_State *L, HdLuaBuffer shape)
{
    HdLuaDeviceBuffer *buffer = push_empty(L, buffer_class, sizeof *buffer);
    HdGpuError error;
    shape.data = hd_gpu_allocate(hd_lua_check_gpu(L, 1), shape.size, &error);
    if (!shape.data && error.code == HD_GPU_OUT_OF_MEMORY) {
        lua_gc(L, LUA_GCCOLLECT);
        shape.data = hd_gpu_allocate(hd_lua_check_gpu(L, 1), shape.size, &error);
    }
    raise_unless(L, shape.data, &error);
    *buffer = (HdLuaDeviceBuffer){hd_gpu_retain(hd_lua_check_gpu(L, 1)), shape, true};
    return buffer;
}

static int gpu_buffer(lua_State *L)
{
    hd_lua_check_gpu(L, 1);
    const HdLuaBuffer *values = hd_lua_test_buffer(L, 2);
    luaL_argcheck(L, lua_gettop(L) <= (values ? 2 : 3), lua_gettop(L),
                  "expected only a buffer, or a type and values or a length");
    if (!values && lua_type(L, 3) == LUA_TNUMBER) {
        const HdLuaDeviceBuffer *buffer = push_allocated(L, hd_lua_check_shape(L, 2, 3));
        HdGpuError error;
        bool is_zeroed =
            hd_gpu_fill(buffer->gpu, buffer->shape.data, 0, buffer->shape.size, NULL, &error) &&
            hd_gpu_wait(buffer->gpu, NULL, &error);
        raise_unless(L, is_zeroed, &error);
        return 1;
    }
    if (!values)
        values = hd_lua_push_filled_buffer(L, 2, 3);
    const HdLuaDeviceBuffer *buffer = push_allocated(L, *values);
    copy_and_wait(L, buffer->gpu, buffer->shape.data, values->data, values->size);
    return 1;
}

static int gpu_view(lua_State *L)
{
    HdLuaBuffer shape = hd_lua_check_view(L, 2);
    HdLuaDeviceBuffer *buffer = push_empty(L, buffer_class, sizeof *buffer);
    *buffer = (HdLuaDeviceBuffer){hd_gpu_retain(hd_lua_check_gpu(L, 1)), shape, false};
    return 1;
}

static const HdLuaBuffer *check_twin(lua_State *L, const HdLuaDeviceBuffer *buffer)
{
    const HdLuaBuffer *twin = hd_lua_test_buffer(L, 2);
    luaL_argexpected(L, twin, 2, "buffer");
    luaL_argcheck(L,
                  hd_lua_same_layout(twin->element, buffer->shape.element) &&
                      twin->length == buffer->shape.length,
                  2, "it differs in type or length");
    return twin;
}

static int buffer_read(lua_State *L)
{
    const HdLuaDeviceBuffer *buffer = check_open(L, 1, buffer_class);
    lua_settop(L, 2);
    const HdLuaBuffer *to =
        lua_isnil(L, 2) ? hd_lua_push_buffer(L, buffer->shape) : check_twin(L, buffer);
    check_open(L, 1, buffer_class);
    copy_and_wait(L, buffer->gpu, to->data, buffer->shape.data, to->size);
    return 1;
}

static int buffer_write(lua_State *L)
{
    const HdLuaDeviceBuffer *buffer = check_open(L, 1, buffer_class);
    const HdLuaBuffer *from = check_twin(L, buffer);
    copy_and_wait(L, buffer->gpu, buffer->shape.data, from->data, from->size);
    return 0;
}

static int buffer_index(lua_State *L)
{
    const HdLuaDeviceBuffer *buffer = luaL_checkudata(L, 1, buffer_class);
    if (lua_type(L, 2) != LUA_TSTRING)
        return luaL_error(L, "a device buffer's elements are on the GPU; use its read method");
    const char *field = lua_tostring(L, 2);
    if (!strcmp(field, "type")) {
        lua_pushstring(L, buffer->shape.element->name);
    } else if (!strcmp(field, "address")) {
        check_open(L, 1, buffer_class);
        lua_pushlightuserdata(L, buffer->shape.data);
    } else {
        return find_method(L, buffer_class, field);
    }
    return 1;
}

static int buffer_length(lua_State *L)
{
    const HdLuaDeviceBuffer *buffer = luaL_checkudata(L, 1, buffer_class);
    lua_pushinteger(L, (lua_Integer)buffer->shape.length);
    return 1;
}

static int buffer_close(lua_State *L)
{
    HdLuaDeviceBuffer *buffer = luaL_checkudata(L, 1, buffer_class);
    if (buffer->gpu && buffer->is_owned)
        hd_gpu_free(buffer->gpu, buffer->shape.data);
    hd_gpu_release(buffer->gpu);
    buffer->gpu = NULL;
    return 0;
}

void hd_lua_open_gpus(lua_State *L)
{
    static const luaL_Reg gpu_methods[] = {
        {"buffer", gpu_buffer}, {"view", gpu_view},  {"stream", gpu_stream}, {"close", gpu_close},
        {"__close", gpu_close}, {"__gc", gpu_close}, {"__index", gpu_index}, {NULL, NULL},
    };
    static const luaL_Reg stream_methods[] = {
        {"launch", stream_launch}, {"wait", stream_wait},  {"close", stream_close},
        {"__close", stream_close}, {"__gc", stream_close}, {NULL, NULL},
    };
    static const luaL_Reg buffer_methods[] = {
        {"read", buffer_read},     {"write", buffer_write},
        {"close", buffer_close},   {"__close", buffer_close},
        {"__gc", buffer_close},    {"__len", buffer_length},
        {"__index", buffer_index}, {NULL, NULL},
    };
    static const luaL_Reg functions[] = {
        {"gpu", open_gpu}, {"adopt_gpu", adopt_gpu}, {"gpus", list_gpus}, {"is_gpu", is_gpu},
        {NULL, NULL},
    };
    hd_lua_define_class(L, gpu_class, gpu_methods);
    hd_lua_define_class(L, stream_class, stream_methods);
    hd_lua_define_class(L, buffer_class, buffer_methods);
    luaL_setfuncs(L, functions, 0);
}
