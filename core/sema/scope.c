/* Scopes, the lookup of names, and suggestions for names that are not found. */
#include <string.h>

#include "base/text.h"
#include "sema/internal.h"

void hd_scope_push(HdSema *sema, HdStmt *owner)
{
    HdScope *scope = hd_new(sema->arena, HdScope);
    scope->parent = sema->scope;
    scope->top = sema->scope ? sema->scope->top : NULL;
    scope->owner = owner;
    if (sema->scope) {
        scope->instance = sema->scope->instance;
        scope->horizon = sema->scope->horizon;
    }
    sema->scope = scope;
}

HdSymbol *hd_scope_find_in_library(HdSema *sema, const char *name)
{
    if (!hd_map_get(&sema->loaded, name)) {
        hd_map_put(sema->arena, &sema->loaded, name, name);
        HdScope *scope = sema->scope;
        HdFunction *function = sema->function;
        sema->scope = sema->library_scope;
        sema->function = NULL;
        sema->loader.declare(sema->loader.user, name);
        sema->scope = scope;
        sema->function = function;
    }
    return hd_map_get(&sema->library_scope->symbols, name);
}

HdSymbol *hd_scope_find(HdSema *sema, const char *name)
{
    for (const HdScope *scope = sema->scope; scope != sema->library_scope; scope = scope->parent) {
        HdSymbol *symbol = hd_map_get(&scope->symbols, name);
        /* Later functions are judged one by one, when an overload is chosen. */
        if (symbol && (scope != sema->file_scope || symbol->kind == HD_SYMBOL_FUNCTIONS ||
                       !hd_is_beyond_horizon(sema, symbol->serial)))
            return symbol;
    }
    return hd_scope_find_in_library(sema, name);
}

HdSymbol *hd_scope_add(HdSema *sema, HdScope *scope, HdSymbolKind kind, HdLoc loc, const char *name)
{
    const HdSymbol *old = hd_map_get(&scope->symbols, name);
    if (old && !old->has_escaped && !hd_is_poison_symbol(old)) {
        hd_sema_error(sema, loc, "'%s' is already declared in this scope", name);
        hd_sema_note(sema, old->loc, "the earlier declaration is here");
    }
    HdSymbol *symbol = hd_new(sema->arena, HdSymbol);
    symbol->kind = kind;
    symbol->name = name;
    symbol->loc = loc;
    symbol->serial = ++sema->serial;
    symbol->previous = scope->last;
    scope->last = symbol;
    hd_map_put(sema->arena, &scope->symbols, name, symbol);
    return symbol;
}

enum { LONGEST_SUGGESTION = 48 };

