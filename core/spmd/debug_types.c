/* The language's types in DWARF. A varying scalar is an array with an element for each lane. */
#include <llvm-c/DebugInfo.h>
#include <string.h>

#include "spmd/debug_info.h"

enum {
    DW_ATE_BOOLEAN = 2,
    DW_ATE_FLOAT = 4,
    DW_ATE_SIGNED = 5,
    DW_ATE_UNSIGNED = 7,
    DW_TAG_REFERENCE_TYPE = 0x10,
    DW_TAG_STRUCTURE_TYPE = 0x13,
    POINTER_BITS = 64,
};

static uint64_t bits_of(HdSpmdModule *module, const HdType *type)
{
    return 8 * hd_spmd_size(module, type);
}

static LLVMMetadataRef array_type(HdSpmdModule *module, const HdType *whole, const HdType *element,
                                  uint64_t count)
{
    LLVMDIBuilderRef builder = module->debug->builder;
    LLVMMetadataRef range = LLVMDIBuilderGetOrCreateSubrange(builder, 0, (int64_t)count);
    return LLVMDIBuilderCreateArrayType(builder, bits_of(module, whole), 0,
                                        hd_debug_type(module, element), &range, 1);
}

static LLVMMetadataRef number_type(HdSpmdModule *module, const HdType *type)
{
    const char *name = strrchr(hd_type_name(module->types, type), ' ') + 1;
    LLVMDWARFTypeEncoding encoding = type->kind == HD_TYPE_BOOL ? DW_ATE_BOOLEAN
                                     : hd_type_is_float(type)   ? DW_ATE_FLOAT
                                     : hd_type_is_signed(type)  ? DW_ATE_SIGNED
                                                                : DW_ATE_UNSIGNED;
    return LLVMDIBuilderCreateBasicType(module->debug->builder, name, strlen(name),
                                        bits_of(module, type), encoding, LLVMDIFlagZero);
}

static LLVMMetadataRef enum_type(HdSpmdModule *module, const HdType *type)
{
    LLVMDIBuilderRef builder = module->debug->builder;
    const HdEnum *source = type->enumeration;
    LLVMMetadataRef *values =
        hd_new_array(module->arena, LLVMMetadataRef, source->enumerators.count);
    HD_EACH (i, source->enumerators) {
        HdEnumerator value = source->enumerators.items[i];
        values[i] = LLVMDIBuilderCreateEnumerator(builder, value.name, strlen(value.name),
                                                  value.value, true);
    }
    return LLVMDIBuilderCreateEnumerationType(
        builder, NULL, source->name, strlen(source->name),
        hd_debug_info_file(module, source->loc.file), source->loc.line, bits_of(module, type), 0,
        values, (unsigned)source->enumerators.count,
        hd_debug_type(module, hd_type_basic(module->types, HD_TYPE_UINT32, HD_UNIFORM)));
}

static LLVMMetadataRef function_type(HdSpmdModule *module, const HdType *type)
{
    LLVMMetadataRef *types = hd_new_array(module->arena, LLVMMetadataRef, type->count + 1);
    types[0] = hd_debug_type(module, type->element);
    for (uint64_t i = 0; i < type->count; i++)
        types[i + 1] = hd_debug_type(module, type->parameters[i]);
    return LLVMDIBuilderCreateSubroutineType(module->debug->builder, NULL, types,
                                             (unsigned)type->count + 1, LLVMDIFlagZero);
}

static const char *struct_name(HdSpmdModule *module, const HdType *type)
{
    return hd_format(module->arena, "%s%s", type->rate == HD_VARYING ? "varying_" : "",
                     type->record->name);
}

