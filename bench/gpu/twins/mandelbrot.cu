// arg out i32[25165824]
// arg i32 width=6144
// arg i32 height=4096
// arg i32 limit=200
// outliers 0.01
#include "twin.cuh"

__global__ void mandelbrot(int *__restrict__ counts, int width, int height, int limit)
{
    int x = thread_x(), y = thread_y();
    if (x >= width || y >= height)
        return;
    float cx = -2.0f + 3.0f * x / width, cy = -1.0f + 2.0f * y / height;
    float zx = 0, zy = 0;
    int steps = 0;
    while (steps < limit) {
        float xx = zx * zx, yy = zy * zy;
        if (xx + yy > 4.0f)
            break;
        zy = 2.0f * zx * zy + cy;
        zx = xx - yy + cx;
        steps++;
    }
    counts[y * width + x] = steps;
}

extern "C" void twin_mandelbrot(int *counts, int width, int height, int limit)
{
    mandelbrot<<<tiles_for(width, height), TILE>>>(counts, width, height, limit);
}
