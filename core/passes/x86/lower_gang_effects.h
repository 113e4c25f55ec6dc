/* The part of lower-gang for the operations that have effects. */
#ifndef HD_PASSES_X86_LOWER_GANG_EFFECTS_H
#define HD_PASSES_X86_LOWER_GANG_EFFECTS_H

#include "passes/pass.h"

/* As a pass's `rewrite`, for a call. */
LLVMValueRef hd_lower_gang_effect(HdPassRun *run, LLVMValueRef call);

#endif
