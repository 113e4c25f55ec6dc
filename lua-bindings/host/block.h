/* Deep copies that lie in one allocation, so that `free` is all they need. */
#ifndef HD_HOST_BLOCK_H
#define HD_HOST_BLOCK_H

#include <stddef.h>

typedef struct HdBlock HdBlock;

/* Copies a struct, and what `deepen` points it at. That is called twice, to measure and then to
 * copy, each time on a shallow copy of the original. NULL if there is no memory. */
void *hd_block_create(const void *original, size_t size, void (*deepen)(HdBlock *, void *copy));

/* Adds a NUL. Gives NULL for NULL, and while measuring. */
void *hd_block_copy(HdBlock *block, const void *bytes, size_t size);
const char *hd_block_string(HdBlock *block, const char *text);

/* Sets `array`, a pointer to `count` of `Type`, to a copy. The statement edits each `item`.
 * NULL stays NULL, whatever the count. */
#define HD_BLOCK_ARRAY(block, Type, array, count, ...)                                             \
    do {                                                                                           \
        Type *copies =                                                                             \
            (Type *)hd_block_copy((block), (const void *)(array), (count) * sizeof(Type));         \
        for (size_t at = 0; (array) && at < (count); at++) {                                       \
            Type item = (array)[at];                                                               \
            __VA_ARGS__;                                                                           \
            if (copies)                                                                            \
                copies[at] = item;                                                                 \
        }                                                                                          \
        (array) = copies;                                                                          \
    } while (0)

#endif
