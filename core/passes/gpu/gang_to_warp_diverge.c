/* gang-to-warp: lets an idle thread skip code, as the threads of a plain CUDA kernel do. That saves
 * the vote before a varying `if` or loop, and many blends and guards inside it.
 *
 * A region of code qualifies if no thread needs another there, and if running it with the mask off
 * would change nothing: no memory, and no value that is used afterwards. To show that, the region
 * is evaluated for a lane whose mask is off. There are two kinds:
 *
 *     what a branch on any(mask) skips, which the thread then skips on its own bit
 *     the rest of a loop's iteration, after a mask is made, which gets a new branch round it */
#include "ir/edit.h"
#include "ir/gang.h"
#include "passes/gpu/gang_to_warp.h"

enum { MOST_SWEEPS = 6, MOST_NARROWINGS = 4, MOST_VISITS_PER_INSTRUCTION = 64 };

typedef struct Region {
    LLVMValueRef mask;
    LLVMValueRef branch;      /* on any(mask); NULL for the rest of an iteration */
    unsigned busy_side;       /* its successor for when a lane is on */
    LLVMValueRef first, end;  /* of the rest of an iteration; `end` is not in it */
    const HdBlock *from, *to; /* where the threads part, and where they are together again */
    const HdBlock *top;       /* dominates it: `from`, or the header of the loop that `from` ends */
    HD_LIST(LLVMValueRef) instructions; /* in the order in which the lane would meet them */
    HdMap has_block, has_instruction, is_scratch;
    HdMap idle; /* an instruction -> what it gives in an idle lane: a constant, an older value, or
                 * `unknown` */
    HD_LIST(LLVMValueRef) votes; /* the branches on any(...) inside it */
    bool is_skippable;
} Region;

typedef struct Search {
    HdWarpModule *module;
    HdWarpFunction *function;
    HdArena *arena;
    const HdCfg *cfg;
    HD_LIST(Region *) regions;
    HdMap by_branch, is_tried;
    int64_t visits_left; /* keeps the time linear, however deeply regions nest */
} Search;

static const char unknown_value;
#define UNKNOWN ((LLVMValueRef) & unknown_value)

/* ---- The extent of a region ---- */

LLVMValueRef hd_warp_tested_mask(LLVMValueRef test)
{
    LLVMValueRef bits = LLVMIsAICmpInst(test) ? LLVMGetOperand(test, 0) : NULL;
    if (!LLVMIsABitCastInst(bits) || !hd_ir_is_mask(LLVMGetOperand(bits, 0)) ||
        !hd_warp_is_varying(LLVMGetOperand(bits, 0)) || hd_ir_lanes(LLVMTypeOf(bits)) ||
        LLVMGetOperand(test, 1) != LLVMConstNull(LLVMTypeOf(bits)))
        return NULL;
    LLVMIntPredicate predicate = LLVMGetICmpPredicate(test);
    return predicate == LLVMIntEQ || predicate == LLVMIntNE ? LLVMGetOperand(bits, 0) : NULL;
}

static bool is_after_branch(const Region *region, const HdBlock *block)
{
    return block != region->from && hd_block_dominates(region->from, block);
}

static void add_instructions(Search *search, Region *region, const HdBlock *block)
{
    bool is_partial = !region->branch;
    LLVMValueRef at =
        is_partial && block == region->from ? region->first : LLVMGetFirstInstruction(block->ref);
    for (; at && at != region->end; at = LLVMGetNextInstruction(at), search->visits_left--) {
        hd_push(search->arena, &region->instructions, at);
        hd_map_put(search->arena, &region->has_instruction, at, at);
    }
}

static bool may_follow(const Region *region, const HdBlock *block, const HdBlock *next)
{
    if (!hd_block_dominates(region->top, next))
        return false;
    if (region->top == region->from &&
        (!region->branch || !region->from->loop || region->from->loop->header != region->from ||
         hd_loop_contains(region->from->loop, region->to)))
        return next != region->from;
    /* The way round the loop passes the branch, and what follows that leads back to the top alone.
     */
    if (next == region->top)
        return hd_block_dominates(region->from, block);
    return is_after_branch(region, next) || !is_after_branch(region, block);
}

