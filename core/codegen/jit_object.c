/* One object needs little of a linker: three runs of pages, a stub for each import and a table of
 * addresses. Doing that here takes microseconds, and shares nothing between programs.
 *
 * The object's structure is trusted, as its code is. What IR or inline assembly can ask for and
 * cannot have is refused. */
#define _GNU_SOURCE
#include "codegen/jit_object.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

/* The unwinder's, so that a crash handler's backtrace passes through a kernel. */
void __register_frame(void *table);   // NOLINT(*-reserved-identifier,cert-dcl*,*-naming)
void __deregister_frame(void *table); // NOLINT(*-reserved-identifier,cert-dcl*,*-naming)

enum { PAGE_BYTES = 4096, STUB_BYTES = 32, UNWIND_END_BYTES = 4 };
typedef enum Segment { CODE, CONSTANTS, VARIABLES, SEGMENTS, NOT_LOADED } Segment;

typedef struct Place {
    uintptr_t address;
    uintptr_t stub; /* of an import */
} Place;

typedef struct Loader {
    HdJitObject *object;
    HdDiagnostics *diagnostics;
    Place *places; /* of each symbol */
    /* These are offsets until the memory is mapped. */
    uintptr_t starts[SEGMENTS + 1], table;
    uint64_t alignment;
} Loader;

static bool refuse(const Loader *loader, const char *name, const char *why)
{
    hd_error(loader->diagnostics, (HdLoc){0}, "cannot load the code: '%s' %s", name, why);
    return false;
}

static void *to_pointer(uintptr_t address)
{
    return (void *)address; // NOLINT(performance-no-int-to-ptr)
}

static const char *section_name(const HdJitObject *object, const Elf64_Shdr *section)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)object->file;
    return object->file + object->sections[header->e_shstrndx].sh_offset + section->sh_name;
}

static const char *symbol_name(const HdJitObject *object, const Elf64_Sym *symbol)
{
    return ELF64_ST_TYPE(symbol->st_info) == STT_SECTION
               ? section_name(object, &object->sections[symbol->st_shndx])
               : object->names + symbol->st_name;
}

static bool is_unwind_table(const HdJitObject *object, const Elf64_Shdr *section)
{
    return !strcmp(section_name(object, section), ".eh_frame");
}

static Segment segment_of(const HdJitObject *object, const Elf64_Shdr *section)
{
    static const char relocated_constants[] = ".data.rel.ro";
    if (!(section->sh_flags & SHF_ALLOC))
        return NOT_LOADED;
    if (section->sh_flags & SHF_EXECINSTR)
        return CODE;
    const char *name = section_name(object, section);
    bool is_constant = !(section->sh_flags & SHF_WRITE) ||
                       !strncmp(name, relocated_constants, sizeof relocated_constants - 1);
    return is_constant ? CONSTANTS : VARIABLES;
}

static bool read_tables(Loader *loader)
{
    HdJitObject *object = loader->object;
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)object->file;
    if (object->file_size < sizeof *header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != EM_X86_64 ||
        !header->e_shnum) {
        hd_error(loader->diagnostics, (HdLoc){0},
                 "cannot load the code: it is not x86-64 ELF with fewer than %d sections",
                 SHN_LORESERVE);
        return false;
    }
    object->sections = (Elf64_Shdr *)(object->file + header->e_shoff);
    object->section_count = header->e_shnum;
    for (size_t i = 0; i < object->section_count; i++) {
        const Elf64_Shdr *section = &object->sections[i];
        const char *name = section_name(object, section);
        if (section->sh_flags & SHF_TLS)
            return refuse(loader, name, "is thread-local");
        if ((section->sh_flags & SHF_WRITE) && (section->sh_flags & SHF_EXECINSTR))
            return refuse(loader, name, "is both writable and executable");
        if (section->sh_type >= SHT_INIT_ARRAY && section->sh_type <= SHT_PREINIT_ARRAY)
            return refuse(loader, name, "holds constructors or destructors");
        if (section->sh_type == SHT_SYMTAB) {
            object->symbols = (Elf64_Sym *)(object->file + section->sh_offset);
            object->symbol_count = section->sh_size / sizeof(Elf64_Sym);
            object->names = object->file + object->sections[section->sh_link].sh_offset;
        }
    }
    return true;
}

/* Returns the offset. No size is so large that the total wraps, or that the system grants it. */
static uint64_t reserve(Loader *loader, uint64_t size, uint64_t alignment)
{
    const uint64_t too_large = UINT64_C(1) << 48;
    alignment = HD_MIN(HD_MAX(alignment, 1), too_large);
    loader->alignment = HD_MAX(loader->alignment, alignment);
    uint64_t offset = (loader->starts[SEGMENTS] + alignment - 1) & -alignment;
    loader->starts[SEGMENTS] = HD_MIN(offset + HD_MIN(size, too_large), too_large);
    return offset;
}

