#include "spmd/regions.h"

/* About what a mispredicted branch costs; cheaper code is run even when no lane wants it. */
enum { BRANCH_COST = 32 };

/* The region whose end is the next place where an idle lane can run again. */
static HdRegion *guarded_region(HdRegion *region)
{
    while (region->outer && !region->parks_lanes)
        region = region->outer;
    return region;
}

void hd_spmd_need_lanes(HdSpmd *spmd)
{
    guarded_region(spmd->region)->work.needs++;
    hd_spmd_observe_if_unmasked(spmd);
}

void hd_spmd_observe_gang(HdSpmd *spmd)
{
    spmd->outermost.work.observations++;
}

void hd_spmd_observe_if_unmasked(HdSpmd *spmd)
{
    if (guarded_region(spmd->region)->kind == HD_REGION_UNMASKED)
        hd_spmd_observe_gang(spmd);
}

/* Whether a region may run again before the next one that parks lanes ends. */
static bool may_repeat(const HdRegion *region)
{
    for (region = region->outer; region && !region->parks_lanes; region = region->outer)
        if (region->is_loop)
            return true;
    return false;
}

void hd_spmd_observe_store(HdSpmd *spmd, LLVMValueRef slot, int depth, bool is_uniform)
{
    HdRegion *region = guarded_region(spmd->region);
    bool is_unmasked = region->kind == HD_REGION_UNMASKED;
    if (!is_unmasked && !is_uniform)
        return;
    if (is_unmasked)
        region = guarded_region(region->outer);
    if (region->is_loop && depth >= 0 && depth + 1 + is_unmasked == spmd->depth &&
        !may_repeat(region))
        hd_push(spmd->module->arena, &region->overrun, slot);
    else
        hd_spmd_observe_gang(spmd);
}

void hd_spmd_spend(HdSpmd *spmd, uint64_t cost)
{
    guarded_region(spmd->region)->work.cost += cost;
}

LLVMBasicBlockRef hd_spmd_edge(HdSpmd *spmd, HdJoin *join, LLVMValueRef mask)
{
    if (!join->block)
        join->block = hd_ir_new_block(spmd->entry, "join");
    hd_push(spmd->module->arena, &join->from, LLVMGetInsertBlock(spmd->builder));
    hd_push(spmd->module->arena, &join->masks, mask);
    return join->block;
}

void hd_spmd_goto(HdSpmd *spmd, HdJoin *join)
{
    if (spmd->mask)
        LLVMBuildBr(spmd->builder, hd_spmd_edge(spmd, join, spmd->mask));
    spmd->mask = NULL;
}

LLVMValueRef hd_spmd_goto_unless(HdSpmd *spmd, LLVMValueRef condition, HdJoin *join,
                                 LLVMValueRef mask)
{
    LLVMBasicBlockRef then = hd_ir_new_block(spmd->builder, "then");
    LLVMValueRef branch =
        LLVMBuildCondBr(spmd->builder, condition, then, hd_spmd_edge(spmd, join, mask));
    LLVMPositionBuilderAtEnd(spmd->builder, then);
    return branch;
}

static LLVMValueRef merge_masks(HdSpmd *spmd, HdJoin *join)
{
    bool differ = false;
    HD_EACH (i, join->masks)
        differ |= join->masks.items[i] != join->masks.items[0];
    if (!differ)
        return join->masks.items[0];
    LLVMValueRef phi = LLVMBuildPhi(spmd->builder, spmd->module->mask, "mask");
    LLVMAddIncoming(phi, join->masks.items, join->from.items, (unsigned)join->masks.count);
    return phi;
}

void hd_spmd_land(HdSpmd *spmd, HdJoin *join, LLVMValueRef mask)
{
    if (join->block) {
        hd_spmd_goto(spmd, join);
        LLVMBasicBlockRef last = LLVMGetLastBasicBlock(spmd->function);
        if (last != join->block)
            LLVMMoveBasicBlockAfter(join->block, last);
        LLVMPositionBuilderAtEnd(spmd->builder, join->block);
        spmd->mask = mask ? mask : merge_masks(spmd, join);
    } else if (spmd->mask && mask) {
        spmd->mask = mask;
    }
}

void hd_spmd_enter(HdSpmd *spmd, HdRegion *region)
{
    hd_spmd_observe_if_unmasked(spmd);
    region->outer = spmd->region;
    region->outer_mask = spmd->mask;
    spmd->region = region;
    spmd->depth += region->parks_lanes;
}

