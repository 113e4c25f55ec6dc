/* The tree of masks is found forwards, taking a loop's mask to stay inside the one that enters it
 * until that is refuted. The lanes that are read are found backwards, and only ever grow. */
#include "ir/lane_sets.h"

#include "ir/access.h"
#include "ir/edit.h"
#include "ir/gang.h"

/* These keep time linear. The last sweep assumes nothing about loops. */
enum { MAX_DEPTH = 64, MAX_SWEEPS = 4, MAX_CONDITIONS = 24 };

static const HdLaneSet *define_set(HdLaneSets *sets, LLVMValueRef mask, const HdLaneSet *parent)
{
    if (!parent || parent->depth == MAX_DEPTH)
        parent = &sets->all;
    HdLaneSet *set = hd_new(sets->arena, HdLaneSet);
    *set = (HdLaneSet){mask, hd_cfg_block_of(sets->cfg, mask), parent, parent->depth + 1};
    hd_map_put(sets->arena, &sets->by_mask, mask, set);
    return set;
}

const HdLaneSet *hd_lanes_of(HdLaneSets *sets, LLVMValueRef mask)
{
    const HdLaneSet *set = hd_map_get(&sets->by_mask, mask);
    if (set || LLVMIsNull(mask))
        return set;
    return hd_ir_is_all_ones(mask) ? &sets->all : define_set(sets, mask, NULL);
}

bool hd_lanes_within(const HdLaneSet *inner, const HdLaneSet *outer)
{
    while (inner && outer && inner->depth > outer->depth)
        inner = inner->parent;
    return !inner || inner == outer;
}

/* What is true in every lane of a set: its mask and those round it, and the operands of each that
 * is an `and`. Returns how many. */
static size_t find_conditions(const HdLaneSet *set, LLVMValueRef conditions[MAX_CONDITIONS])
{
    size_t count = 0;
    for (; set && set->mask && count + 3 <= MAX_CONDITIONS; set = set->parent) {
        conditions[count++] = set->mask;
        LLVMOpcode opcode = LLVMGetInstructionOpcode(set->mask);
        if (opcode == LLVMAnd ||
            (opcode == LLVMSelect && LLVMIsNull(LLVMGetOperand(set->mask, 2)))) {
            conditions[count++] = LLVMGetOperand(set->mask, 0);
            conditions[count++] = LLVMGetOperand(set->mask, 1);
        }
    }
    return count;
}

bool hd_lanes_apart(const HdLaneSet *later, const HdLaneSet *earlier)
{
    LLVMValueRef mine[MAX_CONDITIONS], theirs[MAX_CONDITIONS];
    size_t my_count = find_conditions(later, mine), their_count = find_conditions(earlier, theirs);
    for (size_t i = 0; i < my_count; i++) {
        if (LLVMGetInstructionOpcode(mine[i]) != LLVMXor ||
            !hd_ir_is_all_ones(LLVMGetOperand(mine[i], 1)))
            continue;
        for (size_t j = 0; j < their_count; j++)
            if (theirs[j] == LLVMGetOperand(mine[i], 0))
                return true;
    }
    return false;
}

/* The least set that holds both. */
static const HdLaneSet *either(const HdLaneSet *a, const HdLaneSet *b)
{
    if (!a || !b)
        return a ? a : b;
    while (a != b) {
        if (a->depth > b->depth)
            a = a->parent;
        else
            b = b->parent;
    }
    return a;
}

/* A set that holds the lanes that are in both. */
static const HdLaneSet *both(const HdLaneSet *preferred, const HdLaneSet *other)
{
    return hd_lanes_within(other, preferred) ? other : preferred;
}

bool hd_lanes_precede(const HdLaneSet *set, const HdBlock *block)
{
    return !set || !set->block || (set->block != block && hd_block_dominates(set->block, block));
}

