/* Decides whether what a nest does to memory lets its iterations run at the same time.
 *
 * A foreach has no order, so it is trusted where it only writes, unless the code shows that gangs
 * share an address. What it both reads and writes needs a proof, as does every write in any other
 * loop. */
#include <string.h>

#include "ir/access.h"
#include "ir/atomic.h"
#include "passes/gpu/spread_address.h"

enum { MOST_FAMILIES = 24, NEARBY_BYTES = 256, MOST_SOURCES = 1024 };

/* Accesses that differ only by a small constant. */
typedef struct Family {
    HdFootprint footprint;
    bool reads, writes;
} Family;

typedef struct Check {
    HdNest *nest;
    HdArena *arena;
    HD_LIST(const HdTouch *) touches; /* of one class, which the nest writes */
    HD_LIST(Family *) families;
} Check;

static const HdObstacle none = {0};

/* What an address is computed from. */
typedef struct Sources {
    bool follows_every_level, follows_memory;
} Sources;

static LLVMValueRef loaded_address(LLVMValueRef value)
{
    HdAccess access;
    if (LLVMIsALoadInst(value))
        return LLVMGetOperand(value, 0);
    return hd_access_read_any(value, &access) ? access.address : NULL;
}

static Sources find_sources(const Check *check, LLVMValueRef address)
{
    const HdNest *nest = check->nest;
    Sources sources = {.follows_every_level = true};
    HdMap is_seen = {0};
    HdValues work = {0};
    hd_push(check->arena, &work, address);
    for (size_t i = 0; i < work.count && is_seen.count < MOST_SOURCES; i++) {
        LLVMValueRef value = work.items[i];
        if (!hd_nest_defines(nest, value) || hd_map_get(&is_seen, value))
            continue;
        hd_map_put(check->arena, &is_seen, value, value);
        HdAtomic atomic;
        if (LLVMIsAAtomicRMWInst(value) || hd_atomic_read(value, &atomic))
            return (Sources){.follows_every_level = true}; /* a slot that was handed out */
        LLVMValueRef from = loaded_address(value);
        if (from) {
            sources.follows_memory = true;
            hd_push(check->arena, &work, from);
            continue;
        }
        for (int o = 0; o < LLVMGetNumOperands(value); o++)
            hd_push(check->arena, &work, LLVMGetOperand(value, o));
    }
    for (size_t i = 0; i < nest->depth; i++)
        sources.follows_every_level &= hd_map_get(&is_seen, nest->levels[i]->counter) != NULL;
    return sources;
}

/* Whether a store is uniform, or in a foreach_active or a foreach_unique: that is how a program
 * lets lanes take turns at one address. */
static bool takes_turns(const HdNest *nest, const HdTouch *touch)
{
    if (!hd_ir_lanes(LLVMTypeOf(touch->address)))
        return true;
    const HdBlock *block = hd_cfg_block_of(nest->spread->cfg, touch->instruction);
    for (const HdLoop *loop = block->loop; loop && loop != nest->levels[0]->header->loop;
         loop = loop->parent)
        HD_EACH_INSTRUCTION (instruction, loop->header->ref)
            if (hd_ir_calls_intrinsic(instruction, "llvm.cttz"))
                return true;
    return false;
}

static bool all_store(const Check *check, LLVMValueRef value)
{
    HD_EACH (i, check->touches)
        if (check->touches.items[i]->writes && check->touches.items[i]->stored != value)
            return false;
    return true;
}

static HdObstacle check_unordered_write(const Check *check, const HdTouch *touch)
{
    if (!touch->address)
        return (HdObstacle){"a call writes memory that gangs may share", touch->instruction};
    /* It does not matter who sets a flag. */
    if (touch->stored && hd_nest_is_invariant(check->nest, touch->stored) &&
        all_store(check, touch->stored))
        return none;
    Sources sources = find_sources(check, touch->address);
    if (!sources.follows_every_level)
        return (HdObstacle){hd_is_local(touch->root)
                                ? "its gangs all write a local that is declared outside it"
                                : "its gangs all write the same address",
                            touch->instruction};
    if (sources.follows_memory && !touch->is_contiguous && takes_turns(check->nest, touch))
        return (HdObstacle){"its gangs take turns to write addresses that they may share",
                            touch->instruction};
    return none;
}

/* The operation of an atomic whose order among its like cannot be seen; otherwise -1. */
static int commuting_operation(LLVMValueRef instruction)
{
    HdAtomic atomic;
    LLVMAtomicRMWBinOp code = LLVMAtomicRMWBinOpXchg;
    if (LLVMIsAAtomicRMWInst(instruction))
        code = LLVMGetAtomicRMWBinOp(instruction);
    else if (hd_atomic_read(instruction, &atomic))
        code = atomic.operation->code;
    if (code == LLVMAtomicRMWBinOpXchg || LLVMGetFirstUse(instruction))
        return -1;
    return (int)(code == LLVMAtomicRMWBinOpSub ? LLVMAtomicRMWBinOpAdd : code);
}

static bool only_uses_atomics(const Check *check)
{
    int operation = commuting_operation(check->touches.items[0]->instruction);
    HD_EACH (i, check->touches) {
        const HdTouch *touch = check->touches.items[i];
        if (!touch->is_atomic ||
            (!check->nest->is_unordered &&
             (operation < 0 || commuting_operation(touch->instruction) != operation)))
            return false;
    }
    return true;
}

