/* Values and places. */
#include <string.h>

#include "builder/internal.h"

/* Has the parts of a new place's address computed here. Those of the whole round it have been. */
static void fix_address(HdBuilder *b, HdExpr *place)
{
    HdExpr **operands = place->operands;
    if (place->kind == HD_EXPR_DEREF && operands[0]->kind == HD_EXPR_OFFSET)
        operands = operands[0]->operands;
    if (place->kind == HD_EXPR_DEREF)
        operands[0] = hd_schedule_value(b, operands[0]);
    if (operands[1])
        operands[1] = hd_schedule_value(b, operands[1]);
}

static bool is_usable_anywhere(const HdExpr *expr)
{
    if (expr->kind == HD_EXPR_VARIABLE)
        return expr->variable->storage != HD_STORAGE_LOCAL;
    return expr->kind == HD_EXPR_CONSTANT || expr->kind == HD_EXPR_FUNCTION;
}

static HdNode node_of(HdBuilder *b, HdExpr *expr)
{
    if (!hd_builder_ok(b))
        return (HdNode){0};
    if (expr->type->kind == HD_TYPE_VOID && !hd_is_overload_set(expr)) {
        hd_builder_perform(b, expr);
        return hd_builder_add_node(b, (HdBuiltNode){0});
    }
    if (expr->object)
        fix_address(b, expr);
    else
        expr = hd_schedule_value(b, expr);
    return hd_builder_add_node(
        b, (HdBuiltNode){.expr = expr, .block = is_usable_anywhere(expr) ? NULL : b->block});
}

static HdNode constant_of(HdBuilder *b, HdDataKind kind, HdExpr *number)
{
    const HdType *type = hd_uniform(b->sema, hd_builder_number_kind(b, kind));
    if (!hd_builder_ok(b))
        return (HdNode){0};
    HdExpr *constant = hd_expr_cast(b->sema, b->loc, type, number);
    if (constant->kind == HD_EXPR_CONSTANT)
        constant->constant.is_literal = true;
    return node_of(b, constant);
}

HdNode hd_build_integer(HdBuilder *b, HdDataKind kind, int64_t value)
{
    return constant_of(b, kind, hd_expr_integer(b->sema, b->loc, HD_TYPE_INT64, (uint64_t)value));
}

HdNode hd_build_real(HdBuilder *b, HdDataKind kind, double value)
{
    return constant_of(b, kind, hd_expr_real(b->sema, b->loc, HD_TYPE_DOUBLE, value));
}

HdNode hd_build_int(HdBuilder *b, int32_t value)
{
    return hd_build_integer(b, HD_DATA_INT32, value);
}

HdNode hd_build_float(HdBuilder *b, float value)
{
    return hd_build_real(b, HD_DATA_FLOAT, value);
}

HdNode hd_build_null(HdBuilder *b)
{
    return node_of(b, hd_expr_null(b->sema, b->loc));
}

HdNode hd_build_sizeof(HdBuilder *b, HdBuiltType type)
{
    return node_of(b, hd_expr_sizeof(b->sema, b->loc, hd_builder_type(b, type)));
}

HdNode hd_build_reflect(HdBuilder *b, const char *key)
{
    return node_of(b, hd_expr_reflect(b->sema, b->loc, hd_builder_text(b, key)));
}

HdNode hd_build_name(HdBuilder *b, const char *name)
{
    HdDetour detour;
    if (!hd_builder_begin_spelling(b, name, &detour))
        return (HdNode){0};
    name = hd_parser_expect_name(b->parser, "a name");
    HdExpr *expr = name ? hd_parse_name_use(b->parser, b->loc, name) : b->sema->poison;
    hd_builder_end_spelling(b, detour);
    if (hd_is_poison(expr))
        hd_builder_refuse(b, "'%s' cannot be used", name ? name : "");
    return node_of(b, expr);
}

HdNode hd_build_read(HdBuilder *b, HdNode place)
{
    return hd_build_unary(b, "+", place);
}

HdNode hd_build_unary(HdBuilder *b, const char *op, HdNode operand)
{
    op = hd_builder_text(b, op);
    HdExpr *a = hd_builder_expr(b, operand);
    if (!hd_builder_ok(b))
        return (HdNode){0};
    if (strcmp(op, "+") == 0)
        return node_of(b, hd_expr_plus(b->sema, b->loc, a));
    if (strcmp(op, "*") == 0)
        return node_of(b, hd_expr_deref(b->sema, b->loc, a));
    if (strcmp(op, "&") == 0)
        return node_of(b, hd_expr_address(b->sema, b->loc, a));
    for (HdOperator unary = HD_OP_NEGATE; unary <= HD_OP_COMPLEMENT; unary++)
        if (strcmp(op, hd_operator_spelling(unary)) == 0)
            return node_of(b, hd_expr_unary(b->sema, b->loc, unary, a));
    hd_builder_refuse(b, "'%s' is not a unary operator", op);
    return (HdNode){0};
}

