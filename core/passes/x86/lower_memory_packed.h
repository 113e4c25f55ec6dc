/* lower-memory: packed loads and stores by permutes, where x86 has no good instruction for them. */
#ifndef HD_PASSES_X86_LOWER_MEMORY_PACKED_H
#define HD_PASSES_X86_LOWER_MEMORY_PACKED_H

#include "ir/access.h"
#include "passes/pass.h"

/* Builds a permute and a masked access, or with SSSE3 four stores, with no branch. NULL if the
 * access does not suit that. */
LLVMValueRef hd_lower_packed_by_permute(HdPassRun *run, const HdAccess *access);
/* A packed store of one AVX-512 register, as a compress and a masked store. */
LLVMValueRef hd_lower_packed_by_compress(HdPassRun *run, const HdAccess *access);

#endif
