/* Declarations of templates, their instances, specializations and explicit instantiations. */
#include "sema/internal.h"

/* Limits on one unit, each far above real use. */
enum {
    MAX_PARAMETERS = 256,
    MAX_DEPTH = 256,
    MAX_INSTANCES = 20000,
    MAX_TOKENS = 4000000, /* read for all instances together */
};

/* Scopes */

static void push_instance_scope(HdSema *sema, HdInstance *instance, const HdTemplateText *text)
{
    sema->scope = instance->template->is_library ? sema->library_scope : sema->file_scope;
    hd_scope_push(sema, NULL);
    sema->scope->instance = instance;
    sema->scope->horizon = text->horizon;
    HD_EACH (i, text->parameters) {
        const HdTemplateParameter *parameter = &text->parameters.items[i];
        const HdTemplateArgument *argument = &instance->arguments.items[i];
        if (!parameter->name)
            continue;
        if (argument->is_value)
            hd_scope_add(sema, sema->scope, HD_SYMBOL_VALUE, parameter->loc, parameter->name)
                ->value =
                hd_literal(sema, parameter->loc, argument->type, (HdScalar){argument->value});
        else
            hd_declare_type(sema, parameter->loc, parameter->name, argument->type);
    }
}

static const HdType *check_value_parameter(HdSema *sema, const HdTemplateParameter *parameter)
{
    const HdType *type = hd_type_bind(sema->types, parameter->type, HD_UNIFORM);
    if (type->kind != HD_TYPE_POISON &&
        (type->rate != HD_UNIFORM || !hd_type_is_number(type) || hd_type_is_float(type)))
        hd_sema_error(sema, parameter->loc,
                      "a template's value must be a uniform integer, bool or enum, but is '%s'",
                      hd_spell(sema, type));
    else if (type->kind != HD_TYPE_POISON)
        return hd_unqualified(sema, type);
    return hd_uniform(sema, HD_TYPE_INT32);
}

void hd_pattern_open(HdSema *sema, HdTemplateParameters parameters)
{
    hd_scope_push(sema, NULL);
    sema->scope->is_pattern = true;
    if (parameters.count > MAX_PARAMETERS)
        hd_sema_error(sema, parameters.items[MAX_PARAMETERS].loc,
                      "a template has more parameters than the limit of %d", MAX_PARAMETERS);
    HD_EACH (i, parameters) {
        HdTemplateParameter *parameter = &parameters.items[i];
        if (parameter->type)
            parameter->type = check_value_parameter(sema, parameter);
        if (!parameter->name)
            continue;
        if (parameter->type) {
            HdVariable *variable =
                hd_local_variable(sema, parameter->loc, parameter->name, parameter->type);
            variable->position = i + 1;
            hd_scope_add_variable(sema, variable);
        } else {
            hd_scope_add(sema, sema->scope, HD_SYMBOL_TYPE, parameter->loc, parameter->name)->type =
                hd_stand_in(sema, i);
        }
    }
}

/* Templates */

static void check_specifiers(HdSema *sema, const HdDeclaration *declaration)
{
    if (declaration->specifiers & (HD_IS_EXPORT | HD_IS_TASK | HD_IS_TYPEDEF | HD_IS_EXTERN_C))
        hd_sema_error(sema, declaration->loc,
                      "a template cannot be export, task, typedef or extern \"C\"");
}

static bool is_function(HdSema *sema, const HdDeclaration *declaration)
{
    HdTypeKind kind = declaration->type->kind;
    if (kind == HD_TYPE_FUNCTION)
        check_specifiers(sema, declaration);
    else if (kind != HD_TYPE_POISON)
        hd_sema_error(sema, declaration->loc, "only a function can be a template");
    return kind == HD_TYPE_FUNCTION;
}

static bool is_same_template(const HdTemplate *old, const HdType *type, HdTemplateParameters list)
{
    if (old->first.parameters.count != list.count ||
        old->pattern.type->parameters != type->parameters ||
        old->pattern.type->element != type->element)
        return false;
    HD_EACH (i, list)
        if (old->first.parameters.items[i].type != list.items[i].type)
            return false;
    return true;
}

