/* Sweeps the function in reverse postorder. A loop's phi starts with the range that enters the loop
 * and is widened until it holds what comes round the loop too. */
#include "ir/range.h"

#include "ir/edit.h"
#include "ir/gang.h"
#include "ir/real_range.h"

/* The last sweep assumes nothing about phis, so that time stays linear. */
enum { MAX_SWEEPS = 6 };

__extension__ typedef __int128 Wide;

typedef struct Interval {
    Wide least, most;
} Interval;

struct HdRanges {
    HdArena *arena;
    const HdCfg *cfg;
    const HdMap *wanted;
    HdMap known;   /* value -> HdRange */
    HdMap widened; /* phi -> an HdRange that it has to include */
};

unsigned hd_range_bits(LLVMTypeRef type)
{
    LLVMTypeRef scalar = hd_ir_scalar_type(type);
    if (LLVMGetTypeKind(scalar) != LLVMIntegerTypeKind || LLVMGetIntTypeWidth(scalar) > 64)
        return 0;
    return LLVMGetIntTypeWidth(scalar);
}

int64_t hd_sign_extend(uint64_t value, unsigned bits)
{
    return bits ? (int64_t)(value << (64 - bits)) >> (64 - bits) : 0;
}

static unsigned bits_of(LLVMValueRef value)
{
    return hd_range_bits(LLVMTypeOf(value));
}

static Interval limits(unsigned bits, bool is_signed)
{
    Wide count = (Wide)1 << bits;
    return is_signed ? (Interval){-count / 2, count / 2 - 1} : (Interval){0, count - 1};
}

static bool is_inside(Interval inner, Interval outer)
{
    return inner.least >= outer.least && inner.most <= outer.most;
}

/* Gives up on the bounds if they do not fit. */
static HdRange make_range(Interval interval, unsigned zeros, unsigned bits)
{
    if (interval.least > interval.most || !is_inside(interval, limits(bits, true)))
        interval = limits(bits, true);
    zeros = HD_MIN(zeros, bits);
    Wide low_bits = ((Wide)1 << zeros) - 1;
    Wide most = interval.most & ~low_bits;
    Wide least = (interval.least + low_bits) & ~low_bits;
    /* They cross only if every lane is poison. */
    return least <= most ? (HdRange){(int64_t)least, (int64_t)most, zeros} : (HdRange){0, 0, zeros};
}

static HdRange any_value(unsigned bits)
{
    return make_range(limits(bits, true), 0, bits);
}

static HdRange join(HdRange a, HdRange b)
{
    return (HdRange){HD_MIN(a.least, b.least), HD_MAX(a.most, b.most), HD_MIN(a.zeros, b.zeros)};
}

static const HdRange no_value = {INT64_MAX, INT64_MIN, 64};

static HdRange constant_range(LLVMValueRef constant)
{
    unsigned bits = bits_of(constant);
    unsigned lanes = hd_ir_distinct_lanes(constant);
    HdRange range = no_value;
    for (unsigned lane = 0; lane < HD_MAX(lanes, 1); lane++) {
        LLVMValueRef element = lanes ? LLVMGetAggregateElement(constant, lane) : constant;
        if (element && LLVMIsUndef(element))
            continue;
        if (!LLVMIsAConstantInt(element))
            return any_value(bits);
        int64_t value = LLVMConstIntGetSExtValue(element);
        range =
            join(range, (HdRange){value, value, value ? (unsigned)__builtin_ctzll(value) : bits});
    }
    return range.least <= range.most ? range : (HdRange){0, 0, bits};
}

HdRange hd_range(const HdRanges *ranges, LLVMValueRef value)
{
    const HdRange *known = hd_map_get(&ranges->known, value);
    if (known)
        return *known;
    return LLVMIsConstant(value) ? constant_range(value) : any_value(bits_of(value));
}

static HdRange operand_range(const HdRanges *ranges, LLVMValueRef instruction, unsigned index)
{
    return hd_range(ranges, LLVMGetOperand(instruction, index));
}

