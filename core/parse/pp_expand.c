/* Expands macros. A macro's replacement goes on a stack that is read before the file. While it is
 * there the macro is off, and its name, if read, is marked never to expand. */
#include "parse/pp.h"

#include <string.h>

/* While a body is filled in, this stands for an empty argument, which ## and spacing can see. */
#define PLACEHOLDER HD_TOKEN_END

typedef struct Argument {
    size_t first, count; /* in the call's tokens */
    size_t first_expanded, expanded_count;
    bool is_expanded;
} Argument;

typedef struct Call {
    HdToken name;
    HdMacro *macro;
    Argument *arguments;
    HdTokens tokens, expanded; /* of all arguments, one after another */
    bool lacks_variadic;       /* not even an empty one was given */
} Call;

/* Lists are used again, so that memory follows the deepest expansion and not the sum of all. */
static HdTokens borrow_list(HdPp *pp)
{
    return pp->spare_lists.count ? pp->spare_lists.items[--pp->spare_lists.count] : (HdTokens){0};
}

static void return_list(HdPp *pp, HdTokens list)
{
    list.count = 0;
    hd_push(pp->scratch, &pp->spare_lists, list);
}

bool hd_pp_charge(HdPp *pp, HdLoc loc, size_t work)
{
    pp->expansion_work += work;
    if (pp->expansion_work > HD_PP_MAX_EXPANSION)
        hd_pp_error(pp, loc, "macro expansion takes more than %d steps", HD_PP_MAX_EXPANSION);
    if (pp->scratch->total > (size_t)HD_PP_MAX_MEMORY << 20)
        hd_pp_error(pp, loc, "preprocessing needs more than %d MiB", HD_PP_MAX_MEMORY);
    return !hd_pp_failed(pp);
}

void hd_pp_add(HdPp *pp, HdTokens *list, HdToken token)
{
    if (list->count == HD_PP_MAX_TOKENS)
        hd_pp_error(pp, token.loc, "a macro or directive has more than %d tokens",
                    HD_PP_MAX_TOKENS);
    /* A long token costs more, because later stages copy its text. */
    if (hd_pp_charge(pp, token.loc, 1 + strlen(token.text) / 32))
        hd_push(pp->scratch, list, token);
}

/* Drops finished expansions, and returns the one to read from, or NULL for the file. */
static HdExpansion *current_expansion(HdPp *pp)
{
    for (; pp->expansions.count; pp->expansions.count--) {
        HdExpansion *top = &pp->expansions.items[pp->expansions.count - 1];
        if (top->next < top->tokens.count || !top->macro)
            return top;
        top->macro->is_expanding = false;
        return_list(pp, top->tokens);
    }
    return NULL;
}

bool hd_pp_is_at_file(HdPp *pp)
{
    return !current_expansion(pp);
}

/* `*macro` becomes the macro that the token names, if that may expand, or NULL. */
static HdToken read_token(HdPp *pp, HdMacro **macro)
{
    /* Taken first: the tokens of a directive on the way must not get them. */
    bool owes_space = pp->owes_space, owes_line = pp->owes_line;
    pp->owes_space = pp->owes_line = false;

    HdExpansion *expansion = current_expansion(pp);
    HdToken token;
    if (!expansion || hd_pp_failed(pp))
        token = hd_pp_read_file(pp);
    else if (expansion->next < expansion->tokens.count)
        token = expansion->tokens.items[expansion->next++];
    else
        token = (HdToken){.kind = HD_TOKEN_END, .text = ""};
    token.follows_space |= owes_space;
    token.starts_line |= owes_line;

    bool may_expand = token.kind == HD_TOKEN_NAME && !token.never_expands;
    *macro = may_expand ? hd_map_get(&pp->macros, token.text) : NULL;
    if (*macro && (*macro)->is_expanding) {
        token.never_expands = true;
        *macro = NULL;
    }
    return token;
}

HdToken hd_pp_read_unexpanded(HdPp *pp)
{
    HdMacro *macro;
    return read_token(pp, &macro);
}

static bool is_at_left_parenthesis(HdPp *pp)
{
    const HdExpansion *expansion = current_expansion(pp);
    if (expansion)
        return expansion->next < expansion->tokens.count &&
               expansion->tokens.items[expansion->next].kind == HD_TOKEN_LEFT_PAREN;
    HdLexer ahead = hd_pp_source(pp)->lexer;
    return hd_lexer_next(&ahead).kind == HD_TOKEN_LEFT_PAREN;
}

