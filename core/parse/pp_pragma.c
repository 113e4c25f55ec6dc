/* Obeys pragmas. They travel as tokens until macros are expanded, so each acts where it lands. */
#include "parse/pp.h"

#include <string.h>

typedef struct PushedMacro {
    HdMacro *macro; /* NULL if there was none */
    struct PushedMacro *earlier;
} PushedMacro;

static bool is_word(const HdToken *token, const char *word)
{
    return strcmp(token->text, word) == 0;
}

/* Whether the tokens are a word in parentheses, and nothing more. */
static bool is_one_operand(const HdToken *tokens)
{
    return tokens[0].kind == HD_TOKEN_LEFT_PAREN && tokens[1].kind != HD_TOKEN_END &&
           tokens[2].kind == HD_TOKEN_RIGHT_PAREN && tokens[3].kind == HD_TOKEN_END;
}

static void ignore_warning(HdPp *pp, const HdToken *operand)
{
    bool has_operand = is_one_operand(operand);
    if (operand->kind == HD_TOKEN_END || (has_operand && is_word(operand + 1, "all")))
        pp->silence_next |= 1u << HD_SEVERITY_WARNING | 1u << HD_SEVERITY_PERFORMANCE;
    else if (has_operand && is_word(operand + 1, "perf"))
        pp->silence_next |= 1u << HD_SEVERITY_PERFORMANCE;
    else
        hd_warning(pp->context->diagnostics, operand->loc,
                   "'#pragma ignore warning' takes (all), (perf) or nothing");
}

void hd_pp_silence(HdPp *pp, HdToken token)
{
    /* A macro's arguments start no line, so the whole of a call is silenced. */
    if (token.starts_line)
        pp->silence_active = 0;
    bool is_done = token.loc.line == pp->last_silenced.line &&
                   token.loc.file == pp->last_silenced.file && !pp->silence_next;
    pp->silence_active |= pp->silence_next;
    pp->silence_next = 0;
    pp->last_silenced = token.loc;
    for (HdSeverity severity = HD_SEVERITY_WARNING; severity <= HD_SEVERITY_PERFORMANCE; severity++)
        if (!is_done && (pp->silence_active >> severity & 1))
            hd_diagnostics_silence(pp->context->diagnostics, token.loc, severity);
}

static void push_or_pop_macro(HdPp *pp, const HdToken *tokens)
{
    if (!is_one_operand(tokens + 1) || tokens[2].kind != HD_TOKEN_STRING) {
        hd_pp_error(pp, tokens->loc, "expected (\"name\") after '%s'", tokens->text);
        return;
    }
    const char *name = hd_pp_intern(pp, hd_unquote(pp->scratch, tokens[2].text));
    PushedMacro *top = hd_map_get(&pp->pushed_macros, name);
    if (is_word(tokens, "push_macro")) {
        PushedMacro *pushed = hd_new(pp->scratch, PushedMacro);
        *pushed = (PushedMacro){hd_map_get(&pp->macros, name), top};
        hd_map_put(pp->scratch, &pp->pushed_macros, name, pushed);
    } else if (top) {
        hd_map_put(pp->scratch, &pp->macros, name, top->macro);
        hd_map_put(pp->scratch, &pp->pushed_macros, name, top->earlier);
    }
}

/* The first word is not expanded. */
static const char *expand_operands(HdPp *pp, HdTokens tokens)
{
    HdTokens operands = hd_pp_expand(pp, tokens.items + 1, tokens.count - 2);
    HdText text = {.arena = pp->scratch};
    hd_text_printf(&text, "%s%s", tokens.items[0].text, operands.count ? " " : "");
    hd_tokens_write(&text, operands.items, operands.count);
    return hd_pp_intern(pp, text.bytes);
}

bool hd_pp_pragma(HdPp *pp, HdToken *pragma)
{
    size_t size = strlen(pragma->text);
    HdLexer lexer = hd_lexer_start(pp->context, pp->scratch, pragma->loc.file, pragma->text, size);
    lexer.line = pragma->loc.line;
    HdTokens tokens = {0};
    for (HdToken token = *pragma; token.kind != HD_TOKEN_END;) {
        token = hd_lexer_next(&lexer);
        token.loc = pragma->loc;
        hd_pp_add(pp, &tokens, token);
    }
    if (!hd_pp_charge(pp, pragma->loc, size) || !tokens.count)
        return false;

    const HdToken *first = tokens.items;
    if (is_word(first, "unroll") || is_word(first, "nounroll")) {
        pragma->text = expand_operands(pp, tokens);
        return true;
    }
    if (is_word(first, "once"))
        hd_pp_source(pp)->file->is_once = true;
    else if (is_word(first, "ignore") && is_word(first + 1, "warning"))
        ignore_warning(pp, first + 2);
    else if (is_word(first, "push_macro") || is_word(first, "pop_macro"))
        push_or_pop_macro(pp, first);
    return false;
}

HdToken hd_pp_pragma_operator(HdPp *pp, HdToken name)
{
    hd_pp_expect(pp, hd_pp_read(pp), HD_TOKEN_LEFT_PAREN, "'(' after _Pragma");
    HdToken operand = hd_pp_read(pp);
    hd_pp_expect(pp, operand, HD_TOKEN_STRING, "a string after _Pragma");
    hd_pp_expect(pp, hd_pp_read(pp), HD_TOKEN_RIGHT_PAREN, "')'");
    return hd_pp_token(pp, name, HD_TOKEN_PRAGMA, hd_unquote(pp->scratch, operand.text));
}
