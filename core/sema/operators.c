/* Unary, binary and conditional operators. */
#include "sema/internal.h"

const char *hd_operator_spelling(HdOperator op)
{
    static const char *const spellings[] = {
        [HD_OP_NEGATE] = "-",
        [HD_OP_NOT] = "!",
        [HD_OP_COMPLEMENT] = "~",
        [HD_OP_ADD] = "+",
        [HD_OP_SUBTRACT] = "-",
        [HD_OP_MULTIPLY] = "*",
        [HD_OP_DIVIDE] = "/",
        [HD_OP_REMAINDER] = "%",
        [HD_OP_SHIFT_LEFT] = "<<",
        [HD_OP_SHIFT_RIGHT] = ">>",
        [HD_OP_BIT_AND] = "&",
        [HD_OP_BIT_OR] = "|",
        [HD_OP_BIT_XOR] = "^",
        [HD_OP_EQUAL] = "==",
        [HD_OP_NOT_EQUAL] = "!=",
        [HD_OP_LESS] = "<",
        [HD_OP_LESS_EQUAL] = "<=",
        [HD_OP_GREATER] = ">",
        [HD_OP_GREATER_EQUAL] = ">=",
        [HD_OP_AND] = "&&",
        [HD_OP_OR] = "||",
    };
    return spellings[op];
}

static bool is_comparison(HdOperator op)
{
    return op >= HD_OP_EQUAL && op <= HD_OP_GREATER_EQUAL;
}

static bool is_bitwise(HdOperator op)
{
    return op >= HD_OP_BIT_AND && op <= HD_OP_BIT_XOR;
}

static bool is_shift(HdOperator op)
{
    return op == HD_OP_SHIFT_LEFT || op == HD_OP_SHIFT_RIGHT;
}

/* `shape` with another scalar type in it, at the same rate. */
static const HdType *with_scalar(HdSema *sema, const HdType *shape, const HdType *scalar)
{
    scalar = hd_type_with_rate(sema->types, scalar, shape->rate);
    if (shape->kind != HD_TYPE_VECTOR)
        return scalar;
    return hd_type_sequence(sema->types, HD_TYPE_VECTOR, scalar, shape->count);
}

static const HdType *with_kind(HdSema *sema, const HdType *shape, HdTypeKind kind)
{
    return with_scalar(sema, shape, hd_uniform(sema, kind));
}

/* There is no arithmetic on bools, so they count as int32 there. */
static const HdType *arithmetic_form(HdSema *sema, const HdType *type)
{
    return hd_type_without_vector(type)->kind == HD_TYPE_BOOL ? with_kind(sema, type, HD_TYPE_INT32)
                                                              : type;
}

/* Unlike C, the language does not widen small integers first. */
static const HdType *more_general(HdSema *sema, const HdType *a, const HdType *b)
{
    if (a->kind == b->kind && a->enumeration == b->enumeration)
        return a;
    if (a->kind == HD_TYPE_ENUM && b->kind == HD_TYPE_ENUM)
        return hd_uniform(sema, HD_TYPE_UINT32);
    HdTypeKind first = a->kind == HD_TYPE_ENUM ? HD_TYPE_INT32 : a->kind;
    HdTypeKind second = b->kind == HD_TYPE_ENUM ? HD_TYPE_INT32 : b->kind;
    /* ISPC puts float16 above the 32-bit integers, whatever its manual says. */
    if (HD_MAX(first, second) < HD_TYPE_FLOAT && HD_MIN(first, second) == HD_TYPE_FLOAT16)
        return hd_uniform(sema, HD_TYPE_FLOAT16);
    return hd_uniform(sema, HD_MAX(first, second));
}

/* The type in which two numbers or vectors meet, or NULL. */
static const HdType *common_number(HdSema *sema, const HdType *a, const HdType *b)
{
    if (!hd_type_is_number(hd_type_without_vector(a)) ||
        !hd_type_is_number(hd_type_without_vector(b)) ||
        (a->count && b->count && a->count != b->count))
        return NULL;
    const HdType *shape =
        hd_type_with_rate(sema->types, a->count ? a : b, hd_rate_join(a->rate, b->rate));
    return with_scalar(sema, shape,
                       more_general(sema, hd_type_without_vector(a), hd_type_without_vector(b)));
}

/* Likewise, where at least one of the two is a pointer. */
static const HdType *common_pointer(HdSema *sema, const HdExpr *a, const HdExpr *b)
{
    HdRate rate = hd_rate_join(a->type->rate, b->type->rate);
    const HdType *first = hd_type_with_rate(sema->types, a->type, rate);
    const HdType *second = hd_type_with_rate(sema->types, b->type, rate);
    if (first->kind == HD_TYPE_POINTER && hd_is_null_constant(b))
        return first;
    if (second->kind == HD_TYPE_POINTER && hd_is_null_constant(a))
        return second;
    if (first->kind != second->kind)
        return NULL;
    if (hd_same_but_for_const(first, second))
        return first->element->is_const ? first : second;
    if (hd_type_points_to_soa(first) || hd_type_points_to_soa(second))
        return NULL;
    if (first->element->kind == HD_TYPE_VOID)
        return first;
    return second->element->kind == HD_TYPE_VOID ? second : NULL;
}

