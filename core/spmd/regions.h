/* Joins, regions and guards: what every form of control flow is built from. */
#ifndef HD_SPMD_REGIONS_H
#define HD_SPMD_REGIONS_H

#include "spmd/spmd.h"

/* What is emitted next must not run when no lane does. */
void hd_spmd_need_lanes(HdSpmd *spmd);
/* What is emitted next can tell whether code ran with no lane on, or depends on other lanes. */
void hd_spmd_observe_gang(HdSpmd *spmd);
/* The same, if what is emitted next is `unmasked`, and so runs for idle lanes too. */
void hd_spmd_observe_if_unmasked(HdSpmd *spmd);
/* For a store to the slot of a variable that was made at `depth`. One that ignores the mask
 * observes the gang, unless it is in a varying loop after which nothing reads the variable. */
void hd_spmd_observe_store(HdSpmd *spmd, LLVMValueRef slot, int depth, bool is_uniform);
/* Counts towards the cost that makes a branch round the current code worth taking. */
void hd_spmd_spend(HdSpmd *spmd, uint64_t cost);

/* Records an edge from the current block with that mask, and returns the block to branch to. */
LLVMBasicBlockRef hd_spmd_edge(HdSpmd *spmd, HdJoin *join, LLVMValueRef mask);
/* Goes to the join, if control reaches here at all. */
void hd_spmd_goto(HdSpmd *spmd, HdJoin *join);
/* Carries on where `condition` holds, and goes to the join with that mask where it does not. */
LLVMValueRef hd_spmd_goto_unless(HdSpmd *spmd, LLVMValueRef condition, HdJoin *join,
                                 LLVMValueRef mask);
/* Falls into the join and carries on from it, under `mask` or, if that is NULL, the edges' own. */
void hd_spmd_land(HdSpmd *spmd, HdJoin *join, LLVMValueRef mask);

/* The caller sets the region's kind and flags, and zeroes the rest. */
void hd_spmd_enter(HdSpmd *spmd, HdRegion *region);
/* Lands at the end of the innermost region, as hd_spmd_land does. */
void hd_spmd_leave(HdSpmd *spmd, LLVMValueRef mask);
/* Call it where the mask may just have become all off. */
void hd_spmd_guard(HdSpmd *spmd);

/* The innermost region of that kind, or NULL. */
HdRegion *hd_spmd_find_region(HdSpmd *spmd, HdRegionKind kind);
/* The lanes that a jump from here takes to that region. */
LLVMValueRef hd_spmd_jumping_lanes(HdSpmd *spmd, const HdRegion *target);
/* Sends the running lanes to the end of the innermost region of that kind. */
void hd_spmd_jump(HdSpmd *spmd, HdRegionKind kind);

LLVMValueRef hd_spmd_either(HdSpmd *spmd, LLVMValueRef mask, LLVMValueRef other);
/* The lanes of `mask` where `condition` does not hold. */
LLVMValueRef hd_spmd_except(HdSpmd *spmd, LLVMValueRef mask, LLVMValueRef condition);

#endif
