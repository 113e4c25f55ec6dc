/* Loops with one way in and one way round, and second copies of their code. */
#ifndef HD_IR_LOOP_H
#define HD_IR_LOOP_H

#include "ir/access.h"

typedef HD_LIST(LLVMBasicBlockRef) HdBlockRefs;

typedef struct HdSimpleLoop {
    const HdCfg *cfg;
    const HdLoop *loop;
    HdBlockRefs blocks; /* the header first; a block follows its dominators */
    LLVMBasicBlockRef before, header, latch;
    LLVMBasicBlockRef last, after; /* the one edge that leaves it */
    int64_t size;                  /* in instructions */
} HdSimpleLoop;

/* False for a loop of another form, or of more than `largest` instructions. */
bool hd_loop_read(HdArena *arena, const HdCfg *cfg, const HdLoop *loop, int64_t largest,
                  HdSimpleLoop *simple);
bool hd_loop_defines(const HdSimpleLoop *loop, LLVMValueRef value);

/* The addition that gives a phi of the loop's header its next value, or NULL. */
LLVMValueRef hd_loop_increment(const HdCfg *cfg, const HdLoop *loop, LLVMValueRef phi);
/* Whether each iteration takes the next gang's worth of work, and no mask is carried round. */
bool hd_loop_has_full_gangs(const HdCfg *cfg, const HdLoop *loop, unsigned lanes);
HdAccesses hd_loop_accesses(HdArena *arena, const HdSimpleLoop *loop);

/* Sends each value of `blocks` that is used elsewhere through a phi in `exit`, which is empty and
 * whose one predecessor is `last`. Every way from the blocks to such a use passes that edge. */
void hd_ir_close_values(HdArena *arena, LLVMBuilderRef builder, HdBlockRefs blocks,
                        LLVMBasicBlockRef last, LLVMBasicBlockRef exit);
/* Then this adds a copy of the blocks that ends in the same `exit`. The caller leads into it. */
void hd_ir_copy_closed(HdArena *arena, LLVMBuilderRef builder, HdMap *copies, HdBlockRefs blocks,
                       LLVMBasicBlockRef last, LLVMBasicBlockRef exit);
/* Gives the loop's `before` and `after` new blocks of their own, and closes its values. */
void hd_loop_isolate(HdArena *arena, LLVMBuilderRef builder, HdSimpleLoop *loop);

#endif