/* Insertions, deletions, replacements and swaps of neighbours each count one. */
static size_t edit_distance(const char *a, size_t a_size, const char *b, size_t b_size)
{
    uint8_t costs[LONGEST_SUGGESTION + 1][LONGEST_SUGGESTION + 1];
    for (size_t i = 0; i <= a_size; i++) {
        for (size_t j = 0; j <= b_size; j++) {
            size_t cost = i + j;
            if (i && j) {
                cost = HD_MIN(costs[i - 1][j], costs[i][j - 1]) + 1u;
                cost = HD_MIN(cost, (size_t)costs[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost = HD_MIN(cost, costs[i - 2][j - 2] + 1u);
            costs[i][j] = (uint8_t)cost;
        }
    }
    return costs[a_size][b_size];
}

void hd_suggestion_offer(HdSuggestion *suggestion, const char *name)
{
    size_t wanted_size = strlen(suggestion->wanted), size = strlen(name);
    if (HD_MAX(wanted_size, size) > LONGEST_SUGGESTION)
        return;
    size_t distance = edit_distance(suggestion->wanted, wanted_size, name, size);
    if (distance <= wanted_size / 3 && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = name;
        suggestion->distance = distance;
    }
}

const char *hd_suggestion_text(HdSema *sema, const HdSuggestion *suggestion)
{
    return suggestion->best ? hd_format(sema->arena, "; did you mean '%s'?", suggestion->best) : "";
}

static void offer_types(HdSuggestion *suggestion)
{
    static const char *const keywords[] = {"float", "double",  "int",      "int8",    "int16",
                                           "int32", "int64",   "float16",  "bool",    "void",
                                           "const", "uniform", "unsigned", "varying", "export"};
    for (size_t i = 0; i < HD_COUNT(keywords); i++)
        hd_suggestion_offer(suggestion, keywords[i]);
}

static void offer_library(HdSema *sema, HdSuggestion *suggestion)
{
    const char *name;
    for (size_t i = 0; (name = sema->loader.name_at(sema->loader.user, i)); i++)
        if (!hd_starts_with(name, "__"))
            hd_suggestion_offer(suggestion, name);
}

void hd_name_excuse(HdSema *sema, const char *name)
{
    hd_map_put(sema->arena, &sema->unknown, name, name);
}

static void report_unknown(HdSema *sema, HdLoc loc, const char *name, bool is_type)
{
    if (sema->is_muted || hd_map_get(&sema->unknown, name) ||
        sema->diagnostics->errors > HD_MAX_ERRORS)
        return;
    hd_name_excuse(sema, name);

    HdSuggestion suggestion = {.wanted = name};
    for (const HdScope *scope = sema->scope; scope; scope = scope->parent)
        for (const HdSymbol *symbol = scope->last; symbol; symbol = symbol->previous)
            if ((symbol->kind == HD_SYMBOL_TYPE) == is_type && symbol->name != name)
                hd_suggestion_offer(&suggestion, symbol->name);
    if (is_type)
        offer_types(&suggestion);
    else
        offer_library(sema, &suggestion);
    hd_sema_error(sema, loc, "unknown %s '%s'%s", is_type ? "type" : "name", name,
                  hd_suggestion_text(sema, &suggestion));
}

bool hd_name_is_declared(HdSema *sema, const char *name)
{
    return hd_scope_find(sema, name) != NULL;
}

const HdType *hd_name_type(HdSema *sema, const char *name)
{
    const HdSymbol *symbol = hd_scope_find(sema, name);
    return symbol && symbol->kind == HD_SYMBOL_TYPE ? symbol->type : NULL;
}

const HdType *hd_name_unknown_type(HdSema *sema, HdLoc loc, const char *name)
{
    if (hd_name_is_declared(sema, name))
        hd_sema_error(sema, loc, "'%s' is not a type", name);
    else
        report_unknown(sema, loc, name, true);
    return sema->poison->type;
}

static HdExpr *use_value(HdSema *sema, HdLoc loc, const HdSymbol *symbol)
{
    if (symbol->value->kind == HD_EXPR_TASK_VALUE &&
        !(sema->function && sema->function->type->is_task))
        return hd_sema_error(sema, loc, "'%s' exists only inside a task function", symbol->name);
    HdExpr *value = hd_arena_copy(sema->arena, symbol->value, sizeof(HdExpr));
    value->loc = loc;
    return value;
}

HdExpr *hd_expr_name(HdSema *sema, HdLoc loc, const char *name)
{
    const HdSymbol *symbol = hd_scope_find(sema, name);
    if (!symbol) {
        report_unknown(sema, loc, name, false);
        return sema->poison;
    }
    switch (symbol->kind) {
    case HD_SYMBOL_VARIABLE:
        symbol->variable->outlives_block |= symbol->has_escaped;
        return hd_variable_place(sema, loc, symbol->variable);
    case HD_SYMBOL_VALUE:
        return use_value(sema, loc, symbol);
    case HD_SYMBOL_FUNCTIONS:
        return hd_overload_set(sema, loc, symbol);
    default:
        return hd_sema_error(sema, loc, "expected a value, but '%s' is a type", name);
    }
}
