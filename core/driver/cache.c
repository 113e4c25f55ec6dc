/* The store under this build's and this machine's keys, and what a hit puts back into a context. */
#include "heddle/internal/cache.h"

#include <llvm-c/blake3.h>
#include <string.h>
#include <sys/stat.h>

#include "driver/context.h"
#include "driver/store.h"

typedef struct Job {
    HdContext *context;
    const char *folder;
    uint64_t limit;
    HdBytes key, value;
    int error;
    bool matches;
} Job;

static HdStoreKey store_key(HdContext *context, HdBytes key)
{
    const char *host = hd_target_describe_host(&context->arena);
    llvm_blake3_hasher hasher;
    llvm_blake3_hasher_init(&hasher);
    llvm_blake3_hasher_update(&hasher, hd_build_identity(), strlen(hd_build_identity()));
    llvm_blake3_hasher_update(&hasher, host, strlen(host) + 1);
    /* A host's files have no links, so the same paths may lead elsewhere than on the disk. */
    llvm_blake3_hasher_update(&hasher, context->host.read_file ? "h" : "d", 1);
    llvm_blake3_hasher_update(&hasher, key.data, key.size);
    HdStoreKey result;
    llvm_blake3_hasher_finalize(&hasher, result.bytes, sizeof result.bytes);
    return result;
}

static void read_value(void *data)
{
    Job *job = data;
    HdStoreKey key = store_key(job->context, job->key);
    job->value.data = hd_store_read(&job->context->arena, job->folder, &key, &job->value.size);
}

HdBytes hd_cache_read(HdContext *context, const char *folder, HdBytes key)
{
    Job job = {.context = context, .folder = folder, .key = key};
    hd_context_run(context, read_value, &job);
    return job.value.data ? job.value : (HdBytes){0};
}

static void write_value(void *data)
{
    Job *job = data;
    HdStoreKey key = store_key(job->context, job->key);
    job->error = hd_store_write(&job->context->arena, job->folder, job->limit, &key,
                                job->value.data, job->value.size);
}

int hd_cache_write(HdContext *context, const char *folder, uint64_t limit, HdBytes key,
                   HdBytes value)
{
    Job job = {.context = context, .folder = folder, .limit = limit, .key = key, .value = value};
    hd_context_run(context, write_value, &job);
    return job.error;
}

/* ---- Saved files ---- */

enum { FOUND = 'f', MISSING = 'm', INCLUDED = 'i' };

/* It is saved as its kind, the digest, and then both paths with their NULs. */
typedef struct Record {
    char kind;
    HdFile file;
    const char *twin;
} Record;

/* The earlier path that leads to the same file, or else "". #pragma once depends on that. */
static const char *twin_of(HdContext *context, HdMap *paths, const HdFile *file)
{
    HdArena *arena = &context->arena;
    bool is_on_disk = !file->is_missing && !context->host.read_file;
    const char *real = is_on_disk ? hd_os_real_path(arena, file->path) : NULL;
    if (!real)
        return "";
    real = hd_intern_string(arena, &context->names, real);
    const char *earlier = hd_map_get(paths, real);
    if (!earlier)
        hd_map_put(arena, paths, real, file->path);
    return earlier ? earlier : "";
}

static void write_record(HdText *text, Record record)
{
    hd_text_append(text, &record.kind, 1);
    hd_text_append(text, (const char *)record.file.digest, sizeof record.file.digest);
    hd_text_append(text, record.file.path, strlen(record.file.path) + 1);
    hd_text_append(text, record.twin, strlen(record.twin) + 1);
}

static bool read_record(HdBytes *rest, Record *record)
{
    const size_t fixed = 1 + sizeof record->file.digest;
    if (rest->size <= fixed)
        return false;
    const char *path = rest->data + fixed, *end = rest->data + rest->size;
    const char *middle = memchr(path, 0, end - path);
    const char *last = middle ? memchr(middle + 1, 0, end - middle - 1) : NULL;
    if (!last)
        return false;
    char kind = rest->data[0];
    *record = (Record){kind, {.path = path, .is_missing = kind == MISSING}, middle + 1};
    memcpy(record->file.digest, rest->data + 1, sizeof record->file.digest);
    *rest = (HdBytes){last + 1, end - last - 1};
    return true;
}

static void save_files(void *data)
{
    Job *job = data;
    HdContext *context = job->context;
    HdText text = {.arena = &context->arena};
    HdMap paths = {0};
    hd_text_append(&text, "", 0);
    HD_EACH (i, context->files) {
        const HdFile *file = &context->files.items[i];
        write_record(&text, (Record){file->is_missing ? MISSING : FOUND, *file,
                                     twin_of(context, &paths, file)});
    }
    HD_EACH (i, context->included)
        write_record(&text, (Record){INCLUDED, {.path = context->included.items[i]}, ""});
    job->value = (HdBytes){text.bytes, text.size};
}

HdBytes hd_context_save_files(HdContext *context)
{
    Job job = {.context = context};
    hd_context_run(context, save_files, &job);
    return job.value;
}

static bool has_changed(const HdContext *context, const HdFile *file)
{
    /* Reading a pipe would take its bytes from the compile. A file that has appeared is a change
     * even if it cannot be read. */
    struct stat status;
    if (!context->host.read_file && stat(file->path, &status) == 0 && !S_ISDIR(status.st_mode) &&
        (file->is_missing || !S_ISREG(status.st_mode)))
        return true;
    return hd_file_has_changed(file, &context->host);
}

static void match_files(void *data)
{
    Job *job = data;
    HdMap paths = {0};
    for (Record record; read_record(&job->value, &record);)
        if (record.kind != INCLUDED &&
            (has_changed(job->context, &record.file) ||
             strcmp(twin_of(job->context, &paths, &record.file), record.twin) != 0))
            return;
    job->matches = job->value.size == 0;
}

bool hd_context_files_match(HdContext *context, HdBytes saved)
{
    Job job = {.context = context, .value = saved};
    return hd_context_run(context, match_files, &job) && job.matches;
}

void hd_context_restore_files(HdContext *context, HdBytes saved)
{
    for (Record record; read_record(&saved, &record);)
        if (record.kind == INCLUDED)
            hd_context_add_included(context, record.file.path);
        else
            hd_context_add_file(context, record.file);
}

/* ---- The rest of a hit ---- */

void hd_context_replay(HdContext *context, const HdDiagnostic *diagnostic)
{
    HdDiagnostics *diagnostics = &context->diagnostics;
    HdArena *arena = &diagnostics->arena;
    HdDiagnostic copy = *diagnostic;
    copy.file = copy.file ? hd_format(arena, "%s", copy.file) : NULL;
    copy.message = hd_format(arena, "%s", copy.message);
    copy.text = hd_format(arena, "%s", copy.text);
    diagnostics->errors += copy.severity == HD_SEVERITY_ERROR;
    hd_push(arena, &diagnostics->list, copy);
}

bool hd_context_has_read_clock(const HdContext *context)
{
    return context->has_read_clock;
}

bool hd_context_is_from_cache(const HdContext *context)
{
    return context->is_from_cache;
}

void hd_context_mark_from_cache(HdContext *context)
{
    context->is_from_cache = true;
}
