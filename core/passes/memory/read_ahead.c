/* In a varying loop whose lanes each walk along an array, as in a sparse row or a string, loads
 * the elements of four trips at once and keeps them in registers. `strided` or `records` then makes
 * that one load for each lane. A lane may leave before it has used them, so a trip on which any
 * lane is near the end of a page gathers as before.
 *
 * Run it after the last instcombine, and before `strided`. */
#include "ir/edit.h"
#include "ir/gang.h"
#include "ir/gep.h"
#include "ir/lane_sets.h"
#include "ir/loop_step.h"
#include "ir/metadata.h"
#include "ir/shape.h"
#include "passes/pass.h"
#include "passes/remarks/remarks.h"

enum { OPTION_MOST, OPTION_LARGEST };

static const HdPassOption options[] = {
    [OPTION_MOST] = {"most", 3, 0, 16, "the most arrays that one loop reads ahead"},
    [OPTION_LARGEST] = {"largest", 200, 0, INT32_MAX, "the most instructions in the loop"},
};

enum { TRIPS = 4, WORD = 4 };

typedef struct Stream {
    HdAccess *gather;
    LLVMValueRef running; /* the phi of the loop's mask */
    LLVMBasicBlockRef before, latch;
    HD_LIST(HdAccess *) repeats; /* later gathers of the same elements */
} Stream;

typedef HD_LIST(Stream) Streams;

/* The elements from this trip's on, and how many of those after the first are loaded. */
typedef struct Queue {
    LLVMValueRef elements[TRIPS], spare;
} Queue;

static bool only_reads(const HdSimpleLoop *loop)
{
    HD_EACH (i, loop->blocks)
        HD_EACH_INSTRUCTION (instruction, loop->blocks.items[i])
            if (hd_ir_has_effects(instruction) && !LLVMIsABranchInst(instruction))
                return false;
    return true;
}

/* The phi of a mask that only loses lanes, and none of which skips the gather and then goes on. */
static LLVMValueRef find_running(HdStepQuery *query, const HdAccess *gather)
{
    const HdLaneSet *active = hd_lanes_of(query->sets, gather->mask);
    HD_EACH_PHI (phi, query->loop->header) {
        if (LLVMTypeOf(phi) != LLVMTypeOf(gather->mask))
            continue;
        query->going_on = hd_lanes_of(query->sets, hd_ir_incoming(phi, query->loop->latch));
        if (hd_lanes_within(active, hd_lanes_of(query->sets, phi)) &&
            hd_lanes_within(query->going_on, active))
            return phi;
    }
    return NULL;
}

/* A variable is left to `tables`, and LLVM takes it that no load passes its end. */
static bool may_pass_end(const HdAccess *gather)
{
    LLVMValueRef base = hd_ir_gep_base(gather->address);
    return !LLVMIsAAllocaInst(base) && !LLVMIsConstant(base);
}

/* Four scalar loads of words that need no index cost less than the test and the transpose. */
static bool gains(HdPassRun *run, const HdCfg *cfg, HdShapes **shapes, const HdAccess *gather)
{
    if (gather->size < WORD || gather->lanes > 4)
        return true;
    if (!*shapes)
        *shapes = hd_shapes_of_addresses(run->arena, cfg, false);
    return hd_shape(*shapes, gather->address).index != NULL;
}

static bool repeats(HdLaneSets *sets, const HdAccess *first, const HdAccess *later)
{
    return later->address == first->address && later->element == first->element &&
           hd_block_dominates(hd_cfg_block_of(sets->cfg, first->call),
                              hd_cfg_block_of(sets->cfg, later->call)) &&
           hd_lanes_within(hd_lanes_of(sets, later->mask), hd_lanes_of(sets, first->mask));
}

static void find_streams(HdPassRun *run, HdLaneSets *sets, HdShapes **shapes,
                         const HdSimpleLoop *loop, Streams *streams)
{
    size_t first = streams->count;
    HdAccesses accesses = hd_loop_accesses(run->arena, loop);
    HD_EACH (i, accesses) {
        HdAccess *gather = &accesses.items[i];
        const HdBlock *block = hd_cfg_block_of(loop->cfg, gather->call);
        if (gather->form != HD_ACCESS_SCATTERED || gather->size > WORD || gather->lanes < 4 ||
            hd_access_is_rare(gather->call) || block->loop != loop->loop)
            continue;
        size_t same = first;
        while (same < streams->count && !repeats(sets, streams->items[same].gather, gather))
            same++;
        if (same < streams->count) {
            hd_push(run->arena, &streams->items[same].repeats, gather);
            continue;
        }
        HdStepQuery query = {.layout = run->layout, .loop = loop, .sets = sets};
        Stream stream = {.gather = gather,
                         .running = find_running(&query, gather),
                         .before = loop->before,
                         .latch = loop->latch};
        if (stream.running && (int64_t)(streams->count - first) < run->options[OPTION_MOST] &&
            hd_block_dominates(block, hd_cfg_block(loop->cfg, loop->latch)) &&
            may_pass_end(gather) && hd_loop_step(&query, gather->address) == gather->size &&
            gains(run, loop->cfg, shapes, gather))
            hd_push(run->arena, streams, stream);
    }
}

