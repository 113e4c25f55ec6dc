/* Divides vectors of integers without a divide instruction for each lane, which is all that x86
 * has, and scalars without one in each trip of a loop. Every form is exact in every rounding mode,
 * and none traps. */
#include "ir/edit.h"
#include "ir/shape.h"
#include "passes/pass.h"
#include "passes/remarks/remarks.h"

enum { OPTION_CONSTANT, OPTION_INVARIANT, OPTION_VARYING };

static const HdPassOption options[] = {
    [OPTION_CONSTANT] = {"constant", 1, 0, 1, "divide small values by constants in fewer steps"},
    [OPTION_INVARIANT] = {"invariant", 1, 0, 1,
                          "multiply by a reciprocal that is worked out before the loop"},
    [OPTION_VARYING] = {"varying", 1, 0, 1, "divide as floats or doubles"},
};

/* A quotient that is no integer is at least 1 / dividend, in proportion, below the next one. So a
 * float quotient truncates rightly if its error is less than that. These bound the dividend. */
enum { MOST_FOR_FLOAT_DIVIDE = 1 << 23, MOST_FOR_FLOAT_RECIPROCAL = 1 << 20 };

typedef struct Division {
    HdPassRun *run;
    const HdCfg *cfg;
    HdShapes *shapes;
    LLVMValueRef instruction, replacement;
    LLVMValueRef dividend, divisor;
    LLVMValueRef mask; /* if there is one, its other lanes divide by 1 */
    LLVMTypeRef words; /* the work is done on 32-bit lanes */
    bool is_signed, is_remainder;
    bool is_natural;         /* the dividend is below 2^31, and not negative */
    bool divisor_is_natural; /* likewise */
    uint64_t magnitude;      /* the dividend's greatest */
} Division;

static LLVMValueRef as_words(const Division *division, LLVMValueRef value)
{
    return LLVMBuildIntCast2(division->run->builder, value, division->words, division->is_signed,
                             "");
}

static LLVMValueRef in_lanes_of(const Division *division, LLVMValueRef words, unsigned bits)
{
    LLVMTypeRef type = LLVMVectorType(LLVMIntTypeInContext(division->run->context, bits),
                                      hd_ir_lanes(division->words) * 32 / bits);
    return LLVMBuildBitCast(division->run->builder, words, type, "");
}

static LLVMValueRef finish(const Division *division, LLVMValueRef quotient, LLVMValueRef divisor)
{
    LLVMBuilderRef builder = division->run->builder;
    if (!division->is_remainder)
        return quotient;
    return LLVMBuildSub(builder, as_words(division, division->dividend),
                        LLVMBuildMul(builder, quotient, divisor, ""), "");
}

static LLVMTypeRef real_type(const Division *division, uint64_t most_for_float)
{
    LLVMContextRef context = division->run->context;
    return hd_ir_type_like(division->magnitude <= most_for_float ? LLVMFloatTypeInContext(context)
                                                                 : LLVMDoubleTypeInContext(context),
                           division->words);
}

/* Only AVX-512 converts unsigned integers in one step. */
static LLVMValueRef to_real(const Division *division, LLVMValueRef words, bool is_natural,
                            LLVMTypeRef type)
{
    return LLVMBuildCast(division->run->builder,
                         division->is_signed || is_natural ? LLVMSIToFP : LLVMUIToFP, words, type,
                         "");
}

/* Applies a real divisor or reciprocal to the dividend. */
static LLVMValueRef real_quotient(const Division *division, LLVMOpcode opcode, LLVMValueRef by)
{
    LLVMBuilderRef builder = division->run->builder;
    LLVMValueRef dividend = to_real(division, as_words(division, division->dividend),
                                    division->is_natural, LLVMTypeOf(by));
    return LLVMBuildCast(builder,
                         division->is_signed || division->is_natural ? LLVMFPToSI : LLVMFPToUI,
                         LLVMBuildBinOp(builder, opcode, dividend, by, ""), division->words, "");
}

static LLVMValueRef by_real_divide(const Division *division)
{
    LLVMValueRef divisor = as_words(division, division->divisor);
    LLVMValueRef real = to_real(division, divisor, division->divisor_is_natural,
                                real_type(division, MOST_FOR_FLOAT_DIVIDE));
    return finish(division, real_quotient(division, LLVMFDiv, real), divisor);
}

