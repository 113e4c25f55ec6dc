// Copying and setting blocks of memory, streaming accesses, and hints.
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

// x86 has streaming accesses only for whole, aligned registers.
#define IS_ALIGNED(pointer, bytes) (((uniform uint64)pointer & (bytes - 1)) == 0)
#define WHOLE_BYTES (sizeof(varying T) < 64 ? sizeof(varying T) : 64)

PRIMITIVE("all_on") uniform bool __all_on();

generic(NUMBERS) {
    generic(RATES)
    PRIMITIVE("stream") void __stream_to(uniform T *uniform to, uniform int alignment, V T value);
    generic(V, name = uniform, __stream_one_from | varying, __stream_from)
    PRIMITIVE("stream") V T name(const uniform T *uniform from, uniform int alignment);

    void streaming_store(uniform T *uniform to, uniform T value) {
        __stream_to(to, sizeof(uniform T), value);
    }

    void streaming_store(uniform T *uniform to, varying T value) {
        uniform bool may_stream = and(!ON_GPU, __all_on());
        if (and(may_stream, IS_ALIGNED(to, WHOLE_BYTES)))
            __stream_to(to, WHOLE_BYTES, value);
        else if (and(may_stream, and(WHOLE_BYTES > 16, IS_ALIGNED(to, 16)))) // as from malloc
            __stream_to(to, 16, value);
        else
            to[programIndex] = value;
    }

    uniform T streaming_load_uniform(const uniform T *uniform from) {
        return __stream_one_from(from, sizeof(uniform T));
    }

    varying T streaming_load(const uniform T *uniform from) {
        if (and(and(!ON_GPU, __all_on()), IS_ALIGNED(from, WHOLE_BYTES)))
            return __stream_from(from, WHOLE_BYTES);
        return from[programIndex];
    }
}

PRIMITIVE("prefetch")
void __prefetch(const void *uniform address, uniform int writes, uniform int locality);

generic(name, WRITES, LOCALITY = prefetch_l1, 0, 3 | prefetch_l2, 0, 2 | prefetch_l3, 0, 1
                               | prefetch_nt, 0, 0
                               | prefetchw_l1, 1, 3 | prefetchw_l2, 1, 2 | prefetchw_l3, 1, 1) {
    void name(const void *uniform address) {
        if (!ON_GPU)
            __prefetch(address, WRITES, LOCALITY);
    }

    void name(const void *varying address) {
        if (ON_GPU)
            return;
        if (__all_on()) {
            for (uniform int lane = 0; lane < programCount; lane++)
                name(__pointer_of(address, lane));
        } else {
            foreach_active (lane)
                name(__pointer_of(address, lane));
        }
    }

    generic(RATES; WRITES = 0) void name(const void *V address, uniform int8 bytes) { name(address); }
}
