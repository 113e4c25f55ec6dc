/* Reads the address of an access as a polynomial. Lane shapes stop at the gang: they know nothing
 * of how an address moves from one iteration to the next. */
#include "passes/gpu/spread_address.h"

#include <string.h>

#include "ir/gang.h"
#include "ir/gep.h"
#include "ir/shape.h"

enum { MOST_NODES = 400, MOST_ATOMS = 64, MOST_MASKS = 256, WIDEST_RANGE = 1 << 20 };

static const int64_t LARGEST_FACTOR = INT64_C(1) << 40;
static const HdPoly unknown = {.is_unknown = true};

/* Polynomials */

static int compare_terms(const HdTerm *a, const HdTerm *b)
{
    if (a->variable != b->variable)
        return a->variable - b->variable;
    for (size_t i = 0; i < HD_TERM_ATOMS; i++)
        if (a->atoms[i] != b->atoms[i])
            return a->atoms[i] - b->atoms[i];
    return 0;
}

static void add_term(HdPoly *poly, HdTerm term)
{
    if (term.factor > LARGEST_FACTOR || term.factor < -LARGEST_FACTOR)
        poly->is_unknown = true;
    if (poly->is_unknown || !term.factor)
        return;
    HdTerm *at = poly->terms;
    const HdTerm *end = at + poly->count;
    while (at < end && compare_terms(at, &term) < 0)
        at++;
    if (at < end && compare_terms(at, &term) == 0) {
        term.factor += at->factor;
        memmove(at, at + 1, (size_t)(end - at - 1) * sizeof *at);
        poly->count--;
        add_term(poly, term);
    } else if (poly->count == HD_POLY_TERMS) {
        poly->is_unknown = true;
    } else {
        memmove(at + 1, at, (size_t)(end - at) * sizeof *at);
        *at = term;
        poly->count++;
    }
}

static HdPoly of_term(HdTerm term)
{
    HdPoly poly = {0};
    add_term(&poly, term);
    return poly;
}

static HdPoly constant(int64_t value)
{
    return of_term((HdTerm){.factor = value});
}

static HdPoly plus(HdPoly a, HdPoly b)
{
    a.is_unknown |= b.is_unknown;
    for (unsigned i = 0; i < b.count; i++)
        add_term(&a, b.terms[i]);
    return a;
}

static bool multiply_terms(HdTerm *a, const HdTerm *b)
{
    if (__builtin_mul_overflow(a->factor, b->factor, &a->factor) || (a->variable && b->variable))
        return false;
    a->variable |= b->variable;
    for (size_t i = 0; i < HD_TERM_ATOMS; i++) {
        uint16_t atom = b->atoms[i];
        for (size_t at = 0; at < HD_TERM_ATOMS; at++) {
            uint16_t smaller = HD_MIN(atom, a->atoms[at]);
            a->atoms[at] = HD_MAX(atom, a->atoms[at]);
            atom = smaller;
        }
        if (atom)
            return false;
    }
    return true;
}

static HdPoly times(HdPoly a, HdPoly b)
{
    HdPoly product = {.is_unknown = a.is_unknown || b.is_unknown};
    for (unsigned i = 0; i < a.count; i++) {
        for (unsigned j = 0; j < b.count; j++) {
            HdTerm term = a.terms[i];
            if (!multiply_terms(&term, &b.terms[j]))
                return unknown;
            add_term(&product, term);
        }
    }
    return product;
}

static HdPoly minus(HdPoly a, HdPoly b)
{
    return plus(a, times(b, constant(-1)));
}

HdPoly hd_poly_coefficient(const HdPoly *poly, unsigned variable)
{
    HdPoly coefficient = {0};
    for (unsigned i = 0; i < poly->count; i++) {
        HdTerm term = poly->terms[i];
        term.variable = 0;
        if (poly->terms[i].variable == variable)
            add_term(&coefficient, term);
    }
    return coefficient;
}

