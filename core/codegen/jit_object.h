/* Places an x86-64 ELF object from LLVM's back end in memory, and relocates it. */
#ifndef HD_CODEGEN_JIT_OBJECT_H
#define HD_CODEGEN_JIT_OBJECT_H

#include <elf.h>

#include "base/diagnostics.h"

typedef struct HdJitImport {
    uintptr_t address; /* 0 if there is none */
    /* If not NULL, the function is given this as its second argument. */
    const void *bound_argument;
} HdJitImport;

/* Reports why, if it returns false. */
typedef bool HdJitResolver(void *user, const char *name, bool is_optional, HdJitImport *import);

typedef struct HdJitObject {
    /* The object, in which loading sets the sections' addresses. A debugger reads it so. */
    char *file;
    size_t file_size;
    Elf64_Shdr *sections;
    size_t section_count;
    Elf64_Sym *symbols;
    size_t symbol_count;
    char *names;

    char *memory;
    size_t memory_size;
    void *unwind_table; /* while it is registered */
} HdJitObject;

/* Loads `object->file`. Whether or not that succeeds, the object must be unloaded. */
bool hd_jit_object_load(HdJitObject *object, HdDiagnostics *diagnostics, HdJitResolver *resolve,
                        void *user);
/* 0 unless the object defines the symbol in a section that was loaded. */
uintptr_t hd_jit_object_address(const HdJitObject *object, const Elf64_Sym *symbol);
/* With `retires_addresses`, nothing else is ever mapped where it was. */
void hd_jit_object_unload(HdJitObject *object, bool retires_addresses);

#endif
