/* lower-packed: reductions, as a tree over the pieces, or as a chain where order matters. */
#include "passes/lower_packed.h"

typedef struct Reduction {
    const char *name;
    LLVMOpcode opcode;
    const char *intrinsic; /* combines two values where no opcode does */
} Reduction;

static const Reduction reductions[] = {
    {"llvm.vector.reduce.fadd", LLVMFAdd, NULL},
    {"llvm.vector.reduce.add", LLVMAdd, NULL},
    {"llvm.vector.reduce.or", LLVMOr, NULL},
    {"llvm.vector.reduce.and", LLVMAnd, NULL},
    {"llvm.vector.reduce.xor", LLVMXor, NULL},
    {"llvm.vector.reduce.mul", LLVMMul, NULL},
    {"llvm.vector.reduce.fmul", LLVMFMul, NULL},
    {"llvm.vector.reduce.smax", LLVMCall, "llvm.smax"},
    {"llvm.vector.reduce.smin", LLVMCall, "llvm.smin"},
    {"llvm.vector.reduce.umax", LLVMCall, "llvm.umax"},
    {"llvm.vector.reduce.umin", LLVMCall, "llvm.umin"},
    {"llvm.vector.reduce.fmax", LLVMCall, "llvm.maxnum"},
    {"llvm.vector.reduce.fmin", LLVMCall, "llvm.minnum"},
    {"llvm.vector.reduce.fmaximum", LLVMCall, "llvm.maximum"},
    {"llvm.vector.reduce.fminimum", LLVMCall, "llvm.minimum"},
};

typedef struct Reducing {
    HdPacking *packing;
    const Reduction *reduction;
    LLVMFastMathFlags fast_math;
    bool has_start; /* the call's first operand */
} Reducing;

static const Reduction *find_reduction(LLVMValueRef call)
{
    for (size_t i = 0; i < HD_COUNT(reductions); i++)
        if (hd_ir_calls_intrinsic(call, reductions[i].name))
            return &reductions[i];
    return NULL;
}

bool hd_packed_is_reduction(LLVMValueRef call)
{
    return find_reduction(call) != NULL;
}

static LLVMValueRef flagged(const Reducing *reducing, LLVMValueRef value)
{
    if (reducing->fast_math && !LLVMIsConstant(value))
        LLVMSetFastMathFlags(value, reducing->fast_math);
    return value;
}

static LLVMValueRef combine(const Reducing *reducing, LLVMValueRef a, LLVMValueRef b)
{
    LLVMBuilderRef builder = reducing->packing->builder;
    const Reduction *reduction = reducing->reduction;
    if (!reduction->intrinsic)
        return flagged(reducing, LLVMBuildBinOp(builder, reduction->opcode, a, b, ""));
    return flagged(
        reducing, hd_ir_simple_intrinsic(builder, reduction->intrinsic, (LLVMValueRef[]){a, b}, 2));
}

/* Folds a piece into the scalar `total`, which is NULL before the first if there is no start. */
static LLVMValueRef absorb(const Reducing *reducing, LLVMValueRef total, LLVMValueRef piece)
{
    LLVMBuilderRef builder = reducing->packing->builder;
    const char *name = reducing->reduction->name;
    LLVMTypeRef type = LLVMTypeOf(piece);
    if (hd_ir_lanes(type) && reducing->has_start)
        return flagged(reducing,
                       hd_ir_intrinsic(builder, name, &type, 1, (LLVMValueRef[]){total, piece}, 2));
    if (hd_ir_lanes(type))
        piece = flagged(reducing, hd_ir_simple_intrinsic(builder, name, &piece, 1));
    return total ? combine(reducing, total, piece) : piece;
}

static LLVMValueRef combine_all(const Reducing *reducing, const LLVMValueRef *pieces,
                                unsigned count)
{
    if (count == 1)
        return pieces[0];
    LLVMValueRef low = combine_all(reducing, pieces, count / 2);
    LLVMValueRef high = combine_all(reducing, pieces + count / 2, count - count / 2);
    return combine(reducing, low, high);
}

HdPieces *hd_packed_reduce(HdPacking *packing)
{
    LLVMValueRef call = packing->current;
    Reducing reducing = {
        .packing = packing,
        .reduction = find_reduction(call),
        .fast_math = LLVMCanValueUseFastMathFlags(call) ? LLVMGetFastMathFlags(call) : 0,
        .has_start = LLVMGetNumArgOperands(call) == 2,
    };
    const HdPieces *vector = hd_packed_pieces(packing, LLVMGetOperand(call, reducing.has_start));
    LLVMValueRef total = reducing.has_start ? LLVMGetOperand(call, 0) : NULL;
    bool is_ordered = reducing.has_start && !(reducing.fast_math & LLVMFastMathAllowReassoc);
    unsigned in_tree = is_ordered ? 0 : vector->lanes / packing->width;
    if (in_tree)
        total = absorb(&reducing, total, combine_all(&reducing, vector->items, in_tree));
    for (unsigned i = in_tree; i < vector->count; i++)
        total = absorb(&reducing, total, vector->items[i]);
    HdPieces *result = hd_packed_new(packing, 1);
    result->items[0] = total;
    return result;
}
