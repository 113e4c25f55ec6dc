/* Reading values, implicit conversions, casts, and the binding of references. */
#include "sema/internal.h"

bool hd_require_per_lane(HdSema *sema, HdLoc loc, const HdType *type)
{
    if (!type->record || !hd_type_holds_uniform(sema->types, type))
        return true;
    hd_sema_error(sema, loc,
                  "struct '%s' has a member declared uniform, so the lanes cannot each have a "
                  "different one",
                  type->record->name);
    return false;
}

static HdExpr *choose_function(HdSema *sema, const HdExpr *set, const HdType *type)
{
    const char *name = set->overloads->name;
    HdFunction *function = type ? hd_overload_of_type(sema, set->overloads, type) : NULL;
    if (!function)
        function = hd_overload_of_type(sema, set->overloads, NULL);
    if (!function && type)
        return hd_sema_error(sema, set->loc, "no overload of '%s' has type '%s'", name,
                             hd_spell(sema, type));
    if (!function)
        return hd_sema_error(sema, set->loc,
                             "'%s' is overloaded, and nothing here says which one is meant", name);
    if (function->is_regcall)
        return hd_sema_error(sema, set->loc, "'%s' is __regcall, so no pointer can point to it",
                             name);
    return hd_function_pointer(sema, set->loc,
                               function->primitive ? hd_wrap_primitive(sema, function) : function);
}

static const HdType *decayed_element(const HdExpr *array)
{
    return (array->object ? array->object : array->type)->element;
}

const HdType *hd_value_type(HdSema *sema, const HdExpr *expr)
{
    if (expr->type->kind != HD_TYPE_ARRAY)
        return expr->type;
    return hd_type_pointer(sema->types, decayed_element(expr),
                           expr->is_per_lane ? HD_VARYING : HD_UNIFORM);
}

const HdExpr *hd_known_value(const HdExpr *expr)
{
    if (expr->kind != HD_EXPR_VARIABLE || !expr->variable->type->is_const)
        return expr;
    const HdExpr *value = expr->variable->initializer;
    return value && value->kind == HD_EXPR_CONSTANT ? value : expr;
}

/* ISPC reads a struct with a uniform member through "*pointer", though not by an index. */
static HdExpr *gather_with_loss(HdSema *sema, HdExpr *place)
{
    if (place->kind != HD_EXPR_DEREF || place->operands[0]->kind == HD_EXPR_OFFSET) {
        hd_require_per_lane(sema, place->loc, place->type);
        return sema->poison;
    }
    hd_sema_warning(sema, place->loc,
                    "struct '%s' has a member declared uniform, which keeps only the first running "
                    "lane's value",
                    place->type->record->name);
    return hd_node(sema, HD_EXPR_CONVERT, place->loc, place->type, place, NULL, NULL);
}

HdExpr *hd_value(HdSema *sema, HdExpr *expr)
{
    if (hd_is_overload_set(expr))
        return choose_function(sema, expr, NULL);
    if (expr->type->kind == HD_TYPE_ARRAY)
        return hd_address_as(sema, expr->loc, expr, decayed_element(expr));
    hd_warn_if_past_end(sema, expr);
    if (expr->type->record && !hd_require_complete(sema, expr->loc, expr->type, "this value"))
        return sema->poison;
    if (expr->type->record && expr->is_per_lane && hd_type_holds_uniform(sema->types, expr->type))
        return gather_with_loss(sema, expr);
    if (hd_known_value(expr) == expr)
        return expr;
    HdExpr *constant = hd_arena_copy(sema->arena, hd_known_value(expr), sizeof(HdExpr));
    constant->loc = expr->loc;
    constant->constant.is_literal = false;
    return constant;
}

bool hd_same_but_for_const(const HdType *a, const HdType *b)
{
    for (; a != b; a = a->element, b = b->element) {
        if (a->kind != b->kind || a->rate != b->rate || a->count != b->count ||
            a->record != b->record || a->enumeration != b->enumeration ||
            a->kind == HD_TYPE_FUNCTION)
            return false;
    }
    return true;
}

