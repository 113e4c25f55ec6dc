/* Writes the standard library as C data, with one entry for each overload, sorted by name.
 * usage: heddle-index-library OUTPUT.c SOURCE.ispc... */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/os.h"
#include "base/replace.h"
#include "parse/preprocessor.h"
#include "stdlib/index/generics.h"

static const char *read_file(void *user, HdArena *arena, const char *path, size_t *size)
{
    (void)user;
    return hd_os_read_file(arena, path, size);
}

static void read_source(const HdLexContext *context, const char *path, HdDeclarations *declarations)
{
    HdPreprocessorOptions options = {.read_file = read_file};
    HdPreprocessed source = {0};
    size_t size;
    const char *text = read_file(NULL, context->arena, path, &size);
    if (!text)
        hd_error(context->diagnostics, (HdLoc){0}, "cannot read %s", path);
    else if (hd_preprocess(context, &options, path, text, size, &source))
        hd_expand_generics(context, source.tokens, declarations);
}

/* As the inside of a C string. A space after each token keeps them apart. */
static void write_tokens(HdText *output, HdTokens tokens)
{
    HD_EACH (i, tokens) {
        for (const char *c = tokens.items[i].text; *c; c++)
            hd_text_printf(output, *c == '"' || *c == '\\' ? "\\%c" : "%c", *c);
        hd_text_printf(output, " ");
    }
}

/* Overloads keep their order in the source, whatever qsort does with equals. */
static int compare_names(const void *left, const void *right)
{
    const HdDeclaration *a = *(const HdDeclaration *const *)left;
    const HdDeclaration *b = *(const HdDeclaration *const *)right;
    int order = strcmp(a->name, b->name);
    return order ? order : (a > b) - (a < b);
}

static bool write_library(HdArena *arena, HdDeclarations declarations, const char *path)
{
    const HdDeclaration **sorted = hd_new_array(arena, const HdDeclaration *, declarations.count);
    HD_EACH (i, declarations)
        sorted[i] = &declarations.items[i];
    qsort((void *)sorted, declarations.count, sizeof *sorted, compare_names);

    HdText output = {.arena = arena};
    hd_text_printf(&output, "/* Generated from core/stdlib. */\n#include \"stdlib/library.h\"\n\n"
                            "static const HdLibraryEntry entries[] = {\n");
    HD_EACH (i, declarations) {
        bool has_body = sorted[i]->body.count > 0;
        hd_text_printf(&output, "    {\"%s\", \"", sorted[i]->name);
        write_tokens(&output, sorted[i]->head);
        hd_text_printf(&output, ";\", %s", has_body ? "\"" : "NULL");
        write_tokens(&output, sorted[i]->body);
        hd_text_printf(&output, "%s},\n", has_body ? "\"" : "");
    }
    hd_text_printf(&output,
                   "};\n\nconst HdLibrary hd_standard_library = {entries, HD_COUNT(entries)};\n");
    return !hd_replace_files(arena, &(HdNewFile){path, {output.bytes, output.size}}, 1);
}

int main(int count, char **arguments)
{
    if (count < 3) {
        (void)fprintf(stderr, "usage: %s OUTPUT.c SOURCE.ispc...\n", arguments[0]);
        return 2;
    }
    HdArena arena = {0};
    HdNames names = {0};
    HdDiagnostics diagnostics = {.warnings_are_errors = true};
    HdLexContext context = {&arena, &names, &diagnostics};
    HdDeclarations declarations = {0};

    for (int i = 2; i < count; i++)
        read_source(&context, arguments[i], &declarations);
    if (!diagnostics.errors && !write_library(&arena, declarations, arguments[1]))
        hd_error(&diagnostics, (HdLoc){0}, "cannot write %s", arguments[1]);

    HD_EACH (i, diagnostics.list)
        (void)fprintf(stderr, "%s\n", diagnostics.list.items[i].text);
    int status = diagnostics.errors ? 1 : 0;
    hd_arena_release(&diagnostics.arena);
    hd_arena_release(&arena);
    return status;
}
