/* Splits text into tokens: line splices, comments, names, numbers, quotes and punctuators. */
#include "parse/lexer.h"

#include <string.h>

/* The punctuators that start with one byte, such as <, <=, << and <<=. */
typedef struct Family {
    uint8_t alone, with_equal, doubled, doubled_with_equal;
} Family;

static const Family families[256] = {
    ['('] = {.alone = HD_TOKEN_LEFT_PAREN},
    [')'] = {.alone = HD_TOKEN_RIGHT_PAREN},
    ['['] = {.alone = HD_TOKEN_LEFT_BRACKET},
    [']'] = {.alone = HD_TOKEN_RIGHT_BRACKET},
    ['{'] = {.alone = HD_TOKEN_LEFT_BRACE},
    ['}'] = {.alone = HD_TOKEN_RIGHT_BRACE},
    [','] = {.alone = HD_TOKEN_COMMA},
    [';'] = {.alone = HD_TOKEN_SEMICOLON},
    [':'] = {.alone = HD_TOKEN_COLON},
    ['?'] = {.alone = HD_TOKEN_QUESTION},
    ['.'] = {.alone = HD_TOKEN_DOT},
    ['~'] = {.alone = HD_TOKEN_TILDE},
    ['#'] = {HD_TOKEN_HASH, .doubled = HD_TOKEN_HASH_HASH},
    ['*'] = {HD_TOKEN_STAR, .with_equal = HD_TOKEN_STAR_EQUAL},
    ['/'] = {HD_TOKEN_SLASH, .with_equal = HD_TOKEN_SLASH_EQUAL},
    ['%'] = {HD_TOKEN_PERCENT, .with_equal = HD_TOKEN_PERCENT_EQUAL},
    ['^'] = {HD_TOKEN_CARET, .with_equal = HD_TOKEN_CARET_EQUAL},
    ['!'] = {HD_TOKEN_BANG, .with_equal = HD_TOKEN_BANG_EQUAL},
    ['='] = {HD_TOKEN_EQUAL, .with_equal = HD_TOKEN_EQUAL_EQUAL},
    ['+'] = {HD_TOKEN_PLUS, HD_TOKEN_PLUS_EQUAL, .doubled = HD_TOKEN_PLUS_PLUS},
    ['-'] = {HD_TOKEN_MINUS, HD_TOKEN_MINUS_EQUAL, .doubled = HD_TOKEN_MINUS_MINUS},
    ['&'] = {HD_TOKEN_AMPERSAND, HD_TOKEN_AMPERSAND_EQUAL, .doubled = HD_TOKEN_AND_AND},
    ['|'] = {HD_TOKEN_BAR, HD_TOKEN_BAR_EQUAL, .doubled = HD_TOKEN_BAR_BAR},
    ['<'] = {HD_TOKEN_LESS, HD_TOKEN_LESS_EQUAL, HD_TOKEN_SHIFT_LEFT, HD_TOKEN_SHIFT_LEFT_EQUAL},
    ['>'] = {HD_TOKEN_GREATER, HD_TOKEN_GREATER_EQUAL, HD_TOKEN_SHIFT_RIGHT,
             HD_TOKEN_SHIFT_RIGHT_EQUAL},
};

/* These are not <ctype.h>'s, which follow the host's locale. */
static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_letter(char c, char lower_case)
{
    return (c | 0x20) == lower_case;
}

static bool is_name_byte(char c)
{
    return ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_' || is_digit(c);
}

static bool is_ellipsis(const char *at)
{
    return at[0] == '.' && at[1] == '.' && at[2] == '.';
}

/* Unlike C's, a number here takes a sign only after an exponent: 0xe+1 and 2.0d+x are sums. */
static size_t scan_number(const char *text)
{
    bool is_hex = text[0] == '0' && is_letter(text[1], 'x');
    bool only_digits = true;
    size_t size = 0;
    while (is_name_byte(text[size]) || (text[size] == '.' && !is_ellipsis(text + size))) {
        char c = text[size++];
        if ((text[size] == '+' || text[size] == '-') &&
            (is_letter(c, is_hex ? 'p' : 'e') ||
             (is_letter(c, 'd') && only_digits && is_digit(text[size + 1]))))
            size++;
        only_digits &= is_digit(c) || c == '.';
    }
    return size;
}

