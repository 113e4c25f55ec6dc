/* Finds the text in a file's bytes, for every kind of file that Heddle reads. */
#include <string.h>

#include "heddle/internal/scripts.h"

static bool starts_with(HdBytes bytes, const char *mark)
{
    return bytes.size >= strlen(mark) && !memcmp(bytes.data, mark, strlen(mark));
}

/* Text of any real kind starts with an ASCII character, so its zero bytes show a wide encoding. */
static const char *wide_encoding(HdBytes bytes)
{
    unsigned zeros = 0; /* a hexadecimal digit for each of the first four bytes */
    for (size_t i = 0; i < 4; i++)
        zeros = zeros << 4 | (i < bytes.size && !bytes.data[i]);
    if (zeros == 0x0111 || zeros == 0x1110 || (zeros == 0x0011 && starts_with(bytes, "\xff\xfe")) ||
        (zeros == 0x1100 && bytes.data[2] == '\xfe'))
        return "UTF-32";
    bool has_mark = starts_with(bytes, "\xff\xfe") || starts_with(bytes, "\xfe\xff");
    return has_mark || zeros == 0x0101 || zeros == 0x1010 ? "UTF-16" : NULL;
}

const char *hd_find_text(HdBytes *bytes)
{
    static const char mark[] = "\xef\xbb\xbf";
    if (starts_with(*bytes, mark))
        *bytes = (HdBytes){bytes->data + strlen(mark), bytes->size - strlen(mark)};
    size_t end = bytes->size;
    while (end && bytes->data[end - 1] && strchr("\x1a\r\n", bytes->data[end - 1]))
        if (bytes->data[--end] == '\x1a')
            bytes->size = end;
    return wide_encoding(*bytes);
}
