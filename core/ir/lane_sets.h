/* Which masks lie inside which, and in which lanes each vector of a function is ever read.
 *
 * The masks form a tree: a mask's lanes are among those of its parent, whose definition dominates
 * its own. It is a snapshot, so ask nothing about a newer instruction. */
#ifndef HD_IR_LANE_SETS_H
#define HD_IR_LANE_SETS_H

#include "ir/cfg.h"
#include "ir/elementwise.h"

/* The lanes that a mask has on. NULL is the empty set. */
typedef struct HdLaneSet {
    LLVMValueRef mask;    /* NULL for the set of all lanes */
    const HdBlock *block; /* NULL for a constant or a parameter */
    const struct HdLaneSet *parent;
    unsigned depth;
} HdLaneSet;

typedef struct HdLaneSets {
    HdArena *arena;
    const HdCfg *cfg;
    HdIntrinsicCache intrinsics;
    HdLaneSet all;
    HdMap by_mask;
    HdMap read;                /* a vector -> the set in which it is read */
    const HdLaneSet **running; /* by the index of a block */
} HdLaneSets;

HdLaneSets *hd_lane_sets_analyse(HdArena *arena, const HdCfg *cfg);

const HdLaneSet *hd_lanes_of(HdLaneSets *sets, LLVMValueRef mask);
bool hd_lanes_within(const HdLaneSet *inner, const HdLaneSet *outer);
/* Whether the first set lies where a condition of the second is false, as an `else` does. */
bool hd_lanes_apart(const HdLaneSet *later, const HdLaneSet *earlier);
/* Whether a set is the same before a block starts as after its phis. */
bool hd_lanes_precede(const HdLaneSet *set, const HdBlock *block);
/* The lanes at the end of `from` that become those of `set` in `to`, or more. */
const HdLaneSet *hd_lanes_before_edge(HdLaneSets *sets, const HdLaneSet *set, const HdBlock *from,
                                      const HdBlock *to);

/* A set that is sure to have a lane in a block, or on an edge, because a branch has tested it. */
const HdLaneSet *hd_lanes_running(const HdLaneSets *sets, const HdBlock *block);
const HdLaneSet *hd_lanes_running_on_edge(HdLaneSets *sets, const HdBlock *from, const HdBlock *to);

/* Must come before the two queries below. */
void hd_lanes_find_reads(HdLaneSets *sets);
/* Outside these lanes, the value may be anything, even poison, and the function does the same. */
const HdLaneSet *hd_lanes_read(const HdLaneSets *sets, LLVMValueRef instruction);
/* The same for one use of a vector. */
const HdLaneSet *hd_lanes_read_by(HdLaneSets *sets, LLVMValueRef user, unsigned operand);

/* The mask of which a condition is hd_gang_any; NULL if it is something else. */
LLVMValueRef hd_mask_tested_by(LLVMValueRef condition);
/* Whether an instruction is an integer division or remainder that some operands would make trap. */
bool hd_division_may_trap(LLVMValueRef instruction);
/* The same for its divisor alone. */
bool hd_divisor_may_trap(LLVMValueRef divisor);
/* The mask outside which such a division is by one; NULL if there is none. */
LLVMValueRef hd_division_mask(LLVMValueRef division);

#endif
