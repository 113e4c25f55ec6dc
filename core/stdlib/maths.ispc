// The maths functions that --math-lib chooses a version of, and the float16 forms of them all.
#include "generic.isph"

// Each is a constant when the function is emitted, so only the chosen side leaves any code.
generic(name, QUESTION = __wants_fast, "math.fast" | __wants_libm, "math.system"
                       | __may_fuse, "math.fuses" | __may_estimate, "math.estimates")
PRIMITIVE(QUESTION) uniform bool name();

#define TEXT(name) #name
#define VERSIONS(name, fast) name, __##name, fast, __libm_##name, TEXT(libm.name)
#define ONE_VERSION(name) VERSIONS(name, __##name)
#define TWO_VERSIONS(name) VERSIONS(name, __fast_##name)

#define UNARY name, own, fast, libm, LIBM =                                                        \
      TWO_VERSIONS(sin) | TWO_VERSIONS(cos) | TWO_VERSIONS(exp) | TWO_VERSIONS(log)                \
    | TWO_VERSIONS(atan) | ONE_VERSION(tan) | ONE_VERSION(asin) | ONE_VERSION(acos)                \
    | ONE_VERSION(sinh) | ONE_VERSION(cosh) | ONE_VERSION(tanh) | ONE_VERSION(expm1)               \
    | ONE_VERSION(log1p) | ONE_VERSION(cbrt) | ONE_VERSION(erf) | ONE_VERSION(erfc)

#define BINARY name, own, fast, libm, LIBM =                                                       \
      TWO_VERSIONS(pow) | TWO_VERSIONS(atan2) | ONE_VERSION(fmod)

// Only a float has a fast version.
#define CHOICE(...)                                                                                \
    {                                                                                              \
        if (__wants_libm())                                                                        \
            return libm(__VA_ARGS__);                                                              \
        if (__wants_fast())                                                                        \
            return FAST(__VA_ARGS__);                                                              \
        return own(__VA_ARGS__);                                                                   \
    }
#define CHOICES RATES; T, FAST = float, fast | double, own

#define EACH_RUNNING_LANE(call)                                                                    \
    {                                                                                              \
        varying T result = 0;                                                                      \
        foreach_active (lane)                                                                      \
            result = call;                                                                         \
        return result;                                                                             \
    }

generic(UNARY) {
    generic(CHOICES) V T name(V T x) CHOICE(x)
    generic(RATES) V float16 name(V float16 x) { return (V float16)name((V float)x); }

    generic(T = float | double) {
        PRIMITIVE(LIBM) uniform T libm(uniform T x);
        varying T libm(varying T x) EACH_RUNNING_LANE(libm(extract(x, lane)))
    }
}

generic(BINARY) {
    generic(CHOICES) V T name(V T a, V T b) CHOICE(a, b)
    generic(RATES) V float16 name(V float16 a, V float16 b) {
        return (V float16)name((V float)a, (V float)b);
    }

    generic(T = float | double) {
        PRIMITIVE(LIBM) uniform T libm(uniform T a, uniform T b);
        varying T libm(varying T a, varying T b)
            EACH_RUNNING_LANE(libm(extract(a, lane), extract(b, lane)))
    }
}

generic(RATES; T, IS_FAST = float, __wants_fast() | double, false)
void sincos(V T x, V T *uniform sin_x, V T *uniform cos_x) {
    if (__wants_libm() | IS_FAST) {
        *sin_x = sin(x);
        *cos_x = cos(x);
    } else {
        __sincos(x, sin_x, cos_x);
    }
}

// A float holds every float16 as a normal number, with 13 bits to spare.
generic(RATES) {
    PRIMITIVE("llvm.fabs") V float16 abs(V float16 x);

    generic(name = round | floor | ceil | trunc | sqrt | rcp | rsqrt | rcp_fast | rsqrt_fast)
    V float16 name(V float16 x) { return (V float16)name((V float)x); }

    generic(name = isnan | isinf | isfinite) V bool name(V float16 x) { return name((V float)x); }

    V float16 ldexp(V float16 x, V int n) {
        return (V float16)((V float)x * floatbits((clamp(n, -64, 64) + 127) << 23));
    }

    V float16 frexp(V float16 x, V int *uniform exponent) {
        return (V float16)frexp((V float)x, exponent);
    }

    void sincos(V float16 x, V float16 *uniform sin_x, V float16 *uniform cos_x) {
        V float sine, cosine;
        sincos((V float)x, &sine, &cosine);
        *sin_x = (V float16)sine;
        *cos_x = (V float16)cosine;
    }
}
