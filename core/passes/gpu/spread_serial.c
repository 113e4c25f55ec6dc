/* The code of an export that is not spread. Every warp runs it, so all hold the same values and
 * reach the same barriers. It is cut into steps: an instruction, or a whole loop with nothing
 * spread in it. A step that writes shared memory is left to warp 0, which hands on its results.
 * Once nothing spread can follow, the other warps return.
 *
 * A barrier goes before a step only if it may conflict with what has happened since the last. */
#include <assert.h>

#include "ir/edit.h"
#include "passes/gpu/spread.h"

enum { CLASS_BITS = 64, MOST_FOLLOWED = 256 };

/* Bit 0 is for all that has escaped, which is all that a task can reach. Other classes may share a
 * bit. */
typedef uint64_t Classes;

static const Classes ESCAPED = 1;

typedef enum StepKind {
    STEP_EVERY_WARP,
    STEP_FIRST_WARP,
    STEP_NEST,
    STEP_LAUNCH,
    STEP_SYNC,
    STEP_TAIL,
} StepKind;

typedef struct Step {
    StepKind kind;
    LLVMValueRef at; /* the instruction, or the jump to the loop or the tail */
    const HdLoop *loop;
    HD_LIST(const HdBlock *) blocks; /* of that loop */
    HdNest *nest;
    HdTouches touches;
    Classes reads, writes;
    Classes slots; /* of the workspace, if it hands on results; that takes a barrier */
    bool needs_barrier;
} Step;

/* What may have happened since the last barrier. */
typedef struct Pending {
    Classes any_reads, any_writes, first_reads, first_writes;
    Classes launched; /* by tasks that no sync has waited for */
} Pending;

typedef struct Place {
    HD_LIST(Step *) steps;
    Pending pending;
    HdNest *nest;
    bool is_head;          /* it is spread, or leads to what is */
    bool holds_spread;     /* for a loop's header */
    Step *loop_step;       /* that it is part of */
    Classes reads, writes; /* in the tail, from here on */
} Place;

struct HdSerial {
    HdSpread *spread;
    HdArena *arena;
    const HdCfg *cfg;
    HdMap places; /* by LLVM's block */
    HD_LIST(Step *) steps;
    HdMap is_shared, only_step; /* by local */
    HdMap by_instruction;
    HdMap bits;
    unsigned bit_count;
};

static Place *place_of(HdSerial *serial, LLVMBasicBlockRef block)
{
    if (!hd_map_get(&serial->places, block))
        hd_map_put(serial->arena, &serial->places, block, hd_new(serial->arena, Place));
    return hd_map_get(&serial->places, block);
}

static Step *add_step(HdSerial *serial, StepKind kind, LLVMValueRef at)
{
    Step *step = hd_new(serial->arena, Step);
    *step = (Step){.kind = kind, .at = at};
    hd_push(serial->arena, &serial->steps, step);
    hd_map_put(serial->arena, &serial->by_instruction, at, step);
    Place *place = place_of(serial, LLVMGetInstructionParent(at));
    hd_push(serial->arena, &place->steps, step);
    return step;
}

/* Finding the steps */

static void find_head(HdSerial *serial)
{
    HdSpread *spread = serial->spread;
    HdBlocks work = {0};
    HD_EACH (i, spread->nests) {
        const HdCounted *loop = spread->nests.items[i]->levels[0];
        place_of(serial, loop->header->ref)->nest = spread->nests.items[i];
        for (size_t b = 0; b < loop->body->tree_size; b++) {
            HdBlock *block = spread->cfg->tree[loop->body->tree_index + b];
            place_of(serial, block->ref)->nest = spread->nests.items[i];
            hd_push(serial->arena, &work, block);
        }
    }
    HD_EACH (i, spread->launches)
        hd_push(serial->arena, &work, hd_cfg_block_of(spread->cfg, spread->launches.items[i]));
    HD_EACH (i, work)
        for (const HdLoop *loop = work.items[i]->loop; loop; loop = loop->parent)
            place_of(serial, loop->header->ref)->holds_spread = true;
    HD_EACH (i, work) {
        Place *place = place_of(serial, work.items[i]->ref);
        if (place->is_head)
            continue;
        place->is_head = true;
        HD_EACH (p, work.items[i]->predecessors) {
            HdBlock *from = work.items[i]->predecessors.items[p];
            hd_push(serial->arena, &work, from);
        }
    }
}

