/* Initializers: lists in braces, and what may initialize a static variable. */
#include "sema/internal.h"

HdExpr *hd_expr_braces(HdSema *sema, HdLoc loc, HdExprs items)
{
    HdExpr *braces =
        hd_node(sema, HD_EXPR_AGGREGATE, loc, hd_uniform(sema, HD_TYPE_VOID), NULL, NULL, NULL);
    return hd_node_with_list(sema, braces, items);
}

/* `lists` are all the initializers of arrays at one depth; the longest gives the size. */
static const HdType *size_from(HdSema *sema, HdLoc loc, const HdType *type, HdExprs lists)
{
    if (type->kind != HD_TYPE_ARRAY)
        return type;
    size_t longest = 0;
    HdExprs inner = {0};
    HD_EACH (i, lists) {
        HdExprs items = hd_is_braces(lists.items[i]) ? lists.items[i]->list : (HdExprs){0};
        longest = HD_MAX(longest, items.count);
        for (size_t j = 0; j < items.count && type->element->kind == HD_TYPE_ARRAY; j++)
            hd_push(sema->arena, &inner, items.items[j]);
    }
    return hd_array_of(sema, loc, size_from(sema, loc, type->element, inner),
                       type->count ? type->count : longest);
}

const HdType *hd_size_from_initializer(HdSema *sema, const HdType *type, HdExpr *initializer)
{
    if (type->kind == HD_TYPE_ARRAY && hd_is_poison(initializer))
        return initializer->type;
    return size_from(sema, initializer->loc, type, (HdExprs){.items = &initializer, .count = 1});
}

static HdExpr *aggregate(HdSema *sema, HdLoc loc, const HdType *type, HdExprs parts)
{
    return hd_node_with_list(sema, hd_node(sema, HD_EXPR_AGGREGATE, loc, type, NULL, NULL, NULL),
                             parts);
}

static HdExpr *initialize_lanes(HdSema *sema, const HdExpr *braces, const HdType *type)
{
    unsigned width = sema->unit->width;
    if (braces->list.count != width)
        return hd_sema_error(
            sema, braces->loc,
            "'%s' takes one value, or one for each of the %u lanes, but is given %zu",
            hd_spell(sema, type), width, braces->list.count);
    const HdType *lane_type = hd_type_with_rate(sema->types, type, HD_UNIFORM);
    HdScalar *lanes = hd_new_array(sema->arena, HdScalar, width);
    HdExprs values = {0};
    bool is_constant = true;
    HD_EACH (i, braces->list) {
        HdExpr *value = hd_initializer(sema, braces->list.items[i], lane_type);
        if (hd_is_poison(value))
            return value;
        hd_push(sema->arena, &values, value);
        is_constant &= value->kind == HD_EXPR_CONSTANT;
        if (is_constant)
            lanes[i] = value->constant.value;
    }
    if (!is_constant)
        return aggregate(sema, braces->loc, type, values);
    HdExpr *constant = hd_constant(sema, braces->loc, type, lanes[0]);
    constant->constant.lanes = lanes;
    return constant;
}

static HdExpr *report_excess(HdSema *sema, const HdExpr *braces, const HdType *type, size_t room)
{
    if (type->record && type->record->is_damaged)
        return sema->poison;
    return hd_sema_error(sema, braces->list.items[room]->loc,
                         "too many initializers for '%s', which takes %zu", hd_spell(sema, type),
                         room);
}

static HdExpr *initialize_scalar(HdSema *sema, const HdExpr *braces, const HdType *type)
{
    if (braces->list.count == 1)
        return hd_initializer(sema, braces->list.items[0], type);
    if (type->kind == HD_TYPE_REFERENCE)
        return hd_sema_error(sema, braces->loc, "a reference takes exactly one initializer");
    if (!braces->list.count)
        return hd_constant(sema, braces->loc, type, (HdScalar){0});
    return type->rate == HD_VARYING ? initialize_lanes(sema, braces, type)
                                    : report_excess(sema, braces, type, 1);
}

HdExpr *hd_initializer(HdSema *sema, HdExpr *initializer, const HdType *type)
{
    if (hd_is_poison(initializer) || type->kind == HD_TYPE_POISON)
        return sema->poison;
    if (!hd_is_braces(initializer)) {
        if (type->kind == HD_TYPE_ARRAY)
            return hd_sema_error(sema, initializer->loc,
                                 "'%s' must be initialized by a list in braces",
                                 hd_spell(sema, type));
        return hd_convert(sema, initializer, type, "in an initializer");
    }
    if (!hd_type_is_aggregate(type))
        return initialize_scalar(sema, initializer, type);

    size_t room = type->record ? type->record->members.count : type->count;
    if (initializer->list.count > room)
        return report_excess(sema, initializer, type, room);
    HdExprs parts = {0};
    HD_EACH (i, initializer->list) {
        const HdType *part = type->record ? hd_type_member(sema->types, type, i) : type->element;
        HdExpr *value = hd_initializer(sema, initializer->list.items[i], part);
        if (hd_is_poison(value))
            return value;
        hd_push(sema->arena, &parts, value);
    }
    return aggregate(sema, initializer->loc, type, parts);
}

static const HdExpr *find_in_place(const HdExpr *place)
{
    switch (place->kind) {
    case HD_EXPR_VARIABLE:
        return place->variable->storage == HD_STORAGE_LOCAL ? place : NULL;
    case HD_EXPR_MEMBER:
        return find_in_place(place->operands[0]);
    case HD_EXPR_INDEX:
        return place->operands[1]->kind == HD_EXPR_CONSTANT && !place->is_per_lane
                   ? find_in_place(place->operands[0])
                   : place->operands[1];
    default:
        return place;
    }
}

const HdExpr *hd_find_dynamic_part(const HdExpr *expr)
{
    const HdExpr *a = expr->operands[0], *b = expr->operands[1];
    switch (expr->kind) {
    case HD_EXPR_POISON:
    case HD_EXPR_CONSTANT:
    case HD_EXPR_FUNCTION:
        return NULL;
    case HD_EXPR_ADDRESS:
        return find_in_place(a);
    case HD_EXPR_OFFSET:
        return b->kind == HD_EXPR_CONSTANT ? hd_find_dynamic_part(a) : b;
    case HD_EXPR_CONVERT:
        return expr->type->kind == HD_TYPE_POINTER && a->type->kind == HD_TYPE_POINTER
                   ? hd_find_dynamic_part(a)
                   : expr;
    case HD_EXPR_AGGREGATE:
        HD_EACH (i, expr->list) {
            const HdExpr *part = hd_find_dynamic_part(expr->list.items[i]);
            if (part)
                return part;
        }
        return NULL;
    default:
        return expr;
    }
}
