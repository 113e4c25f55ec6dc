/* Sets LLVM up, and has it generate code. */
#include "codegen/machine.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/DebugInfo.h>
#include <pthread.h>
#include <string.h>

#include "codegen/attributes.h"
#include "codegen/launch_notes.h"
#include "codegen/legality.h"
#include "codegen/llvm_faults.h"
#include "codegen/long_blocks.h"
#include "codegen/long_switches.h"
#include "ir/globals.h"
#include "ir/location.h"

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

static void set_up_x86(void)
{
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeX86AsmParser(); /* without it, inline assembly ends the process */
}

static void set_up_nvptx(void)
{
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
}

/* A back end is set up when it is first asked for. LLVM's registry takes no lock, so this does,
 * but only until then. */
LLVMTargetRef hd_llvm_back_end(HdArchitecture architecture)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static _Atomic(LLVMTargetRef) back_ends[2];
    bool is_x86 = architecture == HD_ARCH_X86;
    if (!back_ends[is_x86]) {
        pthread_mutex_lock(&lock);
        if (!back_ends[is_x86]) {
            (is_x86 ? set_up_x86 : set_up_nvptx)();
            back_ends[is_x86] = LLVMGetTargetFromName(is_x86 ? "x86-64" : "nvptx64");
        }
        pthread_mutex_unlock(&lock);
    }
    return back_ends[is_x86];
}

static LLVMTargetMachineRef create_llvm_machine(const HdTarget *target, const char *features)
{
    if (target->architecture == HD_ARCH_OTHER) {
        /* Bitcode for x86 on other systems would differ by whether this had happened yet. */
        hd_llvm_back_end(HD_ARCH_X86);
        return NULL;
    }
    /* Position-independent code costs next to nothing on x86-64, and links everywhere. */
    return LLVMCreateTargetMachine(
        hd_llvm_back_end(target->architecture), target->triple, target->cpu, features,
        (LLVMCodeGenOptLevel)target->codegen_level, LLVMRelocPIC, LLVMCodeModelSmall);
}

HdMachine hd_machine_create(const HdTarget *target, HdDiagnostics *diagnostics)
{
    return (HdMachine){target, diagnostics, .llvm = create_llvm_machine(target, target->features)};
}

void hd_machine_destroy(HdMachine *machine)
{
    LLVMDisposeTargetMachine(machine->llvm);
    machine->llvm = NULL;
}

void hd_machine_retarget(HdMachine *machine, const HdTarget *target)
{
    hd_machine_destroy(machine);
    machine->target = target;
    machine->llvm = create_llvm_machine(target, target->features);
}

void hd_machine_set_layout(const HdMachine *machine, LLVMModuleRef module)
{
    if (!machine->llvm)
        return;
    LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(machine->llvm);
    LLVMSetModuleDataLayout(module, layout);
    LLVMDisposeTargetData(layout);
}

void hd_machine_claim(const HdMachine *machine, LLVMModuleRef module)
{
    if (!*LLVMGetTarget(module))
        LLVMSetTarget(module, machine->target->triple);
    hd_machine_set_layout(machine, module);
}

bool hd_check_layout(HdDiagnostics *diagnostics, LLVMModuleRef module)
{
    LLVMContextRef context = LLVMGetModuleContext(module);
    LLVMTargetDataRef layout = LLVMGetModuleDataLayout(module);
    const char *text = LLVMGetDataLayoutStr(module);
    /* 'A', 'G' and 'P' move the stack, variables and code to other address spaces. */
    if (!*text || (LLVMByteOrder(layout) == LLVMLittleEndian && LLVMPointerSize(layout) == 8 &&
                   LLVMABIAlignmentOfType(layout, LLVMInt64TypeInContext(context)) == 8 &&
                   LLVMABIAlignmentOfType(layout, LLVMDoubleTypeInContext(context)) == 8 &&
                   !strpbrk(text, "AGP")))
        return true;
    hd_error(diagnostics, (HdLoc){hd_ir_module_name(module), 0, 0},
             "data layout '%s' is for neither x86-64 nor NVPTX", text);
    return false;
}

