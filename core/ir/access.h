/* LLVM's masked memory intrinsics, read into one form. */
#ifndef HD_IR_ACCESS_H
#define HD_IR_ACCESS_H

#include "ir/cfg.h"

typedef enum HdAccessForm {
    HD_ACCESS_CONTIGUOUS, /* masked.load, masked.store */
    HD_ACCESS_SCATTERED,  /* masked.gather, masked.scatter */
    HD_ACCESS_PACKED,     /* masked.expandload, masked.compressstore */
} HdAccessForm;

typedef struct HdAccess {
    LLVMValueRef call;
    HdAccessForm form;
    bool is_store;
    LLVMValueRef address, mask;
    LLVMValueRef value; /* what is stored, or what the idle lanes of a load receive */
    LLVMTypeRef element;
    unsigned lanes, alignment;
    unsigned size;            /* of an element, in bytes */
    LLVMValueRef replacement; /* for hd_access_replace_all; any store serves for a store */
} HdAccess;

typedef HD_LIST(HdAccess) HdAccesses;

/* False for any other instruction, and for elements that are not 1, 2, 4 or 8 bytes. */
bool hd_access_read(LLVMValueRef instruction, HdAccess *access);
/* The same for any lanes, elements and address space. `size` is rounded down. */
bool hd_access_read_any(LLVMValueRef instruction, HdAccess *access);
/* Those of a function, each after all that dominate it. */
HdAccesses hd_access_list(HdArena *arena, const HdCfg *cfg);
/* Replaces those that have a replacement, and erases what that leaves unused. Returns whether there
 * were any. */
bool hd_access_replace_all(HdArena *arena, HdAccesses accesses, LLVMValueRef function);

/* A rare access is the slow side of a run-time test. It should be small, and gives no warning. */
void hd_access_mark_rare(LLVMValueRef call);
bool hd_access_is_rare(LLVMValueRef call);

/* The same load or store, contiguous or scattered as `address` is one pointer or a vector. */
LLVMValueRef hd_access_build(LLVMBuilderRef builder, const HdAccess *access, LLVMValueRef address);
/* Gives the idle lanes of a loaded vector what the access promises them. */
LLVMValueRef hd_access_fill_idle(LLVMBuilderRef builder, const HdAccess *access,
                                 LLVMValueRef loaded);
/* `pointer` if any lane is active, or else that of a spare element. */
LLVMValueRef hd_access_unless_idle(LLVMBuilderRef builder, const HdAccess *access,
                                   LLVMValueRef pointer);
/* Whether a value is such a spare. */
bool hd_access_is_spare(LLVMValueRef value);

/* An i1 for each pointer: whether `size` bytes, no more than a page of them, may lie on two pages.
 */
LLVMValueRef hd_access_crosses_page(LLVMBuilderRef builder, LLVMValueRef pointer, unsigned size);

/* A new local variable of the builder's function. */
LLVMValueRef hd_access_new_local(LLVMBuilderRef builder, LLVMTypeRef type, unsigned alignment);
/* Adds bytes to a pointer. The result may lie outside the object, as an idle lane's address can. */
LLVMValueRef hd_access_offset(LLVMBuilderRef builder, LLVMValueRef pointer, LLVMValueRef bytes);
LLVMValueRef hd_access_offset_by(LLVMBuilderRef builder, LLVMValueRef pointer, uint64_t bytes);

#endif
