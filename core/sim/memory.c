/* Checks each access to memory before it happens: its address, and its order after another
 * thread's write. */
#include <inttypes.h>
#include <string.h>

#include "sim/grid.h"

enum {
    NULL_PAGES = 1 << 16,
    ADDRESS_BITS = 47,
    SHARED_GAP = 64, /* between variables, and not counted against the limit */
    WINDOW_MARGIN = 16 << 10,
    WINDOW_BYTES = 2 * HD_SIM_SHARED_BYTES,
    WRITE_BITS = 12,
    /* A thread that has polled so often without a change waits for another. */
    SPINS = 1 << 14,
};

/* The latest write at an address. The table forgets, so a race can be missed, but none is made up.
 */
typedef struct HdSimWrite {
    uint64_t address, time;
    uint64_t old; /* the first bytes, as they were */
    const HdSimSite *site;
    unsigned size, block, warp, lane;
} HdSimWrite;

void hd_sim_create_memory(HdSimulation *simulation)
{
    char *memory = hd_arena_alloc(&simulation->arena, WINDOW_BYTES + 2 * WINDOW_MARGIN);
    simulation->window = memory + WINDOW_MARGIN;
    simulation->writes = hd_new_array(&simulation->arena, HdSimWrite, 1 << WRITE_BITS);
}

uint64_t hd_sim_add_shared(HdSimulation *simulation, uint64_t size, unsigned alignment)
{
    uint64_t window = (uintptr_t)simulation->window, start = window + simulation->window_bytes;
    start += -start % alignment;
    if (size > HD_SIM_SHARED_BYTES || start - window + size + SHARED_GAP > WINDOW_BYTES)
        return 0;
    simulation->window_bytes = start - window + size + SHARED_GAP;
    hd_push(&simulation->arena, &simulation->shared_variables, (HdSimRange){start, size});
    return start;
}

static bool holds(HdSimRange range, uint64_t address, uint64_t size)
{
    return address - range.start <= range.size && size <= range.size - (address - range.start);
}

static HdSimSpace space_of(const HdSimulation *simulation, uint64_t address)
{
    if (address - (uintptr_t)simulation->stacks < simulation->stack_bytes)
        return HD_SPACE_LOCAL;
    if (address - ((uintptr_t)simulation->window - WINDOW_MARGIN) <
        WINDOW_BYTES + 2 * WINDOW_MARGIN)
        return HD_SPACE_SHARED;
    return HD_SPACE_GLOBAL;
}

uint64_t hd_sim_is_in_space(const HdSimSite *site, const uint64_t *operands)
{
    return space_of(site->simulation, operands[0]) == site->operation;
}

uint64_t hd_sim_grow_stack(const HdSimSite *site, const uint64_t *operands)
{
    const HdSimThread *thread = site->simulation->launch.thread;
    uint64_t used = thread->stack + HD_SIM_STACK_BYTES - (char *)__builtin_frame_address(0);
    /* x86 code that is not optimised spills more than a GPU would. */
    const uint64_t most = HD_SIM_LOCAL_BYTES + HD_SIM_LOCAL_BYTES / 4;
    if (used > most || operands[0] > most - used)
        hd_sim_fail(site, "the thread's stack overflows");
    return hd_sim_step(site, operands);
}

/* ---- Addresses ---- */

static const char *verb_of(const HdSimSite *site)
{
    return site->operation & HD_SIM_WRITES ? "writes" : site->operation ? "reads" : "calls";
}

static const char *name_of(HdSimSpace space)
{
    return space == HD_SPACE_LOCAL ? "local" : space == HD_SPACE_SHARED ? "shared" : "global";
}

static void show_shared(HdSimulation *simulation, HdSimBlock *block)
{
    HdSimBlock *owner = simulation->launch.window_owner;
    if (owner == block)
        return;
    if (owner)
        memcpy(owner->shared, simulation->window, simulation->window_bytes);
    memcpy(simulation->window, block->shared, simulation->window_bytes);
    simulation->launch.window_owner = block;
}

static bool is_in_shared_variable(const HdSimulation *simulation, uint64_t address, uint64_t size)
{
    HD_EACH (i, simulation->shared_variables)
        if (holds(simulation->shared_variables.items[i], address, size))
            return true;
    return false;
}

static HdSimSpace check_address(const HdSimSite *site, uint64_t address, uint64_t size)
{
    HdSimulation *simulation = site->simulation;
    const HdSimLaunch *launch = &simulation->launch;
    const char *verb = verb_of(site);
    if (address < NULL_PAGES || (address | size) >> ADDRESS_BITS)
        hd_sim_fail(site, "it %s the invalid address 0x%" PRIx64, verb, address);
    if (address & (site->alignment - 1))
        hd_sim_fail(site, "it %s a misaligned address, which must be a multiple of %u", verb,
                    site->alignment);

    HdSimSpace space = space_of(simulation, address);
    bool names_space = site->space == HD_SPACE_GLOBAL || site->space == HD_SPACE_SHARED ||
                       site->space == HD_SPACE_LOCAL;
    if (names_space && site->space != space)
        hd_sim_fail(site, "it %s %s memory through a pointer to %s memory", verb, name_of(space),
                    name_of(site->space));
    if (site->space == HD_SPACE_CONSTANT && site->operation & HD_SIM_WRITES)
        hd_sim_fail(site, "it writes constant memory");

    if (space == HD_SPACE_LOCAL) {
        if (!holds((HdSimRange){(uintptr_t)launch->thread->stack, HD_SIM_STACK_BYTES}, address,
                   size))
            hd_sim_fail(site, "it %s another thread's local memory", verb);
        if (site->operation & HD_SIM_ATOMIC && site->operation & HD_SIM_READS &&
            site->operation & HD_SIM_WRITES)
            hd_sim_fail(site, "an atomic operation cannot work on local memory");
    } else if (space == HD_SPACE_SHARED) {
        if (!is_in_shared_variable(simulation, address, size))
            hd_sim_fail(site, "it %s shared memory outside any variable", verb);
        show_shared(simulation, launch->thread->warp->block);
    } else if (holds(launch->guarded, address, 1) &&
               !holds((HdSimRange){(uintptr_t)launch->workspace, launch->workspace_bytes}, address,
                      size)) {
        hd_sim_fail(site, "it %s outside the workspace of %" PRIu64 " bytes", verb,
                    launch->workspace_bytes);
    }
    return space;
}

