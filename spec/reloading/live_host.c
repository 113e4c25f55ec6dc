/* Hot reload from C. usage: live-host CASE [ROUNDS], in a folder of its own. Silent on success. */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "heddle/heddle.h"
#include "spec/support/host.h"

static const char versioned[] = "export uniform int version() { return __nvvm_reflect(\"V\"); }";

static int version_of(const HdProgram *program)
{
    return ((int (*)(void))hd_program_function(program, "version"))();
}

static int newest_version(HdLive *live)
{
    HdProgram *program = hd_live_acquire(live);
    int version = program ? version_of(program) : -1;
    hd_program_release(program);
    return version;
}

static void check_success_take(HdReport *report)
{
    CHECK(report);
    (void)fputs(hd_report_text(report), stderr);
    CHECK(hd_report_succeeded(report));
    hd_report_destroy(report);
}

/* The options that the worker gets are gone before it can start. */
static void reload_as(HdLive *live, HdOptions options, int version)
{
    char key[] = "V";
    options.reflect_values = &(HdReflectValue){key, version};
    options.reflect_value_count = 1;
    hd_live_reload(live, &options);
    key[0] = '?';
}

/* ---- Lifetimes ---- */

static bool is_mapped(HdFunctionPointer function)
{
    uintptr_t page = (uintptr_t)function & -(uintptr_t)getpagesize();
    return msync((void *)page, 1, MS_ASYNC) == 0; /* NOLINT(performance-no-int-to-ptr) */
}

static void test_holders(void)
{
    HdOptions options = {.source = versioned};
    HdLive *live = hd_live_create(&options, NULL);
    check_success_take(hd_live_wait(live));
    CHECK(!hd_live_wait(live) && !hd_live_poll(live));
    HdProgram *old = hd_live_acquire(live);
    reload_as(live, options, 1);
    check_success_take(hd_live_wait(live));
    HdProgram *new = hd_live_acquire(live);
    CHECK(version_of(old) == 0 && version_of(new) == 1);

    HdFunctionPointer code = hd_program_function(old, "version");
    CHECK(is_mapped(code));
    hd_program_release(old);
    CHECK(!is_mapped(code));

    reload_as(live, options, 2);
    hd_live_destroy(live);
    CHECK(version_of(new) == 1);
    hd_program_release(new);
    hd_live_destroy(NULL);
}

/* ---- A compile that is held up in the host's callback ---- */

typedef struct Gate {
    sem_t reached, opened;
} Gate;

static bool read_at_gate(void *user, const char *path, HdBytes *bytes)
{
    CHECK(strcmp(path, "k.ispc") == 0);
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    CHECK(sigismember(&blocked, SIGINT) && sigismember(&blocked, SIGALRM));
    CHECK(!sigismember(&blocked, SIGSEGV));
    Gate *gate = user;
    sem_post(&gate->reached);
    sem_wait(&gate->opened);
    *bytes = (HdBytes){versioned, strlen(versioned)};
    return true;
}

static void test_busy(void)
{
    Gate gate;
    sem_init(&gate.reached, 0, 0);
    sem_init(&gate.opened, 0, 0);
    HdOptions options = {.name = "k.ispc", .host = {.read_file = read_at_gate, .user = &gate}};
    HdLive *live = hd_live_create(&options, NULL);
    sem_wait(&gate.reached);
    CHECK(newest_version(live) == -1 && !hd_live_poll(live));
    reload_as(live, options, 1);
    reload_as(live, options, 2);
    hd_live_reload(live, NULL);

    sem_post(&gate.opened);
    sem_wait(&gate.reached);
    CHECK(newest_version(live) == -1 && !hd_live_poll(live)); /* the first was cancelled */

    sem_post(&gate.opened);
    check_success_take(hd_live_wait(live));
    CHECK(newest_version(live) == 2);
    hd_live_destroy(live);

    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    CHECK(!sigismember(&blocked, SIGINT));
}

/* ---- Watching the host's own files ---- */

static bool read_from_memory(void *user, const char *path, HdBytes *bytes)
{
    const char *text = atomic_load((_Atomic(const char *) *)user);
    *bytes = (HdBytes){text, strlen(text)};
    return strcmp(path, "k.ispc") == 0;
}

