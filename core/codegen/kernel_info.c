/* What a GPU kernel's attributes tell whoever launches it. */
#include "codegen/kernel_info.h"

#include <stdlib.h>
#include <string.h>

#include "ir/globals.h"

static uint64_t read_number(HdArena *arena, LLVMValueRef kernel, const char *key)
{
    const char *text = hd_ir_string_attribute(arena, kernel, key);
    return text ? strtoull(text, NULL, 10) : 0;
}

static HdKernelGrid read_grid(HdArena *arena, LLVMValueRef kernel)
{
    const char *text = hd_ir_string_attribute(arena, kernel, "heddle-grid");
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
        .block_size = (unsigned)read_number(&arena, kernel, "nvvm.maxntid"),
        .workspace = read_number(&arena, kernel, "heddle-workspace"),
        .workspace_per_warp = read_number(&arena, kernel, "heddle-workspace-per-warp"),
        .thread_stack = read_number(&arena, kernel, "heddle-thread-stack"),
    };
    hd_arena_release(&arena);
    return info;
}
