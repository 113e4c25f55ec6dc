#include "base/arena.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "base/scarcity.h"

typedef struct HdArenaChunk {
    struct HdArenaChunk *previous;
    alignas(max_align_t) char bytes[];
} HdArenaChunk;

#ifdef __SANITIZE_ADDRESS__
enum { SMALLEST_CHUNK = 0, LARGEST_CHUNK = 1 }; /* a chunk each, so that overruns are seen */
#else
enum { SMALLEST_CHUNK = 4 << 10, LARGEST_CHUNK = 256 << 10 };
#endif

static char *add_chunk(HdArena *arena, size_t size)
{
    HdArenaChunk *chunk = hd_obtain_zeroed(sizeof(HdArenaChunk) + size);
    chunk->previous = arena->chunks;
    arena->chunks = chunk;
    arena->total += size;
    return chunk->bytes;
}

void *hd_arena_alloc(HdArena *arena, size_t size)
{
    size_t rounded = (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    if (rounded >= arena->left) {
        size_t chunk_size = HD_MIN(arena->total + SMALLEST_CHUNK, (size_t)LARGEST_CHUNK);
        if (rounded >= chunk_size / 2)
            return add_chunk(arena, size);
        arena->next = add_chunk(arena, chunk_size);
        arena->left = chunk_size;
    }
    char *memory = arena->next;
    arena->next += rounded;
    arena->left -= rounded;
    return memory;
}

void hd_arena_release(HdArena *arena)
{
    HdArenaChunk *chunk = arena->chunks;
    *arena = (HdArena){0};
    while (chunk) {
        HdArenaChunk *previous = chunk->previous;
        free(chunk);
        chunk = previous;
    }
}

void *hd_arena_copy(HdArena *arena, const void *bytes, size_t size)
{
    void *copy = hd_arena_alloc(arena, size + 1);
    return size ? memcpy(copy, bytes, size) : copy;
}

void *hd_list_grow(HdArena *arena, void *items, size_t count, size_t *capacity, size_t item_size)
{
    if (count < *capacity)
        return items;
    size_t larger = count ? 2 * count : 4;
    void *grown = hd_arena_alloc(arena, larger * item_size);
    *capacity = larger;
    return count ? memcpy(grown, items, count * item_size) : grown;
}
