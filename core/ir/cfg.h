/* A function's control flow: block order, predecessors, dominators and natural loops. It is a
 * snapshot, so build another after changing a branch. Unreachable blocks are left out. */
#ifndef HD_IR_CFG_H
#define HD_IR_CFG_H

#include "base/map.h"
#include "ir/build.h"

typedef struct HdBlock HdBlock;
typedef struct HdLoop HdLoop;
typedef HD_LIST(HdBlock *) HdBlocks;

struct HdBlock {
    LLVMBasicBlockRef ref;
    size_t index;          /* in HdCfg.blocks */
    HdBlocks predecessors; /* one for each edge */
    HdBlock *dominator;    /* the immediate one; NULL for the entry */
    HdLoop *loop;          /* the innermost; NULL outside loops */
    /* It dominates the `tree_size` blocks of HdCfg.tree from `tree_index` on, itself first. */
    size_t tree_index, tree_size;
};

struct HdLoop {
    HdBlock *header;
    HdLoop *parent;
};

typedef struct HdCfg {
    HdBlocks blocks;         /* in reverse postorder: a block follows its dominators */
    HdBlock **tree;          /* the same blocks, in preorder of the dominator tree */
    HD_LIST(HdLoop *) loops; /* a loop precedes those that contain it */
    HdMap by_ref;
} HdCfg;

/* The function must have a body. */
HdCfg *hd_cfg_build(HdArena *arena, LLVMValueRef function);

/* NULL for a block that is unreachable, or newer than the snapshot. */
HdBlock *hd_cfg_block(const HdCfg *cfg, LLVMBasicBlockRef block);
/* The block that defines a value; also NULL for a value that is not an instruction. */
HdBlock *hd_cfg_block_of(const HdCfg *cfg, LLVMValueRef value);

/* Puts blocks in the order of HdCfg.blocks. */
void hd_blocks_sort(HdBlocks blocks);

/* A block dominates itself. These two are false for a NULL `block`. */
bool hd_block_dominates(const HdBlock *dominator, const HdBlock *block);
bool hd_loop_contains(const HdLoop *loop, const HdBlock *block);
/* Whether a terminator has a successor outside a loop. */
bool hd_loop_is_left_by(const HdCfg *cfg, const HdLoop *loop, LLVMValueRef branch);

#endif
