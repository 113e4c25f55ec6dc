/* Runs a cheap varying block even when it has no lane, rather than risk a mispredicted branch. The
 * block is evaluated with its mask off, to show that it then changes nothing. A scalar that it
 * would change is chosen by a select, and a scalar load reads a spare instead.
 *
 * Run it once locals are in registers and loops are unrolled, and follow it with simplifycfg. */
#include "ir/access.h"
#include "ir/edit.h"
#include "ir/gang.h"
#include "ir/globals.h"
#include "ir/lane_sets.h"
#include "ir/metadata.h"
#include "passes/memory/covering_stores.h"
#include "passes/pass.h"
#include "passes/remarks/remarks.h"

enum { OPTION_BUDGET, OPTION_LOAD, OPTION_STORE, OPTION_DIVIDE, OPTION_MERGE };

static const HdPassOption options[] = {
    [OPTION_BUDGET] = {"budget", 16, 0, 1000, "the highest cost of a block that always runs"},
    [OPTION_LOAD] = {"load", 16, 0, 1000, "the cost of a scalar load, which needs a spare"},
    [OPTION_STORE] = {"store", 32, 0, 1000, "the cost of a store that stays masked"},
    [OPTION_DIVIDE] = {"divide", 8, 0, 1000, "the cost of a division or a square root"},
    [OPTION_MERGE] = {"merge", 48, 0, 1000, "the gain from a store that loses its mask"},
};

enum { MAX_DEPTH = 8, MAX_LENGTH = 256, SPARE_BYTES = 8, MASKED_LOAD_COST = 2, NEVER = 1 << 20 };

typedef struct Guard {
    HdPassRun *run;
    HdIntrinsicCache *intrinsics;
    const HdMap *covering_stores;
    LLVMValueRef branch;
    bool enters_if; /* the value of the condition that leads into the block */
    HdMap idle;     /* a value -> what it equals when the block has no lane */
    HD_LIST(LLVMValueRef) loads;
    int64_t cost;
} Guard;

static bool is_settled(LLVMValueRef value)
{
    return LLVMIsNull(value) || hd_ir_is_all_ones(value);
}

/* Notes that all of a mask's lanes are on, or all off, and what follows for its operands. */
static void assume(Guard *guard, LLVMValueRef mask, bool is_on, unsigned depth)
{
    if (LLVMIsConstant(mask) || !hd_ir_is_mask(mask) || depth == MAX_DEPTH)
        return;
    LLVMTypeRef type = LLVMTypeOf(mask);
    hd_map_put(guard->run->arena, &guard->idle, mask,
               is_on ? LLVMConstAllOnes(type) : LLVMConstNull(type));
    LLVMOpcode opcode = LLVMGetInstructionOpcode(mask);
    if (opcode == LLVMXor && hd_ir_is_all_ones(LLVMGetOperand(mask, 1))) {
        assume(guard, LLVMGetOperand(mask, 0), !is_on, depth + 1);
    } else if (opcode == (is_on ? LLVMAnd : LLVMOr)) {
        assume(guard, LLVMGetOperand(mask, 0), is_on, depth + 1);
        assume(guard, LLVMGetOperand(mask, 1), is_on, depth + 1);
    }
}

static LLVMValueRef when_idle(Guard *guard, LLVMValueRef value, unsigned depth);

/* `a` and `b` are what the operands equal. NULL if nothing is known. */
static LLVMValueRef fold_binary(LLVMOpcode opcode, LLVMValueRef a, LLVMValueRef b)
{
    if (opcode != LLVMSub && is_settled(a) && !LLVMIsNull(b)) {
        LLVMValueRef settled = a;
        a = b;
        b = settled;
    }
    if (LLVMIsNull(b))
        return opcode == LLVMAnd ? b : a;
    if (!hd_ir_is_all_ones(b))
        return NULL;
    if (opcode == LLVMXor && is_settled(a))
        return LLVMConstNot(a);
    return opcode == LLVMAnd ? a : opcode == LLVMOr ? b : NULL;
}

