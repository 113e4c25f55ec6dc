/* What a GPU kernel's attributes tell whoever launches it. */
#include "codegen/kernel_info.h"

#include <string.h>

#include "ir/gang.h"
#include "ir/globals.h"

static HdKernelGrid read_grid(HdArena *arena, LLVMValueRef kernel)
{
    const char *text = hd_ir_string_attribute(arena, kernel, HD_GRID_KEY);
    if (text && strcmp(text, "spread") == 0)
        return HD_KERNEL_GRID_SPREAD;
    if (text && strcmp(text, "cooperative") == 0)
        return HD_KERNEL_GRID_COOPERATIVE;
    return HD_KERNEL_GRID_ONE;
}

HdKernelInfo hd_kernel_info(LLVMValueRef kernel)
{
    HdArena arena = {0};
    HdKernelInfo info = {
        .grid = read_grid(&arena, kernel),
        .block_size = (unsigned)hd_ir_number_attribute(&arena, kernel, "nvvm.maxntid"),
        .workspace = hd_ir_number_attribute(&arena, kernel, HD_WORKSPACE_KEY),
        .workspace_per_warp = hd_ir_number_attribute(&arena, kernel, HD_WARP_WORKSPACE_KEY),
        .thread_stack = hd_ir_number_attribute(&arena, kernel, HD_THREAD_STACK_KEY),
    };
    hd_arena_release(&arena);
    return info;
}
