/* Turns the masked loads and stores of cold code into calls of one shared function for each type,
 * where no instruction takes a mask. In line, each would be dozens of instructions to compile.
 *
 * Run it just before lower-memory, which then lowers the shared functions. */
#include "ir/access.h"
#include "ir/heat.h"
#include "ir/rare.h"
#include "passes/pass.h"
#include "passes/remarks/remarks.h"

enum { OPTION_HOT };

static const HdPassOption options[] = {
    [OPTION_HOT] = {"hot", 20000, 1, INT32_MAX, "how many of an export's instructions are hot"},
};

/* Its parameters are the address, the bits of the mask, and what is stored. */
static void build_body(HdPassRun *run, const HdAccess *access, LLVMValueRef function)
{
    LLVMBuilderRef builder = run->builder;
    LLVMPositionBuilderAtEnd(builder, LLVMAppendBasicBlockInContext(run->context, function, ""));
    LLVMSetCurrentDebugLocation2(builder, NULL);
    LLVMValueRef address = LLVMGetParam(function, 0), bits = LLVMGetParam(function, 1);
    LLVMTypeRef mask_type = LLVMTypeOf(access->mask);
    LLVMValueRef lanes =
        LLVMBuildTrunc(builder, bits, LLVMIntTypeInContext(run->context, access->lanes), "");
    LLVMValueRef masks[] = {LLVMConstAllOnes(mask_type),
                            LLVMBuildBitCast(builder, lanes, mask_type, "")};
    LLVMBasicBlockRef sides[] = {hd_ir_new_block(builder, "full"),
                                 hd_ir_new_block(builder, "partial")};
    LLVMValueRef is_full =
        LLVMBuildICmp(builder, LLVMIntEQ, lanes, LLVMConstAllOnes(LLVMTypeOf(lanes)), "");
    LLVMBuildCondBr(builder, is_full, sides[0], sides[1]);
    for (size_t i = 0; i < HD_COUNT(sides); i++) {
        LLVMPositionBuilderAtEnd(builder, sides[i]);
        if (access->is_store) {
            hd_ir_masked_store(builder, LLVMGetParam(function, 2), address, masks[i], 1);
            LLVMBuildRetVoid(builder);
        } else {
            LLVMBuildRet(builder, hd_ir_masked_load(builder, LLVMTypeOf(access->value), address,
                                                    masks[i], 1));
        }
    }
}

static LLVMValueRef shared_function(HdPassRun *run, const HdAccess *access)
{
    const char *name = hd_format(
        run->arena, "heddle.masked.%s.v%u%c%u", access->is_store ? "store" : "load", access->lanes,
        LLVMGetTypeKind(access->element) == LLVMIntegerTypeKind ? 'i' : 'f', access->size * 8);
    LLVMValueRef function = LLVMGetNamedFunction(run->input->module, name);
    if (function)
        return function;
    LLVMTypeRef vector = LLVMTypeOf(access->value);
    LLVMTypeRef parameters[] = {LLVMTypeOf(access->address), LLVMInt32TypeInContext(run->context),
                                vector};
    LLVMTypeRef result = access->is_store ? LLVMVoidTypeInContext(run->context) : vector;
    function =
        LLVMAddFunction(run->input->module, name,
                        LLVMFunctionType(result, parameters, access->is_store ? 3 : 2, false));
    LLVMSetLinkage(function, LLVMInternalLinkage);
    /* Its callers then spill nothing round it. */
    LLVMSetFunctionCallConv(function, LLVMPreserveAllCallConv);
    static const char *const attributes[] = {"noinline", "nounwind", "willreturn"};
    for (size_t i = 0; i < HD_COUNT(attributes); i++)
        hd_ir_add_attribute(function, LLVMAttributeFunctionIndex, attributes[i], 0);
    build_body(run, access, function);
    return function;
}

static LLVMValueRef call_shared(HdPassRun *run, const HdAccess *access)
{
    LLVMBuilderRef builder = run->builder;
    LLVMValueRef function = shared_function(run, access);
    hd_pass_position(run, access->call);
    LLVMValueRef bits = LLVMBuildBitCast(builder, access->mask,
                                         LLVMIntTypeInContext(run->context, access->lanes), "");
    LLVMValueRef arguments[] = {
        access->address, LLVMBuildZExt(builder, bits, LLVMInt32TypeInContext(run->context), ""),
        access->value};
    LLVMValueRef call = LLVMBuildCall2(builder, LLVMGlobalGetValueType(function), function,
                                       arguments, LLVMCountParams(function), "");
    LLVMSetInstructionCallConv(call, LLVMPreserveAllCallConv);
    return access->is_store ? call : hd_access_fill_idle(builder, access, call);
}

/* Gangs of whole 32-bit lanes are nearly all that varying data needs. */
static bool can_share(const HdPassRun *run, const HdAccess *access)
{
    const HdTarget *target = run->input->target;
    LLVMTypeKind kind = LLVMGetTypeKind(access->element);
    return access->form == HD_ACCESS_CONTIGUOUS && !LLVMIsConstant(access->mask) &&
           access->size == 4 && (kind == LLVMIntegerTypeKind || kind == LLVMFloatTypeKind) &&
           access->lanes == target->width && access->lanes <= 16;
}

static bool outline_masked(HdPassRun *run)
{
    const HdTarget *target = run->input->target;
    if (target->architecture != HD_ARCH_X86 || target->is_implied || hd_target_has(target, "avx"))
        return false;
    HdHeat heat = {.arena = run->arena};
    LLVMValueRef last = LLVMGetLastFunction(run->input->module);
    bool changed = false;
    HD_EACH_FUNCTION (function, run->input->module) {
        if (!LLVMIsDeclaration(function) && hd_pass_enter(run, function)) {
            HdAccesses accesses = hd_access_list(run->arena, hd_cfg_build(run->arena, function));
            HD_EACH (i, accesses) {
                HdAccess *access = &accesses.items[i];
                if (can_share(run, access) &&
                    (hd_ir_is_rare_call(access->call) ||
                     !hd_block_is_hot(&heat, LLVMGetInstructionParent(access->call),
                                      run->options[OPTION_HOT]))) {
                    hd_remark(run, access->call, HD_AS_SHARED,
                              "the target has no masked instruction and this code seems cold, so a "
                              "shared function does the access");
                    access->replacement = call_shared(run, access);
                }
            }
            changed |= hd_access_replace_all(run->arena, accesses, function);
        }
        if (function == last)
            break;
    }
    return changed;
}

const HdPass hd_pass_outline_masked = {
    .name = "outline-masked",
    .summary = "turns masked accesses in cold code into calls, where no instruction takes a mask",
    .options = options,
    .option_count = HD_COUNT(options),
    .run = outline_masked,
};