static void test_callback(void)
{
    _Atomic(const char *) text = versioned;
    HdOptions options = {.name = "k.ispc",
                         .host = {.read_file = read_from_memory, .user = (void *)&text}};
    HdLive *live = hd_live_create(&options, &(HdLiveOptions){.watch_milliseconds = 1});
    check_success_take(hd_live_wait(live));
    atomic_store(&text, "export uniform int version() { return 7; }");
    while (newest_version(live) != 7)
        usleep(1000);
    hd_live_destroy(live);
}

/* ---- Eight threads that compile, call and swap ---- */

enum { THREADS = 8, LENGTH = 64 };

static const char launching[] =
    "task void part(uniform int x[]) {"
    "    foreach (i = 16 * taskIndex ... 16 * taskIndex + 16) x[i] = i + __nvvm_reflect(\"V\"); }"
    "export void fill(uniform int x[]) { launch[4] part(x); }"
    "export uniform int version() { return __nvvm_reflect(\"V\"); }";

static int rounds = 2;

typedef struct Crowd {
    HdLive *shared;
    atomic_int arrivals, compilers;
} Crowd;

static void call_take(HdProgram *program)
{
    if (!program)
        return;
    int x[LENGTH] = {0};
    ((void (*)(int *))hd_program_function(program, "fill"))(x);
    for (int i = 0; i < LENGTH; i++)
        CHECK(x[i] == i + version_of(program));
    hd_program_release(program);
}

/* Each calls the shared program until the last has done its compiles. Half use one cache. */
static void *join_crowd(void *data)
{
    Crowd *crowd = data;
    int index = atomic_fetch_add(&crowd->arrivals, 1);
    HdOptions options = {.source = launching, .cache_folder = index % 2 ? NULL : "cache"};
    for (int round = 0; round < rounds; round++) {
        reload_as(crowd->shared, options, (index + round) % 5);
        HdReport *report;
        HdProgram *own = hd_compile(&options, &report);
        check_success_take(report);
        call_take(own);
        call_take(hd_live_acquire(crowd->shared));
        report = round % 2 ? hd_live_wait(crowd->shared) : hd_live_poll(crowd->shared);
        if (report)
            check_success_take(report);
    }
    if (index == 0) { /* swaps while the others do little but call */
        for (int version = 0; version < 4 * rounds; version++) {
            reload_as(crowd->shared, options, version % 5);
            hd_report_destroy(hd_live_wait(crowd->shared));
        }
    }
    atomic_fetch_sub(&crowd->compilers, 1);
    while (atomic_load(&crowd->compilers)) {
        call_take(hd_live_acquire(crowd->shared));
        usleep(500);
    }
    return NULL;
}

static void test_threads(void)
{
    Crowd crowd = {.shared = hd_live_create(&(HdOptions){.source = launching}, NULL),
                   .compilers = THREADS};
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, join_crowd, &crowd) == 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    CHECK(newest_version(crowd.shared) >= 0);
    hd_live_destroy(crowd.shared);
}

/* ---- Swaps that catch threads in the middle of acquiring ---- */

static void *keep_acquiring(void *data)
{
    Crowd *crowd = data;
    while (atomic_load_explicit(&crowd->compilers, memory_order_relaxed))
        hd_program_release(hd_live_acquire(crowd->shared));
    return NULL;
}

static void test_swaps(void)
{
    HdOptions options = {.source = versioned, .cache_folder = "cache"};
    Crowd crowd = {.shared = hd_live_create(&options, NULL), .compilers = 1};
    check_success_take(hd_live_wait(crowd.shared));
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, keep_acquiring, &crowd) == 0);
    for (int i = 0; i < 6 * rounds; i++) {
        hd_live_reload(crowd.shared, NULL);
        check_success_take(hd_live_wait(crowd.shared));
    }
    atomic_store(&crowd.compilers, 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    hd_live_destroy(crowd.shared);
}

int main(int argc, char **argv)
{
    static const HostCase cases[] = {
        {"holders", test_holders}, {"busy", test_busy},   {"callback", test_callback},
        {"threads", test_threads}, {"swaps", test_swaps},
    };
    if (argc > 2)
        rounds = (int)strtol(argv[2], NULL, 10);
    alarm(120 + (10 * rounds)); /* a deadlock must fail */
    CHECK(argc > 1 && run_case(cases, COUNT(cases), argv[1]));
    return 0;
}
