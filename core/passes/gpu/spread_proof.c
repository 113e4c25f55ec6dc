/* Builds the test that no two iterations of a nest touch the same bytes, where one of them writes.
 *
 * Two footprints are safe if their whole ranges are apart, or if they move together and nest like
 * the digits of a number: each stride clears all that the smaller ones can add up to. The test is
 * worked in 128 bits. Given constants for the atoms, the same code folds to the answer. */
#include "passes/gpu/spread_address.h"

enum { TRIALS = 48 };

typedef struct Tester {
    const HdAddresses *addresses;
    LLVMBuilderRef builder;
    LLVMTypeRef wide;
    bool is_trial;
    LLVMValueRef *atoms;
    LLVMValueRef most[HD_MOST_VARIABLES + 1];
} Tester;

typedef struct Interval {
    LLVMValueRef first, last;
} Interval;

static LLVMValueRef number(const Tester *tester, int64_t value)
{
    return LLVMConstInt(tester->wide, (uint64_t)value, true);
}

static LLVMValueRef add(const Tester *tester, LLVMValueRef a, LLVMValueRef b)
{
    return LLVMBuildAdd(tester->builder, a, b, "");
}

static LLVMValueRef multiply(const Tester *tester, LLVMValueRef a, LLVMValueRef b)
{
    return LLVMBuildMul(tester->builder, a, b, "");
}

static LLVMValueRef less(const Tester *tester, LLVMValueRef a, LLVMValueRef b)
{
    return LLVMBuildICmp(tester->builder, LLVMIntSLT, a, b, "");
}

static LLVMValueRef smaller(const Tester *tester, LLVMValueRef a, LLVMValueRef b)
{
    return LLVMBuildSelect(tester->builder, less(tester, a, b), a, b, "");
}

static LLVMValueRef larger(const Tester *tester, LLVMValueRef a, LLVMValueRef b)
{
    return LLVMBuildSelect(tester->builder, less(tester, a, b), b, a, "");
}

static LLVMValueRef both(const Tester *tester, LLVMValueRef a, LLVMValueRef b)
{
    return LLVMBuildAnd(tester->builder, a, b, "");
}

static LLVMValueRef either(const Tester *tester, LLVMValueRef a, LLVMValueRef b)
{
    return LLVMBuildOr(tester->builder, a, b, "");
}

static LLVMValueRef truth(const Tester *tester, bool value)
{
    return LLVMConstInt(LLVMInt1TypeInContext(LLVMGetTypeContext(tester->wide)), value, false);
}

/* An atom may be poison where the access that uses it never runs. */
static LLVMValueRef widen(const Tester *tester, LLVMValueRef value)
{
    value = LLVMBuildFreeze(tester->builder, hd_nest_hoist(tester->addresses->nest, value), "");
    if (LLVMGetTypeKind(LLVMTypeOf(value)) == LLVMPointerTypeKind)
        value = LLVMBuildPtrToInt(tester->builder, value,
                                  LLVMInt64TypeInContext(LLVMGetTypeContext(tester->wide)), "");
    return LLVMBuildSExt(tester->builder, value, tester->wide, "");
}

/* What a polynomial multiplies a variable by; with 0, its invariant part. NULL for nothing. */
static LLVMValueRef coefficient(Tester *tester, const HdPoly *poly, unsigned variable)
{
    LLVMValueRef sum = variable ? NULL : number(tester, 0);
    for (unsigned i = 0; i < poly->count; i++) {
        const HdTerm *term = &poly->terms[i];
        if (term->variable != variable)
            continue;
        LLVMValueRef product = number(tester, term->factor);
        for (size_t a = 0; a < HD_TERM_ATOMS && term->atoms[a]; a++) {
            size_t atom = term->atoms[a] - 1;
            if (!tester->atoms[atom])
                tester->atoms[atom] = widen(tester, tester->addresses->atoms.items[atom]);
            product = multiply(tester, tester->atoms[atom], product);
        }
        sum = sum ? add(tester, sum, product) : product;
    }
    return sum;
}

static Interval interval(Tester *tester, const HdPoly *poly, const uint8_t *lanes,
                         const bool *is_left_out);

static LLVMValueRef greatest(Tester *tester, unsigned variable, HdLanes lanes)
{
    const HdVariable *known = &tester->addresses->variables.items[variable - 1];
    if (!tester->most[variable])
        tester->most[variable] =
            larger(tester, interval(tester, &known->most, NULL, NULL).last, number(tester, 0));
    LLVMValueRef most = tester->most[variable];
    if (lanes == HD_LANES_BOUNDED || (known->step & (known->step - 1)))
        return most;
    return lanes == HD_LANES_ALL
               ? LLVMBuildOr(tester->builder, most, number(tester, known->step - 1), "")
               : LLVMBuildAnd(tester->builder, most, number(tester, -known->step), "");
}

