/* Describes exports to a host, and gives it one way to call them all. */
#ifndef HD_DRIVER_EXPORTS_H
#define HD_DRIVER_EXPORTS_H

#include <llvm-c/Types.h>

#include "heddle/steps.h"
#include "sema/tree.h"

typedef HD_LIST(HdExport) HdExports;

/* Adds the exports that the unit defines, with no addresses yet. Nothing points back into it. */
void hd_describe_exports(HdArena *arena, const HdUnit *unit, HdExports *exports);
/* Likewise adds the other functions that a module makes visible, but for kernels' masked forms. */
void hd_describe_functions(HdArena *arena, LLVMModuleRef module, bool has_kernels,
                           HdExports *exports);

/* Adds the function for `export->call` to the module, and returns its name in `arena`. Returns
 * NULL for an export whose values do not fit an HdValue. */
const char *hd_add_thunk(HdArena *arena, LLVMModuleRef module, const HdExport *export);

#endif
