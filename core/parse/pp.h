/* What the parts of the preprocessor share. Tokens flow from files (pp_include.c), past the
 * directives (pp_directive.c), through macro expansion (pp_expand.c) and pragmas (pp_pragma.c). */
#ifndef HD_PARSE_PP_H
#define HD_PARSE_PP_H

#include "parse/lexer.h"
#include "parse/preprocessor.h"

/* Limits on one unit, each far above real use. */
enum {
    HD_PP_MAX_INCLUDE_DEPTH = 200,
    HD_PP_MAX_INCLUDES = 100000,    /* #include directives obeyed */
    HD_PP_MAX_MEGABYTES = 64,       /* of text read, counting a file each time */
    HD_PP_MAX_NESTING = 256,        /* of macro calls in arguments, and of operators in #if */
    HD_PP_MAX_PARAMETERS = 1024,    /* of a macro */
    HD_PP_MAX_TOKENS = 4000000,     /* in the result, or in one expansion */
    HD_PP_MAX_MEMORY = 512,         /* MiB, for macros and all else but the result */
    HD_PP_MAX_EXPANSION = 20000000, /* tokens copied, and bytes made by # and ##, in all */
};

typedef enum HdMacroPartKind {
    HD_PART_TOKEN,
    HD_PART_PARAMETER,
    HD_PART_OPTIONAL, /* __VA_OPT__ */
} HdMacroPartKind;

/* One operand of a macro's body. The operators # and ## have become flags. */
typedef struct HdMacroPart {
    HdToken token;
    HdMacroPartKind kind;
    bool is_stringized, pastes_left, pastes_right;
    size_t parameter;   /* its index */
    size_t inner_count; /* how many of the parts that follow are inside this __VA_OPT__ */
} HdMacroPart;

typedef struct HdPp HdPp;

typedef struct HdMacro {
    HdLoc loc;
    bool is_function, is_variadic;
    size_t parameter_count; /* the last one of a variadic macro takes the remaining arguments */
    HD_LIST(HdMacroPart) body;
    HdToken (*compute)(HdPp *pp, HdToken name); /* in place of a body, for __LINE__ and its like */
    bool is_expanding;
} HdMacro;

/* Tokens that are read before the rest of the file. */
typedef struct HdExpansion {
    HdTokens tokens;
    size_t next;
    HdMacro *macro; /* NULL for tokens that are expanded alone: reading stops at their end */
} HdExpansion;

/* What is known of a file, by whatever path it is reached. */
typedef struct HdPpFile {
    HdLexer start;
    size_t size;
    const char *guard; /* a macro that, when defined, leaves nothing of the file */
    bool is_once, is_listed;
} HdPpFile;

/* A file that is being read. */
typedef struct HdPpSource {
    HdLexer lexer;
    HdPpFile *file;
    const char *path;
    size_t outer_conditionals; /* how many were open when it began */
    const char *guard;         /* the name in its first outermost #ifndef */
    size_t outermost_items;    /* tokens, directives and #else branches outside any other group */
} HdPpSource;

typedef struct HdConditional {
    HdLoc loc;
    bool was_taken, has_else;
} HdConditional;

struct HdPp {
    const HdLexContext *context;
    const HdPreprocessorOptions *options;
    HdPreprocessed *result;
    HdArena *scratch; /* for all but the result */
    size_t earlier_errors;

    HD_LIST(HdPpSource) sources;
    HdMap files_by_path, files_by_identity;
    size_t includes, bytes_read;
    HD_LIST(HdConditional) conditionals;

    HdMap macros;
    HdMap pushed_macros; /* name -> what #pragma push_macro saved */
    HD_LIST(HdExpansion) expansions;
    HD_LIST(HdTokens) spare_lists;
    size_t nesting, expansion_work;
    bool owes_space, owes_line; /* from a macro's name to the token after it */

    unsigned counter;
    const char *date, *time;
    const char *pragma_operator;           /* "_Pragma", interned */
    unsigned silence_next, silence_active; /* a bit for each severity that a pragma turned off */
    HdLoc last_silenced;
};

