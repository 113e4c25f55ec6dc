/* The part of the memory pass for addresses that are consecutive in runs, as in soa arrays. */
#ifndef HD_PASSES_MEMORY_RUNS_H
#define HD_PASSES_MEMORY_RUNS_H

#include "ir/access.h"
#include "ir/shape.h"

/* Builds vector accesses in place of a gather or scatter. NULL if the address has no such runs. */
LLVMValueRef hd_access_runs(LLVMBuilderRef builder, HdShapes *shapes, const HdAccess *access,
                            const HdShape *address);

/* The marks on branches that test whether runs are aligned. They are likely to be. */
void hd_runs_mark_test(LLVMValueRef branch, bool is_test);
bool hd_runs_is_test(LLVMValueRef branch);

#endif
