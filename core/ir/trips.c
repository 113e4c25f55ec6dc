#include "ir/trips.h"

#include "ir/edit.h"
#include "ir/gang.h"
#include "ir/gep.h"

enum { LONGEST_CHAIN = 8 };

typedef struct Counter {
    LLVMValueRef phi, next;
    int64_t start, step;
} Counter;

static bool read_small(LLVMValueRef value, int64_t *number)
{
    if (!LLVMIsAConstantInt(value) || LLVMGetIntTypeWidth(LLVMTypeOf(value)) > 64)
        return false;
    *number = LLVMConstIntGetSExtValue(value);
    return *number == (int32_t)*number;
}

static bool read_counter(const HdCfg *cfg, const HdLoop *loop, LLVMValueRef phi, Counter *counter)
{
    *counter = (Counter){.phi = phi, .next = hd_loop_increment(cfg, loop, phi)};
    return counter->next && read_small(LLVMGetOperand(counter->next, 1), &counter->step) &&
           counter->step &&
           read_small(LLVMGetIncomingValue(phi, LLVMGetIncomingValue(phi, 0) == counter->next),
                      &counter->start);
}

static int64_t trips_by_test(const HdCfg *cfg, const HdLoop *loop, const HdBlock *block)
{
    LLVMValueRef branch = LLVMGetBasicBlockTerminator(block->ref);
    int64_t end;
    if (!hd_ir_is_conditional(branch) || !LLVMIsAICmpInst(LLVMGetCondition(branch)) ||
        !read_small(LLVMGetOperand(LLVMGetCondition(branch), 1), &end) ||
        (hd_loop_contains(loop, hd_cfg_block(cfg, LLVMGetSuccessor(branch, 0))) &&
         hd_loop_contains(loop, hd_cfg_block(cfg, LLVMGetSuccessor(branch, 1)))))
        return 0;
    LLVMValueRef tested = LLVMGetOperand(LLVMGetCondition(branch), 0);
    HD_EACH_PHI (phi, loop->header->ref) {
        Counter counter;
        if (!read_counter(cfg, loop, phi, &counter) || (tested != phi && tested != counter.next))
            continue;
        bool tests_after = tested == phi && LLVMGetInstructionParent(counter.next) == block->ref;
        return HD_MAX((end - counter.start) / counter.step + tests_after, 0);
    }
    return 0;
}

int64_t hd_loop_trips(const HdCfg *cfg, const HdLoop *loop)
{
    const HdBlocks *sources = &loop->header->predecessors;
    if (sources->count != 2)
        return 0;
    const HdBlock *latch = sources->items[hd_loop_contains(loop, sources->items[1])];
    int64_t trips = trips_by_test(cfg, loop, latch);
    return trips ? trips : trips_by_test(cfg, loop, loop->header);
}

/* The address of an access that is sure to touch memory. A function is never called without a lane,
 * so its own mask will do. */
static LLVMValueRef sure_address(LLVMValueRef instruction, LLVMValueRef function)
{
    if (LLVMIsALoadInst(instruction) || LLVMIsAStoreInst(instruction))
        return LLVMGetOperand(instruction, LLVMIsAStoreInst(instruction) != NULL);
    HdAccess access;
    return hd_access_read(instruction, &access) && access.form == HD_ACCESS_CONTIGUOUS &&
                   access.mask == hd_gang_mask_parameter(function)
               ? access.address
               : NULL;
}

/* How many values of the counter keep an address inside a local; 0 if it is no such address. */
static int64_t count_places(const HdSimpleLoop *loop, LLVMTargetDataRef layout,
                            const Counter *counter, LLVMValueRef address)
{
    int64_t stride = 0;
    for (unsigned i = 0; i < LONGEST_CHAIN && LLVMIsAGetElementPtrInst(address); i++) {
        for (HdGepStep step = {.gep = address}; hd_ir_next_gep_step(layout, &step);) {
            LLVMValueRef index = step.index;
            if (!index || !hd_loop_defines(loop, index))
                continue;
            if (LLVMIsAZExtInst(index) || LLVMIsASExtInst(index))
                index = LLVMGetOperand(index, 0);
            if (index != counter->phi || step.is_scalable || step.bytes > INT32_MAX)
                return 0;
            stride += step.bytes;
        }
        address = LLVMGetOperand(address, 0);
    }
    if (stride <= 0 || !LLVMIsAAllocaInst(address) || hd_loop_defines(loop, address) ||
        LLVMGetOperand(address, 0) != hd_ir_int(LLVMTypeOf(LLVMGetOperand(address, 0)), 1))
        return 0;
    int64_t size = (int64_t)LLVMABISizeOfType(layout, LLVMGetAllocatedType(address));
    return size / stride + (size % stride != 0);
}

/* A call, such as an assertion, may end the program before an access that is out of bounds. */
static bool may_not_return(LLVMValueRef instruction)
{
    return LLVMIsACallInst(instruction) && hd_ir_has_effects(instruction) &&
           (!LLVMIsAIntrinsicInst(instruction) || hd_ir_calls_intrinsic(instruction, "llvm.trap"));
}

HdTripBound hd_loop_bound(HdArena *arena, const HdCfg *cfg, const HdLoop *loop, int64_t largest)
{
    HdTripBound bound = {0};
    HdSimpleLoop simple;
    if (!hd_loop_read(arena, cfg, loop, largest, &simple) || simple.last != simple.latch ||
        !LLVMIsABranchInst(LLVMGetBasicBlockTerminator(simple.latch)))
        return bound;
    LLVMValueRef function = LLVMGetBasicBlockParent(simple.header);
    LLVMTargetDataRef layout = LLVMGetModuleDataLayout(LLVMGetGlobalParent(function));
    HD_EACH_PHI (phi, simple.header) {
        Counter counter;
        if (!read_counter(cfg, loop, phi, &counter) || counter.step != 1)
            continue;
        HD_EACH (i, simple.blocks) {
            LLVMBasicBlockRef block = simple.blocks.items[i];
            bool always_runs =
                hd_block_dominates(hd_cfg_block(cfg, block), hd_cfg_block(cfg, simple.latch));
            HD_EACH_INSTRUCTION (instruction, block) {
                if (may_not_return(instruction))
                    return (HdTripBound){0};
                LLVMValueRef address = always_runs ? sure_address(instruction, function) : NULL;
                int64_t trips = address ? count_places(&simple, layout, &counter, address) : 0;
                /* A narrower counter could wrap round inside the array. */
                if (trips && trips <= INT8_MAX && LLVMGetIntTypeWidth(LLVMTypeOf(phi)) >= 8 &&
                    (!bound.trips || trips < bound.trips))
                    bound = (HdTripBound){trips, phi, counter.start + trips - 1};
            }
        }
    }
    return bound;
}
