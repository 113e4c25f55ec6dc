/* Variables, dereferences, members, elements and addresses. */
#include <string.h>

#include "sema/internal.h"

static HdExpr *place(HdSema *sema, HdExprKind kind, HdLoc loc, const HdType *object,
                     bool is_per_lane, HdExpr *a, HdExpr *b)
{
    const HdType *type = is_per_lane ? hd_type_with_rate(sema->types, object, HD_VARYING) : object;
    HdExpr *node = hd_node(sema, kind, loc, type, a, b, NULL);
    if (!hd_is_poison(node)) {
        node->object = object;
        node->is_per_lane = is_per_lane;
    }
    return node;
}

static HdExpr *held_in(HdExpr *node, const HdType *columns)
{
    if (hd_type_is_aggregate(node->type))
        node->columns = columns;
    return node;
}

HdExpr *hd_variable_place(HdSema *sema, HdLoc loc, HdVariable *variable)
{
    const HdType *type = variable->type;
    HdExpr *node = place(sema, HD_EXPR_VARIABLE, loc,
                         type->kind == HD_TYPE_REFERENCE ? type->element : type, false, NULL, NULL);
    node->variable = variable;
    return node;
}

HdExpr *hd_address_as(HdSema *sema, HdLoc loc, HdExpr *a, const HdType *element)
{
    if (a->columns && !a->object->record)
        return hd_sema_error(sema, loc,
                             "'%s' has no address, as its elements lie apart in an soa array",
                             hd_spell(sema, a->object));
    if (a->columns)
        element = a->columns;
    const HdExpr *whole = a;
    while (whole->kind == HD_EXPR_MEMBER || whole->kind == HD_EXPR_INDEX)
        whole = whole->operands[0];
    if (whole->kind == HD_EXPR_VARIABLE)
        whole->variable->is_address_taken = true;
    const HdType *type =
        hd_type_pointer(sema->types, element, a->is_per_lane ? HD_VARYING : HD_UNIFORM);
    return hd_node(sema, HD_EXPR_ADDRESS, loc, type, a, NULL, NULL);
}

HdExpr *hd_as_place(HdSema *sema, HdExpr *expr)
{
    HdExpr *a = expr->operands[0];
    if (expr->object)
        return expr;
    if (expr->kind == HD_EXPR_MEMBER || expr->kind == HD_EXPR_INDEX) {
        HdExpr *whole = hd_as_place(sema, a);
        if (!whole->object)
            return expr;
        return expr->kind == HD_EXPR_INDEX
                   ? hd_expr_index(sema, expr->loc, whole, expr->operands[1])
                   : hd_expr_member(sema, expr->loc, whole,
                                    a->type->record->members.items[expr->member].name);
    }
    if (expr->kind != HD_EXPR_CONDITIONAL || a->type->kind == HD_TYPE_VECTOR)
        return expr;
    HdExpr *b = hd_as_place(sema, expr->operands[1]), *c = hd_as_place(sema, expr->operands[2]);
    if (!b->object || b->object != c->object)
        return expr;
    return hd_expr_deref(sema, expr->loc,
                         hd_expr_conditional(sema, expr->loc, a, hd_expr_address(sema, b->loc, b),
                                             hd_expr_address(sema, c->loc, c)));
}

HdExpr *hd_expr_address(HdSema *sema, HdLoc loc, HdExpr *a)
{
    a = hd_as_place(sema, a);
    if (hd_is_poison(a) || hd_is_overload_set(a))
        return a;
    if (!a->object)
        return hd_sema_error(sema, loc,
                             "cannot take the address of a value that is not stored anywhere");
    if (a->object->weight >= HD_MAX_NESTING)
        return hd_sema_error(sema, loc, "type has more parts than the limit of %d", HD_MAX_NESTING);
    return hd_address_as(sema, loc, a, a->object);
}

