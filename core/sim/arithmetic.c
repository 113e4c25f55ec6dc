/* Approximate instructions give the correctly rounded result here, which is within their bounds. */
#include "sim/arithmetic.h"

#include <fenv.h>
#include <float.h>
#include <fnmatch.h>
#include <math.h>
#include <string.h>

__extension__ typedef unsigned __int128 Wide;

/* Holds a float, a double or any integer exactly, so a conversion rounds once. */
typedef long double Exact;

// clang-format off
typedef enum Operation {
    ADD, SUB, MUL, DIV, FMA, RCP, SQRT, RSQRT, SIN, COS, EX2, LG2, TANH,
    FABS, FMIN, FMAX, FLOOR, CEIL, TRUNC, ROUND, SATURATE, CONVERT,
    MULHI, MUL24, SAD, PRMT, BFIND, LOW, HIGH, JOIN, /* these and the rest work on bits */
    DOT_UU, DOT_US, DOT_SS,
} Operation;

static const struct {
    const char *pattern;
    Operation operation;
} operations[] = {
    {"add.*", ADD}, {"sub.*", SUB}, {"mul.*", MUL}, {"div.*", DIV}, {"fma.r?.*", FMA},
    {"rcp.*", RCP}, {"sqrt.*", SQRT}, {"rsqrt.*", RSQRT}, {"sin.*", SIN}, {"cos.*", COS},
    {"ex2.*", EX2}, {"lg2.*", LG2}, {"tanh.*", TANH}, {"fabs.*", FABS},
    {"fmin.[fd]", FMIN}, {"fmin.ftz.f", FMIN}, {"fmax.[fd]", FMAX}, {"fmax.ftz.f", FMAX},
    {"floor.*", FLOOR}, {"ceil.*", CEIL}, {"trunc.*", TRUNC}, {"round.*", ROUND},
    {"saturate.*", SATURATE},
    {"[fd]2[fi].r*", CONVERT}, {"[fd]2ui.r*", CONVERT}, {"[fd]2*ll.r*", CONVERT},
    {"*[il]2[fd].r*", CONVERT},
    {"mulhi.*", MULHI}, {"mul24.*", MUL24}, {"sad.*i", SAD}, {"prmt", PRMT},
    {"bfind.shiftamt.u32", BFIND}, {"d2i.lo", LOW}, {"d2i.hi", HIGH}, {"lohi.i2d", JOIN},
    {"idp4a.u.u", DOT_UU}, {"idp4a.u.s", DOT_US}, {"idp4a.s.s", DOT_SS},
};
// clang-format on

typedef struct Arithmetic {
    Operation operation;
    HdSimFormat operand, result;
    int rounding;
    bool is_unsigned, is_approximate, flushes, saturates;
} Arithmetic;

static bool is_real(HdSimFormat format)
{
    return format == HD_FORMAT_FLOAT || format == HD_FORMAT_DOUBLE;
}

const void *hd_sim_find_arithmetic(HdArena *arena, const char *name, HdSimFormat operand,
                                   HdSimFormat result)
{
    size_t i = 0;
    while (i < HD_COUNT(operations) && fnmatch(operations[i].pattern, name, 0))
        i++;
    if (i == HD_COUNT(operations) || operand == HD_FORMAT_OTHER || result == HD_FORMAT_OTHER ||
        (operations[i].operation < CONVERT && !is_real(operand)))
        return NULL;
    Arithmetic *arithmetic = hd_new(arena, Arithmetic);
    *arithmetic = (Arithmetic){
        .operation = operations[i].operation,
        .operand = operand,
        .result = result,
        .rounding = strstr(name, ".rz")   ? FE_TOWARDZERO
                    : strstr(name, ".rm") ? FE_DOWNWARD
                    : strstr(name, ".rp") ? FE_UPWARD
                                          : FE_TONEAREST,
        .is_unsigned = strstr(name, "ui") || strstr(name, "ull"),
        .is_approximate = strstr(name, ".approx") != NULL,
        .flushes = strstr(name, ".ftz") != NULL,
        .saturates = operations[i].operation == SATURATE || strstr(name, ".sat"),
    };
    return arithmetic;
}

/* ---- Numbers ---- */

typedef union Bits {
    uint64_t bits;
    float single;
    double real;
} Bits;

static Exact flush(const Arithmetic *arithmetic, Exact value, HdSimFormat format)
{
    Exact least = format == HD_FORMAT_FLOAT ? FLT_MIN : DBL_MIN;
    return arithmetic->flushes && fabsl(value) < least ? copysignl(0, value) : value;
}

