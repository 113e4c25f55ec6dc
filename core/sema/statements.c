/* Statements, and the rules for where each may stand. */
#include "sema/internal.h"

static HdStmt *new_stmt(HdSema *sema, HdLoc loc, HdStmtKind kind)
{
    HdStmt *stmt = hd_new(sema->arena, HdStmt);
    stmt->kind = kind;
    stmt->loc = loc;
    return stmt;
}

HdStmt *hd_stmt_empty(HdSema *sema, HdLoc loc)
{
    return new_stmt(sema, loc, HD_STMT_BLOCK);
}

HdStmt *hd_stmt_expr(HdSema *sema, HdExpr *expr)
{
    HdStmt *stmt = new_stmt(sema, expr->loc, HD_STMT_EXPR);
    stmt->expr = hd_value(sema, expr);
    return stmt;
}

HdStmt *hd_stmt_open(HdSema *sema, HdLoc loc, HdStmtKind kind)
{
    HdStmt *stmt = new_stmt(sema, loc, kind);
    hd_scope_push(sema, stmt);
    return stmt;
}

/* In ISPC, the variables of an unmasked block are still in scope after it. */
static void let_variables_escape(HdSema *sema, const HdScope *block)
{
    for (const HdSymbol *symbol = block->last; symbol; symbol = symbol->previous) {
        const HdSymbol *old = hd_map_get(&sema->scope->symbols, symbol->name);
        if (symbol->kind != HD_SYMBOL_VARIABLE || (old && !old->has_escaped) ||
            symbol != hd_map_get(&block->symbols, symbol->name))
            continue;
        HdSymbol *copy = hd_scope_add(sema, sema->scope, symbol->kind, symbol->loc, symbol->name);
        copy->variable = symbol->variable;
        copy->has_escaped = true;
    }
}

HdStmt *hd_stmt_close(HdSema *sema)
{
    const HdScope *scope = sema->scope;
    sema->scope = scope->parent;
    if (scope->owner->kind >= HD_STMT_LOOP && scope->owner->kind <= HD_STMT_SWITCH)
        scope->owner->inner_jumps = hd_jumps_inside(scope->owner);
    /* From a nest of such blocks only the outermost lets go, which keeps the cost linear. */
    if (scope->owner->kind == HD_STMT_UNMASKED && sema->scope->owner->kind != HD_STMT_UNMASKED)
        let_variables_escape(sema, scope);
    return scope->owner;
}

/* Sets of statement kinds. */
enum {
    ANY_FOREACH = 1 << HD_STMT_FOREACH | 1 << HD_STMT_ACTIVE | 1 << HD_STMT_UNIQUE,
    ANY_LOOP = ANY_FOREACH | 1 << HD_STMT_LOOP,
};

static HdStmt *innermost(const HdSema *sema, unsigned kinds)
{
    for (const HdScope *scope = sema->scope; scope->owner; scope = scope->parent)
        if (kinds >> scope->owner->kind & 1)
            return scope->owner;
    return NULL;
}

static HdVariable *add_loop_variable(HdSema *sema, HdLoc loc, const char *name, const HdType *type)
{
    HdVariable *variable =
        hd_local_variable(sema, loc, name, hd_type_with_const(sema->types, type, true));
    hd_scope_add_variable(sema, variable);
    return variable;
}

HdStmt *hd_stmt_open_foreach(HdSema *sema, HdLoc loc, HdRanges ranges)
{
    enum { MAX_DIMENSIONS = 32 };
    if (innermost(sema, 1 << HD_STMT_FOREACH))
        hd_sema_error(sema, loc, "a foreach cannot be nested in another; give one several ranges");
    else if (ranges.count > MAX_DIMENSIONS)
        hd_sema_error(sema, loc, "foreach has more ranges than the limit of %d", MAX_DIMENSIONS);

    HdStmt *stmt = hd_stmt_open(sema, loc, HD_STMT_FOREACH);
    const HdType *bound = hd_uniform(sema, HD_TYPE_INT32);
    HD_EACH (i, ranges) {
        const HdRange *range = &ranges.items[i];
        HdDimension dimension;
        dimension.start = hd_convert(sema, range->start, bound, "in a foreach range");
        dimension.end = hd_convert(sema, range->end, bound, "in a foreach range");
        dimension.variable = add_loop_variable(sema, range->loc, range->name,
                                               hd_type_with_rate(sema->types, bound, HD_VARYING));
        hd_push(sema->arena, &stmt->dimensions, dimension);
    }
    return stmt;
}

HdStmt *hd_stmt_open_active(HdSema *sema, HdLoc loc, const char *name)
{
    HdStmt *stmt = hd_stmt_open(sema, loc, HD_STMT_ACTIVE);
    stmt->variable = add_loop_variable(sema, loc, name, hd_uniform(sema, HD_TYPE_INT64));
    return stmt;
}

HdStmt *hd_stmt_open_unique(HdSema *sema, HdLoc loc, const char *name, HdExpr *values)
{
    values = hd_value(sema, values);
    if (!hd_is_poison(values) && !hd_type_is_scalar(values->type))
        values = hd_sema_error(sema, values->loc,
                               "foreach_unique needs a number or a pointer, but is given '%s'",
                               hd_spell(sema, values->type));
    HdStmt *stmt = hd_stmt_open(sema, loc, HD_STMT_UNIQUE);
    stmt->expr = hd_coerce(sema, values, hd_type_with_rate(sema->types, values->type, HD_VARYING));
    stmt->variable = add_loop_variable(sema, loc, name,
                                       hd_type_with_rate(sema->types, values->type, HD_UNIFORM));
    return stmt;
}