static bool scalar_converts(const HdType *from, const HdType *to, bool is_cast)
{
    if (!hd_type_is_scalar(from) || !hd_type_is_scalar(to))
        return false;
    if (hd_type_points_to_soa(from) && to->kind == HD_TYPE_POINTER)
        return hd_same_but_for_const(from->element, to->element);
    if (from->kind == HD_TYPE_POINTER && to->kind == HD_TYPE_POINTER)
        return is_cast || to->element->kind == HD_TYPE_VOID ||
               hd_same_but_for_const(from->element, to->element);
    if (from->kind == HD_TYPE_POINTER)
        return to->kind == HD_TYPE_BOOL || (is_cast && hd_type_is_integer(to));
    if (to->kind == HD_TYPE_POINTER)
        return is_cast && hd_type_is_integer(from);
    return is_cast || to->kind != HD_TYPE_ENUM || from->enumeration == to->enumeration;
}

/* Leaves the rates of `from` and `to` themselves aside. */
static bool kind_converts(const HdType *from, const HdType *to, bool is_cast)
{
    if (to->kind == HD_TYPE_STRUCT)
        return from->record == to->record;
    if (to->kind != HD_TYPE_VECTOR)
        return scalar_converts(from, to, is_cast);
    if (from->kind == HD_TYPE_VECTOR)
        return from->count == to->count && scalar_converts(from->element, to->element, is_cast);
    return hd_type_is_number(from) && scalar_converts(from, to->element, is_cast);
}

static bool loses_lanes(const HdType *from, const HdType *to)
{
    return from->rate == HD_VARYING && to->rate == HD_UNIFORM;
}

bool hd_can_convert(HdSema *sema, const HdExpr *expr, const HdType *to)
{
    const HdType *from = hd_value_type(sema, expr);
    if (loses_lanes(from, to))
        return false;
    return (to->kind == HD_TYPE_POINTER && hd_is_null_constant(hd_known_value(expr))) ||
           kind_converts(from, to, false);
}

static HdExpr *conversion(HdSema *sema, HdLoc loc, HdExpr *value, const HdType *to)
{
    return hd_fold(sema, hd_node(sema, HD_EXPR_CONVERT, loc, to, value, NULL, NULL));
}

HdExpr *hd_coerce(HdSema *sema, HdExpr *value, const HdType *to)
{
    to = hd_unqualified(sema, to);
    if (value->type == to || hd_is_poison(value))
        return value;
    if (to->kind == HD_TYPE_POINTER && hd_is_null_constant(value))
        return hd_constant(sema, value->loc, to, (HdScalar){0});
    if (to->kind != HD_TYPE_VECTOR || value->kind != HD_EXPR_CONSTANT)
        return conversion(sema, value->loc, value, to);

    /* Written out, a constant can initialize a static vector. */
    HdExpr *element = hd_coerce(sema, value, to->element);
    HdExprs elements = {0};
    while (elements.count < to->count)
        hd_push(sema->arena, &elements, element);
    return hd_node_with_list(
        sema, hd_node(sema, HD_EXPR_AGGREGATE, value->loc, to, NULL, NULL, NULL), elements);
}

static HdExpr *report_mismatch(HdSema *sema, HdLoc loc, const HdType *from, const HdType *to,
                               const char *where)
{
    const char *hint = "";
    if (loses_lanes(from, to) && kind_converts(from, to, true))
        hint = "; a varying value cannot become uniform";
    else if (kind_converts(from, to, true))
        hint = " without a cast";
    else if (hd_type_points_to_soa(from) && to->kind == HD_TYPE_POINTER)
        hint = "; a pointer into an soa array is more than an address";
    return hd_sema_error(sema, loc, "cannot convert '%s' to '%s' %s%s", hd_spell(sema, from),
                         hd_spell(sema, to), where, hint);
}

bool hd_binds_directly(const HdExpr *expr, const HdType *element)
{
    const HdType *object = expr->object;
    if (!object || expr->is_per_lane || expr->columns || (object->is_const && !element->is_const))
        return false;
    if (object->kind == HD_TYPE_ARRAY && element->kind == HD_TYPE_ARRAY && !element->count)
        return hd_same_but_for_const(object->element, element->element);
    return hd_same_but_for_const(object, element);
}

