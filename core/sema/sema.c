/* The checker's state, its reports, its built-in names, and the making of nodes. */

#include "sema/internal.h"

const char *hd_sema_intern(HdSema *sema, const char *text)
{
    return hd_intern_string(sema->arena, sema->names, text);
}

HdExpr *hd_sema_error(HdSema *sema, HdLoc loc, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (sema->is_tentative) {
        HdText text = {.arena = sema->arena};
        hd_text_vprintf(&text, format, arguments);
        sema->rejection = sema->rejection ? sema->rejection : text.bytes;
    } else if (!sema->is_muted) {
        /* The library has no text to show, so what is wrong in its template is wrong in the call.
         */
        const HdInstance *instance = sema->scope->instance;
        for (; instance && instance->template->is_library; instance = instance->user)
            loc = instance->use;
        hd_vreport(sema->diagnostics, HD_SEVERITY_ERROR, loc, format, arguments);
        hd_note_instances(sema);
        sema->last_error = loc;
    }
    va_end(arguments);
    return sema->poison;
}

void hd_sema_warning(HdSema *sema, HdLoc loc, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!sema->is_muted && !sema->is_tentative && sema->scope->top != sema->library_scope)
        hd_vreport(sema->diagnostics, HD_SEVERITY_WARNING, loc, format, arguments);
    va_end(arguments);
}

void hd_sema_note(HdSema *sema, HdLoc loc, const char *message)
{
    if (!sema->is_muted && !sema->is_tentative && loc.file)
        hd_note(sema->diagnostics, loc, "%s", message);
}

static HdExpr *place_above(HdSema *sema, HdExpr *node, const HdExpr *child)
{
    if (!child || hd_is_poison(node))
        return node;
    if (hd_is_poison(child))
        return sema->poison;
    if (child->height >= HD_MAX_NESTING)
        return hd_sema_error(sema, node->loc, "expression nests deeper than the limit of %d",
                             HD_MAX_NESTING);
    node->height = HD_MAX(node->height, child->height + 1);
    return node;
}

HdExpr *hd_node(HdSema *sema, HdExprKind kind, HdLoc loc, const HdType *type, HdExpr *a, HdExpr *b,
                HdExpr *c)
{
    HdExpr *node = hd_new(sema->arena, HdExpr);
    *node = (HdExpr){.kind = kind,
                     .loc = loc,
                     .type = hd_unqualified(sema, type),
                     .height = 1,
                     .operands = {a, b, c}};
    node = place_above(sema, place_above(sema, place_above(sema, node, a), b), c);
    if (!hd_is_poison(node))
        return node;
    /* A node of its own, because callers go on to fill in its fields. */
    return hd_arena_copy(sema->arena, sema->poison, sizeof(HdExpr));
}

HdExpr *hd_node_with_list(HdSema *sema, HdExpr *node, HdExprs list)
{
    node->list = list;
    HD_EACH (i, list)
        node = place_above(sema, node, list.items[i]);
    return node;
}

static HdExpr *add_value(HdSema *sema, const char *name, HdExprKind kind, const HdType *type)
{
    HdExpr *value = hd_node(sema, kind, (HdLoc){0}, type, NULL, NULL, NULL);
    hd_scope_add(sema, sema->scope, HD_SYMBOL_VALUE, value->loc, hd_sema_intern(sema, name))
        ->value = value;
    return value;
}

static void add_built_ins(HdSema *sema)
{
    static const struct {
        const char *name;
        HdTypeKind kind;
    } aliases[] = {
        {"size_t", HD_TYPE_UINT64},    {"ptrdiff_t", HD_TYPE_INT64}, {"intptr_t", HD_TYPE_INT64},
        {"uintptr_t", HD_TYPE_UINT64}, {"uint", HD_TYPE_UINT32},     {"uint8", HD_TYPE_UINT8},
        {"uint16", HD_TYPE_UINT16},    {"uint32", HD_TYPE_UINT32},   {"uint64", HD_TYPE_UINT64},
    };
    for (size_t i = 0; i < HD_COUNT(aliases); i++)
        hd_declare_type(sema, (HdLoc){0}, hd_sema_intern(sema, aliases[i].name),
                        hd_type_basic(sema->types, aliases[i].kind, HD_UNBOUND));

    static const char *const task_values[HD_TASK_VALUES] = {
        "threadIndex", "threadCount", "taskIndex",  "taskCount",  "taskIndex0",
        "taskIndex1",  "taskIndex2",  "taskCount0", "taskCount1", "taskCount2",
    };
    for (HdTaskValue i = 0; i < HD_TASK_VALUES; i++)
        add_value(sema, task_values[i], HD_EXPR_TASK_VALUE, hd_uniform(sema, HD_TYPE_UINT32))
            ->task_value = i;

    unsigned width = sema->unit->width;
    HdScalar *lanes = hd_new_array(sema->arena, HdScalar, width);
    for (unsigned lane = 0; lane < width; lane++)
        lanes[lane].bits = lane;
    add_value(sema, "programIndex", HD_EXPR_CONSTANT,
              hd_type_basic(sema->types, HD_TYPE_INT32, HD_VARYING))
        ->constant.lanes = lanes;
    add_value(sema, "programCount", HD_EXPR_CONSTANT, hd_uniform(sema, HD_TYPE_INT32))
        ->constant.value.bits = width;
    add_value(sema, "__mask", HD_EXPR_MASK, hd_type_basic(sema->types, HD_TYPE_BOOL, HD_VARYING));
}

static HdScope *push_top_scope(HdSema *sema)
{
    hd_scope_push(sema, NULL);
    sema->scope->top = sema->scope;
    return sema->scope;
}

HdSema *hd_sema_new(HdArena *arena, HdNames *names, HdDiagnostics *diagnostics, unsigned width,
                    HdLibraryLoader loader)
{
    HdSema *sema = hd_new(arena, HdSema);
    *sema = (HdSema){.arena = arena,
                     .names = names,
                     .diagnostics = diagnostics,
                     .types = hd_types_new(arena),
                     .unit = hd_new(arena, HdUnit),
                     .loader = loader,
                     .poison = hd_new(arena, HdExpr)};
    *sema->unit = (HdUnit){.types = sema->types, .width = width};
    sema->poison->type = hd_uniform(sema, HD_TYPE_POISON);
    sema->library_scope = push_top_scope(sema);
    add_built_ins(sema);
    sema->file_scope = push_top_scope(sema);
    return sema;
}