const HdLaneSet *hd_lanes_before_edge(HdLaneSets *sets, const HdLaneSet *set, const HdBlock *from,
                                      const HdBlock *to)
{
    for (; !hd_lanes_precede(set, to); set = set->parent)
        if (set->block == to && LLVMIsAPHINode(set->mask))
            return hd_lanes_of(sets, hd_ir_incoming(set->mask, from->ref));
    return set;
}

static const HdLaneSet *operand_lanes(HdLaneSets *sets, LLVMValueRef user, unsigned operand)
{
    return hd_lanes_of(sets, LLVMGetOperand(user, operand));
}

static const HdLaneSet *phi_parent(HdLaneSets *sets, LLVMValueRef phi, const HdBlock *block,
                                   bool may_assume)
{
    const HdLaneSet *parent = NULL;
    for (unsigned i = 0; i < LLVMCountIncoming(phi); i++) {
        const HdBlock *from = hd_cfg_block(sets->cfg, LLVMGetIncomingBlock(phi, i));
        if (from && from->index < block->index)
            parent = either(parent, operand_lanes(sets, phi, i));
        else if (from && !may_assume)
            return &sets->all;
    }
    while (!hd_lanes_precede(parent, block))
        parent = parent->parent;
    return parent;
}

static const HdLaneSet *logic_parent(HdLaneSets *sets, LLVMValueRef mask)
{
    switch (LLVMGetInstructionOpcode(mask)) {
    case LLVMAnd:
        return both(operand_lanes(sets, mask, 0), operand_lanes(sets, mask, 1));
    case LLVMOr:
        return either(operand_lanes(sets, mask, 0), operand_lanes(sets, mask, 1));
    case LLVMSelect: {
        const HdLaneSet *chosen = operand_lanes(sets, mask, 1);
        if (hd_ir_is_mask(LLVMGetOperand(mask, 0)))
            chosen = both(operand_lanes(sets, mask, 0), chosen);
        return either(chosen, operand_lanes(sets, mask, 2));
    }
    default:
        return &sets->all;
    }
}

static bool keeps_to_parent(HdLaneSets *sets, LLVMValueRef phi)
{
    const HdLaneSet *parent = hd_lanes_of(sets, phi)->parent;
    for (unsigned i = 0; i < LLVMCountIncoming(phi); i++)
        if (!hd_lanes_within(operand_lanes(sets, phi, i), parent))
            return false;
    return true;
}

static void find_tree(HdLaneSets *sets)
{
    HdMap is_refuted = {0};
    bool is_stale = true;
    for (unsigned sweep = 1; is_stale && sweep <= MAX_SWEEPS; sweep++) {
        HD_LIST(LLVMValueRef) phis = {0};
        sets->by_mask = (HdMap){0};
        HD_EACH (i, sets->cfg->blocks) {
            const HdBlock *block = sets->cfg->blocks.items[i];
            HD_EACH_INSTRUCTION (mask, block->ref) {
                if (!hd_ir_is_mask(mask))
                    continue;
                if (!LLVMIsAPHINode(mask)) {
                    define_set(sets, mask, logic_parent(sets, mask));
                    continue;
                }
                bool may_assume = sweep < MAX_SWEEPS && !hd_map_get(&is_refuted, mask);
                define_set(sets, mask, phi_parent(sets, mask, block, may_assume));
                hd_push(sets->arena, &phis, mask);
            }
        }
        is_stale = false;
        HD_EACH (i, phis) {
            if (!keeps_to_parent(sets, phis.items[i])) {
                hd_map_put(sets->arena, &is_refuted, phis.items[i], phis.items[i]);
                is_stale = true;
            }
        }
    }
}

/* The mask whose bits a condition compares with zero. */
static LLVMValueRef mask_compared(LLVMValueRef condition, LLVMIntPredicate predicate)
{
    if (!LLVMIsAICmpInst(condition) || LLVMGetICmpPredicate(condition) != predicate ||
        hd_ir_lanes(LLVMTypeOf(condition)) || !LLVMIsNull(LLVMGetOperand(condition, 1)))
        return NULL;
    LLVMValueRef bits = LLVMIsABitCastInst(LLVMGetOperand(condition, 0));
    return bits && hd_ir_is_mask(LLVMGetOperand(bits, 0)) ? LLVMGetOperand(bits, 0) : NULL;
}

