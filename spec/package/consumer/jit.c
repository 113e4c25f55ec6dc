/* Compiles scale.ispc and calls it. */
#include <heddle/heddle.h>
#include <stdio.h>

int main(void)
{
    HdReport *report;
    HdProgram *program = hd_compile(&(HdOptions){.name = "scale.ispc"}, &report);
    fputs(hd_report_text(report), stderr);
    hd_report_destroy(report);
    if (!program)
        return 1;
    float x[] = {1, 2, 3};
    ((void (*)(float *, int, float))hd_program_function(program, "scale"))(x, 3, 10);
    printf("%g %g %g\n", x[0], x[1], x[2]);
    hd_program_release(program);
}
