/* Lowers shuffle, rcp, rsqrt, scale and dot to the x86 instructions that the target has, or else to
 * plain IR. A vector is cut, or padded, to the size of the instruction's register. Run it late:
 * LLVM optimises the gang operations more freely than what they become. Atomics, print and assert
 * are in lower_gang_effects.c. */
#include "ir/gang.h"
#include "passes/memory/permute.h"
#include "passes/x86/lower_gang_effects.h"
#include "passes/x86/lower_rounding.h"

/* A shuffle that takes more goes lane by lane. */
enum { MOST_PERMUTES = 16 };

static LLVMValueRef int32(LLVMBuilderRef builder, int64_t value)
{
    return hd_ir_int(LLVMInt32TypeInContext(LLVMGetBuilderContext(builder)), value);
}

typedef struct Estimate {
    const char *feature;
    unsigned lanes;
    const char *rcp, *rsqrt;
    bool is_masked, is_double;
} Estimate;

/* Narrowest first, and of two alike the more exact. */
static const Estimate estimates[] = {
    {"avx512vl", 4, "llvm.x86.avx512.rcp14.ps.128", "llvm.x86.avx512.rsqrt14.ps.128", true, false},
    {"sse2", 4, "llvm.x86.sse.rcp.ps", "llvm.x86.sse.rsqrt.ps", false, false},
    {"avx512vl", 8, "llvm.x86.avx512.rcp14.ps.256", "llvm.x86.avx512.rsqrt14.ps.256", true, false},
    {"avx", 8, "llvm.x86.avx.rcp.ps.256", "llvm.x86.avx.rsqrt.ps.256", false, false},
    {"avx512f", 16, "llvm.x86.avx512.rcp14.ps.512", "llvm.x86.avx512.rsqrt14.ps.512", true, false},
    {"avx512vl", 4, "llvm.x86.avx512.rcp14.pd.256", "llvm.x86.avx512.rsqrt14.pd.256", true, true},
    {"avx512f", 8, "llvm.x86.avx512.rcp14.pd.512", "llvm.x86.avx512.rsqrt14.pd.512", true, true},
};

/* The narrowest that holds all the lanes, or else the widest; NULL if the target has none. */
static const Estimate *choose_estimate(const HdTarget *target, unsigned lanes, bool is_double)
{
    const Estimate *best = NULL;
    for (size_t i = 0; i < HD_COUNT(estimates); i++)
        if ((!best || best->lanes < HD_MIN(lanes, estimates[i].lanes)) &&
            estimates[i].is_double == is_double &&
            estimates[i].lanes * (is_double ? 64 : 32) <= hd_target_vector_bits(target) &&
            hd_target_has(target, estimates[i].feature))
            best = &estimates[i];
    return best;
}

static LLVMValueRef exact_reciprocal(LLVMBuilderRef builder, HdGangOp op, LLVMValueRef x)
{
    LLVMValueRef one = LLVMConstReal(LLVMTypeOf(x), 1);
    if (op == HD_GANG_RSQRT)
        x = hd_ir_simple_intrinsic(builder, "llvm.sqrt", &x, 1);
    return LLVMBuildFDiv(builder, one, x, "");
}

static LLVMValueRef lower_reciprocal(HdPassRun *run, HdGangOp op, LLVMValueRef x)
{
    LLVMBuilderRef builder = run->builder;
    LLVMTypeRef type = LLVMTypeOf(x);
    unsigned lanes = HD_MAX(hd_ir_lanes(type), 1);
    bool is_double = LLVMGetTypeKind(hd_ir_scalar_type(type)) == LLVMDoubleTypeKind;
    const Estimate *estimate = choose_estimate(run->input->target, lanes, is_double);
    if (!estimate)
        return exact_reciprocal(builder, op, x);

    if (!hd_ir_lanes(type))
        x = hd_ir_splat(builder, x, estimate->lanes);
    LLVMValueRef all =
        LLVMConstAllOnes(LLVMIntTypeInContext(run->context, HD_MAX(estimate->lanes, 8)));
    LLVMValueRef pieces[HD_MAX_LANES];
    unsigned count = 0;
    for (unsigned first = 0; first < lanes; first += estimate->lanes) {
        LLVMValueRef piece = hd_ir_take_lanes(builder, x, NULL, first, estimate->lanes);
        LLVMValueRef arguments[] = {piece, LLVMConstNull(LLVMTypeOf(piece)), all};
        pieces[count++] =
            hd_ir_intrinsic(builder, op == HD_GANG_RCP ? estimate->rcp : estimate->rsqrt, NULL, 0,
                            arguments, estimate->is_masked ? 3 : 1);
    }
    return hd_ir_lanes(type) ? hd_ir_concatenate(builder, pieces, count, lanes)
                             : LLVMBuildExtractElement(builder, pieces[0], int32(builder, 0), "");
}

