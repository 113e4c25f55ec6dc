#include "driver/symbols.h"

#include <string.h>

#include "driver/program.h"

typedef struct Definition {
    void *address;
    HdProgram *owner;
} Definition;

typedef struct Search {
    HdProgram *program;
    HdContext *context;
} Search;

static const char *intern(HdContext *context, const char *name)
{
    return hd_intern(&context->arena, &context->names, name, strlen(name));
}

void hd_context_define_symbol(HdContext *context, const char *name, void *address, HdProgram *owner)
{
    Definition *definition = hd_new(&context->arena, Definition);
    *definition = (Definition){address, owner};
    hd_map_put(&context->arena, &context->symbols, intern(context, name), definition);
    if (owner)
        hd_push(&context->arena, &context->providers, hd_program_retain(owner));
}

static void *find_symbol(void *user, const char *name)
{
    const Search *search = user;
    HdProgram *program = search->program;
    const HdHost *host = &search->context->host;
    const Definition *found = hd_map_get(&search->context->symbols, intern(search->context, name));
    if (!found)
        return host->find_symbol ? host->find_symbol(host->user, name) : NULL;
    if (found->owner)
        hd_push(&program->arena, &program->providers, hd_program_retain(found->owner));
    return found->address;
}

void hd_program_link(HdProgram *program, HdContext *context, HdJitRequest request)
{
    request.diagnostics = &context->diagnostics;
    request.host = &context->host;
    request.find_symbol = find_symbol;
    request.user = &(Search){program, context};
    program->jit = hd_jit_link(&request);
}