static HdNode node_of_choice(HdBuilder *b, HdExpr *choice, bool arms_have_effect)
{
    if (!hd_builder_ok(b))
        return (HdNode){0};
    /* A constant test may have left just one of the places. */
    if (choice->object)
        choice = hd_expr_plus(b->sema, b->loc, choice);
    return node_of(b, hd_schedule_choice(b, choice, arms_have_effect));
}

static bool is_guard_with_effect(const HdBuilder *b, const HdExpr *arm)
{
    const HdBuiltBlock *origin = hd_schedule_block_of(arm);
    return origin && origin->has_ended && origin->parent == b->block && hd_schedule_has_effect(arm);
}

static HdNode logical(HdBuilder *b, HdNode left, HdOperator op, HdNode right)
{
    HdExpr *first = hd_builder_expr(b, left), *second = hd_builder_arm(b, right);
    bool has_effect = is_guard_with_effect(b, second);
    return node_of_choice(b, hd_expr_binary(b->sema, b->loc, op, first, second), has_effect);
}

HdNode hd_build_binary(HdBuilder *b, HdNode left, const char *op, HdNode right)
{
    op = hd_builder_text(b, op);
    if (strcmp(op, "&&") == 0 || strcmp(op, "||") == 0)
        return logical(b, left, *op == '&' ? HD_OP_AND : HD_OP_OR, right);
    HdExpr *first = hd_builder_expr(b, left), *second = hd_builder_expr(b, right);
    for (HdOperator binary = HD_OP_ADD; binary <= HD_OP_OR && hd_builder_ok(b); binary++)
        if (strcmp(op, hd_operator_spelling(binary)) == 0)
            return node_of(b, hd_expr_binary(b->sema, b->loc, binary, first, second));
    hd_builder_refuse(b, "'%s' is not a binary operator", op);
    return (HdNode){0};
}

HdNode hd_build_select(HdBuilder *b, HdNode test, HdNode yes, HdNode no)
{
    HdExpr *condition = hd_builder_expr(b, test);
    HdExpr *first = hd_builder_arm(b, yes), *second = hd_builder_arm(b, no);
    if (!hd_builder_ok(b))
        return (HdNode){0};
    bool has_effect = is_guard_with_effect(b, first) || is_guard_with_effect(b, second);
    return node_of_choice(b, hd_expr_conditional(b->sema, b->loc, condition, first, second),
                          has_effect);
}

static bool has_varying_item(const HdExpr *item)
{
    if (!hd_is_braces(item))
        return item->type->rate == HD_VARYING;
    HD_EACH (i, item->list)
        if (has_varying_item(item->list.items[i]))
            return true;
    return false;
}

HdNode hd_build_cast(HdBuilder *b, HdBuiltType type, HdNode operand)
{
    HdExpr *a = hd_builder_initializer(b, operand);
    const HdType *to = hd_builder_type(b, type);
    if (!hd_is_braces(a))
        return node_of(b, hd_expr_cast(b->sema, b->loc, to, a));
    bool has_members = to->kind == HD_TYPE_STRUCT && to->record->members.count;
    if (!has_members && to->kind != HD_TYPE_VECTOR) {
        hd_builder_refuse(b,
                          "a list can only be an initializer, or be cast to a struct or a vector");
        return (HdNode){0};
    }
    to = hd_type_bind(b->sema->types, to, has_varying_item(a) ? HD_VARYING : HD_UNIFORM);
    return node_of(b, hd_initializer(b->sema, a, hd_unqualified(b->sema, to)));
}

HdNode hd_build_index(HdBuilder *b, HdNode sequence, HdNode index)
{
    HdExpr *a = hd_builder_expr(b, sequence);
    return node_of(b, hd_expr_index(b->sema, b->loc, a, hd_builder_expr(b, index)));
}

HdNode hd_build_member(HdBuilder *b, HdNode whole, const char *name)
{
    name = hd_builder_new_name(b, name);
    HdExpr *a = hd_builder_expr(b, whole);
    if (a->type->kind == HD_TYPE_POINTER)
        a = hd_builder_expr(b, hd_build_unary(b, "*", whole));
    return node_of(b, hd_expr_member(b->sema, b->loc, a, name));
}

HdNode hd_build_call(HdBuilder *b, HdNode callee, const HdNode *arguments, size_t count)
{
    HdExpr *function = hd_builder_expr(b, callee);
    HdExprs passed = hd_builder_exprs(b, arguments, count);
    if (!hd_builder_ok(b))
        return (HdNode){0};
    return node_of(b, hd_expr_call(b->sema, b->loc, function, passed));
}

HdNode hd_build_list(HdBuilder *b, const HdNode *items, size_t count)
{
    HdExprs list = {0};
    for (size_t i = 0; i < count && hd_builder_has_items(b, items, count); i++)
        hd_push(b->sema->arena, &list, hd_builder_initializer(b, items[i]));
    return hd_builder_add_node(
        b, (HdBuiltNode){.expr = hd_expr_braces(b->sema, b->loc, list), .block = b->block});
}
