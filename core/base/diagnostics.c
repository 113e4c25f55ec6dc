#include "base/diagnostics.h"

#include <string.h>

/* A longer source line is shown as a window of this size round the caret. */
enum { SHOWN_COLUMNS = 200 };

typedef struct Source {
    const char *text;
    size_t size;
    HD_LIST(const char *) lines; /* found when the first diagnostic needs one */
} Source;

enum { MOST_WARNINGS = 1000 };
/* Once it is said, its address is a key in `silenced`. */
static const char too_many_warnings[] = "warnings past the limit of %d are not shown";

static const char *const severity_names[] = {
    [HD_SEVERITY_ERROR] = "error",
    [HD_SEVERITY_WARNING] = "warning",
    [HD_SEVERITY_PERFORMANCE] = "performance warning",
    [HD_SEVERITY_NOTE] = "note",
};

static const char *intern(HdDiagnostics *diagnostics, const char *text)
{
    return hd_intern_string(&diagnostics->arena, &diagnostics->names, text);
}

void hd_diagnostics_add_source(HdDiagnostics *diagnostics, const char *file, const char *text,
                               size_t size)
{
    Source *source = hd_new(&diagnostics->arena, Source);
    source->text = hd_arena_copy(&diagnostics->arena, text, size);
    source->size = size;
    hd_map_put(&diagnostics->arena, &diagnostics->sources, intern(diagnostics, file), source);
}

const char *hd_diagnostics_source(HdDiagnostics *diagnostics, const char *file)
{
    const Source *source = hd_map_get(&diagnostics->sources, intern(diagnostics, file));
    return source ? source->text : NULL;
}

void hd_diagnostics_clear(HdDiagnostics *diagnostics)
{
    HD_EACH (i, diagnostics->list)
        hd_map_put(&diagnostics->arena, &diagnostics->silenced, diagnostics->list.items[i].text,
                   NULL);
    hd_map_put(&diagnostics->arena, &diagnostics->silenced, too_many_warnings, NULL);
    diagnostics->list.count = diagnostics->errors = 0;
}

void hd_diagnostics_withdraw_error(HdDiagnostics *diagnostics)
{
    size_t count = diagnostics->list.count;
    if (!count || diagnostics->list.items[count - 1].severity != HD_SEVERITY_ERROR)
        return;
    hd_map_put(&diagnostics->arena, &diagnostics->silenced, diagnostics->list.items[count - 1].text,
               NULL);
    diagnostics->list.count--;
    diagnostics->errors--;
}

void hd_diagnostics_give_up(HdDiagnostics *diagnostics)
{
    diagnostics->errors = HD_MAX(diagnostics->errors, (size_t)HD_MAX_ERRORS + 1);
}

static const char *line_key(HdDiagnostics *diagnostics, HdLoc loc, HdSeverity severity)
{
    return intern(diagnostics, hd_format(&diagnostics->arena, "%s:%u:%d", loc.file ? loc.file : "",
                                         loc.line, (int)severity));
}

void hd_diagnostics_silence(HdDiagnostics *diagnostics, HdLoc loc, HdSeverity severity)
{
    const char *key = line_key(diagnostics, loc, severity);
    hd_map_put(&diagnostics->arena, &diagnostics->silenced, key, key);
}

static const char *find_line(HdDiagnostics *diagnostics, HdLoc loc)
{
    Source *source = hd_map_get(&diagnostics->sources, loc.file);
    if (!source)
        return NULL;
    if (!source->lines.count) {
        Source indexed = *source; /* an abandoned attempt must not leave half an index */
        hd_push(&diagnostics->arena, &indexed.lines, source->text);
        for (size_t i = 0; i < source->size; i++)
            if (source->text[i] == '\n' || (source->text[i] == '\r' && source->text[i + 1] != '\n'))
                hd_push(&diagnostics->arena, &indexed.lines, source->text + i + 1);
        *source = indexed;
    }
    return loc.line <= source->lines.count ? source->lines.items[loc.line - 1] : NULL;
}