/* Structs can point at each other without end, so they are defined later, one by one. */
static LLVMMetadataRef struct_placeholder(HdSpmdModule *module, const HdType *type)
{
    const char *name = struct_name(module, type);
    if (!type->record->is_complete)
        return LLVMDIBuilderCreateForwardDecl(module->debug->builder, DW_TAG_STRUCTURE_TYPE, name,
                                              strlen(name), NULL, NULL, 0, 0, 0, 0, "", 0);
    hd_push(module->arena, &module->debug->structs, type);
    return LLVMDIBuilderCreateReplaceableCompositeType(
        module->debug->builder, DW_TAG_STRUCTURE_TYPE, name, strlen(name), NULL, NULL, 0, 0, 0, 0,
        LLVMDIFlagZero, "", 0);
}

static LLVMMetadataRef describe(HdSpmdModule *module, const HdType *type)
{
    LLVMDIBuilderRef builder = module->debug->builder;
    switch (type->kind) {
    case HD_TYPE_REFERENCE:
        return LLVMDIBuilderCreateReferenceType(builder, DW_TAG_REFERENCE_TYPE,
                                                hd_debug_type(module, type->element));
    case HD_TYPE_ARRAY:
    case HD_TYPE_VECTOR:
        return array_type(module, type, type->element, type->count);
    case HD_TYPE_STRUCT:
        return struct_placeholder(module, type);
    case HD_TYPE_FUNCTION:
        return function_type(module, type);
    default:
        break;
    }
    if (type->rate == HD_VARYING)
        return array_type(module, type, hd_type_with_rate(module->types, type, HD_UNIFORM),
                          module->width);
    if (type->kind == HD_TYPE_POINTER)
        return LLVMDIBuilderCreatePointerType(builder, hd_debug_type(module, type->element),
                                              POINTER_BITS, 0, 0, "", 0);
    return type->kind == HD_TYPE_ENUM ? enum_type(module, type) : number_type(module, type);
}

LLVMMetadataRef hd_debug_type(HdSpmdModule *module, const HdType *type)
{
    if (type->kind == HD_TYPE_VOID)
        return NULL;
    if (type->is_const)
        type = hd_type_with_const(module->types, type, false);
    LLVMMetadataRef node = hd_map_get(&module->debug->types, type);
    if (!node) {
        node = describe(module, type);
        hd_map_put(module->arena, &module->debug->types, type, node);
    }
    return node;
}

static LLVMMetadataRef define_struct(HdSpmdModule *module, const HdType *type, size_t number)
{
    LLVMDIBuilderRef builder = module->debug->builder;
    const HdRecord *record = type->record;
    LLVMMetadataRef file = record->loc.file ? hd_debug_info_file(module, record->loc.file) : NULL;
    LLVMMetadataRef *members = hd_new_array(module->arena, LLVMMetadataRef, record->members.count);
    HD_EACH (i, record->members) {
        const HdMember *member = &record->members.items[i];
        const HdType *part = hd_spmd_part_type(module, type, i);
        members[i] = LLVMDIBuilderCreateMemberType(
            builder, NULL, member->name, strlen(member->name), file, member->loc.line,
            bits_of(module, part), 0, 8 * hd_spmd_part_offset(module, type, i), LLVMDIFlagZero,
            hd_debug_type(module, part));
    }
    /* Without it, LLVM would merge and free structs that turn out equal. */
    const char *identity = hd_format(module->arena, "%s:%zu", module->options.file, number);
    const char *name = struct_name(module, type);
    return LLVMDIBuilderCreateStructType(builder, NULL, name, strlen(name), file, record->loc.line,
                                         bits_of(module, type), 0, LLVMDIFlagZero, NULL, members,
                                         (unsigned)record->members.count, 0, NULL, identity,
                                         strlen(identity));
}

void hd_debug_define_structs(HdSpmdModule *module)
{
    HdDebugInfo *debug = module->debug;
    HD_LIST(LLVMMetadataRef) definitions = {0};
    HD_EACH (i, debug->structs)
        hd_push(module->arena, &definitions, define_struct(module, debug->structs.items[i], i));
    HD_EACH (i, definitions)
        LLVMMetadataReplaceAllUsesWith(hd_debug_type(module, debug->structs.items[i]),
                                       definitions.items[i]);
}
