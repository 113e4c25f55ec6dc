/* lower-packed: operations that move lanes or bits between pieces. */
#include "passes/general/lower_packed.h"

#include <string.h>

enum { MAX_BITCAST_BITS = 1 << 16 };

static HdPieces *operand_pieces(HdPacking *packing, unsigned index)
{
    return hd_packed_pieces(packing, LLVMGetOperand(packing->current, index));
}

/* False unless the index is a constant that is in range. */
static bool known_lane(LLVMValueRef index, const HdPieces *vector, unsigned *lane)
{
    if (!LLVMIsAConstantInt(index) || LLVMGetIntTypeWidth(LLVMTypeOf(index)) > 64 ||
        LLVMConstIntGetZExtValue(index) >= vector->lanes)
        return false;
    *lane = (unsigned)LLVMConstIntGetZExtValue(index);
    return true;
}

/* The index in a type that holds every lane's number. */
static LLVMValueRef widen_index(HdPacking *packing, LLVMValueRef index)
{
    if (LLVMGetIntTypeWidth(LLVMTypeOf(index)) >= 32)
        return index;
    /* An undef one may be sure to be in range, and must then choose one lane for all pieces. */
    return LLVMBuildZExt(packing->builder, LLVMBuildFreeze(packing->builder, index, ""),
                         LLVMInt32TypeInContext(packing->run->context), "");
}

/* Whether a variable index falls in a piece. `local` is its lane there, or NULL for a scalar. */
static LLVMValueRef falls_in(HdPacking *packing, LLVMValueRef index, const HdPieces *vector,
                             unsigned piece, LLVMValueRef *local)
{
    LLVMBuilderRef builder = packing->builder;
    LLVMTypeRef type = LLVMTypeOf(index);
    LLVMValueRef first = hd_ir_int(type, (int64_t)piece * packing->width);
    unsigned lanes = hd_packed_piece_lanes(packing, vector, piece);
    *local = NULL;
    if (lanes == 1)
        return LLVMBuildICmp(builder, LLVMIntEQ, index, first, "");
    *local = piece ? LLVMBuildSub(builder, index, first, "") : index;
    return LLVMBuildICmp(builder, LLVMIntULT, *local, hd_ir_int(type, lanes), "");
}

HdPieces *hd_packed_extract(HdPacking *packing)
{
    const HdPieces *vector = operand_pieces(packing, 0);
    LLVMValueRef index = LLVMGetOperand(packing->current, 1);
    LLVMTypeRef element = LLVMTypeOf(packing->current);
    HdPieces *result = hd_packed_new(packing, 1);
    HdLaneRef ref = {.of = vector};
    if (known_lane(index, vector, &ref.lane)) {
        result->items[0] = hd_packed_pick(packing, element, &ref, 1);
        return result;
    }
    index = widen_index(packing, index);
    result->items[0] = LLVMGetPoison(element);
    for (unsigned i = 0; i < vector->count; i++) {
        LLVMValueRef local;
        LLVMValueRef is_here = falls_in(packing, index, vector, i, &local);
        LLVMValueRef lane = vector->items[i];
        if (local)
            lane = LLVMBuildExtractElement(packing->builder, lane, local, "");
        result->items[0] = LLVMBuildSelect(packing->builder, is_here, lane, result->items[0], "");
    }
    return result;
}

/* The first operand's pieces, to be changed. A chain of inserts hands one copy along. */
static HdPieces *pieces_to_edit(HdPacking *packing)
{
    LLVMValueRef vector = LLVMGetOperand(packing->current, 0);
    HdPieces *pieces = hd_packed_pieces(packing, vector);
    if (pieces->is_lowered && !LLVMIsAPHINode(vector) && !LLVMGetNextUse(LLVMGetFirstUse(vector)))
        return pieces;
    HdPieces *copy = hd_packed_new(packing, pieces->lanes);
    memcpy((void *)copy->items, (void *)pieces->items, pieces->count * sizeof(LLVMValueRef));
    return copy;
}

HdPieces *hd_packed_insert(HdPacking *packing)
{
    LLVMBuilderRef builder = packing->builder;
    HdPieces *result = pieces_to_edit(packing);
    LLVMValueRef element = LLVMGetOperand(packing->current, 1);
    LLVMValueRef index = LLVMGetOperand(packing->current, 2);
    unsigned lane;
    if (known_lane(index, result, &lane)) {
        unsigned i = lane / packing->width;
        if (hd_packed_piece_lanes(packing, result, i) > 1)
            element = LLVMBuildInsertElement(builder, result->items[i], element,
                                             hd_packed_index(packing, lane % packing->width), "");
        result->items[i] = element;
        return result;
    }
    index = widen_index(packing, index);
    for (unsigned i = 0; i < result->count; i++) {
        LLVMValueRef local;
        LLVMValueRef is_here = falls_in(packing, index, result, i, &local);
        LLVMValueRef changed =
            local ? LLVMBuildInsertElement(builder, result->items[i], element, local, "") : element;
        result->items[i] = LLVMBuildSelect(builder, is_here, changed, result->items[i], "");
    }
    return result;
}

