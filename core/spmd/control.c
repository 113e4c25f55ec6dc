#include "spmd/control.h"

#include "ir/edit.h"
#include "ir/metadata.h"

/* Carries on under a mask that has lost lanes. */
static void resume_with_fewer(HdSpmd *spmd, LLVMValueRef mask)
{
    spmd->mask = mask;
    hd_spmd_guard(spmd);
}

static void begin_arm(HdSpmd *spmd, HdRegion *arm, LLVMValueRef mask, bool is_coherent)
{
    *arm = (HdRegion){.kind = HD_REGION_MASKED, .parks_lanes = true, .is_coherent = is_coherent};
    spmd->mask = mask;
    hd_spmd_enter(spmd, arm);
    hd_spmd_guard(spmd);
}

/* Leaves the lanes that ran to the arm's end as the mask. */
static void end_arm(HdSpmd *spmd)
{
    HdRegion *arm = spmd->region;
    hd_spmd_leave(spmd, arm->lost_lanes ? NULL : arm->outer_mask);
}

void hd_spmd_if(HdSpmd *spmd, HdIf *state, LLVMValueRef condition, bool is_coherent)
{
    *state = (HdIf){
        .condition = condition,
        .outer_mask = spmd->mask,
        .is_varying = hd_ir_lanes(LLVMTypeOf(condition)) > 0,
        .is_coherent = is_coherent,
    };
    if (state->is_varying)
        begin_arm(spmd, &state->arm, hd_gang_narrow(spmd->builder, spmd->mask, condition),
                  is_coherent);
    else
        hd_spmd_goto_unless(spmd, condition, &state->otherwise, spmd->mask);
}

void hd_spmd_else(HdSpmd *spmd, HdIf *state)
{
    state->has_else = true;
    if (!state->is_varying) {
        hd_spmd_goto(spmd, &state->end);
        hd_spmd_land(spmd, &state->otherwise, NULL);
        return;
    }
    end_arm(spmd);
    if (!spmd->mask)
        return; /* every lane went into an endless loop */
    state->then_mask = spmd->mask;
    state->lost_lanes = state->arm.lost_lanes;
    begin_arm(spmd, &state->arm, hd_spmd_except(spmd, state->outer_mask, state->condition),
              state->is_coherent);
}

void hd_spmd_end_if(HdSpmd *spmd, HdIf *state)
{
    if (!state->is_varying) {
        hd_spmd_land(spmd, state->has_else ? &state->end : &state->otherwise, NULL);
        return;
    }
    if (spmd->region == &state->arm)
        end_arm(spmd);
    if (!spmd->mask)
        return;
    if (!state->lost_lanes && !state->arm.lost_lanes) {
        spmd->mask = state->outer_mask;
        return;
    }
    LLVMValueRef others = state->has_else
                              ? state->then_mask
                              : hd_spmd_except(spmd, state->outer_mask, state->condition);
    resume_with_fewer(spmd, hd_spmd_either(spmd, others, spmd->mask));
}

void hd_spmd_begin_iteration(HdSpmd *spmd, HdRegion *region, HdJumps jumps, bool is_coherent)
{
    *region = (HdRegion){
        .kind = HD_REGION_ITERATION,
        .parks_lanes = jumps.continues == HD_JUMP_APART,
        .is_coherent = is_coherent,
    };
    hd_spmd_enter(spmd, region);
    if (region->parks_lanes && spmd->mask) {
        region->arrived = hd_spmd_slot(spmd, spmd->module->mask);
        LLVMBuildStore(spmd->builder, spmd->module->all_off, region->arrived);
    }
}

void hd_spmd_end_iteration(HdSpmd *spmd)
{
    HdRegion *region = spmd->region;
    bool keeps_all = region->parks_lanes && !region->lost_lanes;
    hd_spmd_leave(spmd, keeps_all ? region->outer_mask : NULL);
    if (spmd->mask && region->parks_lanes && !keeps_all) {
        LLVMValueRef continued =
            LLVMBuildLoad2(spmd->builder, spmd->module->mask, region->arrived, "continued");
        resume_with_fewer(spmd, hd_spmd_either(spmd, spmd->mask, continued));
    }
}

static LLVMValueRef except_arrived(HdSpmd *spmd, LLVMValueRef mask, HdRegionKind kind)
{
    HdRegion *region = hd_spmd_find_region(spmd, kind);
    if (!region || !region->arrived)
        return mask;
    return hd_spmd_except(spmd, mask,
                          LLVMBuildLoad2(spmd->builder, spmd->module->mask, region->arrived, ""));
}

