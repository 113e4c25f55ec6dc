/* What each trip of a loop adds to an integer or an address. */
#ifndef HD_IR_LOOP_STEP_H
#define HD_IR_LOOP_STEP_H

#include <llvm-c/Target.h>

#include "ir/lane_sets.h"
#include "ir/loop.h"

typedef struct HdStepQuery {
    LLVMTargetDataRef layout;
    const HdSimpleLoop *loop;
    /* With these, only the lanes that make another trip count. */
    HdLaneSets *sets;
    const HdLaneSet *going_on;
    bool overlooks_wrapping; /* the answer is then only a guess */
} HdStepQuery;

/* The step, in bytes for an address, if it is one constant in every lane and trip; or else 0. */
uint64_t hd_loop_step(const HdStepQuery *query, LLVMValueRef value);

#endif
