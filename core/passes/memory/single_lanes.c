/* Where at most one lane is on, as in a foreach_active, turns each access into a scalar one.
 *
 * Run it once masks are simplified, and before `memory` and instcombine. */
#include "ir/access.h"
#include "ir/edit.h"
#include "ir/gep.h"
#include "passes/pass.h"
#include "passes/remarks/remarks.h"

enum { DEEPEST = 8 };

/* The k of `programIndex == k`, which need not be a lane; NULL for any other mask. */
static LLVMValueRef named_lane(LLVMValueRef mask)
{
    if (!LLVMIsAICmpInst(mask) || LLVMGetICmpPredicate(mask) != LLVMIntEQ)
        return NULL;
    for (unsigned side = 0; side < 2; side++) {
        LLVMValueRef lane = hd_ir_splat_source(LLVMGetOperand(mask, side));
        LLVMValueRef other = LLVMGetOperand(mask, !side);
        if (lane && LLVMTypeOf(lane) == LLVMInt32TypeInContext(LLVMGetValueContext(mask)) &&
            other == hd_ir_ramp(LLVMTypeOf(other), 1))
            return lane;
    }
    return NULL;
}

/* The same, under further conditions. */
static LLVMValueRef only_lane(LLVMValueRef mask)
{
    for (int depth = 0; depth < DEEPEST && LLVMIsASelectInst(mask); depth++) {
        if (!LLVMIsNull(LLVMGetOperand(mask, 2)))
            return NULL;
        LLVMValueRef lane = named_lane(LLVMGetOperand(mask, 1));
        if (lane)
            return lane;
        mask = LLVMGetOperand(mask, 0);
    }
    return named_lane(mask);
}

static LLVMValueRef element_of(LLVMBuilderRef builder, LLVMValueRef value, LLVMValueRef lane)
{
    if (!hd_ir_lanes(LLVMTypeOf(value)))
        return value;
    LLVMValueRef scalar = hd_ir_splat_source(value);
    return scalar ? scalar : LLVMBuildExtractElement(builder, value, lane, "");
}

/* Works out one lane's address, so that the vector of them is not needed. */
static LLVMValueRef address_of(HdPassRun *run, LLVMValueRef address, LLVMValueRef lane, int depth)
{
    LLVMBuilderRef builder = run->builder;
    if (!LLVMIsAGetElementPtrInst(address) || !hd_ir_lanes(LLVMTypeOf(address)) || depth > DEEPEST)
        return element_of(builder, address, lane);
    LLVMValueRef base = address_of(run, LLVMGetOperand(address, 0), lane, depth + 1);
    HdValues indices = {0};
    for (int i = 1; i < LLVMGetNumOperands(address); i++) {
        LLVMValueRef index = LLVMGetOperand(address, i);
        int64_t number;
        LLVMTypeRef type = hd_ir_scalar_type(LLVMTypeOf(index));
        if (hd_ir_read_int(index, &number))
            index = hd_ir_int(type, number); /* a field's number must stay a constant */
        else if (LLVMIsASExtInst(index) || LLVMIsAZExtInst(index))
            index = LLVMBuildCast(builder, LLVMGetInstructionOpcode(index),
                                  element_of(builder, LLVMGetOperand(index, 0), lane), type, "");
        hd_push(run->arena, &indices, element_of(builder, index, lane));
    }
    return LLVMBuildGEP2(builder, LLVMGetGEPSourceElementType(address), base, indices.items,
                         (unsigned)indices.count, "");
}

/* The `+` of `a[i] += x` becomes scalar too. */
static LLVMValueRef value_of(LLVMBuilderRef builder, LLVMValueRef value, LLVMValueRef lane)
{
    if (!LLVMIsABinaryOperator(value) || LLVMGetNextUse(LLVMGetFirstUse(value)) ||
        hd_ir_is_division(LLVMGetInstructionOpcode(value)) ||
        !hd_ir_splat_source(LLVMGetOperand(value, 0)))
        return element_of(builder, value, lane);
    return LLVMBuildBinOp(builder, LLVMGetInstructionOpcode(value),
                          hd_ir_splat_source(LLVMGetOperand(value, 0)),
                          element_of(builder, LLVMGetOperand(value, 1), lane), "");
}

