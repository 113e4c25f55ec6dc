// Reciprocals, remainders and cube roots.
#include "generic.isph"

// A correction is near 1. Where the estimate is zero or infinite it is NaN or negative, which as
// an integer is large. An integer minimum leaves the floating-point units free.
#define TAMED(correction) floatbits(min(intbits(correction), intbits(2.0f)))

generic(RATES) {
    generic(T = float | double) {
        PRIMITIVE("rcp") V T __estimate_rcp(V T x);
        PRIMITIVE("rsqrt") V T __estimate_rsqrt(V T x);
    }

    // One Newton step.
    V float __refine_rcp(V float x, V float estimate) {
        return estimate * TAMED(2.0f - x * estimate);
    }

    V float __refine_rsqrt(V float x, V float estimate) {
        V float minus_half = floatbits(intbits(estimate) + 0x7f800000u);
        return estimate * TAMED(1.5f + (x * estimate) * minus_half);
    }

    // One step of the fourth order, from 14 bits.
    V double __refine_rcp(V double x, V double estimate) {
        V double h = __fma(-x, estimate, 1.0d);
        return h > -1 ? __fma(estimate, __fma(__fma(h, h, h), h, h), estimate) : estimate;
    }

    V double __refine_rsqrt(V double x, V double estimate) {
        V double h = __fma(-x * estimate, estimate, 1.0d);
        V double series = POLY3(h, 0.5d, 0.3750000034d, 0.3125d);
        return h > -1 ? __fma(estimate * h, series, estimate) : estimate;
    }
}

// One scalar division is sooner done than the refinement of a double.
generic(V, T, ESTIMATES = uniform, float, __may_estimate() | varying, float, __may_estimate()
                        | uniform, double, false | varying, double, HAS_DOUBLE_ESTIMATES;
        name, name_fast, estimate, refine, EXACT =
            rcp, rcp_fast, __estimate_rcp, __refine_rcp, 1 / x
          | rsqrt, rsqrt_fast, __estimate_rsqrt, __refine_rsqrt, 1 / sqrt(x)) {
    V T name_fast(V T x) {
        if (ESTIMATES)
            return estimate(x);
        return EXACT;
    }

    V T name(V T x) {
        if (ESTIMATES)
            if (sizeof(uniform T) > 4 | !HAS_FINE_ESTIMATES)
                return refine(x, estimate(x));
        return name_fast(x);
    }
}

// The bits of a quotient whose product with either half of a divisor is exact.
#define HALF_BITS ((FRACTION_BITS + 1) / 2)

generic(RATES; FLOATS) {
    // Exact while the quotient is small. Rounding may make that one too large.
    V T __remainder(V T a, V T b) {
        V T quotient = trunc(a / b), head = LEADING(b, HALF_BITS), rest;
        if (HAS_FMA)
            rest = __fma(-quotient, b, a);
        else
            rest = a - quotient * head - quotient * (b - head);
        return rest < 0 ? rest + b : rest;
    }

    V T __fmod(V T x, V T y) {
        uniform T limit = (uniform T)((uniform Bits)1 << (HAS_FMA ? FRACTION_BITS : HALF_BITS));
        V T a = abs(x), b = abs(y), rest = __remainder(a, b);
        IF_RARELY(!(a / b < limit) | (b == INFINITE)) {
            // Long division, by b times the largest power of two that keeps a step exact.
            V int unused;
            V T unit = frexp(b, &unused) * (4 / limit);
            rest = (a < INFINITE) & (b > 0) ? a : NOT_A_NUMBER;
            while (rest >= b)
                rest = __remainder(rest, max(b, unit * LEADING(rest, 1)));
        }
        return __copysign(rest, x);
    }
}

// GUESS less a third of the top bits of a is within 4% of a^(-1/3), and STEP improves on that.
generic(RATES; FLOATS; T, GUESS, STEP, SCALE =
            float, 0x54a23000, REAL(0.3333333), 0x1p12f
          | double, 0x553ef000, POLY3(h, 0.3333333d, 0.2222222d, 0.1728395d), 0x1p30d)
V T __cbrt(V T x) {
    // Scaling towards 1 keeps the cube below clear of denormals and infinity.
    V bool is_small = abs(x) < 1;
    V T a = abs(x) * (is_small ? SCALE * SCALE * SCALE : 1 / (SCALE * SCALE * SCALE));
    V int third = (V int)((V float)(V int)(intbits(a) >> (SIZE - 32)) * 0.333333343f);
    V T y = __from_bits((V Bits)(GUESS - third) << (SIZE - 32)), h = 1 - a * y * y * y;
    y += y * h * STEP;

    // A short root has an exact cube, so the last step is rounded only once.
    V T root = LEADING(a * y * y, (FRACTION_BITS + 1) / 3), cube = root * root * root;
    V T excess = (a - cube) / cube;
    root += root * excess * POLY4(excess, (1 / REAL(3.0)), (-1 / REAL(9.0)), (5 / REAL(81.0)),
                                  (-10 / REAL(243.0)));
    return (a == 0) | (a == INFINITE) ? x : __copysign(root * (is_small ? 1 / SCALE : SCALE), x);
}
