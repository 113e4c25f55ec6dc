/* Times the loading of a program's image, and measures what many loads leave behind. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "heddle/steps.h"
#include "measure.h"

enum { CYCLES = 10000, FRESH_PROCESSES = 11, LARGEST_IMAGE = 1 << 16 };

static const char source[] =
    "task void wave(uniform float x[], uniform int n) { foreach (i = 0 ... n) x[i] = sin(x[i]); }"
    "export void run(uniform float x[], uniform int n) { assert(n > 0); launch wave(x, n); }";

/* From making a context to having a program and no context. */
static double time_load(HdBytes image)
{
    double start = seconds(CLOCK_MONOTONIC);
    HdContext *context = hd_context_create(NULL);
    HdProgram *program = hd_program_load_image(context, image, NULL);
    hd_context_destroy(context);
    double time = (seconds(CLOCK_MONOTONIC) - start) * 1e6;
    need(program, "cannot load the image");
    ((void (*)(float *, int))hd_program_function(program, "run"))((float[4]){0}, 4);
    hd_program_release(program);
    return time;
}

/* The child takes the image on its input, and gives the time on its output. */
static double time_first_load(HdBytes image)
{
    int down[2], up[2];
    need(pipe(down) == 0 && pipe(up) == 0, "cannot make a pipe");
    need(write(down[1], image.data, image.size) == (ssize_t)image.size, "cannot send the image");
    pid_t child = fork();
    if (child == 0) {
        need(dup2(down[0], STDIN_FILENO) >= 0 && dup2(up[1], STDOUT_FILENO) >= 0,
             "cannot redirect the child");
        execl("/proc/self/exe", "bench-loading", "child", NULL);
        abort();
    }
    close(up[1]);
    double time;
    need(read(up[0], &time, sizeof time) == sizeof time && waitpid(child, NULL, 0) == child,
         "a run failed");
    close(up[0]);
    close(down[0]);
    close(down[1]);
    return time;
}

typedef struct Footprint {
    long kilobytes, mappings;
} Footprint;

static Footprint footprint(void)
{
    Footprint total = {0};
    FILE *file = fopen("/proc/self/smaps", "r");
    need(file, "cannot read /proc/self/smaps");
    for (char line[4096]; fgets(line, sizeof line, file);) {
        if (strncmp(line, "Rss:", 4) != 0)
            continue;
        total.kilobytes += strtol(line + 4, NULL, 10);
        total.mappings++;
    }
    (void)fclose(file);
    return total;
}

int main(int count, char **arguments)
{
    (void)arguments;
    if (count > 1) {
        static char bytes[LARGEST_IMAGE];
        double time = time_load((HdBytes){bytes, read(STDIN_FILENO, bytes, sizeof bytes)});
        return write(STDOUT_FILENO, &time, sizeof time) != sizeof time;
    }
    HdReport *report = hd_translate(&(HdOptions){.source = source}, HD_OUTPUT_BITCODE);
    HdContext *context = hd_context_create(NULL);
    HdModule *module = hd_module_read(context, "wave.bc", hd_report_output(report));
    HdBytes image;
    need(module && hd_module_emit_image(module, &image) && image.size < LARGEST_IMAGE,
         "cannot compile the kernel");

    static double times[CYCLES];
    for (int i = 0; i < FRESH_PROCESSES; i++)
        times[i] = time_first_load(image);
    printf("first load in a process  %6.0f us\n", median(times, FRESH_PROCESSES));

    time_load(image); /* starts the pool */
    Footprint before = footprint();
    for (int i = 0; i < CYCLES; i++)
        times[i] = time_load(image);
    Footprint after = footprint();
    printf("later loads              %6.0f us\n", median(times, CYCLES));
    printf("after %d cycles       %+6ld KB, %+ld mappings\n", CYCLES,
           after.kilobytes - before.kilobytes, after.mappings - before.mappings);
    hd_context_destroy(context);
    hd_report_destroy(report);
    return 0;
}