/* All lanes that entered a loop or switch run again after it, but for those that jumped further. */
static void leave_breakable(HdSpmd *spmd, bool may_continue_outer)
{
    HdRegion *region = spmd->region;
    hd_spmd_leave(spmd, region->parks_lanes ? region->outer_mask : NULL);
    if (!spmd->mask || !region->parks_lanes || !region->lost_lanes)
        return;
    LLVMValueRef mask = except_arrived(spmd, spmd->mask, HD_REGION_FUNCTION);
    resume_with_fewer(spmd,
                      may_continue_outer ? except_arrived(spmd, mask, HD_REGION_ITERATION) : mask);
}

void hd_spmd_begin_loop(HdSpmd *spmd, HdSpmdLoop *loop)
{
    HdJumps jumps = loop->jumps;
    bool breaks_apart =
        jumps.breaks == HD_JUMP_APART || (jumps.breaks && jumps.continues == HD_JUMP_APART);
    loop->region = (HdRegion){
        .kind = HD_REGION_BREAKABLE,
        .parks_lanes = loop->has_varying_test || breaks_apart,
        .is_loop = true,
        .is_coherent = loop->is_coherent,
    };
    hd_spmd_need_lanes(spmd);
    hd_spmd_enter(spmd, &loop->region);
}

void hd_spmd_loop_top(HdSpmd *spmd, HdSpmdLoop *loop)
{
    LLVMBasicBlockRef before = LLVMGetInsertBlock(spmd->builder);
    loop->top = hd_ir_new_block(spmd->builder, "loop");
    loop->work_at_top = loop->region.work;
    LLVMBuildBr(spmd->builder, loop->top);
    LLVMPositionBuilderAtEnd(spmd->builder, loop->top);

    HdJumps jumps = loop->jumps;
    if (loop->region.parks_lanes || loop->has_entry || jumps.returns == HD_JUMP_APART ||
        (jumps.returns && jumps.continues == HD_JUMP_APART)) {
        loop->top_mask = LLVMBuildPhi(spmd->builder, spmd->module->mask, "mask");
        LLVMAddIncoming(loop->top_mask, &spmd->mask, &before, 1);
        spmd->mask = loop->top_mask;
    }
}

void hd_spmd_loop_test(HdSpmd *spmd, HdSpmdLoop *loop, LLVMValueRef condition)
{
    if (loop->has_varying_test) {
        loop->stops_when_idle =
            loop->tests_last || loop->region.work.needs == loop->work_at_top.needs;
        spmd->mask = hd_gang_narrow(spmd->builder, spmd->mask, condition);
        condition = hd_gang_any(spmd->builder, spmd->mask);
    }
    hd_spmd_goto_unless(spmd, condition, &loop->region.end, spmd->mask);
}

void hd_spmd_end_loop(HdSpmd *spmd, HdSpmdLoop *loop)
{
    if (spmd->mask) {
        if (!loop->stops_when_idle)
            hd_spmd_need_lanes(spmd);
        LLVMBasicBlockRef latch = LLVMGetInsertBlock(spmd->builder);
        if (loop->top_mask)
            LLVMAddIncoming(loop->top_mask, &spmd->mask, &latch, 1);
        LLVMValueRef back_edge = LLVMBuildBr(spmd->builder, loop->top);
        if (loop->unroll)
            hd_ir_request_unrolling(back_edge, loop->unroll);
        spmd->mask = NULL;
    }
    leave_breakable(spmd, false);
}

static bool is_varying_switch(const HdSwitch *state)
{
    return hd_ir_lanes(LLVMTypeOf(state->selector)) > 0;
}

void hd_spmd_begin_switch(HdSpmd *spmd, HdSwitch *state)
{
    state->region = (HdRegion){
        .kind = HD_REGION_BREAKABLE,
        .parks_lanes = is_varying_switch(state) || state->jumps.breaks == HD_JUMP_APART,
    };
    hd_spmd_need_lanes(spmd);
    hd_spmd_enter(spmd, &state->region);
    if (!is_varying_switch(state)) {
        state->cases = hd_new_array(spmd->module->arena, HdJoin, state->labels.count);
        HdJoin *fallback = &state->region.end;
        HD_EACH (i, state->labels)
            if (!state->labels.items[i])
                fallback = &state->cases[i];
        LLVMValueRef dispatch = LLVMBuildSwitch(spmd->builder, state->selector,
                                                hd_spmd_edge(spmd, fallback, spmd->mask),
                                                (unsigned)state->labels.count);
        HD_EACH (i, state->labels)
            if (state->labels.items[i])
                LLVMAddCase(dispatch, state->labels.items[i],
                            hd_spmd_edge(spmd, &state->cases[i], spmd->mask));
        spmd->mask = NULL;
    } else {
        begin_arm(spmd, &state->arm, spmd->module->all_off, false);
    }
}

