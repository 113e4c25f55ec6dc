/* The child processes of heddle/internal/child.h, for heddle/child.lua, and what else Lua lacks of
 * POSIX. */
#include <alloca.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "heddle/internal/child.h"
#include "heddle/internal/posix.h"
#include "lua-bindings/fields.h"

/* The arguments of `start`. */
enum { CONTEXT = 1, IS_BOUNDED, WORK };

enum { PAGE_BYTES = 4096 };

/* A signal's handler can reach nothing but a global. */
static volatile sig_atomic_t is_interrupted;

/* The child calls the function on top of the stack. */
static HdBytes work(void *data)
{
    lua_State *L = data;
    HdBytes bytes = {0};
    if (hd_lua_call_without_finalizers(L) == LUA_OK)
        bytes.data = lua_tolstring(L, -1, &bytes.size);
    return bytes;
}

static void set_bytes(lua_State *L, const char *field, const HdLuaContext *box, HdBytes bytes)
{
    hd_lua_check_open(L, box); /* the bytes last only as long as the context */
    lua_pushlstring(L, bytes.data, bytes.size);
    lua_setfield(L, -2, field);
}

/* Its upvalues are the context and the child. */
static int await(lua_State *L)
{
    static const char *const ends[] = {
        [HD_CHILD_FINISHED] = "finished", [HD_CHILD_FAILED] = "failed",
        [HD_CHILD_STOPPED] = "stopped",   [HD_CHILD_BLOCKED] = "blocked",
        [HD_CHILD_REFUSED] = "refused",
    };
    const HdLuaContext *box = lua_touserdata(L, lua_upvalueindex(1));
    hd_lua_check_open(L, box);
    HdChildOutcome outcome = hd_child_wait(lua_touserdata(L, lua_upvalueindex(2)));
    lua_newtable(L);
    set_string(L, "ending", ends[outcome.end]);
    set_bytes(L, "result", box, outcome.result);
    set_bytes(L, "stdout", box, outcome.standard_output);
    set_bytes(L, "stderr", box, outcome.standard_error);
    const char *const texts[][2] = {
        {"cause", outcome.cause}, {"step", outcome.step}, {"fatal_message", outcome.fatal_message}};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        hd_lua_check_open(L, box);
        set_string(L, texts[i][0], texts[i][1]);
    }
    return 1;
}

/* Returns a function to call once, for the outcome. */
static int start(lua_State *L)
{
    luaL_checktype(L, WORK, LUA_TFUNCTION);
    lua_settop(L, WORK);
    HdChild *child = hd_child_start(hd_lua_check_context(L), work, L, lua_toboolean(L, IS_BOUNDED));
    lua_settop(L, CONTEXT);
    lua_pushlightuserdata(L, child);
    lua_pushcclosure(L, await, 2);
    return 1;
}

static int collect(lua_State *L)
{
    hd_lua_collect(L);
    return 0;
}

static int push_now(lua_State *L)
{
    lua_pushnumber(L, hd_seconds_now());
    return 1;
}

/* Calls a function with the C stack lower by so many bytes, and returns its first result.
 * AddressSanitizer would round the gap. */
__attribute__((no_sanitize_address)) static int call_lower(lua_State *L)
{
    lua_Integer bytes = luaL_checkinteger(L, 1);
    luaL_argcheck(L, bytes >= 0 && bytes < PAGE_BYTES, 1, "not within a page");
    luaL_checktype(L, 2, LUA_TFUNCTION);
    void *volatile gap = alloca((size_t)bytes + 1);
    lua_call(L, lua_gettop(L) - 2, 1);
    (void)gap;
    return 1;
}

static void note_interrupt(int signal)
{
    (void)signal;
    is_interrupted = true;
}

/* Notes the next Ctrl-C, or puts back what handled it before. A second one ends the process. */
static int catch_interrupt(lua_State *L)
{
    struct sigaction *earlier = lua_touserdata(L, lua_upvalueindex(1));
    struct sigaction noting = {.sa_handler = note_interrupt, .sa_flags = SA_RESETHAND | SA_RESTART};
    if (lua_toboolean(L, 1))
        sigaction(SIGINT, &noting, earlier);
    else
        sigaction(SIGINT, earlier, NULL);
    is_interrupted = false;
    return 0;
}

static int peek_at_interrupt(lua_State *L)
{
    lua_pushboolean(L, is_interrupted);
    return 1;
}

static int take_interrupt(lua_State *L)
{
    bool was_interrupted = is_interrupted;
    if (was_interrupted)
        is_interrupted = false;
    lua_pushboolean(L, was_interrupted);
    return 1;
}

/* Takes a file descriptor. */
static int is_terminal(lua_State *L)
{
    lua_pushboolean(L, isatty((int)luaL_checkinteger(L, 1)));
    return 1;
}

static int real_path(lua_State *L)
{
    char path[PATH_MAX];
    lua_pushstring(L, realpath(hd_lua_check_c_string(L, 1), path));
    return 1;
}

int hd_lua_open_processes(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"start", start},
        {"collect", collect},
        {"now", push_now},
        {"call_lower", call_lower},
        {"catch_interrupt", catch_interrupt},
        {"is_interrupted", peek_at_interrupt},
        {"take_interrupt", take_interrupt},
        {"is_terminal", is_terminal},
        {"real_path", real_path},
        {NULL, NULL},
    };
    luaL_newlibtable(L, functions);
    memset(lua_newuserdatauv(L, sizeof(struct sigaction), 0), 0, sizeof(struct sigaction));
    luaL_setfuncs(L, functions, 1);
    return 1;
}
