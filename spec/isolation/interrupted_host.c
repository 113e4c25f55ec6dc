/* A host in which things happen at awkward moments. It stands in for two functions of the C library
 * to bring those about. Its argument names a scenario. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "heddle/internal/child.h"
#include "heddle/internal/scripts.h"

static time_t seconds_per_reading, seconds_ahead;
static int readings;

#pragma GCC visibility push(default)

/* The monotonic clock leaps ahead each time that it is read. */
int clock_gettime(clockid_t clock, struct timespec *time) // NOLINT(*-parameter-name)
{
    int status = (int)syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_MONOTONIC) {
        readings++;
        seconds_ahead += seconds_per_reading;
        time->tv_sec += seconds_ahead;
    }
    return status;
}

/* The user's kill comes when the first new file has its temporary name. */
int rename(const char *from, const char *to) // NOLINT(*-parameter-name)
{
    (void)raise(SIGTERM);
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}

#pragma GCC visibility pop

static HdBytes hang(void *unused)
{
    (void)unused;
    while (pause() < 0)
        continue;
    return (HdBytes){0};
}

/* Says how many of its looks at the clock a child lasts, if each follows an hour's suspension. */
static void suspend(HdContext *context)
{
    HdChild *child = hd_child_start(context, hang, NULL, true);
    readings = 0;
    seconds_per_reading = 3600;
    const char *cause = hd_child_wait(child).cause;
    printf("%s after %d looks\n", cause, readings);
}

static void replace(HdContext *context)
{
    const HdNewFile files[] = {{"a", {"new", 3}}, {"b", {"new", 3}}};
    hd_write_files(context, files, 2);
}

int main(int count, char **arguments)
{
    HdContext *context = hd_context_create(NULL);
    if (count != 2 || !context)
        return EXIT_FAILURE;
    (strcmp(arguments[1], "suspend") == 0 ? suspend : replace)(context);
    hd_context_destroy(context);
    return EXIT_SUCCESS;
}
