/* What Heddle says about its input. */
#ifndef HEDDLE_DIAGNOSTIC_H
#define HEDDLE_DIAGNOSTIC_H

#include <stdint.h>

typedef enum HdSeverity {
    HD_SEVERITY_ERROR,
    HD_SEVERITY_WARNING,
    HD_SEVERITY_PERFORMANCE, /* the code is right, but slower than it might be */
    HD_SEVERITY_NOTE         /* adds to the diagnostic before it */
} HdSeverity;

/* The strings belong to the context that made the diagnostic. */
typedef struct HdDiagnostic {
    HdSeverity severity;
    const char *file;      /* NULL when the cause has no place in a file */
    uint32_t line, column; /* from 1; 0 when unknown. Columns count bytes. */
    const char *message;   /* the cause alone */
    const char *text;      /* "file:line:column: error: cause", the source line and a caret */
} HdDiagnostic;

#endif