static void lay_out(Loader *loader)
{
    HdJitObject *object = loader->object;
    for (Segment segment = CODE; segment < SEGMENTS; segment++) {
        loader->starts[segment] = reserve(loader, 0, PAGE_BYTES);
        if (segment == CONSTANTS)
            loader->table =
                reserve(loader, object->symbol_count * sizeof(uintptr_t), sizeof(uintptr_t));
        for (size_t i = 0; i < object->section_count; i++) {
            Elf64_Shdr *section = &object->sections[i];
            if (segment_of(object, section) != segment)
                continue;
            section->sh_addr = reserve(loader, section->sh_size, section->sh_addralign);
            if (is_unwind_table(object, section))
                reserve(loader, UNWIND_END_BYTES, 1);
        }
        for (size_t i = 1; i < object->symbol_count; i++) {
            const Elf64_Sym *symbol = &object->symbols[i];
            if (segment == CODE && symbol->st_shndx == SHN_UNDEF)
                loader->places[i].stub = reserve(loader, STUB_BYTES, STUB_BYTES);
            if (segment == VARIABLES && symbol->st_shndx == SHN_COMMON)
                loader->places[i].address = reserve(loader, symbol->st_size, symbol->st_value);
        }
    }
}

static bool fail_on_memory(const Loader *loader)
{
    char reason[128];
    hd_error(loader->diagnostics, (HdLoc){0}, "cannot get memory for the code: %s",
             strerror_r(errno, reason, sizeof reason));
    return false;
}

static bool map_sections(Loader *loader)
{
    HdJitObject *object = loader->object;
    size_t size = HD_MAX(loader->starts[SEGMENTS], 1) + loader->alignment - PAGE_BYTES;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return fail_on_memory(loader);
    object->memory = memory;
    object->memory_size = size;

    uintptr_t base = ((uintptr_t)memory + loader->alignment - 1) & -loader->alignment;
    for (size_t i = 0; i < HD_COUNT(loader->starts); i++)
        loader->starts[i] += base;
    loader->table += base;
    for (size_t i = 0; i < object->section_count; i++) {
        Elf64_Shdr *section = &object->sections[i];
        if (segment_of(object, section) == NOT_LOADED)
            continue;
        section->sh_addr += base;
        if (section->sh_type != SHT_NOBITS)
            memcpy(to_pointer(section->sh_addr), object->file + section->sh_offset,
                   section->sh_size);
    }
    return true;
}

uintptr_t hd_jit_object_address(const HdJitObject *object, const Elf64_Sym *symbol)
{
    if (symbol->st_shndx >= object->section_count || !object->sections[symbol->st_shndx].sh_addr)
        return 0;
    return object->sections[symbol->st_shndx].sh_addr + symbol->st_value;
}

/* It jumps rather than calls, so it is never in a backtrace. */
static void write_stub(char *stub, HdJitImport import)
{
    static const unsigned char load_rsi[] = {0x48, 0xbe}, jump_through_next[6] = {0xff, 0x25};
    if (import.bound_argument) {
        stub = mempcpy(stub, load_rsi, sizeof load_rsi);
        stub = mempcpy(stub, (const void *)&import.bound_argument, sizeof import.bound_argument);
    }
    stub = mempcpy(stub, jump_through_next, sizeof jump_through_next);
    memcpy(stub, &import.address, sizeof import.address);
}

static bool place_symbols(Loader *loader, HdJitResolver *resolve, void *user)
{
    const HdJitObject *object = loader->object;
    bool has_all = true;
    for (size_t i = 1; i < object->symbol_count; i++) {
        const Elf64_Sym *symbol = &object->symbols[i];
        const char *name = symbol_name(object, symbol);
        Place *place = &loader->places[i];
        if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
            return refuse(loader, name, "is an indirect function");
        if (symbol->st_shndx == SHN_ABS) {
            place->address = symbol->st_value;
        } else if (symbol->st_shndx == SHN_COMMON) {
            place->address += loader->starts[CODE];
        } else if (symbol->st_shndx != SHN_UNDEF) {
            place->address = hd_jit_object_address(object, symbol);
        } else if (!strcmp(name, "_GLOBAL_OFFSET_TABLE_")) {
            place->address = loader->table;
        } else {
            HdJitImport import = {0};
            has_all &= resolve(user, name, ELF64_ST_BIND(symbol->st_info) == STB_WEAK, &import);
            place->stub += loader->starts[CODE];
            write_stub(to_pointer(place->stub), import);
            place->address = import.bound_argument ? place->stub : import.address;
        }
        ((uintptr_t *)to_pointer(loader->table))[i] = place->address;
    }
    return has_all;
}