/* One that `select-private` or SROA may yet keep in registers. */
static bool is_varying_local(LLVMValueRef address)
{
    LLVMValueRef local = LLVMIsAAllocaInst(hd_ir_gep_base(address));
    if (!local)
        return false;
    LLVMTypeRef type = LLVMGetAllocatedType(local);
    while (hd_ir_is_aggregate(type) && hd_ir_part_count(type))
        type = hd_ir_part_type(type, 0);
    return hd_ir_lanes(type) != 0;
}

static LLVMValueRef access_one_lane(HdPassRun *run, const HdAccess *access, LLVMValueRef lane)
{
    LLVMBuilderRef builder = run->builder;
    hd_remark(run, access->call, HD_AS_SCALAR, "only one lane is on");
    LLVMValueRef pointer =
        access->form == HD_ACCESS_SCATTERED
            ? address_of(run, access->address, lane, 0)
            : LLVMBuildGEP2(builder, access->element, access->address, &lane, 1, "");
    HdAccess element = *access;
    element.alignment = HD_MIN(access->alignment, access->size);
    pointer = hd_access_unless_idle(builder, &element, pointer);
    LLVMValueRef scalar =
        access->is_store ? LLVMBuildStore(builder, value_of(builder, access->value, lane), pointer)
                         : LLVMBuildLoad2(builder, access->element, pointer, "");
    LLVMSetAlignment(scalar, element.alignment);
    return access->is_store
               ? scalar
               : hd_access_fill_idle(builder, access, hd_ir_splat(builder, scalar, access->lanes));
}

static bool access_single_lanes(HdPassRun *run, LLVMValueRef function)
{
    bool changed = false;
    HD_EACH_BLOCK (block, function) {
        for (LLVMValueRef at = LLVMGetFirstInstruction(block), next; at; at = next) {
            next = LLVMGetNextInstruction(at);
            HdAccess access;
            LLVMValueRef lane = hd_access_read(at, &access) ? only_lane(access.mask) : NULL;
            if (!lane || access.form == HD_ACCESS_PACKED || is_varying_local(access.address))
                continue;
            hd_pass_position(run, at);
            LLVMValueRef replacement = access_one_lane(run, &access, lane);
            if (!access.is_store)
                LLVMReplaceAllUsesWith(at, replacement);
            LLVMInstructionEraseFromParent(at);
            changed = true;
        }
    }
    return changed;
}

/* Gives LLVM the bits of such a mask, from which it can tell that the lane is on. */
static bool spell_out_bits(HdPassRun *run, LLVMValueRef function)
{
    LLVMBuilderRef builder = run->builder;
    bool changed = false;
    HD_EACH_BLOCK (block, function) {
        HD_EACH_INSTRUCTION (bits, block) {
            LLVMTypeRef type = LLVMTypeOf(bits);
            if (!LLVMIsABitCastInst(bits) || LLVMGetTypeKind(type) != LLVMIntegerTypeKind)
                continue;
            LLVMValueRef lane = named_lane(LLVMGetOperand(bits, 0));
            if (!lane)
                continue;
            hd_pass_position(run, bits);
            LLVMValueRef width = hd_ir_int(LLVMTypeOf(lane), LLVMGetIntTypeWidth(type));
            LLVMValueRef bit = LLVMBuildShl(builder, hd_ir_int(type, 1),
                                            LLVMBuildIntCast2(builder, lane, type, false, ""), "");
            LLVMValueRef is_lane = LLVMBuildICmp(builder, LLVMIntULT, lane, width, "");
            LLVMReplaceAllUsesWith(bits,
                                   LLVMBuildSelect(builder, is_lane, bit, LLVMConstNull(type), ""));
            changed = true;
        }
    }
    return changed;
}

static bool single_lanes(HdPassRun *run, LLVMValueRef function)
{
    bool changed = access_single_lanes(run, function);
    changed |= spell_out_bits(run, function);
    if (changed)
        hd_ir_erase_dead(run->arena, function);
    return changed;
}

const HdPass hd_pass_single_lanes = {
    .name = "single-lanes",
    .summary = "turns an access under a mask of one lane into a scalar access",
    .run_function = single_lanes,
};
