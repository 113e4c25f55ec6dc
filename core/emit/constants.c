/* Constants, and the variables outside the stack that they initialize. */
#include "emit/emitter.h"
#include "spmd/debug_info.h"

/* Code reaches its variables by offsets of 32 bits. LLVM takes 8 bytes for each element of data. */
enum { MOST_GLOBAL_MEGABYTES = 1536, MOST_DATA_MEGABYTES = 64 };

static LLVMValueRef lane_literal(LLVMTypeRef type, const HdType *source, HdScalar value)
{
    if (source->kind == HD_TYPE_POINTER)
        return LLVMConstNull(type);
    return hd_type_is_float(source) ? LLVMConstReal(type, value.real)
                                    : hd_ir_int(type, (int64_t)value.bits);
}

static LLVMValueRef repeat(LLVMTypeRef type, LLVMValueRef value)
{
    LLVMValueRef lanes[HD_MAX_LANES];
    unsigned count = hd_ir_lanes(type);
    if (!value || !count || LLVMTypeOf(value) == type)
        return value;
    for (unsigned i = 0; i < count; i++)
        lanes[i] = value;
    return LLVMConstVector(lanes, count);
}

static LLVMValueRef literal_as(LLVMTypeRef type, const HdExpr *constant)
{
    LLVMTypeRef lane = hd_ir_scalar_type(type);
    unsigned count = hd_ir_lanes(type);
    if (!count || !constant->constant.lanes)
        return repeat(type, lane_literal(lane, constant->type, constant->constant.value));
    LLVMValueRef lanes[HD_MAX_LANES];
    for (unsigned i = 0; i < count; i++)
        lanes[i] = lane_literal(lane, constant->type, constant->constant.lanes[i]);
    return LLVMConstVector(lanes, count);
}

LLVMValueRef hd_emit_literal(HdSpmdModule *module, const HdExpr *constant)
{
    return literal_as(hd_spmd_value_type(module, constant->type), constant);
}

static LLVMValueRef add_bytes(HdSpmdModule *module, LLVMValueRef pointer, uint64_t bytes)
{
    LLVMValueRef offset = hd_ir_int(module->int64, (int64_t)bytes);
    return pointer ? LLVMConstGEP2(module->byte, pointer, &offset, 1) : NULL;
}

static LLVMValueRef constant_address(HdUnitEmitter *unit, const HdExpr *place)
{
    const HdExpr *base = place->operands[0];
    if (!place->object)
        return NULL;
    if (place->kind == HD_EXPR_VARIABLE) {
        const HdVariable *variable = place->variable;
        bool is_fixed =
            variable->storage != HD_STORAGE_LOCAL && variable->type->kind != HD_TYPE_REFERENCE;
        return is_fixed ? hd_emit_global(unit, variable) : NULL;
    }
    if (place->kind == HD_EXPR_DEREF)
        return place->columns ? NULL : hd_emit_constant(unit, base);
    if (!base->object ||
        (place->kind == HD_EXPR_INDEX && !hd_expr_is_single_constant(place->operands[1])))
        return NULL;
    uint64_t index =
        place->kind == HD_EXPR_MEMBER ? place->member : place->operands[1]->constant.value.bits;
    return add_bytes(&unit->module, constant_address(unit, base),
                     hd_spmd_part_offset(&unit->module, base->object, index));
}

static LLVMValueRef constant_offset(HdUnitEmitter *unit, const HdExpr *expr)
{
    const HdType *element = expr->type->element;
    if (!hd_expr_is_single_constant(expr->operands[1]) || hd_type_soa_width(element))
        return NULL;
    uint64_t size = element->kind == HD_TYPE_VOID ? 1 : hd_spmd_size(&unit->module, element);
    uint64_t bytes = expr->operands[1]->constant.value.bits * size;
    return add_bytes(&unit->module, hd_emit_constant(unit, expr->operands[0]),
                     expr->op == HD_OP_SUBTRACT ? -bytes : bytes);
}

static LLVMValueRef constant_aggregate(HdUnitEmitter *unit, const HdExpr *expr, LLVMTypeRef type)
{
    HdSpmdModule *module = &unit->module;
    HD_LIST(LLVMValueRef) given = {0};
    bool is_zero = true;
    HD_EACH (i, expr->list) {
        LLVMValueRef part = hd_emit_constant(unit, expr->list.items[i]);
        if (!part)
            return NULL;
        is_zero &= LLVMIsNull(part);
        hd_push(module->arena, &given, part);
    }
    if (is_zero)
        return LLVMConstNull(type);
    if (!hd_type_is_aggregate(expr->type))
        return LLVMConstVector(given.items, (unsigned)given.count);

    if (expr->type->kind != HD_TYPE_STRUCT) {
        LLVMTypeRef element = hd_spmd_memory_type(module, expr->type->element);
        LLVMValueRef zero = LLVMConstNull(element);
        LLVMValueRef *elements = hd_new_array(module->arena, LLVMValueRef, expr->type->count);
        for (uint64_t i = 0; i < expr->type->count; i++)
            elements[i] = i < given.count ? given.items[i] : zero;
        given.items[0] = LLVMConstArray2(element, elements, expr->type->count);
        given.count = 1;
        if (expr->type->kind == HD_TYPE_ARRAY)
            return given.items[0];
    }
    unsigned count = LLVMCountStructElementTypes(type);
    LLVMValueRef *fields = hd_new_array(module->arena, LLVMValueRef, count);
    for (unsigned i = 0; i < count; i++) {
        bool is_given = i % 2 == 0 && i / 2 < given.count; /* odd fields are padding */
        fields[i] =
            is_given ? given.items[i / 2] : LLVMConstNull(LLVMStructGetTypeAtIndex(type, i));
    }
    return LLVMConstStructInContext(module->context, fields, count, true);
}

