/* Refuses what LLVM's NVPTX back end would end the process on, or ptxas would not assemble, and
 * finds the lowest version of PTX that has the rest. */
#include <llvm-c/Target.h>
#include <string.h>

#include "base/text.h"
#include "codegen/legality_parts.h"

enum { GENERIC = 0, GLOBAL = 1, SHARED = 3, CONSTANT = 4, LOCAL = 5, CLUSTER = 7, PARAMETER = 101 };
enum { DEEPEST_INITIALIZER = 10000 };
enum { PARAMETER_BYTES_BEFORE_PTX_81 = 4096, MOST_PARAMETER_BYTES = 32764 };

const char *hd_nvptx_need(HdLegality *check, unsigned sm, unsigned ptx)
{
    const HdTarget *target = check->machine->target;
    if (sm > target->sm)
        return hd_format(&check->arena, "needs sm_%u, but the target is %s", sm, target->cpu);
    check->ptx = HD_MAX(check->ptx, ptx);
    return NULL;
}

static unsigned space_of(LLVMValueRef pointer)
{
    return LLVMGetPointerAddressSpace(hd_ir_scalar_type(LLVMTypeOf(pointer)));
}

const char *hd_nvptx_type_objection(HdLegality *check, LLVMTypeRef type)
{
    switch (LLVMGetTypeKind(type)) {
    case LLVMX86_FP80TypeKind:
    case LLVMFP128TypeKind:
        return "is not supported on NVPTX";
    case LLVMIntegerTypeKind: {
        unsigned bits = LLVMGetIntTypeWidth(type);
        return bits > 64 && bits < 128 ? hd_nvptx_need(check, 0, 83) : NULL;
    }
    case LLVMPointerTypeKind:
        break;
    default:
        return NULL;
    }
    unsigned space = LLVMGetPointerAddressSpace(type);
    if (space == CLUSTER || space == PARAMETER)
        return hd_nvptx_need(check, space == CLUSTER ? 90 : 0, 78);
    return space <= LOCAL && space != 2 ? NULL : "is in an address space that NVPTX lacks";
}

/* ---- Instructions ---- */

static bool has_scope(LLVMValueRef atomic, const char *name)
{
    LLVMContextRef context = LLVMGetTypeContext(LLVMTypeOf(atomic));
    return LLVMGetAtomicSyncScopeID(atomic) == LLVMGetSyncScopeID(context, name, strlen(name));
}

static bool is_wide_integer(LLVMValueRef value)
{
    LLVMTypeRef type = hd_ir_scalar_type(LLVMTypeOf(value));
    return LLVMGetTypeKind(type) == LLVMIntegerTypeKind && LLVMGetIntTypeWidth(type) > 64;
}

static const char *atomic_objection(HdLegality *check, LLVMValueRef atomic)
{
    if (!has_scope(atomic, "") && !has_scope(atomic, "device") && !has_scope(atomic, "block") &&
        !has_scope(atomic, "cluster"))
        return "has a syncscope that NVPTX lacks";
    if (!LLVMIsAFenceInst(atomic)) {
        LLVMValueRef value = LLVMIsALoadInst(atomic)
                                 ? atomic
                                 : LLVMGetOperand(atomic, LLVMIsAStoreInst(atomic) ? 0 : 1);
        LLVMTargetDataRef layout = LLVMGetModuleDataLayout(check->module);
        if (LLVMSizeOfTypeInBits(layout, LLVMTypeOf(value)) > 64)
            return "is atomic on more than 64 bits, which is not supported on NVPTX";
    }
    return has_scope(atomic, "cluster") ? hd_nvptx_need(check, 90, 78) : NULL;
}

