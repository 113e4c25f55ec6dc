/* The checked constructors of types: pointers, arrays, vectors, functions, structs and enums. */
#include <string.h>

#include "sema/internal.h"

/* Far enough below 2^64 that no sum of members' sizes can wrap. */
#define MAX_TYPE_SIZE (UINT64_C(1) << 40)
/* A copy of a struct is code for each of these. */
enum { MOST_MEMBERS = 20000 };

static bool is_poison(const HdType *type)
{
    return type->kind == HD_TYPE_POISON;
}

static const HdType *within_limit(HdSema *sema, HdLoc loc, const HdType *type)
{
    if (type->weight <= HD_MAX_NESTING)
        return type;
    return hd_sema_error(sema, loc, "type has more parts than the limit of %d", HD_MAX_NESTING)
        ->type;
}

/* An unbound type is measured as varying, which is the most that it can need. */
static uint64_t size_of(HdSema *sema, const HdType *type)
{
    return hd_type_size(sema->types, type, sema->unit->width);
}

static const HdType *report_too_large(HdSema *sema, HdLoc loc)
{
    return hd_sema_error(sema, loc, "type is larger than the limit of 1 TiB")->type;
}

bool hd_require_complete(HdSema *sema, HdLoc loc, const HdType *type, const char *what)
{
    const HdType *part = type;
    while (part->kind == HD_TYPE_ARRAY && part->count)
        part = part->element;
    if (part->kind == HD_TYPE_ARRAY)
        hd_sema_error(sema, loc, "%s is an array with no size", what);
    else if (part->kind == HD_TYPE_VOID || part->kind == HD_TYPE_FUNCTION)
        hd_sema_error(sema, loc, "%s cannot have type '%s'", what, hd_spell(sema, type));
    else if (part->record && !part->record->is_complete)
        hd_sema_error(sema, loc, "%s needs struct '%s', which is not defined yet", what,
                      part->record->name);
    else
        return !is_poison(part);
    return false;
}

const HdType *hd_derive_rate(HdSema *sema, HdLoc loc, const HdType *type, HdRate rate,
                             bool replaces)
{
    if (rate == HD_UNBOUND || type->kind <= HD_TYPE_VOID)
        return type;
    /* In a template, the keyword overrides the rate that an argument brings. */
    bool overrides = replaces || sema->scope->instance || sema->scope->is_pattern;
    if (type->rate != HD_UNBOUND && type->rate != rate && !overrides)
        return hd_sema_error(sema, loc, "'%s' cannot be both uniform and varying",
                             hd_spell(sema, type))
            ->type;
    return hd_type_with_rate(sema->types, type, rate);
}

const HdType *hd_derive_pointer(HdSema *sema, HdLoc loc, const HdType *element, HdRate rate)
{
    if (is_poison(element))
        return element;
    if (element->kind == HD_TYPE_REFERENCE)
        return hd_sema_error(sema, loc, "a pointer cannot point to a reference")->type;
    element = hd_type_bind(sema->types, element, HD_UNIFORM);
    return within_limit(sema, loc, hd_type_pointer(sema->types, element, rate));
}

const HdType *hd_derive_reference(HdSema *sema, HdLoc loc, const HdType *element)
{
    if (is_poison(element))
        return element;
    if (element->kind == HD_TYPE_REFERENCE || element->kind == HD_TYPE_VOID ||
        element->kind == HD_TYPE_FUNCTION)
        return hd_sema_error(sema, loc, "a reference cannot refer to '%s'", hd_spell(sema, element))
            ->type;
    HdType fields = {.kind = HD_TYPE_REFERENCE,
                     .rate = HD_UNIFORM,
                     .element = hd_type_bind(sema->types, element, HD_VARYING)};
    return within_limit(sema, loc, hd_type_intern(sema->types, fields));
}

