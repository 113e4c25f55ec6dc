/* Which operands must stay constant. Switch cases and shuffle masks are not operands at all. */

#include "base/text.h"
#include "passes/general/preselect.h"

/* Many intrinsics need a constant without saying immarg, so those that are neither listed here nor
 * plain arithmetic keep theirs. The first prefix that matches counts. */
static const struct {
    const char *prefix;
    HdOperandRole role;
} callees[] = {
    {"__nvvm_reflect", HD_OPERAND_FIXED},     {"heddle.", HD_OPERAND_FIXED},
    {"llvm.experimental.", HD_OPERAND_FIXED}, {"llvm.nvvm.reflect", HD_OPERAND_FIXED},
    {"llvm.objectsize.", HD_OPERAND_FIXED},   {"llvm.threadlocal.", HD_OPERAND_FIXED},
    {"llvm.fsh", HD_OPERAND_LITERAL},         {"llvm.mem", HD_OPERAND_LITERAL},
    {"llvm.pow", HD_OPERAND_LITERAL},         {"llvm.prefetch.", HD_OPERAND_LITERAL},
    {"llvm.masked.", HD_OPERAND_FREE},        {"llvm.x86.avx", HD_OPERAND_FREE},
    {"llvm.x86.ss", HD_OPERAND_FREE},
};

static HdOperandRole argument_role(LLVMValueRef call, unsigned index)
{
    LLVMValueRef callee = LLVMGetCalledValue(call);
    /* The callee and operand bundles follow the arguments. Assembly may ask for immediates. */
    if (index >= LLVMGetNumArgOperands(call) || LLVMIsAInlineAsm(callee))
        return HD_OPERAND_FIXED;
    if (!LLVMIsAFunction(callee))
        return HD_OPERAND_FREE;
    if (hd_ir_attribute(callee, index + 1, "immarg"))
        return HD_OPERAND_FIXED;
    size_t length;
    const char *name = LLVMGetValueName2(callee, &length);
    for (size_t i = 0; length && i < HD_COUNT(callees); i++)
        if (hd_starts_with(name, callees[i].prefix))
            return callees[i].role;
    bool takes_values = !LLVMGetIntrinsicID(callee) ||
                        hd_ir_attribute(callee, LLVMAttributeFunctionIndex, "speculatable");
    return takes_values ? HD_OPERAND_FREE : HD_OPERAND_FIXED;
}

HdOperandRole hd_operand_role(LLVMValueRef instruction, unsigned index)
{
    switch (LLVMGetInstructionOpcode(instruction)) {
    case LLVMCall:
    case LLVMInvoke:
    case LLVMCallBr:
        return argument_role(instruction, index);
    case LLVMAlloca:
    case LLVMLandingPad:
    case LLVMCatchPad:
    case LLVMCleanupPad:
        return HD_OPERAND_FIXED;
    /* These two are what an earlier run left. */
    case LLVMLoad:
        return hd_pool_is_load(instruction) ? HD_OPERAND_FIXED : HD_OPERAND_FREE;
    case LLVMBitCast: {
        LLVMValueRef operand = LLVMGetOperand(instruction, 0);
        bool is_copy = LLVMTypeOf(operand) == LLVMTypeOf(instruction) &&
                       (LLVMIsAGlobalValue(operand) || LLVMIsAConstantInt(operand));
        return is_copy ? HD_OPERAND_FIXED : HD_OPERAND_FREE;
    }
    case LLVMGetElementPtr:
        return HD_OPERAND_LITERAL;
    case LLVMUDiv:
    case LLVMSDiv:
    case LLVMURem:
    case LLVMSRem:
    case LLVMFDiv:
    case LLVMFRem:
    case LLVMShl:
    case LLVMLShr:
    case LLVMAShr:
    case LLVMExtractElement:
        return index == 1 ? HD_OPERAND_LITERAL : HD_OPERAND_FREE;
    case LLVMInsertElement:
        return index == 2 ? HD_OPERAND_LITERAL : HD_OPERAND_FREE;
    default:
        return HD_OPERAND_FREE;
    }
}
