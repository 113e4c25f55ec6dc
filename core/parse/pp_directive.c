/* Obeys the directives of a file, and skips the groups that its conditionals leave out. */
#include "parse/pp.h"

#include <string.h>

typedef enum Role { PLAIN, OPENS, CONTINUES, CLOSES } Role;

typedef struct Directive {
    const char *name;
    Role role;
    bool (*test)(HdPp *pp);               /* whether to take the group that it starts */
    void (*obey)(HdPp *pp, HdToken name); /* for a plain one */
} Directive;

static HdToken lex(HdPp *pp)
{
    return hd_lexer_next(&hd_pp_source(pp)->lexer);
}

static void skip_line(HdPp *pp)
{
    while (hd_pp_read_unexpanded(pp).kind != HD_TOKEN_END)
        continue;
    hd_pp_source(pp)->lexer.in_directive = false;
}

static void end_line(HdPp *pp)
{
    HdToken extra = hd_pp_read(pp);
    if (extra.kind != HD_TOKEN_END)
        hd_warning(pp->context->diagnostics, extra.loc, "ignoring the rest of this directive");
    skip_line(pp);
}

static const char *spell_line(HdPp *pp)
{
    HdTokens tokens = {0};
    for (HdToken token; token = lex(pp), token.kind != HD_TOKEN_END;)
        hd_pp_add(pp, &tokens, token);
    skip_line(pp);
    return hd_tokens_spell(pp->scratch, tokens.items, tokens.count);
}

static const char *read_macro_name(HdPp *pp)
{
    HdToken name = lex(pp);
    hd_pp_expect(pp, name, HD_TOKEN_NAME, "a macro's name");
    end_line(pp);
    return name.text;
}

static bool test_if(HdPp *pp)
{
    bool is_true = hd_pp_condition(pp);
    skip_line(pp);
    return is_true;
}

static bool test_ifdef(HdPp *pp)
{
    return hd_map_get(&pp->macros, read_macro_name(pp)) != NULL;
}

static bool test_ifndef(HdPp *pp)
{
    const char *name = read_macro_name(pp);
    HdPpSource *source = hd_pp_source(pp);
    if (source->outermost_items == 1 && pp->conditionals.count == source->outer_conditionals + 1)
        source->guard = name;
    return !hd_map_get(&pp->macros, name);
}

static bool test_else(HdPp *pp)
{
    end_line(pp);
    return true;
}

static void obey_define(HdPp *pp, HdToken name)
{
    (void)name;
    hd_pp_define(pp, &hd_pp_source(pp)->lexer);
    skip_line(pp);
}

static void obey_undef(HdPp *pp, HdToken name)
{
    (void)name;
    hd_map_put(pp->scratch, &pp->macros, read_macro_name(pp), NULL);
}

static void obey_include(HdPp *pp, HdToken name)
{
    (void)name;
    HdToken header = hd_pp_header_name(pp);
    end_line(pp);
    if (!hd_pp_failed(pp))
        hd_pp_include(pp, header);
}

static void obey_error(HdPp *pp, HdToken name)
{
    hd_pp_error(pp, name.loc, "#error %s", spell_line(pp));
}

static void obey_warning(HdPp *pp, HdToken name)
{
    hd_warning(pp->context->diagnostics, name.loc, "#warning %s", spell_line(pp));
}

/* Both `#line 7 "file"` and the marker `# 7 "file" flags` that other preprocessors write. */
static void obey_line(HdPp *pp, HdToken name)
{
    bool is_marker = name.kind == HD_TOKEN_NUMBER;
    HdToken number = is_marker ? name : hd_pp_read(pp);
    int64_t line = number.kind == HD_TOKEN_NUMBER ? 0 : INT64_MAX;
    for (const char *digit = number.text; *digit && line <= INT32_MAX; digit++)
        line = *digit >= '0' && *digit <= '9' ? 10 * line + (*digit - '0') : INT64_MAX;
    if (line > INT32_MAX)
        hd_pp_error(pp, number.loc, "expected a line number up to %d", INT32_MAX);

    HdToken file = hd_pp_read(pp);
    if (file.kind != HD_TOKEN_END)
        hd_pp_expect(pp, file, HD_TOKEN_STRING, "a file's name in quotes");
    (is_marker ? skip_line : end_line)(pp);
    HdLexer *lexer = &hd_pp_source(pp)->lexer;
    hd_lexer_number_next_line(lexer, (uint32_t)line);
    if (file.kind == HD_TOKEN_STRING)
        lexer->file = hd_pp_intern(pp, hd_unquote(pp->scratch, file.text));
}

