/* Expands the library's generic declarations. Only this tool knows the syntax:
 *
 *     generic(V = uniform | varying; T, Bits = float, uint32 | double, uint64)
 *     V Bits intbits(V T value);
 *
 * Each table names its columns and lists its rows. The declaration, or a group of them in braces,
 * is repeated for every choice of one row from each table, with the names replaced. Groups nest.
 * A column whose name is bound already keeps only the rows that agree with it. */
#ifndef HD_STDLIB_INDEX_GENERICS_H
#define HD_STDLIB_INDEX_GENERICS_H

#include "parse/token.h"

/* A concrete top-level declaration. */
typedef struct HdDeclaration {
    const char *name;
    HdTokens head; /* without the ';' */
    HdTokens body; /* in its braces; empty if there is none */
} HdDeclaration;

typedef HD_LIST(HdDeclaration) HdDeclarations;

/* Appends the declarations of a preprocessed file, and reports what it cannot read. */
void hd_expand_generics(const HdLexContext *context, HdTokens tokens, HdDeclarations *declarations);

#endif
