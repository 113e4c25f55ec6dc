/* Builds the grid operations of an export, and lays out its workspace. */
#include <inttypes.h>
#include <stdio.h>

#include "ir/access.h"
#include "ir/edit.h"
#include "ir/gang.h"
#include "ir/globals.h"
#include "passes/gpu/spread.h"

enum { SLOT_ALIGNMENT = 8 };

HdOperandUses hd_operand_uses(HdArena *arena, LLVMValueRef value)
{
    HdOperandUses uses = {0};
    HD_EACH_USE (use, value)
        hd_push(arena, &uses, (HdOperandUse){LLVMGetUser(use), hd_ir_operand_number(use)});
    return uses;
}

void hd_grid_begin(HdSpread *spread)
{
    HdPassRun *run = spread->run;
    LLVMTypeRef int32 = LLVMInt32TypeInContext(run->context);
    hd_pass_position(run, LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(spread->function)));
    spread->warp = hd_gang_call(run->builder, HD_GANG_GRID_WARP, int32, NULL, 0);
    spread->warps = hd_gang_call(run->builder, HD_GANG_GRID_WARPS, int32, NULL, 0);
    spread->is_first = LLVMBuildIsNull(run->builder, spread->warp, "");
    spread->workspace = hd_gang_call(run->builder, HD_GANG_GRID_WORKSPACE,
                                     LLVMPointerTypeInContext(run->context, 0), NULL, 0);
    spread->per_warp = hd_access_offset_by(spread->run->builder, spread->workspace,
                                           1); /* hd_grid_finish knows where */
}

static void set_number(LLVMValueRef function, const char *key, uint64_t value)
{
    char text[24];
    (void)snprintf(text, sizeof text, "%" PRIu64, value);
    hd_ir_set_string_attribute(function, key, text);
}

void hd_grid_finish(HdSpread *spread)
{
    HdPassRun *run = spread->run;
    uint64_t scratch = hd_round_up(spread->workspace_size, HD_GRID_SCRATCH_ALIGNMENT);
    LLVMSetOperand(spread->per_warp, 1,
                   hd_ir_int(LLVMInt64TypeInContext(run->context), (int64_t)scratch));
    hd_ir_set_string_attribute(spread->function, HD_GRID_KEY,
                               spread->has_barrier ? "cooperative" : "spread");
    if (!spread->has_barrier && !scratch)
        return;
    set_number(spread->function, HD_WORKSPACE_KEY,
               hd_gang_scratch_offset(spread->function) + scratch);
    if (spread->per_warp_size)
        set_number(spread->function, HD_WARP_WORKSPACE_KEY, spread->per_warp_size);
}

void hd_grid_barrier(HdSpread *spread)
{
    hd_gang_call(spread->run->builder, HD_GANG_GRID_BARRIER,
                 LLVMVoidTypeInContext(spread->run->context), NULL, 0);
    spread->has_barrier = true;
}

/* A truth value takes a byte, so that lanes do not share one. */
static LLVMTypeRef stored_type(LLVMTypeRef type)
{
    return hd_range_bits(type) == 1
               ? hd_ir_type_like(LLVMInt8TypeInContext(LLVMGetTypeContext(type)), type)
               : type;
}

uint64_t hd_grid_size(const HdSpread *spread, LLVMTypeRef type)
{
    if (!hd_ir_is_aggregate(type))
        return hd_round_up(LLVMStoreSizeOfType(spread->run->layout, stored_type(type)),
                           SLOT_ALIGNMENT);
    uint64_t size = 0;
    for (unsigned i = 0; i < hd_ir_part_count(type); i++)
        size += hd_grid_size(spread, hd_ir_part_type(type, i));
    return size;
}

void hd_grid_store(HdSpread *spread, LLVMValueRef value, LLVMValueRef address)
{
    LLVMBuilderRef builder = spread->run->builder;
    LLVMTypeRef type = LLVMTypeOf(value);
    if (!hd_ir_is_aggregate(type)) {
        value = LLVMBuildZExtOrBitCast(builder, value, stored_type(type), "");
        LLVMSetAlignment(LLVMBuildStore(builder, value, address), SLOT_ALIGNMENT);
        return;
    }
    for (unsigned i = 0; i < hd_ir_part_count(type); i++) {
        hd_grid_store(spread, LLVMBuildExtractValue(builder, value, i, ""), address);
        address = hd_access_offset_by(spread->run->builder, address,
                                      hd_grid_size(spread, hd_ir_part_type(type, i)));
    }
}

LLVMValueRef hd_grid_load(HdSpread *spread, LLVMTypeRef type, LLVMValueRef address)
{
    LLVMBuilderRef builder = spread->run->builder;
    if (!hd_ir_is_aggregate(type)) {
        LLVMValueRef load = LLVMBuildLoad2(builder, stored_type(type), address, "");
        LLVMSetAlignment(load, SLOT_ALIGNMENT);
        return LLVMBuildTruncOrBitCast(builder, load, type, "");
    }
    LLVMValueRef value = LLVMGetPoison(type);
    for (unsigned i = 0; i < hd_ir_part_count(type); i++) {
        LLVMValueRef member = hd_grid_load(spread, hd_ir_part_type(type, i), address);
        value = LLVMBuildInsertValue(builder, value, member, i, "");
        address = hd_access_offset_by(spread->run->builder, address,
                                      hd_grid_size(spread, hd_ir_part_type(type, i)));
    }
    return value;
}

static LLVMValueRef reserve(HdSpread *spread, uint64_t size, uint64_t alignment)
{
    uint64_t offset = hd_round_up(spread->workspace_size, alignment);
    spread->workspace_size = offset + size;
    return hd_access_offset_by(spread->run->builder, spread->workspace, offset);
}

void hd_grid_broadcast(HdSpread *spread, HdValues values, LLVMValueRef before)
{
    HdPassRun *run = spread->run;
    LLVMValueRef *slots = hd_new_array(run->arena, LLVMValueRef, values.count);
    hd_pass_position(run, before);
    HD_EACH (i, values)
        slots[i] =
            reserve(spread, hd_grid_size(spread, LLVMTypeOf(values.items[i])), SLOT_ALIGNMENT);
    hd_pass_position(run, hd_ir_if_else(run->builder, before, spread->is_first).then_end);
    HD_EACH (i, values)
        hd_grid_store(spread, values.items[i], slots[i]);
    hd_pass_position(run, before);
    hd_grid_barrier(spread);
    HD_EACH (i, values)
        values.items[i] = hd_grid_load(spread, LLVMTypeOf(values.items[i]), slots[i]);
}

void hd_grid_share(HdSpread *spread, LLVMValueRef local)
{
    HdPassRun *run = spread->run;
    HdOperandUses uses = hd_operand_uses(run->arena, local);
    uint64_t size = hd_local_size(run->layout, local);
    hd_ir_position_after(run->builder, spread->per_warp);
    LLVMValueRef shared = reserve(spread, size, HD_GRID_SCRATCH_ALIGNMENT);
    HD_EACH (i, uses) {
        LLVMValueRef user = uses.items[i].user;
        if (hd_ir_calls_intrinsic(user, "llvm.lifetime.start") ||
            hd_ir_calls_intrinsic(user, "llvm.lifetime.end"))
            LLVMInstructionEraseFromParent(user);
        else
            LLVMSetOperand(user, uses.items[i].operand, shared);
    }
}
