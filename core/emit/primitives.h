/* The operations that the standard library cannot write in the language itself. */
#ifndef HD_EMIT_PRIMITIVES_H
#define HD_EMIT_PRIMITIVES_H

#include "heddle/steps.h"
#include "ir/build.h"
#include "sema/tree.h"

typedef struct HdPrimitiveCall {
    LLVMBuilderRef builder;
    const HdFunction *function;
    const HdMathOptions *math;
    /* Scalars, or vectors of the gang's width. A bool is i1, and a reference is a pointer. */
    LLVMValueRef *arguments;
    LLVMTypeRef result;
    LLVMValueRef mask; /* only if the primitive is masked */
} HdPrimitiveCall;

typedef struct HdPrimitive {
    const char *name;
    LLVMValueRef (*build)(const HdPrimitiveCall *call); /* adds no blocks; NULL for void */
    bool is_masked;
    bool is_speculable; /* harmless when no lane is running */
} HdPrimitive;

/* Those of primitives_machine.c, up to one with no name. */
extern const HdPrimitive hd_machine_primitives[];

/* NULL if there is none of that name. */
const HdPrimitive *hd_primitive_find(const char *name);

#endif
