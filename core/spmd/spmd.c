#include "spmd/spmd.h"

#include <llvm-c/DebugInfo.h>

#include "spmd/debug_info.h"

void hd_spmd_begin(HdSpmd *spmd, HdSpmdModule *module, LLVMValueRef function,
                   const HdFunction *source)
{
    *spmd = (HdSpmd){
        .module = module,
        .function = function,
        .builder = LLVMCreateBuilderInContext(module->context),
        .entry = LLVMCreateBuilderInContext(module->context),
        .scope = source->is_library ? NULL : hd_debug_info_function(module, function, source),
        .function_mask = module->all_on,
        .mask = module->all_on,
        .outermost = {.kind = HD_REGION_FUNCTION},
        .region = &spmd->outermost,
    };
    LLVMPositionBuilderAtEnd(spmd->entry,
                             LLVMAppendBasicBlockInContext(module->context, function, "entry"));
    LLVMPositionBuilderAtEnd(spmd->builder, hd_ir_new_block(spmd->entry, "start"));
}

void hd_spmd_end(HdSpmd *spmd)
{
    LLVMBuildBr(spmd->entry, LLVMGetNextBasicBlock(LLVMGetInsertBlock(spmd->entry)));
    LLVMDisposeBuilder(spmd->builder);
    LLVMDisposeBuilder(spmd->entry);
}

void hd_spmd_locate(HdSpmd *spmd, HdLoc loc)
{
    if (!spmd->scope || !loc.file)
        return;
    spmd->loc = loc;
    LLVMSetCurrentDebugLocation2(spmd->builder,
                                 hd_debug_info_location(spmd->module, spmd->scope, loc));
}

LLVMValueRef hd_spmd_slot(HdSpmd *spmd, LLVMTypeRef type)
{
    LLVMValueRef slot = LLVMBuildAlloca(spmd->entry, type, "");
    /* The position tells passes which loops it is declared in. */
    LLVMInstructionSetDebugLoc(slot, LLVMGetCurrentDebugLocation2(spmd->builder));
    return slot;
}

LLVMValueRef hd_spmd_broadcast(HdSpmd *spmd, LLVMValueRef value)
{
    if (hd_ir_lanes(LLVMTypeOf(value)))
        return value;
    return hd_ir_splat(spmd->builder, value, spmd->module->width);
}
