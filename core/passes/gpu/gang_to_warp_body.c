/* gang-to-warp: builds a thread's instructions from the gang's. Whatever has no form of its own is
 * run on whole vectors, collected from all the threads: that is slow, but always right. Vectors of
 * other lengths than 32 are uniform values. */
#include <llvm-c/DebugInfo.h>

#include "ir/edit.h"
#include "ir/gang.h"
#include "passes/gpu/gang_to_warp.h"

bool hd_warp_is_varying(LLVMValueRef value)
{
    return hd_ir_lanes(LLVMTypeOf(value)) == HD_WARP_WIDTH;
}

static LLVMTypeRef aggregate_type(HdWarpModule *module, LLVMTypeRef type)
{
    if (LLVMGetTypeKind(type) == LLVMArrayTypeKind)
        return LLVMArrayType2(hd_warp_type(module, LLVMGetElementType(type)),
                              LLVMGetArrayLength2(type));
    unsigned count = LLVMCountStructElementTypes(type);
    LLVMTypeRef *fields = hd_new_array(module->run->arena, LLVMTypeRef, count);
    bool differs = false;
    for (unsigned i = 0; i < count; i++) {
        fields[i] = hd_warp_type(module, LLVMStructGetTypeAtIndex(type, i));
        differs |= fields[i] != LLVMStructGetTypeAtIndex(type, i);
    }
    return differs ? LLVMStructTypeInContext(module->run->context, fields, count, false) : type;
}

LLVMTypeRef hd_warp_type(HdWarpModule *module, LLVMTypeRef type)
{
    if (!hd_ir_is_aggregate(type))
        return hd_ir_lanes(type) == HD_WARP_WIDTH ? LLVMGetElementType(type) : type;
    LLVMTypeRef known = hd_map_get(&module->types, type);
    if (!known)
        hd_map_put(module->run->arena, &module->types, type, known = aggregate_type(module, type));
    return known;
}

static bool is_split(HdWarpThread *thread, LLVMValueRef value)
{
    return hd_warp_type(thread->module, LLVMTypeOf(value)) != LLVMTypeOf(value);
}

LLVMValueRef hd_warp_value(HdWarpThread *thread, LLVMValueRef value)
{
    LLVMValueRef known = hd_map_get(&thread->values, value);
    if (known || !is_split(thread, value))
        return known ? known : value;
    known = hd_warp_constant(thread, value);
    hd_map_put(thread->arena, &thread->values, value, known);
    return known;
}

bool hd_warp_is_alike(HdWarpThread *thread, LLVMValueRef value)
{
    return !is_split(thread, value) || hd_map_get(&thread->alike, value) ||
           (LLVMIsAConstant(value) && hd_warp_is_varying(value) && hd_warp_splat_value(value));
}

/* ---- Instructions as they are ---- */

static LLVMValueRef whole(HdWarpThread *thread, LLVMValueRef value)
{
    if (LLVMIsAConstant(value))
        return value;
    return hd_warp_collect(thread, hd_warp_value(thread, value), LLVMTypeOf(value));
}

/* The copy is in no block yet. */
static LLVMValueRef copy_whole(HdWarpThread *thread, LLVMValueRef instruction)
{
    LLVMValueRef copy = LLVMInstructionClone(instruction);
    LLVMInstructionSetDebugLoc(copy, NULL);
    for (int i = 0; i < LLVMGetNumOperands(instruction); i++)
        LLVMSetOperand(copy, i, whole(thread, LLVMGetOperand(instruction, i)));
    if (LLVMIsACallInst(copy))
        LLVMSetTailCall(copy, false);
    return copy;
}

LLVMValueRef hd_warp_repeat(HdWarpThread *thread, LLVMValueRef instruction)
{
    LLVMValueRef copy = copy_whole(thread, instruction);
    LLVMInsertIntoBuilder(thread->builder, copy);
    return hd_warp_own_part(thread, copy);
}