static void check_argument_count(HdPp *pp, Call *call, size_t given)
{
    const HdMacro *macro = call->macro;
    size_t needed = macro->parameter_count - macro->is_variadic;
    if (needed == 0 && given == 1 && call->tokens.count == 0)
        given = 0;
    call->lacks_variadic = macro->is_variadic && given == needed;
    if (given < needed || (given > needed && !macro->is_variadic))
        hd_pp_error(pp, call->name.loc, "macro '%s' takes %s%zu argument%s, not %zu",
                    call->name.text, macro->is_variadic ? "at least " : "", needed,
                    needed == 1 ? "" : "s", given);
}

static void read_arguments(HdPp *pp, Call *call)
{
    size_t wanted = call->macro->parameter_count, given = 0, first = 0, depth = 0;
    hd_pp_read_unexpanded(pp);
    for (;;) {
        HdToken token = hd_pp_read_unexpanded(pp);
        if (token.kind == HD_TOKEN_END) {
            hd_pp_error(pp, call->name.loc, "the arguments of macro '%s' have no closing ')'",
                        call->name.text);
            return;
        }
        bool takes_commas = depth > 0 || (call->macro->is_variadic && given + 1 == wanted);
        bool is_last = token.kind == HD_TOKEN_RIGHT_PAREN && depth == 0;
        if (is_last || (token.kind == HD_TOKEN_COMMA && !takes_commas)) {
            if (given < wanted)
                call->arguments[given] = (Argument){first, .count = call->tokens.count - first};
            given++;
            first = call->tokens.count;
            if (is_last)
                break;
            continue;
        }
        depth += token.kind == HD_TOKEN_LEFT_PAREN;
        depth -= token.kind == HD_TOKEN_RIGHT_PAREN;
        token.starts_line = false;
        hd_pp_add(pp, &call->tokens, token);
    }
    check_argument_count(pp, call, given);
}

static void expand_into(HdPp *pp, HdTokens *result, HdToken *tokens, size_t count)
{
    if (pp->nesting == HD_PP_MAX_NESTING) {
        hd_pp_error(pp, tokens[0].loc, "macro calls are nested more than %d deep",
                    HD_PP_MAX_NESTING);
        return;
    }
    pp->nesting++;
    size_t outer = pp->expansions.count;
    hd_push(pp->scratch, &pp->expansions, (HdExpansion){.tokens = {tokens, count, count}});
    for (HdToken token; token = hd_pp_read(pp), token.kind != HD_TOKEN_END;)
        hd_pp_add(pp, result, token);
    pp->expansions.count = outer;
    pp->nesting--;
}

HdTokens hd_pp_expand(HdPp *pp, HdToken *tokens, size_t count)
{
    HdTokens result = {0};
    expand_into(pp, &result, tokens, count);
    return result;
}

/* Each argument is expanded at most once, and only if the body needs that. */
static const Argument *expanded_argument(HdPp *pp, Call *call, size_t index)
{
    Argument *argument = &call->arguments[index];
    if (argument->count && !argument->is_expanded) {
        argument->is_expanded = true;
        argument->first_expanded = call->expanded.count;
        expand_into(pp, &call->expanded, &call->tokens.items[argument->first], argument->count);
        argument->expanded_count = call->expanded.count - argument->first_expanded;
    }
    return argument;
}

static void add_range(HdPp *pp, HdTokens *list, const HdTokens *from, size_t first, size_t count)
{
    for (size_t i = 0; i < count && !hd_pp_failed(pp); i++)
        hd_pp_add(pp, list, from->items[first + i]);
}

/* From `first` on. The space before a placeholder moves to the token after it. */
static void drop_placeholders(HdTokens *list, size_t first)
{
    size_t kept = first;
    bool owes_space = false;
    for (size_t i = first; i < list->count; i++) {
        HdToken token = list->items[i];
        token.follows_space |= owes_space;
        owes_space = token.kind == PLACEHOLDER && token.follows_space;
        if (token.kind != PLACEHOLDER)
            list->items[kept++] = token;
    }
    list->count = kept;
}

/* Replaces the tokens from `first` on with one string. */
static void stringize(HdPp *pp, HdTokens *list, size_t first, HdToken place)
{
    drop_placeholders(list, first);
    for (size_t i = first; i < list->count; i++)
        if (!hd_pp_charge(pp, place.loc, strlen(list->items[i].text)))
            return;
    size_t count = list->count - first;
    const char *text = hd_tokens_stringize(pp->scratch, count ? &list->items[first] : NULL, count);
    HdTokenKind kind;
    if (text[hd_token_scan(text, &kind)] || kind != HD_TOKEN_STRING)
        hd_pp_error(pp, place.loc, "'#' gives %s, which is not a valid string", text);
    list->count = first;
    hd_pp_add(pp, list, hd_pp_token(pp, place, HD_TOKEN_STRING, text));
}

