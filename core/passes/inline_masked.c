/* Marks functions with masked memory accesses as alwaysinline. LLVM's inliner does not know what
 * they gain: inlined, a store through a reference often becomes a blend of registers, and a gather
 * a plain load. Only leaves are marked, so that the growth has a bound.
 *
 * Run it after LLVM's inliner, and follow it with always-inline. */
#include "ir/access.h"
#include "passes/pass.h"

enum { OPTION_BUDGET };

static const HdPassOption options[] = {
    [OPTION_BUDGET] = {"budget", 2000, 0, INT32_MAX,
                       "the most instructions that all the copies of one function may have"},
};

static bool is_leaf_with_masked_access(LLVMValueRef function)
{
    bool has_access = false;
    HD_EACH_BLOCK (block, function) {
        HD_EACH_INSTRUCTION (instruction, block) {
            if (!LLVMIsACallInst(instruction))
                continue;
            LLVMValueRef callee = LLVMIsAFunction(LLVMGetCalledValue(instruction));
            if (callee && !LLVMIsDeclaration(callee))
                return false;
            HdAccess access;
            has_access |= hd_access_read(instruction, &access);
        }
    }
    return has_access;
}

static bool inline_masked(HdPassRun *run, LLVMValueRef function)
{
    int64_t uses = 0;
    HD_EACH_USE (use, function)
        uses++;
    if (!uses || hd_ir_attribute(function, LLVMAttributeFunctionIndex, "noinline") ||
        hd_ir_attribute(function, LLVMAttributeFunctionIndex, "alwaysinline") ||
        uses * hd_ir_instruction_count(function) > run->options[OPTION_BUDGET] ||
        !is_leaf_with_masked_access(function))
        return false;
    hd_ir_add_attribute(function, LLVMAttributeFunctionIndex, "alwaysinline", 0);
    return true;
}

const HdPass hd_pass_inline_masked = {
    .name = "inline-masked",
    .summary = "marks small functions with masked accesses for inlining",
    .options = options,
    .option_count = HD_COUNT(options),
    .run_function = inline_masked,
};
