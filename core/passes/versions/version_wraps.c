/* An access whose index may wrap has a slow side, which takes registers from the loop round it
 * although it never runs. Where a loop needs its registers for what it carries, this moves the slow
 * sides to a copy, in which a failed test starts the iteration again.
 *
 * Run it once loops are unrolled and arrays are in registers. */
#include <llvm-c/DebugInfo.h>
#include <string.h>

#include "ir/edit.h"
#include "ir/loop.h"
#include "ir/metadata.h"
#include "ir/terms.h"
#include "passes/pass.h"
#include "passes/remarks/remarks.h"

enum { OPTION_CARRIED, OPTION_LARGEST };
enum { MOST_LOOPS = 16 };

static const HdPassOption options[] = {
    [OPTION_CARRIED] = {"carried", 2, 0, INT32_MAX, "the fewest vectors that the loop carries"},
    [OPTION_LARGEST] = {"largest", 1000, 0, INT32_MAX,
                        "the most instructions in a loop that is copied"},
};

static LLVMBasicBlockRef unlikely_side(LLVMValueRef branch)
{
    return LLVMGetSuccessor(branch, hd_ir_likely_condition(branch));
}

static bool is_wrap_test(LLVMValueRef branch)
{
    if (!hd_ir_is_conditional(branch))
        return false;
    HdAccess access;
    HD_EACH_INSTRUCTION (instruction, unlikely_side(branch))
        if (hd_access_read(instruction, &access) && hd_access_is_rare(instruction))
            return true;
    return false;
}

static bool can_repeat(LLVMBasicBlockRef block)
{
    HD_EACH_INSTRUCTION (instruction, block)
        if (!LLVMIsATerminatorInst(instruction) && hd_ir_has_effects(instruction) &&
            !hd_ir_calls_intrinsic(instruction, "llvm.prefetch"))
            return false;
    return true;
}

/* Those on the likely way from the header, up to its first effect or other choice. */
static HdValues find_tests(HdArena *arena, const HdCfg *cfg, const HdLoop *loop)
{
    HdValues tests = {0};
    const HdBlock *block = loop->header;
    while (can_repeat(block->ref)) {
        LLVMValueRef branch = LLVMGetBasicBlockTerminator(block->ref);
        unsigned side = 0;
        if (is_wrap_test(branch) && hd_cfg_block(cfg, unlikely_side(branch))->loop == loop) {
            hd_push(arena, &tests, branch);
            side = !hd_ir_likely_condition(branch);
        } else if (LLVMGetNumSuccessors(branch) != 1) {
            break;
        }
        const HdBlock *next = hd_cfg_block(cfg, LLVMGetSuccessor(branch, side));
        if (next->loop != loop || next->index <= block->index)
            break;
        block = next;
    }
    return tests;
}

/* A test that takes the fast side if `index`, which is `sum`, is below `bound` as unsigned. */
typedef struct Bounded {
    LLVMValueRef index;
    HdTerms sum;
    int64_t bound;
} Bounded;

static bool read_bounded(LLVMValueRef branch, Bounded *test)
{
    LLVMValueRef compare = LLVMIsAICmpInst(LLVMGetCondition(branch));
    if (!compare || LLVMGetICmpPredicate(compare) != LLVMIntULT || !hd_ir_likely_condition(branch))
        return false;
    *test = (Bounded){.index = LLVMGetOperand(compare, 0)};
    LLVMValueRef rest = test->index;
    int64_t number;
    if (LLVMGetInstructionOpcode(rest) == LLVMAdd &&
        hd_ir_read_int(LLVMGetOperand(rest, 1), &number)) {
        test->sum.constant = (uint64_t)number;
        rest = LLVMGetOperand(rest, 0);
    }
    if (LLVMIsAFreezeInst(rest))
        rest = LLVMGetOperand(rest, 0);
    return LLVMTypeOf(rest) == LLVMInt64TypeInContext(LLVMGetValueContext(rest)) &&
           hd_ir_read_int(LLVMGetOperand(compare, 1), &test->bound) && test->bound > 0 &&
           hd_terms_add(&test->sum, rest, 1);
}

/* A failed test costs only speed now, so the first can be made strict enough to stand for later
 * ones of the same index plus a constant. */
