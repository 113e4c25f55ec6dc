/* Keeps the time to generate code in line with the length of a block. */
#ifndef HD_CODEGEN_LONG_BLOCKS_H
#define HD_CODEGEN_LONG_BLOCKS_H

#include <llvm-c/Core.h>

/* Before generating x86 code. Cuts each huge block into pieces that fall through to each other. */
void hd_cut_long_blocks(LLVMModuleRef module);

#endif
