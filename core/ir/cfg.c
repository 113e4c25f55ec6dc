/* Dominators by the semi-NCA algorithm, and loops by a backward walk from each back edge. */
#include "ir/cfg.h"

#include <stdlib.h>

/* A block, with what the searches need to know about it. */
typedef struct Node {
    HdBlock block;
    size_t preorder, semidominator;
    unsigned next_successor;
    struct Node *parent;   /* in the depth-first search */
    struct Node *ancestor; /* a shortcut up the part of that search tree that has been linked */
    size_t least;          /* the least semidominator on the way to `ancestor` */
    size_t next_tree_index;
    struct Node *collapsed; /* towards the header of the outermost loop found round it so far */
} Node;

typedef HD_LIST(Node *) Nodes;

static Node *node_of(HdBlock *block)
{
    return (Node *)block;
}

static Node *discover(HdArena *arena, HdCfg *cfg, Nodes *preorder, LLVMBasicBlockRef ref,
                      Node *parent)
{
    Node *node = hd_new(arena, Node);
    node->block.ref = ref;
    node->preorder = node->semidominator = node->least = preorder->count;
    node->parent = parent;
    hd_map_put(arena, &cfg->by_ref, ref, node);
    hd_push(arena, preorder, node);
    return node;
}

static Nodes search(HdArena *arena, HdCfg *cfg, LLVMValueRef function)
{
    Nodes preorder = {0};
    Nodes postorder = {0};
    Node *node = discover(arena, cfg, &preorder, LLVMGetEntryBasicBlock(function), NULL);
    while (node) {
        LLVMValueRef branch = LLVMGetBasicBlockTerminator(node->block.ref);
        unsigned left = LLVMGetNumSuccessors(branch) - node->next_successor++;
        if (!left) {
            hd_push(arena, &postorder, node);
            node = node->parent;
            continue;
        }
        /* Taking the last successor first leaves the first one first in the final order. */
        LLVMBasicBlockRef ref = LLVMGetSuccessor(branch, left - 1);
        Node *from = node;
        Node *to = hd_map_get(&cfg->by_ref, ref);
        if (!to)
            node = to = discover(arena, cfg, &preorder, ref, from);
        hd_push(arena, &to->block.predecessors, &from->block);
    }
    for (size_t i = postorder.count; i-- > 0;) {
        postorder.items[i]->block.index = cfg->blocks.count;
        hd_push(arena, &cfg->blocks, &postorder.items[i]->block);
    }
    return preorder;
}

static size_t least_semidominator(HdArena *arena, Nodes *path, Node *node)
{
    for (Node *step = node; step->ancestor && step->ancestor->ancestor; step = step->ancestor)
        hd_push(arena, path, step);
    while (path->count) {
        Node *step = path->items[--path->count];
        step->least = HD_MIN(step->least, step->ancestor->least);
        step->ancestor = step->ancestor->ancestor;
    }
    return node->least;
}

static void find_dominators(HdArena *arena, Nodes preorder)
{
    Nodes path = {0};
    for (size_t i = preorder.count; i-- > 1;) {
        Node *node = preorder.items[i];
        HD_EACH (p, node->block.predecessors) {
            size_t least =
                least_semidominator(arena, &path, node_of(node->block.predecessors.items[p]));
            node->semidominator = HD_MIN(node->semidominator, least);
        }
        node->least = node->semidominator;
        node->ancestor = node->parent;
    }
    for (size_t i = 1; i < preorder.count; i++) {
        Node *node = preorder.items[i];
        HdBlock *dominator = &node->parent->block;
        while (node_of(dominator)->preorder > node->semidominator)
            dominator = dominator->dominator;
        node->block.dominator = dominator;
    }
}

static void order_tree(HdArena *arena, HdCfg *cfg)
{
    for (size_t i = cfg->blocks.count; i-- > 0;) {
        HdBlock *block = cfg->blocks.items[i];
        block->tree_size++;
        if (block->dominator)
            block->dominator->tree_size += block->tree_size;
    }
    cfg->tree = hd_new_array(arena, HdBlock *, cfg->blocks.count);
    HD_EACH (i, cfg->blocks) {
        HdBlock *block = cfg->blocks.items[i];
        if (block->dominator) {
            block->tree_index = node_of(block->dominator)->next_tree_index;
            node_of(block->dominator)->next_tree_index += block->tree_size;
        }
        node_of(block)->next_tree_index = block->tree_index + 1;
        cfg->tree[block->tree_index] = block;
    }
}

/* The header of the outermost loop found round a block so far, or else the block. */
static Node *outermost(Node *node)
{
    while (node->collapsed) {
        if (node->collapsed->collapsed)
            node->collapsed = node->collapsed->collapsed;
        node = node->collapsed;
    }
    return node;
}

static void find_loop(HdArena *arena, HdCfg *cfg, HdBlocks *work, HdBlock *header)
{
    HD_EACH (p, header->predecessors)
        if (hd_block_dominates(header, header->predecessors.items[p]))
            hd_push(arena, work, header->predecessors.items[p]);
    if (!work->count)
        return;
    HdLoop *loop = header->loop = hd_new(arena, HdLoop);
    loop->header = header;
    hd_push(arena, &cfg->loops, loop);
    while (work->count) {
        HdBlock *block = &outermost(node_of(work->items[--work->count]))->block;
        if (block == header)
            continue;
        node_of(block)->collapsed = node_of(header);
        if (block->loop)
            block->loop->parent = loop;
        else
            block->loop = loop;
        HD_EACH (p, block->predecessors)
            hd_push(arena, work, block->predecessors.items[p]);
    }
}

HdCfg *hd_cfg_build(HdArena *arena, LLVMValueRef function)
{
    HdCfg *cfg = hd_new(arena, HdCfg);
    find_dominators(arena, search(arena, cfg, function));
    order_tree(arena, cfg);
    HdBlocks work = {0};
    for (size_t i = cfg->blocks.count; i-- > 0;)
        find_loop(arena, cfg, &work, cfg->blocks.items[i]);
    return cfg;
}

HdBlock *hd_cfg_block(const HdCfg *cfg, LLVMBasicBlockRef block)
{
    return hd_map_get(&cfg->by_ref, block);
}

HdBlock *hd_cfg_block_of(const HdCfg *cfg, LLVMValueRef value)
{
    return LLVMIsAInstruction(value) ? hd_cfg_block(cfg, LLVMGetInstructionParent(value)) : NULL;
}

bool hd_block_dominates(const HdBlock *dominator, const HdBlock *block)
{
    return block && block->tree_index - dominator->tree_index < dominator->tree_size;
}

bool hd_loop_contains(const HdLoop *loop, const HdBlock *block)
{
    if (!hd_block_dominates(loop->header, block))
        return false;
    const HdLoop *inner = block->loop;
    while (inner && inner != loop)
        inner = inner->parent;
    return inner != NULL;
}

static int compare_blocks(const void *a, const void *b)
{
    size_t first = (*(HdBlock *const *)a)->index, second = (*(HdBlock *const *)b)->index;
    return (first > second) - (first < second);
}

void hd_blocks_sort(HdBlocks blocks)
{
    if (blocks.count)
        qsort((void *)blocks.items, blocks.count, sizeof *blocks.items, compare_blocks);
}

bool hd_loop_is_left_by(const HdCfg *cfg, const HdLoop *loop, LLVMValueRef branch)
{
    for (unsigned side = 0; side < LLVMGetNumSuccessors(branch); side++)
        if (!hd_loop_contains(loop, hd_cfg_block(cfg, LLVMGetSuccessor(branch, side))))
            return true;
    return false;
}
