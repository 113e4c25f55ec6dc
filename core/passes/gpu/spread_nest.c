/* Rewrites a nest as one loop in which each warp takes every Nth iteration, for N warps.
 *
 * The place in the nest is a number with one digit for each level. It is found by division once,
 * and then moved by adding with carries. So no index passes its own level's count, and nothing can
 * overflow. The old loops stay as the new one's body, with their back edges cut. */
#include <llvm-c/DebugInfo.h>

#include "ir/edit.h"
#include "passes/gpu/spread_address.h"

typedef struct Level {
    LLVMValueRef start, count, stride, first, digit;
} Level;

typedef struct Rewrite {
    HdNest *nest;
    LLVMBuilderRef builder;
    LLVMTypeRef type; /* of the digits */
    Level levels[HD_MOST_LEVELS];
    LLVMBasicBlockRef done;
    HD_LIST(LLVMBasicBlockRef) idle; /* those that skip to `done` */
    LLVMValueRef *begun;             /* for each carried value */
} Rewrite;

static void skip_unless(Rewrite *rewrite, LLVMValueRef condition)
{
    LLVMBuilderRef builder = rewrite->builder;
    hd_push(rewrite->nest->spread->run->arena, &rewrite->idle, LLVMGetInsertBlock(builder));
    LLVMBasicBlockRef next = hd_ir_next_block(builder, "spread.enter");
    LLVMBuildCondBr(builder, condition, next, rewrite->done);
    LLVMPositionBuilderAtEnd(builder, next);
}

/* A level's bounds are read only if the levels round it have an iteration, as in the source. */
static void count_level(Rewrite *rewrite, size_t index)
{
    static const LLVMIntPredicate predicates[2][2] = {{LLVMIntSLT, LLVMIntSLE},
                                                      {LLVMIntULT, LLVMIntULE}};
    LLVMBuilderRef builder = rewrite->builder;
    const HdCounted *loop = rewrite->nest->levels[index];
    Level *level = &rewrite->levels[index];
    level->start = hd_nest_hoist(rewrite->nest, hd_counted_start(loop));
    LLVMValueRef end = hd_nest_hoist(rewrite->nest, hd_counted_end(loop));
    LLVMTypeRef type = LLVMTypeOf(end);
    LLVMValueRef runs = LLVMBuildICmp(builder, predicates[loop->is_unsigned][loop->includes_end],
                                      level->start, end, "");
    LLVMValueRef count = LLVMBuildSub(builder, end, level->start, "");
    count = LLVMBuildSub(builder, count, hd_ir_int(type, !loop->includes_end), "");
    count = LLVMBuildUDiv(builder, count, hd_ir_int(type, loop->step), "");
    count = LLVMBuildAdd(builder, count, hd_ir_int(type, 1), "");
    count = LLVMBuildSelect(builder, runs, count, hd_ir_int(type, 0), "");
    level->count = LLVMBuildZExt(builder, count, rewrite->type, "");
    skip_unless(rewrite, runs);
}

static LLVMValueRef counter_at(const Rewrite *rewrite, size_t index, LLVMValueRef digit)
{
    LLVMBuilderRef builder = rewrite->builder;
    LLVMValueRef start = rewrite->levels[index].start;
    LLVMValueRef step = hd_ir_int(LLVMTypeOf(start), rewrite->nest->levels[index]->step);
    digit = LLVMBuildTrunc(builder, digit, LLVMTypeOf(start), "");
    return LLVMBuildAdd(builder, start, LLVMBuildMul(builder, digit, step, ""), "");
}

