/* Follows a value back to the counters of its loop, and sums their steps. */
#include "ir/loop_step.h"

#include "ir/edit.h"
#include "ir/gep.h"
#include "ir/range.h"

enum { MOST_VISITS = 64 };

/* How an integer is read by what extends it. */
typedef enum Reading { WRAPPING, SIGNED, UNSIGNED } Reading;

typedef struct Walk {
    const HdStepQuery *query;
    int visits_left; /* bounds the recursion */
    uint64_t step;
} Walk;

static bool cannot_wrap(const Walk *walk, LLVMValueRef value, Reading reading)
{
    if (walk->query->overlooks_wrapping)
        return true;
    if (LLVMGetInstructionOpcode(value) == LLVMOr)
        return LLVMGetIsDisjoint(value);
    return reading == WRAPPING || (reading == SIGNED ? LLVMGetNSW(value) : LLVMGetNUW(value));
}

static bool read_factor(const Walk *walk, LLVMValueRef value, Reading reading, int64_t *number)
{
    return hd_ir_read_int(value, number) &&
           (reading != UNSIGNED || *number >= 0 || walk->query->overlooks_wrapping);
}

static bool covers_next_trip(const Walk *walk, LLVMValueRef mask)
{
    const HdStepQuery *query = walk->query;
    return query->sets && hd_ir_is_mask(mask) &&
           hd_lanes_within(query->going_on, hd_lanes_of(query->sets, mask));
}

/* A counter that is read after the loop moves only in the lanes that go on. */
static bool add_counter(Walk *walk, LLVMValueRef phi, uint64_t factor, Reading reading)
{
    if (LLVMGetInstructionParent(phi) != walk->query->loop->header)
        return false;
    LLVMValueRef next = hd_ir_incoming(phi, walk->query->loop->latch);
    if (LLVMIsASelectInst(next) && covers_next_trip(walk, LLVMGetOperand(next, 0)))
        next = LLVMGetOperand(next, 1);
    bool is_pointer = LLVMIsAGetElementPtrInst(next);
    if ((!is_pointer &&
         (LLVMGetInstructionOpcode(next) != LLVMAdd || !cannot_wrap(walk, next, reading))) ||
        LLVMGetNumOperands(next) != 2 || LLVMGetOperand(next, 0) != phi)
        return false;
    LLVMValueRef by = LLVMGetOperand(next, 1);
    int64_t step = 1;
    if (LLVMIsAZExtInst(by) ? !covers_next_trip(walk, LLVMGetOperand(by, 0))
                            : !read_factor(walk, by, reading, &step))
        return false;
    HdGepStep unit = {.gep = next, .bytes = 1};
    if (is_pointer)
        hd_ir_next_gep_step(walk->query->layout, &unit);
    walk->step += factor * (uint64_t)step * (uint64_t)unit.bytes;
    return true;
}

/* Adds what a trip adds to a value in the lanes that go on, if that is exactly a constant. */
static bool add_step(Walk *walk, LLVMValueRef value, uint64_t factor, Reading reading)
{
    if (!hd_loop_defines(walk->query->loop, value))
        return true;
    if (walk->visits_left-- <= 0 || !LLVMGetNumOperands(value))
        return false;
    LLVMOpcode opcode = LLVMGetInstructionOpcode(value);
    LLVMValueRef first = LLVMGetOperand(value, 0);
    int64_t number;
    switch (opcode) {
    case LLVMPHI:
        return add_counter(walk, value, factor, reading);
    case LLVMGetElementPtr:
        for (HdGepStep step = {.gep = value}; hd_ir_next_gep_step(walk->query->layout, &step);)
            if (step.index &&
                !add_step(walk, step.index, factor * (uint64_t)step.bytes,
                          hd_range_bits(LLVMTypeOf(step.index)) == 64 ? WRAPPING : SIGNED))
                return false;
        return add_step(walk, first, factor, WRAPPING);
    case LLVMAdd:
    case LLVMOr:
    case LLVMSub:
        return cannot_wrap(walk, value, reading) && add_step(walk, first, factor, reading) &&
               add_step(walk, LLVMGetOperand(value, 1), opcode == LLVMSub ? -factor : factor,
                        reading);
    case LLVMMul:
    case LLVMShl:
        return cannot_wrap(walk, value, reading) &&
               read_factor(walk, LLVMGetOperand(value, 1), reading, &number) &&
               add_step(walk, first,
                        opcode == LLVMMul ? factor * (uint64_t)number : factor << (number & 63),
                        reading);
    case LLVMShuffleVector:
        return hd_ir_splat_source(value) &&
               add_step(walk, hd_ir_splat_source(value), factor, reading);
    case LLVMSExt:
        return (reading != UNSIGNED || walk->query->overlooks_wrapping) &&
               add_step(walk, first, factor, SIGNED);
    case LLVMZExt:
        return add_step(walk, first, factor, LLVMGetNNeg(value) ? SIGNED : UNSIGNED);
    case LLVMTrunc:
        return cannot_wrap(walk, value, reading) && add_step(walk, first, factor, reading);
    default:
        return false;
    }
}

uint64_t hd_loop_step(const HdStepQuery *query, LLVMValueRef value)
{
    Walk walk = {.query = query, .visits_left = MOST_VISITS};
    return add_step(&walk, value, 1, WRAPPING) ? walk.step : 0;
}