void hd_declare_template(HdSema *sema, const HdDeclaration *pattern, HdTemplateText text,
                         bool is_definition)
{
    sema->scope = sema->scope->parent;
    if (!pattern->name)
        return;
    HdSymbol *symbol =
        is_function(sema, pattern) ? hd_overloads_named(sema, pattern->loc, pattern->name) : NULL;
    if (!symbol) {
        hd_name_excuse(sema, pattern->name);
        return;
    }
    /* The library's declarations have no order. */
    text.horizon = sema->scope == sema->library_scope ? SIZE_MAX : ++sema->serial;
    HdTemplate *template = NULL;
    HD_EACH (i, symbol->templates)
        if (is_same_template(symbol->templates.items[i], pattern->type, text.parameters))
            template = symbol->templates.items[i];

    if (!template) {
        if (!hd_overloads_have_room(sema, pattern->loc, symbol))
            return;
        template = hd_new(sema->arena, HdTemplate);
        *template = (HdTemplate){
            .pattern = *pattern, .first = text, .is_library = sema->scope == sema->library_scope};
        hd_push(sema->arena, &symbol->templates, template);
    } else if ((is_definition && template->definition.tokens) ||
               template->pattern.type != pattern->type) {
        hd_sema_error(sema, pattern->loc, "template '%s' %s", pattern->name,
                      template->pattern.type == pattern->type
                          ? "is already defined"
                          : "was declared before with a different choice of unmasked");
        hd_sema_note(sema, template->pattern.loc, "the earlier declaration is here");
        return;
    }
    template->pattern.specifiers |= pattern->specifiers;
    if (is_definition)
        template->definition = text;
}

HdTemplates hd_library_templates(HdSema *sema, const char *name)
{
    const HdSymbol *symbol = hd_scope_find_in_library(sema, name);
    if (!symbol)
        return (HdTemplates){0};
    hd_scope_find_in_library(sema, hd_sema_intern(sema, hd_format(sema->arena, "%s<>", name)));
    return symbol->templates;
}

bool hd_name_is_template(HdSema *sema, const char *name)
{
    const HdSymbol *symbol = hd_scope_find(sema, name);
    return symbol && symbol->kind == HD_SYMBOL_FUNCTIONS &&
           (symbol->templates.count || hd_library_templates(sema, name).count);
}

HdTemplateArgument hd_template_type_argument(HdSema *sema, const HdType *type)
{
    return (HdTemplateArgument){.type = hd_type_bind(sema->types, type, HD_VARYING)};
}

HdTemplateArgument hd_template_value_argument(HdSema *sema, HdExpr *value)
{
    int64_t number;
    if (!hd_expr_read_integer(sema, value, "a template's argument", &number))
        return (HdTemplateArgument){.type = sema->poison->type};
    return (HdTemplateArgument){.type = hd_type_with_rate(sema->types, value->type, HD_UNIFORM),
                                .value = (uint64_t)number,
                                .is_value = true};
}

static bool has_poison(HdTemplateArguments arguments)
{
    HD_EACH (i, arguments)
        if (arguments.items[i].type->kind == HD_TYPE_POISON)
            return true;
    return false;
}

HdExpr *hd_expr_template(HdSema *sema, HdLoc loc, const char *name, HdTemplateArguments arguments)
{
    if (has_poison(arguments))
        return sema->poison;
    HdSymbol *chosen = hd_arena_copy(sema->arena, hd_scope_find(sema, name), sizeof(HdSymbol));
    chosen->functions = (HdFunctions){0};
    chosen->given = arguments;
    chosen->has_given = true;
    return hd_overload_set(sema, loc, chosen);
}

/* Instances */

const char *hd_spell_instance(HdSema *sema, const char *name, HdTemplateArguments arguments)
{
    HdText text = {.arena = sema->arena};
    hd_text_printf(&text, "%s<", name);
    HD_EACH (i, arguments) {
        const HdTemplateArgument *argument = &arguments.items[i];
        hd_text_printf(&text, "%s", i ? ", " : "");
        if (argument->is_value)
            hd_text_printf(&text, hd_type_is_signed(argument->type) ? "%lld" : "%llu",
                           (long long)argument->value);
        else
            hd_text_printf(&text, "%s", hd_spell(sema, argument->type));
    }
    hd_text_printf(&text, ">");
    return text.bytes;
}

void hd_note_instances(HdSema *sema)
{
    enum { MOST_NOTES = 4 };
    const HdInstance *instance = sema->scope->instance;
    for (size_t noted = 0; instance; instance = instance->user) {
        bool is_shown = instance->use.file && !instance->template->is_library &&
                        (noted++ < MOST_NOTES - 1 || !instance->user);
        if (is_shown)
            hd_sema_note(sema, instance->use,
                         hd_format(sema->arena, "'%s' is instantiated here",
                                   hd_spell_instance(sema, instance->template->pattern.name,
                                                     instance->arguments)));
    }
}