/* If the run-time test fails, warp 0 takes every iteration, in order. */
static void find_first_place(Rewrite *rewrite)
{
    LLVMBuilderRef builder = rewrite->builder;
    HdSpread *spread = rewrite->nest->spread;
    LLVMValueRef first = LLVMBuildZExt(builder, spread->warp, rewrite->type, "");
    LLVMValueRef stride = LLVMBuildZExt(builder, spread->warps, rewrite->type, "");
    LLVMValueRef is_safe = rewrite->nest->proof ? hd_proof_build(rewrite->nest->proof) : NULL;
    if (is_safe)
        stride = LLVMBuildSelect(builder, is_safe, stride, hd_ir_int(rewrite->type, 1), "");
    for (size_t i = rewrite->nest->depth - 1; i > 0; i--) {
        Level *level = &rewrite->levels[i];
        level->first = LLVMBuildURem(builder, first, level->count, "");
        first = LLVMBuildUDiv(builder, first, level->count, "");
        level->stride = LLVMBuildURem(builder, stride, level->count, "");
        stride = LLVMBuildUDiv(builder, stride, level->count, "");
    }
    rewrite->levels[0].first = first;
    rewrite->levels[0].stride = stride;
    LLVMValueRef works = LLVMBuildICmp(builder, LLVMIntULT, first, rewrite->levels[0].count, "");
    if (is_safe)
        works =
            LLVMBuildAnd(builder, works, LLVMBuildOr(builder, is_safe, spread->is_first, ""), "");
    skip_unless(rewrite, works);
}

/* Returns whether the next place is past the end. */
static LLVMValueRef advance(const Rewrite *rewrite)
{
    LLVMBuilderRef builder = rewrite->builder;
    LLVMValueRef carry = NULL;
    for (size_t i = rewrite->nest->depth; i-- > 0;) {
        const Level *level = &rewrite->levels[i];
        LLVMValueRef rise = level->stride;
        if (carry)
            rise =
                LLVMBuildAdd(builder, rise, LLVMBuildZExt(builder, carry, rewrite->type, ""), "");
        LLVMValueRef room = LLVMBuildSub(builder, level->count, level->digit, "");
        carry = LLVMBuildICmp(builder, LLVMIntUGE, rise, room, "");
        LLVMValueRef next = LLVMBuildAdd(builder, level->digit, rise, "");
        if (i)
            next = LLVMBuildSelect(builder, carry, LLVMBuildSub(builder, rise, room, ""), next, "");
        hd_ir_add_incoming(level->digit, next, LLVMGetInsertBlock(builder));
    }
    return carry;
}

static void hoist_header(HdNest *nest)
{
    HdValues invariants = {0};
    HD_EACH_INSTRUCTION (instruction, nest->levels[0]->header->ref)
        if (hd_nest_is_invariant(nest, instruction))
            hd_push(nest->spread->run->arena, &invariants, instruction);
    HD_EACH (i, invariants)
        hd_nest_hoist(nest, invariants.items[i]);
}

static LLVMValueRef carried_on(const HdNest *nest, const HdCarried *carried)
{
    size_t inner = nest->depth - 1;
    return hd_ir_incoming(carried->phis[inner], nest->levels[inner]->latch);
}

/* What follows the nest sees the outer header's values, so a copy of it runs once more. */
static void leave(Rewrite *rewrite, LLVMBasicBlockRef step)
{
    HdNest *nest = rewrite->nest;
    HdArena *arena = nest->spread->run->arena;
    LLVMBuilderRef builder = rewrite->builder;
    LLVMBasicBlockRef header = nest->levels[0]->header->ref;
    LLVMBasicBlockRef exit = LLVMGetSuccessor(LLVMGetBasicBlockTerminator(header), 1);
    LLVMPositionBuilderAtEnd(builder, rewrite->done);
    HD_EACH (i, nest->carried) {
        HdCarried *carried = &nest->carried.items[i];
        carried->partial = LLVMBuildPhi(builder, LLVMTypeOf(carried->initial), "");
        hd_ir_add_incoming(carried->partial, carried_on(nest, carried), step);
        HD_EACH (b, rewrite->idle)
            hd_ir_add_incoming(carried->partial, rewrite->begun[i], rewrite->idle.items[b]);
    }
    hd_nest_combine(nest);

    HdMap last = {0};
    hd_map_put(arena, &last, nest->levels[0]->counter,
               counter_at(rewrite, 0, rewrite->levels[0].count));
    HD_EACH (i, nest->carried)
        hd_map_put(arena, &last, nest->carried.items[i].phis[0], nest->carried.items[i].partial);
    LLVMBasicBlockRef combined = LLVMGetInsertBlock(builder);
    hd_ir_clone_blocks(arena, builder, &last, &header, 1, exit);
    hd_ir_reopen(builder, hd_ir_copy_of_block(&last, header));
    LLVMBuildBr(builder, exit);
    LLVMPositionBuilderAtEnd(builder, combined);
    LLVMBuildBr(builder, hd_ir_copy_of_block(&last, header));

    HD_EACH_INSTRUCTION (value, header) {
        HdOperandUses uses = hd_operand_uses(arena, value);
        HD_EACH (i, uses)
            if (!hd_nest_defines(nest, uses.items[i].user) &&
                LLVMGetInstructionParent(uses.items[i].user) != rewrite->done)
                LLVMSetOperand(uses.items[i].user, uses.items[i].operand, hd_map_get(&last, value));
    }
}

