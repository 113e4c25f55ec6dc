/* The mock's memory and its queue of work. */
#include <stdlib.h>
#include <string.h>

#include "spec/cuda/mock.h"

/* No host pointer is this high, and an access to one crashes. */
#define FIRST_ADDRESS (1ull << 60)

enum { ALIGNMENT = 256, RUBBISH = 0xA5 };

typedef struct Allocation {
    struct Allocation *next;
    const Context *context;
    HdCudaAddress address;
    size_t size;
    bool is_from_pool, is_ready;
    _Alignas(16) char bytes[];
} Allocation;

static Allocation *allocations;
static HdCudaAddress next_address = FIRST_ADDRESS;
static size_t used;
static Work *queue, **queue_end = &queue;
static bool has_faulted;

HdCudaAddress mock_allocate(Context *context, size_t size, bool is_from_pool)
{
    REQUIRE(size, "an allocation of no bytes");
    if (size > mock_setting("MOCK_MEMORY", 1 << 30) - used)
        return 0;
    Allocation *allocation = malloc(sizeof *allocation + size);
    REQUIRE(allocation, "out of host memory");
    *allocation =
        (Allocation){allocations, context, next_address, size, is_from_pool, !is_from_pool};
    memset(allocation->bytes, RUBBISH, size);
    allocations = allocation;
    used += size;
    next_address += (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT; /* so they can touch */
    return allocation->address;
}

static Allocation **find(HdCudaAddress address)
{
    Allocation **link = &allocations;
    while (*link && address - (*link)->address >= (*link)->size)
        link = &(*link)->next;
    return link;
}

void mock_free(Context *context, HdCudaAddress address, bool is_from_pool)
{
    Allocation **link = find(address), *allocation = *link;
    REQUIRE(allocation && allocation->address == address && allocation->context == context &&
                allocation->is_from_pool == is_from_pool,
            "a free of %llx, which was not allocated that way in this context", address);
    *link = allocation->next;
    used -= allocation->size;
    free(allocation);
}

bool mock_is_on_device(HdCudaAddress address)
{
    return address >= FIRST_ADDRESS;
}

size_t mock_allocations(void)
{
    size_t count = 0;
    for (const Allocation *allocation = allocations; allocation; allocation = allocation->next)
        count++;
    return count;
}

void *mock_memory(const Context *context, HdCudaAddress address, size_t size)
{
    Allocation *allocation = *find(address);
    if (allocation && allocation->context == context && allocation->is_ready &&
        size <= allocation->size - (address - allocation->address))
        return allocation->bytes + (address - allocation->address);
    has_faulted = true;
    return NULL;
}

bool mock_has_faulted(void)
{
    return has_faulted;
}

void mock_queue(Work work)
{
    *queue_end = malloc(sizeof work);
    REQUIRE(*queue_end, "out of host memory");
    **queue_end = work;
    queue_end = &(*queue_end)->next;
}

static void *side(const Work *work, HdCudaAddress address)
{
    if (!mock_is_on_device(address))
        return (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
    void *memory = mock_memory(work->context, address, work->size);
    REQUIRE(memory, "a copy or fill of %zu bytes at %llx is out of bounds", work->size, address);
    return memory;
}

static void make_ready(HdCudaAddress address)
{
    Allocation *allocation = *find(address);
    REQUIRE(allocation, "%llx was freed before its stream had allocated it", address);
    allocation->is_ready = true;
}

static void run(const Work *work)
{
    if (work->kind == WORK_ALLOCATE)
        make_ready(work->to);
    else if (work->kind == WORK_FREE)
        mock_free(work->context, work->to, true);
    else if (has_faulted)
        return;
    else if (work->kind == WORK_COPY)
        memcpy(side(work, work->to), side(work, work->from), work->size);
    else if (work->kind == WORK_FILL)
        memset(side(work, work->to), work->byte, work->size);
    else
        mock_run_kernel(&work->launch);
}

/* The default stream waits for all earlier work, and all later work waits for it. */
void mock_wait(const Context *context, HdGpuStream stream, bool is_for_all)
{
    const Work *last = NULL, *last_default = NULL, *barrier = NULL;
    for (const Work *work = queue; work; work = work->next) {
        if (work->context != context)
            continue;
        if (!work->stream || is_for_all)
            last_default = work;
        if (work->stream == stream || is_for_all) {
            last = work;
            barrier = last_default;
        }
    }
    Work **link = &queue;
    while (last && *link) {
        Work *work = *link;
        if (work->context != context || !(barrier || work->stream == stream)) {
            link = &work->next;
            continue;
        }
        barrier = work == barrier ? NULL : barrier;
        last = work == last ? NULL : last;
        run(work);
        *link = work->next;
        if (!*link)
            queue_end = link;
        free(work);
    }
}

bool mock_has_work(const Context *context)
{
    for (const Work *work = queue; work; work = work->next)
        if (work->context == context && work->kind != WORK_FREE)
            return true;
    return false;
}
