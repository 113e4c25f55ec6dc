/* Runs Lua functions in copies of this process: to compile several targets at once, where threads
 * would each need their own Lua state and LLVM context, and to try code that may crash or hang. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "lua-bindings/binding.h"

typedef struct Child {
    pid_t id;
    int pipe;
} Child;

/* A signal's handler can reach nothing but a global. */
static volatile sig_atomic_t is_interrupted;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

_Noreturn static void run_child(lua_State *L, int pipe)
{
    size_t size = 0;
    const char *bytes = lua_pcall(L, 0, 1, 0) == LUA_OK ? lua_tolstring(L, -1, &size) : NULL;
    FILE *stream = fdopen(pipe, "w");
    bool is_sent = bytes && stream && fwrite(bytes, 1, size, stream) == size && !fflush(NULL);
    _exit(is_sent ? EXIT_SUCCESS : EXIT_FAILURE);
}

/* The child prints nothing, leaves no core, runs no crash handler and dies with its parent. */
static void seclude(void)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        (void)signal(faults[i], SIG_DFL);
    (void)signal(SIGINT, SIG_IGN);
    prctl(PR_SET_DUMPABLE, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    int nowhere = open("/dev/null", O_WRONLY);
    if (nowhere < 0)
        return;
    dup2(nowhere, STDOUT_FILENO);
    dup2(nowhere, STDERR_FILENO);
    close(nowhere);
}

/* The child calls argument 1. */
static Child start_child(lua_State *L, bool is_secluded)
{
    luaL_checktype(L, 1, LUA_TFUNCTION);
    lua_settop(L, 1);
    int ends[2];
    (void)fflush(NULL);
    pid_t child = pipe(ends) == 0 ? fork() : -1;
    if (child < 0) {
        luaL_error(L, "cannot start a process: %s", strerror(errno));
        return (Child){0};
    }
    close(ends[child == 0 ? 0 : 1]);
    if (child == 0 && is_secluded)
        seclude();
    if (child == 0)
        run_child(L, ends[1]);
    return (Child){child, ends[0]};
}

/* False if the deadline or an interrupt comes first. */
static bool await_bytes(int pipe, double deadline)
{
    enum { MILLISECONDS_PER_LOOK = 20 };
    while (!is_interrupted && now() < deadline)
        if (poll(&(struct pollfd){pipe, POLLIN, 0}, 1, MILLISECONDS_PER_LOOK) > 0)
            return true;
    return false;
}

/* Returns the child's string, or nil, how it ended, and whether that was cut short. */
static int finish_child(lua_State *L, Child child, double deadline)
{
    luaL_Buffer buffer;
    luaL_buffinit(L, &buffer);
    bool is_in_time;
    for (ssize_t size; (is_in_time = await_bytes(child.pipe, deadline)) &&
                       (size = read(child.pipe, luaL_prepbuffsize(&buffer, BUFSIZ), BUFSIZ)) > 0;)
        luaL_addsize(&buffer, (size_t)size);
    if (!is_in_time)
        kill(child.id, SIGKILL);
    close(child.pipe);
    int status = 0;
    waitpid(child.id, &status, 0);
    luaL_pushresult(&buffer);
    if (status == 0 && is_in_time)
        return 1;
    luaL_pushfail(L);
    lua_pushstring(L, WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it gave no result");
    lua_pushboolean(L, !is_in_time);
    return 3;
}

static int collect(lua_State *L)
{
    Child child = {(pid_t)lua_tointeger(L, lua_upvalueindex(1)),
                   (int)lua_tointeger(L, lua_upvalueindex(2))};
    return finish_child(L, child, INFINITY);
}

/* Takes a function that returns a string, and returns one to call once for that string. */
static int start(lua_State *L)
{
    Child child = start_child(L, false);
    lua_pushinteger(L, child.id);
    lua_pushinteger(L, child.pipe);
    lua_pushcclosure(L, collect, 2);
    return 1;
}

/* Takes such a function and the most seconds that it may take, and waits for it. */
static int run(lua_State *L)
{
    double deadline = now() + luaL_checknumber(L, 2);
    return finish_child(L, start_child(L, true), deadline);
}

static int push_now(lua_State *L)
{
    lua_pushnumber(L, now());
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
        {"run", run},
        {"now", push_now},
        {"catch_interrupt", catch_interrupt},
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