LLVMValueRef hd_mask_tested_by(LLVMValueRef condition)
{
    return mask_compared(condition, LLVMIntNE);
}

const HdLaneSet *hd_lanes_running(const HdLaneSets *sets, const HdBlock *block)
{
    return sets->running[block->index];
}

const HdLaneSet *hd_lanes_running_on_edge(HdLaneSets *sets, const HdBlock *from, const HdBlock *to)
{
    LLVMValueRef branch = LLVMIsABranchInst(LLVMGetBasicBlockTerminator(from->ref));
    if (branch && LLVMIsConditional(branch) &&
        LLVMGetSuccessor(branch, 0) != LLVMGetSuccessor(branch, 1)) {
        LLVMValueRef mask =
            mask_compared(LLVMGetCondition(branch),
                          LLVMGetSuccessor(branch, 0) == to->ref ? LLVMIntNE : LLVMIntEQ);
        if (mask && !LLVMIsConstant(mask))
            return hd_lanes_of(sets, mask);
    }
    return hd_lanes_running(sets, from);
}

HdLaneSets *hd_lane_sets_analyse(HdArena *arena, const HdCfg *cfg)
{
    HdLaneSets *sets = hd_new(arena, HdLaneSets);
    *sets = (HdLaneSets){
        .arena = arena,
        .cfg = cfg,
        .intrinsics = {.arena = arena},
        .running = hd_new_array(arena, const HdLaneSet *, cfg->blocks.count),
    };
    find_tree(sets);
    sets->running[0] = &sets->all;
    for (size_t i = 1; i < cfg->blocks.count; i++) {
        const HdBlock *block = cfg->blocks.items[i];
        size_t entries = 0;
        HD_EACH (edge, block->predecessors)
            entries += !hd_block_dominates(block, block->predecessors.items[edge]);
        sets->running[i] = entries == 1 ? hd_lanes_running_on_edge(sets, block->dominator, block)
                                        : hd_lanes_running(sets, block->dominator);
    }
    return sets;
}

bool hd_divisor_may_trap(LLVMValueRef divisor)
{
    if (!LLVMIsConstant(divisor))
        return true;
    unsigned lanes = hd_ir_lanes(LLVMTypeOf(divisor));
    for (unsigned lane = 0; lane < HD_MAX(lanes, 1); lane++) {
        LLVMValueRef element = lanes ? LLVMGetAggregateElement(divisor, lane) : divisor;
        if (!LLVMIsAConstantInt(element) || LLVMIsNull(element) || hd_ir_is_all_ones(element))
            return true;
    }
    return false;
}

bool hd_division_may_trap(LLVMValueRef instruction)
{
    return hd_ir_is_division(LLVMGetInstructionOpcode(instruction)) &&
           hd_divisor_may_trap(LLVMGetOperand(instruction, 1));
}

LLVMValueRef hd_division_mask(LLVMValueRef division)
{
    LLVMValueRef divisor = LLVMIsASelectInst(LLVMGetOperand(division, 1));
    return divisor && hd_ir_is_mask(LLVMGetOperand(divisor, 0)) &&
                   LLVMGetOperand(divisor, 2) == hd_ir_int(LLVMTypeOf(divisor), 1)
               ? LLVMGetOperand(divisor, 0)
               : NULL;
}

const HdLaneSet *hd_lanes_read(const HdLaneSets *sets, LLVMValueRef instruction)
{
    return hd_map_get(&sets->read, instruction);
}

