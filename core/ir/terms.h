/* An integer, sign-extended to 64 bits, as multiples of a few values plus a constant. */
#ifndef HD_IR_TERMS_H
#define HD_IR_TERMS_H

#include <llvm-c/Core.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { HD_MOST_TERMS = 8, HD_MOST_TERM_STEPS = 48 };

typedef struct HdMultiple {
    LLVMValueRef value; /* sign-extended */
    uint64_t factor;
} HdMultiple;

/* Starts as zeros. Two with the same bytes in `multiples` differ only by their constants. */
typedef struct HdTerms {
    HdMultiple multiples[HD_MOST_TERMS]; /* in order of the values' addresses */
    size_t count;
    uint64_t constant;
    int steps; /* bounds the recursion */
} HdTerms;

/* Adds `value * factor`, looking through arithmetic that cannot wrap. False if that is too much. */
bool hd_terms_add(HdTerms *terms, LLVMValueRef value, uint64_t factor);

#endif
