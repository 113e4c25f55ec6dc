/* Picks each lane from anywhere in a vector, with x86's permute instructions. */
#ifndef HD_PASSES_MEMORY_PERMUTE_H
#define HD_PASSES_MEMORY_PERMUTE_H

#include "passes/pass.h"

enum { HD_NO_PERMUTE = 1 << 20 };

/* How many permutes pick `lanes` elements of `bits` bits among `entries`; or HD_NO_PERMUTE. */
unsigned hd_permute_count(const HdTarget *target, unsigned bits, unsigned entries, unsigned lanes);
/* source[from[lane]], for which there must be a count. No index may be poison, and one that is out
 * of range picks anything. */
LLVMValueRef hd_permute(HdPassRun *run, LLVMValueRef source, LLVMValueRef from);

#endif
