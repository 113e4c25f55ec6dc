/* The preprocessor's main loop, and the helpers that all of its parts use. */
#include "parse/pp.h"

#include "base/scarcity.h"

void hd_pp_error(HdPp *pp, HdLoc loc, const char *format, ...)
{
    if (hd_pp_failed(pp))
        return;
    va_list arguments;
    va_start(arguments, format);
    hd_vreport(pp->context->diagnostics, HD_SEVERITY_ERROR, loc, format, arguments);
    va_end(arguments);
}

bool hd_pp_expect(HdPp *pp, HdToken token, HdTokenKind kind, const char *wanted)
{
    if (token.kind == kind)
        return true;
    if (token.kind == HD_TOKEN_END)
        hd_pp_error(pp, token.loc, "expected %s", wanted);
    else
        hd_pp_error(pp, token.loc, "expected %s, found '%s'", wanted, token.text);
    return false;
}

const char *hd_pp_intern(HdPp *pp, const char *text)
{
    return hd_intern_string(pp->context->arena, pp->context->names, text);
}

HdToken hd_pp_token(HdPp *pp, HdToken place, HdTokenKind kind, const char *text)
{
    place.kind = kind;
    place.text = hd_pp_intern(pp, text);
    place.never_expands = false;
    return place;
}

static void read_unit(HdPp *pp)
{
    HdTokens *tokens = &pp->result->tokens;
    for (;;) {
        HdToken token = hd_pp_read(pp);
        if (token.kind == HD_TOKEN_END) {
            if (hd_pp_end_file(pp))
                continue;
            hd_push(pp->context->arena, tokens, token);
            return;
        }
        if (token.kind == HD_TOKEN_NAME && token.text == pp->pragma_operator)
            token = hd_pp_pragma_operator(pp, token);
        if (token.kind == HD_TOKEN_PRAGMA) {
            if (!hd_pp_pragma(pp, &token))
                continue;
        } else if (pp->silence_next | pp->silence_active) {
            hd_pp_silence(pp, token);
        }
        if (tokens->count == HD_PP_MAX_TOKENS)
            hd_pp_error(pp, token.loc, "the source has more than %d tokens", HD_PP_MAX_TOKENS);
        hd_push(pp->context->arena, tokens, token);
    }
}

typedef struct Unit {
    HdPp *pp;
    const char *file, *text;
    size_t size;
} Unit;

static void preprocess(void *data)
{
    const Unit *unit = data;
    HdPp *pp = unit->pp;
    pp->pragma_operator = hd_pp_intern(pp, "_Pragma");
    hd_pp_predefine(pp);
    hd_pp_begin_unit(pp, unit->file, unit->text, unit->size);
    if (!hd_pp_failed(pp))
        read_unit(pp);
}

bool hd_preprocess(const HdLexContext *context, const HdPreprocessorOptions *options,
                   const char *file, const char *text, size_t size, HdPreprocessed *result)
{
    HdArena scratch = {0};
    HdPp pp = {.context = context,
               .options = options,
               .result = result,
               .scratch = &scratch,
               .earlier_errors = context->diagnostics->errors};
    *result = (HdPreprocessed){0};
    bool has_ended = hd_attempt(preprocess, &(Unit){&pp, file, text, size});
    hd_arena_release(&scratch);
    if (!has_ended)
        hd_error(context->diagnostics, (HdLoc){file, 0, 0}, HD_NO_MEMORY);
    return !hd_pp_failed(&pp);
}
