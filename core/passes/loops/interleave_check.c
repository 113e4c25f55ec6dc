/* Whether the gangs of a foreach can share their control flow without a change in the results.
 *
 * Unless they go in lockstep, the front end vouches that a gang may run guarded code with no lane
 * on. What is left to show is that only such guards differ between gangs, that an idle gang does
 * not trap, and that no gang overtakes an earlier one's access to the same bytes. */

#include "base/text.h"
#include "ir/access.h"
#include "ir/edit.h"
#include "ir/elementwise.h"
#include "ir/gang.h"
#include "ir/gep.h"
#include "ir/globals.h"
#include "ir/shape_parts.h"
#include "passes/loops/interleave.h"

enum { DEEPEST_SEARCH = 8, MOST_ACCESSES = 256, LARGEST_STEP = 1 << 20 };

static const HdLoop *natural_loop(const HdInterleaving *plan)
{
    return hd_cfg_block(plan->cfg, plan->loop->header)->loop;
}

static bool is_inside(const HdInterleaving *plan, LLVMValueRef value)
{
    return hd_loop_contains(natural_loop(plan), hd_cfg_block_of(plan->cfg, value));
}

/* Whether an instruction gives a variable a new value in every lane of a full gang. */
static bool overwrites(LLVMValueRef instruction, LLVMValueRef old)
{
    return LLVMIsASelectInst(instruction) && LLVMGetOperand(instruction, 1) != old &&
           hd_gang_op(LLVMGetOperand(instruction, 0)) == HD_GANG_FOREACH_MASK;
}

/* A variable that is declared before the loop is carried round it even if it is only a temporary.
 * The gangs take one path, so either the last overwrites it or none does. */
static void find_unread(HdInterleaving *plan, LLVMValueRef carried)
{
    HdArena *arena = plan->run->arena;
    HdMap seen = {0};
    HD_LIST(LLVMValueRef) phis = {0};
    hd_push(arena, &phis, carried);
    HD_EACH (i, phis) {
        HD_EACH_USE (use, phis.items[i]) {
            LLVMValueRef user = LLVMGetUser(use);
            if (user == carried || hd_map_get(&seen, user) || !is_inside(plan, user) ||
                overwrites(user, phis.items[i]))
                continue;
            if (!LLVMIsAPHINode(user) || LLVMGetInstructionParent(user) == plan->loop->header)
                return;
            hd_map_put(arena, &seen, user, user);
            hd_push(arena, &phis, user);
        }
    }
    HD_EACH (i, phis)
        hd_map_put(arena, &plan->unread, phis.items[i], carried);
}

/* The block that a branch runs or skips on its way to the latch, if that is all that it does. */
static LLVMBasicBlockRef last_if_of(const HdInterleaving *plan, LLVMValueRef branch)
{
    LLVMBasicBlockRef latch = plan->loop->latch;
    if (!LLVMIsABranchInst(branch) || hd_cfg_block(plan->cfg, latch)->predecessors.count != 2)
        return NULL;
    bool skips_if = LLVMGetSuccessor(branch, 0) == latch;
    LLVMBasicBlockRef block = LLVMGetSuccessor(branch, skips_if);
    LLVMValueRef end = LLVMGetBasicBlockTerminator(block);
    if (LLVMGetSuccessor(branch, !skips_if) != latch ||
        hd_cfg_block(plan->cfg, block)->predecessors.count != 1 ||
        LLVMIsAPHINode(LLVMGetFirstInstruction(block)) || LLVMGetNumSuccessors(end) != 1 ||
        LLVMGetSuccessor(end, 0) != latch)
        return NULL;
    /* One gang might overwrite such a variable, and the next pass it on. */
    HD_EACH_PHI (phi, latch)
        if (hd_map_get(&plan->unread, phi))
            return NULL;
    return block;
}

