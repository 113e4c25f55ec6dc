/* Times hd_compile, from source text to a callable function.
 * usage: bench-embed CACHE SMALL.ispc PART.ispc...    The parts are joined into one source. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "heddle/heddle.h"
#include "measure.h"

enum { RUNS = 15, MOST_THREADS = 2, LARGEST_SOURCE = 1 << 16 };

typedef struct Times {
    double milliseconds[RUNS];
} Times;

/* In CPU time, which other work on the machine disturbs least. A compile never waits. */
static double time_compile(const HdOptions *options)
{
    HdReport *report;
    double start = seconds(CLOCK_THREAD_CPUTIME_ID);
    HdProgram *program = hd_compile(options, &report);
    double milliseconds = (seconds(CLOCK_THREAD_CPUTIME_ID) - start) * 1e3;
    need(program, hd_report_text(report));
    hd_report_destroy(report);
    hd_program_release(program);
    return milliseconds;
}

/* The parent must not have compiled anything yet. */
static double time_in_new_process(const HdOptions *options)
{
    int ends[2];
    need(pipe(ends) == 0, "cannot make a pipe");
    double milliseconds;
    if (fork() == 0) {
        milliseconds = time_compile(options);
        _exit(write(ends[1], &milliseconds, sizeof milliseconds) < 0);
    }
    close(ends[1]);
    need(read(ends[0], &milliseconds, sizeof milliseconds) == sizeof milliseconds, "a run failed");
    close(ends[0]);
    wait(NULL);
    return milliseconds;
}

static Times repeat(double (*measure)(const HdOptions *), const HdOptions *options)
{
    Times times;
    for (int i = 0; i < RUNS; i++)
        times.milliseconds[i] = measure(options);
    return times;
}

static int count_lines(const char *text)
{
    int lines = 0;
    for (; *text; text++)
        lines += *text == '\n';
    return lines;
}

static void show(const HdOptions *options, const char *what, Times times)
{
    double middle = median(times.milliseconds, RUNS);
    printf("| %5d | %-32s | %8.2f | %9.2f |\n", count_lines(options->source), what,
           times.milliseconds[0], middle);
    (void)fflush(stdout);
}

static void *compile_repeatedly(void *options)
{
    repeat(time_compile, options);
    return NULL;
}

static double compiles_per_second(const HdOptions *options, int thread_count)
{
    pthread_t threads[MOST_THREADS];
    double start = seconds(CLOCK_MONOTONIC);
    for (int i = 0; i < thread_count; i++)
        need(!pthread_create(&threads[i], NULL, compile_repeatedly, (void *)options),
             "cannot start a thread");
    for (int i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    return RUNS * thread_count / (seconds(CLOCK_MONOTONIC) - start);
}

static void append_file(char source[LARGEST_SOURCE], const char *path)
{
    FILE *file = fopen(path, "rb");
    need(file, "cannot read a source");
    size_t used = strlen(source), room = LARGEST_SOURCE - 1 - used;
    need(fread(source + used, 1, room, file) < room, "a source is too large");
    (void)fclose(file);
}

int main(int count, char **arguments)
{
    static char small[LARGEST_SOURCE], large[LARGEST_SOURCE];
    need(count > 3, "usage: bench-embed CACHE SMALL.ispc PART.ispc...");
    for (int i = 2; i < count; i++)
        append_file(i == 2 ? small : large, arguments[i]);
    const HdOptions kernels[] = {{.source = small}, {.source = large}};
    const HdOptions *end = kernels + sizeof kernels / sizeof kernels[0];

    printf("| Lines | Compile                          | Least ms | Median ms |\n");
    printf("|------:|----------------------------------|---------:|----------:|\n");
    (void)fflush(stdout);
    for (const HdOptions *kernel = kernels; kernel < end; kernel++)
        show(kernel, "The first in a process", repeat(time_in_new_process, kernel));
    const HdOptions cached[] = {{.source = small, .cache_folder = arguments[1]},
                                {.source = large, .cache_folder = arguments[1]}};
    const size_t cached_count = sizeof cached / sizeof cached[0];
    for (size_t i = 0; i < cached_count; i++) {
        time_in_new_process(&cached[i]);
        show(&cached[i], "The first, from a warm cache", repeat(time_in_new_process, &cached[i]));
    }
    for (size_t i = 0; i < cached_count; i++)
        show(&cached[i], "A later one, from a warm cache", repeat(time_compile, &cached[i]));
    for (const HdOptions *kernel = kernels; kernel < end; kernel++)
        show(kernel, "A later one", repeat(time_compile, kernel));

    printf("\n| Lines | Compiles a second, 1 thread | 2 threads |\n");
    printf("|------:|----------------------------:|----------:|\n");
    for (const HdOptions *kernel = kernels; kernel < end; kernel++)
        printf("| %5d | %27.1f | %9.1f |\n", count_lines(kernel->source),
               compiles_per_second(kernel, 1), compiles_per_second(kernel, MOST_THREADS));
    return 0;
}