static Exact decode(const Arithmetic *arithmetic, uint64_t bits)
{
    switch (arithmetic->operand) {
    case HD_FORMAT_INT32:
        return arithmetic->is_unsigned ? (Exact)bits : (Exact)(int32_t)bits;
    case HD_FORMAT_INT64:
        return arithmetic->is_unsigned ? (Exact)bits : (Exact)(int64_t)bits;
    case HD_FORMAT_FLOAT:
        return flush(arithmetic, (Bits){bits}.single, HD_FORMAT_FLOAT);
    default:
        return flush(arithmetic, (Bits){bits}.real, HD_FORMAT_DOUBLE);
    }
}

/* It saturates, and gives 0 for NaN unless 64 bits are involved. */
static uint64_t to_integer(const Arithmetic *arithmetic, Exact value)
{
    int width = arithmetic->result == HD_FORMAT_INT32 ? 32 : 64;
    if (isnan(value))
        return width == 64 || arithmetic->operand == HD_FORMAT_DOUBLE ? 1ULL << (width - 1) : 0;
    Exact limit = ldexpl(1, arithmetic->is_unsigned ? width : width - 1);
    value = fminl(fmaxl(rintl(value), arithmetic->is_unsigned ? 0 : -limit), limit - 1);
    return value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
}

static uint64_t encode(const Arithmetic *arithmetic, Exact value)
{
    if (!is_real(arithmetic->result))
        return to_integer(arithmetic, value);
    if (arithmetic->saturates)
        value = value > 0 ? fminl(value, 1) : 0;
    Bits bits = {0};
    if (arithmetic->result == HD_FORMAT_FLOAT) {
        bits.single = flush(arithmetic, (float)value, HD_FORMAT_FLOAT);
        return bits.bits;
    }
    bits.real = flush(arithmetic, (double)value, HD_FORMAT_DOUBLE);
    /* rcp.approx.ftz.f64 and its like give only the high word. */
    return arithmetic->flushes && arithmetic->is_approximate ? bits.bits >> 32 << 32 : bits.bits;
}

/* For these operations, a float that was rounded to a double first comes out the same. */
static double calculate(const Arithmetic *arithmetic, double a, double b, double c)
{
    switch (arithmetic->operation) {
    case ADD:
        return a + b;
    case SUB:
        return a - b;
    case MUL:
        return a * b;
    case DIV:
        return a / b;
    case FMA:
        return arithmetic->result == HD_FORMAT_FLOAT ? fmaf(a, b, c) : fma(a, b, c);
    case RCP:
        return 1 / a;
    case SQRT:
        return sqrt(a);
    case RSQRT:
        return 1 / sqrt(a);
    case SIN:
        return sin(a);
    case COS:
        return cos(a);
    case EX2:
        return exp2(a);
    case LG2:
        return log2(a);
    case TANH:
        return tanh(a);
    case FABS:
        return fabs(a);
    case FMIN: /* -0 is less than +0 */
        return isnan(b) || a < b || (a == b && signbit(a)) ? a : b;
    case FMAX:
        return isnan(b) || a > b || (a == b && signbit(b)) ? a : b;
    case FLOOR:
        return floor(a);
    case CEIL:
        return ceil(a);
    case TRUNC:
        return trunc(a);
    case ROUND: /* cvt.rni: ties go to even */
        return rint(a);
    default:
        return a;
    }
}

/* ---- Bits ---- */