static const Directive directives[] = {
    {"define", PLAIN, .obey = obey_define},
    {"endif", CLOSES, .test = NULL},
    {"if", OPENS, .test = test_if},
    {"ifdef", OPENS, .test = test_ifdef},
    {"ifndef", OPENS, .test = test_ifndef},
    {"else", CONTINUES, .test = test_else},
    {"elif", CONTINUES, .test = test_if},
    {"elifdef", CONTINUES, .test = test_ifdef},
    {"elifndef", CONTINUES, .test = test_ifndef},
    {"include", PLAIN, .obey = obey_include},
    {"undef", PLAIN, .obey = obey_undef},
    {"line", PLAIN, .obey = obey_line},
    {"error", PLAIN, .obey = obey_error},
    {"warning", PLAIN, .obey = obey_warning},
};

static const Directive *find_directive(HdToken name)
{
    for (size_t i = 0; i < HD_COUNT(directives); i++)
        if (strcmp(name.text, directives[i].name) == 0)
            return &directives[i];
    return NULL;
}

static HdToken read_directive_name(HdPp *pp)
{
    hd_pp_source(pp)->lexer.in_directive = true;
    return lex(pp);
}

/* Returns whether the text after a conditional directive is wanted. */
static bool step_conditional(HdPp *pp, const Directive *directive, HdToken name)
{
    HdPpSource *source = hd_pp_source(pp);
    if (directive->role == OPENS)
        hd_push(pp->scratch, &pp->conditionals, (HdConditional){.loc = name.loc});
    if (pp->conditionals.count == source->outer_conditionals) {
        hd_pp_error(pp, name.loc, "#%s has no #if", name.text);
        return true;
    }
    if (directive->role == CLOSES) {
        pp->conditionals.count--;
        end_line(pp);
        return true;
    }

    HdConditional *conditional = &pp->conditionals.items[pp->conditionals.count - 1];
    if (conditional->has_else)
        hd_pp_error(pp, name.loc, "#%s comes after #else", name.text);
    conditional->has_else = directive->test == test_else;
    if (directive->role == CONTINUES && pp->conditionals.count == source->outer_conditionals + 1)
        source->outermost_items++;
    if (conditional->was_taken) {
        skip_line(pp);
        return false;
    }
    conditional->was_taken = directive->test(pp);
    return conditional->was_taken;
}

/* Passes over groups until one is taken or their conditional ends. */
static void skip_groups(HdPp *pp)
{
    size_t depth = 0;
    while (!hd_pp_failed(pp)) {
        hd_lexer_skip_to_directive(&hd_pp_source(pp)->lexer);
        if (lex(pp).kind == HD_TOKEN_END)
            return;
        HdToken name = read_directive_name(pp);
        const Directive *directive = find_directive(name);
        if (directive && depth == 0 &&
            (directive->role == CONTINUES || directive->role == CLOSES)) {
            if (step_conditional(pp, directive, name))
                return;
            continue;
        }
        depth += directive && directive->role == OPENS;
        depth -= directive && directive->role == CLOSES;
        hd_pp_source(pp)->lexer.in_directive = false;
    }
}

static void obey(HdPp *pp, HdToken name)
{
    const Directive *directive = find_directive(name);
    if (name.kind == HD_TOKEN_END)
        skip_line(pp);
    else if (name.kind == HD_TOKEN_NUMBER)
        obey_line(pp, name);
    else if (!directive)
        hd_pp_error(pp, name.loc, "unknown directive '#%s'", name.text);
    else if (directive->role == PLAIN)
        directive->obey(pp, name);
    else if (!step_conditional(pp, directive, name))
        skip_groups(pp);
}

HdToken hd_pp_read_file(HdPp *pp)
{
    while (!hd_pp_failed(pp)) {
        HdPpSource *source = hd_pp_source(pp);
        HdToken token = hd_lexer_next(&source->lexer);
        if (token.kind == HD_TOKEN_END)
            return token;
        source->outermost_items += pp->conditionals.count == source->outer_conditionals;
        if (token.kind != HD_TOKEN_HASH || !token.starts_line)
            return token;
        HdToken name = read_directive_name(pp);
        if (strcmp(name.text, "pragma") == 0)
            return hd_pp_token(pp, token, HD_TOKEN_PRAGMA, spell_line(pp));
        obey(pp, name);
    }
    return hd_pp_token(pp, (HdToken){0}, HD_TOKEN_END, "");
}
