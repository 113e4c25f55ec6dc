/* Tokens, and the lexer that makes them. */
#ifndef HD_PARSE_TOKEN_H
#define HD_PARSE_TOKEN_H

#include "base/diagnostics.h"

/* clang-format off */
#define HD_PUNCTUATORS(X)                                                                          \
    X(LEFT_PAREN, "(") X(RIGHT_PAREN, ")") X(LEFT_BRACKET, "[") X(RIGHT_BRACKET, "]")              \
    X(LEFT_BRACE, "{") X(RIGHT_BRACE, "}") X(COMMA, ",") X(SEMICOLON, ";") X(COLON, ":")           \
    X(QUESTION, "?") X(DOT, ".") X(ELLIPSIS, "...") X(ARROW, "->") X(HASH, "#") X(HASH_HASH, "##") \
    X(PLUS, "+") X(MINUS, "-") X(STAR, "*") X(SLASH, "/") X(PERCENT, "%") X(AMPERSAND, "&")        \
    X(BAR, "|") X(CARET, "^") X(TILDE, "~") X(BANG, "!") X(SHIFT_LEFT, "<<") X(SHIFT_RIGHT, ">>")  \
    X(AND_AND, "&&") X(BAR_BAR, "||") X(PLUS_PLUS, "++") X(MINUS_MINUS, "--") X(LESS, "<")         \
    X(GREATER, ">") X(LESS_EQUAL, "<=") X(GREATER_EQUAL, ">=") X(EQUAL_EQUAL, "==")                \
    X(BANG_EQUAL, "!=") X(EQUAL, "=") X(PLUS_EQUAL, "+=") X(MINUS_EQUAL, "-=") X(STAR_EQUAL, "*=") \
    X(SLASH_EQUAL, "/=") X(PERCENT_EQUAL, "%=") X(AMPERSAND_EQUAL, "&=") X(BAR_EQUAL, "|=")        \
    X(CARET_EQUAL, "^=") X(SHIFT_LEFT_EQUAL, "<<=") X(SHIFT_RIGHT_EQUAL, ">>=")
/* clang-format on */

typedef enum HdTokenKind {
    HD_TOKEN_END,
    HD_TOKEN_NAME,      /* an identifier or a keyword */
    HD_TOKEN_NUMBER,    /* not yet checked; stops before "...", so 0...n is three tokens */
    HD_TOKEN_STRING,    /* as spelled, with its quotes and escapes */
    HD_TOKEN_CHARACTER, /* likewise; only #if can use one */
    HD_TOKEN_PRAGMA,    /* a pragma for the parser; the text is what follows "#pragma" */
    HD_TOKEN_STRAY,     /* a byte that starts no token; an error only if the parser meets it */
#define HD_PUNCTUATOR_KIND(name, spelling) HD_TOKEN_##name,
    HD_PUNCTUATORS(HD_PUNCTUATOR_KIND)
#undef HD_PUNCTUATOR_KIND
} HdTokenKind;

typedef struct HdToken {
    HdTokenKind kind;
    bool starts_line, follows_space;
    bool never_expands; /* a macro's name, met inside that macro's own expansion */
    const char *text;   /* interned */
    HdLoc loc;          /* for the body of a macro, the place where the macro was used */
} HdToken;

/* Ends with one HD_TOKEN_END. */
typedef HD_LIST(HdToken) HdTokens;

/* What the stages of one unit's front end share. */
typedef struct HdLexContext {
    HdArena *arena;
    HdNames *names;
    HdDiagnostics *diagnostics;
} HdLexContext;

/* Splits text into tokens, with no preprocessing. `file` must outlive them. */
HdTokens hd_lex(const HdLexContext *context, const char *file, const char *text, size_t size);

#endif
