/* Puts `llvm.sideeffect`, which makes no code, into long runs of loops that write nothing.
 *
 * For each load that it hoists, licm looks for the last write. That search makes and removes a phi
 * in every loop on its way, so a run of n loops costs n^3. It stops at a fence.
 *
 * Run it before loop-rotate. */
#include "ir/cfg.h"
#include "ir/edit.h"
#include "passes/pass.h"

enum { OPTION_RUN };

static const HdPassOption options[] = {
    [OPTION_RUN] = {"run", 16, 1, INT32_MAX, "the most loops in a row without a write or a fence"},
};

static bool has_effects(LLVMBasicBlockRef block)
{
    HD_EACH_INSTRUCTION (instruction, block)
        if (!LLVMIsATerminatorInst(instruction) && hd_ir_has_effects(instruction))
            return true;
    return false;
}

/* One that leads to a loop and is not in the loop before it, or NULL. */
static LLVMBasicBlockRef block_before(HdPassRun *run, const HdBlock *header)
{
    const HdBlock *dominator = header->dominator;
    LLVMValueRef branch = LLVMGetBasicBlockTerminator(dominator->ref);
    if (!LLVMIsABranchInst(branch))
        return NULL;
    if (dominator->loop == header->loop->parent)
        return dominator->ref;
    HD_EACH (i, header->predecessors)
        if (header->predecessors.items[i] == dominator)
            return hd_ir_split_edge(run->arena, run->builder, dominator->ref, header->ref);
    return NULL;
}

static bool fence_loops(HdPassRun *run, LLVMValueRef function)
{
    int64_t most = run->options[OPTION_RUN], loops = 0;
    if (LLVMCountBasicBlocks(function) <= most)
        return false;
    const HdCfg *cfg = hd_cfg_build(run->arena, function);
    bool changed = false;
    HD_EACH (i, cfg->blocks) {
        const HdBlock *block = cfg->blocks.items[i];
        if (has_effects(block->ref)) {
            loops = 0;
        } else if (block->loop && block->loop->header == block && ++loops > most) {
            LLVMBasicBlockRef entry = block_before(run, block);
            if (!entry)
                continue;
            hd_pass_position(run, LLVMGetBasicBlockTerminator(entry));
            (void)hd_ir_intrinsic(run->builder, "llvm.sideeffect", NULL, 0, NULL, 0);
            loops = 1;
            changed = true;
        }
    }
    return changed;
}

const HdPass hd_pass_fence_loops = {
    .name = "fence-loops",
    .summary = "bounds how far licm searches through loops that write nothing",
    .options = options,
    .option_count = HD_COUNT(options),
    .run_function = fence_loops,
};
