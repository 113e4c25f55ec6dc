#include "spmd/calls.h"

#include "spmd/foreach.h"
#include "spmd/tasks.h"

static HdPlace private_at(HdSpmd *spmd, const HdType *type, LLVMValueRef address)
{
    return (HdPlace){type, address, HD_REACH_PRIVATE, spmd->depth, .is_temporary = true};
}

/* Room for a struct that is also read or written as its pieces, which may be larger. */
static HdPlace room_for_pieces(HdSpmd *spmd, const HdPassing *passing)
{
    LLVMValueRef slot = hd_spmd_slot(spmd, LLVMArrayType2(spmd->module->int64, 2));
    LLVMSetAlignment(slot, 16);
    return private_at(spmd, passing->type, slot);
}

static LLVMValueRef piece_address(HdSpmd *spmd, const HdPassing *passing, HdPlace room,
                                  unsigned piece)
{
    return LLVMBuildStructGEP2(spmd->builder, passing->pieces, room.address, piece, "");
}

static HdOperand receive(HdSpmd *spmd, const HdPassing *passing)
{
    if (passing->kind == HD_PASS_REGISTERS) {
        HdPlace room = room_for_pieces(spmd, passing);
        for (unsigned i = 0; i < LLVMCountStructElementTypes(passing->pieces); i++)
            LLVMBuildStore(spmd->builder, LLVMGetParam(spmd->function, passing->first + i),
                           piece_address(spmd, passing, room, i));
        return (HdOperand){.object = room};
    }
    LLVMValueRef parameter = LLVMGetParam(spmd->function, passing->first);
    if (passing->kind == HD_PASS_SCALAR)
        return (HdOperand){.scalar = parameter};
    return (HdOperand){.object = private_at(spmd, passing->type, parameter)};
}

HdFrame hd_spmd_enter_function(HdSpmd *spmd, HdAbi abi)
{
    HdFrame frame = {abi, .arguments = hd_new_array(spmd->module->arena, HdOperand, abi.count)};
    if (abi.has_mask)
        spmd->mask = spmd->function_mask = LLVMGetLastParam(spmd->function);
    for (size_t i = 0; i < abi.count; i++)
        frame.arguments[i] = receive(spmd, &abi.parameters[i]);

    const HdType *type = abi.result.type;
    if (type->kind == HD_TYPE_VOID)
        return frame;
    if (abi.result.kind == HD_PASS_SCALAR) {
        frame.result = hd_spmd_temporary(spmd, type);
        /* Not poison: a function may run off its end, and its caller go on to use the result. */
        hd_spmd_forget(spmd, frame.result, LLVMGetUndef);
    } else if (abi.result.kind == HD_PASS_REGISTERS) {
        frame.result = room_for_pieces(spmd, &abi.result);
    } else {
        frame.result = private_at(spmd, type, LLVMGetFirstParam(spmd->function));
    }
    return frame;
}

void hd_spmd_return(HdSpmd *spmd, const HdFrame *frame, HdOperand value)
{
    if (frame->result.address) {
        LLVMValueRef mask = spmd->mask;
        HdPlace result = frame->result;
        spmd->mask = hd_spmd_jumping_lanes(spmd, &spmd->outermost);
        if (spmd->mask != spmd->function_mask)
            result.depth = HD_ALWAYS_MASKED; /* other lanes may have left their results there */
        hd_spmd_write(spmd, result, value);
        spmd->mask = mask;
    }
    hd_spmd_jump(spmd, HD_REGION_FUNCTION);
}

void hd_spmd_leave_function(HdSpmd *spmd, const HdFrame *frame)
{
    hd_spmd_leave(spmd, spmd->function_mask);
    if (!spmd->mask)
        return;
    if (spmd->task_group)
        hd_spmd_sync(spmd);
    const HdPassing *passing = &frame->abi.result;
    if (passing->pieces)
        LLVMBuildRet(spmd->builder,
                     LLVMBuildLoad2(spmd->builder, passing->pieces, frame->result.address, ""));
    else if (passing->kind == HD_PASS_SCALAR && frame->result.address)
        LLVMBuildRet(spmd->builder, hd_spmd_load(spmd, frame->result));
    else
        LLVMBuildRetVoid(spmd->builder);
}

static void send(HdSpmd *spmd, const HdPassing *passing, HdOperand value, LLVMValueRef *arguments)
{
    if (passing->kind == HD_PASS_SCALAR) {
        arguments[0] = value.scalar;
    } else if (passing->kind == HD_PASS_REGISTERS) {
        HdPlace room = room_for_pieces(spmd, passing);
        hd_spmd_write(spmd, room, value);
        for (unsigned i = 0; i < LLVMCountStructElementTypes(passing->pieces); i++)
            arguments[i] =
                LLVMBuildLoad2(spmd->builder, LLVMStructGetTypeAtIndex(passing->pieces, i),
                               piece_address(spmd, passing, room, i), "");
    } else {
        bool can_give = value.object.is_temporary &&
                        !hd_ir_lanes(LLVMTypeOf(value.object.address)) &&
                        value.object.type->rate == passing->type->rate;
        arguments[0] =
            (can_give ? value.object : hd_spmd_spill(spmd, passing->type, value)).address;
    }
}

HdOperand hd_spmd_call(HdSpmd *spmd, const HdAbi *abi, LLVMValueRef callee,
                       const HdOperand *arguments)
{
    unsigned count = LLVMCountParamTypes(abi->type);
    LLVMValueRef *values = hd_new_array(spmd->module->arena, LLVMValueRef, count);
    HdOperand result = {0};
    if (abi->result.kind == HD_PASS_REGISTERS) {
        result.object = room_for_pieces(spmd, &abi->result);
    } else if (abi->result.kind != HD_PASS_SCALAR) {
        result.object = hd_spmd_temporary(spmd, abi->result.type);
        values[0] = result.object.address;
    }
    for (size_t i = 0; i < abi->count; i++)
        send(spmd, &abi->parameters[i], arguments[i], &values[abi->parameters[i].first]);
    if (abi->has_mask)
        values[count - 1] = spmd->mask;

    LLVMValueRef call = LLVMBuildCall2(spmd->builder, abi->type, callee, values, count, "");
    hd_abi_mark(spmd->module, abi, call);
    if (LLVMIsAFunction(callee))
        LLVMSetInstructionCallConv(call, LLVMGetFunctionCallConv(callee));
    if (abi->result.kind == HD_PASS_REGISTERS)
        LLVMBuildStore(spmd->builder, call, result.object.address);
    else if (abi->result.kind == HD_PASS_SCALAR && abi->result.type->kind != HD_TYPE_VOID)
        result.scalar = call;
    return result;
}

HdOperand hd_spmd_call_varying(HdSpmd *spmd, const HdAbi *abi, LLVMValueRef callees,
                               HdOperand *arguments, const HdType *type)
{
    /* Each callee may change its copy of an aggregate. */
    for (size_t i = 0; i < abi->count; i++)
        arguments[i].object.is_temporary = false;
    HdPlace merged = {0};
    if (type->kind != HD_TYPE_VOID) {
        merged = hd_spmd_temporary(spmd, type);
        hd_spmd_forget(spmd, merged, LLVMGetPoison);
    }

    HdLaneGroups groups;
    LLVMValueRef callee = hd_spmd_begin_groups(spmd, &groups, callees);
    HdOperand result = hd_spmd_call(spmd, abi, callee, arguments);
    if (merged.address)
        hd_spmd_write(spmd, merged, result);
    hd_spmd_end_groups(spmd, &groups);
    return merged.address ? hd_spmd_read(spmd, merged) : result;
}
