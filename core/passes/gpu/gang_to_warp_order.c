/* gang-to-warp: places the barriers that keep a gang's order of memory accesses. Two accesses need
 * one between them if one stores, and two different threads may touch the same byte. A uniform
 * store is the first thread's, and a uniform load is every thread's.
 *
 * A function starts with nothing pending: its caller treats the call as an access. */
#include "ir/atomic.h"
#include "ir/edit.h"
#include "ir/gang.h"
#include "passes/gpu/gang_to_warp.h"

/* More than these pending are told apart by their objects alone, and then not at all. */
enum { MOST_PENDING = 48, MOST_SWEEPS = 12 };

typedef struct Touch {
    LLVMValueRef instruction;
    const HdWarpObject *object;
    bool is_store;
    bool is_everywhere; /* it may touch objects that do not escape, too */
    bool has_shape;
    unsigned lanes, size;
    HdShape shape;
} Touch;

/* What an instruction does to the memory that threads have in common. */
typedef struct Touches {
    LLVMValueRef instruction;
    Touch items[2];
    size_t count;
} Touches;

typedef struct Pending {
    const Touch *touch;
    size_t header; /* the first block that a back edge has led to since; SIZE_MAX if none */
} Pending;

typedef struct State {
    Pending items[MOST_PENDING];
    size_t count;
    bool has_overflowed;
} State;

typedef struct Block {
    HD_LIST(Touches *) accesses;
    State *start; /* NULL while nothing is pending */
} Block;

typedef struct Order {
    HdWarpModule *module;
    HdWarpFunction *function;
    HdArena *arena;
    Block *blocks;
    HdMap in_loop; /* HdLoop -> a State of what it touches */
    HdMap summaries[2];
    bool is_stale;
} Order;

/* ---- What instructions touch ---- */

static Touch *touch(const HdWarpFunction *function, Touches *touches, LLVMValueRef pointer,
                    bool is_store)
{
    const HdWarpObject *object = pointer ? hd_warp_object(function, pointer) : NULL;
    if (object && (object->home != HD_HOME_COMMON || hd_warp_is_read_only(object)))
        return NULL;
    touches->items[touches->count] = (Touch){touches->instruction, object, .is_store = is_store};
    return &touches->items[touches->count++];
}

static void give_shape(Touch *touch, HdShape shape, unsigned lanes, uint64_t size)
{
    if (!touch || shape.stride || !shape.root || !hd_shape_holds_in_32_bits(&shape) ||
        size > INT32_MAX)
        return;
    touch->has_shape = true;
    touch->shape = shape;
    touch->lanes = lanes;
    touch->size = (unsigned)size;
}

static void touch_uniformly(HdWarpModule *module, HdWarpFunction *function, Touches *touches)
{
    LLVMValueRef instruction = touches->instruction;
    bool is_load = LLVMIsALoadInst(instruction) != NULL;
    bool is_store = LLVMIsAStoreInst(instruction) != NULL;
    LLVMValueRef pointer = LLVMGetOperand(instruction, is_store);
    LLVMValueRef moved = is_load ? instruction : LLVMGetOperand(instruction, !is_store);
    give_shape(touch(function, touches, pointer, !is_load), hd_shape(function->shapes, pointer),
               hd_ir_has_effects(instruction) ? 1 : HD_WARP_WIDTH,
               LLVMStoreSizeOfType(module->run->layout, LLVMTypeOf(moved)));
}

static bool orders_other_accesses(LLVMValueRef instruction)
{
    HdAtomic atomic;
    if (hd_atomic_read(instruction, &atomic))
        return hd_atomic_is_barrier(&atomic);
    if (LLVMIsAAtomicCmpXchgInst(instruction))
        return LLVMGetCmpXchgSuccessOrdering(instruction) > LLVMAtomicOrderingMonotonic;
    return LLVMIsAtomic(instruction) && LLVMGetOrdering(instruction) > LLVMAtomicOrderingMonotonic;
}