HdExpr *hd_referent(HdSema *sema, HdLoc loc, HdExpr *pointer)
{
    if (hd_is_poison(pointer))
        return pointer;
    return place(sema, HD_EXPR_DEREF, loc, pointer->type->element,
                 pointer->type->rate == HD_VARYING, pointer, NULL);
}

HdExpr *hd_expr_deref(HdSema *sema, HdLoc loc, HdExpr *a)
{
    if (hd_is_overload_set(a))
        return a;
    a = hd_value(sema, a);
    if (hd_is_poison(a))
        return a;
    if (a->type->kind != HD_TYPE_POINTER || a->type->element->kind == HD_TYPE_VOID)
        return hd_sema_error(sema, loc, "cannot dereference '%s'", hd_spell(sema, a->type));
    if (a->type->element->kind == HD_TYPE_FUNCTION)
        return a;
    if (!hd_type_points_to_soa(a->type))
        return hd_referent(sema, loc, a);
    const HdType *element = hd_type_soa_element(sema->types, a->type->element);
    return held_in(place(sema, HD_EXPR_DEREF, loc, element, a->type->rate == HD_VARYING, a, NULL),
                   a->type->element);
}

static HdExpr *element_of(HdSema *sema, HdLoc loc, HdExpr *a, HdExpr *index)
{
    bool is_varying = index->type->rate == HD_VARYING;
    if (a->object)
        return held_in(place(sema, HD_EXPR_INDEX, loc, a->object->element,
                             a->is_per_lane || is_varying, a, index),
                       a->columns ? a->columns->element : NULL);
    const HdType *type = a->type->element;
    if (is_varying) {
        type = hd_type_with_rate(sema->types, type, HD_VARYING);
        if (!hd_require_per_lane(sema, loc, type))
            return sema->poison;
    }
    return hd_node(sema, HD_EXPR_INDEX, loc, type, a, index, NULL);
}

static void warn_of_index(HdSema *sema, const HdExpr *element)
{
    const HdExpr *index = element->operands[1];
    hd_sema_warning(sema, index->loc, "index %lld is outside '%s'",
                    (long long)index->constant.value.bits,
                    hd_spell(sema, element->operands[0]->type));
}

void hd_warn_if_past_end(HdSema *sema, HdExpr *place)
{
    for (; place->kind == HD_EXPR_INDEX || place->kind == HD_EXPR_MEMBER;
         place = place->operands[0]) {
        if (place->is_past_end)
            warn_of_index(sema, place);
        place->is_past_end = false;
    }
}

static HdExpr *checked_element_of(HdSema *sema, HdLoc loc, HdExpr *a, HdExpr *index)
{
    HdExpr *element = element_of(sema, loc, a, index);
    /* An array of one often stands for the open end of a struct. */
    if (hd_is_poison(element) || index->kind != HD_EXPR_CONSTANT || index->constant.lanes ||
        a->type->count <= 1)
        return element;
    element->is_past_end = index->constant.value.bits == a->type->count;
    if (index->constant.value.bits > a->type->count)
        warn_of_index(sema, element);
    return element;
}

HdExpr *hd_expr_index(HdSema *sema, HdLoc loc, HdExpr *a, HdExpr *index)
{
    index = hd_value(sema, index);
    if (!hd_type_is_integer(index->type))
        index =
            hd_convert(sema, index, hd_type_basic(sema->types, HD_TYPE_INT32, index->type->rate),
                       "in an index");
    if (hd_is_poison(a) || hd_is_poison(index))
        return sema->poison;
    if (a->type->kind == HD_TYPE_ARRAY && hd_type_soa_width(a->type->element))
        a = hd_value(sema, a);
    if (a->type->kind == HD_TYPE_ARRAY || a->type->kind == HD_TYPE_VECTOR) {
        if (!hd_require_complete(sema, loc, a->type->element, "an array's element"))
            return sema->poison;
        return checked_element_of(sema, loc, a, index);
    }
    if (hd_is_overload_set(a))
        return hd_sema_error(sema, loc, "cannot index the function '%s'", a->overloads->name);
    if (a->type->kind != HD_TYPE_POINTER)
        return hd_sema_error(sema, loc, "cannot index '%s'", hd_spell(sema, a->type));
    return hd_expr_deref(sema, loc, hd_offset(sema, loc, HD_OP_ADD, hd_value(sema, a), index));
}