/* Gives each edge into the tail a block, with a step for all that follows. */
static void find_tail(HdSerial *serial)
{
    const HdCfg *cfg = serial->spread->cfg;
    HD_EACH (i, cfg->blocks) {
        LLVMBasicBlockRef from = cfg->blocks.items[i]->ref;
        const Place *place = place_of(serial, from);
        LLVMValueRef branch = LLVMGetBasicBlockTerminator(from);
        for (unsigned s = 0; place->is_head && s < LLVMGetNumSuccessors(branch); s++) {
            LLVMBasicBlockRef to = LLVMGetSuccessor(branch, s);
            if (!hd_cfg_block(cfg, to) || place_of(serial, to)->is_head)
                continue;
            LLVMBasicBlockRef edge =
                hd_ir_split_edge(serial->arena, serial->spread->run->builder, from, to);
            add_step(serial, STEP_TAIL, LLVMGetBasicBlockTerminator(edge));
            if (place->nest)
                place->nest->is_last = true;
        }
    }
}

static void add_touches(HdSerial *serial, Step *step, HdTouches touches, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++) {
        LLVMValueRef root = touches.items[i].root;
        hd_push(serial->arena, &step->touches, touches.items[i]);
        const void *other = root ? hd_map_get(&serial->only_step, root) : NULL;
        if (hd_is_local(root))
            hd_map_put(serial->arena, &serial->only_step, root,
                       !other || other == step ? (const void *)step : serial);
    }
}

static void find_instruction_steps(HdSerial *serial, LLVMBasicBlockRef block)
{
    HdTouches touches = hd_memory_touches(serial->spread->memory, block);
    size_t next = 0;
    HD_EACH_INSTRUCTION (instruction, block) {
        size_t first = next;
        while (next < touches.count && touches.items[next].instruction == instruction)
            next++;
        if (hd_is_sync(instruction))
            add_step(serial, STEP_SYNC, instruction);
        else if (next > first)
            add_touches(serial,
                        add_step(serial, hd_is_launch(instruction) ? STEP_LAUNCH : STEP_EVERY_WARP,
                                 instruction),
                        touches, first, next);
    }
}

/* The step of the nest or the loop that a block is in, which its header begins. */
static Step *enclosing_step(HdSerial *serial, const HdBlock *block)
{
    const Place *place = place_of(serial, block->ref);
    if (place->nest && block->ref != place->nest->levels[0]->header->ref)
        return place_of(serial, place->nest->levels[0]->header->ref)->loop_step;
    const HdLoop *loop = block->loop;
    bool is_header = loop && loop->header == block;
    const HdLoop *outer = is_header ? loop->parent : loop;
    Step *step = outer ? place_of(serial, outer->header->ref)->loop_step : NULL;
    if (step || !is_header || (place->holds_spread && !place->nest) || !hd_loop_preheader(loop))
        return step;
    step = add_step(serial, place->nest ? STEP_NEST : STEP_EVERY_WARP,
                    LLVMGetBasicBlockTerminator(hd_loop_preheader(loop)));
    step->loop = loop;
    step->nest = place->nest;
    return step;
}

static void find_steps(HdSerial *serial)
{
    HD_EACH (i, serial->cfg->blocks) {
        const HdBlock *block = serial->cfg->blocks.items[i];
        Place *place = place_of(serial, block->ref);
        if (!place->is_head)
            continue;
        place->loop_step = enclosing_step(serial, block);
        HdTouches touches = hd_memory_touches(serial->spread->memory, block->ref);
        if (!place->loop_step) {
            find_instruction_steps(serial, block->ref);
            continue;
        }
        add_touches(serial, place->loop_step, touches, 0, touches.count);
        hd_push(serial->arena, &place->loop_step->blocks, block);
    }
}

/* Deciding who runs them */

static bool is_shared(const HdSerial *serial, LLVMValueRef root)
{
    return !hd_is_local(root) || hd_map_get(&serial->is_shared, root);
}

/* Returns whether that is news. */
static bool share(HdSerial *serial, LLVMValueRef root)
{
    if (is_shared(serial, root))
        return false;
    hd_map_put(serial->arena, &serial->is_shared, root, root);
    return true;
}

static bool is_inside(HdSerial *serial, const Step *step, LLVMBasicBlockRef block)
{
    return place_of(serial, block)->loop_step == step;
}

