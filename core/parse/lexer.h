/* The lexer one token at a time, as the preprocessor drives it. */
#ifndef HD_PARSE_LEXER_H
#define HD_PARSE_LEXER_H

#include "parse/token.h"

typedef struct HdLexer {
    const HdLexContext *context;
    const char *file;  /* with `line`, what locations say; #line changes both */
    uint32_t line;     /* of `line_start` */
    bool in_directive; /* while set, the end of the line reads as HD_TOKEN_END */

    bool starts_line;
    const char *at, *end, *line_start; /* in a copy of the text that has no line splices */
    HD_LIST(const char *) splices;     /* where each one was */
    size_t splices_passed;
} HdLexer;

/* What the lexer needs only while it runs goes in `scratch`. */
HdLexer hd_lexer_start(const HdLexContext *context, HdArena *scratch, const char *file,
                       const char *text, size_t size);
HdToken hd_lexer_next(HdLexer *lexer);

/* Passes over text, which may be junk, until the next token is a '#' that starts a line, or the
 * end. */
void hd_lexer_skip_to_directive(HdLexer *lexer);
/* Like hd_lexer_next, but <name> and "name" are one HD_TOKEN_STRING, in which no byte is special.
 */
HdToken hd_lexer_header_name(HdLexer *lexer);
/* Gives the line after the current directive this number. */
void hd_lexer_number_next_line(HdLexer *lexer, uint32_t line);

/* The length of the token that starts `text`, which ends in a NUL and starts with no space. */
size_t hd_token_scan(const char *text, HdTokenKind *kind);

#endif
