/* The part of lower-gang that rounds to whole numbers on x86 without SSE4.1. */
#ifndef HD_PASSES_X86_LOWER_ROUNDING_H
#define HD_PASSES_X86_LOWER_ROUNDING_H

#include "passes/pass.h"

/* As a pass's `rewrite`, for a call. */
LLVMValueRef hd_lower_rounding(HdPassRun *run, LLVMValueRef call);

#endif
