/* What is known about addresses whose shapes have parts that only the run will tell. */
#include "ir/shape_parts.h"

/* Keeps periods small enough to multiply. */
enum { MOST_ZEROS = 12, LARGEST_COUNTER = 64, LARGEST_FACTOR = 1 << 30 };

int64_t hd_common_divisor(int64_t a, int64_t b)
{
    while (b) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a < 0 ? -a : a;
}

bool hd_spans_meet(int64_t distance, int64_t period, int64_t first_size, int64_t second_size)
{
    if (!period)
        return distance < first_size && distance > -second_size;
    int64_t ahead = (distance % period + period) % period;
    return ahead < first_size || period - ahead < second_size;
}

LLVMValueRef hd_shape_root(const HdShape *shape)
{
    return shape->root && shape->root->kind == HD_ATOM_VALUE ? shape->root->value : NULL;
}

bool hd_shape_holds_in_32_bits(const HdShape *shape)
{
    for (size_t i = 0; shape->assumptions && i < shape->assumptions->count; i++)
        if (shape->assumptions->bounds[i].span <= INT32_MAX)
            return false;
    return true;
}

static int64_t with_multiples(int64_t period, int64_t factor, unsigned zeros)
{
    if (factor / LARGEST_FACTOR)
        factor = factor % LARGEST_FACTOR ? factor & -factor : LARGEST_FACTOR;
    return hd_common_divisor(period, factor * (INT64_C(1) << HD_MIN(zeros, MOST_ZEROS)));
}

/* Where an index may have wrapped, addresses differ by large powers of two as well. */
static int64_t despite_wrapping(int64_t period, const HdShape *shape)
{
    return shape->assumptions ? period & -period : period;
}

int64_t hd_shape_period(const HdShape *shape)
{
    int64_t period = shape->index ? with_multiples(0, shape->scale, 0) : 0;
    for (size_t i = 0; shape->base && i < shape->base->count; i++)
        period =
            with_multiples(period, shape->base->terms[i].factor, shape->base->terms[i].atom->zeros);
    return despite_wrapping(period, shape);
}

int64_t hd_shape_lane_period(const HdShapes *shapes, const HdShape *shape, unsigned lanes)
{
    int64_t period = shape->index ? with_multiples(0, shape->scale, 0) : 0;
    LLVMValueRef index = shape->index;
    if (index && hd_range_bits(LLVMTypeOf(index))) {
        int64_t factor = INT64_C(1) << HD_MIN(hd_range(shapes->ranges, index).zeros, MOST_ZEROS);
        if (LLVMGetInstructionOpcode(index) == LLVMMul &&
            hd_range_never_wraps(shapes->ranges, index, !shape->index_is_unsigned)) {
            HdRange by = hd_range(shapes->ranges, LLVMGetOperand(index, 1));
            if (by.least == by.most && by.least > factor && by.least < LARGEST_FACTOR)
                factor = by.least;
        }
        period *= period <= LARGEST_FACTOR ? factor : 1;
    }
    for (unsigned lane = 1; shape->offsets && lane < lanes; lane++)
        period = with_multiples(period, shape->offsets[lane], 0);
    return despite_wrapping(period, shape);
}

static bool may_change(const HdCfg *cfg, const HdAtom *atom, size_t header)
{
    const HdBlock *block = hd_cfg_block_of(cfg, atom->value);
    return block && block->index >= header;
}

/* The low bits that a loop's counter keeps from one iteration to the next. */
static unsigned zeros_of_change(const HdShapes *shapes, const HdCfg *cfg, const HdAtom *atom,
                                size_t header)
{
    LLVMValueRef phi = atom->kind == HD_ATOM_VALUE ? LLVMIsAPHINode(atom->value) : NULL;
    if (!phi || hd_cfg_block_of(cfg, phi)->index != header)
        return atom->zeros;
    unsigned zeros = MOST_ZEROS;
    for (unsigned i = 0; i < LLVMCountIncoming(phi); i++) {
        LLVMValueRef next = LLVMGetIncomingValue(phi, i);
        if (hd_cfg_block(cfg, LLVMGetIncomingBlock(phi, i))->index < header)
            continue;
        if (LLVMGetInstructionOpcode(next) != LLVMAdd || LLVMGetOperand(next, 0) != phi ||
            !LLVMGetNSW(next) || atom->view == HD_UNSIGNED)
            return atom->zeros;
        zeros = HD_MIN(zeros, hd_range(shapes->ranges, LLVMGetOperand(next, 1)).zeros);
    }
    return HD_MAX(zeros, atom->zeros);
}

