/* Arithmetic on lane shapes. It wraps at 64 bits, as addresses do. */
#include "ir/shape_parts.h"

static int64_t plus(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

static int64_t times(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a * (uint64_t)b);
}

static int64_t minus(int64_t a, int64_t b)
{
    return plus(a, times(b, -1));
}

static const void *intern(HdShapes *shapes, const void *part, size_t size)
{
    return hd_intern(shapes->arena, &shapes->parts, part, size);
}

static size_t term_count(const HdSum *sum)
{
    return sum ? sum->count : 0;
}

static unsigned sum_depth(const HdSum *sum)
{
    unsigned depth = 0;
    for (size_t i = 0; i < term_count(sum); i++)
        depth = HD_MAX(depth, sum->terms[i].atom->depth);
    return depth;
}

unsigned hd_shape_depth(const HdShape *shape)
{
    unsigned depth = sum_depth(shape->base);
    return shape->root ? HD_MAX(depth, shape->root->depth) : depth;
}

bool hd_sum_has_term(const HdSum *sum, HdTerm term)
{
    for (size_t i = 0; sum && i < sum->count; i++)
        if (sum->terms[i].atom == term.atom)
            return sum->terms[i].factor == term.factor;
    return false;
}

unsigned hd_sum_zeros(const HdSum *sum)
{
    unsigned zeros = 64;
    for (size_t i = 0; i < term_count(sum); i++)
        zeros = HD_MIN(zeros, sum->terms[i].atom->zeros + __builtin_ctzll(sum->terms[i].factor));
    return zeros;
}

HdAtom *hd_atom_new(HdShapes *shapes, HdAtom atom)
{
    unsigned left = sum_depth(atom.left);
    unsigned right = sum_depth(atom.right);
    atom.depth = 1 + HD_MAX(atom.depth, HD_MAX(left, right));
    atom.serial = shapes->atom_count++;
    return atom.depth <= HD_MAX_ATOM_DEPTH ? hd_arena_copy(shapes->arena, &atom, sizeof atom)
                                           : NULL;
}

static const HdSum *intern_sum(HdShapes *shapes, const HdSum *sum)
{
    size_t size = offsetof(HdSum, terms) + sum->count * sizeof(HdTerm);
    return sum->count ? intern(shapes, sum, size) : NULL;
}

const HdSum *hd_sum_of(HdShapes *shapes, HdAtom *atom)
{
    return intern_sum(shapes, &(HdSum){1, {{atom, 1}}});
}

/* *sum += factor * other. Fails if that has too many terms. */
static bool add_multiple(HdShapes *shapes, const HdSum **sum, const HdSum *other, int64_t factor)
{
    if (!other || !factor)
        return true;
    const HdSum *own = *sum;
    HdSum result = {0};
    for (size_t a = 0, b = 0; a < term_count(own) || b < other->count;) {
        size_t own_serial = a < term_count(own) ? own->terms[a].atom->serial : SIZE_MAX;
        size_t other_serial = b < other->count ? other->terms[b].atom->serial : SIZE_MAX;
        HdTerm term = {0};
        if (own && own_serial <= other_serial)
            term = own->terms[a++];
        if (other_serial <= own_serial) {
            term.atom = other->terms[b].atom;
            term.factor = plus(term.factor, times(other->terms[b++].factor, factor));
        }
        if (!term.factor)
            continue;
        if (result.count == HD_MAX_TERMS)
            return false;
        result.terms[result.count++] = term;
    }
    *sum = intern_sum(shapes, &result);
    return true;
}

static const HdSum *multiple(HdShapes *shapes, const HdSum *sum, int64_t factor)
{
    const HdSum *result = NULL;
    (void)add_multiple(shapes, &result, sum, factor);
    return result;
}

int64_t hd_shape_lane_constant(const HdShape *shape, unsigned lane)
{
    return plus(shape->constant, shape->offsets ? shape->offsets[lane] : 0);
}

void hd_shape_set_constants(HdShapes *shapes, HdShape *shape, const int64_t *values, unsigned lanes)
{
    int64_t offsets[HD_MAX_LANES];
    bool varies = false;
    for (unsigned lane = 0; lane < lanes; lane++) {
        offsets[lane] = minus(values[lane], values[0]);
        varies |= offsets[lane] != 0;
    }
    shape->constant = values[0];
    shape->offsets = varies ? intern(shapes, offsets, lanes * sizeof *offsets) : NULL;
}

static bool add_bound(HdShapes *shapes, HdShape *shape, HdBound bound)
{
    HdAssumptions all = shape->assumptions ? *shape->assumptions : (HdAssumptions){0};
    for (size_t i = 0; i < all.count; i++)
        if (all.bounds[i].sum == bound.sum && all.bounds[i].least == bound.least &&
            all.bounds[i].span == bound.span)
            return true;
    if (all.count == HD_MAX_BOUNDS)
        return false;
    all.bounds[all.count++] = bound;
    shape->assumptions = intern(shapes, &all, sizeof all);
    return true;
}

