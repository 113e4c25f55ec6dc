/* Runs Lua functions in copies of the command's process, so that it compiles several targets at
 * once. Threads would each need their own Lua state and LLVM context. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lua-bindings/binding.h"

_Noreturn static void run_child(lua_State *L, int pipe)
{
    size_t size = 0;
    const char *bytes = lua_pcall(L, 0, 1, 0) == LUA_OK ? lua_tolstring(L, -1, &size) : NULL;
    FILE *stream = fdopen(pipe, "w");
    bool is_sent = bytes && stream && fwrite(bytes, 1, size, stream) == size && !fflush(NULL);
    _exit(is_sent ? EXIT_SUCCESS : EXIT_FAILURE);
}

/* Waits, and returns the child's string, or nil and how it ended. */
static int collect(lua_State *L)
{
    pid_t child = (pid_t)lua_tointeger(L, lua_upvalueindex(1));
    int pipe = (int)lua_tointeger(L, lua_upvalueindex(2));
    luaL_Buffer buffer;
    luaL_buffinit(L, &buffer);
    for (ssize_t size; (size = read(pipe, luaL_prepbuffsize(&buffer, BUFSIZ), BUFSIZ)) > 0;)
        luaL_addsize(&buffer, (size_t)size);
    luaL_pushresult(&buffer);
    close(pipe);
    int status = 0;
    waitpid(child, &status, 0);
    if (status == 0)
        return 1;
    luaL_pushfail(L);
    lua_pushstring(L, WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it gave no result");
    return 2;
}

/* Takes a function that returns a string, and returns one to call once for that string. */
static int start(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TFUNCTION);
    lua_settop(L, 1);
    int ends[2];
    (void)fflush(NULL);
    pid_t child = pipe(ends) == 0 ? fork() : -1;
    if (child < 0)
        return luaL_error(L, "cannot start a process: %s", strerror(errno));
    close(ends[child == 0 ? 0 : 1]);
    if (child == 0)
        run_child(L, ends[1]);
    lua_pushinteger(L, child);
    lua_pushinteger(L, ends[0]);
    lua_pushcclosure(L, collect, 2);
    return 1;
}

int hd_lua_open_processes(lua_State *L)
{
    static const luaL_Reg functions[] = {{"start", start}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