static void touch_in_call(HdWarpModule *module, HdWarpFunction *function, Touches *touches)
{
    LLVMValueRef call = touches->instruction;
    const HdWarpFunction *callee = hd_warp_callee(module, call);
    HdAtomic atomic;
    if (hd_gang_op(call) == HD_GANG_PRINT || hd_gang_op(call) == HD_GANG_ASSERT)
        return; /* they read only constants */
    if (hd_atomic_read(call, &atomic)) {
        touch(function, touches, atomic.pointer, true);
    } else if (LLVMIsAMemIntrinsic(call)) {
        touch(function, touches, LLVMGetOperand(call, 0), true);
        if (!LLVMIsAMemSetInst(call))
            touch(function, touches, LLVMGetOperand(call, 1), false);
    } else if (callee) {
        if (callee->reads || callee->writes)
            touch(function, touches, NULL, callee->writes);
    } else if (hd_gang_op(call) != HD_GANG_GRID_BARRIER && hd_warp_call_has_effects(call)) {
        touch(function, touches, NULL, true);
    } else if (hd_warp_call_may_read(call)) {
        touch(function, touches, NULL, false);
    }
}

static Touches read_touches(HdWarpModule *module, HdWarpFunction *function,
                            LLVMValueRef instruction)
{
    Touches touches = {.instruction = instruction};
    HdAccess access;
    if (hd_warp_read_access(module, instruction, &access)) {
        Touch *lanes = touch(function, &touches, access.address, access.is_store);
        if (lanes && access.form != HD_ACCESS_PACKED)
            give_shape(lanes, hd_warp_access_shape(module, function, &access), HD_WARP_WIDTH,
                       access.size);
    } else if (orders_other_accesses(instruction)) {
        touch(function, &touches, NULL, true)->is_everywhere = true;
    } else if (LLVMIsALoadInst(instruction) || LLVMIsAStoreInst(instruction) ||
               LLVMIsAtomic(instruction)) {
        touch_uniformly(module, function, &touches);
    } else if (LLVMIsACallInst(instruction)) {
        touch_in_call(module, function, &touches);
    }
    return touches;
}

void hd_warp_find_effects(HdWarpModule *module, HdWarpFunction *function)
{
    /* What it only reads through a parameter, its caller may write. */
    for (unsigned i = 0; i < LLVMCountParams(function->gang); i++)
        function->reads |= hd_warp_object(function, LLVMGetParam(function->gang, i)) != NULL;
    function->writes |= function->frame_size > 0;
    HD_EACH_BLOCK (block, function->gang) {
        HD_EACH_INSTRUCTION (instruction, block) {
            Touches touches = read_touches(module, function, instruction);
            for (size_t i = 0; i < touches.count; i++)
                *(touches.items[i].is_store ? &function->writes : &function->reads) = true;
        }
    }
}

/* ---- Conflicts ---- */

static bool may_alias(const Touch *a, const Touch *b)
{
    if (a->is_everywhere || b->is_everywhere)
        return true;
    if (a->object && b->object)
        return a->object == b->object;
    const HdWarpObject *known = a->object ? a->object : b->object;
    return !known || known->escapes;
}

static int64_t offset_of(const Touch *touch, unsigned lane)
{
    return touch->shape.offsets ? touch->shape.offsets[lane] : 0;
}

