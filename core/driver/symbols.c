#include "driver/symbols.h"

#include "driver/program.h"

typedef struct Definition {
    void *address;
    HdProgram *owner;
} Definition;

typedef struct Search {
    HdProgram *program;
    HdContext *context;
} Search;

void hd_context_define_symbol(HdContext *context, const char *name, void *address, HdProgram *owner)
{
    Definition *definition = hd_new(&context->arena, Definition);
    *definition = (Definition){address, owner};
    hd_map_put(&context->arena, &context->symbols,
               hd_intern_string(&context->arena, &context->names, name), definition);
    if (owner)
        hd_push(&context->arena, &context->providers, hd_program_retain(owner));
}

static void *find_symbol(void *user, const char *name)
{
    const Search *search = user;
    HdProgram *program = search->program;
    const HdHost *host = &search->context->host;
    const char *key = hd_intern_string(&search->context->arena, &search->context->names, name);
    const Definition *found = hd_map_get(&search->context->symbols, key);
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
