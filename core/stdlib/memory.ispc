// Copying and setting blocks of memory, and hints to the optimizer.
#include "generic.isph"

PRIMITIVE("extract") void *uniform __pointer_of(const void *varying pointers, uniform int lane);

generic(copy, move, set, Count = memcpy, memmove, memset, int32
                               | memcpy64, memmove64, memset64, int64) {
    PRIMITIVE("llvm.memcpy") void copy(void *uniform to, const void *uniform from, uniform Count bytes);
    PRIMITIVE("llvm.memmove") void move(void *uniform to, const void *uniform from, uniform Count bytes);
    PRIMITIVE("llvm.memset") void set(void *uniform to, uniform int8 value, uniform Count bytes);

    void set(void *varying to, varying int8 value, varying Count bytes) {
        foreach_active (lane)
            set(__pointer_of(to, lane), extract(value, lane), extract(bytes, lane));
    }
}

generic(name, Count = memcpy, int32 | memmove, int32 | memcpy64, int64 | memmove64, int64)
void name(void *varying to, const void *varying from, varying Count bytes) {
    foreach_active (lane)
        name(__pointer_of(to, lane), __pointer_of(from, lane), extract(bytes, lane));
}

PRIMITIVE("llvm.assume") void assume(uniform bool condition);
