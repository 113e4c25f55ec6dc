/* Both sides of a call: entering and leaving a function, and calling one with the mask. */
#ifndef HD_SPMD_CALLS_H
#define HD_SPMD_CALLS_H

#include "spmd/abi.h"
#include "spmd/memory.h"

typedef struct HdFrame {
    HdAbi abi;
    HdOperand *arguments; /* an aggregate among them is the function's own copy */
    HdPlace result;       /* has no address if the function returns void */
} HdFrame;

/* Reads the arguments and the function mask. */
HdFrame hd_spmd_enter_function(HdSpmd *spmd, HdAbi abi);
/* Returns for the running lanes; the value is ignored in a void function. */
void hd_spmd_return(HdSpmd *spmd, const HdFrame *frame, HdOperand value);
/* Waits for the function's tasks, and returns to the caller. */
void hd_spmd_leave_function(HdSpmd *spmd, const HdFrame *frame);

/* Calls a function or a uniform pointer. It is for the caller to say whether that needs lanes. */
HdOperand hd_spmd_call(HdSpmd *spmd, const HdAbi *abi, LLVMValueRef callee,
                       const HdOperand *arguments);
/* Calls each distinct pointer once, with its lanes, and merges the results into a `type`. */
HdOperand hd_spmd_call_varying(HdSpmd *spmd, const HdAbi *abi, LLVMValueRef callees,
                               HdOperand *arguments, const HdType *type);

#endif
