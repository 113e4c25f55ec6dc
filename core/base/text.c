#include "base/text.h"

#include <stdio.h>
#include <string.h>

/* Adds `size` zeroed bytes, with a NUL after them, and returns where they start. */
static char *extend(HdText *text, size_t size)
{
    if (text->size + size >= text->capacity) {
        size_t capacity = 2 * text->size + size + 1;
        char *grown = hd_arena_alloc(text->arena, capacity);
        text->capacity = capacity;
        text->bytes = text->size ? memcpy(grown, text->bytes, text->size) : grown;
    }
    text->size += size;
    return text->bytes + text->size - size;
}

void hd_text_append(HdText *text, const char *bytes, size_t size)
{
    memcpy(extend(text, size), bytes, size);
}

void hd_text_vprintf(HdText *text, const char *format, va_list arguments)
{
    va_list measured;
    va_copy(measured, arguments);
    int length = vsnprintf(NULL, 0, format, measured);
    va_end(measured);
    size_t size = (size_t)HD_MAX(length, 0);
    (void)vsnprintf(extend(text, size), size + 1, format, arguments);
}

void hd_text_printf(HdText *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    hd_text_vprintf(text, format, arguments);
    va_end(arguments);
}

char *hd_format(HdArena *arena, const char *format, ...)
{
    HdText text = {.arena = arena};
    va_list arguments;
    va_start(arguments, format);
    hd_text_vprintf(&text, format, arguments);
    va_end(arguments);
    return text.bytes;
}

const char *hd_plain_path(HdArena *arena, const char *path)
{
    char *plain = hd_arena_alloc(arena, strlen(path) + 2);
    size_t size = 0, root = *path == '/', folders = 0;
    if (root)
        plain[size++] = '/';
    for (size_t length; *path; path += length + (path[length] == '/')) {
        length = strcspn(path, "/");
        bool goes_up = length == 2 && !strncmp(path, "..", 2);
        if (goes_up && folders) {
            folders--;
            for (size--; size > root && plain[size - 1] != '/';)
                size--;
        } else if (length > (*path == '.')) {
            folders += !goes_up;
            memcpy(plain + size, path, length);
            size += length;
            plain[size++] = '/';
        }
    }
    plain[size - (size > root)] = '\0';
    return plain;
}
