/* The function attributes that choose instructions. LLVM ends the process on an unknown CPU in one,
 * and prints on an unknown feature. */
#ifndef HD_CODEGEN_ATTRIBUTES_H
#define HD_CODEGEN_ATTRIBUTES_H

#include <llvm-c/Types.h>

#include "target/target.h"

/* Comes before a back end sees the module. A chosen target gives its attributes to each function
 * that has no CPU. Under an implied one, what is not safe is dropped with a warning. */
void hd_prepare_functions(const HdTarget *target, HdDiagnostics *diagnostics, LLVMModuleRef module);
/* Gives each function a section of its own. */
void hd_separate_functions(LLVMModuleRef module);
/* Removes the choices that another compiler made. */
void hd_forget_cpus(LLVMModuleRef module);

/* The number of the newest GPU that a function names, or 0. */
unsigned hd_newest_gpu(LLVMModuleRef module);
/* The target, with the features that the function's own attributes give if it is implied. */
const HdTarget *hd_function_target(HdArena *arena, const HdTarget *target, LLVMValueRef function);

#endif
