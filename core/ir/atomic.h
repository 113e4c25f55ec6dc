/* Atomic updates of memory: one for the whole gang, or one for each running lane.
 *
 * The second is the gang operation "heddle.atomic.<global or local>.<operation>.<type>", which
 * takes
 * (<W x ptr> pointers, <W x T> values, <W x i1> mask) and gives what each lane found in memory.
 * Compare-and-exchange takes <W x T> expected as well, last. Lanes take turns in any order, and the
 * mask may be all off. A local one need not be atomic against other gangs. */
#ifndef HD_IR_ATOMIC_H
#define HD_IR_ATOMIC_H

#include "ir/build.h"

/* Those that exchange take integers only. The float forms of min and max skip NaN. */
typedef struct HdAtomicOperation {
    const char *name;
    LLVMAtomicRMWBinOp code;
    LLVMOpcode opcode;     /* what makes the new value, */
    const char *intrinsic; /* or else this; neither for an exchange */
    bool compares;
} HdAtomicOperation;

/* Its values are all scalars, with no mask, or all vectors. */
typedef struct HdAtomic {
    const HdAtomicOperation *operation;
    bool is_local;
    LLVMValueRef pointer, value, mask, expected;
} HdAtomic;

/* By LLVM's name for it, such as "umin" or "cmpxchg"; NULL if there is none. */
const HdAtomicOperation *hd_atomic_operation(const char *name);
/* Gives the old value. Scalars become LLVM's own atomic, or a load and a store if it is local. */
LLVMValueRef hd_atomic_build(LLVMBuilderRef builder, const HdAtomic *atomic);
/* LLVM's own atomic on scalars, local or not. `scope` is one of LLVM's, and "" the whole system. */
LLVMValueRef hd_atomic_build_scoped(LLVMBuilderRef builder, const HdAtomic *atomic,
                                    LLVMAtomicOrdering ordering, const char *scope);
/* Whether it orders other accesses on every target. Global exchanges do, as locks are made of them.
 */
bool hd_atomic_is_barrier(const HdAtomic *atomic);
/* If an instruction came from hd_atomic_build and need not be a barrier, makes it none, and atomic
 * only within `scope`. */
void hd_atomic_relax(LLVMValueRef instruction, const char *scope);
/* False unless the instruction is the gang operation. */
bool hd_atomic_read(LLVMValueRef instruction, HdAtomic *atomic);

#endif
