/* Prepares IR whose imports may turn out to be anywhere in the address space. */
#ifndef HD_CODEGEN_FAR_IMPORTS_H
#define HD_CODEGEN_FAR_IMPORTS_H

#include <llvm-c/Types.h>

#include "base/arena.h"

/* IR that was meant for a static link says that its imports are within 2 GiB, as `dso_local` or by
 * their visibility. This takes that back. */
void hd_allow_far_imports(HdArena *arena, LLVMModuleRef module);

#endif
