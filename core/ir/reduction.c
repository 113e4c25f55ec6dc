#include "ir/reduction.h"

static const HdReduction reductions[] = {
    {"llvm.vector.reduce.fadd", .opcode = LLVMFAdd},
    {"llvm.vector.reduce.add", .opcode = LLVMAdd},
    {"llvm.vector.reduce.or", .opcode = LLVMOr},
    {"llvm.vector.reduce.and", .opcode = LLVMAnd},
    {"llvm.vector.reduce.xor", .opcode = LLVMXor},
    {"llvm.vector.reduce.mul", .opcode = LLVMMul},
    {"llvm.vector.reduce.fmul", .opcode = LLVMFMul},
    {"llvm.vector.reduce.smax", .intrinsic = "llvm.smax"},
    {"llvm.vector.reduce.smin", .intrinsic = "llvm.smin"},
    {"llvm.vector.reduce.umax", .intrinsic = "llvm.umax"},
    {"llvm.vector.reduce.umin", .intrinsic = "llvm.umin"},
    {"llvm.vector.reduce.fmax", .intrinsic = "llvm.maxnum"},
    {"llvm.vector.reduce.fmin", .intrinsic = "llvm.minnum"},
    {"llvm.vector.reduce.fmaximum", .intrinsic = "llvm.maximum"},
    {"llvm.vector.reduce.fminimum", .intrinsic = "llvm.minimum"},
};

bool hd_reduction_read(LLVMValueRef instruction, HdReduction *reduction)
{
    for (size_t i = 0; LLVMIsAIntrinsicInst(instruction) && i < HD_COUNT(reductions); i++) {
        if (!hd_ir_calls_intrinsic(instruction, reductions[i].name))
            continue;
        bool has_start = LLVMGetNumArgOperands(instruction) == 2;
        *reduction = reductions[i];
        if (LLVMCanValueUseFastMathFlags(instruction))
            reduction->fast_math = LLVMGetFastMathFlags(instruction);
        reduction->start = has_start ? LLVMGetOperand(instruction, 0) : NULL;
        reduction->vector = LLVMGetOperand(instruction, has_start);
        reduction->is_ordered = has_start && !(reduction->fast_math & LLVMFastMathAllowReassoc);
        return true;
    }
    return false;
}

LLVMValueRef hd_reduction_flag(const HdReduction *reduction, LLVMValueRef value)
{
    if (reduction->fast_math && !LLVMIsConstant(value))
        LLVMSetFastMathFlags(value, reduction->fast_math);
    return value;
}

LLVMValueRef hd_reduction_combine(LLVMBuilderRef builder, const HdReduction *reduction,
                                  LLVMValueRef a, LLVMValueRef b)
{
    if (!reduction->intrinsic)
        return hd_reduction_flag(reduction, LLVMBuildBinOp(builder, reduction->opcode, a, b, ""));
    return hd_reduction_flag(reduction, hd_ir_simple_intrinsic(builder, reduction->intrinsic,
                                                               (LLVMValueRef[]){a, b}, 2));
}
