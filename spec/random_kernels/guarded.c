/* Runs kernels on arrays that touch guard pages, beside a rival thread, in a process of their own.
 */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <lauxlib.h>
#include <lua.h>

enum { PAGE = 4096, GUARD = 16 * PAGE, MAX_ARRAYS = 16, NOTE_SIZE = 4096, CPU_SECONDS = 120 };

/* What surrounds an array in its pages. */
enum { MARGIN = 0x5a };

typedef struct Array {
    const char *initial, *is_gap;
    size_t size, pages_size;
    char *pages, *bytes;
} Array;

typedef struct Run {
    Array arrays[MAX_ARRAYS];
    int count;
    sem_t started;
    atomic_bool is_over;
    bool lost_a_write;
} Run;

/* Counts up in every gap. A kernel that writes back what it read there undoes a step. */
static void step_gaps(Run *run, const Array *array, unsigned round)
{
    for (size_t i = 0; array->is_gap && i < array->size; i++) {
        if (!array->is_gap[i])
            continue;
        volatile char *gap = array->bytes + i;
        run->lost_a_write |= *gap != (char)(array->initial[i] + round);
        *gap = (char)(array->initial[i] + round + 1);
    }
}

static void *rival(void *argument)
{
    Run *run = argument;
    sem_post(&run->started);
    for (unsigned round = 0; !run->is_over; round++) {
        for (int i = 0; i < run->count; i++)
            step_gaps(run, &run->arrays[i], round);
        /* Waking interrupts the kernel where the two share a core. */
        if (round % 16 == 0)
            usleep(1);
    }
    return NULL;
}

