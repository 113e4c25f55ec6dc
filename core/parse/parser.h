/* Parses the ISPC language into a typed tree, by calling the checker's constructors. */
#ifndef HD_PARSE_PARSER_H
#define HD_PARSE_PARSER_H

#include "parse/token.h"
#include "sema/sema.h"

/* One top-level declaration of the standard library, as preprocessed source text. */
typedef struct HdLibraryEntry {
    const char *name;        /* "name<>" for the short-vector forms, which are templates */
    const char *declaration; /* parsed when a program first names `name`; ends with ';' */
    const char *body;        /* "{ ... }", parsed only if the function is used; NULL if none */
} HdLibraryEntry;

typedef struct HdLibrary {
    const HdLibraryEntry *entries; /* sorted by name, as by strcmp */
    size_t count;
} HdLibrary;

struct HdParser;

/* Adds to a unit whose text had no errors, before the library functions in use get their bodies. */
typedef struct HdParseSequel {
    void (*run)(struct HdParser *parser, void *user); /* may be NULL */
    void *user;
} HdParseSequel;

/* Returns the checked unit, which lives in the context's arena, or NULL after reporting errors.
 * `width` is the gang size, and `find_intrinsic` is NULL to forbid calls of intrinsics. */
HdUnit *hd_parse(const HdLexContext *context, HdTokens tokens, const HdLibrary *library,
                 unsigned width, HdFindIntrinsic *find_intrinsic, HdParseSequel sequel);

#endif
