/* Interns types, derives one from another, and names them. */
#include <string.h>

#include "sema/type_table.h"

static const struct {
    const char *name;
    unsigned size;
} kinds[HD_TYPE_FUNCTION + 1] = {
    [HD_TYPE_POISON] = {"<error>", 1}, [HD_TYPE_VOID] = {"void", 1},
    [HD_TYPE_BOOL] = {"bool", 1},      [HD_TYPE_INT8] = {"int8", 1},
    [HD_TYPE_UINT8] = {"uint8", 1},    [HD_TYPE_INT16] = {"int16", 2},
    [HD_TYPE_UINT16] = {"uint16", 2},  [HD_TYPE_FLOAT16] = {"float16", 2},
    [HD_TYPE_INT32] = {"int32", 4},    [HD_TYPE_UINT32] = {"uint32", 4},
    [HD_TYPE_FLOAT] = {"float", 4},    [HD_TYPE_INT64] = {"int64", 8},
    [HD_TYPE_UINT64] = {"uint64", 8},  [HD_TYPE_DOUBLE] = {"double", 8},
    [HD_TYPE_ENUM] = {NULL, 4},        [HD_TYPE_POINTER] = {NULL, 8},
    [HD_TYPE_REFERENCE] = {NULL, 8},   [HD_TYPE_FUNCTION] = {NULL, 1},
};

HdTypes *hd_types_new(HdArena *arena)
{
    HdTypes *types = hd_new(arena, HdTypes);
    types->arena = arena;
    return types;
}

const HdType *hd_type_intern(HdTypes *types, HdType fields)
{
    /* Copied field by field, because the padding is part of the key. */
    HdType key;
    memset(&key, 0, sizeof key);
    key.kind = fields.kind;
    key.rate = fields.rate;
    key.is_const = fields.is_const;
    key.is_task = fields.is_task;
    key.is_unmasked = fields.is_unmasked;
    key.element = fields.element;
    key.count = fields.count;
    key.record = fields.record;
    key.enumeration = fields.enumeration;

    uint64_t weight = 1 + (fields.element ? (uint64_t)fields.element->weight : 0);
    if (fields.kind == HD_TYPE_FUNCTION && fields.count) {
        key.parameters = (const HdType *const *)hd_intern(
            types->arena, &types->interned, fields.parameters, fields.count * sizeof(HdType *));
        for (size_t i = 0; i < fields.count; i++)
            weight += fields.parameters[i]->weight;
    }
    key.weight = (uint32_t)HD_MIN(weight, UINT32_MAX);
    return (const HdType *)hd_intern(types->arena, &types->interned, &key, sizeof key);
}

const HdType *hd_type_basic(HdTypes *types, HdTypeKind kind, HdRate rate)
{
    if (kind <= HD_TYPE_VOID)
        rate = HD_UNIFORM;
    const HdType **type = &types->basic[kind][rate];
    if (!*type)
        *type = hd_type_intern(types, (HdType){.kind = kind, .rate = rate});
    return *type;
}

const HdType *hd_type_pointer(HdTypes *types, const HdType *element, HdRate rate)
{
    return hd_type_intern(types,
                          (HdType){.kind = HD_TYPE_POINTER, .rate = rate, .element = element});
}

const HdType *hd_type_sequence(HdTypes *types, HdTypeKind kind, const HdType *element,
                               uint64_t count)
{
    return hd_type_intern(types, (HdType){.kind = kind,
                                          .rate = element->rate,
                                          .is_const = element->is_const,
                                          .element = element,
                                          .count = count});
}

static const HdType *qualify(HdTypes *types, const HdType *type, HdRate rate, bool is_const)
{
    if (type->rate == rate && type->is_const == is_const)
        return type;
    if (type->kind == HD_TYPE_POISON || type->kind == HD_TYPE_REFERENCE ||
        type->kind == HD_TYPE_FUNCTION)
        return type;
    if (type->kind == HD_TYPE_ARRAY || type->kind == HD_TYPE_VECTOR)
        return hd_type_sequence(types, type->kind, qualify(types, type->element, rate, is_const),
                                type->count);
    if (type->kind <= HD_TYPE_DOUBLE && !is_const)
        return hd_type_basic(types, type->kind, rate);
    HdType fields = *type;
    fields.rate = type->kind == HD_TYPE_VOID || hd_type_soa_width(type) ? HD_UNIFORM : rate;
    fields.is_const = is_const;
    return hd_type_intern(types, fields);
}

const HdType *hd_type_with_rate(HdTypes *types, const HdType *type, HdRate rate)
{
    return qualify(types, type, rate, type->is_const);
}

const HdType *hd_type_with_const(HdTypes *types, const HdType *type, bool is_const)
{
    return qualify(types, type, type->rate, is_const);
}

const HdType *hd_type_bind(HdTypes *types, const HdType *type, HdRate rate)
{
    return type->rate == HD_UNBOUND ? hd_type_with_rate(types, type, rate) : type;
}

