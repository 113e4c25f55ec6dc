/* The state of a simulated grid, and the services that lowered code calls.
 *
 * Each thread is a fiber, and one runs at a time. Any service may switch to another. */
#ifndef HD_SIM_GRID_H
#define HD_SIM_GRID_H

#include "base/fiber.h"
#include "codegen/kernel_info.h"
#include "sim/simulation.h"
#include "target/target.h"

/* As NVPTX numbers them. */
typedef enum HdSimSpace {
    HD_SPACE_GENERIC = 0,
    HD_SPACE_GLOBAL = 1,
    HD_SPACE_SHARED = 3,
    HD_SPACE_CONSTANT = 4,
    HD_SPACE_LOCAL = 5,
} HdSimSpace;

enum {
    HD_SIM_LOCAL_BYTES = 512 << 10, /* a GPU's limit for a thread */
    HD_SIM_SHARED_BYTES = 48 << 10, /* and for the static shared memory of a block */
    HD_SIM_BLOCK_THREADS = 1024,
    /* Room for a frame that is too large, and for a service that finds it so. The odd part keeps
     * the stacks out of each other's cache sets. */
    HD_SIM_STACK_BYTES = 3 * HD_SIM_LOCAL_BYTES + 4096 + 320,
};

typedef struct HdSimSite HdSimSite;
/* Takes the bits of an instruction's operands, extended with zeros, and gives its result's. */
typedef uint64_t HdSimService(const HdSimSite *site, const uint64_t *operands);

/* An instruction that calls a service. */
struct HdSimSite {
    HdSimulation *simulation;
    HdLoc loc;
    const char *name;
    unsigned operation; /* which the service defines */
    unsigned alignment;
    HdSimSpace space;
    const void *detail; /* likewise */
};

typedef struct HdSimThread {
    HdFiber fiber;
    struct HdSimWarp *warp;
    char *stack;
    unsigned lane;
    /* The meeting that it waits at, what it brought, and what it takes away. */
    const HdSimSite *meeting;
    const uint64_t *operands;
    uint64_t result;
    /* A run of polls that saw nothing change. */
    struct {
        uint64_t address, value, progress, count;
    } polls;
} HdSimThread;

typedef struct HdSimWarp {
    struct HdSimBlock *block;
    unsigned index;          /* in the block */
    uint32_t live, runnable; /* lanes */
    uint64_t barrier_time;
    HdSimThread threads[HD_WARP_WIDTH];
} HdSimWarp;

/* A place for a resident block. */
typedef struct HdSimBlock {
    HdSimulation *simulation;
    HdSimWarp *warps;
    unsigned index;         /* in the grid */
    unsigned live, waiting; /* threads; the latter at a barrier of the block */
    uint64_t barrier_time, acquire_time;
    char *shared; /* its shared memory, while the window holds another block's */
} HdSimBlock;

typedef struct HdSimRange {
    uint64_t start, size;
} HdSimRange;

typedef struct HdSimLaunch {
    HdArena arena;
    void (*entry)(const void *arguments, void *workspace);
    const void *arguments;
    char *workspace;
    HdSimRange guarded; /* the workspace and a margin round it */
    uint64_t workspace_bytes;

    unsigned block_count, block_warps;
    unsigned *order, started; /* of blocks */
    HdSimBlock *blocks;
    HdSimWarp *warps;
    unsigned warp_count;     /* that are resident */
    uint64_t *release_times; /* by block */

    HdFiber host;
    HdSimThread *thread;      /* that runs */
    HdSimBlock *window_owner; /* whose shared memory is in the window */
    uint64_t start_time;
    uint64_t progress;               /* counts what may end a spin loop */
    uint64_t thread_turn, warp_turn; /* what is left of them, in steps and in threads' turns */
    const char *fault;
} HdSimLaunch;

struct HdSimulation {
    HdArena arena;
    HdSimulationOptions options;
    uint64_t random;
    uint64_t time; /* in steps */
    char *stacks;
    size_t stack_bytes;
    /* As on a GPU, every block sees its own shared memory at the same addresses. */
    char *window;
    uint64_t window_bytes;
    HD_LIST(HdSimRange) shared_variables;
    struct HdSimWrite *writes;
    HdSimLaunch launch;
};

