/* Copies signatures out of the typed tree and out of IR. */
#include "driver/exports.h"

#include <llvm-c/Target.h>
#include <string.h>

#include "builder/run.h"
#include "ir/globals.h"

typedef struct Describer {
    HdArena *arena;
    const HdUnit *unit;
    HdMap described;                 /* HdType -> HdDataType */
    HD_LIST(const HdType *) structs; /* whose members wait, so a chain of them is no recursion */
} Describer;

static bool has_size(const HdType *type)
{
    if (type->kind == HD_TYPE_ARRAY)
        return type->count && has_size(type->element);
    if (type->kind == HD_TYPE_STRUCT)
        return type->record->is_complete;
    return type->kind != HD_TYPE_VOID && type->kind != HD_TYPE_FUNCTION;
}

static const HdDataType *describe_type(Describer *describer, const HdType *type)
{
    HdDataType *data = hd_map_get(&describer->described, type);
    if (data)
        return data;
    HdTypes *types = describer->unit->types;
    data = hd_new(describer->arena, HdDataType);
    hd_map_put(describer->arena, &describer->described, type, data);
    data->kind = hd_data_kind(type->kind);
    data->name = hd_type_name(types, type);
    data->is_const = type->is_const;
    if (has_size(type)) {
        data->is_varying = type->rate == HD_VARYING;
        data->size = hd_type_size(types, type, describer->unit->width);
        data->alignment = hd_type_alignment(types, type, describer->unit->width);
    }
    if (type->element && type->kind != HD_TYPE_FUNCTION) {
        data->element = describe_type(describer, type->element);
        data->count = type->count;
    }
    if (type->kind == HD_TYPE_STRUCT && type->record->is_complete)
        hd_push(describer->arena, &describer->structs, type);
    return data;
}

static void describe_members(Describer *describer, const HdType *type)
{
    const HdUnit *unit = describer->unit;
    HdDataType *data = hd_map_get(&describer->described, type);
    HdDataMember *members =
        hd_new_array(describer->arena, HdDataMember, type->record->members.count);
    HD_EACH (i, type->record->members)
        members[i] = (HdDataMember){
            type->record->members.items[i].name,
            describe_type(describer, hd_type_member(unit->types, type, i)),
            hd_type_member_offset(unit->types, type, i, unit->width),
        };
    data->members = members;
    data->count = type->record->members.count;
}

void hd_describe_exports(HdArena *arena, const HdUnit *unit, HdExports *exports)
{
    Describer describer = {.arena = arena, .unit = unit};
    HD_EACH (i, unit->functions) {
        const HdFunction *function = unit->functions.items[i];
        if (function->linkage != HD_LINKAGE_EXPORT || !function->body)
            continue;
        HdParameter *parameters = hd_new_array(arena, HdParameter, function->parameters.count);
        HD_EACH (j, function->parameters) {
            parameters[j].name = function->parameters.items[j]->name;
            parameters[j].type = describe_type(&describer, function->type->parameters[j]);
        }
        HdExport export = {
            .name = function->name,
            .file = function->loc.file,
            .line = function->loc.line,
            .column = function->loc.column,
            .result = describe_type(&describer, function->type->element),
            .parameters = parameters,
            .parameter_count = function->parameters.count,
        };
        hd_push(arena, exports, export);
    }
    HD_EACH (i, describer.structs)
        describe_members(&describer, describer.structs.items[i]);
}

