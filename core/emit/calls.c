/* Calls and launches. */
#include <string.h>

#include "emit/emitter.h"
#include "emit/primitives.h"
#include "spmd/tasks.h"

enum { PRIMITIVE_COST = 2, LARGEST_COUNTED_COST = 1000 };

static HdOperand *emit_arguments(HdEmitter *emitter, const HdExpr *call)
{
    HdOperand *arguments = hd_new_array(emitter->unit->module.arena, HdOperand, call->list.count);
    HD_EACH (i, call->list)
        arguments[i] = hd_emit_operand(emitter, call->list.items[i], i + 1 == call->list.count);
    hd_spmd_locate(&emitter->spmd, call->loc);
    return arguments;
}

static HdOperand call_primitive(HdEmitter *emitter, const HdFunction *function,
                                const HdOperand *arguments)
{
    HdSpmd *spmd = &emitter->spmd;
    const HdPrimitive *primitive = hd_primitive_find(function->primitive);
    HdPrimitiveCall call = {
        .builder = spmd->builder,
        .function = function,
        .math = &emitter->unit->options->math,
        .arguments = hd_new_array(spmd->module->arena, LLVMValueRef, function->type->count),
        .result = hd_spmd_value_type(spmd->module, function->type->element),
        .mask = primitive->is_masked ? spmd->mask : NULL,
    };
    for (size_t i = 0; i < function->type->count; i++)
        call.arguments[i] = arguments[i].scalar;
    hd_spmd_spend(spmd, PRIMITIVE_COST);
    if (primitive->is_masked && strcmp(primitive->name, "rarely") != 0)
        hd_spmd_observe_gang(spmd);
    if (!primitive->is_speculable)
        hd_spmd_need_lanes(spmd);
    return (HdOperand){.scalar = primitive->build(&call)};
}

static HdOperand call_directly(HdEmitter *emitter, const HdExpr *call, const HdFunction *function)
{
    HdSpmd *spmd = &emitter->spmd;
    HdOperand *arguments = emit_arguments(emitter, call);
    if (function->primitive)
        return call_primitive(emitter, function, arguments);

    HdCallee *callee = hd_emit_callee(emitter->unit, function, call->loc);
    hd_emit_body(emitter->unit, callee);
    if (!callee->is_finished || callee->work.needs || !callee->abi.has_mask ||
        function->is_noinline)
        hd_spmd_need_lanes(spmd);
    hd_spmd_observe_if_unmasked(spmd);
    if (!callee->is_finished || callee->work.observations || !callee->abi.has_mask)
        hd_spmd_observe_gang(spmd);
    hd_spmd_spend(spmd, HD_MIN(callee->work.cost, (uint64_t)LARGEST_COUNTED_COST));
    return hd_spmd_call(spmd, &callee->abi, callee->llvm, arguments);
}

HdOperand hd_emit_call(HdEmitter *emitter, const HdExpr *call)
{
    HdSpmd *spmd = &emitter->spmd;
    const HdExpr *target = call->operands[0];
    if (target->kind == HD_EXPR_FUNCTION)
        return call_directly(emitter, call, target->function);

    LLVMValueRef pointer = hd_emit_scalar(emitter, target);
    HdOperand *arguments = emit_arguments(emitter, call);
    HdAbi abi = hd_abi_of(spmd->module, target->type->element, false);
    hd_spmd_need_lanes(spmd);
    hd_spmd_observe_gang(spmd);
    if (target->type->rate == HD_VARYING)
        return hd_spmd_call_varying(spmd, &abi, pointer, arguments, call->type);
    return hd_spmd_call(spmd, &abi, pointer, arguments);
}

void hd_emit_launch(HdEmitter *emitter, const HdExpr *launch)
{
    const HdExpr *call = launch->operands[0];
    LLVMValueRef counts[3];
    for (size_t i = 0; i < HD_COUNT(counts); i++)
        counts[i] = hd_emit_scalar(emitter, launch->list.items[i]);
    LLVMValueRef task = hd_emit_scalar(emitter, call->operands[0]);
    HdOperand *arguments = emit_arguments(emitter, call);
    HdAbi abi = hd_abi_of(emitter->spmd.module, call->operands[0]->type->element, false);
    hd_spmd_launch(&emitter->spmd, &abi, task, arguments, counts);
}
