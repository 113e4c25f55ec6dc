/* A strict stand-in for libcuda.so.1. Misuse of it, or a leak at exit, ends the process with a
 * message. The host cannot read device addresses, new memory holds rubbish, and queued work runs
 * only when something waits for it. A kernel is run by its twin in C. The environment sets it up:
 *
 *   MOCK_DEVICES, MOCK_SM, MOCK_MEMORY, MOCK_POOLS   the machine
 *   MOCK_TOTAL   the memory that it says it has
 *   MOCK_FAIL    the function whose every call fails, or the number of the one call that does
 *   MOCK_TRACE   print each load, copy and launch
 */
#ifndef HD_SPEC_CUDA_MOCK_H
#define HD_SPEC_CUDA_MOCK_H

#include <stdint.h>

#include "runtime/cuda.h"

enum { MOST_PARAMETERS = 16, LARGEST_PARAMETER = 64 };

typedef struct Context Context;

typedef struct Entry {
    struct Entry *next;
    Context *context;
    char name[64];
    size_t sizes[MOST_PARAMETERS], count; /* from its .param list */
    unsigned most_threads;
    unsigned grid;
    size_t workspace, workspace_per_warp;
} Entry;

typedef struct Launch {
    const Entry *entry;
    size_t warps;
    _Alignas(16) char arguments[MOST_PARAMETERS][LARGEST_PARAMETER];
} Launch;

typedef enum WorkKind { WORK_ALLOCATE, WORK_FREE, WORK_COPY, WORK_FILL, WORK_LAUNCH } WorkKind;

typedef struct Work {
    struct Work *next;
    WorkKind kind;
    Context *context;
    HdGpuStream stream;
    HdCudaAddress to, from;
    size_t size;
    unsigned char byte;
    Launch launch;
} Work;

/* mock_driver.c */

__attribute__((noreturn, format(printf, 1, 2))) void mock_abort(const char *format, ...);
#define REQUIRE(condition, ...) ((condition) ? (void)0 : mock_abort(__VA_ARGS__))
size_t mock_setting(const char *name, size_t otherwise);

/* mock_device.c */

/* Returns 0 if the device is full. Memory from a pool is usable once its WORK_ALLOCATE has run. */
HdCudaAddress mock_allocate(Context *context, size_t size, bool is_from_pool);
void mock_free(Context *context, HdCudaAddress address, bool is_from_pool);
bool mock_is_on_device(HdCudaAddress address);
size_t mock_allocations(void);
/* What lies at a device address. If that is not usable memory of the context, the GPU faults, and
 * this returns NULL. */
void *mock_memory(const Context *context, HdCudaAddress address, size_t size);
bool mock_has_faulted(void);

void mock_queue(Work work);
/* Runs as little as CUDA's rules allow for a wait on the stream, or on all of a context's. */
void mock_wait(const Context *context, HdGpuStream stream, bool is_for_all);
bool mock_has_work(const Context *context);

/* mock_kernels.c */

void mock_run_kernel(const Launch *launch);

#endif