static LLVMValueRef lanes_matching(HdSpmd *spmd, const HdSwitch *state, LLVMValueRef label)
{
    if (label)
        return LLVMBuildICmp(spmd->builder, LLVMIntEQ, state->selector,
                             hd_spmd_broadcast(spmd, label), "");
    LLVMValueRef taken = spmd->module->all_off;
    HD_EACH (i, state->labels)
        if (state->labels.items[i])
            taken =
                hd_spmd_either(spmd, taken, lanes_matching(spmd, state, state->labels.items[i]));
    return LLVMBuildNot(spmd->builder, taken, "");
}

void hd_spmd_next_case(HdSpmd *spmd, HdSwitch *state)
{
    size_t index = state->reached++;
    if (!is_varying_switch(state)) {
        hd_spmd_land(spmd, &state->cases[index], NULL);
        return;
    }
    if (spmd->region == &state->arm)
        end_arm(spmd);
    if (!spmd->mask)
        return;
    LLVMValueRef starting = hd_gang_narrow(spmd->builder, state->region.outer_mask,
                                           lanes_matching(spmd, state, state->labels.items[index]));
    begin_arm(spmd, &state->arm, hd_spmd_either(spmd, spmd->mask, starting), false);
}

void hd_spmd_end_switch(HdSpmd *spmd, HdSwitch *state)
{
    if (spmd->region == &state->arm)
        end_arm(spmd);
    leave_breakable(spmd, state->jumps.continues != HD_JUMP_NEVER);
}

void hd_spmd_begin_unmasked(HdSpmd *spmd, HdRegion *region)
{
    *region = (HdRegion){.kind = HD_REGION_UNMASKED, .parks_lanes = true};
    hd_spmd_need_lanes(spmd);
    hd_spmd_enter(spmd, region);
    spmd->mask = spmd->module->all_on;
}

void hd_spmd_end_unmasked(HdSpmd *spmd)
{
    HdRegion *region = spmd->region;
    hd_spmd_leave(spmd, region->lost_lanes ? NULL : region->outer_mask);
    if (spmd->mask && region->lost_lanes)
        resume_with_fewer(spmd, hd_gang_narrow(spmd->builder, region->outer_mask, spmd->mask));
}

static LLVMBasicBlockRef branch_to_label(HdSpmd *spmd, HdLabel *label)
{
    LLVMBasicBlockRef from = LLVMGetInsertBlock(spmd->builder);
    if (!label->mask) {
        LLVMPositionBuilderAtEnd(spmd->builder, hd_ir_new_block(spmd->builder, "label"));
        label->mask = LLVMBuildPhi(spmd->builder, spmd->module->mask, "mask");
        LLVMPositionBuilderAtEnd(spmd->builder, from);
    }
    LLVMBasicBlockRef to = LLVMGetInstructionParent(label->mask);
    hd_ir_add_incoming(label->mask, spmd->mask, from);
    LLVMBuildBr(spmd->builder, to);
    return to;
}

void hd_spmd_goto_label(HdSpmd *spmd, HdLabel *label, unsigned unmasked_left)
{
    const HdRegion *target = spmd->region;
    for (; unmasked_left; target = target->outer)
        unmasked_left -= target->kind == HD_REGION_UNMASKED;
    /* It may close a loop, or lead back to code that needs a lane. */
    hd_spmd_need_lanes(spmd);
    hd_spmd_observe_gang(spmd);
    spmd->mask = hd_spmd_jumping_lanes(spmd, target);
    branch_to_label(spmd, label);
    spmd->mask = NULL;
}

void hd_spmd_place_label(HdSpmd *spmd, HdLabel *label)
{
    LLVMBasicBlockRef block = branch_to_label(spmd, label);
    LLVMBasicBlockRef last = LLVMGetLastBasicBlock(spmd->function);
    if (last != block)
        LLVMMoveBasicBlockAfter(block, last);
    LLVMPositionBuilderAtEnd(spmd->builder, block);
    spmd->mask = label->mask;
}

void hd_spmd_resume_unreached(HdSpmd *spmd)
{
    LLVMPositionBuilderAtEnd(spmd->builder, hd_ir_new_block(spmd->builder, "unreached"));
    spmd->mask = spmd->function_mask;
}
