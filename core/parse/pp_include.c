/* Finds and opens source files, and passes over those that need not be read again. */
#include "parse/pp.h"

#include <string.h>

#include "base/os.h"
#include "heddle/internal/scripts.h"

static void add_source(HdPp *pp, const char *path, const char **text, size_t *size)
{
    HdBytes bytes = {*text, *size};
    const char *encoding = hd_find_text(&bytes);
    *text = bytes.data;
    *size = bytes.size;
    if (encoding)
        hd_pp_error(pp, (HdLoc){path, 1, 1}, "this file is in %s; save it as UTF-8", encoding);
    else
        hd_diagnostics_add_source(pp->context->diagnostics, path, *text, *size);
}

/* The same for every path to one file. */
static const char *identity(HdPp *pp, const char *path)
{
    const char *real = pp->options->has_own_files ? hd_plain_path(pp->scratch, path)
                                                  : hd_os_real_path(pp->scratch, path);
    return real ? hd_pp_intern(pp, real) : path;
}

static HdPpFile *new_file(HdPp *pp, const char *path, const char *text, size_t size)
{
    HdPpFile *file = hd_new(pp->scratch, HdPpFile);
    file->start = hd_lexer_start(pp->context, pp->scratch, path, text, size);
    file->size = size;
    return file;
}

/* NULL if there is no file at that interned path. */
static HdPpFile *load(HdPp *pp, const char *path)
{
    HdPpFile *file = hd_map_get(&pp->files_by_path, path);
    if (file)
        return file;
    size_t size;
    const char *text = pp->options->read_file(pp->options->user, pp->scratch, path, &size);
    if (!text)
        return NULL;
    add_source(pp, path, &text, &size);
    const char *key = identity(pp, path);
    file = hd_map_get(&pp->files_by_identity, key);
    if (!file) {
        file = new_file(pp, path, text, size);
        hd_map_put(pp->scratch, &pp->files_by_identity, key, file);
    }
    hd_map_put(pp->scratch, &pp->files_by_path, path, file);
    return file;
}

static HdPpFile *load_from(HdPp *pp, const char *folder, size_t folder_size, const char *name,
                           const char **path)
{
    const char *slash = folder_size && folder[folder_size - 1] != '/' ? "/" : "";
    *path =
        hd_pp_intern(pp, hd_format(pp->scratch, "%.*s%s%s", (int)folder_size, folder, slash, name));
    return load(pp, *path);
}

/* The library needs no header, so these are all but empty. No build depends on them. */
static HdPpFile *load_standard(HdPp *pp, const char *name, const char **path)
{
    const char *text = !strcmp(name, "short_vec.isph") ? "typedef void __short_vec_isph;\n"
                       : !strcmp(name, "stdlib.isph")  ? ""
                                                       : NULL;
    if (!text)
        return NULL;
    *path = hd_pp_intern(pp, hd_format(pp->scratch, "<%s>", name));
    HdPpFile *file = new_file(pp, *path, text, strlen(text));
    file->is_listed = true;
    return file;
}

static HdPpFile *search(HdPp *pp, HdToken header, const char **path)
{
    if (++pp->includes > HD_PP_MAX_INCLUDES)
        hd_pp_error(pp, header.loc, "more than %d files are included", HD_PP_MAX_INCLUDES);
    if (hd_pp_failed(pp))
        return NULL;
    const char *name = hd_arena_copy(pp->scratch, header.text + 1, strlen(header.text) - 2);
    if (name[0] == '/')
        return load_from(pp, "", 0, name, path);

    HdPpFile *file = NULL;
    if (header.text[0] == '"') {
        const char *includer = hd_pp_source(pp)->path, *slash = strrchr(includer, '/');
        file = load_from(pp, includer, slash ? (size_t)(slash + 1 - includer) : 0, name, path);
    }
    for (size_t i = 0; !file && i < pp->options->include_paths.count; i++) {
        const char *folder = pp->options->include_paths.items[i];
        file = load_from(pp, folder, strlen(folder), name, path);
    }
    return file ? file : load_standard(pp, name, path);
}