/* Running out is an error even where others only rule out a candidate. */
static bool afford(HdSema *sema, HdLoc loc, size_t depth, size_t tokens)
{
    if (sema->has_too_many_instances)
        return false;
    sema->instance_tokens += tokens;
    bool was_tentative = sema->is_tentative;
    sema->is_tentative = false;
    if (depth > MAX_DEPTH)
        hd_sema_error(sema, loc, "templates nest deeper than the limit of %d", MAX_DEPTH);
    else if (sema->instance_count > MAX_INSTANCES)
        hd_sema_error(sema, loc, "templates have more instances than the limit of %d",
                      MAX_INSTANCES);
    else if (sema->instance_tokens > MAX_TOKENS)
        hd_sema_error(sema, loc, "instances of templates have more tokens than the limit of %d",
                      MAX_TOKENS);
    else
        tokens = 0;
    sema->is_tentative = was_tentative;
    sema->has_too_many_instances = tokens;
    return !tokens;
}

static const char *key_of(HdSema *sema, HdTemplateArguments arguments)
{
    uint64_t *words = hd_new_array(sema->arena, uint64_t, 2 * arguments.count);
    HD_EACH (i, arguments) {
        words[2 * i] = (uintptr_t)arguments.items[i].type;
        words[2 * i + 1] = arguments.items[i].value;
    }
    return hd_intern(sema->arena, sema->names, words, 2 * arguments.count * sizeof *words);
}

static size_t depth_here(const HdSema *sema)
{
    return sema->scope->instance ? sema->scope->instance->depth + 1 : 1;
}

/* NULL if these arguments make the signature wrong. */
static HdFunction *read_signature(HdSema *sema, HdInstance *instance)
{
    HdScope *scope = sema->scope;
    bool was_tentative = sema->is_tentative;
    const char *earlier_rejection = sema->rejection;
    sema->is_tentative = true;
    sema->rejection = NULL;

    const HdTemplateText *text = &instance->template->first;
    push_instance_scope(sema, instance, text);
    HdDeclaration head = sema->read_head(sema->loader.user, text->tokens);
    HdFunction *function = NULL;
    if (head.type->kind == HD_TYPE_FUNCTION) {
        function = hd_new_function(sema, &head);
        function->instance = instance;
        hd_add_defaults(sema, function, head.parameters);
    }
    instance->template->rejection = sema->rejection;
    if (sema->rejection)
        function = NULL;

    sema->scope = scope;
    sema->is_tentative = was_tentative;
    sema->rejection = earlier_rejection;
    return function;
}

HdFunction *hd_instance_of(HdSema *sema, HdTemplate *template, HdTemplateArgument *values)
{
    HdTemplateArguments arguments = {.items = values, .count = template->first.parameters.count};
    const char *key = key_of(sema, arguments);
    HdFunction *function = hd_map_get(&template->instances, key);
    if (function)
        return function;
    sema->instance_count++;
    if (!afford(sema, template->pattern.loc, depth_here(sema), template->first.head_size))
        return NULL;
    HdInstance *instance = hd_new(sema->arena, HdInstance);
    *instance = (HdInstance){.arguments = arguments,
                             .pattern = template->pattern.type,
                             .template = template,
                             .depth = depth_here(sema)};
    function = read_signature(sema, instance);
    hd_map_put(sema->arena, &template->instances, key, function);
    return function;
}

static void list_in_unit(HdSema *sema, HdFunction *function)
{
    if (!function->instance->is_listed && !function->is_library)
        hd_push(sema->arena, &sema->unit->functions, function);
    function->instance->is_listed = true;
}

void hd_instance_use(HdSema *sema, HdLoc loc, HdFunction *function)
{
    HdInstance *instance = function->instance;
    if (instance->use.file || sema->scope->is_pattern)
        return;
    instance->use = loc;
    instance->user = sema->scope->instance == instance ? NULL : sema->scope->instance;
    instance->depth = depth_here(sema);
    list_in_unit(sema, function);
    hd_push(sema->arena, &sema->wanted, function);
}

const HdTemplateText *hd_instance_enter(HdSema *sema, HdFunction *function)
{
    HdInstance *instance = function->instance;
    const HdTemplateText *text = &instance->template->definition;
    if (instance->is_specialized)
        return NULL;
    if (!text->tokens) {
        if (instance->is_explicit)
            hd_sema_error(sema, instance->use, "template '%s' is instantiated but never defined",
                          function->name);
        return NULL;
    }
    if (!afford(sema, instance->use, instance->depth, text->size))
        return NULL;
    push_instance_scope(sema, instance, text);
    return text;
}