static HdOperandUses uses_outside(HdSerial *serial, const Step *step, LLVMValueRef value)
{
    HdOperandUses uses = hd_operand_uses(serial->arena, value);
    HdOperandUses outside = {0};
    HD_EACH (i, uses)
        if (!is_inside(serial, step, LLVMGetInstructionParent(uses.items[i].user)))
            hd_push(serial->arena, &outside, uses.items[i]);
    return outside;
}

static HdValues results_of(HdSerial *serial, const Step *step)
{
    HdValues results = {0};
    if (!step->loop && LLVMGetFirstUse(step->at))
        hd_push(serial->arena, &results, step->at);
    HD_EACH (i, step->blocks)
        HD_EACH_INSTRUCTION (instruction, step->blocks.items[i]->ref)
            if (uses_outside(serial, step, instruction).count)
                hd_push(serial->arena, &results, instruction);
    return results;
}

typedef struct Exit {
    const HdBlock *from;
    LLVMBasicBlockRef to;
} Exit;

typedef HD_LIST(Exit) Exits;

static Exits exits_of(HdSerial *serial, const Step *step)
{
    Exits exits = {0};
    HD_EACH (i, step->blocks) {
        LLVMValueRef branch = LLVMGetBasicBlockTerminator(step->blocks.items[i]->ref);
        HdMap is_listed = {0};
        for (unsigned s = 0; s < LLVMGetNumSuccessors(branch); s++) {
            LLVMBasicBlockRef to = LLVMGetSuccessor(branch, s);
            if (is_inside(serial, step, to) || hd_map_get(&is_listed, to))
                continue;
            hd_map_put(serial->arena, &is_listed, to, to);
            hd_push(serial->arena, &exits, (Exit){step->blocks.items[i], to});
        }
    }
    return exits;
}

static Classes new_bit(HdSerial *serial)
{
    return (Classes)2 << (serial->bit_count++ % (CLASS_BITS - 1));
}

/* Other warps cannot use warp 0's own copy of a local, nor a pointer into it. */
static void leave_to_first(HdSerial *serial, Step *step)
{
    step->kind = STEP_FIRST_WARP;
    HD_EACH (i, step->touches) {
        const HdTouch *touch = &step->touches.items[i];
        if (touch->writes && touch->root && hd_map_get(&serial->only_step, touch->root) != step)
            share(serial, touch->root);
    }
    HdValues results = results_of(serial, step);
    HD_EACH (i, results) {
        if (LLVMGetTypeKind(hd_ir_scalar_type(LLVMTypeOf(results.items[i]))) != LLVMPointerTypeKind)
            continue;
        HdValues roots = hd_memory_roots(serial->spread->memory, results.items[i]);
        HD_EACH (r, roots)
            share(serial, roots.items[r]);
    }
    if (results.count || exits_of(serial, step).count > 1)
        step->slots = new_bit(serial);
}

static bool has_shared_effect(const HdSerial *serial, const Step *step)
{
    HD_EACH (i, step->touches) {
        const HdTouch *touch = &step->touches.items[i];
        if (touch->is_ordered ||
            ((touch->writes || touch->is_atomic) && is_shared(serial, touch->root)))
            return true;
    }
    return false;
}

/* Whether an instruction can run on the zeros that other warps have in place of a value. */
static bool is_harmless(LLVMValueRef instruction)
{
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    if (opcode == LLVMCall)
        return !hd_ir_has_effects(instruction) &&
               hd_ir_attribute(LLVMGetCalledValue(instruction), LLVMAttributeFunctionIndex,
                               "speculatable");
    if (opcode == LLVMSDiv || opcode == LLVMUDiv || opcode == LLVMSRem || opcode == LLVMURem)
        return LLVMIsConstant(LLVMGetOperand(instruction, 1));
    return opcode != LLVMLoad && !hd_ir_has_effects(instruction);
}

static bool only_first_needs(HdSerial *serial, LLVMValueRef value)
{
    HdValues values = {0};
    HdMap is_listed = {0};
    hd_push(serial->arena, &values, value);
    HD_EACH (i, values) {
        HD_EACH_USE (use, values.items[i]) {
            LLVMValueRef user = LLVMGetUser(use);
            const Place *place = place_of(serial, LLVMGetInstructionParent(user));
            const Step *step =
                place->loop_step ? place->loop_step : hd_map_get(&serial->by_instruction, user);
            if (!place->is_head || (step && step->kind == STEP_FIRST_WARP) ||
                hd_map_get(&is_listed, user))
                continue;
            if (step || !is_harmless(user) || values.count == MOST_FOLLOWED)
                return false;
            hd_map_put(serial->arena, &is_listed, user, user);
            hd_push(serial->arena, &values, user);
        }
    }
    return true;
}