static inline char *hd_sim_pointer(uint64_t bits)
{
    return (char *)(uintptr_t)bits; // NOLINT(performance-no-int-to-ptr)
}

/* ---- scheduler.c ---- */

uint64_t hd_sim_random(HdSimulation *simulation);
/* Ends the launch, blaming the thread that runs. */
HD_PRINTF(2, 3) _Noreturn void hd_sim_fail(const HdSimSite *site, const char *format, ...);
/* "file:line:column", for a message. */
const char *hd_sim_place(const HdSimSite *site);
/* Ends the thread's turn, and returns when it is runnable and has another. */
void hd_sim_switch(const HdSimSite *site);

/* (entry, arguments) -> the address of the result, or 0. `detail` is an HdKernelInfo. */
HdSimService hd_sim_launch;
/* Counts a step, which may end the thread's turn. */
HdSimService hd_sim_step;
/* Ends the turn of the thread and of its warp. */
HdSimService hd_sim_yield;
/* Fails, with the site's name as the reason, unless the operand is 0. */
HdSimService hd_sim_trap;
typedef enum HdSimRegister {
    HD_REGISTER_ZERO,
    HD_REGISTER_ONE,
    HD_REGISTER_WARP_SIZE,
    HD_REGISTER_LANE,
    HD_REGISTER_WARP,
    HD_REGISTER_THREAD,
    HD_REGISTER_THREADS,
    HD_REGISTER_BLOCK,
    HD_REGISTER_BLOCKS,
    HD_REGISTER_LANES_EQ,
    HD_REGISTER_LANES_LT,
    HD_REGISTER_LANES_LE,
    HD_REGISTER_LANES_GT,
    HD_REGISTER_LANES_GE,
    HD_REGISTER_CLOCK,
} HdSimRegister;
HdSimService hd_sim_read_register;

/* ---- meetings.c ---- */

typedef enum HdSimMeeting {
    HD_MEET_WARP_BARRIER,
    HD_MEET_BLOCK_BARRIER,
    HD_MEET_ALL,
    HD_MEET_ANY,
    HD_MEET_UNANIMOUS,
    HD_MEET_BALLOT,
    HD_MEET_INDEX,
    HD_MEET_UP,
    HD_MEET_DOWN,
    HD_MEET_BUTTERFLY,
    HD_MEET_MATCH,
    /* These have the mask last. */
    HD_MEET_ADD,
    HD_MEET_MIN,
    HD_MEET_MAX,
    HD_MEET_UNSIGNED_MIN,
    HD_MEET_UNSIGNED_MAX,
    HD_MEET_AND,
    HD_MEET_OR,
    HD_MEET_XOR,
} HdSimMeeting;
HdSimService hd_sim_meet;
/* Completes the meetings that waited only for a thread that has now ended. */
void hd_sim_leave_meetings(HdSimThread *thread);

/* ---- memory.c ---- */

enum {
    HD_SIM_READS = 1,
    HD_SIM_WRITES = 2,
    HD_SIM_ATOMIC = 4,
    HD_SIM_VOLATILE = 8,
    HD_SIM_POLLS = 16, /* a spin loop may consist of it */
    HD_SIM_ACQUIRES = 32,
    HD_SIM_RELEASES = 64,
    HD_SIM_JOINED = 128, /* to the access before it, with no switch between the two */
};
/* (address, size), just before the access. */
HdSimService hd_sim_access;
HdSimService hd_sim_fence;
/* (bytes) that the thread is about to take from its stack. */
HdSimService hd_sim_grow_stack;
/* (address) -> whether it is in the space that `operation` is. */
HdSimService hd_sim_is_in_space;
void hd_sim_create_memory(HdSimulation *simulation);
/* Returns the address of a new variable in the window, or 0 if it does not fit. */
uint64_t hd_sim_add_shared(HdSimulation *simulation, uint64_t size, unsigned alignment);

/* ---- print.c ---- */

HdSimService hd_sim_vprintf;
HdSimService hd_sim_assert_fail;

#endif
