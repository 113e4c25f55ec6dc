/* Expressions. A scalar is a value in a register, and an aggregate is a place in memory. */
#include <assert.h>

#include "emit/emitter.h"
#include "spmd/soa.h"
#include "spmd/tasks.h"

static HdOperand scalar(LLVMValueRef value)
{
    return (HdOperand){.scalar = value};
}

LLVMValueRef hd_emit_scalar(HdEmitter *emitter, const HdExpr *expr)
{
    return hd_emit_value(emitter, expr).scalar;
}

HdOperand hd_emit_operand(HdEmitter *emitter, const HdExpr *expr, bool is_last)
{
    HdOperand value = hd_emit_value(emitter, expr);
    if (!is_last && value.object.address && !value.object.is_temporary)
        value.object = hd_spmd_spill(&emitter->spmd, expr->type, value);
    return value;
}

static LLVMValueRef emit_index(HdEmitter *emitter, const HdExpr *expr)
{
    return hd_emit_index(&emitter->spmd, hd_emit_scalar(emitter, expr), expr->type);
}

static bool has_place(const HdExpr *expr)
{
    return expr->kind >= HD_EXPR_VARIABLE && expr->kind <= HD_EXPR_INDEX;
}

static HdPlace emit_place(HdEmitter *emitter, const HdExpr *expr);

static LLVMValueRef emit_count(HdEmitter *emitter, const HdExpr *offset)
{
    LLVMValueRef count = emit_index(emitter, offset->operands[1]);
    return offset->op == HD_OP_SUBTRACT ? LLVMBuildNeg(emitter->spmd.builder, count, "") : count;
}

/* Follows offsets and addresses without making the pointers, which would hide the index. */
static HdPlace emit_soa_pointee(HdEmitter *emitter, const HdExpr *pointer)
{
    HdSpmd *spmd = &emitter->spmd;
    const HdExpr *base = pointer->operands[0];
    const HdType *block = pointer->type->element;
    if (pointer->kind == HD_EXPR_OFFSET) {
        HdPlace element = emit_soa_pointee(emitter, base);
        return hd_soa_advance(spmd, element, emit_count(emitter, pointer));
    }
    if (pointer->kind != HD_EXPR_ADDRESS || !base->object || base->columns)
        return hd_soa_pointee(spmd, hd_emit_scalar(emitter, pointer), block);
    HdPlace first = emit_place(emitter, base);
    first.type = block;
    return hd_soa_first(spmd, first);
}

static HdPlace emit_place(HdEmitter *emitter, const HdExpr *expr)
{
    HdSpmd *spmd = &emitter->spmd;
    const HdExpr *base = expr->operands[0];
    if (expr->kind == HD_EXPR_VARIABLE)
        return hd_emit_variable(emitter, expr->variable);
    if (expr->kind == HD_EXPR_DEREF && expr->columns)
        return emit_soa_pointee(emitter, base);
    HdOperand whole = base->columns ? (HdOperand){.object = emit_place(emitter, base)}
                                    : hd_emit_value(emitter, base);
    if (expr->kind == HD_EXPR_DEREF)
        return hd_spmd_pointee(spmd, whole.scalar, base->type->element);
    if (expr->kind == HD_EXPR_MEMBER)
        return hd_spmd_part(spmd, whole.object, expr->member);
    return hd_spmd_element(spmd, whole.object, emit_index(emitter, expr->operands[1]));
}

static LLVMValueRef emit_address(HdEmitter *emitter, const HdExpr *expr)
{
    HdSpmd *spmd = &emitter->spmd;
    if (expr->columns)
        return hd_soa_pointer(spmd, emit_place(emitter, expr));
    if (expr->object)
        return emit_place(emitter, expr).address;
    return hd_spmd_spill(spmd, expr->type, hd_emit_value(emitter, expr)).address;
}

static LLVMValueRef emit_offset(HdEmitter *emitter, const HdExpr *expr)
{
    if (hd_type_points_to_soa(expr->type))
        return hd_soa_pointer(&emitter->spmd, emit_soa_pointee(emitter, expr));
    LLVMValueRef pointer = hd_emit_scalar(emitter, expr->operands[0]);
    LLVMValueRef count = emit_count(emitter, expr);
    return hd_spmd_advance(&emitter->spmd, pointer, expr->type->element, count);
}

