/* Places in memory, and the loads, masked stores, gathers and scatters that reach them. */
#ifndef HD_SPMD_MEMORY_H
#define HD_SPMD_MEMORY_H

#include "spmd/regions.h"

typedef enum HdReach {
    HD_REACH_REGISTER, /* a slot that holds a scalar in its value type */
    HD_REACH_PRIVATE,  /* other memory of this call alone, where a store may rewrite idle lanes */
    HD_REACH_WHOLE,    /* shared, but all lanes of it exist and so may be read */
    HD_REACH_POINTED,  /* nothing is known of the idle lanes */
} HdReach;

/* Where an aggregate lies that is, or is inside, an element of an soa array. */
typedef struct HdSlice {
    const HdType *block;   /* what the array repeats; NULL for any other place */
    const HdType *columns; /* the part of a block that holds it; the address is that of the first */
    LLVMValueRef index;    /* of the element: an i64 or a vector of them */
} HdSlice;

typedef struct HdPlace {
    const HdType *type;   /* what is in memory */
    LLVMValueRef address; /* a pointer, or a vector of them if each lane has its own */
    HdReach reach;
    /* For the first two reaches, the depth at which the object was made. Lanes that are idle at
     * that depth will never read it, so a store there needs no mask. */
    int depth;
    bool is_temporary; /* nothing else will read it */
    HdSlice slice;     /* an operand never has one */
} HdPlace;

enum { HD_ALWAYS_MASKED = -1 };

/* A scalar is an LLVM value, and an aggregate is where it lies. Void is neither. */
typedef struct HdOperand {
    LLVMValueRef scalar;
    HdPlace object;
} HdOperand;

/* Room on the stack. Only with `is_addressed` may the address of a scalar be used. */
HdPlace hd_spmd_local(HdSpmd *spmd, const HdType *type, bool is_addressed);
HdPlace hd_spmd_temporary(HdSpmd *spmd, const HdType *type);
/* Room for an i64 count of bytes, which lasts until the function returns. */
LLVMValueRef hd_spmd_alloca(HdSpmd *spmd, LLVMValueRef size, bool runs_once);
/* What a pointer of either rate points at. */
HdPlace hd_spmd_pointee(HdSpmd *spmd, LLVMValueRef pointer, const HdType *type);
HdPlace hd_spmd_part(HdSpmd *spmd, HdPlace aggregate, uint64_t index);
/* `index` is an i64 or a vector of them. */
HdPlace hd_spmd_element(HdSpmd *spmd, HdPlace array, LLVMValueRef index);
/* Moves a pointer by an i64 count of elements. The result is varying if either is. */
LLVMValueRef hd_spmd_advance(HdSpmd *spmd, LLVMValueRef pointer, const HdType *element,
                             LLVMValueRef count);

/* A scalar is varying if it is so in memory or if each lane has its own address. */
LLVMValueRef hd_spmd_load(HdSpmd *spmd, HdPlace place);
HdOperand hd_spmd_read(HdSpmd *spmd, HdPlace place);
/* Stores for the running lanes. Uniform parts of the value are broadcast as needed. */
void hd_spmd_store(HdSpmd *spmd, HdPlace place, LLVMValueRef scalar);
void hd_spmd_write(HdSpmd *spmd, HdPlace place, HdOperand value);
/* Copies a value into a new temporary of that type. */
HdPlace hd_spmd_spill(HdSpmd *spmd, const HdType *type, HdOperand value);

/* Stores the constant that `make` gives for each scalar's type, such as LLVMConstNull. */
void hd_spmd_fill(HdSpmd *spmd, HdPlace place, LLVMValueRef (*make)(LLVMTypeRef));
/* Says that a new place holds nothing yet, not even what the last iteration left in it. */
void hd_spmd_forget(HdSpmd *spmd, HdPlace place, LLVMValueRef (*undefined)(LLVMTypeRef));

/* Walks the parts of aggregates that have the same shape: as straight code if there are few, and
 * otherwise as a loop whose body is emitted once.
 *
 *     for (HdParts parts = {.type = type}; hd_spmd_next_part(spmd, &parts);)
 *         use(hd_spmd_current_part(spmd, &parts, place));
 */
typedef struct HdParts {
    const HdType *type;
    uint64_t next;        /* the first part to visit */
    LLVMValueRef counter; /* in a loop */
} HdParts;

bool hd_spmd_next_part(HdSpmd *spmd, HdParts *parts);
HdPlace hd_spmd_current_part(HdSpmd *spmd, const HdParts *parts, HdPlace aggregate);

#endif
