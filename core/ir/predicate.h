/* What the predicate of an integer comparison asks. */
#ifndef HD_IR_PREDICATE_H
#define HD_IR_PREDICATE_H

#include <llvm-c/Core.h>
#include <stdbool.h>

static inline LLVMIntPredicate hd_predicate_as_signed(LLVMIntPredicate predicate)
{
    bool is_unsigned = predicate >= LLVMIntUGT && predicate <= LLVMIntULE;
    return is_unsigned ? predicate + (LLVMIntSGT - LLVMIntUGT) : predicate;
}

static inline bool hd_predicate_is_less(LLVMIntPredicate predicate)
{
    return hd_predicate_as_signed(predicate) == LLVMIntSLT ||
           hd_predicate_as_signed(predicate) == LLVMIntSLE;
}

static inline bool hd_predicate_is_strict(LLVMIntPredicate predicate)
{
    return hd_predicate_as_signed(predicate) == LLVMIntSLT ||
           hd_predicate_as_signed(predicate) == LLVMIntSGT;
}

static inline bool hd_predicate_is_equality(LLVMIntPredicate predicate)
{
    return predicate == LLVMIntEQ || predicate == LLVMIntNE;
}

#endif