/* Now that the code behind each guard is known, drops the guards that it does not justify. Returns
 * the cost of what is left to run with no lane. */
static uint64_t settle_guards(HdSpmd *spmd, HdRegion *region)
{
    uint64_t unguarded = region->work.cost;
    HD_EACH (i, region->guards) {
        HdGuard guard = region->guards.items[i];
        if (region->is_coherent || region->work.needs > guard.before.needs ||
            region->work.cost - guard.before.cost > BRANCH_COST)
            unguarded = HD_MIN(unguarded, guard.before.cost);
        else
            LLVMSetCondition(guard.branch, LLVMConstAllOnes(spmd->module->bit));
    }
    return unguarded + 2 * region->guards.count;
}

void hd_spmd_leave(HdSpmd *spmd, LLVMValueRef mask)
{
    HdRegion *region = spmd->region;
    uint64_t cost = settle_guards(spmd, region);
    hd_spmd_land(spmd, &region->end, mask);
    HD_EACH (i, region->overrun)
        hd_map_put(spmd->module->arena, &spmd->overrun, region->overrun.items[i], spmd);
    if (region->outer) {
        spmd->region = region->outer;
        spmd->depth -= region->parks_lanes;
        hd_spmd_spend(spmd, cost);
    }
}

void hd_spmd_guard(HdSpmd *spmd)
{
    HdRegion *region = guarded_region(spmd->region);
    if (!spmd->mask || spmd->mask == spmd->module->all_on)
        return;
    LLVMValueRef branch = hd_spmd_goto_unless(spmd, hd_gang_any(spmd->builder, spmd->mask),
                                              &region->end, spmd->module->all_off);
    if (!region->is_coherent)
        hd_gang_mark_guard(branch);
    hd_push(spmd->module->arena, &region->guards, (HdGuard){branch, region->work});
}

HdRegion *hd_spmd_find_region(HdSpmd *spmd, HdRegionKind kind)
{
    HdRegion *region = spmd->region;
    while (region && region->kind != kind)
        region = region->outer;
    return region;
}

LLVMValueRef hd_spmd_jumping_lanes(HdSpmd *spmd, const HdRegion *target)
{
    /* Lanes that run only because of `unmasked` do not follow a jump out of it. */
    LLVMValueRef lanes = spmd->mask;
    for (const HdRegion *region = spmd->region; region != target; region = region->outer)
        if (region->kind == HD_REGION_UNMASKED)
            lanes = hd_gang_narrow(spmd->builder, lanes, region->outer_mask);
    return lanes;
}

void hd_spmd_jump(HdSpmd *spmd, HdRegionKind kind)
{
    HdRegion *target = hd_spmd_find_region(spmd, kind);
    HdRegion *stop = spmd->region;
    while (stop != target && !stop->parks_lanes)
        stop = stop->outer;

    if (stop != target) {
        if (kind == HD_REGION_FUNCTION && !target->arrived) {
            target->arrived = hd_spmd_slot(spmd, spmd->module->mask);
            LLVMBuildStore(spmd->entry, spmd->module->all_off, target->arrived);
        }
        if (target->arrived) {
            LLVMValueRef earlier =
                LLVMBuildLoad2(spmd->builder, spmd->module->mask, target->arrived, "");
            LLVMValueRef lanes = hd_spmd_jumping_lanes(spmd, target);
            LLVMBuildStore(spmd->builder, hd_spmd_either(spmd, earlier, lanes), target->arrived);
        }
        for (HdRegion *region = spmd->region; region != target; region = region->outer)
            region->lost_lanes = true;
        spmd->mask = spmd->module->all_off;
    }
    hd_spmd_goto(spmd, &stop->end);
}

LLVMValueRef hd_spmd_either(HdSpmd *spmd, LLVMValueRef mask, LLVMValueRef other)
{
    if (!mask || mask == spmd->module->all_off)
        return other;
    return other == spmd->module->all_off ? mask : LLVMBuildOr(spmd->builder, mask, other, "");
}

LLVMValueRef hd_spmd_except(HdSpmd *spmd, LLVMValueRef mask, LLVMValueRef condition)
{
    return hd_gang_narrow(spmd->builder, mask, LLVMBuildNot(spmd->builder, condition, ""));
}
