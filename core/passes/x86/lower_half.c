/* Does float16 work in float, with conversions in line, where an x86 target lacks the instructions.
 * LLVM would call the C compiler's runtime for each lane, which old and other compilers lack.
 *
 * Every result is rounded to nearest once. A float has more than twice the digits of a float16, so
 * rounding a sum, product, quotient or root to it first changes nothing. A product that may be
 * contracted with a sum is not rounded at all, which saves two conversions.
 *
 * Run it after the last instcombine, and after lower-gang. */
#include "ir/edit.h"
#include "passes/pass.h"

enum {
    DROPPED_BITS = 13,         /* of a float's fraction */
    REBIAS = (127 - 15) << 23, /* the difference of the exponents, in a float's bits */
    HALF_SIGN = 0x8000,
    HALF_INFINITY = 0x7c00,
    HALF_QUIET = 0x200,
    HALF_SMALLEST_NORMAL = 0x400,
    FLOAT_INFINITY = 0x7f800000,
    MOST_ARGUMENTS = 2,
};

static LLVMTypeKind kind_of(LLVMValueRef value)
{
    return LLVMGetTypeKind(hd_ir_scalar_type(LLVMTypeOf(value)));
}

static bool is_half(LLVMValueRef value)
{
    return kind_of(value) == LLVMHalfTypeKind;
}

static LLVMTypeRef like(LLVMTypeRef scalar, LLVMValueRef shape)
{
    return hd_ir_type_like(scalar, LLVMTypeOf(shape));
}

static LLVMValueRef bits_of(HdPassRun *run, LLVMValueRef value, unsigned bits)
{
    return LLVMBuildBitCast(run->builder, value,
                            like(LLVMIntTypeInContext(run->context, bits), value), "");
}

static LLVMValueRef with(HdPassRun *run, LLVMValueRef value, LLVMOpcode opcode, int64_t number)
{
    return hd_ir_by_constant(run->builder, opcode, value, number);
}

static LLVMValueRef if_below(HdPassRun *run, LLVMValueRef value, int64_t limit, LLVMValueRef below,
                             LLVMValueRef otherwise)
{
    LLVMValueRef is_below =
        LLVMBuildICmp(run->builder, LLVMIntSLT, value, hd_ir_int(LLVMTypeOf(value), limit), "");
    return LLVMBuildSelect(run->builder, is_below, below, otherwise, "");
}

/* No float here is subnormal, so flushing those to zero does no harm. */
static LLVMValueRef to_float(HdPassRun *run, LLVMValueRef half)
{
    LLVMBuilderRef builder = run->builder;
    LLVMTypeRef type = like(LLVMFloatTypeInContext(run->context), half);
    if (LLVMIsConstant(half))
        return LLVMBuildFPExt(builder, half, type, "");
    LLVMValueRef bits = LLVMBuildZExt(builder, bits_of(run, half, 16),
                                      like(LLVMInt32TypeInContext(run->context), half), "");
    LLVMValueRef size = with(run, bits, LLVMAnd, HALF_SIGN - 1);
    LLVMValueRef moved = with(run, size, LLVMShl, DROPPED_BITS);
    LLVMValueRef small = LLVMBuildFMul(builder, LLVMBuildSIToFP(builder, size, type, ""),
                                       LLVMConstReal(type, 0x1p-24), "");
    LLVMValueRef special =
        if_below(run, size, HALF_INFINITY + 1, hd_ir_int(LLVMTypeOf(bits), FLOAT_INFINITY),
                 with(run, moved, LLVMOr, FLOAT_INFINITY | HALF_QUIET << DROPPED_BITS));
    LLVMValueRef result =
        if_below(run, size, HALF_INFINITY, with(run, moved, LLVMAdd, REBIAS), special);
    result = if_below(run, size, HALF_SMALLEST_NORMAL, bits_of(run, small, 32), result);
    LLVMValueRef sign = with(run, with(run, bits, LLVMAnd, HALF_SIGN), LLVMShl, 16);
    return LLVMBuildBitCast(builder, LLVMBuildOr(builder, result, sign, ""), type, "");
}

