/* The default thread pool. One lock guards the queues, and is taken per launch, never per task:
 * threads that have joined a launch claim its tasks with an atomic counter.
 *
 * Thread indices are tickets, one per CPU. Workers and syncing host threads alike hold one while
 * they run tasks, so indices stay unique and the CPUs are never oversubscribed. */
#define _GNU_SOURCE
#include "runtime/tasks.h"

#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <xmmintrin.h>

#include "heddle/heddle.h"
#include "heddle/internal/posix.h"

enum {
    MAX_THREADS = CPU_SETSIZE,
    SPINS_BEFORE_SLEEP = 1000, /* about the time that waking a thread takes */
    CLAIMS_PER_THREAD = 8,     /* claims shrink as a launch drains, to balance uneven tasks */
};

typedef struct Launch {
    struct Launch *next;
    HdTask *task;
    void *data;
    int counts[3];
    unsigned float_mode; /* the launcher's, so that a result does not depend on the thread */
    uint64_t total;
    _Atomic uint64_t claimed;
} Launch;

typedef struct Block {
    struct Block *next;
} Block;

/* What a handle points to: the launches of one call of one function. */
typedef struct Group {
    struct Group *next;   /* in pool.groups, while it has launches */
    struct Group *parent; /* the group of the task that made this one */
    Launch *first, *last; /* those that may have tasks left to claim */
    int runners;
    Block *blocks; /* touched only by the launching thread */
} Group;

typedef struct Pool {
    pthread_mutex_t lock;
    pthread_cond_t wake_worker, wake_syncers;
    atomic_uint changes;
    Group *groups;
    bool stopping;
    int thread_count, worker_count, free_index_count;
} Pool;

#define NEW_POOL                                                                                   \
    {.lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,                                                \
     .wake_worker = PTHREAD_COND_INITIALIZER,                                                      \
     .wake_syncers = PTHREAD_COND_INITIALIZER}

static Pool pool = NEW_POOL;
static pthread_t workers[MAX_THREADS];
static int free_indices[MAX_THREADS];

/* The task that this thread is inside, if any, and the index that it holds meanwhile. */
static _Thread_local Group *running_group;
static _Thread_local int running_index;

/* Runs a launch's tasks from `at` up to `end`. */
static void run_range(const Launch *launch, uint64_t at, uint64_t end, int thread_index,
                      int thread_count)
{
    const int *counts = launch->counts;
    unsigned own_float_mode = _mm_getcsr();
    _mm_setcsr(launch->float_mode);
    uint64_t row = at / counts[0];
    int x = at % counts[0], y = row % counts[1], z = row / counts[1];
    for (; at < end; at++) {
        launch->task(launch->data, thread_index, thread_count, (int)at, (int)launch->total, x, y, z,
                     counts[0], counts[1], counts[2]);
        if (++x == counts[0]) {
            x = 0;
            if (++y == counts[1]) {
                y = 0;
                z++;
            }
        }
    }
    _mm_setcsr(own_float_mode);
}

static void run_tasks(Launch *launch, int thread_count)
{
    for (uint64_t at = 0; at < launch->total;) {
        uint64_t size = 1 + (launch->total - at) / (CLAIMS_PER_THREAD * (uint64_t)thread_count);
        if (!atomic_compare_exchange_weak(&launch->claimed, &at, at + size))
            continue;
        run_range(launch, at, at + size, running_index, thread_count);
        at += size;
    }
}

static void append(Group *group, Launch *launch)
{
    *(group->first ? &group->last->next : &group->first) = launch;
    group->last = launch;
}

/* From here to `work`, functions are called with the lock held. */

static void announce(uint64_t workers_wanted)
{
    pool.changes++;
    pthread_cond_broadcast(&pool.wake_syncers);
    for (uint64_t i = 0; i < workers_wanted && i < (uint64_t)pool.worker_count; i++)
        pthread_cond_signal(&pool.wake_worker);
}

static void await_change(pthread_cond_t *wake)
{
    unsigned seen = pool.changes;
    pthread_mutex_unlock(&pool.lock);
    for (int spin = 0; spin < SPINS_BEFORE_SLEEP && pool.changes == seen; spin++)
        _mm_pause();
    pthread_mutex_lock(&pool.lock);
    if (pool.changes == seen)
        pthread_cond_wait(wake, &pool.lock); // NOLINT(*-wake-up-functions,cert-con*): callers loop
}

static void enqueue(Group *group, Launch *launch)
{
    if (!group->first) {
        group->next = pool.groups;
        pool.groups = group;
    }
    append(group, launch);
}

static void dequeue_first(Group *group)
{
    group->first = group->first->next;
    if (group->first)
        return;
    Group **link = &pool.groups;
    while (*link != group)
        link = &(*link)->next;
    *link = group->next;
}

/* A syncing thread takes only work that its own sync waits for. Anything else could delay its
 * return without bound, and grow its stack likewise. A NULL `awaited` accepts any work. */
static Group *find_work(const Group *awaited)
{
    for (Group *group = pool.groups; group; group = group->next) {
        const Group *ancestor = group;
        while (ancestor && ancestor != awaited)
            ancestor = ancestor->parent;
        if (ancestor == awaited)
            return group;
    }
    return NULL;
}

/* Joins one launch until its tasks are all claimed. Returns false if it can join none. */
static bool help(const Group *awaited)
{
    Group *outer = running_group, *group = find_work(awaited);
    if (!group || (!outer && pool.free_index_count == 0))
        return false;
    if (!outer)
        running_index = free_indices[--pool.free_index_count];
    Launch *launch = group->first;
    int thread_count = pool.thread_count;
    group->runners++;
    if (launch->total == 1)
        dequeue_first(group); /* nobody else could join it */

    pthread_mutex_unlock(&pool.lock);
    running_group = group;
    run_tasks(launch, thread_count);
    running_group = outer;
    pthread_mutex_lock(&pool.lock);

    if (group->first == launch)
        dequeue_first(group);
    group->runners--;
    if (!outer)
        free_indices[pool.free_index_count++] = running_index;
    announce(pool.groups ? 1 : 0);
    return true;
}

