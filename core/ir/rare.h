/* Copies of code that seldom run: the tail of a foreach, and the masked body of a function that is
 * nearly always called with every lane on. Unrolling them costs much compile time for nothing. */
#ifndef HD_IR_RARE_H
#define HD_IR_RARE_H

#include "ir/cfg.h"

/* Each copy is the blocks that its first dominates. */
typedef struct HdTwins {
    const HdBlock *rare, *common;
    bool are_exclusive; /* no call of the function runs both */
} HdTwins;

/* Marks the rare copy's calls and masked accesses, and forbids the unrolling of its loops, unless
 * that would keep the common copy's arrays out of registers. Moves the builder, and changes no
 * branch. */
void hd_ir_mark_rare(HdArena *arena, LLVMBuilderRef builder, const HdCfg *cfg, HdTwins twins);
bool hd_ir_is_rare_call(LLVMValueRef call);

#endif
