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
    LLVMTargetMachineRef llvm;
} HdMachine;

/* An LLVM context that reports to `diagnostics`, where a bare one would print or exit. */
LLVMContextRef hd_llvm_context_create(HdDiagnostics *diagnostics);
/* Consumes an error, if there is one, and reports it after `what`. */
bool hd_llvm_succeeded(HdDiagnostics *diagnostics, LLVMErrorRef error, const char *what);
/* `maker` is what gets the blame for invalid IR. */
bool hd_llvm_verify(HdDiagnostics *diagnostics, LLVMModuleRef module, const char *maker);

HdMachine hd_machine_create(const HdTarget *target, HdDiagnostics *diagnostics);
void hd_machine_destroy(HdMachine *machine);

/* An empty module with the target's triple and data layout. */
LLVMModuleRef hd_machine_new_module(const HdMachine *machine, LLVMContextRef context,
                                    const char *name);
/* Gives the target's attributes to each function that lacks them. */
void hd_machine_adopt_functions(const HdMachine *machine, LLVMModuleRef module);

/* Generates code for a valid module, which is of no further use. Returns NULL if it fails. */
LLVMMemoryBufferRef hd_machine_generate(const HdMachine *machine, LLVMModuleRef module,
                                        LLVMCodeGenFileType type);

#endif
