// sin, cos and tan. The polynomials are minimax fits of the result's relative error.
#include "generic.isph"

#define TWO_OVER_PI REAL(0x1.45f306dc9c883p-1)

// The digits of 1 / pi in base 2^24: enough for the largest double, and 125 bits more.
static const uniform double __inverse_pi[48] = {
    0x517cc1, 0xb72722, 0x0a94fe, 0x13abe8, 0xfa9a6e, 0xe06db1, 0x4acc9e, 0x21c820,
    0xff28b1, 0xd5ef5d, 0xe2b0db, 0x92371d, 0x2126e9, 0x700324, 0x977504, 0xe8c90e,
    0x7f0ef5, 0x8e5894, 0xd39f74, 0x411afa, 0x975da2, 0x4274ce, 0x38135a, 0x2fbf20,
    0x9cc8eb, 0x1cc1a9, 0x9cfa4e, 0x422fc5, 0xdefc94, 0x1d8ffc, 0x4bffef, 0x02cc07,
    0xf79788, 0xc5ad05, 0x368fb6, 0x9b3f67, 0x93e584, 0xdba7a3, 0x1fb34f, 0x2ff516,
    0xba93dd, 0x63f5f2, 0xf8bd9e, 0x839cfb, 0xc52949, 0x7535fd, 0xafd88f, 0xc6ae84};

// __reduce_huge returns r, where x = quarters pi / 2 + r and only two bits of quarters are right.
// It multiplies by one digit at a time, exactly, and drops whole turns as it goes. That is slow,
// but it is a small loop with no look-up for each lane. Adding 0 x turns infinity into NaN, which
// ends the loop.
generic(RATES) {
    V float __reduce_huge(V float x, V uint32 &quarters) {
        V double scaled = (V double)(x + x * 0) * 2, whole = 0x1.8p52d, part = 0;
        uniform int digit = 0;
        do {
            scaled *= 0x1p-24d;
            V double term = scaled * __inverse_pi[digit++];
            part += term - 4 * round(term * 0.25d);
            whole += round(part);
            part -= round(part);
        } while (abs(scaled) > 0x1p-80d);
        quarters = (V uint32)intbits(whole);
        return (V float)(part * 0x1.921fb54442d18p0d);
    }

    V double __reduce_huge(V double x, V uint64 &quarters) {
        // The halves of x take turns, and `error` holds what does not fit in `part`.
        V double head = __from_bits(intbits(x + x * 0) & (~0ull << 27));
        V double scaled = head * 0x1p-23d, waiting = (x - head) * 0x1p-23d;
        V double whole = 0x1.8p52d, part = 0, error = 0;
        uniform int step = 0;
        do {
            V double term = scaled * __inverse_pi[step++ >> 1], next = scaled * 0x1p-24d;
            scaled = waiting;
            waiting = next;
            term -= 4 * round(term * 0.25d);
            V double sum = part + term, added = sum - part;
            error += (part - (sum - added)) + (term - added);
            whole += round(sum);
            sum -= round(sum);
            part = sum + error;
            error -= part - sum;
        } while (abs(scaled) + abs(waiting) > 0x1p-149d);
        quarters = intbits(whole);
        return part * 0x1.921fb54442d18p0d + (error * 0x1.921fb5p0d + part * 0x1.1a6263p-54d);
    }
}

// The parts of pi / 2: three for fused operations, and four short ones whose products with
// `quarters` are exact without. All are positive, which keeps the sign of a zero.
generic(RATES; T, FUSED_LIMIT, F1, F2, F3, SHORT_LIMIT, S1, S2, S3, S4 =
            float, 0x1p17f, 0x1.921fb4p0f, 0x1.4442dp-24f, 0x1.846988p-48f,
                   6000.0f, 0x1.92p0f, 0x1.fb4p-12f, 0x1.444p-24f, 0x1.68c234p-39f
          | double, 0x1p36d, 0x1.921fb54442d18p0d, 0x1.1a62633145c06p-54d, 0x1.c1cd129024e09p-107d,
                    0x1p23d, 0x1.921fb54p0d, 0x1.10b46118p-30d, 0x1.313198ap-61d,
                    0x1.701b839a25205p-92d) {
    V bool __is_huge_angle(V T x) { return abs(x) > (HAS_FMA ? FUSED_LIMIT : SHORT_LIMIT); }

    // x - quarters pi / 2, unless x is huge.
    V T __reduce(V T x, V T quarters) {
        if (HAS_FMA)
            return __fma(quarters, -F3, __fma(quarters, -F2, __fma(quarters, -F1, x)));
        return x - quarters * S1 - quarters * S2 - quarters * S3 - quarters * S4;
    }
}

