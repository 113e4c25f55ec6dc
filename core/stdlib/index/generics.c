/* Splits preprocessed library source into declarations, and expands the generic ones. */
#include "stdlib/index/generics.h"

#include <string.h>

typedef struct Span {
    const HdToken *begin, *end;
} Span;

typedef struct Binding {
    const char *name;
    Span value;
    const struct Binding *outer;
} Binding;

typedef struct Expander {
    const HdLexContext *context;
    HdDeclarations *declarations;
} Expander;

static bool is_empty(Span span)
{
    return span.begin >= span.end;
}

static bool is_word(const HdToken *token, const char *word)
{
    return token->kind == HD_TOKEN_NAME && strcmp(token->text, word) == 0;
}

/* The first token of this kind outside any brackets that open in the span, or the span's end. */
static const HdToken *find(Span span, HdTokenKind kind)
{
    int depth = 0;
    for (const HdToken *token = span.begin; token < span.end; token++) {
        if (depth == 0 && token->kind == kind)
            return token;
        depth += token->kind == HD_TOKEN_LEFT_PAREN || token->kind == HD_TOKEN_LEFT_BRACE;
        depth -= token->kind == HD_TOKEN_RIGHT_PAREN || token->kind == HD_TOKEN_RIGHT_BRACE;
    }
    return span.end;
}

/* Removes and returns what comes before a separator, which is dropped. */
static Span take_until(Span *span, HdTokenKind separator)
{
    Span taken = {span->begin, find(*span, separator)};
    span->begin = HD_MIN(taken.end + 1, span->end);
    return taken;
}

/* Removes a span's leading bracket through its `closer`, and returns what they enclose. */
static Span take_enclosed(Span *span, HdTokenKind closer)
{
    span->begin = HD_MIN(span->begin + 1, span->end);
    return take_until(span, closer);
}

/* Removes one declaration, with its ';' or its body. */
static Span take_declaration(Span *span)
{
    const HdToken *begin = span->begin;
    const HdToken *brace = find(*span, HD_TOKEN_LEFT_BRACE);
    if (!is_word(begin, "struct") && brace < find(*span, HD_TOKEN_SEMICOLON) &&
        brace < find(*span, HD_TOKEN_EQUAL)) {
        span->begin = brace;
        take_enclosed(span, HD_TOKEN_RIGHT_BRACE);
    } else {
        take_until(span, HD_TOKEN_SEMICOLON);
    }
    return (Span){begin, span->begin};
}

static const Binding *look_up(const Binding *bindings, const char *name)
{
    while (bindings && bindings->name != name)
        bindings = bindings->outer;
    return bindings;
}

/* A value may itself use the names that were bound before it. */
static void substitute(HdArena *arena, Span span, const Binding *bindings, HdTokens *tokens)
{
    for (const HdToken *token = span.begin; token < span.end; token++) {
        const Binding *binding = look_up(bindings, token->text);
        if (binding)
            substitute(arena, binding->value, binding->outer, tokens);
        else
            hd_push(arena, tokens, *token);
    }
}

/* What precedes the parameters of a function, the bound or the value of a variable, or the members
 * of a struct. */
static const char *declared_name(HdTokens head)
{
    Span span = {head.items, head.items + head.count};
    if (head.count > 0 && is_word(span.begin, "__attribute__")) {
        span.begin++;
        take_enclosed(&span, HD_TOKEN_RIGHT_PAREN);
    }
    span.end = find(span, HD_TOKEN_EQUAL);
    span.end = find(span, HD_TOKEN_LEFT_BRACE);
    span.end = find(span, HD_TOKEN_LEFT_PAREN);
    span.end = find(span, HD_TOKEN_LEFT_BRACKET);
    return !is_empty(span) && span.end[-1].kind == HD_TOKEN_NAME ? span.end[-1].text : NULL;
}

static void add_declaration(const Expander *expander, Span span, const Binding *bindings)
{
    HdArena *arena = expander->context->arena;
    bool has_body = span.end[-1].kind == HD_TOKEN_RIGHT_BRACE;
    const HdToken *head_end = find(span, has_body ? HD_TOKEN_LEFT_BRACE : HD_TOKEN_SEMICOLON);
    HdDeclaration declaration = {0};
    substitute(arena, (Span){span.begin, head_end}, bindings, &declaration.head);
    if (has_body)
        substitute(arena, (Span){head_end, span.end}, bindings, &declaration.body);
    declaration.name = declared_name(declaration.head);
    if (declaration.name && is_word(span.begin, "template")) {
        /* A template keeps its body. If scalar forms share its name, they are read without it. */
        substitute(arena, (Span){head_end, span.end}, bindings, &declaration.head);
        declaration.body = (HdTokens){0};
        if (declaration.name[0] != '_')
            declaration.name = hd_format(arena, "%s<>", declaration.name);
    }
    if (declaration.name && head_end < span.end)
        hd_push(arena, expander->declarations, declaration);
    else
        hd_error(expander->context->diagnostics, span.begin->loc, "expected a declaration");
}

static bool are_same(Span a, Span b)
{
    for (; !is_empty(a) && !is_empty(b); a.begin++, b.begin++)
        if (a.begin->text != b.begin->text)
            return false;
    return is_empty(a) && is_empty(b);
}

/* Adds a row to the bindings. Returns false if it disagrees with them. */
static bool bind_row(const Expander *expander, Span names, Span row, const Binding **bindings)
{
    HdLoc loc = row.begin->loc;
    while (!is_empty(names) || !is_empty(row)) {
        Span name = take_until(&names, HD_TOKEN_COMMA), value = take_until(&row, HD_TOKEN_COMMA);
        if (name.end != name.begin + 1 || is_empty(value)) {
            hd_error(expander->context->diagnostics, loc, "a row needs one value for each name");
            return false;
        }
        const Binding *earlier = look_up(*bindings, name.begin->text);
        if (earlier && !are_same(earlier->value, value))
            return false;
        Binding *binding = hd_new(expander->context->arena, Binding);
        *binding = (Binding){name.begin->text, value, *bindings};
        *bindings = binding;
    }
    return true;
}

static void expand_group(const Expander *expander, Span group, const Binding *bindings);

static void expand_tables(const Expander *expander, Span tables, Span group,
                          const Binding *bindings)
{
    if (is_empty(tables)) {
        expand_group(expander, group, bindings);
        return;
    }
    Span rows = take_until(&tables, HD_TOKEN_SEMICOLON);
    Span names = take_until(&rows, HD_TOKEN_EQUAL);
    do {
        const Binding *inner = bindings;
        if (bind_row(expander, names, take_until(&rows, HD_TOKEN_BAR), &inner))
            expand_tables(expander, tables, group, inner);
    } while (!is_empty(rows));
}

static void expand_group(const Expander *expander, Span group, const Binding *bindings)
{
    while (!is_empty(group)) {
        if (!is_word(group.begin, "generic")) {
            add_declaration(expander, take_declaration(&group), bindings);
            continue;
        }
        group.begin++;
        Span tables = take_enclosed(&group, HD_TOKEN_RIGHT_PAREN);
        Span inner = group.begin->kind == HD_TOKEN_LEFT_BRACE
                         ? take_enclosed(&group, HD_TOKEN_RIGHT_BRACE)
                         : take_declaration(&group);
        expand_tables(expander, tables, inner, bindings);
    }
}

void hd_expand_generics(const HdLexContext *context, HdTokens tokens, HdDeclarations *declarations)
{
    Span file = {tokens.items, tokens.items + tokens.count - 1};
    expand_group(&(Expander){context, declarations}, file, NULL);
}