bool hd_poly_equal(const HdPoly *a, const HdPoly *b)
{
    return !a->is_unknown && !b->is_unknown && a->count == b->count &&
           memcmp(a->terms, b->terms, a->count * sizeof *a->terms) == 0;
}

/* Integers */

/* A polynomial that equals a value modulo its width, and perhaps exactly when read one way. */
typedef struct Integer {
    HdPoly poly;
    bool is_signed, is_unsigned;
} Integer;

static Integer read_integer(HdAddresses *addresses, LLVMValueRef value);

static HdArena *arena_of(const HdAddresses *addresses)
{
    return addresses->nest->spread->run->arena;
}

static HdPoly atom(HdAddresses *addresses, LLVMValueRef value)
{
    size_t index = 0;
    while (index < addresses->atoms.count && addresses->atoms.items[index] != value)
        index++;
    if (index == MOST_ATOMS)
        return unknown;
    if (index == addresses->atoms.count)
        hd_push(arena_of(addresses), &addresses->atoms, value);
    return of_term((HdTerm){1, .atoms = {(uint16_t)(index + 1)}});
}

static HdPoly variable(HdAddresses *addresses, LLVMValueRef key, HdPoly most, int64_t step)
{
    size_t index = 0;
    while (index < addresses->variables.count && addresses->variables.items[index].key != key)
        index++;
    if (index == HD_MOST_VARIABLES || most.is_unknown)
        return unknown;
    if (index == addresses->variables.count)
        hd_push(arena_of(addresses), &addresses->variables, (HdVariable){key, most, .step = step});
    return of_term((HdTerm){1, .variable = (uint16_t)(index + 1)});
}

static void assume(HdAddresses *addresses, HdFits fits)
{
    HD_EACH (i, addresses->assumptions) {
        const HdFits *known = &addresses->assumptions.items[i];
        if (known->most == fits.most && hd_poly_equal(&known->value, &fits.value))
            return;
    }
    hd_push(arena_of(addresses), &addresses->assumptions, fits);
}

/* The exact value. 64 bits wrap only as addresses do. */
static HdPoly read_exact(HdAddresses *addresses, LLVMValueRef value, bool is_signed)
{
    Integer integer = read_integer(addresses, value);
    unsigned bits = hd_range_bits(LLVMTypeOf(value));
    if (integer.poly.is_unknown || bits == 64 ||
        (is_signed ? integer.is_signed : integer.is_unsigned))
        return integer.poly;
    int64_t half = INT64_C(1) << (bits - 1);
    assume(addresses,
           (HdFits){integer.poly, is_signed ? -half : 0, is_signed ? half - 1 : half - 1 + half});
    return integer.poly;
}

/* Vectors that differ only by a scale and an offset share a variable. */
static HdPoly read_constant(HdAddresses *addresses, LLVMValueRef value)
{
    unsigned lanes = hd_ir_lanes(LLVMTypeOf(value));
    if (!lanes)
        return LLVMIsAConstantInt(value) ? constant(LLVMConstIntGetSExtValue(value)) : unknown;
    if (lanes != HD_WARP_WIDTH)
        return unknown;
    int64_t values[HD_WARP_WIDTH];
    int64_t least = INT64_MAX;
    for (unsigned lane = 0; lane < lanes; lane++) {
        LLVMValueRef element = LLVMGetAggregateElement(value, lane);
        if (!element || read_constant(addresses, element).is_unknown)
            return unknown;
        values[lane] = LLVMConstIntGetSExtValue(element);
        least = HD_MIN(least, values[lane]);
    }
    int64_t unit = 0;
    for (unsigned lane = 0; lane < lanes; lane++)
        unit = hd_common_divisor(unit, values[lane] - least);
    if (!unit)
        return constant(least);
    LLVMValueRef places[HD_WARP_WIDTH];
    int64_t most = 0;
    for (unsigned lane = 0; lane < lanes; lane++) {
        int64_t place = (values[lane] - least) / unit;
        places[lane] = hd_ir_int(LLVMInt64TypeInContext(LLVMGetValueContext(value)), place);
        most = HD_MAX(most, place);
    }
    HdPoly place = variable(addresses, LLVMConstVector(places, lanes), constant(most), 1);
    return plus(constant(least), times(place, constant(unit)));
}

