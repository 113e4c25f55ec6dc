/* Launches a grid, and gives its threads turns of random length in random order. */
#include <fenv.h>
#include <inttypes.h>
#include <string.h>

#include "base/os.h"
#include "base/scarcity.h"
#include "sim/grid.h"

enum {
    MOST_BLOCKS = 1024,
    DEFAULT_BLOCK_THREADS = 64,
    MOST_RESIDENT_BLOCKS = 4, /* unless all must be */
    /* Turns are up to this power of two long, so that threads both interleave and run far ahead. */
    THREAD_TURN_BITS = 10,
    WARP_TURN_BITS = 14,
    WORKSPACE_ALIGNMENT = 256,
    WORKSPACE_MARGIN = 4096,
    LARGEST_WORKSPACE = 1 << 30,
};

HdSimulation *hd_simulation_create(HdDiagnostics *diagnostics, const HdSimulationOptions *options)
{
    if (options->blocks < 1 || options->blocks > MOST_BLOCKS) {
        hd_error(diagnostics, (HdLoc){0}, "a simulated grid has from 1 to %d blocks, not %u",
                 MOST_BLOCKS, options->blocks);
        return NULL;
    }
    HdArena arena = {0};
    HdSimulation *simulation = hd_new(&arena, HdSimulation);
    *simulation = (HdSimulation){.arena = arena, .options = *options, .random = options->seed};
    hd_sim_create_memory(simulation);
    return simulation;
}

void hd_simulation_destroy(HdSimulation *simulation)
{
    if (!simulation)
        return;
    if (simulation->stacks)
        hd_os_unmap_stacks(simulation->stacks, simulation->stack_bytes);
    hd_arena_release(&simulation->launch.arena);
    HdArena arena = simulation->arena;
    hd_arena_release(&arena);
}

const char *hd_simulation_fault(const HdSimulation *simulation)
{
    return simulation->launch.fault;
}

/* SplitMix64. */
uint64_t hd_sim_random(HdSimulation *simulation)
{
    uint64_t bits = simulation->random += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

static void fill_with_junk(HdSimulation *simulation, char *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t junk = hd_sim_random(simulation);
        memcpy(bytes + at, &junk, HD_MIN(sizeof junk, size - at));
    }
}

/* ---- Faults ---- */

const char *hd_sim_place(const HdSimSite *site)
{
    HdArena *arena = &site->simulation->launch.arena;
    if (!site->loc.line)
        return site->loc.file;
    return hd_format(arena, "%s:%u:%u", site->loc.file, site->loc.line, site->loc.column);
}

static void blame(const HdSimThread *thread, const HdSimSite *site, const char *reason)
{
    HdSimLaunch *launch = &site->simulation->launch;
    launch->fault =
        hd_format(&launch->arena, "%s: %s (block %u, warp %u, lane %u)", hd_sim_place(site), reason,
                  thread->warp->block->index, thread->warp->index, thread->lane);
}

void hd_sim_fail(const HdSimSite *site, const char *format, ...)
{
    HdSimLaunch *launch = &site->simulation->launch;
    HdText reason = {.arena = &launch->arena};
    va_list arguments;
    va_start(arguments, format);
    hd_text_vprintf(&reason, format, arguments);
    va_end(arguments);
    blame(launch->thread, site, reason.bytes);
    hd_fiber_switch(&launch->thread->fiber, &launch->host);
    __builtin_unreachable();
}

uint64_t hd_sim_trap(const HdSimSite *site, const uint64_t *operands)
{
    if (operands[0])
        hd_sim_fail(site, "%s", site->name);
    return 0;
}

/* No thread is runnable, so any that has not ended waits for ever. */
static void find_deadlock(HdSimLaunch *launch)
{
    for (unsigned i = 0; i < launch->warp_count; i++) {
        const HdSimWarp *warp = &launch->warps[i];
        if (!warp->live)
            continue;
        const HdSimThread *thread = &warp->threads[__builtin_ctz(warp->live)];
        blame(thread, thread->meeting,
              hd_format(&launch->arena, "deadlock: '%s' waits for threads that wait elsewhere",
                        thread->meeting->name));
        return;
    }
}