static bool threads_may_meet(const Order *order, Pending earlier, const Touch *b)
{
    const Touch *a = earlier.touch;
    if (!a->has_shape || !b->has_shape)
        return true;
    if (a->lanes == 1 && b->lanes == 1)
        return false;
    HdGap gap = hd_shape_gap(order->function->shapes, order->function->cfg,
                             (HdShapeAt){&a->shape, a->instruction},
                             (HdShapeAt){&b->shape, b->instruction}, earlier.header);
    int64_t step_a, step_b;
    /* Then only the difference between two lanes matters. */
    bool is_parallel = a->lanes == b->lanes && hd_shape_step(&a->shape, a->lanes, &step_a) &&
                       hd_shape_step(&b->shape, b->lanes, &step_b) && step_a == step_b;
    for (unsigned i = 0; i < a->lanes; i++) {
        for (unsigned k = 0; k < (i && is_parallel ? 1 : b->lanes); k++) {
            uint64_t distance = (uint64_t)b->shape.constant + (uint64_t)offset_of(b, k) -
                                (uint64_t)a->shape.constant - (uint64_t)offset_of(a, i);
            if (i != k && hd_spans_meet((int64_t)(distance + (uint64_t)gap.least), gap.period,
                                        a->size, b->size + gap.most - gap.least))
                return true;
        }
    }
    return false;
}

static bool conflicts(const Order *order, const State *state, const Touch *touch)
{
    for (size_t i = 0; i < state->count; i++) {
        const Touch *earlier = state->items[i].touch;
        if ((earlier->is_store || touch->is_store) && may_alias(earlier, touch) &&
            threads_may_meet(order, state->items[i], touch))
            return true;
    }
    return state->has_overflowed;
}

/* ---- What is pending ---- */

/* Stands for any such access to the same object. */
static const Touch *summary(Order *order, const Touch *touch)
{
    if (!touch->has_shape && touch->is_everywhere)
        return touch;
    const void *key = touch->object ? (const void *)touch->object : order;
    Touch *known = hd_map_get(&order->summaries[touch->is_store], key);
    if (!known) {
        known = hd_new(order->arena, Touch);
        *known = (Touch){.object = touch->object, .is_store = touch->is_store};
        hd_map_put(order->arena, &order->summaries[touch->is_store], key, known);
    }
    return known;
}

/* Returns whether the state has grown. */
static bool insert(Order *order, State *state, Pending fresh)
{
    const Touch *whole = summary(order, fresh.touch);
    for (size_t i = 0; i < state->count; i++) {
        Pending *known = &state->items[i];
        if (known->touch == whole || (known->touch == fresh.touch && known->header <= fresh.header))
            return false;
        if (known->touch == fresh.touch) {
            known->header = fresh.header;
            return true;
        }
    }
    if (state->count == MOST_PENDING) {
        bool is_new = !state->has_overflowed;
        state->has_overflowed = true;
        return is_new;
    }
    /* The last places are kept for summaries. */
    if (!fresh.touch->has_shape || state->count >= MOST_PENDING * 3 / 4)
        fresh.touch = whole;
    state->items[state->count++] = fresh;
    return true;
}

static void place_barrier(Order *order, State *state, LLVMValueRef before)
{
    hd_map_put(order->arena, &order->function->barriers, before, before);
    state->count = 0;
    state->has_overflowed = false;
}

static bool has_barrier(const Order *order, LLVMValueRef instruction)
{
    return hd_map_get(&order->function->barriers, instruction) != NULL;
}

static void step(Order *order, State *state, const Touches *touches)
{
    if (!touches->count) { /* the grid's barrier is the warp's too */
        *state = (State){0};
        return;
    }
    bool must_meet = has_barrier(order, touches->instruction);
    for (size_t i = 0; i < touches->count && !must_meet; i++)
        must_meet = conflicts(order, state, &touches->items[i]);
    if (must_meet)
        place_barrier(order, state, touches->instruction);
    for (size_t i = 0; i < touches->count; i++)
        insert(order, state, (Pending){&touches->items[i], SIZE_MAX});
}

/* A barrier before a loop is cheaper than one in it, and one between two iterations leaves the
 * body free to diverge. */
static bool conflicts_with_loop(const Order *order, const State *state, const HdBlock *from,
                                const HdBlock *to)
{
    const State *inside =
        to->loop && to->loop->header == to ? hd_map_get(&order->in_loop, to->loop) : NULL;
    if (!inside)
        return false;
    State arriving = *state;
    for (size_t i = 0; to->index <= from->index && i < arriving.count; i++)
        arriving.items[i].header = HD_MIN(arriving.items[i].header, to->index);
    for (size_t i = 0; i < inside->count; i++)
        if (conflicts(order, &arriving, inside->items[i].touch))
            return true;
    return false;
}

