/* Loads libraries into the global scope in the order given, and uses all that are loaded after
 * each. usage: neighbour-host LIBRARY... */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "heddle/heddle.h"

#define CALL(library, type, name) ((type)dlsym(library, name))
#define HEDDLE(name) CALL(library, __typeof__(&(name)), #name)

static void use_heddle(void *library)
{
    HdOptions options = {
        .source = "export uniform int f() { return __nvvm_reflect(\"K\") * reduce_max(2); }",
        .reflect = {.text = "return { K = 43 // 2 }"}, /* Lua 5.1 has no such operator */
    };
    HdReport *report;
    HdProgram *program = HEDDLE(hd_compile)(&options, &report);
    (void)fputs(HEDDLE(hd_report_text)(report), stderr);
    HEDDLE(hd_report_destroy)(report);
    if (program)
        printf("heddle %d\n", ((int (*)(void))HEDDLE(hd_program_function)(program, "f"))());
    HEDDLE(hd_program_release)(program);
}

/* Registers a target and parses options, which is where two copies of LLVM clash. */
static void use_llvm(void *library)
{
    CALL(library, void (*)(void), "LLVMInitializeX86TargetInfo")();
    CALL(library, void (*)(void), "LLVMInitializeX86Target")();
    const char *arguments[] = {"host"};
    typedef void Parse(int, const char **, const char *);
    CALL(library, Parse *, "LLVMParseCommandLineOptions")(1, arguments, "");

    int count = 0;
    void *target = CALL(library, void *(*)(void), "LLVMGetFirstTarget")();
    for (; target; count++)
        target = CALL(library, void *(*)(void *), "LLVMGetNextTarget")(target);
    printf("llvm with %d targets\n", count);
}

static void use_lua(void *library)
{
    void *state = CALL(library, void *(*)(void), "luaL_newstate")();
    CALL(library, void (*)(void *), "luaL_openlibs")(state);
    CALL(library, int (*)(void *, const char *),
         "luaL_loadstring")(state, "print(jit and 'LuaJIT' or _VERSION)");
    if (dlsym(library, "lua_callk"))
        CALL(library, void (*)(void *, int, int, long, void *), "lua_callk")(state, 0, 0, 0, NULL);
    else
        CALL(library, void (*)(void *, int, int), "lua_call")(state, 0, 0);
    CALL(library, void (*)(void *), "lua_close")(state);
}

int main(int count, char **paths)
{
    for (int loaded = 1; loaded < count; loaded++) {
        for (int i = 1; i <= loaded; i++) {
            void *library = dlopen(paths[i], RTLD_NOW | RTLD_GLOBAL);
            if (!library) {
                (void)fprintf(stderr, "%s\n", dlerror());
                return EXIT_FAILURE;
            }
            if (dlsym(library, "hd_compile"))
                use_heddle(library);
            if (dlsym(library, "LLVMGetFirstTarget"))
                use_llvm(library);
            if (dlsym(library, "luaL_newstate"))
                use_lua(library);
        }
    }
    return EXIT_SUCCESS;
}
