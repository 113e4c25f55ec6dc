/* Names that tell overloads apart in an object file: name___parameters_tag. */
#include <string.h>

#include "emit/emitter.h"

static void append_type(HdText *text, const HdType *type);

static void append_parameters(HdText *text, const HdType *function)
{
    for (uint64_t i = 0; i < function->count; i++) {
        /* Declarations of one function may differ in whether a parameter itself is const. */
        HdType parameter = *function->parameters[i];
        parameter.is_const = false;
        append_type(text, &parameter);
    }
}

static void append_named(HdText *text, char code, const char *name)
{
    hd_text_printf(text, "%c%zu%s", code, strlen(name), name);
}

static void append_type(HdText *text, const HdType *type)
{
    static const char codes[] = {
        [HD_TYPE_VOID] = 'x',      [HD_TYPE_BOOL] = 'b',     [HD_TYPE_INT8] = 't',
        [HD_TYPE_UINT8] = 'T',     [HD_TYPE_INT16] = 's',    [HD_TYPE_UINT16] = 'S',
        [HD_TYPE_FLOAT16] = 'h',   [HD_TYPE_INT32] = 'i',    [HD_TYPE_UINT32] = 'I',
        [HD_TYPE_FLOAT] = 'f',     [HD_TYPE_INT64] = 'l',    [HD_TYPE_UINT64] = 'L',
        [HD_TYPE_DOUBLE] = 'd',    [HD_TYPE_ENUM] = 'E',     [HD_TYPE_POINTER] = 'P',
        [HD_TYPE_REFERENCE] = 'R', [HD_TYPE_ARRAY] = 'A',    [HD_TYPE_VECTOR] = 'V',
        [HD_TYPE_STRUCT] = 'C',    [HD_TYPE_FUNCTION] = 'F',
    };
    char code = codes[type->kind];
    hd_text_printf(text, "%s%s", type->is_const ? "k" : "", type->rate == HD_VARYING ? "v" : "");
    if (type->rate == HD_DEPENDENT)
        hd_text_printf(text, "w");
    if (type->record)
        append_named(text, code, type->record->name);
    else if (type->enumeration)
        append_named(text, code, type->enumeration->name);
    else if (type->count)
        hd_text_printf(text, "%c%llu", code, (unsigned long long)type->count);
    else
        hd_text_append(text, &code, 1);
    if (type->element)
        append_type(text, type->element);
    if (type->kind == HD_TYPE_FUNCTION)
        append_parameters(text, type);
}

static void append_instance(HdText *text, const HdFunction *function)
{
    HD_EACH (i, function->instance->arguments) {
        const HdTemplateArgument *argument = &function->instance->arguments.items[i];
        hd_text_printf(text, "G");
        append_type(text, argument->type);
        if (argument->is_value)
            hd_text_printf(text, "N%llu", (unsigned long long)argument->value);
    }
    hd_text_printf(text, "Y");
    append_type(text, function->instance->pattern);
}

const char *hd_emit_mangle(HdArena *arena, const HdFunction *function, const char *tag)
{
    if (function->is_regcall)
        return hd_format(arena, "__regcall3__%s", function->name);
    if (function->linkage == HD_LINKAGE_C ||
        (function->is_unmangled && function->linkage == HD_LINKAGE_GLOBAL && !function->instance))
        return function->name;
    HdText text = {.arena = arena};
    hd_text_printf(&text, "%s___%s", function->name, function->type->is_unmasked ? "UM" : "");
    if (function->instance)
        append_instance(&text, function);
    append_parameters(&text, function->type);
    hd_text_append(&text, "_", 1);
    /* A target's name may have these two, and a name in PTX may not. */
    for (; *tag; tag++)
        hd_text_append(&text, *tag == '-' || *tag == '.' ? "_" : tag, 1);
    return text.bytes;
}
