/* Reads an instruction that treats each lane alike, and builds it again with another number of
 * lanes, keeping its flags, attributes and metadata. */
#ifndef HD_IR_ELEMENTWISE_H
#define HD_IR_ELEMENTWISE_H

#include "base/map.h"
#include "ir/build.h"

typedef struct HdAttachment {
    unsigned kind;
    LLVMValueRef node;
} HdAttachment;

typedef HD_LIST(HdAttachment) HdAttachments;

/* The metadata of an instruction that also holds for a part of it, without its location. */
HdAttachments hd_attachments_read(HdArena *arena, LLVMValueRef instruction);
void hd_attachments_apply(HdAttachments attachments, LLVMValueRef instruction);

/* What has been learnt about one module's intrinsics. Start it as `{.arena = arena}`. */
typedef struct HdIntrinsicCache {
    HdArena *arena;
    HdMap by_callee;
} HdIntrinsicCache;

typedef struct HdElementwise {
    LLVMValueRef model;
    LLVMOpcode opcode;
    unsigned operand_count; /* without a call's callee; 0 for a phi, which is built empty */
    unsigned flags;
    LLVMFastMathFlags fast_math;
    HdAttachments attachments;
    HdIntrinsicCache *cache;
    HD_LIST(struct HdCallAttribute) attributes;
} HdElementwise;

/* True for arithmetic, compares, selects, freezes, GEPs, phis, casts that keep the number of lanes,
 * and calls of element-wise intrinsics. */
bool hd_is_elementwise(HdIntrinsicCache *cache, LLVMValueRef instruction);
/* The instruction must be element-wise, and must outlive the result. */
HdElementwise hd_elementwise_read(HdArena *arena, HdIntrinsicCache *cache,
                                  LLVMValueRef instruction);
/* Each operand that was a vector now has `lanes` lanes, and is a scalar if that is 1. The result
 * may be a constant. */
LLVMValueRef hd_elementwise_build(LLVMBuilderRef builder, const HdElementwise *operation,
                                  LLVMValueRef *operands, unsigned lanes);

/* A vector type with that many lanes, or its element for 1. Any other type stays as it is. */
LLVMTypeRef hd_ir_with_lanes(LLVMTypeRef type, unsigned lanes);

#endif
