#include "ir/rare.h"

#include <llvm-c/Target.h>

#include "ir/access.h"
#include "ir/edit.h"
#include "ir/gep.h"
#include "ir/metadata.h"

/* A larger local stays in memory anyway, so the copies share it. */
enum { LARGEST_PROMOTED = 8192, LONGEST_CHAIN = 8 };

static const char rare_key[] = "heddle-rare";

static bool is_small_local(LLVMTargetDataRef layout, LLVMValueRef value)
{
    if (!LLVMIsAAllocaInst(value))
        return false;
    LLVMValueRef count = LLVMGetOperand(value, 0);
    return count == hd_ir_int(LLVMTypeOf(count), 1) &&
           LLVMABISizeOfType(layout, LLVMGetAllocatedType(value)) <= LARGEST_PROMOTED;
}

/* Whether an instruction keeps what its operands point into from becoming registers. */
static bool needs_memory(LLVMValueRef instruction)
{
    return hd_ir_defined_callee(instruction) || hd_ir_has_variable_index(instruction);
}

static LLVMValueRef object_of(LLVMValueRef pointer)
{
    for (unsigned i = 0; i < LONGEST_CHAIN && LLVMIsAGetElementPtrInst(pointer); i++)
        pointer = LLVMGetOperand(pointer, 0);
    return pointer;
}

/* Whether no value reaches the rare copy, or leaves it, by way of a local. */
static bool is_separable(const HdCfg *cfg, HdTwins twins, LLVMValueRef local)
{
    bool starts_afresh = twins.are_exclusive;
    HD_EACH_USE (use, local) {
        const HdBlock *block = hd_cfg_block_of(cfg, LLVMGetUser(use));
        if (hd_block_dominates(twins.rare, block))
            starts_afresh |= hd_ir_calls_intrinsic(LLVMGetUser(use), "llvm.lifetime.start");
        else if (!hd_block_dominates(twins.common, block))
            return false;
    }
    return starts_afresh;
}

/* Gives the rare copy arrays of its own, because a variable index or a call keeps one in memory.
 * Returns false, with nothing changed, if one must be shared. */
static bool separate_arrays(HdArena *arena, LLVMBuilderRef builder, const HdCfg *cfg, HdTwins twins,
                            HdValues instructions)
{
    LLVMValueRef function = LLVMGetBasicBlockParent(twins.rare->ref);
    LLVMTargetDataRef layout = LLVMGetModuleDataLayout(LLVMGetGlobalParent(function));
    HdValues arrays = {0};
    HdMap copies = {0};
    HD_EACH (i, instructions) {
        LLVMValueRef user = instructions.items[i];
        for (int k = needs_memory(user) ? LLVMGetNumOperands(user) : 0; k--;) {
            LLVMValueRef array = object_of(LLVMGetOperand(user, k));
            if (!is_small_local(layout, array) || hd_map_get(&copies, array))
                continue;
            if (!is_separable(cfg, twins, array))
                return false;
            hd_map_put(arena, &copies, array, array);
            hd_push(arena, &arrays, array);
        }
    }
    HD_EACH (i, arrays) {
        LLVMValueRef copy = LLVMInstructionClone(arrays.items[i]);
        hd_ir_position_before(builder, arrays.items[i]);
        LLVMInsertIntoBuilder(builder, copy);
        hd_map_put(arena, &copies, arrays.items[i], copy);
    }
    HD_EACH (i, instructions) {
        LLVMValueRef user = instructions.items[i];
        for (int k = 0; k < LLVMGetNumOperands(user); k++)
            if (LLVMIsAAllocaInst(LLVMGetOperand(user, k)))
                LLVMSetOperand(user, k, hd_ir_copy_of(&copies, LLVMGetOperand(user, k)));
    }
    return true;
}

/* A pragma of the program's is left to stand. */
static void forbid_unrolling(const HdCfg *cfg, const HdBlock *block)
{
    LLVMValueRef branch = LLVMGetBasicBlockTerminator(block->ref);
    for (unsigned i = 0; i < LLVMGetNumSuccessors(branch); i++)
        if (hd_block_dominates(hd_cfg_block(cfg, LLVMGetSuccessor(branch, i)), block) &&
            !hd_ir_is_unrolling_settled(branch))
            hd_ir_request_unrolling(branch, 1);
}

void hd_ir_mark_rare(HdArena *arena, LLVMBuilderRef builder, const HdCfg *cfg, HdTwins twins)
{
    HdBlock *const *blocks = cfg->tree + twins.rare->tree_index;
    HdValues instructions = {0};
    for (size_t i = 0; i < twins.rare->tree_size; i++)
        HD_EACH_INSTRUCTION (instruction, blocks[i]->ref)
            hd_push(arena, &instructions, instruction);
    if (!separate_arrays(arena, builder, cfg, twins, instructions))
        return;
    HD_EACH (i, instructions)
        if (hd_ir_defined_callee(instructions.items[i]) ||
            hd_access_read(instructions.items[i], &(HdAccess){0}))
            hd_ir_tag_call(instructions.items[i], rare_key);
    for (size_t i = 0; i < twins.rare->tree_size; i++)
        forbid_unrolling(cfg, blocks[i]);
}

bool hd_ir_is_rare_call(LLVMValueRef call)
{
    return hd_ir_has_tag(call, rare_key);
}