static LLVMValueRef emit_difference(HdEmitter *emitter, const HdExpr *expr)
{
    HdSpmd *spmd = &emitter->spmd;
    const HdType *element = expr->operands[0]->type->element;
    LLVMValueRef addresses[2];
    for (size_t i = 0; i < 2; i++)
        addresses[i] = hd_emit_scalar(emitter, expr->operands[i]);
    if (hd_type_soa_width(element))
        return hd_soa_difference(spmd, addresses[0], addresses[1], element);
    for (size_t i = 0; i < 2; i++)
        addresses[i] = hd_emit_convert(spmd, addresses[i], expr->operands[i]->type, expr->type);
    uint64_t size = element->kind == HD_TYPE_VOID ? 1 : hd_spmd_size(spmd->module, element);
    LLVMValueRef bytes = LLVMBuildSub(spmd->builder, addresses[0], addresses[1], "");
    return LLVMBuildExactSDiv(spmd->builder, bytes,
                              hd_ir_int(LLVMTypeOf(bytes), (int64_t)HD_MAX(size, 1u)), "");
}

/* One element of a conversion, an operator, or a choice by a vector of bools. */
static LLVMValueRef apply(HdSpmd *spmd, const HdExpr *expr, const LLVMValueRef *operands)
{
    const HdType *type = hd_type_without_vector(expr->operands[0]->type);
    switch (expr->kind) {
    case HD_EXPR_CONVERT:
        return hd_emit_convert(spmd, operands[0], type, hd_type_without_vector(expr->type));
    case HD_EXPR_UNARY:
        return hd_emit_unary(spmd, expr->op, type, operands[0]);
    case HD_EXPR_BINARY:
        return hd_emit_binary(spmd, expr->op, type, operands[0], operands[1]);
    default:
        return LLVMBuildSelect(spmd->builder, operands[0], operands[1], operands[2], "");
    }
}

static HdOperand emit_elementwise(HdEmitter *emitter, const HdExpr *expr)
{
    HdSpmd *spmd = &emitter->spmd;
    assert(expr->operands[0]);
    HdOperand operands[3] = {0};
    LLVMValueRef scalars[3] = {0};
    for (size_t i = 0; i < 3 && expr->operands[i]; i++) {
        operands[i] = hd_emit_operand(emitter, expr->operands[i], i == 2 || !expr->operands[i + 1]);
        scalars[i] = operands[i].scalar;
    }
    hd_spmd_locate(spmd, expr->loc);
    if (!hd_type_is_aggregate(expr->type))
        return scalar(apply(spmd, expr, scalars));

    HdPlace result = hd_spmd_temporary(spmd, expr->type);
    if (expr->type->kind != HD_TYPE_VECTOR) { /* a struct that changes rate */
        hd_spmd_write(spmd, result, operands[0]);
        return (HdOperand){.object = result};
    }
    for (HdParts parts = {.type = expr->type}; hd_spmd_next_part(spmd, &parts);) {
        for (size_t i = 0; i < 3; i++)
            if (operands[i].object.address)
                scalars[i] =
                    hd_spmd_load(spmd, hd_spmd_current_part(spmd, &parts, operands[i].object));
        LLVMValueRef element = apply(spmd, expr, scalars);
        hd_spmd_store(spmd, hd_spmd_current_part(spmd, &parts, result), element);
    }
    return (HdOperand){.object = result};
}

/* Whether an expression is a scalar at hand, with no effect and nothing that can fault. */
static bool is_at_hand(const HdExpr *expr)
{
    if (hd_type_is_aggregate(expr->type) || expr->type->kind == HD_TYPE_VOID)
        return false;
    if (expr->kind == HD_EXPR_CONVERT || expr->kind == HD_EXPR_UNARY)
        return is_at_hand(expr->operands[0]);
    return expr->kind == HD_EXPR_CONSTANT || expr->kind == HD_EXPR_VARIABLE;
}

static LLVMValueRef emit_logical(HdEmitter *emitter, const HdExpr *expr)
{
    HdSpmd *spmd = &emitter->spmd;
    bool is_and = expr->op == HD_OP_AND;
    LLVMValueRef first = hd_emit_scalar(emitter, expr->operands[0]);
    HdPlace second = hd_spmd_temporary(spmd, expr->type);
    hd_spmd_forget(spmd, second, LLVMGetPoison);

    HdIf branch;
    hd_emit_locate_branch(emitter, expr->loc, expr->operands[0]);
    hd_spmd_if(spmd, &branch, is_and ? first : LLVMBuildNot(spmd->builder, first, ""), false);
    second.depth = spmd->depth; /* only the lanes that get here use it */
    hd_emit_initialize(emitter, second, expr->operands[1]);
    hd_spmd_locate(spmd, expr->loc);
    hd_spmd_end_if(spmd, &branch);

    LLVMValueRef value = hd_spmd_load(spmd, second);
    LLVMValueRef decided = hd_ir_int(LLVMTypeOf(value), !is_and);
    return LLVMBuildSelect(spmd->builder, first, is_and ? value : decided, is_and ? decided : value,
                           "");
}

