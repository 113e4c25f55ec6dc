/* Whether code that was written to call one program can call another. */
#ifndef HD_HOST_SIGNATURES_H
#define HD_HOST_SIGNATURES_H

#include "heddle/heddle.h"

/* Room for a difference; a longer one is cut. */
enum { HD_DIFFERENCE_SIZE = 1024 };

/* If `after` lacks an export of `before`, or gives it other types, describes the first such
 * difference and returns true. */
bool hd_signatures_differ(const HdProgram *before, const HdProgram *after,
                          char difference[HD_DIFFERENCE_SIZE]);

#endif
