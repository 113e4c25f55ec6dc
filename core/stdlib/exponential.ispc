// exp, expm1, log, log1p and pow. The polynomials are minimax fits of the result's relative error.
//
// min and max give their second operand when either is NaN, which is how NaN passes the clamps.
#include "generic.isph"

// The bits of the square root of 1/2.
#define SQRT_HALF_BITS intbits(REAL(0x1.6a09e6p-1))

#define LN2_HIGH 0x1.62e42fefa2p-1d
#define LN2_LOW 0x1.9ef35793c7673p-41d

PRIMITIVE("scale") varying float __scale_by(varying float x, varying float k);

generic(RATES; FLOATS) {
    // x 2^k, where rounded is k + EXPONENT_ROUNDER. Two factors reach denormals and infinity.
    V T __scale_bits(V T x, V T rounded) {
        V Bits both = intbits(rounded);
        if (HAS_LDEXP)
            return __ldexp(x, (V int)(both - intbits(EXPONENT_ROUNDER)));
        V Bits first = both >> 1;
        return x * __from_bits(first << FRACTION_BITS) *
               __from_bits((both - first) << FRACTION_BITS);
    }

    // A positive normal x is 2^__exponent(x) __mantissa(x), with a mantissa from sqrt(1/2) up.
    V T __exponent(V T x) {
        V int top = (V int)((intbits(x) - SQRT_HALF_BITS) >> (SIZE - 32));
        return (V T)(top >> (FRACTION_BITS - (SIZE - 32)));
    }

    V T __mantissa(V T x) {
        V Bits fraction = (intbits(x) - SQRT_HALF_BITS) & (((uniform Bits)1 << FRACTION_BITS) - 1);
        return __from_bits(fraction + SQRT_HALF_BITS);
    }

    // Whether x is anything but a positive normal number.
    V bool __is_irregular(V T x) {
        uniform Bits smallest = (uniform Bits)1 << FRACTION_BITS;
        return intbits(x) - smallest >= intbits(INFINITE) - smallest;
    }
}

generic(V, T = uniform, float | uniform, double | varying, double)
V T __scale(V T x, V T rounded) { return __scale_bits(x, rounded); }

// AVX-512 takes k as a float, which the caller has already.
generic(FLOATS; T = float)
varying float __scale(varying float x, varying float rounded) {
    if (HAS_LDEXP & !ON_GPU)
        return __scale_by(x, rounded - EXPONENT_ROUNDER);
    return __scale_bits(x, rounded);
}

// (e^r - 1 - r) / r^2, for |r| up to ln(2) / 2.
#define EXP_FLOAT(r)                                                                               \
    (POLY2(r, 0.49999994f, 0.166665211f) +                                                         \
     (r * r) * POLY3(r, 0.041668389f, 0.00836873613f, 0.00138146256f))
#define EXP_DOUBLE(r)                                                                              \
    POLY10(r, 0.5000000000000011d, 0.16666666666666413d, 0.04166666666652984d,                     \
           0.008333333333494694d, 0.0013888888943724101d, 0.0001984126950635027d,                  \
           2.4801492991190716e-05d, 2.7557586331815345e-06d, 2.7630290037023904e-07d,              \
           2.5000152955711772e-08d)

generic(RATES; FLOATS; T, LIMIT, OVERFLOW, HIGH, LOW, SERIES =
            float, 105.0f, 88.8f, 0x1.62e4p-1f, 0x1.7f7d1cp-20f, EXP_FLOAT(r)
          | double, 746.0d, 709.8d, LN2_HIGH, LN2_LOW, EXP_DOUBLE(r)) {
    V T __less_doublings(V T x, V T k) { return x - k * HIGH - k * LOW; }

    V T __small_exp(V T r) { return (1 + r) + (r * r) * SERIES; }

    V T __exp(V T x) {
        V T bounded = min(LIMIT, max(-LIMIT, x)), rounded = bounded * LOG2_E + EXPONENT_ROUNDER;
        return __scale(__small_exp(__less_doublings(bounded, rounded - EXPONENT_ROUNDER)), rounded);
    }

    // (e^x - 1) / 2, for x from -40 to OVERFLOW. The whole would overflow too soon.
    V T __half_expm1(V T x) {
        V T rounded = x * LOG2_E + ROUNDER, r = __less_doublings(x, rounded - ROUNDER);
        V T scale = POWER_OF_TWO(intbits(rounded) - 1);
        return scale * (r + (r * r) * SERIES) + (scale - 0.5f);
    }

    V T __expm1(V T x) {
        return abs(x) < TINY ? x : 2 * __half_expm1(min(OVERFLOW, max(REAL(-40.0), x)));
    }
}

