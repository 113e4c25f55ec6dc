/* What the files of the legality check share. */
#ifndef HD_CODEGEN_LEGALITY_PARTS_H
#define HD_CODEGEN_LEGALITY_PARTS_H

#include "codegen/machine.h"
#include "ir/globals.h"

typedef struct HdLegality {
    const HdMachine *machine;
    LLVMModuleRef module;
    size_t errors_before;
    unsigned ptx; /* the lowest version that has all that has been seen */
    HdArena arena;
    HdMap verdicts; /* of the types and constants that have been seen */
} HdLegality;

/* How text starts to spell a global. It may leave out the types in an intrinsic's name. */
const char *hd_mention(HdLegality *check, LLVMValueRef global);
/* Reports at an instruction or a global: by debug info, or else where the text of the IR has
 * `excerpt` in that function. */
HD_PRINTF(4, 5)
void hd_refuse(HdLegality *check, LLVMValueRef value, const char *excerpt, const char *format, ...);

/* An objection is the rest of a sentence that starts with its subject, or NULL if that is legal. */
const char *hd_nvptx_objection(HdLegality *check, LLVMValueRef intrinsic);
/* To a type itself, and not to its members. */
const char *hd_nvptx_type_objection(HdLegality *check, LLVMTypeRef type);
/* Objects if the GPU is too old, and otherwise raises the version of PTX as far as it must. */
const char *hd_nvptx_need(HdLegality *check, unsigned sm, unsigned ptx);

void hd_check_nvptx_instruction(HdLegality *check, LLVMValueRef instruction);
void hd_check_nvptx_globals(HdLegality *check);

/* legality_assembly.c */
void hd_check_inline_assembly(HdLegality *check, LLVMValueRef call);
void hd_check_module_assembly(HdLegality *check);

#endif