const HdType *hd_array_of(HdSema *sema, HdLoc loc, const HdType *element, uint64_t count)
{
    if (element->kind == HD_TYPE_REFERENCE)
        return hd_sema_error(sema, loc, "an array cannot hold references")->type;
    /* An initializer may yet size an inner array, and C code passes arrays of opaque structs. */
    bool may_be_incomplete = element->kind == HD_TYPE_ARRAY || (element->record && !count);
    if (!may_be_incomplete && !hd_require_complete(sema, loc, element, "an array's element"))
        return sema->poison->type;
    if (count > MAX_TYPE_SIZE / HD_MAX(size_of(sema, element), 1))
        return report_too_large(sema, loc);
    return within_limit(sema, loc, hd_type_sequence(sema->types, HD_TYPE_ARRAY, element, count));
}

/* Negative after an error. */
static int64_t read_count(HdSema *sema, HdExpr *expr, int64_t least, const char *what)
{
    int64_t count;
    if (!hd_expr_read_integer(sema, expr, what, &count))
        return -1;
    if (count >= least)
        return count;
    hd_sema_error(sema, expr->loc, "%s must be positive, but is %lld", what, (long long)count);
    return -1;
}

const HdType *hd_derive_array(HdSema *sema, HdLoc loc, const HdType *element, HdExpr *count)
{
    if (sema->scope->is_pattern)
        return within_limit(sema, loc, hd_pattern_sequence(sema, HD_TYPE_ARRAY, element, count));
    int64_t size = count ? read_count(sema, count, 0, "an array's size") : 0;
    return size < 0 ? sema->poison->type : hd_array_of(sema, loc, element, (uint64_t)size);
}

const HdType *hd_derive_vector(HdSema *sema, HdLoc loc, const HdType *element, HdExpr *count)
{
    if (sema->scope->is_pattern)
        return within_limit(sema, loc, hd_pattern_sequence(sema, HD_TYPE_VECTOR, element, count));
    int64_t size = read_count(sema, count, 1, "a short vector's length");
    if (size < 0 || is_poison(element))
        return sema->poison->type;
    if (!hd_type_is_number(element))
        return hd_sema_error(sema, loc, "a short vector cannot hold '%s'", hd_spell(sema, element))
            ->type;
    if (size > HD_MAX_VECTOR_COUNT)
        return hd_sema_error(sema, loc, "short vector is longer than the limit of %d",
                             HD_MAX_VECTOR_COUNT)
            ->type;
    return hd_type_sequence(sema->types, HD_TYPE_VECTOR, element, (uint64_t)size);
}

/* The type that a parameter has inside its function. */
static const HdType *parameter_type(HdSema *sema, const HdType *declared)
{
    const HdType *type = hd_type_bind(sema->types, declared, HD_VARYING);
    if (type->kind == HD_TYPE_ARRAY)
        return hd_type_pointer(sema->types, type->element, HD_UNIFORM);
    if (type->kind == HD_TYPE_FUNCTION)
        return hd_type_pointer(sema->types, type, HD_VARYING);
    return type;
}

static const HdType *check_parameter(HdSema *sema, const HdDeclaredParameter *parameter)
{
    const HdType *type = parameter->type;
    if (type->kind == HD_TYPE_VOID)
        return hd_sema_error(sema, parameter->loc, "a parameter cannot have type 'void'")->type;
    if (type->kind == HD_TYPE_ARRAY && type->element->kind == HD_TYPE_ARRAY &&
        !hd_require_complete(sema, parameter->loc, type->element, "the parameter's element"))
        return sema->poison->type;
    return hd_unqualified(sema, parameter_type(sema, type));
}

const HdType *hd_derive_function(HdSema *sema, HdLoc loc, const HdType *result,
                                 HdParameters parameters, unsigned specifiers)
{
    if (result->kind == HD_TYPE_ARRAY || result->kind == HD_TYPE_FUNCTION)
        result =
            hd_sema_error(sema, loc, "a function cannot return '%s'", hd_spell(sema, result))->type;
    if ((specifiers & HD_IS_TASK) && result->kind > HD_TYPE_VOID)
        result = hd_sema_error(sema, loc, "a task must return void")->type;

    const HdType **types = hd_new_array(sema->arena, const HdType *, parameters.count + 1);
    HD_EACH (i, parameters)
        types[i] = check_parameter(sema, &parameters.items[i]);
    HdType fields = {
        .kind = HD_TYPE_FUNCTION,
        .rate = HD_UNIFORM,
        .is_task = specifiers & HD_IS_TASK,
        .is_unmasked = specifiers & (HD_IS_UNMASKED | HD_IS_EXTERN_C),
        .element = hd_unqualified(sema, hd_type_bind(sema->types, result, HD_VARYING)),
        .count = parameters.count,
        .parameters = types,
    };
    return within_limit(sema, loc, hd_type_intern(sema->types, fields));
}