static HdPoly lane_index(HdAddresses *addresses)
{
    LLVMTypeRef type = LLVMInt64TypeInContext(addresses->nest->spread->run->context);
    return read_constant(addresses, hd_ir_ramp(LLVMVectorType(type, HD_WARP_WIDTH), 1));
}

static Integer read_counter(HdAddresses *addresses, const HdCounted *loop)
{
    HdPoly start = read_exact(addresses, hd_counted_start(loop), !loop->is_unsigned);
    HdPoly end = read_exact(addresses, hd_counted_end(loop), !loop->is_unsigned);
    HdPoly most = minus(minus(end, start), constant(!loop->includes_end));
    return (Integer){plus(start, variable(addresses, loop->counter, most, loop->step)),
                     !loop->is_unsigned, loop->is_unsigned};
}

static Integer read_arithmetic(HdAddresses *addresses, LLVMValueRef value, LLVMOpcode opcode)
{
    Integer a = read_integer(addresses, LLVMGetOperand(value, 0));
    Integer b = read_integer(addresses, LLVMGetOperand(value, 1));
    if (opcode == LLVMShl) {
        HdPoly by = b.poly;
        if (by.is_unknown || by.count != 1 || by.terms[0].atoms[0] || by.terms[0].variable ||
            by.terms[0].factor < 0 || by.terms[0].factor > 30)
            return (Integer){.poly = unknown};
        b = (Integer){constant(INT64_C(1) << by.terms[0].factor), true, true};
    }
    const HdRanges *ranges = addresses->nest->spread->ranges;
    return (Integer){opcode == LLVMAdd   ? plus(a.poly, b.poly)
                     : opcode == LLVMSub ? minus(a.poly, b.poly)
                                         : times(a.poly, b.poly),
                     a.is_signed && b.is_signed && hd_range_never_wraps(ranges, value, true),
                     a.is_unsigned && b.is_unsigned && hd_range_never_wraps(ranges, value, false)};
}

static const HdCounted *loop_counted_by(const HdAddresses *addresses, LLVMValueRef value)
{
    const HdSpread *spread = addresses->nest->spread;
    const HdBlock *block = hd_cfg_block_of(spread->cfg, value);
    const HdCounted *loop = block ? hd_map_get(&spread->counted, block) : NULL;
    return loop && loop->counter == value ? loop : NULL;
}

static Integer read_instruction(HdAddresses *addresses, LLVMValueRef value)
{
    LLVMOpcode opcode = LLVMGetInstructionOpcode(value);
    switch (opcode) {
    case LLVMAdd:
    case LLVMSub:
    case LLVMMul:
    case LLVMShl:
        return read_arithmetic(addresses, value, opcode);
    case LLVMSExt:
    case LLVMZExt:
        return (Integer){read_exact(addresses, LLVMGetOperand(value, 0), opcode == LLVMSExt), true,
                         opcode == LLVMZExt};
    case LLVMFreeze:
        return read_integer(addresses, LLVMGetOperand(value, 0));
    case LLVMTrunc:
        return (Integer){.poly = read_integer(addresses, LLVMGetOperand(value, 0)).poly};
    case LLVMPHI: {
        const HdCounted *loop = loop_counted_by(addresses, value);
        if (loop && hd_nest_defines(addresses->nest, value) &&
            hd_block_dominates(loop->body, addresses->block))
            return read_counter(addresses, loop);
        return (Integer){.poly = unknown};
    }
    default:
        return (Integer){.poly = unknown};
    }
}

