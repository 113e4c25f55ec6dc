/* Patterns, and the deduction of a template's arguments by matching types against them.
 *
 * In a pattern, a type parameter is an enum of the rate HD_DEPENDENT, which every constructor
 * takes, and a value parameter is a variable. Stand-ins go by position, so two declarations of one
 * template have the same type. */
#include "sema/internal.h"

/* The count, too large to be real, of a sequence in a pattern whose size is not yet known. Those
 * above it are the value parameters. A vector's stays small, as a cast may write out its elements.
 */
static uint64_t unknown_count(HdTypeKind kind)
{
    return kind == HD_TYPE_VECTOR ? HD_MAX_VECTOR_COUNT + 1 : UINT64_C(1) << 62;
}

const HdType *hd_stand_in(HdSema *sema, size_t position)
{
    while (sema->stand_ins.count <= position) {
        HdEnum *enumeration = hd_new(sema->arena, HdEnum);
        enumeration->position = sema->stand_ins.count + 1;
        enumeration->name = hd_format(sema->arena, "T%zu", enumeration->position);
        HdType fields = {.kind = HD_TYPE_ENUM, .rate = HD_DEPENDENT, .enumeration = enumeration};
        hd_push(sema->arena, &sema->stand_ins, hd_type_intern(sema->types, fields));
    }
    return sema->stand_ins.items[position];
}

const HdType *hd_pattern_sequence(HdSema *sema, HdTypeKind kind, const HdType *element,
                                  const HdExpr *count)
{
    if (element->kind == HD_TYPE_POISON || (count && hd_is_poison(count)))
        return sema->poison->type;
    uint64_t size = 0;
    if (count) {
        const HdExpr *value = hd_known_value(count);
        size = unknown_count(kind);
        if (value->kind == HD_EXPR_CONSTANT)
            size = HD_MIN(value->constant.value.bits, size);
        if (value->kind == HD_EXPR_VARIABLE)
            size += value->variable->position;
    }
    return hd_type_sequence(sema->types, kind, element, size);
}

static size_t position_of(const HdType *pattern)
{
    return pattern->enumeration ? pattern->enumeration->position : 0;
}

int hd_pattern_detail(const HdType *pattern)
{
    if (position_of(pattern))
        return pattern->is_const + (pattern->rate != HD_DEPENDENT);
    int detail = 3 + (pattern->count && pattern->count < unknown_count(pattern->kind));
    if (pattern->kind == HD_TYPE_REFERENCE)
        detail = 0;
    for (size_t i = 0; pattern->kind == HD_TYPE_FUNCTION && i < pattern->count; i++)
        detail += hd_pattern_detail(pattern->parameters[i]);
    return detail + (pattern->element ? hd_pattern_detail(pattern->element) : 0);
}

typedef struct Deduction {
    HdSema *sema;
    HdTemplateParameters parameters;
    HdTemplateArgument *arguments; /* a NULL type until it is known */
    size_t given;                  /* the first ones, which were written out */
    bool has_conflict;
} Deduction;

static void deduce_type(Deduction *d, const HdType *pattern, const HdType *type)
{
    HdTypes *types = d->sema->types;
    size_t index = position_of(pattern) - 1;
    if (index < d->given)
        return;
    /* The keyword in "uniform T" is taken to be there because T is otherwise varying. */
    if (pattern->rate != HD_DEPENDENT)
        type =
            hd_type_with_rate(types, type, pattern->rate == HD_UNIFORM ? HD_VARYING : HD_UNIFORM);
    if (pattern->is_const)
        type = hd_unqualified(d->sema, type);

    const HdType *earlier = d->arguments[index].type;
    if (earlier) {
        HdRate rate = hd_rate_join(earlier->rate, type->rate);
        bool is_const = earlier->is_const || type->is_const;
        earlier = hd_type_with_const(types, hd_type_with_rate(types, earlier, rate), is_const);
        type = hd_type_with_const(types, hd_type_with_rate(types, type, rate), is_const);
        d->has_conflict |= earlier != type;
    }
    d->arguments[index].type = type;
}

