/* Each object gets an LLJIT of its own, so programs share no names and no locks. It links with
 * RuntimeDyld, because LLVM-C gives no say in JITLink's memory: see jit_memory.c. */
#include "codegen/jit.h"

#include <llvm-c/Core.h>
#include <llvm-c/LLJIT.h>
#include <string.h>

#include "base/os.h"
#include "codegen/jit_memory.h"
#include "codegen/jit_tools.h"
#include "codegen/libgcc.h"
#include "codegen/machine.h"
#include "runtime/tasks.h"

struct HdJit {
    HdArena arena;
    HdHost host; /* the code refers to it */
    HdElf elf;
    HdJitMemory memory;
    LLVMOrcLLJITRef orc;
    HdDebuggerEntry debugger_entry;
    bool is_in_perf_map;
};

static const char host_symbol[] = "heddle.host";

enum { ALLOC, LAUNCH, SYNC, TASK_CALLS };
static const char *const task_calls[TASK_CALLS] = {"ISPCAlloc", "ISPCLaunch", "ISPCSync"};

typedef struct Import {
    const char *name;
    uintptr_t address;
} Import;

typedef struct Linker {
    HdJit *jit;
    const HdJitRequest *request;
    uintptr_t tasks[TASK_CALLS]; /* chosen together, when the first is needed */
    HdArena scratch;
    HD_LIST(Import) imports;
    HdMap addresses; /* of the exports, by ORC's names for them */
    bool has_failed;
} Linker;

void hd_jit_pass_host_to_sync(LLVMModuleRef module)
{
    LLVMValueRef sync = LLVMGetNamedFunction(module, task_calls[SYNC]);
    if (!sync || !LLVMIsDeclaration(sync) || !LLVMGetFirstUse(sync))
        return;
    LLVMContextRef llvm = LLVMGetModuleContext(module);
    LLVMTypeRef pointer = LLVMPointerTypeInContext(llvm, 0), none = LLVMVoidTypeInContext(llvm);
    LLVMTypeRef parameters[] = {pointer, pointer};
    LLVMValueRef wrapper =
        LLVMAddFunction(module, "heddle.sync", LLVMFunctionType(none, parameters, 1, false));
    LLVMSetLinkage(wrapper, LLVMInternalLinkage);
    LLVMReplaceAllUsesWith(sync, wrapper);

    LLVMValueRef arguments[] = {LLVMGetParam(wrapper, 0),
                                LLVMAddGlobal(module, LLVMInt8TypeInContext(llvm), host_symbol)};
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(llvm);
    LLVMPositionBuilderAtEnd(builder, LLVMAppendBasicBlockInContext(llvm, wrapper, ""));
    LLVMTypeRef type = LLVMFunctionType(none, parameters, 2, false);
    LLVMSetTailCall(LLVMBuildCall2(builder, type, sync, arguments, 2, ""), true);
    LLVMBuildRetVoid(builder);
    LLVMDisposeBuilder(builder);
}

static uintptr_t find_in_host(const HdJitRequest *request, const char *name)
{
    return (uintptr_t)request->find_symbol(request->user, name);
}

/* The three share a handle, so they must come from one place. */
static bool choose_tasks(Linker *linker)
{
    const HdHost *host = &linker->jit->host;
    HdDiagnostics *diagnostics = linker->request->diagnostics;
    uintptr_t *tasks = linker->tasks;
    const char *given = NULL, *lacked = NULL;
    for (size_t i = 0; i < TASK_CALLS; i++) {
        tasks[i] = find_in_host(linker->request, task_calls[i]);
        *(tasks[i] ? &given : &lacked) = task_calls[i];
    }
    if (given && lacked)
        hd_error(diagnostics, (HdLoc){0}, "the host supplies '%s', so it must supply '%s' too",
                 given, lacked);
    if (given)
        return !lacked;

    tasks[ALLOC] = (uintptr_t)ISPCAlloc;
    if (!host->run_jobs) {
        tasks[LAUNCH] = (uintptr_t)ISPCLaunch;
        tasks[SYNC] = (uintptr_t)ISPCSync;
        return true;
    }
    tasks[LAUNCH] = (uintptr_t)hd_jobs_launch;
    tasks[SYNC] = (uintptr_t)hd_jobs_sync;
    if (host->thread_count < 1)
        hd_error(diagnostics, (HdLoc){0},
                 "a host with run_jobs needs a thread_count of at least 1, not %d",
                 host->thread_count);
    return host->thread_count >= 1;
}

static HdLoc place_of_use(const HdJitRequest *request, const char *name)
{
    for (size_t i = 0; i < request->use_count && request->diagnostics->errors < HD_MAX_ERRORS; i++)
        if (!strcmp(request->uses[i].name, name))
            return request->uses[i].loc;
    return (HdLoc){0};
}

