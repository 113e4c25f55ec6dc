/* The standard library, which the build generates from the .ispc files in this folder. */
#ifndef HD_STDLIB_LIBRARY_H
#define HD_STDLIB_LIBRARY_H

#include "parse/parser.h"

extern const HdLibrary hd_standard_library;

#endif
