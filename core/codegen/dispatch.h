/* Code that chooses among the builds of a function for several x86 targets. */
#ifndef HD_CODEGEN_DISPATCH_H
#define HD_CODEGEN_DISPATCH_H

#include <llvm-c/Types.h>

#include "target/target.h"

enum { HD_MAX_PARTS = 16 };

typedef struct HdDispatched {
    const char *name;
    unsigned parts; /* a bit for each that defines it, as name_suffix */
} HdDispatched;

typedef struct HdDispatch {
    size_t part_count;
    const HdTarget *targets[HD_MAX_PARTS]; /* best first */
    const char *suffixes[HD_MAX_PARTS];
    HD_LIST(HdDispatched *) functions;
} HdDispatch;

/* Defines the functions in an empty module for `target`. */
void hd_write_dispatcher(const HdTarget *target, const HdDispatch *dispatch, LLVMModuleRef module);

#endif
