/* Recognises counted loops and the nests that they make, and says what is invariant in a nest. */
#include <llvm-c/DebugInfo.h>

#include "ir/edit.h"
#include "ir/gang.h"
#include "passes/gpu/spread.h"

enum { MOST_INVARIANT_DEPTH = 48, MOST_STEP_DEPTH = 4 };

static LLVMBasicBlockRef only_successor(LLVMBasicBlockRef block)
{
    LLVMValueRef branch = LLVMGetBasicBlockTerminator(block);
    return LLVMIsABranchInst(branch) && !LLVMIsConditional(branch) ? LLVMGetSuccessor(branch, 0)
                                                                   : NULL;
}

LLVMBasicBlockRef hd_loop_preheader(const HdLoop *loop)
{
    const HdBlock *header = loop->header;
    HD_EACH (i, header->predecessors) {
        const HdBlock *from = header->predecessors.items[i];
        if (from != header->dominator && !hd_block_dominates(header, from))
            return NULL;
    }
    return only_successor(header->dominator->ref) ? header->dominator->ref : NULL;
}

LLVMValueRef hd_counted_start(const HdCounted *loop)
{
    return hd_ir_incoming(loop->counter, loop->before);
}

LLVMValueRef hd_counted_end(const HdCounted *loop)
{
    return LLVMGetOperand(loop->test, loop->end_operand);
}

static bool loop_contains(const HdCounted *loop, const HdBlock *block)
{
    return block == loop->header || hd_block_dominates(loop->body, block);
}

static bool read_test(HdCounted *loop)
{
    LLVMIntPredicate is = LLVMGetICmpPredicate(loop->test);
    if (is == LLVMIntEQ || is == LLVMIntNE)
        return false;
    loop->end_operand =
        is == LLVMIntSLT || is == LLVMIntSLE || is == LLVMIntULT || is == LLVMIntULE;
    loop->is_unsigned =
        is == LLVMIntULT || is == LLVMIntULE || is == LLVMIntUGT || is == LLVMIntUGE;
    loop->includes_end =
        is == LLVMIntSLE || is == LLVMIntULE || is == LLVMIntSGE || is == LLVMIntUGE;
    loop->counter = LLVMIsAPHINode(LLVMGetOperand(loop->test, !loop->end_operand));
    unsigned bits = loop->counter ? hd_range_bits(LLVMTypeOf(loop->counter)) : 0;
    return (bits == 32 || bits == 64) &&
           LLVMGetInstructionParent(loop->counter) == loop->header->ref;
}

/* What an add or a subscript adds to `value`; NULL for any other instruction. */
static LLVMValueRef increment(LLVMValueRef next, LLVMValueRef value)
{
    if (LLVMIsAGetElementPtrInst(next))
        return LLVMGetNumOperands(next) == 2 && LLVMGetOperand(next, 0) == value
                   ? LLVMGetOperand(next, 1)
                   : NULL;
    if (!LLVMIsAInstruction(next) || LLVMGetInstructionOpcode(next) != LLVMAdd)
        return NULL;
    unsigned other = LLVMGetOperand(next, 0) == value;
    return LLVMGetOperand(next, !other) == value ? LLVMGetOperand(next, other) : NULL;
}

static bool read_step(HdCounted *loop)
{
    LLVMValueRef next = hd_ir_incoming(loop->counter, loop->latch);
    loop->is_foreach = LLVMIsACallInst(next) && hd_gang_op(next) == HD_GANG_FOREACH_NEXT &&
                       LLVMGetOperand(next, 0) == loop->counter &&
                       LLVMGetOperand(next, 1) == hd_counted_end(loop);
    LLVMValueRef step = loop->is_foreach ? LLVMGetOperand(next, 2) : increment(next, loop->counter);
    loop->step = step && LLVMIsAConstantInt(step) ? LLVMConstIntGetSExtValue(step) : 0;
    return loop->step > 0 && loop->step <= INT32_MAX;
}

