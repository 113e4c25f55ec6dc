/* The flags of instructions, functions and globals. LLVM-C reads garbage from one that does not
 * apply to a value, so each says where it does. */
#include <string.h>

#include "editor/editor.h"
#include "ir/globals.h"

typedef struct Flag {
    const char *name;
    bool (*applies)(LLVMValueRef value);
    LLVMBool (*get)(LLVMValueRef value);
    void (*set)(LLVMValueRef value, LLVMBool is_on); /* NULL if it can only be read */
    /* Without `get`, it is these fast-math bits; without them too, a function's attribute. */
    LLVMFastMathFlags fast_math;
} Flag;

static bool is_among(LLVMValueRef value, const LLVMOpcode *opcodes)
{
    for (; *opcodes; opcodes++)
        if (LLVMGetInstructionOpcode(value) == *opcodes)
            return true;
    return false;
}

#define OPCODES(name, ...)                                                                         \
    static bool name(LLVMValueRef value)                                                           \
    {                                                                                              \
        return is_among(value, (const LLVMOpcode[]){__VA_ARGS__, 0});                              \
    }

OPCODES(can_wrap, LLVMAdd, LLVMSub, LLVMMul, LLVMShl, LLVMTrunc)
OPCODES(can_round, LLVMUDiv, LLVMSDiv, LLVMLShr, LLVMAShr)
OPCODES(is_or, LLVMOr)
OPCODES(reads_unsigned, LLVMZExt, LLVMUIToFP)
OPCODES(is_gep, LLVMGetElementPtr)
OPCODES(is_access, LLVMLoad, LLVMStore, LLVMAtomicRMW, LLVMAtomicCmpXchg)

static bool is_real_math(LLVMValueRef value)
{
    return LLVMIsAInstruction(value) && LLVMCanValueUseFastMathFlags(value);
}

static bool is_function(LLVMValueRef value)
{
    return LLVMIsAFunction(value);
}

static bool is_variable(LLVMValueRef value)
{
    return LLVMIsAGlobalVariable(value);
}

static bool is_symbol(LLVMValueRef value)
{
    return is_function(value) || is_variable(value);
}

static bool is_constant(LLVMValueRef value)
{
    return LLVMIsConstant(value);
}

static LLVMBool is_internal(LLVMValueRef value)
{
    return hd_ir_is_local(value);
}

static void set_internal(LLVMValueRef value, LLVMBool is_on)
{
    LLVMSetLinkage(value, is_on ? LLVMInternalLinkage : LLVMExternalLinkage);
}

static LLVMBool is_atomic(LLVMValueRef value)
{
    return LLVMIsAAtomicCmpXchgInst(value) || LLVMGetOrdering(value) != LLVMAtomicOrderingNotAtomic;
}

static const Flag flags[] = {
    {"nsw", can_wrap, LLVMGetNSW, LLVMSetNSW, 0},
    {"nuw", can_wrap, LLVMGetNUW, LLVMSetNUW, 0},
    {"exact", can_round, LLVMGetExact, LLVMSetExact, 0},
    {"disjoint", is_or, LLVMGetIsDisjoint, LLVMSetIsDisjoint, 0},
    {"nneg", reads_unsigned, LLVMGetNNeg, LLVMSetNNeg, 0},
    {"inbounds", is_gep, LLVMIsInBounds, LLVMSetIsInBounds, 0},
    {"volatile", is_access, LLVMGetVolatile, LLVMSetVolatile, 0},
    {"atomic", is_access, is_atomic, NULL, 0},
    {"reassoc", is_real_math, .fast_math = LLVMFastMathAllowReassoc},
    {"nnan", is_real_math, .fast_math = LLVMFastMathNoNaNs},
    {"ninf", is_real_math, .fast_math = LLVMFastMathNoInfs},
    {"nsz", is_real_math, .fast_math = LLVMFastMathNoSignedZeros},
    {"arcp", is_real_math, .fast_math = LLVMFastMathAllowReciprocal},
    {"contract", is_real_math, .fast_math = LLVMFastMathAllowContract},
    {"afn", is_real_math, .fast_math = LLVMFastMathApproxFunc},
    {"fast", is_real_math, .fast_math = LLVMFastMathAll},
    {"constant", is_variable, LLVMIsGlobalConstant, LLVMSetGlobalConstant, 0},
    {"internal", is_symbol, is_internal, set_internal, 0},
    {"declaration", is_symbol, LLVMIsDeclaration, NULL, 0},
    {"alwaysinline", .applies = is_function},
    {"noinline", .applies = is_function},
    {"optnone", .applies = is_function},
    {"cold", .applies = is_function},
    {"nounwind", .applies = is_function},
    {"zero", is_constant, LLVMIsNull, NULL, 0},
    {"undef", is_constant, LLVMIsUndef, NULL, 0},
    {"poison", is_constant, LLVMIsPoison, NULL, 0},
};

static const Flag *find(HdEditor *editor, const char *name)
{
    for (size_t i = 0; i < HD_COUNT(flags); i++)
        if (!strcmp(flags[i].name, name))
            return &flags[i];
    hd_complain(editor, "unknown flag '%.200s'", name);
    return NULL;
}

static bool is_set(const Flag *flag, LLVMValueRef value)
{
    if (flag->get)
        return flag->get(value);
    if (flag->fast_math)
        return (LLVMGetFastMathFlags(value) & flag->fast_math) == flag->fast_math;
    return hd_ir_attribute(value, LLVMAttributeFunctionIndex, flag->name);
}

bool hd_editor_has_flag(HdEditor *editor, HdHandle value, const char *flag)
{
    LLVMValueRef ref = hd_open(editor, value, HD_KINDS_VALUE);
    const Flag *found = find(editor, flag);
    return ref && found && found->applies(ref) && is_set(found, ref);
}

void hd_editor_set_flag(HdEditor *editor, HdHandle value, const char *flag, bool is_on)
{
    LLVMValueRef ref = hd_open(editor, value, HD_KINDS_VALUE);
    const Flag *found = find(editor, flag);
    if (!ref || !found ||
        !hd_require(editor, found->applies(ref), "flag '%s' does not apply to this value", flag) ||
        !hd_require(editor, found->set || !found->get, "flag '%s' can only be read", flag) ||
        is_set(found, ref) == is_on)
        return;
    if (found->fast_math) {
        /* LLVM-C ORs the flags in. */
        if (!hd_require(editor, is_on, "flag '%s' cannot be cleared: build it anew", flag))
            return;
        LLVMSetFastMathFlags(ref, LLVMGetFastMathFlags(ref) | found->fast_math);
    } else if (found->set) {
        found->set(ref, is_on);
    } else if (is_on) {
        hd_ir_add_attribute(ref, LLVMAttributeFunctionIndex, flag, 0);
    } else {
        hd_ir_remove_attribute(ref, flag);
    }
    editor->changed = true;
}
