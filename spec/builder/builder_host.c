/* Compiles one of its cases, or none, after some source text, and prints what came of it.
 *
 *     builder-host ir|gang|run CASE SOURCE OPTIONS NUMBER
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host.h"

static HdBuild *find_case(const char *name)
{
    const Case *lists[] = {pairs, graphs, misuses};
    for (size_t i = 0; i < sizeof lists / sizeof lists[0]; i++)
        for (const Case *each = lists[i]; each->name; each++)
            if (strcmp(each->name, name) == 0)
                return each->build;
    return NULL;
}

/* Calls "run" on the numbers from 0, which leave the last gang partly idle. */
static HdReport *run(const HdOptions *options)
{
    enum { COUNT = 11 };
    HdReport *report;
    HdProgram *program = hd_compile(options, &report);
    if (!program)
        return report;
    int x[COUNT];
    for (int i = 0; i < COUNT; i++)
        x[i] = i;
    ((void (*)(int *, int))hd_program_function(program, "run"))(x, COUNT);
    for (int i = 0; i < COUNT; i++)
        printf(i ? " %d" : "%d", x[i]);
    hd_program_release(program);
    return report;
}

int main(int count, char **arguments)
{
    if (count != 6)
        return 2;
    const char *mode = arguments[1];
    int number = (int)strtol(arguments[5], NULL, 10);
    HdOptions options = {.source = *arguments[3] ? arguments[3] : NULL,
                         .build = find_case(arguments[2]),
                         .build_user = &number,
                         .more = arguments[4]};
    if (strcmp(mode, "gang") == 0)
        options.pipeline.text = "return {}";
    bool wants_ir = strcmp(mode, "ir") == 0 || strcmp(mode, "gang") == 0;
    HdReport *report = wants_ir ? hd_translate(&options, HD_OUTPUT_IR) : run(&options);
    if (!hd_report_succeeded(report))
        fputs(hd_report_text(report), stdout);
    else if (wants_ir)
        fputs(hd_report_output(report).data, stdout);
    hd_report_destroy(report);
    return 0;
}
