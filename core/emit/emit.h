/* Turns a checked unit into gang IR (see ir/gang.h). */
#ifndef HD_EMIT_EMIT_H
#define HD_EMIT_EMIT_H

#include <llvm-c/Types.h>

#include "heddle/steps.h"
#include "sema/tree.h"

typedef struct HdEmitOptions {
    const char *file;
    /* Part of each mangled name, so that units built for different targets link side by side. */
    const char *target_tag;
    /* No other unit will be linked with this one: only exports and variables stay visible. */
    bool is_whole_program;
    bool disables_assertions;
    unsigned dwarf_version; /* 0 for no debug info */
    bool is_instrumented;
    bool instruments_statements;
    bool has_line_tables;
    bool wraps_signed_integers;
    HdMathOptions math;
    const HdSpecialization *specializations;
    size_t specialization_count;
    struct HdRemarks *remarks; /* NULL, or what is told of each branch and loop */
} HdEmitOptions;

/* Fills an empty module whose data layout is set. Returns false after reporting an error. */
bool hd_emit_unit(HdArena *arena, HdDiagnostics *diagnostics, const HdUnit *unit,
                  const HdEmitOptions *options, LLVMModuleRef module);

#endif