/* Lists all that can run from `start` until the threads are together again. */
static bool find_extent(Search *search, Region *region, HdBlock *start)
{
    HdBlocks blocks = {0};
    hd_push(search->arena, &blocks, start);
    hd_map_put(search->arena, &region->has_block, start, start);
    HD_EACH (i, blocks) {
        const HdBlock *block = blocks.items[i];
        LLVMValueRef branch = LLVMGetBasicBlockTerminator(block->ref);
        if (block == region->to)
            continue;
        if (!LLVMGetNumSuccessors(branch) || --search->visits_left < 0)
            return false;
        for (unsigned s = 0; s < LLVMGetNumSuccessors(branch); s++) {
            HdBlock *next = hd_cfg_block(search->cfg, LLVMGetSuccessor(branch, s));
            if (region->branch && next == region->to)
                continue;
            if (!may_follow(region, block, next))
                return false;
            if (!hd_map_get(&region->has_block, next))
                hd_push(search->arena, &blocks, next);
            hd_map_put(search->arena, &region->has_block, next, next);
        }
    }
    hd_blocks_sort(blocks);
    HD_EACH (i, blocks)
        if (!region->branch || is_after_branch(region, blocks.items[i]))
            add_instructions(search, region, blocks.items[i]);
    HD_EACH (i, blocks)
        if (region->branch && !is_after_branch(region, blocks.items[i]))
            add_instructions(search, region, blocks.items[i]);
    return search->visits_left >= 0;
}

/* ---- An idle lane's values ---- */

static bool is_zero(LLVMValueRef value)
{
    return value && value != UNKNOWN && LLVMIsAConstant(value) && LLVMIsNull(value);
}

static bool is_ones(LLVMValueRef value)
{
    return value && value != UNKNOWN && hd_ir_is_all_ones(value);
}

/* What a value from before the threads part is to the idle lane. */
static LLVMValueRef older(const Region *region, LLVMValueRef value)
{
    LLVMValueRef wider = value;
    for (unsigned i = 0; i < MOST_NARROWINGS && wider != region->mask; i++) {
        if (!LLVMIsASelectInst(wider) || !is_zero(LLVMGetOperand(wider, 2)))
            break;
        wider = LLVMGetOperand(wider, 0);
    }
    return wider == region->mask ? LLVMConstNull(LLVMTypeOf(value)) : value;
}

/* A loop's region holds what precedes the branch too. Code after the branch sees what that gave
 * before the threads parted. NULL while nothing has reached the value. */
static LLVMValueRef idle_value(const Search *search, const Region *region, LLVMValueRef value,
                               bool is_after)
{
    if (!hd_map_get(&region->has_instruction, value) ||
        (region->branch && is_after &&
         !is_after_branch(region, hd_cfg_block_of(search->cfg, value))))
        return older(region, value);
    return hd_map_get(&region->idle, value);
}

static LLVMValueRef idle_operand(const Search *search, const Region *region, LLVMValueRef user,
                                 int operand)
{
    return idle_value(search, region, LLVMGetOperand(user, operand),
                      is_after_branch(region, hd_cfg_block_of(search->cfg, user)));
}

static LLVMValueRef either(LLVMValueRef a, LLVMValueRef b)
{
    return !a || a == b ? b : !b ? a : UNKNOWN;
}

static LLVMValueRef evaluate_phi(const Search *search, const Region *region, LLVMValueRef phi)
{
    LLVMValueRef result = NULL;
    for (unsigned i = 0; i < LLVMCountIncoming(phi); i++) {
        const HdBlock *source = hd_cfg_block(search->cfg, LLVMGetIncomingBlock(phi, i));
        if (source == region->from || hd_map_get(&region->has_block, source))
            result = either(result, idle_value(search, region, LLVMGetIncomingValue(phi, i),
                                               hd_block_dominates(region->from, source)));
    }
    return result;
}

static LLVMValueRef evaluate_select(LLVMValueRef condition, LLVMValueRef a, LLVMValueRef b)
{
    if (is_zero(condition) || is_ones(condition))
        return is_zero(condition) ? b : a;
    if (condition != UNKNOWN && is_ones(a) && is_zero(b) && LLVMTypeOf(condition) == LLVMTypeOf(a))
        return condition;
    return condition != UNKNOWN && condition == a && is_zero(b) ? a : either(a, b);
}

