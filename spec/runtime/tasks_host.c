/* Drives the task runtime as compiled kernels and their hosts do.
 * usage: tasks_host LIBRARY CASE, where LIBRARY holds the runtime. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/tasks.h"
#include "spec/support/host.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
#define TASK(name)                                                                                 \
    static void name(void *data, int thread, int threads, int index, int count, int x, int y,      \
                     int z, int nx, int ny, int nz)

enum { CPUS = 4, HOSTS = 6 };

/* Gives the pool the same size on every machine. */
int sched_getaffinity(pid_t pid, size_t cpusetsize, cpu_set_t *cpuset)
{
    CPU_ZERO(cpuset);
    for (int cpu = 0; cpu < CPUS; cpu++)
        CPU_SET(cpu, cpuset);
    return 0;
}

static const char *library_path;
static void *library;
static __typeof__(&ISPCAlloc) task_alloc;
static __typeof__(&ISPCLaunch) task_launch;
static __typeof__(&ISPCSync) task_sync;

static void load(void)
{
    library = dlopen(library_path, RTLD_NOW);
    CHECK(library);
    task_alloc = dlsym(library, "ISPCAlloc");
    task_launch = dlsym(library, "ISPCLaunch");
    task_sync = dlsym(library, "ISPCSync");
}

static void run(HdTask *task, void *data, int count)
{
    void *handle = NULL;
    task_launch(&handle, task, data, count, 1, 1);
    task_sync(handle);
}

TASK(count_visit)
{
    CHECK(count == nx * ny * nz && index == x + nx * (y + ny * z));
    CHECK(x < nx && y < ny && z < nz);
    ((int *)data)[index]++;
}

static void grid(void)
{
    int visits[37 * 5 * 11] = {0};
    void *handle = NULL;
    task_launch(&handle, count_visit, visits, 37, 0, 11);
    task_launch(&handle, count_visit, visits, -37, -5, 11);
    task_launch(&handle, count_visit, visits, 37, 5, 11);
    task_sync(handle);
    for (int i = 0; i < 37 * 5 * 11; i++)
        CHECK(visits[i] == 1);
}

static void memory(void)
{
    void *handle = NULL;
    int *visits[1000];
    for (int i = 0; i < 1000; i++) {
        int alignment = 4 << (i % 11);
        visits[i] = task_alloc(&handle, sizeof(int), alignment);
        CHECK((uintptr_t)visits[i] % alignment == 0);
        *visits[i] = i;
    }
    for (int i = 0; i < 1000; i++) {
        CHECK(*visits[i] == i);
        task_launch(&handle, count_visit, visits[i], 1, 1, 1);
    }
    task_sync(handle);
}

static atomic_int index_holders[CPUS];

typedef struct Tree {
    int depth;
    atomic_int *leaves;
} Tree;

TASK(branch)
{
    CHECK(threads == CPUS && thread >= 0 && thread < threads);
    CHECK(index_holders[thread]++ == 0);
    sched_yield();
    index_holders[thread]--;
    const Tree *tree = data;
    if (tree->depth == 0)
        ++*tree->leaves;
    else
        run(branch, &(Tree){tree->depth - 1, tree->leaves}, 3);
}

static void *grow_tree(void *unused)
{
    atomic_int leaves = 0;
    run(branch, &(Tree){4, &leaves}, 3);
    CHECK(leaves == 3 * 3 * 3 * 3 * 3);
    return NULL;
}

static void nested(void)
{
    grow_tree(NULL);
}

static void hosts(void)
{
    pthread_t threads[HOSTS];
    for (int i = 0; i < HOSTS; i++)
        CHECK(pthread_create(&threads[i], NULL, grow_tree, NULL) == 0);
    for (int i = 0; i < HOSTS; i++)
        pthread_join(threads[i], NULL);
}

/* Returns only when every task of the launch is running at once. */
TASK(meet)
{
    atomic_int *arrived = data;
    ++*arrived;
    while (*arrived < count)
        sched_yield();
}

static void run_on_every_cpu(HdTask *task)
{
    atomic_int arrived = 0;
    run(task, &arrived, CPUS);
}

static void parallel(void)
{
    run_on_every_cpu(meet);
}

TASK(check_rounding)
{
    meet(data, thread, threads, index, count, x, y, z, nx, ny, nz);
    volatile float one = 1, tiny = 1e-20F;
    CHECK(one + tiny > one);
}

static void rounding(void)
{
    parallel();
    fesetround(FE_UPWARD);
    run_on_every_cpu(check_rounding);
}

static void forked(void)
{
    parallel();
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        parallel();
        _exit(dlclose(library));
    }
    int status = 1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    parallel();
}

static void unload(void)
{
    for (int round = 0; round < 20; round++) {
        parallel();
        dlclose(library); /* a worker left spinning in it would crash */
        CHECK(!dlopen(library_path, RTLD_NOW | RTLD_NOLOAD));
        load();
    }
}

TASK(exit_or_hang)
{
    meet(data, thread, threads, index, count, x, y, z, nx, ny, nz);
    if (thread == 1)
        exit(0);
    for (;;)
        pause();
}

static void exiting(void)
{
    run_on_every_cpu(exit_or_hang);
    CHECK(!"a task ends the process");
}

int main(int argc, char **argv)
{
    static const HostCase cases[] = {
        {"grid", grid},   {"memory", memory},     {"nested", nested},
        {"hosts", hosts}, {"parallel", parallel}, {"rounding", rounding},
        {"fork", forked}, {"unload", unload},     {"exit", exiting}};
    CHECK(argc == 3);
    alarm(60); /* a deadlock fails instead of hanging */
    library_path = argv[1];
    load();
    CHECK(run_case(cases, COUNT(cases), argv[2]));
    return 0;
}
