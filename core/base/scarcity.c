#include "base/scarcity.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { RESERVE_SIZE = 32 << 20 };

/* Memory runs out for a whole process, so that has one reserve. Its pages are never touched. */
static _Atomic(void *) reserve;
static _Thread_local jmp_buf *escape;

static void *map_room(void)
{
    void *room =
        mmap(NULL, RESERVE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return room == MAP_FAILED ? NULL : room;
}

bool hd_memory_is_ample(void)
{
    void *room = map_room(), *none = NULL;
    if (room && atomic_compare_exchange_strong(&reserve, &none, room))
        room = map_room();
    return room && munmap(room, RESERVE_SIZE) == 0;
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
    if (memory)
        return memory;
    if (escape)
        longjmp(*escape, 1);

    /* A thread that finds the reserve gone must wait until it has really been given back. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    void *room = atomic_exchange(&reserve, NULL);
    if (room)
        munmap(room, RESERVE_SIZE);
    memory = calloc(1, size);
    pthread_mutex_unlock(&lock);
    if (!memory)
        abort();
    return memory;
}
