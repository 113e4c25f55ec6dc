/* Strings built in an arena. */
#ifndef HD_BASE_TEXT_H
#define HD_BASE_TEXT_H

#include <stdarg.h>
#include <string.h>

#include "base/arena.h"

#define HD_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

/* Start one as `HdText text = {.arena = arena}`. After any append, `bytes` ends in a NUL. */
typedef struct HdText {
    HdArena *arena;
    char *bytes;
    size_t size, capacity;
} HdText;

void hd_text_append(HdText *text, const char *bytes, size_t size);
HD_PRINTF(2, 3) void hd_text_printf(HdText *text, const char *format, ...);
HD_PRINTF(2, 0) void hd_text_vprintf(HdText *text, const char *format, va_list arguments);

HD_PRINTF(2, 3) char *hd_format(HdArena *arena, const char *format, ...);

static inline bool hd_starts_with(const char *text, const char *prefix)
{
    return !strncmp(text, prefix, strlen(prefix));
}

/* The path without "." and "folder/..", and with single slashes. It knows nothing of links. */
const char *hd_plain_path(HdArena *arena, const char *path);

#endif
