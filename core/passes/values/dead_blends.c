/* Drops a blend whose idle lanes are never read, as is usual for the working variables of a loop
 * that lanes leave one by one. Those lanes then go on computing, and may hold anything.
 *
 * Run it after inlining and SROA, and before instcombine, which hides how masks nest. */
#include "ir/edit.h"
#include "ir/lane_sets.h"
#include "passes/pass.h"

enum { OPTION_DECAYS };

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

static bool drop_dead_blends(HdPassRun *run, LLVMValueRef function)
{
    const HdCfg *cfg = hd_cfg_build(run->arena, function);
    HD_LIST(LLVMValueRef) blends = {0};
    HD_EACH (i, cfg->blocks)
        HD_EACH_INSTRUCTION (blend, cfg->blocks.items[i]->ref)
            if (LLVMIsASelectInst(blend) && hd_ir_is_mask(LLVMGetOperand(blend, 0)) &&
                (run->options[OPTION_DECAYS] || !may_decay(blend)))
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
    for (size_t i = 0; i < dead; i++)
        hd_ir_replace(blends.items[i], LLVMGetOperand(blends.items[i], 1));
    return dead > 0;
}

const HdPass hd_pass_dead_blends = {
    .name = "dead-blends",
    .summary = "drops blends whose idle lanes are never read",
    .options = options,
    .option_count = HD_COUNT(options),
    .run_function = drop_dead_blends,
};
