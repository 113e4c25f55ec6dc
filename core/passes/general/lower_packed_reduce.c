/* lower-packed: reductions, as a tree over the pieces, or as a chain where order matters. */
#include "ir/reduction.h"
#include "passes/general/lower_packed.h"

bool hd_packed_is_reduction(LLVMValueRef call)
{
    HdReduction reduction;
    return hd_reduction_read(call, &reduction);
}

/* Folds a piece into the scalar `total`, which is NULL before the first if there is no start. */
static LLVMValueRef absorb(LLVMBuilderRef builder, const HdReduction *reduction, LLVMValueRef total,
                           LLVMValueRef piece)
{
    const char *name = reduction->name;
    LLVMTypeRef type = LLVMTypeOf(piece);
    if (hd_ir_lanes(type) && reduction->start)
        return hd_reduction_flag(
            reduction, hd_ir_intrinsic(builder, name, &type, 1, (LLVMValueRef[]){total, piece}, 2));
    if (hd_ir_lanes(type))
        piece = hd_reduction_flag(reduction, hd_ir_simple_intrinsic(builder, name, &piece, 1));
    return total ? hd_reduction_combine(builder, reduction, total, piece) : piece;
}

static LLVMValueRef combine_all(LLVMBuilderRef builder, const HdReduction *reduction,
                                const LLVMValueRef *pieces, unsigned count)
{
    if (count == 1)
        return pieces[0];
    LLVMValueRef low = combine_all(builder, reduction, pieces, count / 2);
    LLVMValueRef high = combine_all(builder, reduction, pieces + count / 2, count - count / 2);
    return hd_reduction_combine(builder, reduction, low, high);
}

HdPieces *hd_packed_reduce(HdPacking *packing)
{
    LLVMBuilderRef builder = packing->builder;
    HdReduction reduction;
    hd_reduction_read(packing->current, &reduction);
    const HdPieces *vector = hd_packed_pieces(packing, reduction.vector);
    LLVMValueRef total = reduction.start;
    unsigned in_tree = reduction.is_ordered ? 0 : vector->lanes / packing->width;
    if (in_tree)
        total = absorb(builder, &reduction, total,
                       combine_all(builder, &reduction, vector->items, in_tree));
    for (unsigned i = in_tree; i < vector->count; i++)
        total = absorb(builder, &reduction, total, vector->items[i]);
    HdPieces *result = hd_packed_new(packing, 1);
    result->items[0] = total;
    return result;
}
