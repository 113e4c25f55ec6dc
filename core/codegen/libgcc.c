#include "codegen/libgcc.h"

#include <math.h>
#include <string.h>

#include "base/arena.h"

/* libgcc's names for types: si, di and ti are integers of 32, 64 and 128 bits; hf, sf, df, xf and
 * tf are floats of 16, 32, 64, 80 and 128. */
// clang-format off
#define CONVERSIONS(X, f, i) X(fix##f##i) X(fixuns##f##i) X(float##i##f) X(floatun##i##f)
#define RESIZES(X, narrow, wide) X(extend##narrow##wide##2) X(trunc##wide##narrow##2)
#define ROUTINES(X)                                                                                \
    X(divti3) X(udivti3) X(modti3) X(umodti3) X(multi3) X(ashlti3) X(ashrti3) X(lshrti3)           \
    X(powisf2) X(powidf2) X(powixf2) X(powitf2) X(addtf3) X(subtf3) X(multf3) X(divtf3)            \
    X(eqtf2) X(netf2) X(lttf2) X(letf2) X(gttf2) X(getf2) X(unordtf2)                              \
    CONVERSIONS(X, hf, ti) CONVERSIONS(X, sf, ti) CONVERSIONS(X, df, ti) CONVERSIONS(X, xf, ti)    \
    CONVERSIONS(X, tf, si) CONVERSIONS(X, tf, di) CONVERSIONS(X, tf, ti)                           \
    RESIZES(X, hf, sf) RESIZES(X, hf, df) RESIZES(X, hf, xf) RESIZES(X, hf, tf)                    \
    RESIZES(X, sf, tf) RESIZES(X, df, tf) RESIZES(X, xf, tf)
// clang-format on

#define DECLARE(name) void libgcc_##name(void) __asm__("__" #name);
ROUTINES(DECLARE)

/* libgcc has these two only from GCC 13. A bfloat is returned in the low half of a float. */
typedef union Float {
    float value;
    uint32_t bits;
} Float;

static float float_to_bfloat(float value)
{
    enum { QUIET = 0x40, BELOW_HALF = 0x7fff };
    uint32_t bits = (Float){value}.bits, high = bits >> 16;
    return (Float){.bits = isnan(value) ? high | QUIET : (bits + BELOW_HALF + (high & 1)) >> 16}
        .value;
}

/* The first step rounds to odd, so that the second is the only one that counts. */
static float double_to_bfloat(double value)
{
    Float near = {(float)value};
    if (islessgreater(near.value, value))
        near.bits = (near.bits - (fabsf(near.value) > fabs(value))) | 1;
    return float_to_bfloat(near.value);
}

uintptr_t hd_libgcc_routine(const char *name)
{
#define ENTRY(name) {"__" #name, libgcc_##name},
    static const struct {
        const char *name;
        void (*function)(void);
    } routines[] = {{"__truncsfbf2", (void (*)(void))float_to_bfloat},
                    {"__truncdfbf2", (void (*)(void))double_to_bfloat},
                    ROUTINES(ENTRY)};
    for (size_t i = 0; i < HD_COUNT(routines); i++)
        if (!strcmp(name, routines[i].name))
            return (uintptr_t)routines[i].function;
    return 0;
}