static bool is_left_by_header(const HdCfg *cfg, const HdCounted *loop)
{
    for (size_t i = 0; i < loop->body->tree_size; i++) {
        LLVMValueRef branch =
            LLVMGetBasicBlockTerminator(cfg->tree[loop->body->tree_index + i]->ref);
        if (LLVMIsAReturnInst(branch))
            return false;
        for (unsigned s = 0; s < LLVMGetNumSuccessors(branch); s++)
            if (!loop_contains(loop, hd_cfg_block(cfg, LLVMGetSuccessor(branch, s))))
                return false;
    }
    return true;
}

static bool has_effects_before_branch(LLVMBasicBlockRef block)
{
    HD_EACH_INSTRUCTION (instruction, block)
        if (!LLVMIsATerminatorInst(instruction) && hd_ir_has_effects(instruction) &&
            !hd_ir_calls_intrinsic(instruction, "llvm.experimental.noalias.scope.decl"))
            return true;
    return false;
}

HdCounted *hd_counted_loop(HdArena *arena, const HdCfg *cfg, const HdLoop *loop)
{
    const HdBlock *header = loop->header;
    HdCounted counted = {.header = header, .before = hd_loop_preheader(loop)};
    LLVMValueRef branch = LLVMGetBasicBlockTerminator(header->ref);
    if (!counted.before || header->predecessors.count != 2 || !LLVMIsABranchInst(branch) ||
        !LLVMIsConditional(branch) || has_effects_before_branch(header->ref))
        return NULL;
    const HdBlock *latch =
        header->predecessors.items[header->predecessors.items[0]->ref == counted.before];
    LLVMBasicBlockRef exit = LLVMGetSuccessor(branch, 1);
    counted.latch = latch->ref;
    counted.body = hd_cfg_block(cfg, LLVMGetSuccessor(branch, 0));
    counted.test = LLVMIsAICmpInst(LLVMGetCondition(branch));
    if (!counted.test || counted.body->predecessors.count != 1 ||
        !hd_block_dominates(counted.body, latch) || LLVMIsAPHINode(LLVMGetFirstInstruction(exit)) ||
        !read_test(&counted) || !read_step(&counted) || !is_left_by_header(cfg, &counted))
        return NULL;
    return hd_arena_copy(arena, &counted, sizeof counted);
}

/* Moves simple arithmetic on values from outside a loop to just before it. Returns whether the
 * value is then outside. */
static bool move_out(LLVMBuilderRef builder, const HdCfg *cfg, const HdCounted *loop,
                     LLVMValueRef value, unsigned depth)
{
    if (!loop_contains(loop, hd_cfg_block_of(cfg, value)))
        return true;
    LLVMOpcode opcode = LLVMGetInstructionOpcode(value);
    if (!depth || !(LLVMIsACastInst(value) || opcode == LLVMAdd || opcode == LLVMSub ||
                    opcode == LLVMMul || opcode == LLVMShl))
        return false;
    for (int i = 0; i < LLVMGetNumOperands(value); i++)
        if (!move_out(builder, cfg, loop, LLVMGetOperand(value, i), depth - 1))
            return false;
    LLVMPositionBuilderBefore(builder, LLVMGetBasicBlockTerminator(loop->before));
    LLVMInstructionRemoveFromParent(value);
    LLVMInsertIntoBuilder(builder, value);
    return true;
}

