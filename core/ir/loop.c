/* Loops with one way in and one way round, and second copies of their code. */
#include "ir/loop.h"

#include "ir/edit.h"
#include "ir/range.h"

static bool take_once(LLVMBasicBlockRef *slot, LLVMBasicBlockRef block)
{
    bool was_empty = !*slot;
    *slot = block;
    return was_empty;
}

static bool add_block(HdArena *arena, HdSimpleLoop *loop, LLVMBasicBlockRef block)
{
    hd_push(arena, &loop->blocks, block);
    HD_EACH_INSTRUCTION (instruction, block)
        loop->size++;
    LLVMValueRef branch = LLVMGetBasicBlockTerminator(block);
    if (!LLVMIsABranchInst(branch) && !LLVMIsASwitchInst(branch))
        return false;
    for (unsigned i = 0; i < LLVMGetNumSuccessors(branch); i++) {
        LLVMBasicBlockRef to = LLVMGetSuccessor(branch, i);
        if (hd_loop_contains(loop->loop, hd_cfg_block(loop->cfg, to)))
            continue;
        loop->after = to;
        if (!take_once(&loop->last, block))
            return false;
    }
    return true;
}

bool hd_loop_read(HdArena *arena, const HdCfg *cfg, const HdLoop *loop, int64_t largest,
                  HdSimpleLoop *simple)
{
    const HdBlock *header = loop->header;
    *simple = (HdSimpleLoop){.cfg = cfg, .loop = loop, .header = header->ref};
    HD_EACH (i, header->predecessors) {
        const HdBlock *from = header->predecessors.items[i];
        if (!take_once(hd_loop_contains(loop, from) ? &simple->latch : &simple->before, from->ref))
            return false;
    }
    for (size_t i = 0; i < header->tree_size; i++) {
        const HdBlock *block = cfg->tree[header->tree_index + i];
        if (!hd_loop_contains(loop, block))
            i += block->tree_size - 1; /* nor is anything that it dominates */
        else if (!add_block(arena, simple, block->ref) || simple->size > largest)
            return false;
    }
    return simple->last != NULL;
}

bool hd_loop_defines(const HdSimpleLoop *loop, LLVMValueRef value)
{
    return hd_loop_contains(loop->loop, hd_cfg_block_of(loop->cfg, value));
}

LLVMValueRef hd_loop_increment(const HdCfg *cfg, const HdLoop *loop, LLVMValueRef phi)
{
    if (LLVMGetInstructionParent(phi) != loop->header->ref || LLVMCountIncoming(phi) != 2)
        return NULL;
    bool back = hd_loop_contains(loop, hd_cfg_block(cfg, LLVMGetIncomingBlock(phi, 1)));
    LLVMValueRef next = LLVMGetIncomingValue(phi, back);
    return LLVMGetInstructionOpcode(next) == LLVMAdd && LLVMGetOperand(next, 0) == phi ? next
                                                                                       : NULL;
}

static bool steps_by_gangs(LLVMValueRef step, unsigned lanes)
{
    /* A dimension of a foreach_tiled, or a foreach that was not split. */
    if (hd_ir_calls_intrinsic(step, "llvm.umin"))
        return true;
    /* Tasks may take turns. */
    for (unsigned i = 0; LLVMGetInstructionOpcode(step) == LLVMMul && i < 2; i++)
        if (LLVMIsConstant(LLVMGetOperand(step, i)))
            step = LLVMGetOperand(step, i);
    if (LLVMIsConstant(step) && hd_ir_lanes(LLVMTypeOf(step)))
        step = LLVMGetAggregateElement(step, 0);
    return LLVMIsAConstantInt(step) && hd_range_bits(LLVMTypeOf(step)) &&
           LLVMConstIntGetSExtValue(step) % lanes == 0;
}

bool hd_loop_has_full_gangs(const HdCfg *cfg, const HdLoop *loop, unsigned lanes)
{
    bool found = false;
    HD_EACH_PHI (phi, loop->header->ref) {
        if (hd_ir_is_mask(phi))
            return false;
        LLVMValueRef next = hd_loop_increment(cfg, loop, phi);
        found |= next && steps_by_gangs(LLVMGetOperand(next, 1), lanes);
    }
    return found;
}

HdAccesses hd_loop_accesses(HdArena *arena, const HdSimpleLoop *loop)
{
    HdAccesses accesses = {0};
    HdAccess access;
    HD_EACH (i, loop->blocks)
        HD_EACH_INSTRUCTION (instruction, loop->blocks.items[i])
            if (hd_access_read(instruction, &access))
                hd_push(arena, &accesses, access);
    return accesses;
}

void hd_ir_close_values(HdArena *arena, LLVMBuilderRef builder, HdBlockRefs blocks,
                        LLVMBasicBlockRef last, LLVMBasicBlockRef exit)
{
    HdMap inside = {0};
    HD_EACH (b, blocks)
        hd_map_put(arena, &inside, blocks.items[b], blocks.items[b]);
    HD_EACH (b, blocks) {
        HD_EACH_INSTRUCTION (value, blocks.items[b]) {
            HD_LIST(LLVMValueRef) users = {0};
            HD_EACH_USE (use, value)
                if (!hd_map_get(&inside, LLVMGetInstructionParent(LLVMGetUser(use))))
                    hd_push(arena, &users, LLVMGetUser(use));
            if (!users.count)
                continue;
            hd_ir_position_before(builder, LLVMGetBasicBlockTerminator(exit));
            LLVMValueRef phi = LLVMBuildPhi(builder, LLVMTypeOf(value), "");
            HD_EACH (u, users)
                for (int i = 0; i < LLVMGetNumOperands(users.items[u]); i++)
                    if (LLVMGetOperand(users.items[u], i) == value)
                        LLVMSetOperand(users.items[u], i, phi);
            hd_ir_add_incoming(phi, value, last);
        }
    }
}

void hd_ir_copy_closed(HdArena *arena, LLVMBuilderRef builder, HdMap *copies, HdBlockRefs blocks,
                       LLVMBasicBlockRef last, LLVMBasicBlockRef exit)
{
    hd_ir_clone_blocks(arena, builder, copies, blocks.items, blocks.count, exit);
    HD_EACH_PHI (phi, exit)
        hd_ir_add_incoming(phi, hd_ir_copy_of(copies, LLVMGetIncomingValue(phi, 0)),
                           hd_ir_copy_of_block(copies, last));
}

void hd_loop_isolate(HdArena *arena, LLVMBuilderRef builder, HdSimpleLoop *loop)
{
    loop->before = hd_ir_split_edge(arena, builder, loop->before, loop->header);
    loop->after = hd_ir_split_edge(arena, builder, loop->last, loop->after);
    hd_ir_close_values(arena, builder, loop->blocks, loop->last, loop->after);
}