static LLVMValueRef evaluate(const Search *search, const Region *region, LLVMValueRef instruction)
{
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    LLVMTypeRef type = LLVMTypeOf(instruction);
    if (opcode == LLVMPHI)
        return evaluate_phi(search, region, instruction);
    LLVMValueRef operands[3] = {UNKNOWN, UNKNOWN, UNKNOWN};
    for (int i = 0; i < HD_MIN(LLVMGetNumOperands(instruction), 3); i++) {
        operands[i] = idle_operand(search, region, instruction, i);
        if (!operands[i])
            return NULL;
    }
    LLVMValueRef a = operands[0], b = operands[1];
    switch (opcode) {
    case LLVMSelect:
        return evaluate_select(a, b, operands[2]);
    case LLVMAnd:
        return is_zero(a) || is_ones(b) ? a : is_zero(b) || is_ones(a) ? b : UNKNOWN;
    case LLVMOr:
    case LLVMXor:
    case LLVMAdd:
        return is_zero(a) ? b : is_zero(b) ? a : UNKNOWN;
    case LLVMSub:
        return is_zero(b) ? a : UNKNOWN;
    case LLVMZExt:
    case LLVMSExt:
    case LLVMFreeze:
        return is_zero(a) ? LLVMConstNull(type) : UNKNOWN;
    default:
        return UNKNOWN;
    }
}

static bool evaluate_all(Search *search, Region *region)
{
    for (unsigned sweep = 0; sweep < MOST_SWEEPS; sweep++) {
        bool has_changed = false;
        HD_EACH (i, region->instructions) {
            LLVMValueRef instruction = region->instructions.items[i];
            LLVMValueRef old = hd_map_get(&region->idle, instruction);
            LLVMValueRef fresh = either(old, evaluate(search, region, instruction));
            hd_map_put(search->arena, &region->idle, instruction, fresh);
            has_changed |= fresh != old;
        }
        if (!has_changed)
            return true;
    }
    return false;
}

/* ---- What a region may hold ---- */

static bool only_feeds_branches(LLVMValueRef ballot)
{
    HD_EACH_USE (use, ballot) {
        if (!hd_warp_tested_mask(LLVMGetUser(use)))
            return false;
        HD_EACH_USE (test_use, LLVMGetUser(use))
            if (!LLVMIsABranchInst(LLVMGetUser(test_use)))
                return false;
    }
    return true;
}

static bool is_splat(LLVMValueRef shuffle)
{
    return hd_ir_only_scalar(shuffle) && hd_warp_is_varying(shuffle) &&
           hd_warp_is_varying(LLVMGetOperand(shuffle, 0));
}

/* Whether a local is first overwritten whole, as its declaration does, and used only in the region.
 * Then nothing misses the stores that a thread skips. */
static bool is_born_inside(const Search *search, const Region *region, const HdWarpObject *local,
                           LLVMValueRef first)
{
    uint64_t covered = 0;
    for (LLVMValueRef at = first; at && covered < local->size; at = LLVMGetNextInstruction(at)) {
        bool is_store = LLVMIsAStoreInst(at) != NULL;
        if (!is_store && !LLVMIsALoadInst(at) && !LLVMIsACallInst(at))
            continue;
        if (!is_store)
            return false;
        HdShape shape = hd_shape(search->function->shapes, LLVMGetOperand(at, 1));
        if (hd_shape_root(&shape) == local->value && !shape.base &&
            shape.constant == (int64_t)covered)
            covered +=
                LLVMStoreSizeOfType(search->module->run->layout, LLVMTypeOf(LLVMGetOperand(at, 0)));
    }
    const HdBlock *birth = hd_cfg_block_of(search->cfg, first);
    HD_EACH (i, local->users)
        if (!hd_map_get(&region->has_instruction, local->users.items[i]) ||
            !hd_block_dominates(birth, hd_cfg_block_of(search->cfg, local->users.items[i])))
            return false;
    return covered >= local->size;
}

static bool stores_to_scratch(Search *search, Region *region, LLVMValueRef store)
{
    const HdWarpObject *local = hd_warp_object(search->function, LLVMGetOperand(store, 1));
    if (!local || local->home == HD_HOME_COMMON)
        return false;
    if (!hd_map_get(&region->is_scratch, local) &&
        is_born_inside(search, region, local, local->users.items[0]))
        hd_map_put(search->arena, &region->is_scratch, local, local);
    return hd_map_get(&region->is_scratch, local) != NULL;
}

static bool is_harmless_access(const Search *search, const Region *region, const HdAccess *access)
{
    if (access->form == HD_ACCESS_PACKED)
        return false;
    if (!access->is_store)
        return !LLVMIsALoadInst(access->call) || !LLVMGetVolatile(access->call);
    return is_zero(idle_operand(search, region, access->call, 2));
}

