/* Conversions and operators on scalars of either rate. */
#include <math.h>

#include "emit/emitter.h"
#include "ir/lane_sets.h"
#include "spmd/soa.h"

enum { FLOAT_DIVIDE_COST = 6, INTEGER_DIVIDE_COST = 24 };

void hd_emit_set_arithmetic(HdSpmd *spmd, const HdMathOptions *math, bool is_library)
{
    static const LLVMFastMathFlags modes[] = {
        [HD_FAST_MATH_LEGACY] = LLVMFastMathAllowReciprocal,
        [HD_FAST_MATH_BALANCED] =
            LLVMFastMathAllowReciprocal | LLVMFastMathAllowReassoc | LLVMFastMathNoSignedZeros,
        [HD_FAST_MATH_AGGRESSIVE] = LLVMFastMathAll & ~LLVMFastMathAllowContract,
    };
    /* The library's bounds rest on the order of its operations. */
    spmd->liberties = is_library ? 0 : modes[math->fast_math];
    if (!math->disables_fma && !math->is_deterministic)
        spmd->liberties |= LLVMFastMathAllowContract;
    spmd->is_deterministic = math->is_deterministic;
}

static LLVMValueRef compare_with(HdSpmd *spmd, LLVMValueRef value, LLVMRealPredicate predicate,
                                 double limit)
{
    return LLVMBuildFCmp(spmd->builder, predicate, value, LLVMConstReal(LLVMTypeOf(value), limit),
                         "");
}

/* Deterministic code gets what x86's signed instruction gives when the value does not fit. */
static LLVMValueRef real_to_integer(HdSpmd *spmd, LLVMValueRef value, LLVMTypeRef type,
                                    bool is_signed)
{
    LLVMBuilderRef builder = spmd->builder;
    LLVMValueRef result = (is_signed ? LLVMBuildFPToSI : LLVMBuildFPToUI)(builder, value, type, "");
    if (!spmd->is_deterministic)
        return result;
    int bits = (int)LLVMGetIntTypeWidth(hd_ir_scalar_type(type));
    double limit = ldexp(1, bits - is_signed);
    LLVMValueRef fits =
        LLVMBuildAnd(builder, compare_with(spmd, value, LLVMRealOGT, is_signed ? -limit : -1),
                     compare_with(spmd, value, LLVMRealOLT, limit), "");
    LLVMValueRef otherwise = is_signed ? hd_ir_int(type, INT64_MIN >> (64 - bits))
                                       : real_to_integer(spmd, value, type, true);
    return LLVMBuildSelect(builder, fits, result, otherwise, "");
}

static LLVMValueRef convert_kind(HdSpmd *spmd, LLVMValueRef value, const HdType *from,
                                 const HdType *to)
{
    LLVMBuilderRef builder = spmd->builder;
    LLVMTypeRef source = LLVMTypeOf(value);
    LLVMTypeRef type =
        hd_ir_type_like(hd_ir_scalar_type(hd_spmd_value_type(spmd->module, to)), source);
    if (type == source)
        return value;
    hd_spmd_spend(spmd, 1);
    if (to->kind == HD_TYPE_BOOL)
        return hd_type_is_float(from)
                   ? LLVMBuildFCmp(builder, LLVMRealUNE, value, LLVMConstNull(source), "")
                   : LLVMBuildIsNotNull(builder, value, "");
    if (from->kind == HD_TYPE_POINTER)
        return LLVMBuildPtrToInt(builder, value, type, "");
    if (to->kind == HD_TYPE_POINTER)
        return LLVMBuildIntToPtr(builder, hd_emit_index(spmd, value, from), type, "");
    if (hd_type_is_float(from) && hd_type_is_float(to))
        return LLVMBuildFPCast(builder, value, type, "");
    if (hd_type_is_float(to))
        return (hd_type_is_signed(from) ? LLVMBuildSIToFP : LLVMBuildUIToFP)(builder, value, type,
                                                                             "");
    if (!hd_type_is_float(from))
        return LLVMBuildIntCast2(builder, value, type, hd_type_is_signed(from), "");
    /* Through int32, a value that is too large for a narrow type wraps, as it does in C on x86. */
    if (to->kind < HD_TYPE_INT32) {
        LLVMTypeRef wide = hd_ir_type_like(spmd->module->int32, source);
        return LLVMBuildTrunc(builder, real_to_integer(spmd, value, wide, true), type, "");
    }
    return real_to_integer(spmd, value, type, hd_type_is_signed(to));
}

LLVMValueRef hd_emit_convert(HdSpmd *spmd, LLVMValueRef value, const HdType *from, const HdType *to)
{
    value = convert_kind(spmd, value, from, to);
    return to->rate == HD_VARYING ? hd_spmd_broadcast(spmd, value) : value;
}

LLVMValueRef hd_emit_index(HdSpmd *spmd, LLVMValueRef value, const HdType *type)
{
    return LLVMBuildIntCast2(spmd->builder, value,
                             hd_ir_type_like(spmd->module->int64, LLVMTypeOf(value)),
                             hd_type_is_signed(type), "");
}

/* Narrow signed types wrap: programs count on it, and no address gains from assuming otherwise. */
static bool never_overflows(const HdSpmd *spmd, const HdType *type)
{
    return !spmd->module->wraps_signed_integers &&
           (type->kind == HD_TYPE_INT32 || type->kind == HD_TYPE_INT64);
}

