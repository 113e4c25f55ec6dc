/* Bounds on floating-point values, from which core/ir/range.h bounds their conversions. */
#ifndef HD_IR_REAL_RANGE_H
#define HD_IR_REAL_RANGE_H

#include "ir/range.h"

/* Whether no lane is NaN and all are within 2^62 of zero; if so, gives their range once truncated.
 */
bool hd_truncated_range(const HdRanges *ranges, LLVMValueRef real, HdRange *range);

#endif
