/* Counts what instrumented code reports, from any number of threads. The table is memory of a
 * program that heddle/explain/counts.lua loads, so it lasts as long as any code that writes it. */
#include <sched.h>
#include <stdatomic.h>
#include <string.h>

#include "lua-bindings/fields.h"

enum { SLOT_BITS = 16, SLOTS = 1 << SLOT_BITS, MOST_POINTS = SLOTS / 4 * 3 };
enum { MOST_TEXTS = 4096, TEXT_BYTES = 1 << 18 };

typedef struct Point {
    _Atomic(const char *) file; /* NULL while the slot is free; set last */
    const char *note;
    const char *file_copy, *note_copy; /* the kernel's own go when it is closed */
    int line;
    atomic_uint_least64_t runs, lanes, empty_runs;
} Point;

/* It starts as zeros. */
typedef struct Table {
    Point slots[SLOTS];
    atomic_bool is_locked, is_full;
    atomic_size_t point_count;
    const Point *points[MOST_POINTS];
    struct {
        const char *original, *copy;
    } texts[MOST_TEXTS];
    size_t text_count, used_bytes;
    char bytes[TEXT_BYTES];
} Table;

/* Returns the point's slot, or else the free one where it belongs, through `is_found`. */
static Point *find(Table *table, const char *file, const char *note, int line, bool *is_found)
{
    const uint64_t golden = 0x9e3779b97f4a7c15;
    uint64_t hash =
        (((uintptr_t)file * golden + (uintptr_t)note) * golden + (unsigned)line) * golden;
    for (size_t i = hash >> (64 - SLOT_BITS);; i = (i + 1) % SLOTS) {
        Point *point = &table->slots[i];
        const char *held = atomic_load_explicit(&point->file, memory_order_acquire);
        *is_found = held != NULL;
        if (!held || (held == file && point->note == note && point->line == line))
            return point;
    }
}

static const char *copy_text(Table *table, const char *text)
{
    for (size_t i = 0; i < table->text_count; i++)
        if (table->texts[i].original == text)
            return table->texts[i].copy;
    size_t size = strlen(text) + 1;
    if (table->text_count == MOST_TEXTS || size > TEXT_BYTES - table->used_bytes)
        return NULL;
    const char *copy = memcpy(table->bytes + table->used_bytes, text, size);
    table->used_bytes += size;
    table->texts[table->text_count].original = text;
    table->texts[table->text_count++].copy = copy;
    return copy;
}

/* NULL if there is no room. */
static Point *add(Table *table, const char *file, const char *note, int line)
{
    while (atomic_exchange(&table->is_locked, true))
        sched_yield();
    bool is_found;
    Point *point = find(table, file, note, line, &is_found);
    if (!is_found) {
        point->file_copy = copy_text(table, file);
        point->note_copy = copy_text(table, note);
        if (point->file_copy && point->note_copy && table->point_count < MOST_POINTS) {
            point->note = note;
            point->line = line;
            point->file = file;
            table->points[table->point_count] = point;
            table->point_count++;
        } else {
            table->is_full = true;
            point = NULL;
        }
    }
    table->is_locked = false;
    return point;
}

static void count(Table *table, const char *file, const char *note, int line, uint64_t mask)
{
    bool is_found;
    Point *point = find(table, file, note, line, &is_found);
    if (!is_found)
        point = add(table, file, note, line);
    if (!point)
        return;
    atomic_fetch_add_explicit(mask ? &point->runs : &point->empty_runs, 1, memory_order_relaxed);
    atomic_fetch_add_explicit(&point->lanes, (unsigned)__builtin_popcountll(mask),
                              memory_order_relaxed);
}

/* Returns a list of the points, and whether some found no room. */
static int read_points(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TLIGHTUSERDATA);
    Table *table = lua_touserdata(L, 1);
    lua_newtable(L);
    for (size_t i = 0; i < table->point_count; i++) {
        const Point *point = table->points[i];
        lua_newtable(L);
        set_string(L, "file", point->file_copy);
        set_string(L, "note", point->note_copy);
        set_integer(L, "line", (uint64_t)point->line);
        set_integer(L, "runs", point->runs);
        set_integer(L, "empty_runs", point->empty_runs);
        set_integer(L, "lanes", point->lanes);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    lua_pushboolean(L, table->is_full);
    return 2;
}

void hd_lua_open_lane_counts(lua_State *L)
{
    lua_newtable(L);
    set_integer(L, "size", sizeof(Table));
    lua_pushlightuserdata(L, (void *)count);
    lua_setfield(L, -2, "count");
    lua_pushcfunction(L, read_points);
    lua_setfield(L, -2, "read");
    lua_setfield(L, -2, "lane_counts");
}