LLVMValueRef hd_emit_unary(HdSpmd *spmd, HdOperator op, const HdType *type, LLVMValueRef a)
{
    hd_spmd_spend(spmd, 1);
    if (op != HD_OP_NEGATE)
        return LLVMBuildNot(spmd->builder, a, "");
    if (hd_type_is_float(type))
        return LLVMBuildFNeg(spmd->builder, a, "");
    return (never_overflows(spmd, type) ? LLVMBuildNSWNeg : LLVMBuildNeg)(spmd->builder, a, "");
}

/* An idle lane divides by one. */
static LLVMValueRef safe_divisor(HdSpmd *spmd, LLVMValueRef divisor)
{
    LLVMTypeRef type = LLVMTypeOf(divisor);
    if (!hd_divisor_may_trap(divisor))
        return divisor;
    hd_spmd_spend(spmd, INTEGER_DIVIDE_COST);
    hd_spmd_observe_if_unmasked(spmd);
    if (!hd_ir_lanes(type))
        hd_spmd_need_lanes(spmd);
    else if (spmd->mask != spmd->module->all_on)
        return LLVMBuildSelect(spmd->builder, spmd->mask, divisor, hd_ir_int(type, 1), "");
    return divisor;
}

static LLVMValueRef compare(HdSpmd *spmd, HdOperator op, const HdType *type, LLVMValueRef a,
                            LLVMValueRef b)
{
    static const struct {
        LLVMRealPredicate real;
        LLVMIntPredicate with_sign, without_sign;
    } predicates[] = {
        [HD_OP_EQUAL] = {LLVMRealOEQ, LLVMIntEQ, LLVMIntEQ},
        [HD_OP_NOT_EQUAL] = {LLVMRealUNE, LLVMIntNE, LLVMIntNE},
        [HD_OP_LESS] = {LLVMRealOLT, LLVMIntSLT, LLVMIntULT},
        [HD_OP_LESS_EQUAL] = {LLVMRealOLE, LLVMIntSLE, LLVMIntULE},
        [HD_OP_GREATER] = {LLVMRealOGT, LLVMIntSGT, LLVMIntUGT},
        [HD_OP_GREATER_EQUAL] = {LLVMRealOGE, LLVMIntSGE, LLVMIntUGE},
    };
    if (hd_type_is_float(type))
        return LLVMBuildFCmp(spmd->builder, predicates[op].real, a, b, "");
    return LLVMBuildICmp(
        spmd->builder,
        hd_type_is_signed(type) ? predicates[op].with_sign : predicates[op].without_sign, a, b, "");
}

LLVMValueRef hd_emit_binary(HdSpmd *spmd, HdOperator op, const HdType *type, LLVMValueRef a,
                            LLVMValueRef b)
{
    static const struct {
        LLVMOpcode real, with_sign, without_sign;
    } opcodes[] = {
        [HD_OP_ADD] = {LLVMFAdd, LLVMAdd, LLVMAdd},
        [HD_OP_SUBTRACT] = {LLVMFSub, LLVMSub, LLVMSub},
        [HD_OP_MULTIPLY] = {LLVMFMul, LLVMMul, LLVMMul},
        [HD_OP_DIVIDE] = {LLVMFDiv, LLVMSDiv, LLVMUDiv},
        [HD_OP_REMAINDER] = {LLVMFRem, LLVMSRem, LLVMURem},
        [HD_OP_SHIFT_LEFT] = {0, LLVMShl, LLVMShl},
        [HD_OP_SHIFT_RIGHT] = {0, LLVMAShr, LLVMLShr},
        [HD_OP_BIT_AND] = {0, LLVMAnd, LLVMAnd},
        [HD_OP_BIT_OR] = {0, LLVMOr, LLVMOr},
        [HD_OP_BIT_XOR] = {0, LLVMXor, LLVMXor},
    };
    hd_spmd_spend(spmd, 1);
    if (op >= HD_OP_LESS && hd_type_points_to_soa(type)) {
        a = hd_soa_order(spmd, a);
        b = hd_soa_order(spmd, b);
    }
    if (op >= HD_OP_EQUAL)
        return compare(spmd, op, type, a, b);

    bool divides = op == HD_OP_DIVIDE || op == HD_OP_REMAINDER;
    if (hd_type_is_float(type)) {
        LLVMValueRef result = LLVMBuildBinOp(spmd->builder, opcodes[op].real, a, b, "");
        if (divides)
            hd_spmd_spend(spmd, FLOAT_DIVIDE_COST);
        if (LLVMIsAInstruction(result))
            LLVMSetFastMathFlags(result,
                                 spmd->liberties & ~(divides ? LLVMFastMathAllowContract : 0u));
        return result;
    }
    if (spmd->is_deterministic && (op == HD_OP_SHIFT_LEFT || op == HD_OP_SHIFT_RIGHT))
        b = LLVMBuildAnd(spmd->builder, b,
                         hd_ir_int(LLVMTypeOf(b), 8 * hd_type_scalar_size(type) - 1), "");
    LLVMValueRef result = LLVMBuildBinOp(
        spmd->builder, hd_type_is_signed(type) ? opcodes[op].with_sign : opcodes[op].without_sign,
        a, divides ? safe_divisor(spmd, b) : b, "");
    if (op <= HD_OP_MULTIPLY && never_overflows(spmd, type) && LLVMIsAInstruction(result))
        LLVMSetNSW(result, true);
    return result;
}
