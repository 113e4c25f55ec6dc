/* Does for `for (i = programIndex; i < n; i += programCount)` what lower-foreach does for a
 * foreach. A copy of the loop without a mask runs for as long as every lane is on. The loop itself
 * then carries on from there.
 *
 * Run it before version-all-on and version-indices, which improve the copy. */
#include "ir/edit.h"
#include "ir/gang.h"
#include "ir/loop.h"
#include "ir/metadata.h"
#include "ir/shape.h"
#include "passes/pass.h"
#include "passes/remarks/remarks.h"

enum { OPTION_LARGEST };
enum { MOST_LOOPS = 32 };

static const HdPassOption options[] = {
    [OPTION_LARGEST] = {"largest", 2000, 0, INT32_MAX,
                        "the most instructions in a loop that is copied"},
};

/* The header's `select(phi, comparison, false)`, if it does no more than find and test that. */
static LLVMValueRef find_mask(const HdSimpleLoop *loop)
{
    LLVMValueRef branch = LLVMGetBasicBlockTerminator(loop->header);
    if (loop->last != loop->header || loop->latch == loop->header || !LLVMIsABranchInst(branch) ||
        LLVMGetSuccessor(branch, 1) != loop->after)
        return NULL;
    LLVMValueRef any = LLVMIsAICmpInst(LLVMGetCondition(branch));
    if (!any || LLVMGetICmpPredicate(any) != LLVMIntNE || !LLVMIsNull(LLVMGetOperand(any, 1)) ||
        !LLVMIsABitCastInst(LLVMGetOperand(any, 0)))
        return NULL;
    LLVMValueRef mask = LLVMIsASelectInst(LLVMGetOperand(LLVMGetOperand(any, 0), 0));
    if (!mask || !hd_ir_is_mask(mask) || LLVMGetInstructionParent(mask) != loop->header ||
        !hd_ir_is_mask(LLVMGetOperand(mask, 0)) || !LLVMIsAICmpInst(LLVMGetOperand(mask, 1)) ||
        !LLVMIsNull(LLVMGetOperand(mask, 2)))
        return NULL;
    HD_EACH_INSTRUCTION (instruction, loop->header)
        if (instruction != branch && hd_ir_has_effects(instruction))
            return NULL;
    return mask;
}

/* Lanes that count side by side towards one end stay together until the last few rounds. So do
 * lanes that each take a strip of the same length. */
static bool compares_counters(HdShapes *shapes, LLVMValueRef comparison)
{
    HdShape counter = hd_shape(shapes, LLVMGetOperand(comparison, 0));
    HdShape end = hd_shape(shapes, LLVMGetOperand(comparison, 1));
    return hd_shape_kind(&counter) == HD_SHAPE_AFFINE && counter.stride == end.stride &&
           (hd_shape_kind(&end) == HD_SHAPE_UNIFORM ||
            (!end.index && end.offsets == counter.offsets));
}

/* Whether every lane is on; in scalars if the last lane decides, so that LLVM can count rounds. */
static LLVMValueRef build_test(HdPassRun *run, HdShapes *shapes, LLVMValueRef mask)
{
    LLVMBuilderRef builder = run->builder;
    LLVMValueRef comparison = LLVMGetOperand(mask, 1);
    LLVMIntPredicate predicate = LLVMGetICmpPredicate(comparison);
    HdShape counter = hd_shape_extended(shapes, LLVMGetOperand(comparison, 0));
    HdShape end = hd_shape_extended(shapes, LLVMGetOperand(comparison, 1));
    unsigned lanes = hd_ir_lanes(LLVMTypeOf(mask));
    unsigned bits = hd_range_bits(LLVMTypeOf(LLVMGetOperand(comparison, 0)));
    int64_t step;
    if ((predicate != LLVMIntSLT && predicate != LLVMIntSLE) || !bits || bits > 32 ||
        counter.index || counter.stride || hd_shape_kind(&end) != HD_SHAPE_UNIFORM ||
        !hd_shape_step(&counter, lanes, &step) || step <= 0 || step > INT16_MAX) {
        hd_ir_position_before(builder, mask);
        LLVMValueRef own = hd_gang_narrow(builder, LLVMGetOperand(mask, 0), comparison);
        return hd_gang_all(builder, own);
    }
    LLVMValueRef first = hd_shape_build_base(shapes, builder, &counter, mask);
    LLVMValueRef limit = hd_shape_build_base(shapes, builder, &end, mask);
    limit = LLVMBuildSub(builder, limit, hd_ir_int(LLVMTypeOf(limit), step * (lanes - 1)), "");
    LLVMValueRef fits = LLVMBuildICmp(builder, predicate, first, limit, "");
    return LLVMBuildSelect(builder, hd_gang_all(builder, LLVMGetOperand(mask, 0)), fits,
                           LLVMConstNull(LLVMTypeOf(fits)), "");
}