const HdType *hd_type_member(HdTypes *types, const HdType *structure, size_t index)
{
    const HdType *type = structure->record->members.items[index].type;
    return qualify(types, type, type->rate == HD_UNBOUND ? structure->rate : type->rate,
                   type->is_const || structure->is_const);
}

unsigned hd_type_soa_width(const HdType *type)
{
    return type->record ? type->record->soa_width : 0;
}

const HdType *hd_type_soa_element(HdTypes *types, const HdType *block)
{
    HdType fields = *block;
    fields.record = block->record->plain;
    return hd_type_intern(types, fields);
}

bool hd_type_points_to_soa(const HdType *type)
{
    return type->kind == HD_TYPE_POINTER && hd_type_soa_width(type->element);
}

const HdType *hd_type_without_vector(const HdType *type)
{
    return type->kind == HD_TYPE_VECTOR ? type->element : type;
}

bool hd_type_is_float(const HdType *type)
{
    return type->kind == HD_TYPE_FLOAT16 || type->kind == HD_TYPE_FLOAT ||
           type->kind == HD_TYPE_DOUBLE;
}

bool hd_type_is_integer(const HdType *type)
{
    return hd_type_is_number(type) && type->kind != HD_TYPE_BOOL && !hd_type_is_float(type);
}

bool hd_type_is_signed(const HdType *type)
{
    return type->kind == HD_TYPE_INT8 || type->kind == HD_TYPE_INT16 ||
           type->kind == HD_TYPE_INT32 || type->kind == HD_TYPE_INT64;
}

bool hd_type_is_aggregate(const HdType *type)
{
    return type->kind == HD_TYPE_ARRAY || type->kind == HD_TYPE_VECTOR ||
           type->kind == HD_TYPE_STRUCT;
}

bool hd_type_is_number(const HdType *type)
{
    return type->kind >= HD_TYPE_BOOL && type->kind <= HD_TYPE_ENUM;
}

bool hd_type_is_scalar(const HdType *type)
{
    return hd_type_is_number(type) || type->kind == HD_TYPE_POINTER;
}

unsigned hd_type_scalar_size(const HdType *type)
{
    return kinds[type->kind].size;
}

static const char *const rate_names[] = {"", "uniform", "varying", "dependent"};

static bool needs_parentheses(const HdType *pointee)
{
    return pointee->kind == HD_TYPE_ARRAY || pointee->kind == HD_TYPE_FUNCTION;
}

/* As in C, a type is written partly before the place of the declared name and partly after. */
static void write_before(HdText *text, const HdType *type)
{
    if (hd_type_soa_width(type)) {
        hd_text_printf(text, "%ssoa<%u> %s", type->is_const ? "const " : "",
                       type->record->soa_width, type->record->plain->name);
        return;
    }
    if (!type->element) {
        bool has_rate = type->rate != HD_UNBOUND && type->kind > HD_TYPE_VOID;
        const char *name = kinds[type->kind].name;
        if (!name)
            name = type->record ? type->record->name : type->enumeration->name;
        hd_text_printf(text, "%s%s%s%s", type->is_const ? "const " : "",
                       has_rate ? rate_names[type->rate] : "", has_rate ? " " : "", name);
        return;
    }
    write_before(text, type->element);
    if (type->kind == HD_TYPE_VECTOR)
        hd_text_printf(text, "<%llu>", (unsigned long long)type->count);
    else if (type->kind == HD_TYPE_REFERENCE)
        hd_text_printf(text, " %s&", needs_parentheses(type->element) ? "(" : "");
    else if (type->kind == HD_TYPE_POINTER)
        hd_text_printf(text, " %s*%s%s%s", needs_parentheses(type->element) ? "(" : "",
                       type->is_const ? " const" : "", type->rate == HD_UNBOUND ? "" : " ",
                       rate_names[type->rate]);
}

static void write_after(HdText *text, const HdType *type)
{
    for (; type->element; type = type->element) {
        if (type->kind == HD_TYPE_FUNCTION) {
            hd_text_printf(text, "(");
            for (size_t i = 0; i < type->count; i++) {
                hd_text_printf(text, "%s", i ? ", " : "");
                write_before(text, type->parameters[i]);
                write_after(text, type->parameters[i]);
            }
            hd_text_printf(text, ")%s%s", type->is_task ? " task" : "",
                           type->is_unmasked ? " unmasked" : "");
        } else if (type->kind == HD_TYPE_ARRAY) {
            /* A precision of zero prints nothing for an unsized array. */
            hd_text_printf(text, "[%.0llu]", (unsigned long long)type->count);
        } else if (needs_parentheses(type->element)) {
            hd_text_printf(text, ")");
        }
    }
}

const char *hd_type_name(HdTypes *types, const HdType *type)
{
    HdText text = {.arena = types->arena};
    write_before(&text, type);
    write_after(&text, type);
    return text.bytes;
}
