/* Assignments, compound assignments, increments and decrements. */
#include "sema/internal.h"

static bool require_writable(HdSema *sema, HdLoc loc, HdExpr *target)
{
    if (hd_is_poison(target))
        return false;
    hd_warn_if_past_end(sema, target);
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
        return hd_require_complete(sema, loc, target->type, "this value");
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
    target = hd_as_place(sema, target);
    if (!require_writable(sema, loc, target))
        return sema->poison;
    /* Each lane copies a struct of its own, members that are declared uniform included. */
    if (target->is_per_lane && value->is_per_lane && value->type == target->type &&
        value->type->record)
        return store(sema, loc, target, value);
    return store(sema, loc, target, hd_convert(sema, value, target->type, "in an assignment"));
}

/* Unlike C, ISPC converts the operand to the target's type before it does the arithmetic. */
static HdExpr *convert_operand(HdSema *sema, HdOperator op, const HdType *type, HdExpr *value)
{
    if (type->kind == HD_TYPE_POINTER || type->record)
        return value;
    if (type->enumeration)
        type = hd_type_basic(sema->types, HD_TYPE_UINT32, type->rate);
    if ((op == HD_OP_MULTIPLY || op == HD_OP_DIVIDE) && hd_type_is_integer(type) &&
        hd_type_is_float(value->type))
        hd_sema_warning(sema, value->loc, "this operand loses its fraction before '%s=' is applied",
                        hd_operator_spelling(op));
    return hd_convert(sema, value, type, "in an assignment");
}

static HdExpr *update(HdSema *sema, HdLoc loc, HdOperator op, HdExpr *target, HdExpr *value)
{
    target = hd_as_place(sema, target);
    if (!require_writable(sema, loc, target))
        return sema->poison;
    const HdType *type = target->type;
    HdExpr *current = hd_node(sema, HD_EXPR_CURRENT, loc, type, NULL, NULL, NULL);
    HdExpr *result = hd_expr_binary(sema, loc, op, current, convert_operand(sema, op, type, value));
    return store(sema, loc, target,
                 type->enumeration ? hd_coerce(sema, result, type)
                                   : hd_convert(sema, result, type, "in an assignment"));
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
    HdExpr *step = update(sema, loc, op, target, hd_expr_integer(sema, loc, HD_TYPE_INT32, 1));
    if (!hd_is_poison(step))
        step->yields_old = is_postfix;
    return step;
}
