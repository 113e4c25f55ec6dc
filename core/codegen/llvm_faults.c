/* Keeps modules clear of the faults in LLVM 22.1 that give wrong code or crash. */
#include "codegen/llvm_faults.h"

#include <llvm-c/Target.h>
#include <string.h>

#include "codegen/attributes.h"
#include "ir/access.h"
#include "ir/edit.h"
#include "ir/metadata.h"

enum { SMALLEST_REGISTER_BYTES = 16 };

static bool is_only_frozen(LLVMValueRef value)
{
    HD_EACH_USE (use, value)
        if (!LLVMIsAFreezeInst(LLVMGetUser(use)))
            return false;
    return true;
}

void hd_pin_masked_loads(LLVMModuleRef module)
{
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(LLVMGetModuleContext(module));
    HD_EACH_FUNCTION (function, module) {
        if (!LLVMIsDeclaration(function))
            continue;
        HD_EACH_USE (use, function) {
            LLVMValueRef load = LLVMGetUser(use);
            if (!hd_ir_calls_intrinsic(load, "llvm.masked.load"))
                break;
            if (is_only_frozen(load))
                continue;
            hd_ir_position_after(builder, load);
            LLVMValueRef frozen = LLVMBuildFreeze(builder, load, "");
            LLVMReplaceAllUsesWith(load, frozen);
            LLVMSetOperand(frozen, 0, load);
        }
    }
    LLVMDisposeBuilder(builder);
}

static LLVMValueRef empty_assembly(LLVMTypeRef type, const char *constraints)
{
    return LLVMGetInlineAsm(type, "", 0, constraints, strlen(constraints), true, false,
                            LLVMInlineAsmDialectATT, false);
}

static void use_mask_registers(LLVMBuilderRef builder, LLVMContextRef context)
{
    LLVMTypeRef types[8];
    LLVMValueRef masks[HD_COUNT(types)];
    for (size_t i = 0; i < HD_COUNT(types); i++) {
        types[i] = LLVMVectorType(LLVMInt1TypeInContext(context), 16);
        masks[i] = LLVMGetUndef(types[i]);
    }
    LLVMTypeRef type =
        LLVMFunctionType(LLVMVoidTypeInContext(context), types, HD_COUNT(types), false);
    LLVMBuildCall2(builder, type, empty_assembly(type, "{k0},{k1},{k2},{k3},{k4},{k5},{k6},{k7}"),
                   masks, HD_COUNT(masks), "");
}

/* Eight bytes are accessed as sixteen, under a mask whose upper half `kmovb` clears. The register
 * allocator takes that for a copy, and drops it when it spills. So this clears them as an integer.
 */
static void widen_byte_access(LLVMBuilderRef builder, LLVMValueRef call)
{
    HdAccess access;
    if (!hd_access_read(call, &access) || access.form != HD_ACCESS_CONTIGUOUS || access.size != 1 ||
        access.lanes != 8 || LLVMIsConstant(access.mask))
        return;
    LLVMContextRef context = LLVMGetBuilderContext(builder);
    LLVMTypeRef word = LLVMInt16TypeInContext(context);
    LLVMTypeRef type = LLVMFunctionType(word, &word, 1, false);
    hd_ir_position_before(builder, call);
    LLVMValueRef bits = LLVMBuildBitCast(builder, access.mask, access.element, "");
    bits = LLVMBuildZExt(builder, bits, word, "");
    bits = LLVMBuildCall2(builder, type, empty_assembly(type, "=r,0"), &bits, 1, "");
    access.lanes = 16;
    access.mask =
        LLVMBuildBitCast(builder, bits, LLVMVectorType(LLVMInt1TypeInContext(context), 16), "");
    access.value = hd_ir_take_lanes(builder, access.value, NULL, 0, 16);
    LLVMValueRef wide = hd_access_build(builder, &access, access.address);
    if (!access.is_store)
        LLVMReplaceAllUsesWith(call, hd_ir_take_lanes(builder, wide, NULL, 0, 8));
    LLVMInstructionEraseFromParent(call);
}

static void widen_byte_accesses(LLVMBuilderRef builder, LLVMValueRef function)
{
    HD_EACH_BLOCK (block, function) {
        for (LLVMValueRef at = LLVMGetFirstInstruction(block), next; at; at = next) {
            next = LLVMGetNextInstruction(at);
            widen_byte_access(builder, at);
        }
    }
}