generic(RATES; FLOATS; T = float) {
    // log(2^e (1 + f)).
    V float __log_of_parts(V float e, V float f) {
        V float series = POLY8(f, -0.499999911f, 0.333339512f, -0.250017554f, 0.199620694f,
                               -0.165704936f, 0.149179846f, -0.143076435f, 0.0873496085f);
        return e * 0x1.62e43p-1f + (f + (f * f) * series);
    }

    // A GPU's is good to 2 ULP. That serves pow, but not exp; its logarithm serves neither.
    PRIMITIVE("llvm.exp2") V float __exp2(V float x);

    // log2(2^e m). A float's needs no tail.
    V float __log2(V float e, V float m, V float &tail) {
        V float f = m - 1, f2 = f * f;
        V float low = PAIRS4(f, -0.721347332f, 0.480910659f, -0.360703677f, 0.287916213f);
        V float high = PAIRS4(f, -0.23894462f, 0.21571587f, -0.207271427f, 0.125838399f);
        tail = 0;
        return (e + f * 1.44269502f) + f2 * (low + (f2 * f2) * high);
    }

    // 2^(y log2_x), for |y| up to 2^64.
    V float __raise(V float log2_x, V float tail, V float y) {
        if (HAS_EXP2)
            return __exp2(y * log2_x);
        V float z = min(152.0f, max(-152.0f, y * log2_x));
        V float rounded = z + EXPONENT_ROUNDER;
        V float r = z - (rounded - EXPONENT_ROUNDER);
        V float grown =
            POLY6(r, 1, 0.693147004f, 0.240222424f, 0.0555073358f, 0.00967151392f, 0.00132647762f);
        return __scale(grown, rounded);
    }
}

generic(RATES; FLOATS; T = double) {
    // log(1 + f) is 2 atanh(s), and 2 s is f - s f.
    V double __log_of_parts(V double e, V double f) {
        V double s = f / (2 + f), z = s * s;
        V double series = POLY7(z, 0.6666666666666734d, 0.3999999999941628d, 0.28571428742162025d,
                                0.22222198587083514d, 0.18183563968513244d, 0.15314052170652642d,
                                0.1479599696546587d);
        return e * LN2_HIGH + (f + (e * LN2_LOW - s * (f - z * series)));
    }

    // The logarithm needs 64 bits, so it is held as a short head and a tail.
    V double __log2(V double e, V double m, V double &log_tail) {
        // s = (m - 1) / (m + 1)
        V double inverse = 1 / (m + 1), s = (m - 1) * inverse, s_head = LEADING(s, 17);
        V double divisor_head = LEADING(m + 1, 26), divisor_tail = m - (divisor_head - 1);
        V double s_tail = (m - 1 - s_head * divisor_head - s_head * divisor_tail) * inverse;

        // a = 3 atanh(s) = 3 s + s^3 + s^5 series
        V double z = s * s, cube = s_head * s_head * s_head;
        V double series = POLY7(z, 0.600000000000034d, 0.4285714285514387d, 0.33333333780900826d,
                                0.27272676458762646d, 0.23080140360453977d, 0.19885122167369987d,
                                0.19795487493698558d);
        V double a_rest = s_tail * (3 + z + s_head * (s + s_head)) + z * z * s * series;
        V double a_head = LEADING(3 * s_head + cube + a_rest, 26);
        V double a_tail = 3 * s_head - a_head + cube + a_rest;

        // The logarithm to base 2 is e + a 2 / (3 ln 2).
        V double log_most = a_head * 0x1.ec709d8p-1d;
        V double log_rest = a_head * 0x1.0e80ff5d27f05p-27d + a_tail * 0.9617966939259756d;
        V double log_head = LEADING(e + log_most + log_rest, 26);
        log_tail = e - log_head + log_most + log_rest;
        return log_head;
    }

    V double __raise(V double log_head, V double log_tail, V double y) {
        V double y_head = LEADING(y, 26);
        V double most = y_head * log_head, rest = (y - y_head) * log_head + y * log_tail;
        V double rounded = min(1080.0d, max(-1080.0d, most + rest)) + EXPONENT_ROUNDER;
        V double r = max(-1.0d, most - (rounded - EXPONENT_ROUNDER) + rest);
        V double growth = POLY11(r, 0.6931471805599453d, 0.2402265069591013d, 0.055504108664820084d,
                                 0.009618129107594117d, 0.0013333558146774384d,
                                 0.00015403530457115376d, 1.5252733493381983e-05d,
                                 1.3215435280454574e-06d, 1.017819945600947e-07d,
                                 7.07378359728108e-09d, 4.434790094412713e-10d);
        return __scale(1 + r * growth, rounded);
    }
}