static const HdType *common_type(HdSema *sema, const HdExpr *a, const HdExpr *b)
{
    if (a->type->kind == HD_TYPE_POINTER || b->type->kind == HD_TYPE_POINTER)
        return common_pointer(sema, a, b);
    return common_number(sema, a->type, b->type);
}

static HdExpr *operation(HdSema *sema, HdExprKind kind, HdLoc loc, HdOperator op,
                         const HdType *type, HdExpr *a, HdExpr *b)
{
    HdExpr *node = hd_node(sema, kind, loc, type, a, b, NULL);
    node->op = op;
    return hd_fold(sema, node);
}

static HdExpr *report_operand(HdSema *sema, HdLoc loc, const char *spelling, const HdExpr *a)
{
    return hd_sema_error(sema, loc, "operator '%s' cannot take '%s'", spelling,
                         hd_spell(sema, a->type));
}

static HdExpr *report_operands(HdSema *sema, HdLoc loc, HdOperator op, const HdExpr *a,
                               const HdExpr *b)
{
    return hd_sema_error(sema, loc, "operator '%s' cannot take '%s' and '%s'",
                         hd_operator_spelling(op), hd_spell(sema, a->type),
                         hd_spell(sema, b->type));
}

HdExpr *hd_expr_plus(HdSema *sema, HdLoc loc, HdExpr *a)
{
    a = hd_value(sema, a);
    if (a->type->kind == HD_TYPE_VOID)
        return report_operand(sema, loc, "+", a);
    return hd_expr_cast(sema, loc, a->type, a);
}

HdExpr *hd_expr_unary(HdSema *sema, HdLoc loc, HdOperator op, HdExpr *a)
{
    HdExpr *call = hd_call_operator(sema, loc, hd_operator_spelling(op), a, NULL);
    if (call)
        return call;
    a = hd_value(sema, a);
    if (hd_is_poison(a))
        return a;
    const HdType *scalar = hd_type_without_vector(a->type);
    bool fits = op == HD_OP_NOT ? hd_type_is_scalar(scalar) : hd_type_is_number(scalar);
    if (!fits || (op == HD_OP_COMPLEMENT && hd_type_is_float(scalar)))
        return report_operand(sema, loc, hd_operator_spelling(op), a);
    const HdType *type =
        op == HD_OP_NOT ? with_kind(sema, a->type, HD_TYPE_BOOL) : arithmetic_form(sema, a->type);
    return operation(sema, HD_EXPR_UNARY, loc, op, type, hd_coerce(sema, a, type), NULL);
}

HdExpr *hd_offset(HdSema *sema, HdLoc loc, HdOperator op, HdExpr *pointer, HdExpr *count)
{
    if (!hd_require_complete(sema, loc, pointer->type->element, "an element in pointer arithmetic"))
        return sema->poison;
    count = hd_coerce(sema, count, arithmetic_form(sema, count->type));
    HdRate rate = hd_rate_join(pointer->type->rate, count->type->rate);
    HdExpr *node =
        hd_node(sema, HD_EXPR_OFFSET, loc, hd_type_with_rate(sema->types, pointer->type, rate),
                pointer, count, NULL);
    node->op = op;
    return node;
}

/* As in an index, a float loses its fraction. */
static HdExpr *as_count(HdSema *sema, HdExpr *number)
{
    if (!hd_type_is_float(number->type))
        return number;
    return hd_coerce(sema, number, with_kind(sema, number->type, HD_TYPE_INT64));
}

static HdExpr *pointer_arithmetic(HdSema *sema, HdLoc loc, HdOperator op, HdExpr *a, HdExpr *b)
{
    if ((op == HD_OP_ADD || op == HD_OP_SUBTRACT) && hd_type_is_number(b->type))
        return hd_offset(sema, loc, op, a, as_count(sema, b));
    if (op == HD_OP_ADD && hd_type_is_number(a->type))
        return hd_offset(sema, loc, op, b, as_count(sema, a));
    if (op != HD_OP_SUBTRACT || a->type->kind != b->type->kind ||
        !hd_same_but_for_const(a->type->element, b->type->element))
        return report_operands(sema, loc, op, a, b);
    if (!hd_require_complete(sema, loc, a->type->element, "an element in pointer arithmetic"))
        return sema->poison;
    const HdType *type = common_pointer(sema, a, b);
    return hd_node(sema, HD_EXPR_DIFFERENCE, loc, with_kind(sema, type, HD_TYPE_INT64),
                   hd_coerce(sema, a, type), hd_coerce(sema, b, type), NULL);
}

