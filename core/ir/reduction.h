/* LLVM's vector reductions, read into one form. */
#ifndef HD_IR_REDUCTION_H
#define HD_IR_REDUCTION_H

#include "ir/build.h"

typedef struct HdReduction {
    const char *name; /* of the intrinsic, without its types */
    LLVMOpcode opcode;
    const char *intrinsic; /* combines two values where no opcode does */
    LLVMFastMathFlags fast_math;
    LLVMValueRef start, vector; /* `start` may be NULL */
    bool is_ordered;            /* the lanes must be combined from first to last */
} HdReduction;

/* False for any other instruction. */
bool hd_reduction_read(LLVMValueRef instruction, HdReduction *reduction);
/* One step, on two scalars or two vectors. */
LLVMValueRef hd_reduction_combine(LLVMBuilderRef builder, const HdReduction *reduction,
                                  LLVMValueRef a, LLVMValueRef b);
/* Gives a value the reduction's fast-math flags. */
LLVMValueRef hd_reduction_flag(const HdReduction *reduction, LLVMValueRef value);

#endif