void hd_nest_spread(HdNest *nest)
{
    HdSpread *spread = nest->spread;
    HdArena *arena = spread->run->arena;
    LLVMBuilderRef builder = spread->run->builder;
    const HdCounted *outer = nest->levels[0];
    Rewrite rewrite = {nest, builder, LLVMInt32TypeInContext(spread->run->context),
                       .begun = hd_new_array(arena, LLVMValueRef, nest->carried.count)};
    for (size_t i = 0; i < nest->depth; i++)
        if (hd_range_bits(LLVMTypeOf(nest->levels[i]->counter)) == 64)
            rewrite.type = LLVMTypeOf(nest->levels[i]->counter);

    hd_ir_reopen(builder, outer->before);
    LLVMSetCurrentDebugLocation2(builder, LLVMInstructionGetDebugLoc(outer->test));
    rewrite.done = hd_ir_next_block(builder, "spread.done");
    hoist_header(nest);
    HD_EACH (i, nest->carried) {
        HdCarried *carried = &nest->carried.items[i];
        carried->initial = hd_ir_incoming(carried->phis[0], outer->before);
        rewrite.begun[i] = hd_carried_begin(spread, carried);
    }
    for (size_t i = 0; i < nest->depth; i++)
        count_level(&rewrite, i);
    find_first_place(&rewrite);

    LLVMBasicBlockRef entry = LLVMGetInsertBlock(builder);
    LLVMBasicBlockRef step = hd_ir_next_block(builder, "spread.next");
    LLVMBasicBlockRef head = hd_ir_next_block(builder, "spread");
    LLVMBuildBr(builder, head);
    leave(&rewrite, step);

    LLVMPositionBuilderAtEnd(builder, head);
    HD_EACH (i, nest->carried) {
        const HdCarried *carried = &nest->carried.items[i];
        LLVMValueRef running = LLVMBuildPhi(builder, LLVMTypeOf(carried->initial), "");
        hd_ir_add_incoming(running, rewrite.begun[i], entry);
        hd_ir_add_incoming(running, carried->combine ? carried_on(nest, carried) : rewrite.begun[i],
                           step);
        for (size_t level = 0; level < nest->depth; level++)
            hd_ir_replace(carried->phis[level], running);
    }
    for (size_t i = 0; i < nest->depth; i++) {
        rewrite.levels[i].digit = LLVMBuildPhi(builder, rewrite.type, "");
        hd_ir_add_incoming(rewrite.levels[i].digit, rewrite.levels[i].first, entry);
    }
    for (size_t i = 0; i < nest->depth; i++)
        hd_ir_replace(nest->levels[i]->counter, counter_at(&rewrite, i, rewrite.levels[i].digit));
    LLVMBuildBr(builder, outer->header->ref);

    LLVMPositionBuilderAtEnd(builder, step);
    LLVMBuildCondBr(builder, advance(&rewrite), rewrite.done, head);
    for (size_t i = 0; i < nest->depth; i++) {
        hd_ir_reopen(builder, nest->levels[i]->header->ref);
        LLVMBuildBr(builder, nest->levels[i]->body->ref);
    }
    const HdCounted *inner = nest->levels[nest->depth - 1];
    hd_ir_redirect(inner->latch, inner->header->ref, step);
}
