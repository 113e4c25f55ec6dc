/* Calls, overloaded operators, launch and sync. */
#include "sema/internal.h"

HdExpr *hd_function_pointer(HdSema *sema, HdLoc loc, HdFunction *function)
{
    if (function->instance)
        hd_instance_use(sema, loc, function);
    else if (function->is_library && !function->is_used && !function->primitive && !function->body)
        hd_push(sema->arena, &sema->wanted, function);
    function->is_used = true;
    if (function->deprecation)
        hd_sema_warning(sema, loc, "'%s' is deprecated%s%s", function->name,
                        *function->deprecation ? ": " : "", function->deprecation);
    HdExpr *pointer =
        hd_node(sema, HD_EXPR_FUNCTION, loc,
                hd_type_pointer(sema->types, function->type, HD_UNIFORM), NULL, NULL, NULL);
    pointer->function = function;
    return pointer;
}

static HdExpr *resolve_callee(HdSema *sema, HdLoc loc, HdExpr *callee, HdExprs arguments)
{
    HD_EACH (i, arguments)
        if (hd_is_poison(arguments.items[i]))
            return sema->poison;
    if (hd_is_overload_set(callee)) {
        HdFunction *function = hd_overload_choose(sema, loc, callee->overloads, arguments);
        return function ? hd_function_pointer(sema, callee->loc, function) : sema->poison;
    }
    if (hd_is_poison(callee) ||
        (callee->type->kind == HD_TYPE_POINTER && callee->type->element->kind == HD_TYPE_FUNCTION))
        return hd_value(sema, callee);
    return hd_sema_error(sema, loc, "cannot call a value of type '%s'",
                         hd_spell(sema, callee->type));
}

static HdExpr *report_count(HdSema *sema, HdLoc loc, const HdExpr *callee, size_t given)
{
    const HdFunction *function = callee->kind == HD_EXPR_FUNCTION ? callee->function : NULL;
    size_t wanted = callee->type->element->count;
    hd_sema_error(sema, loc, "%s takes %zu argument%s, but is given %zu",
                  function ? hd_format(sema->arena, "'%s'", function->name) : "the function",
                  wanted, wanted == 1 ? "" : "s", given);
    if (function && !function->is_library)
        hd_sema_note(sema, function->loc, "it is declared here");
    return sema->poison;
}

/* NULL after an error. */
static const HdType *result_type(HdSema *sema, HdLoc loc, const HdExpr *callee)
{
    const HdType *result = callee->type->element->element;
    if (result->kind == HD_TYPE_REFERENCE)
        result = hd_type_pointer(sema->types, result->element, HD_UNIFORM);
    if (result->record && !hd_require_complete(sema, loc, result, "the call's result"))
        return NULL;
    if (callee->type->rate == HD_UNIFORM)
        return result;
    result = hd_type_with_rate(sema->types, result, HD_VARYING);
    return hd_require_per_lane(sema, loc, result) ? result : NULL;
}

static HdExpr *call(HdSema *sema, HdLoc loc, HdExpr *callee, HdExprs arguments)
{
    const HdType *signature = callee->type->element;
    HdExpr *const *defaults = callee->kind == HD_EXPR_FUNCTION ? callee->function->defaults : NULL;
    if (arguments.count > signature->count ||
        (arguments.count < signature->count && !(defaults && defaults[arguments.count])))
        return report_count(sema, loc, callee, arguments.count);

    HdExprs passed = {0};
    for (size_t i = 0; i < signature->count; i++) {
        HdExpr *argument =
            i < arguments.count
                ? hd_convert(sema, arguments.items[i], signature->parameters[i], "in an argument")
                : defaults[i];
        if (hd_is_poison(argument))
            return argument;
        hd_push(sema->arena, &passed, argument);
    }
    const HdType *type = result_type(sema, loc, callee);
    if (!type)
        return sema->poison;
    return hd_node_with_list(sema, hd_node(sema, HD_EXPR_CALL, loc, type, callee, NULL, NULL),
                             passed);
}

HdExpr *hd_expr_call(HdSema *sema, HdLoc loc, HdExpr *callee, HdExprs arguments)
{
    callee = resolve_callee(sema, loc, callee, arguments);
    if (hd_is_poison(callee))
        return callee;
    const HdType *signature = callee->type->element;
    if (signature->is_task)
        return hd_sema_error(sema, loc, "a task cannot be called; start it with 'launch'");
    HdExpr *result = call(sema, loc, callee, arguments);
    return signature->element->kind == HD_TYPE_REFERENCE ? hd_referent(sema, loc, result) : result;
}

