/* Constants, and the folding of operations on them, lane by lane. */
#include <math.h>

#include "sema/internal.h"

static double round_to_float16(double value)
{
    if (!isfinite(value))
        return value;
    int exponent;
    frexp(value, &exponent);
    /* Eleven significant bits, and none below 2^-24. */
    int last_bit = HD_MAX(exponent - 11, -24);
    double rounded = ldexp(rint(ldexp(value, -last_bit)), last_bit);
    return fabs(rounded) > 65504 ? copysign(INFINITY, value) : rounded;
}

/* Gives a value the form that HdScalar promises. */
static HdScalar normalize(const HdType *type, HdScalar value)
{
    if (type->kind == HD_TYPE_FLOAT16) {
        value.real = round_to_float16(value.real);
    } else if (type->kind == HD_TYPE_FLOAT) {
        value.real = (float)value.real;
    } else if (hd_type_is_integer(type)) {
        unsigned spare = 64 - 8 * hd_type_scalar_size(type);
        uint64_t high = value.bits << spare;
        value.bits = hd_type_is_signed(type) ? (uint64_t)((int64_t)high >> spare) : high >> spare;
    }
    return value;
}

HdExpr *hd_constant(HdSema *sema, HdLoc loc, const HdType *type, HdScalar value)
{
    HdExpr *constant = hd_node(sema, HD_EXPR_CONSTANT, loc, type, NULL, NULL, NULL);
    constant->constant.value = normalize(type, value);
    return constant;
}

HdExpr *hd_literal(HdSema *sema, HdLoc loc, const HdType *type, HdScalar value)
{
    HdExpr *literal = hd_constant(sema, loc, type, value);
    literal->constant.is_literal = true;
    return literal;
}

HdExpr *hd_expr_integer(HdSema *sema, HdLoc loc, HdTypeKind kind, uint64_t value)
{
    return hd_literal(sema, loc, hd_uniform(sema, kind), (HdScalar){.bits = value});
}

HdExpr *hd_expr_real(HdSema *sema, HdLoc loc, HdTypeKind kind, double value)
{
    return hd_literal(sema, loc, hd_uniform(sema, kind), (HdScalar){.real = value});
}

HdExpr *hd_expr_null(HdSema *sema, HdLoc loc)
{
    const HdType *type = hd_type_pointer(sema->types, hd_uniform(sema, HD_TYPE_VOID), HD_UNIFORM);
    return hd_literal(sema, loc, type, (HdScalar){0});
}

HdExpr *hd_expr_sizeof(HdSema *sema, HdLoc loc, const HdType *type)
{
    if (type->kind == HD_TYPE_REFERENCE)
        type = type->element;
    type = hd_type_bind(sema->types, type, HD_VARYING);
    if (!hd_require_complete(sema, loc, type, "the operand of sizeof"))
        return sema->poison;
    uint64_t size = hd_type_size(sema->types, type, sema->unit->width);
    return hd_constant(sema, loc,
                       hd_uniform(sema, size > UINT32_MAX ? HD_TYPE_UINT64 : HD_TYPE_UINT32),
                       (HdScalar){.bits = size});
}

HdExpr *hd_expr_reflect(HdSema *sema, HdLoc loc, const char *key)
{
    HdExpr *query =
        hd_node(sema, HD_EXPR_REFLECT, loc, hd_uniform(sema, HD_TYPE_INT32), NULL, NULL, NULL);
    query->text = key;
    return query;
}

bool hd_is_null_constant(const HdExpr *expr)
{
    const HdType *type = expr->type;
    bool may_be_null = type->kind == HD_TYPE_POINTER
                           ? type->element->kind == HD_TYPE_VOID
                           : hd_type_is_integer(type) && type->kind != HD_TYPE_ENUM;
    return may_be_null && hd_expr_is_single_constant(expr) && !expr->constant.value.bits;
}

bool hd_expr_read_integer(HdSema *sema, HdExpr *expr, const char *what, int64_t *value)
{
    expr = hd_value(sema, expr);
    if (hd_is_poison(expr))
        return false;
    if (!hd_expr_is_single_constant(expr) ||
        !(hd_type_is_integer(expr->type) || expr->type->kind == HD_TYPE_BOOL)) {
        hd_sema_error(sema, expr->loc, "%s must be a uniform integer constant", what);
        return false;
    }
    *value = (int64_t)expr->constant.value.bits;
    return true;
}

/* Out of range the result is undefined; this gives what x86 does. */
static uint64_t truncate_real(double value, const HdType *to)
{
    if (to->kind == HD_TYPE_UINT64 && value >= 0x1p63 && value < 0x1p64)
        return (uint64_t)value;
    double limit = to->kind == HD_TYPE_INT32 ? 0x1p31 : 0x1p63;
    return (uint64_t)(int64_t)(fabs(value) < limit ? value : -limit);
}

static HdScalar convert(HdScalar value, const HdType *from, const HdType *to)
{
    if (to->kind == HD_TYPE_BOOL)
        return (HdScalar){.bits = hd_type_is_float(from) ? value.real != 0 : value.bits != 0};
    if (hd_type_is_float(from) == hd_type_is_float(to))
        return value;
    if (hd_type_is_float(from))
        return (HdScalar){.bits = truncate_real(value.real, to)};
    /* Straight to float, because going through double would round twice. */
    int64_t whole = (int64_t)value.bits;
    if (to->kind == HD_TYPE_FLOAT)
        return (HdScalar){.real = hd_type_is_signed(from) ? (float)whole : (float)value.bits};
    return (HdScalar){.real = hd_type_is_signed(from) ? (double)whole : (double)value.bits};
}

