/* The part of lower-foreach that other passes use. */
#ifndef HD_PASSES_LOWER_FOREACH_H
#define HD_PASSES_LOWER_FOREACH_H

#include "passes/pass.h"

/* Replaces each marker with arithmetic that has the same meaning. */
void hd_lower_foreach_markers(HdPassRun *run, LLVMValueRef function);

#endif
