/* Chooses among the functions of one name: the program's own, and the library's. */
#include <math.h>

#include "sema/internal.h"

/* What passing one argument costs, in the order of ISPC's manual. */
enum {
    COST_EXACT = 0,
    COST_QUALIFIER = 1, /* adding or dropping a reference, or dropping const */
    COST_CONST_REFERENCE = 2,
    COST_CONST = 4,
    COST_WIDEN = 8,
    COST_BROADCAST = 16,
    COST_CONVERT = 32,
    COST_WIDEN_AND_BROADCAST = 64,
    COST_CONVERT_AND_BROADCAST = 128,
    COST_CONVERTED_COPY = 256, /* for a const reference: the last resort */
    /* What multiplies those costs: see cost_factor. */
    CONSTANT_FACTOR = 16,
    RUN_TIME_FACTOR = 512,
    UNFIT = -1,
};

/* More than any list of arguments costs. */
#define LAST_RESORT (INT64_C(1) << 40)

HdExpr *hd_overload_set(HdSema *sema, HdLoc loc, const HdSymbol *symbol)
{
    HdExpr *set =
        hd_node(sema, HD_EXPR_FUNCTION, loc, hd_uniform(sema, HD_TYPE_VOID), NULL, NULL, NULL);
    set->overloads = symbol;
    return set;
}

typedef struct Candidates {
    HdFunctions own, library, instances;
    size_t count;
} Candidates;

static void add_instances(HdSema *sema, HdFunctions *instances, HdTemplates templates,
                          HdTemplateArguments given, const HdExprs *arguments, const HdType *type)
{
    HD_EACH (i, templates) {
        HdFunction *instance = arguments
                                   ? hd_deduce_call(sema, templates.items[i], given, *arguments)
                                   : hd_deduce_signature(sema, templates.items[i], given, type);
        if (instance)
            hd_push(sema->arena, instances, instance);
    }
}

static bool takes_vector(const HdExprs *arguments, const HdType *type)
{
    for (size_t i = 0; i < (arguments ? arguments->count : type ? type->count : 0); i++)
        if ((arguments ? arguments->items[i]->type : type->parameters[i])->kind == HD_TYPE_VECTOR)
            return true;
    return false;
}

/* Templates give their instances for a call's `arguments` or, if that is NULL, for a function
 * `type`. */
static Candidates candidates_of(HdSema *sema, const HdSymbol *symbol, const HdExprs *arguments,
                                const HdType *type)
{
    Candidates candidates = {.own = symbol->functions};
    const HdSymbol *library = hd_scope_find_in_library(sema, symbol->name);
    if (library && library != symbol && library->kind == HD_SYMBOL_FUNCTIONS && !symbol->has_given)
        candidates.library = library->functions;
    if (symbol->templates.count && !symbol->templates.items[0]->is_library)
        add_instances(sema, &candidates.instances, symbol->templates, symbol->given, arguments,
                      type);
    if (symbol->has_given || takes_vector(arguments, type))
        add_instances(sema, &candidates.instances, hd_library_templates(sema, symbol->name),
                      symbol->given, arguments, type);
    candidates.count = candidates.own.count + candidates.library.count + candidates.instances.count;
    return candidates;
}

static HdFunction *candidate_at(const Candidates *candidates, size_t index)
{
    if (index < candidates->own.count)
        return candidates->own.items[index];
    index -= candidates->own.count;
    return index < candidates->library.count
               ? candidates->library.items[index]
               : candidates->instances.items[index - candidates->library.count];
}

/* Functions come before templates, the program's own before the library's, and then the template
 * that says more about its parameters. */
int hd_function_rank(const HdFunction *function)
{
    enum { OWN = 1 << 20, ORDINARY = 1 << 21 };
    int rank = function->is_library ? 0 : OWN;
    if (!function->instance)
        return rank + ORDINARY;
    const HdType *pattern = function->instance->pattern;
    return rank + hd_pattern_detail(pattern) - hd_pattern_detail(pattern->element);
}

