/* The code of an export that is not spread. Every warp runs it, so all hold the same values and
 * reach the same barriers. It is cut into steps: an instruction, or a whole loop with nothing
 * spread in it. A step that writes shared memory is left to warp 0, which hands on its results.
 * Once nothing spread can follow, the other warps return. */
#include "passes/gpu/spread_serial.h"

#include "ir/edit.h"

enum { CLASS_BITS = 64, MOST_FOLLOWED = 256 };

HdSerialPlace *hd_serial_place(HdSerial *serial, LLVMBasicBlockRef block)
{
    if (!hd_map_get(&serial->places, block))
        hd_map_put(serial->arena, &serial->places, block, hd_new(serial->arena, HdSerialPlace));
    return hd_map_get(&serial->places, block);
}

static HdSerialStep *add_step(HdSerial *serial, HdSerialKind kind, LLVMValueRef at)
{
    HdSerialStep *step = hd_new(serial->arena, HdSerialStep);
    *step = (HdSerialStep){.kind = kind, .at = at};
    hd_push(serial->arena, &serial->steps, step);
    hd_map_put(serial->arena, &serial->by_instruction, at, step);
    HdSerialPlace *place = hd_serial_place(serial, LLVMGetInstructionParent(at));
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
        hd_serial_place(serial, loop->header->ref)->nest = spread->nests.items[i];
        for (size_t b = 0; b < loop->body->tree_size; b++) {
            HdBlock *block = spread->cfg->tree[loop->body->tree_index + b];
            hd_serial_place(serial, block->ref)->nest = spread->nests.items[i];
            hd_push(serial->arena, &work, block);
        }
    }
    HD_EACH (i, spread->launches)
        hd_push(serial->arena, &work, hd_cfg_block_of(spread->cfg, spread->launches.items[i]));
    HD_EACH (i, work)
        for (const HdLoop *loop = work.items[i]->loop; loop; loop = loop->parent)
            hd_serial_place(serial, loop->header->ref)->holds_spread = true;
    HD_EACH (i, work) {
        HdSerialPlace *place = hd_serial_place(serial, work.items[i]->ref);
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
        const HdSerialPlace *place = hd_serial_place(serial, from);
        LLVMValueRef branch = LLVMGetBasicBlockTerminator(from);
        for (unsigned s = 0; place->is_head && s < LLVMGetNumSuccessors(branch); s++) {
            LLVMBasicBlockRef to = LLVMGetSuccessor(branch, s);
            if (!hd_cfg_block(cfg, to) || hd_serial_place(serial, to)->is_head)
                continue;
            LLVMBasicBlockRef edge =
                hd_ir_split_edge(serial->arena, serial->spread->run->builder, from, to);
            add_step(serial, HD_SERIAL_TAIL, LLVMGetBasicBlockTerminator(edge));
            if (place->nest)
                place->nest->is_last = true;
        }
    }
}

static void add_touches(HdSerial *serial, HdSerialStep *step, HdTouches touches, size_t first,
                        size_t end)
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
            add_step(serial, HD_SERIAL_SYNC, instruction);
        else if (next > first)
            add_touches(
                serial,
                add_step(serial,
                         hd_is_launch(instruction) ? HD_SERIAL_LAUNCH : HD_SERIAL_EVERY_WARP,
                         instruction),
                touches, first, next);
    }
}

/* The step of the nest or the loop that a block is in, which its header begins. */
static HdSerialStep *enclosing_step(HdSerial *serial, const HdBlock *block)
{
    const HdSerialPlace *place = hd_serial_place(serial, block->ref);
    if (place->nest && block->ref != place->nest->levels[0]->header->ref)
        return hd_serial_place(serial, place->nest->levels[0]->header->ref)->loop_step;
    const HdLoop *loop = block->loop;
    bool is_header = loop && loop->header == block;
    const HdLoop *outer = is_header ? loop->parent : loop;
    HdSerialStep *step = outer ? hd_serial_place(serial, outer->header->ref)->loop_step : NULL;
    if (step || !is_header || (place->holds_spread && !place->nest) || !hd_loop_preheader(loop))
        return step;
    step = add_step(serial, place->nest ? HD_SERIAL_NEST : HD_SERIAL_EVERY_WARP,
                    LLVMGetBasicBlockTerminator(hd_loop_preheader(loop)));
    step->loop = loop;
    step->nest = place->nest;
    return step;
}