/* A divisor that is prepared early may be one that the program never divides by. */
static LLVMValueRef made_safe(LLVMBuilderRef builder, LLVMValueRef divisor)
{
    LLVMTypeRef type = LLVMTypeOf(divisor);
    if (LLVMIsConstant(divisor))
        return divisor;
    divisor = LLVMBuildFreeze(builder, divisor, "");
    LLVMValueRef is_zero = LLVMBuildICmp(builder, LLVMIntEQ, divisor, LLVMConstNull(type), "");
    return LLVMBuildSelect(builder, is_zero, hd_ir_int(type, 1), divisor, "");
}

/* The reciprocal is two units too large, so that no whole quotient comes out short. */
static LLVMValueRef by_reciprocal(const Division *division, LLVMValueRef early)
{
    LLVMBuilderRef builder = division->run->builder;
    LLVMTypeRef type = real_type(division, MOST_FOR_FLOAT_RECIPROCAL);
    double excess = division->magnitude <= MOST_FOR_FLOAT_RECIPROCAL ? 0x1p-22 : 0x1p-51;
    hd_pass_position(division->run, early);
    LLVMValueRef divisor = as_words(division, division->divisor);
    LLVMValueRef real =
        to_real(division, made_safe(builder, divisor), division->divisor_is_natural, type);
    LLVMValueRef reciprocal = LLVMBuildFDiv(builder, LLVMConstReal(type, 1 + excess), real, "");
    hd_pass_position(division->run, division->instruction);
    return finish(division, real_quotient(division, LLVMFMul, reciprocal), divisor);
}

/* The high halves of the products of words with a factor that fills the low half of 64-bit lanes.
 */
static LLVMValueRef multiply_high(const Division *division, LLVMValueRef words, LLVMValueRef factor)
{
    LLVMBuilderRef builder = division->run->builder;
    /* An idle lane's poison must not reach the lane that it is paired with. */
    LLVMValueRef pairs = in_lanes_of(division, LLVMBuildFreeze(builder, words, ""), 64);
    LLVMValueRef products[] = {hd_ir_by_constant(builder, LLVMAnd, pairs, UINT32_MAX),
                               hd_ir_by_constant(builder, LLVMLShr, pairs, 32)};
    factor = hd_ir_by_constant(builder, LLVMAnd, factor, UINT32_MAX);
    for (size_t i = 0; i < HD_COUNT(products); i++)
        products[i] = in_lanes_of(division, LLVMBuildMul(builder, products[i], factor, ""), 32);
    unsigned lanes = hd_ir_lanes(division->words);
    LLVMValueRef picks[HD_MAX_LANES];
    for (unsigned i = 0; i < lanes; i++)
        picks[i] = hd_ir_int(LLVMGetElementType(division->words), i % 2 ? lanes + i : i + 1);
    return LLVMBuildShuffleVector(builder, products[0], products[1], LLVMConstVector(picks, lanes),
                                  "");
}

/* Granlund and Montgomery's method, for a uniform divisor and a dividend that is not negative. With
 * l = ceil(log2(d)), the factor is ceil(2^(31 + l) / d) for a dividend of 31 bits. For one of 32 it
 * has a further bit, which is added on its own. */