static Interval operand_interval(const HdRanges *ranges, LLVMValueRef instruction, unsigned index,
                                 bool is_signed)
{
    HdRange range = operand_range(ranges, instruction, index);
    if (is_signed || range.least >= 0)
        return (Interval){range.least, range.most};
    Interval all = limits(bits_of(LLVMGetOperand(instruction, index)), false);
    return range.most < 0 ? (Interval){range.least + all.most + 1, range.most + all.most + 1} : all;
}

static Interval product(Interval a, Interval b)
{
    Wide corners[] = {a.least * b.least, a.least * b.most, a.most * b.least, a.most * b.most};
    Interval result = {corners[0], corners[0]};
    for (size_t i = 1; i < HD_COUNT(corners); i++)
        result = (Interval){HD_MIN(result.least, corners[i]), HD_MAX(result.most, corners[i])};
    return result;
}

/* A shift by the width or more gives poison. */
static Interval shift_amount(const HdRanges *ranges, LLVMValueRef shift)
{
    Interval amount = operand_interval(ranges, shift, 1, false);
    Interval valid = {0, (bits_of(shift) - 1) % 64};
    return amount.least <= amount.most && is_inside(amount, valid) ? amount : valid;
}

/* What an add, sub, mul, shl or trunc would give if it had enough bits. */
static Interval true_result(const HdRanges *ranges, LLVMValueRef instruction, bool is_signed)
{
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    Interval a = operand_interval(ranges, instruction, 0, is_signed);
    if (opcode == LLVMTrunc)
        return a;
    if (opcode == LLVMShl) {
        Interval amount = shift_amount(ranges, instruction);
        return product(a, (Interval){(Wide)1 << amount.least, (Wide)1 << amount.most});
    }
    Interval b = operand_interval(ranges, instruction, 1, is_signed);
    if (opcode == LLVMMul)
        return product(a, b);
    return opcode == LLVMAdd ? (Interval){a.least + b.least, a.most + b.most}
                             : (Interval){a.least - b.most, a.most - b.least};
}

bool hd_range_never_wraps(const HdRanges *ranges, LLVMValueRef instruction, bool is_signed)
{
    return (is_signed ? LLVMGetNSW(instruction) : LLVMGetNUW(instruction)) ||
           is_inside(true_result(ranges, instruction, is_signed),
                     limits(bits_of(instruction), is_signed));
}

static HdRange arithmetic_range(const HdRanges *ranges, LLVMValueRef instruction)
{
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    unsigned bits = bits_of(instruction);
    unsigned zeros = operand_range(ranges, instruction, 0).zeros;
    if (opcode == LLVMShl) {
        zeros += (unsigned)shift_amount(ranges, instruction).least;
    } else if (opcode != LLVMTrunc) {
        unsigned other = operand_range(ranges, instruction, 1).zeros;
        zeros = opcode == LLVMMul ? zeros + other : HD_MIN(zeros, other);
    }
    Interval result = true_result(ranges, instruction, true);
    if (LLVMGetNSW(instruction)) {
        Interval all = limits(bits, true);
        result = (Interval){HD_MAX(result.least, all.least), HD_MIN(result.most, all.most)};
    }
    return make_range(result, zeros, bits);
}

static HdRange bitwise_range(const HdRanges *ranges, LLVMValueRef instruction)
{
    unsigned bits = bits_of(instruction);
    Interval a = operand_interval(ranges, instruction, 0, false);
    Interval b = operand_interval(ranges, instruction, 1, false);
    unsigned a_zeros = operand_range(ranges, instruction, 0).zeros;
    unsigned b_zeros = operand_range(ranges, instruction, 1).zeros;
    if (LLVMGetInstructionOpcode(instruction) == LLVMAnd)
        return make_range((Interval){0, HD_MIN(a.most, b.most)}, HD_MAX(a_zeros, b_zeros), bits);
    uint64_t either = (uint64_t)(a.most | b.most);
    Wide filled = UINT64_MAX >> __builtin_clzll(either | 1);
    return make_range((Interval){0, HD_MIN(filled, a.most + b.most)}, HD_MIN(a_zeros, b_zeros),
                      bits);
}

