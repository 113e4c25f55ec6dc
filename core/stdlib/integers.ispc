// Saturating arithmetic, averages and dot products.
#include "generic.isph"

// Wide holds any product of two Ts.
#define NARROW_INTEGERS T, Wide,   LEAST,  MOST =                                                  \
                    int8,   int16,  -128,   127                                                    \
                  | uint8,  uint16, 0,      255                                                    \
                  | int16,  int32,  -32768, 32767                                                  \
                  | uint16, uint32, 0,      65535

generic(RATES) {
    generic(T = SIGNED_TYPES) {
        PRIMITIVE("llvm.sadd.sat") V T saturating_add(V T a, V T b);
        PRIMITIVE("llvm.ssub.sat") V T saturating_sub(V T a, V T b);

        // Only the least value over -1 overflows, and the next value up gives the right quotient.
        V T saturating_div(V T a, V T b) {
            V T least = (uniform T)((uniform uint64)1 << (8 * sizeof(uniform T) - 1));
            return (V T)(a + (V T)and(a == least, b == -1)) / b;
        }
    }

    generic(T = UNSIGNED_TYPES) {
        PRIMITIVE("llvm.uadd.sat") V T saturating_add(V T a, V T b);
        PRIMITIVE("llvm.usub.sat") V T saturating_sub(V T a, V T b);
        V T saturating_div(V T a, V T b) { return a / b; }
    }

    generic(WIDE_INTEGERS) PRIMITIVE("saturating.mul") V T saturating_mul(V T a, V T b);

    generic(NARROW_INTEGERS) {
        V T saturating_mul(V T a, V T b) {
            return (V T)clamp((V Wide)((V Wide)a * (V Wide)b), (V Wide)LEAST, (V Wide)MOST);
        }

        V T avg_up(V T a, V T b) { return (V T)(((V Wide)a + (V Wide)b + (V Wide)1) / (V Wide)2); }
        V T avg_down(V T a, V T b) { return (V T)(((V Wide)a + (V Wide)b) / (V Wide)2); }
    }
}

// Dot products of the bytes or the 16-bit halves of a and b. ir/gang.h says which target has which.
#define DOT_OPERANDS(Sum) varying uint32 a, varying uint32 b, varying Sum sum
#define HAS_VNNI (TARGET_HAS(avxvnni) | TARGET_HAS(avx512vnni))
#define BYTE_SIGNS 0x80808080u
#define HALF_SIGNS 0x80008000u

PRIMITIVE("dot.u8i8") varying int32 dot4add_u8i8packed(DOT_OPERANDS(int32));
PRIMITIVE("dot.u8i8.sat") varying int32 __dot_u8i8_sat(DOT_OPERANDS(int32));
PRIMITIVE("dot.i8i8") varying int32 __dot_i8i8(DOT_OPERANDS(int32));
PRIMITIVE("dot.u8u8") varying uint32 __dot_u8u8(DOT_OPERANDS(uint32));
PRIMITIVE("dot.i16i16") varying int32 __dot_i16i16(DOT_OPERANDS(int32));
PRIMITIVE("dot.i16i16.sat") varying int32 __dot_i16i16_sat(DOT_OPERANDS(int32));

// VNNI multiplies unsigned bytes by signed ones. Flipping a byte's top bit makes it the other kind,
// and moves it by 128, which a second product takes back.
varying int32 dot4add_i8i8packed(DOT_OPERANDS(int32)) {
    if (HAS_VNNI)
        return (varying uint32)dot4add_u8i8packed(a ^ BYTE_SIGNS, b, sum) -
               (varying uint32)dot4add_u8i8packed(BYTE_SIGNS, b, 0);
    return __dot_i8i8(a, b, sum);
}

varying uint32 dot4add_u8u8packed(DOT_OPERANDS(uint32)) {
    if (HAS_VNNI)
        return (varying uint32)dot4add_u8i8packed(a, b ^ BYTE_SIGNS, sum) -
               (varying uint32)dot4add_u8i8packed(a, BYTE_SIGNS, 0);
    return __dot_u8u8(a, b, sum);
}

varying int32 dot4add_u8i8packed_sat(DOT_OPERANDS(int32)) {
    if (HAS_VNNI)
        return __dot_u8i8_sat(a, b, sum);
    return saturating_add(sum, dot4add_u8i8packed(a, b, 0));
}

generic(Sum, saturating, wrapping = int32, dot4add_i8i8packed_sat, dot4add_i8i8packed
                                  | uint32, dot4add_u8u8packed_sat, dot4add_u8u8packed)
varying Sum saturating(DOT_OPERANDS(Sum)) { return saturating_add(sum, wrapping(a, b, 0)); }

#define LOW_SIGNED(x) ((varying int32)(x << 16) >> 16)
#define HIGH_SIGNED(x) ((varying int32)x >> 16)

varying int32 dot2add_i16i16packed(DOT_OPERANDS(int32)) {
    if (ON_GPU)
        return (varying uint32)sum + (varying uint32)(LOW_SIGNED(a) * LOW_SIGNED(b)) +
               (varying uint32)(HIGH_SIGNED(a) * HIGH_SIGNED(b));
    return __dot_i16i16(a, b, sum);
}

varying int32 dot2add_i16i16packed_sat(DOT_OPERANDS(int32)) {
    if (HAS_VNNI)
        return __dot_i16i16_sat(a, b, sum);
    // The products may add up to 2^31, which only their negation can hold.
    return saturating_sub(sum, (varying int32)-(varying uint32)dot2add_i16i16packed(a, b, 0));
}

varying int32 dot2add_u16i16packed(DOT_OPERANDS(int32)) {
    return (varying uint32)dot2add_i16i16packed(a ^ HALF_SIGNS, b, sum) -
           (varying uint32)dot2add_i16i16packed(HALF_SIGNS, b, 0);
}

varying int32 dot2add_u16i16packed_sat(DOT_OPERANDS(int32)) {
    varying int32 low = (varying int32)(a & 0xffff) * LOW_SIGNED(b);
    varying int32 high = (varying int32)(a >> 16) * HIGH_SIGNED(b);
    // Products of unlike signs are added first, lest one saturate what the other takes back.
    varying int32 moved = select((low ^ high) < 0, high, 0);
    return saturating_add(saturating_add(sum, low + moved), high - moved);
}

varying uint32 dot2add_u16u16packed(DOT_OPERANDS(uint32)) {
    return sum + (a & 0xffff) * (b & 0xffff) + (a >> 16) * (b >> 16);
}

varying uint32 dot2add_u16u16packed_sat(DOT_OPERANDS(uint32)) {
    return saturating_add(saturating_add(sum, (a & 0xffff) * (b & 0xffff)), (a >> 16) * (b >> 16));
}
