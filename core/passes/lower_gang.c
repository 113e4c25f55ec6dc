/* Lowers shuffle, rcp, rsqrt and dot to the x86 instructions that the target has, or else to plain
 * IR. A vector is cut, or padded, to the size of the instruction's register. Run it late: LLVM
 * optimises the gang operations more freely than what they become. Atomics, print and assert are in
 * lower_gang_effects.c. */
#include "ir/gang.h"
#include "passes/lower_gang_effects.h"
#include "passes/lower_rounding.h"

static LLVMValueRef int32(LLVMBuilderRef builder, int64_t value)
{
    return hd_ir_int(LLVMInt32TypeInContext(LLVMGetBuilderContext(builder)), value);
}

/* `count` lanes of a and b together, from `first` on; those past their end are poison. */
static LLVMValueRef take_lanes(LLVMBuilderRef builder, LLVMValueRef a, LLVMValueRef b,
                               unsigned first, unsigned count)
{
    unsigned available = hd_ir_lanes(LLVMTypeOf(a)) * (b ? 2 : 1);
    if (!b && first == 0 && count == available)
        return a;
    LLVMValueRef picks[HD_MAX_LANES];
    for (unsigned i = 0; i < count; i++) {
        picks[i] = int32(builder, first + i);
        if (first + i >= available)
            picks[i] = LLVMGetPoison(LLVMTypeOf(picks[i]));
    }
    return LLVMBuildShuffleVector(builder, a, b ? b : LLVMGetPoison(LLVMTypeOf(a)),
                                  LLVMConstVector(picks, count), "");
}

/* The first `lanes` lanes of some equal pieces put end to end. It overwrites the array. */
static LLVMValueRef concatenate(LLVMBuilderRef builder, LLVMValueRef *pieces, unsigned count,
                                unsigned lanes)
{
    for (; count > 1; count = (count + 1) / 2) {
        unsigned size = 2 * hd_ir_lanes(LLVMTypeOf(pieces[0]));
        for (unsigned i = 0; i < count; i += 2)
            pieces[i / 2] =
                take_lanes(builder, pieces[i], i + 1 < count ? pieces[i + 1] : NULL, 0, size);
    }
    return take_lanes(builder, pieces[0], NULL, 0, lanes);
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
        LLVMValueRef piece = take_lanes(builder, x, NULL, first, estimate->lanes);
        LLVMValueRef arguments[] = {piece, LLVMConstNull(LLVMTypeOf(piece)), all};
        pieces[count++] =
            hd_ir_intrinsic(builder, op == HD_GANG_RCP ? estimate->rcp : estimate->rsqrt, NULL, 0,
                            arguments, estimate->is_masked ? 3 : 1);
    }
    return hd_ir_lanes(type) ? concatenate(builder, pieces, count, lanes)
                             : LLVMBuildExtractElement(builder, pieces[0], int32(builder, 0), "");
}

/* An instruction that picks each lane of a register from anywhere in another. */
typedef struct Permute {
    const char *feature;
    unsigned bits, lanes;
    const char *intrinsic;
} Permute;

static const Permute permutes[] = {
    {"avx512f", 64, 8, "llvm.x86.avx512.permvar.di.512"},
    {"avx2", 32, 8, "llvm.x86.avx2.permd"},
    {"avx512f", 32, 16, "llvm.x86.avx512.permvar.si.512"},
    {"avx512bw", 16, 32, "llvm.x86.avx512.permvar.hi.512"},
    {"ssse3", 8, 16, "llvm.x86.ssse3.pshuf.b.128"},
    {"avx512vbmi", 8, 64, "llvm.x86.avx512.permvar.qi.512"},
};

/* Each register of the result takes a permute of each register of the source. */
enum { MOST_PERMUTED_REGISTERS = 4 };

/* An element that is wider than the instruction's takes several of its lanes. */
static unsigned parts_of(const Permute *permute, unsigned bits)
{
    return HD_MAX(bits / permute->bits, 1);
}

/* NULL if going lane by lane is the best there is. */
static const Permute *choose_permute(const HdTarget *target, unsigned bits, unsigned lanes)
{
    const Permute *best = NULL;
    unsigned least = ~0U;
    for (size_t i = 0; i < HD_COUNT(permutes); i++) {
        const Permute *permute = &permutes[i];
        unsigned registers = (lanes * parts_of(permute, bits) - 1) / permute->lanes + 1;
        unsigned cost = 2 * registers * registers + (permute->bits != bits);
        if (registers <= MOST_PERMUTED_REGISTERS && cost < least &&
            permute->bits * permute->lanes <= hd_target_vector_bits(target) &&
            hd_target_has(target, permute->feature)) {
            best = permute;
            least = cost;
        }
    }
    return best;
}

