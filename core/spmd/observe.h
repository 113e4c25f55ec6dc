/* What lets a debugger or ISPCInstrument watch a function. Each call does nothing unless the
 * module's options ask for it, and nothing in a library function. */
#ifndef HD_SPMD_OBSERVE_H
#define HD_SPMD_OBSERVE_H

#include "spmd/memory.h"

/* Whether variables are described. Each then needs a place that is addressed. */
bool hd_spmd_is_debugged(const HdSpmd *spmd);
/* Opens a lexical scope. To close it, put the result back in spmd->scope. */
LLVMMetadataRef hd_spmd_open_scope(HdSpmd *spmd, HdLoc loc);
/* `parameter` counts from 1, and is 0 for a local. */
void hd_spmd_describe(HdSpmd *spmd, const HdVariable *variable, HdPlace place, unsigned parameter);
/* Declares the debugger's `__mask`, and brings it up to date. */
void hd_spmd_describe_mask(HdSpmd *spmd, HdLoc loc);
void hd_spmd_show_mask(HdSpmd *spmd);
/* Whether an instruction reads a mask only for that. */
bool hd_spmd_only_shows_mask(LLVMValueRef instruction);

/* Calls ISPCInstrument(file, note, line, mask). */
void hd_spmd_instrument(HdSpmd *spmd, const char *note);

#endif
