// What `new` and `delete` call.
#include "generic.isph"

PRIMITIVE("c.aligned_alloc") void *uniform __aligned_alloc(uniform uint64 alignment, uniform uint64 size);
PRIMITIVE("c.malloc") void *uniform __malloc(uniform uint64 size);
PRIMITIVE("c.free") void __free(void *uniform block);

// Far more than any heap holds, and far from wrapping.
#define TOO_MANY_BYTES (1ull << 62)

void *uniform __allocate(uniform uint64 count, uniform uint64 size, uniform uint64 alignment) {
    if (count >= TOO_MANY_BYTES / size)
        return NULL;
    uniform uint64 forced = __nvvm_reflect("__HEDDLE_NEW_ALIGNMENT");
    if (forced > alignment)
        alignment = forced;
    uniform uint64 bytes = (count * size + alignment - 1) & -alignment;
    if (!ON_GPU)
        return __aligned_alloc(alignment, bytes);

    // A GPU has only malloc, so the block is larger, and its address lies just before the object.
    uniform int8 *uniform block = (uniform int8 *uniform)__malloc(bytes + alignment);
    if (block == NULL)
        return NULL;
    void *uniform *uniform object =
        (void *uniform *uniform)(block + (alignment - ((uniform uint64)block & (alignment - 1))));
    object[-1] = block;
    return object;
}

void *varying __allocate(varying uint64 count, uniform uint64 size, uniform uint64 alignment) {
    void *varying objects = NULL;
    foreach_active (lane)
        objects = __allocate(extract(count, lane), size, alignment);
    return objects;
}

void __release(void *uniform object) {
    if (!ON_GPU)
        __free(object);
    else if (object != NULL)
        __free(((void *uniform *uniform)object)[-1]);
}

void __release(void *varying objects) {
    foreach_unique (object in objects)
        __release(object);
}