static const char *call_objection(LLVMValueRef call)
{
    LLVMValueRef callee = LLVMIsAFunction(LLVMGetCalledValue(call));
    if (!callee)
        return NULL;
    if (LLVMGetFunctionCallConv(callee) == LLVMPTXKernelCallConv)
        return "is of a kernel, which only the host can launch";
    bool is_approximate = hd_ir_calls_intrinsic(call, "llvm.sin") ||
                          hd_ir_calls_intrinsic(call, "llvm.cos") ||
                          hd_ir_calls_intrinsic(call, "llvm.tanh");
    if (is_approximate && !(LLVMGetFastMathFlags(call) & LLVMFastMathApproxFunc))
        return "has no exact PTX instruction: call libdevice instead, or mark it 'afn'";
    return NULL;
}

static void check_call(HdLegality *check, LLVMValueRef call)
{
    const char *reason = call_objection(call);
    const char *name = hd_ir_name(LLVMGetCalledValue(call));
    if (reason)
        hd_refuse(check, call, hd_mention(check, LLVMGetCalledValue(call)), "the call of '%s' %s",
                  name, reason);
}

static const char *write_objection(LLVMValueRef pointer)
{
    return space_of(pointer) == CONSTANT ? "writes to constant memory" : NULL;
}

void hd_check_nvptx_instruction(HdLegality *check, LLVMValueRef instruction)
{
    const char *word = NULL, *reason = NULL;
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    switch (opcode) {
    case LLVMCall:
        check_call(check, instruction);
        return;
    case LLVMAlloca: {
        LLVMBasicBlockRef block = LLVMGetInstructionParent(instruction);
        if (!LLVMIsAConstantInt(LLVMGetOperand(instruction, 0)) || LLVMGetPreviousBasicBlock(block))
            hd_nvptx_need(check, 0, 73);
        return;
    }
    case LLVMLoad:
    case LLVMFence:
        word = opcode == LLVMLoad ? "load" : "fence";
        break;
    case LLVMStore:
        word = "store", reason = write_objection(LLVMGetOperand(instruction, 1));
        break;
    case LLVMAtomicRMW:
    case LLVMAtomicCmpXchg:
        word = opcode == LLVMAtomicRMW ? "atomicrmw" : "cmpxchg";
        reason = space_of(LLVMGetOperand(instruction, 0)) == PARAMETER
                     ? "writes to a parameter"
                     : write_objection(LLVMGetOperand(instruction, 0));
        break;
    case LLVMFPToSI:
    case LLVMFPToUI:
    case LLVMSIToFP:
    case LLVMUIToFP:
        word = opcode == LLVMFPToSI   ? "fptosi"
               : opcode == LLVMFPToUI ? "fptoui"
               : opcode == LLVMSIToFP ? "sitofp"
                                      : "uitofp";
        if (is_wide_integer(instruction) || is_wide_integer(LLVMGetOperand(instruction, 0)))
            reason = "of more than 64 bits is not supported on NVPTX";
        break;
    case LLVMIndirectBr:
    case LLVMCallBr:
    case LLVMInvoke:
        word = opcode == LLVMInvoke ? "invoke" : opcode == LLVMCallBr ? "callbr" : "indirectbr";
        reason = "is not supported on NVPTX";
        break;
    default:
        return;
    }
    if (!reason && LLVMIsAtomic(instruction))
        reason = atomic_objection(check, instruction);
    if (reason)
        hd_refuse(check, instruction, word, "'%s' %s", word, reason);
}

/* ---- Globals ---- */

/* LLVM itself replaces the other characters in a local name. */
static bool is_ptx_name(const char *name, bool is_local)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$";
    return (is_local || !name[strspn(name, allowed)]) && !(*name >= '0' && *name <= '9') &&
           strcmp(name, "_") != 0 && strcmp(name, "$") != 0 && strcmp(name, "WARP_SZ") != 0;
}

/* PTX declares integers of these sizes alone; LLVM makes an array of a larger one. */
static bool is_odd_integer(LLVMTypeRef type)
{
    unsigned bits = LLVMGetTypeKind(type) == LLVMIntegerTypeKind ? LLVMGetIntTypeWidth(type) : 1;
    return bits != 1 && bits < 128 && (bits < 8 || bits & (bits - 1));
}