/* What no HdValue can hold counts as a struct. */
static HdDataKind kind_of_ir(LLVMValueRef function, LLVMAttributeIndex index, LLVMTypeRef type)
{
    bool is_unsigned = hd_ir_attribute(function, index, "zeroext") != NULL;
    switch (LLVMGetTypeKind(type)) {
    case LLVMVoidTypeKind:
        return HD_DATA_VOID;
    case LLVMHalfTypeKind:
        return HD_DATA_FLOAT16;
    case LLVMFloatTypeKind:
        return HD_DATA_FLOAT;
    case LLVMDoubleTypeKind:
        return HD_DATA_DOUBLE;
    case LLVMVectorTypeKind:
        return HD_DATA_VECTOR;
    case LLVMPointerTypeKind:
        return LLVMGetPointerAddressSpace(type) || hd_ir_attribute(function, index, "byval") ||
                       hd_ir_attribute(function, index, "sret")
                   ? HD_DATA_STRUCT
                   : HD_DATA_POINTER;
    case LLVMIntegerTypeKind:
        break;
    default:
        return HD_DATA_STRUCT;
    }
    switch (LLVMGetIntTypeWidth(type)) {
    case 1:
        return HD_DATA_BOOL;
    case 8:
        return is_unsigned ? HD_DATA_UINT8 : HD_DATA_INT8;
    case 16:
        return is_unsigned ? HD_DATA_UINT16 : HD_DATA_INT16;
    case 32:
        return is_unsigned ? HD_DATA_UINT32 : HD_DATA_INT32;
    case 64:
        return is_unsigned ? HD_DATA_UINT64 : HD_DATA_INT64;
    default:
        return HD_DATA_STRUCT;
    }
}

static const HdDataType *describe_ir(HdArena *arena, LLVMValueRef function,
                                     LLVMAttributeIndex index, LLVMTypeRef type)
{
    static const HdDataType nothing = {.kind = HD_DATA_VOID, .name = "void"};
    HdDataType *data = hd_new(arena, HdDataType);
    data->kind = kind_of_ir(function, index, type);
    data->name = hd_ir_type_text(arena, type);
    data->element = data->kind == HD_DATA_POINTER ? &nothing : NULL;
    if (data->kind == HD_DATA_VECTOR) {
        data->element = describe_ir(arena, function, index, LLVMGetElementType(type));
        data->count = LLVMGetVectorSize(type);
    }
    if (LLVMTypeIsSized(type) && LLVMGetTypeKind(type) != LLVMScalableVectorTypeKind) {
        LLVMTargetDataRef layout = LLVMGetModuleDataLayout(LLVMGetGlobalParent(function));
        data->size = LLVMABISizeOfType(layout, type);
        data->alignment = LLVMABIAlignmentOfType(layout, type);
    }
    return data;
}

static bool is_visible(LLVMValueRef function)
{
    const char *name = hd_ir_name(function);
    /* A leading byte of 1 tells LLVM to drop it, so the symbol would have another name. */
    return !LLVMIsDeclaration(function) && !hd_ir_is_local(function) && *name && *name != '\1' &&
           LLVMGetLinkage(function) != LLVMAvailableExternallyLinkage;
}

void hd_describe_functions(HdArena *arena, LLVMModuleRef module, bool has_kernels,
                           HdExports *exports)
{
    HdMap described = {0};
    HD_EACH (i, *exports) {
        LLVMValueRef function = LLVMGetNamedFunction(module, exports->items[i].name);
        if (function)
            hd_map_put(arena, &described, function, function);
    }
    HD_EACH_FUNCTION (function, module) {
        if (!is_visible(function) || hd_map_get(&described, function) ||
            (has_kernels && strstr(hd_ir_name(function), "___")))
            continue;
        unsigned count = LLVMCountParams(function);
        HdParameter *parameters = hd_new_array(arena, HdParameter, count);
        for (unsigned i = 0; i < count; i++) {
            LLVMValueRef parameter = LLVMGetParam(function, i);
            parameters[i].name = hd_ir_name(parameter);
            parameters[i].type = describe_ir(arena, function, i + 1, LLVMTypeOf(parameter));
        }
        HdExport export = {
            .name = hd_ir_name(function),
            .result = describe_ir(arena, function, LLVMAttributeReturnIndex,
                                  LLVMGetReturnType(LLVMGlobalGetValueType(function))),
            .parameters = parameters,
            .parameter_count = count,
        };
        hd_push(arena, exports, export);
    }
}