// (sin r - r) / r^3 and (cos r - 1) / r^2 in z = r^2, for |r| up to pi / 4.
#define SIN_FLOAT(z) POLY3(z, -0.166666538f, 0.00833209511f, -0.0001950554f)
#define COS_FLOAT(z) POLY4(z, -0.5f, 0.0416666418f, -0.00138871302f, 2.44120856e-05f)
#define SIN_DOUBLE(z)                                                                              \
    POLY6(z, -0.1666666666666663d, 0.00833333333332184d, -0.00019841269829358533d,                 \
          2.7557313538519197e-06d, -2.505073439056709e-08d, 1.5895433395135941e-10d)
#define COS_DOUBLE(z)                                                                              \
    POLY7(z, -0.5d, 0.041666666666666595d, -0.0013888888888873338d, 2.4801587288997478e-05d,       \
          -2.7557314215297054e-07d, 2.0875705114580238e-09d, -1.1358732748669816e-11d)

// Declares the sine and cosine of what is left of x after whole `quarters` of a turn.
// Adding zero keeps the factor of r from being -0, so that the sine of -0 is -0.
#define SPLIT_INTO_QUARTERS(x)                                                                     \
    V T rounded = x * TWO_OVER_PI + ROUNDER, r = __reduce(x, rounded - ROUNDER);                   \
    V Bits quarters = intbits(rounded);                                                            \
    IF_RARELY(__is_huge_angle(x))                                                                  \
        r = __reduce_huge(x, quarters);                                                            \
    V T z = r * r, sine = r + r * (z * SIN_SERIES + 0), cosine = 1 + z * COS_SERIES

generic(RATES; FLOATS; T, SIN_SERIES, COS_SERIES = float, SIN_FLOAT(z), COS_FLOAT(z)
                                                 | double, SIN_DOUBLE(z), COS_DOUBLE(z)) {
    V T __negate_if_odd(V T x, V Bits n) { return __from_bits(intbits(x) ^ (n << (SIZE - 1))); }

    // The sine of an angle that is `quarters` of a turn further on.
    V T __turn(V T sine, V T cosine, V Bits quarters) {
        return __negate_if_odd((quarters & 1) == 0 ? sine : cosine, quarters >> 1);
    }

    void __sincos(V T x, V T *uniform sin_x, V T *uniform cos_x) {
        SPLIT_INTO_QUARTERS(x);
        *sin_x = __turn(sine, cosine, quarters);
        *cos_x = __turn(sine, cosine, quarters + 1);
    }

    V T __tan(V T x) {
        SPLIT_INTO_QUARTERS(x);
        V bool is_even = (quarters & 1) == 0;
        return (is_even ? sine : -cosine) / (is_even ? cosine : sine);
    }

    generic(T = double; name, AHEAD = __sin, 0 | __cos, 1)
    V T name(V T x) {
        SPLIT_INTO_QUARTERS(x);
        return __turn(sine, cosine, quarters + AHEAD);
    }
}

// For floats, one polynomial for |r| up to pi / 2 is cheaper than two up to pi / 4. Both sets of
// coefficients reach 1 at pi / 2, and the fused ones were chosen never to round above it.
generic(RATES)
V float __half_turn_sine(V float r) {
    V float z = r * r;
    if (HAS_FMA) {
        V float series = __fma(z, __fma(z, 2.59358353e-06f, -0.000198041918f), 0.00833299384f);
        return __fma(r, __fma(z, __fma(z, series, -0.166666567f), 0.0f), r);
    }
    V float series = POLY4(z, -0.166666597f, 0.00833306462f, -0.00019809221f, 2.60452657e-06f);
    return min(1.0f, max(-1.0f, r * (1 + z * series)));
}

// Twice ROUNDER rounds to an even number of quarters.
generic(RATES; FLOATS; T = float; name, AHEAD, QUARTERS =
            __sin, 0, x * TWO_OVER_PI | __cos, 1, (x * TWO_OVER_PI + 1))
V T name(V T x) {
    V T rounded = QUARTERS + 2 * ROUNDER, r = __reduce(x, rounded - 2 * ROUNDER - AHEAD);
    V Bits halves = intbits(rounded);
    IF_RARELY(__is_huge_angle(x)) {
        V Bits quarters;
        V T rest = __reduce_huge(x, quarters);
        quarters += AHEAD;
        r = (quarters & 1) == 0 ? rest : HALF_PI - abs(rest);
        halves = quarters >> 1;
    }
    return __negate_if_odd(__half_turn_sine(r), halves);
}
