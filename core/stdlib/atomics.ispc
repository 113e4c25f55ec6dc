// Atomic operations. A global one is atomic against every thread, a local one within the gang.
#include "generic.isph"

#define WIDE_NUMBERS WIDE_INTEGERS | float | double

// One update for the gang, or one for each lane. The primitives have LLVM's names.
#define UPDATE(function, primitive)                                                                \
    generic(RATES) PRIMITIVE(primitive) V T function(uniform T *V pointer, V T value);

// Lanes that share a pointer make one update, with all their values. Each lane then finds what it
// would have, had they gone in order.
#define COMBINING(function, primitive, combination, apply)                                         \
    UPDATE(function, primitive)                                                                    \
    varying T function(uniform T *uniform pointer, varying T value) {                              \
        varying T old = function(pointer, __reduce_##combination(value));                          \
        varying T earlier = __scan_##combination(value);                                           \
        return apply;                                                                              \
    }

// `element` is the type that is in memory, and `value` that of a lane's operand.
#define EXCHANGES(scope, element, value)                                                           \
    generic(RATES) {                                                                               \
        PRIMITIVE(#scope ".xchg") value(V) atomic_swap_##scope(element *V pointer, value(V) with); \
        PRIMITIVE(#scope ".cmpxchg") value(V)                                                      \
        atomic_compare_exchange_##scope(element *V pointer, value(V) expected, value(V) with);     \
    }
#define NUMBER(rate) rate T
#define POINTER(rate) void *rate

// The result is computed without sign, as it may wrap.
#define ATOMICS(scope)                                                                             \
    generic(T, Wrapping = int32, uint32 | uint32, uint32 | int64, uint64 | uint64, uint64          \
                        | float, float | double, double) {                                         \
        COMBINING(atomic_add_##scope, #scope ".add", add,                                          \
                  (varying T)((varying Wrapping)old + (varying Wrapping)earlier))                  \
        COMBINING(atomic_subtract_##scope, #scope ".sub", add,                                     \
                  (varying T)((varying Wrapping)old - (varying Wrapping)earlier))                  \
        COMBINING(atomic_min_##scope, #scope ".min", min, min(earlier, old))                       \
        COMBINING(atomic_max_##scope, #scope ".max", max, max(earlier, old))                       \
        EXCHANGES(scope, uniform T, NUMBER)                                                        \
    }                                                                                              \
    generic(WIDE_INTEGERS) {                                                                       \
        COMBINING(atomic_and_##scope, #scope ".and", and, old & earlier)                           \
        COMBINING(atomic_or_##scope, #scope ".or", or, old | earlier)                              \
        COMBINING(atomic_xor_##scope, #scope ".xor", xor, old ^ earlier)                           \
    }                                                                                              \
    EXCHANGES(scope, void *uniform, POINTER)

ATOMICS(global)
ATOMICS(local)

#define ACROSS_LANES(combination)                                                                  \
    PRIMITIVE("reduce." #combination) uniform T __reduce_##combination(varying T value);           \
    PRIMITIVE("scan." #combination) varying T __scan_##combination(varying T value);

generic(WIDE_NUMBERS) { ACROSS_LANES(add) ACROSS_LANES(min) ACROSS_LANES(max) }
generic(WIDE_INTEGERS) { ACROSS_LANES(and) ACROSS_LANES(or) ACROSS_LANES(xor) }

PRIMITIVE("fence") void memory_barrier();
