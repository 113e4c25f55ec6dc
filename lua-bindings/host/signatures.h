/* Whether code that was written to call one program can call another. */
#ifndef HD_HOST_SIGNATURES_H
#define HD_HOST_SIGNATURES_H

#include "heddle/heddle.h"

typedef struct HdDifference {
    HdDiagnostic error; /* it has no text, and borrows from this struct and from the programs */
    char message[1024]; /* a longer one is cut */
} HdDifference;

/* If `after` lacks an export of `before`, or gives it other types, describes the first such
 * difference and returns true. */
bool hd_signatures_differ(const HdProgram *before, const HdProgram *after,
                          HdDifference *difference);

#endif
