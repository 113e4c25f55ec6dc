/* Types. */
#include "builder/internal.h"
#include "builder/run.h"

static const HdDataKind data_kinds[] = {
    [HD_TYPE_VOID] = HD_DATA_VOID,           [HD_TYPE_BOOL] = HD_DATA_BOOL,
    [HD_TYPE_INT8] = HD_DATA_INT8,           [HD_TYPE_UINT8] = HD_DATA_UINT8,
    [HD_TYPE_INT16] = HD_DATA_INT16,         [HD_TYPE_UINT16] = HD_DATA_UINT16,
    [HD_TYPE_INT32] = HD_DATA_INT32,         [HD_TYPE_UINT32] = HD_DATA_UINT32,
    [HD_TYPE_INT64] = HD_DATA_INT64,         [HD_TYPE_UINT64] = HD_DATA_UINT64,
    [HD_TYPE_FLOAT16] = HD_DATA_FLOAT16,     [HD_TYPE_FLOAT] = HD_DATA_FLOAT,
    [HD_TYPE_DOUBLE] = HD_DATA_DOUBLE,       [HD_TYPE_ENUM] = HD_DATA_UINT32,
    [HD_TYPE_POINTER] = HD_DATA_POINTER,     [HD_TYPE_ARRAY] = HD_DATA_ARRAY,
    [HD_TYPE_REFERENCE] = HD_DATA_REFERENCE, [HD_TYPE_VECTOR] = HD_DATA_VECTOR,
    [HD_TYPE_STRUCT] = HD_DATA_STRUCT,       [HD_TYPE_FUNCTION] = HD_DATA_FUNCTION,
};

HdDataKind hd_data_kind(HdTypeKind kind)
{
    return data_kinds[kind];
}

HdTypeKind hd_builder_number_kind(HdBuilder *b, HdDataKind kind)
{
    for (HdTypeKind number = HD_TYPE_BOOL; number <= HD_TYPE_DOUBLE; number++)
        if (hd_data_kind(number) == kind)
            return number;
    hd_builder_refuse(b, "%d is not the kind of a number", (int)kind);
    return HD_TYPE_POISON;
}

HdBuiltType hd_builder_type_handle(HdBuilder *b, const HdType *type)
{
    if (!hd_builder_ok(b))
        return (HdBuiltType){0};
    HdArena *arena = b->sema->arena;
    HdBuiltType *handle = hd_map_get(&b->type_handles, type);
    if (!handle) {
        hd_push(arena, &b->types, type);
        handle = hd_new(arena, HdBuiltType);
        *handle = (HdBuiltType){b->identity, b->types.count};
        hd_map_put(arena, &b->type_handles, type, handle);
    }
    return *handle;
}

const HdType *hd_builder_type(HdBuilder *b, HdBuiltType type)
{
    if (!type.owner && !type.slot)
        hd_builder_refuse(b, "expected a type, but found none");
    else if (type.owner != b->identity || type.slot - 1 >= b->types.count)
        hd_builder_refuse(b, "this type is not from this build");
    return hd_builder_ok(b) ? b->types.items[type.slot - 1] : b->sema->poison->type;
}

HdBuiltType hd_build_type(HdBuilder *b, const char *spelling)
{
    HdDetour detour;
    if (!hd_builder_begin_spelling(b, spelling, &detour))
        return (HdBuiltType){0};
    HdParser *p = b->parser;
    const HdType *type = NULL;
    if (hd_parser_sees_type(p, 0))
        type = hd_parse_type_name(p);
    else if (p->kind == HD_TOKEN_NAME)
        hd_name_unknown_type(b->sema, b->loc, p->token->text);
    if (!type)
        hd_builder_refuse(b, "'%s' is not a type", spelling);
    hd_builder_end_spelling(b, detour);
    return hd_builder_type_handle(b, type);
}

HdBuiltType hd_build_scalar(HdBuilder *b, HdDataKind kind)
{
    HdTypeKind basic = kind == HD_DATA_VOID ? HD_TYPE_VOID : hd_builder_number_kind(b, kind);
    return hd_builder_type_handle(b, hd_type_basic(b->sema->types, basic, HD_UNBOUND));
}

