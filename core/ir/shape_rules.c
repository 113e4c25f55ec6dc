/* The shape of an arithmetic, cast, address or shuffle instruction, from those of its operands. */
#include "ir/gep.h"
#include "ir/shape_parts.h"

typedef struct Rule {
    HdShapes *shapes;
    LLVMValueRef instruction;
    LLVMOpcode opcode;
    HdView view;
    unsigned lanes, bits;
} Rule;

static HdShape operand(const Rule *rule, unsigned index, HdView view)
{
    return hd_shape_view(rule->shapes, LLVMGetOperand(rule->instruction, index), view);
}

static bool is_number(const HdShape *shape)
{
    return hd_shape_kind(shape) == HD_SHAPE_UNIFORM && !shape->base;
}

static bool has_only_offsets(const HdShape *shape)
{
    return shape->offsets && !shape->index && !shape->stride;
}

static bool is_exact(const Rule *rule)
{
    return rule->view == HD_WRAPPED ||
           hd_range_never_wraps(rule->shapes->ranges, rule->instruction, rule->view == HD_SIGNED);
}

/* A narrow index is the better one: it fits a hardware gather, and its parts might not. */
static bool keeps_index(const Rule *rule, const HdShape *shape)
{
    return !shape->index || rule->bits == 64 ||
           (shape->scale == 1 && !shape->offsets && !shape->stride);
}

static bool add(const Rule *rule, HdShape *shape)
{
    *shape = operand(rule, 0, rule->view);
    HdShape other = operand(rule, 1, rule->view);
    if (rule->opcode == LLVMSub)
        hd_shape_scale(rule->shapes, &other, -1, rule->lanes);
    return hd_shape_add(rule->shapes, shape, &other, rule->lanes) && keeps_index(rule, shape);
}

static bool multiply(const Rule *rule, HdShape *shape)
{
    HdShape a = operand(rule, 0, rule->view);
    HdShape b = operand(rule, 1, rule->view);
    bool swaps = is_number(&a) || hd_shape_kind(&b) != HD_SHAPE_UNIFORM;
    *shape = swaps ? b : a;
    const HdShape *factor = swaps ? &a : &b;
    return hd_shape_kind(factor) == HD_SHAPE_UNIFORM &&
           hd_shape_multiply(rule->shapes, shape, factor, rule->instruction) &&
           keeps_index(rule, shape);
}

/* The power of two that a shift, division or remainder by a constant works with. */
static bool find_exponent(const Rule *rule, unsigned *exponent)
{
    HdShape amount = operand(rule, 1, HD_UNSIGNED);
    uint64_t number = (uint64_t)amount.constant;
    if (!is_number(&amount))
        return false;
    if (rule->opcode == LLVMShl || rule->opcode == LLVMAShr || rule->opcode == LLVMLShr) {
        *exponent = (unsigned)number;
        return number < rule->bits;
    }
    bool is_signed = rule->opcode == LLVMSDiv || rule->opcode == LLVMSRem;
    if (__builtin_popcountll(number) != 1 ||
        (is_signed &&
         hd_range(rule->shapes->ranges, LLVMGetOperand(rule->instruction, 0)).least < 0))
        return false;
    *exponent = __builtin_ctzll(number);
    return *exponent + 1 < rule->bits;
}

static bool shift_left(const Rule *rule, HdShape *shape)
{
    unsigned exponent;
    if (!find_exponent(rule, &exponent))
        return false;
    *shape = operand(rule, 0, rule->view);
    hd_shape_scale(rule->shapes, shape, (int64_t)(UINT64_C(1) << exponent), rule->lanes);
    return keeps_index(rule, shape);
}