static Interval shifted_right(const HdRanges *ranges, LLVMValueRef shift, bool is_signed)
{
    Interval a = operand_interval(ranges, shift, 0, is_signed);
    Interval amount = shift_amount(ranges, shift);
    return (Interval){a.least >> (a.least < 0 ? amount.least : amount.most),
                      a.most >> (a.most < 0 ? amount.most : amount.least)};
}

static Interval quotient(const HdRanges *ranges, LLVMValueRef division, bool is_signed)
{
    Interval a = operand_interval(ranges, division, 0, is_signed);
    Interval b = operand_interval(ranges, division, 1, is_signed);
    if (b.least < 0)
        return limits(bits_of(division), true);
    Wide smallest = HD_MAX(b.least, 1);
    Wide largest = HD_MAX(b.most, 1);
    return (Interval){a.least / (a.least < 0 ? smallest : largest),
                      a.most / (a.most < 0 ? largest : smallest)};
}

static Interval left_over(const HdRanges *ranges, LLVMValueRef division, bool is_signed)
{
    Interval a = operand_interval(ranges, division, 0, is_signed);
    Interval b = operand_interval(ranges, division, 1, is_signed);
    Wide most = HD_MAX(-b.least, b.most) - 1;
    return (Interval){a.least < 0 ? HD_MAX(a.least, -most) : 0,
                      a.most > 0 ? HD_MIN(a.most, most) : 0};
}

static HdRange call_range(const HdRanges *ranges, LLVMValueRef call)
{
    unsigned bits = bits_of(call);
    HdGangOp op = hd_gang_op(call);
    if (op == HD_GANG_SHUFFLE)
        return operand_range(ranges, call, 0);
    if (op == HD_GANG_FOREACH_NEXT)
        return make_range(
            (Interval){operand_range(ranges, call, 0).least, operand_range(ranges, call, 1).most},
            0, bits);
    if (hd_ir_calls_intrinsic(call, "llvm.abs")) {
        Interval a = operand_interval(ranges, call, 0, true);
        return make_range((Interval){0, HD_MAX(-a.least, a.most)}, 0, bits);
    }
    if (hd_ir_calls_intrinsic(call, "llvm.usub.sat"))
        return make_range((Interval){0, operand_interval(ranges, call, 0, false).most}, 0, bits);

    bool is_signed =
        hd_ir_calls_intrinsic(call, "llvm.smin") || hd_ir_calls_intrinsic(call, "llvm.smax");
    bool is_min =
        hd_ir_calls_intrinsic(call, "llvm.smin") || hd_ir_calls_intrinsic(call, "llvm.umin");
    if (!is_signed && !is_min && !hd_ir_calls_intrinsic(call, "llvm.umax"))
        return any_value(bits);
    Interval a = operand_interval(ranges, call, 0, is_signed);
    Interval b = operand_interval(ranges, call, 1, is_signed);
    return make_range(is_min ? (Interval){HD_MIN(a.least, b.least), HD_MIN(a.most, b.most)}
                             : (Interval){HD_MAX(a.least, b.least), HD_MAX(a.most, b.most)},
                      join(operand_range(ranges, call, 0), operand_range(ranges, call, 1)).zeros,
                      bits);
}

/* For an instruction whose every lane comes from one of two operands. */
static HdRange either_operand(const HdRanges *ranges, LLVMValueRef instruction, unsigned first)
{
    HdRange a = operand_range(ranges, instruction, first);
    HdRange b = operand_range(ranges, instruction, first + 1);
    if (LLVMIsUndef(LLVMGetOperand(instruction, first)))
        return b;
    return LLVMIsUndef(LLVMGetOperand(instruction, first + 1)) ? a : join(a, b);
}

