/* lower-packed: takes values apart, picks lanes from pieces, and puts values together again. */
#include "passes/general/lower_packed.h"

#include "ir/edit.h"

bool hd_packed_is_wide(const HdPacking *packing, LLVMTypeRef type)
{
    unsigned lanes = hd_ir_lanes(type);
    return lanes == 1 || lanes > packing->width;
}

HdPieces *hd_packed_new(HdPacking *packing, unsigned lanes)
{
    unsigned count = (lanes + packing->width - 1) / packing->width;
    HdPieces *pieces =
        hd_arena_alloc(packing->arena, sizeof(HdPieces) + count * sizeof(LLVMValueRef));
    pieces->lanes = lanes;
    pieces->count = count;
    return pieces;
}

unsigned hd_packed_piece_lanes(const HdPacking *packing, const HdPieces *pieces, unsigned index)
{
    return HD_MIN(packing->width, pieces->lanes - index * packing->width);
}

LLVMValueRef hd_packed_index(const HdPacking *packing, unsigned index)
{
    return LLVMConstInt(LLVMInt32TypeInContext(packing->run->context), index, false);
}

/* A negative lane is poison, and so is a NULL `second`. */
static LLVMValueRef shuffle(HdPacking *packing, LLVMValueRef first, LLVMValueRef second,
                            const int *lanes, unsigned count)
{
    LLVMValueRef mask[HD_PACKED_MAX_LANES];
    LLVMValueRef poison = LLVMGetPoison(LLVMInt32TypeInContext(packing->run->context));
    for (unsigned i = 0; i < count; i++)
        mask[i] = lanes[i] < 0 ? poison : hd_packed_index(packing, (unsigned)lanes[i]);
    return LLVMBuildShuffleVector(packing->builder, first,
                                  second ? second : LLVMGetPoison(LLVMTypeOf(first)),
                                  LLVMConstVector(mask, count), "");
}

static LLVMValueRef slice(HdPacking *packing, LLVMValueRef vector, unsigned first, unsigned count)
{
    if (count == 1)
        return LLVMBuildExtractElement(packing->builder, vector, hd_packed_index(packing, first),
                                       "");
    int lanes[HD_PACKED_MAX_LANES];
    for (unsigned i = 0; i < count; i++)
        lanes[i] = (int)(first + i);
    return shuffle(packing, vector, NULL, lanes, count);
}

/* No phi comes here, as each wide one is split. An invoke has its normal edge to itself. */
static void position_after_definition(HdPacking *packing, LLVMValueRef value)
{
    if (LLVMIsAArgument(value)) {
        LLVMBasicBlockRef entry = LLVMGetEntryBasicBlock(LLVMGetParamParent(value));
        hd_ir_position_before(packing->builder, LLVMGetFirstInstruction(entry));
    } else if (LLVMIsAInvokeInst(value)) {
        hd_ir_position_before(packing->builder, LLVMGetFirstInstruction(LLVMGetNormalDest(value)));
    } else if (LLVMIsAInstruction(value)) {
        hd_ir_position_after(packing->builder, value);
    }
}

HdPieces *hd_packed_pieces(HdPacking *packing, LLVMValueRef value)
{
    HdPieces *pieces = hd_map_get(&packing->pieces, value);
    if (pieces)
        return pieces;
    LLVMTypeRef type = LLVMTypeOf(value);
    pieces = hd_packed_new(packing, HD_MAX(hd_ir_lanes(type), 1));
    if (!hd_packed_is_wide(packing, type)) {
        pieces->items[0] = value;
        return pieces;
    }
    position_after_definition(packing, value);
    for (unsigned i = 0; i < pieces->count; i++) {
        pieces->items[i] =
            slice(packing, value, i * packing->width, hd_packed_piece_lanes(packing, pieces, i));
        if (!LLVMIsConstant(pieces->items[i]))
            hd_push(packing->arena, &packing->extracted, pieces->items[i]);
    }
    hd_pass_position(packing->run, packing->current);
    hd_map_put(packing->arena, &packing->pieces, value, pieces);
    return pieces;
}