static Interval interval(Tester *tester, const HdPoly *poly, const uint8_t *lanes,
                         const bool *is_left_out)
{
    LLVMValueRef zero = number(tester, 0);
    Interval range;
    range.first = range.last = coefficient(tester, poly, 0);
    for (unsigned v = 1; v <= tester->addresses->variables.count; v++) {
        LLVMValueRef stride = is_left_out && is_left_out[v] ? NULL : coefficient(tester, poly, v);
        if (!stride)
            continue;
        LLVMValueRef most = greatest(tester, v, lanes ? lanes[v] : HD_LANES_APART);
        LLVMValueRef reach = multiply(tester, stride, most);
        range.first = add(tester, range.first, smaller(tester, reach, zero));
        range.last = add(tester, range.last, larger(tester, reach, zero));
    }
    return range;
}

/* Counted from the base of `origin`. */
static Interval bytes(Tester *tester, const HdFootprint *footprint, const HdFootprint *origin,
                      const bool *is_left_out)
{
    LLVMValueRef distance = number(tester, 0);
    if (footprint->base != origin->base && tester->is_trial) {
        distance = number(tester, INT64_MAX);
    } else if (footprint->base != origin->base) {
        LLVMValueRef from = widen(tester, origin->base);
        distance = LLVMBuildSub(tester->builder, widen(tester, footprint->base), from, "");
    }
    Interval range = interval(tester, &footprint->offset, footprint->lanes, is_left_out);
    range.first = add(tester, range.first, add(tester, distance, number(tester, footprint->first)));
    range.last = add(tester, range.last, add(tester, distance, number(tester, footprint->last)));
    return range;
}

/* A variable that moves both footprints alike. */
typedef struct Digit {
    bool is_level;
    LLVMValueRef stride; /* the least that it moves them */
    LLVMValueRef span;   /* and the most */
    LLVMValueRef is_fixed;
} Digit;

static Digit read_digit(Tester *tester, HdOverlap pair, unsigned variable)
{
    HdLanes a = pair.a->lanes[variable];
    HdLanes b = pair.b->lanes[variable];
    HdLanes lanes = a == b ? a : a == HD_LANES_APART ? b : b == HD_LANES_APART ? a : HD_LANES_ALL;
    int64_t step = tester->addresses->variables.items[variable - 1].step;
    LLVMValueRef most = greatest(tester, variable, lanes);
    LLVMValueRef unit = coefficient(tester, &pair.a->offset, variable);
    unit = unit ? larger(tester, unit, LLVMBuildNeg(tester->builder, unit, "")) : number(tester, 0);
    Digit digit = {.is_level = variable <= tester->addresses->nest->depth};
    digit.stride = multiply(tester, unit, number(tester, lanes == HD_LANES_APART ? step : 1));
    digit.span = multiply(tester, unit, most);
    digit.is_fixed = less(tester, most, number(tester, digit.is_level ? step : 1));
    return digit;
}

/* Whether two points, of which this is the largest digit that differs, are apart or are in the
 * same iteration. */
static LLVMValueRef digit_separates(Tester *tester, const Digit *digits, size_t count, size_t index,
                                    LLVMValueRef width)
{
    const Digit *digit = &digits[index];
    LLVMValueRef is_below_levels = truth(tester, !digit->is_level);
    for (size_t i = 0; i < count; i++) {
        if (i == index)
            continue;
        LLVMValueRef is_above = less(tester, digit->stride, digits[i].stride);
        width =
            add(tester, width,
                LLVMBuildSelect(tester->builder, is_above, number(tester, 0), digits[i].span, ""));
        if (digits[i].is_level)
            is_below_levels =
                both(tester, is_below_levels, either(tester, is_above, digits[i].is_fixed));
    }
    LLVMValueRef clears = less(tester, width, digit->stride);
    return either(tester, clears, is_below_levels);
}