void hd_pin_mask_registers(const HdTarget *target, LLVMModuleRef module)
{
    HdArena arena = {0};
    LLVMContextRef context = LLVMGetModuleContext(module);
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(context);
    LLVMTypeRef jump = LLVMFunctionType(LLVMVoidTypeInContext(context), NULL, 0, false);
    HD_EACH_FUNCTION (function, module) {
        if (LLVMIsDeclaration(function) ||
            hd_ir_attribute(function, LLVMAttributeFunctionIndex, "naked") ||
            !hd_target_has(hd_function_target(&arena, target, function), "avx512vl"))
            continue;
        widen_byte_accesses(builder, function);
        /* The jump goes after the allocas, which must stay in the entry block. */
        LLVMValueRef end = LLVMGetBasicBlockTerminator(LLVMGetEntryBasicBlock(function));
        LLVMValueRef first = LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(function));
        for (LLVMValueRef at = first; at != end; at = LLVMGetNextInstruction(at))
            if (LLVMIsAAllocaInst(at))
                first = LLVMGetNextInstruction(at);
        LLVMBasicBlockRef entry = hd_ir_split_before(builder, first);
        LLVMBasicBlockRef never = LLVMAppendBasicBlockInContext(context, function, "never");
        hd_ir_reopen(builder, entry);
        LLVMBuildCallBr(builder, jump, empty_assembly(jump, "!i"), LLVMGetInstructionParent(first),
                        &never, 1, NULL, 0, NULL, 0, "");
        LLVMPositionBuilderAtEnd(builder, never);
        use_mask_registers(builder, context);
        LLVMBuildUnreachable(builder);
    }
    hd_arena_release(&arena);
    LLVMDisposeBuilder(builder);
}

/* Negative unless the mask is a constant with one lane on. */
static int64_t only_lane(const HdAccess *access)
{
    int64_t only = -1;
    for (unsigned lane = 0; LLVMIsAConstantVector(access->mask) && lane < access->lanes; lane++) {
        LLVMValueRef is_on = LLVMGetOperand(access->mask, lane);
        if (LLVMIsNull(is_on) || LLVMIsUndef(is_on))
            continue;
        if (only >= 0 || !LLVMIsAConstantInt(is_on))
            return -1;
        only = lane;
    }
    return only;
}

static void store_only_lane(LLVMBuilderRef builder, LLVMValueRef call)
{
    HdAccess access;
    int64_t lane = hd_access_read(call, &access) ? only_lane(&access) : -1;
    if (lane < 0)
        return;
    LLVMTypeRef int64 = LLVMInt64TypeInContext(LLVMGetBuilderContext(builder));
    hd_ir_position_before(builder, call);
    LLVMValueRef value = LLVMBuildExtractElement(builder, access.value, hd_ir_int(int64, lane), "");
    LLVMValueRef address = hd_access_offset_by(builder, access.address, lane * access.size);
    LLVMSetAlignment(LLVMBuildStore(builder, value, address),
                     HD_MIN(access.alignment, access.size));
    LLVMInstructionEraseFromParent(call);
}

void hd_store_only_lanes(LLVMModuleRef module)
{
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(LLVMGetModuleContext(module));
    HD_EACH_FUNCTION (function, module) {
        LLVMUseRef use = LLVMGetIntrinsicID(function) ? LLVMGetFirstUse(function) : NULL;
        while (use && hd_ir_calls_intrinsic(LLVMGetUser(use), "llvm.masked.store")) {
            LLVMValueRef call = LLVMGetUser(use);
            use = LLVMGetNextUse(use);
            store_only_lane(builder, call);
        }
    }
    LLVMDisposeBuilder(builder);
}

void hd_drop_narrow_streams(LLVMModuleRef module)
{
    LLVMTargetDataRef layout = LLVMGetModuleDataLayout(module);
    unsigned hint = hd_ir_metadata_kind(LLVMGetModuleContext(module), "nontemporal");
    HD_EACH_FUNCTION (function, module)
        HD_EACH_BLOCK (block, function)
            HD_EACH_INSTRUCTION (load, block)
                if (LLVMIsALoadInst(load) && LLVMGetMetadata(load, hint) &&
                    LLVMStoreSizeOfType(layout, LLVMTypeOf(load)) % SMALLEST_REGISTER_BYTES)
                    LLVMSetMetadata(load, hint, NULL);
}

static LLVMValueRef without_bitcasts(LLVMValueRef value)
{
    while (LLVMIsABitCastInst(value))
        value = LLVMGetOperand(value, 0);
    return value;
}

static bool stores_blend_of_load(LLVMValueRef store)
{
    LLVMValueRef blend = LLVMIsASelectInst(without_bitcasts(LLVMGetOperand(store, 0)));
    return blend && hd_ir_lanes(LLVMTypeOf(LLVMGetOperand(blend, 0))) &&
           (LLVMIsALoadInst(without_bitcasts(LLVMGetOperand(blend, 1))) ||
            LLVMIsALoadInst(without_bitcasts(LLVMGetOperand(blend, 2))));
}

void hd_keep_blends(const HdTarget *target, LLVMModuleRef module)
{
    if (!hd_target_has(target, "avx") || hd_target_has(target, "avx512f"))
        return;
    HD_EACH_FUNCTION (function, module)
        HD_EACH_BLOCK (block, function)
            HD_EACH_INSTRUCTION (store, block)
                if (LLVMIsAStoreInst(store) && stores_blend_of_load(store))
                    LLVMSetVolatile(store, true);
}
