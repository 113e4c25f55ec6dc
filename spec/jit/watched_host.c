/* Runs `run` of each kernel file that it is given, for a debugger or a profiler to watch. */
#include <stdio.h>
#include <string.h>

#include "heddle/heddle.h"

int main(int count, char **arguments)
{
    HdOptions options = {.target.name = "sse4"};
    HdProgram *program = NULL;
    for (int i = 1; i < count; i++) {
        if (!strcmp(arguments[i], "-g")) {
            options.has_debug_info = true;
            options.pipeline.name = "debug";
            continue;
        }
        hd_program_release(program);
        options.name = arguments[i];
        HdReport *report;
        program = hd_compile(&options, &report);
        (void)fputs(hd_report_text(report), stderr);
        hd_report_destroy(report);
        if (!program)
            return 1;
        ((void (*)(int *))hd_program_function(program, "run"))((int[64]){0});
    }
    /* Another JIT's list is checked at exit, while this code is still loaded. */
    static HdProgram *volatile last;
    last = program;
    return !last;
}
