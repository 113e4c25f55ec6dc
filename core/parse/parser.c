/* Parses a unit, and as much of the standard library as it names. */
#include <string.h>

#include "parse/grammar.h"

static HdDetour begin_library_text(HdParser *p, const char *text)
{
    return hd_parser_begin_detour(p, hd_lex(p->context, "<library>", text, strlen(text)).items);
}

HdDetour hd_parser_begin_text(HdParser *p, HdLoc loc, const char *text)
{
    HdTokens tokens = hd_lex(p->context, loc.file, text, strlen(text));
    HD_EACH (i, tokens)
        tokens.items[i].loc = loc;
    return hd_parser_begin_detour(p, tokens.items);
}

static size_t first_entry_from(const HdLibrary *library, const char *name)
{
    size_t low = 0, high = library->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(library->entries[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void declare_library_name(void *user, const char *name)
{
    HdParser *p = user;
    const HdLibrary *library = p->library;
    for (size_t i = first_entry_from(library, name);
         i < library->count && strcmp(library->entries[i].name, name) == 0; i++) {
        const HdLibraryEntry *entry = &library->entries[i];
        HdDetour detour = begin_library_text(p, entry->declaration);
        HdFunction *function = NULL;
        if (p->kind == HD_KEYWORD_TEMPLATE)
            hd_parse_template(p);
        else
            function = hd_parse_declaration(p, NULL);
        if (function && entry->body)
            hd_map_put(p->sema->arena, &p->library_bodies, function, entry->body);
        hd_parser_end_detour(p, detour);
    }
}

static const char *library_name_at(void *user, size_t index)
{
    const HdLibrary *library = ((HdParser *)user)->library;
    return index < library->count ? library->entries[index].name : NULL;
}

/* The list grows as these bodies call further functions. */
static void define_wanted_functions(HdParser *p)
{
    HD_EACH (i, p->sema->wanted) {
        HdFunction *function = p->sema->wanted.items[i];
        if (function->instance && !p->has_stopped)
            hd_parse_instance(p, function);
        const char *body = hd_map_get(&p->library_bodies, function);
        if (!body)
            continue; /* extern "C", or an instance */
        HdDetour detour = begin_library_text(p, body);
        hd_parse_function_body(p, function);
        hd_parser_end_detour(p, detour);
    }
}

HdUnit *hd_parse(const HdLexContext *context, HdTokens tokens, const HdLibrary *library,
                 unsigned width, HdFindIntrinsic *find_intrinsic, HdParseSequel sequel)
{
    HdDiagnostics *diagnostics = context->diagnostics;
    size_t earlier_errors = diagnostics->errors;
    HdParser parser = {.context = context, .library = library};
    parser.sema = hd_sema_new(context->arena, context->names, diagnostics, width,
                              (HdLibraryLoader){declare_library_name, library_name_at, &parser});
    parser.sema->find_intrinsic = find_intrinsic;
    parser.sema->read_head = hd_parser_read_head;
    hd_parser_add_keywords(&parser);
    hd_parser_seek(&parser, tokens.items);
    hd_parse_file(&parser);
    if (sequel.run && diagnostics->errors == earlier_errors)
        sequel.run(&parser, sequel.user);
    if (diagnostics->errors == earlier_errors)
        define_wanted_functions(&parser);
    return diagnostics->errors == earlier_errors ? parser.sema->unit : NULL;
}