static Queue join(LLVMBuilderRef builder, HdIfElse sides, Queue a, Queue b)
{
    Queue both = {.spare = hd_ir_join(builder, sides, a.spare, b.spare)};
    for (int i = 0; i < TRIPS; i++)
        both.elements[i] = hd_ir_join(builder, sides, a.elements[i], b.elements[i]);
    return both;
}

static Queue refill(HdPassRun *run, const HdAccess *gather, LLVMValueRef before)
{
    LLVMBuilderRef builder = run->builder;
    LLVMTypeRef type = LLVMTypeOf(gather->value);
    LLVMTypeRef int64 = LLVMInt64TypeInContext(run->context);
    hd_pass_position(run, before);
    LLVMValueRef crosses = hd_access_crosses_page(builder, gather->address, TRIPS * gather->size);
    crosses = hd_gang_any(builder, LLVMBuildSelect(builder, gather->mask, crosses,
                                                   LLVMConstNull(LLVMTypeOf(crosses)), ""));
    HdIfElse sides = hd_ir_if_else(builder, before, crosses);
    hd_ir_set_likely(LLVMGetNextInstruction(crosses), false);

    Queue one = {.spare = hd_ir_int(int64, 0)};
    Queue all = {.spare = hd_ir_int(int64, TRIPS - 1)};
    hd_pass_position(run, sides.else_end);
    for (int64_t i = 0; i < TRIPS; i++) {
        LLVMValueRef address = hd_access_offset_by(builder, gather->address, i * gather->size);
        all.elements[i] =
            hd_ir_masked_load(builder, type, address, gather->mask, gather->alignment);
        one.elements[i] = LLVMGetPoison(type);
    }
    hd_pass_position(run, sides.then_end);
    one.elements[0] =
        hd_ir_masked_load(builder, type, gather->address, gather->mask, gather->alignment);
    hd_access_mark_rare(one.elements[0]);
    return join(builder, sides, one, all);
}

static void replace(HdPassRun *run, HdAccess *gather, LLVMValueRef loaded)
{
    hd_pass_position(run, gather->call);
    gather->replacement = hd_access_fill_idle(run->builder, gather, loaded);
}

static void read_stream(HdPassRun *run, const Stream *stream)
{
    LLVMBuilderRef builder = run->builder;
    HdAccess *gather = stream->gather;
    LLVMTypeRef type = LLVMTypeOf(gather->value);
    LLVMTypeRef int64 = LLVMInt64TypeInContext(run->context);
    hd_pass_position(run, stream->running);
    LLVMValueRef loaded = LLVMBuildPhi(builder, int64, "");
    Queue kept = {.elements[TRIPS - 1] = LLVMGetPoison(type)};
    for (int i = 0; i < TRIPS - 1; i++)
        kept.elements[i] = LLVMBuildPhi(builder, type, "");

    hd_pass_position(run, gather->call);
    kept.spare = LLVMBuildSub(builder, loaded, hd_ir_int(int64, 1), "");
    HdIfElse sides = hd_ir_if_else(builder, gather->call, LLVMBuildIsNull(builder, loaded, ""));
    Queue queue = join(builder, sides, refill(run, gather, sides.then_end), kept);

    hd_ir_add_incoming(loaded, hd_ir_int(int64, 0), stream->before);
    hd_ir_add_incoming(loaded, queue.spare, stream->latch);
    for (int i = 0; i < TRIPS - 1; i++) {
        hd_ir_add_incoming(kept.elements[i], LLVMGetPoison(type), stream->before);
        hd_ir_add_incoming(kept.elements[i], queue.elements[i + 1], stream->latch);
    }
    replace(run, gather, queue.elements[0]);
    HD_EACH (i, stream->repeats)
        replace(run, stream->repeats.items[i], queue.elements[0]);
}

static bool carries_mask(const HdLoop *loop)
{
    HD_EACH_PHI (phi, loop->header->ref)
        if (hd_ir_is_mask(phi))
            return true;
    return false;
}

static bool read_ahead(HdPassRun *run, LLVMValueRef function)
{
    const HdCfg *cfg = hd_cfg_build(run->arena, function);
    HdLaneSets *sets = NULL;
    HdShapes *shapes = NULL;
    Streams streams = {0};
    HD_EACH (i, cfg->loops) {
        HdSimpleLoop loop;
        if (!carries_mask(cfg->loops.items[i]) ||
            !hd_loop_read(run->arena, cfg, cfg->loops.items[i], run->options[OPTION_LARGEST],
                          &loop) ||
            !only_reads(&loop))
            continue;
        if (!sets)
            sets = hd_lane_sets_analyse(run->arena, cfg);
        find_streams(run, sets, &shapes, &loop, &streams);
    }
    HdAccesses replaced = {0};
    HD_EACH (i, streams) {
        const Stream *stream = &streams.items[i];
        hd_remark(run, stream->gather->call, HD_AS_READ_AHEAD,
                  "each lane walks along the array, so %d trips' elements are loaded at once",
                  TRIPS);
        read_stream(run, stream);
        hd_push(run->arena, &replaced, *stream->gather);
        HD_EACH (j, stream->repeats)
            hd_push(run->arena, &replaced, *stream->repeats.items[j]);
    }
    return hd_access_replace_all(run->arena, replaced, function);
}

const HdPass hd_pass_read_ahead = {
    .name = "read-ahead",
    .summary = "loads four trips' elements at once where a varying loop walks along an array",
    .options = options,
    .option_count = HD_COUNT(options),
    .run_function = read_ahead,
};
