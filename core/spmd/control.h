/* Structured control flow. A condition or selector is a scalar if uniform and a vector if varying.
 * Begin a construct only where control reaches; the calls after that are safe anywhere. */
#ifndef HD_SPMD_CONTROL_H
#define HD_SPMD_CONTROL_H

#include "spmd/regions.h"

typedef struct HdIf {
    LLVMValueRef condition, outer_mask, then_mask;
    bool is_varying, is_coherent, has_else, lost_lanes;
    HdRegion arm;
    HdJoin otherwise, end;
} HdIf;

void hd_spmd_if(HdSpmd *spmd, HdIf *state, LLVMValueRef condition, bool is_coherent);
void hd_spmd_else(HdSpmd *spmd, HdIf *state); /* optional */
void hd_spmd_end_if(HdSpmd *spmd, HdIf *state);

/* One pass through the body of any kind of loop. */
void hd_spmd_begin_iteration(HdSpmd *spmd, HdRegion *region, HdJumps jumps, bool is_coherent);
void hd_spmd_end_iteration(HdSpmd *spmd);

typedef struct HdSpmdLoop {
    /* Set by the caller. */
    HdJumps jumps; /* of the body */
    bool has_varying_test, tests_last, is_coherent;
    bool has_entry; /* as in HdStmt */
    int unroll;     /* likewise */

    HdRegion region;
    LLVMBasicBlockRef top;
    LLVMValueRef top_mask; /* NULL if the loop never changes the mask */
    HdWork work_at_top;
    bool stops_when_idle;
} HdSpmdLoop;

/* The order is: begin, the loop's own variables, top, then test, iteration and step, and end. */
void hd_spmd_begin_loop(HdSpmd *spmd, HdSpmdLoop *loop);
void hd_spmd_loop_top(HdSpmd *spmd, HdSpmdLoop *loop);
void hd_spmd_loop_test(HdSpmd *spmd, HdSpmdLoop *loop, LLVMValueRef condition);
void hd_spmd_end_loop(HdSpmd *spmd, HdSpmdLoop *loop);

typedef struct HdSwitch {
    /* Set by the caller. */
    LLVMValueRef selector;
    HD_LIST(LLVMValueRef) labels; /* scalar constants in source order; NULL is the default */
    HdJumps jumps;

    HdRegion region, arm;
    HdJoin *cases;
    size_t reached;
} HdSwitch;

void hd_spmd_begin_switch(HdSpmd *spmd, HdSwitch *state);
void hd_spmd_next_case(HdSpmd *spmd, HdSwitch *state);
void hd_spmd_end_switch(HdSpmd *spmd, HdSwitch *state);

void hd_spmd_begin_unmasked(HdSpmd *spmd, HdRegion *region);
void hd_spmd_end_unmasked(HdSpmd *spmd);

/* Where a goto lands, before or after it. A zeroed one has no edges yet. */
typedef struct HdLabel {
    LLVMValueRef mask; /* a phi, in the label's block */
} HdLabel;

/* Leaves this many unmasked regions on the way, and no other region that parks lanes. */
void hd_spmd_goto_label(HdSpmd *spmd, HdLabel *label, unsigned unmasked_left);
void hd_spmd_place_label(HdSpmd *spmd, HdLabel *label);
/* Goes on where control does not reach, so that a construct with a label inside can begin. */
void hd_spmd_resume_unreached(HdSpmd *spmd);

#endif
