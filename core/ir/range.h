/* The values that each integer of a function can take. Every fact is about the lanes that are not
 * poison. It is a snapshot: nothing is known of a newer instruction. */
#ifndef HD_IR_RANGE_H
#define HD_IR_RANGE_H

#include "ir/cfg.h"

typedef struct HdRange {
    int64_t least, most; /* of the value read as signed */
    unsigned zeros;      /* low bits that are always 0 */
} HdRange;

typedef struct HdRanges HdRanges;

/* The width of an integer of up to 64 bits, or of those in a vector; 0 for any other type. */
unsigned hd_range_bits(LLVMTypeRef type);
/* The low `bits` of a value, read as signed. */
int64_t hd_sign_extend(uint64_t value, unsigned bits);

HdRanges *hd_ranges_analyse(HdArena *arena, const HdCfg *cfg);
/* The same for a set of instructions; NULL stands for all. */
HdRanges *hd_ranges_analyse_some(HdArena *arena, const HdCfg *cfg, const HdMap *wanted);

/* hd_range_bits must know the value's type. */
HdRange hd_range(const HdRanges *ranges, LLVMValueRef value);
/* Whether an add, sub, mul, shl or trunc to fewer than 64 bits gives the true result, by its flags
 * or by the ranges of its operands. */
bool hd_range_never_wraps(const HdRanges *ranges, LLVMValueRef instruction, bool is_signed);

#endif