static LLVMValueRef by_magic_number(const Division *division, LLVMValueRef early)
{
    LLVMBuilderRef builder = division->run->builder;
    LLVMTypeRef word = LLVMGetElementType(division->words);
    LLVMTypeRef wide = LLVMInt64TypeInContext(division->run->context);
    LLVMValueRef no = LLVMConstNull(LLVMInt1TypeInContext(division->run->context));
    unsigned lanes = hd_ir_lanes(division->words);
    /* The 31-bit form shifts by l, which is a whole word for a divisor above 2^31. */
    bool is_short = division->is_natural && (division->is_signed || division->divisor_is_natural);

    LLVMValueRef given = hd_shape_build_scalar(division->shapes, builder, division->divisor, early);
    given = LLVMBuildIntCast2(builder, made_safe(builder, given), wide, division->is_signed, "");
    LLVMValueRef d = hd_ir_simple_intrinsic(builder, "llvm.abs", (LLVMValueRef[]){given, no}, 2);
    /* An idle divisor may be outside its range. */
    d = made_safe(builder, hd_ir_by_constant(builder, LLVMAnd, d, UINT32_MAX));
    LLVMValueRef below = hd_ir_by_constant(builder, LLVMSub, d, 1);
    LLVMValueRef l = LLVMBuildSub(
        builder, hd_ir_int(wide, 64),
        hd_ir_simple_intrinsic(builder, "llvm.ctlz", (LLVMValueRef[]){below, no}, 2), "");
    LLVMValueRef power = LLVMBuildShl(builder, hd_ir_int(wide, 1), l, "");
    LLVMValueRef scaled =
        is_short ? LLVMBuildAdd(builder, hd_ir_by_constant(builder, LLVMShl, power, 31), below, "")
                 : LLVMBuildAdd(
                       builder,
                       hd_ir_by_constant(builder, LLVMShl, LLVMBuildSub(builder, power, d, ""), 32),
                       d, "");
    LLVMValueRef factor = hd_ir_splat(builder, LLVMBuildUDiv(builder, scaled, d, ""), lanes / 2);
    LLVMValueRef first_shift = LLVMBuildZExt(builder, LLVMBuildIsNotNull(builder, l, ""), wide, "");
    enum { DIVISOR, SIGN, FIRST_SHIFT, LAST_SHIFT };
    LLVMValueRef parts[] = {
        [DIVISOR] = d,
        [SIGN] = hd_ir_by_constant(builder, LLVMAShr, given, 63),
        [FIRST_SHIFT] = first_shift,
        [LAST_SHIFT] = is_short ? l : LLVMBuildSub(builder, l, first_shift, ""),
    };
    for (size_t i = 0; i < HD_COUNT(parts); i++)
        parts[i] = hd_ir_splat(builder, LLVMBuildTrunc(builder, parts[i], word, ""), lanes);

    hd_pass_position(division->run, division->instruction);
    LLVMValueRef n = as_words(division, division->dividend);
    LLVMValueRef quotient =
        multiply_high(division, is_short ? LLVMBuildAdd(builder, n, n, "") : n, factor);
    if (!is_short) {
        LLVMValueRef rest = LLVMBuildSub(builder, n, quotient, "");
        quotient = LLVMBuildAdd(builder, quotient,
                                LLVMBuildLShr(builder, rest, parts[FIRST_SHIFT], ""), "");
    }
    quotient = LLVMBuildLShr(builder, quotient, parts[LAST_SHIFT], "");
    if (division->is_signed && !division->divisor_is_natural && !division->is_remainder)
        return LLVMBuildSub(builder, LLVMBuildXor(builder, quotient, parts[SIGN], ""), parts[SIGN],
                            "");
    return finish(division, quotient, parts[DIVISOR]);
}

/* The high half of a product with a 64-bit reciprocal. That of a signed divisor is 2^62 / d,
 * rounded away from zero. That of an unsigned one is rounded down, so the dividend is one more. */
static LLVMValueRef by_wide_factor(const Division *division, LLVMValueRef early)
{
    LLVMBuilderRef builder = division->run->builder;
    LLVMTypeRef wide = LLVMInt64TypeInContext(division->run->context);
    LLVMTypeRef full = LLVMInt128TypeInContext(division->run->context);
    bool is_signed = division->is_signed && !(division->is_natural && division->divisor_is_natural);
    hd_pass_position(division->run, early);
    LLVMValueRef divisor = made_safe(builder, as_words(division, division->divisor));
    LLVMValueRef d = LLVMBuildIntCast2(builder, divisor, wide, is_signed, ""), factor;
    if (is_signed) {
        LLVMValueRef sign =
            hd_ir_by_constant(builder, LLVMOr, hd_ir_by_constant(builder, LLVMAShr, d, 63), 1);
        factor = LLVMBuildSDiv(builder, hd_ir_int(wide, INT64_C(1) << 62), d, "");
        factor = LLVMBuildAdd(builder, factor, sign, "");
    } else {
        factor = LLVMBuildUDiv(builder, LLVMConstAllOnes(wide), d, "");
    }

    hd_pass_position(division->run, division->instruction);
    LLVMValueRef n =
        LLVMBuildIntCast2(builder, as_words(division, division->dividend), wide, is_signed, "");
    n = is_signed ? hd_ir_by_constant(builder, LLVMShl, n, 2)
                  : hd_ir_by_constant(builder, LLVMAdd, n, 1);
    LLVMValueRef product =
        LLVMBuildMul(builder, LLVMBuildIntCast2(builder, n, full, is_signed, ""),
                     LLVMBuildIntCast2(builder, factor, full, is_signed, ""), "");
    LLVMValueRef high =
        LLVMBuildTrunc(builder, hd_ir_by_constant(builder, LLVMLShr, product, 64), wide, "");
    if (is_signed)
        high = LLVMBuildAdd(builder, high, hd_ir_by_constant(builder, LLVMLShr, high, 63), "");
    return finish(division, LLVMBuildTrunc(builder, high, division->words, ""), divisor);
}

