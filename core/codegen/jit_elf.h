/* Reads the tables of an object that is about to be linked. */
#ifndef HD_CODEGEN_JIT_ELF_H
#define HD_CODEGEN_JIT_ELF_H

#include <elf.h>

#include "base/diagnostics.h"

typedef struct HdElf {
    char *file;
    size_t file_size;
    Elf64_Shdr *sections;
    size_t section_count;
    Elf64_Sym *symbols;
    size_t symbol_count;
    char *names;
} HdElf;

/* Finds the tables of `elf->file`, or reports why it cannot be loaded. */
bool hd_elf_read(HdElf *elf, HdDiagnostics *diagnostics);
const char *hd_elf_section_name(const HdElf *elf, const Elf64_Shdr *section);

#endif