LLVMValueRef hd_warp_once(HdWarpThread *thread, LLVMValueRef instruction)
{
    LLVMValueRef copy = copy_whole(thread, instruction);
    hd_warp_enter_guard(thread, thread->is_first_lane);
    LLVMInsertIntoBuilder(thread->builder, copy);
    thread->guard.has_store = true;
    if (!LLVMGetFirstUse(instruction))
        return NULL;
    LLVMValueRef result = hd_warp_merge(thread, copy, LLVMGetUndef(LLVMTypeOf(copy)));
    hd_warp_close_guard(thread);
    return hd_warp_own_part(thread, hd_warp_read_lane(thread, result, hd_warp_int(thread, 0)));
}

/* ---- Instructions on the thread's own parts ---- */

static bool has_varying_operand(LLVMValueRef instruction)
{
    for (int i = 0; i < LLVMGetNumOperands(instruction); i++)
        if (hd_warp_is_varying(LLVMGetOperand(instruction, i)))
            return true;
    return false;
}

static LLVMValueRef build_elementwise(HdWarpThread *thread, LLVMValueRef instruction)
{
    HdElementwise operation =
        hd_elementwise_read(thread->arena, &thread->module->intrinsics, instruction);
    LLVMValueRef *operands = hd_new_array(thread->arena, LLVMValueRef, operation.operand_count);
    bool is_alike = true;
    for (unsigned i = 0; i < operation.operand_count; i++) {
        operands[i] = hd_warp_value(thread, LLVMGetOperand(instruction, i));
        is_alike &= hd_warp_is_alike(thread, LLVMGetOperand(instruction, i));
    }
    /* What a frozen poison becomes may differ between threads. */
    if (is_alike && !LLVMIsAFreezeInst(instruction))
        hd_map_put(thread->arena, &thread->alike, instruction, instruction);
    return hd_elementwise_build(thread->builder, &operation, operands, 1);
}

static LLVMValueRef with_member(LLVMBuilderRef builder, LLVMValueRef aggregate, LLVMValueRef member,
                                const unsigned *path, unsigned depth)
{
    if (depth > 1)
        member = with_member(builder, LLVMBuildExtractValue(builder, aggregate, *path, ""), member,
                             path + 1, depth - 1);
    return LLVMBuildInsertValue(builder, aggregate, member, *path, "");
}

static LLVMValueRef build_member(HdWarpThread *thread, LLVMValueRef instruction)
{
    LLVMValueRef value = hd_warp_value(thread, LLVMGetOperand(instruction, 0));
    const unsigned *path = LLVMGetIndices(instruction);
    unsigned depth = LLVMGetNumIndices(instruction);
    if (LLVMIsAInsertValueInst(instruction))
        return with_member(thread->builder, value,
                           hd_warp_value(thread, LLVMGetOperand(instruction, 1)), path, depth);
    for (unsigned i = 0; i < depth; i++)
        value = LLVMBuildExtractValue(thread->builder, value, path[i], "");
    return value;
}

static LLVMValueRef call_gang_code(HdWarpThread *thread, LLVMValueRef call,
                                   const HdWarpFunction *callee)
{
    unsigned count = LLVMGetNumArgOperands(call);
    LLVMValueRef *arguments = hd_new_array(thread->arena, LLVMValueRef, count + 2);
    unsigned first = callee->uses_stack ? 2 : 0;
    arguments[0] = thread->stack;
    arguments[1] = thread->stack_end;
    for (unsigned i = 0; i < count; i++)
        arguments[first + i] = hd_warp_value(thread, LLVMGetOperand(call, i));
    LLVMValueRef result = LLVMBuildCall2(
        thread->builder,
        hd_warp_function_type(thread->module, LLVMGetCalledFunctionType(call), callee->uses_stack),
        hd_warp_value(thread, LLVMGetCalledValue(call)), arguments, first + count, "");
    hd_warp_copy_passing(call, LLVMAttributeReturnIndex, result, LLVMAttributeReturnIndex);
    for (unsigned i = 1; i <= count; i++)
        hd_warp_copy_passing(call, i, result, first + i);
    if (!callee->gang)
        hd_ir_add_attribute(result, LLVMAttributeFunctionIndex, "convergent", 0);
    return result;
}