/* If all warps read what warp 0 is about to update, it would have to wait for them. */
static void leave_reads_to_first(HdSerial *serial)
{
    for (size_t i = serial->steps.count; i-- > 0;) {
        Step *step = serial->steps.items[i];
        if (step->kind == STEP_EVERY_WARP && !step->loop && !hd_ir_has_effects(step->at) &&
            step->touches.count == 1 && is_shared(serial, step->touches.items[0].root) &&
            only_first_needs(serial, step->at))
            step->kind = STEP_FIRST_WARP;
    }
}

static void assign_steps(HdSerial *serial)
{
    HdSpread *spread = serial->spread;
    HdMap is_owned = {0};
    HD_EACH (i, spread->nests) {
        HdNest *nest = spread->nests.items[i];
        HD_EACH (t, nest->touches) {
            LLVMValueRef root = nest->touches.items[t].root;
            if (hd_nest_owns(nest, root))
                hd_map_put(serial->arena, &is_owned, root, root);
            else if (nest->touches.items[t].writes)
                share(serial, root);
        }
    }
    HD_EACH (i, spread->memory->locals) {
        LLVMValueRef local = spread->memory->locals.items[i];
        if (!hd_memory_class(spread->memory, local) && !hd_map_get(&is_owned, local))
            share(serial, local);
    }
    for (size_t known = SIZE_MAX; known != serial->is_shared.count;) {
        known = serial->is_shared.count;
        HD_EACH (i, serial->steps) {
            Step *step = serial->steps.items[i];
            if (step->kind == STEP_EVERY_WARP && has_shared_effect(serial, step))
                leave_to_first(serial, step);
        }
    }
}

/* Placing barriers */

static void classify(HdSerial *serial, HdTouches touches, Classes *reads, Classes *writes)
{
    HD_EACH (i, touches) {
        const HdTouch *touch = &touches.items[i];
        if (!is_shared(serial, touch->root) || (!touch->root && hd_is_launch(touch->instruction)))
            continue;
        LLVMValueRef class = hd_memory_class(serial->spread->memory, touch->root);
        if (class && !hd_map_get(&serial->bits, class)) {
            Classes bit = new_bit(serial);
            hd_map_put(serial->arena, &serial->bits, class,
                       hd_arena_copy(serial->arena, &bit, sizeof bit));
        }
        Classes bit = class ? *(const Classes *)hd_map_get(&serial->bits, class) : ESCAPED;
        *reads |= touch->reads ? bit : 0;
        *writes |= touch->writes ? bit : 0;
    }
}

static bool include(Classes *into, Classes more)
{
    bool grows = (more & ~*into) != 0;
    *into |= more;
    return grows;
}

static void classify_steps(HdSerial *serial)
{
    HdBlocks blocks = serial->cfg->blocks;
    HD_EACH (i, blocks) {
        Place *place = place_of(serial, blocks.items[i]->ref);
        if (!place->is_head)
            classify(serial, hd_memory_touches(serial->spread->memory, blocks.items[i]->ref),
                     &place->reads, &place->writes);
    }
    for (bool grows = true; grows;) {
        grows = false;
        for (size_t i = blocks.count; i-- > 0;) {
            const Place *place = place_of(serial, blocks.items[i]->ref);
            HD_EACH (p, blocks.items[i]->predecessors) {
                Place *from = place_of(serial, blocks.items[i]->predecessors.items[p]->ref);
                grows |= include(&from->reads, place->reads);
                grows |= include(&from->writes, place->writes);
            }
        }
    }
    HD_EACH (i, serial->steps) {
        Step *step = serial->steps.items[i];
        classify(serial, step->touches, &step->reads, &step->writes);
        if (step->kind == STEP_TAIL) {
            step->reads = place_of(serial, LLVMGetInstructionParent(step->at))->reads;
            step->writes = place_of(serial, LLVMGetInstructionParent(step->at))->writes;
        }
        if (step->nest && hd_nest_reduces(step->nest))
            step->slots = new_bit(serial);
    }
}

