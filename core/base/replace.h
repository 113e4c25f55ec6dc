/* Replaces files so that a failure, or the death of the process, leaves the old ones whole. */
#ifndef HD_BASE_REPLACE_H
#define HD_BASE_REPLACE_H

#include "base/arena.h"
#include "heddle/internal/scripts.h"

/* Does what hd_write_files describes. Returns NULL, or the file that failed, with errno set. */
const HdNewFile *hd_replace_files(HdArena *arena, const HdNewFile *files, size_t count);

#endif
