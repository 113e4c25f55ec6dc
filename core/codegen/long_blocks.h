/* Keeps the time to generate code in line with the length of a block. */
#ifndef HD_CODEGEN_LONG_BLOCKS_H
#define HD_CODEGEN_LONG_BLOCKS_H

#include "ir/build.h"

/* Before generating x86 code. Cuts each huge block into pieces that fall through to each other.
 * In a module made from kernel source alone, it also splits huge functions. */
void hd_cut_long_blocks(LLVMModuleRef module, bool is_from_source);

#endif