generic(RATES; FLOATS) {
    V T __log(V T x) {
        V T e = __exponent(x), m = __mantissa(x);
        IF_RARELY(__is_irregular(x)) {
            V int lift = __denormal_shift(x);
            V T normal = x * POWER_OF_TWO(lift);
            m = __mantissa(normal);
            // A result that is not finite passes through the exponent.
            e = __exponent(normal) - (V T)lift;
            e = x < INFINITE ? e : x;
            e = x == 0 ? -INFINITE : e;
            e = x < 0 ? NOT_A_NUMBER : e;
        }
        return __log_of_parts(e, m - 1);
    }

    // The rounded sum only chooses the exponent e; the fraction (1 + x) 2^-e - 1 comes from x.
    V T __log1p(V T x) {
        V T sum = 1 + x;
        V T four = __from_bits(intbits(REAL(4.0)) + intbits(__mantissa(sum)) - intbits(sum));
        V T f = x * four * 0.25f + (four * 0.25f - 1);
        V T result = __copysign(__log_of_parts(__exponent(sum), f), x);
        IF_RARELY(__is_irregular(sum))
            result = sum > 0 ? sum : sum == 0 ? -INFINITE : NOT_A_NUMBER;
        return result;
    }

    // The logarithm comes before the slow path, so that it can leave a loop in which x is fixed.
    V T __pow(V T x, V T y) {
        V T tail, head = __log2(__exponent(x), __mantissa(x), tail), power = y;
        V Bits sign = 0;
        uniform T huge = REAL(0x1p64);
        IF_RARELY(__is_irregular(x) | !(abs(y) <= huge)) {
            V int lift = __denormal_shift(x);
            V T normal = abs(x) * POWER_OF_TWO(lift);
            head = __log2(__exponent(normal) - (V T)lift, __mantissa(normal), tail);

            // Each special case becomes a power that overflows, underflows, or is zero or NaN.
            V bool is_integer = y == round(y), is_even = y * 0.5f == round(y * 0.5f);
            V bool is_extreme = (x == 0) | (normal == INFINITE);
            power = (x != x) | ((x < 0) & !is_integer) ? NOT_A_NUMBER : y;
            power = is_extreme ? y * INFINITE : power;
            power = (x == 1) | (y == 0) ? REAL(0.0) : min(huge, max(-huge, power));
            sign = is_integer & !is_even ? signbits(x) : sign;
        }
        return __from_bits(intbits(__raise(head, tail, power)) | sign);
    }
}
