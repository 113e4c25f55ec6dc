/* The part of lower-foreach that other passes use. */
#ifndef HD_PASSES_LOOPS_LOWER_FOREACH_H
#define HD_PASSES_LOOPS_LOWER_FOREACH_H

#include "passes/pass.h"

/* A masked loop of the shape in ir/gang.h. */
typedef struct HdForeachLoop {
    LLVMBasicBlockRef header, latch, exit;
    LLVMValueRef counter, next;
    HD_LIST(LLVMBasicBlockRef) blocks; /* the header, then all that the body's first dominates */
    HD_LIST(LLVMValueRef) masks;
} HdForeachLoop;

typedef HD_LIST(HdForeachLoop) HdForeachLoops;

/* No two of these share a block, so changing one leaves the others as they were found. */
HdForeachLoops hd_foreach_loops(HdArena *arena, LLVMValueRef function);

/* Replaces each marker with arithmetic that has the same meaning. */
void hd_lower_foreach_markers(HdPassRun *run, LLVMValueRef function);

#endif