static LLVMValueRef from_float(HdPassRun *run, LLVMValueRef value)
{
    LLVMBuilderRef builder = run->builder;
    LLVMTypeRef type = like(LLVMHalfTypeInContext(run->context), value);
    if (hd_target_has(run->input->target, "f16c"))
        return LLVMBuildFPTrunc(builder, value, type, "");
    LLVMValueRef bits = bits_of(run, value, 32);
    LLVMValueRef size = with(run, bits, LLVMAnd, INT32_MAX);
    LLVMValueRef kept = with(run, size, LLVMLShr, DROPPED_BITS);

    /* The last digit of 0.5 is worth the least float16, so the addition does the rounding. */
    LLVMValueRef one_half = LLVMConstReal(LLVMTypeOf(value), 0.5);
    LLVMValueRef sum = LLVMBuildFAdd(
        builder, LLVMBuildBitCast(builder, size, LLVMTypeOf(value), ""), one_half, "");
    LLVMValueRef small =
        LLVMBuildSub(builder, bits_of(run, sum, 32), bits_of(run, one_half, 32), "");
    LLVMValueRef nudged =
        LLVMBuildAdd(builder, with(run, size, LLVMAdd, (1 << (DROPPED_BITS - 1)) - 1 - REBIAS),
                     with(run, kept, LLVMAnd, 1), "");
    LLVMValueRef nan =
        with(run, with(run, kept, LLVMAnd, HALF_QUIET - 1), LLVMOr, HALF_INFINITY | HALF_QUIET);

    LLVMValueRef result =
        if_below(run, size, FLOAT_INFINITY + 1, hd_ir_int(LLVMTypeOf(bits), HALF_INFINITY), nan);
    result = if_below(run, size, REBIAS + (HALF_INFINITY << DROPPED_BITS),
                      with(run, nudged, LLVMLShr, DROPPED_BITS), result);
    result = if_below(run, size, REBIAS + (HALF_SMALLEST_NORMAL << DROPPED_BITS), small, result);
    /* With the sign extended, the truncation is one packing instruction. */
    LLVMValueRef sign = with(run, with(run, bits, LLVMAShr, 16), LLVMAnd, -HALF_SIGN);
    result = LLVMBuildTrunc(builder, LLVMBuildOr(builder, result, sign, ""),
                            like(LLVMInt16TypeInContext(run->context), value), "");
    return LLVMBuildBitCast(builder, result, type, "");
}

/* What a float cannot hold goes into its last bit, where it still breaks a tie. */
static LLVMValueRef from_double(HdPassRun *run, LLVMValueRef value)
{
    enum { LOST = (1 << (52 - 23)) - 1 };
    LLVMBuilderRef builder = run->builder;
    LLVMValueRef bits = bits_of(run, value, 64);
    LLVMValueRef carry = with(run, with(run, bits, LLVMAnd, LOST), LLVMAdd, LOST);
    bits = with(run, LLVMBuildOr(builder, bits, carry, ""), LLVMAnd, ~(int64_t)LOST);
    value = LLVMBuildBitCast(builder, bits, LLVMTypeOf(value), "");
    return from_float(run, LLVMBuildFPTrunc(builder, value,
                                            like(LLVMFloatTypeInContext(run->context), value), ""));
}

static bool calls_rounded_intrinsic(LLVMValueRef call)
{
    static const char *const names[] = {
        "llvm.sqrt",
        "llvm.minnum",
        "llvm.maxnum",
        "llvm.minimum",
        "llvm.maximum",
        "llvm.floor",
        "llvm.ceil",
        "llvm.trunc",
        "llvm.roundeven",
        "llvm.vector.reduce.fmin",
        "llvm.vector.reduce.fmax",
    };
    return hd_ir_calls_one_of(call, names, HD_COUNT(names));
}

static LLVMValueRef call_in_float(HdPassRun *run, LLVMValueRef call)
{
    LLVMValueRef arguments[MOST_ARGUMENTS] = {0};
    unsigned count = LLVMGetNumArgOperands(call) > 1 ? MOST_ARGUMENTS : 1;
    for (unsigned i = 0; i < count; i++)
        arguments[i] = to_float(run, LLVMGetOperand(call, i));
    size_t size;
    const char *name = LLVMIntrinsicGetName(LLVMGetIntrinsicID(LLVMGetCalledValue(call)), &size);
    LLVMTypeRef type = LLVMTypeOf(arguments[count - 1]);
    LLVMValueRef result = hd_ir_intrinsic(run->builder, name, &type, 1, arguments, count);
    LLVMSetFastMathFlags(result, LLVMGetFastMathFlags(call));
    return from_float(run, result);
}

static bool sums_in_any_order(LLVMValueRef call)
{
    return hd_ir_calls_intrinsic(call, "llvm.vector.reduce.fadd") &&
           (LLVMGetFastMathFlags(call) & LLVMFastMathAllowReassoc);
}

