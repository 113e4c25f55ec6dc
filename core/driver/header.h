/* Writes the C and C++ header for a unit's exports. */
#ifndef HD_DRIVER_HEADER_H
#define HD_DRIVER_HEADER_H

#include "heddle/internal/scripts.h"
#include "sema/tree.h"

/* Returns text in `arena`, or no bytes after reporting an error. For a GPU, it defines a function
 * that launches each export, in place of the export's prototype. Several units are one source on
 * several targets: their types are all defined, and a pointer to varying data is passed as void *.
 * With a family, the exports are members of a struct, which its function picks. */
HdBytes hd_write_header(HdArena *arena, HdDiagnostics *diagnostics, const HdUnit *const *units,
                        size_t count, const HdFamily *family, bool is_for_gpu);
bool hd_is_identifier(const char *text);
/* Adds the declaration of the function that instrumented code calls. */
HdBytes hd_header_with_instrumentation(HdArena *arena, HdBytes header);

#endif
