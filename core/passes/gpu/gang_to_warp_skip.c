/* gang-to-warp: gives a thread a branch of its own round a region that it may skip. */
#include "ir/edit.h"
#include "passes/gpu/gang_to_warp.h"

static LLVMValueRef own_bit(HdWarpSkips *skips, LLVMValueRef mask, LLVMValueRef before)
{
    LLVMBuilderRef builder = skips->module->run->builder;
    hd_ir_position_before(builder, before);
    LLVMValueRef bit =
        LLVMBuildExtractElement(builder, mask, LLVMConstNull(skips->module->int32), "");
    hd_map_put(skips->module->run->arena, &skips->function->own_bits, bit, bit);
    return bit;
}

static void branch_alone(HdWarpSkips *skips, const HdWarpSkip *region)
{
    /* The mask may by now come through a phi. */
    LLVMValueRef mask = hd_warp_tested_mask(LLVMGetCondition(region->branch));
    LLVMValueRef bit = own_bit(skips, mask, region->branch);
    LLVMSetCondition(region->branch,
                     region->busy_side ? LLVMBuildNot(skips->module->run->builder, bit, "") : bit);
}

/* The blocks under a new branch. Regions inside it have split them since they were listed. */
typedef struct Guarded {
    LLVMBasicBlockRef before, last, join;
    HD_LIST(LLVMBasicBlockRef) blocks;
    HdMap has_block;
} Guarded;

static void add_guarded(HdArena *arena, Guarded *guarded, LLVMBasicBlockRef block)
{
    if (block == guarded->join || hd_map_get(&guarded->has_block, block))
        return;
    hd_map_put(arena, &guarded->has_block, block, block);
    hd_push(arena, &guarded->blocks, block);
}

static void bring_out(HdWarpSkips *skips, const HdWarpSkip *region, const Guarded *guarded,
                      LLVMValueRef value)
{
    LLVMBuilderRef builder = skips->module->run->builder;
    LLVMValueRef phi = NULL;
    for (LLVMUseRef use = LLVMGetFirstUse(value), next; use; use = next) {
        next = LLVMGetNextUse(use);
        if (hd_map_get(&guarded->has_block, LLVMGetInstructionParent(LLVMGetUser(use))))
            continue;
        if (!phi) {
            hd_ir_position_before(builder, LLVMGetFirstInstruction(guarded->join));
            phi = LLVMBuildPhi(builder, LLVMTypeOf(value), "");
        }
        LLVMSetOperand(LLVMGetUser(use), hd_ir_operand_number(use), phi);
    }
    if (!phi)
        return;
    LLVMValueRef original = hd_ir_copy_of(&skips->originals, value);
    hd_ir_add_incoming(phi, value, guarded->last);
    hd_ir_add_incoming(phi, hd_map_get(region->idle, original), guarded->before);
    hd_map_put(skips->module->run->arena, &skips->originals, phi, original);
    hd_map_put(skips->module->run->arena, &skips->function->objects, phi,
               hd_map_get(&skips->function->objects, value));
}

static void branch_round(HdWarpSkips *skips, const HdWarpSkip *region)
{
    LLVMBuilderRef builder = skips->module->run->builder;
    LLVMValueRef bit = own_bit(skips, region->mask, region->first);
    Guarded guarded = {.before = hd_ir_split_before(builder, region->first)};
    guarded.last = hd_ir_split_before(builder, region->end);
    guarded.join = LLVMGetInstructionParent(region->end);
    hd_ir_reopen(builder, guarded.before);
    LLVMBuildCondBr(builder, bit, LLVMGetInstructionParent(region->first), guarded.join);
    add_guarded(skips->module->run->arena, &guarded, LLVMGetInstructionParent(region->first));
    HD_EACH (i, guarded.blocks) {
        LLVMValueRef branch = LLVMGetBasicBlockTerminator(guarded.blocks.items[i]);
        for (unsigned s = 0; s < LLVMGetNumSuccessors(branch); s++)
            add_guarded(skips->module->run->arena, &guarded, LLVMGetSuccessor(branch, s));
    }
    HD_EACH (i, guarded.blocks)
        HD_EACH_INSTRUCTION (value, guarded.blocks.items[i])
            bring_out(skips, region, &guarded, value);
}

void hd_warp_skip(HdWarpSkips *skips, const HdWarpSkip *region)
{
    (region->branch ? branch_alone : branch_round)(skips, region);
}
