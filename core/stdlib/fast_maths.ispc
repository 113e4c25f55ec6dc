// The versions for --math-lib=fast: about 16 bits of a float, and no slow paths.
// Those of atan and atan2 differ only in a polynomial, and are with the others.
#include "generic.isph"

generic(RATES; FLOATS; T = float) {
    V float __fast_exp2(V float z) {
        if (HAS_EXP2)
            return __exp2(z);
        // At the two limits, the power of two has the bits of zero and of infinity.
        V float bounded = min(128.0f, max(-127.0f, z));
        V float rounded = bounded + (ROUNDER + BIAS), r = bounded - (rounded - (ROUNDER + BIAS));
        return POLY5(r, 1, 0.693124175f, 0.240240961f, 0.0559065193f, 0.00958298333f) *
               __from_bits(intbits(rounded) << FRACTION_BITS);
    }

    V float __fast_exp(V float x) { return __fast_exp2(x * 1.44269502f); }

    generic(name, UNIT = __fast_log2, 1.0f | __fast_log, 0.693147182f)
    V float name(V float x) {
        V float f = __mantissa(x) - 1;
        return __exponent(x) * UNIT +
               f * POLY6(f, (UNIT * 1.44270158f), (UNIT * -0.721206307f), (UNIT * 0.479813606f),
                         (UNIT * -0.366495579f), (UNIT * 0.318184674f), (UNIT * -0.206155181f));
    }

    V float __fast_pow(V float x, V float y) { return __fast_exp2(y * __fast_log2(x)); }

    // The angle is in half turns, and the polynomial stays below 1.
    generic(name, HALVES = __fast_sin, (x * 0.318309873f) | __fast_cos, (x * 0.318309873f + 0.5f))
    V float name(V float x) {
        V float rounded = HALVES + ROUNDER, r = HALVES - (rounded - ROUNDER), z = r * r;
        return __negate_if_odd(r * POLY4(z, 3.14158964f, -5.16736603f, 2.5435915f, -0.558366477f),
                               intbits(rounded));
    }
}
