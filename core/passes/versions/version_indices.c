/* Gives a loop over gangs a second body for the gangs that are away from every border. In it no
 * index is clamped, mirrored or wrapped and every test of an index has one answer, so `memory`
 * finds plain accesses. One scalar test in each iteration chooses the body, for all of a stencil.
 * If an index depends on more than counters, the inner loop that reads it gets the test instead.
 *
 * Run it after lower-foreach, and before the `memory` that precedes instcombine. */
#include "ir/access.h"
#include "ir/edit.h"
#include "ir/gep.h"
#include "ir/metadata.h"
#include "ir/rare.h"
#include "passes/pass.h"
#include "passes/remarks/remarks.h"
#include "passes/versions/version_guess.h"

enum { OPTION_LARGEST, OPTION_EACH };
enum { MOST_LOOPS = 32, LONGEST_CHAIN = 8 };

static const HdPassOption options[] = {
    [OPTION_LARGEST] = {"largest", 2000, 0, INT32_MAX,
                        "the most instructions in a loop that is copied"},
    [OPTION_EACH] = {"each", 100, 0, INT32_MAX, "the most for each access that gains"},
};

typedef struct Function {
    LLVMValueRef ref;
    const HdCfg *cfg;
    HdShapes *shapes;
    HdMap tried; /* the branches back of loops */
    bool has_built;
} Function;

/* The first block of an iteration that is sure to run to its end. */
static LLVMBasicBlockRef find_top(const HdSimpleLoop *loop)
{
    if (loop->last == loop->latch)
        return loop->header;
    LLVMValueRef branch = LLVMGetBasicBlockTerminator(loop->header);
    if (loop->last != loop->header || LLVMGetNumSuccessors(branch) != 2)
        return NULL;
    LLVMBasicBlockRef top = LLVMGetSuccessor(branch, LLVMGetSuccessor(branch, 0) == loop->after);
    return hd_cfg_block(loop->cfg, top)->predecessors.count == 1 ? top : NULL;
}

static HdShapes *shapes_of(HdPassRun *run, Function *function)
{
    if (!function->shapes)
        function->shapes = hd_shapes_analyse(run->arena, function->cfg, false);
    return function->shapes;
}

/* Whether an access is strided unless its unsigned index wraps. `memory` tests a contiguous one. */
static bool has_unsigned_stride(HdPassRun *run, Function *function, const HdAccess *access)
{
    LLVMValueRef gep = access->address;
    for (unsigned i = 0; i < LONGEST_CHAIN && LLVMIsAGetElementPtrInst(gep); i++) {
        for (HdGepStep step = {.gep = gep}; hd_ir_next_gep_step(run->layout, &step);) {
            if (!LLVMIsAZExtInst(step.index) ||
                !hd_guess_extends_affine(shapes_of(run, function), step.index))
                continue;
            HdShape index = hd_shape(function->shapes, LLVMGetOperand(step.index, 0));
            int64_t lane_step;
            return !index.stride && (!hd_shape_step(&index, access->lanes, &lane_step) ||
                                     lane_step != 1 || step.bytes != access->size);
        }
        gep = LLVMGetOperand(gep, 0);
    }
    return false;
}

static bool may_wrap(LLVMValueRef instruction)
{
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    bool is_arithmetic =
        opcode == LLVMAdd || opcode == LLVMSub || opcode == LLVMMul || opcode == LLVMShl;
    return hd_ir_lanes(LLVMTypeOf(instruction)) &&
           (opcode == LLVMZExt || (is_arithmetic && !LLVMGetNSW(instruction)));
}

/* As late as may be, so that the test can use what the block has loaded. */
static LLVMValueRef find_place(LLVMBasicBlockRef top, bool guesses_signs)
{
    HD_EACH_INSTRUCTION (instruction, top)
        if (hd_guess_may_replace(instruction) || (guesses_signs && may_wrap(instruction)))
            return instruction;
    return LLVMGetBasicBlockTerminator(top);
}