void hd_interleave_find_own(HdInterleaving *plan)
{
    HdArena *arena = plan->run->arena;
    HD_LIST(LLVMValueRef) found = {0};
    HD_EACH_PHI (phi, plan->loop->header) {
        hd_map_put(arena, &plan->own, phi, phi);
        hd_push(arena, &found, phi);
        find_unread(plan, phi);
    }
    HD_EACH (i, found) {
        HD_EACH_USE (use, found.items[i]) {
            LLVMValueRef user = LLVMGetUser(use);
            if (hd_interleave_is_own(plan, user) || !is_inside(plan, user))
                continue;
            hd_map_put(arena, &plan->own, user, user);
            hd_push(arena, &found, user);
        }
    }
    HD_LIST(LLVMValueRef) branches = {0};
    for (size_t i = 1; i < plan->loop->blocks.count; i++) {
        LLVMValueRef branch = LLVMGetBasicBlockTerminator(plan->loop->blocks.items[i]);
        if (hd_interleave_is_own(plan, branch))
            hd_push(arena, &branches, branch);
    }
    /* Where gangs may share the branch, that is better. */
    if (branches.count == 1 && plan->loop->masks.count &&
        !hd_gang_has_mark(plan->loop->next, HD_MARK_UNOBSERVED))
        plan->last_if = last_if_of(plan, branches.items[0]);
    plan->in_lockstep = !branches.count || plan->last_if;
}

static bool is_mask_bits(LLVMValueRef value)
{
    return LLVMIsABitCastInst(value) && hd_ir_is_mask(LLVMGetOperand(value, 0));
}

static int vote_within(const HdInterleaving *plan, LLVMValueRef condition, int depth)
{
    if (!depth || !LLVMIsAInstruction(condition) || LLVMGetNumOperands(condition) < 2)
        return 0;
    LLVMValueRef a = LLVMGetOperand(condition, 0), b = LLVMGetOperand(condition, 1);
    switch (LLVMGetInstructionOpcode(condition)) {
    case LLVMICmp: {
        LLVMIntPredicate predicate = LLVMGetICmpPredicate(condition);
        if (!is_mask_bits(a) || !LLVMIsNull(b))
            return 0;
        return (predicate == LLVMIntNE) - (predicate == LLVMIntEQ);
    }
    case LLVMXor:
        return hd_ir_is_all_ones(b) ? -vote_within(plan, a, depth - 1) : 0;
    case LLVMSelect:
        if (hd_ir_is_all_ones(b))
            b = LLVMGetOperand(condition, 2);
        else if (!LLVMIsNull(LLVMGetOperand(condition, 2)))
            return 0;
        break;
    case LLVMAnd:
    case LLVMOr:
        break;
    default:
        return 0;
    }
    if (!hd_interleave_is_own(plan, a))
        return vote_within(plan, b, depth - 1);
    int vote = vote_within(plan, a, depth - 1);
    return !hd_interleave_is_own(plan, b) || vote_within(plan, b, depth - 1) == vote ? vote : 0;
}

int hd_interleave_vote(const HdInterleaving *plan, LLVMValueRef condition)
{
    return vote_within(plan, condition, DEEPEST_SEARCH);
}

/* Memory */

typedef struct Touch {
    LLVMValueRef instruction;
    HdShape shape;
    int64_t size; /* of one lane's part */
    int64_t step; /* from one lane to the next; 0 if that is not a constant */
    bool is_store;
} Touch;

typedef struct Check {
    HdInterleaving *plan;
    HdShapes *shapes;
    HdMap *privacy;
    HdIntrinsicCache intrinsics;
    HD_LIST(Touch) touches;
    HdMap ordered; /* what must be in the tail */
} Check;

static void add_touch(Check *check, LLVMValueRef instruction, LLVMValueRef address,
                      const HdAccess *access)
{
    Touch touch = {instruction, .shape = hd_shape(check->shapes, address),
                   .is_store = LLVMIsAStoreInst(instruction) != NULL};
    if (access) {
        touch.size = access->size;
        touch.is_store = access->is_store;
        if (access->form == HD_ACCESS_CONTIGUOUS)
            touch.step = access->size;
        else if (!hd_shape_step(&touch.shape, access->lanes, &touch.step))
            touch.step = 0;
    }
    hd_push(check->plan->run->arena, &check->touches, touch);
}

static bool is_end(const Check *check, LLVMValueRef value)
{
    HdShape shape = hd_shape(check->shapes, value);
    HdShape end = hd_shape(check->shapes, check->plan->end);
    return hd_shape_kind(&shape) == HD_SHAPE_UNIFORM && shape.base == end.base &&
           shape.constant == end.constant;
}