static LLVMValueRef fold(Guard *guard, LLVMValueRef value, unsigned depth)
{
    LLVMOpcode opcode = LLVMGetInstructionOpcode(value);
    switch (opcode) {
    case LLVMSelect: {
        LLVMValueRef condition = when_idle(guard, LLVMGetOperand(value, 0), depth);
        if (is_settled(condition))
            return when_idle(guard, LLVMGetOperand(value, LLVMIsNull(condition) ? 2 : 1), depth);
        LLVMValueRef chosen = when_idle(guard, LLVMGetOperand(value, 1), depth);
        return chosen == when_idle(guard, LLVMGetOperand(value, 2), depth) ? chosen : NULL;
    }
    case LLVMAnd:
    case LLVMOr:
    case LLVMXor:
    case LLVMAdd:
    case LLVMSub:
        return fold_binary(opcode, when_idle(guard, LLVMGetOperand(value, 0), depth),
                           when_idle(guard, LLVMGetOperand(value, 1), depth));
    case LLVMZExt:
    case LLVMSExt:
    case LLVMTrunc:
    case LLVMBitCast:
    case LLVMFreeze:
        return LLVMIsNull(when_idle(guard, LLVMGetOperand(value, 0), depth))
                   ? LLVMConstNull(LLVMTypeOf(value))
                   : NULL;
    case LLVMCall:
        return hd_ir_calls_intrinsic(value, "llvm.ctpop") &&
                       LLVMIsNull(when_idle(guard, LLVMGetOperand(value, 0), depth))
                   ? LLVMConstNull(LLVMTypeOf(value))
                   : NULL;
    default:
        return NULL;
    }
}

/* The value itself if nothing simpler is known. */
static LLVMValueRef when_idle(Guard *guard, LLVMValueRef value, unsigned depth)
{
    LLVMValueRef known = hd_map_get(&guard->idle, value);
    if (known || !LLVMIsAInstruction(value) || depth == MAX_DEPTH)
        return known ? known : value;
    known = fold(guard, value, depth + 1);
    known = known ? known : value;
    hd_map_put(guard->run->arena, &guard->idle, value, known);
    return known;
}

static int64_t call_cost(Guard *guard, LLVMValueRef call)
{
    static const char *const cheap[] = {
        "llvm.smin",   "llvm.smax",  "llvm.umin",     "llvm.umax",     "llvm.abs",
        "llvm.fabs",   "llvm.floor", "llvm.ceil",     "llvm.trunc",    "llvm.roundeven",
        "llvm.fma",    "llvm.ctpop", "llvm.copysign", "llvm.fmuladd",  "llvm.minnum",
        "llvm.maxnum", "llvm.fshl",  "llvm.fshr",     "llvm.uadd.sat", "llvm.usub.sat",
    };
    const int64_t *costs = guard->run->options;
    HdAccess access;
    if (hd_access_read(call, &access)) {
        if (access.form == HD_ACCESS_SCATTERED || !LLVMIsNull(when_idle(guard, access.mask, 0)))
            return NEVER;
        if (!access.is_store)
            return MASKED_LOAD_COST;
        return hd_map_get(guard->covering_stores, call) ? -costs[OPTION_MERGE]
                                                        : costs[OPTION_STORE];
    }
    if (hd_ir_calls_intrinsic(call, "llvm.sqrt"))
        return costs[OPTION_DIVIDE];
    HdGangOp op = hd_gang_op(call);
    return op == HD_GANG_RCP || op == HD_GANG_RSQRT || op == HD_GANG_SCALE ||
                   hd_ir_calls_one_of(call, cheap, HD_COUNT(cheap))
               ? 1
               : NEVER;
}

