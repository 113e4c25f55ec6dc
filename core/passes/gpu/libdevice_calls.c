/* Turns LLVM's maths intrinsics that PTX has no exact instruction for into calls of libdevice,
 * which the pipeline then links. Vectors go lane by lane, and halves by way of float. */
#include "passes/pass.h"

#include <string.h>

typedef enum Instruction { NO_INSTRUCTION, APPROXIMATE_ONLY, NOT_FOR_DOUBLE } Instruction;

/* "llvm.<name>" is __nv_<name>, or __nv_<name>f for a float. */
static const struct {
    const char *name;
    Instruction instruction;
} functions[] = {
    {"sin", APPROXIMATE_ONLY}, {"cos", APPROXIMATE_ONLY}, {"tanh", APPROXIMATE_ONLY},
    {"exp2", NOT_FOR_DOUBLE},  {"tan", NO_INSTRUCTION},   {"asin", NO_INSTRUCTION},
    {"acos", NO_INSTRUCTION},  {"atan", NO_INSTRUCTION},  {"atan2", NO_INSTRUCTION},
    {"sinh", NO_INSTRUCTION},  {"cosh", NO_INSTRUCTION},  {"exp", NO_INSTRUCTION},
    {"exp10", NO_INSTRUCTION}, {"log", NO_INSTRUCTION},   {"log2", NO_INSTRUCTION},
    {"log10", NO_INSTRUCTION}, {"pow", NO_INSTRUCTION},
};

/* NULL if the call can stay. */
static const char *library_name(HdArena *arena, LLVMValueRef call, bool is_double)
{
    LLVMValueRef callee = LLVMIsAFunction(LLVMGetCalledValue(call));
    unsigned intrinsic = callee ? LLVMGetIntrinsicID(callee) : 0;
    if (!intrinsic)
        return NULL;
    size_t size;
    const char *name = LLVMIntrinsicGetName(intrinsic, &size) + strlen("llvm.");
    for (size_t i = 0; i < HD_COUNT(functions); i++) {
        if (strcmp(name, functions[i].name) != 0)
            continue;
        bool has_instruction = functions[i].instruction == NOT_FOR_DOUBLE ||
                               (functions[i].instruction == APPROXIMATE_ONLY &&
                                LLVMGetFastMathFlags(call) & LLVMFastMathApproxFunc);
        if (is_double || !has_instruction)
            return hd_format(arena, "__nv_%s%s", name, is_double ? "" : "f");
    }
    return NULL;
}

/* `lane` is NULL for a scalar. */
static LLVMValueRef call_library(HdPassRun *run, LLVMValueRef call, const char *name,
                                 LLVMTypeRef type, LLVMValueRef lane)
{
    LLVMValueRef arguments[2];
    unsigned count = LLVMGetNumArgOperands(call);
    for (unsigned i = 0; i < count; i++) {
        LLVMValueRef argument = LLVMGetOperand(call, i);
        if (lane)
            argument = LLVMBuildExtractElement(run->builder, argument, lane, "");
        arguments[i] = LLVMBuildFPCast(run->builder, argument, type, "");
    }
    LLVMValueRef result = hd_ir_call_named(run->builder, name, type, arguments, count);
    return LLVMBuildFPCast(run->builder, result, hd_ir_scalar_type(LLVMTypeOf(call)), "");
}

static LLVMValueRef rewrite(HdPassRun *run, LLVMValueRef call)
{
    LLVMTypeKind kind = LLVMGetTypeKind(hd_ir_scalar_type(LLVMTypeOf(call)));
    bool is_double = kind == LLVMDoubleTypeKind;
    if (!is_double && kind != LLVMFloatTypeKind && kind != LLVMHalfTypeKind &&
        kind != LLVMBFloatTypeKind)
        return NULL;
    const char *name = library_name(run->arena, call, is_double);
    if (!name)
        return NULL;
    LLVMTypeRef type = (is_double ? LLVMDoubleTypeInContext : LLVMFloatTypeInContext)(run->context);
    unsigned lanes = hd_ir_lanes(LLVMTypeOf(call));
    if (!lanes)
        return call_library(run, call, name, type, NULL);
    LLVMValueRef result = LLVMGetPoison(LLVMTypeOf(call));
    for (unsigned i = 0; i < lanes; i++) {
        LLVMValueRef lane = hd_ir_int(LLVMInt32TypeInContext(run->context), i);
        result = LLVMBuildInsertElement(run->builder, result,
                                        call_library(run, call, name, type, lane), lane, "");
    }
    return result;
}

const HdPass hd_pass_libdevice_calls = {
    .name = "libdevice-calls",
    .summary = "calls libdevice for maths that PTX has no exact instruction for",
    .opcode = LLVMCall,
    .rewrite = rewrite,
};
