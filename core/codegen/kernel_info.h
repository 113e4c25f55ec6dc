/* What a GPU kernel's attributes tell whoever launches it. */
#ifndef HD_CODEGEN_KERNEL_INFO_H
#define HD_CODEGEN_KERNEL_INFO_H

#include <llvm-c/Types.h>
#include <stdbool.h>
#include <stdint.h>

/* A launch's workspace starts with the grid barrier's bytes, which must be zero. A result follows
 * them. */
enum { HD_WORKSPACE_BARRIER_BYTES = 64 };

typedef enum HdKernelGrid {
    HD_KERNEL_GRID_ONE,         /* one warp does all the work */
    HD_KERNEL_GRID_SPREAD,      /* any grid serves */
    HD_KERNEL_GRID_COOPERATIVE, /* any grid whose blocks are all resident at once */
} HdKernelGrid;

typedef struct HdKernelInfo {
    HdKernelGrid grid;
    unsigned block_size;         /* the most threads in a block; 0 if the kernel sets no limit */
    uint64_t workspace;          /* bytes; if both are 0, the pointer may be null */
    uint64_t workspace_per_warp; /* more bytes, for each warp of the grid */
} HdKernelInfo;

HdKernelInfo hd_kernel_info(LLVMValueRef kernel);

#endif