static void add_full_loop(HdPassRun *run, const HdSimpleLoop *loop, LLVMValueRef mask,
                          LLVMValueRef test)
{
    LLVMBuilderRef builder = run->builder;
    LLVMBasicBlockRef between = hd_ir_split_edge(run->arena, builder, loop->before, loop->header);
    HdMap copies = {0};
    hd_map_put(run->arena, &copies, between, loop->before);
    hd_map_put(run->arena, &copies, mask, LLVMConstAllOnes(LLVMTypeOf(mask)));
    hd_ir_clone_blocks(run->arena, builder, &copies, loop->blocks.items, loop->blocks.count,
                       between);
    hd_remark(run, LLVMGetBasicBlockTerminator(loop->header), HD_LOOP_VERSIONED,
              "a copy runs without a mask for as long as every lane is on");
    hd_remark_path(run, loop->blocks.items, loop->blocks.count, HD_PATH_TAIL);
    LLVMBasicBlockRef header = hd_ir_copy_of_block(&copies, loop->header);
    hd_ir_redirect(loop->before, between, header);
    LLVMValueRef branch = LLVMGetBasicBlockTerminator(header);
    LLVMSetCondition(branch, hd_ir_copy_of(&copies, test));
    LLVMSetSuccessor(branch, 1, between);
    HD_EACH_PHI (phi, loop->header)
        LLVMSetOperand(phi, LLVMGetIncomingBlock(phi, 1) == between, hd_ir_copy_of(&copies, phi));
    hd_ir_request_unrolling(LLVMGetBasicBlockTerminator(loop->latch), 1);
}

/* `done` has the blocks of the loops that now only run the ragged end. */
static bool version_one(HdPassRun *run, LLVMValueRef function, HdMap *done)
{
    const HdCfg *cfg = hd_cfg_build(run->arena, function);
    HdShapes *shapes = NULL;
    for (size_t i = cfg->loops.count; i-- > 0;) {
        HdSimpleLoop loop;
        if (hd_map_get(done, cfg->loops.items[i]->header->ref) ||
            !hd_loop_read(run->arena, cfg, cfg->loops.items[i], run->options[OPTION_LARGEST],
                          &loop))
            continue;
        LLVMValueRef mask = find_mask(&loop);
        if (!mask || LLVMGetNumSuccessors(LLVMGetBasicBlockTerminator(loop.before)) > 2)
            continue;
        shapes = shapes ? shapes : hd_shapes_analyse(run->arena, cfg, false);
        if (!compares_counters(shapes, LLVMGetOperand(mask, 1)))
            continue;
        add_full_loop(run, &loop, mask, build_test(run, shapes, mask));
        HD_EACH (b, loop.blocks)
            hd_map_put(run->arena, done, loop.blocks.items[b], loop.blocks.items[b]);
        return true;
    }
    return false;
}

static bool version_full(HdPassRun *run, LLVMValueRef function)
{
    HdMap done = {0};
    unsigned count = 0;
    while (count < MOST_LOOPS && version_one(run, function, &done))
        count++;
    return count > 0;
}

const HdPass hd_pass_version_full = {
    .name = "version-full",
    .summary = "runs a loop over a varying counter without a mask while every lane is on",
    .options = options,
    .option_count = HD_COUNT(options),
    .run_function = version_full,
};