static void merge_tests(HdPassRun *run, HdValues tests)
{
    HD_EACH (i, tests) {
        Bounded first, later;
        if (!read_bounded(tests.items[i], &first))
            continue;
        for (size_t j = i + 1; j < tests.count; j++) {
            if (!read_bounded(tests.items[j], &later) ||
                memcmp(first.sum.multiples, later.sum.multiples, sizeof first.sum.multiples) != 0)
                continue;
            uint64_t distance = later.sum.constant - first.sum.constant;
            if (distance >= (uint64_t)later.bound)
                continue;
            first.bound = HD_MIN(first.bound, later.bound - (int64_t)distance);
            LLVMSetCondition(tests.items[j], LLVMConstAllOnes(LLVMInt1TypeInContext(run->context)));
        }
        hd_pass_position(run, tests.items[i]);
        LLVMValueRef bound = hd_ir_int(LLVMTypeOf(first.index), first.bound);
        LLVMSetCondition(tests.items[i],
                         LLVMBuildICmp(run->builder, LLVMIntULT, first.index, bound, ""));
    }
}

static void move_before(LLVMBuilderRef builder, LLVMValueRef instruction, LLVMValueRef next)
{
    LLVMInstructionRemoveFromParent(instruction);
    hd_ir_position_before(builder, next);
    LLVMSetCurrentDebugLocation2(builder, LLVMInstructionGetDebugLoc(instruction));
    LLVMInsertIntoBuilder(builder, instruction);
}

static bool is_used_in(LLVMValueRef value, LLVMBasicBlockRef block)
{
    HD_EACH_USE (use, value)
        if (LLVMGetInstructionParent(LLVMGetUser(use)) == block)
            return true;
    return false;
}

static LLVMBasicBlockRef likely_side(LLVMValueRef branch)
{
    return LLVMGetSuccessor(branch, !hd_ir_likely_condition(branch));
}

/* Moves past a test all that it does not need. The back end folds a load into a broadcast only
 * within a block. */
static void test_first(LLVMBuilderRef builder, const HdCfg *cfg, LLVMValueRef test)
{
    LLVMBasicBlockRef block = LLVMGetInstructionParent(test), fast = likely_side(test);
    if (hd_cfg_block(cfg, fast)->predecessors.count != 1 ||
        LLVMIsAPHINode(LLVMGetFirstInstruction(fast)))
        return;
    for (LLVMValueRef at = LLVMGetPreviousInstruction(test), previous; at && !LLVMIsAPHINode(at);
         at = previous) {
        previous = LLVMGetPreviousInstruction(at);
        if (!is_used_in(at, block))
            move_before(builder, at, LLVMGetFirstInstruction(fast));
    }
}

/* LLVM has sunk the work on a fast side's loads into the block after it, so that they would all be
 * live at once. This puts each load before the work that it is the last to feed. */
static void spread_loads(HdPassRun *run, const HdCfg *cfg, LLVMBasicBlockRef fast)
{
    LLVMValueRef jump = LLVMGetBasicBlockTerminator(fast);
    if (LLVMGetNumSuccessors(jump) != 1)
        return;
    LLVMBasicBlockRef join = LLVMGetSuccessor(jump, 0);
    if (hd_cfg_block(cfg, join)->predecessors.count != 1 || !can_repeat(fast) || !can_repeat(join))
        return;
    HD_LIST(HdValues *) groups = {0};
    HdMap group_of = {0};
    for (LLVMValueRef load = LLVMGetFirstInstruction(fast); load != jump;
         load = LLVMGetNextInstruction(load)) {
        if (!LLVMIsALoadInst(load) || is_used_in(load, fast))
            continue;
        hd_push(run->arena, &groups, hd_new(run->arena, HdValues));
        hd_push(run->arena, groups.items[groups.count - 1], load);
    }
    HD_EACH (i, groups)
        hd_map_put(run->arena, &group_of, groups.items[i]->items[0], &groups.items[i]);
    LLVMValueRef end = LLVMGetBasicBlockTerminator(join);
    for (LLVMValueRef work = LLVMGetFirstInstruction(join); work != end;
         work = LLVMGetNextInstruction(work)) {
        HdValues **last = NULL;
        for (int i = 0; i < LLVMGetNumOperands(work); i++) {
            HdValues **group = hd_map_get(&group_of, LLVMGetOperand(work, i));
            last = group && (!last || group > last) ? group : last;
        }
        if (last && LLVMIsAPHINode(work))
            return;
        if (last) {
            hd_map_put(run->arena, &group_of, work, last);
            hd_push(run->arena, *last, work);
        }
    }
    HD_EACH (i, groups)
        HD_EACH (j, *groups.items[i])
            move_before(run->builder, groups.items[i]->items[j], end);
}