static uint32_t permute(uint64_t bytes, unsigned selectors)
{
    uint32_t result = 0;
    for (unsigned i = 0; i < 4; i++, selectors >>= 4) {
        uint32_t byte = bytes >> 8 * (selectors & 7) & 0xff;
        result |= (selectors & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
    }
    return result;
}

static Wide extend(const Arithmetic *arithmetic, uint64_t bits, unsigned width)
{
    Wide value = bits & (UINT64_MAX >> (64 - width));
    return arithmetic->is_unsigned ? value : value - (value >> (width - 1) << width);
}

static uint64_t dot(Operation operation, uint64_t a, uint64_t b)
{
    int64_t sum = 0;
    for (unsigned i = 0; i < 4; i++, a >>= 8, b >>= 8)
        sum += (operation == DOT_SS ? (int64_t)(int8_t)a : (uint8_t)a) *
               (operation == DOT_UU ? (uint8_t)b : (int64_t)(int8_t)b);
    return (uint64_t)sum;
}

static uint64_t calculate_on_bits(const Arithmetic *arithmetic, uint64_t a, uint64_t b, uint64_t c)
{
    unsigned width = arithmetic->operand == HD_FORMAT_INT32 ? 32 : 64;
    switch (arithmetic->operation) {
    case MULHI:
        return extend(arithmetic, a, width) * extend(arithmetic, b, width) >> width;
    case MUL24:
        return extend(arithmetic, a, 24) * extend(arithmetic, b, 24);
    case SAD:
        return c + (uint64_t)fabsl(decode(arithmetic, a) - decode(arithmetic, b));
    case DOT_UU:
    case DOT_US:
    case DOT_SS:
        return c + dot(arithmetic->operation, a, b);
    case PRMT:
        return permute(b << 32 | a, c);
    case BFIND:
        return a ? (uint32_t)__builtin_clz(a) : UINT32_MAX;
    case HIGH:
        return a >> 32;
    case JOIN:
        return b << 32 | a;
    default:
        return a;
    }
}

/* Not inlined, so that the compiler cannot move its arithmetic past a change of rounding. */
__attribute__((noinline)) static void
calculate_rounded(const Arithmetic *arithmetic, const uint64_t *operands, volatile uint64_t *result)
{
    Exact value = decode(arithmetic, operands[0]);
    if (arithmetic->operation != CONVERT)
        value = calculate(arithmetic, value, decode(arithmetic, operands[1]),
                          decode(arithmetic, operands[2]));
    *result = encode(arithmetic, value);
}

uint64_t hd_sim_calculate(const HdSimSite *site, const uint64_t *operands)
{
    const Arithmetic *arithmetic = site->detail;
    if (arithmetic->operation > CONVERT)
        return calculate_on_bits(arithmetic, operands[0], operands[1], operands[2]);
    uint64_t result;
    if (arithmetic->rounding != FE_TONEAREST)
        fesetround(arithmetic->rounding);
    calculate_rounded(arithmetic, operands, &result);
    if (arithmetic->rounding != FE_TONEAREST)
        fesetround(FE_TONEAREST);
    return result;
}

/* ---- libdevice's idioms, which reduce the arguments of its trigonometry ---- */

static uint64_t multiply_add_32(const HdSimSite *site, const uint64_t *operands)
{
    return (operands[0] * operands[1] + operands[2]) >> 32 * site->operation;
}

static uint64_t multiply_64(const HdSimSite *site, const uint64_t *operands)
{
    return (Wide)operands[0] * operands[1] >> 64 * site->operation;
}

static uint64_t multiply_add_64(const HdSimSite *site, const uint64_t *operands)
{
    return ((Wide)operands[0] * operands[1] + operands[2]) >> 64 * site->operation;
}

static Wide join(const uint64_t *halves)
{
    return (Wide)halves[1] << 64 | halves[0];
}

static uint64_t add_128(const HdSimSite *site, const uint64_t *operands)
{
    return (join(operands) + join(operands + 2)) >> 64 * site->operation;
}

static uint64_t subtract_128(const HdSimSite *site, const uint64_t *operands)
{
    return (join(operands) - join(operands + 2)) >> 64 * site->operation;
}

static uint64_t select_if_equal_or_unordered(const HdSimSite *site, const uint64_t *operands)
{
    (void)site;
    return operands[islessgreater((Bits){operands[0]}.real, (Bits){operands[1]}.real) ? 3 : 2];
}

HdSimService *hd_sim_find_idiom(const char *ptx)
{
    static const struct {
        const char *pattern;
        HdSimService *service;
    } idioms[] = {
        {"{??mad.lo.cc.u32 *$0, $2, $3, $4;??madc.hi.u32 *$1, $2, $3,  0;??}", multiply_add_32},
        {"{??.reg .u32 r0, r1, r2, r3, alo, ahi, blo, bhi;*mul.lo.u32 *}", multiply_64},
        {"{??.reg .u32 r0, r1, r2, r3, alo, ahi, blo, bhi, clo, chi;*mad.lo.*}", multiply_add_64},
        {"{??.reg .u32 r0, r1, r2, r3, a0, *add.cc.u32 *r0, a0, b0;*}", add_128},
        {"{??.reg .u32 r0, r1, r2, r3, a0, *sub.cc.u32 *r0, a0, b0;*}", subtract_128},
        {"{ .reg .pred *setp.equ.f64 *, $1, $2;*selp.f64 $0, $3, $4, *}",
         select_if_equal_or_unordered},
    };
    for (size_t i = 0; i < HD_COUNT(idioms); i++)
        if (!fnmatch(idioms[i].pattern, ptx, 0))
            return idioms[i].service;
    return NULL;
}