bool hd_shape_add(HdShapes *shapes, HdShape *shape, const HdShape *other, unsigned lanes)
{
    if (other->index) {
        if (shape->index)
            return false;
        shape->index = other->index;
        shape->index_is_unsigned = other->index_is_unsigned;
        shape->scale = other->scale;
    }
    for (size_t i = 0; other->assumptions && i < other->assumptions->count; i++)
        if (!add_bound(shapes, shape, other->assumptions->bounds[i]))
            return false;
    if (lanes && other->offsets) {
        int64_t values[HD_MAX_LANES];
        for (unsigned lane = 0; lane < lanes; lane++)
            values[lane] =
                plus(hd_shape_lane_constant(shape, lane), hd_shape_lane_constant(other, lane));
        hd_shape_set_constants(shapes, shape, values, lanes);
    } else {
        shape->constant = plus(shape->constant, other->constant);
    }
    return add_multiple(shapes, &shape->base, other->base, 1) &&
           add_multiple(shapes, &shape->stride, other->stride, 1);
}

void hd_shape_scale(HdShapes *shapes, HdShape *shape, int64_t factor, unsigned lanes)
{
    if (lanes && shape->offsets) {
        int64_t values[HD_MAX_LANES];
        for (unsigned lane = 0; lane < lanes; lane++)
            values[lane] = times(hd_shape_lane_constant(shape, lane), factor);
        hd_shape_set_constants(shapes, shape, values, lanes);
    } else {
        shape->constant = times(shape->constant, factor);
    }
    shape->base = multiple(shapes, shape->base, factor);
    shape->stride = multiple(shapes, shape->stride, factor);
    shape->scale = times(shape->scale, factor);
}

bool hd_shape_multiply(HdShapes *shapes, HdShape *shape, const HdShape *factor, LLVMValueRef at)
{
    unsigned lanes = hd_ir_lanes(LLVMTypeOf(at));
    HdShape original = *shape;
    hd_shape_scale(shapes, shape, factor->constant, lanes);
    if (!factor->base)
        return true;

    int64_t step;
    if (original.index || original.stride || !hd_shape_step(&original, lanes, &step) || !step)
        return false;
    shape->stride = multiple(shapes, factor->base, step);
    if (original.base) {
        unsigned zeros = hd_sum_zeros(original.base) + hd_sum_zeros(factor->base);
        HdAtom *product = hd_atom_new(shapes, (HdAtom){.kind = HD_ATOM_PRODUCT,
                                                       .value = at,
                                                       .left = original.base,
                                                       .right = factor->base,
                                                       .zeros = HD_MIN(zeros, 64)});
        if (!product || !add_multiple(shapes, &shape->base, hd_sum_of(shapes, product), 1))
            return false;
    }
    return add_multiple(shapes, &shape->base, factor->base, original.constant);
}

/* Assumes that `sum` + the lane constants is from `least` to `least + span`. */
static bool assume_inside(HdShapes *shapes, HdShape *shape, const HdSum *sum, unsigned lanes,
                          int64_t least, uint64_t span)
{
    int64_t lowest = shape->constant;
    int64_t highest = shape->constant;
    for (unsigned lane = 0; lane < lanes; lane++) {
        lowest = HD_MIN(lowest, hd_shape_lane_constant(shape, lane));
        highest = HD_MAX(highest, hd_shape_lane_constant(shape, lane));
    }
    uint64_t spread = (uint64_t)minus(highest, lowest);
    /* A test that often fails costs more than it gains. */
    return spread <= span / 4 &&
           add_bound(shapes, shape, (HdBound){sum, minus(least, lowest), span - spread});
}

bool hd_shape_assume_exact(HdShapes *shapes, HdShape *shape, unsigned bits, HdView view,
                           LLVMValueRef at)
{
    if (!shapes->may_assume || hd_shape_kind(shape) != HD_SHAPE_AFFINE)
        return false;
    unsigned lanes = hd_ir_lanes(LLVMTypeOf(at));
    uint64_t span = (UINT64_C(1) << bits) - 1;
    int64_t least = view == HD_SIGNED ? -(int64_t)(span / 2) - 1 : 0;

    /* A narrow index is often a much larger number, cut short. A wider one keeps its base,
     * so that neighbouring addresses still differ by a constant. */
    int64_t first = hd_sign_extend(shape->constant, bits);
    if (bits < 32) {
        HdAtom *narrow = hd_atom_new(shapes, (HdAtom){.kind = HD_ATOM_NARROW,
                                                      .value = at,
                                                      .view = view,
                                                      .bits = bits,
                                                      .left = shape->base,
                                                      .number = first});
        if (!narrow)
            return false;
        shape->base = hd_sum_of(shapes, narrow);
        first = 0;
    }
    int64_t values[HD_MAX_LANES] = {0};
    for (unsigned lane = 0; lane < lanes; lane++)
        values[lane] = plus(first, shape->offsets ? hd_sign_extend(shape->offsets[lane], bits) : 0);
    hd_shape_set_constants(shapes, shape, values, lanes);

    if (!assume_inside(shapes, shape, shape->base, lanes, least, span))
        return false;
    if (!shape->stride)
        return true;
    /* The second lane shows that the stride is small, so the way to the last lane is straight. */
    const HdSum *second = shape->base;
    const HdSum *last = shape->base;
    return bits <= 32 && add_multiple(shapes, &second, shape->stride, 1) &&
           add_multiple(shapes, &last, shape->stride, lanes - 1) &&
           assume_inside(shapes, shape, second, lanes, least, span) &&
           assume_inside(shapes, shape, last, lanes, least, span);
}

