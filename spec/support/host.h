/* What the C hosts of the specs share: checks, and cases that the command line names. */
#ifndef SPEC_SUPPORT_HOST_H
#define SPEC_SUPPORT_HOST_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* A failure ends the process at once, whatever its other threads are doing. */
#define CHECK_SAYING(condition, text) ((condition) ? (void)0 : fail_at(__LINE__, text))
#define CHECK(condition) CHECK_SAYING(condition, #condition)

_Noreturn static inline void fail_at(int line, const char *text)
{
    (void)fflush(stdout);
    (void)fprintf(stderr, "line %d: %s\n", line, text);
    _Exit(EXIT_FAILURE);
}

typedef struct HostCase {
    const char *name;
    void (*run)(void);
} HostCase;

/* False if none has that name. */
static inline bool run_case(const HostCase *cases, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        if (strcmp(cases[i].name, name) == 0) {
            cases[i].run();
            return true;
        }
    }
    return false;
}

#endif