/* Whether a term is a whole number of rows, where a row has a record for every iteration. */
static bool is_whole_rows(const Check *check, HdTerm term, int64_t step)
{
    const HdForeachLoop *loop = check->plan->loop;
    LLVMValueRef start =
        LLVMGetIncomingValue(loop->counter, LLVMGetIncomingBlock(loop->counter, 0) == loop->latch);
    LLVMValueRef end = check->plan->end;
    if (!LLVMIsAConstantInt(start) || LLVMConstIntGetSExtValue(start) < 0 || term.factor % step)
        return false;
    if (LLVMIsAConstantInt(end))
        return !LLVMIsNull(end) && term.factor / step % LLVMConstIntGetSExtValue(end) == 0;
    const HdAtom *atom = term.atom;
    if (atom->kind != HD_ATOM_VALUE || atom->view != HD_SIGNED)
        return false;
    /* A signed index that overflows has no meaning, with or without a flag that says so. */
    LLVMValueRef value = atom->value;
    return value == end ||
           (LLVMIsAInstruction(value) && LLVMGetInstructionOpcode(value) == LLVMMul &&
            (is_end(check, LLVMGetOperand(value, 0)) || is_end(check, LLVMGetOperand(value, 1))));
}

/* Whether a value is the same throughout the foreach. */
static bool is_fixed(const HdInterleaving *plan, LLVMValueRef value, int depth)
{
    if (!is_inside(plan, value))
        return true;
    if (!depth || !(LLVMIsABinaryOperator(value) || LLVMIsACastInst(value) ||
                    LLVMIsAInsertElementInst(value) || LLVMIsAShuffleVectorInst(value)))
        return false;
    for (int i = 0; i < LLVMGetNumOperands(value); i++)
        if (!is_fixed(plan, LLVMGetOperand(value, i), depth - 1))
            return false;
    return true;
}

/* Whether an address is the iteration's number times the step, plus whole rows, plus what the other
 * address also adds. */
static bool follows_iteration(const Check *check, const Touch *touch, const Touch *other)
{
    const HdInterleaving *plan = check->plan;
    bool has_counter = false;
    for (size_t i = 0; i < touch->shape.base->count; i++) {
        HdTerm term = touch->shape.base->terms[i];
        if (term.atom->kind == HD_ATOM_VALUE && term.atom->value == plan->loop->counter) {
            if (has_counter || term.factor != touch->step)
                return false;
            has_counter = true;
        } else if (!is_whole_rows(check, term, touch->step) &&
                   !(is_fixed(plan, term.atom->value, DEEPEST_SEARCH) &&
                     hd_sum_has_term(other->shape.base, term))) {
            return false;
        }
    }
    return has_counter;
}

static bool has_records(const Touch *touch)
{
    return touch->step && touch->step / LARGEST_STEP == 0 && touch->shape.base &&
           !touch->shape.index && !touch->shape.stride && !touch->shape.assumptions;
}

/* Whether two accesses of one array meet only within an iteration. */
static bool keep_to_own_records(const Check *check, const Touch *a, const Touch *b)
{
    if (!check->plan->loop->masks.count || !has_records(a) || !has_records(b) ||
        a->step != b->step || !is_fixed(check->plan, a->shape.root->value, DEEPEST_SEARCH))
        return false;
    int64_t room = a->step < 0 ? -a->step : a->step;
    int64_t gap = (int64_t)((uint64_t)b->shape.constant - (uint64_t)a->shape.constant);
    return gap <= room - b->size && gap >= a->size - room && follows_iteration(check, a, b) &&
           follows_iteration(check, b, a);
}

/* Whether a pointer can come back to the function by way of memory. */
static bool is_captured(HdArena *arena, LLVMValueRef pointer)
{
    HdMap seen = {0};
    HD_LIST(LLVMValueRef) derived = {0};
    hd_push(arena, &derived, pointer);
    HD_EACH (i, derived) {
        HD_EACH_USE (use, derived.items[i]) {
            LLVMValueRef user = LLVMGetUser(use);
            HdAccess access;
            if (LLVMIsALoadInst(user) || LLVMIsACmpInst(user) || hd_map_get(&seen, user) ||
                (LLVMIsAStoreInst(user) && LLVMGetOperand(user, 0) != derived.items[i]) ||
                (hd_access_read(user, &access) && access.value != derived.items[i]))
                continue;
            if (LLVMIsAStoreInst(user) || LLVMIsACallInst(user) || hd_ir_has_effects(user))
                return true;
            hd_map_put(arena, &seen, user, user);
            hd_push(arena, &derived, user);
        }
    }
    return false;
}

