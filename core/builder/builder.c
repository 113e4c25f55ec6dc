/* The builder's life, its failure, and the checks on handles and text that come from its caller. */
#include <string.h>
#include <time.h>

#include "builder/internal.h"
#include "builder/run.h"

#define NAME_CHARACTERS "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* Builders at one address differ in time, and those at one time differ in address. */
static uint64_t identity_of(const HdBuilder *b)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint64_t nanoseconds = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
    return (uintptr_t)b * UINT64_C(0x9e3779b97f4a7c15) + nanoseconds;
}

void hd_builder_run(HdParser *parser, void *request)
{
    const HdBuildRequest *job = request;
    HdSema *sema = parser->sema;
    HdBuilder b = {.parser = parser,
                   .sema = sema,
                   .earlier_errors = sema->diagnostics->errors,
                   .earlier_diagnostics = sema->diagnostics->list.count,
                   .loc = {.file = job->file}};
    b.identity = identity_of(&b);
    job->build(&b, job->user);
    if (b.block) {
        b.loc = b.block->owner ? b.block->owner->loc : b.block->holder->loc;
        hd_builder_refuse(&b, "what starts here in '%s' is never ended", sema->function->name);
    }
}

bool hd_builder_ok(const HdBuilder *b)
{
    return b->sema->diagnostics->errors == b->earlier_errors;
}

bool hd_builder_refuse(HdBuilder *b, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (hd_builder_ok(b))
        hd_vreport(b->sema->diagnostics, HD_SEVERITY_ERROR, b->loc, format, arguments);
    va_end(arguments);
    return false;
}

void hd_build_locate(HdBuilder *b, const char *file, uint32_t line)
{
    b->loc = (HdLoc){file ? hd_sema_intern(b->sema, file) : b->loc.file, line, 0};
}

void hd_build_quote(HdBuilder *b, const char *file, const char *text)
{
    file = hd_builder_text(b, file);
    text = hd_builder_text(b, text);
    hd_diagnostics_add_source(b->sema->diagnostics, file, text, strlen(text));
}

const char *hd_build_failure(const HdBuilder *b)
{
    if (hd_builder_ok(b))
        return NULL;
    const HdDiagnostics *diagnostics = b->sema->diagnostics;
    for (size_t i = b->earlier_diagnostics; i < diagnostics->list.count; i++)
        if (diagnostics->list.items[i].severity == HD_SEVERITY_ERROR)
            return diagnostics->list.items[i].message;
    return "an error that was reported before has come again";
}

void hd_build_fail(HdBuilder *b, const char *message)
{
    hd_builder_refuse(b, "%s", hd_builder_text(b, message));
}

void hd_build_warn(HdBuilder *b, const char *message)
{
    message = hd_builder_text(b, message);
    if (hd_builder_ok(b))
        hd_warning(b->sema->diagnostics, b->loc, "%s", message);
}

unsigned hd_build_width(const HdBuilder *b)
{
    return b->sema->unit->width;
}

const char *hd_builder_text(HdBuilder *b, const char *text)
{
    if (!text)
        hd_builder_refuse(b, "expected text, but found NULL");
    return hd_sema_intern(b->sema, text ? text : "");
}

const char *hd_builder_new_name(HdBuilder *b, const char *name)
{
    name = hd_builder_text(b, name);
    if (*name <= '9' || name[strspn(name, NAME_CHARACTERS)] ||
        hd_map_get(&b->parser->keywords, name))
        hd_builder_refuse(b, "'%s' cannot be a name", name);
    return name;
}

bool hd_builder_has_items(HdBuilder *b, const void *items, size_t count)
{
    if (count && !items)
        return hd_builder_refuse(b, "expected an array of %zu, but found NULL", count);
    return hd_builder_ok(b);
}

bool hd_builder_begin_spelling(HdBuilder *b, const char *spelling, HdDetour *detour)
{
    spelling = hd_builder_text(b, spelling);
    /* The lexer would blame a line of the spelling, so it is given nothing that it could refuse. */
    if (spelling[strspn(spelling, NAME_CHARACTERS " *&,<>[]()+-")])
        hd_builder_refuse(b, "'%s' spells neither a name nor a type", spelling);
    if (!hd_builder_ok(b))
        return false;
    *detour = hd_parser_begin_text(b->parser, b->loc, spelling);
    return true;
}

