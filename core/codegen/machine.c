/* Sets LLVM up, and has it generate code. */
#include "codegen/machine.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/DebugInfo.h>
#include <pthread.h>
#include <string.h>

#include "codegen/legality.h"
#include "codegen/llvm_faults.h"
#include "ir/build.h"

static void report_llvm_diagnostic(LLVMDiagnosticInfoRef info, void *diagnostics)
{
    LLVMDiagnosticSeverity severity = LLVMGetDiagInfoSeverity(info);
    if (severity != LLVMDSError && severity != LLVMDSWarning)
        return;
    char *message = LLVMGetDiagInfoDescription(info);
    hd_report(diagnostics, severity == LLVMDSError ? HD_SEVERITY_ERROR : HD_SEVERITY_WARNING,
              (HdLoc){0}, "%s", message);
    LLVMDisposeMessage(message);
}

LLVMContextRef hd_llvm_context_create(HdDiagnostics *diagnostics)
{
    LLVMContextRef context = LLVMContextCreate();
    LLVMContextSetDiagnosticHandler(context, report_llvm_diagnostic, diagnostics);
    return context;
}

bool hd_llvm_succeeded(HdDiagnostics *diagnostics, LLVMErrorRef error, const char *what)
{
    if (!error)
        return true;
    char *message = LLVMGetErrorMessage(error);
    hd_error(diagnostics, (HdLoc){0}, "%s: %s", what, message);
    LLVMDisposeErrorMessage(message);
    return false;
}

bool hd_llvm_verify(HdDiagnostics *diagnostics, LLVMModuleRef module, const char *maker)
{
    char *message = NULL;
    bool is_broken = LLVMVerifyModule(module, LLVMReturnStatusAction, &message);
    if (is_broken)
        hd_error(diagnostics, (HdLoc){0}, "%s left invalid IR: %.1000s", maker, message);
    LLVMDisposeMessage(message);
    return !is_broken;
}

static void set_up_llvm(void)
{
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeX86AsmParser(); /* without it, inline assembly ends the process */
}

HdMachine hd_machine_create(const HdTarget *target, HdDiagnostics *diagnostics)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up_llvm);
    /* Position-independent code costs next to nothing on x86-64, and links everywhere. */
    LLVMTargetMachineRef llvm = LLVMCreateTargetMachine(
        LLVMGetTargetFromName("x86-64"), target->triple, target->cpu, target->features,
        (LLVMCodeGenOptLevel)target->codegen_level, LLVMRelocPIC, LLVMCodeModelSmall);
    return (HdMachine){target, diagnostics, llvm};
}

void hd_machine_destroy(HdMachine *machine)
{
    LLVMDisposeTargetMachine(machine->llvm);
}

LLVMModuleRef hd_machine_new_module(const HdMachine *machine, LLVMContextRef context,
                                    const char *name)
{
    LLVMModuleRef module = LLVMModuleCreateWithNameInContext(name, context);
    LLVMSetTarget(module, machine->target->triple);
    LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(machine->llvm);
    LLVMSetModuleDataLayout(module, layout);
    LLVMDisposeTargetData(layout);
    return module;
}

static void add_string_attribute(LLVMValueRef function, const char *key, const char *value)
{
    LLVMContextRef context = LLVMGetTypeContext(LLVMTypeOf(function));
    LLVMAddAttributeAtIndex(
        function, LLVMAttributeFunctionIndex,
        LLVMCreateStringAttribute(context, key, strlen(key), value, strlen(value)));
}

void hd_machine_adopt_functions(const HdMachine *machine, LLVMModuleRef module)
{
    enum { ASYNCHRONOUS_UNWIND_TABLE = 2 };
    static const char tune_key[] = "tune-cpu";
    const HdTarget *target = machine->target;
    HdArena arena = {0};
    /* The policy chooses which gathers remain. Without this, LLVM may split them on AVX2. */
    const char *features = hd_format(&arena, "%s,+fast-gather", target->features);
    HD_EACH_FUNCTION (function, module) {
        if (LLVMIsDeclaration(function) ||
            LLVMGetStringAttributeAtIndex(function, LLVMAttributeFunctionIndex, tune_key,
                                          strlen(tune_key)))
            continue;
        add_string_attribute(function, "target-cpu", target->cpu);
        add_string_attribute(function, "target-features", features);
        add_string_attribute(function, tune_key, target->tune_cpu);
        /* Intel's tunings would stop at 256 bits. Wider vectors stay legal only while there is no
         * "min-legal-vector-width". */
        add_string_attribute(function, "prefer-vector-width", "512");
        /* A large frame must hit the guard page, and not step over it. */
        add_string_attribute(function, "probe-stack", "inline-asm");
        /* Debuggers and profilers walk through kernels by these tables. */
        hd_ir_add_attribute(function, LLVMAttributeFunctionIndex, "uwtable",
                            ASYNCHRONOUS_UNWIND_TABLE);
    }
    hd_arena_release(&arena);
}

LLVMMemoryBufferRef hd_machine_generate(const HdMachine *machine, LLVMModuleRef module,
                                        LLVMCodeGenFileType type)
{
    if (!hd_check_legality(machine->target, machine->diagnostics, module))
        return NULL;
    LLVMStripModuleDebugInfo(module); /* locations served the diagnostics */
    hd_machine_adopt_functions(machine, module);
    if (hd_target_has(machine->target, "avx512vl"))
        hd_pin_mask_registers(module);

    size_t errors = machine->diagnostics->errors;
    char *message = NULL;
    LLVMMemoryBufferRef code = NULL;
    if (LLVMTargetMachineEmitToMemoryBuffer(machine->llvm, module, type, &message, &code))
        hd_error(machine->diagnostics, (HdLoc){0}, "cannot generate code: %s", message);
    LLVMDisposeMessage(message);
    /* LLVM claims success after some errors that it gave to the diagnostic handler. */
    if (machine->diagnostics->errors == errors)
        return code;
    LLVMDisposeMemoryBuffer(code);
    return NULL;
}