HdStmt *hd_stmt_open_switch(HdSema *sema, HdLoc loc, HdExpr *selector)
{
    selector = hd_value(sema, selector);
    const HdType *type = selector->type;
    if (!hd_is_poison(selector) && !hd_type_is_number(type))
        selector = hd_sema_error(sema, selector->loc, "switch needs an integer, but is given '%s'",
                                 hd_spell(sema, type));
    /* A small type is widened, so that a label outside its range matches nothing. */
    if (hd_type_scalar_size(type) < 4 || hd_type_is_float(type))
        selector = hd_coerce(sema, selector, hd_type_basic(sema->types, HD_TYPE_INT32, type->rate));
    HdStmt *stmt = hd_stmt_open(sema, loc, HD_STMT_SWITCH);
    stmt->expr = selector;
    return stmt;
}

static void check_unique_label(HdSema *sema, const HdStmt *owner, const HdStmt *label)
{
    uint64_t identity[] = {(uintptr_t)owner, !label->expr,
                           label->expr ? label->expr->constant.value.bits : 0};
    const char *key = hd_intern(sema->arena, sema->names, identity, sizeof identity);
    const HdStmt *old = hd_map_get(&sema->cases, key);
    if (old) {
        hd_sema_error(sema, label->loc, "this switch already has %s",
                      label->expr ? "a case with this value" : "a default");
        hd_sema_note(sema, old->loc, "the earlier label is here");
    }
    hd_map_put(sema->arena, &sema->cases, key, label);
}

HdStmt *hd_stmt_case(HdSema *sema, HdLoc loc, HdExpr *value)
{
    HdStmt *owner = innermost(sema, 1 << HD_STMT_SWITCH);
    if (!owner) {
        hd_sema_error(sema, loc, "'%s' must be inside a switch", value ? "case" : "default");
        return hd_stmt_empty(sema, loc);
    }
    HdStmt *label = hd_stmt_mark(sema, loc, HD_STMT_CASE, NULL);
    label->target = owner;
    hd_push(sema->arena, &owner->cases, label);
    if (value) {
        int64_t number;
        if (!hd_expr_read_integer(sema, value, "a case label", &number) ||
            hd_is_poison(owner->expr))
            return label;
        label->expr = hd_constant(sema, value->loc,
                                  hd_type_with_rate(sema->types, owner->expr->type, HD_UNIFORM),
                                  (HdScalar){.bits = (uint64_t)number});
    }
    check_unique_label(sema, owner, label);
    return label;
}

static void report_leaving(HdSema *sema, HdLoc loc, const char *keyword, const HdStmt *loop)
{
    hd_sema_error(sema, loc, "'%s' cannot leave a %s loop", keyword,
                  loop->kind == HD_STMT_ACTIVE   ? "foreach_active"
                  : loop->kind == HD_STMT_UNIQUE ? "foreach_unique"
                                                 : "foreach");
}

HdStmt *hd_stmt_jump(HdSema *sema, HdLoc loc, HdStmtKind kind)
{
    bool is_break = kind == HD_STMT_BREAK;
    const HdStmt *target = innermost(sema, is_break ? ANY_LOOP | 1 << HD_STMT_SWITCH : ANY_LOOP);
    if (!target)
        hd_sema_error(sema, loc,
                      is_break ? "'break' must be inside a loop or a switch"
                               : "'continue' must be inside a loop");
    else if (is_break && (ANY_FOREACH >> target->kind & 1))
        report_leaving(sema, loc, "break", target);
    return new_stmt(sema, loc, kind);
}

static HdExpr *returned_value(HdSema *sema, HdLoc loc, HdExpr *value)
{
    const HdFunction *function = sema->function;
    const HdType *result = function->type->element;
    if (!value) {
        if (result->kind > HD_TYPE_VOID)
            hd_sema_error(sema, loc, "'%s' must return a value of type '%s'", function->name,
                          hd_spell(sema, result));
        return NULL;
    }
    if (result->kind == HD_TYPE_VOID) {
        value = hd_value(sema, value);
        if (value->type->kind > HD_TYPE_VOID)
            hd_sema_error(sema, value->loc, "'%s' is void, so it cannot return a value",
                          function->name);
        return value;
    }
    value = hd_convert(sema, value, result, "in a return");
    if (result->kind == HD_TYPE_REFERENCE && !hd_is_poison(value) && !value->operands[0]->object)
        hd_sema_error(sema, value->loc, "cannot return a reference to a temporary value");
    return value;
}

HdStmt *hd_stmt_return(HdSema *sema, HdLoc loc, HdExpr *value)
{
    HdStmt *stmt = new_stmt(sema, loc, HD_STMT_RETURN);
    const HdStmt *loop = innermost(sema, ANY_FOREACH);
    if (loop)
        report_leaving(sema, loc, "return", loop);
    else
        stmt->expr = returned_value(sema, loc, value);
    return stmt;
}