static HdScalar apply_unary(HdOperator op, const HdType *type, HdScalar a)
{
    if (op == HD_OP_NOT)
        return (HdScalar){.bits = !a.bits};
    if (op == HD_OP_COMPLEMENT)
        return (HdScalar){.bits = ~a.bits};
    return hd_type_is_float(type) ? (HdScalar){.real = -a.real} : (HdScalar){.bits = -a.bits};
}

static bool is_less(const HdType *type, HdScalar a, HdScalar b)
{
    if (hd_type_is_float(type))
        return a.real < b.real;
    return hd_type_is_signed(type) ? (int64_t)a.bits < (int64_t)b.bits : a.bits < b.bits;
}

static bool compare(HdOperator op, const HdType *type, HdScalar a, HdScalar b)
{
    bool is_equal = hd_type_is_float(type) ? a.real == b.real : a.bits == b.bits;
    switch (op) {
    case HD_OP_EQUAL:
        return is_equal;
    case HD_OP_NOT_EQUAL:
        return !is_equal;
    case HD_OP_LESS:
        return is_less(type, a, b);
    case HD_OP_LESS_EQUAL:
        return is_less(type, a, b) || is_equal;
    case HD_OP_GREATER:
        return is_less(type, b, a);
    default:
        return is_less(type, b, a) || is_equal;
    }
}

/* Double has enough spare bits that rounding this to a narrower type is still exact. */
static double apply_real(HdOperator op, double a, double b)
{
    switch (op) {
    case HD_OP_ADD:
        return a + b;
    case HD_OP_SUBTRACT:
        return a - b;
    case HD_OP_MULTIPLY:
        return a * b;
    default:
        return a / b;
    }
}

static uint64_t divide(bool is_signed, uint64_t a, uint64_t b)
{
    if (!is_signed)
        return a / b;
    return (int64_t)b == -1 ? -a : (uint64_t)((int64_t)a / (int64_t)b);
}

/* False if the result is undefined. */
static bool apply_integer(HdOperator op, const HdType *type, uint64_t a, uint64_t b,
                          uint64_t *result)
{
    bool is_signed = hd_type_is_signed(type);
    switch (op) {
    case HD_OP_ADD:
        *result = a + b;
        return true;
    case HD_OP_SUBTRACT:
        *result = a - b;
        return true;
    case HD_OP_MULTIPLY:
        *result = a * b;
        return true;
    case HD_OP_DIVIDE:
    case HD_OP_REMAINDER:
        if (!b)
            return false;
        *result = op == HD_OP_DIVIDE ? divide(is_signed, a, b) : a - divide(is_signed, a, b) * b;
        return true;
    case HD_OP_SHIFT_LEFT:
    case HD_OP_SHIFT_RIGHT:
        if (b >= 8 * hd_type_scalar_size(type))
            return false;
        *result = op == HD_OP_SHIFT_LEFT ? a << b
                  : is_signed            ? (uint64_t)((int64_t)a >> b)
                                         : a >> b;
        return true;
    case HD_OP_BIT_AND:
    case HD_OP_AND:
        *result = a & b;
        return true;
    case HD_OP_BIT_XOR:
        *result = a ^ b;
        return true;
    default:
        *result = a | b;
        return true;
    }
}

static HdScalar lane_of(const HdExpr *constant, unsigned lane)
{
    if (!constant)
        return (HdScalar){0};
    return constant->constant.lanes ? constant->constant.lanes[lane] : constant->constant.value;
}

/* `type` is the first operand's. */
static bool fold_lane(const HdExpr *node, const HdType *type, const HdScalar operands[3],
                      HdScalar *result)
{
    HdScalar a = operands[0], b = operands[1];
    if (node->kind == HD_EXPR_CONVERT) {
        *result = convert(a, type, node->type);
        return node->type->kind != HD_TYPE_POINTER || !result->bits;
    }
    if (node->kind == HD_EXPR_UNARY) {
        *result = apply_unary(node->op, type, a);
        return true;
    }

    if (node->kind == HD_EXPR_CONDITIONAL)
        *result = a.bits ? b : operands[2];
    else if (node->op >= HD_OP_EQUAL && node->op <= HD_OP_GREATER_EQUAL)
        result->bits = compare(node->op, type, a, b);
    else if (hd_type_is_float(type))
        result->real = apply_real(node->op, a.real, b.real);
    else
        return apply_integer(node->op, type, a.bits, b.bits, &result->bits);
    return true;
}

HdExpr *hd_fold(HdSema *sema, HdExpr *node)
{
    const HdExpr *a = node->operands[0], *b = node->operands[1], *c = node->operands[2];
    if (!a || !hd_type_is_scalar(node->type))
        return node;
    bool has_lanes = false;
    for (size_t i = 0; i < HD_COUNT(node->operands) && node->operands[i]; i++) {
        if (node->operands[i]->kind != HD_EXPR_CONSTANT)
            return node;
        has_lanes |= node->operands[i]->constant.lanes != NULL;
    }

    unsigned count = has_lanes ? sema->unit->width : 1;
    HdScalar *lanes = hd_new_array(sema->arena, HdScalar, count);
    for (unsigned lane = 0; lane < count; lane++) {
        HdScalar operands[] = {lane_of(a, lane), lane_of(b, lane), lane_of(c, lane)};
        if (!fold_lane(node, a->type, operands, &lanes[lane]))
            return node;
        lanes[lane] = normalize(node->type, lanes[lane]);
    }
    HdExpr *constant = hd_constant(sema, node->loc, node->type, lanes[0]);
    constant->constant.lanes = has_lanes ? lanes : NULL;
    return constant;
}
