/* Keeps modules clear of the faults in LLVM 22.1 that give wrong code. */
#include "codegen/llvm_faults.h"

#include <string.h>

#include "codegen/attributes.h"
#include "ir/edit.h"

static bool is_only_frozen(LLVMValueRef value)
{
    HD_EACH_USE (use, value)
        if (!LLVMIsAFreezeInst(LLVMGetUser(use)))
            return false;
    return true;
}

void hd_pin_masked_loads(LLVMModuleRef module)
{
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(LLVMGetModuleContext(module));
    HD_EACH_FUNCTION (function, module) {
        if (!LLVMIsDeclaration(function))
            continue;
        HD_EACH_USE (use, function) {
            LLVMValueRef load = LLVMGetUser(use);
            if (!hd_ir_calls_intrinsic(load, "llvm.masked.load"))
                break;
            if (is_only_frozen(load))
                continue;
            hd_ir_position_after(builder, load);
            LLVMValueRef frozen = LLVMBuildFreeze(builder, load, "");
            LLVMReplaceAllUsesWith(load, frozen);
            LLVMSetOperand(frozen, 0, load);
        }
    }
    LLVMDisposeBuilder(builder);
}

static LLVMValueRef empty_assembly(LLVMTypeRef type, const char *constraints)
{
    return LLVMGetInlineAsm(type, "", 0, constraints, strlen(constraints), true, false,
                            LLVMInlineAsmDialectATT, false);
}

static void use_mask_registers(LLVMBuilderRef builder, LLVMContextRef context)
{
    LLVMTypeRef types[8];
    LLVMValueRef masks[HD_COUNT(types)];
    for (size_t i = 0; i < HD_COUNT(types); i++) {
        types[i] = LLVMVectorType(LLVMInt1TypeInContext(context), 16);
        masks[i] = LLVMGetUndef(types[i]);
    }
    LLVMTypeRef type =
        LLVMFunctionType(LLVMVoidTypeInContext(context), types, HD_COUNT(types), false);
    LLVMBuildCall2(builder, type, empty_assembly(type, "{k0},{k1},{k2},{k3},{k4},{k5},{k6},{k7}"),
                   masks, HD_COUNT(masks), "");
}

void hd_pin_mask_registers(const HdTarget *target, LLVMModuleRef module)
{
    HdArena arena = {0};
    LLVMContextRef context = LLVMGetModuleContext(module);
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(context);
    LLVMTypeRef jump = LLVMFunctionType(LLVMVoidTypeInContext(context), NULL, 0, false);
    HD_EACH_FUNCTION (function, module) {
        if (LLVMIsDeclaration(function) ||
            hd_ir_attribute(function, LLVMAttributeFunctionIndex, "naked") ||
            !hd_target_has(hd_function_target(&arena, target, function), "avx512vl"))
            continue;
        /* The jump goes after the allocas, which must stay in the entry block. */
        LLVMValueRef end = LLVMGetBasicBlockTerminator(LLVMGetEntryBasicBlock(function));
        LLVMValueRef first = LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(function));
        for (LLVMValueRef at = first; at != end; at = LLVMGetNextInstruction(at))
            if (LLVMIsAAllocaInst(at))
                first = LLVMGetNextInstruction(at);
        LLVMBasicBlockRef entry = hd_ir_split_before(builder, first);
        LLVMBasicBlockRef never = LLVMAppendBasicBlockInContext(context, function, "never");
        hd_ir_reopen(builder, entry);
        LLVMBuildCallBr(builder, jump, empty_assembly(jump, "!i"), LLVMGetInstructionParent(first),
                        &never, 1, NULL, 0, NULL, 0, "");
        LLVMPositionBuilderAtEnd(builder, never);
        use_mask_registers(builder, context);
        LLVMBuildUnreachable(builder);
    }
    hd_arena_release(&arena);
    LLVMDisposeBuilder(builder);
}
