#include "spmd/module.h"

#include <string.h>

#include "ir/globals.h"
#include "spmd/debug_info.h"

/* No access gains from more than a cache line. */
enum { LARGEST_USEFUL_ALIGNMENT = 64 };

void hd_spmd_module_begin(HdSpmdModule *module, HdArena *arena, const HdUnit *unit,
                          LLVMModuleRef llvm, HdSpmdOptions options)
{
    LLVMContextRef context = LLVMGetModuleContext(llvm);
    LLVMTypeRef mask = LLVMVectorType(LLVMInt1TypeInContext(context), unit->width);
    *module = (HdSpmdModule){
        .options = options,
        .arena = arena,
        .types = unit->types,
        .width = unit->width,
        .llvm = llvm,
        .context = context,
        .bit = LLVMInt1TypeInContext(context),
        .byte = LLVMInt8TypeInContext(context),
        .int32 = LLVMInt32TypeInContext(context),
        .int64 = LLVMInt64TypeInContext(context),
        .pointer = LLVMPointerTypeInContext(context, 0),
        .mask = mask,
        .all_on = LLVMConstAllOnes(mask),
        .all_off = LLVMConstNull(mask),
    };
    hd_debug_info_begin(module);
}

void hd_spmd_module_end(HdSpmdModule *module)
{
    hd_debug_info_end(module);
}

static LLVMTypeRef lane_type(HdSpmdModule *module, const HdType *type)
{
    switch (type->kind) {
    case HD_TYPE_BOOL:
        return module->bit;
    case HD_TYPE_INT8:
    case HD_TYPE_UINT8:
        return module->byte;
    case HD_TYPE_INT16:
    case HD_TYPE_UINT16:
        return LLVMInt16TypeInContext(module->context);
    case HD_TYPE_INT32:
    case HD_TYPE_UINT32:
    case HD_TYPE_ENUM:
        return module->int32;
    case HD_TYPE_INT64:
    case HD_TYPE_UINT64:
        return module->int64;
    case HD_TYPE_FLOAT16:
        return LLVMHalfTypeInContext(module->context);
    case HD_TYPE_FLOAT:
        return LLVMFloatTypeInContext(module->context);
    case HD_TYPE_DOUBLE:
        return LLVMDoubleTypeInContext(module->context);
    default:
        return module->pointer;
    }
}

LLVMTypeRef hd_spmd_value_type(HdSpmdModule *module, const HdType *type)
{
    if (type->kind == HD_TYPE_VOID)
        return LLVMVoidTypeInContext(module->context);
    LLVMTypeRef lane = lane_type(module, type);
    bool is_varying = type->rate == HD_VARYING && type->kind != HD_TYPE_REFERENCE;
    return is_varying ? LLVMVectorType(lane, module->width) : lane;
}

static LLVMTypeRef aggregate_type(HdSpmdModule *module, const HdType *type)
{
    uint64_t size = hd_spmd_size(module, type);
    if (type->kind != HD_TYPE_STRUCT) {
        LLVMTypeRef array = LLVMArrayType2(hd_spmd_memory_type(module, type->element), type->count);
        if (type->kind == HD_TYPE_ARRAY)
            return array;
        uint64_t padding = size - hd_spmd_part_offset(module, type, type->count);
        LLVMTypeRef fields[] = {array, LLVMArrayType2(module->byte, padding)};
        return LLVMStructTypeInContext(module->context, fields, 2, true);
    }
    uint64_t count = hd_spmd_part_count(type);
    LLVMTypeRef *fields = hd_new_array(module->arena, LLVMTypeRef, 2 * count);
    for (uint64_t i = 0; i < count; i++) {
        const HdType *member = hd_spmd_part_type(module, type, i);
        uint64_t end = hd_spmd_part_offset(module, type, i) + hd_spmd_size(module, member);
        uint64_t next = i + 1 < count ? hd_spmd_part_offset(module, type, i + 1) : size;
        fields[2 * i] = hd_spmd_memory_type(module, member);
        fields[2 * i + 1] = LLVMArrayType2(module->byte, next - end);
    }
    return LLVMStructTypeInContext(module->context, fields, (unsigned)(2 * count), true);
}

LLVMTypeRef hd_spmd_memory_type(HdSpmdModule *module, const HdType *type)
{
    if (!hd_type_is_aggregate(type)) {
        LLVMTypeRef value = hd_spmd_value_type(module, type);
        return type->kind == HD_TYPE_BOOL ? hd_ir_type_like(module->byte, value) : value;
    }
    LLVMTypeRef memory = hd_map_get(&module->memory_types, type);
    if (!memory) {
        memory = aggregate_type(module, type);
        hd_map_put(module->arena, &module->memory_types, type, memory);
    }
    return memory;
}

uint64_t hd_spmd_size(HdSpmdModule *module, const HdType *type)
{
    return hd_type_size(module->types, type, module->width);
}

unsigned hd_spmd_alignment(HdSpmdModule *module, const HdType *type)
{
    uint64_t alignment = hd_type_alignment(module->types, type, module->width);
    return HD_MAX((unsigned)HD_MIN(alignment, (uint64_t)LARGEST_USEFUL_ALIGNMENT),
                  hd_type_asked_alignment(module->types, type));
}

uint64_t hd_spmd_part_count(const HdType *type)
{
    return type->kind == HD_TYPE_STRUCT ? type->record->members.count : type->count;
}

const HdType *hd_spmd_part_type(HdSpmdModule *module, const HdType *type, uint64_t index)
{
    return type->kind == HD_TYPE_STRUCT ? hd_type_member(module->types, type, index)
                                        : type->element;
}

uint64_t hd_spmd_part_offset(HdSpmdModule *module, const HdType *type, uint64_t index)
{
    if (type->kind == HD_TYPE_STRUCT)
        return hd_type_member_offset(module->types, type, index, module->width);
    return index * hd_spmd_size(module, type->element);
}

LLVMValueRef hd_spmd_private_constant(HdSpmdModule *module, LLVMValueRef value, const char *name)
{
    /* The dot keeps the name clear of any that the program gives to the linker. */
    LLVMValueRef global =
        hd_ir_private_constant(module->llvm, hd_format(module->arena, ".%s", name), value);
    LLVMSetUnnamedAddress(global, LLVMGlobalUnnamedAddr);
    return global;
}

LLVMValueRef hd_spmd_string(HdSpmdModule *module, const char *text)
{
    LLVMValueRef bytes = LLVMConstStringInContext2(module->context, text, strlen(text), false);
    LLVMValueRef global = hd_map_get(&module->strings, bytes);
    if (!global) {
        global = hd_spmd_private_constant(module, bytes, "text");
        hd_map_put(module->arena, &module->strings, bytes, global);
    }
    return global;
}
