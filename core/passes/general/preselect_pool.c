/* The pool: one constant global for each number or vector that is loaded from memory. */
#include <llvm-c/Comdat.h>

#include "ir/metadata.h"
#include "passes/general/preselect.h"

static bool is_float_immediate(const HdPassRun *run, LLVMValueRef constant)
{
    unsigned bits = LLVMSizeOfTypeInBits(run->layout, LLVMTypeOf(constant));
    unsigned held = run->options[HD_PRESELECT_FLOAT_BITS];
    if (bits > 64 || !held)
        return false;
    uint64_t pattern = LLVMConstIntGetZExtValue(
        LLVMConstBitCast(constant, LLVMIntTypeInContext(run->context, bits)));
    return bits <= held || !(pattern << (64 - bits) << held);
}

bool hd_is_padded(const HdPassRun *run, LLVMTypeRef scalar)
{
    return LLVMSizeOfTypeInBits(run->layout, scalar) != 8 * LLVMABISizeOfType(run->layout, scalar);
}

static bool has_plain_lanes(const HdPassRun *run, LLVMValueRef vector)
{
    LLVMTypeRef lane = LLVMGetElementType(LLVMTypeOf(vector));
    if (hd_is_padded(run, lane))
        return false;
    for (int i = 0; i < LLVMGetNumOperands(vector); i++) {
        LLVMValueRef value = LLVMGetOperand(vector, i);
        if (!LLVMIsAConstantInt(value) && !LLVMIsAConstantFP(value) && !LLVMIsUndef(value))
            return false;
    }
    return true;
}

bool hd_pool_wants(const HdPassRun *run, LLVMValueRef constant)
{
    if (!run->options[HD_PRESELECT_POOL])
        return false;
    /* One instruction makes all zeros or all ones. */
    switch (LLVMGetValueKind(constant)) {
    case LLVMConstantFPValueKind:
        return LLVMGetTypeKind(LLVMTypeOf(constant)) != LLVMScalableVectorTypeKind &&
               !LLVMIsNull(constant) && !is_float_immediate(run, constant);
    case LLVMConstantVectorValueKind:
    case LLVMConstantDataVectorValueKind:
        return run->options[HD_PRESELECT_POOL_VECTORS] && has_plain_lanes(run, constant) &&
               LLVMGetTypeKind(LLVMGetElementType(LLVMTypeOf(constant))) != LLVMPointerTypeKind &&
               !hd_ir_is_all_ones(constant);
    default:
        return false;
    }
}

/* Whether any function can count on finding the initializer there when the program runs. The
 * linker or the loader may replace an exported global, and drop one in a comdat. */
static bool is_reusable(LLVMValueRef global)
{
    LLVMLinkage linkage = LLVMGetLinkage(global);
    bool is_ours =
        linkage == LLVMPrivateLinkage || linkage == LLVMInternalLinkage ||
        (linkage == LLVMExternalLinkage && LLVMGetVisibility(global) == LLVMHiddenVisibility);
    const char *section = LLVMGetSection(global);
    return is_ours && LLVMIsGlobalConstant(global) && LLVMGetInitializer(global) &&
           !LLVMIsExternallyInitialized(global) && !LLVMIsThreadLocal(global) &&
           !LLVMGetComdat(global) && !(section && *section);
}

static const char *key_of(HdPassRun *run, HdPool *pool, LLVMValueRef constant, unsigned space)
{
    uintptr_t key[] = {(uintptr_t)constant, space};
    return hd_intern(run->arena, &pool->keys, key, sizeof key);
}

static uint64_t *size_of_space(HdPassRun *run, HdPool *pool, unsigned space)
{
    const char *key = key_of(run, pool, NULL, space);
    if (!hd_map_get(&pool->sizes, key))
        hd_map_put(run->arena, &pool->sizes, key, hd_new(run->arena, uint64_t));
    return hd_map_get(&pool->sizes, key);
}

static void index_globals(HdPassRun *run, HdPool *pool)
{
    pool->is_indexed = true;
    /* Backwards, so that the first of equal globals wins. */
    for (LLVMValueRef global = LLVMGetLastGlobal(run->input->module); global;
         global = LLVMGetPreviousGlobal(global)) {
        unsigned space = LLVMGetPointerAddressSpace(LLVMTypeOf(global));
        LLVMTypeRef type = LLVMGlobalGetValueType(global);
        if (LLVMTypeIsSized(type))
            *size_of_space(run, pool, space) += LLVMABISizeOfType(run->layout, type);
        if (is_reusable(global))
            hd_map_put(run->arena, &pool->globals,
                       key_of(run, pool, LLVMGetInitializer(global), space), global);
    }
}

static LLVMValueRef add_entry(HdPassRun *run, LLVMValueRef constant, unsigned space)
{
    LLVMValueRef global = LLVMAddGlobalInAddressSpace(run->input->module, LLVMTypeOf(constant),
                                                      "__heddle_pool", space);
    LLVMSetInitializer(global, constant);
    LLVMSetGlobalConstant(global, true);
    LLVMSetLinkage(global, LLVMPrivateLinkage);
    LLVMSetUnnamedAddress(global, LLVMGlobalUnnamedAddr);
    /* This keeps LLVM from folding the loads, as the NVPTX back end would. */
    LLVMSetExternallyInitialized(global, true);
    return global;
}

LLVMValueRef hd_pool_entry(HdPassRun *run, HdPool *pool, LLVMValueRef constant)
{
    if (!pool->is_indexed)
        index_globals(run, pool);
    LLVMTypeRef type = LLVMTypeOf(constant);
    unsigned space = run->options[HD_PRESELECT_POOL_SPACE];
    const char *key = key_of(run, pool, constant, space);
    LLVMValueRef global = hd_map_get(&pool->globals, key);
    if (!global) {
        uint64_t *used = size_of_space(run, pool, space);
        uint64_t bytes = *used + LLVMABISizeOfType(run->layout, type);
        if (bytes > (uint64_t)run->options[HD_PRESELECT_POOL_BYTES])
            return NULL;
        *used = bytes;
        global = add_entry(run, constant, space);
        hd_map_put(run->arena, &pool->globals, key, global);
    }
    LLVMSetAlignment(
        global, HD_MAX(LLVMGetAlignment(global), LLVMPreferredAlignmentOfType(run->layout, type)));
    return global;
}

static const char invariant_mark[] = "invariant.load";

LLVMValueRef hd_pool_load(HdPassRun *run, LLVMValueRef entry)
{
    LLVMValueRef load = LLVMBuildLoad2(run->builder, LLVMGlobalGetValueType(entry), entry, "");
    LLVMSetAlignment(load, LLVMGetAlignment(entry));
    hd_ir_attach(load, invariant_mark, NULL, 0);
    return load;
}

bool hd_pool_is_load(LLVMValueRef instruction)
{
    LLVMValueRef global = LLVMIsAGlobalVariable(LLVMGetOperand(instruction, 0));
    return global && LLVMIsGlobalConstant(global) && hd_ir_metadata(instruction, invariant_mark);
}