static bool may_contract(LLVMValueRef value, LLVMOpcode opcode)
{
    return LLVMIsAInstruction(value) && LLVMGetInstructionOpcode(value) == opcode &&
           (LLVMGetFastMathFlags(value) & LLVMFastMathAllowContract);
}

static bool is_fused_product(LLVMValueRef value)
{
    LLVMUseRef use =
        may_contract(value, LLVMFMul) && is_half(value) ? LLVMGetFirstUse(value) : NULL;
    LLVMValueRef sum = use && !LLVMGetNextUse(use) ? LLVMGetUser(use) : NULL;
    return sum && (may_contract(sum, LLVMFAdd) || may_contract(sum, LLVMFSub)) &&
           LLVMGetInstructionParent(sum) == LLVMGetInstructionParent(value);
}

static LLVMValueRef widen(HdPassRun *run, LLVMValueRef half)
{
    if (!hd_target_has(run->input->target, "f16c"))
        return to_float(run, half);
    return LLVMBuildFPExt(run->builder, half, like(LLVMFloatTypeInContext(run->context), half), "");
}

/* An operand of a sum, as a float. A product, which a float holds exactly, is erased. */
static LLVMValueRef take_term(HdPassRun *run, LLVMValueRef sum, unsigned index)
{
    LLVMValueRef term = LLVMGetOperand(sum, index);
    if (!is_fused_product(term))
        return widen(run, term);
    LLVMValueRef a = widen(run, LLVMGetOperand(term, 0)), b = widen(run, LLVMGetOperand(term, 1));
    hd_ir_replace(term, LLVMGetPoison(LLVMTypeOf(term)));
    return LLVMBuildFMul(run->builder, a, b, "");
}

static LLVMValueRef lower_half(HdPassRun *run, LLVMValueRef instruction)
{
    LLVMValueRef a = LLVMGetNumOperands(instruction) ? LLVMGetOperand(instruction, 0) : NULL;
    const HdTarget *target = run->input->target;
    if (!a || (!is_half(instruction) && !is_half(a)) || target->is_implied ||
        !hd_target_has(target, "sse2") || hd_target_has(target, "avx512fp16"))
        return NULL;
    LLVMBuilderRef builder = run->builder;
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    if (opcode == LLVMFPTrunc && kind_of(a) == LLVMDoubleTypeKind)
        return from_double(run, a);
    if (is_fused_product(instruction))
        return NULL;
    if ((opcode == LLVMFAdd || opcode == LLVMFSub) &&
        (is_fused_product(a) || is_fused_product(LLVMGetOperand(instruction, 1)))) {
        a = take_term(run, instruction, 0);
        LLVMValueRef b = take_term(run, instruction, 1);
        return from_float(run, LLVMBuildBinOp(builder, opcode, a, b, ""));
    }
    if (hd_target_has(target, "f16c"))
        return NULL;

    switch (opcode) {
    case LLVMFPTrunc:
        return kind_of(a) == LLVMFloatTypeKind ? from_float(run, a) : NULL;
    case LLVMFPExt:
        return LLVMBuildFPCast(builder, to_float(run, a), LLVMTypeOf(instruction), "");
    case LLVMFPToSI:
    case LLVMFPToUI:
        return LLVMBuildCast(builder, opcode, to_float(run, a), LLVMTypeOf(instruction), "");
    case LLVMSIToFP:
    case LLVMUIToFP: /* an integer that a float must round is too large for a float16 */
        return from_float(run, LLVMBuildCast(builder, opcode, a,
                                             like(LLVMFloatTypeInContext(run->context), a), ""));
    case LLVMFAdd:
    case LLVMFSub:
    case LLVMFMul:
    case LLVMFDiv:
    case LLVMFRem:
    case LLVMFCmp: {
        a = to_float(run, a);
        LLVMValueRef b = to_float(run, LLVMGetOperand(instruction, 1));
        return opcode == LLVMFCmp
                   ? LLVMBuildFCmp(builder, LLVMGetFCmpPredicate(instruction), a, b, "")
                   : from_float(run, LLVMBuildBinOp(builder, opcode, a, b, ""));
    }
    default:
        return calls_rounded_intrinsic(instruction) || sums_in_any_order(instruction)
                   ? call_in_float(run, instruction)
                   : NULL;
    }
}

const HdPass hd_pass_lower_half = {
    .name = "lower-half",
    .summary = "does float16 work in float where an x86 target lacks the instructions",
    .rewrite = lower_half,
};