HdPieces *hd_packed_shuffle(HdPacking *packing)
{
    LLVMTypeRef type = LLVMTypeOf(packing->current);
    const HdPieces *sources[] = {operand_pieces(packing, 0), operand_pieces(packing, 1)};
    HdPieces *result = hd_packed_new(packing, hd_ir_lanes(type));
    HdLaneRef refs[HD_PACKED_MAX_LANES];
    for (unsigned i = 0; i < result->count; i++) {
        unsigned count = hd_packed_piece_lanes(packing, result, i);
        for (unsigned lane = 0; lane < count; lane++) {
            int from = LLVMGetMaskValue(packing->current, i * packing->width + lane);
            refs[lane] =
                from < 0 ? (HdLaneRef){0}
                         : (HdLaneRef){sources[from / sources[0]->lanes], from % sources[0]->lanes};
        }
        result->items[i] = hd_packed_pick(packing, LLVMGetElementType(type), refs, count);
    }
    return result;
}

/* A bitcast's operand. Bits are numbered from the start of lane 0, as they lie in memory. */
typedef struct Bits {
    HdPacking *packing;
    const HdPieces *pieces;
    LLVMTypeRef element;
    unsigned lane_bits;
} Bits;

static unsigned bits_in(const HdPacking *packing, LLVMTypeRef type)
{
    return (unsigned)LLVMSizeOfTypeInBits(packing->run->layout, type);
}

bool hd_packed_can_bitcast(const HdPacking *packing, LLVMTypeRef type)
{
    return LLVMGetTypeKind(type) != LLVMX86_AMXTypeKind &&
           LLVMSizeOfTypeInBits(packing->run->layout, type) <= MAX_BITCAST_BITS;
}

static LLVMValueRef lanes_as(const Bits *bits, unsigned first, unsigned count, LLVMTypeRef type)
{
    HdLaneRef refs[HD_PACKED_MAX_LANES];
    for (unsigned i = 0; i < count; i++)
        refs[i] = (HdLaneRef){bits->pieces, first + i};
    LLVMValueRef piece = hd_packed_pick(bits->packing, bits->element, refs, count);
    return LLVMBuildBitCast(bits->packing->builder, piece, type, "");
}

/* Shifts by the place of `size` bits that lie `offset` bits into the integer. */
static LLVMValueRef shift(const HdPacking *packing, LLVMOpcode opcode, LLVMValueRef integer,
                          unsigned offset, unsigned size)
{
    LLVMTypeRef type = LLVMTypeOf(integer);
    if (LLVMByteOrder(packing->run->layout) == LLVMBigEndian)
        offset = LLVMGetIntTypeWidth(type) - offset - size;
    if (!offset)
        return integer;
    return LLVMBuildBinOp(packing->builder, opcode, integer, hd_ir_int(type, offset), "");
}

static LLVMValueRef integer_at(const Bits *bits, unsigned start, unsigned size)
{
    HdPacking *packing = bits->packing;
    LLVMBuilderRef builder = packing->builder;
    LLVMContextRef context = packing->run->context;
    LLVMValueRef result = NULL;
    for (unsigned at = start, end = start + size; at < end;) {
        unsigned lane = at / bits->lane_bits;
        unsigned skipped = at % bits->lane_bits;
        unsigned whole_lanes = skipped ? 0 : (end - at) / bits->lane_bits;
        unsigned count = HD_MAX(HD_MIN(whole_lanes, packing->width - lane % packing->width), 1);
        unsigned held = count * bits->lane_bits;
        unsigned taken = HD_MIN(held - skipped, end - at);

        LLVMValueRef part = lanes_as(bits, lane, count, LLVMIntTypeInContext(context, held));
        part = shift(packing, LLVMLShr, part, skipped, taken);
        part = LLVMBuildTrunc(builder, part, LLVMIntTypeInContext(context, taken), "");
        part = LLVMBuildZExt(builder, part, LLVMIntTypeInContext(context, size), "");
        part = shift(packing, LLVMShl, part, at - start, taken);
        result = result ? LLVMBuildOr(builder, result, part, "") : part;
        at += taken;
    }
    return result;
}

static LLVMValueRef value_at(const Bits *bits, unsigned start, LLVMTypeRef type)
{
    HdPacking *packing = bits->packing;
    unsigned size = bits_in(packing, type);
    unsigned first = start / bits->lane_bits;
    unsigned count = (start + size - 1) / bits->lane_bits - first + 1;
    if (count * bits->lane_bits == size && count <= packing->width)
        return lanes_as(bits, first, count, type);
    unsigned lanes = hd_ir_lanes(type);
    if (!lanes || count == 1)
        return LLVMBuildBitCast(packing->builder, integer_at(bits, start, size), type, "");

    /* One integer for all of it would spread a poison lane to the rest. */
    LLVMValueRef piece = LLVMGetPoison(type);
    for (unsigned i = 0; i < lanes; i++) {
        LLVMValueRef lane = value_at(bits, start + i * (size / lanes), LLVMGetElementType(type));
        piece =
            LLVMBuildInsertElement(packing->builder, piece, lane, hd_packed_index(packing, i), "");
    }
    return piece;
}

HdPieces *hd_packed_bitcast(HdPacking *packing, const HdPieces *source, LLVMTypeRef type)
{
    LLVMTypeRef element = hd_ir_scalar_type(LLVMTypeOf(source->items[0]));
    Bits bits = {packing, source, element, bits_in(packing, element)};
    HdPieces *result = hd_packed_new(packing, HD_MAX(hd_ir_lanes(type), 1));
    unsigned step = packing->width * bits_in(packing, hd_ir_scalar_type(type));
    for (unsigned i = 0; i < result->count; i++) {
        LLVMTypeRef piece = hd_ir_with_lanes(type, hd_packed_piece_lanes(packing, result, i));
        result->items[i] = value_at(&bits, i * step, piece);
    }
    return result;
}
