/* Tells the expressions that only give a value from those that may do more. When in doubt, there is
 * an effect: that costs a temporary, and nothing else. */
#include "builder/internal.h"

static const char has_effects[1], has_none[1];

static bool expr_has_effect(HdBuilder *b, const HdExpr *expr, size_t depth);

static bool stmt_has_effect(HdBuilder *b, const HdStmt *stmt, size_t depth)
{
    if (!stmt)
        return false;
    depth++;
    bool found = depth > HD_MAX_NESTING || stmt_has_effect(b, stmt->init, depth) ||
                 stmt_has_effect(b, stmt->body, depth) ||
                 stmt_has_effect(b, stmt->otherwise, depth) ||
                 expr_has_effect(b, stmt->expr, depth) || expr_has_effect(b, stmt->step, depth) ||
                 (stmt->variable && expr_has_effect(b, stmt->variable->initializer, depth));
    HD_EACH (i, stmt->list)
        found = found || stmt_has_effect(b, stmt->list.items[i], depth);
    HD_EACH (i, stmt->dimensions)
        found = found || expr_has_effect(b, stmt->dimensions.items[i].start, depth) ||
                expr_has_effect(b, stmt->dimensions.items[i].end, depth);
    return found;
}

/* Its body has not been read yet. The library acts through pointers, or like clock() on nothing. */
static bool library_has_effect(const HdFunction *function)
{
    const HdType *type = function->type;
    bool found = !type->count || type->element->kind == HD_TYPE_VOID;
    for (size_t i = 0; i < type->count; i++)
        found |= type->parameters[i]->kind == HD_TYPE_POINTER ||
                 type->parameters[i]->kind == HD_TYPE_REFERENCE;
    return found;
}

static bool function_has_effect(HdBuilder *b, const HdFunction *function, size_t depth)
{
    if (function->is_library)
        return library_has_effect(function);
    if (!function->body)
        return true;
    const char *known = hd_map_get(&b->effects, function);
    if (!known) {
        hd_map_put(b->sema->arena, &b->effects, function, has_effects); /* for a recursive call */
        known = stmt_has_effect(b, function->body, depth) ? has_effects : has_none;
        hd_map_put(b->sema->arena, &b->effects, function, known);
    }
    return known == has_effects;
}

static bool is_in_local_variable(const HdExpr *place)
{
    while (place->kind == HD_EXPR_MEMBER || place->kind == HD_EXPR_INDEX)
        place = place->operands[0];
    return place->kind == HD_EXPR_VARIABLE && place->variable->storage == HD_STORAGE_LOCAL &&
           place->variable->type->kind != HD_TYPE_REFERENCE;
}

static bool acts_itself(HdBuilder *b, const HdExpr *expr, size_t depth)
{
    const HdExpr *first = expr->operands[0];
    switch (expr->kind) {
    case HD_EXPR_ASSIGN: /* met only inside a callee, whose locals nobody else sees */
        return !is_in_local_variable(first);
    case HD_EXPR_CALL:
        return first->kind != HD_EXPR_FUNCTION || function_has_effect(b, first->function, depth);
    default:
        return expr->kind >= HD_EXPR_LAUNCH;
    }
}

static bool expr_has_effect(HdBuilder *b, const HdExpr *expr, size_t depth)
{
    if (!expr)
        return false;
    depth++;
    bool found = depth > HD_MAX_NESTING || acts_itself(b, expr, depth);
    for (size_t i = 0; i < HD_COUNT(expr->operands); i++)
        found = found || expr_has_effect(b, expr->operands[i], depth);
    HD_EACH (i, expr->list)
        found = found || expr_has_effect(b, expr->list.items[i], depth);
    return found;
}

bool hd_builder_has_effect(HdBuilder *b, const HdExpr *expr)
{
    return expr_has_effect(b, expr, 0);
}
