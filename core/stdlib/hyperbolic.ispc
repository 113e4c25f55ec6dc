// sinh, cosh and tanh. The polynomials are minimax fits of the result's relative error.
#include "generic.isph"

// (sinh r - r) / r^3 and (cosh r - 1) / r^2 in z = r^2, for |r| up to ln(2) / 2.
#define SINH_FLOAT(z) POLY2(z, 0.166665435f, 0.00836654007f)
#define COSH_FLOAT(z) POLY3(z, 0.5f, 0.0416664593f, 0.00139354263f)
#define SINH_DOUBLE(z)                                                                             \
    POLY5(z, 0.16666666666666677d, 0.008333333333321376d, 0.00019841269886867197d,                 \
          2.7557243376405994e-06d, 2.5109355067737828e-08d)
#define COSH_DOUBLE(z)                                                                             \
    POLY5(z, 0.5000000000000013d, 0.04166666666651047d, 0.0013888888948355394d,                    \
          2.480148850679228e-05d, 2.763180989313201e-07d)

generic(RATES; FLOATS; T, LIMIT, SINH_SERIES, COSH_SERIES =
            float, 89.5f, SINH_FLOAT(z), COSH_FLOAT(z)
          | double, 710.6d, SINH_DOUBLE(z), COSH_DOUBLE(z)) {
    // (e^a + sign e^-a) / 2, by the addition theorem with a = k ln(2) + r: it needs no division.
    V T __hyperbolic(V T a, uniform T sign) {
        V T bounded = min(LIMIT, a), rounded = bounded * LOG2_E + ROUNDER;
        V T r = __less_doublings(bounded, rounded - ROUNDER), z = r * r;
        // 2^k and 2^-k are quartered, so that nothing overflows before the result does.
        V T grown = POWER_OF_TWO(intbits(rounded) - 2);
        V T shrunk = sign * POWER_OF_TWO(-intbits(min(ROUNDER + 60, rounded)) - 2);
        V T even = grown + shrunk, odd = grown - shrunk;
        return 2 * (even + (odd * (r + r * z * SINH_SERIES) + even * (z * COSH_SERIES)));
    }

    V T __sinh(V T x) { return abs(x) < TINY ? x : __copysign(__hyperbolic(abs(x), -1), x); }
    V T __cosh(V T x) { return __hyperbolic(abs(x), 1); }

    V T __tanh(V T x) {
        V T growth = 2 * __half_expm1(min(REAL(40.0), 2 * abs(x)));
        return __copysign(growth / (growth + 2), x);
    }
}
