// This takes places in the list with an atomic, so its order is not the kernel's.
// arg f32[16777216] -1 1
// arg f32[24] -0.4 1
// arg out i32[4194369]
// arg i32 count=4194304
// arg i32 plane_count=6
// outliers 0.00001
// unordered
#include "twin.cuh"

__global__ void cull(const float4 *__restrict__ spheres, const float4 *__restrict__ planes,
                     int *__restrict__ visible, int count, int plane_count)
{
    int i = thread_x();
    if (i >= count)
        return;
    float4 s = spheres[i];
    bool inside = true;
    for (int p = 0; p < plane_count; p++) {
        float4 plane = planes[p];
        if (plane.x * s.x + plane.y * s.y + plane.z * s.z + plane.w < -fabsf(s.w))
            inside = false;
    }
    if (inside)
        visible[1 + atomicAdd(visible, 1)] = i;
}

extern "C" void twin_cull(const float4 *spheres, const float4 *planes, int *visible, int count,
                          int plane_count)
{
    cudaMemsetAsync(visible, 0, sizeof *visible);
    cull<<<blocks_for(count), BLOCK>>>(spheres, planes, visible, count, plane_count);
}
