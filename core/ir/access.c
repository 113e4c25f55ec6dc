#include "ir/access.h"

#include <llvm-c/Target.h>

#include "ir/edit.h"
#include "ir/gang.h"
#include "ir/metadata.h"

static const char rare[] = "heddle-rare";

typedef struct Intrinsic {
    const char *name;
    HdAccessForm form;
    bool is_store;
} Intrinsic;

static const Intrinsic intrinsics[] = {
    {"llvm.masked.gather", HD_ACCESS_SCATTERED, false},
    {"llvm.masked.scatter", HD_ACCESS_SCATTERED, true},
    {"llvm.masked.load", HD_ACCESS_CONTIGUOUS, false},
    {"llvm.masked.store", HD_ACCESS_CONTIGUOUS, true},
    {"llvm.masked.expandload", HD_ACCESS_PACKED, false},
    {"llvm.masked.compressstore", HD_ACCESS_PACKED, true},
};

static void read_operands(LLVMValueRef call, Intrinsic intrinsic, HdAccess *access)
{
    unsigned address_at = intrinsic.is_store ? 1 : 0;
    *access = (HdAccess){
        .call = call,
        .form = intrinsic.form,
        .is_store = intrinsic.is_store,
        .address = LLVMGetOperand(call, address_at),
        .mask = LLVMGetOperand(call, address_at + 1),
        .value = LLVMGetOperand(call, intrinsic.is_store ? 0 : 2),
    };
    access->lanes = hd_ir_lanes(LLVMTypeOf(access->value));
    access->element = LLVMGetElementType(LLVMTypeOf(access->value));
    access->alignment = hd_ir_argument_alignment(call, address_at);

    LLVMModuleRef module = LLVMGetGlobalParent(LLVMGetCalledValue(call));
    access->size =
        (unsigned)(LLVMSizeOfTypeInBits(LLVMGetModuleDataLayout(module), access->element) / 8);
}

bool hd_access_read_any(LLVMValueRef instruction, HdAccess *access)
{
    if (!LLVMIsAIntrinsicInst(instruction) || LLVMGetNumArgOperands(instruction) != 3)
        return false;
    for (size_t i = 0; i < HD_COUNT(intrinsics); i++) {
        if (hd_ir_calls_intrinsic(instruction, intrinsics[i].name)) {
            read_operands(instruction, intrinsics[i], access);
            return true;
        }
    }
    return false;
}

bool hd_access_read(LLVMValueRef instruction, HdAccess *access)
{
    if (!hd_access_read_any(instruction, access))
        return false;
    LLVMModuleRef module = LLVMGetGlobalParent(LLVMGetCalledValue(instruction));
    uint64_t bits = LLVMSizeOfTypeInBits(LLVMGetModuleDataLayout(module), access->element);
    return access->lanes > 1 && access->lanes <= HD_MAX_LANES &&
           (bits == 8 || bits == 16 || bits == 32 || bits == 64) &&
           LLVMGetPointerAddressSpace(hd_ir_scalar_type(LLVMTypeOf(access->address))) == 0;
}

HdAccesses hd_access_list(HdArena *arena, const HdCfg *cfg)
{
    HdAccesses accesses = {0};
    HdAccess access;
    HD_EACH (i, cfg->blocks)
        HD_EACH_INSTRUCTION (instruction, cfg->blocks.items[i]->ref)
            if (hd_access_read(instruction, &access))
                hd_push(arena, &accesses, access);
    return accesses;
}

bool hd_access_replace_all(HdArena *arena, HdAccesses accesses, LLVMValueRef function)
{
    bool changed = false;
    HD_EACH (i, accesses) {
        if (!accesses.items[i].replacement)
            continue;
        hd_ir_replace(accesses.items[i].call, accesses.items[i].replacement);
        changed = true;
    }
    if (changed)
        hd_ir_erase_dead(arena, function);
    return changed;
}

void hd_access_mark_rare(LLVMValueRef call)
{
    hd_ir_tag_call(call, rare);
}