/* ---- Turns ---- */

static uint64_t draw_turn(HdSimulation *simulation, unsigned most_bits)
{
    uint64_t bits = hd_sim_random(simulation);
    return 1 + (bits >> 32 & ((1U << (uint32_t)bits % (most_bits + 1)) - 1));
}

static HdSimWarp *choose_warp(HdSimulation *simulation)
{
    HdSimLaunch *launch = &simulation->launch;
    HdSimWarp *warp = launch->thread ? launch->thread->warp : NULL;
    if (warp && warp->runnable && launch->warp_turn) {
        launch->warp_turn--;
        return warp;
    }
    launch->warp_turn = draw_turn(simulation, WARP_TURN_BITS);
    unsigned first = hd_sim_random(simulation) % launch->warp_count;
    for (unsigned i = 0; i < launch->warp_count; i++) {
        warp = &launch->warps[(first + i) % launch->warp_count];
        if (warp->runnable)
            return warp;
    }
    return NULL;
}

static HdFiber *choose_next(HdSimulation *simulation)
{
    HdSimLaunch *launch = &simulation->launch;
    HdSimWarp *warp = choose_warp(simulation);
    if (!warp) {
        find_deadlock(launch);
        return &launch->host;
    }
    unsigned first = hd_sim_random(simulation) % HD_WARP_WIDTH;
    uint64_t twice = (uint64_t)warp->runnable << HD_WARP_WIDTH | warp->runnable;
    launch->thread = &warp->threads[(first + __builtin_ctzll(twice >> first)) % HD_WARP_WIDTH];
    launch->thread_turn = draw_turn(simulation, THREAD_TURN_BITS);
    return &launch->thread->fiber;
}

void hd_sim_switch(const HdSimSite *site)
{
    HdFiber *from = &site->simulation->launch.thread->fiber, *to = choose_next(site->simulation);
    if (to != from)
        hd_fiber_switch(from, to);
}

uint64_t hd_sim_step(const HdSimSite *site, const uint64_t *operands)
{
    (void)operands;
    HdSimulation *simulation = site->simulation;
    if (--simulation->launch.thread_turn == 0)
        hd_sim_switch(site);
    /* After the switch, so that times are in the order of what they stand for. */
    if (++simulation->time - simulation->launch.start_time > simulation->options.max_steps)
        hd_sim_fail(site, "the kernel has not ended after %" PRIu64 " steps",
                    simulation->options.max_steps);
    return 0;
}

uint64_t hd_sim_yield(const HdSimSite *site, const uint64_t *operands)
{
    site->simulation->launch.thread_turn = 1;
    site->simulation->launch.warp_turn = 0;
    return hd_sim_step(site, operands);
}

uint64_t hd_sim_read_register(const HdSimSite *site, const uint64_t *operands)
{
    (void)operands;
    const HdSimLaunch *launch = &site->simulation->launch;
    const HdSimThread *thread = launch->thread;
    uint32_t own = 1U << thread->lane, below = own - 1;
    const uint64_t values[] = {
        [HD_REGISTER_ZERO] = 0,
        [HD_REGISTER_ONE] = 1,
        [HD_REGISTER_WARP_SIZE] = HD_WARP_WIDTH,
        [HD_REGISTER_LANE] = thread->lane,
        [HD_REGISTER_WARP] = thread->warp->index,
        [HD_REGISTER_THREAD] = thread->warp->index * HD_WARP_WIDTH + thread->lane,
        [HD_REGISTER_THREADS] = launch->block_warps * HD_WARP_WIDTH,
        [HD_REGISTER_BLOCK] = thread->warp->block->index,
        [HD_REGISTER_BLOCKS] = launch->block_count,
        [HD_REGISTER_LANES_EQ] = own,
        [HD_REGISTER_LANES_LT] = below,
        [HD_REGISTER_LANES_LE] = below | own,
        [HD_REGISTER_LANES_GT] = ~(below | own),
        [HD_REGISTER_LANES_GE] = ~below,
        [HD_REGISTER_CLOCK] = site->simulation->time,
    };
    return values[site->operation];
}

