/* Runs LLVM's own passes. */
#ifndef HD_CODEGEN_OPTIMIZER_H
#define HD_CODEGEN_OPTIMIZER_H

#include "codegen/machine.h"

/* The module must be valid. Returns false after reporting an error. `changed` may be NULL. */
bool hd_run_llvm_passes(const HdMachine *machine, LLVMModuleRef module, const char *pipeline,
                        bool *changed);

#endif