/* One pmulhuw and perhaps a shift, for a dividend of 16 bits. NULL if no factor is exact. */
static LLVMValueRef by_short_factor(const Division *division, uint64_t d)
{
    LLVMBuilderRef builder = division->run->builder;
    for (unsigned shift = 0; shift < 16; shift++) {
        uint64_t power = (uint64_t)1 << (16 + shift), factor = (power + d - 1) / d;
        if (factor > UINT16_MAX || (factor * d - power) * division->magnitude >= power)
            continue;
        LLVMValueRef halves = in_lanes_of(division, division->dividend, 16);
        LLVMTypeRef type = LLVMTypeOf(halves);
        LLVMValueRef high = LLVMBuildZExt(
            builder, halves, hd_ir_type_like(LLVMGetElementType(division->words), type), "");
        high = hd_ir_by_constant(builder, LLVMMul, high, (int64_t)factor);
        high = LLVMBuildTrunc(builder, hd_ir_by_constant(builder, LLVMLShr, high, 16), type, "");
        high = hd_ir_by_constant(builder, LLVMLShr, in_lanes_of(division, high, 32), shift);
        return finish(division, high, division->divisor);
    }
    return NULL;
}

/* NULL where LLVM's own sequence is as good. */
static LLVMValueRef by_constant(const Division *division, HdRange divisor)
{
    if (LLVMTypeOf(division->instruction) != division->words ||
        (!division->is_remainder && LLVMGetExact(division->instruction)))
        return NULL;
    bool is_splat = divisor.least == divisor.most && divisor.least > 0;
    bool is_shift = is_splat && !(divisor.least & (divisor.least - 1));
    LLVMValueRef result = NULL;
    if (is_splat && !is_shift && division->is_natural && division->magnitude <= UINT16_MAX)
        result = by_short_factor(division, (uint64_t)divisor.least);
    if (!result && !is_shift && division->magnitude <= MOST_FOR_FLOAT_RECIPROCAL)
        result = by_reciprocal(division, division->instruction);
    if (!result && division->is_signed && division->is_natural && division->divisor_is_natural)
        result =
            LLVMBuildBinOp(division->run->builder, division->is_remainder ? LLVMURem : LLVMUDiv,
                           division->dividend, division->divisor, "");
    return result;
}

/* The last place before the outermost loop in which the divisor stays the same; NULL if none. */
static LLVMValueRef place_before_loops(const Division *division)
{
    const HdBlock *source = hd_cfg_block_of(division->cfg, division->divisor);
    LLVMValueRef place = NULL;
    for (const HdLoop *loop = hd_cfg_block_of(division->cfg, division->instruction)->loop;
         loop && !hd_loop_contains(loop, source); loop = loop->parent)
        place = LLVMGetBasicBlockTerminator(loop->header->dominator->ref);
    return place == division->divisor ? NULL : place;
}

static LLVMValueRef by_invariant(const Division *division, LLVMValueRef early)
{
    if (!hd_ir_lanes(division->words))
        return by_wide_factor(division, early);
    HdShape shape = hd_shape(division->shapes, division->divisor);
    bool suits_magic = hd_shape_kind(&shape) == HD_SHAPE_UNIFORM &&
                       hd_ir_lanes(division->words) % 2 == 0 &&
                       (division->is_natural || !division->is_signed);
    return suits_magic && division->magnitude > MOST_FOR_FLOAT_RECIPROCAL
               ? by_magic_number(division, early)
               : by_reciprocal(division, early);
}

/* The greatest magnitude in an operand; UINT64_MAX if it does not fit a word. */
static uint64_t magnitude_of(const Division *division, LLVMValueRef operand, bool *is_natural)
{
    HdRange range = hd_range(hd_shapes_ranges(division->shapes), operand);
    unsigned bits = hd_range_bits(LLVMTypeOf(operand));
    if (!division->is_signed && range.least < 0)
        range = (HdRange){0, bits > 32 ? INT64_MAX : ((int64_t)1 << bits) - 1, 0};
    *is_natural = range.least >= 0 && range.most <= INT32_MAX;
    /* In 64 bits, -2^31 / -1 is no overflow. */
    if (range.least < (int64_t)INT32_MIN + (bits > 32) ||
        range.most > (division->is_signed ? INT32_MAX : (int64_t)UINT32_MAX))
        return UINT64_MAX;
    return (uint64_t)HD_MAX(-range.least, range.most);
}

/* Looks through the select that makes idle lanes divide by one. */
static Division without_mask(Division division)
{
    LLVMValueRef select = division.divisor;
    if (LLVMIsASelectInst(select) &&
        LLVMGetOperand(select, 2) == hd_ir_int(LLVMTypeOf(select), 1)) {
        division.mask = LLVMGetOperand(select, 0);
        division.divisor = LLVMGetOperand(select, 1);
    }
    return division;
}

