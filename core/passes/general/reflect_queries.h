/* Finds a module's reflect queries, and traces each key back to constant strings. */
#ifndef HD_PASSES_GENERAL_REFLECT_QUERIES_H
#define HD_PASSES_GENERAL_REFLECT_QUERIES_H

#include <llvm-c/Target.h>

#include "base/diagnostics.h"
#include "ir/build.h"

typedef struct HdKey HdKey;

/* A string, or a choice between keys. Queries share keys, and choices may form cycles. */
struct HdKey {
    const char *text;    /* interned; NULL for a choice */
    LLVMValueRef source; /* a choice's select, phi, local variable, or load of one */
    /* A select's two sides, a phi's incoming keys, the key of each of a variable's `stores`, or a
     * load's variable. NULL stands for an undefined key. */
    HD_LIST(HdKey *) choices;
    HD_LIST(LLVMValueRef) stores;
    LLVMValueRef query; /* the first that uses it */
    int64_t offset;     /* added to whichever string is chosen */
    size_t index;       /* in HdQueries.keys */
};

typedef struct HdQuery {
    LLVMValueRef call;
    HdKey *key;
} HdQuery;

typedef struct HdQueries {
    HD_LIST(LLVMValueRef) functions; /* the declarations that they call */
    HD_LIST(HdQuery) list;
    HD_LIST(HdKey *) keys; /* each string once */
} HdQueries;

/* Changes nothing. Returns false after reporting every query that cannot be answered. */
bool hd_reflect_queries(HdArena *arena, HdDiagnostics *diagnostics, LLVMModuleRef module,
                        HdQueries *queries);

/* The pointer that a cast or a conversion call passes on; NULL for any other value. */
LLVMValueRef hd_reflect_converted(LLVMValueRef value);
/* The constant string at a pointer, seen through those and constant offsets; or NULL. */
const char *hd_reflect_string(LLVMTargetDataRef layout, LLVMValueRef pointer);

#endif
