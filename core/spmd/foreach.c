#include "spmd/foreach.h"

#include <assert.h>

#include "ir/metadata.h"

static void enter_loop(HdSpmd *spmd, HdRegion *region)
{
    *region = (HdRegion){.kind = HD_REGION_MASKED, .parks_lanes = true};
    hd_spmd_need_lanes(spmd);
    hd_spmd_observe_gang(spmd);
    hd_spmd_enter(spmd, region);
}

/* Starts a loop's first block, with a phi of the value that it carries. */
static LLVMValueRef begin_header(HdSpmd *spmd, LLVMValueRef initial, const char *name)
{
    LLVMBasicBlockRef before = LLVMGetInsertBlock(spmd->builder);
    LLVMBasicBlockRef header = hd_ir_new_block(spmd->builder, name);
    LLVMBuildBr(spmd->builder, header);
    LLVMPositionBuilderAtEnd(spmd->builder, header);
    LLVMValueRef phi = LLVMBuildPhi(spmd->builder, LLVMTypeOf(initial), "");
    LLVMAddIncoming(phi, &initial, &before, 1);
    return phi;
}

static void repeat_with(HdSpmd *spmd, LLVMValueRef phi, LLVMValueRef next)
{
    LLVMBasicBlockRef latch = LLVMGetInsertBlock(spmd->builder);
    LLVMAddIncoming(phi, &next, &latch, 1);
    LLVMBuildBr(spmd->builder, LLVMGetInstructionParent(phi));
    spmd->mask = NULL;
}

/* A tile is as square as the width allows, and longest in the innermost dimension. */
static void choose_spans(HdForeach *loop, unsigned width)
{
    assert(loop->count > 0);
    for (size_t i = 0; i < loop->count; i++)
        loop->ranges[i].span = 1;
    for (size_t turn = 0; width > 1; turn++, width /= 2)
        loop->ranges[loop->count - 1 - (loop->is_tiled ? turn % loop->count : 0)].span *= 2;
}

/* Each lane's place in a dimension of the tile, whose inner dimensions hold `inner` lanes. */
static LLVMValueRef tile_offsets(HdSpmdModule *module, unsigned span, unsigned inner)
{
    LLVMValueRef offsets[HD_MAX_LANES];
    for (unsigned lane = 0; lane < module->width; lane++)
        offsets[lane] = hd_ir_int(module->int32, lane / inner % span);
    return LLVMConstVector(offsets, module->width);
}

static LLVMValueRef lanes_in_range(HdSpmd *spmd, const HdRange *range, LLVMValueRef offsets)
{
    if (range->span == spmd->module->width)
        return hd_gang_call(spmd->builder, HD_GANG_FOREACH_MASK, spmd->module->mask,
                            (LLVMValueRef[]){range->counter, range->end}, 2);
    LLVMValueRef left = LLVMBuildSub(spmd->builder, range->end, range->counter, "");
    return LLVMBuildICmp(spmd->builder, LLVMIntULT, offsets, hd_spmd_broadcast(spmd, left), "");
}

void hd_spmd_begin_foreach(HdSpmd *spmd, HdForeach *loop)
{
    LLVMBuilderRef builder = spmd->builder;
    enter_loop(spmd, &loop->region);
    loop->observations = spmd->outermost.work.observations;
    choose_spans(loop, spmd->module->width);
    spmd->mask = spmd->module->all_on;
    for (size_t i = 0; i < loop->count; i++) {
        HdRange *range = &loop->ranges[i];
        range->counter = begin_header(spmd, range->start, "foreach");
        LLVMValueRef has_more = LLVMBuildICmp(builder, LLVMIntSLT, range->counter, range->end, "");
        hd_spmd_goto_unless(spmd, has_more, &range->exit, spmd->mask);
    }
    unsigned inner = 1;
    for (size_t i = loop->count; i-- > 0;) {
        HdRange *range = &loop->ranges[i];
        range->index = hd_spmd_broadcast(spmd, range->counter);
        if (range->span == 1)
            continue;
        LLVMValueRef offsets = tile_offsets(spmd->module, range->span, inner);
        spmd->mask = hd_gang_narrow(builder, spmd->mask, lanes_in_range(spmd, range, offsets));
        range->index = LLVMBuildNSWAdd(builder, range->index, offsets, "");
        inner *= range->span;
    }
}