static bool is_in_gang_loop(const HdCfg *cfg, const HdLoop *loop, unsigned lanes)
{
    while (loop && !hd_loop_has_full_gangs(cfg, loop, lanes))
        loop = loop->parent;
    return loop != NULL;
}

static bool has_candidate(const HdSimpleLoop *loop)
{
    HD_EACH (i, loop->blocks)
        HD_EACH_INSTRUCTION (instruction, loop->blocks.items[i])
            if (hd_ir_lanes(LLVMTypeOf(instruction)) && hd_guess_may_replace(instruction))
                return true;
    return false;
}

/* The mask with the most accesses is taken for that of the interior. Returns how many gain. */
static int64_t guess(HdGuesser *guesser, HdAccesses accesses)
{
    HdMap counts = {0};
    LLVMValueRef commonest = NULL;
    size_t most = 0;
    HD_EACH (i, accesses) {
        LLVMValueRef mask = accesses.items[i].mask;
        size_t *count = hd_map_get(&counts, mask);
        if (!count)
            hd_map_put(guesser->arena, &counts, mask, count = hd_new(guesser->arena, size_t));
        if (!LLVMIsConstant(mask) && ++*count > most) {
            most = *count;
            commonest = mask;
        }
    }
    if (commonest)
        (void)hd_guess_mask(guesser, commonest);
    int64_t gains = 0;
    HD_EACH (i, accesses) {
        const HdAccess *access = &accesses.items[i];
        HdTruth truth = hd_guess_mask(guesser, access->mask);
        bool is_straight = truth != HD_TRUTH_FALSE && access->form == HD_ACCESS_SCATTERED &&
                           hd_guess_address(guesser, access->address);
        gains += is_straight || (truth && !LLVMIsConstant(access->mask));
    }
    return guesser->guess_count ? gains : 0;
}

/* Keeps the loop's own counting out of the two bodies, where LLVM would lose sight of it. */
static void share_counting(LLVMBuilderRef builder, const HdSimpleLoop *loop, LLVMValueRef place)
{
    HD_EACH_PHI (phi, loop->header) {
        LLVMValueRef next = hd_loop_increment(loop->cfg, loop->loop, phi);
        if (!next || !LLVMIsConstant(LLVMGetOperand(next, 1)))
            continue;
        hd_ir_position_before(builder, place);
        LLVMValueRef shared = LLVMBuildAdd(builder, phi, LLVMGetOperand(next, 1), "");
        LLVMSetNSW(shared, LLVMGetNSW(next));
        for (unsigned i = 0; i < 2; i++)
            if (LLVMGetOperand(phi, i) == next)
                LLVMSetOperand(phi, i, shared);
    }
}

static bool has_locals(LLVMValueRef function)
{
    return LLVMIsAAllocaInst(LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(function))) != NULL;
}

/* The border stays small, unless unrolling may put an array that both bodies use in registers. */
static void settle_inner_loops(HdPassRun *run, Function *function, const HdSimpleLoop *loop,
                               const HdMap *copies)
{
    HD_EACH (i, loop->blocks) {
        const HdBlock *block = hd_cfg_block(loop->cfg, loop->blocks.items[i]);
        if (block->loop == loop->loop || block->loop->header != block)
            continue;
        HD_EACH (p, block->predecessors) {
            if (!hd_loop_contains(block->loop, block->predecessors.items[p]))
                continue;
            LLVMValueRef back = LLVMGetBasicBlockTerminator(block->predecessors.items[p]->ref);
            back = hd_ir_copy_of(copies, back);
            hd_map_put(run->arena, &function->tried, back, back);
            if (!has_locals(function->ref))
                hd_ir_request_unrolling(back, 1);
        }
    }
}