bool hd_access_is_rare(LLVMValueRef call)
{
    return hd_ir_has_tag(call, rare);
}

LLVMValueRef hd_access_build(LLVMBuilderRef builder, const HdAccess *access, LLVMValueRef address)
{
    if (access->is_store)
        return hd_ir_masked_store(builder, access->value, address, access->mask, access->alignment);
    LLVMValueRef load = hd_ir_masked_load(builder, LLVMTypeOf(access->value), address, access->mask,
                                          access->alignment);
    if (LLVMIsACallInst(load))
        LLVMSetOperand(load, 2, access->value);
    return load;
}

LLVMValueRef hd_access_fill_idle(LLVMBuilderRef builder, const HdAccess *access,
                                 LLVMValueRef loaded)
{
    if (LLVMIsUndef(access->value) || hd_ir_is_all_ones(access->mask))
        return loaded;
    return LLVMBuildSelect(builder, access->mask, loaded, access->value, "");
}

static const char spare_mark[] = "heddle.spare";

LLVMValueRef hd_access_unless_idle(LLVMBuilderRef builder, const HdAccess *access,
                                   LLVMValueRef pointer)
{
    if (hd_ir_is_all_ones(access->mask) || hd_gang_op(access->mask) == HD_GANG_FOREACH_MASK)
        return pointer;
    LLVMValueRef spare = hd_access_new_local(builder, access->element, access->alignment);
    hd_ir_attach(spare, spare_mark, NULL, 0);
    return LLVMBuildSelect(builder, hd_gang_any(builder, access->mask), pointer, spare, "");
}

bool hd_access_is_spare(LLVMValueRef value)
{
    return LLVMIsAAllocaInst(value) && hd_ir_metadata(value, spare_mark);
}

LLVMValueRef hd_access_crosses_page(LLVMBuilderRef builder, LLVMValueRef pointer, unsigned size)
{
    enum { SMALLEST_PAGE = 4096 };
    LLVMTypeRef type = hd_ir_type_like(LLVMInt64TypeInContext(LLVMGetBuilderContext(builder)),
                                       LLVMTypeOf(pointer));
    LLVMValueRef number = LLVMBuildPtrToInt(builder, pointer, type, "");
    LLVMValueRef in_page = LLVMBuildAnd(builder, number, hd_ir_int(type, SMALLEST_PAGE - 1), "");
    return LLVMBuildICmp(builder, LLVMIntUGT, in_page, hd_ir_int(type, SMALLEST_PAGE - size), "");
}

LLVMValueRef hd_access_new_local(LLVMBuilderRef builder, LLVMTypeRef type, unsigned alignment)
{
    LLVMValueRef function = LLVMGetBasicBlockParent(LLVMGetInsertBlock(builder));
    LLVMBuilderRef at_entry = LLVMCreateBuilderInContext(LLVMGetBuilderContext(builder));
    LLVMPositionBuilderBefore(at_entry, LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(function)));
    LLVMValueRef local = LLVMBuildAlloca(at_entry, type, "");
    LLVMDisposeBuilder(at_entry);
    LLVMSetAlignment(local, alignment);
    return local;
}

LLVMValueRef hd_access_offset(LLVMBuilderRef builder, LLVMValueRef pointer, LLVMValueRef bytes)
{
    LLVMTypeRef byte = LLVMInt8TypeInContext(LLVMGetBuilderContext(builder));
    if (LLVMIsNull(bytes) && !hd_ir_lanes(LLVMTypeOf(bytes)))
        return pointer;
    return LLVMBuildGEP2(builder, byte, pointer, &bytes, 1, "");
}

LLVMValueRef hd_access_offset_by(LLVMBuilderRef builder, LLVMValueRef pointer, uint64_t bytes)
{
    LLVMTypeRef int64 = LLVMInt64TypeInContext(LLVMGetBuilderContext(builder));
    return hd_access_offset(builder, pointer, LLVMConstInt(int64, bytes, false));
}