static LLVMValueRef nest_like_digits(Tester *tester, HdOverlap pair)
{
    Digit digits[HD_MOST_VARIABLES];
    size_t count = 0;
    bool is_digit[HD_MOST_VARIABLES + 1] = {0};
    for (unsigned v = 1; v <= tester->addresses->variables.count; v++) {
        HdPoly in_a = hd_poly_coefficient(&pair.a->offset, v);
        HdPoly in_b = hd_poly_coefficient(&pair.b->offset, v);
        bool is_level = v <= tester->addresses->nest->depth;
        is_digit[v] = hd_poly_equal(&in_a, &in_b) && (is_level || in_a.count);
        if (is_digit[v])
            digits[count++] = read_digit(tester, pair, v);
        else if (is_level)
            return truth(tester, false);
    }
    Interval a = bytes(tester, pair.a, pair.a, is_digit);
    Interval b = bytes(tester, pair.b, pair.a, is_digit);
    LLVMValueRef first = smaller(tester, a.first, b.first);
    LLVMValueRef width = LLVMBuildSub(tester->builder, larger(tester, a.last, b.last), first, "");
    LLVMValueRef holds = truth(tester, true);
    for (size_t i = 0; i < count; i++) {
        LLVMValueRef separates = digit_separates(tester, digits, count, i, width);
        /* A level with one iteration may still have lanes, which larger digits have to clear. */
        LLVMValueRef is_still = LLVMBuildIsNull(tester->builder, digits[i].span, "");
        holds = both(tester, holds,
                     either(tester, separates, both(tester, digits[i].is_fixed, is_still)));
    }
    return holds;
}

static LLVMValueRef test(Tester *tester, const HdProof *proof)
{
    LLVMValueRef holds = truth(tester, true);
    HD_EACH (i, proof->addresses->assumptions) {
        const HdFits *fits = &proof->addresses->assumptions.items[i];
        Interval range = interval(tester, &fits->value, NULL, NULL);
        holds = both(tester, holds, less(tester, number(tester, fits->least - 1), range.first));
        holds = both(tester, holds, less(tester, range.last, number(tester, fits->most + 1)));
    }
    HD_EACH (i, proof->pairs) {
        HdOverlap pair = proof->pairs.items[i];
        LLVMValueRef is_safe = nest_like_digits(tester, pair);
        if (pair.a != pair.b) {
            Interval a = bytes(tester, pair.a, pair.a, NULL);
            Interval b = bytes(tester, pair.b, pair.a, NULL);
            is_safe = either(tester, is_safe, less(tester, a.last, b.first));
            is_safe = either(tester, is_safe, less(tester, b.last, a.first));
        }
        holds = both(tester, holds, is_safe);
    }
    return holds;
}

static Tester new_tester(const HdProof *proof)
{
    HdPassRun *run = proof->addresses->nest->spread->run;
    return (Tester){proof->addresses, run->builder, LLVMInt128TypeInContext(run->context),
                    .atoms = hd_new_array(run->arena, LLVMValueRef, proof->addresses->atoms.count)};
}

LLVMValueRef hd_proof_build(const HdProof *proof)
{
    Tester tester = new_tester(proof);
    return test(&tester, proof);
}

/* 1 if an atom lengthens a level, -1 if it only shortens them, and otherwise 0. */
static int effect_on_levels(const HdAddresses *addresses, size_t atom)
{
    int effect = 0;
    for (size_t level = 0; level < addresses->nest->depth; level++) {
        const HdPoly *most = &addresses->variables.items[level].most;
        for (unsigned i = 0; i < most->count; i++)
            if (most->terms[i].atoms[0] == atom + 1 && effect <= 0)
                effect = most->terms[i].factor > 0 ? 1 : -1;
    }
    return effect;
}

static int64_t likely_value(const HdAddresses *addresses, size_t atom, unsigned trial,
                            uint32_t *seed)
{
    static const int64_t sizes[] = {256, 8192, 1};
    *seed = *seed * 1664525U + 1013904223U;
    int effect = effect_on_levels(addresses, atom);
    /* An outer loop's counter is more likely to pick one of the rows than to lie beyond them. */
    bool picks_row =
        !effect && LLVMIsAPHINode(addresses->atoms.items[atom]) && !addresses->nest->is_unordered;
    if (effect < 0 || picks_row)
        return 1;
    return sizes[trial ? (*seed >> 16) % (HD_COUNT(sizes) - (effect > 0)) : 0];
}

/* A trial in which a level happens not to repeat shows nothing. */
static bool has_several_iterations(Tester *tester)
{
    for (unsigned level = 1; level <= tester->addresses->nest->depth; level++) {
        const HdPoly *most = &tester->addresses->variables.items[level - 1].most;
        if (most->count && most->terms[most->count - 1].atoms[0] &&
            LLVMIsNull(greatest(tester, level, HD_LANES_APART)))
            return false;
    }
    return true;
}

bool hd_proof_is_plausible(const HdProof *proof)
{
    const HdAddresses *addresses = proof->addresses;
    uint32_t seed = 1;
    for (unsigned trial = 0; trial < (addresses->atoms.count ? TRIALS : 1); trial++) {
        Tester tester = new_tester(proof);
        tester.is_trial = true;
        HD_EACH (i, addresses->atoms)
            tester.atoms[i] = number(&tester, likely_value(addresses, i, trial, &seed));
        if (has_several_iterations(&tester) && hd_ir_is_all_ones(test(&tester, proof)))
            return true;
    }
    return false;
}
