/* Source positions on instructions, so that passes can report at a line. No DWARF is written. */
#ifndef HD_SPMD_DEBUG_INFO_H
#define HD_SPMD_DEBUG_INFO_H

#include <llvm-c/Types.h>

#include "base/diagnostics.h"

typedef struct HdDebugInfo HdDebugInfo;

HdDebugInfo *hd_debug_info_begin(HdArena *arena, LLVMModuleRef module, const char *file);
void hd_debug_info_end(HdDebugInfo *debug);

/* Makes a function able to hold positions, and returns its scope. */
LLVMMetadataRef hd_debug_info_function(HdDebugInfo *debug, LLVMValueRef function, const char *name,
                                       HdLoc loc);
LLVMMetadataRef hd_debug_info_location(HdDebugInfo *debug, LLVMMetadataRef scope, HdLoc loc);

#endif