/* Turns the index of each element into the indices of its parts. */
static LLVMValueRef spread_indices(LLVMBuilderRef builder, LLVMValueRef from,
                                   LLVMTypeRef whole_type, unsigned part_bits, unsigned parts)
{
    uint64_t scale = 0;
    uint64_t offsets = 0;
    for (unsigned i = 0; i < parts; i++) {
        scale |= (uint64_t)parts << (i * part_bits);
        offsets |= (uint64_t)i << (i * part_bits);
    }
    from = LLVMBuildIntCast2(builder, from, whole_type, false, "");
    if (parts == 1)
        return from;
    from = LLVMBuildMul(builder, from, hd_ir_int(whole_type, (int64_t)scale), "");
    return LLVMBuildAdd(builder, from, hd_ir_int(whole_type, (int64_t)offsets), "");
}

/* Both vectors have the instruction's element type, and every index is in range. */
static LLVMValueRef permute_registers(LLVMBuilderRef builder, const Permute *permute,
                                      LLVMValueRef source, LLVMValueRef from)
{
    unsigned lanes = hd_ir_lanes(LLVMTypeOf(source));
    LLVMValueRef pieces[MOST_PERMUTED_REGISTERS] = {0};
    unsigned count = 0;
    for (unsigned out = 0; out < lanes; out += permute->lanes, count++) {
        LLVMValueRef indices = take_lanes(builder, from, NULL, out, permute->lanes);
        for (unsigned in = 0; in < lanes; in += permute->lanes) {
            LLVMValueRef arguments[] = {take_lanes(builder, source, NULL, in, permute->lanes),
                                        indices};
            LLVMValueRef picked =
                hd_ir_intrinsic(builder, permute->intrinsic, NULL, 0, arguments, 2);
            if (in) {
                LLVMValueRef is_here = LLVMBuildICmp(builder, LLVMIntUGE, indices,
                                                     hd_ir_int(LLVMTypeOf(indices), in), "");
                picked = LLVMBuildSelect(builder, is_here, picked, pieces[count], "");
            }
            pieces[count] = picked;
        }
    }
    return concatenate(builder, pieces, count, lanes);
}

static LLVMValueRef shuffle_by_permute(HdPassRun *run, const Permute *permute, unsigned bits,
                                       LLVMValueRef value, LLVMValueRef from)
{
    LLVMBuilderRef builder = run->builder;
    LLVMTypeRef type = LLVMTypeOf(value);
    bool is_pointer = LLVMGetTypeKind(LLVMGetElementType(type)) == LLVMPointerTypeKind;
    unsigned parts = parts_of(permute, bits);
    LLVMTypeRef integers = hd_ir_type_like(LLVMIntTypeInContext(run->context, bits), type);
    LLVMTypeRef wholes =
        hd_ir_type_like(LLVMIntTypeInContext(run->context, parts * permute->bits), type);
    LLVMTypeRef in_parts = LLVMVectorType(LLVMIntTypeInContext(run->context, permute->bits),
                                          hd_ir_lanes(type) * parts);

    value = LLVMBuildCast(builder, is_pointer ? LLVMPtrToInt : LLVMBitCast, value, integers, "");
    value = LLVMBuildZExtOrBitCast(builder, value, wholes, "");
    from = spread_indices(builder, from, wholes, permute->bits, parts);
    value = permute_registers(builder, permute, LLVMBuildBitCast(builder, value, in_parts, ""),
                              LLVMBuildBitCast(builder, from, in_parts, ""));
    value = LLVMBuildBitCast(builder, value, wholes, "");
    value = LLVMBuildTruncOrBitCast(builder, value, integers, "");
    return LLVMBuildCast(builder, is_pointer ? LLVMIntToPtr : LLVMBitCast, value, type, "");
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
    const Permute *permute = bits <= 64 ? choose_permute(run->input->target, bits, lanes) : NULL;
    return permute ? shuffle_by_permute(run, permute, bits, value, from)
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
            operands[i] = take_lanes(run->builder, LLVMGetOperand(call, i), NULL, first, step);
        pieces[count++] = is_vnni ? dot_by_vnni(run, form, operands)
                                  : dot_by_halves(run->builder, form, operands);
    }
    return concatenate(run->builder, pieces, count, lanes);
}

static LLVMValueRef lower_gang(HdPassRun *run, LLVMValueRef call)
{
    HdGangOp op = hd_gang_op(call);
    if (op == HD_GANG_SHUFFLE)
        return lower_shuffle(run, LLVMGetOperand(call, 0), LLVMGetOperand(call, 1));
    if (op == HD_GANG_RCP || op == HD_GANG_RSQRT)
        return lower_reciprocal(run, op, LLVMGetOperand(call, 0));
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