/* (base + c) >> n is (base >> n) + (c >> n) when the base is a multiple of 2^n. */
static bool shift_right(const Rule *rule, HdView reads, HdShape *shape)
{
    unsigned exponent;
    *shape = operand(rule, 0, reads);
    if (rule->bits > 32 || (rule->view != HD_WRAPPED && rule->view != reads) ||
        !has_only_offsets(shape) || !find_exponent(rule, &exponent) ||
        hd_sum_zeros(shape->base) < exponent)
        return false;
    int64_t values[HD_MAX_LANES];
    for (unsigned lane = 0; lane < rule->lanes; lane++) {
        int64_t value = hd_shape_lane_constant(shape, lane);
        /* Else the base might have wrapped at 64 bits. */
        if (value != hd_sign_extend(value, 48))
            return false;
        values[lane] = value >> exponent;
    }
    hd_shape_set_constants(rule->shapes, shape, values, rule->lanes);
    if (!shape->base)
        return true;
    HdAtom *atom =
        hd_atom_new(rule->shapes, (HdAtom){.kind = HD_ATOM_SHIFT,
                                           .value = rule->instruction,
                                           .left = shape->base,
                                           .number = exponent,
                                           .zeros = hd_sum_zeros(shape->base) - exponent});
    shape->base = atom ? hd_sum_of(rule->shapes, atom) : NULL;
    return atom != NULL;
}

/* An and, or or xor acts on the lane constants alone if it touches only bits that the base lacks.
 * One that keeps only such bits drops the base. */
static bool change_low_bits(const Rule *rule, LLVMOpcode opcode, int64_t number, HdShape *shape)
{
    bool drops_base = opcode == LLVMAnd && number >= 0;
    int64_t touched = opcode == LLVMAnd && !drops_base ? ~number : number;
    *shape = operand(rule, 0, drops_base ? HD_WRAPPED : rule->view);
    unsigned zeros = hd_sum_zeros(shape->base);
    if (!has_only_offsets(shape) || touched < 0 || (zeros < 64 && touched >> zeros))
        return false;
    int64_t values[HD_MAX_LANES];
    for (unsigned lane = 0; lane < rule->lanes; lane++) {
        int64_t value = hd_shape_lane_constant(shape, lane);
        values[lane] = opcode == LLVMAnd  ? value & number
                       : opcode == LLVMOr ? value | number
                                          : value ^ number;
    }
    hd_shape_set_constants(rule->shapes, shape, values, rule->lanes);
    if (drops_base)
        shape->base = NULL;
    return true;
}

/* LLVM writes a truncation that is extended again as x & 255, or as x << 24 >> 24. */
static bool zero_extend_low_bits(const Rule *rule, int64_t kept, HdShape *shape)
{
    *shape = operand(rule, 0, HD_WRAPPED);
    return kept > 0 && (kept & ((uint64_t)kept + 1)) == 0 &&
           hd_shape_assume_exact(rule->shapes, shape, __builtin_popcountll(kept), HD_UNSIGNED,
                                 rule->instruction);
}

static bool sign_extend_low_bits(const Rule *rule, HdShape *shape)
{
    LLVMValueRef left = LLVMGetOperand(rule->instruction, 0);
    unsigned exponent;
    if (rule->view == HD_UNSIGNED || LLVMGetInstructionOpcode(left) != LLVMShl ||
        LLVMGetOperand(left, 1) != LLVMGetOperand(rule->instruction, 1) ||
        !find_exponent(rule, &exponent) || !exponent)
        return false;
    *shape = hd_shape(rule->shapes, LLVMGetOperand(left, 0));
    return hd_shape_assume_exact(rule->shapes, shape, rule->bits - exponent, HD_SIGNED,
                                 rule->instruction);
}

static bool bitwise(const Rule *rule, HdShape *shape)
{
    if (rule->opcode == LLVMOr && LLVMGetIsDisjoint(rule->instruction))
        return add(rule, shape);
    HdShape other = operand(rule, 1, HD_SIGNED);
    if (!is_number(&other))
        return false;
    if (rule->opcode != LLVMXor || other.constant != -1)
        return change_low_bits(rule, rule->opcode, other.constant, shape) ||
               (rule->opcode == LLVMAnd && zero_extend_low_bits(rule, other.constant, shape));
    /* ~x is all ones minus x. */
    HdShape ones = operand(rule, 1, rule->view);
    *shape = operand(rule, 0, rule->view);
    hd_shape_scale(rule->shapes, shape, -1, rule->lanes);
    return hd_shape_add(rule->shapes, shape, &ones, rule->lanes) && keeps_index(rule, shape);
}

