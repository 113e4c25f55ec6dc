/* lower-packed: loads, stores and masked accesses. */
#include "passes/general/lower_packed.h"

#include "ir/edit.h"
#include "ir/metadata.h"

/* What each part of a load or a store inherits. */
typedef struct Whole {
    LLVMValueRef address;
    unsigned alignment;
    bool is_volatile;
    HdAttachments attachments;
} Whole;

static uint64_t lane_bits(const HdPacking *packing, LLVMTypeRef vector)
{
    return LLVMSizeOfTypeInBits(packing->run->layout, LLVMGetElementType(vector));
}

/* Such lanes share bytes, so the vector goes to and from memory as one integer. */
static bool is_bit_packed(const HdPacking *packing, LLVMTypeRef vector)
{
    return lane_bits(packing, vector) % 8 != 0;
}

static LLVMTypeRef integer_for(const HdPacking *packing, LLVMTypeRef vector)
{
    return LLVMIntTypeInContext(packing->run->context,
                                (unsigned)LLVMSizeOfTypeInBits(packing->run->layout, vector));
}

static unsigned alignment_at(unsigned alignment, uint64_t offset)
{
    uint64_t both = alignment | offset;
    return (unsigned)(both & -both);
}

static LLVMValueRef address_at(HdPacking *packing, LLVMValueRef address, uint64_t offset,
                               LLVMGEPNoWrapFlags flags)
{
    if (!offset)
        return address;
    LLVMContextRef context = packing->run->context;
    LLVMValueRef bytes = LLVMConstInt(LLVMInt64TypeInContext(context), offset, false);
    return LLVMBuildGEPWithNoWrapFlags(packing->builder, LLVMInt8TypeInContext(context), address,
                                       &bytes, 1, "", flags);
}

const char *hd_packed_access_obstacle(const HdPacking *packing, LLVMValueRef load_or_store)
{
    if (LLVMGetOrdering(load_or_store) != LLVMAtomicOrderingNotAtomic)
        return "it is atomic";
    LLVMTypeRef type = LLVMTypeOf(
        LLVMIsALoadInst(load_or_store) ? load_or_store : LLVMGetOperand(load_or_store, 0));
    if (is_bit_packed(packing, type) &&
        (LLVMGetTypeKind(LLVMGetElementType(type)) != LLVMIntegerTypeKind ||
         !hd_packed_can_bitcast(packing, type)))
        return "its lanes share bytes, and do not make one integer";
    return NULL;
}

static Whole read_whole(HdPacking *packing, unsigned address_operand)
{
    return (Whole){
        .address = LLVMGetOperand(packing->current, address_operand),
        /* LLVM-C gives the largest alignment, 2^32, as 0. */
        .alignment = HD_MAX(LLVMGetAlignment(packing->current), 1),
        .is_volatile = LLVMGetVolatile(packing->current),
        .attachments = hd_attachments_read(packing->arena, packing->current),
    };
}

/* Stores `value`, or loads a `type` if that is NULL. */
static LLVMValueRef access_part(HdPacking *packing, const Whole *whole, uint64_t offset,
                                LLVMTypeRef type, LLVMValueRef value)
{
    /* A volatile access need not be inside any object. */
    LLVMValueRef address =
        address_at(packing, whole->address, offset, whole->is_volatile ? 0 : LLVMGEPFlagInBounds);
    LLVMValueRef part = value ? LLVMBuildStore(packing->builder, value, address)
                              : LLVMBuildLoad2(packing->builder, type, address, "");
    LLVMSetAlignment(part, alignment_at(whole->alignment, offset));
    if (whole->is_volatile)
        LLVMSetVolatile(part, true);
    hd_attachments_apply(whole->attachments, part);
    return part;
}