static void take_hints(HdFunction *function, unsigned specifiers)
{
    if (!(specifiers & (HD_IS_INLINE | HD_IS_NOINLINE)))
        return;
    function->is_noinline = specifiers & HD_IS_NOINLINE;
    function->is_inline = !function->is_noinline;
}

void hd_instance_take_head(HdSema *sema, HdFunction *function, const HdDeclaration *head)
{
    HdInstance *instance = function->instance;
    instance->scope = sema->scope;
    if (head->type != function->type) {
        hd_sema_error(sema, head->loc, "this definition of '%s' differs from its declaration",
                      function->name);
        return;
    }
    function->loc = head->loc;
    function->parameters = hd_new_function(sema, head)->parameters;
    take_hints(function, instance->template->pattern.specifiers);
    take_hints(function, instance->specifiers);
    /* Any other unit that uses it has the text too, so each keeps its own. */
    if (!instance->is_explicit)
        function->linkage = HD_LINKAGE_STATIC;
}

/* Specializations and explicit instantiations */

/* The instance that a declaration names; NULL after an error. */
static HdFunction *find_declared(HdSema *sema, const HdDeclaration *declaration,
                                 HdTemplateArguments arguments)
{
    if (!declaration->name || !is_function(sema, declaration) || has_poison(arguments))
        return NULL;
    const HdSymbol *symbol = hd_map_get(&sema->file_scope->symbols, declaration->name);
    if (!symbol || !symbol->templates.count) {
        hd_sema_error(sema, declaration->loc, "there is no template '%s'", declaration->name);
        return NULL;
    }
    HdFunction *found = NULL;
    HD_EACH (i, symbol->templates) {
        HdFunction *function =
            hd_deduce_signature(sema, symbol->templates.items[i], arguments, declaration->type);
        if (function && function->type->parameters == declaration->type->parameters &&
            function->type->element == declaration->type->element &&
            (!found || hd_function_rank(function) > hd_function_rank(found)))
            found = function;
    }
    if (!found) {
        hd_sema_error(sema, declaration->loc, "no template gives '%s' the type '%s'",
                      hd_spell_instance(sema, declaration->name, arguments),
                      hd_spell(sema, declaration->type));
        return NULL;
    }
    const HdDeclaration *pattern = &found->instance->template->pattern;
    unsigned inherited = HD_IS_STATIC | HD_IS_EXTERN | HD_IS_UNMASKED;
    if (declaration->specifiers & inherited & ~pattern->specifiers) {
        hd_sema_error(sema, declaration->loc,
                      "this can be static, extern or unmasked only if its template is");
        hd_sema_note(sema, pattern->loc, "the template is here");
    }
    if (!(pattern->specifiers & HD_IS_STATIC))
        found->linkage = HD_LINKAGE_GLOBAL;
    return found;
}

HdFunction *hd_declare_specialization(HdSema *sema, const HdDeclaration *declaration,
                                      HdTemplateArguments arguments, bool is_definition)
{
    HdFunction *function = find_declared(sema, declaration, arguments);
    if (!function)
        return NULL;
    HdInstance *instance = function->instance;
    bool is_late = instance->use.file && !instance->is_specialized;
    if (is_late || (is_definition && function->body)) {
        hd_sema_error(sema, declaration->loc, "'%s' %s",
                      hd_spell_instance(sema, function->name, instance->arguments),
                      is_late ? "is specialized after its first use" : "is already defined");
        hd_sema_note(sema, is_late ? instance->use : function->loc,
                     is_late ? "that use is here" : "the earlier definition is here");
        return NULL;
    }
    if (!instance->is_specialized)
        function->is_inline = function->is_noinline = false;
    instance->is_specialized = true;
    take_hints(function, declaration->specifiers);
    list_in_unit(sema, function);
    if (is_definition) {
        function->loc = declaration->loc;
        function->parameters = hd_new_function(sema, declaration)->parameters;
    }
    return function;
}

void hd_declare_instantiation(HdSema *sema, const HdDeclaration *declaration,
                              HdTemplateArguments arguments)
{
    HdFunction *function = find_declared(sema, declaration, arguments);
    if (!function)
        return;
    function->instance->is_explicit = true;
    function->instance->specifiers = declaration->specifiers;
    hd_instance_use(sema, declaration->loc, function);
}