static HdOperand emit_conditional(HdEmitter *emitter, const HdExpr *expr)
{
    HdSpmd *spmd = &emitter->spmd;
    if (expr->operands[0]->type->kind == HD_TYPE_VECTOR ||
        (is_at_hand(expr->operands[1]) && is_at_hand(expr->operands[2])))
        return emit_elementwise(emitter, expr);

    LLVMValueRef condition = hd_emit_scalar(emitter, expr->operands[0]);
    bool is_void = expr->type->kind == HD_TYPE_VOID;
    HdPlace result = {0};
    if (!is_void) {
        result = hd_spmd_temporary(spmd, expr->type);
        hd_spmd_forget(spmd, result, LLVMGetPoison);
    }
    HdIf branch;
    hd_emit_locate_branch(emitter, expr->loc, expr->operands[0]);
    hd_spmd_if(spmd, &branch, condition, false);
    for (size_t arm = 1; arm <= 2; arm++) {
        if (arm == 2)
            hd_spmd_else(spmd, &branch);
        HdOperand value = hd_emit_value(emitter, expr->operands[arm]);
        HdPlace target = result;
        if (arm == 1)
            target.depth = spmd->depth; /* the other lanes have no result yet */
        if (!is_void)
            hd_spmd_write(spmd, target, value);
        hd_spmd_locate(spmd, expr->loc);
    }
    hd_spmd_end_if(spmd, &branch);
    return is_void ? (HdOperand){0} : hd_spmd_read(spmd, result);
}

static bool reads_current(const HdExpr *expr)
{
    if (!expr || expr->kind == HD_EXPR_ASSIGN)
        return false;
    bool reads = expr->kind == HD_EXPR_CURRENT;
    for (size_t i = 0; i < HD_COUNT(expr->operands); i++)
        reads = reads || reads_current(expr->operands[i]);
    return reads;
}

static HdOperand emit_assignment(HdEmitter *emitter, const HdExpr *expr, bool is_used)
{
    HdSpmd *spmd = &emitter->spmd;
    const HdExpr *target = expr->operands[0];
    HdPlace place = emit_place(emitter, target);
    HdOperand old = {0};
    if (expr->yields_old || reads_current(expr->operands[1])) {
        hd_spmd_locate(spmd, target->loc);
        old = hd_spmd_read(spmd, place);
        if (!old.scalar && expr->yields_old)
            old.object = hd_spmd_spill(spmd, expr->type, old);
        old.object.is_temporary = false;
    }

    HdOperand *outer = emitter->current;
    emitter->current = &old;
    HdOperand value = hd_emit_value(emitter, expr->operands[1]);
    emitter->current = outer;
    /* One lane's store may land on what another lane reads. */
    if (is_used && !value.scalar && hd_ir_lanes(LLVMTypeOf(value.object.address)))
        value.object = hd_spmd_spill(spmd, expr->type, value);

    hd_spmd_locate(spmd, target->loc);
    hd_spmd_write(spmd, place, value);
    return expr->yields_old ? old : value;
}

static HdOperand emit_swizzle(HdEmitter *emitter, const HdExpr *expr)
{
    HdSpmd *spmd = &emitter->spmd;
    HdPlace source = hd_emit_value(emitter, expr->operands[0]).object;
    HdPlace result = hd_spmd_temporary(spmd, expr->type);
    for (uint64_t i = 0; i < expr->type->count; i++) {
        LLVMValueRef element = hd_spmd_load(spmd, hd_spmd_part(spmd, source, expr->swizzle[i]));
        hd_spmd_store(spmd, hd_spmd_part(spmd, result, i), element);
    }
    return (HdOperand){.object = result};
}

static HdOperand emit_aggregate(HdEmitter *emitter, const HdExpr *expr)
{
    HdSpmd *spmd = &emitter->spmd;
    if (hd_type_is_aggregate(expr->type)) {
        HdPlace result = hd_spmd_temporary(spmd, expr->type);
        hd_emit_initialize(emitter, result, expr);
        return (HdOperand){.object = result};
    }
    LLVMValueRef lanes = LLVMConstNull(hd_spmd_value_type(spmd->module, expr->type));
    HD_EACH (i, expr->list) {
        LLVMValueRef lane = hd_emit_scalar(emitter, expr->list.items[i]);
        lanes = LLVMBuildInsertElement(spmd->builder, lanes, lane,
                                       hd_ir_int(spmd->module->int64, (int64_t)i), "");
    }
    return scalar(lanes);
}

void hd_emit_initialize(HdEmitter *emitter, HdPlace place, const HdExpr *expr)
{
    HdSpmd *spmd = &emitter->spmd;
    if (expr->kind != HD_EXPR_AGGREGATE || !hd_type_is_aggregate(expr->type)) {
        hd_spmd_write(spmd, place, hd_emit_value(emitter, expr));
        return;
    }
    HD_EACH (i, expr->list)
        hd_emit_initialize(emitter, hd_spmd_part(spmd, place, i), expr->list.items[i]);
    for (HdParts rest = {expr->type, .next = expr->list.count}; hd_spmd_next_part(spmd, &rest);)
        hd_spmd_fill(spmd, hd_spmd_current_part(spmd, &rest, place), LLVMConstNull);
}

