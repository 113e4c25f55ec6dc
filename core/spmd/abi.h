/* How arguments and results cross a call. */
#ifndef HD_SPMD_ABI_H
#define HD_SPMD_ABI_H

#include "spmd/module.h"

typedef enum HdPassingKind {
    HD_PASS_SCALAR,    /* void too */
    HD_PASS_ADDRESS,   /* of a copy that the callee may change, or of room for the result */
    HD_PASS_STACK,     /* C's copy on the stack */
    HD_PASS_REGISTERS, /* C's small struct, in up to two pieces of eight bytes */
} HdPassingKind;

typedef struct HdPassing {
    HdPassingKind kind;
    const HdType *type; /* a pointer in place of a reference */
    unsigned first;     /* of the LLVM parameters that carry it */
    LLVMTypeRef pieces; /* in registers: a struct of them */
} HdPassing;

/* The LLVM parameters are the result's address if it has one, the arguments, and then the mask. */
typedef struct HdAbi {
    LLVMTypeRef type;
    HdPassing result, *parameters;
    size_t count;
    bool has_mask;
} HdAbi;

/* A function that takes no mask follows the x86-64 System V rules, so that C can call it or be it.
 * `for_c` asks for that form of any function. A task is called in a way of its own, by tasks.h. */
HdAbi hd_abi_of(HdSpmdModule *module, const HdType *function, bool for_c);
/* Gives a function or a call the attributes that the ABI needs. */
void hd_abi_mark(HdSpmdModule *module, const HdAbi *abi, LLVMValueRef target);

#endif