HdPieces *hd_packed_load(HdPacking *packing)
{
    LLVMTypeRef type = LLVMTypeOf(packing->current);
    Whole whole = read_whole(packing, 0);
    if (is_bit_packed(packing, type)) {
        LLVMValueRef bits = access_part(packing, &whole, 0, integer_for(packing, type), NULL);
        hd_ir_set_metadata(bits, "range", NULL); /* it was that of a lane */
        return hd_packed_bitcast(packing, hd_packed_pieces(packing, bits), type);
    }
    HdPieces *result = hd_packed_new(packing, hd_ir_lanes(type));
    uint64_t step = lane_bits(packing, type) / 8 * packing->width;
    for (unsigned i = 0; i < result->count; i++) {
        LLVMTypeRef piece = hd_ir_with_lanes(type, hd_packed_piece_lanes(packing, result, i));
        result->items[i] = access_part(packing, &whole, i * step, piece, NULL);
    }
    return result;
}

HdPieces *hd_packed_store(HdPacking *packing)
{
    LLVMValueRef value = LLVMGetOperand(packing->current, 0);
    LLVMTypeRef type = LLVMTypeOf(value);
    const HdPieces *pieces = hd_packed_pieces(packing, value);
    Whole whole = read_whole(packing, 1);
    if (is_bit_packed(packing, type)) {
        /* A poison lane must not spoil those beside it. */
        HdPieces *frozen = hd_packed_new(packing, pieces->lanes);
        for (unsigned i = 0; i < pieces->count; i++)
            frozen->items[i] = LLVMIsAConstantInt(pieces->items[i])
                                   ? pieces->items[i]
                                   : LLVMBuildFreeze(packing->builder, pieces->items[i], "");
        pieces = hd_packed_bitcast(packing, frozen, integer_for(packing, type));
    }
    uint64_t step = lane_bits(packing, type) / 8 * packing->width;
    for (unsigned i = 0; i < pieces->count; i++)
        access_part(packing, &whole, i * step, NULL, pieces->items[i]);
    return NULL;
}

const char *hd_packed_masked_obstacle(const HdPacking *packing, const HdAccess *access)
{
    LLVMTargetDataRef layout = packing->run->layout;
    /* LLVM's manual packs such lanes, and its code generators pad them. */
    if (access->form != HD_ACCESS_SCATTERED && LLVMSizeOfTypeInBits(layout, access->element) !=
                                                   8 * LLVMABISizeOfType(layout, access->element))
        return "its lanes do not lie in memory as an array's elements do";
    return NULL;
}

static LLVMValueRef access_lane(HdPacking *packing, const HdAccess *part, HdAttachments attachments)
{
    Whole whole = {part->address, part->alignment, false, attachments};
    return access_part(packing, &whole, 0, part->element, part->is_store ? part->value : NULL);
}

static LLVMValueRef access_lane_if_on(HdPacking *packing, const HdAccess *part,
                                      HdAttachments attachments)
{
    LLVMBuilderRef builder = packing->builder;
    LLVMBasicBlockRef head = hd_ir_split_before(builder, packing->current);
    LLVMBasicBlockRef tail = LLVMGetInstructionParent(packing->current);
    LLVMBasicBlockRef active = LLVMInsertBasicBlockInContext(packing->run->context, tail, "");
    hd_ir_reopen(builder, head);
    LLVMBuildCondBr(builder, part->mask, active, tail);
    LLVMPositionBuilderAtEnd(builder, active);
    LLVMValueRef lane = access_lane(packing, part, attachments);
    LLVMBuildBr(builder, tail);

    LLVMValueRef result = NULL;
    if (!part->is_store) {
        LLVMPositionBuilderBeforeInstrAndDbgRecords(builder, packing->current);
        result = LLVMBuildPhi(builder, part->element, "");
        hd_ir_add_incoming(result, lane, active);
        hd_ir_add_incoming(result, part->value, head);
    }
    hd_pass_position(packing->run, packing->current);
    return result;
}

