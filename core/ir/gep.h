/* Reads a getelementptr, an instruction or a constant, as a sum of steps in bytes. */
#ifndef HD_IR_GEP_H
#define HD_IR_GEP_H

#include <llvm-c/Target.h>

#include "ir/build.h"

/*     for (HdGepStep step = {.gep = gep}; hd_ir_next_gep_step(layout, &step);) */
typedef struct HdGepStep {
    LLVMValueRef gep;
    LLVMValueRef index; /* NULL for a step to a struct's field */
    int64_t bytes;      /* for each unit of the index, or to the field */
    bool is_scalable;   /* then `bytes` is not known */
    unsigned operand;   /* of the GEP */
    LLVMTypeRef type;   /* of the unit or the field */
} HdGepStep;

bool hd_ir_is_gep(LLVMValueRef value);
/* Whether a value is such an instruction, with an index that is no constant. */
bool hd_ir_has_variable_index(LLVMValueRef value);
/* The pointer that a chain of GEPs in reachable code starts from. */
LLVMValueRef hd_ir_gep_base(LLVMValueRef pointer);
bool hd_ir_next_gep_step(LLVMTargetDataRef layout, HdGepStep *step);

#endif
