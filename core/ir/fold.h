/* Constant folding that needs no optimiser, so it also serves at -O0 and in optnone functions. */
#ifndef HD_IR_FOLD_H
#define HD_IR_FOLD_H

#include "ir/build.h"

typedef struct HdReplacement {
    LLVMValueRef instruction;
    LLVMValueRef value; /* NULL for a new instruction that stays unless it folds */
} HdReplacement;

/* Replaces instructions of one function, folds what depends on them, through phis and simple local
 * variables too, and erases the blocks that branches on the results no longer reach. The cost is
 * that of what is folded, and a walk of the blocks if a branch is. */
void hd_ir_replace_and_fold(HdArena *arena, LLVMBuilderRef builder, LLVMValueRef function,
                            const HdReplacement *replacements, size_t count);

/* Whether a value is an alloca that is only loaded and stored whole, as `type`. */
bool hd_ir_is_simple_variable(LLVMValueRef value, LLVMTypeRef type);

#endif