static LLVMValueRef shuffle_by_lane(LLVMBuilderRef builder, LLVMValueRef value, LLVMValueRef from)
{
    LLVMValueRef result = LLVMGetPoison(LLVMTypeOf(value));
    for (unsigned i = 0; i < hd_ir_lanes(LLVMTypeOf(value)); i++) {
        LLVMValueRef lane = int32(builder, i);
        LLVMValueRef picked = LLVMBuildExtractElement(
            builder, value, LLVMBuildExtractElement(builder, from, lane, ""), "");
        result = LLVMBuildInsertElement(builder, result, picked, lane, "");
    }
    return result;
}

static bool is_literal(LLVMValueRef vector)
{
    return LLVMIsAConstantDataVector(vector) || LLVMIsAConstantAggregateZero(vector);
}

static LLVMValueRef lower_shuffle(HdPassRun *run, LLVMValueRef value, LLVMValueRef from)
{
    LLVMBuilderRef builder = run->builder;
    LLVMTypeRef type = LLVMTypeOf(value);
    unsigned lanes = hd_ir_lanes(type);
    /* An idle lane's index may be poison, and must not become a wild address on the stack. */
    if (!is_literal(from))
        from = LLVMBuildFreeze(builder, from, "");
    from = LLVMBuildURem(builder, from, hd_ir_int(LLVMTypeOf(from), lanes), "");
    if (is_literal(from))
        return LLVMBuildShuffleVector(builder, value, LLVMGetPoison(type), from, "");
    unsigned bits = (unsigned)LLVMSizeOfTypeInBits(run->layout, LLVMGetElementType(type));
    return hd_permute_count(run->input->target, bits, lanes, lanes) <= MOST_PERMUTES
               ? hd_permute(run, value, from)
               : shuffle_by_lane(builder, value, from);
}

static LLVMValueRef in_parts_of(LLVMBuilderRef builder, LLVMValueRef words, unsigned bits)
{
    LLVMTypeRef part = LLVMIntTypeInContext(LLVMGetBuilderContext(builder), bits);
    unsigned count = hd_ir_lanes(LLVMTypeOf(words)) * 32 / bits;
    return LLVMBuildBitCast(builder, words, LLVMVectorType(part, count), "");
}

static LLVMValueRef dot_by_vnni(HdPassRun *run, HdDotForm form, const LLVMValueRef *operands)
{
    unsigned bits = form.has_bytes ? 8 : 16;
    LLVMValueRef arguments[] = {operands[2], in_parts_of(run->builder, operands[0], bits),
                                in_parts_of(run->builder, operands[1], bits)};
    const char *name =
        hd_format(run->arena, "llvm.x86.avx512.vpdp%s%s.%u", form.has_bytes ? "busd" : "wssd",
                  form.saturates ? "s" : "", 32 * hd_ir_lanes(LLVMTypeOf(operands[0])));
    return hd_ir_intrinsic(run->builder, name, NULL, 0, arguments, HD_COUNT(arguments));
}

/* pmaddwd takes halves, so bytes go through it twice: the odd ones, then the even. */
static LLVMValueRef dot_by_halves(LLVMBuilderRef builder, HdDotForm form,
                                  const LLVMValueRef *operands)
{
    LLVMValueRef sum = operands[2];
    unsigned lanes = hd_ir_lanes(LLVMTypeOf(sum));
    const char *name = lanes == 4   ? "llvm.x86.sse2.pmadd.wd"
                       : lanes == 8 ? "llvm.x86.avx2.pmadd.wd"
                                    : "llvm.x86.avx512.pmaddw.d.512";
    for (int is_even = 0; is_even <= form.has_bytes; is_even++) {
        LLVMValueRef halves[2];
        for (size_t i = 0; i < HD_COUNT(halves); i++) {
            halves[i] = in_parts_of(builder, operands[i], 16);
            LLVMValueRef byte = hd_ir_int(LLVMTypeOf(halves[i]), 8);
            if (is_even)
                halves[i] = LLVMBuildShl(builder, halves[i], byte, "");
            if (form.has_bytes)
                halves[i] = LLVMBuildBinOp(builder, form.is_signed[i] ? LLVMAShr : LLVMLShr,
                                           halves[i], byte, "");
        }
        sum = LLVMBuildAdd(builder, sum, hd_ir_intrinsic(builder, name, NULL, 0, halves, 2), "");
    }
    return sum;
}

