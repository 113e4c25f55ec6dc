/* Defines macros: those of #define and -D, and the built-in ones. */
#include "parse/pp.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef struct Definition {
    HdPp *pp;
    HdLexer *lexer;
    HdToken token; /* the first that is not yet used */
    HdMacro *macro;
    HdStrings parameters;
} Definition;

static void advance(Definition *definition)
{
    definition->token = hd_lexer_next(definition->lexer);
}

static bool accept(Definition *definition, HdTokenKind kind)
{
    if (definition->token.kind != kind)
        return false;
    advance(definition);
    return true;
}

static bool find_parameter(const Definition *definition, const char *name, size_t *index)
{
    for (*index = 0; *index < definition->parameters.count; ++*index)
        if (definition->parameters.items[*index] == name)
            return true;
    return false;
}

static void read_parameter(Definition *definition)
{
    HdPp *pp = definition->pp;
    HdToken name = definition->token;
    if (name.kind == HD_TOKEN_ELLIPSIS)
        name.text = hd_pp_intern(pp, "__VA_ARGS__");
    else if (hd_pp_expect(pp, name, HD_TOKEN_NAME, "a parameter's name"))
        advance(definition);
    definition->macro->is_variadic = accept(definition, HD_TOKEN_ELLIPSIS);

    size_t index;
    if (find_parameter(definition, name.text, &index))
        hd_pp_error(pp, name.loc, "the macro has two parameters named '%s'", name.text);
    if (definition->parameters.count == HD_PP_MAX_PARAMETERS)
        hd_pp_error(pp, name.loc, "the macro has more than %d parameters", HD_PP_MAX_PARAMETERS);
    hd_push(pp->scratch, &definition->parameters, name.text);
}

static void read_parameters(Definition *definition)
{
    if (accept(definition, HD_TOKEN_RIGHT_PAREN))
        return;
    do
        read_parameter(definition);
    while (!hd_pp_failed(definition->pp) && !definition->macro->is_variadic &&
           accept(definition, HD_TOKEN_COMMA));
    hd_pp_expect(definition->pp, definition->token, HD_TOKEN_RIGHT_PAREN,
                 "')' after the macro's parameters");
    advance(definition);
    definition->macro->parameter_count = definition->parameters.count;
}

static HdMacroPart read_operand(Definition *definition)
{
    HdToken first = definition->token;
    HdMacroPart part = {.is_stringized =
                            definition->macro->is_function && accept(definition, HD_TOKEN_HASH)};
    part.token = definition->token;
    part.token.follows_space = first.follows_space;
    part.token.starts_line = false;
    if (find_parameter(definition, part.token.text, &part.parameter))
        part.kind = HD_PART_PARAMETER;
    else if (definition->macro->is_variadic && strcmp(part.token.text, "__VA_OPT__") == 0)
        part.kind = HD_PART_OPTIONAL;
    else if (part.is_stringized)
        hd_pp_error(definition->pp, first.loc, "'#' must come before a parameter of the macro");
    advance(definition);
    return part;
}

/* Reads to the end of the body, or up to the ')' that closes a __VA_OPT__. */
static void read_parts(Definition *definition, bool in_optional)
{
    HdPp *pp = definition->pp;
    HdMacro *macro = definition->macro;
    size_t depth = 0, count = 0;
    HdToken paste = {0}; /* the ## that waits for its right operand */
    while (definition->token.kind != HD_TOKEN_END && hd_pp_charge(pp, definition->token.loc, 1)) {
        HdTokenKind kind = definition->token.kind;
        if (kind == HD_TOKEN_HASH_HASH) {
            paste = definition->token;
            if (count == 0)
                break;
            advance(definition);
            continue;
        }
        if (in_optional && kind == HD_TOKEN_RIGHT_PAREN && depth-- == 0)
            break;
        depth += kind == HD_TOKEN_LEFT_PAREN;

        HdMacroPart part = read_operand(definition);
        part.pastes_left = paste.kind == HD_TOKEN_HASH_HASH;
        paste.kind = HD_TOKEN_END;
        size_t index = macro->body.count;
        hd_push(pp->scratch, &macro->body, part);
        count++;
        if (part.kind == HD_PART_OPTIONAL) {
            if (in_optional)
                hd_pp_error(pp, part.token.loc, "__VA_OPT__ cannot be inside another");
            hd_pp_expect(pp, definition->token, HD_TOKEN_LEFT_PAREN, "'(' after __VA_OPT__");
            advance(definition);
            read_parts(definition, true);
            hd_pp_expect(pp, definition->token, HD_TOKEN_RIGHT_PAREN, "')' to close __VA_OPT__");
            advance(definition);
            macro->body.items[index].inner_count = macro->body.count - index - 1;
        }
        macro->body.items[index].pastes_right = definition->token.kind == HD_TOKEN_HASH_HASH;
    }
    if (paste.kind == HD_TOKEN_HASH_HASH)
        hd_pp_error(pp, paste.loc, "'##' needs a token on each side");
}

static bool same_part(const HdMacroPart *a, const HdMacroPart *b)
{
    return a->kind == b->kind && a->is_stringized == b->is_stringized &&
           a->pastes_left == b->pastes_left && a->inner_count == b->inner_count &&
           (a->kind == HD_PART_PARAMETER ? a->parameter == b->parameter
                                         : a->token.text == b->token.text);
}