static LLVMValueRef expand_or_compress(HdPacking *packing, const HdAccess *part)
{
    LLVMTypeRef type = LLVMTypeOf(part->value);
    LLVMValueRef call =
        part->is_store
            ? hd_ir_intrinsic(packing->builder, "llvm.masked.compressstore", &type, 1,
                              (LLVMValueRef[]){part->value, part->address, part->mask}, 3)
            : hd_ir_intrinsic(packing->builder, "llvm.masked.expandload", &type, 1,
                              (LLVMValueRef[]){part->address, part->mask, part->value}, 3);
    hd_ir_add_attribute(call, part->is_store ? 2 : 1, "align", part->alignment);
    return call;
}

static LLVMValueRef access_piece(HdPacking *packing, const HdAccess *part,
                                 HdAttachments attachments)
{
    if (LLVMIsNull(part->mask))
        return part->value;
    if (part->lanes == 1)
        return hd_ir_is_all_ones(part->mask) ? access_lane(packing, part, attachments)
                                             : access_lane_if_on(packing, part, attachments);
    LLVMValueRef result = part->form == HD_ACCESS_PACKED
                              ? expand_or_compress(packing, part)
                              : hd_access_build(packing->builder, part, part->address);
    hd_attachments_apply(attachments, result);
    return result;
}

/* Where the next piece of an expand or a compress starts. */
static LLVMValueRef past_active_lanes(HdPacking *packing, const HdAccess *part)
{
    LLVMBuilderRef builder = packing->builder;
    LLVMValueRef count = part->mask;
    if (part->lanes > 1) {
        count = LLVMBuildBitCast(builder, count, integer_for(packing, LLVMTypeOf(count)), "");
        count = hd_ir_simple_intrinsic(builder, "llvm.ctpop", &count, 1);
    }
    count =
        LLVMBuildIntCast2(builder, count, LLVMInt64TypeInContext(packing->run->context), false, "");
    return LLVMBuildGEP2(builder, part->element, part->address, &count, 1, "");
}

/* Only what is said of the access carries over: a call's result is not that of a load. */
static HdAttachments masked_attachments(HdPacking *packing)
{
    HdAttachments attachments = hd_attachments_read(packing->arena, packing->current);
    unsigned dropped = hd_ir_metadata_kind(packing->run->context, "prof");
    HD_EACH (i, attachments)
        if (attachments.items[i].kind == dropped)
            attachments.items[i].node = NULL;
    return attachments;
}

HdPieces *hd_packed_masked(HdPacking *packing)
{
    HdAccess access;
    hd_access_read_any(packing->current, &access);
    HdAttachments attachments = masked_attachments(packing);
    const HdPieces *addresses = hd_packed_pieces(packing, access.address);
    const HdPieces *masks = hd_packed_pieces(packing, access.mask);
    const HdPieces *values = hd_packed_pieces(packing, access.value);
    HdPieces *result = hd_packed_new(packing, access.lanes);
    HdAccess part = access;
    for (unsigned i = 0; i < result->count; i++) {
        if (access.form == HD_ACCESS_SCATTERED) {
            part.address = addresses->items[i];
        } else if (access.form == HD_ACCESS_CONTIGUOUS) {
            uint64_t offset = (uint64_t)i * packing->width * access.size;
            part.address = address_at(packing, access.address, offset, 0);
            part.alignment = alignment_at(access.alignment, offset);
        } else if (i) {
            part.address = past_active_lanes(packing, &part);
            part.alignment = alignment_at(access.alignment, access.size);
        }
        part.lanes = hd_packed_piece_lanes(packing, result, i);
        part.value = values->items[i];
        part.mask = masks->items[i];
        if (LLVMIsUndef(part.mask)) /* a branch on it would be undefined */
            part.mask = LLVMConstNull(LLVMTypeOf(part.mask));
        result->items[i] = access_piece(packing, &part, attachments);
    }
    return access.is_store ? NULL : result;
}