/* Returns 0 after reporting an error. */
static uintptr_t resolve(Linker *linker, const char *name, bool is_optional)
{
    if (!strcmp(name, host_symbol))
        return (uintptr_t)&linker->jit->host;
    for (size_t i = 0; i < TASK_CALLS; i++)
        if (!strcmp(name, task_calls[i]))
            return linker->tasks[i] || choose_tasks(linker) ? linker->tasks[i] : 0;
    uintptr_t address = find_in_host(linker->request, name);
    if (!address)
        address = hd_libgcc_routine(name);
    if (!address)
        address = (uintptr_t)hd_os_find_symbol(name);
    if (address)
        return address;
    /* RuntimeDyld ends the process over an address of 0. For this one, it leaves references null.
     */
    if (is_optional)
        return UINTPTR_MAX;
    hd_error(linker->request->diagnostics, place_of_use(linker->request, name),
             "'%s' is defined neither by the kernel nor by this process", name);
    return 0;
}

/* ORC could ask for them, but in an order that varies, and without saying which are weak. */
static bool resolve_imports(Linker *linker)
{
    const HdElf *elf = &linker->jit->elf;
    bool has_all = true;
    for (size_t i = 1; i < elf->symbol_count; i++) {
        const Elf64_Sym *symbol = &elf->symbols[i];
        const char *name = elf->names + symbol->st_name;
        if (symbol->st_shndx != SHN_UNDEF || !strcmp(name, "_GLOBAL_OFFSET_TABLE_"))
            continue;
        uintptr_t address = resolve(linker, name, ELF64_ST_BIND(symbol->st_info) == STB_WEAK);
        hd_push(&linker->scratch, &linker->imports, (Import){name, address});
        has_all &= address != 0;
    }
    return has_all;
}

/* ORC follows a cause with its consequences, which would only be noise. */
static bool succeeded(Linker *linker, LLVMErrorRef error)
{
    if (linker->has_failed)
        LLVMConsumeError(error);
    else if (!hd_llvm_succeeded(linker->request->diagnostics, error, "cannot load the code"))
        linker->has_failed = true;
    return !linker->has_failed;
}

static void report_error(void *linker, LLVMErrorRef error)
{
    succeeded(linker, error);
}

static void ignore_error(void *user, LLVMErrorRef error)
{
    (void)user;
    LLVMConsumeError(error);
}

/* ORC generates no code here, so a bare machine serves. Left alone, it would probe the CPU. */
static LLVMErrorRef create_orc(HdJit *jit)
{
    LLVMTargetMachineRef bare =
        LLVMCreateTargetMachine(hd_llvm_back_end(HD_ARCH_X86), "x86_64-unknown-linux-gnu", "", "",
                                LLVMCodeGenLevelNone, LLVMRelocPIC, LLVMCodeModelSmall);
    LLVMOrcLLJITBuilderRef builder = LLVMOrcCreateLLJITBuilder();
    LLVMOrcLLJITBuilderSetJITTargetMachineBuilder(
        builder, LLVMOrcJITTargetMachineBuilderCreateFromTargetMachine(bare));
    LLVMOrcLLJITBuilderSetObjectLinkingLayerCreator(builder, hd_jit_memory_layer, &jit->memory);
    return LLVMOrcCreateLLJIT(&jit->orc, builder);
}

static LLVMErrorRef define_imports(Linker *linker, LLVMOrcExecutionSessionRef session,
                                   LLVMOrcJITDylibRef library)
{
    size_t count = linker->imports.count;
    LLVMOrcCSymbolMapPair *pairs = hd_new_array(&linker->scratch, LLVMOrcCSymbolMapPair, count);
    for (size_t i = 0; i < count; i++) {
        Import import = linker->imports.items[i];
        pairs[i] =
            (LLVMOrcCSymbolMapPair){LLVMOrcExecutionSessionIntern(session, import.name),
                                    {import.address, {LLVMJITSymbolGenericFlagsExported, 0}}};
    }
    /* Nothing can clash with them, as the library is empty. */
    return LLVMOrcJITDylibDefine(library, LLVMOrcAbsoluteSymbols(pairs, count));
}

static void receive_exports(LLVMErrorRef error, LLVMOrcCSymbolMapPairs found, size_t count,
                            void *user)
{
    Linker *linker = user;
    if (!succeeded(linker, error))
        return;
    for (size_t i = 0; i < count; i++)
        *(uintptr_t *)hd_map_get(&linker->addresses, found[i].Name) = found[i].Sym.Address;
}

