// The element-wise functions on short vectors, each in terms of its scalar form.
#include "generic.isph"

#define FORM template <typename T, uint N>

// The body of a function whose result has `element` at each index i.
#define EACH(Result, element)                                                                      \
    {                                                                                              \
        Result<N> result;                                                                          \
        for (uniform int i = 0; i < N; i++)                                                        \
            result[i] = element;                                                                   \
        return result;                                                                             \
    }

generic(RATES) {
    generic(name = abs | round | floor | ceil | trunc | rcp | rcp_fast | sqrt | rsqrt | rsqrt_fast)
    FORM V T<N> name(V T<N> a) EACH(V T, name(a[i]))

    generic(name = isnan | isinf | isfinite) FORM V bool<N> name(V T<N> a) EACH(V bool, name(a[i]))

    generic(name = min | max | fmod) FORM V T<N> name(V T<N> a, V T<N> b) EACH(V T, name(a[i], b[i]))

    FORM V T<N> clamp(V T<N> a, V T<N> low, V T<N> high) EACH(V T, clamp(a[i], low[i], high[i]))

    FORM V T<N> select(V bool test, V T<N> a, V T<N> b) EACH(V T, test ? a[i] : b[i])
    FORM V T<N> select(V bool<N> test, V T<N> a, V T<N> b) EACH(V T, test[i] ? a[i] : b[i])
}

// The elements from `first` on, one in each lane. Spare lanes repeat one, to add no slow path.
FORM varying T __to_lanes(uniform T<N> a, uniform int first) {
    varying T lanes = a[first];
    for (uniform int i = first + 1; i < min(first + programCount, (uniform int)N); i++)
        lanes = insert(lanes, i - first, a[i]);
    return lanes;
}

// A long function of a uniform vector runs once, across the gang.
#define ACROSS_LANES(call)                                                                         \
    {                                                                                              \
        uniform T<N> result;                                                                       \
        unmasked {                                                                                 \
            for (uniform int first = 0; first < N; first += programCount) {                        \
                varying T lanes = call;                                                            \
                for (uniform int i = first; i < min(first + programCount, (uniform int)N); i++)    \
                    result[i] = extract(lanes, i - first);                                         \
            }                                                                                      \
        }                                                                                          \
        return result;                                                                             \
    }

generic(name = sin | cos | tan | asin | acos | atan | sinh | cosh | tanh | exp | expm1 | log |
               log1p | cbrt | erf | erfc) {
    FORM varying T<N> name(varying T<N> a) EACH(varying T, name(a[i]))
    FORM uniform T<N> name(uniform T<N> a) ACROSS_LANES(name(__to_lanes(a, first)))
}

generic(name = atan2 | pow) {
    FORM varying T<N> name(varying T<N> a, varying T<N> b) EACH(varying T, name(a[i], b[i]))
    FORM uniform T<N> name(uniform T<N> a, uniform T<N> b)
        ACROSS_LANES(name(__to_lanes(a, first), __to_lanes(b, first)))
}