static bool is_empty(const HdLegality *check, LLVMTypeRef type)
{
    return LLVMTypeIsSized(type) && LLVMGetTypeKind(type) != LLVMScalableVectorTypeKind &&
           !LLVMSizeOfTypeInBits(LLVMGetModuleDataLayout(check->module), type);
}

static const char *parameter_space_objection(HdLegality *check, LLVMValueRef kernel)
{
    LLVMTargetDataRef layout = LLVMGetModuleDataLayout(check->module);
    uint64_t size = 0;
    for (unsigned i = 0; i < LLVMCountParams(kernel) && size <= MOST_PARAMETER_BYTES; i++) {
        LLVMAttributeRef by_value = hd_ir_attribute(kernel, i + 1, "byval");
        LLVMAttributeRef stated = by_value ? hd_ir_attribute(kernel, i + 1, "align") : NULL;
        LLVMTypeRef type =
            by_value ? LLVMGetTypeAttributeValue(by_value) : LLVMTypeOf(LLVMGetParam(kernel, i));
        if (!LLVMTypeIsSized(type) || LLVMGetTypeKind(type) == LLVMScalableVectorTypeKind)
            continue;
        uint64_t alignment = HD_MAX(LLVMABIAlignmentOfType(layout, type),
                                    stated ? LLVMGetEnumAttributeValue(stated) : 1);
        size += (-size & (alignment - 1)) + LLVMABISizeOfType(layout, type);
    }
    if (size > MOST_PARAMETER_BYTES)
        return "takes more than the 32764 bytes of parameters that a kernel can: pass a pointer";
    return size > PARAMETER_BYTES_BEFORE_PTX_81 ? hd_nvptx_need(check, 0, 81) : NULL;
}

static const char *function_objection(HdLegality *check, LLVMValueRef function)
{
    bool is_kernel = LLVMGetFunctionCallConv(function) == LLVMPTXKernelCallConv;
    LLVMTypeRef result = LLVMGetReturnType(LLVMGlobalGetValueType(function));
    if (LLVMIsDeclaration(function) && hd_starts_with(hd_ir_name(function), "__nv_"))
        return "is not defined: link libdevice, or set CUDA_HOME to a CUDA toolkit that has it";
    if (is_kernel && LLVMGetTypeKind(result) != LLVMVoidTypeKind)
        return "is a kernel, so it must return void";
    static const char *const protectors[] = {"ssp", "sspstrong", "sspreq"};
    for (size_t i = 0; i < HD_COUNT(protectors); i++)
        if (hd_ir_attribute(function, LLVMAttributeFunctionIndex, protectors[i]))
            return "asks for a stack protector, which NVPTX lacks";
    if (is_empty(check, result))
        return "has a result of no size, which NVPTX does not support";
    for (LLVMValueRef at = LLVMGetFirstParam(function); at; at = LLVMGetNextParam(at)) {
        if (is_empty(check, LLVMTypeOf(at)))
            return "has a parameter of no size, which NVPTX does not support";
        if (is_kernel && is_odd_integer(LLVMTypeOf(at)))
            return "is a kernel, so its integer parameters must have 1, 8, 16, 32 or 64 bits";
    }
    return is_kernel ? parameter_space_objection(check, function) : NULL;
}

static const char being_visited[] = "refers to itself through initializers, which PTX cannot do";
static const char sound[] = "";

static bool is_address_arithmetic(LLVMValueRef expression)
{
    LLVMOpcode opcode = LLVMGetConstOpcode(expression);
    if (opcode == LLVMPtrToInt)
        return LLVMGetTypeKind(LLVMTypeOf(expression)) == LLVMIntegerTypeKind &&
               LLVMGetIntTypeWidth(LLVMTypeOf(expression)) == 64;
    if (opcode == LLVMAddrSpaceCast)
        return space_of(expression) == GENERIC;
    return opcode == LLVMGetElementPtr || opcode == LLVMIntToPtr;
}

