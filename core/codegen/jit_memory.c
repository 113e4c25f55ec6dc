/* LLVM's own memory managers do not tell LLVM-C where a section went, which perf needs, and they
 * reuse addresses. RuntimeDyld also ends the process if an allocation fails, so all the memory is
 * mapped before it starts. */
#define _GNU_SOURCE
#include "codegen/jit_memory.h"

#include <errno.h>
#include <llvm-c/OrcEE.h>
#include <string.h>
#include <sys/mman.h>

#include "base/text.h"

/* The linker pads each section, and may add a stub and a table entry for each relocation. */
enum { PAGE_BYTES = 4096, SECTION_PADDING = 64, RELOCATION_BYTES = 16 };

static bool fail(HdDiagnostics *diagnostics)
{
    char reason[128];
    hd_error(diagnostics, (HdLoc){0}, "cannot get memory for the code: %s",
             strerror_r(errno, reason, sizeof reason));
    return false;
}

static int data_segment(const char *name, bool is_read_only)
{
    static const char relocated_constants[] = ".data.rel.ro";
    return is_read_only || !strcmp(name, ".got") || hd_starts_with(name, relocated_constants)
               ? HD_JIT_CONSTANTS
               : HD_JIT_VARIABLES;
}

/* It is capped, so that sums do not wrap. */
static uint64_t room_for(uint64_t size, uint64_t alignment)
{
    return HD_MIN(size, INT32_MAX) + 2 * HD_MIN(alignment, INT32_MAX) + SECTION_PADDING;
}

bool hd_jit_memory_map(HdJitMemory *memory, const HdElf *elf, HdDiagnostics *diagnostics)
{
    uint64_t sizes[HD_JIT_SEGMENTS] = {0}, added = SECTION_PADDING, total = 0;
    for (size_t i = 0; i < elf->section_count; i++) {
        const Elf64_Shdr *section = &elf->sections[i];
        int segment =
            section->sh_flags & SHF_EXECINSTR
                ? HD_JIT_CODE
                : data_segment(hd_elf_section_name(elf, section), !(section->sh_flags & SHF_WRITE));
        if (section->sh_flags & SHF_ALLOC)
            sizes[segment] += room_for(section->sh_size, section->sh_addralign);
        if (section->sh_type == SHT_RELA)
            added += section->sh_size / sizeof(Elf64_Rela) * RELOCATION_BYTES;
    }
    for (size_t i = 1; i < elf->symbol_count; i++) {
        const Elf64_Sym *symbol = &elf->symbols[i];
        if (symbol->st_shndx != SHN_COMMON)
            continue;
        sizes[HD_JIT_VARIABLES] += room_for(symbol->st_size, symbol->st_value);
        memory->common_alignment = HD_MAX(memory->common_alignment, symbol->st_value);
    }
    for (int i = 0; i < HD_JIT_SEGMENTS; i++) {
        sizes[i] = (sizes[i] + added + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
        total += sizes[i];
    }
    if (total > INT32_MAX) {
        hd_error(diagnostics, (HdLoc){0}, "cannot load the code: with its data it is over 2 GiB");
        return false;
    }
    uint8_t *pages = mmap(NULL, total, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return fail(diagnostics);
    memory->starts[0] = pages;
    for (int i = 0; i < HD_JIT_SEGMENTS; i++) {
        memory->next[i] = memory->starts[i];
        memory->starts[i + 1] = memory->starts[i] + sizes[i];
    }
    return true;
}

static const char *intern(HdJitMemory *memory, const char *name)
{
    return hd_intern_string(memory->arena, &memory->names, name);
}

static uint8_t *allocate(HdJitMemory *memory, int segment, uintptr_t size, uintptr_t alignment,
                         const char *name)
{
    uint8_t *start = memory->next[segment];
    start += -(uintptr_t)start & (HD_MAX(alignment, 1) - 1);
    memory->next[segment] = start + size;
    hd_map_put(memory->arena, &memory->sections, intern(memory, name), start);
    return start;
}

static uint8_t *allocate_code(void *memory, uintptr_t size, unsigned alignment, unsigned id,
                              const char *name)
{
    (void)id;
    return allocate(memory, HD_JIT_CODE, size, alignment, name);
}

static uint8_t *allocate_data(void *user, uintptr_t size, unsigned alignment, unsigned id,
                              const char *name, LLVMBool is_read_only)
{
    (void)id;
    HdJitMemory *memory = user;
    /* For these, RuntimeDyld asks for the first one's alignment but counts on the largest. */
    bool is_common = !strcmp(name, "<common symbols>");
    return allocate(memory, data_segment(name, is_read_only), size,
                    is_common ? memory->common_alignment : alignment, name);
}

static void *same_memory(void *memory)
{
    return memory;
}

static void leave_mapped(void *memory)
{
    (void)memory;
}

static LLVMBool leave_unsealed(void *memory, char **error)
{
    (void)memory, (void)error;
    return false;
}

LLVMOrcObjectLayerRef hd_jit_memory_layer(void *memory, LLVMOrcExecutionSessionRef session,
                                          const char *triple)
{
    (void)triple;
    return LLVMOrcCreateRTDyldObjectLinkingLayerWithMCJITMemoryManagerLikeCallbacks(
        session, memory, same_memory, leave_mapped, allocate_code, allocate_data, leave_unsealed,
        leave_mapped);
}

static bool protect(const HdJitMemory *memory, int segment, int protection)
{
    uint8_t *start = memory->starts[segment];
    return mprotect(start, memory->starts[segment + 1] - start, protection) == 0;
}

bool hd_jit_memory_seal(HdJitMemory *memory, HdElf *elf, HdDiagnostics *diagnostics)
{
    for (size_t i = 0; i < elf->section_count; i++) {
        const char *name = intern(memory, hd_elf_section_name(elf, &elf->sections[i]));
        elf->sections[i].sh_addr = (uintptr_t)hd_map_get(&memory->sections, name);
    }
    return (protect(memory, HD_JIT_CODE, PROT_READ | PROT_EXEC) &&
            protect(memory, HD_JIT_CONSTANTS, PROT_READ)) ||
           fail(diagnostics);
}

void hd_jit_memory_unmap(HdJitMemory *memory, bool retires_addresses)
{
    uint8_t *pages = memory->starts[0];
    if (!pages)
        return;
    size_t size = memory->starts[HD_JIT_SEGMENTS] - pages;
    bool is_retired = retires_addresses &&
                      mmap(pages, size, PROT_NONE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0) == pages;
    if (!is_retired)
        munmap(pages, size);
}