static bool is_private(const Check *check, LLVMValueRef root)
{
    HdArena *arena = check->plan->run->arena;
    bool *answer = hd_map_get(check->privacy, root);
    if (!answer) {
        answer = hd_new(arena, bool);
        *answer = !is_captured(arena, root);
        hd_map_put(arena, check->privacy, root, answer);
    }
    return *answer;
}

static bool is_variable(LLVMValueRef root)
{
    return LLVMIsAGlobalVariable(root) || LLVMIsAAllocaInst(root);
}

static bool is_unaliased_parameter(LLVMValueRef root)
{
    return hd_ir_parameter_attribute(root, "noalias") || hd_gang_has_mark(root, HD_MARK_PARAMETER);
}

/* Whether nothing that is reached through `root` is also reached through `other`. */
static bool excludes(const Check *check, LLVMValueRef root, LLVMValueRef other)
{
    if (LLVMIsAGlobalVariable(root) && LLVMIsGlobalConstant(root))
        return true;
    if (!root || !other || root == other)
        return false;
    if (is_unaliased_parameter(root) || LLVMIsAAllocaInst(root))
        return LLVMIsAArgument(other) || is_variable(other) || is_unaliased_parameter(other) ||
               (LLVMIsALoadInst(other) && is_private(check, root));
    return is_variable(root) && is_variable(other);
}

static bool are_independent(const Check *check, const Touch *a, const Touch *b)
{
    if (a->shape.root && a->shape.root == b->shape.root)
        return keep_to_own_records(check, a, b);
    LLVMValueRef first = hd_shape_root(&a->shape), second = hd_shape_root(&b->shape);
    return excludes(check, first, second) || excludes(check, second, first);
}

/* Instructions */

static bool keep_in_order(Check *check, LLVMValueRef instruction)
{
    hd_map_put(check->plan->run->arena, &check->ordered, instruction, instruction);
    const HdInterleaving *plan = check->plan;
    LLVMBasicBlockRef block = LLVMGetInstructionParent(instruction);
    return block == plan->last_if ||
           (block == plan->loop->latch && (plan->last_if || !LLVMIsAPHINode(instruction)));
}

/* The side that matters, of a choice that `bake-tables` made between a constant and an array. */
static LLVMValueRef without_baked_side(LLVMValueRef address)
{
    LLVMValueRef table = LLVMIsASelectInst(address)
                             ? LLVMIsAGlobalVariable(hd_ir_gep_base(LLVMGetOperand(address, 1)))
                             : NULL;
    return table && LLVMIsGlobalConstant(table) ? LLVMGetOperand(address, 2) : address;
}

static bool check_load(Check *check, LLVMValueRef load)
{
    LLVMValueRef address = LLVMGetOperand(load, 0);
    if (LLVMIsASelectInst(address) && hd_access_is_spare(LLVMGetOperand(address, 2)))
        address = LLVMGetOperand(address, 1);
    else if (!check->plan->in_lockstep && hd_interleave_is_own(check->plan, address))
        return false; /* an idle gang's may be wild */
    add_touch(check, load, without_baked_side(address), NULL);
    return !hd_ir_has_effects(load);
}

static bool check_store(Check *check, LLVMValueRef store)
{
    add_touch(check, store, LLVMGetOperand(store, 1), NULL);
    return check->plan->in_lockstep && !LLVMGetVolatile(store) &&
           LLVMGetOrdering(store) == LLVMAtomicOrderingNotAtomic;
}

static bool is_reduction(LLVMValueRef call)
{
    return hd_starts_with(hd_ir_name(LLVMGetCalledValue(call)), "llvm.vector.reduce.");
}

