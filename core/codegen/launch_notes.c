/* Turns kernels' launch attributes into comments for the runtime. */
#include "codegen/launch_notes.h"

#include "codegen/kernel_info.h"
#include "ir/gang.h"
#include "ir/globals.h"
#include "target/target.h"

bool hd_is_export_kernel(HdArena *arena, LLVMValueRef function)
{
    return function && LLVMGetFunctionCallConv(function) == LLVMPTXKernelCallConv &&
           !LLVMIsDeclaration(function) && LLVMCountParams(function) &&
           hd_ir_string_attribute(arena, function, HD_GRID_KEY);
}

HdText hd_launch_notes(HdArena *arena, LLVMModuleRef module)
{
    HdText notes = {.arena = arena};
    HD_EACH_FUNCTION (function, module) {
        if (!hd_is_export_kernel(arena, function))
            continue;
        HdKernelInfo info = hd_kernel_info(function);
        hd_text_printf(&notes, HD_GPU_NOTE_PREFIX "%s" HD_GPU_NOTE_FIELDS, hd_ir_name(function),
                       (size_t)LLVMCountParams(function) - 1, info.grid,
                       info.block_size ? info.block_size : HD_WARP_WIDTH, info.workspace,
                       info.workspace_per_warp, info.thread_stack);
    }
    return notes;
}
