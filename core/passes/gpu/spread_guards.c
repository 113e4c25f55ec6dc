/* Rewrites the steps of serial code that warp 0 runs alone: the other warps branch round them, and
 * are handed their results. */
#include <assert.h>

#include "ir/edit.h"
#include "passes/gpu/spread_serial.h"

static void redirect_uses(HdOperandUses uses, LLVMValueRef value)
{
    HD_EACH (i, uses)
        LLVMSetOperand(uses.items[i].user, uses.items[i].operand, value);
}

static void guard_instruction(HdSerial *serial, const HdSerialStep *step)
{
    HdSpread *spread = serial->spread;
    LLVMBuilderRef builder = spread->run->builder;
    LLVMValueRef instruction = step->at;
    LLVMValueRef next = LLVMGetNextInstruction(instruction);
    HdOperandUses uses = hd_operand_uses(serial->arena, instruction);
    HdIfElse sides = hd_ir_if_else(builder, instruction, spread->is_first);
    hd_pass_position(spread->run, sides.then_end);
    LLVMInstructionRemoveFromParent(instruction);
    LLVMInsertIntoBuilder(builder, instruction);
    if (!uses.count)
        return;
    LLVMValueRef result =
        hd_ir_join(builder, sides, instruction, LLVMConstNull(LLVMTypeOf(instruction)));
    if (step->slots)
        hd_grid_broadcast(spread, (HdValues){.items = &result, .count = 1}, next);
    redirect_uses(uses, result);
}

/* Every exit goes by way of one block, which the other warps skip to. */
static void guard_loop(HdSerial *serial, const HdSerialStep *step)
{
    HdSpread *spread = serial->spread;
    LLVMBuilderRef builder = spread->run->builder;
    LLVMTypeRef int32 = LLVMTypeOf(spread->warp);
    HdSerialExits exits = hd_serial_exits(serial, step);
    assert(exits.count); /* something spread follows it */
    HD_EACH (i, exits)
        exits.items[i].to =
            hd_ir_split_edge(serial->arena, builder, exits.items[i].from->ref, exits.items[i].to);
    HdValues results = hd_serial_results(serial, step);
    HdOperandUses *uses = hd_new_array(serial->arena, HdOperandUses, results.count);
    HD_EACH (i, results)
        uses[i] = hd_serial_uses_outside(serial, step, results.items[i]);

    LLVMBasicBlockRef before = LLVMGetInstructionParent(step->at);
    hd_ir_reopen(builder, before);
    LLVMBasicBlockRef join = hd_ir_next_block(builder, "serial.done");
    LLVMBuildCondBr(builder, spread->is_first, step->loop->header->ref, join);
    LLVMPositionBuilderAtEnd(builder, join);
    HdValues phis = {0};
    for (size_t i = 0; i <= results.count; i++) { /* the last says which exit was taken */
        LLVMTypeRef type = i < results.count ? LLVMTypeOf(results.items[i]) : int32;
        hd_push(serial->arena, &phis, LLVMBuildPhi(builder, type, ""));
        hd_ir_add_incoming(phis.items[i], LLVMConstNull(type), before);
    }
    LLVMValueRef choice =
        LLVMBuildSwitch(builder, hd_ir_int(int32, 0), exits.items[0].to, (unsigned)exits.count);
    HD_EACH (e, exits) {
        LLVMBasicBlockRef edge = hd_ir_next_block(builder, "serial.exit");
        hd_ir_redirect(exits.items[e].from->ref, exits.items[e].to, edge);
        LLVMPositionBuilderAtEnd(builder, edge);
        LLVMBuildBr(builder, join);
        HD_EACH (i, results) {
            LLVMValueRef value = results.items[i];
            if (!hd_block_dominates(hd_cfg_block_of(serial->cfg, value), exits.items[e].from))
                value = LLVMConstNull(LLVMTypeOf(value));
            hd_ir_add_incoming(phis.items[i], value, edge);
        }
        hd_ir_add_incoming(phis.items[results.count], hd_ir_int(int32, (int64_t)e), edge);
        if (e)
            LLVMAddCase(choice, hd_ir_int(int32, (int64_t)e), exits.items[e].to);
    }
    if (!step->slots)
        return;
    hd_grid_broadcast(spread, phis, choice);
    LLVMSetOperand(choice, 0, phis.items[results.count]);
    HD_EACH (i, results)
        redirect_uses(uses[i], phis.items[i]);
}

static void guard_tail(HdSerial *serial, const HdSerialStep *step)
{
    HdSpread *spread = serial->spread;
    LLVMBuilderRef builder = spread->run->builder;
    LLVMBasicBlockRef tail = LLVMGetSuccessor(step->at, 0);
    hd_ir_reopen(builder, LLVMGetInstructionParent(step->at));
    LLVMBasicBlockRef leave = hd_ir_next_block(builder, "leave");
    LLVMBuildCondBr(builder, spread->is_first, tail, leave);
    LLVMPositionBuilderAtEnd(builder, leave);
    LLVMTypeRef result = LLVMGetReturnType(LLVMGlobalGetValueType(spread->function));
    if (LLVMGetTypeKind(result) == LLVMVoidTypeKind)
        LLVMBuildRetVoid(builder);
    else
        LLVMBuildRet(builder, LLVMConstNull(result));
}

void hd_serial_finish(HdSerial *serial)
{
    HD_EACH (i, serial->steps) {
        const HdSerialStep *step = serial->steps.items[i];
        if (step->kind == HD_SERIAL_TAIL)
            guard_tail(serial, step);
        else if (step->kind == HD_SERIAL_FIRST_WARP && step->loop)
            guard_loop(serial, step);
        else if (step->kind == HD_SERIAL_FIRST_WARP)
            guard_instruction(serial, step);
    }
    HdValues locals = serial->spread->memory->locals;
    HD_EACH (i, locals)
        if (hd_serial_is_shared(serial, locals.items[i]))
            hd_grid_share(serial->spread, locals.items[i]);
}