static int64_t cost_of(Guard *guard, LLVMValueRef instruction)
{
    const int64_t *costs = guard->run->options;
    LLVMTypeRef type = LLVMTypeOf(instruction);
    switch (LLVMGetInstructionOpcode(instruction)) {
    case LLVMCall:
        return call_cost(guard, instruction);
    case LLVMLoad:
        if (hd_ir_has_effects(instruction) ||
            LLVMABISizeOfType(guard->run->layout, type) > SPARE_BYTES ||
            LLVMGetAlignment(instruction) > SPARE_BYTES ||
            LLVMGetPointerAddressSpace(LLVMTypeOf(LLVMGetOperand(instruction, 0))))
            return NEVER;
        hd_push(guard->run->arena, &guard->loads, instruction);
        return costs[OPTION_LOAD];
    case LLVMGetElementPtr:
    case LLVMBitCast:
    case LLVMFreeze:
    case LLVMInsertElement:
    case LLVMShuffleVector:
        return 0;
    case LLVMFRem:
        return NEVER;
    case LLVMFDiv:
    case LLVMSDiv:
    case LLVMUDiv:
    case LLVMSRem:
    case LLVMURem:
        return hd_division_may_trap(instruction) ? NEVER : costs[OPTION_DIVIDE];
    default:
        return hd_is_elementwise(guard->intrinsics, instruction) ? 1 : NEVER;
    }
}

/* Where a block always goes; NULL if it has a choice. */
static LLVMBasicBlockRef only_successor(LLVMBasicBlockRef block)
{
    LLVMValueRef branch = LLVMIsABranchInst(LLVMGetBasicBlockTerminator(block));
    if (!branch || (LLVMIsConditional(branch) && !LLVMIsAConstantInt(LLVMGetCondition(branch))))
        return NULL;
    return LLVMGetSuccessor(branch,
                            LLVMIsConditional(branch) && LLVMIsNull(LLVMGetCondition(branch)));
}

/* Follows straight code from the guard to `join`. Returns its last block, or NULL if it costs too
 * much. Guards inside it that were dropped have constant conditions. */
static LLVMBasicBlockRef evaluate(Guard *guard, const HdCfg *cfg, LLVMBasicBlockRef join)
{
    LLVMBasicBlockRef from = LLVMGetInstructionParent(guard->branch);
    LLVMBasicBlockRef block = LLVMGetSuccessor(guard->branch, !guard->enters_if);
    const HdBlock *first = hd_cfg_block(cfg, block);
    if (first->predecessors.count != 1)
        return NULL;
    for (unsigned length = 0; block != join; from = block, block = only_successor(block)) {
        if (!block || !hd_block_dominates(first, hd_cfg_block(cfg, block)))
            return NULL;
        HD_EACH_INSTRUCTION (instruction, block) {
            if (LLVMIsAPHINode(instruction))
                hd_map_put(guard->run->arena, &guard->idle, instruction,
                           when_idle(guard, hd_ir_incoming(instruction, from), 0));
            else if (!LLVMIsATerminatorInst(instruction))
                guard->cost += cost_of(guard, instruction);
            if (guard->cost > NEVER / 2 || ++length > MAX_LENGTH)
                return NULL;
            (void)when_idle(guard, instruction, 0);
        }
    }
    return guard->cost <= guard->run->options[OPTION_BUDGET] ? from : NULL;
}

static LLVMValueRef choose(const Guard *guard, LLVMValueRef entered, LLVMValueRef skipped)
{
    LLVMValueRef select = LLVMBuildSelect(guard->run->builder, LLVMGetCondition(guard->branch),
                                          guard->enters_if ? entered : skipped,
                                          guard->enters_if ? skipped : entered, "");
    hd_ir_mark_unpredictable(select);
    return select;
}

static bool needs_select(Guard *guard, LLVMValueRef phi, LLVMBasicBlockRef last)
{
    LLVMValueRef skipped = hd_ir_incoming(phi, LLVMGetInstructionParent(guard->branch));
    return !LLVMIsUndef(skipped) &&
           when_idle(guard, hd_ir_incoming(phi, last), 0) != when_idle(guard, skipped, 0);
}

/* A local would not do: SROA turns a load that may be of one back into a branch. */
static LLVMValueRef spare(const HdPassRun *run)
{
    LLVMValueRef global = LLVMGetNamedGlobal(run->input->module, ".spare");
    if (!global) {
        LLVMTypeRef type = LLVMArrayType2(LLVMInt8TypeInContext(run->context), SPARE_BYTES);
        global = hd_ir_private_constant(run->input->module, ".spare", LLVMConstNull(type));
        LLVMSetAlignment(global, SPARE_BYTES);
    }
    return global;
}

