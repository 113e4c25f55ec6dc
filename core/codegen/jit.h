/* Links a finished object into this process. ORC never sees IR, so it never runs the back end. */
#ifndef HD_CODEGEN_JIT_H
#define HD_CODEGEN_JIT_H

#include <llvm-c/Types.h>

#include "base/diagnostics.h"

typedef struct HdJit HdJit;

typedef struct HdJitSymbol {
    const char *name;
    void *address; /* of the function pointer that receives it */
} HdJitSymbol;

typedef struct HdJitRequest {
    HdDiagnostics *diagnostics;
    const char *triple;
    LLVMModuleRef module; /* that the object came from: it shows where a missing symbol is used */
    const HdJitSymbol *symbols;
    size_t symbol_count;
} HdJitRequest;

/* Takes the object, links it and finds the symbols. Returns NULL after reporting an error. */
HdJit *hd_jit_link_take(const HdJitRequest *request, LLVMMemoryBufferRef object);
/* Frees the code. Accepts NULL. */
void hd_jit_destroy(HdJit *jit);

#endif
