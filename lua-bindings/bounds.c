/* Bounds the time and the memory of scripts. For the length of one call, the state has an allocator
 * and a hook of ours, which pass everything on to the host's own.
 *
 * The hook raises only in a script's code, so Heddle's own Lua always gets to tidy up. Once a limit
 * is passed it raises at every instruction there, which no pcall can outlast. */
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "lua-bindings/binding.h"

enum {
    INSTRUCTIONS_PER_CHECK = 1000,
    /* A large kernel must not count against its pipeline, but a loop round a step must end. */
    FREE_CORE_CALLS = 2000,
    /* A smaller block is never refused. The hook finds the excess, and knows the line. */
    LARGE_BLOCK = 64 << 10,
    DEEPEST_SEARCH = 50,
    MEBIBYTE = 1 << 20,
    LARGEST_STACK = 16 * MEBIBYTE, /* a million slots, and some to report an overflow */
};

typedef enum Limit { LIMIT_NONE, LIMIT_TIME, LIMIT_MEMORY, LIMIT_COMPILE } Limit;

typedef struct Bounds {
    lua_State *L;
    struct {
        lua_Alloc allocate;
        void *data;
        lua_Hook hook;
        int mask, count, instructions;
    } host;
    const HdLuaContext *owner;
    double seconds, most_seconds, last_check;
    unsigned core_calls, other_events;
    bool has_called_core;                  /* since the last check */
    int64_t bytes, most_bytes, collect_at; /* beyond what the state had at the start */
    size_t refused_size; /* Lua collects and asks again, so a first refusal is not final */
    Limit passed;
    char place[LUA_IDSIZE + sizeof ":2147483647: "];
} Bounds;

/* Time on this thread's CPU does not depend on how busy the machine is. */
static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static bool is_script(lua_State *L, lua_Debug *frame)
{
    static const char *const own[] = {"=heddle/", "=pipelines/", "=targets/"};
    lua_getinfo(L, "Sl", frame);
    for (size_t i = 0; i < sizeof own / sizeof *own; i++)
        if (!strncmp(frame->source, own[i], strlen(own[i])))
            return false;
    return *frame->what != 'C';
}

/* Notes the innermost line of a script, if one is running. */
static void note_place(Bounds *bounds, lua_State *L)
{
    lua_Debug frame;
    for (int level = 0; level < DEEPEST_SEARCH && lua_getstack(L, level, &frame); level++) {
        if (is_script(L, &frame)) {
            (void)snprintf(bounds->place, sizeof bounds->place, "%s:%d: ", frame.short_src,
                           frame.currentline);
            return;
        }
    }
}

static void hook(lua_State *L, lua_Debug *event);

static void check_every(const Bounds *bounds, lua_State *L, int instructions)
{
    if ((bounds->host.mask & LUA_MASKCOUNT) && bounds->host.count < instructions)
        instructions = bounds->host.count;
    lua_sethook(L, hook, bounds->host.mask | LUA_MASKCOUNT, instructions);
}

static void *allocate(void *data, void *block, size_t old_size, size_t size)
{
    Bounds *bounds = data;
    int64_t growth = (int64_t)size - (block ? (int64_t)old_size : 0);
    if (growth >= LARGE_BLOCK && bounds->bytes > bounds->most_bytes - growth) {
        /* A block that is being resized may be the stack, which cannot then be read. */
        if ((!block || size > LARGEST_STACK) && !bounds->passed && !bounds->refused_size)
            note_place(bounds, bounds->L);
        bounds->refused_size = size;
        return NULL;
    }
    void *result = bounds->host.allocate(bounds->host.data, block, old_size, size);
    bounds->bytes += result || !size ? growth : 0;
    if (size == bounds->refused_size)
        bounds->refused_size = 0;
    return result;
}

/* NULL outside a bounded call. */
static Bounds *bounds_of(lua_State *L)
{
    void *data;
    return hd_lua_get_allocator(L, &data) == allocate ? data : NULL;
}

void hd_lua_note_core_call(lua_State *L)
{
    Bounds *bounds = bounds_of(L);
    if (bounds && bounds->core_calls < FREE_CORE_CALLS) {
        bounds->core_calls++;
        bounds->has_called_core = true;
    }
}

static bool is_out_of_time(Bounds *bounds)
{
    double now = cpu_seconds();
    bool has_forked = now < bounds->last_check; /* a child's clock starts again */
    bounds->seconds += bounds->has_called_core || has_forked ? 0 : now - bounds->last_check;
    bounds->last_check = now;
    bounds->has_called_core = false;
    return bounds->seconds > bounds->most_seconds;
}

/* Garbage does not count. It is collected halfway to the limit, as Lua's string buffers would
 * otherwise be refused for it. */
static bool is_out_of_memory(Bounds *bounds, lua_State *L)
{
    int64_t most = bounds->most_bytes;
    if (bounds->bytes <= bounds->collect_at)
        return false;
    hd_lua_collect(L);
    bounds->collect_at = bounds->bytes / 2 + most / 2 + most / 16;
    return bounds->bytes > most;
}

