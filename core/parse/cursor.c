/* The parser's place among the tokens: matching them, syntax errors, and recovery. */
#include <string.h>

#include "parse/grammar.h"

typedef struct Spelling {
    int kind;
    const char *text;
} Spelling;

#define KEYWORD(name, spelling) {HD_KEYWORD_##name, spelling},
#define PUNCTUATOR(name, spelling) {HD_TOKEN_##name, spelling},
static const Spelling keywords[] = {HD_KEYWORDS(KEYWORD)};
static const Spelling punctuators[] = {HD_PUNCTUATORS(PUNCTUATOR)};
/* Early versions of ISPC had coherent jumps, and it still reads them as plain ones. */
static const Spelling old_keywords[] = {{HD_KEYWORD_BREAK, "cbreak"},
                                        {HD_KEYWORD_CONTINUE, "ccontinue"},
                                        {HD_KEYWORD_RETURN, "creturn"}};

static void add_keywords(HdParser *p, const Spelling *list, size_t count)
{
    for (size_t i = 0; i < count; i++)
        hd_map_put(p->sema->arena, &p->keywords, hd_sema_intern(p->sema, list[i].text), &list[i]);
}

void hd_parser_add_keywords(HdParser *p)
{
    add_keywords(p, keywords, HD_COUNT(keywords));
    add_keywords(p, old_keywords, HD_COUNT(old_keywords));
}

static const char *spelling_of(int kind)
{
    return kind > HD_BEFORE_KEYWORDS ? keywords[kind - keywords[0].kind].text
                                     : punctuators[kind - punctuators[0].kind].text;
}

static int kind_of(const HdParser *p, const HdToken *token)
{
    const Spelling *keyword =
        token->kind == HD_TOKEN_NAME ? hd_map_get(&p->keywords, token->text) : NULL;
    /* In ISPC it is a macro with an argument, so the name alone is free. */
    if (keyword && keyword->kind == HD_KEYWORD_ASSERT && token[1].kind != HD_TOKEN_LEFT_PAREN)
        return HD_TOKEN_NAME;
    return keyword ? keyword->kind : (int)token->kind;
}

static void set_lost(HdParser *p, bool is_lost)
{
    p->is_lost = p->sema->is_muted = is_lost || p->has_stopped;
    p->kind = p->is_lost ? HD_TOKEN_END : kind_of(p, p->token);
}

void hd_parser_seek(HdParser *p, const HdToken *token)
{
    p->token = token;
    set_lost(p, false);
}

int hd_parser_peek(const HdParser *p, size_t ahead)
{
    const HdToken *token = p->token;
    for (; ahead && token->kind != HD_TOKEN_END; ahead--)
        token++;
    return p->is_lost ? HD_TOKEN_END : kind_of(p, token);
}

const HdToken *hd_parser_advance(HdParser *p)
{
    const HdToken *token = p->token;
    if (p->kind != HD_TOKEN_END)
        hd_parser_seek(p, token + 1);
    if (hd_is_interrupted(p->sema->diagnostics))
        hd_parser_stop(p);
    return token;
}

bool hd_parser_accept(HdParser *p, int kind)
{
    if (p->kind != kind)
        return false;
    hd_parser_advance(p);
    return true;
}

void hd_parser_stop(HdParser *p)
{
    p->has_stopped = true;
    set_lost(p, true);
}

/* A syntax error on a line that has an error already is most likely the same mistake. */
static bool has_error(const HdParser *p, HdLoc loc)
{
    return p->sema->last_error.line == loc.line && p->sema->last_error.file == loc.file;
}

HdExpr *hd_parser_expected(HdParser *p, const char *what)
{
    const HdToken *token = p->token;
    p->sema->is_muted |= has_error(p, token->loc);
    if (p->kind > HD_KEYWORD_TYPENAME)
        hd_sema_error(p->sema, token->loc, "'%s' is not supported", token->text);
    else if (p->kind == HD_TOKEN_END)
        hd_sema_error(p->sema, token->loc, "expected %s, but the file ends", what);
    else if (p->kind == HD_TOKEN_CHARACTER)
        hd_sema_error(p->sema, token->loc, "the language has no character constants");
    else if (p->kind == HD_TOKEN_PRAGMA)
        hd_sema_error(p->sema, token->loc, "expected %s, but found a #pragma", what);
    else if (p->kind == HD_TOKEN_STRAY && (*token->text <= ' ' || *token->text > '~'))
        hd_sema_error(p->sema, token->loc,
                      "stray byte 0x%02x; outside comments and strings, source is printable ASCII",
                      (unsigned char)*token->text);
    else
        hd_sema_error(p->sema, token->loc, "expected %s, but found '%.60s'", what, token->text);

    if (p->kind > HD_KEYWORD_TYPENAME || (p->kind == HD_TOKEN_END && !p->is_lost))
        p->has_stopped = true;
    set_lost(p, true);
    return p->sema->poison;
}

