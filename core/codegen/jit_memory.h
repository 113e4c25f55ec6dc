/* The pages that ORC links one object into. */
#ifndef HD_CODEGEN_JIT_MEMORY_H
#define HD_CODEGEN_JIT_MEMORY_H

#include <llvm-c/Orc.h>

#include "codegen/jit_elf.h"

enum { HD_JIT_CODE, HD_JIT_CONSTANTS, HD_JIT_VARIABLES, HD_JIT_SEGMENTS };

typedef struct HdJitMemory {
    uint8_t *starts[HD_JIT_SEGMENTS + 1], *next[HD_JIT_SEGMENTS];
    uint64_t common_alignment;
    /* Where each section went, by its name. */
    HdArena *arena;
    HdNames names;
    HdMap sections;
} HdJitMemory;

/* Maps enough for the object. Returns false after reporting an error, as does the seal. */
bool hd_jit_memory_map(HdJitMemory *memory, const HdElf *elf, HdDiagnostics *diagnostics);
/* For an LLJIT builder: a linking layer that allocates from the HdJitMemory. */
LLVMOrcObjectLayerRef hd_jit_memory_layer(void *memory, LLVMOrcExecutionSessionRef session,
                                          const char *triple);
/* After linking, protects the pages and writes the sections' addresses into the object. */
bool hd_jit_memory_seal(HdJitMemory *memory, HdElf *elf, HdDiagnostics *diagnostics);
/* With `retires_addresses`, nothing else is ever mapped where it was. Accepts unmapped memory. */
void hd_jit_memory_unmap(HdJitMemory *memory, bool retires_addresses);

#endif
