/* Declarations of variables. */
#include "sema/internal.h"

HdVariable *hd_local_variable(HdSema *sema, HdLoc loc, const char *name, const HdType *type)
{
    HdVariable *variable = hd_new(sema->arena, HdVariable);
    *variable = (HdVariable){.name = name, .loc = loc, .type = type, .storage = HD_STORAGE_LOCAL};
    return variable;
}

void hd_scope_add_variable(HdSema *sema, HdVariable *variable)
{
    const HdSymbol *old = hd_map_get(&sema->scope->symbols, variable->name);
    if (!old || old->kind != HD_SYMBOL_VARIABLE || old->variable != variable)
        hd_scope_add(sema, sema->scope, HD_SYMBOL_VARIABLE, variable->loc, variable->name)
            ->variable = variable;
}

static HdStorage storage_of(const HdSema *sema, unsigned specifiers, bool has_initializer)
{
    if ((specifiers & HD_IS_STATIC) || sema->scope == sema->library_scope)
        return HD_STORAGE_STATIC;
    if ((specifiers & (HD_IS_EXTERN | HD_IS_EXTERN_C)) && (!has_initializer || sema->function))
        return HD_STORAGE_EXTERN;
    return sema->function ? HD_STORAGE_LOCAL : HD_STORAGE_GLOBAL;
}

static bool check_variable(HdSema *sema, const HdVariable *variable, unsigned specifiers,
                           bool has_initializer)
{
    const HdType *type = variable->type;
    const char *name = variable->name;
    HdLoc loc = variable->loc;
    bool is_extern = variable->storage == HD_STORAGE_EXTERN;
    unsigned misplaced = HD_IS_EXPORT | HD_IS_INLINE | HD_IS_NOINLINE | HD_IS_REGCALL;
    if (type->kind == HD_TYPE_POISON)
        return false;
    if (is_extern && type->kind == HD_TYPE_ARRAY && !type->count)
        type = type->element;

    if (specifiers & misplaced)
        hd_sema_error(sema, loc,
                      "'%s' is a variable, so it cannot be export, inline, noinline or __regcall",
                      name);
    else if (is_extern && has_initializer)
        hd_sema_error(sema, loc, "extern variable '%s' cannot be initialized in a function", name);
    else if (type->kind == HD_TYPE_REFERENCE && variable->storage != HD_STORAGE_LOCAL)
        hd_sema_error(sema, loc, "reference '%s' must be a local variable", name);
    else if (type->kind == HD_TYPE_REFERENCE && !has_initializer)
        hd_sema_error(sema, loc, "reference '%s' needs an initializer", name);
    else if (!hd_require_complete(sema, loc, type, hd_format(sema->arena, "variable '%s'", name)))
        return false;
    else if (hd_type_size(sema->types, type, sema->unit->width) > HD_MAX_VARIABLE_SIZE)
        hd_sema_error(sema, loc, "variable '%s' is larger than the limit of 1 GiB", name);
    else
        return true;
    return false;
}

static bool types_agree(const HdType *a, const HdType *b)
{
    if (a->kind == HD_TYPE_ARRAY && b->kind == HD_TYPE_ARRAY && (!a->count || !b->count))
        return a->element == b->element;
    return a == b || a->kind == HD_TYPE_POISON || b->kind == HD_TYPE_POISON;
}

/* All extern declarations of a name, and its definition, are one variable. */
static HdVariable *link_variable(HdSema *sema, HdVariable *variable)
{
    HdVariable *old = hd_map_get(&sema->linked, variable->name);
    if (!old) {
        hd_map_put(sema->arena, &sema->linked, variable->name, variable);
        hd_push(sema->arena, &sema->unit->globals, variable);
        return variable;
    }
    bool is_definition = variable->storage != HD_STORAGE_EXTERN;
    if (is_definition && old->storage != HD_STORAGE_EXTERN) {
        hd_sema_error(sema, variable->loc, "'%s' is already defined", variable->name);
        hd_sema_note(sema, old->loc, "the earlier definition is here");
    } else if (!types_agree(old->type, variable->type)) {
        hd_sema_error(sema, variable->loc, "'%s' was declared as '%s' before", variable->name,
                      hd_spell(sema, old->type));
        hd_sema_note(sema, old->loc, "the earlier declaration is here");
    } else if (is_definition) {
        variable->is_address_taken = old->is_address_taken;
        variable->alignment = HD_MAX(variable->alignment, old->alignment);
        *old = *variable;
    }
    return old;
}

HdStmt *hd_declare_variable(HdSema *sema, const HdDeclaration *declaration, HdExpr *initializer)
{
    const HdType *type = hd_type_bind(sema->types, declaration->type, HD_VARYING);
    if (initializer)
        type = hd_size_from_initializer(sema, type, initializer);
    HdVariable *variable = hd_local_variable(sema, declaration->loc, declaration->name, type);
    variable->storage = storage_of(sema, declaration->specifiers, initializer);
    variable->alignment = declaration->alignment;
    if (!check_variable(sema, variable, declaration->specifiers, initializer))
        variable->type = sema->poison->type;

    if (initializer) {
        variable->initializer = hd_initializer(sema, initializer, variable->type);
        const HdExpr *dynamic = variable->storage == HD_STORAGE_LOCAL
                                    ? NULL
                                    : hd_find_dynamic_part(variable->initializer);
        if (dynamic)
            variable->initializer = hd_sema_error(
                sema, dynamic->loc,
                "the initializer of '%s' must be constant, as it is not a local variable",
                variable->name);
        /* Otherwise each use of it as a constant would be one more error. */
        if (hd_is_poison(variable->initializer) && type->is_const)
            variable->type = sema->poison->type;
    }
    if (sema->scope == sema->file_scope || variable->storage == HD_STORAGE_EXTERN)
        variable = link_variable(sema, variable);
    hd_scope_add_variable(sema, variable);
    if (variable->storage != HD_STORAGE_LOCAL)
        return NULL;

    HdStmt *stmt = hd_stmt_empty(sema, variable->loc);
    stmt->kind = HD_STMT_DECLARE;
    stmt->variable = variable;
    return stmt;
}