/* The atom's range at an access, which the test of a counted loop round it may narrow. */
static HdRange range_at(const HdShapes *shapes, const HdCfg *cfg, const HdAtom *atom,
                        LLVMValueRef access)
{
    HdRange range = {INT64_MIN, INT64_MAX, 0};
    if (atom->kind != HD_ATOM_VALUE)
        return range;
    HdRange known = hd_range(shapes->ranges, atom->value);
    if (known.least < 0 && atom->view == HD_UNSIGNED)
        return range;
    const HdBlock *block = hd_cfg_block_of(cfg, atom->value);
    LLVMValueRef branch = block ? LLVMGetBasicBlockTerminator(block->ref) : NULL;
    if (!hd_ir_is_conditional(branch))
        return known;
    LLVMValueRef test = LLVMIsAICmpInst(LLVMGetCondition(branch));
    const HdBlock *body = hd_cfg_block(cfg, LLVMGetSuccessor(branch, 0));
    if (test && LLVMGetICmpPredicate(test) == LLVMIntSLT && !hd_ir_lanes(LLVMTypeOf(atom->value)) &&
        LLVMGetOperand(test, 0) == atom->value && body->predecessors.count == 1 &&
        hd_block_dominates(body, hd_cfg_block_of(cfg, access))) {
        int64_t limit = hd_range(shapes->ranges, LLVMGetOperand(test, 1)).most;
        if (limit > known.least)
            known.most = HD_MIN(known.most, limit - 1);
    }
    return known;
}

static bool is_small(HdRange range)
{
    return range.least <= range.most && range.least >= -LARGEST_COUNTER &&
           range.most <= LARGEST_COUNTER;
}

/* Adds what one address has that the other may not, times `sign`. */
static void add_own_terms(const HdShapes *shapes, const HdCfg *cfg, HdGap *gap, HdShapeAt own,
                          HdShapeAt other, size_t header, int64_t sign)
{
    const HdSum *base = own.shape->base;
    if (own.shape->index)
        gap->period = with_multiples(gap->period, own.shape->scale, 0);
    for (size_t i = 0; base && i < base->count; i++) {
        HdTerm term = base->terms[i];
        bool is_shared = hd_sum_has_term(other.shape->base, term);
        if (is_shared && !may_change(cfg, term.atom, header))
            continue;
        HdRange range = range_at(shapes, cfg, term.atom, own.access);
        if (!is_small(range) || term.factor / LARGEST_FACTOR ||
            (is_shared && !is_small(range_at(shapes, cfg, term.atom, other.access)))) {
            unsigned zeros =
                is_shared ? zeros_of_change(shapes, cfg, term.atom, header) : term.atom->zeros;
            gap->period = with_multiples(gap->period, term.factor, zeros);
            continue;
        }
        gap->least += HD_MIN(sign * term.factor * range.least, sign * term.factor * range.most);
        gap->most += HD_MAX(sign * term.factor * range.least, sign * term.factor * range.most);
    }
}

HdGap hd_shape_gap(const HdShapes *shapes, const HdCfg *cfg, HdShapeAt earlier, HdShapeAt later,
                   size_t header)
{
    const HdShape *first = earlier.shape, *second = later.shape;
    if (first->root != second->root || may_change(cfg, first->root, header))
        return (HdGap){.period = 1};
    HdGap gap = {0};
    add_own_terms(shapes, cfg, &gap, earlier, later, header, -1);
    add_own_terms(shapes, cfg, &gap, later, earlier, header, 1);
    gap.period = despite_wrapping(despite_wrapping(gap.period, first), second);
    return gap;
}
