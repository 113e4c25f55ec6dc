/* Votes, shuffles, reductions and barriers, as the PTX ISA defines them. The last thread to arrive
 * works out every thread's result. Only a barrier orders memory. */
#include "sim/grid.h"

#define EACH_LANE(lane, mask)                                                                      \
    for (uint32_t lane##s_left = (mask), lane;                                                     \
         lane##s_left && (lane = __builtin_ctz(lane##s_left), true);                               \
         lane##s_left &= lane##s_left - 1)

static bool is_reduction(const HdSimThread *thread)
{
    return thread->meeting->operation >= HD_MEET_ADD;
}

static uint32_t members_of(const HdSimThread *thread)
{
    if (thread->meeting->operation == HD_MEET_BLOCK_BARRIER)
        return ~0U;
    return thread->operands[is_reduction(thread) ? 1 : 0];
}

static uint64_t value_of(const HdSimThread *thread)
{
    return thread->operands[is_reduction(thread) ? 0 : 1];
}

static unsigned source_lane(const HdSimThread *thread)
{
    const int field = HD_WARP_WIDTH - 1;
    int lane = thread->lane, offset = thread->operands[2] & field;
    int clamp = thread->operands[3] & field, segment = thread->operands[3] >> 8 & field;
    int bound = (lane & segment) | (clamp & ~segment), source;
    switch (thread->meeting->operation) {
    case HD_MEET_UP:
        return lane - offset >= bound ? lane - offset : lane;
    case HD_MEET_DOWN:
        source = lane + offset;
        break;
    case HD_MEET_BUTTERFLY:
        source = lane ^ offset;
        break;
    default:
        source = (lane & segment) | (offset & ~segment);
    }
    return source <= bound ? source : lane;
}

static uint32_t lanes_with(const HdSimWarp *warp, uint32_t present, uint64_t value)
{
    uint32_t lanes = 0;
    EACH_LANE(lane, present)
    lanes |= (uint32_t)(value_of(&warp->threads[lane]) == value) << lane;
    return lanes;
}

static uint32_t combine(HdSimMeeting operation, uint32_t a, uint32_t b)
{
    switch (operation) {
    case HD_MEET_ADD:
        return a + b;
    case HD_MEET_MIN:
        return HD_MIN((int32_t)a, (int32_t)b);
    case HD_MEET_MAX:
        return HD_MAX((int32_t)a, (int32_t)b);
    case HD_MEET_UNSIGNED_MIN:
        return HD_MIN(a, b);
    case HD_MEET_UNSIGNED_MAX:
        return HD_MAX(a, b);
    case HD_MEET_AND:
        return a & b;
    case HD_MEET_OR:
        return a | b;
    default:
        return a ^ b;
    }
}

/* The result of a vote or a reduction, which is the same for all. */
static uint32_t common_result(const HdSimWarp *warp, uint32_t present, HdSimMeeting operation)
{
    if (operation >= HD_MEET_ADD) {
        uint32_t total = value_of(&warp->threads[__builtin_ctz(present)]);
        EACH_LANE(lane, present & (present - 1))
        total = combine(operation, total, value_of(&warp->threads[lane]));
        return total;
    }
    uint32_t ayes = lanes_with(warp, present, true);
    switch (operation) {
    case HD_MEET_ALL:
        return ayes == present;
    case HD_MEET_ANY:
        return ayes != 0;
    case HD_MEET_UNANIMOUS:
        return ayes == present || !ayes;
    default:
        return ayes;
    }
}

static void hand_out_results(HdSimWarp *warp, uint32_t present, const HdSimSite *site)
{
    if (site->operation == HD_MEET_WARP_BARRIER) {
        warp->barrier_time = ++site->simulation->time;
    } else if (site->operation == HD_MEET_MATCH) {
        EACH_LANE(lane, present)
        warp->threads[lane].result = lanes_with(warp, present, value_of(&warp->threads[lane]));
    } else if (site->operation >= HD_MEET_INDEX && site->operation <= HD_MEET_BUTTERFLY) {
        EACH_LANE(lane, present)
        {
            unsigned source = source_lane(&warp->threads[lane]);
            warp->threads[lane].result = present >> source & 1 ? value_of(&warp->threads[source])
                                                               : hd_sim_random(site->simulation);
        }
    } else {
        uint32_t result = common_result(warp, present, site->operation);
        EACH_LANE(lane, present)
        warp->threads[lane].result = result;
    }
}

static void try_block_barrier(HdSimBlock *block, unsigned live)
{
    if (!live || block->waiting != live)
        return;
    HdSimulation *simulation = block->simulation;
    const HdSimThread *first = NULL;
    for (unsigned i = 0; i < simulation->launch.block_warps; i++) {
        HdSimWarp *warp = &block->warps[i];
        EACH_LANE(lane, warp->live)
        {
            const HdSimThread *thread = &warp->threads[lane];
            first = first ? first : thread;
            if (thread->operands[0] != first->operands[0])
                hd_sim_fail(thread->meeting,
                            "deadlock: a block waits at barriers %u and %u at once",
                            (unsigned)first->operands[0], (unsigned)thread->operands[0]);
        }
        warp->runnable = warp->live;
    }
    block->waiting = 0;
    block->barrier_time = ++simulation->time;
}

/* Does nothing until all whom a thread waits for are waiting too. */
static void try_meeting(HdSimThread *thread)
{
    HdSimWarp *warp = thread->warp;
    const HdSimSite *site = thread->meeting;
    uint32_t members = members_of(thread), present = members & warp->live;
    if (present & warp->runnable)
        return;
    EACH_LANE(lane, present)
    {
        const HdSimThread *other = &warp->threads[lane];
        if (members_of(other) != members)
            return; /* it may come here after a meeting of its own */
        if (other->meeting != site)
            hd_sim_fail(site,
                        "threads of a warp meet at different operations: '%s', and '%s' at %s",
                        site->name, other->meeting->name, hd_sim_place(other->meeting));
    }
    if (site->operation != HD_MEET_BLOCK_BARRIER) {
        hand_out_results(warp, present, site);
        warp->runnable |= present;
    }
}

uint64_t hd_sim_meet(const HdSimSite *site, const uint64_t *operands)
{
    HdSimThread *thread = site->simulation->launch.thread;
    HdSimBlock *block = thread->warp->block;
    thread->meeting = site;
    thread->operands = operands;
    if (!(members_of(thread) >> thread->lane & 1))
        hd_sim_fail(site, "the mask 0x%x of '%s' leaves out the thread itself", members_of(thread),
                    site->name);
    thread->warp->runnable &= ~(1U << thread->lane);
    try_meeting(thread);
    if (site->operation == HD_MEET_BLOCK_BARRIER) {
        block->waiting++;
        try_block_barrier(block, block->live);
    }
    hd_sim_switch(site);
    return thread->result;
}

void hd_sim_leave_meetings(HdSimThread *thread)
{
    HdSimWarp *warp = thread->warp;
    EACH_LANE(lane, warp->live & ~warp->runnable)
    if (!(warp->runnable >> lane & 1))
        try_meeting(&warp->threads[lane]);
    try_block_barrier(warp->block, warp->block->live - 1);
}