/* Spacing and the names of parameters do not count. */
static bool same_macro(const HdMacro *a, const HdMacro *b)
{
    if (a->compute != b->compute || a->is_function != b->is_function ||
        a->is_variadic != b->is_variadic || a->parameter_count != b->parameter_count ||
        a->body.count != b->body.count)
        return false;
    HD_EACH (i, a->body)
        if (!same_part(&a->body.items[i], &b->body.items[i]))
            return false;
    return true;
}

void hd_pp_define(HdPp *pp, HdLexer *lexer)
{
    HdToken name = hd_lexer_next(lexer);
    if (!hd_pp_expect(pp, name, HD_TOKEN_NAME, "a macro's name"))
        return;
    if (strcmp(name.text, "defined") == 0)
        hd_pp_error(pp, name.loc, "'defined' cannot be a macro's name");

    HdMacro *macro = hd_new(pp->scratch, HdMacro);
    Definition definition = {.pp = pp, .lexer = lexer, .macro = macro};
    advance(&definition);
    macro->loc = name.loc;
    macro->is_function =
        !definition.token.follows_space && accept(&definition, HD_TOKEN_LEFT_PAREN);
    if (macro->is_function)
        read_parameters(&definition);
    definition.token.follows_space = false;
    read_parts(&definition, false);

    /* Among the options, a later definition overrides an earlier one without a word. */
    const HdMacro *old = lexer->in_directive ? hd_map_get(&pp->macros, name.text) : NULL;
    if (old && !hd_pp_failed(pp) && !same_macro(old, macro)) {
        hd_warning(pp->context->diagnostics, name.loc, "macro '%s' is redefined", name.text);
        if (old->loc.file)
            hd_note(pp->context->diagnostics, old->loc, "the earlier definition is here");
    }
    hd_map_put(pp->scratch, &pp->macros, name.text, macro);
}

static HdToken compute_file(HdPp *pp, HdToken name)
{
    hd_pp_charge(pp, name.loc, strlen(name.loc.file));
    return hd_pp_token(pp, name, HD_TOKEN_STRING, hd_quote(pp->scratch, name.loc.file));
}

static HdToken compute_line(HdPp *pp, HdToken name)
{
    return hd_pp_token(pp, name, HD_TOKEN_NUMBER, hd_format(pp->scratch, "%u", name.loc.line));
}

static HdToken compute_counter(HdPp *pp, HdToken name)
{
    return hd_pp_token(pp, name, HD_TOKEN_NUMBER, hd_format(pp->scratch, "%u", pp->counter++));
}

static void read_clock(HdPp *pp, HdLoc loc)
{
    static const time_t end_of_year_9999 = 253402300799;
    pp->result->has_read_clock = true;
    struct tm now = {0};
    const char *epoch = getenv("SOURCE_DATE_EPOCH");
    if (epoch && *epoch) {
        char *end;
        time_t seconds = strtoll(epoch, &end, 10);
        if (*end || seconds < 0 || seconds > end_of_year_9999)
            hd_pp_error(pp, loc, "SOURCE_DATE_EPOCH is not a count of seconds since 1970");
        else
            gmtime_r(&seconds, &now);
    } else {
        localtime_r(&(time_t){time(NULL)}, &now);
    }
    /* Not strftime, whose months follow the host's locale. */
    static const char months[][4] = {"Jan", "Feb", "Mar", "Apr", "May", "Jun",
                                     "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"};
    pp->date = hd_format(pp->scratch, "\"%s %2d %d\"", months[now.tm_mon], now.tm_mday,
                         1900 + now.tm_year);
    pp->time = hd_format(pp->scratch, "\"%02d:%02d:%02d\"", now.tm_hour, now.tm_min, now.tm_sec);
}

static HdToken compute_date(HdPp *pp, HdToken name)
{
    if (!pp->date)
        read_clock(pp, name.loc);
    return hd_pp_token(pp, name, HD_TOKEN_STRING, pp->date);
}

static HdToken compute_time(HdPp *pp, HdToken name)
{
    if (!pp->time)
        read_clock(pp, name.loc);
    return hd_pp_token(pp, name, HD_TOKEN_STRING, pp->time);
}

/* For operators, which are macros only so that #ifdef finds them. */
static HdToken compute_itself(HdPp *pp, HdToken name)
{
    (void)pp;
    return name;
}

static void define_option(HdPp *pp, const char *option)
{
    size_t size = strlen(option), head = strcspn(option, "=");
    char *text = hd_arena_alloc(pp->scratch, size + sizeof " 1");
    memcpy(text, option, size + 1);
    text[head] = ' ';
    if (head == size)
        text[head + 1] = '1';
    HdLexer lexer = hd_lexer_start(pp->context, pp->scratch, "<command line>", text, strlen(text));
    hd_pp_define(pp, &lexer);
}

void hd_pp_predefine(HdPp *pp)
{
    static const struct {
        const char *name;
        HdToken (*compute)(HdPp *pp, HdToken name);
    } built_in[] = {
        {"__FILE__", compute_file},        {"__LINE__", compute_line},
        {"__COUNTER__", compute_counter},  {"__DATE__", compute_date},
        {"__TIME__", compute_time},        {"_Pragma", compute_itself},
        {"__has_include", compute_itself},
    };
    for (size_t i = 0; i < HD_COUNT(built_in); i++) {
        HdMacro *macro = hd_new(pp->scratch, HdMacro);
        macro->compute = built_in[i].compute;
        hd_map_put(pp->scratch, &pp->macros, hd_pp_intern(pp, built_in[i].name), macro);
    }
    for (size_t i = 0; i < pp->options->defines.count && !hd_pp_failed(pp); i++)
        define_option(pp, pp->options->defines.items[i]);
}
