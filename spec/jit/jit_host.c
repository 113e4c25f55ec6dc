/* A host that supplies symbols and jobs, and loads and unloads code. Its argument names a check. */
#define _GNU_SOURCE
#include <fenv.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unwind.h>

#include "heddle/steps.h"
#include "spec/support/host.h"

/* Gang IR is lowered by the default pipeline, and the result is read back to make an image. */
static HdBytes make_image(HdContext *context, const char *source)
{
    HdReport *report = hd_translate(&(HdOptions){.source = source}, HD_OUTPUT_BITCODE);
    if (!hd_report_succeeded(report))
        fail_at(__LINE__, hd_report_text(report));
    HdModule *module = hd_module_read(context, "k.bc", hd_report_output(report));
    HdBytes image;
    CHECK(module && hd_module_emit_image(module, &image));
    hd_report_destroy(report);
    return image;
}

/* With a `refusal`, loading must fail with one error that holds it. */
static HdProgram *load(HdBytes image, HdHost host, const char *refusal)
{
    HdContext *context = hd_context_create(&(HdContextOptions){.host = host});
    HdProgram *program = hd_program_load_image(context, image, NULL);
    size_t count;
    const HdDiagnostic *said = hd_context_diagnostics(context, &count);
    CHECK(refusal ? !program && count == 1 && strstr(said->message, refusal) : program && !count);
    hd_context_destroy(context);
    return program;
}

static int run(const HdProgram *program, int *values)
{
    return ((int (*)(int *))hd_program_function(program, "run"))(values);
}

/* ---- Symbols ---- */

static int triple(int value)
{
    return 3 * value;
}

static void *find_symbol(void *user, const char *name)
{
    if (!strcmp(name, "counter"))
        return user;
    return !strcmp(name, "triple") || !strcmp(name, "toupper") ? (void *)triple : NULL;
}