HdFunction *hd_overload_of_type(HdSema *sema, const HdSymbol *symbol, const HdType *type)
{
    if (!type && !symbol->has_given)
        return symbol->functions.count == 1 ? symbol->functions.items[0] : NULL;
    if (type && type->kind != HD_TYPE_FUNCTION)
        return NULL;
    Candidates candidates = candidates_of(sema, symbol, NULL, type);
    if (!type)
        return candidates.count == 1 ? candidate_at(&candidates, 0) : NULL;
    HdFunction *best = NULL;
    HD_EACH (i, candidates) {
        HdFunction *function = candidate_at(&candidates, i);
        if (function->type == type &&
            (!best || hd_function_rank(function) > hd_function_rank(best)))
            best = function;
    }
    return best;
}

static bool widens(const HdType *from, const HdType *to)
{
    if (!hd_type_is_number(from) || !hd_type_is_number(to) || to->kind == HD_TYPE_BOOL ||
        from->enumeration)
        return false;
    unsigned from_size = hd_type_scalar_size(from), to_size = hd_type_scalar_size(to);
    if (hd_type_is_float(from))
        return hd_type_is_float(to) && to_size > from_size;
    return hd_type_is_float(to) ? from_size <= 2 : to_size >= from_size;
}

/* In ISPC, arithmetic is const if all the operands that give it its type are. That breaks the tie
 * in a call such as max(x, i + 1), where i is a foreach variable. */
static bool counts_as_const(const HdExpr *expr)
{
    if (expr->object)
        return expr->object->is_const;
    if (expr->kind != HD_EXPR_UNARY && expr->kind != HD_EXPR_BINARY)
        return expr->kind == HD_EXPR_CONSTANT || expr->kind == HD_EXPR_TASK_VALUE;
    for (size_t i = 0; expr->operands[i]; i++) {
        const HdExpr *operand = expr->operands[i];
        if (operand->kind == HD_EXPR_CONVERT)
            operand = operand->operands[0];
        if (operand->type->kind == expr->type->kind && !counts_as_const(operand))
            return false;
    }
    return expr->type->kind != HD_TYPE_BOOL;
}

static bool is_reference(const HdExpr *expr)
{
    if (expr->kind == HD_EXPR_VARIABLE)
        return expr->variable->type->kind == HD_TYPE_REFERENCE;
    const HdExpr *call = expr->kind == HD_EXPR_DEREF ? expr->operands[0] : NULL;
    return call && call->kind == HD_EXPR_CALL &&
           call->operands[0]->type->element->element->kind == HD_TYPE_REFERENCE;
}

static int value_cost(HdSema *sema, const HdExpr *argument, const HdType *to)
{
    if (hd_is_overload_set(argument)) {
        if (to->kind != HD_TYPE_POINTER ||
            !hd_overload_of_type(sema, argument->overloads,
                                 to->element->kind == HD_TYPE_VOID ? NULL : to->element))
            return UNFIT;
        return to->rate == HD_VARYING ? COST_BROADCAST : COST_EXACT;
    }
    const HdType *from = hd_value_type(sema, argument);
    if (from == to)
        return is_reference(argument) || (hd_type_is_number(to) && counts_as_const(argument))
                   ? COST_QUALIFIER
                   : COST_EXACT;
    if (!hd_can_convert(sema, argument, to))
        return UNFIT;
    bool broadcasts = from->rate != to->rate;
    const HdType *same_rate = hd_type_with_rate(sema->types, from, to->rate);
    if (same_rate == to || (from->kind == to->kind && hd_is_null_constant(argument)))
        return broadcasts ? COST_BROADCAST : COST_EXACT;
    if (hd_same_but_for_const(same_rate, to))
        return COST_CONST + (broadcasts ? COST_BROADCAST : 0);
    if (from->kind == HD_TYPE_VECTOR ? widens(from->element, to->element) : widens(from, to))
        return broadcasts ? COST_WIDEN_AND_BROADCAST : COST_WIDEN;
    return broadcasts ? COST_CONVERT_AND_BROADCAST : COST_CONVERT;
}