static LLVMMemoryBufferRef run_back_end(HdDiagnostics *diagnostics, LLVMTargetMachineRef llvm,
                                        LLVMModuleRef module, LLVMCodeGenFileType type)
{
    size_t errors = diagnostics->errors;
    char *message = NULL;
    LLVMMemoryBufferRef code = NULL;
    LLVMSetTargetMachineAsmVerbosity(llvm, hd_ir_has_line_tables(module));
    if (LLVMTargetMachineEmitToMemoryBuffer(llvm, module, type, &message, &code))
        hd_error(diagnostics, (HdLoc){0}, "cannot generate code: %s", message);
    LLVMDisposeMessage(message);
    /* LLVM claims success after some errors that it gave to the diagnostic handler. */
    if (diagnostics->errors == errors)
        return code;
    LLVMDisposeMemoryBuffer(code);
    return NULL;
}

/* The version of PTX is the lowest that has all that the module uses. */
static LLVMMemoryBufferRef generate_ptx(const HdMachine *machine, LLVMModuleRef module,
                                        unsigned version)
{
    const char *features = hd_format(&machine->diagnostics->arena, "+ptx%u", version);
    HdArena scratch = {0};
    HdText notes = hd_launch_notes(&scratch, module);
    LLVMTargetMachineRef llvm = create_llvm_machine(machine->target, features);
    LLVMMemoryBufferRef code = run_back_end(machine->diagnostics, llvm, module, LLVMAssemblyFile);
    LLVMDisposeTargetMachine(llvm);
    if (code && notes.size) {
        HdText text = {.arena = &scratch};
        hd_text_append(&text, LLVMGetBufferStart(code), LLVMGetBufferSize(code));
        hd_text_printf(&text, "%s\n", notes.bytes);
        LLVMDisposeMemoryBuffer(code);
        code = LLVMCreateMemoryBufferWithMemoryRangeCopy(text.bytes, text.size, "");
    }
    hd_arena_release(&scratch);
    return code;
}

LLVMMemoryBufferRef hd_machine_generate(const HdMachine *machine, LLVMModuleRef module,
                                        LLVMCodeGenFileType type)
{
    const HdTarget *target = machine->target;
    HdDiagnostics *diagnostics = machine->diagnostics;
    if (target->architecture == HD_ARCH_OTHER) {
        hd_error(diagnostics, (HdLoc){hd_ir_module_name(module), 0, 0},
                 "cannot generate code for '%s', only for x86-64 Linux and NVPTX", target->triple);
        return NULL;
    }
    if (target->architecture == HD_ARCH_NVPTX && type == LLVMObjectFile) {
        hd_error(diagnostics, (HdLoc){0}, "NVPTX has no object files; its assembly is PTX");
        return NULL;
    }
    if (!hd_check_layout(diagnostics, module))
        return NULL;
    hd_machine_claim(machine, module);
    hd_prepare_functions(target, diagnostics, module);
    unsigned ptx;
    if (!hd_check_legality(machine, module, &ptx))
        return NULL;
    if (!machine->ir_files.count && hd_ir_has_only_locations(module))
        LLVMStripModuleDebugInfo(module); /* a kernel's locations served the diagnostics */
    if (hd_ir_has_line_tables(module))
        hd_ir_show_copy_marks(module);
    if (target->architecture == HD_ARCH_NVPTX)
        return generate_ptx(machine, module, ptx);
    hd_store_only_lanes(module);
    hd_drop_narrow_streams(module);
    hd_keep_blends(target, module);
    hd_nest_long_switches(module);
    hd_cut_long_blocks(module, !machine->ir_files.count);
    hd_pin_mask_registers(target, module);
    if (hd_ir_has_line_tables(module) && type == LLVMAssemblyFile)
        hd_ir_label_lines(module);
    if (target->has_function_sections)
        hd_separate_functions(module);
    return run_back_end(diagnostics, machine->llvm, module, type);
}