static LLVMValueRef pick_one(HdPacking *packing, HdLaneRef ref)
{
    unsigned index = ref.lane / packing->width;
    if (hd_packed_piece_lanes(packing, ref.of, index) == 1)
        return ref.of->items[index];
    return slice(packing, ref.of->items[index], ref.lane % packing->width, 1);
}

/* NULL unless the lanes come from one or two vectors of one type. */
static LLVMValueRef pick_by_shuffle(HdPacking *packing, const HdLaneRef *lanes, unsigned count)
{
    LLVMValueRef sources[2] = {0};
    int mask[HD_PACKED_MAX_LANES];
    bool is_identity = true;
    for (unsigned i = 0; i < count; i++) {
        mask[i] = -1;
        if (!lanes[i].of)
            continue;
        LLVMValueRef piece = lanes[i].of->items[lanes[i].lane / packing->width];
        unsigned size = hd_ir_lanes(LLVMTypeOf(piece));
        unsigned side = sources[0] && sources[0] != piece;
        if (!size || (sources[side] && sources[side] != piece) ||
            (side && LLVMTypeOf(piece) != LLVMTypeOf(sources[0])))
            return NULL;
        sources[side] = piece;
        mask[i] = (int)(side * size + lanes[i].lane % packing->width);
        is_identity &= size == count && mask[i] == (int)i;
    }
    if (!sources[0] || is_identity)
        return sources[0];
    return shuffle(packing, sources[0], sources[1], mask, count);
}

LLVMValueRef hd_packed_pick(HdPacking *packing, LLVMTypeRef element, const HdLaneRef *lanes,
                            unsigned count)
{
    if (count == 1)
        return lanes[0].of ? pick_one(packing, lanes[0]) : LLVMGetPoison(element);
    LLVMValueRef piece = pick_by_shuffle(packing, lanes, count);
    if (piece)
        return piece;
    piece = LLVMGetPoison(LLVMVectorType(element, count));
    for (unsigned i = 0; i < count; i++)
        if (lanes[i].of)
            piece = LLVMBuildInsertElement(packing->builder, piece, pick_one(packing, lanes[i]),
                                           hd_packed_index(packing, i), "");
    return piece;
}

/* Writes a piece over the lanes of `whole` from `first` on. Later lanes become poison. */
static LLVMValueRef append(HdPacking *packing, LLVMValueRef whole, LLVMValueRef piece,
                           unsigned first)
{
    unsigned count = hd_ir_lanes(LLVMTypeOf(piece));
    if (!count)
        return LLVMBuildInsertElement(packing->builder, whole, piece,
                                      hd_packed_index(packing, first), "");
    unsigned total = hd_ir_lanes(LLVMTypeOf(whole));
    int lanes[HD_PACKED_MAX_LANES];
    for (unsigned i = 0; i < total; i++)
        lanes[i] = i < count ? (int)i : -1;
    LLVMValueRef widened = shuffle(packing, piece, NULL, lanes, total);
    if (!first)
        return widened;
    for (unsigned i = 0; i < first + count; i++)
        lanes[i] = (int)(i < first ? i : total + i - first);
    return shuffle(packing, whole, widened, lanes, total);
}

LLVMValueRef hd_packed_join(HdPacking *packing, const HdPieces *pieces, LLVMTypeRef type)
{
    LLVMValueRef whole = LLVMGetPoison(type);
    if (hd_ir_lanes(type)) {
        for (unsigned i = 0; i < pieces->count; i++)
            whole = append(packing, whole, pieces->items[i], i * packing->width);
        return whole;
    }
    for (unsigned member = 0; member < LLVMCountStructElementTypes(type); member++) {
        LLVMValueRef vector = LLVMGetPoison(LLVMStructGetTypeAtIndex(type, member));
        for (unsigned i = 0; i < pieces->count; i++) {
            LLVMValueRef piece =
                LLVMBuildExtractValue(packing->builder, pieces->items[i], member, "");
            vector = append(packing, vector, piece, i * packing->width);
        }
        whole = LLVMBuildInsertValue(packing->builder, whole, vector, member, "");
    }
    return whole;
}