static int argument_cost(HdSema *sema, const HdExpr *argument, const HdType *parameter)
{
    if (parameter->kind == HD_TYPE_POISON)
        return COST_EXACT;
    if (parameter->kind != HD_TYPE_REFERENCE)
        return value_cost(sema, argument, parameter);
    const HdType *element = parameter->element;
    if (is_reference(argument) && argument->object == element && !argument->is_per_lane)
        return COST_EXACT;
    if (hd_binds_directly(argument, element))
        return element->is_const ? COST_CONST_REFERENCE : COST_QUALIFIER;
    if (!element->is_const)
        return !argument->object && argument->type == element ? COST_CONST : UNFIT;
    int cost = value_cost(sema, argument, hd_unqualified(sema, element));
    if (cost == UNFIT)
        return UNFIT;
    return cost <= COST_QUALIFIER ? COST_CONST_REFERENCE : cost + COST_CONVERTED_COPY;
}

static bool is_literal(const HdExpr *argument)
{
    return argument->kind == HD_EXPR_CONSTANT && argument->constant.is_literal;
}

/* Converting a literal is nearly free, so that max(x, 0) takes the type of x. So is widening any
 * other constant, so that max(x, -1) does too. */
static int cost_factor(const HdExpr *argument, const HdType *to)
{
    if (is_literal(argument))
        return 1;
    if (to->kind == HD_TYPE_REFERENCE)
        to = to->element;
    const HdExpr *value = hd_known_value(argument);
    const HdType *from = value->type;
    if (value->kind != HD_EXPR_CONSTANT || value->constant.lanes || !hd_type_is_number(to))
        return RUN_TIME_FACTOR;
    bool is_kept =
        hd_type_is_float(from) != hd_type_is_float(to)
            ? hd_type_is_float(to)
            : from->kind == to->kind || hd_type_scalar_size(to) > hd_type_scalar_size(from);
    return is_kept ? CONSTANT_FACTOR : RUN_TIME_FACTOR;
}

static bool takes_count(const HdFunction *function, size_t count)
{
    return count == function->type->count ||
           (count < function->type->count && function->defaults[count]);
}

/* A template calls what was declared before it. As in C++, a struct brings its later overloads.
 * The short-vector forms must not take calls from a program that has not included them. */
static bool is_out_of_sight(HdSema *sema, const HdFunction *function, HdExprs arguments)
{
    if (function->instance && function->is_library)
        return !hd_scope_find(sema, hd_sema_intern(sema, "__short_vec_isph"));
    size_t serial =
        function->instance ? function->instance->template->first.horizon : function->serial;
    if (function->is_library || !hd_is_beyond_horizon(sema, serial))
        return false;
    HD_EACH (i, arguments)
        for (const HdType *part = arguments.items[i]->type; part; part = part->element)
            if (part->record)
                return false;
    return true;
}

static int64_t call_cost(HdSema *sema, const HdFunction *function, HdExprs arguments)
{
    if (!takes_count(function, arguments.count))
        return UNFIT;
    int64_t total = is_out_of_sight(sema, function, arguments) ? LAST_RESORT : 0;
    HD_EACH (i, arguments) {
        const HdExpr *argument = arguments.items[i];
        int64_t cost = argument_cost(sema, argument, function->type->parameters[i]);
        if (cost == UNFIT)
            return UNFIT;
        total += cost * cost_factor(argument, function->type->parameters[i]);
    }
    return total;
}

typedef struct Choice {
    HdFunction *best, *rival; /* a rival costs as little as the best */
} Choice;

static Choice cheapest(HdSema *sema, const Candidates *candidates, HdExprs arguments)
{
    Choice choice = {0};
    int64_t lowest = INT64_MAX;
    HD_EACH (i, *candidates) {
        HdFunction *function = candidate_at(candidates, i);
        int64_t cost = call_cost(sema, function, arguments);
        if (cost == UNFIT || cost > lowest)
            continue;
        int lead = cost < lowest || !choice.best
                       ? 1
                       : hd_function_rank(function) - hd_function_rank(choice.best);
        if (lead > 0)
            choice = (Choice){.best = function};
        else if (!lead)
            choice.rival = function;
        lowest = cost;
    }
    return choice;
}

bool hd_overload_is_viable(HdSema *sema, const HdSymbol *symbol, HdExprs arguments)
{
    Candidates candidates = candidates_of(sema, symbol, &arguments, NULL);
    return cheapest(sema, &candidates, arguments).best != NULL;
}

