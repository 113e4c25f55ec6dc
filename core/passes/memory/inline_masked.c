/* Marks functions with masked memory accesses as alwaysinline. LLVM's inliner does not know what
 * they gain: inlined, a store through a reference often becomes a blend of registers, and a gather
 * a plain load. Only leaves are marked, so that the growth has a bound.
 *
 * Run it after LLVM's inliner, and follow it with always-inline. With `defer`, calls in functions
 * that take a mask wait for a second run, after version-all-on, which leaves the rare ones alone.
 */

#include "ir/access.h"
#include "ir/gang.h"
#include "ir/rare.h"
#include "passes/pass.h"

enum { OPTION_BUDGET, OPTION_DEFER };

static const HdPassOption options[] = {
    [OPTION_BUDGET] = {"budget", 2000, 0, INT32_MAX,
                       "the most instructions that all the copies of one function may have"},
    [OPTION_DEFER] = {"defer", 0, 0, 1, "leave calls in masked functions to a second run"},
};

static const char deferred_key[] = "heddle-deferred";

static bool is_leaf_with_masked_access(LLVMValueRef function)
{
    bool has_access = false;
    HD_EACH_BLOCK (block, function) {
        HD_EACH_INSTRUCTION (instruction, block) {
            if (!LLVMIsACallInst(instruction))
                continue;
            if (hd_ir_defined_callee(instruction))
                return false;
            HdAccess access;
            has_access |= hd_access_read(instruction, &access);
        }
    }
    return has_access;
}

static void defer_calls(LLVMValueRef function)
{
    HD_EACH_USE (use, function) {
        LLVMValueRef call = LLVMGetUser(use);
        if (hd_ir_defined_callee(call) != function)
            continue;
        LLVMValueRef mask =
            hd_gang_mask_parameter(LLVMGetBasicBlockParent(LLVMGetInstructionParent(call)));
        if (!mask || !LLVMGetFirstUse(mask))
            continue;
        hd_ir_add_attribute(call, LLVMAttributeFunctionIndex, "noinline", 0);
        hd_ir_tag_call(call, deferred_key);
    }
}

static bool release_calls(LLVMValueRef function)
{
    unsigned noinline = hd_ir_attribute_kind("noinline");
    bool changed = false;
    HD_EACH_USE (use, function) {
        LLVMValueRef call = LLVMGetUser(use);
        if (hd_ir_defined_callee(call) != function || !hd_ir_has_tag(call, deferred_key) ||
            hd_ir_is_rare_call(call))
            continue;
        changed = true;
        LLVMRemoveCallSiteEnumAttribute(call, LLVMAttributeFunctionIndex, noinline);
    }
    return changed;
}

static bool inline_masked(HdPassRun *run, LLVMValueRef function)
{
    if (hd_ir_attribute(function, LLVMAttributeFunctionIndex, "alwaysinline"))
        return !run->options[OPTION_DEFER] && release_calls(function);
    int64_t uses = 0;
    HD_EACH_USE (use, function)
        uses++;
    if (!uses || hd_ir_attribute(function, LLVMAttributeFunctionIndex, "noinline") ||
        uses * hd_ir_instruction_count(function) > run->options[OPTION_BUDGET] ||
        !is_leaf_with_masked_access(function))
        return false;
    hd_ir_add_attribute(function, LLVMAttributeFunctionIndex, "alwaysinline", 0);
    if (run->options[OPTION_DEFER])
        defer_calls(function);
    return true;
}

const HdPass hd_pass_inline_masked = {
    .name = "inline-masked",
    .summary = "marks small functions with masked accesses for inlining",
    .options = options,
    .option_count = HD_COUNT(options),
    .run_function = inline_masked,
};