/* PTX defines a variable before it is used, so LLVM sorts them by their initializers. */
static const char *initializer_objection(HdLegality *check, LLVMValueRef constant, unsigned depth)
{
    if (LLVMIsAFunction(constant) || !LLVMGetNumOperands(constant))
        return NULL;
    const char *known = hd_map_get(&check->verdicts, constant);
    if (known)
        return known == sound ? NULL : known;
    if (depth == DEEPEST_INITIALIZER)
        return "has an initializer that is nested too deeply";
    if (LLVMIsAConstantExpr(constant) && !is_address_arithmetic(constant))
        return "has an initializer that PTX cannot express";
    if (LLVMIsAConstantStruct(constant) && LLVMIsPackedStruct(LLVMTypeOf(constant)))
        hd_nvptx_need(check, 0, 71); /* it may hold an address that is not aligned */
    hd_map_put(&check->arena, &check->verdicts, constant, being_visited);
    const char *reason = NULL;
    for (int i = 0; !reason && i < LLVMGetNumOperands(constant); i++)
        reason = initializer_objection(check, LLVMGetOperand(constant, i), depth + 1);
    hd_map_put(&check->arena, &check->verdicts, constant, reason ? reason : sound);
    return reason;
}

static const char *variable_objection(HdLegality *check, LLVMValueRef variable)
{
    unsigned space = space_of(variable);
    LLVMValueRef value = LLVMGetInitializer(variable);
    if (space != GENERIC && space != GLOBAL && space != SHARED && space != CONSTANT)
        return "is in an address space that cannot hold a variable on NVPTX";
    if (space == SHARED && value && !LLVMIsUndef(value))
        return "is in shared memory, which has no initial value: make it undef";
    if (LLVMIsThreadLocal(variable))
        return "is thread-local, which NVPTX does not support";
    if (is_odd_integer(LLVMGlobalGetValueType(variable)))
        return "is an integer of a size that PTX cannot declare";
    return initializer_objection(check, variable, 0);
}

static const char *alias_objection(LLVMValueRef alias)
{
    LLVMValueRef function = LLVMIsAFunction(LLVMAliasGetAliasee(alias));
    bool is_strong = LLVMGetLinkage(alias) == LLVMExternalLinkage || hd_ir_is_local(alias);
    if (function && is_strong && LLVMGetFunctionCallConv(function) != LLVMPTXKernelCallConv)
        return NULL;
    return "is an alias, which on NVPTX must be strong and of a function that is no kernel";
}

static const char *global_objection(HdLegality *check, LLVMValueRef global)
{
    const char *name = hd_ir_name(global);
    if (!strcmp(name, "llvm.global_ctors") || !strcmp(name, "llvm.global_dtors"))
        return LLVMGetArrayLength2(LLVMGlobalGetValueType(global)) ? "is not run on NVPTX" : NULL;
    if (hd_starts_with(name, "llvm.") || (LLVMIsDeclaration(global) && !LLVMGetFirstUse(global)))
        return NULL;
    if (!is_ptx_name(name, hd_ir_is_local(global)))
        return "is not a name that PTX allows";
    if (LLVMIsAFunction(global))
        return function_objection(check, global);
    return LLVMIsAGlobalAlias(global) ? alias_objection(global) : variable_objection(check, global);
}

void hd_check_nvptx_globals(HdLegality *check)
{
    HD_EACH_GLOBAL(global, check->module)
    {
        const char *reason = global_objection(check, global);
        if (!reason)
            continue;
        LLVMValueRef place = global;
        if (LLVMIsDeclaration(global))
            HD_EACH_USE (use, global)
                place = LLVMIsAInstruction(LLVMGetUser(use)) ? LLVMGetUser(use) : place;
        const char *name = hd_ir_name(global);
        hd_refuse(check, place, hd_mention(check, global), "'%s' %s", name, reason);
    }
    LLVMValueRef resolved = LLVMGetFirstGlobalIFunc(check->module);
    if (resolved)
        hd_refuse(check, resolved, "", "'%s' is an ifunc, which NVPTX does not support",
                  hd_ir_name(resolved));
}
