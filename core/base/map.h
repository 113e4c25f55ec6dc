/* Hash tables in an arena: pointers to pointers, and interned strings. */
#ifndef HD_BASE_MAP_H
#define HD_BASE_MAP_H

#include "base/arena.h"

/* Keys are non-NULL pointers, compared by address. A zeroed map is empty. There is no iteration,
 * because its order would differ between runs: keep a list beside the map. */
typedef struct HdMap {
    struct HdMapSlot *slots;
    size_t count, capacity;
} HdMap;

/* NULL when the key is absent. */
void *hd_map_get(const HdMap *map, const void *key);
/* A NULL value makes the key absent. */
void hd_map_put(HdArena *arena, HdMap *map, const void *key, const void *value);

/* Equal strings become one pointer, so they can be compared with == and used as map keys. */
typedef struct HdNames {
    struct HdName **slots;
    size_t count, capacity;
} HdNames;

/* The bytes may hold NULs; the result has one more, and is aligned for any type. */
const char *hd_intern(HdArena *arena, HdNames *names, const void *bytes, size_t size);
const char *hd_intern_string(HdArena *arena, HdNames *names, const char *text);

#endif
