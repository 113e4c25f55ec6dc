/* Declarations and definitions of functions. */
#include "sema/internal.h"

/* Each call and each declaration of a name is compared with all of its overloads. */
enum { MOST_OVERLOADS = 2000 };

static HdLinkage linkage_of(const HdSema *sema, const HdDeclaration *declaration)
{
    unsigned specifiers = declaration->specifiers;
    if (specifiers & HD_IS_EXPORT)
        return HD_LINKAGE_EXPORT;
    if (specifiers & HD_IS_EXTERN_C)
        return HD_LINKAGE_C;
    /* Inline functions live in headers, so each unit keeps its own. */
    if ((specifiers & (HD_IS_STATIC | HD_IS_INLINE)) || sema->scope->top == sema->library_scope)
        return HD_LINKAGE_STATIC;
    return HD_LINKAGE_GLOBAL;
}

static bool has_c_name(const HdFunction *function)
{
    return function->linkage == HD_LINKAGE_EXPORT || function->linkage == HD_LINKAGE_C ||
           function->is_unmangled;
}

static void check_export(HdSema *sema, const HdFunction *function)
{
    if (function->type->is_task)
        hd_sema_error(sema, function->loc, "a task cannot be exported");
    if (hd_type_holds_varying(sema->types, function->type->element))
        hd_sema_error(sema, function->loc,
                      "export '%s' must return a uniform type, but returns '%s'", function->name,
                      hd_spell(sema, function->type->element));
    HD_EACH (i, function->parameters) {
        const HdVariable *parameter = function->parameters.items[i];
        const HdType *type = parameter->type;
        if (!hd_type_holds_varying(sema->types, type))
            continue;
        const char *hint = type->kind == HD_TYPE_POINTER ? "; write 'uniform' after the '*'"
                           : type->rate == HD_UNIFORM    ? ", which has a varying member"
                                                         : "";
        hd_sema_error(sema, parameter->loc,
                      "parameter '%s' of an export must be uniform, but is '%s'%s", parameter->name,
                      hd_spell(sema, type), hint);
    }
}

static void check_regcall(HdSema *sema, const HdDeclaration *declaration)
{
    const HdType *type = declaration->type;
    bool has_aggregate = hd_type_is_aggregate(type->element);
    for (size_t i = 0; i < type->count; i++)
        has_aggregate |= hd_type_is_aggregate(type->parameters[i]);
    if (!(declaration->specifiers & HD_IS_EXTERN_C) || type->is_task)
        hd_sema_error(sema, declaration->loc,
                      "only a function that is extern \"C\" can be __regcall");
    else if (has_aggregate)
        hd_sema_error(sema, declaration->loc,
                      "__regcall is not supported for structs and short vectors by value");
}

static void check_specifiers(HdSema *sema, const HdDeclaration *declaration)
{
    unsigned specifiers = declaration->specifiers;
    if ((specifiers & HD_IS_INLINE) && (specifiers & HD_IS_NOINLINE))
        hd_sema_error(sema, declaration->loc, "a function cannot be both inline and noinline");
    if ((specifiers & HD_IS_EXPORT) && (specifiers & (HD_IS_STATIC | HD_IS_EXTERN_C)))
        hd_sema_error(sema, declaration->loc, "an export cannot be static or extern \"C\"");
    if (declaration->is_unmangled && (specifiers & (HD_IS_EXPORT | HD_IS_EXTERN_C)))
        hd_sema_error(sema, declaration->loc, "an export or extern \"C\" cannot also be unmangled");
    if (declaration->is_external_only && !(specifiers & HD_IS_EXPORT))
        hd_sema_error(sema, declaration->loc, "only an export can be external_only");
    if (specifiers & HD_IS_REGCALL)
        check_regcall(sema, declaration);
    if (declaration->primitive && sema->scope != sema->library_scope)
        hd_sema_error(sema, declaration->loc, "only the standard library can declare a primitive");
}

static HdVariables make_parameters(HdSema *sema, const HdDeclaration *declaration)
{
    HdVariables variables = {0};
    for (size_t i = 0; i < declaration->type->count; i++) {
        HdVariable *variable =
            hd_local_variable(sema, declaration->loc, "", declaration->type->parameters[i]);
        /* A function that is declared through a typedef has no list of its own. */
        if (i < declaration->parameters.count) {
            const HdDeclaredParameter *parameter = &declaration->parameters.items[i];
            variable->name = parameter->name ? parameter->name : "";
            variable->loc = parameter->loc;
            if (parameter->type->is_const && parameter->type->kind != HD_TYPE_ARRAY)
                variable->type = hd_type_with_const(sema->types, variable->type, true);
        }
        hd_push(sema->arena, &variables, variable);
    }
    return variables;
}

