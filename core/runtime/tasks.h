/* The task ABI that `launch` and `sync` compile to, on a thread pool that starts at the first
 * launch. A host with its own job system defines these three functions instead.
 *
 * Any thread may launch, and so may a task. No two tasks run at once with the same thread index;
 * a task that syncs lends its index to the tasks that it launched. The child of a fork starts a new
 * pool, and must not sync on launches made before the fork. */
#ifndef HD_RUNTIME_TASKS_H
#define HD_RUNTIME_TASKS_H

#include <stdint.h>

typedef void HdTask(void *data, int thread_index, int thread_count, int task_index, int task_count,
                    int index0, int index1, int index2, int count0, int count1, int count2);

/* `*handle` is NULL at a function's first call to either of these, and they set it. Kernel code
 * cannot handle a failure, so they end the process when the system has no memory. */

#pragma GCC visibility push(default)

/* Returns memory that lasts until the sync. `alignment` is a power of two. */
void *ISPCAlloc(void **handle, int64_t size, int32_t alignment);

/* Starts a grid of calls to `task`, an HdTask. A count below one starts none. */
void ISPCLaunch(void **handle, void *task, void *data, int count0, int count1, int count2);

/* Helps to run the handle's tasks, waits for the last of them and frees the handle. */
void ISPCSync(void *handle);

#pragma GCC visibility pop

/* These two go with ISPCAlloc, and use a host's `run_jobs` in place of the pool. That call waits
 * for its jobs, so a launch only takes note, and the sync hands over every launch's tasks together.
 */
struct HdHost;
#pragma GCC visibility push(hidden)
void hd_jobs_launch(void **handle, void *task, void *data, int count0, int count1, int count2);
void hd_jobs_sync(void *handle, const struct HdHost *host);
#pragma GCC visibility pop

#endif
