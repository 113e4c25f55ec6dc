/* The NVIDIA GPUs that Heddle knows: those that CUDA 13 assembles for. LLVM cannot be asked: it
 * writes any name into the PTX, and ends the process on a PTX version that is too old. */
#ifndef HD_TARGET_NVPTX_H
#define HD_TARGET_NVPTX_H

#include "base/arena.h"

/* Versions are written without their point: 75 is sm_75, and 63 is PTX 6.3. */
typedef struct HdGpu {
    const char *name;
    unsigned sm;
    unsigned ptx; /* the first version that can name it */
} HdGpu;

/* From the oldest; NULL past the last. */
const HdGpu *hd_gpu_at(size_t index);
/* NULL for an unknown name. */
const HdGpu *hd_gpu_find(const char *name);
/* The number in a name such as "sm_90a"; 0 for a name of any other form. */
unsigned hd_gpu_number(const char *name);
/* The version that a feature such as "ptx78" names; 0 for any other. */
unsigned hd_ptx_version(const char *feature);

#endif
