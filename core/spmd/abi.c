#include "spmd/abi.h"

enum { PIECE_SIZE = 8, MOST_PIECES = 2, INTEGER_REGISTERS = 6, FLOAT_REGISTERS = 8 };

typedef enum PieceClass { PIECE_EMPTY, PIECE_FLOAT, PIECE_INTEGER } PieceClass;

typedef struct Registers {
    int integers, floats;
} Registers;

static void classify(HdSpmdModule *module, const HdType *type, uint64_t offset, PieceClass *classes)
{
    if (hd_type_is_aggregate(type)) {
        for (uint64_t i = 0; i < hd_spmd_part_count(type); i++)
            classify(module, hd_spmd_part_type(module, type, i),
                     offset + hd_spmd_part_offset(module, type, i), classes);
    } else if (classes[offset / PIECE_SIZE] != PIECE_INTEGER) {
        classes[offset / PIECE_SIZE] = hd_type_is_float(type) ? PIECE_FLOAT : PIECE_INTEGER;
    }
}

/* Takes registers for a struct and returns its pieces, or NULL if it does not fit in them. */
static LLVMTypeRef split(HdSpmdModule *module, const HdType *type, Registers *left)
{
    if (hd_spmd_size(module, type) > (uint64_t)MOST_PIECES * PIECE_SIZE)
        return NULL;
    PieceClass classes[MOST_PIECES] = {PIECE_EMPTY};
    classify(module, type, 0, classes);

    LLVMTypeRef pieces[MOST_PIECES];
    Registers after = *left;
    unsigned count = 0;
    for (; count < MOST_PIECES && classes[count] != PIECE_EMPTY; count++) {
        bool is_float = classes[count] == PIECE_FLOAT;
        pieces[count] = is_float ? LLVMDoubleTypeInContext(module->context) : module->int64;
        if (--*(is_float ? &after.floats : &after.integers) < 0)
            return NULL;
    }
    *left = after;
    return LLVMStructTypeInContext(module->context, pieces, count, false);
}

static HdPassing passing_of(HdSpmdModule *module, const HdType *type, bool for_c, Registers *left)
{
    if (type->kind == HD_TYPE_REFERENCE)
        type = hd_type_pointer(module->types, type->element, HD_UNIFORM);
    HdPassing passing = {.kind = HD_PASS_SCALAR, .type = type};
    if (!hd_type_is_aggregate(type)) {
        --*(hd_type_is_float(type) || type->rate == HD_VARYING ? &left->floats : &left->integers);
    } else if (!for_c || hd_type_holds_varying(module->types, type)) {
        passing.kind = HD_PASS_ADDRESS;
        left->integers--;
    } else {
        passing.pieces = split(module, type, left);
        passing.kind = passing.pieces ? HD_PASS_REGISTERS : HD_PASS_STACK;
    }
    return passing;
}

HdAbi hd_abi_of(HdSpmdModule *module, const HdType *function, bool for_c)
{
    for_c |= function->is_unmasked;
    HdAbi abi = {
        .result =
            passing_of(module, function->element, for_c, &(Registers){MOST_PIECES, MOST_PIECES}),
        .parameters = hd_new_array(module->arena, HdPassing, function->count),
        .count = function->count,
        .has_mask = !for_c,
    };
    LLVMTypeRef *types = hd_new_array(module->arena, LLVMTypeRef, MOST_PIECES * abi.count + 2);
    LLVMTypeRef result = LLVMVoidTypeInContext(module->context);
    Registers left = {INTEGER_REGISTERS, FLOAT_REGISTERS};
    unsigned count = 0;

    if (abi.result.kind == HD_PASS_SCALAR) {
        result = hd_spmd_value_type(module, abi.result.type);
    } else if (abi.result.kind == HD_PASS_REGISTERS) {
        result = abi.result.pieces;
    } else {
        types[count++] = module->pointer;
        left.integers--;
    }
    for (size_t i = 0; i < abi.count; i++) {
        HdPassing *passing = &abi.parameters[i];
        *passing = passing_of(module, function->parameters[i], for_c, &left);
        passing->first = count;
        if (passing->kind == HD_PASS_REGISTERS) {
            LLVMGetStructElementTypes(passing->pieces, &types[count]);
            count += LLVMCountStructElementTypes(passing->pieces);
        } else {
            types[count++] = passing->kind == HD_PASS_SCALAR
                                 ? hd_spmd_value_type(module, passing->type)
                                 : module->pointer;
        }
    }
    if (abi.has_mask)
        types[count++] = module->mask;
    abi.type = LLVMFunctionType(result, types, count, false);
    return abi;
}

static void add_type_attribute(HdSpmdModule *module, LLVMValueRef target, unsigned index,
                               const char *name, const HdType *type)
{
    LLVMAttributeRef attribute = LLVMCreateTypeAttribute(
        module->context, hd_ir_attribute_kind(name), hd_spmd_memory_type(module, type));
    (LLVMIsAFunction(target) ? LLVMAddAttributeAtIndex : LLVMAddCallSiteAttribute)(target, index,
                                                                                   attribute);
}

static void mark_extension(LLVMValueRef target, unsigned index, const HdType *type)
{
    if (type->rate == HD_UNIFORM && type->kind >= HD_TYPE_BOOL && type->kind <= HD_TYPE_UINT16)
        hd_ir_add_attribute(target, index, hd_type_is_signed(type) ? "signext" : "zeroext", 0);
}

void hd_abi_mark(HdSpmdModule *module, const HdAbi *abi, LLVMValueRef target)
{
    if (abi->result.kind == HD_PASS_STACK)
        add_type_attribute(module, target, 1, "sret", abi->result.type);
    /* C compilers extend a narrow argument, but a caller cannot count on a narrow integer result.
     */
    if (abi->result.type->kind == HD_TYPE_BOOL)
        mark_extension(target, LLVMAttributeReturnIndex, abi->result.type);
    for (size_t i = 0; i < abi->count; i++) {
        const HdPassing *passing = &abi->parameters[i];
        mark_extension(target, passing->first + 1, passing->type);
        if (passing->kind == HD_PASS_STACK) {
            unsigned alignment = hd_spmd_alignment(module, passing->type);
            add_type_attribute(module, target, passing->first + 1, "byval", passing->type);
            hd_ir_add_attribute(target, passing->first + 1, "align",
                                HD_MAX(alignment, (unsigned)PIECE_SIZE));
        }
    }
}
