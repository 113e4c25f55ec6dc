/* Writes the C and C++ header for a unit's exports. */
#ifndef HD_DRIVER_HEADER_H
#define HD_DRIVER_HEADER_H

#include "heddle/heddle.h"
#include "sema/tree.h"

/* Returns text in `arena`, or no bytes after reporting an error. For a GPU, it defines a function
 * that launches each export, in place of the export's prototype. */
HdBytes hd_write_header(HdArena *arena, HdDiagnostics *diagnostics, const HdUnit *unit,
                        bool is_for_gpu);
/* Adds the declaration of the function that instrumented code calls. */
HdBytes hd_header_with_instrumentation(HdArena *arena, HdBytes header);

#endif
