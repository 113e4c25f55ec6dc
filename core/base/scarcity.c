#include "base/scarcity.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { RESERVE_SIZE = 32 << 20 };

/* Memory runs out for a whole process, so that has one reserve. Its pages are never touched. */
static _Atomic(void *) reserve;
static bool is_assumed_ample;
static _Thread_local jmp_buf *escape;
static _Thread_local size_t largest_block;

static void *map_room(size_t size)
{
    void *room = mmap(NULL, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return room == MAP_FAILED ? NULL : room;
}

static bool holds_reserve(void)
{
    if (reserve)
        return true;
    void *room = map_room(RESERVE_SIZE), *none = NULL;
    if (room && !atomic_compare_exchange_strong(&reserve, &none, room))
        munmap(room, RESERVE_SIZE);
    return room;
}

static void give_up_reserve(void)
{
    void *room = atomic_exchange(&reserve, NULL);
    if (room)
        munmap(room, RESERVE_SIZE);
}

bool hd_memory_is_ample(void)
{
    if (is_assumed_ample)
        return true;
    size_t size = RESERVE_SIZE + 2 * largest_block;
    void *room = holds_reserve() ? map_room(size) : NULL;
    return room && munmap(room, size) == 0;
}

void hd_assume_ample_memory(void)
{
    is_assumed_ample = true;
    give_up_reserve();
}

void hd_forget_largest_block(void)
{
    largest_block = 0;
}

bool hd_attempt(void (*work)(void *data), void *data)
{
    jmp_buf here, *outer = escape;
    if (setjmp(here)) {
        escape = outer;
        return false;
    }
    escape = &here;
    work(data);
    escape = outer;
    return true;
}

void hd_insist(void (*work)(void *data), void *data)
{
    jmp_buf *outer = escape;
    escape = NULL;
    work(data);
    escape = outer;
}

void *hd_obtain_zeroed(size_t size)
{
    void *memory = calloc(1, size);
    if (memory) {
        largest_block = size > largest_block ? size : largest_block;
        return memory;
    }
    if (escape)
        longjmp(*escape, 1);

    /* A thread that finds the reserve gone must wait until it has really been given back. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    give_up_reserve();
    memory = calloc(1, size);
    pthread_mutex_unlock(&lock);
    if (!memory)
        abort();
    return memory;
}