/* Whether the instruction needs no other thread, and does nothing for an idle lane. */
static bool is_harmless(Search *search, Region *region, LLVMValueRef instruction)
{
    HdWarpModule *module = search->module;
    HdAccess access;
    if (hd_map_get(&search->function->barriers, instruction))
        return false;
    if (LLVMIsAStoreInst(instruction))
        return stores_to_scratch(search, region, instruction);
    if (hd_warp_read_access(module, instruction, &access))
        return is_harmless_access(search, region, &access);
    if (hd_ir_is_conditional(instruction) && hd_warp_tested_mask(LLVMGetCondition(instruction)))
        hd_push(search->arena, &region->votes, instruction);
    if (LLVMIsATerminatorInst(instruction) || LLVMIsAInsertElementInst(instruction) ||
        hd_is_elementwise(&module->intrinsics, instruction))
        return true;
    if (LLVMIsAShuffleVectorInst(instruction))
        return is_splat(instruction);
    if (LLVMIsABitCastInst(instruction))
        return only_feeds_branches(instruction);
    if (LLVMIsALoadInst(instruction))
        return !hd_ir_has_effects(instruction);
    HdGangOp op = hd_gang_op(instruction);
    return op == HD_GANG_RCP || op == HD_GANG_RSQRT || op == HD_GANG_DOT ||
           hd_ir_calls_intrinsic(instruction, "llvm.experimental.noalias.scope.decl");
}

/* Whether the place where the threads meet again gets the same whichever way the lane came. */
static bool joins_alike(const Search *search, const Region *region)
{
    HD_EACH_PHI (phi, region->to->ref) {
        LLVMValueRef skipped = older(region, hd_ir_incoming(phi, region->from->ref));
        for (unsigned i = 0; i < LLVMCountIncoming(phi); i++) {
            const HdBlock *source = hd_cfg_block(search->cfg, LLVMGetIncomingBlock(phi, i));
            if (hd_map_get(&region->has_block, source) &&
                idle_value(search, region, LLVMGetIncomingValue(phi, i),
                           is_after_branch(region, source)) != skipped)
                return false;
        }
    }
    return true;
}

/* Whether what follows the region can do without it in an idle lane. */
static bool check_uses(const Search *search, const Region *region, LLVMValueRef value)
{
    LLVMValueRef idle = hd_map_get(&region->idle, value);
    if (region->branch ? idle == older(region, value) : idle && idle != UNKNOWN)
        return true;
    HD_EACH_USE (use, value) {
        LLVMValueRef user = LLVMGetUser(use);
        bool is_joined =
            region->branch && LLVMIsAPHINode(user) &&
            LLVMGetInstructionParent(user) == region->to->ref &&
            hd_map_get(
                &region->has_block,
                hd_cfg_block(search->cfg, LLVMGetIncomingBlock(user, hd_ir_operand_number(use))));
        if (!is_joined && !hd_map_get(&region->has_instruction, user))
            return false;
    }
    return true;
}

static bool is_skippable(Search *search, Region *region, HdBlock *start)
{
    if (search->visits_left < 0 || !find_extent(search, region, start) ||
        !evaluate_all(search, region))
        return false;
    HD_EACH (i, region->instructions)
        if (!is_harmless(search, region, region->instructions.items[i]) ||
            !check_uses(search, region, region->instructions.items[i]))
            return false;
    if (!region->branch)
        return true;
    /* A lane that comes round to the branch again must still be idle. */
    return joins_alike(search, region) && is_zero(idle_value(search, region, region->mask, false));
}

/* ---- Finding regions ---- */

static void try_branch(Search *search, const HdBlock *block)
{
    LLVMValueRef branch = LLVMGetBasicBlockTerminator(block->ref);
    if (!hd_ir_is_conditional(branch) || !hd_warp_tested_mask(LLVMGetCondition(branch)))
        return;
    Region *region = hd_new(search->arena, Region);
    region->branch = branch;
    region->mask = hd_warp_tested_mask(LLVMGetCondition(branch));
    region->busy_side = LLVMGetICmpPredicate(LLVMGetCondition(branch)) == LLVMIntEQ;
    region->from = block;
    region->to = hd_cfg_block(search->cfg, LLVMGetSuccessor(branch, !region->busy_side));
    bool ends_loop = block->loop && !hd_loop_contains(block->loop, region->to);
    region->top = ends_loop ? block->loop->header : block;
    HdBlock *start = hd_cfg_block(search->cfg, LLVMGetSuccessor(branch, region->busy_side));
    region->is_skippable = start != region->to && may_follow(region, block, start) &&
                           is_skippable(search, region, start);
    hd_push(search->arena, &search->regions, region);
    hd_map_put(search->arena, &search->by_branch, branch, region);
}

