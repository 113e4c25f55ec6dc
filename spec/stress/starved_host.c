/* Refuses each allocation of a scenario in turn:
 *
 *     starved-host SCENARIOS.lua NAME lua|heddle SAMPLES FOLDER
 *
 * SAMPLES is how many allocations to refuse, evenly spread, or 0 for all. Each is refused in a new
 * Lua state, alone or with all that follow it. The scenario must then give the right result or
 * say that memory ran out, and afterwards succeed in the same state. Prints how many allocations
 * there are, and how many runs survived and failed. */
#include <errno.h>
#include <lauxlib.h>
#include <lualib.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "heddle/heddle.h"
#include "heddle/lua_module.h"

typedef enum Pool { LUA, HEDDLE } Pool;

/* Live programs allocate on a thread of their own. */
static _Atomic Pool pool;
static atomic_long count, first_refused, last_refused;
static atomic_long mapped_bytes;
static atomic_bool has_room; /* something was unmapped after the first refusal */

static bool refuses(Pool asked)
{
    if (asked != pool)
        return false;
    long number = ++count;
    if (number == first_refused)
        has_room = false;
    errno = ENOMEM;
    return number >= first_refused && number <= last_refused;
}

void *starved_malloc(size_t size)
{
    return refuses(HEDDLE) ? NULL : malloc(size);
}

/* Arenas call this. As with a real limit, what is unmapped is theirs to use. */
void *starved_calloc(size_t items, size_t size)
{
    return refuses(HEDDLE) && !has_room ? NULL : calloc(items, size);
}

char *starved_strdup(const char *text)
{
    return refuses(HEDDLE) ? NULL : strdup(text);
}

/* Every Lua state calls this, the private ones too. */
void *starved_realloc(void *memory, size_t size)
{
    return refuses(LUA) ? NULL : realloc(memory, size);
}

void *starved_mmap(void *address, size_t size, int protection, int flags, int file, off_t offset)
{
    if (refuses(HEDDLE))
        return MAP_FAILED;
    mapped_bytes += flags & MAP_FIXED ? 0 : (long)size;
    return mmap(address, size, protection, flags, file, offset);
}

int starved_munmap(void *address, size_t size)
{
    has_room = true;
    mapped_bytes -= (long)size;
    return munmap(address, size);
}

/* Compiles a source through the C API, and returns what its export `f` does. */
static int compile_in_c(lua_State *L)
{
    HdOptions options = {.source = luaL_checkstring(L, 1)};
    HdReport *report;
    HdProgram *program = hd_compile(&options, &report);
    char text[500];
    (void)snprintf(text, sizeof text, "%s", hd_report_text(report));
    hd_report_destroy(report);
    if (!program)
        return luaL_error(L, "%s", text);
    lua_pushinteger(L, ((int (*)(void))hd_program_function(program, "f"))());
    hd_program_release(program);
    return 1;
}

enum { FILE_NAME = 1, SCENARIO, POOL, SAMPLES, FOLDER, ARGUMENT_COUNT };

static void require_that(bool holds, lua_State *L, long first, const char *what)
{
    if (holds)
        return;
    (void)fprintf(stderr, "allocation %ld: %s: %s\n", first, what, luaL_tolstring(L, -1, NULL));
    _Exit(EXIT_FAILURE);
}

static bool call_scenario(lua_State *L)
{
    lua_settop(L, 1);
    lua_pushvalue(L, 1);
    return lua_pcall(L, 0, 0, 0) == LUA_OK;
}

/* Returns whether the scenario survived, and counts its allocations. */
static bool run(char **arguments, long first, long last, long *total)
{
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    lua_pushcfunction(L, luaopen_heddle);
    lua_setfield(L, -2, "heddle");
    lua_settop(L, 0);
    require_that(luaL_loadfile(L, arguments[FILE_NAME]) == LUA_OK, L, first, "no scenarios");
    lua_pushstring(L, arguments[SCENARIO]);
    lua_pushstring(L, arguments[FOLDER]);
    lua_pushcfunction(L, compile_in_c);
    require_that(lua_pcall(L, 3, 1, 0) == LUA_OK, L, first, "no scenario");

    count = 0;
    first_refused = first;
    last_refused = last;
    bool has_survived = call_scenario(L);
    last_refused = 0;
    *total = count;
    if (!has_survived) {
        const char *message = luaL_tolstring(L, -1, NULL);
        require_that(first && strstr(message, "memory"), L, first, "the error is not about memory");
        require_that(call_scenario(L), L, first, "the state is no longer usable");
    }
    lua_close(L);
    return has_survived;
}

int main(int argument_count, char **arguments)
{
    if (argument_count != ARGUMENT_COUNT)
        return EXIT_FAILURE;
    pool = strcmp(arguments[POOL], "lua") == 0 ? LUA : HEDDLE;
    long total, unused, outcomes[2] = {0};
    run(arguments, 0, 0, &total);
    long held = mapped_bytes, samples = strtol(arguments[SAMPLES], NULL, 10);
    long stride = samples && samples < total ? total / samples : 1;
    for (long first = 1 + stride / 2, turn = 0; first <= total; first += stride, turn++) {
        long alone = first + (pool == LUA); /* Lua collects, and asks once more */
        outcomes[run(arguments, first, turn % 2 ? alone : LONG_MAX, &unused)]++;
        if (mapped_bytes > held) {
            (void)fprintf(stderr, "allocation %ld: a mapping is left\n", first);
            return EXIT_FAILURE;
        }
    }
    printf("%ld allocations, %ld survived, %ld failed\n", total, outcomes[true], outcomes[false]);
    return EXIT_SUCCESS;
}
