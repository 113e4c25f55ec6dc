/* What is known about addresses whose shapes have parts that only the run will tell. */
#include "ir/edit.h"
#include "ir/shape_parts.h"

/* Keeps periods small enough to multiply. */
enum { MOST_ZEROS = 12, LARGEST_FACTOR = 1 << 30 };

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

int64_t hd_shape_period_between(const HdShapes *shapes, const HdCfg *cfg, const HdShape *earlier,
                                const HdShape *later, size_t header)
{
    if (earlier->root != later->root || may_change(cfg, earlier->root, header))
        return 1;
    if (earlier->base != later->base || earlier->index || later->index)
        return despite_wrapping(
            despite_wrapping(hd_common_divisor(hd_shape_period(earlier), hd_shape_period(later)),
                             earlier),
            later);
    int64_t period = 0;
    for (size_t i = 0; earlier->base && i < earlier->base->count; i++) {
        HdTerm term = earlier->base->terms[i];
        if (may_change(cfg, term.atom, header))
            period = with_multiples(period, term.factor,
                                    zeros_of_change(shapes, cfg, term.atom, header));
    }
    return despite_wrapping(despite_wrapping(period, earlier), later);
}
