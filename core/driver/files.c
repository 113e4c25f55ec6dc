/* Every file that a compile reads comes through here, from the host or else the system, and is
 * remembered with a digest of its bytes. */
#include <errno.h>
#include <llvm-c/blake3.h>
#include <string.h>

#include "base/scarcity.h"
#include "driver/child.h"
#include "driver/context.h"

typedef struct Copying {
    HdArena *arena;
    HdBytes from, to;
} Copying;

static void copy_bytes(void *data)
{
    Copying *copy = data;
    size_t size = copy->from.size;
    copy->to = (HdBytes){hd_arena_copy(copy->arena, size ? copy->from.data : "", size), size};
}

/* Sets errno if it gives no bytes. */
static HdBytes fetch(HdArena *arena, const HdHost *host, const char *path)
{
    HdBytes bytes = {0};
    if (!host || !host->read_file) {
        bytes.data = hd_os_read_file(arena, path, &bytes.size);
        return bytes;
    }
    if (!host->read_file(host->user, path, &bytes)) {
        errno = ENOENT;
        return (HdBytes){0};
    }
    Copying copy = {.arena = arena, .from = bytes};
    int error = bytes.size > HD_LARGEST_FILE ? EFBIG : hd_attempt(copy_bytes, &copy) ? 0 : ENOMEM;
    if (host->release_file)
        host->release_file(host->user, bytes);
    errno = error;
    return copy.to;
}

static HdFile describe(const char *path, HdBytes bytes)
{
    HdFile file = {.path = path, .is_missing = !bytes.data};
    if (bytes.data) {
        llvm_blake3_hasher hasher;
        llvm_blake3_hasher_init(&hasher);
        llvm_blake3_hasher_update(&hasher, bytes.data, bytes.size);
        llvm_blake3_hasher_finalize(&hasher, file.digest, sizeof file.digest);
    }
    return file;
}

static bool differ(const HdFile *a, const HdFile *b)
{
    return a->is_missing != b->is_missing || memcmp(a->digest, b->digest, sizeof a->digest) != 0;
}

void hd_context_add_included(HdContext *context, const char *path)
{
    path = hd_intern_string(&context->arena, &context->names, path);
    if (!hd_map_get(&context->is_included, path))
        hd_push(&context->arena, &context->included, path);
    hd_map_put(&context->arena, &context->is_included, path, path);
}

void hd_context_add_file(HdContext *context, HdFile file)
{
    HdArena *arena = &context->arena;
    file.path = hd_intern_string(arena, &context->names, file.path);
    const size_t *index = hd_map_get(&context->file_indices, file.path);
    if (!index) {
        hd_map_put(arena, &context->file_indices, file.path,
                   hd_arena_copy(arena, &context->files.count, sizeof(size_t)));
        hd_push(arena, &context->files, file);
    } else if (differ(&context->files.items[*index], &file)) {
        /* The compile has seen two versions, so no later one is the same as what it saw. */
        context->files.items[*index] = (HdFile){.path = file.path};
    }
}

/* A source is read again for each target, by a child's trial and to explain it. A pipe would then
 * be empty or would block, so what it gave is kept. */
static HdBytes fetch_afresh(HdContext *context, const char *path)
{
    HdArena *arena = &context->arena;
    if (context->is_in_child)
        return hd_child_fetch(arena, path);
    const char *key = hd_intern_string(arena, &context->names, path);
    const HdBytes *kept = hd_map_get(&context->streams, key);
    if (kept)
        return *kept;
    HdBytes bytes = fetch(arena, &context->host, path);
    if (bytes.data && !context->host.read_file && hd_os_is_stream(path))
        hd_map_put(arena, &context->streams, key, hd_arena_copy(arena, &bytes, sizeof bytes));
    return bytes;
}

HdBytes hd_context_fetch_for_child(HdContext *context, const char *path)
{
    HdArena *arena = &context->arena;
    HdBytes bytes = fetch_afresh(context, path);
    int error = errno;
    hd_context_add_file(context, describe(path, bytes));
    hd_map_put(arena, &context->served, hd_intern_string(arena, &context->names, path),
               bytes.data ? hd_arena_copy(arena, &bytes, sizeof bytes) : NULL);
    errno = error;
    return bytes;
}

/* After a child has tried a step, this process must take it on the very same bytes. */
static HdBytes fetch_as_served(HdContext *context, const char *path)
{
    const char *key = hd_intern_string(&context->arena, &context->names, path);
    const HdBytes *served = context->is_in_child ? NULL : hd_map_get(&context->served, key);
    if (!served)
        return fetch_afresh(context, path);
    hd_map_put(&context->arena, &context->served, key, NULL);
    return *served;
}

typedef struct Job {
    HdContext *context;
    const char *path;
    HdBytes *bytes;
    bool is_needed;
} Job;

static void look_for(void *data)
{
    const Job *job = data;
    HdContext *context = job->context;
    const char *path =
        context->host.read_file ? hd_plain_path(&context->arena, job->path) : job->path;
    size_t errors = context->diagnostics.errors;
    *job->bytes = fetch_as_served(context, path);
    int error = errno;
    hd_context_add_file(context, describe(path, *job->bytes));
    if (context->diagnostics.errors != errors)
        return; /* the callback has said why */
    bool is_absent =
        error == ENOENT || error == ENOTDIR || error == EISDIR || error == ENAMETOOLONG;
    if (!job->bytes->data && (job->is_needed || !is_absent))
        hd_error(&context->diagnostics, (HdLoc){0}, "cannot read '%s': %s", job->path,
                 strerror(error));
}

bool hd_context_find_file(HdContext *context, const char *path, HdBytes *bytes)
{
    return hd_context_run(context, look_for, &(Job){context, path, bytes, false});
}

bool hd_context_read_file(HdContext *context, const char *path, HdBytes *bytes)
{
    return hd_context_run(context, look_for, &(Job){context, path, bytes, true});
}

const HdFile *hd_context_files(const HdContext *context, size_t *count)
{
    *count = context->files.count;
    return context->files.items;
}

bool hd_file_has_changed(const HdFile *file, const HdHost *host)
{
    if (!(host && host->read_file) && hd_os_is_stream(file->path))
        return file->is_missing; /* to look could block */
    HdArena arena = {0};
    HdFile now = describe(file->path, fetch(&arena, host, file->path));
    hd_arena_release(&arena);
    return differ(file, &now);
}
