// arg f32[67108864] -1 1
// arg f32[67108864] -1 1
// arg out f32[67108864]
// arg i32 nx=512
// arg i32 ny=512
// arg i32 nz=256
#include "twin.cuh"

__global__ void wave(const float *__restrict__ previous, const float *__restrict__ current,
                     float *__restrict__ next, int nx, int ny, int nz)
{
    int x = thread_x(), y = thread_y(), z = blockIdx.z + 1;
    if (x < 1 || x >= nx - 1 || y < 1 || y >= ny - 1)
        return;
    int slab = nx * ny, at = z * slab + y * nx + x;
    float around = current[at - 1] + current[at + 1] + current[at - nx] + current[at + nx] +
                   current[at - slab] + current[at + slab];
    next[at] = 2.0f * current[at] - previous[at] + 0.1f * (around - 6.0f * current[at]);
}

extern "C" void twin_wave(const float *previous, const float *current, float *next, int nx, int ny,
                          int nz)
{
    wave<<<tiles_for(nx, ny, nz - 2), TILE>>>(previous, current, next, nx, ny, nz);
}
