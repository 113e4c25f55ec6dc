/* The emit context: the state of one function while its gang IR is built.
 *
 * The function mask holds the lanes that entered. The internal mask holds those of them that are
 * running now; it is an SSA value, so "all on" is simply the constant, and needs no masking.
 *
 * Code may be reached with no lane running, because a branch round cheap code costs more than the
 * code. Whatever must not happen then calls hd_spmd_need_lanes, which keeps that branch. */
#ifndef HD_SPMD_SPMD_H
#define HD_SPMD_SPMD_H

#include "base/map.h"
#include "spmd/module.h"

/* Where control flow meets. A zeroed one has no edges yet. */
typedef struct HdJoin {
    LLVMBasicBlockRef block;
    HD_LIST(LLVMBasicBlockRef) from;
    HD_LIST(LLVMValueRef) masks;
} HdJoin;

/* How much has been emitted in a region. */
typedef struct HdWork {
    uint64_t cost;         /* roughly, in vector instructions */
    uint64_t needs;        /* operations that need a running lane */
    uint64_t observations; /* see hd_spmd_observe_gang; only the outermost region counts them */
} HdWork;

/* A branch to the end of a region, taken when no lane is running. */
typedef struct HdGuard {
    LLVMValueRef branch;
    HdWork before;
} HdGuard;

typedef enum HdRegionKind {
    HD_REGION_FUNCTION,  /* return goes to its end */
    HD_REGION_BREAKABLE, /* a loop or a switch: break does */
    HD_REGION_ITERATION, /* a loop's body: continue does */
    HD_REGION_MASKED,    /* any other code under a mask of its own */
    HD_REGION_UNMASKED,
} HdRegionKind;

typedef struct HdRegion {
    HdRegionKind kind;
    /* Lanes can be off inside it and run again after it, so no jump may pass over its end. */
    bool parks_lanes;
    bool is_loop;
    bool is_coherent; /* keeps its guards, however cheap the code behind them */

    struct HdRegion *outer;
    LLVMValueRef outer_mask;
    HdJoin end;
    LLVMValueRef arrived; /* NULL, or a slot of the lanes that wait at the end */
    bool lost_lanes;      /* some may have jumped to a region further out */
    HdWork work;
    HD_LIST(HdGuard) guards;
    HD_LIST(LLVMValueRef) overrun; /* slots that an iteration with no lane on would change */
} HdRegion;

typedef struct HdSpmd {
    HdSpmdModule *module;
    LLVMValueRef function;
    LLVMBuilderRef builder;
    LLVMBuilderRef entry;  /* adds to the first block, which holds the slots */
    LLVMMetadataRef scope; /* NULL in a library function, which takes its caller's position */
    HdLoc loc;
    LLVMValueRef shown_mask; /* NULL, or the slot where a debugger finds the mask */

    LLVMValueRef function_mask;
    LLVMValueRef mask; /* NULL where control cannot reach */
    HdRegion outermost, *region;
    int depth; /* enclosing regions that park lanes */

    HdMap overrun; /* those of the loops that have ended, so that a load observes the gang */

    LLVMValueRef task_group; /* NULL, or the slot of the task system's handle */

    LLVMFastMathFlags liberties; /* what its floating-point arithmetic allows */
    bool is_deterministic;       /* shifts and conversions have a result for every operand */
} HdSpmd;

/* Starts the body of an LLVM function, which has no position until hd_spmd_locate gives one. */
void hd_spmd_begin(HdSpmd *spmd, HdSpmdModule *module, LLVMValueRef function,
                   const HdFunction *source);
/* Call it once every block has its terminator. */
void hd_spmd_end(HdSpmd *spmd);

void hd_spmd_locate(HdSpmd *spmd, HdLoc loc);
LLVMValueRef hd_spmd_slot(HdSpmd *spmd, LLVMTypeRef type);
/* A scalar in every lane; a vector as it is. */
LLVMValueRef hd_spmd_broadcast(HdSpmd *spmd, LLVMValueRef value);

#endif