/* If LLVM saw a counter start the copy, the first loop would keep all of the copy's counters up to
 * date too. It looks through a `freeze` of the counter itself. */
static LLVMValueRef hide_counter(LLVMBuilderRef builder, LLVMValueRef phi)
{
    if (LLVMGetTypeKind(LLVMTypeOf(phi)) != LLVMIntegerTypeKind)
        return phi;
    LLVMValueRef flipped = hd_ir_by_constant(builder, LLVMXor, phi, 1);
    return hd_ir_by_constant(builder, LLVMXor, LLVMBuildFreeze(builder, flipped, ""), 1);
}

static void version(HdPassRun *run, HdSimpleLoop *loop, HdValues tests, HdMap *done)
{
    LLVMBuilderRef builder = run->builder;
    hd_remark(run, hd_remark_loop_test(loop->cfg, loop->loop), HD_LOOP_VERSIONED,
              "the code for an index that wraps is in a copy of the loop");
    hd_loop_isolate(run->arena, builder, loop);
    HdMap copies = {0};
    hd_ir_copy_closed(run->arena, builder, &copies, loop->blocks, loop->last, loop->after);
    hd_remark_copied_path(run, loop->blocks, &copies, HD_PATH_FALLBACK);
    LLVMBasicBlockRef header = hd_ir_copy_of_block(&copies, loop->header);
    LLVMBasicBlockRef latch = hd_ir_copy_of_block(&copies, loop->latch);
    hd_ir_request_unrolling(LLVMGetBasicBlockTerminator(latch), 1);
    hd_map_put(run->arena, done, header, header);

    LLVMBasicBlockRef again = LLVMInsertBasicBlockInContext(run->context, header, "again");
    LLVMPositionBuilderAtEnd(builder, again);
    LLVMValueRef jump = LLVMBuildBr(builder, header);
    HD_EACH_PHI (phi, loop->header) {
        LLVMValueRef copy = hd_ir_copy_of(&copies, phi);
        hd_ir_position_before(builder, jump);
        LLVMValueRef start = hide_counter(builder, phi);
        hd_ir_position_before(builder, copy);
        LLVMValueRef resumed = LLVMBuildPhi(builder, LLVMTypeOf(phi), "");
        hd_ir_add_incoming(resumed, start, again);
        hd_ir_add_incoming(resumed, hd_ir_incoming(copy, latch), latch);
        hd_ir_replace(copy, resumed);
    }
    HD_EACH (i, tests)
        LLVMSetSuccessor(tests.items[i], hd_ir_likely_condition(tests.items[i]), again);
    merge_tests(run, tests);
    LLVMValueRef function = LLVMGetBasicBlockParent(header);
    hd_ir_remove_unreachable(run->arena, builder, function);
    const HdCfg *cfg = hd_cfg_build(run->arena, function);
    HD_EACH (i, tests)
        spread_loads(run, cfg, likely_side(tests.items[i]));
    test_first(run->builder, cfg, tests.items[0]);
}

static bool version_one(HdPassRun *run, LLVMValueRef function, HdMap *done)
{
    const HdCfg *cfg = hd_cfg_build(run->arena, function);
    HD_EACH (i, cfg->loops) {
        const HdLoop *natural = cfg->loops.items[i];
        int64_t carried = 0;
        HD_EACH_PHI (phi, natural->header->ref)
            carried += hd_ir_lanes(LLVMTypeOf(phi)) > 0;
        if (carried < run->options[OPTION_CARRIED] || hd_map_get(done, natural->header->ref))
            continue;
        HdValues tests = find_tests(run->arena, cfg, natural);
        HdSimpleLoop loop;
        if (tests.count &&
            hd_loop_read(run->arena, cfg, natural, run->options[OPTION_LARGEST], &loop)) {
            version(run, &loop, tests, done);
            return true;
        }
    }
    return false;
}

static bool version_wraps(HdPassRun *run, LLVMValueRef function)
{
    HdMap done = {0};
    unsigned count = 0;
    while (count < MOST_LOOPS && version_one(run, function, &done))
        count++;
    return count > 0;
}

const HdPass hd_pass_version_wraps = {
    .name = "version-wraps",
    .summary = "moves the code for indices that wrap out of a loop",
    .options = options,
    .option_count = HD_COUNT(options),
    .run_function = version_wraps,
};