static bool is_kin(const HdFootprint *a, const HdFootprint *b)
{
    return a->base == b->base && hd_poly_equal(&a->offset, &b->offset) &&
           memcmp(a->lanes, b->lanes, sizeof a->lanes) == 0 && a->first <= b->last + NEARBY_BYTES &&
           b->first <= a->last + NEARBY_BYTES;
}

static bool add_to_family(Check *check, const HdTouch *touch, LLVMValueRef index)
{
    HdFootprint footprint;
    if (!hd_addresses_read(check->nest->proof->addresses, touch, index, &footprint))
        return false;
    Family *family = NULL;
    HD_EACH (i, check->families)
        if (is_kin(&check->families.items[i]->footprint, &footprint))
            family = check->families.items[i];
    if (!family) {
        family = hd_new(check->arena, Family);
        family->footprint = footprint;
        hd_push(check->arena, &check->families, family);
    }
    family->footprint.first = HD_MIN(family->footprint.first, footprint.first);
    family->footprint.last = HD_MAX(family->footprint.last, footprint.last);
    family->reads |= touch->reads;
    family->writes |= touch->writes;
    return check->families.count <= MOST_FAMILIES;
}

static HdObstacle prove(Check *check)
{
    HdNest *nest = check->nest;
    HdObstacle obstacle = {nest->is_unordered ? "one gang may read what another writes"
                                              : "one iteration may use memory that another writes",
                           NULL};
    HD_EACH (i, check->touches)
        if (!obstacle.where && check->touches.items[i]->writes)
            obstacle.where = check->touches.items[i]->instruction;
    if (!nest->proof) {
        nest->proof = hd_new(check->arena, HdProof);
        nest->proof->addresses = hd_addresses_new(nest);
    }
    if (!nest->proof->addresses)
        return obstacle;
    LLVMValueRef *indices = hd_soa_indices(nest, check->touches.items, check->touches.count);
    HD_EACH (i, check->touches)
        if (!add_to_family(check, check->touches.items[i], indices ? indices[i] : NULL))
            return obstacle;
    HD_EACH (i, check->families) {
        for (size_t j = i; j < check->families.count; j++) {
            const Family *a = check->families.items[i];
            const Family *b = check->families.items[j];
            if (nest->is_unordered ? (a->writes && b->reads) || (a->reads && b->writes)
                                   : a->writes || b->writes)
                hd_push(check->arena, &nest->proof->pairs,
                        (HdOverlap){&a->footprint, &b->footprint});
        }
    }
    return hd_proof_is_plausible(nest->proof) ? none : obstacle;
}

static HdObstacle check_object(Check *check)
{
    bool reads = false;
    bool writes = false;
    HD_EACH (i, check->touches) {
        reads |= check->touches.items[i]->reads;
        writes |= check->touches.items[i]->writes;
    }
    if (!writes || only_uses_atomics(check))
        return none;
    if (!check->nest->is_unordered)
        return prove(check);
    HD_EACH (i, check->touches) {
        const HdTouch *touch = check->touches.items[i];
        HdObstacle obstacle = touch->writes ? check_unordered_write(check, touch) : none;
        if (obstacle.reason)
            return obstacle;
    }
    return reads ? prove(check) : none;
}

/* What a foreach is trusted to keep apart: pointers that it does not change. NULL for others. */
static LLVMValueRef fixed_base(HdNest *nest, const HdTouch *touch)
{
    if (!nest->is_unordered || !touch->address)
        return NULL;
    LLVMValueRef base = hd_base_pointer(touch->address);
    return hd_nest_is_invariant(nest, base) ? base : NULL;
}

typedef HD_LIST(Check *) Checks;

static void add_to_check(HdNest *nest, Checks *checks, HdMap *by_key, const void *key,
                         const HdTouch *touch)
{
    HdArena *arena = nest->spread->run->arena;
    Check *check = hd_map_get(by_key, key);
    if (!check) {
        check = hd_new(arena, Check);
        *check = (Check){.nest = nest, .arena = arena};
        hd_map_put(arena, by_key, key, check);
        hd_push(arena, checks, check);
    }
    hd_push(arena, &check->touches, touch);
}

static HdObstacle check_class(Check *class)
{
    HD_EACH (i, class->touches)
        if (!fixed_base(class->nest, class->touches.items[i]))
            return check_object(class);
    Checks objects = {0};
    HdMap by_base = {0};
    HD_EACH (i, class->touches)
        add_to_check(class->nest, &objects, &by_base,
                     fixed_base(class->nest, class->touches.items[i]), class->touches.items[i]);
    HdObstacle obstacle = none;
    for (size_t i = 0; !obstacle.reason && i < objects.count; i++)
        obstacle = check_object(objects.items[i]);
    return obstacle;
}

HdObstacle hd_nest_check_memory(HdNest *nest)
{
    Checks classes = {0};
    HdMap by_class = {0};
    HD_EACH (i, nest->touches) {
        const HdTouch *touch = &nest->touches.items[i];
        if (touch->is_ordered)
            return (HdObstacle){"it prints, launches or calls code that cannot be seen",
                                touch->instruction};
        LLVMValueRef class = hd_memory_class(nest->spread->memory, touch->root);
        if (hd_nest_writes(nest, class) && !hd_nest_owns(nest, touch->root))
            add_to_check(nest, &classes, &by_class, class ? (const void *)class : nest, touch);
    }
    HdObstacle obstacle = none;
    for (size_t i = 0; !obstacle.reason && i < classes.count; i++)
        obstacle = check_class(classes.items[i]);
    return obstacle;
}