LLVMValueRef hd_emit_constant(HdUnitEmitter *unit, const HdExpr *expr)
{
    LLVMTypeRef type = hd_spmd_memory_type(&unit->module, expr->type);
    const HdExpr *operand = expr->operands[0];
    switch (expr->kind) {
    case HD_EXPR_CONSTANT:
        return literal_as(type, expr);
    case HD_EXPR_AGGREGATE:
        return constant_aggregate(unit, expr, type);
    case HD_EXPR_FUNCTION:
        return hd_emit_callee(unit, expr->function, expr->loc)->llvm;
    case HD_EXPR_ADDRESS:
        return repeat(type, constant_address(unit, operand));
    case HD_EXPR_OFFSET:
        return repeat(type, constant_offset(unit, expr));
    case HD_EXPR_CONVERT:
        if (expr->type->kind == HD_TYPE_POINTER && operand->type->kind == HD_TYPE_POINTER)
            return repeat(type, hd_emit_constant(unit, operand));
        return NULL;
    default:
        return NULL;
    }
}

LLVMValueRef hd_emit_global(HdUnitEmitter *unit, const HdVariable *variable)
{
    HdSpmdModule *module = &unit->module;
    LLVMValueRef global = hd_map_get(&unit->globals, variable);
    if (global)
        return global;
    const HdType *type = variable->type;
    bool is_static = variable->storage == HD_STORAGE_STATIC;
    bool is_extern = variable->storage == HD_STORAGE_EXTERN;
    /* What is defined elsewhere may have an incomplete type here. */
    global = LLVMAddGlobal(
        module->llvm,
        is_extern ? LLVMArrayType2(module->byte, 0) : hd_spmd_memory_type(module, type),
        is_static ? hd_format(module->arena, "%s.static", variable->name) : variable->name);
    hd_map_put(module->arena, &unit->globals, variable, global);
    LLVMSetGlobalConstant(global, type->is_const);
    if (is_extern)
        return global;
    if (is_static)
        LLVMSetLinkage(global, LLVMInternalLinkage);
    /* C takes an array of 16 bytes or more to be aligned to 16. */
    unsigned alignment = HD_MAX(hd_spmd_alignment(module, type), variable->alignment);
    bool is_long_array = type->kind == HD_TYPE_ARRAY && hd_spmd_size(module, type) >= 16;
    LLVMSetAlignment(global, is_long_array ? HD_MAX(alignment, 16u) : alignment);
    hd_debug_info_global(module, global, variable);
    hd_push(module->arena, &unit->defined_globals, variable);
    return global;
}

/* Only the variable that crosses the limit is reported. */
static bool reserve(HdUnitEmitter *unit, const HdVariable *variable, uint64_t *total,
                    unsigned megabytes, const char *what)
{
    uint64_t limit = (uint64_t)megabytes << 20;
    if (*total > limit)
        return false;
    *total += hd_spmd_size(&unit->module, variable->type);
    if (*total > limit)
        hd_error(unit->diagnostics, variable->loc, "'%s' takes %s past the limit of %u MiB",
                 variable->name, what, megabytes);
    return *total <= limit;
}

bool hd_emit_reserve_data(HdUnitEmitter *unit, const HdVariable *variable)
{
    return reserve(unit, variable, &unit->data_bytes, MOST_DATA_MEGABYTES,
                   "constant and initialized data");
}

static bool is_all_zeros(const HdExpr *expr)
{
    if (expr->kind != HD_EXPR_AGGREGATE)
        return hd_expr_is_single_constant(expr) && !expr->constant.value.bits;
    HD_EACH (i, expr->list)
        if (!is_all_zeros(expr->list.items[i]))
            return false;
    return true;
}

void hd_emit_global_initializer(HdUnitEmitter *unit, const HdVariable *variable)
{
    LLVMValueRef global = hd_emit_global(unit, variable);
    bool is_data = LLVMIsGlobalConstant(global) ||
                   (variable->initializer && !is_all_zeros(variable->initializer));
    if (!reserve(unit, variable, &unit->global_bytes, MOST_GLOBAL_MEGABYTES,
                 "global and static variables") ||
        (is_data && !hd_emit_reserve_data(unit, variable)))
        return;
    if (!variable->initializer) {
        LLVMSetInitializer(global, LLVMConstNull(LLVMGlobalGetValueType(global)));
        return;
    }
    LLVMValueRef value = hd_emit_constant(unit, variable->initializer);
    if (value)
        LLVMSetInitializer(global, value);
    else
        hd_error(unit->diagnostics, variable->initializer->loc,
                 "the initializer of '%s' is not a constant", variable->name);
}