/* Poison for a type that takes no qualifier. */
static const HdType *qualifiable(HdBuilder *b, HdBuiltType handle)
{
    const HdType *type = hd_builder_type(b, handle);
    if (type->kind != HD_TYPE_REFERENCE && type->kind != HD_TYPE_FUNCTION)
        return type;
    hd_builder_refuse(b, "'%s' cannot be uniform, varying or const", hd_spell(b->sema, type));
    return b->sema->poison->type;
}

static HdBuiltType with_rate(HdBuilder *b, HdBuiltType type, HdRate rate)
{
    return hd_builder_type_handle(b, hd_type_with_rate(b->sema->types, qualifiable(b, type), rate));
}

HdBuiltType hd_build_uniform(HdBuilder *b, HdBuiltType type)
{
    return with_rate(b, type, HD_UNIFORM);
}

HdBuiltType hd_build_varying(HdBuilder *b, HdBuiltType type)
{
    return with_rate(b, type, HD_VARYING);
}

HdBuiltType hd_build_const(HdBuilder *b, HdBuiltType type)
{
    return hd_builder_type_handle(b,
                                  hd_type_with_const(b->sema->types, qualifiable(b, type), true));
}

HdBuiltType hd_build_pointer(HdBuilder *b, HdBuiltType element)
{
    return hd_builder_type_handle(
        b, hd_derive_pointer(b->sema, b->loc, hd_builder_type(b, element), HD_UNBOUND));
}

HdBuiltType hd_build_reference(HdBuilder *b, HdBuiltType element)
{
    return hd_builder_type_handle(
        b, hd_derive_reference(b->sema, b->loc, hd_builder_type(b, element)));
}

HdBuiltType hd_build_array(HdBuilder *b, HdBuiltType element, uint64_t count)
{
    return hd_builder_type_handle(b,
                                  hd_array_of(b->sema, b->loc, hd_builder_type(b, element), count));
}

HdBuiltType hd_build_vector(HdBuilder *b, HdBuiltType element, uint64_t count)
{
    const HdType *type = hd_builder_type(b, element);
    if (!hd_builder_ok(b))
        return (HdBuiltType){0};
    HdExpr *length = hd_expr_integer(b->sema, b->loc, HD_TYPE_UINT64, count);
    return hd_builder_type_handle(b, hd_derive_vector(b->sema, b->loc, type, length));
}

HdBuiltType hd_build_struct(HdBuilder *b, const char *name, const HdField *members, size_t count)
{
    name = hd_builder_new_name(b, name);
    if (!hd_builder_has_items(b, members, count))
        return (HdBuiltType){0};
    const HdType *structure = hd_struct_open(b->sema, b->loc, name);
    for (size_t i = 0; i < count && hd_builder_ok(b); i++) {
        HdMember member = {.name = hd_builder_new_name(b, members[i].name), .loc = b->loc};
        member.type = hd_builder_type(b, members[i].type);
        hd_struct_add(b->sema, structure, member);
    }
    hd_struct_close(b->sema, structure);
    return hd_builder_type_handle(b, structure);
}

bool hd_build_describe(HdBuilder *b, HdBuiltType handle, HdBuiltTypeInfo *info)
{
    const HdType *type = hd_builder_type(b, handle);
    if (!info)
        return hd_builder_refuse(b, "expected room for a description, but found NULL");
    *info = (HdBuiltTypeInfo){
        .kind = hd_data_kind(type->kind),
        .name = hd_spell(b->sema, type),
        .is_const = type->is_const,
        .is_uniform = type->rate == HD_UNIFORM,
        .is_varying = type->rate == HD_VARYING,
        .element = type->element ? hd_builder_type_handle(b, type->element) : (HdBuiltType){0},
        .count = type->record ? type->record->members.count : type->count,
    };
    return hd_builder_ok(b);
}

HdBuiltType hd_build_type_of(HdBuilder *b, HdNode node)
{
    HdExpr *expr = hd_builder_expr(b, node);
    return hd_builder_type_handle(
        b, (hd_is_overload_set(expr) ? hd_value(b->sema, expr) : expr)->type);
}
