/* Refuses valid IR that would end the process, or fail to link, if the back end were given it. */
#ifndef HD_CODEGEN_LEGALITY_H
#define HD_CODEGEN_LEGALITY_H

#include <llvm-c/Types.h>

#include "target/target.h"

/* Returns false after reporting errors. */
bool hd_check_legality(const HdTarget *target, HdDiagnostics *diagnostics, LLVMModuleRef module);

/* The place of an instruction that uses a function or a global; nowhere if none has one. */
HdLoc hd_place_of_use(HdArena *arena, LLVMValueRef value);

#endif