void hd_declare_type(HdSema *sema, HdLoc loc, const char *name, const HdType *type)
{
    const HdSymbol *old = hd_map_get(&sema->scope->symbols, name);
    if (old && old->kind == HD_SYMBOL_TYPE && (old->type == type || is_poison(type)))
        return;
    hd_scope_add(sema, sema->scope, HD_SYMBOL_TYPE, loc, name)->type = type;
}

void hd_declare_typedef(HdSema *sema, const HdDeclaration *declaration)
{
    hd_declare_type(sema, declaration->loc, declaration->name, declaration->type);
    HdSymbol *symbol = hd_map_get(&sema->scope->symbols, declaration->name);
    symbol->alignment = HD_MAX(symbol->alignment, declaration->alignment);
}

uint32_t hd_name_alignment(HdSema *sema, const char *name)
{
    const HdSymbol *symbol = hd_scope_find(sema, name);
    return symbol ? symbol->alignment : 0;
}

uint32_t hd_read_alignment(HdSema *sema, HdExpr *expr)
{
    enum { PAGE = 4096 }; /* a loader promises no more */
    int64_t bytes = read_count(sema, expr, 1, "an alignment");
    if (bytes > 0 && (bytes & (bytes - 1)))
        hd_sema_error(sema, expr->loc, "an alignment must be a power of two");
    else if (bytes > PAGE)
        hd_sema_error(sema, expr->loc, "alignment is more than the limit of %d", PAGE);
    else if (bytes > 0)
        return (uint32_t)bytes;
    return 0;
}

/* Headers and mangled names show it, so it comes from the place: units that include one definition
 * then agree on it, and other units do not use it. */
static const char *name_or_invent(HdSema *sema, HdLoc loc, const char *name)
{
    if (name)
        return name;
    const char *slash = strrchr(loc.file, '/');
    char *text = hd_format(sema->arena, "anonymous_%s_%u", slash ? slash + 1 : loc.file, loc.line);
    for (char *c = text; *c; c++)
        if (!(*c >= '0' && *c <= '9') && !((*c | 0x20) >= 'a' && (*c | 0x20) <= 'z'))
            *c = '_';
    name = hd_intern_string(sema->arena, sema->names, text);
    unsigned *uses = hd_map_get(&sema->invented, name);
    if (uses)
        return hd_format(sema->arena, "%sn%u", name, ++*uses);
    hd_map_put(sema->arena, &sema->invented, name, hd_new(sema->arena, unsigned));
    return name;
}

static const HdType *new_struct(HdSema *sema, HdLoc loc, const char *name)
{
    HdRecord *record = hd_new(sema->arena, HdRecord);
    record->name = name_or_invent(sema, loc, name);
    record->loc = loc;
    const HdType *type =
        hd_type_intern(sema->types, (HdType){.kind = HD_TYPE_STRUCT, .record = record});
    if (name)
        hd_declare_type(sema, loc, name, type);
    return type;
}

const HdType *hd_struct_named(HdSema *sema, HdLoc loc, const char *name)
{
    const HdType *type = hd_name_type(sema, name);
    if (!type)
        return new_struct(sema, loc, name);
    if (type->record || is_poison(type))
        return type;
    return hd_sema_error(sema, loc, "'%s' is not a struct", name)->type;
}

const HdType *hd_struct_open(HdSema *sema, HdLoc loc, const char *name)
{
    const HdSymbol *old = name ? hd_map_get(&sema->scope->symbols, name) : NULL;
    bool is_forward =
        old && old->kind == HD_SYMBOL_TYPE && old->type->record && !old->type->record->depth;
    const HdType *type = is_forward ? old->type : new_struct(sema, loc, name);
    type->record->loc = loc;
    type->record->depth = 1;
    return type;
}

bool hd_find_member(const HdRecord *record, const char *name, size_t *index)
{
    *index = (uintptr_t)hd_map_get(&record->positions, name) - 1;
    return *index < record->members.count;
}