/* ---- preprocessor.c ---- */

/* After an error, every reader gives HD_TOKEN_END, so that callers unwind. */
static inline bool hd_pp_failed(const HdPp *pp)
{
    HdDiagnostics *diagnostics = pp->context->diagnostics;
    return hd_is_interrupted(diagnostics) || diagnostics->errors > pp->earlier_errors;
}

/* Reports only the first error. */
HD_PRINTF(3, 4) void hd_pp_error(HdPp *pp, HdLoc loc, const char *format, ...);
/* Returns whether `token` is of that kind, or reports that `wanted` should be there. */
bool hd_pp_expect(HdPp *pp, HdToken token, HdTokenKind kind, const char *wanted);
const char *hd_pp_intern(HdPp *pp, const char *text);
/* A token that stands where `place` does. */
HdToken hd_pp_token(HdPp *pp, HdToken place, HdTokenKind kind, const char *text);

/* ---- token_text.c ---- */

/* Joins tokens with a space wherever the source had any. */
char *hd_tokens_spell(HdArena *arena, const HdToken *tokens, size_t count);
/* As the # operator does. */
char *hd_tokens_stringize(HdArena *arena, const HdToken *tokens, size_t count);
/* Puts text in double quotes, with escapes; and the reverse, which undoes only \" and \\. */
char *hd_quote(HdArena *arena, const char *text);
char *hd_unquote(HdArena *arena, const char *literal);

/* ---- pp_include.c ---- */

static inline HdPpSource *hd_pp_source(const HdPp *pp)
{
    return &pp->sources.items[pp->sources.count - 1];
}

void hd_pp_begin_unit(HdPp *pp, const char *path, const char *text, size_t size);
/* Reads "name" or <name>, which may come from a macro, as one HD_TOKEN_STRING. */
HdToken hd_pp_header_name(HdPp *pp);
bool hd_pp_has_include(HdPp *pp, HdToken header);
void hd_pp_include(HdPp *pp, HdToken header);
/* Returns to the file that included this one; false at the end of the unit. */
bool hd_pp_end_file(HdPp *pp);

/* ---- pp_directive.c ---- */

/* The next token of the current file, or of the current directive. Directives on the way are
 * obeyed, but for #pragma, which becomes a token. */
HdToken hd_pp_read_file(HdPp *pp);

/* ---- pp_condition.c ---- */

/* Evaluates the rest of an #if line. */
bool hd_pp_condition(HdPp *pp);

/* ---- pp_macro.c ---- */

/* Defines a macro from all that is left of `lexer`'s directive or text. */
void hd_pp_define(HdPp *pp, HdLexer *lexer);
/* Defines the built-in macros, then those of the options. */
void hd_pp_predefine(HdPp *pp);

/* ---- pp_expand.c ---- */

/* Counts work, and checks the limits on it and on memory. Returns whether all is still well. */
bool hd_pp_charge(HdPp *pp, HdLoc loc, size_t work);
/* Appends to a list in scratch memory, unless that would pass a limit. */
void hd_pp_add(HdPp *pp, HdTokens *list, HdToken token);
HdToken hd_pp_read_unexpanded(HdPp *pp);
HdToken hd_pp_read(HdPp *pp);
/* Whether the next token comes straight from the file. */
bool hd_pp_is_at_file(HdPp *pp);
/* Expands tokens as if nothing followed them. */
HdTokens hd_pp_expand(HdPp *pp, HdToken *tokens, size_t count);

/* ---- pp_pragma.c ---- */

/* Reads the operand of _Pragma, and returns the token that #pragma would have given. */
HdToken hd_pp_pragma_operator(HdPp *pp, HdToken name);
/* Obeys a pragma. Returns true if it is for the parser, with its macros now expanded. */
bool hd_pp_pragma(HdPp *pp, HdToken *pragma);
/* Applies any "#pragma ignore warning" to a token that is about to join the result. */
void hd_pp_silence(HdPp *pp, HdToken token);

#endif
