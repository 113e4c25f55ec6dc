/* Gives a host one way to call every export. */
#ifndef HD_DRIVER_THUNKS_H
#define HD_DRIVER_THUNKS_H

#include "driver/exports.h"

/* Whether it takes or returns a struct or a short vector by value. */
bool hd_passes_aggregate(const HdExport *export);
/* Adds the function for `export->call` to the module, and returns its name in `arena`, or "" if
 * there can be none. Only of an export from source is it known how a struct or a vector passes. */
const char *hd_add_thunk(HdArena *arena, LLVMModuleRef module, const HdExport *export,
                         bool is_from_source);

#endif
