#include "ir/terms.h"

#include "ir/build.h"
#include "ir/range.h"

static bool add_term(HdTerms *sum, HdMultiple term)
{
    if (sum->count == HD_MOST_TERMS)
        return false;
    HdMultiple *terms = sum->multiples;
    size_t at = sum->count++;
    for (; at && (uintptr_t)terms[at - 1].value > (uintptr_t)term.value; at--)
        terms[at] = terms[at - 1];
    terms[at] = term;
    return true;
}

bool hd_terms_add(HdTerms *sum, LLVMValueRef value, uint64_t factor)
{
    int64_t number;
    if (sum->steps++ >= HD_MOST_TERM_STEPS || !hd_range_bits(LLVMTypeOf(value)))
        return false;
    if (hd_ir_read_int(value, &number)) {
        sum->constant += factor * (uint64_t)number;
        return true;
    }
    LLVMOpcode opcode = LLVMGetInstructionOpcode(value);
    if (opcode == LLVMSExt)
        return hd_terms_add(sum, LLVMGetOperand(value, 0), factor);
    bool is_disjoint = opcode == LLVMOr && LLVMGetIsDisjoint(value);
    if (is_disjoint)
        opcode = LLVMAdd;
    if ((opcode != LLVMAdd && opcode != LLVMSub && opcode != LLVMMul && opcode != LLVMShl) ||
        !(is_disjoint || LLVMGetNSW(value)))
        return add_term(sum, (HdMultiple){value, factor});
    LLVMValueRef a = LLVMGetOperand(value, 0);
    LLVMValueRef b = LLVMGetOperand(value, 1);
    if (opcode == LLVMAdd || opcode == LLVMSub)
        return hd_terms_add(sum, a, factor) &&
               hd_terms_add(sum, b, opcode == LLVMAdd ? factor : -factor);
    if (hd_ir_read_int(b, &number))
        return hd_terms_add(
            sum, a, opcode == LLVMMul ? factor * (uint64_t)number : factor << (number & 63));
    if (opcode == LLVMMul && hd_ir_read_int(a, &number))
        return hd_terms_add(sum, b, factor * (uint64_t)number);
    return add_term(sum, (HdMultiple){value, factor});
}