static void take_step(Step *step, Pending *pending)
{
    /* A loop or the tail may hold a sync. */
    if (step->kind == STEP_SYNC || step->kind == STEP_TAIL || (step->loop && !step->nest)) {
        pending->any_writes |= pending->launched;
        pending->launched = 0;
    }
    bool is_first = step->kind == STEP_FIRST_WARP || step->kind == STEP_TAIL;
    Classes by_tasks = step->kind == STEP_LAUNCH ? ESCAPED : 0;
    Classes writes = step->writes | step->slots | by_tasks;
    Classes written = pending->any_writes | (is_first ? 0 : pending->first_writes);
    Classes read = pending->any_reads | (is_first ? 0 : pending->first_reads);
    step->needs_barrier |= ((step->reads | writes) & written) || (writes & read);
    if (step->needs_barrier || step->slots)
        *pending = (Pending){0};
    if (step->slots) {
        pending->any_reads = step->nest && step->nest->is_last ? 0 : step->slots;
        return;
    }
    *(is_first ? &pending->first_reads : &pending->any_reads) |= step->reads;
    *(is_first ? &pending->first_writes : &pending->any_writes) |= step->writes;
    pending->launched |= by_tasks;
}

static bool include_pending(Pending *into, const Pending *more)
{
    bool grows = include(&into->any_reads, more->any_reads);
    grows |= include(&into->any_writes, more->any_writes);
    grows |= include(&into->first_reads, more->first_reads);
    grows |= include(&into->first_writes, more->first_writes);
    grows |= include(&into->launched, more->launched);
    return grows;
}

static void place_barriers(HdSerial *serial)
{
    for (bool grows = true; grows;) {
        grows = false;
        HD_EACH (i, serial->cfg->blocks) {
            LLVMBasicBlockRef block = serial->cfg->blocks.items[i]->ref;
            const Place *place = place_of(serial, block);
            Pending pending = place->pending;
            HD_EACH (s, place->steps)
                take_step(place->steps.items[s], &pending);
            LLVMValueRef branch = LLVMGetBasicBlockTerminator(block);
            for (unsigned s = 0; s < LLVMGetNumSuccessors(branch); s++)
                grows |= include_pending(&place_of(serial, LLVMGetSuccessor(branch, s))->pending,
                                         &pending);
        }
    }
    HD_EACH (i, serial->steps) {
        if (!serial->steps.items[i]->needs_barrier)
            continue;
        hd_pass_position(serial->spread->run, serial->steps.items[i]->at);
        hd_grid_barrier(serial->spread);
    }
}

HdSerial *hd_serial_plan(HdSpread *spread)
{
    HdSerial *serial = hd_new(spread->run->arena, HdSerial);
    *serial = (HdSerial){.spread = spread, .arena = spread->run->arena};
    find_head(serial);
    find_tail(serial);
    serial->cfg = hd_cfg_build(serial->arena, spread->function);
    find_steps(serial);
    assign_steps(serial);
    leave_reads_to_first(serial);
    classify_steps(serial);
    place_barriers(serial);
    return serial;
}

/* Rewriting */

static void redirect_uses(HdOperandUses uses, LLVMValueRef value)
{
    HD_EACH (i, uses)
        LLVMSetOperand(uses.items[i].user, uses.items[i].operand, value);
}

static void guard_instruction(HdSerial *serial, const Step *step)
{
    HdSpread *spread = serial->spread;
    LLVMBuilderRef builder = spread->run->builder;
    LLVMValueRef instruction = step->at;
    LLVMValueRef next = LLVMGetNextInstruction(instruction);
    HdOperandUses uses = hd_operand_uses(serial->arena, instruction);
    HdIfElse sides = hd_ir_if_else(builder, instruction, spread->is_first);
    hd_pass_position(spread->run, sides.then_end);
    LLVMInstructionRemoveFromParent(instruction);
    LLVMInsertIntoBuilder(builder, instruction);
    if (!uses.count)
        return;
    LLVMValueRef result =
        hd_ir_join(builder, sides, instruction, LLVMConstNull(LLVMTypeOf(instruction)));
    if (step->slots)
        hd_grid_broadcast(spread, (HdValues){.items = &result, .count = 1}, next);
    redirect_uses(uses, result);
}

