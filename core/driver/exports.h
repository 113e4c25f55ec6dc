/* Describes exports to a host. */
#ifndef HD_DRIVER_EXPORTS_H
#define HD_DRIVER_EXPORTS_H

#include <llvm-c/Types.h>

#include "heddle/steps.h"
#include "sema/tree.h"

typedef HD_LIST(HdExport) HdExports;

/* Adds the exports that the unit defines, with no addresses yet. */
void hd_describe_exports(HdArena *arena, const HdUnit *unit, HdExports *exports);
/* Likewise adds the other functions that a module makes visible, but for kernels' masked forms. */
void hd_describe_functions(HdArena *arena, LLVMModuleRef module, bool has_kernels,
                           HdExports *exports);

static inline bool hd_data_is_address(HdDataKind kind)
{
    return kind == HD_DATA_POINTER || kind == HD_DATA_REFERENCE;
}

/* What an HdValue points at, because it cannot hold it. */
static inline bool hd_data_is_aggregate(HdDataKind kind)
{
    return kind == HD_DATA_STRUCT || kind == HD_DATA_VECTOR;
}

#endif