static bool check_call(Check *check, LLVMValueRef call)
{
    HdInterleaving *plan = check->plan;
    HdAccess access;
    if (hd_access_read(call, &access)) {
        add_touch(check, call, access.address, &access);
        if (access.is_store)
            (void)keep_in_order(check, call); /* so that a gang's stores can be merged */
        if (access.form == HD_ACCESS_PACKED)
            return plan->in_lockstep && keep_in_order(check, call);
        return plan->in_lockstep || hd_interleave_is_own(plan, access.mask) ||
               (!access.is_store && !hd_interleave_is_own(plan, call));
    }
    HdGangOp op = hd_gang_op(call);
    return op == HD_GANG_FOREACH_MASK || op == HD_GANG_RCP || op == HD_GANG_RSQRT ||
           op == HD_GANG_SCALE || op == HD_GANG_DOT || op == HD_GANG_SHUFFLE ||
           call == plan->loop->next || hd_ir_is_hint(call) || is_reduction(call) ||
           (hd_is_elementwise(&check->intrinsics, call) && !hd_ir_has_effects(call));
}

static bool check_instruction(Check *check, LLVMValueRef instruction)
{
    HdInterleaving *plan = check->plan;
    bool is_own = hd_interleave_is_own(plan, instruction);
    switch (LLVMGetInstructionOpcode(instruction)) {
    case LLVMBr:
        return !is_own || plan->last_if || hd_interleave_vote(plan, LLVMGetCondition(instruction));
    case LLVMSwitch:
        return !is_own;
    case LLVMStore:
        return check_store(check, instruction);
    case LLVMLoad:
        return check_load(check, instruction);
    case LLVMCall:
        return check_call(check, instruction);
    case LLVMShuffleVector:
    case LLVMExtractElement:
    case LLVMInsertElement:
    case LLVMExtractValue:
    case LLVMInsertValue:
    case LLVMBitCast:
        return true;
    case LLVMSDiv:
    case LLVMUDiv:
    case LLVMSRem:
    case LLVMURem:
        return !is_own || plan->in_lockstep || hd_ir_lanes(LLVMTypeOf(instruction));
    default:
        return hd_is_elementwise(&check->intrinsics, instruction);
    }
}

/* What one gang hands to the next must be used in the tail alone. */
static bool check_carried(Check *check)
{
    const HdForeachLoop *loop = check->plan->loop;
    HD_EACH_INSTRUCTION (instruction, loop->header) {
        HD_EACH_USE (use, instruction) {
            LLVMValueRef user = LLVMGetUser(use);
            if (instruction == loop->counter || hd_map_get(&check->plan->unread, instruction) ||
                !is_inside(check->plan, user))
                continue;
            if (LLVMGetInstructionParent(user) == loop->header
                    ? LLVMIsAPHINode(user) && !LLVMIsAPHINode(instruction)
                    : !LLVMIsAPHINode(instruction) || !keep_in_order(check, user))
                return false;
        }
    }
    return true;
}

static bool check_touches(Check *check)
{
    if (check->touches.count > MOST_ACCESSES)
        return false;
    HD_EACH (i, check->touches) {
        const Touch *store = &check->touches.items[i];
        for (size_t j = 0; store->is_store && j < check->touches.count; j++) {
            const Touch *other = &check->touches.items[j];
            if (!are_independent(check, store, other) &&
                !(keep_in_order(check, store->instruction) &&
                  keep_in_order(check, other->instruction)))
                return false;
        }
    }
    return true;
}

bool hd_interleave_is_safe(HdInterleaving *plan, HdShapes *shapes, HdMap *privacy)
{
    const HdForeachLoop *loop = plan->loop;
    Check check = {plan, shapes, privacy, .intrinsics = {.arena = plan->run->arena}};
    LLVMValueRef back_edge = LLVMGetBasicBlockTerminator(loop->latch);
    if (LLVMGetNumSuccessors(back_edge) != 1)
        return false;
    for (size_t i = 1; i < loop->blocks.count; i++) {
        if (!hd_loop_contains(natural_loop(plan), hd_cfg_block(plan->cfg, loop->blocks.items[i])))
            return false;
        HD_EACH_INSTRUCTION (instruction, loop->blocks.items[i])
            if (!check_instruction(&check, instruction))
                return false;
    }
    if (!check_carried(&check) || !check_touches(&check))
        return false;
    if (plan->last_if) {
        plan->tail =
            LLVMGetBasicBlockTerminator(hd_cfg_block(plan->cfg, plan->last_if)->dominator->ref);
        return true;
    }
    plan->tail = hd_ir_first_non_phi(loop->latch);
    while (plan->tail != back_edge && !hd_map_get(&check.ordered, plan->tail))
        plan->tail = LLVMGetNextInstruction(plan->tail);
    return true;
}