static const HdLaneSet *read_by_select(HdLaneSets *sets, LLVMValueRef select, unsigned operand)
{
    const HdLaneSet *read = hd_lanes_read(sets, select);
    if (operand == 0 || !hd_ir_is_mask(LLVMGetOperand(select, 0)))
        return read;
    const HdLaneSet *chosen = operand_lanes(sets, select, 0);
    if (operand == 1)
        return both(read, chosen);
    return hd_lanes_within(read, chosen) ? NULL : read;
}

static const HdLaneSet *read_by_call(HdLaneSets *sets, LLVMValueRef call, unsigned operand)
{
    HdAccess access;
    if (hd_access_read(call, &access)) {
        LLVMValueRef used = LLVMGetOperand(call, operand);
        bool is_filler = !access.is_store && used == access.value;
        return used == access.mask || is_filler ? &sets->all : hd_lanes_of(sets, access.mask);
    }
    HdGangOp op = hd_gang_op(call);
    bool is_lanewise = op == HD_GANG_RCP || op == HD_GANG_RSQRT || op == HD_GANG_SCALE ||
                       op == HD_GANG_DOT ||
                       (hd_ir_lanes(LLVMTypeOf(call)) &&
                        hd_is_elementwise(&sets->intrinsics, call) && !hd_ir_has_effects(call));
    return is_lanewise ? hd_lanes_read(sets, call) : &sets->all;
}

const HdLaneSet *hd_lanes_read_by(HdLaneSets *sets, LLVMValueRef user, unsigned operand)
{
    switch (LLVMGetInstructionOpcode(user)) {
    case LLVMPHI: {
        const HdBlock *from = hd_cfg_block(sets->cfg, LLVMGetIncomingBlock(user, operand));
        return from ? hd_lanes_before_edge(sets, hd_lanes_read(sets, user), from,
                                           hd_cfg_block_of(sets->cfg, user))
                    : NULL;
    }
    case LLVMSelect:
        return read_by_select(sets, user, operand);
    case LLVMCall:
        return read_by_call(sets, user, operand);
    default:
        if (hd_division_may_trap(user)) {
            LLVMValueRef mask = operand == 0 ? hd_division_mask(user) : NULL;
            return mask ? either(hd_lanes_of(sets, mask), hd_lanes_read(sets, user)) : &sets->all;
        }
        return hd_ir_lanes(LLVMTypeOf(user)) && hd_is_elementwise(&sets->intrinsics, user)
                   ? hd_lanes_read(sets, user)
                   : &sets->all;
    }
}

void hd_lanes_find_reads(HdLaneSets *sets)
{
    HD_LIST(LLVMValueRef) work = {0};
    HdMap is_waiting = {0};
    HD_EACH (i, sets->cfg->blocks) {
        HD_EACH_INSTRUCTION (instruction, sets->cfg->blocks.items[i]->ref) {
            hd_push(sets->arena, &work, instruction);
            hd_map_put(sets->arena, &is_waiting, instruction, instruction);
        }
    }
    while (work.count) {
        LLVMValueRef user = work.items[--work.count];
        hd_map_put(sets->arena, &is_waiting, user, NULL);
        for (int i = 0; i < LLVMGetNumOperands(user); i++) {
            LLVMValueRef value = LLVMGetOperand(user, i);
            const HdBlock *home =
                hd_ir_lanes(LLVMTypeOf(value)) ? hd_cfg_block_of(sets->cfg, value) : NULL;
            if (!home)
                continue;
            const HdLaneSet *read = hd_lanes_read_by(sets, user, i);
            /* A mask from elsewhere may take many values while this one lives. */
            while (read && read->block && !hd_block_dominates(read->block, home))
                read = read->parent;
            const HdLaneSet *before = hd_lanes_read(sets, value);
            if (hd_lanes_within(read, before))
                continue;
            hd_map_put(sets->arena, &sets->read, value, either(read, before));
            if (!hd_map_get(&is_waiting, value)) {
                hd_map_put(sets->arena, &is_waiting, value, value);
                hd_push(sets->arena, &work, value);
            }
        }
    }
}
