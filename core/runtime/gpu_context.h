/* What lies behind the public handle of a GPU context. Only the count of owners ever changes. */
#ifndef HD_RUNTIME_GPU_CONTEXT_H
#define HD_RUNTIME_GPU_CONTEXT_H

#include <stdatomic.h>

#include "runtime/cuda.h"

struct HdGpuContext {
    HdCuda cuda;
    atomic_size_t owners;
    HdCudaContext context;
    bool is_primary; /* and retained by us */
    int device;
    HdGpuDevice description;
    HdCudaPool workspaces; /* NULL on a device that has no memory pools, as some virtual GPUs */
};

/* Makes the context current. If that succeeds, hd_gpu_leave must follow; it returns `result`. */
HdCudaResult hd_gpu_enter(const HdGpuContext *gpu);
HdCudaResult hd_gpu_leave(const HdGpuContext *gpu, HdCudaResult result);

/* The result of an expression that needs the context to be current. */
#define HD_IN_CONTEXT(gpu, expression)                                                             \
    __extension__({                                                                                \
        HdCudaResult entered_ = hd_gpu_enter(gpu);                                                 \
        entered_ ? entered_ : hd_gpu_leave(gpu, expression);                                       \
    })

#endif
