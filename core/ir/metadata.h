/* Metadata on instructions, by the name of its kind, and the hints to LLVM that it carries. */
#ifndef HD_IR_METADATA_H
#define HD_IR_METADATA_H

#include "ir/build.h"

unsigned hd_ir_metadata_kind(LLVMContextRef context, const char *kind);
/* NULL if the instruction has none of that kind. */
LLVMValueRef hd_ir_metadata(LLVMValueRef instruction, const char *kind);
/* A NULL node removes it. */
void hd_ir_set_metadata(LLVMValueRef instruction, const char *kind, LLVMValueRef node);
/* Sets it to a node of these items. One of none serves as a mark. */
void hd_ir_attach(LLVMValueRef instruction, const char *kind, LLVMMetadataRef *items, size_t count);

/* Tells LLVM that the condition of a branch nearly always has this value. */
void hd_ir_set_likely(LLVMValueRef branch, bool condition);
/* The value that a branch's weights make the likelier; true if it has none. */
bool hd_ir_likely_condition(LLVMValueRef branch);
/* Asks for this many copies of a loop's body: 1 forbids unrolling, and -1 leaves it to LLVM. */
void hd_ir_request_unrolling(LLVMValueRef back_edge, int unroll);
/* Keeps LLVM from unrolling a loop, and leaves our passes free to. */
void hd_ir_keep_rolled(LLVMValueRef back_edge);
/* Whether a pragma or a pass has made a request. */
bool hd_ir_is_unrolling_settled(LLVMValueRef back_edge);
/* Keeps LLVM from turning a select into a branch. */
void hd_ir_mark_unpredictable(LLVMValueRef select);

#endif