/* Maps the array that the table on top of the stack describes, and replaces that by its pointer. */
static void map_array(lua_State *L, Array *array, bool at_end)
{
    lua_getfield(L, -1, "initial");
    array->initial = lua_tolstring(L, -1, &array->size);
    lua_getfield(L, -2, "gaps");
    array->is_gap = lua_tostring(L, -1);
    lua_getfield(L, -3, "low");
    lua_Integer low = lua_tointeger(L, -1);
    lua_pop(L, 4);

    array->pages_size = (array->size + PAGE - 1) / PAGE * PAGE;
    char *mapping = mmap(NULL, GUARD + array->pages_size + GUARD, PROT_NONE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        luaL_error(L, "cannot map an array");
    array->pages = mapping + GUARD;
    array->bytes = array->pages + (at_end ? array->pages_size - array->size : 0);
    mprotect(array->pages, array->pages_size, PROT_READ | PROT_WRITE);
    memset(array->pages, MARGIN, array->pages_size);
    memcpy(array->bytes, array->initial, array->size);
    if (!array->is_gap)
        mprotect(array->pages, array->pages_size, PROT_READ);
    lua_pushlightuserdata(L, array->bytes - low);
}

static void restore_all_but_gaps(const Array *array)
{
    for (size_t i = 0; array->is_gap && i < array->size; i++)
        if (!array->is_gap[i])
            array->bytes[i] = array->initial[i];
}

static bool has_intact_margins(const Array *array)
{
    const char *margin = array->bytes == array->pages ? array->bytes + array->size : array->pages;
    for (size_t i = 0; i < array->pages_size - array->size; i++)
        if (margin[i] != MARGIN)
            return false;
    return true;
}

/* Calls the function at index 1 with the pointers on top of the stack. */
static void call_kernel(lua_State *L, int count, int results)
{
    lua_pushvalue(L, 1);
    for (int i = 0; i < count; i++)
        lua_pushvalue(L, -count - 1);
    lua_call(L, count, results);
}

static void race(lua_State *L, Run *run, lua_Integer calls)
{
    pthread_t thread;
    sem_init(&run->started, 0, 0);
    if (pthread_create(&thread, NULL, rival, run) != 0)
        luaL_error(L, "cannot start a thread");
    sem_wait(&run->started);
    for (lua_Integer call = 0; call < calls; call++) {
        for (int i = 0; i < run->count; i++)
            restore_all_but_gaps(&run->arrays[i]);
        call_kernel(L, run->count, 0);
    }
    run->is_over = true;
    pthread_join(thread, NULL);
    sem_destroy(&run->started);
}

/* run(kernel, arrays, at_end, racing_calls), within `isolate`: calls the kernel with a pointer for
 * each array, whose end or else whose start touches a guard page. An array has its `initial` bytes,
 * the offset `low` of the first from its pointer and, unless it is read-only, `gaps`: a byte for
 * each, which is not zero where the kernel has no business. Returns the kernel's result, a list of
 * the arrays' bytes after it, and whether it wrote beside an array or undid the rival's writes. */
static int run_kernel(lua_State *L)
{
    Run run = {.count = (int)luaL_len(L, 2)};
    luaL_argcheck(L, run.count <= MAX_ARRAYS, 2, "too many arrays");
    luaL_checkstack(L, 3 * MAX_ARRAYS, NULL);
    bool at_end = lua_toboolean(L, 3);
    lua_Integer racing_calls = luaL_checkinteger(L, 4);
    lua_newtable(L);
    int contents = lua_gettop(L);
    for (int i = 0; i < run.count; i++) {
        lua_geti(L, 2, i + 1);
        map_array(L, &run.arrays[i], at_end);
    }
    call_kernel(L, run.count, 1);
    lua_replace(L, contents - 1);
    for (int i = 0; i < run.count; i++) {
        lua_pushlstring(L, run.arrays[i].bytes, run.arrays[i].size);
        lua_seti(L, contents, i + 1);
    }
    if (racing_calls > 0)
        race(L, &run, racing_calls);
    bool strayed = run.lost_a_write;
    for (const Array *array = run.arrays; array < run.arrays + run.count; array++) {
        strayed |= !has_intact_margins(array);
        munmap(array->pages - GUARD, GUARD + array->pages_size + GUARD);
    }
    lua_settop(L, contents);
    lua_pushboolean(L, strayed);
    return 3;
}

static int write_note(lua_State *L)
{
    snprintf(lua_touserdata(L, lua_upvalueindex(1)), NOTE_SIZE, "%s", luaL_checkstring(L, 1));
    return 0;
}

_Noreturn static void be_child(lua_State *L, char *note)
{
    signal(SIGSEGV, SIG_DFL); /* a sanitizer would call it a finding of its own */
    setrlimit(RLIMIT_CPU, &(struct rlimit){CPU_SECONDS, CPU_SECONDS + 1});
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    lua_settop(L, 1);
    lua_pushlightuserdata(L, note);
    lua_pushcclosure(L, write_note, 1);
    if (lua_pcall(L, 1, 0, 0) == LUA_OK)
        _exit(0);
    size_t used = strlen(note);
    snprintf(note + used, NOTE_SIZE - used, ": %s", lua_tostring(L, -1));
    _exit(1);
}

/* isolate(body): runs body(note) in a child process. Returns whether it ended well, its last note
 * followed by its error or signal, and the processor's seconds that it took. */
static int isolate(lua_State *L)
{
    char *note = mmap(NULL, NOTE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = note == MAP_FAILED ? -1 : fork();
    if (child == 0)
        be_child(L, note);
    int status;
    struct rusage used;
    if (child < 0 || wait4(child, &status, 0, &used) < 0)
        return luaL_error(L, "cannot run a child process");
    lua_pushboolean(L, status == 0);
    if (WIFSIGNALED(status))
        lua_pushfstring(L, "%s: %s", note, strsignal(WTERMSIG(status)));
    else
        lua_pushstring(L, note);
    lua_pushnumber(L, (double)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) +
                          (1e-6 * (double)(used.ru_utime.tv_usec + used.ru_stime.tv_usec)));
    munmap(note, NOTE_SIZE);
    return 3;
}

__attribute__((visibility("default"))) int luaopen_guarded(lua_State *L)
{
    static const luaL_Reg functions[] = {{"run", run_kernel}, {"isolate", isolate}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
