/* Reads the LLVM IR that other compilers made, as text or as bitcode. */
#ifndef HD_CODEGEN_READER_H
#define HD_CODEGEN_READER_H

#include <llvm-c/Types.h>

#include "base/diagnostics.h"
#include "heddle/internal/scripts.h"

/* Returns a valid module, or NULL after reporting an error. If `is_lazy`, the bodies in bitcode are
 * read and checked only when linking needs them, and the bytes must last until then. */
LLVMModuleRef hd_read_ir(HdDiagnostics *diagnostics, LLVMContextRef context, const char *name,
                         HdBytes bytes, bool is_lazy);

#endif