static void append_excerpt(HdText *text, const char *line, size_t column)
{
    size_t length = strcspn(line, "\r\n");
    size_t caret = HD_MIN(column - 1, length);
    size_t first =
        caret > SHOWN_COLUMNS / 2 && length > SHOWN_COLUMNS ? caret - SHOWN_COLUMNS / 2 : 0;
    size_t end = HD_MIN(length, first + SHOWN_COLUMNS);

    hd_text_append(text, "\n", 1);
    for (size_t i = first; i < end; i++) {
        /* Control bytes in a file must not drive the reader's terminal. */
        bool is_control = (unsigned char)line[i] < ' ' && line[i] != '\t';
        hd_text_append(text, is_control ? "?" : &line[i], 1);
    }
    hd_text_append(text, "\n", 1);
    for (size_t i = first; i < caret; i++) {
        bool continues_character = (line[i] & 0xc0) == 0x80;
        if (!continues_character)
            hd_text_append(text, line[i] == '\t' ? "\t" : " ", 1);
    }
    hd_text_append(text, "^", 1);
}

static const char *render(HdDiagnostics *diagnostics, HdSeverity severity, HdLoc loc,
                          const char *message)
{
    HdText text = {.arena = &diagnostics->arena};
    if (loc.file && loc.line)
        hd_text_printf(&text, "%s:%u:%u: ", loc.file, loc.line, HD_MAX(loc.column, 1u));
    else if (loc.file)
        hd_text_printf(&text, "%s: ", loc.file);
    hd_text_printf(&text, "%s: %s", severity_names[severity], message);
    const char *line = loc.file && loc.line ? find_line(diagnostics, loc) : NULL;
    if (line)
        append_excerpt(&text, line, HD_MAX(loc.column, 1u));
    return intern(diagnostics, text.bytes);
}

static bool is_hidden(HdDiagnostics *diagnostics, HdSeverity severity, HdLoc loc)
{
    if (severity == HD_SEVERITY_NOTE)
        return diagnostics->dropped_last;
    if (diagnostics->errors >= HD_MAX_ERRORS)
        return true;
    if (severity == HD_SEVERITY_ERROR)
        return false;
    return diagnostics->hide_warnings || hd_map_get(&diagnostics->silenced, too_many_warnings) ||
           (severity == HD_SEVERITY_PERFORMANCE && diagnostics->hide_performance) ||
           hd_map_get(&diagnostics->silenced, line_key(diagnostics, loc, severity));
}

void hd_vreport(HdDiagnostics *diagnostics, HdSeverity severity, HdLoc loc, const char *format,
                va_list arguments)
{
    diagnostics->dropped_last = is_hidden(diagnostics, severity, loc);
    if (!diagnostics->dropped_last && diagnostics->warnings_are_errors &&
        severity != HD_SEVERITY_NOTE)
        severity = HD_SEVERITY_ERROR;
    diagnostics->errors += severity == HD_SEVERITY_ERROR;
    if (diagnostics->dropped_last)
        return;

    HdText message = {.arena = &diagnostics->arena};
    if (severity != HD_SEVERITY_ERROR && severity != HD_SEVERITY_NOTE &&
        diagnostics->list.count >= MOST_WARNINGS) {
        hd_text_printf(&message, too_many_warnings, MOST_WARNINGS);
        hd_map_put(&diagnostics->arena, &diagnostics->silenced, too_many_warnings, diagnostics);
    } else {
        hd_text_vprintf(&message, format, arguments);
    }
    loc.file = loc.file ? intern(diagnostics, loc.file) : NULL;
    const char *text = render(diagnostics, severity, loc, message.bytes);
    if (severity != HD_SEVERITY_NOTE) {
        diagnostics->dropped_last = hd_map_get(&diagnostics->silenced, text) != NULL;
        if (diagnostics->dropped_last)
            return;
        hd_map_put(&diagnostics->arena, &diagnostics->silenced, text, text);
    }
    hd_push(&diagnostics->arena, &diagnostics->list,
            (HdDiagnostic){severity, loc.file, loc.line, loc.column, message.bytes, text});
}

void hd_report(HdDiagnostics *diagnostics, HdSeverity severity, HdLoc loc, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    hd_vreport(diagnostics, severity, loc, format, arguments);
    va_end(arguments);
}
