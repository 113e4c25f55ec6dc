/* A host that compiles one bad input after another, and then a good kernel, which it runs. It does
 * so on a small stack, with floating-point traps on.
 *
 *     safety-host never|default REPORTS [FILE load|object|assembly MORE]...
 *
 * Each report goes to the file REPORTS, after "ok" or "failed" and before a NUL. */
#define _GNU_SOURCE
#include <fenv.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "heddle/heddle.h"

enum { TRAPS = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW, COUNT = 37, STACK_SIZE = 32 << 10 };

static HdReport *attempt(char **words, HdIsolation isolation)
{
    HdOptions options = {.name = words[0], .more = words[2], .isolation = isolation};
    if (strcmp(words[1], "load") != 0)
        return hd_translate(&options,
                            !strcmp(words[1], "object") ? HD_OUTPUT_OBJECT : HD_OUTPUT_ASSEMBLY);
    HdReport *report;
    hd_program_release(hd_compile(&options, &report));
    return report;
}

static bool runs_a_kernel(void)
{
    const char *source = "export void squares(uniform int x[], uniform int n) {"
                         "    foreach (i = 0 ... n) x[i] = i * i; }";
    HdProgram *program = hd_compile(&(HdOptions){.source = source}, NULL);
    int values[COUNT + 1] = {0};
    if (program)
        ((void (*)(int *, int))hd_program_function(program, "squares"))(values, COUNT);
    hd_program_release(program);
    for (int i = 0; i < COUNT; i++)
        if (values[i] != i * i)
            return false;
    return !values[COUNT];
}

/* Returns its argument if all is well. */
static void *run(void *arguments)
{
    char **words = (char **)arguments;
    HdIsolation isolation = !strcmp(words[1], "never") ? HD_ISOLATE_NEVER : HD_ISOLATE_IR;
    FILE *reports = fopen(words[2], "wb");
    if (!reports)
        return NULL;
    feenableexcept(TRAPS);
    for (words += 3; *words; words += 3) {
        HdReport *report = attempt(words, isolation);
        (void)fputs(hd_report_succeeded(report) ? "ok\n" : "failed\n", reports);
        (void)fwrite(hd_report_text(report), strlen(hd_report_text(report)) + 1, 1, reports);
        (void)fflush(reports);
        hd_report_destroy(report);
    }
    return !fclose(reports) && runs_a_kernel() && fegetexcept() == TRAPS ? arguments : NULL;
}

int main(int count, char **arguments)
{
    pthread_attr_t attributes;
    pthread_t thread;
    void *result = NULL;
    if (count % 3 || pthread_attr_init(&attributes) ||
        pthread_attr_setstacksize(&attributes, STACK_SIZE) ||
        pthread_create(&thread, &attributes, run, (void *)arguments))
        return 2;
    pthread_join(thread, &result);
    pthread_attr_destroy(&attributes);
    return !result;
}