static bool fits_32_bits(uint64_t value)
{
    return (int64_t)value == (int32_t)value;
}

static bool relocate(const Loader *loader, const Elf64_Shdr *section, const Elf64_Rela *relocation)
{
    const HdJitObject *object = loader->object;
    size_t index = ELF64_R_SYM(relocation->r_info), size = sizeof(uint64_t);
    const Place *place = &loader->places[index];
    uintptr_t at = section->sh_addr + relocation->r_offset;
    uintptr_t slot = loader->table + index * sizeof(uintptr_t);
    uint64_t addend = relocation->r_addend, value = place->address + addend;
    const char *name = symbol_name(object, &object->symbols[index]);
    switch (ELF64_R_TYPE(relocation->r_info)) {
    case R_X86_64_NONE:
        return true;
    case R_X86_64_64:
        break;
    case R_X86_64_PC64:
        value -= at;
        break;
    case R_X86_64_GOTOFF64:
        value -= loader->table;
        break;
    case R_X86_64_GOTPC64:
        value = loader->table + addend - at;
        break;
    case R_X86_64_GOT64:
        value = slot + addend - loader->table;
        break;
    case R_X86_64_PLT32:
        if (place->stub && !fits_32_bits(value - at))
            value = place->stub + addend;
        __attribute__((fallthrough));
    case R_X86_64_PC32:
    case R_X86_64_GOTPC32:
        value -= at;
        size = sizeof(uint32_t);
        break;
    case R_X86_64_GOTPCREL:
    case R_X86_64_GOTPCRELX:
    case R_X86_64_REX_GOTPCRELX:
        value = slot + addend - at;
        size = sizeof(uint32_t);
        break;
    default:
        return refuse(loader, name, "is used by code that is not position-independent");
    }
    if (size == sizeof(uint32_t) && !fits_32_bits(value))
        return refuse(loader, name, "is more than 2 GiB from code that needs it nearer");
    memcpy(to_pointer(at), &value, size);
    return true;
}

/* A debugger relocates its own sections. */
static bool relocate_sections(const Loader *loader)
{
    const HdJitObject *object = loader->object;
    for (size_t i = 0; i < object->section_count; i++) {
        const Elf64_Shdr *list = &object->sections[i];
        if (list->sh_type != SHT_RELA || !object->sections[list->sh_info].sh_addr)
            continue;
        const Elf64_Rela *relocations = (const Elf64_Rela *)(object->file + list->sh_offset);
        for (size_t j = 0; j < list->sh_size / sizeof *relocations; j++)
            if (!relocate(loader, &object->sections[list->sh_info], &relocations[j]))
                return false;
    }
    return true;
}

static bool protect(const Loader *loader, Segment segment, int protection)
{
    uintptr_t start = loader->starts[segment];
    return mprotect(to_pointer(start), loader->starts[segment + 1] - start, protection) == 0 ||
           fail_on_memory(loader);
}

static void register_unwind_table(HdJitObject *object)
{
    for (size_t i = 0; i < object->section_count && !object->unwind_table; i++)
        if (is_unwind_table(object, &object->sections[i]))
            object->unwind_table = to_pointer(object->sections[i].sh_addr);
    if (object->unwind_table)
        __register_frame(object->unwind_table);
}

bool hd_jit_object_load(HdJitObject *object, HdDiagnostics *diagnostics, HdJitResolver *resolve,
                        void *user)
{
    Loader loader = {.object = object, .diagnostics = diagnostics};
    if (!read_tables(&loader))
        return false;
    HdArena scratch = {0};
    loader.places = hd_new_array(&scratch, Place, object->symbol_count);
    lay_out(&loader);
    bool is_loaded = map_sections(&loader) && place_symbols(&loader, resolve, user) &&
                     relocate_sections(&loader) && protect(&loader, CODE, PROT_READ | PROT_EXEC) &&
                     protect(&loader, CONSTANTS, PROT_READ);
    hd_arena_release(&scratch);
    if (is_loaded)
        register_unwind_table(object);
    return is_loaded;
}

void hd_jit_object_unload(HdJitObject *object, bool retires_addresses)
{
    if (object->unwind_table)
        __deregister_frame(object->unwind_table);
    if (!object->memory)
        return;
    bool is_retired =
        retires_addresses &&
        mmap(object->memory, object->memory_size, PROT_NONE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0) != MAP_FAILED;
    if (!is_retired)
        munmap(object->memory, object->memory_size);
}