/* A ';' that is missing at the end of a line is reported there, and costs no more of the text. */
static bool supply_semicolon(HdParser *p)
{
    const HdToken *last = p->token - 1;
    bool starts_afresh = p->kind == HD_TOKEN_NAME || p->kind == HD_TOKEN_RIGHT_BRACE ||
                         (p->kind > HD_BEFORE_KEYWORDS && p->kind <= HD_KEYWORD_TYPENAME);
    if (!starts_afresh || (last->loc.line == p->token->loc.line && p->kind != HD_TOKEN_RIGHT_BRACE))
        return false;
    HdLoc end = last->loc;
    end.column += (uint32_t)strlen(last->text);
    if (!has_error(p, end))
        hd_sema_error(p->sema, end, "expected ';' after '%.60s'", last->text);
    return true;
}

bool hd_parser_expect(HdParser *p, int kind)
{
    if (hd_parser_accept(p, kind) || (kind == HD_TOKEN_SEMICOLON && supply_semicolon(p)))
        return true;
    hd_parser_expected(p, hd_format(p->sema->arena, "'%s'", spelling_of(kind)));
    return false;
}

const char *hd_parser_expect_name(HdParser *p, const char *what)
{
    if (p->kind == HD_TOKEN_NAME)
        return hd_parser_advance(p)->text;
    hd_parser_expected(p, what);
    return NULL;
}

static bool can_follow_end(int kind)
{
    if (kind > HD_BEFORE_KEYWORDS)
        return kind != HD_KEYWORD_ELSE;
    return kind < HD_TOKEN_LEFT_PAREN || kind == HD_TOKEN_LEFT_BRACE ||
           kind == HD_TOKEN_RIGHT_BRACE;
}

/* The token after the construct that holds the error, or the '}' of the block around it. */
static const HdToken *find_end(const HdParser *p, const HdToken *start)
{
    size_t braces = 0, header_semicolons = 0;
    const HdToken *token = start;
    for (; token->kind != HD_TOKEN_END; token++) {
        bool ends = false;
        if (kind_of(p, token) == HD_KEYWORD_FOR || kind_of(p, token) == HD_KEYWORD_CFOR) {
            header_semicolons = braces ? 0 : 2;
        } else if (token->kind == HD_TOKEN_LEFT_BRACE) {
            braces++;
        } else if (token->kind == HD_TOKEN_RIGHT_BRACE) {
            if (!braces)
                return token == start ? token + 1 : token;
            ends = --braces == 0;
        } else if (token->kind == HD_TOKEN_SEMICOLON && !braces) {
            ends = !header_semicolons;
            header_semicolons -= !ends;
        }

        if (ends && token >= p->token && can_follow_end(kind_of(p, token + 1)))
            return token + 1;
    }
    return token;
}

void hd_parser_recover(HdParser *p, const HdToken *start)
{
    if (p->sema->diagnostics->errors > HD_MAX_ERRORS || (p->is_lost && p->has_odd_brace))
        hd_parser_stop(p);
    if (!p->is_lost || p->has_stopped)
        return;
    const HdToken *end = find_end(p, start);
    for (const HdToken *token = start; token < end; token++)
        if (token->kind == HD_TOKEN_NAME)
            hd_name_excuse(p->sema, token->text);
    hd_parser_seek(p, end);
    if (p->kind == HD_TOKEN_END)
        hd_parser_stop(p);
}

void hd_parser_enter(HdParser *p)
{
    if (++p->depth < HD_MAX_NESTING || p->is_lost)
        return;
    hd_sema_error(p->sema, p->token->loc, "the code nests deeper than the limit of %d",
                  HD_MAX_NESTING);
    hd_parser_stop(p);
}

void hd_parser_leave(HdParser *p)
{
    p->depth--;
}

HdDetour hd_parser_begin_detour(HdParser *p, const HdToken *tokens)
{
    HdDetour detour = {p->token, p->is_lost};
    hd_parser_seek(p, tokens);
    return detour;
}

void hd_parser_end_detour(HdParser *p, HdDetour detour)
{
    p->token = detour.token;
    set_lost(p, detour.was_lost);
}
