/* What the benchmark needs and Lua lacks: aligned arrays, calls into a shared library, clocks. */
#include <dlfcn.h>
#include <math.h>
#include <stdint.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

#include <lauxlib.h>
#include <lua.h>

#define ARRAY "bench.array"

enum { CACHE_LINE = 64, MAX_WORDS = 12, MAX_FLOATS = 8 };

typedef struct Array {
    size_t size;
    char *bytes;
} Array;

typedef struct Call {
    void *function;
    intptr_t words[MAX_WORDS];
    float floats[MAX_FLOATS];
} Call;

/* The System V ABI passes words and floats apart, and a callee ignores those that it does not
 * take. So this one type can call any kernel whose parameters are pointers, ints and floats. */
typedef void Kernel(intptr_t, intptr_t, intptr_t, intptr_t, intptr_t, intptr_t, intptr_t, intptr_t,
                    intptr_t, intptr_t, intptr_t, intptr_t, float, float, float, float, float,
                    float, float, float);

/* array(bytes): a copy of a string, aligned to a cache line. */
static int new_array(lua_State *L)
{
    size_t size;
    const char *bytes = luaL_checklstring(L, 1, &size);
    Array *array = lua_newuserdatauv(L, sizeof *array + CACHE_LINE + size, 0);
    char *start = (char *)(array + 1);
    *array = (Array){size, start + -(uintptr_t)start % CACHE_LINE};
    memcpy(array->bytes, bytes, size);
    luaL_setmetatable(L, ARRAY);
    return 1;
}

/* bytes(array): its contents. */
static int array_bytes(lua_State *L)
{
    const Array *array = luaL_checkudata(L, 1, ARRAY);
    lua_pushlstring(L, array->bytes, array->size);
    return 1;
}

/* load(library, name): a function. The library stays loaded. */
static int load(lua_State *L)
{
    const char *path = luaL_checkstring(L, 1), *name = luaL_checkstring(L, 2);
    void *library = dlopen(path, RTLD_NOW);
    void *function = library ? dlsym(library, name) : NULL;
    if (!function)
        return luaL_error(L, "%s", dlerror());
    lua_pushlightuserdata(L, function);
    return 1;
}

static Call check_call(lua_State *L, int function)
{
    luaL_checktype(L, function, LUA_TLIGHTUSERDATA);
    Call call = {.function = lua_touserdata(L, function)};
    int words = 0, floats = 0;
    for (int at = function + 1; at <= lua_gettop(L); at++) {
        luaL_argcheck(L, words < MAX_WORDS && floats < MAX_FLOATS, at, "too many arguments");
        if (lua_isinteger(L, at))
            call.words[words++] = lua_tointeger(L, at);
        else if (lua_isnumber(L, at))
            call.floats[floats++] = (float)lua_tonumber(L, at);
        else
            call.words[words++] = (intptr_t)((Array *)luaL_checkudata(L, at, ARRAY))->bytes;
    }
    return call;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* fastest(seconds, function, ...): calls at least once and for that long; the shortest call. */
static int fastest(lua_State *L)
{
    double until = now() + luaL_checknumber(L, 1), best = INFINITY, end;
    Call call = check_call(L, 2);
    const intptr_t *w = call.words;
    const float *f = call.floats;
    do {
        double start = now();
        ((Kernel *)call.function)(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10],
                                  w[11], f[0], f[1], f[2], f[3], f[4], f[5], f[6], f[7]);
        end = now();
        best = fmin(best, end - start);
    } while (end < until);
    lua_pushnumber(L, best);
    return 1;
}

/* child_seconds(): the CPU time that finished child processes have used. */
static int child_seconds(lua_State *L)
{
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    lua_pushnumber(L, (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                          1e-6 * (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec));
    return 1;
}

__attribute__((visibility("default"))) int luaopen_bench_native(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"array", new_array}, {"bytes", array_bytes},           {"load", load},
        {"fastest", fastest}, {"child_seconds", child_seconds}, {NULL, NULL},
    };
    luaL_newmetatable(L, ARRAY);
    luaL_newlib(L, functions);
    return 1;
}
