/* Links modules, with the checks that LLVM's linker leaves out. */
#ifndef HD_CODEGEN_LINKER_H
#define HD_CODEGEN_LINKER_H

#include <llvm-c/Types.h>

#include "base/diagnostics.h"
#include "heddle/steps.h"

/* Reports each name that the two modules disagree on. It changes neither. */
bool hd_check_link(HdDiagnostics *diagnostics, LLVMModuleRef module, LLVMModuleRef other,
                   HdLinkMode mode);
/* Destroys `other`, which has passed that check. After a failure, `module` is of no further use. */
bool hd_link_take(HdDiagnostics *diagnostics, LLVMModuleRef module, LLVMModuleRef other,
                  HdLinkMode mode);

#endif
