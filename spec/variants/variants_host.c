/* Shares compiles between reflect maps. Prints each map's result, and then the count of compiles.
 */
#include <heddle/heddle.h>
#include <stdio.h>

enum { KEYS = 2, MAPS = 6 };

static const char source[] =
    "export uniform int f() {"
    "    if (__nvvm_reflect(\"FOG\")) return 10 + __nvvm_reflect(\"STEPS\");"
    "    return 1;"
    "}";

int main(int count, char **arguments)
{
    HdReflectValue maps[MAPS][KEYS];
    HdProgram *programs[MAPS] = {0};
    int compiles = 0;
    for (int i = 0; i < MAPS; i++) {
        maps[i][0] = (HdReflectValue){"FOG", i / 3};
        maps[i][1] = (HdReflectValue){"STEPS", i % 3};
        for (int j = 0; j < i && !programs[i]; j++)
            if (hd_program_serves(programs[j], maps[j], maps[i], KEYS))
                programs[i] = hd_program_retain(programs[j]);
        if (!programs[i]) {
            HdOptions options = {.source = source,
                                 .reflect_values = maps[i],
                                 .reflect_value_count = KEYS,
                                 .is_variant = true,
                                 .cache_folder = count > 1 ? arguments[1] : NULL};
            programs[i] = hd_compile(&options, NULL);
            compiles++;
        }
        if (!programs[i])
            return 1;
        printf("%d ", ((int (*)(void))hd_program_function(programs[i], "f"))());
    }
    printf("in %d", compiles);
    for (int i = 0; i < MAPS; i++)
        hd_program_release(programs[i]);
}
