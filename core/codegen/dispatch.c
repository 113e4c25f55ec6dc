/* The dispatcher is assembly, because it must leave every argument where it is, whatever the
 * signature. A call costs one load, and a test and a direct jump for each part that it passes.
 * It needs no library and no constructor, and keeps no pointer in writable memory. */
#include "codegen/dispatch.h"

#include <llvm-c/Core.h>

#include "target/x86.h"

/* .Lrunnable has a bit for each part that the CPU can run, and this once that is known. Threads
 * that race to set it store the same value. */
enum { KNOWN = 1 << HD_MAX_PARTS };

/* The frame of .Ldetect: the words of the CPU, and then the registers that CPUID overwrites. */
enum {
    SAVED = 40,
    FRAME = SAVED + 4 * 8,
};
_Static_assert(4 * HD_CPU_WORDS <= SAVED, "the words must fit");

static void store_word(HdText *text, const char *source, HdCpuWord word)
{
    hd_text_printf(text, "movl %s, %d(%%rsp)\n", source, 4 * (int)word);
}

static void cpuid(HdText *text, unsigned leaf, unsigned subleaf)
{
    hd_text_printf(text, "movl $%#x, %%eax\nmovl $%u, %%ecx\ncpuid\n", leaf, subleaf);
}

/* A word that the CPU cannot be asked for stays zero. */
static void read_words(HdText *text)
{
    for (int word = 0; word < HD_CPU_WORDS; word++)
        store_word(text, "$0", (HdCpuWord)word);
    cpuid(text, 0x80000001, 0); /* every x86-64 CPU has this leaf */
    store_word(text, "%ecx", HD_CPU_EXTENDED_ECX);
    cpuid(text, 1, 0);
    store_word(text, "%ecx", HD_CPU_LEAF1_ECX);
    store_word(text, "%edx", HD_CPU_LEAF1_EDX);
    /* XGETBV faults unless the system has set OSXSAVE. */
    hd_text_printf(text, "btl $27, %%ecx\njnc 1f\nxorl %%ecx, %%ecx\nxgetbv\n");
    store_word(text, "%eax", HD_CPU_XCR0);
    hd_text_printf(text, "1:\n");
    cpuid(text, 0, 0);
    hd_text_printf(text, "cmpl $7, %%eax\njb 1f\n");
    cpuid(text, 7, 0);
    store_word(text, "%ebx", HD_CPU_LEAF7_EBX);
    store_word(text, "%ecx", HD_CPU_LEAF7_ECX);
    store_word(text, "%edx", HD_CPU_LEAF7_EDX);
    hd_text_printf(text, "testl %%eax, %%eax\njz 1f\n");
    cpuid(text, 7, 1);
    store_word(text, "%eax", HD_CPU_LEAF7_1_EAX);
    store_word(text, "%edx", HD_CPU_LEAF7_1_EDX);
    hd_text_printf(text, "1:\n");
}

/* Sets a bit of %r11d if the words show every feature that the target's code may use. */
static void test_target(HdText *text, const HdTarget *target, unsigned bit)
{
    HdX86Features features = 0;
    for (unsigned i = 0; hd_x86_feature_name(i); i++)
        features |= (HdX86Features)hd_target_has(target, hd_x86_feature_name(i)) << i;
    uint32_t needed[HD_CPU_WORDS];
    hd_x86_evidence(features, needed);
    for (int word = 0; word < HD_CPU_WORDS; word++)
        if (needed[word])
            hd_text_printf(text, "movl %d(%%rsp), %%eax\nnotl %%eax\ntestl $%#x, %%eax\njnz 1f\n",
                           4 * word, needed[word]);
    hd_text_printf(text, "orl $%u, %%r11d\n1:\n", bit);
}

/* It changes only %r11 and the flags, neither of which carries an argument. */
static void write_detection(HdText *text, const HdDispatch *dispatch)
{
    static const char *const saved[] = {"rax", "rbx", "rcx", "rdx"};
    hd_text_printf(text,
                   ".local .Lrunnable\n.comm .Lrunnable, 4, 4\n"
                   ".text\n.Ldetect:\n.cfi_startproc\n"
                   "subq $%d, %%rsp\n.cfi_adjust_cfa_offset %d\n",
                   FRAME, FRAME);
    for (size_t i = 0; i < HD_COUNT(saved); i++)
        hd_text_printf(text, "movq %%%s, %zu(%%rsp)\n.cfi_rel_offset %%%s, %zu\n", saved[i],
                       SAVED + 8 * i, saved[i], SAVED + 8 * i);
    read_words(text);
    hd_text_printf(text, "movl $%d, %%r11d\n", KNOWN);
    for (size_t i = 0; i < dispatch->part_count; i++)
        test_target(text, dispatch->targets[i], 1U << i);
    hd_text_printf(text, "movl %%r11d, .Lrunnable(%%rip)\n");
    for (size_t i = 0; i < HD_COUNT(saved); i++)
        hd_text_printf(text, "movq %zu(%%rsp), %%%s\n", SAVED + 8 * i, saved[i]);
    hd_text_printf(text, "addq $%d, %%rsp\n.cfi_adjust_cfa_offset -%d\nretq\n.cfi_endproc\n", FRAME,
                   FRAME);
}

/* With no part to run, it raises SIGILL, as ISPC's does. */
static void write_function(HdText *text, const HdDispatch *dispatch, const HdDispatched *function)
{
    const char *name = function->name;
    hd_text_printf(text,
                   ".globl \"%s\"\n.type \"%s\", @function\n.p2align 4\n\"%s\":\n.cfi_startproc\n"
                   "movl .Lrunnable(%%rip), %%r11d\n1:\n",
                   name, name, name);
    for (size_t i = 0; i < dispatch->part_count; i++) {
        const char *suffix = dispatch->suffixes[i];
        /* A protected symbol is reached without the PLT, in a shared library too. */
        if (function->parts >> i & 1)
            hd_text_printf(text, ".protected \"%s_%s\"\ntestl $%u, %%r11d\njnz \"%s_%s\"\n", name,
                           suffix, 1U << i, name, suffix);
    }
    hd_text_printf(text,
                   "testl %%r11d, %%r11d\njnz 2f\ncallq .Ldetect\njmp 1b\n2:\nud2\n"
                   ".cfi_endproc\n.size \"%s\", . - \"%s\"\n",
                   name, name);
}

void hd_write_dispatcher(const HdTarget *target, const HdDispatch *dispatch, LLVMModuleRef module)
{
    if (!dispatch->functions.count)
        return;
    HdArena arena = {0};
    HdText text = {.arena = &arena};
    write_detection(&text, dispatch);
    HD_EACH (i, dispatch->functions) {
        const HdDispatched *function = dispatch->functions.items[i];
        if (target->has_function_sections)
            hd_text_printf(&text, ".section \".text.%s\", \"ax\", @progbits\n", function->name);
        write_function(&text, dispatch, function);
    }
    LLVMSetModuleInlineAsm2(module, text.bytes, text.size);
    hd_arena_release(&arena);
}