static const HdType *check_member(HdSema *sema, HdRecord *record, const HdMember *member)
{
    const HdType *type = member->type;
    /* An array with no size takes no room, and reaches what lies after the struct. */
    if (!hd_require_complete(sema, member->loc, type->kind == HD_TYPE_ARRAY ? type->element : type,
                             hd_format(sema->arena, "member '%s'", member->name)))
        return sema->poison->type;

    uint32_t depth = 1;
    for (; type->kind == HD_TYPE_ARRAY; type = type->element)
        depth++;
    depth += type->record ? type->record->depth : 0;
    if (depth > HD_MAX_NESTING)
        return hd_sema_error(sema, member->loc, "struct nests deeper than the limit of %d",
                             HD_MAX_NESTING)
            ->type;
    uint32_t inner = type->record ? type->record->breadth : 0;
    bool was_reported = HD_MAX(record->breadth, inner) > MOST_MEMBERS;
    record->breadth = HD_MIN(record->breadth + 1 + inner, MOST_MEMBERS + 1u);
    if (record->breadth > MOST_MEMBERS) {
        if (!was_reported)
            hd_sema_error(sema, member->loc,
                          "struct has more members than the limit of %d, counting nested ones",
                          MOST_MEMBERS);
        return sema->poison->type;
    }
    record->depth = HD_MAX(record->depth, depth);
    return member->type;
}

void hd_struct_add(HdSema *sema, const HdType *structure, HdMember member)
{
    HdRecord *record = structure->record;
    size_t index;
    if (hd_find_member(record, member.name, &index)) {
        hd_sema_error(sema, member.loc, "struct '%s' already has a member '%s'", record->name,
                      member.name);
        return;
    }
    member.type = check_member(sema, record, &member);
    hd_push(sema->arena, &record->members, member);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the map's values are pointers */
    hd_map_put(sema->arena, &record->positions, member.name, (void *)record->members.count);
}

void hd_struct_close(HdSema *sema, const HdType *structure)
{
    HdRecord *record = structure->record;
    if (size_of(sema, structure) > MAX_TYPE_SIZE) {
        report_too_large(sema, record->loc);
        HD_EACH (i, record->members)
            record->members.items[i].type = sema->poison->type;
    }
    record->is_complete = true;
}

const HdType *hd_enum_named(HdSema *sema, HdLoc loc, const char *name)
{
    const HdType *type = hd_name_type(sema, name);
    if (!type)
        return hd_name_unknown_type(sema, loc, name);
    if (type->enumeration || is_poison(type))
        return type;
    return hd_sema_error(sema, loc, "'%s' is not an enum", name)->type;
}

const HdType *hd_enum_open(HdSema *sema, HdLoc loc, const char *name)
{
    HdEnum *enumeration = hd_new(sema->arena, HdEnum);
    enumeration->name = name_or_invent(sema, loc, name);
    enumeration->loc = loc;
    const HdType *type =
        hd_type_intern(sema->types, (HdType){.kind = HD_TYPE_ENUM, .enumeration = enumeration});
    if (name)
        hd_declare_type(sema, loc, name, type);
    return type;
}

void hd_enum_add(HdSema *sema, const HdType *enumeration, HdLoc loc, const char *name,
                 HdExpr *value)
{
    HdEnum *definition = enumeration->enumeration;
    size_t count = definition->enumerators.count;
    int64_t number = count ? (uint32_t)(definition->enumerators.items[count - 1].value + 1) : 0;
    if (value && hd_expr_read_integer(sema, value, "an enumerator's value", &number) &&
        (number < INT32_MIN || number > UINT32_MAX))
        hd_sema_error(sema, loc, "the value of '%s' does not fit in 32 bits", name);
    hd_push(sema->arena, &definition->enumerators, (HdEnumerator){name, (uint32_t)number});
    hd_scope_add(sema, sema->scope, HD_SYMBOL_VALUE, loc, name)->value =
        hd_literal(sema, loc, hd_type_with_rate(sema->types, enumeration, HD_UNIFORM),
                   (HdScalar){.bits = (uint32_t)number});
}
