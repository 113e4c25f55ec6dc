/* The memory pass tests at each access of an soa array whether the gang is aligned with the blocks.
 * A loop that steps by whole gangs gets the same answer every time. This gives it one test in
 * front, and a copy that runs if that fails.
 *
 * Run it after licm. */
#include "ir/edit.h"
#include "passes/memory_runs.h"
#include "passes/pass.h"

enum { OPTION_LARGEST };
enum { MOST_LOOPS = 32, DEEPEST_TEST = 8 };

static const HdPassOption options[] = {
    [OPTION_LARGEST] = {"largest", 4000, 0, INT32_MAX,
                        "the most instructions in a loop that is copied"},
};

typedef HD_LIST(LLVMValueRef) Values;

typedef struct Loop {
    const HdCfg *cfg;
    const HdLoop *loop;
    HD_LIST(LLVMBasicBlockRef) blocks;
    LLVMBasicBlockRef before, latch, last, after; /* its one way in, round and out */
    Values tests;                                 /* branches that always go the same way */
} Loop;

static bool is_inside(const Loop *loop, LLVMValueRef value)
{
    return hd_loop_contains(loop->loop, hd_cfg_block_of(loop->cfg, value));
}

static bool keeps_low_bits(const Loop *loop, LLVMValueRef phi, unsigned bits)
{
    if (LLVMGetInstructionParent(phi) != loop->loop->header->ref)
        return false;
    LLVMValueRef next = hd_ir_incoming(phi, loop->latch);
    if (LLVMGetInstructionOpcode(next) != LLVMAdd || LLVMGetOperand(next, 0) != phi)
        return false;
    LLVMValueRef step = LLVMIsAConstantInt(LLVMGetOperand(next, 1));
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
static bool is_fixed(const Loop *loop, LLVMValueRef value, unsigned bits, unsigned depth)
{
    if (!is_inside(loop, value))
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
static LLVMValueRef build_first(LLVMBuilderRef builder, const Loop *loop, LLVMBasicBlockRef entry,
                                LLVMValueRef value)
{
    if (!is_inside(loop, value))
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

static bool take_once(LLVMBasicBlockRef *slot, LLVMBasicBlockRef block)
{
    bool was_empty = !*slot;
    *slot = block;
    return was_empty;
}

static bool add_block(HdPassRun *run, Loop *loop, LLVMBasicBlockRef block)
{
    hd_push(run->arena, &loop->blocks, block);
    LLVMValueRef branch = LLVMGetBasicBlockTerminator(block);
    if (!LLVMIsABranchInst(branch) && !LLVMIsASwitchInst(branch))
        return false;
    for (unsigned i = 0; i < LLVMGetNumSuccessors(branch); i++) {
        LLVMBasicBlockRef to = LLVMGetSuccessor(branch, i);
        if (hd_loop_contains(loop->loop, hd_cfg_block(loop->cfg, to)))
            continue;
        loop->after = to;
        if (!take_once(&loop->last, block))
            return false;
    }
    if (hd_runs_is_test(branch) && is_fixed(loop, LLVMGetCondition(branch), 1, 0))
        hd_push(run->arena, &loop->tests, branch);
    return true;
}

static bool recognise(HdPassRun *run, Loop *loop)
{
    const HdBlock *header = loop->loop->header;
    HD_EACH (i, header->predecessors) {
        const HdBlock *from = header->predecessors.items[i];
        if (!take_once(hd_loop_contains(loop->loop, from) ? &loop->latch : &loop->before,
                       from->ref))
            return false;
    }
    int64_t size = 0;
    for (size_t i = 0; i < header->tree_size; i++) {
        const HdBlock *block = loop->cfg->tree[header->tree_index + i];
        if (!hd_loop_contains(loop->loop, block))
            continue;
        HD_EACH_INSTRUCTION (instruction, block->ref)
            size++;
        if (size > run->options[OPTION_LARGEST] || !add_block(run, loop, block->ref))
            return false;
    }
    return loop->tests.count && loop->last;
}

/* Sends each value that is used after the loop through a phi in `exit`. */
static void close_values(HdPassRun *run, const Loop *loop, LLVMBasicBlockRef exit)
{
    HD_EACH (b, loop->blocks) {
        HD_EACH_INSTRUCTION (value, loop->blocks.items[b]) {
            Values users = {0};
            HD_EACH_USE (use, value)
                if (!is_inside(loop, LLVMGetUser(use)))
                    hd_push(run->arena, &users, LLVMGetUser(use));
            if (!users.count)
                continue;
            hd_ir_position_before(run->builder, LLVMGetBasicBlockTerminator(exit));
            LLVMValueRef phi = LLVMBuildPhi(run->builder, LLVMTypeOf(value), "");
            HD_EACH (u, users)
                for (int i = 0; i < LLVMGetNumOperands(users.items[u]); i++)
                    if (LLVMGetOperand(users.items[u], i) == value)
                        LLVMSetOperand(users.items[u], i, phi);
            hd_ir_add_incoming(phi, value, loop->last);
        }
    }
}

static void version(HdPassRun *run, const Loop *loop)
{
    LLVMBuilderRef builder = run->builder;
    LLVMBasicBlockRef header = loop->loop->header->ref;
    LLVMBasicBlockRef entry = hd_ir_split_edge(run->arena, builder, loop->before, header);
    LLVMBasicBlockRef exit = hd_ir_split_edge(run->arena, builder, loop->last, loop->after);
    close_values(run, loop, exit);

    HdMap copies = {0};
    hd_ir_clone_blocks(run->arena, builder, &copies, loop->blocks.items, loop->blocks.count, exit);
    HD_EACH_PHI (phi, exit)
        hd_ir_add_incoming(phi, hd_ir_copy_of(&copies, LLVMGetIncomingValue(phi, 0)),
                           hd_ir_copy_of_block(&copies, loop->last));
    hd_ir_request_unrolling(hd_ir_copy_of(&copies, LLVMGetBasicBlockTerminator(loop->latch)), 1);

    hd_ir_reopen(builder, entry);
    LLVMTypeRef bit = LLVMInt1TypeInContext(run->context);
    LLVMValueRef all = hd_ir_int(bit, 1);
    HD_EACH (i, loop->tests) {
        LLVMValueRef test = loop->tests.items[i];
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
    Values tests = {0};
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
        Loop loop = {.cfg = cfg, .loop = block->loop};
        if (recognise(run, &loop)) {
            version(run, &loop);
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
