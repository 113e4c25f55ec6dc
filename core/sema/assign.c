/* Assignments, compound assignments, increments and decrements. */
#include "sema/internal.h"

static bool require_writable(HdSema *sema, HdLoc loc, HdExpr *target)
{
    if (hd_is_poison(target))
        return false;
    if (target->kind == HD_EXPR_SWIZZLE)
        hd_sema_error(sema, loc, "cannot assign to a swizzle of several elements");
    else if (!target->object)
        hd_sema_error(sema, loc, "cannot assign to a value that is not stored anywhere");
    else if (target->object->kind == HD_TYPE_ARRAY)
        hd_sema_error(sema, loc, "cannot assign to a whole array");
    else if (target->object->is_const && target->kind == HD_EXPR_VARIABLE)
        hd_sema_error(sema, loc, "cannot assign to '%s', which is const", target->variable->name);
    else if (target->object->is_const)
        hd_sema_error(sema, loc, "cannot assign to a '%s'", hd_spell(sema, target->object));
    else
        return !hd_is_poison(hd_value(sema, target));
    return false;
}

static HdExpr *store(HdSema *sema, HdLoc loc, HdExpr *target, HdExpr *value)
{
    return hd_node(sema, HD_EXPR_ASSIGN, loc, target->type, target, value, NULL);
}

HdExpr *hd_expr_assign(HdSema *sema, HdLoc loc, HdExpr *target, HdExpr *value)
{
    HdExpr *call = hd_call_operator(sema, loc, "=", target, value);
    if (call)
        return call;
    if (!require_writable(sema, loc, target))
        return sema->poison;
    return store(sema, loc, target, hd_convert(sema, value, target->type, "in an assignment"));
}

static HdExpr *update(HdSema *sema, HdLoc loc, HdOperator op, HdExpr *target, HdExpr *value)
{
    if (!require_writable(sema, loc, target))
        return sema->poison;
    HdExpr *current = hd_node(sema, HD_EXPR_CURRENT, loc, target->type, NULL, NULL, NULL);
    HdExpr *result = hd_expr_binary(sema, loc, op, current, value);
    /* Arithmetic gives an integer, which an enum takes back here without a cast. */
    if (target->type->enumeration && hd_type_is_integer(result->type) &&
        result->type->rate == target->type->rate)
        result = hd_coerce(sema, result, target->type);
    return store(sema, loc, target, hd_convert(sema, result, target->type, "in an assignment"));
}

HdExpr *hd_expr_update(HdSema *sema, HdLoc loc, HdOperator op, HdExpr *target, HdExpr *value)
{
    if (target->type->record || value->type->record) {
        const char *spelling = hd_format(sema->arena, "%s=", hd_operator_spelling(op));
        HdExpr *call = hd_call_operator(sema, loc, spelling, target, value);
        if (call)
            return call;
    }
    return update(sema, loc, op, target, value);
}

HdExpr *hd_expr_step(HdSema *sema, HdLoc loc, HdOperator op, HdExpr *target, bool is_postfix)
{
    const char *spelling = op == HD_OP_ADD ? "++" : "--";
    if (target->type->record) {
        HdExpr *marker = is_postfix ? hd_expr_integer(sema, loc, HD_TYPE_INT32, 0) : NULL;
        HdExpr *call = hd_call_operator(sema, loc, spelling, target, marker);
        return call ? call
                    : hd_sema_error(sema, loc, "operator '%s' cannot take '%s'", spelling,
                                    hd_spell(sema, target->type));
    }
    /* The least general integer, so that the sum keeps the target's type. */
    HdExpr *step = update(sema, loc, op, target, hd_expr_integer(sema, loc, HD_TYPE_INT8, 1));
    if (!hd_is_poison(step))
        step->yields_old = is_postfix;
    return step;
}
