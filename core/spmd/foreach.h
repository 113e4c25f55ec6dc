/* Loops that choose their own lanes. Put an iteration (spmd/control.h) between begin and end. */
#ifndef HD_SPMD_FOREACH_H
#define HD_SPMD_FOREACH_H

#include "spmd/regions.h"

typedef struct HdRange {
    LLVMValueRef start, end; /* set by the caller */
    LLVMValueRef index;      /* each lane's position, once the loop has begun */

    LLVMValueRef counter;
    unsigned span; /* how much of this dimension one gang covers */
    HdJoin exit;
} HdRange;

typedef struct HdForeach {
    /* Set by the caller; the outermost range comes first. */
    HdRange *ranges;
    size_t count;
    bool is_tiled;
    int unroll; /* as in HdStmt, for the innermost range */

    HdRegion region;
    uint64_t observations; /* the function's, when the body began */
} HdForeach;

void hd_spmd_begin_foreach(HdSpmd *spmd, HdForeach *loop);
void hd_spmd_end_foreach(HdSpmd *spmd, HdForeach *loop);

/* Runs the running lanes one group at a time. */
typedef struct HdLaneGroups {
    HdRegion region;
    LLVMValueRef waiting, rest, has_more;
} HdLaneGroups;

/* A group is the lanes with equal `values`, and the result is their value. With NULL, a group is
 * one lane, and the result is its index as an i32. */
LLVMValueRef hd_spmd_begin_groups(HdSpmd *spmd, HdLaneGroups *groups, LLVMValueRef values);
void hd_spmd_end_groups(HdSpmd *spmd, HdLaneGroups *groups);

#endif