static Integer read_integer(HdAddresses *addresses, LLVMValueRef value)
{
    value = hd_see_through(value);
    if (!addresses->budget || !hd_range_bits(LLVMTypeOf(value)))
        return (Integer){.poly = unknown};
    addresses->budget--;
    HdRange range = hd_range(addresses->nest->spread->ranges, value);
    if (LLVMIsConstant(value))
        return (Integer){read_constant(addresses, value), true, range.least >= 0};

    size_t assumed = addresses->assumptions.count;
    Integer integer = {.poly = unknown};
    if (LLVMIsAInstruction(value))
        integer = read_instruction(addresses, value);
    if (!integer.poly.is_unknown)
        return integer;
    addresses->assumptions.count = assumed;
    if (!hd_ir_lanes(LLVMTypeOf(value)) && hd_nest_is_invariant(addresses->nest, value))
        return (Integer){atom(addresses, value), true, range.least >= 0};
    if ((uint64_t)range.most - (uint64_t)range.least > WIDEST_RANGE ||
        loop_counted_by(addresses, value))
        return integer;
    HdPoly rise = variable(addresses, value, constant(range.most - range.least), 1);
    return (Integer){plus(constant(range.least), rise), true, range.least >= 0};
}

/* Masks */

/* Whether a condition says that `excess` is negative. */
static bool says_negative(HdAddresses *addresses, LLVMValueRef condition, const HdPoly *excess)
{
    size_t assumed = addresses->assumptions.count;
    addresses->budget = MOST_NODES;
    HdPoly said = unknown;
    bool is_marker = LLVMIsACallInst(condition) && hd_gang_op(condition) == HD_GANG_FOREACH_MASK;
    LLVMIntPredicate is = LLVMIsAICmpInst(condition) ? LLVMGetICmpPredicate(condition) : LLVMIntEQ;
    bool is_greater = is == LLVMIntSGT || is == LLVMIntUGT;
    if (is_marker || is_greater || is == LLVMIntSLT || is == LLVMIntULT) {
        bool is_signed = is != LLVMIntULT && is != LLVMIntUGT;
        HdPoly less = read_exact(addresses, LLVMGetOperand(condition, is_greater), is_signed);
        HdPoly more = read_exact(addresses, LLVMGetOperand(condition, !is_greater), is_signed);
        said = minus(is_marker ? plus(less, lane_index(addresses)) : less, more);
    }
    if (hd_poly_equal(&said, excess))
        return true;
    addresses->assumptions.count = assumed;
    return false;
}

typedef struct Implication {
    HdAddresses *addresses;
    HdPoly excess;
    const HdBlock *header; /* a mask that its loop carries speaks of another iteration */
    HdValues open;         /* phis that are taken to imply it while their entries are checked */
    unsigned budget;
} Implication;

static bool implies(Implication *goal, LLVMValueRef mask);

static bool entries_imply(Implication *goal, LLVMValueRef phi)
{
    HD_EACH (i, goal->open)
        if (goal->open.items[i] == phi)
            return true;
    if (hd_cfg_block_of(goal->addresses->nest->spread->cfg, phi) == goal->header)
        return false;
    hd_push(arena_of(goal->addresses), &goal->open, phi);
    bool holds = true;
    for (unsigned i = 0; holds && i < LLVMCountIncoming(phi); i++)
        holds = implies(goal, LLVMGetIncomingValue(phi, i));
    goal->open.count--;
    return holds;
}

static bool implies(Implication *goal, LLVMValueRef mask)
{
    if (LLVMIsConstant(mask))
        return LLVMIsNull(mask);
    if (!goal->budget || !hd_nest_defines(goal->addresses->nest, mask))
        return false;
    goal->budget--;
    switch (LLVMGetInstructionOpcode(mask)) {
    case LLVMPHI:
        return entries_imply(goal, mask);
    case LLVMAnd:
        return implies(goal, LLVMGetOperand(mask, 0)) || implies(goal, LLVMGetOperand(mask, 1));
    case LLVMOr:
        return implies(goal, LLVMGetOperand(mask, 0)) && implies(goal, LLVMGetOperand(mask, 1));
    case LLVMSelect:
        return implies(goal, LLVMGetOperand(mask, 2)) &&
               (implies(goal, LLVMGetOperand(mask, 0)) || implies(goal, LLVMGetOperand(mask, 1)));
    default:
        return says_negative(goal->addresses, mask, &goal->excess);
    }
}

