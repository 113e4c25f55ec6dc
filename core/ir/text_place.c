#include "ir/text_place.h"

#include <string.h>

#include "base/text.h"

static const char *find_in_line(const char *line, const char *end, const char *text)
{
    size_t size = strlen(text);
    for (const char *at = line; at + size <= end; at++)
        if (!memcmp(at, text, size))
            return at;
    return NULL;
}

/* The global's name, if this line defines or declares it. */
static const char *find_definition(const char *line, const char *end, const char *global)
{
    line += strspn(line, " \t");
    const char *sigil = memchr(line, '@', (size_t)(end - line));
    if (!sigil ||
        (sigil != line && !hd_starts_with(line, "define ") && !hd_starts_with(line, "declare ")))
        return NULL;
    const char *name = sigil + 1 + (sigil[1] == '"');
    size_t size = strlen(global);
    return !strncmp(name, global, size) && strchr("\"( =", name[size]) ? sigil : NULL;
}

HdLoc hd_ir_text_place(HdDiagnostics *diagnostics, const char *file, const char *global,
                       const char *excerpt)
{
    HdLoc loc = {file, 0, 0};
    const char *line = hd_diagnostics_source(diagnostics, file);
    for (uint32_t number = 1; line && *line; number++) {
        const char *end = line + strcspn(line, "\n");
        const char *name = loc.line ? NULL : find_definition(line, end, global);
        if (name)
            loc = (HdLoc){file, number, (uint32_t)(name - line) + 1};
        const char *found =
            loc.line && *excerpt ? find_in_line(name ? name + 1 : line, end, excerpt) : NULL;
        if (found)
            return (HdLoc){file, number, (uint32_t)(found - line) + 1};
        const char *start = line + strspn(line, " \t");
        if (loc.line && (*start == '}' || (name && !hd_starts_with(start, "define "))))
            break;
        line = end + (*end == '\n');
    }
    return loc;
}