static void enter(HdPp *pp, HdPpFile *file, const char *path, HdLoc loc)
{
    pp->bytes_read += file->size;
    if (pp->bytes_read > (size_t)HD_PP_MAX_MEGABYTES << 20)
        hd_pp_error(pp, loc, "the source has more than %d MiB of text", HD_PP_MAX_MEGABYTES);
    if (pp->sources.count > HD_PP_MAX_INCLUDE_DEPTH)
        hd_pp_error(pp, loc, "#include is nested more than %d deep", HD_PP_MAX_INCLUDE_DEPTH);
    HdPpSource source = {.lexer = file->start,
                         .file = file,
                         .path = path,
                         .outer_conditionals = pp->conditionals.count};
    source.lexer.file = path;
    hd_push(pp->scratch, &pp->sources, source);
}

void hd_pp_begin_unit(HdPp *pp, const char *path, const char *text, size_t size)
{
    path = hd_pp_intern(pp, path);
    add_source(pp, path, &text, &size);
    HdPpFile *file = new_file(pp, path, text, size);
    hd_map_put(pp->scratch, &pp->files_by_identity, identity(pp, path), file);
    enter(pp, file, path, (HdLoc){path, 1, 1});
}

HdToken hd_pp_header_name(HdPp *pp)
{
    if (hd_pp_is_at_file(pp)) {
        HdLexer ahead = hd_pp_source(pp)->lexer;
        HdToken header = hd_lexer_header_name(&ahead);
        if (header.kind == HD_TOKEN_STRING) {
            hd_pp_source(pp)->lexer = ahead;
            return header;
        }
    }
    HdToken first = hd_pp_read(pp);
    if (first.kind != HD_TOKEN_LESS) {
        hd_pp_expect(pp, first, HD_TOKEN_STRING, "\"file\" or <file>");
        return first;
    }
    HdTokens parts = {0};
    HdToken token = hd_pp_read(pp);
    for (; token.kind != HD_TOKEN_GREATER && token.kind != HD_TOKEN_END; token = hd_pp_read(pp))
        hd_pp_add(pp, &parts, token);
    hd_pp_expect(pp, token, HD_TOKEN_GREATER, "'>' after the file's name");
    const char *name = hd_tokens_spell(pp->scratch, parts.items, parts.count);
    return hd_pp_token(pp, first, HD_TOKEN_STRING, hd_format(pp->scratch, "<%s>", name));
}

bool hd_pp_has_include(HdPp *pp, HdToken header)
{
    const char *path;
    return search(pp, header, &path) != NULL;
}

void hd_pp_include(HdPp *pp, HdToken header)
{
    const char *path;
    HdPpFile *file = search(pp, header, &path);
    if (!file) {
        if (!strcmp(header.text, "<amx.isph>") || !strcmp(header.text, "\"amx.isph\""))
            hd_pp_error(pp, header.loc, "AMX is not supported");
        else if (hd_starts_with(header.text + 1, "intrinsics/"))
            hd_pp_error(pp, header.loc,
                        "cannot find %s: ISPC's intrinsics headers are not supported", header.text);
        else
            hd_pp_error(pp, header.loc, "cannot find the included file %s", header.text);
        return;
    }
    if (!file->is_listed)
        hd_push(pp->context->arena, &pp->result->included, path);
    file->is_listed = true;
    if (!file->is_once && !(file->guard && hd_map_get(&pp->macros, file->guard)))
        enter(pp, file, path, header.loc);
}

bool hd_pp_end_file(HdPp *pp)
{
    HdPpSource *source = hd_pp_source(pp);
    if (pp->conditionals.count > source->outer_conditionals)
        hd_pp_error(pp, pp->conditionals.items[pp->conditionals.count - 1].loc,
                    "this conditional has no #endif");
    if (source->outermost_items == 1)
        source->file->guard = source->guard;
    return --pp->sources.count > 0 && !hd_pp_failed(pp);
}