static void version(HdPassRun *run, Function *function, HdGuesser *guesser)
{
    LLVMBuilderRef builder = run->builder;
    const HdSimpleLoop *loop = guesser->loop;
    LLVMBasicBlockRef top = LLVMGetInstructionParent(guesser->place);
    LLVMValueRef back = LLVMGetBasicBlockTerminator(loop->latch);
    hd_remark(run, hd_remark_loop_test(loop->cfg, loop->loop), HD_LOOP_VERSIONED,
              "gangs in which no index is clamped, mirrored or wrapped have a body of their own");
    LLVMValueRef test = hd_guess_build_test(guesser);
    share_counting(builder, loop, guesser->place);

    LLVMBasicBlockRef entry = hd_ir_split_before(builder, guesser->place);
    LLVMBasicBlockRef end = hd_ir_split_before(builder, back);
    LLVMBasicBlockRef first = top == loop->latch ? end : top;
    HdBlockRefs body = {0};
    for (size_t i = top != loop->header; i < loop->blocks.count; i++)
        hd_push(run->arena, &body,
                loop->blocks.items[i] == loop->latch ? end : loop->blocks.items[i]);
    HdMap copies = {0};
    hd_ir_close_values(run->arena, builder, body, end, loop->latch);
    hd_ir_copy_closed(run->arena, builder, &copies, body, end, loop->latch);
    hd_remark_copied_path(run, body, &copies, HD_PATH_FALLBACK);
    hd_ir_reopen(builder, entry);
    hd_ir_set_likely(LLVMBuildCondBr(builder, test, first, hd_ir_copy_of_block(&copies, first)),
                     true);
    settle_inner_loops(run, function, loop, &copies);
    hd_guess_apply(guesser);
}

static bool try_loop(HdPassRun *run, Function *function, const HdLoop *candidate)
{
    HdSimpleLoop loop;
    if (!hd_loop_read(run->arena, function->cfg, candidate, run->options[OPTION_LARGEST], &loop))
        return false;
    LLVMValueRef back = LLVMGetBasicBlockTerminator(loop.latch);
    LLVMBasicBlockRef top = find_top(&loop);
    if (!top || hd_map_get(&function->tried, back))
        return false;
    hd_map_put(run->arena, &function->tried, back, back);
    HdAccesses accesses = hd_loop_accesses(run->arena, &loop);
    if (!accesses.count || hd_ir_is_rare_call(accesses.items[0].call) ||
        !is_in_gang_loop(function->cfg, candidate, accesses.items[0].lanes))
        return false;
    bool guesses_signs = false;
    HD_EACH (i, accesses)
        guesses_signs = guesses_signs || has_unsigned_stride(run, function, &accesses.items[i]);
    if (!guesses_signs && !has_candidate(&loop))
        return false;
    HdGuesser guesser = {.arena = run->arena,
                         .builder = run->builder,
                         .shapes = shapes_of(run, function),
                         .loop = &loop,
                         .place = find_place(top, guesses_signs),
                         .guesses_signs = guesses_signs};
    bool pays = loop.size <= guess(&guesser, accesses) * run->options[OPTION_EACH];
    function->has_built = true;
    if (pays)
        version(run, function, &guesser);
    return pays;
}

static bool version_one(HdPassRun *run, Function *function)
{
    function->cfg = hd_cfg_build(run->arena, function->ref);
    function->shapes = NULL;
    for (size_t i = function->cfg->loops.count; i-- > 0;)
        if (try_loop(run, function, function->cfg->loops.items[i]))
            return true;
    return false;
}

static bool version_indices(HdPassRun *run, LLVMValueRef ref)
{
    Function function = {.ref = ref};
    for (unsigned count = 0; count < MOST_LOOPS && version_one(run, &function); count++)
        hd_ir_erase_dead(run->arena, ref);
    if (function.has_built)
        hd_ir_erase_dead(run->arena, ref);
    return function.has_built;
}

const HdPass hd_pass_version_indices = {
    .name = "version-indices",
    .summary = "gives loops a body for the gangs in which no index is clamped or wrapped",
    .options = options,
    .option_count = HD_COUNT(options),
    .run_function = version_indices,
};
