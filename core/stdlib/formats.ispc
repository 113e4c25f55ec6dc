// Conversions between layouts of records, and between formats of numbers.
#include "generic.isph"

// A gang's worth of records, whatever the mask. A GPU's threads each reach for their own.
generic(T = int32 | int64 | float | double) {
    PRIMITIVE("deinterleave")
    varying T __deinterleave(const uniform T *uniform from, uniform int fields, uniform int field);
    PRIMITIVE("interleave") void __interleave(uniform T *uniform to, varying T a, varying T b);
    PRIMITIVE("interleave")
    void __interleave(uniform T *uniform to, varying T a, varying T b, varying T c);
    PRIMITIVE("interleave")
    void __interleave(uniform T *uniform to, varying T a, varying T b, varying T c, varying T d);

#define FIELDS2(each, n) each(n, 0) each(n, 1)
#define FIELDS3(each, n) FIELDS2(each, n) each(n, 2)
#define FIELDS4(each, n) FIELDS3(each, n) each(n, 3)
#define RESULT(n, k) , varying T *uniform to##k
#define READ(n, k)                                                                                 \
    varying T v##k;                                                                                \
    if (ON_GPU)                                                                                    \
        v##k = from[n * programIndex + k];                                                         \
    else                                                                                           \
        v##k = __deinterleave(from, n, k);
#define DELIVER(n, k) *to##k = v##k;
#define VALUE(n, k) varying T v##k,
#define ARGUMENT(n, k) , v##k
#define WRITE(n, k) to[n * programIndex + k] = v##k;
#define LAYOUTS(n)                                                                                 \
    void aos_to_soa##n(const uniform T *uniform from FIELDS##n(RESULT, n)) {                       \
        unmasked { FIELDS##n(READ, n) FIELDS##n(DELIVER, n) }                                      \
    }                                                                                              \
    void soa_to_aos##n(FIELDS##n(VALUE, n) uniform T *uniform to) {                                \
        if (ON_GPU)                                                                                \
            unmasked { FIELDS##n(WRITE, n) }                                                       \
        else                                                                                       \
            __interleave(to FIELDS##n(ARGUMENT, n));                                               \
    }

    LAYOUTS(2)
    LAYOUTS(3)
    LAYOUTS(4)
}

// A float's exponent is biased by this much more than a half's.
#define REBIAS ((127u - 15u) << 23)
#define HAS_HALF_CONVERSIONS (TARGET_HAS(f16c) | ON_GPU)

generic(RATES) {
    V float half_to_float(V uint16 half) { return (V float)float16bits(half); }
    V int16 float_to_half(V float value) { return intbits((V float16)value); }

    V float half_to_float_fast(V uint16 half) {
        if (HAS_HALF_CONVERSIONS)
            return half_to_float(half);
        V uint32 bits = (V int32)(V int16)half << 13;
        return floatbits(bits & 0x8fffe000u) * 0x1p112f;
    }

    V int16 float_to_half_fast(V float value) {
        if (HAS_HALF_CONVERSIONS)
            return float_to_half(value);
        V int32 magnitude = intbits(abs(value));
        V int32 rounded = magnitude - (V int32)REBIAS + 0xfff + (magnitude >> 13 & 1);
        return clamp(rounded >> 13, 0, 0x7c00) | signbits(value) >> 16;
    }

    // The curve is a polynomial in the fourth root, with a half added for rounding.
    V int float_to_srgb8(V float value) {
        V float linear = clamp(value, 0.0f, 1.0f), root = sqrt(sqrt(linear));
        V float curve = POLY5(root, -16.0957338f, 50.9881733f, 283.582852f, -82.4750789f,
                              19.5055869f);
        return (V int)select(linear <= 0.0031308f, linear * (12.92f * 255) + 0.5f, curve);
    }

    // base^2.4 is base^2 times sqrt(base)^0.8, and the polynomial for that is exact at 1.
    V float srgb8_to_float(V int value) {
        V float code = clamp(value, 0, 255);
        V float base = 1.0f + (code - 255.0f) * (1.0f / (255 * 1.055f)), below = sqrt(base) - 1.0f;
        V float rest = 1.0f + below * POLY8(below, 0.799999852f, -0.0800271953f, 0.0311981127f,
                                            -0.0264035328f, -0.0347736823f, -0.132638155f,
                                            -0.165903619f, -0.103566871f);
        return select(code <= 10.0f, code * (1.0f / (255 * 12.92f)), base * base * rest);
    }
}
