#include "ir/gep.h"

static bool is_scalable(LLVMTypeRef type)
{
    while (LLVMGetTypeKind(type) == LLVMArrayTypeKind)
        type = LLVMGetElementType(type);
    return LLVMGetTypeKind(type) == LLVMScalableVectorTypeKind;
}

bool hd_ir_is_gep(LLVMValueRef value)
{
    return LLVMIsAGetElementPtrInst(value) ||
           (LLVMIsAConstantExpr(value) && LLVMGetConstOpcode(value) == LLVMGetElementPtr);
}

bool hd_ir_has_variable_index(LLVMValueRef value)
{
    for (int i = 1; LLVMIsAGetElementPtrInst(value) && i < LLVMGetNumOperands(value); i++)
        if (!LLVMIsConstant(LLVMGetOperand(value, i)))
            return true;
    return false;
}

LLVMValueRef hd_ir_gep_base(LLVMValueRef pointer)
{
    while (hd_ir_is_gep(pointer))
        pointer = LLVMGetOperand(pointer, 0);
    return pointer;
}

bool hd_ir_next_gep_step(LLVMTargetDataRef layout, HdGepStep *step)
{
    if (++step->operand >= (unsigned)LLVMGetNumOperands(step->gep))
        return false;
    LLVMValueRef index = LLVMGetOperand(step->gep, step->operand);
    if (step->type && LLVMGetTypeKind(step->type) == LLVMStructTypeKind) {
        if (hd_ir_lanes(LLVMTypeOf(index)))
            index = LLVMGetAggregateElement(index, 0);
        unsigned field = (unsigned)LLVMConstIntGetZExtValue(index);
        step->index = NULL;
        step->bytes = (int64_t)LLVMOffsetOfElement(layout, step->type, field);
        step->type = LLVMStructGetTypeAtIndex(step->type, field);
    } else {
        step->type =
            step->type ? LLVMGetElementType(step->type) : LLVMGetGEPSourceElementType(step->gep);
        step->index = index;
        step->is_scalable = is_scalable(step->type);
        step->bytes = step->is_scalable ? 0 : (int64_t)LLVMABISizeOfType(layout, step->type);
    }
    return true;
}