/* A quote that is never closed takes the rest of its line, as a stray token. */
static size_t scan_quoted(const char *text, HdTokenKind *kind)
{
    size_t size = 1;
    for (bool escaped = false; text[size] && text[size] != '\n'; size++) {
        if (text[size] == text[0] && !escaped) {
            *kind = text[0] == '"' ? HD_TOKEN_STRING : HD_TOKEN_CHARACTER;
            return size + 1;
        }
        escaped = !escaped && text[size] == '\\';
    }
    *kind = HD_TOKEN_STRAY;
    return size;
}

static size_t scan_punctuator(const char *text, HdTokenKind *kind)
{
    const Family *family = &families[(unsigned char)text[0]];
    if (is_ellipsis(text)) {
        *kind = HD_TOKEN_ELLIPSIS;
        return 3;
    }
    if (text[0] == '-' && text[1] == '>') {
        *kind = HD_TOKEN_ARROW;
        return 2;
    }
    if (family->doubled && text[1] == text[0]) {
        bool has_equal = family->doubled_with_equal && text[2] == '=';
        *kind = has_equal ? family->doubled_with_equal : family->doubled;
        return has_equal ? 3 : 2;
    }
    bool has_equal = family->with_equal && text[1] == '=';
    *kind = has_equal ? family->with_equal : family->alone;
    return has_equal ? 2 : 1;
}

size_t hd_token_scan(const char *text, HdTokenKind *kind)
{
    size_t size = 1;
    if (is_digit(text[0]) || (text[0] == '.' && is_digit(text[1]))) {
        *kind = HD_TOKEN_NUMBER;
        return scan_number(text);
    }
    if (is_name_byte(text[0])) {
        *kind = HD_TOKEN_NAME;
        while (is_name_byte(text[size]))
            size++;
        return size;
    }
    if (families[(unsigned char)text[0]].alone)
        return scan_punctuator(text, kind);
    if (text[0] == '"' || text[0] == '\'')
        return scan_quoted(text, kind);
    *kind = HD_TOKEN_STRAY;
    while ((text[0] & 0x80) && (text[size] & 0xc0) == 0x80) /* keeps a UTF-8 character whole */
        size++;
    return size;
}

/* The length of the line ending at `at`, or 0. */
static size_t line_ending(const char *at)
{
    return at[0] == '\r' && at[1] == '\n' ? 2 : at[0] == '\r' || at[0] == '\n';
}

/* Drops each backslash that ends a line, with that line ending; the other endings become '\n'. */
static void join_lines(HdLexer *lexer, HdArena *scratch, char *text, size_t size)
{
    char *to = text;
    for (const char *from = text; from < text + size;) {
        size_t plain = strcspn(from, "\\\r");
        memmove(to, from, plain);
        to += plain;
        from += plain;
        if (from == text + size)
            break;
        const char *after = *from == '\\' ? from + 1 + strspn(from + 1, " \t") : NULL;
        if (after && line_ending(after)) {
            from = after + line_ending(after);
            hd_push(scratch, &lexer->splices, to);
        } else if (*from == '\r') {
            from += line_ending(from);
            *to++ = '\n';
        } else {
            *to++ = *from++;
        }
    }
    *to = '\0';
    lexer->end = to;
}

HdLexer hd_lexer_start(const HdLexContext *context, HdArena *scratch, const char *file,
                       const char *text, size_t size)
{
    char *copy = hd_arena_copy(scratch, text, size);
    HdLexer lexer = {.context = context,
                     .file = file,
                     .line = 1,
                     .starts_line = true,
                     .at = copy,
                     .line_start = copy};
    join_lines(&lexer, scratch, copy, size);
    return lexer;
}

