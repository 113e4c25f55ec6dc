/* Calls a kernel that was compiled by the build. */
#include <stdio.h>

#include "scale_ispc.h"

int main(void)
{
    float x[] = {1, 2, 3};
    scale(x, 3, 10);
    printf("%g %g %g\n", x[0], x[1], x[2]);
}