/* NULL to keep the instruction. */
static LLVMValueRef lower(Division *division)
{
    HdPassRun *run = division->run;
    LLVMTypeRef type = LLVMTypeOf(division->instruction);
    division->magnitude = magnitude_of(division, division->dividend, &division->is_natural);
    if (division->magnitude == UINT64_MAX ||
        magnitude_of(division, division->divisor, &division->divisor_is_natural) == UINT64_MAX)
        return NULL;
    hd_pass_position(run, division->instruction);
    if (LLVMIsConstant(division->divisor))
        return run->options[OPTION_CONSTANT]
                   ? by_constant(division,
                                 hd_range(hd_shapes_ranges(division->shapes), division->divisor))
                   : NULL;

    Division bare = without_mask(*division);
    LLVMValueRef early = run->options[OPTION_INVARIANT] ? place_before_loops(&bare) : NULL;
    if (!early && !(run->options[OPTION_VARYING] && hd_ir_lanes(type)))
        return NULL;
    LLVMValueRef result = early ? by_invariant(&bare, early) : by_real_divide(division);
    if (early && hd_ir_lanes(type))
        hd_remark(run, division->instruction, HD_DIVISION_MULTIPLIED,
                  "the loop does not change the divisor, so its reciprocal is made beforehand");
    else if (!early)
        hd_remark(run, division->instruction, HD_DIVISION_AS_FLOATS,
                  "the divisor is not fixed in a loop, and a floating-point division gives the "
                  "exact result");
    result = LLVMBuildIntCast2(run->builder, result, type, division->is_signed, "");
    if (!early || !bare.mask)
        return result;
    return LLVMBuildSelect(run->builder, bare.mask, result,
                           division->is_remainder ? LLVMConstNull(type) : division->dividend, "");
}

static bool read_division(HdPassRun *run, LLVMValueRef instruction, Division *division)
{
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    if (opcode != LLVMSDiv && opcode != LLVMUDiv && opcode != LLVMSRem && opcode != LLVMURem)
        return false;
    LLVMTypeRef type = LLVMTypeOf(instruction);
    *division = (Division){
        .run = run,
        .instruction = instruction,
        .dividend = LLVMGetOperand(instruction, 0),
        .divisor = LLVMGetOperand(instruction, 1),
        .words = hd_ir_type_like(LLVMInt32TypeInContext(run->context), type),
        .is_signed = opcode == LLVMSDiv || opcode == LLVMSRem,
        .is_remainder = opcode == LLVMSRem || opcode == LLVMURem,
    };
    if (!hd_ir_lanes(type))
        return hd_range_bits(type) >= 8 && !LLVMIsConstant(division->divisor);
    return hd_ir_lanes(type) > 1 && hd_ir_lanes(type) <= HD_MAX_LANES && hd_range_bits(type) >= 8;
}

static bool lower_divisions(HdPassRun *run, LLVMValueRef function)
{
    HD_LIST(Division) divisions = {0};
    Division found;
    HD_EACH_BLOCK (block, function)
        HD_EACH_INSTRUCTION (instruction, block)
            if (read_division(run, instruction, &found))
                hd_push(run->arena, &divisions, found);
    if (!divisions.count)
        return false;

    const HdCfg *cfg = hd_cfg_build(run->arena, function);
    HdShapes *shapes = hd_shapes_analyse(run->arena, cfg, false);
    bool changed = false;
    HD_EACH (i, divisions) {
        Division *division = &divisions.items[i];
        division->cfg = cfg;
        division->shapes = shapes;
        if (hd_cfg_block_of(cfg, division->instruction))
            division->replacement = lower(division);
        changed |= division->replacement != NULL;
        if (division->replacement && LLVMIsConstant(division->divisor))
            hd_remark(run, division->instruction, HD_DIVISION_MULTIPLIED,
                      "the divisor is a constant");
    }
    HD_EACH (i, divisions)
        if (divisions.items[i].replacement)
            hd_ir_replace(divisions.items[i].instruction, divisions.items[i].replacement);
    if (changed)
        hd_ir_erase_dead(run->arena, function);
    return changed;
}

const HdPass hd_pass_lower_division = {
    .name = "lower-division",
    .summary = "divides vectors of integers by multiplying, or as floats",
    .options = options,
    .option_count = HD_COUNT(options),
    .run_function = lower_divisions,
};
