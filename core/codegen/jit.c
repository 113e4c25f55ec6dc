/* Each object gets an LLJIT of its own, so programs share no names and no locks. */
#include "codegen/jit.h"

#include <llvm-c/Core.h>
#include <llvm-c/LLJIT.h>
#include <stdlib.h>
#include <string.h>

#include "base/os.h"
#include "codegen/legality.h"
#include "codegen/machine.h"
#include "runtime/tasks.h"

struct HdJit {
    HdArena arena;
    LLVMOrcLLJITRef orc;
    const HdJitRequest *request; /* while linking */
    size_t errors_before;
};

static const char failure[] = "cannot load the code";

/* ORC follows a cause with its consequences, which would only be noise. */
static void report_first_error(void *user, LLVMErrorRef error)
{
    HdJit *jit = user;
    if (jit->request && jit->request->diagnostics->errors == jit->errors_before)
        hd_llvm_succeeded(jit->request->diagnostics, error, failure);
    else
        LLVMConsumeError(error);
}

/* The back end calls libgcc for these, and a process that links it statically does not show it. */
#define CONVERSION(name, From, To)                                                                 \
    static To name(From value)                                                                     \
    {                                                                                              \
        return (To)value;                                                                          \
    }
CONVERSION(half_to_float, _Float16, float)
CONVERSION(half_to_double, _Float16, double)
CONVERSION(float_to_half, float, _Float16)
CONVERSION(double_to_half, double, _Float16)

static uintptr_t find_symbol(const char *name)
{
    const struct {
        const char *name;
        uintptr_t address;
    } supplied[] = {
        {"ISPCAlloc", (uintptr_t)ISPCAlloc},
        {"ISPCLaunch", (uintptr_t)ISPCLaunch},
        {"ISPCSync", (uintptr_t)ISPCSync},
        {"__extendhfsf2", (uintptr_t)half_to_float},
        {"__extendhfdf2", (uintptr_t)half_to_double},
        {"__truncsfhf2", (uintptr_t)float_to_half},
        {"__truncdfhf2", (uintptr_t)double_to_half},
    };
    for (size_t i = 0; i < HD_COUNT(supplied); i++)
        if (!strcmp(name, supplied[i].name))
            return supplied[i].address;
    return (uintptr_t)hd_os_find_symbol(name);
}

static void report_missing(HdJit *jit, const char *name)
{
    LLVMValueRef value = LLVMGetNamedFunction(jit->request->module, name);
    if (!value)
        value = LLVMGetNamedGlobal(jit->request->module, name);
    hd_error(jit->request->diagnostics, value ? hd_place_of_use(&jit->arena, value) : (HdLoc){0},
             "'%s' is defined neither by the kernel nor by this process", name);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static LLVMErrorRef define_imports(LLVMOrcDefinitionGeneratorRef generator, void *user,
                                   LLVMOrcLookupStateRef *state, LLVMOrcLookupKind kind,
                                   LLVMOrcJITDylibRef library, LLVMOrcJITDylibLookupFlags flags,
                                   LLVMOrcCLookupSet wanted, size_t count)
{
    (void)generator, (void)state, (void)kind, (void)flags;
    HdJit *jit = user;
    HD_LIST(LLVMOrcCSymbolMapPair) found = {0};
    HD_LIST(const char *) missing = {0};
    for (size_t i = 0; i < count; i++) {
        const char *name = LLVMOrcSymbolStringPoolEntryStr(wanted[i].Name);
        uintptr_t address = find_symbol(name);
        if (address) {
            LLVMOrcRetainSymbolStringPoolEntry(wanted[i].Name);
            hd_push(&jit->arena, &found,
                    (LLVMOrcCSymbolMapPair){wanted[i].Name,
                                            {address, {LLVMJITSymbolGenericFlagsExported, 0}}});
        } else if (wanted[i].LookupFlags == LLVMOrcSymbolLookupFlagsRequiredSymbol) {
            hd_push(&jit->arena, &missing, name);
        }
    }
    if (missing.count) /* ORC's order depends on addresses */
        qsort(missing.items, missing.count, sizeof *missing.items, compare_names);
    HD_EACH (i, missing)
        report_missing(jit, missing.items[i]);
    if (!found.count)
        return NULL;

    LLVMOrcMaterializationUnitRef unit = LLVMOrcAbsoluteSymbols(found.items, found.count);
    LLVMErrorRef error = LLVMOrcJITDylibDefine(library, unit);
    if (error)
        LLVMOrcDisposeMaterializationUnit(unit);
    return error;
}

/* ORC generates no code here, so a bare machine serves. Left alone, it would probe the CPU. */
static LLVMErrorRef create_orc(HdJit *jit)
{
    LLVMTargetMachineRef bare =
        LLVMCreateTargetMachine(hd_llvm_back_end(HD_ARCH_X86), jit->request->triple, "", "",
                                LLVMCodeGenLevelNone, LLVMRelocPIC, LLVMCodeModelSmall);
    LLVMOrcLLJITBuilderRef builder = LLVMOrcCreateLLJITBuilder();
    LLVMOrcLLJITBuilderSetJITTargetMachineBuilder(
        builder, LLVMOrcJITTargetMachineBuilderCreateFromTargetMachine(bare));
    return LLVMOrcCreateLLJIT(&jit->orc, builder);
}

static LLVMErrorRef link_take(HdJit *jit, LLVMMemoryBufferRef object)
{
    LLVMErrorRef error = create_orc(jit);
    if (error) {
        LLVMDisposeMemoryBuffer(object);
        return error;
    }
    LLVMOrcExecutionSessionSetErrorReporter(LLVMOrcLLJITGetExecutionSession(jit->orc),
                                            report_first_error, jit);
    LLVMOrcJITDylibRef library = LLVMOrcLLJITGetMainJITDylib(jit->orc);
    LLVMOrcJITDylibAddGenerator(
        library, LLVMOrcCreateCustomCAPIDefinitionGenerator(define_imports, jit, NULL));
    error = LLVMOrcLLJITAddObjectFile(jit->orc, library, object);
    for (size_t i = 0; !error && i < jit->request->symbol_count; i++) {
        const HdJitSymbol *symbol = &jit->request->symbols[i];
        LLVMOrcExecutorAddress address = 0;
        error = LLVMOrcLLJITLookup(jit->orc, &address, symbol->name);
        memcpy(symbol->address, &address, sizeof address);
    }
    return error;
}

HdJit *hd_jit_link_take(const HdJitRequest *request, LLVMMemoryBufferRef object)
{
    HdArena arena = {0};
    HdJit *jit = hd_new(&arena, HdJit);
    *jit = (HdJit){arena, NULL, request, request->diagnostics->errors};
    LLVMErrorRef error = link_take(jit, object);
    if (error)
        report_first_error(jit, error);
    jit->request = NULL;
    if (request->diagnostics->errors == jit->errors_before)
        return jit;
    hd_jit_destroy(jit);
    return NULL;
}

void hd_jit_destroy(HdJit *jit)
{
    if (!jit)
        return;
    if (jit->orc)
        LLVMConsumeError(LLVMOrcDisposeLLJIT(jit->orc));
    hd_arena_release(&jit->arena);
}