/* ---- Launches ---- */

static HdFiber *run_thread(void *data)
{
    HdSimThread *thread = data;
    HdSimBlock *block = thread->warp->block;
    HdSimLaunch *launch = &block->simulation->launch;
    launch->entry(launch->arguments, launch->workspace);
    thread->warp->live &= ~(1U << thread->lane);
    thread->warp->runnable &= thread->warp->live;
    launch->progress++;
    hd_sim_leave_meetings(thread);
    /* Only the host can give this very stack to the next block. */
    return --block->live ? choose_next(block->simulation) : &launch->host;
}

static void start_block(HdSimulation *simulation, unsigned place)
{
    HdSimLaunch *launch = &simulation->launch;
    HdSimBlock *block = &launch->blocks[place];
    *block = (HdSimBlock){
        .simulation = simulation,
        .warps = &launch->warps[place * launch->block_warps],
        .index = launch->order[launch->started++],
        .live = launch->block_warps * HD_WARP_WIDTH,
        .shared = block->shared,
    };
    fill_with_junk(simulation, block->shared, simulation->window_bytes);
    if (launch->window_owner == block)
        launch->window_owner = NULL;
    char *stack = simulation->stacks + (size_t)place * block->live * HD_SIM_STACK_BYTES;
    for (unsigned i = 0; i < launch->block_warps; i++) {
        HdSimWarp *warp = &block->warps[i];
        *warp = (HdSimWarp){.block = block, .index = i, .live = ~0U, .runnable = ~0U};
        for (unsigned lane = 0; lane < HD_WARP_WIDTH; lane++, stack += HD_SIM_STACK_BYTES) {
            HdSimThread *thread = &warp->threads[lane];
            *thread = (HdSimThread){.warp = warp, .stack = stack, .lane = lane};
            hd_fiber_prepare(&thread->fiber, stack, HD_SIM_STACK_BYTES, run_thread, thread);
        }
    }
}

/* Returns how many blocks are resident at once. */
static unsigned shape_grid(HdSimulation *simulation, const HdKernelInfo *info)
{
    HdSimLaunch *launch = &simulation->launch;
    unsigned threads = info->block_size ? info->block_size : DEFAULT_BLOCK_THREADS;
    threads = HD_MIN(HD_MAX(threads, HD_WARP_WIDTH), HD_SIM_BLOCK_THREADS);
    bool is_one = info->grid == HD_KERNEL_GRID_ONE;
    launch->block_count = is_one ? 1 : simulation->options.blocks;
    launch->block_warps = is_one ? 1 : threads / HD_WARP_WIDTH;
    launch->order = hd_new_array(&launch->arena, unsigned, launch->block_count);
    for (unsigned i = 0; i < launch->block_count; i++) {
        unsigned other = hd_sim_random(simulation) % (i + 1);
        launch->order[i] = launch->order[other];
        launch->order[other] = i;
    }
    if (info->grid == HD_KERNEL_GRID_COOPERATIVE)
        return launch->block_count;
    unsigned resident = 1 + hd_sim_random(simulation) % MOST_RESIDENT_BLOCKS;
    return HD_MIN(resident, launch->block_count);
}

static bool make_workspace(HdSimulation *simulation, const HdKernelInfo *info)
{
    HdSimLaunch *launch = &simulation->launch;
    uint64_t size =
        info->workspace + info->workspace_per_warp * launch->block_count * launch->block_warps;
    if (HD_MAX(size, HD_MAX(info->workspace, info->workspace_per_warp)) > LARGEST_WORKSPACE)
        return false;
    if (!size)
        return true;
    char *memory = hd_arena_alloc(&launch->arena, size + 2 * WORKSPACE_MARGIN);
    launch->guarded = (HdSimRange){(uintptr_t)memory, size + 2 * WORKSPACE_MARGIN};
    launch->workspace = memory + WORKSPACE_MARGIN - (uintptr_t)memory % WORKSPACE_ALIGNMENT;
    launch->workspace_bytes = size;
    if (size > HD_WORKSPACE_BARRIER_BYTES)
        fill_with_junk(simulation, launch->workspace + HD_WORKSPACE_BARRIER_BYTES,
                       size - HD_WORKSPACE_BARRIER_BYTES);
    return true;
}

