// Comparison, rounding, square roots and the parts of a floating-point number.
#include "generic.isph"

generic(RATES; T = SIGNED_TYPES) PRIMITIVE("llvm.abs") V T abs(V T x);

generic(RATES; NUMBERS) {
    PRIMITIVE("min") V T min(V T a, V T b);
    PRIMITIVE("max") V T max(V T a, V T b);
    PRIMITIVE("clamp") V T clamp(V T x, V T low, V T high);
}

generic(RATES; FLOATS) {
    PRIMITIVE("llvm.fabs") V T abs(V T x);
    PRIMITIVE("llvm.roundeven") V T round(V T x);
    PRIMITIVE("llvm.floor") V T floor(V T x);
    PRIMITIVE("llvm.ceil") V T ceil(V T x);
    PRIMITIVE("llvm.trunc") V T trunc(V T x);
    PRIMITIVE("llvm.sqrt") V T sqrt(V T x);
    PRIMITIVE("llvm.copysign") V T __copysign(V T magnitude, V T sign);
    PRIMITIVE("llvm.fma") V T __fma(V T a, V T b, V T c);
    PRIMITIVE("ldexp") V T __ldexp(V T x, V int n);

    V bool isnan(V T x) { return x != x; }
    V bool isinf(V T x) { return abs(x) == INFINITE; }
    V bool isfinite(V T x) { return abs(x) < INFINITE; }

    V T ldexp(V T x, V int n) {
        if (HAS_LDEXP)
            return __ldexp(x, n);
        // The longest step comes last, so a denormal result is rounded once.
        V int last = clamp(n, 1 - BIAS, BIAS);
        IF_RARELY(n != last) {
            V int middle = clamp(n - last, 1 - BIAS, BIAS);
            V int first = clamp(n - last - middle, 1 - BIAS, BIAS);
            x = x * POWER_OF_TWO(first) * POWER_OF_TWO(middle);
        }
        return x * POWER_OF_TWO(last);
    }

    // The power of two that makes x normal; 0 unless it is denormal or zero.
    V int __denormal_shift(V T x) {
        return (intbits(abs(x)) >> FRACTION_BITS) == 0 ? FRACTION_BITS : 0;
    }

    V int __exponent_field(V T x) { return (V int)(intbits(abs(x)) >> FRACTION_BITS); }

    V T __with_exponent_field(V T x, uniform Bits field) {
        return __from_bits((intbits(x) & ~intbits(INFINITE)) | field << FRACTION_BITS);
    }

    V T frexp(V T x, V int *uniform exponent) {
        V int field = __exponent_field(x), power = field - (BIAS - 1);
        V T fraction = __with_exponent_field(x, BIAS - 1);
        IF_RARELY((V uint32)(field - 1) >= 2 * BIAS) {
            V T normal = x * POWER_OF_TWO(FRACTION_BITS);
            V bool is_denormal = (field == 0) & (x != 0);
            power = is_denormal ? __exponent_field(normal) - (BIAS - 1 + FRACTION_BITS) : 0;
            fraction = is_denormal ? __with_exponent_field(normal, BIAS - 1) : x;
        }
        *exponent = power;
        return fraction;
    }
}
