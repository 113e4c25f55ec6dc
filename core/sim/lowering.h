/* What the files that turn a GPU's module into an x86 one share. */
#ifndef HD_SIM_LOWERING_H
#define HD_SIM_LOWERING_H

#include <llvm-c/Target.h>

#include "ir/build.h"
#include "sim/grid.h"

/* A service may read this many operands. Those that the instruction lacks are junk. */
enum { HD_SIM_OPERANDS = 5 };

typedef struct HdSimLowering {
    HdSimulation *simulation;
    HdDiagnostics *diagnostics;
    HdArena arena;
    HdNames files; /* in the simulation's arena */
    LLVMModuleRef module;
    LLVMTargetDataRef layout;
    LLVMBuilderRef builder;
    LLVMTypeRef int64, pointer;
    LLVMValueRef operands; /* the array that the current function gives to services */
} HdSimLowering;

/* A site at an instruction or a function. */
HdSimSite *hd_sim_new_site(HdSimLowering *lowering, LLVMValueRef at, const char *name,
                           unsigned operation);
/* Takes scalars of up to 64 bits, and returns an i64. */
LLVMValueRef hd_sim_build_service(HdSimLowering *lowering, HdSimService *service,
                                  const HdSimSite *site, const LLVMValueRef *operands,
                                  unsigned count);
/* Builds the check of an access of `size` bytes. */
void hd_sim_build_access(HdSimLowering *lowering, LLVMValueRef instruction, unsigned operation,
                         LLVMValueRef address, LLVMValueRef size, unsigned alignment);
/* Builds a trap that is taken if `condition` holds, or always if that is NULL. */
void hd_sim_build_trap(HdSimLowering *lowering, LLVMValueRef instruction, const char *reason,
                       LLVMValueRef condition);

/* Checks a call, or replaces it if only a GPU has what it calls. The builder stands before it. */
void hd_sim_lower_call(HdSimLowering *lowering, LLVMValueRef call);

#endif
