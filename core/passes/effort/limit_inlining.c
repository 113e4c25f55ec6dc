/* Leaves calls as calls once a function has made many to the same large callee, as a generated
 * kernel does to sin. Hundreds of copies outgrow the instruction cache, and the time to allocate
 * their registers grows faster than their number. A callee that takes a pointer is spared: the
 * call would keep its caller's variables in memory. Its own large callees stay calls instead.
 *
 * Run it before inlining. */
#include "passes/pass.h"

enum { OPTION_COPIES, OPTION_SIZE };

static const HdPassOption options[] = {
    [OPTION_COPIES] = {"copies", 32, 0, INT32_MAX,
                       "how many calls of one callee in one function may be inlined"},
    [OPTION_SIZE] = {"size", 100, 1, 1000,
                     "the fewest instructions, with those that it calls, that make a callee large"},
};

typedef struct Callee {
    int64_t calls;
    bool is_limited;
} Callee;

/* What is left of an allowance, which also bounds the recursion. */
static int64_t spend_on(LLVMValueRef function, int64_t allowance)
{
    HD_EACH_BLOCK (block, function) {
        HD_EACH_INSTRUCTION (instruction, block) {
            if (--allowance <= 0)
                return 0;
            LLVMValueRef callee = hd_ir_defined_callee(instruction);
            if (callee)
                allowance = spend_on(callee, allowance);
        }
    }
    return allowance;
}

static bool takes_pointer(LLVMValueRef function)
{
    for (LLVMValueRef each = LLVMGetFirstParam(function); each; each = LLVMGetNextParam(each))
        if (LLVMGetTypeKind(LLVMTypeOf(each)) == LLVMPointerTypeKind)
            return true;
    return false;
}

static bool may_stay_a_call(const HdPassRun *run, LLVMValueRef callee)
{
    return !takes_pointer(callee) && !spend_on(callee, run->options[OPTION_SIZE]);
}

static bool limit_calls_in(const HdPassRun *run, LLVMValueRef function)
{
    bool changed = false;
    HD_EACH_BLOCK (block, function) {
        HD_EACH_INSTRUCTION (call, block) {
            LLVMValueRef target = hd_ir_defined_callee(call);
            if (target && may_stay_a_call(run, target)) {
                hd_ir_add_attribute(call, LLVMAttributeFunctionIndex, "noinline", 0);
                changed = true;
            }
        }
    }
    return changed;
}

static bool limit_inlining(HdPassRun *run, LLVMValueRef function)
{
    HdMap callees = {0};
    bool changed = false;
    HD_EACH_BLOCK (block, function) {
        HD_EACH_INSTRUCTION (call, block) {
            LLVMValueRef target = hd_ir_defined_callee(call);
            if (!target)
                continue;
            Callee *callee = hd_map_get(&callees, target);
            if (!callee) {
                callee = hd_new(run->arena, Callee);
                hd_map_put(run->arena, &callees, target, callee);
            }
            if (callee->calls++ == run->options[OPTION_COPIES]) {
                callee->is_limited = may_stay_a_call(run, target);
                if (!callee->is_limited &&
                    hd_ir_attribute(target, LLVMAttributeFunctionIndex, "alwaysinline"))
                    changed |= limit_calls_in(run, target);
            }
            if (callee->is_limited)
                hd_ir_add_attribute(call, LLVMAttributeFunctionIndex, "noinline", 0);
            changed |= callee->is_limited;
        }
    }
    return changed;
}

const HdPass hd_pass_limit_inlining = {
    .name = "limit-inlining",
    .summary = "stops inlining a large function after many copies",
    .options = options,
    .option_count = HD_COUNT(options),
    .run_function = limit_inlining,
};
