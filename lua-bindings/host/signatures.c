/* Compares the exports of two programs. Types form a graph with cycles, as deep as the source
 * likes, so pairs of them go through a queue, each pair once. */
#define _GNU_SOURCE /* tdestroy */
#include "lua-bindings/host/signatures.h"

#include <inttypes.h>
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct Pair {
    const HdDataType *before, *after;
    /* The struct and the member through which it was reached, or NULL. */
    const HdDataType *owner;
    const char *member;
    struct Pair *next;
} Pair;

typedef struct Comparison {
    void *seen; /* a tree that owns the pairs */
    Pair *last;
    HdDifference *difference;
    bool lacks_memory;
} Comparison;

/* Adds to the description, and returns true. */
__attribute__((format(printf, 2, 3))) static bool say(Comparison *comparison, const char *format,
                                                      ...)
{
    HdDifference *difference = comparison->difference;
    size_t used = strlen(difference->message);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(difference->message + used, sizeof difference->message - used, format,
                    arguments);
    va_end(arguments);
    return true;
}

static int order_pairs(const void *a, const void *b)
{
    return memcmp(a, b, offsetof(Pair, owner));
}

/* Returns NULL if the pair has been queued before. */
static Pair *enqueue(Comparison *comparison, Pair wanted)
{
    if (tfind(&wanted, &comparison->seen, order_pairs))
        return NULL;
    Pair *pair = malloc(sizeof *pair);
    if (pair)
        *pair = wanted;
    if (!pair || !tsearch(pair, &comparison->seen, order_pairs)) {
        free(pair);
        comparison->lacks_memory = true;
        return NULL;
    }
    if (comparison->last)
        comparison->last->next = pair;
    return comparison->last = pair;
}

/* Names count, or two members of one type could trade places. */
static bool members_differ(Comparison *comparison, const HdDataType *before,
                           const HdDataType *after)
{
    for (uint64_t i = 0; i < before->count || i < after->count; i++) {
        if (i == after->count)
            return say(comparison, "'%s' has lost its member '%s'", before->name,
                       before->members[i].name);
        if (i == before->count)
            return say(comparison, "'%s' has a new member '%s'", before->name,
                       after->members[i].name);
        const HdDataMember *old = &before->members[i], *new = &after->members[i];
        if (strcmp(old->name, new->name) != 0)
            return say(comparison, "'%s' has the member '%s' where it had '%s'", before->name,
                       new->name, old->name);
        if (old->offset != new->offset)
            return say(comparison,
                       "the member '%s' of '%s' has moved from offset %" PRIu64 " to %" PRIu64,
                       old->name, before->name, old->offset, new->offset);
        enqueue(comparison, (Pair){old->type, new->type, before, old->name, NULL});
    }
    return false;
}

static bool is_same_shape(const HdDataType *before, const HdDataType *after)
{
    if (before->kind != after->kind || before->is_varying != after->is_varying)
        return false;
    switch (before->kind) {
    case HD_DATA_POINTER:
    case HD_DATA_REFERENCE: /* the host may be passing memory that must not be written */
        return !before->element->is_const || after->element->is_const;
    case HD_DATA_ARRAY:
    case HD_DATA_VECTOR:
        return before->count == after->count;
    case HD_DATA_FUNCTION:
        return strcmp(before->name, after->name) == 0;
    default:
        return true;
    }
}

static bool shapes_differ(Comparison *comparison, const Pair *pair)
{
    const HdDataType *before = pair->before, *after = pair->after;
    if (!is_same_shape(before, after)) {
        if (pair->owner)
            say(comparison, "in the member '%s' of '%s', ", pair->member, pair->owner->name);
        return say(comparison, "'%s' has become '%s'", before->name, after->name);
    }
    if (before->kind == HD_DATA_STRUCT)
        return members_differ(comparison, before, after);
    if (before->element)
        enqueue(comparison,
                (Pair){before->element, after->element, pair->owner, pair->member, NULL});
    return false;
}

static bool sizes_differ(Comparison *comparison, const Pair *pair)
{
    const HdDataType *before = pair->before, *after = pair->after;
    if (before->size != after->size)
        return say(comparison, "'%s' has gone from %" PRIu64 " bytes to %" PRIu64, before->name,
                   before->size, after->size);
    return before->alignment != after->alignment &&
           say(comparison, "the alignment of '%s' has gone from %" PRIu64 " to %" PRIu64,
               before->name, before->alignment, after->alignment);
}

/* Shapes come first, because they tell why a size has changed. */
static bool types_differ(Comparison *comparison, const HdDataType *before, const HdDataType *after)
{
    const Pair *first = enqueue(comparison, (Pair){.before = before, .after = after});
    for (const Pair *pair = first; pair; pair = pair->next)
        if (shapes_differ(comparison, pair))
            return true;
    for (const Pair *pair = first; pair; pair = pair->next)
        if (sizes_differ(comparison, pair))
            return true;
    return comparison->lacks_memory && say(comparison, "or there is no memory to tell");
}

static void start(Comparison *comparison, const HdExport *exported)
{
    *comparison->difference->message = '\0';
    say(comparison, "cannot reload: the export '%s' ", exported->name);
}

static bool exports_differ(Comparison *comparison, const HdExport *before, const HdExport *after)
{
    start(comparison, before);
    HdDiagnostic *error = &comparison->difference->error;
    /* One that is gone has no line, as the old one would now point at something else. */
    *error = (HdDiagnostic){.file = (after ? after : before)->file, .message = error->message};
    if (!after)
        return say(comparison, "is gone");
    error->line = after->line;
    error->column = after->column;
    if (before->address && !after->address)
        return say(comparison, "has moved to a GPU");
    if (before->parameter_count != after->parameter_count)
        return say(comparison, "has gone from %zu parameter%s to %zu", before->parameter_count,
                   before->parameter_count == 1 ? "" : "s", after->parameter_count);
    say(comparison, "has changed its result: ");
    if (types_differ(comparison, before->result, after->result))
        return true;
    for (size_t i = 0; i < before->parameter_count; i++) {
        const HdParameter *parameter = &before->parameters[i];
        start(comparison, before);
        if (*parameter->name)
            say(comparison, "has changed its parameter '%s': ", parameter->name);
        else
            say(comparison, "has changed its parameter %zu: ", i + 1);
        if (types_differ(comparison, parameter->type, after->parameters[i].type))
            return true;
    }
    return false;
}

bool hd_signatures_differ(const HdProgram *before, const HdProgram *after, HdDifference *difference)
{
    *difference = (HdDifference){.error.message = difference->message};
    Comparison comparison = {.difference = difference};
    if (hd_program_gpu_module(before) && !hd_program_gpu_module(after))
        return say(&comparison, "cannot reload: the exports have moved from a GPU to the CPU");
    size_t count;
    const HdExport *exports = hd_program_exports(before, &count);
    bool differ = false;
    for (size_t i = 0; i < count && !differ; i++)
        differ =
            exports_differ(&comparison, &exports[i], hd_program_export(after, exports[i].name));
    tdestroy(comparison.seen, free);
    return differ;
}
