/* Looks a few steps back from a value: clamps, and the scaling that follows them. */
#include "ir/real_range.h"

#include <math.h>

enum { MAX_DEPTH = 6 };

typedef struct Bounds {
    double least, most;
    bool may_be_nan;
} Bounds;

static const Bounds any_real = {-INFINITY, INFINITY, true};

static bool is_finite(Bounds bounds)
{
    return !bounds.may_be_nan && bounds.least > -0x1p62 && bounds.most < 0x1p62;
}

/* Leaves room for rounding either way, fused or not. */
static Bounds rounded(double least, double most)
{
    return (Bounds){least - fabs(least) * 0x1p-22 - 0x1p-100,
                    most + fabs(most) * 0x1p-22 + 0x1p-100, false};
}

static Bounds bounds_of(const HdRanges *ranges, LLVMValueRef value, unsigned depth);

static Bounds operand_bounds(const HdRanges *ranges, LLVMValueRef value, unsigned index,
                             unsigned depth)
{
    return bounds_of(ranges, LLVMGetOperand(value, index), depth + 1);
}

static Bounds constant_bounds(LLVMValueRef constant)
{
    Bounds bounds = {INFINITY, -INFINITY, false};
    unsigned lanes = hd_ir_distinct_lanes(constant);
    for (unsigned lane = 0; lane < HD_MAX(lanes, 1); lane++) {
        LLVMValueRef element = lanes ? LLVMGetAggregateElement(constant, lane) : constant;
        LLVMBool is_inexact;
        double value =
            LLVMIsAConstantFP(element) ? LLVMConstRealGetDouble(element, &is_inexact) : NAN;
        if (isnan(value))
            return any_real;
        bounds = (Bounds){HD_MIN(bounds.least, value), HD_MAX(bounds.most, value), false};
    }
    return bounds;
}

/* Narrows the bounds of a value, given that it compares so with a constant. A predicate's bits say
 * whether it holds for greater, less and unordered operands. */
static Bounds given(Bounds bounds, unsigned predicate, Bounds constant)
{
    if (!(predicate & LLVMRealOGT))
        bounds.most = HD_MIN(bounds.most, constant.most);
    if (!(predicate & LLVMRealOLT))
        bounds.least = HD_MAX(bounds.least, constant.least);
    bounds.may_be_nan &= (predicate & LLVMRealUNO) != 0;
    return bounds;
}

static Bounds side_bounds(const HdRanges *ranges, LLVMValueRef select, bool side, unsigned depth)
{
    LLVMValueRef test = LLVMGetOperand(select, 0), value = LLVMGetOperand(select, side ? 1 : 2);
    Bounds bounds = bounds_of(ranges, value, depth + 1);
    if (!LLVMIsAFCmpInst(test) || LLVMGetOperand(test, 0) != value ||
        !LLVMIsConstant(LLVMGetOperand(test, 1)))
        return bounds;
    Bounds constant = constant_bounds(LLVMGetOperand(test, 1));
    unsigned predicate = LLVMGetFCmpPredicate(test);
    return constant.may_be_nan ? bounds : given(bounds, side ? predicate : ~predicate, constant);
}

static Bounds arithmetic_bounds(LLVMOpcode opcode, Bounds a, Bounds b)
{
    if (!is_finite(a) || !is_finite(b))
        return any_real;
    if (opcode == LLVMFAdd)
        return rounded(a.least + b.least, a.most + b.most);
    if (opcode == LLVMFSub)
        return rounded(a.least - b.most, a.most - b.least);
    double low[] = {a.least * b.least, a.least * b.most};
    double high[] = {a.most * b.least, a.most * b.most};
    return rounded(HD_MIN(HD_MIN(low[0], low[1]), HD_MIN(high[0], high[1])),
                   HD_MAX(HD_MAX(low[0], low[1]), HD_MAX(high[0], high[1])));
}

static Bounds bounds_of(const HdRanges *ranges, LLVMValueRef value, unsigned depth)
{
    if (LLVMIsConstant(value))
        return constant_bounds(value);
    if (depth == MAX_DEPTH || !LLVMIsAInstruction(value))
        return any_real;
    LLVMOpcode opcode = LLVMGetInstructionOpcode(value);
    if (opcode == LLVMFAdd || opcode == LLVMFSub || opcode == LLVMFMul)
        return arithmetic_bounds(opcode, operand_bounds(ranges, value, 0, depth),
                                 operand_bounds(ranges, value, 1, depth));
    if (opcode == LLVMSelect) {
        Bounds a = side_bounds(ranges, value, true, depth);
        Bounds b = side_bounds(ranges, value, false, depth);
        return (Bounds){HD_MIN(a.least, b.least), HD_MAX(a.most, b.most),
                        a.may_be_nan || b.may_be_nan};
    }
    if ((opcode != LLVMSIToFP && opcode != LLVMUIToFP) ||
        !hd_range_bits(LLVMTypeOf(LLVMGetOperand(value, 0))))
        return any_real;
    HdRange range = hd_range(ranges, LLVMGetOperand(value, 0));
    return opcode == LLVMUIToFP && range.least < 0
               ? any_real
               : rounded((double)range.least, (double)range.most);
}

bool hd_truncated_range(const HdRanges *ranges, LLVMValueRef real, HdRange *range)
{
    LLVMTypeKind kind = LLVMGetTypeKind(hd_ir_scalar_type(LLVMTypeOf(real)));
    if (kind != LLVMFloatTypeKind && kind != LLVMDoubleTypeKind)
        return false;
    Bounds bounds = bounds_of(ranges, real, 0);
    if (!is_finite(bounds) || bounds.least > bounds.most)
        return false;
    *range = (HdRange){(int64_t)bounds.least, (int64_t)bounds.most, 0};
    return true;
}
