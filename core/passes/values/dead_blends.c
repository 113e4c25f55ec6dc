/* Drops a blend whose idle lanes are never read, as is usual for the working variables of a loop
 * that lanes leave one by one. Those lanes then go on computing, and may hold anything. Code that
 * runs in other lanes than a blend set, such as an `else`, reads past it and need not wait for it.
 *
 * Run it after inlining and SROA, and before instcombine, which hides how masks nest. */
#include "ir/edit.h"
#include "ir/lane_sets.h"
#include "passes/pass.h"

enum { OPTION_DECAYS };
enum { MOST_VISITS = 16 }; /* for one operand */

static const HdPassOption options[] = {
    [OPTION_DECAYS] = {"decays", 0, 0, 1, "also let idle lanes go on scaling a float"},
};

/* `x *= k`, over and over, leads to denormals, which are slow on many CPUs. */
static bool may_decay(LLVMValueRef blend)
{
    LLVMValueRef fresh = LLVMGetOperand(blend, 1), old = LLVMGetOperand(blend, 2);
    LLVMOpcode opcode = LLVMGetInstructionOpcode(fresh);
    return LLVMIsAPHINode(old) && (opcode == LLVMFMul || opcode == LLVMFDiv) &&
           (LLVMGetOperand(fresh, 0) == old || LLVMGetOperand(fresh, 1) == old);
}

static bool is_blend(LLVMValueRef value)
{
    return LLVMIsASelectInst(value) && hd_ir_is_mask(LLVMGetOperand(value, 0));
}

/* The value that an operand has in some lanes, from before the blends that leave those alone. */
static LLVMValueRef look_past(HdLaneSets *sets, LLVMValueRef value, const HdLaneSet *lanes,
                              int *visits_left)
{
    if ((*visits_left)-- <= 0)
        return value;
    if (is_blend(value) && hd_lanes_apart(lanes, hd_lanes_of(sets, LLVMGetOperand(value, 0))))
        return look_past(sets, LLVMGetOperand(value, 2), lanes, visits_left);
    const HdBlock *join = LLVMIsAPHINode(value) ? hd_cfg_block_of(sets->cfg, value) : NULL;
    LLVMValueRef common = NULL;
    for (unsigned i = 0; join && i < LLVMCountIncoming(value); i++) {
        const HdBlock *from = hd_cfg_block(sets->cfg, LLVMGetIncomingBlock(value, i));
        if (!from || from->index >= join->index)
            return value;
        LLVMValueRef earlier = look_past(sets, LLVMGetIncomingValue(value, i), lanes, visits_left);
        if (common && earlier != common)
            return value;
        common = earlier;
    }
    return common ? common : value;
}

static bool skip_blends(HdLaneSets *sets, LLVMValueRef user)
{
    bool has_changed = false;
    for (int i = 0; !LLVMIsAPHINode(user) && i < LLVMGetNumOperands(user); i++) {
        LLVMValueRef operand = LLVMGetOperand(user, i);
        if (!hd_ir_lanes(LLVMTypeOf(operand)) || hd_ir_is_mask(operand) ||
            !(is_blend(operand) || LLVMIsAPHINode(operand)))
            continue;
        int visits_left = MOST_VISITS;
        LLVMValueRef earlier =
            look_past(sets, operand, hd_lanes_read_by(sets, user, i), &visits_left);
        LLVMSetOperand(user, i, earlier);
        has_changed |= earlier != operand;
    }
    return has_changed;
}

static bool drop_dead_blends(HdPassRun *run, LLVMValueRef function)
{
    const HdCfg *cfg = hd_cfg_build(run->arena, function);
    HD_LIST(LLVMValueRef) blends = {0};
    HD_EACH (i, cfg->blocks)
        HD_EACH_INSTRUCTION (blend, cfg->blocks.items[i]->ref)
            if (is_blend(blend) && (run->options[OPTION_DECAYS] || !may_decay(blend)))
                hd_push(run->arena, &blends, blend);
    if (!blends.count)
        return false;

    HdLaneSets *sets = hd_lane_sets_analyse(run->arena, cfg);
    hd_lanes_find_reads(sets);
    size_t dead = 0;
    HD_EACH (i, blends) {
        LLVMValueRef blend = blends.items[i];
        if (hd_lanes_within(hd_lanes_read(sets, blend),
                            hd_lanes_of(sets, LLVMGetOperand(blend, 0))))
            blends.items[dead++] = blend;
    }
    bool has_skipped = false;
    HD_EACH (i, cfg->blocks)
        HD_EACH_INSTRUCTION (user, cfg->blocks.items[i]->ref)
            has_skipped |= skip_blends(sets, user);
    for (size_t i = 0; i < dead; i++)
        hd_ir_replace(blends.items[i], LLVMGetOperand(blends.items[i], 1));
    return dead > 0 || has_skipped;
}

const HdPass hd_pass_dead_blends = {
    .name = "dead-blends",
    .summary = "drops blends whose idle lanes are never read",
    .options = options,
    .option_count = HD_COUNT(options),
    .run_function = drop_dead_blends,
};