static HdExpr *swizzle(HdSema *sema, HdLoc loc, HdExpr *a, const char *name)
{
    static const char letters[] = "xyzwrgbauv";
    size_t count = strlen(name);
    uint8_t *order = hd_new_array(sema->arena, uint8_t, count);
    for (size_t i = 0; i < count; i++) {
        const char *letter = strchr(letters, name[i]);
        if (!letter || (uint64_t)(letter - letters) % 4 >= a->type->count)
            return hd_sema_error(sema, loc, "'%s' has no element '%c'", hd_spell(sema, a->type),
                                 name[i]);
        order[i] = (uint8_t)((letter - letters) % 4);
    }
    if (count == 1)
        return element_of(sema, loc, a, hd_expr_integer(sema, loc, HD_TYPE_INT32, order[0]));
    const HdType *type = hd_derive_vector(sema, loc, a->type->element,
                                          hd_expr_integer(sema, loc, HD_TYPE_UINT64, count));
    HdExpr *node = hd_node(sema, HD_EXPR_SWIZZLE, loc, type, a, NULL, NULL);
    node->swizzle = order;
    return node;
}

static HdExpr *report_no_member(HdSema *sema, HdLoc loc, const HdRecord *record, const char *name)
{
    if (record->is_damaged || sema->diagnostics->errors > HD_MAX_ERRORS)
        return sema->poison;
    HdSuggestion suggestion = {.wanted = name};
    HD_EACH (i, record->members)
        hd_suggestion_offer(&suggestion, record->members.items[i].name);
    return hd_sema_error(sema, loc, "struct '%s' has no member '%s'%s", record->name, name,
                         hd_suggestion_text(sema, &suggestion));
}

HdExpr *hd_expr_member(HdSema *sema, HdLoc loc, HdExpr *a, const char *name)
{
    const HdType *type = a->type;
    if (hd_is_poison(a))
        return a;
    if (type->kind == HD_TYPE_VECTOR)
        return swizzle(sema, loc, a, name);
    if (!type->record)
        return hd_sema_error(sema, loc, "'%s' has no members%s", hd_spell(sema, type),
                             type->kind == HD_TYPE_POINTER ? "; did you mean '->'?" : "");
    if (!hd_require_complete(sema, loc, type, "a member access"))
        return sema->poison;
    size_t index;
    if (!hd_find_member(type->record, name, &index))
        return report_no_member(sema, loc, type->record, name);

    const HdType *member = hd_type_member(sema->types, a->object ? a->object : type, index);
    bool is_reference = member->kind == HD_TYPE_REFERENCE;
    if (is_reference)
        member = hd_type_pointer(sema->types, member->element, HD_UNIFORM);
    HdExpr *node = a->object ? place(sema, HD_EXPR_MEMBER, loc, member, a->is_per_lane, a, NULL)
                             : hd_node(sema, HD_EXPR_MEMBER, loc, member, a, NULL, NULL);
    node->member = index;
    if (is_reference)
        return hd_expr_deref(sema, loc, node);
    return a->columns ? held_in(node, hd_type_member(sema->types, a->columns, index)) : node;
}

HdExpr *hd_expr_arrow(HdSema *sema, HdLoc loc, HdExpr *a, const char *name)
{
    if (a->type->record || a->type->kind == HD_TYPE_VECTOR)
        return hd_sema_error(sema, loc, "'%s' is not a pointer; did you mean '.'?",
                             hd_spell(sema, a->type));
    return hd_expr_member(sema, loc, hd_expr_deref(sema, loc, a), name);
}
