/* Refuses valid IR that would end the process, or fail to link, if the back end were given it. */
#ifndef HD_CODEGEN_LEGALITY_H
#define HD_CODEGEN_LEGALITY_H

#include <llvm-c/Types.h>

#include "codegen/machine.h"

/* Returns false after reporting errors. For NVPTX, `ptx` gets the version that the module needs. */
bool hd_check_legality(const HdMachine *machine, LLVMModuleRef module, unsigned *ptx);

/* The place of an instruction that uses a function or a global; nowhere if none has one. */
HdLoc hd_place_of_use(HdArena *arena, LLVMValueRef value);

#endif
