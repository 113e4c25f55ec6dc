/* What the files of the legality check share. */
#ifndef HD_CODEGEN_LEGALITY_PARTS_H
#define HD_CODEGEN_LEGALITY_PARTS_H

#include "codegen/machine.h"
#include "ir/globals.h"

typedef struct HdLegality {
    const HdMachine *machine;
    size_t errors_before;
    unsigned ptx; /* the lowest version that has all that has been seen */
    HdArena arena;
} HdLegality;

/* Reports at an instruction or a global: by debug info, or else where the text of the IR has
 * `excerpt` in that function. */
HD_PRINTF(4, 5)
void hd_refuse(HdLegality *check, LLVMValueRef value, const char *excerpt, const char *format, ...);

/* The rest of a sentence that starts with an intrinsic's name, or NULL if it is legal. */
const char *hd_nvptx_objection(HdLegality *check, LLVMValueRef intrinsic);
/* Checks all but the intrinsics. */
void hd_check_nvptx(HdLegality *check, LLVMModuleRef module);

#endif
