/* Declarations, and the statements that hold no others. */
#include <assert.h>
#include <string.h>

#include "builder/internal.h"

#define SAME_BIT(name) ((int)HD_BUILD_##name == (int)HD_IS_##name)
static_assert(SAME_BIT(STATIC) && SAME_BIT(EXTERN) && SAME_BIT(EXTERN_C) && SAME_BIT(EXPORT) &&
                  SAME_BIT(INLINE) && SAME_BIT(NOINLINE) && SAME_BIT(TASK) && SAME_BIT(UNMASKED),
              "flags are passed on as specifiers");

enum {
    STORAGE_FLAGS = HD_BUILD_STATIC | HD_BUILD_EXTERN | HD_BUILD_EXTERN_C,
    FUNCTION_FLAGS = STORAGE_FLAGS | HD_BUILD_EXPORT | HD_BUILD_INLINE | HD_BUILD_NOINLINE |
                     HD_BUILD_TASK | HD_BUILD_UNMASKED,
};

bool hd_builder_allows(HdBuilder *b, HdBlockKind last, const char *what)
{
    if (!b->block)
        return hd_builder_refuse(b, "%s must be inside a function", what);
    if (b->block->kind > last)
        return hd_builder_refuse(b, "%s cannot be in %s", what,
                                 b->block->kind == HD_BLOCK_GUARD ? "a guarded operand"
                                                                  : "this part of a loop");
    return hd_builder_ok(b);
}

static bool add(HdBuilder *b, HdStmt *stmt)
{
    if (hd_builder_ok(b))
        hd_schedule_statement(b, stmt);
    return hd_builder_ok(b);
}

bool hd_builder_perform(HdBuilder *b, HdExpr *expr)
{
    return hd_builder_allows(b, HD_BLOCK_STEP, "a statement") &&
           add(b, hd_stmt_expr(b->sema, expr));
}

static void check_flags(HdBuilder *b, unsigned flags, unsigned allowed, const char *what)
{
    unsigned storage = flags & STORAGE_FLAGS;
    if (flags & ~allowed)
        hd_builder_refuse(b, "%s cannot have the flags 0x%x", what, flags & ~allowed);
    else if (storage & (storage - 1))
        hd_builder_refuse(b, "only one of static, extern and extern \"C\" may be given");
}

static const char *variable_name(HdBuilder *b, const char *name, unsigned flags)
{
    bool is_private = flags == HD_BUILD_STATIC || (b->block && !flags);
    if (name || !is_private)
        return hd_builder_new_name(b, name);
    return hd_sema_intern(b->sema, hd_format(b->sema->arena, "unnamed.%zu", b->nodes.count));
}

HdNode hd_build_variable(HdBuilder *b, const char *name, unsigned flags, HdBuiltType type,
                         HdNode initializer)
{
    check_flags(b, flags, STORAGE_FLAGS, "a variable");
    HdDeclaration declaration = {
        .name = variable_name(b, name, flags), .loc = b->loc, .specifiers = flags};
    declaration.type = hd_builder_type(b, type);
    HdExpr *value = hd_is_no_node(initializer) ? NULL : hd_builder_initializer(b, initializer);
    if (!hd_builder_ok(b) || (b->block && !hd_builder_allows(b, HD_BLOCK_INIT, "a declaration")))
        return (HdNode){0};
    HdStmt *stmt = hd_declare_variable(b->sema, &declaration, value);
    if (stmt)
        add(b, stmt);
    HdExpr *place = hd_expr_name(b->sema, b->loc, declaration.name);
    return hd_builder_add_node(b, (HdBuiltNode){.expr = place, .block = b->block});
}

