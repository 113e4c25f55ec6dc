/* Measures hot reload: what acquiring costs, what watching costs, and how memory grows.
 * usage: bench-reload [RELOADS] */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "heddle/heddle.h"
#include "measure.h"

enum { WARM_UP = 100, MOST_GROWTH = 5000000, CALLS = 1000000, FAILURE_PERIOD = 10 };

typedef struct Memory {
    double mapped, resident;
} Memory;

static Memory memory_in_use(void)
{
    char line[256], *rest;
    FILE *file = fopen("/proc/self/statm", "r");
    need(file && fgets(line, sizeof line, file), "cannot read /proc/self/statm");
    (void)fclose(file);
    double mapped = strtod(line, &rest), resident = strtod(rest, &rest);
    /* The system evicts the pages of files when it likes, which could hide a leak. */
    return (Memory){mapped * getpagesize(), (resident - strtod(rest, NULL)) * getpagesize()};
}

/* Each version has names and constants of its own, so a table that keeps them would grow. */
static HdOptions options_for(int version)
{
    static char source[512];
    (void)snprintf(source, sizeof source,
                   "task void part%d(uniform float x[]) {"
                   "    foreach (i = 0 ... 32) x[32 * taskIndex + i] = sqrt(i + %d.5f) %s; }"
                   "export uniform int run(uniform float x[]) { launch[2] part%d(x); return %d; }",
                   version, version, version % FAILURE_PERIOD == 1 ? "+ oops" : "", version,
                   version);
    return (HdOptions){.source = source};
}

static void reload(HdLive *live, int version)
{
    HdOptions options = options_for(version);
    hd_live_reload(live, &options);
    HdReport *report = hd_live_wait(live);
    need(hd_report_succeeded(report) == (version % FAILURE_PERIOD != 1), hd_report_text(report));
    hd_report_destroy(report);
}

static atomic_bool is_done;

/* So that this thread frees some of the programs. */
static void *keep_calling(void *live)
{
    for (int last = 0; !atomic_load(&is_done);) {
        float x[64];
        HdProgram *program = hd_live_acquire(live);
        int version = ((int (*)(float *))hd_program_function(program, "run"))(x);
        need(version >= last, "old code came back");
        last = version;
        usleep(2000);
        hd_program_release(program);
    }
    return NULL;
}

static void measure_acquire(HdLive *live)
{
    double least = 1e9;
    for (int round = 0; round < 20; round++) {
        double start = seconds(CLOCK_THREAD_CPUTIME_ID);
        for (int i = 0; i < CALLS; i++)
            hd_program_release(hd_live_acquire(live));
        double taken = seconds(CLOCK_THREAD_CPUTIME_ID) - start;
        least = taken < least ? taken : least;
    }
    printf("acquire and release: %.1f ns\n", least / CALLS * 1e9);
}

static void measure_watch(void)
{
    HdOptions options = {.name = "examples/particles/particles.ispc",
                         .pipeline.name = "examples/particles/pipeline.lua"};
    HdLive *live = hd_live_create(&options, &(HdLiveOptions){.watch_milliseconds = 100});
    HdReport *report = hd_live_wait(live);
    need(hd_report_succeeded(report), hd_report_text(report));
    size_t count;
    hd_report_files(report, &count);
    double start = seconds(CLOCK_PROCESS_CPUTIME_ID);
    sleep(2);
    printf("watching %zu files every 100 ms: %.3f%% of a core\n", count,
           (seconds(CLOCK_PROCESS_CPUTIME_ID) - start) / 2 * 100);
    hd_report_destroy(report);
    hd_live_destroy(live);
}

static bool measure_growth(HdLive *live, int reloads)
{
    pthread_t caller;
    need(pthread_create(&caller, NULL, keep_calling, live) == 0, "cannot start a thread");
    for (int version = 1; version <= WARM_UP; version++)
        reload(live, version);
    Memory first = memory_in_use(), last = first;
    double start = seconds(CLOCK_PROCESS_CPUTIME_ID);
    printf("after %d reloads to warm up: %.1f MB resident, without files\n", WARM_UP,
           first.resident / 1e6);
    for (int done = 1; done <= reloads; done++) {
        reload(live, WARM_UP + done);
        if (done % 1000 && done < reloads)
            continue;
        last = memory_in_use();
        printf("%6d more: %+.2f MB resident, %+.2f MB mapped\n", done,
               (last.resident - first.resident) / 1e6, (last.mapped - first.mapped) / 1e6);
    }
    printf("processor time for a reload: %.1f ms\n",
           (seconds(CLOCK_PROCESS_CPUTIME_ID) - start) / reloads * 1e3);
    atomic_store(&is_done, true);
    pthread_join(caller, NULL);
    return last.resident - first.resident < MOST_GROWTH;
}

int main(int argc, char **argv)
{
    char *rest = "";
    long reloads = argc > 1 ? strtol(argv[1], &rest, 10) : 10000;
    need(argc <= 2 && !*rest && reloads > 0 && reloads < 1000000000,
         "usage: ./dev bench reload [RELOADS]");
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    measure_watch();
    HdOptions options = options_for(0);
    HdLive *live = hd_live_create(&options, NULL);
    hd_report_destroy(hd_live_wait(live));
    measure_acquire(live);
    need(measure_growth(live, (int)reloads), "memory grew by 5 MB or more");
    hd_live_destroy(live);
    return 0;
}