static HdExpr *check_default(HdSema *sema, HdExpr *argument, const HdType *type)
{
    HdExpr *value = hd_initializer(sema, argument, type);
    bool is_temporary = value->kind == HD_EXPR_ADDRESS && !value->operands[0]->object;
    if (hd_find_dynamic_part(is_temporary ? value->operands[0] : value))
        return hd_sema_error(sema, argument->loc, "a default argument must be constant");
    return value;
}

void hd_add_defaults(HdSema *sema, HdFunction *function, HdParameters parameters)
{
    HD_EACH (i, parameters) {
        const HdDeclaredParameter *parameter = &parameters.items[i];
        if (parameter->default_argument)
            function->defaults[i] =
                check_default(sema, parameter->default_argument, function->type->parameters[i]);
        else if (i && function->defaults[i - 1] && !function->defaults[i])
            function->defaults[i] =
                hd_sema_error(sema, parameter->loc,
                              "this parameter needs a default argument, as the one before has one");
    }
}

static bool has_poison(const HdType *signature)
{
    for (size_t i = 0; i < signature->count; i++)
        if (signature->parameters[i]->kind == HD_TYPE_POISON)
            return true;
    return signature->element->kind == HD_TYPE_POISON;
}

/* Returns the function that the new declaration now stands for. */
static HdFunction *redeclare(HdSema *sema, HdFunction *old, HdFunction *fresh, bool is_definition)
{
    const char *problem = NULL;
    if (has_poison(old->type) || has_poison(fresh->type))
        return fresh;
    if (is_definition && old->body)
        problem = "is already defined";
    else if (old->type->element != fresh->type->element)
        problem = "was declared with another result type before";
    else if (old->type != fresh->type && old->linkage != HD_LINKAGE_C)
        problem = "was declared before with a different choice of task, unmasked or extern \"C\"";
    else if (fresh->is_regcall && !old->is_regcall)
        problem = "was declared without __regcall before";
    if (problem) {
        hd_sema_error(sema, fresh->loc, "'%s' %s", fresh->name, problem);
        hd_sema_note(sema, old->loc, "the earlier declaration is here");
        return fresh;
    }
    /* A later `inline` or `static` must not hide what a header has promised to other files. */
    if ((old->linkage == HD_LINKAGE_GLOBAL && fresh->linkage != HD_LINKAGE_STATIC) ||
        fresh->linkage == HD_LINKAGE_EXPORT)
        old->linkage = fresh->linkage;
    old->is_unmangled |= fresh->is_unmangled;
    old->is_external_only |= fresh->is_external_only;
    old->is_noinline |= fresh->is_noinline;
    old->is_inline &= !old->is_noinline;
    if (fresh->deprecation)
        old->deprecation = fresh->deprecation;
    if (is_definition) {
        old->loc = fresh->loc;
        old->parameters = fresh->parameters;
    }
    return old;
}

/* Functions always belong to the file or the library, even when declared in a block. */
HdSymbol *hd_overloads_named(HdSema *sema, HdLoc loc, const char *name)
{
    HdScope *scope = sema->scope->top;
    HdSymbol *symbol = hd_map_get(&scope->symbols, name);
    if (symbol && hd_is_poison_symbol(symbol))
        return NULL;
    if (!symbol || symbol->kind != HD_SYMBOL_FUNCTIONS)
        symbol = hd_scope_add(sema, scope, HD_SYMBOL_FUNCTIONS, loc, name);
    return symbol;
}

bool hd_overloads_have_room(HdSema *sema, HdLoc loc, const HdSymbol *symbol)
{
    if (symbol->functions.count + symbol->templates.count < MOST_OVERLOADS)
        return true;
    hd_sema_error(sema, loc, "'%s' has more overloads than the limit of %d", symbol->name,
                  MOST_OVERLOADS);
    hd_map_put(sema->arena, &sema->scope->top->symbols, symbol->name, NULL);
    hd_scope_add(sema, sema->scope->top, HD_SYMBOL_VARIABLE, loc, symbol->name)->variable =
        hd_local_variable(sema, loc, symbol->name, sema->poison->type);
    return false;
}