static bool address(const Rule *rule, HdShape *shape)
{
    LLVMTargetDataRef layout = rule->shapes->layout;
    LLVMTypeRef pointer = hd_ir_scalar_type(LLVMTypeOf(rule->instruction));
    if (LLVMGetTypeKind(pointer) != LLVMPointerTypeKind ||
        LLVMSizeOfTypeInBits(layout, pointer) != 64)
        return false;
    *shape = operand(rule, 0, HD_WRAPPED);
    for (HdGepStep step = {.gep = rule->instruction}; hd_ir_next_gep_step(layout, &step);) {
        HdShape bytes = {.constant = step.bytes};
        if (step.index) {
            if (step.is_scalable || !hd_range_bits(LLVMTypeOf(step.index)))
                return false;
            bytes = operand(rule, (int)step.operand, HD_SIGNED);
            hd_shape_scale(rule->shapes, &bytes, step.bytes, rule->lanes);
        }
        if (!hd_shape_add(rule->shapes, shape, &bytes, rule->lanes))
            return false;
    }
    return true;
}

static bool shuffle(const Rule *rule, HdShape *shape)
{
    unsigned source_lanes = hd_ir_lanes(LLVMTypeOf(LLVMGetOperand(rule->instruction, 0)));
    *shape = operand(rule, 0, rule->view);
    if (!has_only_offsets(shape))
        return false;
    int64_t values[HD_MAX_LANES];
    for (unsigned lane = 0; lane < rule->lanes; lane++) {
        int from = LLVMGetMaskValue(rule->instruction, lane);
        if (from >= (int)source_lanes)
            return false;
        values[lane] = hd_shape_lane_constant(shape, HD_MAX(from, 0));
    }
    hd_shape_set_constants(rule->shapes, shape, values, rule->lanes);
    return true;
}

bool hd_shape_derive(HdShapes *shapes, LLVMValueRef instruction, HdView view, HdShape *shape)
{
    LLVMTypeRef type = LLVMTypeOf(instruction);
    const Rule rule = {shapes, instruction,       LLVMGetInstructionOpcode(instruction),
                       view,   hd_ir_lanes(type), hd_range_bits(type)};
    if (!rule.bits && rule.opcode != LLVMGetElementPtr && rule.opcode != LLVMShuffleVector)
        return false;
    unsigned exponent;
    switch (rule.opcode) {
    case LLVMAdd:
    case LLVMSub:
        return is_exact(&rule) && add(&rule, shape);
    case LLVMMul:
        return is_exact(&rule) && multiply(&rule, shape);
    case LLVMShl:
        return is_exact(&rule) && shift_left(&rule, shape);
    case LLVMAShr:
        return sign_extend_low_bits(&rule, shape) || shift_right(&rule, HD_SIGNED, shape);
    case LLVMSDiv:
        return shift_right(&rule, HD_SIGNED, shape);
    case LLVMLShr:
    case LLVMUDiv:
        return shift_right(&rule, HD_UNSIGNED, shape);
    case LLVMSRem:
    case LLVMURem:
        return find_exponent(&rule, &exponent) &&
               change_low_bits(&rule, LLVMAnd, (INT64_C(1) << exponent) - 1, shape);
    case LLVMAnd:
    case LLVMOr:
    case LLVMXor:
        return bitwise(&rule, shape);
    case LLVMSExt:
        *shape = operand(&rule, 0, HD_SIGNED);
        return view != HD_UNSIGNED;
    case LLVMZExt:
        *shape = operand(&rule, 0, LLVMGetNNeg(instruction) ? HD_SIGNED : HD_UNSIGNED);
        return true;
    case LLVMTrunc: {
        unsigned from = hd_range_bits(LLVMTypeOf(LLVMGetOperand(instruction, 0)));
        *shape = operand(&rule, 0, view);
        return from && !shape->index && is_exact(&rule);
    }
    case LLVMGetElementPtr:
        return address(&rule, shape);
    case LLVMShuffleVector:
        return shuffle(&rule, shape);
    default:
        return false;
    }
}