HdShapeKind hd_shape_kind(const HdShape *shape)
{
    if (shape->index)
        return HD_SHAPE_GENERAL;
    return shape->offsets || shape->stride || shape->assumptions ? HD_SHAPE_AFFINE
                                                                 : HD_SHAPE_UNIFORM;
}

bool hd_shape_step(const HdShape *shape, unsigned lanes, int64_t *step)
{
    *step = shape->offsets ? shape->offsets[1] : 0;
    for (unsigned lane = 2; shape->offsets && lane < lanes; lane++)
        if (shape->offsets[lane] != times(*step, lane))
            return false;
    return true;
}

LLVMValueRef hd_shape_stride_variable(const HdShape *shape, int64_t *factor)
{
    if (term_count(shape->stride) != 1)
        return NULL;
    const HdAtom *atom = shape->stride->terms[0].atom;
    *factor = shape->stride->terms[0].factor;
    bool is_scalar = atom->kind == HD_ATOM_VALUE && !hd_ir_lanes(LLVMTypeOf(atom->value));
    return is_scalar && !LLVMIsConstant(atom->value) && hd_range_bits(LLVMTypeOf(atom->value)) >= 8
               ? atom->value
               : NULL;
}

LLVMValueRef hd_shape_offsets_over(const HdShape *shape, int64_t unit, LLVMTypeRef type)
{
    if (!shape->offsets)
        return LLVMConstNull(type);
    LLVMValueRef lanes[HD_MAX_LANES];
    for (unsigned lane = 0; lane < hd_ir_lanes(type); lane++)
        lanes[lane] = hd_ir_int(LLVMGetElementType(type), shape->offsets[lane] / unit);
    return LLVMConstVector(lanes, hd_ir_lanes(type));
}

bool hd_shape_distance(const HdShape *from, const HdShape *to, int64_t *distance)
{
    *distance = minus(to->constant, from->constant);
    return from->root == to->root && from->base == to->base && from->stride == to->stride &&
           from->offsets == to->offsets && from->index == to->index &&
           from->index_is_unsigned == to->index_is_unsigned && from->scale == to->scale;
}

uint64_t hd_shape_object_size(const HdShape *shape, LLVMTargetDataRef layout)
{
    LLVMValueRef object = shape->root ? shape->root->value : NULL;
    if (LLVMIsAGlobalVariable(object) && !LLVMIsDeclaration(object))
        return LLVMABISizeOfType(layout, LLVMGlobalGetValueType(object));
    if (!LLVMIsAAllocaInst(object) || !LLVMIsAConstantInt(LLVMGetOperand(object, 0)))
        return 0;
    return LLVMABISizeOfType(layout, LLVMGetAllocatedType(object)) *
           LLVMConstIntGetZExtValue(LLVMGetOperand(object, 0));
}

bool hd_shape_starts_inside(const HdShape *shape, LLVMTargetDataRef layout, unsigned lanes,
                            uint64_t size)
{
    uint64_t room = hd_shape_object_size(shape, layout);
    if (shape->base || shape->stride || room < size)
        return false;
    for (unsigned lane = 0; lane < lanes; lane++)
        if ((uint64_t)hd_shape_lane_constant(shape, lane) > room - size)
            return false;
    return true;
}

HdRange hd_shape_index_range(const HdShapes *shapes, const HdShape *shape)
{
    if (!shape->index_is_unsigned)
        return hd_range(shapes->ranges, shape->index);
    unsigned bits = hd_range_bits(LLVMTypeOf(shape->index));
    return (HdRange){.most = (int64_t)((UINT64_C(1) << bits) - 1)};
}

static int64_t floor_quotient(int64_t a, int64_t b)
{
    return a / b - (a % b < 0);
}

bool hd_shape_indices_inside(const HdShapes *shapes, const HdShape *shape, int64_t size,
                             HdRange *range)
{
    uint64_t room = hd_shape_object_size(shape, shapes->layout);
    if (!room || room > INT32_MAX || !shape->index || shape->scale <= 0 || shape->base ||
        shape->stride || shape->constant != hd_sign_extend(shape->constant, 32))
        return false;
    *range = hd_shape_index_range(shapes, shape);
    range->least = HD_MAX(range->least, -floor_quotient(shape->constant, shape->scale));
    range->most =
        HD_MIN(range->most, floor_quotient((int64_t)room - size - shape->constant, shape->scale));
    return range->least <= range->most;
}
