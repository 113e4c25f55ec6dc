/* Divides a small integer, converted to float, by a constant without a division, as in
 * `byte / 255.0f`. The quotient is `x * high + x * low`, where the two factors add up to the
 * reciprocal. Every dividend in the range is tried here first, so the bits never change.
 *
 * Run it after the last instcombine. */
#include <math.h>
#include <string.h>

#include "ir/edit.h"
#include "ir/range.h"
#include "passes/pass.h"
#include "passes/remarks/remarks.h"

enum { OPTION_LARGEST, OPTION_DIVIDE, OPTION_BUDGET };

static const HdPassOption options[] = {
    [OPTION_LARGEST] = {"largest", 65536, 0, 1 << 24, "the largest dividend"},
    [OPTION_DIVIDE] = {"divide", 10, 0, INT32_MAX,
                       "the vector instructions that could run during a division"},
    [OPTION_BUDGET] = {"budget", 1 << 19, 0, INT32_MAX,
                       "the most dividends that are tried for one function"},
};

/* With a divisor between this and its reciprocal, no product overflows or is denormal. */
static const float LARGEST_DIVISOR = 0x1p40f;

typedef struct Division {
    float divisor;
    int32_t least, most;
    int32_t fuses; /* not a bool, which would leave padding in a key */
} Division;

typedef struct Factors {
    float high, low;
    bool is_exact;
} Factors;

typedef struct Quotients {
    HdPassRun *run;
    int64_t budget;
    HdNames divisions;
    HdMap factors; /* by division */
} Quotients;

