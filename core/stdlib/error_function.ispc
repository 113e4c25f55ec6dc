// erf and erfc. The polynomials are minimax fits of the result's relative error.
#include "generic.isph"

// erf(x) / x - 1 in z = x^2, for |x| up to 1.
#define ERF_FLOAT(z)                                                                               \
    POLY7(z, 0.128379166f, -0.37612626f, 0.112835787f, -0.0268533472f, 0.0051871622f,              \
          -0.00079978531f, 7.80690316e-05f)
#define ERF_DOUBLE(z)                                                                              \
    POLY12(z, 0.12837916709551256d, -0.37612638903183343d, 0.11283791670936949d,                   \
           -0.02686617064195855d, 0.005223977596726497d, -0.0008548325484230419d,                  \
           0.00012055280460175506d, -1.4924464590711774e-05d, 1.644413197932801e-06d,              \
           -1.618379410269723e-07d, 1.361555706553535e-08d, -7.605036565502267e-10d)

// log(erfc(1 + d)), until erf rounds to 1, and only as closely as erf needs it.
#define LOG_ERFC_FLOAT(d)                                                                          \
    POLY6(d, -1.84960556f, -2.63895965f, -0.843220174f, -0.0410415381f, 0.00904059783f,            \
          -0.00115504873f)
#define LOG_ERFC_DOUBLE(d)                                                                         \
    (POLY8(d, -1.8496055099332482d, -2.638967514234782d, -0.8431072563592061d,                     \
           -0.041561098028249845d, 0.010033825206221203d, -0.001977901359633365d,                  \
           0.00023731694151852596d, 2.6295088622526477e-05d) +                                     \
     EIGHTH_POWER(d) *                                                                             \
         POLY10(d, -2.7196811744566183e-05d, 9.668632808915362e-06d, -2.1293771307897635e-06d,     \
                2.030468874277696e-07d, 5.890351137898655e-08d, -3.3716940316707986e-08d,          \
                8.602182719272217e-09d, -1.3332836908152714e-09d, 1.2076024110760385e-10d,         \
                -4.9302277161907995e-12d))

// erfc(a) e^(a^2) (a + CENTRE) in u = (a - CENTRE) / (a + CENTRE), from a = 1/2 to underflow.
#define ERFC_FLOAT(u)                                                                              \
    POLY9(u, 1.02158272f, -0.687160671f, 0.279470831f, -0.036442209f, -0.0214928295f,              \
          0.00647409027f, 0.00299799116f, -0.000807726057f, -0.000467683887f)
#define ERFC_DOUBLE(u)                                                                             \
    (1.0740069070883398d +                                                                         \
     u * (POLY8(u, -0.8833944531698851d, 0.5902283571040832d, -0.31046726190039803d,               \
                0.11952776128800346d, -0.02682723463001784d, -0.0012124166368327818d,              \
                0.0030340620822575785d, -0.0005483096476172132d) +                                 \
          EIGHTH_POWER(u) *                                                                        \
              POLY12(u, -0.00027677847886860936d, 0.0001075616167335879d,                          \
                     3.0400976806001618e-05d, -1.747279782355395e-05d, -4.756280153216471e-06d,    \
                     2.7753858695212527e-06d, 1.0073986954881005e-06d, -4.3022751026202295e-07d,   \
                     -2.336706767736068e-07d, 7.15203633349349e-08d, 4.0032443241785935e-08d,      \
                     -1.348569527902468e-08d)))

generic(RATES; FLOATS; T, ERF_SERIES, ERF_LIMIT, LOG_ERFC, ERFC_LIMIT, CENTRE, ERFC_SERIES =
            float, ERF_FLOAT(z), 3.95f, LOG_ERFC_FLOAT(d), 10.2f, 2, ERFC_FLOAT(u)
          | double, ERF_DOUBLE(z), 5.95d, LOG_ERFC_DOUBLE(d), 27.3d, 3, ERFC_DOUBLE(u)) {
    V T __small_erf(V T x) {
        V T z = x * x;
        return x + x * ERF_SERIES;
    }

    V T __erf(V T x) {
        V T d = clamp(abs(x), REAL(1.0), ERF_LIMIT) - 1, logarithm = LOG_ERFC;
        V T rounded = logarithm * LOG2_E + ROUNDER;
        V T rest = __small_exp(__less_doublings(logarithm, rounded - ROUNDER));
        V T large = __copysign(1 - rest * POWER_OF_TWO(intbits(rounded)), x);
        return abs(x) >= 1 ? large : __small_erf(x);
    }

    V T __erfc(V T x) {
        V T a = min(ERFC_LIMIT, abs(x)), inverse = 1 / (a + CENTRE), u = (a - CENTRE) * inverse;
        // A rounded square would cost a^2 ULP, so it is held as an exact head and a tail.
        V T head = LEADING(a, (FRACTION_BITS + 1) / 2);
        V T rounded = a * a * -LOG2_E + EXPONENT_ROUNDER;
        V T r = __less_doublings(-head * head, rounded - EXPONENT_ROUNDER);
        r += (head - a) * (head + a);
        V T tail = __scale(__small_exp(r) * (inverse * ERFC_SERIES), rounded);
        return a < 0.5f ? 1 - __small_erf(x) : x < 0 ? 2 - tail : tail;
    }
}
