/* Asks for a loop to be unrolled a few times if each lane walks along a row of its own, as in
 * `m[i * n + k]` or `samples[start + k]`, whatever its length and wherever the rows are. The
 * gathers of neighbouring trips then become one load for each lane, in `strided` or `records`.
 *
 * Run it after unroll-private, and follow it with loop-unroll. */
#include <llvm-c/DebugInfo.h>

#include "ir/loop_step.h"
#include "ir/metadata.h"
#include "passes/pass.h"
#include "passes/remarks/remarks.h"

enum { OPTION_MOST, OPTION_LARGEST };
enum { LOAD_BYTES = 16, MOST_FOR_EACH = 3 };

static const HdPassOption options[] = {
    [OPTION_MOST] = {"most", 4, 2, LOAD_BYTES, "the most trips that are done as one"},
    [OPTION_LARGEST] = {"largest", 120, 0, INT32_MAX, "the most instructions in the loop"},
};

/* The size of a value's step, up or down; 0 if it has none. Wrapping can only make the unrolling
 * useless. */
static uint64_t step_of(const HdPassRun *run, const HdSimpleLoop *loop, LLVMValueRef value)
{
    HdStepQuery query = {.layout = run->layout, .loop = loop, .overlooks_wrapping = true};
    uint64_t step = hd_loop_step(&query, value);
    return HD_MIN(step, -step);
}

/* Whether the number of trips is known when the loop starts. */
static bool is_counted(const HdPassRun *run, const HdSimpleLoop *loop)
{
    LLVMValueRef back_edge = LLVMGetBasicBlockTerminator(loop->latch);
    if (loop->last != loop->latch || !LLVMIsABranchInst(back_edge))
        return false;
    LLVMValueRef test = LLVMIsAICmpInst(LLVMGetCondition(back_edge));
    return test && step_of(run, loop, LLVMGetOperand(test, 0)) &&
           !hd_loop_defines(loop, LLVMGetOperand(test, 1));
}

/* A gather that every trip does in the same lanes, and how many trips one load serves. */
typedef struct Row {
    const HdAccess *gather;
    LLVMValueRef back_edge;
    int trips;
} Row;

static Row find_row(const HdPassRun *run, const HdSimpleLoop *loop)
{
    Row row = {.back_edge = LLVMGetBasicBlockTerminator(loop->latch), .trips = 1};
    HdAccesses accesses = hd_loop_accesses(run->arena, loop);
    int scattered = 0, joined = 0;
    HD_EACH (i, accesses) {
        const HdAccess *access = &accesses.items[i];
        if (access->form != HD_ACCESS_SCATTERED || hd_access_is_rare(access->call))
            continue;
        scattered++;
        if (access->is_store || hd_loop_defines(loop, access->mask) ||
            hd_loop_has_full_gangs(loop->cfg, loop->loop, access->lanes) ||
            !hd_block_dominates(hd_cfg_block_of(loop->cfg, access->call),
                                hd_cfg_block(loop->cfg, loop->latch)))
            continue;
        uint64_t step = step_of(run, loop, access->address);
        joined += step && step <= LOAD_BYTES / 2;
        while (step && step <= LOAD_BYTES / (2u * (unsigned)row.trips) &&
               row.trips <= run->options[OPTION_MOST] / 2) {
            row.gather = access;
            row.trips *= 2;
        }
    }
    /* Among many other gathers, the gain is not worth the code. */
    return joined * MOST_FOR_EACH >= scattered ? row : (Row){0};
}

static bool unroll_rows(HdPassRun *run, LLVMValueRef function)
{
    const HdCfg *cfg = hd_cfg_build(run->arena, function);
    HdMap outer_loops = {0};
    HD_EACH (i, cfg->loops)
        if (cfg->loops.items[i]->parent)
            hd_map_put(run->arena, &outer_loops, cfg->loops.items[i]->parent, function);

    HD_LIST(Row) rows = {0};
    HdMap unmasked = {0}; /* the source locations of gathers that have every lane on somewhere */
    HD_EACH (i, cfg->loops) {
        HdSimpleLoop loop;
        if (hd_map_get(&outer_loops, cfg->loops.items[i]) ||
            !hd_loop_read(run->arena, cfg, cfg->loops.items[i], run->options[OPTION_LARGEST],
                          &loop) ||
            !is_counted(run, &loop))
            continue;
        Row row = find_row(run, &loop);
        if (!row.gather || hd_ir_is_unrolling_settled(row.back_edge))
            continue;
        hd_push(run->arena, &rows, row);
        LLVMMetadataRef location = hd_ir_unmarked_location(row.gather->call);
        if (location && hd_ir_is_all_ones(row.gather->mask))
            hd_map_put(run->arena, &unmasked, location, function);
    }
    HD_EACH (i, rows) {
        const Row *row = &rows.items[i];
        LLVMMetadataRef location = hd_ir_unmarked_location(row->gather->call);
        bool is_tail =
            location && !hd_ir_is_all_ones(row->gather->mask) && hd_map_get(&unmasked, location);
        if (is_tail)
            continue;
        hd_remark(run, row->back_edge, HD_LOOP_UNROLLED,
                  "each lane walks along a row, so the loads of %d trips can be joined",
                  (int)row->trips);
        hd_ir_request_unrolling(row->back_edge, row->trips);
    }
    return rows.count > 0;
}

const HdPass hd_pass_unroll_rows = {
    .name = "unroll-rows",
    .summary = "marks loops in which each lane walks along a row for unrolling",
    .options = options,
    .option_count = HD_COUNT(options),
    .run_function = unroll_rows,
};