static HdLoc locate(HdLexer *lexer)
{
    while (lexer->splices_passed < lexer->splices.count &&
           lexer->splices.items[lexer->splices_passed] <= lexer->at) {
        const char *splice = lexer->splices.items[lexer->splices_passed++];
        lexer->line_start = HD_MAX(lexer->line_start, splice);
        lexer->line++;
    }
    uint32_t line = HD_MAX(lexer->line, 1u); /* "#line 0" is allowed, but 0 would mean nowhere */
    return (HdLoc){lexer->file, line, (uint32_t)(lexer->at - lexer->line_start) + 1};
}

static void pass_newline(HdLexer *lexer)
{
    lexer->line++;
    lexer->line_start = ++lexer->at;
}

static void skip_block_comment(HdLexer *lexer)
{
    HdLoc start = locate(lexer);
    lexer->at += 2;
    while (lexer->at < lexer->end) {
        if (lexer->at[0] == '*' && lexer->at[1] == '/') {
            lexer->at += 2;
            return;
        }
        if (lexer->at[0] == '\n')
            pass_newline(lexer);
        else
            lexer->at += 1 + strcspn(lexer->at + 1, "*\n");
    }
    hd_error(lexer->context->diagnostics, start, "this comment has no closing '*/'");
}

/* Returns whether a token follows. */
static bool skip_space(HdLexer *lexer)
{
    while (lexer->at < lexer->end) {
        switch (lexer->at[0]) {
        case '\n':
            if (lexer->in_directive)
                return false;
            pass_newline(lexer);
            lexer->starts_line = true;
            break;
        case ' ':
        case '\t':
        case '\f':
        case '\v':
        case '\0':
            lexer->at++;
            break;
        case '/':
            if (lexer->at[1] == '*') {
                skip_block_comment(lexer);
            } else if (lexer->at[1] == '/') {
                const char *newline = memchr(lexer->at, '\n', (size_t)(lexer->end - lexer->at));
                lexer->at = newline ? newline : lexer->end;
            } else {
                return true;
            }
            break;
        default:
            return true;
        }
    }
    return false;
}

static HdToken take(HdLexer *lexer, HdTokenKind kind, size_t size, bool follows_space)
{
    const HdLexContext *context = lexer->context;
    HdToken token = {.kind = kind,
                     .starts_line = lexer->starts_line,
                     .follows_space = follows_space,
                     .text = hd_intern(context->arena, context->names, lexer->at, size),
                     .loc = locate(lexer)};
    lexer->at += size;
    lexer->starts_line = false;
    return token;
}

HdToken hd_lexer_next(HdLexer *lexer)
{
    const char *before = lexer->at;
    HdTokenKind kind = HD_TOKEN_END;
    size_t size = skip_space(lexer) ? hd_token_scan(lexer->at, &kind) : 0;
    return take(lexer, kind, size, lexer->at != before);
}

void hd_lexer_skip_to_directive(HdLexer *lexer)
{
    while (skip_space(lexer)) {
        HdTokenKind kind;
        size_t size = hd_token_scan(lexer->at, &kind);
        if (kind == HD_TOKEN_HASH && lexer->starts_line)
            return;
        lexer->at += size;
        lexer->starts_line = false;
    }
}

HdToken hd_lexer_header_name(HdLexer *lexer)
{
    if (skip_space(lexer) && (lexer->at[0] == '<' || lexer->at[0] == '"')) {
        const char *closers = lexer->at[0] == '<' ? ">\n" : "\"\n";
        size_t size = 1 + strcspn(lexer->at + 1, closers);
        if (lexer->at[size] == closers[0])
            return take(lexer, HD_TOKEN_STRING, size + 1, true);
    }
    return hd_lexer_next(lexer);
}

void hd_lexer_number_next_line(HdLexer *lexer, uint32_t line)
{
    locate(lexer);
    lexer->line = line - 1;
}

HdTokens hd_lex(const HdLexContext *context, const char *file, const char *text, size_t size)
{
    HdLexer lexer = hd_lexer_start(context, context->arena, file, text, size);
    HdTokens tokens = {0};
    do
        hd_push(context->arena, &tokens, hd_lexer_next(&lexer));
    while (tokens.items[tokens.count - 1].kind != HD_TOKEN_END);
    return tokens;
}
