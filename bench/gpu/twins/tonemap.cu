// arg f32[50331648] 0 8
// arg out f32[50331648]
// arg i32 pixels=16777216
// arg f32 exposure=0.7
// arg f32 gamma=2.2
#include "twin.cuh"

__device__ static float display(float value, float exposure, float gamma)
{
    return powf(1.0f - expf(-value * exposure) + 1e-4f, 1.0f / gamma);
}

__global__ void tonemap(const float3 *__restrict__ hdr, float3 *__restrict__ ldr, int pixels,
                        float exposure, float gamma)
{
    int i = thread_x();
    if (i >= pixels)
        return;
    float3 c = hdr[i];
    float luma = 0.2126f * c.x + 0.7152f * c.y + 0.0722f * c.z;
    float wash = fminf(fmaxf(luma * 0.1f, 0.0f), 0.5f);
    ldr[i] = make_float3(display(c.x + (luma - c.x) * wash, exposure, gamma),
                         display(c.y + (luma - c.y) * wash, exposure, gamma),
                         display(c.z + (luma - c.z) * wash, exposure, gamma));
}

extern "C" void twin_tonemap(const float3 *hdr, float3 *ldr, int pixels, float exposure,
                             float gamma)
{
    tonemap<<<blocks_for(pixels), BLOCK>>>(hdr, ldr, pixels, exposure, gamma);
}