static void deduce_count(Deduction *d, size_t index, uint64_t count)
{
    HdTemplateArgument *argument = &d->arguments[index];
    if (index < d->given)
        return;
    d->has_conflict |= argument->type && argument->value != count;
    *argument = (HdTemplateArgument){
        .type = hd_uniform(d->sema, HD_TYPE_UINT64), .value = count, .is_value = true};
}

/* Parts of different shapes teach nothing; the conversion of the argument then decides. */
static void match(Deduction *d, const HdType *pattern, const HdType *type)
{
    if (position_of(pattern)) {
        deduce_type(d, pattern, type);
        return;
    }
    /* In a pattern, soa<N> T is written as T<N>. */
    if (pattern->kind == HD_TYPE_VECTOR && hd_type_soa_width(type))
        type = hd_type_sequence(d->sema->types, HD_TYPE_VECTOR,
                                hd_type_soa_element(d->sema->types, type), hd_type_soa_width(type));
    if (pattern->kind != type->kind || !pattern->element)
        return;
    uint64_t unknown = unknown_count(pattern->kind);
    if (pattern->count > unknown && type->count)
        deduce_count(d, (size_t)(pattern->count - unknown - 1), type->count);
    if (pattern->kind == HD_TYPE_FUNCTION && pattern->count == type->count)
        for (size_t i = 0; i < pattern->count; i++)
            match(d, pattern->parameters[i], type->parameters[i]);
    match(d, pattern->element, type->element);
}

static void match_argument(Deduction *d, const HdType *pattern, const HdExpr *argument)
{
    if (hd_is_overload_set(argument)) {
        const HdFunction *only = hd_overload_of_type(d->sema, argument->overloads, NULL);
        if (only)
            match(d, pattern, hd_type_pointer(d->sema->types, only->type, HD_UNIFORM));
    } else if (pattern->kind == HD_TYPE_REFERENCE) {
        bool is_place = argument->object && !argument->is_per_lane;
        match(d, pattern->element, is_place ? argument->object : argument->type);
    } else {
        match(d, pattern, hd_value_type(d->sema, argument));
    }
}

/* Gives a value its parameter's type, which must be able to hold it. */
static bool fit(Deduction *d, const HdType *type, HdTemplateArgument *argument)
{
    if (!argument->type || argument->is_value != (type != NULL))
        return false;
    if (!type)
        return true;
    if (type->enumeration && type->enumeration != argument->type->enumeration)
        return false;
    HdExpr *value = hd_constant(d->sema, (HdLoc){0}, argument->type, (HdScalar){argument->value});
    argument->type = type;
    return hd_coerce(d->sema, value, type)->constant.value.bits == argument->value;
}

static Deduction begin(HdSema *sema, const HdTemplate *template, HdTemplateArguments given)
{
    Deduction d = {.sema = sema, .parameters = template->first.parameters, .given = given.count};
    d.arguments = hd_new_array(sema->arena, HdTemplateArgument, d.parameters.count);
    d.has_conflict = given.count > d.parameters.count;
    for (size_t i = 0; i < given.count && !d.has_conflict; i++)
        d.arguments[i] = given.items[i];
    return d;
}

static HdFunction *finish(Deduction *d, HdTemplate *template)
{
    HD_EACH (i, d->parameters)
        if (d->has_conflict || !fit(d, d->parameters.items[i].type, &d->arguments[i]))
            return NULL;
    return hd_instance_of(d->sema, template, d->arguments);
}

HdFunction *hd_deduce_call(HdSema *sema, HdTemplate *template, HdTemplateArguments given,
                           HdExprs arguments)
{
    const HdType *pattern = template->pattern.type;
    template->rejection = NULL;
    if (arguments.count > pattern->count)
        return NULL;
    Deduction d = begin(sema, template, given);
    HD_EACH (i, arguments)
        match_argument(&d, pattern->parameters[i], arguments.items[i]);
    return finish(&d, template);
}

HdFunction *hd_deduce_signature(HdSema *sema, HdTemplate *template, HdTemplateArguments given,
                                const HdType *signature)
{
    Deduction d = begin(sema, template, given);
    if (signature)
        match(&d, template->pattern.type, signature);
    return finish(&d, template);
}
