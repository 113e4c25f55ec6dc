#include "base/map.h"

#include <stdalign.h>
#include <string.h>

typedef struct HdMapSlot {
    const void *key, *value;
} HdMapSlot;

typedef struct HdName {
    size_t hash, size;
    alignas(max_align_t) char bytes[];
} HdName;

enum { FIRST_CAPACITY = 16 };

static size_t mix(uint64_t bits)
{
    bits *= 0x9e3779b97f4a7c15u;
    return bits ^ (bits >> 32);
}

static HdMapSlot *find_slot(const HdMap *map, const void *key)
{
    for (size_t at = mix((uintptr_t)key);; at++) {
        HdMapSlot *slot = &map->slots[at & (map->capacity - 1)];
        if (slot->key == key || !slot->key)
            return slot;
    }
}

void *hd_map_get(const HdMap *map, const void *key)
{
    return map->count ? (void *)find_slot(map, key)->value : NULL;
}

void hd_map_put(HdArena *arena, HdMap *map, const void *key, const void *value)
{
    if (2 * map->count >= map->capacity) {
        HdMap old = *map;
        size_t capacity = old.capacity ? 2 * old.capacity : FIRST_CAPACITY;
        map->slots = hd_new_array(arena, HdMapSlot, capacity);
        map->capacity = capacity;
        for (size_t i = 0; i < old.capacity; i++)
            if (old.slots[i].key)
                *find_slot(map, old.slots[i].key) = old.slots[i];
    }
    HdMapSlot *slot = find_slot(map, key);
    map->count += !slot->key;
    *slot = (HdMapSlot){key, value};
}

static HdName **find_name(const HdNames *names, size_t hash, const void *bytes, size_t size)
{
    for (size_t at = hash;; at++) {
        HdName **slot = &names->slots[at & (names->capacity - 1)];
        const HdName *name = *slot;
        if (!name ||
            (name->hash == hash && name->size == size && memcmp(name->bytes, bytes, size) == 0))
            return slot;
    }
}

const char *hd_intern(HdArena *arena, HdNames *names, const void *bytes, size_t size)
{
    if (2 * names->count >= names->capacity) {
        HdNames old = *names;
        size_t capacity = old.capacity ? 2 * old.capacity : FIRST_CAPACITY;
        names->slots = hd_new_array(arena, HdName *, capacity);
        names->capacity = capacity;
        for (size_t i = 0; i < old.capacity; i++) {
            HdName *name = old.slots[i];
            if (name)
                *find_name(names, name->hash, name->bytes, name->size) = name;
        }
    }
    uint64_t hash = size;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3u;
    hash = mix(hash);

    HdName **slot = find_name(names, hash, bytes, size);
    if (!*slot) {
        *slot = hd_arena_alloc(arena, sizeof(HdName) + size + 1);
        (*slot)->hash = hash;
        (*slot)->size = size;
        memcpy((*slot)->bytes, bytes, size);
        names->count++;
    }
    return (*slot)->bytes;
}

const char *hd_intern_string(HdArena *arena, HdNames *names, const char *text)
{
    return hd_intern(arena, names, text, strlen(text));
}