void hd_counted_rewrite_inductions(HdPassRun *run, const HdCfg *cfg, const HdCounted *loop)
{
    if (loop->step != 1)
        return;
    LLVMBuilderRef builder = run->builder;
    LLVMValueRef next_phi;
    for (LLVMValueRef phi = LLVMGetFirstInstruction(loop->header->ref); LLVMIsAPHINode(phi);
         phi = next_phi) {
        next_phi = LLVMGetNextInstruction(phi);
        LLVMValueRef next = hd_ir_incoming(phi, loop->latch);
        LLVMValueRef step = phi == loop->counter ? NULL : increment(next, phi);
        if (!step || hd_ir_lanes(LLVMTypeOf(phi)) ||
            !move_out(builder, cfg, loop, step, MOST_STEP_DEPTH))
            continue;
        hd_pass_position(run, hd_ir_first_non_phi(loop->header->ref));
        LLVMValueRef done = LLVMBuildSub(builder, loop->counter, hd_counted_start(loop), "");
        done = LLVMBuildIntCast2(builder, done, LLVMTypeOf(step), false, "");
        LLVMValueRef growth = LLVMBuildMul(builder, done, step, "");
        LLVMValueRef first = hd_ir_incoming(phi, loop->before);
        hd_ir_replace(phi, LLVMIsAGetElementPtrInst(next)
                               ? LLVMBuildGEP2(builder, LLVMGetGEPSourceElementType(next), first,
                                               &growth, 1, "")
                               : LLVMBuildAdd(builder, first, growth, ""));
    }
}

/* Follows jumps through blocks without effects, to the first block that others also lead to. */
static const HdBlock *skip_pure(const HdCfg *cfg, const HdBlock *block)
{
    while (block->predecessors.count == 1) {
        if (!only_successor(block->ref) || has_effects_before_branch(block->ref))
            return NULL;
        block = hd_cfg_block(cfg, only_successor(block->ref));
    }
    return block;
}

const HdCounted *hd_counted_only_child(const HdSpread *spread, const HdCounted *loop)
{
    const HdBlock *header = skip_pure(spread->cfg, loop->body);
    const HdCounted *child = header ? hd_map_get(&spread->counted, header) : NULL;
    if (!child || child == loop)
        return NULL;
    LLVMBasicBlockRef exit = LLVMGetSuccessor(LLVMGetBasicBlockTerminator(header->ref), 1);
    return skip_pure(spread->cfg, hd_cfg_block(spread->cfg, exit)) == loop->header ? child : NULL;
}

static const void *class_key(const HdNest *nest, LLVMValueRef class)
{
    return class ? (const void *)class : nest;
}

bool hd_nest_writes(const HdNest *nest, LLVMValueRef class)
{
    return hd_map_get(&nest->is_written, class_key(nest, class)) != NULL;
}

static void add_touches(HdNest *nest, const HdBlock *block)
{
    HdSpread *spread = nest->spread;
    HdTouches touches = hd_memory_touches(spread->memory, block->ref);
    HD_EACH (i, touches) {
        hd_push(spread->run->arena, &nest->touches, touches.items[i]);
        if (touches.items[i].writes)
            hd_map_put(spread->run->arena, &nest->is_written,
                       class_key(nest, hd_memory_class(spread->memory, touches.items[i].root)),
                       nest);
    }
}

HdNest *hd_nest_new(HdSpread *spread, const HdCounted *const *levels, size_t depth)
{
    HdNest *nest = hd_new(spread->run->arena, HdNest);
    *nest = (HdNest){spread, .depth = depth, .is_unordered = true};
    for (size_t i = 0; i < depth; i++) {
        nest->levels[i] = levels[i];
        nest->is_unordered &= levels[i]->is_foreach;
    }
    const HdCounted *outer = levels[0];
    add_touches(nest, outer->header);
    for (size_t i = 0; i < outer->body->tree_size; i++)
        add_touches(nest, spread->cfg->tree[outer->body->tree_index + i]);
    return nest;
}

bool hd_nest_defines(const HdNest *nest, LLVMValueRef value)
{
    return loop_contains(nest->levels[0], hd_cfg_block_of(nest->spread->cfg, value));
}