HdExpr *hd_expr_intrinsic(HdSema *sema, HdLoc loc, const char *name, HdExprs arguments)
{
    if (!sema->find_intrinsic)
        return hd_sema_error(sema, loc, "a call of an intrinsic needs '--enable-llvm-intrinsics'");
    HD_EACH (i, arguments) {
        arguments.items[i] = hd_value(sema, arguments.items[i]);
        if (hd_is_poison(arguments.items[i]))
            return sema->poison;
    }
    HdIntrinsic found = sema->find_intrinsic(sema, name, arguments);
    if (found.problem)
        return hd_sema_error(sema, loc, "'%.200s' %s", name, found.problem);

    HdFunction *function = hd_new(sema->arena, HdFunction);
    *function = (HdFunction){
        .name = found.name,
        .loc = loc,
        .type = found.type,
        .is_library = true,
        .primitive = hd_format(sema->arena, "exact.%s", found.name),
    };
    HdExpr *result = call(sema, loc, hd_function_pointer(sema, loc, function), arguments);
    for (size_t i = 0; !hd_is_poison(result) && i < result->list.count; i++)
        if (found.needs_constant[i] && result->list.items[i]->kind != HD_EXPR_CONSTANT)
            return hd_sema_error(sema, arguments.items[i]->loc,
                                 "argument %zu of '%s' must be a constant", i + 1, found.name);
    return result;
}

HdFunction *hd_wrap_primitive(HdSema *sema, HdFunction *primitive)
{
    HdFunction *wrapper = hd_map_get(&sema->wrappers, primitive);
    if (wrapper)
        return wrapper;
    wrapper = hd_arena_copy(sema->arena, primitive, sizeof *primitive);
    wrapper->primitive = NULL;
    hd_map_put(sema->arena, &sema->wrappers, primitive, wrapper);

    HdLoc loc = primitive->loc;
    HdExprs arguments = {0};
    HD_EACH (i, wrapper->parameters)
        hd_push(sema->arena, &arguments,
                hd_variable_place(sema, loc, wrapper->parameters.items[i]));
    HdStmt *stmt =
        hd_stmt_expr(sema, call(sema, loc, hd_function_pointer(sema, loc, primitive), arguments));
    stmt->kind = HD_STMT_RETURN;
    wrapper->body = hd_stmt_empty(sema, loc);
    hd_push(sema->arena, &wrapper->body->list, stmt);
    return wrapper;
}

HdExpr *hd_call_operator(HdSema *sema, HdLoc loc, const char *spelling, HdExpr *a, HdExpr *b)
{
    if (!a->type->record && !(b && b->type->record))
        return NULL;
    if (hd_is_poison(a) || (b && hd_is_poison(b)))
        return sema->poison;
    const HdSymbol *symbol =
        hd_scope_find(sema, hd_sema_intern(sema, hd_format(sema->arena, "operator%s", spelling)));
    if (symbol && hd_is_poison_symbol(symbol))
        return sema->poison;
    HdExpr *operands[] = {a, b};
    HdExprs arguments = {.items = operands, .count = b ? 2 : 1};
    if (!symbol || symbol->kind != HD_SYMBOL_FUNCTIONS ||
        !hd_overload_is_viable(sema, symbol, arguments))
        return NULL;
    return hd_expr_call(sema, loc, hd_overload_set(sema, loc, symbol), arguments);
}

HdExpr *hd_expr_launch(HdSema *sema, HdLoc loc, HdExprs counts, HdExpr *callee, HdExprs arguments)
{
    enum { DIMENSIONS = 3 };
    if (counts.count > DIMENSIONS)
        return hd_sema_error(sema, loc, "a launch has at most three dimensions");
    callee = resolve_callee(sema, callee->loc, callee, arguments);
    if (hd_is_poison(callee))
        return callee;
    if (!callee->type->element->is_task)
        return hd_sema_error(sema, callee->loc, "only a function declared 'task' can be launched");
    if (callee->type->rate == HD_VARYING)
        return hd_sema_error(sema, callee->loc, "cannot launch through a varying pointer");

    HdExprs grid = {0};
    for (size_t i = 0; i < DIMENSIONS; i++) {
        HdExpr *count =
            i < counts.count ? counts.items[i] : hd_expr_integer(sema, loc, HD_TYPE_INT32, 1);
        hd_push(sema->arena, &grid,
                hd_convert(sema, count, hd_uniform(sema, HD_TYPE_INT32), "in a count of tasks"));
    }
    HdExpr *launch = hd_node(sema, HD_EXPR_LAUNCH, loc, hd_uniform(sema, HD_TYPE_VOID),
                             call(sema, callee->loc, callee, arguments), NULL, NULL);
    return hd_node_with_list(sema, launch, grid);
}

HdExpr *hd_expr_sync(HdSema *sema, HdLoc loc)
{
    return hd_node(sema, HD_EXPR_SYNC, loc, hd_uniform(sema, HD_TYPE_VOID), NULL, NULL, NULL);
}
