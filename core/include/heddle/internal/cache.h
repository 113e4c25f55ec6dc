/* The parts of the disk cache, which heddle/cache.lua puts together. See docs/cache.md. */
#ifndef HEDDLE_INTERNAL_CACHE_H
#define HEDDLE_INTERNAL_CACHE_H

#include "heddle/steps.h"

#pragma GCC visibility push(default)

/* The value under a key, which may be any bytes. It has no `data` if it is missing or damaged, or
 * was written by another build of Heddle or on another kind of CPU. Contexts whose host has a
 * `read_file` share no values with those that read the disk. */
HdBytes hd_cache_read(HdContext *context, const char *folder, HdBytes key);
/* Keeps the folder's entries within `limit` bytes. Returns 0 or a value of errno, and reports
 * nothing. */
int hd_cache_write(HdContext *context, const char *folder, uint64_t limit, HdBytes key,
                   HdBytes value);

/* Whether a source has expanded __DATE__ or __TIME__, so that its code cannot be used again. */
bool hd_context_has_read_clock(const HdContext *context);
/* The context's files and includes so far, as bytes for the next two. */
HdBytes hd_context_save_files(HdContext *context);
/* Whether a compile in this context would find all of those files as they were. */
bool hd_context_files_match(HdContext *context, HdBytes saved);
/* Adds them to the context's own, without reading them. */
void hd_context_restore_files(HdContext *context, HdBytes saved);
/* Adds a diagnostic as it is: no option of the context hides it or makes it an error. */
void hd_context_replay(HdContext *context, const HdDiagnostic *diagnostic);

/* Whether the context's result came from a cache. It is false until it is marked. */
bool hd_context_is_from_cache(const HdContext *context);
void hd_context_mark_from_cache(HdContext *context);

#pragma GCC visibility pop

#endif
