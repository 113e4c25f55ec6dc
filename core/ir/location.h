/* Where in the source an instruction came from. */
#ifndef HD_IR_LOCATION_H
#define HD_IR_LOCATION_H

#include "base/diagnostics.h"
#include "ir/build.h"

/* An instruction that lost its line when LLVM merged or moved it gets that of the call that it was
 * inlined at, or else its function's. It takes a function too. The file name is copied to
 * the arena. */
HdLoc hd_ir_location(HdArena *arena, LLVMValueRef instruction);
/* The name that debug info gives a function, or else its own. It may lack a NUL. */
const char *hd_ir_source_name(LLVMValueRef function, size_t *size);
/* Whether a module's debug info is just the positions that serve diagnostics. */
bool hd_ir_has_only_locations(LLVMModuleRef module);
/* Whether its positions are to reach the assembly; see HdSource.has_line_tables. */
#define HD_LINE_TABLES_FLAG "heddle.line-tables"
bool hd_ir_has_line_tables(LLVMModuleRef module);

/* A small number in an instruction's position, by which remarks tell the copies of some code apart.
 * It survives cloning and inlining, changes no line table, and starts at 0. */
unsigned hd_ir_copy_mark(LLVMValueRef instruction);
void hd_ir_raise_copy_mark(LLVMValueRef instruction, unsigned mark);
/* The position without that mark, for a pass that compares positions; NULL if there is none. */
LLVMMetadataRef hd_ir_unmarked_location(LLVMValueRef instruction);
/* Replaces each column with 1 more than the mark, which is how marks reach the assembly. An
 * instruction without a line first borrows that of a user or an operand. */
void hd_ir_show_copy_marks(LLVMModuleRef module);
/* The back end also takes the line off what it sinks or hoists, but keeps `pcsections`. This lists
 * the floating-point arithmetic from each function's own file in sections named
 * heddle.line.LINE.COLUMN. */
void hd_ir_label_lines(LLVMModuleRef module);

#endif
