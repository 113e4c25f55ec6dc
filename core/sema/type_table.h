/* The table behind HdTypes, shared by type.c and layout.c. */
#ifndef HD_SEMA_TYPE_TABLE_H
#define HD_SEMA_TYPE_TABLE_H

#include "sema/type.h"

struct HdTypes {
    HdArena *arena;
    HdNames interned; /* the bytes of types, and of parameter lists */
    const HdType *basic[HD_TYPE_DOUBLE + 1][HD_DEPENDENT + 1];
    HdMap layouts; /* aggregate type -> its layouts, one for each width asked for */
};

#endif