static bool can_compute_once(HdNest *nest, LLVMValueRef instruction)
{
    HdSpread *spread = nest->spread;
    if (LLVMIsAPHINode(instruction) || hd_ir_has_effects(instruction))
        return false;
    bool always_runs =
        hd_block_dominates(hd_cfg_block_of(spread->cfg, instruction),
                           hd_cfg_block(spread->cfg, nest->levels[nest->depth - 1]->latch));
    switch (LLVMGetInstructionOpcode(instruction)) {
    case LLVMLoad: {
        HdValues roots = hd_memory_roots(spread->memory, LLVMGetOperand(instruction, 0));
        HD_EACH (i, roots)
            if (hd_nest_writes(nest, hd_memory_class(spread->memory, roots.items[i])))
                return false;
        return always_runs;
    }
    case LLVMSDiv:
    case LLVMUDiv:
    case LLVMSRem:
    case LLVMURem: {
        LLVMValueRef divisor = LLVMIsAConstantInt(LLVMGetOperand(instruction, 1));
        return always_runs || (divisor && LLVMConstIntGetSExtValue(divisor) > 0);
    }
    case LLVMCall: {
        LLVMValueRef callee = LLVMIsAFunction(LLVMGetCalledValue(instruction));
        return hd_ir_attribute(callee, LLVMAttributeFunctionIndex, "speculatable") != NULL;
    }
    default:
        return !LLVMIsAAllocaInst(instruction);
    }
}

static bool is_invariant(HdNest *nest, LLVMValueRef value, unsigned depth)
{
    if (!hd_nest_defines(nest, value))
        return true;
    const void *known = hd_map_get(&nest->invariance, value);
    if (known)
        return known == value;
    bool holds = depth < MOST_INVARIANT_DEPTH && can_compute_once(nest, value);
    for (int i = 0; holds && i < LLVMGetNumOperands(value); i++)
        holds = is_invariant(nest, LLVMGetOperand(value, i), depth + 1);
    hd_map_put(nest->spread->run->arena, &nest->invariance, value,
               holds ? (const void *)value : nest);
    return holds;
}

bool hd_nest_is_invariant(HdNest *nest, LLVMValueRef value)
{
    return is_invariant(nest, value, 0);
}

LLVMValueRef hd_nest_hoist(const HdNest *nest, LLVMValueRef value)
{
    if (!hd_nest_defines(nest, value))
        return value;
    for (int i = 0; i < LLVMGetNumOperands(value); i++)
        hd_nest_hoist(nest, LLVMGetOperand(value, i));
    LLVMInstructionRemoveFromParent(value);
    LLVMInsertIntoBuilder(nest->spread->run->builder, value);
    return value;
}

/* Gang IR has no scopes, but a local has the position of its declaration. One that follows a
 * loop's test, and is used in the loop, is declared there. */
static bool is_declared_after(LLVMValueRef local, LLVMValueRef test)
{
    LLVMMetadataRef loop = LLVMInstructionGetDebugLoc(test);
    if (!loop || !LLVMDILocationGetLine(loop) || !LLVMIsAAllocaInst(local))
        return false;
    LLVMMetadataRef at = LLVMInstructionGetDebugLoc(local);
    while (at && LLVMDILocationGetInlinedAt(at) != LLVMDILocationGetInlinedAt(loop))
        at = LLVMDILocationGetInlinedAt(at);
    if (!at || LLVMDILocationGetScope(at) != LLVMDILocationGetScope(loop))
        return false;
    if (LLVMDILocationGetLine(at) != LLVMDILocationGetLine(loop))
        return LLVMDILocationGetLine(at) > LLVMDILocationGetLine(loop);
    return LLVMDILocationGetColumn(at) > LLVMDILocationGetColumn(loop);
}

bool hd_nest_owns(HdNest *nest, LLVMValueRef local)
{
    if (!hd_is_local(local))
        return false;
    const void *known = hd_map_get(&nest->ownership, local);
    if (known)
        return known == local;
    const HdCounted *inner = nest->levels[nest->depth - 1];
    const HdValues *users = hd_map_get(&nest->spread->memory->touches_of_local, local);
    bool owns = users && is_declared_after(local, inner->test);
    for (size_t i = 0; owns && i < users->count; i++)
        owns = hd_block_dominates(inner->body, hd_cfg_block_of(nest->spread->cfg, users->items[i]));
    hd_map_put(nest->spread->run->arena, &nest->ownership, local,
               owns ? (const void *)local : nest);
    return owns;
}
