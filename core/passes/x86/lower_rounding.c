/* Rounds by adding and subtracting a large number. LLVM would call libm for each lane. */
#include "passes/x86/lower_rounding.h"

#include "ir/build.h"

static const struct {
    const char *intrinsic;
    bool rounds_size;          /* the correction is to the magnitude, not to the signed value */
    LLVMRealPredicate is_past; /* how the nearest whole number compares if it is the wrong one */
    double correction;
} roundings[] = {
    {"llvm.roundeven", true, LLVMRealPredicateFalse, 0},
    {"llvm.trunc", true, LLVMRealOGT, -1},
    {"llvm.floor", false, LLVMRealOGT, -1},
    {"llvm.ceil", false, LLVMRealOLT, 1},
};

static LLVMValueRef copy_sign(LLVMBuilderRef builder, LLVMValueRef size, LLVMValueRef sign)
{
    return hd_ir_simple_intrinsic(builder, "llvm.copysign", (LLVMValueRef[]){size, sign}, 2);
}

LLVMValueRef hd_lower_rounding(HdPassRun *run, LLVMValueRef call)
{
    const HdTarget *target = run->input->target;
    LLVMTypeRef type = LLVMTypeOf(call);
    if (LLVMGetTypeKind(hd_ir_scalar_type(type)) == LLVMHalfTypeKind)
        type = hd_ir_type_like(LLVMFloatTypeInContext(run->context), type);
    LLVMTypeKind kind = LLVMGetTypeKind(hd_ir_scalar_type(type));
    size_t i = 0;
    while (i < HD_COUNT(roundings) && !hd_ir_calls_intrinsic(call, roundings[i].intrinsic))
        i++;
    if (i == HD_COUNT(roundings) || (kind != LLVMFloatTypeKind && kind != LLVMDoubleTypeKind) ||
        target->is_implied || !hd_target_has(target, "sse2") || hd_target_has(target, "sse4.1"))
        return NULL;

    LLVMBuilderRef builder = run->builder;
    LLVMValueRef x = LLVMBuildFPCast(builder, LLVMGetOperand(call, 0), type, "");
    LLVMValueRef size = hd_ir_simple_intrinsic(builder, "llvm.fabs", &x, 1);
    /* From here on, every number is whole. */
    LLVMValueRef large = LLVMConstReal(type, kind == LLVMFloatTypeKind ? 0x1p23 : 0x1p52);
    LLVMValueRef whole = LLVMBuildFSub(builder, LLVMBuildFAdd(builder, size, large, ""), large, "");
    if (!roundings[i].rounds_size)
        whole = copy_sign(builder, whole, x);
    if (roundings[i].is_past != LLVMRealPredicateFalse) {
        LLVMValueRef is_past = LLVMBuildFCmp(builder, roundings[i].is_past, whole,
                                             roundings[i].rounds_size ? size : x, "");
        LLVMValueRef correction =
            LLVMBuildSelect(builder, is_past, LLVMConstReal(type, roundings[i].correction),
                            LLVMConstNull(type), "");
        whole = LLVMBuildFAdd(builder, whole, correction, "");
    }
    LLVMValueRef is_small = LLVMBuildFCmp(builder, LLVMRealOLT, size, large, "");
    whole = LLVMBuildSelect(builder, is_small, copy_sign(builder, whole, x), x, "");
    return LLVMBuildFPCast(builder, whole, LLVMTypeOf(call), "");
}
