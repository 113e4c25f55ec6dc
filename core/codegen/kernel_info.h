/* What a GPU kernel's attributes tell whoever launches it. */
#ifndef HD_CODEGEN_KERNEL_INFO_H
#define HD_CODEGEN_KERNEL_INFO_H

#include <llvm-c/Types.h>
#include <stdbool.h>
#include <stdint.h>

#include "runtime/gpu_notes.h"

typedef struct HdKernelInfo {
    HdKernelGrid grid;
    unsigned block_size;         /* the most threads in a block; 0 if the kernel sets no limit */
    uint64_t workspace;          /* bytes; if both are 0, the pointer may be null */
    uint64_t workspace_per_warp; /* more bytes, for each warp of the grid */
    uint64_t thread_stack;       /* bytes for each thread; 0 if the driver can work that out */
} HdKernelInfo;

HdKernelInfo hd_kernel_info(LLVMValueRef kernel);

#endif