void hd_spmd_end_foreach(HdSpmd *spmd, HdForeach *loop)
{
    LLVMTypeRef int32 = spmd->module->int32;
    for (size_t i = loop->count; i-- > 0;) {
        HdRange *range = &loop->ranges[i];
        if (spmd->mask) {
            LLVMValueRef arguments[] = {range->counter, range->end, hd_ir_int(int32, range->span)};
            LLVMValueRef next =
                hd_gang_call(spmd->builder, HD_GANG_FOREACH_NEXT, int32, arguments, 3);
            if (spmd->outermost.work.observations == loop->observations)
                hd_gang_mark(next, HD_MARK_UNOBSERVED);
            repeat_with(spmd, range->counter, next);
            if (loop->unroll && i + 1 == loop->count)
                hd_ir_request_unrolling(
                    LLVMGetBasicBlockTerminator(LLVMGetInsertBlock(spmd->builder)), loop->unroll);
        }
        hd_spmd_land(spmd, &range->exit, NULL);
    }
    hd_spmd_leave(spmd, loop->region.outer_mask);
}

/* Floats are compared by their bits, or a NaN would never join a group. */
static LLVMValueRef comparable(HdSpmd *spmd, LLVMValueRef value)
{
    LLVMTypeRef type = LLVMTypeOf(value);
    LLVMTypeKind kind = LLVMGetTypeKind(hd_ir_scalar_type(type));
    if (kind == LLVMIntegerTypeKind || kind == LLVMPointerTypeKind)
        return value;
    unsigned bits = kind == LLVMHalfTypeKind ? 16 : kind == LLVMFloatTypeKind ? 32 : 64;
    LLVMTypeRef integer = LLVMIntTypeInContext(spmd->module->context, bits);
    return LLVMBuildBitCast(spmd->builder, value, hd_ir_type_like(integer, type), "");
}

/* Lanes wait as the bits of an integer, so that no turn waits for a vector compare. */
static LLVMValueRef begin_single_lanes(HdSpmd *spmd, HdLaneGroups *groups)
{
    LLVMBuilderRef builder = spmd->builder;
    unsigned width = spmd->module->width;
    LLVMTypeRef word = width > 32 ? spmd->module->int64 : spmd->module->int32;
    LLVMValueRef bits = LLVMBuildZExt(builder, hd_gang_bits(builder, spmd->mask), word, "");
    groups->waiting = begin_header(spmd, bits, "lanes");
    LLVMValueRef lane = LLVMBuildTrunc(builder, hd_ir_lowest_bit(builder, groups->waiting),
                                       spmd->module->int32, "");
    lane = hd_ir_by_constant(builder, LLVMAnd, lane, width - 1); /* which LLVM cannot tell */
    groups->rest = hd_ir_clear_lowest_bit(builder, groups->waiting);
    groups->has_more = LLVMBuildIsNotNull(builder, groups->rest, "");
    LLVMValueRef lanes = hd_ir_ramp(LLVMVectorType(spmd->module->int32, width), 1);
    spmd->mask = LLVMBuildICmp(builder, LLVMIntEQ, lanes, hd_spmd_broadcast(spmd, lane), "");
    return lane;
}

LLVMValueRef hd_spmd_begin_groups(HdSpmd *spmd, HdLaneGroups *groups, LLVMValueRef values)
{
    LLVMBuilderRef builder = spmd->builder;
    enter_loop(spmd, &groups->region);
    if (!values)
        return begin_single_lanes(spmd, groups);
    groups->waiting = begin_header(spmd, spmd->mask, "lanes");
    LLVMValueRef lane = hd_gang_first_lane(builder, groups->waiting);
    LLVMValueRef value = LLVMBuildExtractElement(builder, values, lane, "");
    LLVMValueRef equal = LLVMBuildICmp(builder, LLVMIntEQ, comparable(spmd, values),
                                       hd_spmd_broadcast(spmd, comparable(spmd, value)), "");
    spmd->mask = hd_gang_narrow(builder, groups->waiting, equal);
    groups->rest = hd_spmd_except(spmd, groups->waiting, equal);
    groups->has_more = hd_gang_any(builder, groups->rest);
    return value;
}

void hd_spmd_end_groups(HdSpmd *spmd, HdLaneGroups *groups)
{
    if (spmd->mask) {
        hd_spmd_goto_unless(spmd, groups->has_more, &groups->region.end, spmd->module->all_off);
        repeat_with(spmd, groups->waiting, groups->rest);
    }
    hd_spmd_leave(spmd, groups->region.outer_mask);
}
