/* Structured control flow. A condition or selector is a scalar if uniform and a vector if varying.
 * Begin a construct only where control reaches; the calls after that are safe anywhere. */
#ifndef HD_SPMD_CONTROL_H
#define HD_SPMD_CONTROL_H

#include "spmd/regions.h"

/* Whether code has a kind of jump, and whether only some of its lanes may take it. */
typedef enum HdJump { HD_JUMP_NEVER, HD_JUMP_TOGETHER, HD_JUMP_APART } HdJump;

typedef struct HdJumps {
    HdJump breaks, continues, returns;
} HdJumps;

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
    int unroll; /* as in HdStmt */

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

#endif
