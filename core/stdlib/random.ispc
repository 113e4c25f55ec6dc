// Pseudo-random numbers, and the processor's true ones.
#include "generic.isph"

// L'Ecuyer's LFSR113: four shift registers, combined.
struct RNGState {
    uint32 z1, z2, z3, z4;
};

#define STEP(z, kept, up, tap, down) z = ((z & kept) << up) ^ (((z << tap) ^ z) >> down)

generic(RATES) {
    PRIMITIVE("llvm.bswap") V uint32 __swap_bytes(V uint32 value);

    // From 0 up to 1, by the low 23 bits.
    V float __fraction(V uint32 bits) { return floatbits(0x3f800000u | (bits & 0x7fffffu)) - 1.0f; }

    void seed_rng(V RNGState *uniform state, V uint32 seed) {
        state->z1 = seed;
        state->z2 = seed ^ 0xbeeff00du;
        state->z3 = (seed << 16) | (seed >> 16);
        state->z4 = __swap_bytes(seed);
    }

    V uint32 random(V RNGState *uniform state) {
        STEP(state->z1, 0xfffffffeu, 18, 6, 13);
        STEP(state->z2, 0xfffffff8u, 2, 2, 27);
        STEP(state->z3, 0xfffffff0u, 7, 13, 21);
        STEP(state->z4, 0xffffff80u, 13, 3, 12);
        return state->z1 ^ state->z2 ^ state->z3 ^ state->z4;
    }

    V float frandom(V RNGState *uniform state) { return __fraction(random(state)); }
}

PRIMITIVE("rdrand") uniform bool __rdrand(uniform uint64 *uniform bits);

generic(T, from_bits = int16, (uniform int16) | int32, (uniform int32) | int64, (uniform int64)
                     | float, __fraction) {
    uniform bool rdrand(uniform T *uniform to) {
        uniform uint64 bits;
        if (!TARGET_HAS(rdrnd) & !TARGET_HAS(avx2))
            return false;
        if (!__rdrand(&bits))
            return false;
        *to = from_bits(bits);
        return true;
    }

    varying bool rdrand(uniform T *varying to) {
        varying bool is_done = false;
        foreach_active (lane)
            is_done = rdrand((uniform T *uniform)__pointer_of(to, lane));
        return is_done;
    }

    varying bool rdrand(varying T *uniform to) {
        varying bool is_done = false;
        foreach_active (lane) {
            uniform T value;
            if (rdrand(&value)) {
                *to = value;
                is_done = true;
            }
        }
        return is_done;
    }
}
