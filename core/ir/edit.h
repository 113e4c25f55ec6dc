/* Edits of blocks and instructions that LLVM-C lacks. Those that take a builder move it. */
#ifndef HD_IR_EDIT_H
#define HD_IR_EDIT_H

#include "base/map.h"
#include "ir/build.h"

#define HD_EACH_PHI(phi, block)                                                                    \
    for (LLVMValueRef phi = LLVMGetFirstInstruction(block); LLVMIsAPHINode(phi);                   \
         phi = LLVMGetNextInstruction(phi))

/* Puts the builder before an instruction, at its source location. */
void hd_ir_position_before(LLVMBuilderRef builder, LLVMValueRef instruction);
/* Puts it at the first place that can use the result of an instruction, which is no terminator. */
void hd_ir_position_after(LLVMBuilderRef builder, LLVMValueRef instruction);
LLVMValueRef hd_ir_first_non_phi(LLVMBasicBlockRef block);
/* The first place in a block where an ordinary instruction can go; NULL if there is none. */
LLVMValueRef hd_ir_first_place(LLVMBasicBlockRef block);
/* The first instruction of a function after its variables. */
LLVMValueRef hd_ir_first_non_alloca(LLVMValueRef function);

void hd_ir_add_incoming(LLVMValueRef phi, LLVMValueRef value, LLVMBasicBlockRef from);
/* NULL if the phi has no edge from that block. */
LLVMValueRef hd_ir_incoming(LLVMValueRef phi, LLVMBasicBlockRef from);

/* Points every edge from `block` to `old` at `fresh`. Phis are left to the caller. */
void hd_ir_redirect(LLVMBasicBlockRef block, LLVMBasicBlockRef old, LLVMBasicBlockRef fresh);
/* Erases a block's terminator and puts the builder in its place. Phis are left to the caller. */
void hd_ir_reopen(LLVMBuilderRef builder, LLVMBasicBlockRef block);

/* Moves what precedes an instruction, which is no phi, to a new block and returns that. It takes
 * over the predecessors and jumps to the old block. Every instruction stays valid, and splitting a
 * block many times from top to bottom takes linear time. */
LLVMBasicBlockRef hd_ir_split_before(LLVMBuilderRef builder, LLVMValueRef instruction);

/* Puts a new block on the edges from one block to another, and returns it. The phis of `to` are
 * replaced. If there were several edges, hd_ir_remove_unreachable must follow. */
LLVMBasicBlockRef hd_ir_split_edge(HdArena *arena, LLVMBuilderRef builder, LLVMBasicBlockRef from,
                                   LLVMBasicBlockRef to);

/* Gives each invoke that returns a vector or an aggregate a normal destination of its own, without
 * phis, where its result can be used first. */
void hd_ir_isolate_invoke_results(HdArena *arena, LLVMBuilderRef builder, LLVMValueRef function);

/* Each side is an empty block but for its jump, so build before that. Sides can be split again. */
typedef struct HdIfElse {
    LLVMValueRef then_end, else_end;
} HdIfElse;

/* Inserts an if/else before an instruction. */
HdIfElse hd_ir_if_else(LLVMBuilderRef builder, LLVMValueRef instruction, LLVMValueRef condition);
/* A phi of one value from each side. */
LLVMValueRef hd_ir_join(LLVMBuilderRef builder, HdIfElse sides, LLVMValueRef then_value,
                        LLVMValueRef else_value);

/* A loop of one block, that goes round once for each set bit of an integer, from the lowest. */
typedef struct HdBitLoop {
    LLVMBasicBlockRef before, body, after;
    LLVMValueRef left; /* the bits that are yet to have their turn, this one included */
} HdBitLoop;

/* Inserts one before an instruction, to be entered if `enters`, which implies that a bit is set.
 * Leaves the builder after the body's phis. */
HdBitLoop hd_ir_begin_bit_loop(LLVMBuilderRef builder, LLVMValueRef instruction, LLVMValueRef bits,
                               LLVMValueRef enters);
/* Closes the body, and puts the builder before that instruction. */
void hd_ir_end_bit_loop(LLVMBuilderRef builder, const HdBitLoop *loop);

/* Copies blocks to just before `before`. `copies` maps each block and instruction to its copy. An
 * instruction that is in the map already is not copied: its entry stands in for it. Whatever is
 * outside the blocks and the map is used as it is, and phis outside are left to the caller. */
void hd_ir_clone_blocks(HdArena *arena, LLVMBuilderRef builder, HdMap *copies,
                        const LLVMBasicBlockRef *blocks, size_t count, LLVMBasicBlockRef before);
/* A value's entry in the map, or else the value. */
LLVMValueRef hd_ir_copy_of(const HdMap *copies, LLVMValueRef value);
LLVMBasicBlockRef hd_ir_copy_of_block(const HdMap *copies, LLVMBasicBlockRef block);

/* Erases unreachable blocks, and the entries of phis for edges that are gone. A phi that loses an
 * entry is replaced by a new one, or by the one value that it has left. */
void hd_ir_remove_unreachable(HdArena *arena, LLVMBuilderRef builder, LLVMValueRef function);

/* The same in two steps. The second returns whether it left a phi with nothing but one constant. */
typedef struct HdReach {
    HD_LIST(LLVMBasicBlockRef) live, dead;
} HdReach;

HdReach hd_ir_find_reach(HdArena *arena, LLVMValueRef function);
bool hd_ir_erase_unreached(HdArena *arena, LLVMBuilderRef builder, const HdReach *reach);

/* Whether an instruction matters even when its result is unused. */
bool hd_ir_has_effects(LLVMValueRef instruction);
/* Whether it is a call that may read or write memory. */
bool hd_ir_call_uses_memory(LLVMValueRef instruction);
/* Whether it is a load or a store that is neither volatile nor atomic. */
bool hd_ir_is_plain_access(LLVMValueRef instruction);
/* Gives an instruction's uses to `value`, and erases it. */
void hd_ir_replace(LLVMValueRef instruction, LLVMValueRef value);
/* Erases every instruction that no effect depends on, cycles of phis included. */
void hd_ir_erase_dead(HdArena *arena, LLVMValueRef function);

#endif