static const char *spell_arguments(HdSema *sema, HdExprs arguments)
{
    HdText text = {.arena = sema->arena};
    HD_EACH (i, arguments) {
        const HdExpr *argument = arguments.items[i];
        hd_text_printf(&text, "%s%s", i ? ", " : "",
                       hd_is_overload_set(argument)
                           ? argument->overloads->name
                           : hd_spell(sema, hd_value_type(sema, argument)));
    }
    return arguments.count ? text.bytes : "";
}

static void note_candidate(HdSema *sema, HdLoc call, const HdFunction *function)
{
    hd_sema_note(sema, function->is_library ? call : function->loc,
                 hd_format(sema->arena, "one candidate is '%s'", hd_spell(sema, function->type)));
}

static void note_template(HdSema *sema, const HdTemplate *template)
{
    if (!template->is_library)
        hd_sema_note(sema, template->pattern.loc,
                     template->rejection ? template->rejection
                                         : "no instance of this template fits");
}

static bool has_fraction(const HdExpr *literal)
{
    return hd_type_is_float(literal->type) &&
           literal->constant.value.real != trunc(literal->constant.value.real);
}

/* By these costs, max(uniform int, varying float) compares integers. That is kept, since programs
 * must compute what they do under ISPC, but it is seldom what was meant. */
static void warn_if_surprising(HdSema *sema, const Candidates *candidates, const HdFunction *chosen,
                               HdExprs arguments)
{
    HD_EACH (i, arguments) {
        const HdExpr *argument = arguments.items[i];
        const HdType *from = argument->type, *to = chosen->type->parameters[i];
        if (!hd_type_is_number(from) || !hd_type_is_number(to) || from->kind <= to->kind ||
            from->enumeration || widens(from, to) ||
            (is_literal(argument) && (hd_type_is_float(to) || !has_fraction(argument))))
            continue;
        HD_EACH (j, *candidates) {
            const HdFunction *other = candidate_at(candidates, j);
            if (call_cost(sema, other, arguments) == UNFIT ||
                other->type->parameters[i]->kind != from->kind)
                continue;
            hd_sema_warning(
                sema, argument->loc,
                "the best match for '%s' narrows this '%s' to '%s'; cast the arguments to one type",
                chosen->name, hd_spell(sema, from), hd_spell(sema, to));
            break;
        }
    }
}

HdFunction *hd_overload_choose(HdSema *sema, HdLoc loc, const HdSymbol *symbol, HdExprs arguments)
{
    Candidates candidates = candidates_of(sema, symbol, &arguments, NULL);
    Choice choice = cheapest(sema, &candidates, arguments);
    if (choice.rival) {
        hd_sema_error(sema, loc, "the call '%s(%s)' is ambiguous", symbol->name,
                      spell_arguments(sema, arguments));
        note_candidate(sema, loc, choice.best);
        note_candidate(sema, loc, choice.rival);
        return NULL;
    }
    if (choice.best) {
        warn_if_surprising(sema, &candidates, choice.best, arguments);
        return choice.best;
    }
    /* The caller can say more exactly what is wrong with a call to a lone function. */
    if (symbol->functions.count + symbol->templates.count == 1 &&
        candidates.own.count + candidates.instances.count == 1)
        return (candidates.own.count ? candidates.own : candidates.instances).items[0];
    if (sema->has_too_many_instances)
        return NULL;

    hd_sema_error(sema, loc, "no overload of '%s' takes (%s)",
                  symbol->has_given ? hd_spell_instance(sema, symbol->name, symbol->given)
                                    : symbol->name,
                  spell_arguments(sema, arguments));
    enum { MOST_NOTES = 4 };
    for (size_t i = 0; i < HD_MIN(candidates.own.count, MOST_NOTES); i++)
        if (!candidates.own.items[i]->is_library)
            note_candidate(sema, loc, candidates.own.items[i]);
    for (size_t i = 0; i < HD_MIN(symbol->templates.count, MOST_NOTES); i++)
        note_template(sema, symbol->templates.items[i]);
    return NULL;
}
