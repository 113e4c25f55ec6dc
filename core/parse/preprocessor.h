/* The C preprocessor. */
#ifndef HD_PARSE_PREPROCESSOR_H
#define HD_PARSE_PREPROCESSOR_H

#include "parse/token.h"

typedef HD_LIST(const char *) HdStrings;

typedef struct HdPreprocessorOptions {
    HdStrings include_paths;
    HdStrings defines; /* "NAME", "NAME=body" or "NAME(a)=body", as after -D */
    /* Returns a file's bytes, kept in `arena`, or NULL if there is no such file. */
    const char *(*read_file)(void *user, HdArena *arena, const char *path, size_t *size);
    void *user;
    bool has_own_files; /* `read_file` does not read those of the system */
} HdPreprocessorOptions;

typedef struct HdPreprocessed {
    HdTokens tokens;
    HdStrings included; /* the path of each included file, once, in the order first read */
    bool has_read_clock;
} HdPreprocessed;

/* Stops at the first error, and returns false. Each file read is added to the diagnostics' sources.
 */
bool hd_preprocess(const HdLexContext *context, const HdPreprocessorOptions *options,
                   const char *file, const char *text, size_t size, HdPreprocessed *result);

/* Writes tokens as source text that gives the same tokens again. HD_TOKEN_END ends the line. */
void hd_tokens_write(HdText *text, const HdToken *tokens, size_t count);

#endif