static LLVMValueRef build_call(HdWarpThread *thread, LLVMValueRef call)
{
    const HdWarpFunction *callee = hd_warp_callee(thread->module, call);
    if (callee)
        return call_gang_code(thread, call, callee);
    LLVMValueRef result = NULL;
    if (hd_warp_effect(thread, call, &result))
        return result;
    switch (hd_gang_op(call)) {
    case HD_GANG_GRID_WARP:
    case HD_GANG_GRID_WARPS:
    case HD_GANG_GRID_BARRIER:
    case HD_GANG_GRID_WORKSPACE:
        return hd_warp_grid_operation(thread, call);
    default:
        return hd_warp_call_has_effects(call) ? hd_warp_once(thread, call)
                                              : hd_warp_repeat(thread, call);
    }
}

static LLVMValueRef build_instruction(HdWarpThread *thread, LLVMValueRef instruction)
{
    LLVMValueRef result = hd_warp_cross_lanes(thread, instruction);
    if (result || hd_warp_access_memory(thread, instruction, &result))
        return result;
    switch (LLVMGetInstructionOpcode(instruction)) {
    case LLVMPHI:
        return LLVMBuildPhi(thread->builder, hd_warp_type(thread->module, LLVMTypeOf(instruction)),
                            "");
    case LLVMExtractValue:
    case LLVMInsertValue:
        return build_member(thread, instruction);
    case LLVMRet:
        hd_warp_return(thread, instruction);
        return NULL;
    default:
        break;
    }
    if ((is_split(thread, instruction) || has_varying_operand(instruction)) &&
        hd_is_elementwise(&thread->module->intrinsics, instruction))
        return build_elementwise(thread, instruction);
    return LLVMIsACallInst(instruction) ? build_call(thread, instruction)
                                        : hd_warp_repeat(thread, instruction);
}

static void build_block(HdWarpThread *thread, LLVMBasicBlockRef block)
{
    bool has_places = LLVMGetSubprogram(thread->function) != NULL;
    LLVMBasicBlockRef first = hd_ir_copy_of_block(&thread->values, block);
    LLVMMoveBasicBlockAfter(first, LLVMGetInsertBlock(thread->builder));
    LLVMPositionBuilderAtEnd(thread->builder, first);
    HD_EACH_INSTRUCTION (instruction, block) {
        if (LLVMIsAAllocaInst(instruction))
            continue;
        hd_warp_prepare_for(thread, instruction);
        if (has_places && LLVMInstructionGetDebugLoc(instruction))
            LLVMSetCurrentDebugLocation2(thread->builder, LLVMInstructionGetDebugLoc(instruction));
        if (hd_map_get(&thread->source->barriers, instruction))
            hd_warp_meet(thread);
        hd_map_put(thread->arena, &thread->values, instruction,
                   build_instruction(thread, instruction));
    }
}

void hd_warp_build_body(HdWarpThread *thread)
{
    const HdCfg *cfg = thread->source->cfg;
    HD_EACH (i, cfg->blocks) {
        LLVMBasicBlockRef block = cfg->blocks.items[i]->ref;
        hd_map_put(thread->arena, &thread->values, LLVMBasicBlockAsValue(block),
                   LLVMBasicBlockAsValue(hd_ir_new_block(thread->builder, "")));
    }
    LLVMBuildBr(thread->builder, hd_ir_copy_of_block(&thread->values, cfg->blocks.items[0]->ref));
    LLVMBasicBlockRef *ends = hd_new_array(thread->arena, LLVMBasicBlockRef, cfg->blocks.count);
    HD_EACH (i, cfg->blocks) {
        build_block(thread, cfg->blocks.items[i]->ref);
        ends[i] = LLVMGetInsertBlock(thread->builder);
    }
    HD_EACH (i, cfg->blocks)
        HD_EACH_PHI (phi, cfg->blocks.items[i]->ref)
            for (unsigned edge = 0; edge < LLVMCountIncoming(phi); edge++)
                hd_ir_add_incoming(hd_warp_value(thread, phi),
                                   hd_warp_value(thread, LLVMGetIncomingValue(phi, edge)),
                                   ends[hd_cfg_block(cfg, LLVMGetIncomingBlock(phi, edge))->index]);
    hd_warp_fence_atomics(thread);
}
