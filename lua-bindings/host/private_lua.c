/* The standard streams, under the names by which the library's own copy of Lua knows them. */
#include <stdio.h>

FILE *hd_lua_stdin, *hd_lua_stdout, *hd_lua_stderr;

__attribute__((constructor)) static void find_streams(void)
{
    hd_lua_stdin = stdin;
    hd_lua_stdout = stdout;
    hd_lua_stderr = stderr;
}
