/* LLVM's back end for one target. */
#ifndef HD_CODEGEN_MACHINE_H
#define HD_CODEGEN_MACHINE_H

#include <llvm-c/Error.h>
#include <llvm-c/TargetMachine.h>

#include "target/target.h"

/* Every function below that can fail returns false after reporting an error to `diagnostics`. */
typedef struct HdMachine {
    const HdTarget *target;
    HdDiagnostics *diagnostics;
    LLVMTargetMachineRef llvm;      /* NULL for HD_ARCH_OTHER */
    HD_LIST(const char *) ir_files; /* the IR that went into the module, by name */
} HdMachine;

/* An LLVM context that reports to `diagnostics`, where a bare one would print or exit. */
LLVMContextRef hd_llvm_context_create(HdDiagnostics *diagnostics);
/* Consumes an error, if there is one, and reports it after `what`. */
bool hd_llvm_succeeded(HdDiagnostics *diagnostics, LLVMErrorRef error, const char *what);
/* `maker` is what gets the blame for invalid IR. */
bool hd_llvm_verify(HdDiagnostics *diagnostics, LLVMModuleRef module, const char *maker);

LLVMTargetRef hd_llvm_back_end(HdArchitecture architecture);

HdMachine hd_machine_create(const HdTarget *target, HdDiagnostics *diagnostics);
void hd_machine_destroy(HdMachine *machine);
void hd_machine_retarget(HdMachine *machine, const HdTarget *target);

void hd_machine_set_layout(const HdMachine *machine, LLVMModuleRef module);
/* Gives a module the target's layout, and its triple if it has none. */
void hd_machine_claim(const HdMachine *machine, LLVMModuleRef module);
/* Whether a module's layout, if it has one, puts C's types where x86-64 and NVPTX do. */
bool hd_check_layout(HdDiagnostics *diagnostics, LLVMModuleRef module);

/* Generates code for a valid module, which is of no further use. Returns NULL if it fails. */
LLVMMemoryBufferRef hd_machine_generate(const HdMachine *machine, LLVMModuleRef module,
                                        LLVMCodeGenFileType type);

#endif