static void *work(void *unused)
{
    (void)unused;
    pthread_mutex_lock(&pool.lock);
    while (!pool.stopping)
        if (!help(NULL))
            await_change(&pool.wake_worker);
    pthread_mutex_unlock(&pool.lock);
    return NULL;
}

/* The syncing thread stands for one CPU, and runs everything if no worker can start. */
static void start_pool(void)
{
    cpu_set_t cpus;
    pool.thread_count = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
    for (int index = pool.thread_count; index-- > 0;)
        free_indices[pool.free_index_count++] = index;

    pool.worker_count = 0;
    while (!pool.stopping && pool.worker_count < pool.thread_count - 1 &&
           hd_start_thread(&workers[pool.worker_count], work, NULL))
        pool.worker_count++;
}

/* Workers must not outlive their code when it is unloaded. If tasks are running, the process is
 * exiting instead, perhaps from one of them, and must not wait. */
__attribute__((destructor)) static void stop_pool(void)
{
    pthread_mutex_lock(&pool.lock);
    int joinable = pool.free_index_count == pool.thread_count ? pool.worker_count : 0;
    pool.stopping = true;
    announce(MAX_THREADS);
    pthread_mutex_unlock(&pool.lock);
    for (int i = 0; i < joinable; i++)
        pthread_join(workers[i], NULL);
}

/* The child of a fork has none of the workers, and the lock may have been held by one. */
static void forget_pool(void)
{
    pool = (Pool)NEW_POOL;
    running_group = NULL;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_pool);
}

static void *allocate(size_t size)
{
    void *memory = malloc(size);
    if (!memory)
        abort();
    return memory;
}

void *ISPCAlloc(void **handle, int64_t size, int32_t alignment)
{
    Group *group = *handle;
    if (!group) {
        *handle = group = allocate(sizeof *group);
        *group = (Group){.parent = running_group};
    }
    Block *block = allocate(sizeof *block + size + alignment);
    block->next = group->blocks;
    group->blocks = block;
    char *start = (char *)(block + 1);
    return start + (-(uintptr_t)start & (alignment - 1));
}

/* NULL if it has no tasks. */
static Launch *new_launch(void **handle, void *task, void *data, int count0, int count1, int count2)
{
    Launch *launch = ISPCAlloc(handle, sizeof(Launch), _Alignof(Launch));
    if (count0 < 1 || count1 < 1 || count2 < 1)
        return NULL;
    *launch = (Launch){.task = (HdTask *)task,
                       .data = data,
                       .counts = {count0, count1, count2},
                       .float_mode = _mm_getcsr(),
                       .total = (uint64_t)count0 * count1 * count2};
    return launch;
}

static void free_group(Group *group)
{
    for (Block *block = group->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    free(group);
}

void ISPCLaunch(void **handle, void *task, void *data, int count0, int count1, int count2)
{
    Launch *launch = new_launch(handle, task, data, count0, count1, count2);
    if (!launch)
        return;
    pthread_mutex_lock(&pool.lock);
    if (pool.thread_count == 0)
        start_pool();
    enqueue(*handle, launch);
    announce(launch->total);
    pthread_mutex_unlock(&pool.lock);
}

void ISPCSync(void *handle)
{
    Group *group = handle;
    if (!group)
        return;
    pthread_mutex_lock(&pool.lock);
    while (group->first || group->runners > 0)
        if (!help(group))
            await_change(&pool.wake_syncers);
    pthread_mutex_unlock(&pool.lock);
    free_group(group);
}

/* ---- A host's job system in place of the pool ---- */

/* The tasks of all of a group's launches, numbered in one sequence. */
typedef struct Batch {
    struct Span {
        const Launch *launch;
        uint64_t start;
    } *spans;
    size_t span_count;
    uint64_t first; /* the number of job 0 */
    int thread_count;
} Batch;

static void run_job(void *data, int index, int thread_index)
{
    const Batch *batch = data;
    uint64_t number = batch->first + index;
    size_t low = 0;
    for (size_t high = batch->span_count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        *(batch->spans[middle].start <= number ? &low : &high) = middle;
    }
    uint64_t at = number - batch->spans[low].start;
    run_range(batch->spans[low].launch, at, at + 1, thread_index, batch->thread_count);
}

void hd_jobs_launch(void **handle, void *task, void *data, int count0, int count1, int count2)
{
    Launch *launch = new_launch(handle, task, data, count0, count1, count2);
    if (launch)
        append(*handle, launch);
}

void hd_jobs_sync(void *handle, const HdHost *host)
{
    Group *group = handle;
    if (!group)
        return;
    size_t count = 0;
    for (const Launch *launch = group->first; launch; launch = launch->next)
        count++;
    Batch batch = {.thread_count = host->thread_count};
    batch.spans = ISPCAlloc(&handle, (int64_t)(count * sizeof(struct Span)), _Alignof(struct Span));
    uint64_t total = 0;
    for (const Launch *launch = group->first; launch; launch = launch->next) {
        batch.spans[batch.span_count++] = (struct Span){launch, total};
        total += launch->total;
    }
    for (; batch.first < total; batch.first += INT_MAX) {
        uint64_t left = total - batch.first;
        host->run_jobs(host->user, run_job, &batch, left < INT_MAX ? (int)left : INT_MAX);
    }
    free_group(group);
}