static void always_enter(Guard *guard, LLVMBasicBlockRef last, LLVMBasicBlockRef join)
{
    LLVMBuilderRef builder = guard->run->builder;
    HD_EACH (i, guard->loads) {
        LLVMValueRef load = guard->loads.items[i];
        hd_ir_position_before(builder, load);
        LLVMSetOperand(load, 0, choose(guard, LLVMGetOperand(load, 0), spare(guard->run)));
    }
    hd_ir_position_before(builder, LLVMGetBasicBlockTerminator(last));
    HD_EACH_PHI (phi, join) {
        if (!needs_select(guard, phi, last))
            continue;
        LLVMValueRef chosen = choose(guard, hd_ir_incoming(phi, last),
                                     hd_ir_incoming(phi, LLVMGetInstructionParent(guard->branch)));
        for (unsigned edge = 0; edge < LLVMCountIncoming(phi); edge++)
            if (LLVMGetIncomingBlock(phi, edge) == last)
                LLVMSetOperand(phi, edge, chosen);
    }
    hd_remark(guard->run, guard->branch, HD_BRANCH_MASKED,
              "the condition varies, and running the code under a mask costs less than testing for "
              "an idle gang");
    LLVMSetCondition(guard->branch,
                     hd_ir_int(LLVMInt1TypeInContext(guard->run->context), guard->enters_if));
}

static bool drop_guard(Guard *guard, const HdCfg *cfg)
{
    /* instcombine may have turned any(mask) into !all(!mask). */
    LLVMValueRef test = LLVMIsAICmpInst(LLVMGetCondition(guard->branch));
    LLVMValueRef bits = test ? LLVMIsABitCastInst(LLVMGetOperand(test, 0)) : NULL;
    if (!bits || !hd_ir_is_mask(LLVMGetOperand(bits, 0)) || !is_settled(LLVMGetOperand(test, 1)) ||
        (LLVMGetICmpPredicate(test) != LLVMIntEQ && LLVMGetICmpPredicate(test) != LLVMIntNE))
        return false;
    guard->enters_if = LLVMGetICmpPredicate(test) == LLVMIntNE;
    assume(guard, LLVMGetOperand(bits, 0), !LLVMIsNull(LLVMGetOperand(test, 1)), 0);

    LLVMBasicBlockRef join = LLVMGetSuccessor(guard->branch, guard->enters_if);
    LLVMBasicBlockRef last = evaluate(guard, cfg, join);
    if (!last)
        return false;
    /* x86 branches to select anything but an integer. */
    HD_EACH_PHI (phi, join)
        if (LLVMGetTypeKind(LLVMTypeOf(phi)) != LLVMIntegerTypeKind &&
            needs_select(guard, phi, last))
            return false;
    always_enter(guard, last, join);
    return true;
}

static bool drop_guards(HdPassRun *run, LLVMValueRef function)
{
    const HdCfg *cfg = hd_cfg_build(run->arena, function);
    HdIntrinsicCache intrinsics = {.arena = run->arena};
    HdMap covering_stores = hd_find_covering_stores(run->arena, cfg);
    bool changed = false;
    for (size_t i = cfg->blocks.count; i-- > 0;) {
        Guard guard = {
            .run = run,
            .intrinsics = &intrinsics,
            .covering_stores = &covering_stores,
            .branch = LLVMGetBasicBlockTerminator(cfg->blocks.items[i]->ref),
        };
        changed |= hd_gang_is_guard(guard.branch) && drop_guard(&guard, cfg);
    }
    return changed;
}

const HdPass hd_pass_drop_guards = {
    .name = "drop-guards",
    .summary = "runs cheap varying blocks without asking whether they have a lane",
    .options = options,
    .option_count = HD_COUNT(options),
    .run_function = drop_guards,
};