static uint32_t bits_of(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static bool is_exact(Quotients *quotients, Division division, Factors factors)
{
    quotients->budget -= division.most - division.least + 1;
    for (int32_t i = division.least; i <= division.most; i++) {
        float x = (float)i;
        volatile float small = x * factors.low; /* so that the C compiler cannot fuse it */
        float large = x * factors.high;
        float sum = division.fuses ? fmaf(x, factors.high, small) : large + small;
        if (bits_of(sum) != bits_of(x / division.divisor))
            return false;
    }
    return true;
}

/* Both have the divisor's sign, which a quotient of zero needs. Without FMA, `high` is so short
 * that its product is not rounded. */
static Factors split_reciprocal(Division division)
{
    int spare = 0;
    if (!division.fuses)
        frexp(HD_MAX(-division.least, division.most), &spare);
    int exponent;
    double reciprocal = 1.0 / division.divisor;
    double digits = trunc(ldexp(frexp(reciprocal, &exponent), 24 - spare));
    double high = ldexp(digits, exponent - 24 + spare);
    return (Factors){.high = (float)high, .low = (float)(reciprocal - high)};
}

static Factors find_factors(Quotients *quotients, Division division)
{
    HdArena *arena = quotients->run->arena;
    const char *key = hd_intern(arena, &quotients->divisions, &division, sizeof division);
    const Factors *known = hd_map_get(&quotients->factors, key);
    if (known)
        return *known;
    Factors factors = split_reciprocal(division);
    factors.is_exact = quotients->budget > 0 && is_exact(quotients, division, factors);
    hd_map_put(arena, &quotients->factors, key, hd_arena_copy(arena, &factors, sizeof factors));
    return factors;
}

/* False unless it divides a vector of converted integers by one constant float. */
static bool read_divisor(LLVMValueRef instruction, float *divisor)
{
    LLVMTypeRef type = LLVMTypeOf(instruction);
    if (LLVMGetInstructionOpcode(instruction) != LLVMFDiv || !hd_ir_lanes(type) ||
        LLVMGetTypeKind(LLVMGetElementType(type)) != LLVMFloatTypeKind)
        return false;
    LLVMValueRef dividend = LLVMGetOperand(instruction, 0);
    LLVMValueRef constant = LLVMGetOperand(instruction, 1);
    if ((!LLVMIsASIToFPInst(dividend) && !LLVMIsAUIToFPInst(dividend)) ||
        !hd_range_bits(LLVMTypeOf(LLVMGetOperand(dividend, 0))) || !LLVMIsConstant(constant))
        return false;
    LLVMValueRef first = LLVMGetAggregateElement(constant, 0);
    for (unsigned lane = 1; lane < hd_ir_lanes(type); lane++)
        if (LLVMGetAggregateElement(constant, lane) != first)
            return false;
    if (!LLVMIsAConstantFP(first))
        return false;
    LLVMBool loses;
    *divisor = (float)LLVMConstRealGetDouble(first, &loses);
    return fabsf(*divisor) < LARGEST_DIVISOR && fabsf(*divisor) > 1 / LARGEST_DIVISOR;
}

static HdRange dividend_range(const HdRanges *ranges, LLVMValueRef conversion)
{
    LLVMValueRef integer = LLVMGetOperand(conversion, 0);
    HdRange range = hd_range(ranges, integer);
    if (LLVMIsAUIToFPInst(conversion) && range.least < 0)
        return (HdRange){.most =
                             (INT64_C(1) << HD_MIN(hd_range_bits(LLVMTypeOf(integer)), 62)) - 1};
    return range;
}

static LLVMValueRef multiply(LLVMBuilderRef builder, LLVMValueRef x, Factors factors, bool fuses)
{
    LLVMTypeRef type = LLVMGetElementType(LLVMTypeOf(x));
    unsigned lanes = hd_ir_lanes(LLVMTypeOf(x));
    LLVMValueRef high = hd_ir_splat(builder, LLVMConstReal(type, factors.high), lanes);
    LLVMValueRef low = hd_ir_splat(builder, LLVMConstReal(type, factors.low), lanes);
    LLVMValueRef small = LLVMBuildFMul(builder, x, low, "");
    if (fuses)
        return hd_ir_simple_intrinsic(builder, "llvm.fma", (LLVMValueRef[]){x, high, small}, 3);
    return LLVMBuildFAdd(builder, LLVMBuildFMul(builder, x, high, ""), small, "");
}

/* Otherwise the divider works beside the other units, and its divisions are free. */
static bool waits_on_divider(const HdPassRun *run, LLVMBasicBlockRef block)
{
    int64_t slack = 0;
    HD_EACH_INSTRUCTION (instruction, block)
        if (hd_ir_lanes(LLVMTypeOf(instruction)))
            slack += LLVMGetInstructionOpcode(instruction) == LLVMFDiv ? run->options[OPTION_DIVIDE]
                                                                       : -1;
    return slack > 0;
}

static bool multiply_quotients(HdPassRun *run, LLVMValueRef function)
{
    Quotients quotients = {.run = run, .budget = run->options[OPTION_BUDGET]};
    const HdRanges *ranges = NULL;
    bool changed = false;
    HD_EACH_BLOCK (block, function) {
        if (!waits_on_divider(run, block))
            continue;
        HD_EACH_INSTRUCTION (instruction, block) {
            float divisor;
            if (!read_divisor(instruction, &divisor))
                continue;
            if (!ranges)
                ranges = hd_ranges_analyse(run->arena, hd_cfg_build(run->arena, function));
            LLVMValueRef dividend = LLVMGetOperand(instruction, 0);
            HdRange range = dividend_range(ranges, dividend);
            if (range.least < -run->options[OPTION_LARGEST] ||
                range.most > run->options[OPTION_LARGEST])
                continue;
            bool fuses = hd_target_has(run->input->target, "fma") &&
                         (LLVMGetFastMathFlags(instruction) & LLVMFastMathAllowContract);
            Factors factors = find_factors(
                &quotients, (Division){divisor, (int32_t)range.least, (int32_t)range.most, fuses});
            if (!factors.is_exact)
                continue;
            hd_pass_position(run, instruction);
            hd_remark(run, instruction, HD_DIVISION_MULTIPLIED,
                      "the dividend is a small integer, for which multiplying gives the same bits");
            LLVMReplaceAllUsesWith(instruction, multiply(run->builder, dividend, factors, fuses));
            changed = true;
        }
    }
    if (changed)
        hd_ir_erase_dead(run->arena, function);
    return changed;
}

const HdPass hd_pass_small_quotients = {
    .name = "small-quotients",
    .summary = "divides a small integer by a constant float exactly, with two multiplications",
    .options = options,
    .option_count = HD_COUNT(options),
    .run_function = multiply_quotients,
};