static LLVMValueRef emit_reflect(HdSpmd *spmd, const HdExpr *expr)
{
    HdSpmdModule *module = spmd->module;
    LLVMValueRef key = hd_spmd_string(module, expr->text);
    hd_spmd_locate(spmd, expr->loc);
    return hd_ir_call_named(spmd->builder, "__nvvm_reflect", module->int32, &key, 1);
}

static LLVMValueRef emit_alloca(HdEmitter *emitter, const HdExpr *expr)
{
    HdSpmd *spmd = &emitter->spmd;
    LLVMValueRef size = hd_emit_scalar(emitter, expr->operands[0]);
    hd_spmd_locate(spmd, expr->loc);
    return hd_spmd_alloca(spmd, size,
                          !emitter->has_labels && !hd_spmd_find_region(spmd, HD_REGION_BREAKABLE) &&
                              !hd_spmd_find_region(spmd, HD_REGION_ITERATION));
}

static LLVMValueRef emit_construct(HdEmitter *emitter, const HdExpr *expr)
{
    LLVMValueRef pointer = hd_emit_scalar(emitter, expr->operands[0]);
    hd_emit_initialize(emitter, hd_spmd_pointee(&emitter->spmd, pointer, expr->type->element),
                       expr->operands[1]);
    return pointer;
}

void hd_emit_effects(HdEmitter *emitter, const HdExpr *expr)
{
    if (expr->kind == HD_EXPR_ASSIGN)
        emit_assignment(emitter, expr, false);
    else
        hd_emit_value(emitter, expr);
}

HdOperand hd_emit_value(HdEmitter *emitter, const HdExpr *expr)
{
    HdSpmd *spmd = &emitter->spmd;
    if (has_place(expr)) {
        HdPlace place = emit_place(emitter, expr);
        if (place.reach != HD_REACH_REGISTER)
            hd_spmd_locate(spmd, expr->loc);
        return hd_spmd_read(spmd, place);
    }
    switch (expr->kind) {
    case HD_EXPR_CONSTANT:
        return scalar(hd_emit_literal(spmd->module, expr));
    case HD_EXPR_FUNCTION:
        return scalar(hd_emit_callee(emitter->unit, expr->function, expr->loc)->llvm);
    case HD_EXPR_MASK:
        return scalar(spmd->mask);
    case HD_EXPR_TASK_VALUE:
        return scalar(hd_spmd_task_value(spmd, expr->task_value));
    case HD_EXPR_REFLECT:
        return scalar(emit_reflect(spmd, expr));
    case HD_EXPR_ADDRESS:
        return scalar(emit_address(emitter, expr->operands[0]));
    case HD_EXPR_OFFSET:
        return scalar(emit_offset(emitter, expr));
    case HD_EXPR_DIFFERENCE:
        return scalar(emit_difference(emitter, expr));
    case HD_EXPR_LOGICAL:
        return scalar(emit_logical(emitter, expr));
    case HD_EXPR_CONDITIONAL:
        return emit_conditional(emitter, expr);
    case HD_EXPR_COMMA:
        hd_emit_effects(emitter, expr->operands[0]);
        return hd_emit_value(emitter, expr->operands[1]);
    case HD_EXPR_ASSIGN:
        return emit_assignment(emitter, expr, true);
    case HD_EXPR_CURRENT:
        return *emitter->current;
    case HD_EXPR_SWIZZLE:
        return emit_swizzle(emitter, expr);
    case HD_EXPR_AGGREGATE:
        return emit_aggregate(emitter, expr);
    case HD_EXPR_CALL:
        return hd_emit_call(emitter, expr);
    case HD_EXPR_LAUNCH:
        hd_emit_launch(emitter, expr);
        return (HdOperand){0};
    case HD_EXPR_PRINT:
        hd_emit_print(emitter, expr);
        return (HdOperand){0};
    case HD_EXPR_ASSERT:
        hd_emit_assert(emitter, expr);
        return (HdOperand){0};
    case HD_EXPR_ALLOCA:
        return scalar(emit_alloca(emitter, expr));
    case HD_EXPR_CONSTRUCT:
        return scalar(emit_construct(emitter, expr));
    case HD_EXPR_SYNC:
        hd_spmd_sync(spmd);
        return (HdOperand){0};
    default:
        if (expr->type->kind != HD_TYPE_VOID)
            return emit_elementwise(emitter, expr);
        hd_emit_value(emitter, expr->operands[0]); /* a cast to void */
        return (HdOperand){0};
    }
}
