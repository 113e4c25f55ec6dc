/* Labels and goto. Where a jump may go depends on code further down, such as a varying break, so
 * that is checked when the function is complete. */
#include "sema/internal.h"

HdStmt *hd_stmt_mark(HdSema *sema, HdLoc loc, HdStmtKind kind, const char *name)
{
    HdMark *mark = hd_new(sema->arena, HdMark);
    *mark = (HdMark){hd_stmt_empty(sema, loc), sema->scope, name};
    mark->stmt->kind = kind;
    hd_push(sema->arena, &sema->marks, mark);
    if (kind != HD_STMT_LABEL)
        return mark->stmt;

    const HdMark *old = hd_map_get(&sema->labels, name);
    if (old) {
        hd_sema_error(sema, loc, "this function already has a label '%s'", name);
        hd_sema_note(sema, old->stmt->loc, "the earlier label is here");
    }
    hd_map_put(sema->arena, &sema->labels, name, mark);
    return mark->stmt;
}

/* Control enters each statement from the label's out to `end`, which is NULL for the function. */
static void open_entries(const HdMark *label, const HdStmt *end)
{
    label->stmt->has_entry = true;
    for (const HdScope *scope = label->scope; scope->owner != end; scope = scope->parent)
        scope->owner->has_entry = true;
}

static void check_case(HdSema *sema, const HdMark *label)
{
    const HdStmt *owner = label->stmt->target;
    bool is_varying = owner->expr->type->rate == HD_VARYING;
    for (const HdScope *scope = label->scope; scope->owner != owner; scope = scope->parent) {
        if (is_varying ? scope->owner->kind == HD_STMT_BLOCK : !hd_stmt_parks_lanes(scope->owner))
            continue;
        hd_sema_error(sema, label->stmt->loc,
                      is_varying ? "a varying switch can jump into a block, but not into other "
                                   "control flow"
                                 : "a switch cannot jump into varying control flow");
        hd_sema_note(sema, scope->owner->loc, "it begins here");
        return;
    }
    open_entries(label, owner);
}

typedef struct Surroundings {
    const HdStmt *varying;   /* the innermost statement in which lanes wait, or NULL */
    const HdScope *unmasked; /* the innermost, or NULL */
} Surroundings;

static Surroundings surroundings_of(const HdScope *scope)
{
    Surroundings around = {0};
    for (; scope->owner && !around.varying; scope = scope->parent) {
        if (scope->owner->kind == HD_STMT_UNMASKED)
            around.unmasked = around.unmasked ? around.unmasked : scope;
        else if (hd_stmt_parks_lanes(scope->owner))
            around.varying = scope->owner;
    }
    return around;
}

static void report_no_label(HdSema *sema, const HdMark *jump)
{
    if (hd_map_get(&sema->unknown, jump->name) || sema->diagnostics->errors > HD_MAX_ERRORS)
        return;
    HdSuggestion suggestion = {.wanted = jump->name};
    HD_EACH (i, sema->marks)
        if (sema->marks.items[i]->stmt->kind == HD_STMT_LABEL)
            hd_suggestion_offer(&suggestion, sema->marks.items[i]->name);
    hd_sema_error(sema, jump->stmt->loc, "this function has no label '%s'%s", jump->name,
                  hd_suggestion_text(sema, &suggestion));
}

static void resolve_goto(HdSema *sema, const HdMark *jump)
{
    HdStmt *stmt = jump->stmt;
    const HdMark *label = hd_map_get(&sema->labels, jump->name);
    if (!label) {
        report_no_label(sema, jump);
        return;
    }
    Surroundings from = surroundings_of(jump->scope), to = surroundings_of(label->scope);
    if (from.varying || to.varying) {
        hd_sema_error(sema, stmt->loc, "'goto' cannot %s varying control flow",
                      from.varying ? "stand under" : "jump into");
        hd_sema_note(sema, (from.varying ? from.varying : to.varying)->loc,
                     "the lanes may part here");
        return;
    }
    const HdScope *scope = jump->scope;
    for (; scope->owner && scope != to.unmasked; scope = scope->parent)
        stmt->unmasked_left += scope->owner->kind == HD_STMT_UNMASKED;
    if (to.unmasked && scope != to.unmasked)
        hd_sema_error(sema, stmt->loc, "'goto' cannot jump into an unmasked block");
    stmt->target = label->stmt;
    label->stmt->is_guarded |= stmt->unmasked_left > 0;
    open_entries(label, NULL);
}

void hd_resolve_labels(HdSema *sema)
{
    HD_EACH (i, sema->marks) {
        const HdMark *mark = sema->marks.items[i];
        if (mark->stmt->kind == HD_STMT_GOTO)
            resolve_goto(sema, mark);
        else if (mark->stmt->kind == HD_STMT_CASE)
            check_case(sema, mark);
    }
    sema->marks.count = 0;
    sema->labels = (HdMap){0};
}
