/* The memory pass tests at each access of an soa array whether the gang is aligned with the blocks.
 * A loop that steps by whole gangs gets the same answer every time. This gives it one test in
 * front, and a copy that runs if that fails.
 *
 * Run it after licm. */
#include "ir/edit.h"
#include "ir/loop.h"
#include "ir/metadata.h"
#include "passes/memory/memory_runs.h"
#include "passes/pass.h"
#include "passes/remarks/remarks.h"

enum { OPTION_LARGEST };
enum { MOST_LOOPS = 32, DEEPEST_TEST = 8 };

static const HdPassOption options[] = {
    [OPTION_LARGEST] = {"largest", 4000, 0, INT32_MAX,
                        "the most instructions in a loop that is copied"},
};

static bool keeps_low_bits(const HdSimpleLoop *loop, LLVMValueRef phi, unsigned bits)
{
    LLVMValueRef next = hd_loop_increment(loop->cfg, loop->loop, phi);
    LLVMValueRef step = next ? LLVMIsAConstantInt(LLVMGetOperand(next, 1)) : NULL;
    return step && bits < 64 && LLVMConstIntGetZExtValue(step) % (UINT64_C(1) << bits) == 0;
}

/* How many low bits of the operands decide the low `bits` of the result; 0 if that is not known. */
static unsigned deciding_bits(LLVMValueRef instruction, unsigned bits)
{
    if (hd_ir_lanes(LLVMTypeOf(instruction)) || !hd_range_bits(LLVMTypeOf(instruction)))
        return 0;
    bits = HD_MIN(bits, hd_range_bits(LLVMTypeOf(instruction)));
    switch (LLVMGetInstructionOpcode(instruction)) {
    case LLVMAnd: {
        LLVMValueRef mask = LLVMIsAConstantInt(LLVMGetOperand(instruction, 1));
        uint64_t kept = mask ? LLVMConstIntGetZExtValue(mask) | 1 : UINT64_MAX;
        return HD_MIN(bits, 64u - (unsigned)__builtin_clzll(kept));
    }
    case LLVMAdd:
    case LLVMSub:
    case LLVMMul:
    case LLVMOr:
    case LLVMXor:
    case LLVMSExt:
    case LLVMZExt:
    case LLVMTrunc:
    case LLVMFreeze:
        return bits;
    case LLVMICmp:
        return 64;
    default:
        return 0;
    }
}

/* Whether a value's low bits are the same in every iteration. */
static bool is_fixed(const HdSimpleLoop *loop, LLVMValueRef value, unsigned bits, unsigned depth)
{
    if (!hd_loop_defines(loop, value))
        return true;
    bits = LLVMIsAPHINode(value) ? bits : deciding_bits(value, bits);
    if (!bits || depth == DEEPEST_TEST)
        return false;
    if (LLVMIsAPHINode(value))
        return hd_range_bits(LLVMTypeOf(value)) && keeps_low_bits(loop, value, bits);
    for (int i = 0; i < LLVMGetNumOperands(value); i++)
        if (!is_fixed(loop, LLVMGetOperand(value, i), bits, depth + 1))
            return false;
    return true;
}

/* What a fixed value is in the first iteration. The flags that could make it poison are dropped. */
static LLVMValueRef build_first(LLVMBuilderRef builder, const HdSimpleLoop *loop,
                                LLVMBasicBlockRef entry, LLVMValueRef value)
{
    if (!hd_loop_defines(loop, value))
        return value;
    if (LLVMIsAPHINode(value))
        return hd_ir_incoming(value, entry);
    LLVMOpcode opcode = LLVMGetInstructionOpcode(value);
    LLVMValueRef a = build_first(builder, loop, entry, LLVMGetOperand(value, 0));
    if (opcode == LLVMFreeze)
        return LLVMBuildFreeze(builder, a, "");
    if (LLVMIsACastInst(value))
        return LLVMBuildCast(builder, opcode, a, LLVMTypeOf(value), "");
    LLVMValueRef b = build_first(builder, loop, entry, LLVMGetOperand(value, 1));
    return opcode == LLVMICmp ? LLVMBuildICmp(builder, LLVMGetICmpPredicate(value), a, b, "")
                              : LLVMBuildBinOp(builder, opcode, a, b, "");
}