/* NULL if the loop has several. */
static const HdBlock *latch_of(const HdLoop *loop)
{
    const HdBlock *latch = NULL;
    HD_EACH (i, loop->header->predecessors) {
        const HdBlock *source = loop->header->predecessors.items[i];
        if (hd_loop_contains(loop, source) && latch)
            return NULL;
        latch = hd_loop_contains(loop, source) ? source : latch;
    }
    return latch;
}

/* What closes an iteration for all the lanes: the counter's step, and the test. */
static LLVMValueRef end_of_iteration(const HdBlock *latch)
{
    LLVMValueRef end = LLVMGetBasicBlockTerminator(latch->ref);
    for (LLVMValueRef at; (at = LLVMGetPreviousInstruction(end)); end = at)
        if (LLVMIsAPHINode(at) || hd_warp_is_varying(at) || hd_ir_has_effects(at))
            break;
    return end;
}

static void try_rest_of_iteration(Search *search, LLVMValueRef mask)
{
    HdBlock *block = hd_cfg_block_of(search->cfg, mask);
    if (!block || !block->loop || !hd_warp_is_varying(mask) || hd_map_get(&search->is_tried, mask))
        return;
    hd_map_put(search->arena, &search->is_tried, mask, mask);
    const HdBlock *latch = latch_of(block->loop);
    if (!hd_block_dominates(block, latch))
        return;
    Region *region = hd_new(search->arena, Region);
    *region = (Region){.mask = mask, .from = block, .top = block, .to = latch};
    region->first =
        LLVMIsAPHINode(mask) ? hd_ir_first_non_phi(block->ref) : LLVMGetNextInstruction(mask);
    region->end = end_of_iteration(latch);
    region->is_skippable = region->first != region->end && is_skippable(search, region, block);
    hd_push(search->arena, &search->regions, region);
}

/* The masks worth a branch are those of accesses, and those that a loop carries round. */
static void try_masks(Search *search, const HdBlock *block)
{
    HD_EACH_INSTRUCTION (mask, block->ref) {
        if (!hd_ir_is_mask(mask))
            continue;
        HD_EACH_USE (use, mask) {
            LLVMValueRef user = LLVMGetUser(use);
            HdAccess access;
            if (LLVMIsAPHINode(user)
                    ? block->loop && LLVMGetInstructionParent(user) == block->loop->header->ref
                    : hd_warp_read_access(search->module, user, &access))
                try_rest_of_iteration(search, mask);
        }
    }
}

/* A vote that stays needs every thread, so no region round it can be skipped. */
static void keep_threads_for_votes(Search *search)
{
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        for (size_t i = search->regions.count; i-- > 0;) {
            Region *region = search->regions.items[i];
            for (size_t v = 0; region->is_skippable && v < region->votes.count; v++) {
                const Region *inner = hd_map_get(&search->by_branch, region->votes.items[v]);
                region->is_skippable = inner->is_skippable;
                has_changed |= !inner->is_skippable;
            }
        }
    }
}

void hd_warp_diverge(HdWarpModule *module, HdWarpFunction *function)
{
    Search search = {
        .module = module,
        .function = function,
        .arena = module->run->arena,
        .cfg = function->cfg,
        .visits_left = MOST_VISITS_PER_INSTRUCTION * hd_ir_instruction_count(function->gang),
    };
    HD_EACH (i, search.cfg->blocks)
        try_branch(&search, search.cfg->blocks.items[i]);
    HD_EACH (i, search.cfg->blocks)
        try_masks(&search, search.cfg->blocks.items[i]);
    keep_threads_for_votes(&search);
    HdWarpSkips skips = {.module = module, .function = function};
    /* Inner and later regions first: their new phis use values that others must bring out. */
    for (size_t i = search.regions.count; i-- > 0;) {
        const Region *region = search.regions.items[i];
        if (region->is_skippable)
            hd_warp_skip(&skips, &(HdWarpSkip){region->mask, region->branch, region->busy_side,
                                               region->first, region->end, &region->idle});
    }
    function->cfg = hd_cfg_build(search.arena, function->gang);
}
