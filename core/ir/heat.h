/* A guess, from trip counts and the call graph, at where a module spends its time.
 *
 * A heat is the share of an export's time that one instruction takes, summed over the exports. So
 * the code with a heat of at least 1/n comes to no more than n instructions for each export: these
 * are "the n hottest". */
#ifndef HD_IR_HEAT_H
#define HD_IR_HEAT_H

#include "ir/cfg.h"

/* Start it as `{.arena = arena}`. The first question makes the estimate, which is a snapshot. */
typedef struct HdHeat {
    HdArena *arena;
    HdMap functions;
    HdMap runs; /* a block -> how often it runs in one call of its function */
} HdHeat;

/* Whether a block is among the `hottest` instructions. */
bool hd_block_is_hot(HdHeat *heat, LLVMBasicBlockRef block, int64_t hottest);
/* The same for the mean of a function's own instructions. */
bool hd_function_is_hot(HdHeat *heat, LLVMValueRef function, int64_t hottest);

#endif