static HdExpr *bind_reference(HdSema *sema, HdExpr *expr, const HdType *reference,
                              const char *where)
{
    const HdType *element = reference->element;
    HdExpr *place = hd_as_place(sema, expr);
    if (hd_binds_directly(place, element))
        return hd_address_as(sema, expr->loc, place, element);

    /* What remains is bound to a copy, which would lose a write that was meant for a place. */
    if (!element->is_const && (expr->object || expr->type != element)) {
        const char *hint = expr->is_per_lane ? "; each lane has a different address"
                           : expr->columns   ? "; its parts lie apart in an soa array"
                                             : "";
        return hd_sema_error(sema, expr->loc, "cannot bind '%s' to '%s' %s%s",
                             hd_spell(sema, reference),
                             hd_spell(sema, expr->object ? expr->object : expr->type), where, hint);
    }
    HdExpr *value = hd_convert(sema, expr, element, where);
    if (value->object)
        value = conversion(sema, value->loc, value, element);
    return hd_address_as(sema, expr->loc, value, element);
}

static HdExpr *value_for(HdSema *sema, HdExpr *expr, const HdType *to)
{
    if (hd_is_overload_set(expr) && to->kind == HD_TYPE_POINTER &&
        to->element->kind == HD_TYPE_FUNCTION)
        return choose_function(sema, expr, to->element);
    return hd_value(sema, expr);
}

HdExpr *hd_convert(HdSema *sema, HdExpr *expr, const HdType *to, const char *where)
{
    if (hd_is_poison(expr) || to->kind == HD_TYPE_POISON)
        return sema->poison;
    if (to->kind == HD_TYPE_REFERENCE)
        return bind_reference(sema, expr, to, where);
    HdExpr *value = value_for(sema, expr, to);
    if (hd_is_poison(value))
        return value;
    const HdType *from = value->type;
    if (!hd_can_convert(sema, value, to))
        return report_mismatch(sema, expr->loc, from, hd_unqualified(sema, to), where);
    if (from->kind == HD_TYPE_POINTER && to->kind == HD_TYPE_POINTER && from->element->is_const &&
        !to->element->is_const && to->element->kind != HD_TYPE_VOID)
        hd_sema_warning(sema, expr->loc, "converting '%s' to '%s' %s discards const",
                        hd_spell(sema, from), hd_spell(sema, to), where);
    return hd_coerce(sema, value, to);
}

HdExpr *hd_expr_condition(HdSema *sema, HdExpr *a)
{
    a = hd_value(sema, a);
    return hd_convert(sema, a, hd_type_basic(sema->types, HD_TYPE_BOOL, a->type->rate),
                      "in a condition");
}

/* (T &)a is *(T *)&a. */
static HdExpr *cast_to_reference(HdSema *sema, HdLoc loc, const HdType *type, HdExpr *a)
{
    if (a->columns)
        return hd_sema_error(sema, loc, "a part of an soa array cannot be cast to a reference");
    HdExpr *address = hd_expr_address(sema, loc, a);
    const HdType *pointer = hd_type_pointer(sema->types, type->element, address->type->rate);
    return hd_referent(sema, loc, hd_expr_cast(sema, loc, pointer, address));
}

HdExpr *hd_expr_cast(HdSema *sema, HdLoc loc, const HdType *type, HdExpr *a)
{
    if (type->kind == HD_TYPE_POISON)
        return sema->poison;
    if (type->kind == HD_TYPE_REFERENCE)
        return cast_to_reference(sema, loc, type, a);
    a = value_for(sema, a, type);
    if (hd_is_poison(a) || type->kind == HD_TYPE_VOID)
        return a;
    type = hd_unqualified(sema, hd_type_bind(sema->types, type, a->type->rate));
    if (loses_lanes(a->type, type) || !kind_converts(a->type, type, true))
        return report_mismatch(sema, loc, a->type, type, "in a cast");
    return a->object ? conversion(sema, loc, a, type) : hd_coerce(sema, a, type);
}
