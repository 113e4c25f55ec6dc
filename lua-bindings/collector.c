/* Collects garbage in a child process, where no finalizer may run: they are the host's, and may
 * remove its files or close its connections.
 *
 * Lua's own collector is stopped there. When Lua is refused memory, it makes a full collection that
 * calls no finalizer, and asks again. So an allocator of ours refuses whenever one is due. */
#include "lua-bindings/binding.h"

enum { LEAST_GROWTH = 8 << 20, KIBIBYTE = 1 << 10 };

typedef struct Collector {
    lua_Alloc allocate;
    void *data;
    int64_t bytes, collect_at;
    bool has_refused;
} Collector;

static void plan_next(Collector *collector)
{
    int64_t bytes = collector->bytes;
    collector->collect_at = bytes + (bytes > LEAST_GROWTH ? bytes : LEAST_GROWTH);
}

static void *allocate(void *data, void *block, size_t old_size, size_t size)
{
    Collector *collector = data;
    /* In place of an old size, a new object has its type. A string buffer would not ask again. */
    if (!block && old_size) {
        if (collector->has_refused)
            plan_next(collector);
        collector->has_refused = collector->bytes > collector->collect_at;
        if (collector->has_refused)
            return NULL;
    }
    void *result = collector->allocate(collector->data, block, old_size, size);
    if (result || !size)
        collector->bytes += (int64_t)size - (block ? (int64_t)old_size : 0);
    return result;
}

/* NULL outside a child. */
static Collector *collector_of(lua_State *L)
{
    void *data;
    return lua_getallocf(L, &data) == allocate ? data : NULL;
}

lua_Alloc hd_lua_get_allocator(lua_State *L, void **data)
{
    const Collector *collector = collector_of(L);
    if (!collector)
        return lua_getallocf(L, data);
    *data = collector->data;
    return collector->allocate;
}

void hd_lua_set_allocator(lua_State *L, lua_Alloc function, void *data)
{
    Collector *collector = collector_of(L);
    if (!collector) {
        lua_setallocf(L, function, data);
        return;
    }
    collector->allocate = function;
    collector->data = data;
}

void hd_lua_collect(lua_State *L)
{
    Collector *collector = collector_of(L);
    if (!collector) {
        lua_gc(L, LUA_GCCOLLECT);
        return;
    }
    collector->collect_at = INT64_MIN;
    lua_newtable(L);
    lua_pop(L, 1);
}

int hd_lua_call_without_finalizers(lua_State *L)
{
    Collector collector = {.bytes = (int64_t)lua_gc(L, LUA_GCCOUNT) * KIBIBYTE};
    if (!collector_of(L)) { /* a child's child has one already */
        plan_next(&collector);
        collector.allocate = lua_getallocf(L, &collector.data);
        lua_gc(L, LUA_GCSTOP);
        lua_setallocf(L, allocate, &collector);
    }
    int status = lua_pcall(L, 0, 1, 0);
    if (collector.allocate)
        lua_setallocf(L, collector.allocate, collector.data);
    return status;
}
