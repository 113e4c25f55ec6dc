/* Turns tokens back into text. */
#include "parse/pp.h"

#include <string.h>

static void append(HdText *text, const char *string)
{
    hd_text_append(text, string, strlen(string));
}

static void append_escaped(HdText *text, const char *string)
{
    for (; *string; string++) {
        if (strchr("\"\\\n", *string))
            append(text, "\\");
        hd_text_append(text, *string == '\n' ? "n" : string, 1);
    }
}

static char *join(HdArena *arena, const HdToken *tokens, size_t count, const char *quote)
{
    HdText text = {.arena = arena};
    append(&text, quote);
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && tokens[i].follows_space)
            append(&text, " ");
        bool is_quoted = tokens[i].text[0] == '"' || tokens[i].text[0] == '\'';
        (*quote && is_quoted ? append_escaped : append)(&text, tokens[i].text);
    }
    append(&text, quote);
    return text.bytes;
}

char *hd_tokens_spell(HdArena *arena, const HdToken *tokens, size_t count)
{
    return join(arena, tokens, count, "");
}

char *hd_tokens_stringize(HdArena *arena, const HdToken *tokens, size_t count)
{
    return join(arena, tokens, count, "\"");
}

char *hd_quote(HdArena *arena, const char *text)
{
    HdText quoted = {.arena = arena};
    append(&quoted, "\"");
    append_escaped(&quoted, text);
    append(&quoted, "\"");
    return quoted.bytes;
}

char *hd_unquote(HdArena *arena, const char *literal)
{
    size_t size = strlen(literal);
    char *text = hd_arena_alloc(arena, size + 1), *to = text;
    for (size_t i = 1; i + 1 < size; i++) {
        i += literal[i] == '\\' && (literal[i + 1] == '"' || literal[i + 1] == '\\');
        *to++ = literal[i];
    }
    return text;
}

/* Whether the two would read as other tokens with no space between them. */
static bool would_merge(const HdToken *left, const HdToken *right)
{
    char first = right->text[0];
    bool is_word = right->kind == HD_TOKEN_NAME || right->kind == HD_TOKEN_NUMBER;
    switch (left->kind) {
    case HD_TOKEN_NAME:
        return is_word;
    case HD_TOKEN_NUMBER:
        return is_word || first == '.' ||
               ((first == '+' || first == '-') &&
                strchr("eEpPdD", left->text[strlen(left->text) - 1]));
    case HD_TOKEN_STRING:
    case HD_TOKEN_CHARACTER:
        return false;
    case HD_TOKEN_STRAY:
        return right->kind == HD_TOKEN_STRAY;
    default:
        break;
    }
    if ((left->kind == HD_TOKEN_SLASH && (first == '/' || first == '*')) ||
        (left->kind == HD_TOKEN_DOT && first == '.'))
        return true;
    char both[sizeof "<<==="] = {0};
    size_t size = strlen(left->text);
    memcpy(both, left->text, size);
    both[size] = first;
    HdTokenKind kind;
    return hd_token_scan(both, &kind) > size;
}

static const char *separator(const HdToken *left, const HdToken *right)
{
    bool is_stray = left->kind == HD_TOKEN_STRAY;
    bool left_ends_line = left->kind == HD_TOKEN_PRAGMA || (is_stray && strchr("\"'", *left->text));
    /* A '#' that began a line would begin a directive. */
    bool right_starts_line = right->kind == HD_TOKEN_PRAGMA || right->kind == HD_TOKEN_END ||
                             (right->starts_line && right->kind != HD_TOKEN_HASH);
    if (left_ends_line || right_starts_line)
        return is_stray && *left->text == '\\' ? "/**/\n" : "\n";
    return right->follows_space || would_merge(left, right) ? " " : "";
}

void hd_tokens_write(HdText *text, const HdToken *tokens, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            append(text, separator(&tokens[i - 1], &tokens[i]));
        if (tokens[i].kind == HD_TOKEN_PRAGMA)
            append(text, "#pragma ");
        append(text, tokens[i].text);
    }
}
