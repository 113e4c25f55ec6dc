/* Tells LLVM's unroller to pass over each loop whose number of trips comes from outside the
 * function. It would find that out too, but only after pricing every instruction of the loop, at
 * each of the pipeline's four unrollings. It also passes over all the loops of a function that has
 * very many, because for each one that it unrolls it walks the others.
 *
 * Run it after inlining and before loop-rotate. It also stops unrolling with a remainder, unless a
 * later pass asks for that. */
#include "ir/edit.h"
#include "ir/gep.h"
#include "ir/loop.h"
#include "ir/metadata.h"
#include "passes/pass.h"

enum { OPTION_OPEN, OPTION_LOOPS };

static const HdPassOption options[] = {
    [OPTION_OPEN] = {"open", 1, 0, 1, "mark the loops whose trips come from outside"},
    [OPTION_LOOPS] = {"loops", 1000, 0, INT32_MAX, "the most loops in a function that is unrolled"},
};

enum { DEEPEST = 8 };

/* Whether a value may be large, and nothing that LLVM's function passes do can make it known. */
static bool is_open(LLVMValueRef value, unsigned depth)
{
    if (LLVMIsAArgument(value))
        return true;
    if (!LLVMIsAInstruction(value) || depth == DEEPEST)
        return false;
    int64_t number;
    switch (LLVMGetInstructionOpcode(value)) {
    case LLVMLoad:
        return LLVMIsAArgument(hd_ir_gep_base(LLVMGetOperand(value, 0)));
    case LLVMSExt:
    case LLVMZExt:
    case LLVMSub:
    case LLVMSDiv:
    case LLVMAShr:
        return is_open(LLVMGetOperand(value, 0), depth + 1);
    case LLVMAnd:
        return hd_ir_read_int(LLVMGetOperand(value, 1), &number) && number < 0 &&
               is_open(LLVMGetOperand(value, 0), depth + 1);
    case LLVMCall:
    case LLVMAdd:
    case LLVMMul:
    case LLVMShl:
        return (!LLVMIsACallInst(value) || hd_ir_calls_intrinsic(value, "llvm.smax")) &&
               (is_open(LLVMGetOperand(value, 0), depth + 1) ||
                is_open(LLVMGetOperand(value, 1), depth + 1));
    default:
        return false;
    }
}

/* A counter with any other start may be a constant away from its end. */
static bool counts_from_constant(const HdCfg *cfg, const HdLoop *loop, LLVMValueRef value)
{
    HD_EACH_PHI (phi, loop->header->ref) {
        LLVMValueRef next = hd_loop_increment(cfg, loop, phi);
        if (next && (value == phi || value == next))
            return LLVMIsAConstantInt(
                LLVMGetIncomingValue(phi, LLVMGetIncomingValue(phi, 0) == next));
    }
    return false;
}

static bool is_open_ended(const HdSimpleLoop *loop)
{
    LLVMValueRef branch = LLVMGetBasicBlockTerminator(loop->last);
    LLVMValueRef test =
        LLVMIsABranchInst(branch) ? LLVMIsAICmpInst(LLVMGetCondition(branch)) : NULL;
    return test && counts_from_constant(loop->cfg, loop->loop, LLVMGetOperand(test, 0)) &&
           is_open(LLVMGetOperand(test, 1), 0);
}

static bool keep_rolled(HdPassRun *run, LLVMValueRef function)
{
    enum { LARGEST = 10000 };
    const HdCfg *cfg = hd_cfg_build(run->arena, function);
    bool has_too_many = cfg->loops.count > (size_t)run->options[OPTION_LOOPS];
    bool changed = false;
    HD_EACH (i, cfg->loops) {
        HdSimpleLoop loop;
        if (!hd_loop_read(run->arena, cfg, cfg->loops.items[i], LARGEST, &loop) ||
            !(has_too_many || (run->options[OPTION_OPEN] && is_open_ended(&loop))))
            continue;
        LLVMValueRef back_edge = LLVMGetBasicBlockTerminator(loop.latch);
        if (!hd_ir_is_unrolling_settled(back_edge)) {
            if (has_too_many)
                hd_ir_request_unrolling(back_edge, 1);
            else
                hd_ir_keep_rolled(back_edge);
            changed = true;
        }
    }
    return changed;
}

const HdPass hd_pass_keep_rolled = {
    .name = "keep-rolled",
    .summary = "spares LLVM's unroller the loops whose trips cannot be counted",
    .options = options,
    .option_count = HD_COUNT(options),
    .run_function = keep_rolled,
};
