/* How often a loop runs. */
#ifndef HD_IR_TRIPS_H
#define HD_IR_TRIPS_H

#include "ir/loop.h"

/* About how often, if a counter that steps between constants ends it in its latch or its header; or
 * else 0. */
int64_t hd_loop_trips(const HdCfg *cfg, const HdLoop *loop);

/* A loop whose counter steps through a local array cannot run for longer than the array lasts. */
typedef struct HdTripBound {
    int64_t trips; /* 0 if no array bounds it */
    LLVMValueRef counter;
    int64_t last; /* the counter's value in the last of those trips */
} HdTripBound;

/* It finds none for a loop of more than `largest` instructions, or one not left from its latch. */
HdTripBound hd_loop_bound(HdArena *arena, const HdCfg *cfg, const HdLoop *loop, int64_t largest);

#endif
