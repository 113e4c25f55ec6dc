/* Times node graphs of several sizes, from the builder's first call to a callable function. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "heddle/builder.h"

enum { RUNS = 3, RECENT = 8 };

typedef struct Graph {
    int size;
    double building; /* milliseconds in the callback */
} Graph;

static double cpu_milliseconds(void)
{
    return (double)clock() * 1e3 / CLOCKS_PER_SEC;
}

/* Each node joins the one before it to one of the last few. */
static void build(HdBuilder *b, void *user)
{
    static const char *const operators[] = {"+", "*", "-", "min", "max"};
    Graph *graph = user;
    double start = cpu_milliseconds();
    HdField parameters[] = {{"x", hd_build_type(b, "uniform float[]")},
                            {"n", hd_build_type(b, "uniform int")}};
    hd_build_function(b, "graph", HD_BUILD_EXPORT, hd_build_type(b, "void"), parameters, 2);
    hd_build_foreach(b, &(HdBuiltRange){"i", hd_build_int(b, 0), hd_build_name(b, "n")}, 1, false);
    HdNode x = hd_build_index(b, hd_build_name(b, "x"), hd_build_name(b, "i"));
    HdNode recent[RECENT], last = hd_build_read(b, x);
    for (int i = 0; i < RECENT; i++)
        recent[i] = hd_build_binary(b, last, "+", hd_build_float(b, (float)i + 0.5f));
    uint32_t state = 1;
    for (int i = 0; i < graph->size; i++) {
        state = state * 1664525 + 1013904223;
        const char *op = operators[(state >> 8) % 5];
        HdNode inputs[] = {last, recent[(state >> 20) % RECENT]};
        recent[i % RECENT] = last;
        last = op[1] ? hd_build_call(b, hd_build_name(b, op), inputs, 2)
                     : hd_build_binary(b, inputs[0], op, inputs[1]);
    }
    hd_build_assign(b, x, "=", last);
    hd_build_end(b);
    hd_build_end(b);
    graph->building = cpu_milliseconds() - start;
}

int main(void)
{
    puts("  nodes  building ms  in all ms");
    for (int size = 100; size <= 10000; size *= 10) {
        Graph graph = {.size = size};
        double least = 0, building = 0;
        for (int run = 0; run < RUNS; run++) {
            double start = cpu_milliseconds();
            HdProgram *program =
                hd_compile(&(HdOptions){.build = build, .build_user = &graph}, NULL);
            double taken = cpu_milliseconds() - start;
            if (!program)
                return EXIT_FAILURE;
            hd_program_release(program);
            if (!run || taken < least) {
                least = taken;
                building = graph.building;
            }
        }
        printf("%7d %12.1f %10.1f\n", size, building, least);
    }
    return EXIT_SUCCESS;
}
