/* Memory that is freed all at once, and growable lists inside it. */
#ifndef HD_BASE_ARENA_H
#define HD_BASE_ARENA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HD_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define HD_MIN(a, b) ((a) < (b) ? (a) : (b))
#define HD_MAX(a, b) ((a) > (b) ? (a) : (b))

static inline uint64_t hd_round_up(uint64_t size, uint64_t unit)
{
    return (size + unit - 1) / unit * unit;
}

/* A zeroed HdArena is empty and ready. */
typedef struct HdArena {
    struct HdArenaChunk *chunks;
    char *next;
    size_t left;
    size_t total; /* bytes held, for stages that bound what input can make them allocate */
} HdArena;

/* Returns zeroed memory, never NULL: base/scarcity.h says what happens when the system has none.
 * A size that input controls must be checked against a limit first. */
__attribute__((returns_nonnull)) void *hd_arena_alloc(HdArena *arena, size_t size);
void hd_arena_release(HdArena *arena);

#define hd_new(arena, Type) ((Type *)hd_arena_alloc((arena), sizeof(Type)))
#define hd_new_array(arena, Type, count) ((Type *)hd_arena_alloc((arena), sizeof(Type) * (count)))

/* Copies `size` bytes and adds a NUL. */
void *hd_arena_copy(HdArena *arena, const void *bytes, size_t size);

/* A zeroed list is empty. Growing moves the items. */
#define HD_LIST(Type)                                                                              \
    struct {                                                                                       \
        Type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

/* Returns `items`, or a larger copy of them, with room for one more. */
void *hd_list_grow(HdArena *arena, void *items, size_t count, size_t *capacity, size_t item_size);

/* Evaluating the item must not change the same list. */
#define hd_push(arena, list, ...)                                                                  \
    ((list)->items = hd_list_grow((arena), (list)->items, (list)->count, &(list)->capacity,        \
                                  sizeof(*(list)->items)),                                         \
     (list)->items[(list)->count] = (__VA_ARGS__), (void)(list)->count++)

/* Loops over the indices of a list, including those of items pushed meanwhile. */
#define HD_EACH(index, list) for (size_t index = 0; index < (list).count; index++)

#endif