void hd_builder_end_spelling(HdBuilder *b, HdDetour detour)
{
    if (b->parser->kind != HD_TOKEN_END && hd_builder_ok(b))
        hd_parser_expected(b->parser, "the end of the text");
    hd_parser_end_detour(b->parser, detour);
}

HdNode hd_builder_add_node(HdBuilder *b, HdBuiltNode node)
{
    if (hd_is_interrupted(b->sema->diagnostics) || !hd_builder_ok(b))
        return (HdNode){0};
    hd_push(b->sema->arena, &b->nodes, node);
    return (HdNode){b->identity, b->nodes.count};
}

static bool check_handle(HdBuilder *b, HdNode handle)
{
    if (hd_is_no_node(handle))
        return hd_builder_refuse(b, "expected a node, but found none");
    if (handle.owner != b->identity || handle.slot - 1 >= b->nodes.count)
        return hd_builder_refuse(b, "this node is not from this build");
    return hd_builder_ok(b);
}

bool hd_build_inspect(HdBuilder *b, HdNode handle, HdNodeInfo *info)
{
    if (!info)
        return hd_builder_refuse(b, "expected room for a description, but found NULL");
    *info = (HdNodeInfo){0};
    if (!check_handle(b, handle))
        return false;
    const HdBuiltNode *node = &b->nodes.items[handle.slot - 1];
    const HdExpr *expr = node->expr;
    info->is_void = !expr && !node->function;
    if (expr && !hd_is_braces(expr) && !hd_is_overload_set(expr)) {
        info->type = hd_builder_type_handle(b, expr->type);
        info->is_place = expr->object;
        info->has_effect = hd_schedule_has_effect(expr);
    }
    return true;
}

static bool check_node(HdBuilder *b, HdNode handle)
{
    if (!check_handle(b, handle))
        return false;
    const HdBuiltNode *node = &b->nodes.items[handle.slot - 1];
    const HdExpr *expr = node->expr;
    if (!expr && !node->function)
        return hd_builder_refuse(b, "a call of a void function has no value");
    if (node->is_spent)
        return hd_builder_refuse(b, "a %s can be used only once",
                                 node->is_guarded ? "guarded operand" : "list");
    if (node->is_guarded)
        return hd_builder_refuse(
            b, "a guarded operand can only be an arm of a choice, in the block that made it");
    if (!node->block || !node->block->has_ended)
        return hd_builder_ok(b);
    if (expr && expr->kind == HD_EXPR_VARIABLE && expr->object)
        return hd_builder_refuse(b, "'%s' is used after the end of its block",
                                 expr->variable->name);
    return hd_builder_refuse(b, "this node is used after the end of the block that made it");
}

HdExpr *hd_builder_initializer(HdBuilder *b, HdNode handle)
{
    if (!check_node(b, handle))
        return b->sema->poison;
    HdBuiltNode *node = &b->nodes.items[handle.slot - 1];
    if (node->function)
        return hd_function_pointer(b->sema, b->loc, node->function);
    /* Lists that shared their parts could stand for an initializer of exponential size. */
    node->is_spent = hd_is_braces(node->expr);
    HdExpr *use = hd_arena_copy(b->sema->arena, node->expr, sizeof(HdExpr));
    use->loc = b->loc;
    return use;
}

HdExpr *hd_builder_expr(HdBuilder *b, HdNode node)
{
    HdExpr *expr = hd_builder_initializer(b, node);
    if (!hd_is_braces(expr))
        return expr;
    hd_builder_refuse(b, "a list can only be an initializer");
    return b->sema->poison;
}

HdExpr *hd_builder_arm(HdBuilder *b, HdNode handle)
{
    if (!check_handle(b, handle))
        return b->sema->poison;
    HdBuiltNode *node = &b->nodes.items[handle.slot - 1];
    if (!node->is_guarded || node->is_spent || node->block != b->block)
        return hd_builder_expr(b, handle);
    node->is_spent = true;
    return node->expr;
}

HdExprs hd_builder_exprs(HdBuilder *b, const HdNode *nodes, size_t count)
{
    HdExprs exprs = {0};
    for (size_t i = 0; i < count && hd_builder_has_items(b, nodes, count); i++)
        hd_push(b->sema->arena, &exprs, hd_builder_expr(b, nodes[i]));
    return exprs;
}