static void find_steps(HdSerial *serial)
{
    HD_EACH (i, serial->cfg->blocks) {
        const HdBlock *block = serial->cfg->blocks.items[i];
        HdSerialPlace *place = hd_serial_place(serial, block->ref);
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

bool hd_serial_is_shared(const HdSerial *serial, LLVMValueRef root)
{
    return !hd_is_local(root) || hd_map_get(&serial->is_shared, root);
}

/* Returns whether that is news. */
static bool share(HdSerial *serial, LLVMValueRef root)
{
    if (hd_serial_is_shared(serial, root))
        return false;
    hd_map_put(serial->arena, &serial->is_shared, root, root);
    return true;
}

static bool is_inside(HdSerial *serial, const HdSerialStep *step, LLVMBasicBlockRef block)
{
    return hd_serial_place(serial, block)->loop_step == step;
}

HdOperandUses hd_serial_uses_outside(HdSerial *serial, const HdSerialStep *step, LLVMValueRef value)
{
    HdOperandUses uses = hd_operand_uses(serial->arena, value);
    HdOperandUses outside = {0};
    HD_EACH (i, uses)
        if (!is_inside(serial, step, LLVMGetInstructionParent(uses.items[i].user)))
            hd_push(serial->arena, &outside, uses.items[i]);
    return outside;
}

HdValues hd_serial_results(HdSerial *serial, const HdSerialStep *step)
{
    HdValues results = {0};
    if (!step->loop && LLVMGetFirstUse(step->at))
        hd_push(serial->arena, &results, step->at);
    HD_EACH (i, step->blocks)
        HD_EACH_INSTRUCTION (instruction, step->blocks.items[i]->ref)
            if (hd_serial_uses_outside(serial, step, instruction).count)
                hd_push(serial->arena, &results, instruction);
    return results;
}

HdSerialExits hd_serial_exits(HdSerial *serial, const HdSerialStep *step)
{
    HdSerialExits exits = {0};
    HD_EACH (i, step->blocks) {
        LLVMValueRef branch = LLVMGetBasicBlockTerminator(step->blocks.items[i]->ref);
        HdMap is_listed = {0};
        for (unsigned s = 0; s < LLVMGetNumSuccessors(branch); s++) {
            LLVMBasicBlockRef to = LLVMGetSuccessor(branch, s);
            if (is_inside(serial, step, to) || hd_map_get(&is_listed, to))
                continue;
            hd_map_put(serial->arena, &is_listed, to, to);
            hd_push(serial->arena, &exits, (HdSerialExit){step->blocks.items[i], to});
        }
    }
    return exits;
}

HdClasses hd_serial_new_bit(HdSerial *serial)
{
    return (HdClasses)2 << (serial->bit_count++ % (CLASS_BITS - 1));
}

/* Other warps cannot use warp 0's own copy of a local, nor a pointer into it. */
static void leave_to_first(HdSerial *serial, HdSerialStep *step)
{
    step->kind = HD_SERIAL_FIRST_WARP;
    HD_EACH (i, step->touches) {
        const HdTouch *touch = &step->touches.items[i];
        if (touch->writes && touch->root && hd_map_get(&serial->only_step, touch->root) != step)
            share(serial, touch->root);
    }
    HdValues results = hd_serial_results(serial, step);
    HD_EACH (i, results) {
        if (!hd_ir_is_pointer(results.items[i]))
            continue;
        HdValues roots = hd_memory_roots(serial->spread->memory, results.items[i]);
        HD_EACH (r, roots)
            share(serial, roots.items[r]);
    }
    if (results.count || hd_serial_exits(serial, step).count > 1)
        step->slots = hd_serial_new_bit(serial);
}

static bool has_shared_effect(const HdSerial *serial, const HdSerialStep *step)
{
    HD_EACH (i, step->touches) {
        const HdTouch *touch = &step->touches.items[i];
        if (touch->is_ordered ||
            ((touch->writes || touch->is_atomic) && hd_serial_is_shared(serial, touch->root)))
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
    if (hd_ir_is_division(opcode))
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
            const HdSerialPlace *place = hd_serial_place(serial, LLVMGetInstructionParent(user));
            const HdSerialStep *step =
                place->loop_step ? place->loop_step : hd_map_get(&serial->by_instruction, user);
            if (!place->is_head || (step && step->kind == HD_SERIAL_FIRST_WARP) ||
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
        HdSerialStep *step = serial->steps.items[i];
        if (step->kind == HD_SERIAL_EVERY_WARP && !step->loop && !hd_ir_has_effects(step->at) &&
            step->touches.count == 1 && hd_serial_is_shared(serial, step->touches.items[0].root) &&
            only_first_needs(serial, step->at))
            step->kind = HD_SERIAL_FIRST_WARP;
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
            HdSerialStep *step = serial->steps.items[i];
            if (step->kind == HD_SERIAL_EVERY_WARP && has_shared_effect(serial, step))
                leave_to_first(serial, step);
        }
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
    hd_serial_place_barriers(serial);
    return serial;
}
