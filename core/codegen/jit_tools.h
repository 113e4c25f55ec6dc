/* Tells debuggers and perf about code that has been loaded. */
#ifndef HD_CODEGEN_JIT_TOOLS_H
#define HD_CODEGEN_JIT_TOOLS_H

#include "codegen/jit_elf.h"

typedef struct HdDebuggerEntry {
    /* These four are laid out by GDB's JIT interface, which LLDB reads too. */
    struct HdDebuggerEntry *next, *previous;
    const char *file;
    uint64_t file_size;

    struct HdDebuggerList *process_list;
} HdDebuggerEntry;

/* The entry and the object's file must stay where they are until the entry is removed. */
void hd_debugger_add(HdDebuggerEntry *entry, const HdElf *object);
/* Accepts a zeroed entry. */
void hd_debugger_remove(HdDebuggerEntry *entry);
bool hd_debugger_is_watching(void);

/* If the environment asks, lists the functions in perf's map of this process, or warns that it
 * cannot. Returns whether it listed them. */
bool hd_perf_map_add(const HdElf *object, HdDiagnostics *diagnostics);

#endif