static HdValues find_fixed_tests(HdPassRun *run, const HdSimpleLoop *loop)
{
    HdValues tests = {0};
    HD_EACH (i, loop->blocks) {
        LLVMValueRef branch = LLVMGetBasicBlockTerminator(loop->blocks.items[i]);
        if (hd_runs_is_test(branch) && is_fixed(loop, LLVMGetCondition(branch), 1, 0))
            hd_push(run->arena, &tests, branch);
    }
    return tests;
}

static void version(HdPassRun *run, HdSimpleLoop *loop, HdValues tests)
{
    LLVMBuilderRef builder = run->builder;
    hd_remark(run, hd_remark_loop_test(loop->cfg, loop->loop), HD_LOOP_VERSIONED,
              "it tests only once whether its gangs are aligned with the runs of their addresses");
    hd_loop_isolate(run->arena, builder, loop);
    LLVMBasicBlockRef header = loop->header, entry = loop->before;
    HdMap copies = {0};
    hd_ir_copy_closed(run->arena, builder, &copies, loop->blocks, loop->last, loop->after);
    hd_remark_copied_path(run, loop->blocks, &copies, HD_PATH_FALLBACK);
    hd_ir_request_unrolling(hd_ir_copy_of(&copies, LLVMGetBasicBlockTerminator(loop->latch)), 1);

    hd_ir_reopen(builder, entry);
    LLVMTypeRef bit = LLVMInt1TypeInContext(run->context);
    LLVMValueRef all = hd_ir_int(bit, 1);
    HD_EACH (i, tests) {
        LLVMValueRef test = tests.items[i];
        LLVMValueRef wanted = hd_ir_int(bit, hd_ir_likely_condition(test));
        LLVMValueRef first = build_first(builder, loop, entry, LLVMGetCondition(test));
        all = LLVMBuildAnd(builder, all, LLVMBuildICmp(builder, LLVMIntEQ, first, wanted, ""), "");
        LLVMSetCondition(test, wanted);
        hd_runs_mark_test(test, false);
        hd_runs_mark_test(hd_ir_copy_of(&copies, test), false);
    }
    LLVMValueRef choice = LLVMBuildCondBr(builder, LLVMBuildFreeze(builder, all, ""), header,
                                          hd_ir_copy_of_block(&copies, header));
    hd_ir_set_likely(choice, true);
}

static bool version_one(HdPassRun *run, LLVMValueRef function)
{
    HdValues tests = {0};
    HD_EACH_BLOCK (block, function)
        if (hd_runs_is_test(LLVMGetBasicBlockTerminator(block)))
            hd_push(run->arena, &tests, LLVMGetBasicBlockTerminator(block));
    const HdCfg *cfg = tests.count ? hd_cfg_build(run->arena, function) : NULL;
    HdMap tried = {0};
    HD_EACH (i, tests) {
        const HdBlock *block = hd_cfg_block_of(cfg, tests.items[i]);
        if (!block || !block->loop || hd_map_get(&tried, block->loop))
            continue;
        hd_map_put(run->arena, &tried, block->loop, block->loop);
        HdSimpleLoop loop;
        if (!hd_loop_read(run->arena, cfg, block->loop, run->options[OPTION_LARGEST], &loop))
            continue;
        HdValues fixed = find_fixed_tests(run, &loop);
        if (fixed.count) {
            version(run, &loop, fixed);
            return true;
        }
    }
    return false;
}

static bool version_runs(HdPassRun *run, LLVMValueRef function)
{
    unsigned count = 0;
    while (count < MOST_LOOPS && version_one(run, function))
        count++;
    return count > 0;
}

const HdPass hd_pass_version_runs = {
    .name = "version-runs",
    .summary = "tests once, before a loop, whether its soa accesses are aligned",
    .options = options,
    .option_count = HD_COUNT(options),
    .run_function = version_runs,
};