/* Every exit goes by way of one block, which the other warps skip to. */
static void guard_loop(HdSerial *serial, const Step *step)
{
    HdSpread *spread = serial->spread;
    LLVMBuilderRef builder = spread->run->builder;
    LLVMTypeRef int32 = LLVMTypeOf(spread->warp);
    Exits exits = exits_of(serial, step);
    assert(exits.count); /* something spread follows it */
    HD_EACH (i, exits)
        exits.items[i].to =
            hd_ir_split_edge(serial->arena, builder, exits.items[i].from->ref, exits.items[i].to);
    HdValues results = results_of(serial, step);
    HdOperandUses *uses = hd_new_array(serial->arena, HdOperandUses, results.count);
    HD_EACH (i, results)
        uses[i] = uses_outside(serial, step, results.items[i]);

    LLVMBasicBlockRef before = LLVMGetInstructionParent(step->at);
    hd_ir_reopen(builder, before);
    LLVMBasicBlockRef join = hd_grid_block(builder, "serial.done");
    LLVMBuildCondBr(builder, spread->is_first, step->loop->header->ref, join);
    LLVMPositionBuilderAtEnd(builder, join);
    HdValues phis = {0};
    for (size_t i = 0; i <= results.count; i++) { /* the last says which exit was taken */
        LLVMTypeRef type = i < results.count ? LLVMTypeOf(results.items[i]) : int32;
        hd_push(serial->arena, &phis, LLVMBuildPhi(builder, type, ""));
        hd_ir_add_incoming(phis.items[i], LLVMConstNull(type), before);
    }
    LLVMValueRef choice =
        LLVMBuildSwitch(builder, hd_ir_int(int32, 0), exits.items[0].to, (unsigned)exits.count);
    HD_EACH (e, exits) {
        LLVMBasicBlockRef edge = hd_grid_block(builder, "serial.exit");
        hd_ir_redirect(exits.items[e].from->ref, exits.items[e].to, edge);
        LLVMPositionBuilderAtEnd(builder, edge);
        LLVMBuildBr(builder, join);
        HD_EACH (i, results) {
            LLVMValueRef value = results.items[i];
            if (!hd_block_dominates(hd_cfg_block_of(serial->cfg, value), exits.items[e].from))
                value = LLVMConstNull(LLVMTypeOf(value));
            hd_ir_add_incoming(phis.items[i], value, edge);
        }
        hd_ir_add_incoming(phis.items[results.count], hd_ir_int(int32, (int64_t)e), edge);
        if (e)
            LLVMAddCase(choice, hd_ir_int(int32, (int64_t)e), exits.items[e].to);
    }
    if (!step->slots)
        return;
    hd_grid_broadcast(spread, phis, choice);
    LLVMSetOperand(choice, 0, phis.items[results.count]);
    HD_EACH (i, results)
        redirect_uses(uses[i], phis.items[i]);
}

static void guard_tail(HdSerial *serial, const Step *step)
{
    HdSpread *spread = serial->spread;
    LLVMBuilderRef builder = spread->run->builder;
    LLVMBasicBlockRef tail = LLVMGetSuccessor(step->at, 0);
    hd_ir_reopen(builder, LLVMGetInstructionParent(step->at));
    LLVMBasicBlockRef leave = hd_grid_block(builder, "leave");
    LLVMBuildCondBr(builder, spread->is_first, tail, leave);
    LLVMPositionBuilderAtEnd(builder, leave);
    LLVMTypeRef result = LLVMGetReturnType(LLVMGlobalGetValueType(spread->function));
    if (LLVMGetTypeKind(result) == LLVMVoidTypeKind)
        LLVMBuildRetVoid(builder);
    else
        LLVMBuildRet(builder, LLVMConstNull(result));
}

void hd_serial_finish(HdSerial *serial)
{
    HD_EACH (i, serial->steps) {
        const Step *step = serial->steps.items[i];
        if (step->kind == STEP_TAIL)
            guard_tail(serial, step);
        else if (step->kind == STEP_FIRST_WARP && step->loop)
            guard_loop(serial, step);
        else if (step->kind == STEP_FIRST_WARP)
            guard_instruction(serial, step);
    }
    HdValues locals = serial->spread->memory->locals;
    HD_EACH (i, locals)
        if (is_shared(serial, locals.items[i]))
            hd_grid_share(serial->spread, locals.items[i]);
}