/* ---- Order ---- */

static uint64_t first_bytes(uint64_t address, uint64_t size)
{
    uint64_t bytes = 0;
    memcpy(&bytes, hd_sim_pointer(address), HD_MIN(size, sizeof bytes));
    return bytes;
}

/* A fence of any thread counts for its whole block, as a barrier usually joins the two. */
static bool is_ordered(const HdSimLaunch *launch, const HdSimWrite *write)
{
    const HdSimWarp *warp = launch->thread->warp;
    const HdSimBlock *block = warp->block;
    if (write->block == block->index) {
        bool is_own = write->warp == warp->index && write->lane == launch->thread->lane;
        if (is_own || block->barrier_time > write->time ||
            (write->warp == warp->index && warp->barrier_time > write->time))
            return true;
    }
    return launch->release_times[write->block] >= write->time && block->acquire_time > write->time;
}

/* A write that changes nothing races with nothing, as when all lanes store one value. */
static void check_order(const HdSimSite *site, uint64_t address, uint64_t size, HdSimSpace space)
{
    HdSimulation *simulation = site->simulation;
    const HdSimLaunch *launch = &simulation->launch;
    const HdSimWarp *warp = launch->thread->warp;
    HdSimWrite *write = &simulation->writes[address * 0x9e3779b97f4a7c15 >> (64 - WRITE_BITS)];
    if (site->operation & HD_SIM_WRITES) {
        *write = (HdSimWrite){
            .address = address,
            .time = simulation->time,
            .old = first_bytes(address, size),
            .site = site,
            .size = HD_MIN(size, sizeof write->old),
            .block = warp->block->index,
            .warp = warp->index,
            .lane = launch->thread->lane,
        };
        return;
    }
    if (site->operation & (HD_SIM_ATOMIC | HD_SIM_VOLATILE) || write->address != address ||
        write->time <= launch->start_time ||
        (space == HD_SPACE_SHARED && write->block != warp->block->index) ||
        is_ordered(launch, write))
        return;
    uint64_t now = first_bytes(address, HD_MIN(size, write->size));
    if (memcmp(&now, &write->old, HD_MIN(size, write->size)) != 0)
        hd_sim_fail(
            site,
            "race: it reads what block %u, warp %u, lane %u wrote at %s, with no barrier or "
            "fence between",
            write->block, write->warp, write->lane, hd_sim_place(write->site));
}

static bool is_spinning(const HdSimLaunch *launch, const HdSimThread *thread)
{
    return thread->polls.progress == launch->progress && thread->polls.count >= SPINS;
}

static void count_poll(const HdSimSite *site, uint64_t address, uint64_t size)
{
    const HdSimLaunch *launch = &site->simulation->launch;
    HdSimThread *thread = launch->thread;
    uint64_t value = first_bytes(address, size);
    if (thread->polls.address != address || thread->polls.value != value ||
        thread->polls.progress != launch->progress)
        thread->polls.count = 0;
    thread->polls.address = address;
    thread->polls.value = value;
    thread->polls.progress = launch->progress;
    if (++thread->polls.count % SPINS)
        return;
    for (unsigned i = 0; i < launch->warp_count; i++)
        for (unsigned lane = 0; lane < HD_WARP_WIDTH; lane++)
            if (launch->warps[i].runnable >> lane & 1 &&
                !is_spinning(launch, &launch->warps[i].threads[lane]))
                return;
    hd_sim_fail(site, "deadlock: it spins on memory that no running thread changes");
}

static void note_fence(const HdSimSite *site)
{
    HdSimulation *simulation = site->simulation;
    HdSimBlock *block = simulation->launch.thread->warp->block;
    if (site->operation & HD_SIM_ACQUIRES)
        block->acquire_time = simulation->time;
    if (site->operation & HD_SIM_RELEASES)
        simulation->launch.release_times[block->index] = simulation->time;
}

uint64_t hd_sim_fence(const HdSimSite *site, const uint64_t *operands)
{
    hd_sim_yield(site, operands);
    note_fence(site);
    return 0;
}

uint64_t hd_sim_access(const HdSimSite *site, const uint64_t *operands)
{
    uint64_t address = operands[0], size = operands[1];
    if (site->operation & (HD_SIM_ATOMIC | HD_SIM_VOLATILE))
        hd_sim_fence(site, operands);
    else if (!(site->operation & HD_SIM_JOINED))
        hd_sim_step(site, operands);
    if (!size)
        return 0;
    HdSimSpace space = check_address(site, address, size);
    if (space == HD_SPACE_LOCAL || !site->operation)
        return 0;
    if (!site->simulation->options.allows_races)
        check_order(site, address, size, space);
    if (site->operation & HD_SIM_POLLS)
        count_poll(site, address, size);
    else if (site->operation & HD_SIM_WRITES)
        site->simulation->launch.progress++;
    return 0;
}