/* The stacks are kept from one launch to the next, as their first use is what costs. */
static bool make_stacks(HdSimulation *simulation)
{
    size_t size = (size_t)simulation->launch.warp_count * HD_WARP_WIDTH * HD_SIM_STACK_BYTES;
    if (size <= simulation->stack_bytes)
        return true;
    if (simulation->stacks)
        hd_os_unmap_stacks(simulation->stacks, simulation->stack_bytes);
    simulation->stacks = hd_os_map_stacks(size);
    simulation->stack_bytes = simulation->stacks ? size : 0;
    return simulation->stacks != NULL;
}

typedef struct Preparation {
    HdSimulation *simulation;
    const HdKernelInfo *info;
    unsigned resident;
    bool fits;
} Preparation;

/* Takes all the memory that a grid needs, before any of its threads starts. */
static void prepare_grid(void *data)
{
    Preparation *grid = data;
    HdSimulation *simulation = grid->simulation;
    HdSimLaunch *launch = &simulation->launch;
    grid->resident = shape_grid(simulation, grid->info);
    launch->warp_count = grid->resident * launch->block_warps;
    launch->blocks = hd_new_array(&launch->arena, HdSimBlock, grid->resident);
    for (unsigned i = 0; i < grid->resident; i++)
        launch->blocks[i].shared = hd_arena_alloc(&launch->arena, simulation->window_bytes);
    launch->warps = hd_new_array(&launch->arena, HdSimWarp, launch->warp_count);
    launch->release_times = hd_new_array(&launch->arena, uint64_t, launch->block_count);
    grid->fits = make_workspace(simulation, grid->info) && make_stacks(simulation);
}

static void run_grid(HdSimulation *simulation, unsigned resident)
{
    HdSimLaunch *launch = &simulation->launch;
    while (!launch->fault) {
        for (unsigned i = 0; i < resident && launch->started < launch->block_count; i++)
            if (!launch->blocks[i].live)
                start_block(simulation, i);
        HdFiber *next = choose_next(simulation);
        if (next == &launch->host)
            break;
        hd_fiber_switch(&launch->host, next);
    }
    for (unsigned i = 0; launch->fault && i < launch->warp_count; i++)
        for (unsigned lane = 0; lane < HD_WARP_WIDTH; lane++)
            hd_fiber_abandon(&launch->warps[i].threads[lane].fiber);
}

uint64_t hd_sim_launch(const HdSimSite *site, const uint64_t *operands)
{
    HdSimulation *simulation = site->simulation;
    HdSimLaunch *launch = &simulation->launch;
    hd_arena_release(&launch->arena);
    *launch =
        (HdSimLaunch){.arguments = hd_sim_pointer(operands[1]), .start_time = simulation->time};
    memcpy(&launch->entry, &operands[0], sizeof launch->entry);

    Preparation grid = {.simulation = simulation, .info = site->detail};
    if (hd_attempt(prepare_grid, &grid) && grid.fits) {
        fenv_t environment;
        fegetenv(&environment);
        fesetenv(FE_DFL_ENV);
        run_grid(simulation, grid.resident);
        fesetenv(&environment);
    } else {
        launch->fault = hd_format(&launch->arena, "%s: the grid needs too much memory to simulate",
                                  hd_sim_place(site));
    }
    if (launch->fault || !launch->workspace)
        return 0;
    return (uintptr_t)launch->workspace + HD_WORKSPACE_BARRIER_BYTES;
}
