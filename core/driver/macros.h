/* The macros that the language predefines. */
#ifndef HD_DRIVER_MACROS_H
#define HD_DRIVER_MACROS_H

#include "parse/preprocessor.h"
#include "target/target.h"

/* Each is "NAME=body". */
HdStrings hd_predefined_macros(HdArena *arena, const HdTarget *target);

#endif