static HdRange instruction_range(const HdRanges *ranges, LLVMValueRef instruction)
{
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    unsigned bits = bits_of(instruction);
    switch (opcode) {
    case LLVMTrunc:
        if (!bits_of(LLVMGetOperand(instruction, 0)))
            return any_value(bits);
        return arithmetic_range(ranges, instruction);
    case LLVMAdd:
    case LLVMSub:
    case LLVMMul:
    case LLVMShl:
        return arithmetic_range(ranges, instruction);
    case LLVMAnd:
    case LLVMOr:
    case LLVMXor:
        return bitwise_range(ranges, instruction);
    case LLVMAShr:
    case LLVMLShr:
        return make_range(shifted_right(ranges, instruction, opcode == LLVMAShr), 0, bits);
    case LLVMSDiv:
    case LLVMUDiv:
        return make_range(quotient(ranges, instruction, opcode == LLVMSDiv), 0, bits);
    case LLVMSRem:
    case LLVMURem:
        return make_range(left_over(ranges, instruction, opcode == LLVMSRem), 0, bits);
    case LLVMSExt:
    case LLVMZExt: {
        bool is_signed = opcode == LLVMSExt || LLVMGetNNeg(instruction);
        Interval interval = operand_interval(ranges, instruction, 0, is_signed);
        if (opcode == LLVMZExt)
            interval.least = HD_MAX(interval.least, 0);
        return make_range(interval, operand_range(ranges, instruction, 0).zeros, bits);
    }
    case LLVMFPToSI:
    case LLVMFPToUI: {
        HdRange range;
        if (!hd_truncated_range(ranges, LLVMGetOperand(instruction, 0), &range))
            return any_value(bits);
        return make_range((Interval){range.least, range.most}, 0, bits);
    }
    case LLVMFreeze:
    case LLVMExtractElement:
        return operand_range(ranges, instruction, 0);
    case LLVMInsertElement:
    case LLVMShuffleVector:
        return either_operand(ranges, instruction, 0);
    case LLVMSelect:
        return either_operand(ranges, instruction, 1);
    case LLVMCall:
        return call_range(ranges, instruction);
    default:
        return any_value(bits);
    }
}

/* What enters a phi along edges that go forward, or else along those that go back. */
static HdRange incoming_range(const HdRanges *ranges, const HdBlock *block, LLVMValueRef phi,
                              bool goes_back)
{
    HdRange range = no_value;
    for (unsigned i = 0; i < LLVMCountIncoming(phi); i++) {
        const HdBlock *from = hd_cfg_block(ranges->cfg, LLVMGetIncomingBlock(phi, i));
        if (from && (from->index >= block->index) == goes_back)
            range = join(range, hd_range(ranges, LLVMGetIncomingValue(phi, i)));
    }
    return range;
}

static HdRange phi_range(const HdRanges *ranges, const HdBlock *block, LLVMValueRef phi,
                         bool is_last_sweep)
{
    if (is_last_sweep)
        return any_value(bits_of(phi));
    HdRange range = incoming_range(ranges, block, phi, false);
    const HdRange *widened = hd_map_get(&ranges->widened, phi);
    if (widened)
        range = join(range, *widened);
    return make_range((Interval){range.least, range.most}, range.zeros, bits_of(phi));
}

static void store(HdArena *arena, HdMap *map, LLVMValueRef value, HdRange range)
{
    HdRange *slot = hd_map_get(map, value);
    if (slot)
        *slot = range;
    else
        hd_map_put(arena, map, value, hd_arena_copy(arena, &range, sizeof range));
}

static bool is_wanted(const HdRanges *ranges, LLVMValueRef instruction)
{
    return (!ranges->wanted || hd_map_get(ranges->wanted, instruction)) && bits_of(instruction);
}

static void sweep(HdRanges *ranges, bool is_last)
{
    HD_EACH (i, ranges->cfg->blocks) {
        const HdBlock *block = ranges->cfg->blocks.items[i];
        HD_EACH_INSTRUCTION (instruction, block->ref)
            if (is_wanted(ranges, instruction))
                store(ranges->arena, &ranges->known, instruction,
                      LLVMIsAPHINode(instruction) ? phi_range(ranges, block, instruction, is_last)
                                                  : instruction_range(ranges, instruction));
    }
}

/* Whether a phi of a loop with one back edge counts up by one, from below a constant. */
static bool counts_up_to(const HdRanges *ranges, const HdBlock *block, LLVMValueRef phi,
                         LLVMValueRef next, LLVMValueRef end)
{
    return LLVMCountIncoming(phi) == 2 && LLVMIsAConstantInt(end) && LLVMIsAInstruction(next) &&
           LLVMGetInstructionOpcode(next) == LLVMAdd && LLVMGetOperand(next, 0) == phi &&
           LLVMGetOperand(next, 1) == hd_ir_int(LLVMTypeOf(phi), 1) &&
           incoming_range(ranges, block, phi, false).most < hd_range(ranges, end).least;
}