static void check(Bounds *bounds, lua_State *L)
{
    if (!bounds->refused_size)
        note_place(bounds, L);
    if (bounds->refused_size || is_out_of_memory(bounds, L))
        bounds->passed = LIMIT_MEMORY;
    else if (is_out_of_time(bounds))
        bounds->passed = LIMIT_TIME;
    else if (bounds->owner->context && hd_context_should_stop(bounds->owner->context))
        bounds->passed = LIMIT_COMPILE;
}

static int raise_limit(const Bounds *bounds, lua_State *L)
{
    char message[sizeof bounds->place + 100];
    if (bounds->passed == LIMIT_COMPILE)
        (void)snprintf(message, sizeof message, "%sthe script was stopped with its compile",
                       bounds->place);
    else if (bounds->passed == LIMIT_TIME)
        (void)snprintf(message, sizeof message,
                       "%sthe script ran past its time limit of %g s (script_seconds)",
                       bounds->place, bounds->most_seconds);
    else
        (void)snprintf(message, sizeof message,
                       "%sthe script went past its memory limit of %g MiB (script_bytes)",
                       bounds->place, (double)bounds->most_bytes / MEBIBYTE);
    lua_pushstring(L, message);
    return lua_error(L);
}

static void call_hosts_hook(Bounds *bounds, lua_State *L, lua_Debug *event)
{
    if (event->event == LUA_HOOKCOUNT) {
        bounds->host.instructions += bounds->host.mask & LUA_MASKCOUNT ? lua_gethookcount(L) : 0;
        if (!bounds->host.instructions || bounds->host.instructions < bounds->host.count)
            return;
        bounds->host.instructions -= bounds->host.count;
    }
    if (bounds->host.hook)
        bounds->host.hook(L, event);
}

static void hook(lua_State *L, lua_Debug *event)
{
    Bounds *bounds = bounds_of(L);
    if (!bounds) { /* a coroutine inherited the hook, and has outlived the call */
        lua_sethook(L, NULL, 0, 0);
        return;
    }
    call_hosts_hook(bounds, L, event);
    /* A count that ends inside the host's hook is lost, and in a steady loop each one may. */
    if (event->event != LUA_HOOKCOUNT && ++bounds->other_events % INSTRUCTIONS_PER_CHECK)
        return;
    if (!bounds->passed)
        check(bounds, L);
    if (!bounds->passed)
        return;
    check_every(bounds, L, 1);
    check_every(bounds, bounds->L, 1);
    if (is_script(L, event))
        raise_limit(bounds, L);
}

/* Takes a context, the seconds, the bytes, a function and its arguments. The function cannot yield,
 * so the host's own code never runs under the limits. */
static int call_bounded(lua_State *L)
{
    enum { FUNCTION = 4 };
    Bounds bounds = {.L = L,
                     .owner = hd_lua_context_box(L),
                     .most_seconds = luaL_checknumber(L, 2),
                     .most_bytes = luaL_checkinteger(L, 3)};
    luaL_checktype(L, FUNCTION, LUA_TFUNCTION);
    if (bounds_of(L)) { /* the outer call's limits hold */
        lua_call(L, lua_gettop(L) - FUNCTION, LUA_MULTRET);
        return lua_gettop(L) - (FUNCTION - 1);
    }
    bounds.host.allocate = hd_lua_get_allocator(L, &bounds.host.data);
    if (lua_gethook(L) != hook) {
        bounds.host.hook = lua_gethook(L);
        bounds.host.mask = lua_gethookmask(L);
        bounds.host.count = lua_gethookcount(L);
    }
    bounds.collect_at = bounds.most_bytes / 2;
    bounds.last_check = cpu_seconds();
    hd_lua_set_allocator(L, allocate, &bounds);
    check_every(&bounds, L, INSTRUCTIONS_PER_CHECK);
    int status = lua_pcall(L, lua_gettop(L) - FUNCTION, LUA_MULTRET, 0);
    if (lua_gethook(L) == hook)
        lua_sethook(L, bounds.host.hook, bounds.host.mask, bounds.host.count);
    hd_lua_set_allocator(L, bounds.host.allocate, bounds.host.data);

    /* A compile that was stopped has said so itself. */
    if (bounds.passed == LIMIT_TIME || bounds.passed == LIMIT_MEMORY || bounds.refused_size) {
        lua_settop(L, 0);
        return raise_limit(&bounds, L);
    }
    return status == LUA_OK ? lua_gettop(L) - (FUNCTION - 1) : lua_error(L);
}

/* Lua calls no hook in a finalizer, so nothing could stop one. The upvalue is `setmetatable`. */
static int set_metatable(lua_State *L)
{
    lua_settop(L, 2);
    lua_pushliteral(L, "__gc");
    if (lua_istable(L, 2) && lua_rawget(L, 2) != LUA_TNIL)
        return luaL_error(L, "__gc is not for a script that runs inside a host; use __close");
    lua_settop(L, 2);
    return lua_tocfunction(L, lua_upvalueindex(1))(L);
}

static int without_finalizers(lua_State *L)
{
    luaL_argexpected(L, lua_iscfunction(L, 1), 1, "setmetatable");
    lua_settop(L, 1);
    lua_pushcclosure(L, set_metatable, 1);
    return 1;
}

void hd_lua_open_bounds(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"call_bounded", call_bounded}, {"without_finalizers", without_finalizers}, {NULL, NULL}};
    luaL_setfuncs(L, functions, 0);
}
