/* Links a finished object into this process with ORC. Programs share no names. */
#ifndef HD_CODEGEN_JIT_H
#define HD_CODEGEN_JIT_H

#include <llvm-c/Types.h>

#include "base/diagnostics.h"
#include "heddle/heddle.h"

typedef struct HdJit HdJit;

typedef struct HdJitSymbol {
    const char *name;
    void *address; /* of the function pointer that receives it */
} HdJitSymbol;

/* Where the source uses a name that it does not define. */
typedef struct HdJitUse {
    const char *name;
    HdLoc loc;
} HdJitUse;

typedef struct HdJitRequest {
    HdDiagnostics *diagnostics;
    const HdHost *host; /* for its job system */
    /* Asked before the process is searched. */
    void *(*find_symbol)(void *user, const char *name);
    void *user;
    HdBytes object; /* copied */
    const HdJitUse *uses;
    size_t use_count;
    const HdJitSymbol *symbols;
    size_t symbol_count;
} HdJitRequest;

/* For a module that will be linked here. It passes ISPCSync a second argument, the program's
 * HdHost, so that one object can run on any job system. Only hd_jobs_sync reads it. */
void hd_jit_pass_host_to_sync(LLVMModuleRef module);

/* Links the object and finds the symbols. Returns NULL after reporting an error. */
HdJit *hd_jit_link(const HdJitRequest *request);
/* Frees the code. Accepts NULL. */
void hd_jit_destroy(HdJit *jit);

#endif