static HdNode declare_function(HdBuilder *b, const char *name, unsigned flags, HdBuiltType result,
                               const HdField *parameters, size_t count, bool is_definition)
{
    HdSema *sema = b->sema;
    check_flags(b, flags, FUNCTION_FLAGS, "a function");
    if (is_definition && b->block)
        hd_builder_refuse(b, "a function cannot be defined inside another; is an end missing?");
    HdDeclaration declaration = {
        .name = hd_builder_new_name(b, name), .loc = b->loc, .specifiers = flags};
    for (size_t i = 0; i < count && hd_builder_has_items(b, parameters, count); i++) {
        const char *given = parameters[i].name;
        HdDeclaredParameter parameter = {.name = given ? hd_builder_new_name(b, given) : NULL,
                                         .loc = b->loc};
        parameter.type = hd_builder_type(b, parameters[i].type);
        hd_push(sema->arena, &declaration.parameters, parameter);
    }
    const HdType *returned = hd_builder_type(b, result);
    if (hd_builder_ok(b))
        declaration.type =
            hd_derive_function(sema, b->loc, returned, declaration.parameters, flags);
    if (!hd_builder_ok(b))
        return (HdNode){0};
    HdFunction *function = hd_declare_function(sema, &declaration, is_definition);
    if (is_definition && hd_builder_ok(b)) {
        hd_function_open(sema, function);
        hd_builder_open_scope(b, HD_BLOCK_FUNCTION, NULL);
    }
    return hd_builder_add_node(b, (HdBuiltNode){.function = function});
}

HdNode hd_build_prototype(HdBuilder *b, const char *name, unsigned flags, HdBuiltType result,
                          const HdField *parameters, size_t count)
{
    return declare_function(b, name, flags, result, parameters, count, false);
}

HdNode hd_build_function(HdBuilder *b, const char *name, unsigned flags, HdBuiltType result,
                         const HdField *parameters, size_t count)
{
    return declare_function(b, name, flags, result, parameters, count, true);
}

bool hd_build_assign(HdBuilder *b, HdNode place, const char *op, HdNode value)
{
    op = hd_builder_text(b, op);
    HdExpr *target = hd_builder_expr(b, place), *operand = hd_builder_expr(b, value);
    if (!hd_builder_ok(b))
        return false;
    if (strcmp(op, "=") == 0)
        return hd_builder_perform(b, hd_expr_assign(b->sema, b->loc, target, operand));
    for (HdOperator update = HD_OP_ADD; update <= HD_OP_BIT_XOR; update++) {
        const char *spelling = hd_operator_spelling(update);
        size_t size = strlen(spelling);
        if (strncmp(op, spelling, size) == 0 && strcmp(op + size, "=") == 0)
            return hd_builder_perform(b, hd_expr_update(b->sema, b->loc, update, target, operand));
    }
    return hd_builder_refuse(b, "'%s' is not an assignment operator", op);
}

bool hd_build_print(HdBuilder *b, const char *format, const HdNode *values, size_t count)
{
    format = hd_builder_text(b, format);
    HdExprs printed = hd_builder_exprs(b, values, count);
    return hd_builder_ok(b) &&
           hd_builder_perform(b, hd_expr_print(b->sema, b->loc, format, printed));
}

bool hd_build_assert(HdBuilder *b, HdNode condition, const char *text)
{
    text = hd_builder_text(b, text);
    return hd_builder_perform(b,
                              hd_expr_assert(b->sema, b->loc, hd_builder_expr(b, condition), text));
}

bool hd_build_launch(HdBuilder *b, const HdNode *counts, size_t dimensions, HdNode task,
                     const HdNode *arguments, size_t count)
{
    HdExprs grid = hd_builder_exprs(b, counts, dimensions);
    HdExpr *callee = hd_builder_expr(b, task);
    HdExprs passed = hd_builder_exprs(b, arguments, count);
    return hd_builder_ok(b) &&
           hd_builder_perform(b, hd_expr_launch(b->sema, b->loc, grid, callee, passed));
}

bool hd_build_sync(HdBuilder *b)
{
    return hd_builder_perform(b, hd_expr_sync(b->sema, b->loc));
}

bool hd_build_break(HdBuilder *b)
{
    return hd_builder_allows(b, HD_BLOCK_DO, "'break'") &&
           add(b, hd_stmt_jump(b->sema, b->loc, HD_STMT_BREAK));
}

bool hd_build_continue(HdBuilder *b)
{
    return hd_builder_allows(b, HD_BLOCK_DO, "'continue'") &&
           add(b, hd_stmt_jump(b->sema, b->loc, HD_STMT_CONTINUE));
}

bool hd_build_return(HdBuilder *b, HdNode value)
{
    HdExpr *result = hd_is_no_node(value) ? NULL : hd_builder_expr(b, value);
    return hd_builder_allows(b, HD_BLOCK_DO, "'return'") &&
           add(b, hd_stmt_return(b->sema, b->loc, result));
}