static HdFunction *add_overload(HdSema *sema, HdFunction *function, bool is_definition)
{
    HdSymbol *symbol = hd_overloads_named(sema, function->loc, function->name);
    if (!symbol)
        return function;
    function->serial = ++sema->serial;
    HdFunction *same = NULL;
    HD_EACH (i, symbol->functions) {
        HdFunction *old = symbol->functions.items[i];
        if (old->type->parameters == function->type->parameters) {
            same = old;
        } else if (has_c_name(old) && has_c_name(function) && !has_poison(old->type) &&
                   !has_poison(function->type)) {
            hd_sema_error(sema, function->loc,
                          "'%s' is called from C or defined there, so it cannot be overloaded",
                          function->name);
            hd_sema_note(sema, old->loc, "the other one is here");
            return function;
        }
    }
    if (same)
        return redeclare(sema, same, function, is_definition);
    if (!hd_overloads_have_room(sema, function->loc, symbol))
        return function;
    hd_push(sema->arena, &symbol->functions, function);
    if (!function->is_library)
        hd_push(sema->arena, &sema->unit->functions, function);
    return function;
}

HdFunction *hd_new_function(HdSema *sema, const HdDeclaration *declaration)
{
    HdFunction *function = hd_new(sema->arena, HdFunction);
    *function = (HdFunction){
        .name = declaration->name,
        .loc = declaration->loc,
        .type = declaration->type,
        .linkage = linkage_of(sema, declaration),
        .is_inline = declaration->specifiers & HD_IS_INLINE,
        .is_noinline = declaration->specifiers & HD_IS_NOINLINE,
        .is_library = sema->scope->top == sema->library_scope,
        .is_unmangled = declaration->is_unmangled,
        .is_external_only = declaration->is_external_only,
        .is_regcall = declaration->specifiers & HD_IS_REGCALL,
        .primitive = declaration->primitive,
        .parameters = make_parameters(sema, declaration),
        .defaults = hd_new_array(sema->arena, HdExpr *, declaration->type->count + 1),
        .deprecation = declaration->deprecation,
    };
    return function;
}

HdFunction *hd_declare_function(HdSema *sema, const HdDeclaration *declaration, bool is_definition)
{
    HdFunction *function = hd_new_function(sema, declaration);
    check_specifiers(sema, declaration);
    if (function->linkage == HD_LINKAGE_EXPORT)
        check_export(sema, function);
    function = add_overload(sema, function, is_definition);
    hd_add_defaults(sema, function, declaration->parameters);
    return function;
}

void hd_function_open(HdSema *sema, HdFunction *function)
{
    sema->function = function;
    sema->scope = function->is_library ? sema->library_scope : sema->file_scope;
    if (function->instance && function->instance->scope)
        sema->scope = function->instance->scope;
    hd_scope_push(sema, NULL);
    if (function->type->element->record)
        hd_require_complete(sema, function->loc, function->type->element, "the result");
    HD_EACH (i, function->parameters) {
        HdVariable *parameter = function->parameters.items[i];
        if (!hd_require_complete(sema, parameter->loc, parameter->type, "this parameter"))
            parameter->type = sema->poison->type;
        if (*parameter->name)
            hd_scope_add_variable(sema, parameter);
    }
}

/* Errs towards silence: a loop or a switch is taken to return by itself. */
static bool runs_off_its_end(const HdStmt *stmt)
{
    switch (stmt->kind) {
    case HD_STMT_BLOCK:
        for (size_t i = stmt->list.count; i--;) {
            if (!runs_off_its_end(stmt->list.items[i]))
                return false;
            if (stmt->list.items[i]->has_entry)
                break;
        }
        return true;
    case HD_STMT_IF:
        return !stmt->otherwise || runs_off_its_end(stmt->body) ||
               runs_off_its_end(stmt->otherwise);
    case HD_STMT_UNMASKED:
        return runs_off_its_end(stmt->body);
    default:
        return stmt->kind != HD_STMT_RETURN && stmt->kind != HD_STMT_LOOP &&
               stmt->kind != HD_STMT_SWITCH && stmt->kind != HD_STMT_GOTO;
    }
}

void hd_function_close(HdSema *sema, HdStmt *body)
{
    HdFunction *function = sema->function;
    hd_resolve_labels(sema);
    if (function->type->element->kind > HD_TYPE_VOID && !sema->last_error.line &&
        runs_off_its_end(body))
        hd_sema_warning(sema, function->loc, "'%s' can reach its end without returning a value",
                        function->name);
    function->body = body;
    sema->function = NULL;
    sema->scope = sema->file_scope;
}
