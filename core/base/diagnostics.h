/* Source locations, and the list that every stage reports to. */
#ifndef HD_BASE_DIAGNOSTICS_H
#define HD_BASE_DIAGNOSTICS_H

#include "base/map.h"
#include "base/text.h"
#include "heddle/diagnostic.h"

/* A zeroed location is "nowhere". */
typedef struct HdLoc {
    const char *file;
    uint32_t line, column;
} HdLoc;

/* Past this many errors, further diagnostics are dropped and stages may stop early. */
enum { HD_MAX_ERRORS = 50 };

/* A zeroed HdDiagnostics is ready; releasing its arena frees everything. */
typedef struct HdDiagnostics {
    HdArena arena;
    HD_LIST(HdDiagnostic) list;
    size_t errors; /* counts dropped ones too, so a stage has failed if this grew */
    bool hide_warnings, hide_performance, warnings_are_errors;

    HdNames names;
    HdMap sources;  /* interned file name -> its text */
    HdMap silenced; /* interned "file:line:severity", and the text of what was said already */
    bool dropped_last;

    /* NULL, or what says whether the work must stop, and reports why. */
    bool (*should_stop)(void *user);
    void *stop_user;
    unsigned polls_left;
} HdDiagnostics;

/* Keeps a copy of a file's text, so that diagnostics at that file name can show their line. */
void hd_diagnostics_add_source(HdDiagnostics *diagnostics, const char *file, const char *text,
                               size_t size);
/* That copy, which ends in a NUL; NULL if there is none. */
const char *hd_diagnostics_source(HdDiagnostics *diagnostics, const char *file);
/* Forgets what has been reported, so that it can be reported again. */
void hd_diagnostics_clear(HdDiagnostics *diagnostics);
/* Forgets the last diagnostic, if it is an error. */
void hd_diagnostics_withdraw_error(HdDiagnostics *diagnostics);
/* Hides every later diagnostic: what the stages say as they unwind from a stop is noise. */
void hd_diagnostics_give_up(HdDiagnostics *diagnostics);
/* Drops later diagnostics of one severity on that line. */
void hd_diagnostics_silence(HdDiagnostics *diagnostics, HdLoc loc, HdSeverity severity);

/* A message starts in lower case and has no full stop. One that repeats an earlier one at the same
 * place is dropped, with its notes. */
HD_PRINTF(4, 5)
void hd_report(HdDiagnostics *diagnostics, HdSeverity severity, HdLoc loc, const char *format, ...);
HD_PRINTF(4, 0)
void hd_vreport(HdDiagnostics *diagnostics, HdSeverity severity, HdLoc loc, const char *format,
                va_list arguments);

/* For loops whose length the input controls; it is cheap enough for each turn. Once it is true,
 * there are more than HD_MAX_ERRORS errors. */
static inline bool hd_is_interrupted(HdDiagnostics *diagnostics)
{
    enum { TURNS_PER_LOOK = 1024 };
    if (!diagnostics->should_stop || diagnostics->polls_left-- > 0)
        return false;
    bool stops = diagnostics->should_stop(diagnostics->stop_user);
    diagnostics->polls_left = stops ? 0 : TURNS_PER_LOOK;
    return stops;
}

#define hd_error(diagnostics, ...) hd_report((diagnostics), HD_SEVERITY_ERROR, __VA_ARGS__)
#define hd_warning(diagnostics, ...) hd_report((diagnostics), HD_SEVERITY_WARNING, __VA_ARGS__)
#define hd_note(diagnostics, ...) hd_report((diagnostics), HD_SEVERITY_NOTE, __VA_ARGS__)

#endif
