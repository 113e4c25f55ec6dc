/* A stride in a uniform variable, as in `pixels[i * channels + c]`, is usually small. This gives a
 * loop over gangs a copy for each likely value, in which loops over the fields unroll and the
 * accesses can be grouped.
 *
 * Run it after `memory`, which spells each stride out inside the loop, and before unrolling. */
#include "ir/access.h"
#include "ir/edit.h"
#include "ir/loop.h"
#include "ir/shape.h"
#include "passes/pass.h"
#include "passes/remarks/remarks.h"

enum { OPTION_BUDGET };
enum { MOST_LOOPS = 16, MOST_ELEMENTS_APART = 4 };

static const HdPassOption options[] = {
    [OPTION_BUDGET] = {"budget", 1200, 0, INT32_MAX,
                       "the most instructions in all the copies of one loop, once unrolled"},
};

static const int64_t likeliest_first[] = {4, 2, 3, 1};

typedef struct Stride {
    LLVMValueRef variable;
    int64_t least;  /* below which the fields that the loop names would overlap */
    bool has_rival; /* as the dimensions of matrices do */
} Stride;

/* The width of an image that is walked down its columns is not likely to be small. */
static bool bounds_outer_loop(const HdSimpleLoop *loop, LLVMValueRef variable)
{
    HD_EACH_USE (use, variable) {
        LLVMValueRef user = LLVMGetUser(use);
        const HdBlock *block = hd_cfg_block_of(loop->cfg, user);
        if (!block || hd_loop_contains(loop->loop, block))
            continue;
        if (hd_ir_calls_intrinsic(user, "llvm.smax") ||
            (LLVMIsAICmpInst(user) && block->loop && block->loop->header == block &&
             hd_loop_contains(block->loop, loop->loop->header)))
            return true;
    }
    return false;
}

static void note_access(const HdSimpleLoop *loop, HdShapes *shapes, const HdAccess *access,
                        Stride *stride)
{
    HdShape address = hd_shape(shapes, access->address);
    int64_t bytes;
    LLVMValueRef variable = hd_shape_stride_variable(&address, &bytes);
    if (!variable || address.index || bytes <= 0 || bytes > MOST_ELEMENTS_APART * access->size ||
        hd_loop_defines(loop, variable))
        return;
    if (!stride->variable && !bounds_outer_loop(loop, variable))
        stride->variable = variable;
    stride->has_rival |= stride->variable && variable != stride->variable;
    if (variable == stride->variable && address.constant / bytes < likeliest_first[0])
        stride->least = HD_MAX(stride->least, address.constant / bytes + 1);
}

static Stride find_stride(HdPassRun *run, const HdSimpleLoop *loop, HdShapes **shapes)
{
    Stride stride = {0};
    HdAccesses accesses = hd_loop_accesses(run->arena, loop);
    if (!accesses.count || !hd_loop_has_full_gangs(loop->cfg, loop->loop, accesses.items[0].lanes))
        return stride;
    HD_EACH (i, accesses) {
        if (accesses.items[i].form != HD_ACCESS_SCATTERED)
            continue;
        *shapes = *shapes ? *shapes : hd_shapes_of_addresses(run->arena, loop->cfg, false);
        note_access(loop, *shapes, &accesses.items[i], &stride);
    }
    return stride;
}

/* Each inner loop is taken to run as many times as the stride says. */
static int64_t unrolled_size(const HdSimpleLoop *loop, int64_t stride)
{
    int64_t size = 0;
    HD_EACH (i, loop->blocks) {
        int64_t copies = 1;
        for (const HdLoop *inner = hd_cfg_block(loop->cfg, loop->blocks.items[i])->loop;
             inner != loop->loop && copies <= INT16_MAX; inner = inner->parent)
            copies *= stride;
        HD_EACH_INSTRUCTION (instruction, loop->blocks.items[i])
            size += copies;
    }
    return size;
}

static void version(HdPassRun *run, HdSimpleLoop *loop, Stride stride)
{
    LLVMBuilderRef builder = run->builder;
    LLVMTypeRef type = LLVMTypeOf(stride.variable);
    LLVMValueRef test = hd_remark_loop_test(loop->cfg, loop->loop);
    hd_loop_isolate(run->arena, builder, loop);
    hd_ir_reopen(builder, loop->before);
    LLVMValueRef choice = LLVMBuildSwitch(builder, LLVMBuildFreeze(builder, stride.variable, ""),
                                          loop->header, HD_COUNT(likeliest_first));
    int64_t budget = run->options[OPTION_BUDGET];
    for (size_t i = 0; i < HD_COUNT(likeliest_first); i++) {
        if (likeliest_first[i] < stride.least)
            continue;
        budget -= unrolled_size(loop, likeliest_first[i]);
        if (budget < 0)
            break;
        HdMap copies = {0};
        LLVMValueRef value = hd_ir_int(type, likeliest_first[i]);
        hd_map_put(run->arena, &copies, stride.variable, value);
        hd_ir_copy_closed(run->arena, builder, &copies, loop->blocks, loop->last, loop->after);
        LLVMAddCase(choice, value, hd_ir_copy_of_block(&copies, loop->header));
    }
    if (LLVMGetNumSuccessors(choice) > 1) {
        hd_remark(run, test, HD_LOOP_VERSIONED,
                  "a stride is known only at run time, so %u of its values up to 4 have copies of "
                  "the loop; specialize it if it takes others",
                  LLVMGetNumSuccessors(choice) - 1);
        hd_remark_path(run, loop->blocks.items, loop->blocks.count, HD_PATH_FALLBACK);
    }
}

/* `untried` has headers of loops, and none of the copies. */
static bool version_one(HdPassRun *run, const HdCfg *cfg, HdMap *untried)
{
    HdShapes *shapes = NULL;
    HD_EACH (i, cfg->loops) {
        const HdLoop *candidate = cfg->loops.items[i];
        HdSimpleLoop loop;
        if (!hd_map_get(untried, candidate->header->ref))
            continue;
        hd_map_put(run->arena, untried, candidate->header->ref, NULL);
        if (!hd_loop_read(run->arena, cfg, candidate, run->options[OPTION_BUDGET], &loop))
            continue;
        Stride stride = find_stride(run, &loop, &shapes);
        if (stride.variable && !stride.has_rival &&
            unrolled_size(&loop, likeliest_first[0]) <= run->options[OPTION_BUDGET]) {
            version(run, &loop, stride);
            return true;
        }
    }
    return false;
}

static bool version_strides(HdPassRun *run, LLVMValueRef function)
{
    const HdCfg *cfg = hd_cfg_build(run->arena, function);
    HdMap untried = {0};
    HD_EACH (i, cfg->loops)
        hd_map_put(run->arena, &untried, cfg->loops.items[i]->header->ref, function);
    unsigned count = 0;
    for (; count < MOST_LOOPS && version_one(run, cfg, &untried); count++)
        cfg = hd_cfg_build(run->arena, function);
    return count > 0;
}

const HdPass hd_pass_version_strides = {
    .name = "version-strides",
    .summary = "copies a loop for the likely values of a stride that is held in a variable",
    .options = options,
    .option_count = HD_COUNT(options),
    .run_function = version_strides,
};
