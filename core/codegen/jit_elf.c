/* The object's structure is trusted, as its code is. But IR and inline assembly can ask for things
 * that LLVM's linker would get wrong in silence or end the process over, so those are refused. */
#include "codegen/jit_elf.h"

#include <string.h>

static bool refuse(HdDiagnostics *diagnostics, const char *name, const char *why)
{
    hd_error(diagnostics, (HdLoc){0}, "cannot load the code: '%s' %s", name, why);
    return false;
}

const char *hd_elf_section_name(const HdElf *elf, const Elf64_Shdr *section)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)elf->file;
    return elf->file + elf->sections[header->e_shstrndx].sh_offset + section->sh_name;
}

static const char *symbol_name(const HdElf *elf, const Elf64_Sym *symbol)
{
    return ELF64_ST_TYPE(symbol->st_info) == STT_SECTION
               ? hd_elf_section_name(elf, &elf->sections[symbol->st_shndx])
               : elf->names + symbol->st_name;
}

static const char *section_fault(const Elf64_Shdr *section)
{
    if (section->sh_flags & SHF_TLS)
        return "is thread-local";
    if ((section->sh_flags & SHF_WRITE) && (section->sh_flags & SHF_EXECINSTR))
        return "is both writable and executable";
    if (section->sh_type >= SHT_INIT_ARRAY && section->sh_type <= SHT_PREINIT_ARRAY)
        return "holds constructors or destructors";
    return NULL;
}

static const char *relocation_fault(unsigned type, const Elf64_Sym *symbol)
{
    switch (type) {
    case R_X86_64_PC32:
        return symbol->st_shndx == SHN_UNDEF ? "may be more than 2 GiB from code that needs it near"
                                             : NULL;
    case R_X86_64_NONE:
    case R_X86_64_64:
    case R_X86_64_PC64:
    case R_X86_64_PLT32:
    case R_X86_64_GOT64:
    case R_X86_64_GOTOFF64:
    case R_X86_64_GOTPC32:
    case R_X86_64_GOTPC64:
    case R_X86_64_GOTPCREL:
    case R_X86_64_GOTPCRELX:
    case R_X86_64_REX_GOTPCRELX:
        return NULL;
    default:
        return "is used by code that is not position-independent";
    }
}

static bool check_references(const HdElf *elf, HdDiagnostics *diagnostics)
{
    for (size_t i = 1; i < elf->symbol_count; i++)
        if (ELF64_ST_TYPE(elf->symbols[i].st_info) == STT_GNU_IFUNC)
            return refuse(diagnostics, symbol_name(elf, &elf->symbols[i]),
                          "is an indirect function");
    for (size_t i = 0; i < elf->section_count; i++) {
        const Elf64_Shdr *list = &elf->sections[i];
        if (list->sh_type != SHT_RELA || !(elf->sections[list->sh_info].sh_flags & SHF_ALLOC))
            continue;
        const Elf64_Rela *relocations = (const Elf64_Rela *)(elf->file + list->sh_offset);
        for (size_t j = 0; j < list->sh_size / sizeof *relocations; j++) {
            const Elf64_Sym *symbol = &elf->symbols[ELF64_R_SYM(relocations[j].r_info)];
            const char *fault = relocation_fault(ELF64_R_TYPE(relocations[j].r_info), symbol);
            if (fault)
                return refuse(diagnostics, symbol_name(elf, symbol), fault);
        }
    }
    return true;
}

bool hd_elf_read(HdElf *elf, HdDiagnostics *diagnostics)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)elf->file;
    if (elf->file_size < sizeof *header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != EM_X86_64 ||
        !header->e_shnum) {
        hd_error(diagnostics, (HdLoc){0},
                 "cannot load the code: it is not x86-64 ELF with fewer than %d sections",
                 SHN_LORESERVE);
        return false;
    }
    elf->sections = (Elf64_Shdr *)(elf->file + header->e_shoff);
    elf->section_count = header->e_shnum;
    for (size_t i = 0; i < elf->section_count; i++) {
        const Elf64_Shdr *section = &elf->sections[i];
        const char *fault = section_fault(section);
        if (fault)
            return refuse(diagnostics, hd_elf_section_name(elf, section), fault);
        if (section->sh_type == SHT_SYMTAB) {
            elf->symbols = (Elf64_Sym *)(elf->file + section->sh_offset);
            elf->symbol_count = section->sh_size / sizeof(Elf64_Sym);
            elf->names = elf->file + elf->sections[section->sh_link].sh_offset;
        }
    }
    return check_references(elf, diagnostics);
}
