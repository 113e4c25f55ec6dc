// asin, acos, atan and atan2. The polynomials are minimax fits of the result's relative error.
#include "generic.isph"

// (asin s - s) / s^3 in z = s^2, for |s| up to 1/2.
#define ASIN_FLOAT(z)                                                                              \
    POLY5(z, 0.166667521f, 0.0749530941f, 0.0454691537f, 0.0241847411f, 0.0421583988f)
#define ASIN_DOUBLE(z)                                                                             \
    POLY12(z, 0.16666666666665408d, 0.0750000000033715d, 0.04464285682821032d,                     \
           0.03038195914202892d, 0.02237175792480983d, 0.017359706718915683d,                      \
           0.013885215573203286d, 0.012169345877825399d, 0.0065273795529445676d,                   \
           0.0195299357602352d, -0.016226935602937607d, 0.03191414947360434d)

generic(RATES; T, SERIES = float, ASIN_FLOAT(z) | double, ASIN_DOUBLE(z)) {
    // For a from 0 to 1/2, asin(a); beyond, acos(a) / 2.
    V T __small_arc(V T a) {
        V T z = min(a * a, 0.5f - 0.5f * a), root = sqrt(z), s = a < 0.5f ? a : root;
        return s + s * z * SERIES;
    }

    V T __asin(V T x) {
        V T a = abs(x), arc = __small_arc(a);
        return __copysign(a < 0.5f ? arc : HALF_PI - 2 * arc, x);
    }

    V T __acos(V T x) {
        V T a = abs(x), arc = __copysign(__small_arc(a), x);
        return a < 0.5f ? HALF_PI - arc : 2 * arc + (x < 0 ? PI : REAL(0.0));
    }
}

// (atan t - t) / t^3 in z = t^2, for |t| up to 1.
#define ATAN_FLOAT(z)                                                                              \
    POLY8(z, -0.333331525f, 0.199937671f, -0.14211002f, 0.106657691f, -0.075516507f,               \
          0.0432043634f, -0.0163627304f, 0.00291923224f)
#define ATAN_FAST(z)                                                                               \
    POLY5(z, -0.333088905f, 0.196182236f, -0.122512542f, 0.0587674044f, -0.0139539577f)
#define ATAN_DOUBLE(z)                                                                             \
    (POLY8(z, -0.3333333333333307d, 0.1999999999995175d, -0.1428571428258819d,                     \
           0.11111111007345169d, -0.09090907007852132d, 0.07692279889495478d,                      \
           -0.06666404427786099d, 0.05880529833476044d) +                                          \
     EIGHTH_POWER(z) *                                                                             \
         POLY12(z, -0.052535268937781855d, 0.04722348757175429d, -0.042192446776275074d,           \
                0.036643184122568125d, -0.02990578867904423d, 0.021987131671845798d,               \
                -0.013902629827078286d, 0.007197920842829668d, -0.0028856257772382084d,            \
                0.0008315641180133029d, -0.00015221171607246103d, 1.3229996837747822e-05d))

generic(RATES; T, SERIES, slope_angle, atan, atan2 =
            float, ATAN_FLOAT(z), __slope_angle, __atan, __atan2
          | float, ATAN_FAST(z), __fast_slope_angle, __fast_atan, __fast_atan2
          | double, ATAN_DOUBLE(z), __slope_angle, __atan, __atan2) {
    // For t from 0 to 1: atan(t), or atan(1 / t) if it is steep.
    V T slope_angle(V T t, V bool is_steep) {
        V T z = t * t, angle = t + t * z * SERIES;
        return is_steep ? HALF_PI - angle : angle;
    }

    V T atan(V T x) {
        V T a = abs(x);
        return __copysign(slope_angle(min(1 / a, a), a > 1), x);
    }

    V T atan2(V T y, V T x) {
        V T rise = abs(y), run = abs(x);
        // A NaN on either side reaches the quotient. Two zeros or two infinities must not.
        V T t = min(rise, run) / max(run, rise);
        t = rise == run ? (rise == 0 ? REAL(0.0) : REAL(1.0)) : t;
        V T angle = slope_angle(t, rise > run);
        return __copysign(signbits(x) == 0 ? angle : PI - angle, y);
    }
}
