/* Decides what an object's imports mean, and hands out its exports. */
#include "codegen/jit.h"

#include <string.h>

#include "base/os.h"
#include "codegen/jit_tools.h"
#include "runtime/tasks.h"

struct HdJit {
    HdArena arena;
    HdHost host; /* the code refers to it */
    HdJitObject object;
    HdDebuggerEntry debugger_entry;
    bool is_in_perf_map;
};

enum { ALLOC, LAUNCH, SYNC, TASK_CALLS };
static const char *const task_calls[TASK_CALLS] = {"ISPCAlloc", "ISPCLaunch", "ISPCSync"};

typedef struct Linker {
    HdJit *jit;
    const HdJitRequest *request;
    HdJitImport tasks[TASK_CALLS]; /* chosen together, when the first is needed */
} Linker;

/* The back end calls libgcc for these, and a process that links it statically does not show it. */
#define CONVERSION(name, From, To)                                                                 \
    static To name(From value)                                                                     \
    {                                                                                              \
        return (To)value;                                                                          \
    }
CONVERSION(half_to_float, _Float16, float)
CONVERSION(half_to_double, _Float16, double)
CONVERSION(float_to_half, float, _Float16)
CONVERSION(double_to_half, double, _Float16)

static uintptr_t find_in_process(const char *name)
{
    const struct {
        const char *name;
        uintptr_t address;
    } supplied[] = {
        {"__extendhfsf2", (uintptr_t)half_to_float},
        {"__extendhfdf2", (uintptr_t)half_to_double},
        {"__truncsfhf2", (uintptr_t)float_to_half},
        {"__truncdfhf2", (uintptr_t)double_to_half},
    };
    for (size_t i = 0; i < HD_COUNT(supplied); i++)
        if (!strcmp(name, supplied[i].name))
            return supplied[i].address;
    return (uintptr_t)hd_os_find_symbol(name);
}

static uintptr_t find_in_host(const HdJitRequest *request, const char *name)
{
    return (uintptr_t)request->find_symbol(request->user, name);
}

/* The three share a handle, so they must come from one place. */
static bool choose_tasks(Linker *linker)
{
    const HdHost *host = &linker->jit->host;
    HdDiagnostics *diagnostics = linker->request->diagnostics;
    HdJitImport *tasks = linker->tasks;
    const char *given = NULL, *lacked = NULL;
    for (size_t i = 0; i < TASK_CALLS; i++) {
        tasks[i].address = find_in_host(linker->request, task_calls[i]);
        *(tasks[i].address ? &given : &lacked) = task_calls[i];
    }
    if (given && lacked)
        hd_error(diagnostics, (HdLoc){0}, "the host supplies '%s', so it must supply '%s' too",
                 given, lacked);
    if (given)
        return !lacked;

    tasks[ALLOC].address = (uintptr_t)ISPCAlloc;
    if (!host->run_jobs) {
        tasks[LAUNCH].address = (uintptr_t)ISPCLaunch;
        tasks[SYNC].address = (uintptr_t)ISPCSync;
        return true;
    }
    tasks[LAUNCH].address = (uintptr_t)hd_jobs_launch;
    tasks[SYNC] = (HdJitImport){(uintptr_t)hd_jobs_sync, host};
    if (host->thread_count < 1)
        hd_error(diagnostics, (HdLoc){0},
                 "a host with run_jobs needs a thread_count of at least 1, not %d",
                 host->thread_count);
    return host->thread_count >= 1;
}

static HdLoc place_of_use(const HdJitRequest *request, const char *name)
{
    for (size_t i = 0; i < request->use_count && request->diagnostics->errors < HD_MAX_ERRORS; i++)
        if (!strcmp(request->uses[i].name, name))
            return request->uses[i].loc;
    return (HdLoc){0};
}

static bool resolve(void *user, const char *name, bool is_optional, HdJitImport *import)
{
    Linker *linker = user;
    for (size_t i = 0; i < TASK_CALLS; i++) {
        if (strcmp(name, task_calls[i]) != 0)
            continue;
        bool is_chosen = linker->tasks[i].address || choose_tasks(linker);
        *import = linker->tasks[i];
        return is_chosen;
    }
    import->address = find_in_host(linker->request, name);
    if (!import->address)
        import->address = find_in_process(name);
    if (import->address || is_optional)
        return true;
    hd_error(linker->request->diagnostics, place_of_use(linker->request, name),
             "'%s' is defined neither by the kernel nor by this process", name);
    return false;
}

/* What follows "___" tells overloads apart for a linker, and is noise in a backtrace or profile. */
static void shorten_name(char *name)
{
    char *mangling = *name ? strstr(name + 1, "___") : NULL;
    while (mangling && mangling[3] == '_')
        mangling++;
    if (mangling)
        *mangling = '\0';
}

/* Also gives the other functions the names that they have in the source. */
static bool find_exports(const HdJitObject *object, const HdJitRequest *request)
{
    HdArena scratch = {0};
    HdNames names = {0};
    HdMap defined = {0}, is_export = {0};
    for (size_t i = 1; i < object->symbol_count; i++) {
        const char *name = object->names + object->symbols[i].st_name;
        if (hd_jit_object_address(object, &object->symbols[i]))
            hd_map_put(&scratch, &defined, hd_intern(&scratch, &names, name, strlen(name)),
                       &object->symbols[i]);
    }
    bool has_all = true;
    for (size_t i = 0; i < request->symbol_count; i++) {
        const char *name = request->symbols[i].name;
        const Elf64_Sym *symbol =
            hd_map_get(&defined, hd_intern(&scratch, &names, name, strlen(name)));
        if (!symbol) {
            hd_error(request->diagnostics, (HdLoc){0}, "cannot load the code: it lacks '%s'", name);
            has_all = false;
            continue;
        }
        uintptr_t address = hd_jit_object_address(object, symbol);
        memcpy(request->symbols[i].address, &address, sizeof address);
        hd_map_put(&scratch, &is_export, symbol, symbol);
    }
    for (size_t i = 1; i < object->symbol_count; i++) {
        const Elf64_Sym *symbol = &object->symbols[i];
        if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && !hd_map_get(&is_export, symbol))
            shorten_name(object->names + symbol->st_name);
    }
    hd_arena_release(&scratch);
    return has_all;
}

HdJit *hd_jit_link(const HdJitRequest *request)
{
    HdArena arena = {0};
    HdJit *jit = hd_new(&arena, HdJit);
    jit->object.file = hd_arena_copy(&arena, request->object.data, request->object.size);
    jit->object.file_size = request->object.size;
    jit->arena = arena;
    jit->host = *request->host;
    Linker linker = {.jit = jit, .request = request};
    if (!hd_jit_object_load(&jit->object, request->diagnostics, resolve, &linker) ||
        !find_exports(&jit->object, request)) {
        hd_jit_destroy(jit);
        return NULL;
    }
    hd_debugger_add(&jit->debugger_entry, &jit->object);
    jit->is_in_perf_map = hd_perf_map_add(&jit->object, request->diagnostics);
    return jit;
}

void hd_jit_destroy(HdJit *jit)
{
    if (!jit)
        return;
    hd_debugger_remove(&jit->debugger_entry);
    /* Later code at these addresses would be mistaken for this: perf's map cannot take a name back,
     * and GDB would think that its breakpoints were still in place. */
    hd_jit_object_unload(&jit->object, jit->is_in_perf_map || hd_debugger_is_watching());
    hd_arena_release(&jit->arena);
}
