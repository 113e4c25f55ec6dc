/* A folder of checksummed values that threads and processes share. It has a bounded size, and
 * touches no file there but its own. */
#ifndef HD_DRIVER_STORE_H
#define HD_DRIVER_STORE_H

#include "base/arena.h"

typedef struct HdStoreKey {
    uint8_t bytes[32];
} HdStoreKey;

/* Returns the value and marks it as used. NULL if it is missing, damaged, another key's or a file
 * that another user could have written. It takes no lock. */
const char *hd_store_read(HdArena *arena, const char *folder, const HdStoreKey *key, size_t *size);
/* Replaces a value in one step, and creates the folder if need be. To stay within `limit` bytes, it
 * drops the values that were used longest ago. Returns 0, or else a value of errno. */
int hd_store_write(HdArena *arena, const char *folder, uint64_t limit, const HdStoreKey *key,
                   const char *bytes, size_t size);

#endif