/* Footprints */

/* Folds the lanes into a counter that steps over them. */
static void merge_lanes(HdAddresses *addresses, LLVMValueRef mask, HdFootprint *footprint,
                        uint16_t counter, uint16_t lane)
{
    HdVariable stepped = addresses->variables.items[counter - 1];
    HdVariable place = addresses->variables.items[lane - 1];
    if (stepped.step == 1 || (stepped.step & (stepped.step - 1)) || footprint->lanes[counter] ||
        !LLVMIsConstant(place.key) || place.most.terms[0].factor >= stepped.step)
        return;
    HdPoly stride = hd_poly_coefficient(&footprint->offset, counter);
    HdPoly lane_stride = hd_poly_coefficient(&footprint->offset, lane);
    if (!stride.count || !hd_poly_equal(&stride, &lane_stride))
        return;
    HdPoly lanes = of_term((HdTerm){1, .variable = lane});
    footprint->offset = minus(footprint->offset, times(stride, lanes));
    HdPoly index = plus(of_term((HdTerm){1, .variable = counter}), lanes);
    Implication goal = {addresses, minus(index, plus(stepped.most, constant(1))),
                        hd_cfg_block_of(addresses->nest->spread->cfg, stepped.key),
                        .budget = MOST_MASKS};
    footprint->lanes[counter] = mask && implies(&goal, mask) ? HD_LANES_BOUNDED : HD_LANES_ALL;
}

bool hd_addresses_read(HdAddresses *addresses, const HdTouch *touch, LLVMValueRef index,
                       HdFootprint *footprint)
{
    HdSpread *spread = addresses->nest->spread;
    if (!touch->address || touch->size > INT32_MAX)
        return false;
    addresses->block = hd_cfg_block_of(spread->cfg, touch->instruction);
    addresses->budget = MOST_NODES;
    *footprint =
        (HdFootprint){.base = hd_base_pointer(touch->address), .last = (int64_t)touch->size - 1};
    HdPoly offset = {0};
    if (touch->is_contiguous)
        offset = times(lane_index(addresses), constant((int64_t)touch->size));
    if (index) {
        offset = read_exact(addresses, index, true);
        footprint->last = 0;
    }
    for (LLVMValueRef at = touch->address; !index && at != footprint->base;) {
        if (!hd_ir_is_gep(at)) {
            at = hd_see_through(at);
            continue;
        }
        for (HdGepStep step = {.gep = at}; hd_ir_next_gep_step(spread->run->layout, &step);) {
            HdPoly count = step.index ? read_exact(addresses, step.index, true) : constant(1);
            offset = plus(offset, times(count, constant(step.bytes)));
        }
        at = LLVMGetOperand(at, 0);
    }
    if (offset.is_unknown || hd_ir_lanes(LLVMTypeOf(footprint->base)) ||
        !hd_nest_is_invariant(addresses->nest, footprint->base))
        return false;
    if (offset.count && !offset.terms[0].variable && !offset.terms[0].atoms[0]) {
        footprint->first = offset.terms[0].factor;
        footprint->last += footprint->first;
    }
    footprint->offset = minus(offset, constant(footprint->first));
    size_t count = addresses->variables.count;
    for (size_t counter = 1; counter <= count; counter++)
        for (size_t lane = 1; lane <= count; lane++)
            merge_lanes(addresses, touch->mask, footprint, (uint16_t)counter, (uint16_t)lane);
    return !footprint->offset.is_unknown;
}

HdAddresses *hd_addresses_new(HdNest *nest)
{
    HdAddresses *addresses = hd_new(nest->spread->run->arena, HdAddresses);
    addresses->nest = nest;
    for (size_t i = 0; i < nest->depth; i++) {
        addresses->block = nest->levels[i]->header;
        addresses->budget = MOST_NODES;
        if (read_counter(addresses, nest->levels[i]).poly.is_unknown ||
            addresses->variables.count != i + 1)
            return NULL;
    }
    return addresses;
}