/* Joins the token at `at` to the one before it. */
static void paste(HdPp *pp, HdTokens *list, size_t at, HdLoc loc)
{
    HdToken *left = &list->items[at - 1], right = list->items[at];
    if (left->kind == PLACEHOLDER) {
        right.follows_space = left->follows_space;
        *left = right;
    } else if (right.kind != PLACEHOLDER) {
        const char *text = hd_format(pp->scratch, "%s%s", left->text, right.text);
        HdTokenKind kind;
        size_t size = hd_token_scan(text, &kind);
        if (text[size] || kind == HD_TOKEN_STRAY)
            hd_pp_error(pp, loc, "pasting '%s' and '%s' does not give one token", left->text,
                        right.text);
        hd_pp_charge(pp, loc, size);
        *left = hd_pp_token(pp, *left, kind, text);
    }
    memmove(left + 1, left + 2, (--list->count - at) * sizeof(HdToken));
}

static void substitute(HdPp *pp, Call *call, HdTokens *list, const HdMacroPart *parts,
                       size_t count);

/* Adds at least one token, unless it fails. */
static void substitute_part(HdPp *pp, Call *call, HdTokens *list, const HdMacroPart *part)
{
    HdToken place = part->token;
    place.loc = call->name.loc;
    size_t first = list->count;
    if (part->kind == HD_PART_TOKEN) {
        hd_pp_add(pp, list, place);
    } else if (part->kind == HD_PART_OPTIONAL) {
        if (expanded_argument(pp, call, call->macro->parameter_count - 1)->expanded_count)
            substitute(pp, call, list, part + 1, part->inner_count);
    } else if (part->is_stringized || part->pastes_left || part->pastes_right) {
        const Argument *argument = &call->arguments[part->parameter];
        add_range(pp, list, &call->tokens, argument->first, argument->count);
    } else {
        const Argument *argument = expanded_argument(pp, call, part->parameter);
        add_range(pp, list, &call->expanded, argument->first_expanded, argument->expanded_count);
    }

    if (part->is_stringized) {
        stringize(pp, list, first, place);
    } else if (list->count == first) {
        place.kind = PLACEHOLDER;
        hd_pp_add(pp, list, place);
    } else if (!part->pastes_left) {
        list->items[first].follows_space = place.follows_space;
    }
}

static void substitute(HdPp *pp, Call *call, HdTokens *list, const HdMacroPart *parts, size_t count)
{
    const HdMacro *macro = call->macro;
    for (size_t i = 0; i < count; i += 1 + parts[i].inner_count) {
        const HdMacroPart *part = &parts[i];
        size_t first = list->count;
        substitute_part(pp, call, list, part);
        if (hd_pp_failed(pp))
            return;
        if (!part->pastes_left)
            continue;
        /* In GNU's `, ## __VA_ARGS__` nothing is pasted: the comma goes if there is no argument. */
        bool is_variadic = macro->is_variadic && part->kind == HD_PART_PARAMETER &&
                           part->parameter + 1 == macro->parameter_count;
        if (!is_variadic || list->items[first - 1].kind != HD_TOKEN_COMMA)
            paste(pp, list, first, call->name.loc);
        else if (call->lacks_variadic)
            list->items[first - 1].kind = PLACEHOLDER;
    }
}

static void begin_expansion(HdPp *pp, HdToken name, HdMacro *macro)
{
    if (!hd_pp_charge(pp, name.loc, 1 + macro->parameter_count))
        return;
    Argument few[8] = {0};
    Call call = {name, macro, few, .tokens = borrow_list(pp), .expanded = borrow_list(pp)};
    if (macro->parameter_count > HD_COUNT(few))
        call.arguments = hd_new_array(pp->scratch, Argument, macro->parameter_count);
    if (macro->is_function)
        read_arguments(pp, &call);

    HdTokens replacement = borrow_list(pp);
    substitute(pp, &call, &replacement, macro->body.items, macro->body.count);
    drop_placeholders(&replacement, 0);
    return_list(pp, call.expanded);
    return_list(pp, call.tokens);

    hd_push(pp->scratch, &pp->expansions, (HdExpansion){replacement, .macro = macro});
    macro->is_expanding = true;
    pp->owes_space = name.follows_space;
    pp->owes_line = name.starts_line;
}

HdToken hd_pp_read(HdPp *pp)
{
    for (;;) {
        HdMacro *macro;
        HdToken token = read_token(pp, &macro);
        if (!macro || (macro->is_function && !is_at_left_parenthesis(pp)))
            return token;
        if (macro->compute)
            return macro->compute(pp, token);
        begin_expansion(pp, token, macro);
    }
}