static HdExpr *logical(HdSema *sema, HdLoc loc, HdOperator op, HdExpr *a, HdExpr *b)
{
    if (!hd_type_is_scalar(hd_type_without_vector(a->type)) ||
        !hd_type_is_scalar(hd_type_without_vector(b->type)))
        return report_operands(sema, loc, op, a, b);
    a = hd_coerce(sema, a, with_kind(sema, a->type, HD_TYPE_BOOL));
    b = hd_coerce(sema, b, with_kind(sema, b->type, HD_TYPE_BOOL));
    const HdType *type = common_number(sema, a->type, b->type);
    if (!type)
        return hd_is_poison(a) || hd_is_poison(b) ? sema->poison
                                                  : report_operands(sema, loc, op, a, b);
    if (type->kind == HD_TYPE_VECTOR)
        return hd_expr_binary(sema, loc, op == HD_OP_AND ? HD_OP_BIT_AND : HD_OP_BIT_OR, a, b);
    return operation(sema, HD_EXPR_LOGICAL, loc, op, type, a, b);
}

static void warn_if_undefined(HdSema *sema, HdLoc loc, HdOperator op, const HdExpr *b)
{
    if (b->kind != HD_EXPR_CONSTANT || b->constant.lanes || !hd_type_is_integer(b->type))
        return;
    uint64_t value = b->constant.value.bits;
    if ((op == HD_OP_DIVIDE || op == HD_OP_REMAINDER) && !value)
        hd_sema_warning(sema, loc, "division by zero is undefined");
    if (is_shift(op) && value >= 8 * hd_type_scalar_size(b->type))
        hd_sema_warning(sema, loc, "shifting '%s' by %lld is undefined", hd_spell(sema, b->type),
                        (long long)value);
}

HdExpr *hd_expr_binary(HdSema *sema, HdLoc loc, HdOperator op, HdExpr *a, HdExpr *b)
{
    HdExpr *call = hd_call_operator(sema, loc, hd_operator_spelling(op), a, b);
    if (call)
        return call;
    a = hd_value(sema, a);
    b = hd_value(sema, b);
    if (hd_is_poison(a) || hd_is_poison(b))
        return sema->poison;
    if (op == HD_OP_AND || op == HD_OP_OR)
        return logical(sema, loc, op, a, b);
    if (!is_comparison(op) &&
        (a->type->kind == HD_TYPE_POINTER || b->type->kind == HD_TYPE_POINTER))
        return pointer_arithmetic(sema, loc, op, a, b);

    const HdType *type = common_type(sema, a, b);
    bool needs_integers = op == HD_OP_REMAINDER || is_shift(op) || is_bitwise(op);
    if (!type || (needs_integers && (hd_type_is_float(hd_type_without_vector(a->type)) ||
                                     hd_type_is_float(hd_type_without_vector(b->type)))))
        return report_operands(sema, loc, op, a, b);
    if (is_shift(op))
        type = with_scalar(sema, type, hd_type_without_vector(a->type));
    if (!is_comparison(op) && !is_bitwise(op))
        type = arithmetic_form(sema, type);

    b = hd_coerce(sema, b, type);
    warn_if_undefined(sema, loc, op, b);
    return operation(sema, HD_EXPR_BINARY, loc, op,
                     is_comparison(op) ? with_kind(sema, type, HD_TYPE_BOOL) : type,
                     hd_coerce(sema, a, type), b);
}

static const HdType *conditional_type(HdSema *sema, const HdType *test, const HdExpr *a,
                                      const HdExpr *b)
{
    const HdType *type;
    if (a->type->kind == b->type->kind && a->type->record == b->type->record &&
        (a->type->record || a->type->kind == HD_TYPE_VOID))
        type = a->type->rate == HD_VARYING ? a->type : b->type;
    else
        type = common_type(sema, a, b);
    if (type && test->kind == HD_TYPE_VECTOR)
        return common_number(sema, type, with_scalar(sema, test, hd_type_without_vector(type)));
    return type ? hd_type_with_rate(sema->types, type, hd_rate_join(test->rate, type->rate)) : NULL;
}

HdExpr *hd_expr_conditional(HdSema *sema, HdLoc loc, HdExpr *test, HdExpr *a, HdExpr *b)
{
    if (test->type->kind == HD_TYPE_VECTOR)
        test = hd_coerce(sema, test, with_kind(sema, test->type, HD_TYPE_BOOL));
    else
        test = hd_expr_condition(sema, test);
    a = hd_value(sema, a);
    b = hd_value(sema, b);
    if (hd_is_poison(test) || hd_is_poison(a) || hd_is_poison(b))
        return sema->poison;
    const HdType *type = conditional_type(sema, test->type, a, b);
    if (!type)
        return hd_sema_error(sema, loc, "a '%s' cannot choose between '%s' and '%s'",
                             hd_spell(sema, test->type), hd_spell(sema, a->type),
                             hd_spell(sema, b->type));
    if (test->type->rate == HD_VARYING && !hd_require_per_lane(sema, loc, type))
        return sema->poison;
    return hd_fold(sema, hd_node(sema, HD_EXPR_CONDITIONAL, loc, type, test,
                                 hd_coerce(sema, a, type), hd_coerce(sema, b, type)));
}

HdExpr *hd_expr_comma(HdSema *sema, HdLoc loc, HdExpr *a, HdExpr *b)
{
    a = hd_value(sema, a);
    b = hd_value(sema, b);
    return hd_node(sema, HD_EXPR_COMMA, loc, b->type, a, b, NULL);
}