/* This is what makes ORC link, which it does on this thread and before it returns. */
static void find_exports(Linker *linker, LLVMOrcExecutionSessionRef session,
                         LLVMOrcJITDylibRef library)
{
    const HdJitRequest *request = linker->request;
    HdArena *scratch = &linker->scratch;
    HD_LIST(LLVMOrcCLookupSetElement) wanted = {0};
    const uintptr_t **addresses = hd_new_array(scratch, const uintptr_t *, request->symbol_count);
    for (size_t i = 0; i < request->symbol_count; i++) {
        LLVMOrcSymbolStringPoolEntryRef name =
            LLVMOrcExecutionSessionIntern(session, request->symbols[i].name);
        if (!hd_map_get(&linker->addresses, name)) {
            hd_map_put(scratch, &linker->addresses, name, hd_new(scratch, uintptr_t));
            hd_push(scratch, &wanted,
                    (LLVMOrcCLookupSetElement){name, LLVMOrcSymbolLookupFlagsRequiredSymbol});
        }
        addresses[i] = hd_map_get(&linker->addresses, name);
    }
    LLVMOrcCJITDylibSearchOrderElement order = {library, LLVMOrcJITDylibLookupFlagsMatchAllSymbols};
    LLVMOrcExecutionSessionLookup(session, LLVMOrcLookupKindStatic, &order, 1, wanted.items,
                                  wanted.count, receive_exports, linker);
    for (size_t i = 0; i < request->symbol_count; i++)
        memcpy(request->symbols[i].address, addresses[i], sizeof *addresses[i]);
}

static bool link_object(Linker *linker)
{
    HdJit *jit = linker->jit;
    if (!succeeded(linker, create_orc(jit)))
        return false;
    LLVMOrcExecutionSessionRef session = LLVMOrcLLJITGetExecutionSession(jit->orc);
    LLVMOrcExecutionSessionSetErrorReporter(session, report_error, linker);
    /* The main library has names of its own, such as atexit, and searches the process. */
    LLVMOrcJITDylibRef library = LLVMOrcExecutionSessionCreateBareJITDylib(session, "program");
    if (succeeded(linker, define_imports(linker, session, library))) {
        LLVMMemoryBufferRef object =
            LLVMCreateMemoryBufferWithMemoryRange(jit->elf.file, jit->elf.file_size, "", false);
        if (succeeded(linker, LLVMOrcLLJITAddObjectFile(jit->orc, library, object)))
            find_exports(linker, session, library);
    }
    LLVMOrcExecutionSessionSetErrorReporter(session, ignore_error, NULL);
    return !linker->has_failed;
}

/* What follows "___" tells overloads apart for a linker, and is noise in a backtrace or profile. */
static void shorten_name(char *name)
{
    char *mangling = *name ? strstr(name + 1, "___") : NULL;
    while (mangling && mangling[3] == '_')
        mangling++;
    if (mangling)
        *mangling = '\0';
}

/* Gives the functions that are not exports the names that they have in the source. */
static void shorten_names(Linker *linker)
{
    const HdElf *elf = &linker->jit->elf;
    LLVMOrcExecutionSessionRef session = LLVMOrcLLJITGetExecutionSession(linker->jit->orc);
    for (size_t i = 1; i < elf->symbol_count; i++) {
        char *name = elf->names + elf->symbols[i].st_name;
        if (ELF64_ST_TYPE(elf->symbols[i].st_info) != STT_FUNC)
            continue;
        LLVMOrcSymbolStringPoolEntryRef entry = LLVMOrcExecutionSessionIntern(session, name);
        if (!hd_map_get(&linker->addresses, entry))
            shorten_name(name);
        LLVMOrcReleaseSymbolStringPoolEntry(entry);
    }
}

HdJit *hd_jit_link(const HdJitRequest *request)
{
    HdArena arena = {0};
    HdJit *jit = hd_new(&arena, HdJit);
    jit->elf.file = hd_arena_copy(&arena, request->object.data, request->object.size);
    jit->elf.file_size = request->object.size;
    jit->arena = arena;
    jit->memory.arena = &jit->arena;
    jit->host = *request->host;
    Linker linker = {.jit = jit, .request = request};
    HdDiagnostics *diagnostics = request->diagnostics;
    bool is_loaded = hd_elf_read(&jit->elf, diagnostics) && resolve_imports(&linker) &&
                     hd_jit_memory_map(&jit->memory, &jit->elf, diagnostics) &&
                     link_object(&linker) &&
                     hd_jit_memory_seal(&jit->memory, &jit->elf, diagnostics);
    if (is_loaded)
        shorten_names(&linker);
    hd_arena_release(&linker.scratch);
    if (!is_loaded) {
        hd_jit_destroy(jit);
        return NULL;
    }
    hd_debugger_add(&jit->debugger_entry, &jit->elf);
    jit->is_in_perf_map = hd_perf_map_add(&jit->elf, request->diagnostics);
    return jit;
}

void hd_jit_destroy(HdJit *jit)
{
    if (!jit)
        return;
    hd_debugger_remove(&jit->debugger_entry);
    if (jit->orc)
        LLVMConsumeError(LLVMOrcDisposeLLJIT(jit->orc));
    /* Later code at these addresses would be mistaken for this: perf's map cannot take a name back,
     * and GDB would think that its breakpoints were still in place. */
    hd_jit_memory_unmap(&jit->memory, jit->is_in_perf_map || hd_debugger_is_watching());
    hd_arena_release(&jit->arena);
}
