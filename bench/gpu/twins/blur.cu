// arg f32[33554432] 0 1
// arg f32[9] 0 0.2
// arg out f32[33554432]
// arg i32 width=8192
// arg i32 height=4096
// arg i32 radius=4
#include "twin.cuh"

__global__ void blur(const float *__restrict__ source, const float *__restrict__ taps,
                     float *__restrict__ result, int width, int height, int radius)
{
    int x = thread_x(), y = blockIdx.y;
    if (x >= width)
        return;
    float sum = 0;
    for (int k = -radius; k <= radius; k++)
        sum += taps[k + radius] * source[y * width + min(max(x + k, 0), width - 1)];
    result[y * width + x] = sum;
}

extern "C" void twin_blur(const float *source, const float *taps, float *result, int width,
                          int height, int radius)
{
    blur<<<dim3(blocks_for(width), height), BLOCK>>>(source, taps, result, width, height, radius);
}