static LLVMValueRef lower_dot(HdPassRun *run, LLVMValueRef call)
{
    const HdTarget *target = run->input->target;
    HdDotForm form = hd_gang_dot_form(call);
    bool has_wide_vnni = hd_target_has(target, "avx512vnni");
    bool is_vnni = form.saturates || ((has_wide_vnni || hd_target_has(target, "avxvnni")) &&
                                      form.is_signed[1] && form.is_signed[0] != form.has_bytes);
    unsigned lanes = hd_ir_lanes(LLVMTypeOf(call)), step = 4;
    if (lanes > 8 && !target->avoids_zmm &&
        (is_vnni ? has_wide_vnni : hd_target_has(target, "avx512bw")))
        step = 16;
    else if (lanes > 4 && hd_target_has(target, "avx2"))
        step = 8;

    LLVMValueRef pieces[HD_MAX_LANES] = {0};
    unsigned count = 0;
    for (unsigned first = 0; first < lanes; first += step) {
        LLVMValueRef operands[3];
        for (unsigned i = 0; i < HD_COUNT(operands); i++)
            operands[i] =
                hd_ir_take_lanes(run->builder, LLVMGetOperand(call, i), NULL, first, step);
        pieces[count++] = is_vnni ? dot_by_vnni(run, form, operands)
                                  : dot_by_halves(run->builder, form, operands);
    }
    return hd_ir_concatenate(run->builder, pieces, count, lanes);
}

static LLVMValueRef lower_scale(HdPassRun *run, LLVMValueRef x, LLVMValueRef k)
{
    enum { CURRENT_ROUNDING = 4 };
    LLVMBuilderRef builder = run->builder;
    const HdTarget *target = run->input->target;
    LLVMTypeRef type = LLVMTypeOf(x);
    if (!hd_target_has(target, "avx512vl")) {
        LLVMTypeRef types[] = {type, hd_ir_type_like(LLVMInt32TypeInContext(run->context), type)};
        k = LLVMBuildFreeze(builder, LLVMBuildFPToSI(builder, k, types[1], ""), "");
        return hd_ir_intrinsic(builder, "llvm.ldexp", types, 2, (LLVMValueRef[]){x, k}, 2);
    }
    unsigned lanes = hd_ir_lanes(type), count = 0;
    unsigned step = lanes > 8 && !target->avoids_zmm ? 16 : 8;
    const char *name = hd_format(run->arena, "llvm.x86.avx512.mask.scalef.ps.%u", 32 * step);
    LLVMValueRef pieces[HD_MAX_LANES] = {0};
    for (unsigned first = 0; first < lanes; first += step) {
        LLVMValueRef piece = hd_ir_take_lanes(builder, x, NULL, first, step);
        LLVMValueRef arguments[] = {piece, hd_ir_take_lanes(builder, k, NULL, first, step), piece,
                                    LLVMConstAllOnes(LLVMIntTypeInContext(run->context, step)),
                                    int32(builder, CURRENT_ROUNDING)};
        pieces[count++] = hd_ir_intrinsic(builder, name, NULL, 0, arguments, step == 16 ? 5 : 4);
    }
    return hd_ir_concatenate(builder, pieces, count, lanes);
}

static LLVMValueRef lower_gang(HdPassRun *run, LLVMValueRef call)
{
    HdGangOp op = hd_gang_op(call);
    if (op == HD_GANG_SHUFFLE)
        return lower_shuffle(run, LLVMGetOperand(call, 0), LLVMGetOperand(call, 1));
    if (op == HD_GANG_RCP || op == HD_GANG_RSQRT)
        return lower_reciprocal(run, op, LLVMGetOperand(call, 0));
    if (op == HD_GANG_SCALE)
        return lower_scale(run, LLVMGetOperand(call, 0), LLVMGetOperand(call, 1));
    if (op == HD_GANG_DOT)
        return lower_dot(run, call);
    LLVMValueRef rounded = hd_lower_rounding(run, call);
    return rounded ? rounded : hd_lower_gang_effect(run, call);
}

const HdPass hd_pass_lower_gang = {
    .name = "lower-gang",
    .summary = "lowers shuffle, rcp, rsqrt, dot, atomics, print and assert for x86",
    .opcode = LLVMCall,
    .rewrite = lower_gang,
};