static void flow(Order *order, const State *state, const HdBlock *from, const HdBlock *to)
{
    if (!state->count)
        return;
    State **start = &order->blocks[to->index].start;
    if (!*start)
        *start = hd_new(order->arena, State);
    bool is_back = to->index <= from->index;
    bool has_grown = state->has_overflowed > (*start)->has_overflowed;
    (*start)->has_overflowed |= state->has_overflowed;
    for (size_t i = 0; i < state->count; i++) {
        Pending pending = state->items[i];
        if (is_back)
            pending.header = HD_MIN(pending.header, to->index);
        has_grown |= insert(order, *start, pending);
    }
    order->is_stale |= is_back && has_grown;
}

static void sweep_block(Order *order, const HdBlock *block, bool cuts_loops)
{
    const HdCfg *cfg = order->function->cfg;
    const Block *own = &order->blocks[block->index];
    State state = own->start ? *own->start : (State){0};
    HD_EACH (i, own->accesses)
        step(order, &state, own->accesses.items[i]);
    LLVMValueRef branch = LLVMGetBasicBlockTerminator(block->ref);
    for (unsigned i = 0; i < LLVMGetNumSuccessors(branch); i++) {
        const HdBlock *to = hd_cfg_block(cfg, LLVMGetSuccessor(branch, i));
        if (has_barrier(order, branch) || (cuts_loops && to->index <= block->index) ||
            conflicts_with_loop(order, &state, block, to))
            place_barrier(order, &state, branch);
    }
    for (unsigned i = 0; i < LLVMGetNumSuccessors(branch); i++)
        flow(order, &state, block, hd_cfg_block(cfg, LLVMGetSuccessor(branch, i)));
}

static void note_in_loops(Order *order, const HdBlock *block, const Touch *touch)
{
    for (const HdLoop *loop = block->loop; loop; loop = loop->parent) {
        if (!hd_map_get(&order->in_loop, loop))
            hd_map_put(order->arena, &order->in_loop, loop, hd_new(order->arena, State));
        if (!insert(order, hd_map_get(&order->in_loop, loop), (Pending){touch, SIZE_MAX}))
            return;
    }
}

static void list_accesses(Order *order, const HdBlock *block)
{
    HD_EACH_INSTRUCTION (instruction, block->ref) {
        Touches touches = read_touches(order->module, order->function, instruction);
        if (!touches.count && hd_gang_op(instruction) != HD_GANG_GRID_BARRIER)
            continue;
        Touches *kept = hd_arena_copy(order->arena, &touches, sizeof touches);
        hd_push(order->arena, &order->blocks[block->index].accesses, kept);
        for (size_t i = 0; i < kept->count; i++)
            note_in_loops(order, block, &kept->items[i]);
        order->function->meets |=
            !kept->count || LLVMIsAMemIntrinsic(instruction) || kept->items[0].is_everywhere;
    }
}

void hd_warp_place_barriers(HdWarpModule *module, HdWarpFunction *function)
{
    const HdCfg *cfg = function->cfg;
    Order order = {.module = module, .function = function, .arena = module->run->arena};
    order.blocks = hd_new_array(order.arena, Block, cfg->blocks.count);
    HD_EACH (i, cfg->blocks)
        list_accesses(&order, cfg->blocks.items[i]);
    /* The last sweep lets nothing round a loop, so that time stays linear. */
    order.is_stale = true;
    for (unsigned sweep = 1; order.is_stale; sweep++) {
        order.is_stale = false;
        HD_EACH (i, cfg->blocks)
            sweep_block(&order, cfg->blocks.items[i], sweep == MOST_SWEEPS);
    }
    function->meets |= function->barriers.count > 0;
}
