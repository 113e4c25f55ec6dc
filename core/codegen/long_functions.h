/* Keeps the x86 back end's time in line with the size of a function. */
#ifndef HD_CODEGEN_LONG_FUNCTIONS_H
#define HD_CODEGEN_LONG_FUNCTIONS_H

#include "ir/build.h"

/* About what a block's code costs to generate, with 1 for a simple instruction. */
int64_t hd_block_weight(LLVMBasicBlockRef block);
int64_t hd_instruction_weight(LLVMValueRef instruction);

/* Whether a function is worth splitting, and has no debug info, which would not survive. */
bool hd_is_long_function(LLVMValueRef function);

/* Moves most of a function into internal functions that it calls in turn. Its blocks stay valid,
 * and none becomes an entry block. It must come from kernel source, and have no block that is
 * unreachable or whose address is taken. */
void hd_split_long_function(LLVMBuilderRef builder, LLVMValueRef function);

#endif
