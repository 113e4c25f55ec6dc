/* Writes the comments of runtime/gpu_notes.h, which end a module's PTX. */
#ifndef HD_CODEGEN_LAUNCH_NOTES_H
#define HD_CODEGEN_LAUNCH_NOTES_H

#include <llvm-c/Types.h>

#include "base/text.h"

/* Whether gang-to-warp made the function from an export. Accepts NULL. */
bool hd_is_export_kernel(HdArena *arena, LLVMValueRef function);
/* Empty for a module with no such function. */
HdText hd_launch_notes(HdArena *arena, LLVMModuleRef module);

#endif