static void check_symbols(HdContext *context)
{
    HdBytes image = make_image(context, "extern uniform int counter;"
                                        "extern \"C\" uniform int triple(uniform int);"
                                        "extern \"C\" uniform int toupper(uniform int);"
                                        "extern \"C\" uniform int tolower(uniform int);"
                                        "export uniform int run(uniform int x[]) {"
                                        "  return triple(++counter) + toupper(1) + tolower(65); }");
    int *low = mmap(NULL, sizeof *low, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
    int high = 10;
    HdProgram *first = load(image, (HdHost){.find_symbol = find_symbol, .user = low}, NULL);
    HdProgram *second = load(image, (HdHost){.find_symbol = find_symbol, .user = &high}, NULL);
    CHECK(run(first, NULL) == 103 && run(second, NULL) == 133 && *low == 1 && high == 11);
    load(image, (HdHost){.find_symbol = find_symbol}, "'counter' is defined neither");
    hd_program_release(first);
    hd_program_release(second);
}

/* ---- Jobs ---- */

enum { JOB_THREADS = 3, GRID = 2 * 3 * 4, SINGLES = 5, VALUES = GRID + SINGLES + 2 };

static const char launcher[] =
    "task void cell(uniform int x[], uniform int k) {"
    "  x[taskIndex] += k + taskIndex0 + 10 * taskIndex1 + 100 * taskIndex2 + 1000 * taskCount; }"
    "task void leaf(uniform int x[]) { atomic_add_global(x, 1); }"
    "task void branch(uniform int x[]) { launch[7] leaf(x); }"
    "task void divide(uniform int x[]) { x[0] = intbits(1.0f / x[0]); x[1] = threadCount; }"
    "export uniform int run(uniform int x[]) {"
    "  launch[2, 3, 4] cell(x, 5); launch[0] leaf(x);"
    "  for (uniform int i = 0; i < 5; i++) launch[i + 1] branch(x + 24 + i);"
    "  sync; launch divide(x + 29); sync; return x[30]; }";

typedef struct Jobs {
    atomic_int calls, first_count;
} Jobs;

typedef struct Share {
    HdJob *job;
    void *data;
    int count, thread_index;
} Share;

static _Thread_local int own_index = -1;

static void *run_share(void *data)
{
    const Share *share = data;
    own_index = share->thread_index;
    fesetround(FE_UPWARD);
    for (int i = own_index; i < share->count; i += JOB_THREADS)
        share->job(share->data, i, own_index);
    CHECK(fegetround() == FE_UPWARD);
    return NULL;
}

static void run_jobs(void *user, HdJob *job, void *data, int count)
{
    Jobs *jobs = user;
    if (jobs->calls++ == 0)
        jobs->first_count = count;
    if (own_index >= 0) {
        while (count-- > 0)
            job(data, count, own_index);
        return;
    }
    pthread_t threads[JOB_THREADS];
    Share shares[JOB_THREADS];
    for (int i = 0; i < JOB_THREADS; i++) {
        shares[i] = (Share){job, data, count, i};
        CHECK(pthread_create(&threads[i], NULL, run_share, &shares[i]) == 0);
    }
    for (int i = 0; i < JOB_THREADS; i++)
        pthread_join(threads[i], NULL);
}

/* Returns the threadCount that the tasks saw. */
static int check_launches(const HdProgram *program)
{
    int x[VALUES] = {[GRID + SINGLES] = 3};
    fesetround(FE_DOWNWARD);
    int thread_count = run(program, x);
    fesetround(FE_TONEAREST);
    for (int i = 0; i < GRID; i++)
        CHECK(x[i] == 5 + i % 2 + 10 * (i / 2 % 3) + 100 * (i / 6) + 1000 * GRID);
    for (int i = 0; i < SINGLES; i++)
        CHECK(x[GRID + i] == 7 * (i + 1));
    CHECK(x[GRID + SINGLES] == 0x3eaaaaaa); /* a third, rounded down */
    return thread_count;
}

static void check_jobs(HdContext *context)
{
    HdBytes image = make_image(context, launcher);
    Jobs jobs[2] = {0};
    HdHost host = {.run_jobs = run_jobs, .thread_count = JOB_THREADS, .user = &jobs[0]};
    HdProgram *first = load(image, host, NULL), *pooled = load(image, (HdHost){0}, NULL);
    host.thread_count = 77;
    host.user = &jobs[1];
    HdProgram *second = load(image, host, NULL);

    enum { BRANCHES = 1 + 2 + 3 + 4 + 5 };
    CHECK(check_launches(pooled) >= 1 && jobs[0].calls == 0);
    CHECK(check_launches(first) == JOB_THREADS && jobs[1].calls == 0);
    CHECK(jobs[0].calls == 2 + BRANCHES && jobs[0].first_count == GRID + BRANCHES);
    CHECK(check_launches(second) == 77 && jobs[1].calls == jobs[0].calls);
    host.thread_count = 0;
    load(image, host, "thread_count of at least 1");
    hd_program_release(first);
    hd_program_release(second);
    hd_program_release(pooled);
}

static void *own_alloc(void **handle, int64_t size, int32_t alignment)
{
    static _Alignas(64) char memory[256];
    CHECK(size <= (int64_t)sizeof memory && alignment <= 64);
    return *handle = memory;
}

typedef void Task(void *, int, int, int, int, int, int, int, int, int, int);

static void own_launch(void **handle, Task *task, void *data, int count, int rows, int layers)
{
    CHECK(*handle == data);
    task(data, 0, 99, 0, count, 0, 0, 0, count, rows, layers);
}

static void own_sync(void *handle)
{
    CHECK(handle);
}

static void *find_task_call(void *sync, const char *name)
{
    if (!strcmp(name, "ISPCAlloc"))
        return (void *)own_alloc;
    if (!strcmp(name, "ISPCLaunch"))
        return (void *)own_launch;
    return strcmp(name, "ISPCSync") ? NULL : sync;
}

static void check_task_calls(HdContext *context)
{
    HdBytes image = make_image(context, "task void t(uniform int x[]) { x[0] = threadCount; }"
                                        "export uniform int run(uniform int x[]) {"
                                        "  launch t(x); sync; return x[0]; }");
    HdHost host = {.find_symbol = find_task_call, .user = (void *)own_sync};
    HdProgram *program = load(image, host, NULL);
    CHECK(run(program, &(int){0}) == 99);
    hd_program_release(program);
    load(image, (HdHost){.find_symbol = find_task_call}, "must supply 'ISPCSync' too");
}

/* ---- Loading and unloading ---- */

static const char caller[] = "extern \"C\" uniform int call_back(); uniform int calls = 1;"
                             "export uniform int run(uniform int x[]) {"
                             "  return call_back() + calls++; }";

static int give_zero(void)
{
    return 0;
}

static void *find_user(void *user, const char *name)
{
    return strcmp(name, "call_back") ? NULL : user;
}

static _Unwind_Reason_Code count_frame(struct _Unwind_Context *frame, void *count)
{
    (void)frame;
    ++*(int *)count;
    return _URC_NO_REASON;
}

__attribute__((noinline)) static int count_frames(void)
{
    int count = 0;
    _Unwind_Backtrace(count_frame, &count);
    return count;
}

static void check_unwinding(HdContext *context)
{
    HdHost host = {.find_symbol = find_user, .user = (void *)count_frames};
    HdProgram *program = load(make_image(context, caller), host, NULL);
    char *code = (char *)hd_program_function(program, "run");
    CHECK(run(program, NULL) - 1 > count_frames());
    CHECK(_Unwind_FindEnclosingFunction(code + 1) == code);
    hd_program_release(program);
    CHECK(!_Unwind_FindEnclosingFunction(code + 1));
}

/* Counts the executable mappings that have no file. */
static int count_code_mappings(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK(maps);
    int count = 0;
    for (char line[4096]; fgets(line, sizeof line, maps);) {
        CHECK(!strstr(line, " rwx"));
        count += strstr(line, " r-xp ") && !strpbrk(line, "/[");
    }
    (void)fclose(maps);
    return count;
}

static void *cycle(void *image)
{
    HdHost host = {.find_symbol = find_user, .user = (void *)give_zero};
    for (int i = 0; i < 200; i++) {
        HdProgram *program = load(*(HdBytes *)image, host, NULL);
        CHECK(run(program, NULL) == 1);
        CHECK(run(program, NULL) == 2);
        hd_program_release(program);
    }
    return NULL;
}

static void check_cycles(HdContext *context)
{
    HdBytes image = make_image(context, caller);
    cycle(&image);
    size_t before = mallinfo2().uordblks;
    cycle(&image);
    CHECK(mallinfo2().uordblks < before + 2048);

    pthread_t threads[8];
    for (int i = 0; i < 8; i++)
        CHECK(pthread_create(&threads[i], NULL, cycle, &image) == 0);
    for (int i = 0; i < 8; i++)
        pthread_join(threads[i], NULL);
    CHECK(count_code_mappings() == 0);
    HdHost host = {.find_symbol = find_user, .user = (void *)give_zero};
    HdProgram *program = load(image, host, NULL);
    CHECK(count_code_mappings() == 1);
    hd_program_release(program);
}

static void *release(void *program)
{
    hd_program_release(program);
    return NULL;
}

/* Each program keeps the one before it alive. */
static void check_chain(HdContext *context)
{
    enum { LENGTH = 2000 };
    HdBytes image = make_image(context, caller);
    HdProgram *last = load(image, (HdHost){.find_symbol = find_user, .user = give_zero}, NULL);
    for (int i = 1; i < LENGTH; i++) {
        HdContext *next = hd_context_create(NULL);
        hd_context_define_symbol(next, "call_back", hd_program_function(last, "run"), last);
        hd_program_release(last);
        last = hd_program_load_image(next, image, NULL);
        hd_context_destroy(next);
    }
    CHECK(run(last, NULL) == LENGTH);

    pthread_attr_t small;
    pthread_t thread;
    CHECK(pthread_attr_init(&small) == 0 && pthread_attr_setstacksize(&small, 32 << 10) == 0);
    CHECK(pthread_create(&thread, &small, release, last) == 0 && pthread_join(thread, NULL) == 0);
    pthread_attr_destroy(&small);
    CHECK(count_code_mappings() == 0);
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(HdContext *context);
    } checks[] = {
        {"symbols", check_symbols},     {"jobs", check_jobs},     {"task-calls", check_task_calls},
        {"unwinding", check_unwinding}, {"cycles", check_cycles}, {"chain", check_chain},
    };
    for (size_t i = 0; count == 2 && i < COUNT(checks); i++) {
        if (strcmp(arguments[1], checks[i].name) != 0)
            continue;
        HdContext *context = hd_context_create(NULL);
        checks[i].run(context);
        hd_context_destroy(context);
        return 0;
    }
    return 2;
}