/* The most that the test on an edge lets through to a phi. */
static int64_t most_on_edge(const HdRanges *ranges, const HdBlock *block, LLVMValueRef phi,
                            unsigned edge)
{
    int64_t most = any_value(bits_of(phi)).most;
    LLVMValueRef branch = LLVMGetBasicBlockTerminator(LLVMGetIncomingBlock(phi, edge));
    if (!hd_ir_is_conditional(branch) || LLVMGetSuccessor(branch, 0) == LLVMGetSuccessor(branch, 1))
        return most;
    LLVMValueRef test = LLVMGetCondition(branch), next = LLVMGetIncomingValue(phi, edge);
    if (!LLVMIsAICmpInst(test) || LLVMGetOperand(test, 0) != next)
        return most;
    bool holds = LLVMGetSuccessor(branch, 0) == block->ref;
    LLVMIntPredicate predicate = LLVMGetICmpPredicate(test);
    HdRange end = hd_range(ranges, LLVMGetOperand(test, 1));
    bool is_below = predicate == (holds ? LLVMIntSLT : LLVMIntSGE) ||
                    (predicate == (holds ? LLVMIntULT : LLVMIntUGE) && end.least >= 0) ||
                    (predicate == (holds ? LLVMIntNE : LLVMIntEQ) &&
                     counts_up_to(ranges, block, phi, next, LLVMGetOperand(test, 1)));
    return is_below && end.most > INT64_MIN ? end.most - 1 : most;
}

static int64_t most_round_loop(const HdRanges *ranges, const HdBlock *block, LLVMValueRef phi)
{
    int64_t most = INT64_MIN;
    for (unsigned i = 0; i < LLVMCountIncoming(phi); i++) {
        const HdBlock *from = hd_cfg_block(ranges->cfg, LLVMGetIncomingBlock(phi, i));
        if (from && from->index >= block->index) {
            int64_t on_edge = most_on_edge(ranges, block, phi, i);
            most = HD_MAX(most, on_edge);
        }
    }
    return most;
}

/* Returns whether the phi's range was too small. */
static bool widen(HdRanges *ranges, const HdBlock *block, LLVMValueRef phi)
{
    HdRange range = hd_range(ranges, phi);
    HdRange again = incoming_range(ranges, block, phi, true);
    int64_t most = most_round_loop(ranges, block, phi);
    if (again.most > most) /* down to a value that it can have, as the phi's own range is */
        again.most = (int64_t)(most & -((Wide)1 << again.zeros));
    HdRange all = join(range, again);
    if (all.least == range.least && all.most == range.most && all.zeros == range.zeros)
        return false;
    HdRange limit = any_value(bits_of(phi));
    if (all.least < range.least)
        all.least = all.least >= 0 ? 0 : limit.least;
    if (all.most > range.most)
        all.most = most;
    store(ranges->arena, &ranges->widened, phi, all);
    return true;
}

HdRanges *hd_ranges_analyse(HdArena *arena, const HdCfg *cfg)
{
    return hd_ranges_analyse_some(arena, cfg, NULL);
}

HdRanges *hd_ranges_analyse_some(HdArena *arena, const HdCfg *cfg, const HdMap *wanted)
{
    HdRanges *ranges = hd_new(arena, HdRanges);
    *ranges = (HdRanges){.arena = arena, .cfg = cfg, .wanted = wanted};
    bool is_stale = true;
    for (unsigned count = 1; is_stale && count <= MAX_SWEEPS; count++) {
        sweep(ranges, count == MAX_SWEEPS);
        is_stale = false;
        HD_EACH (i, cfg->blocks)
            HD_EACH_PHI (phi, cfg->blocks.items[i]->ref)
                is_stale |= is_wanted(ranges, phi) && widen(ranges, cfg->blocks.items[i], phi);
    }
    return ranges;
}
