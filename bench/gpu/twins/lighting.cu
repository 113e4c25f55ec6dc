// arg f32[50331648] -1 1
// arg f32[64] -2 2
// arg out f32[8388608]
// arg i32 pixels=8388608
// arg i32 light_count=16
// arg i32 model=1
#include "twin.cuh"

__global__ void lighting(const float *__restrict__ planes, const float4 *__restrict__ lights,
                         float *__restrict__ lit, int pixels, int light_count, int model)
{
    int i = thread_x();
    if (i >= pixels)
        return;
    float px = planes[i], py = planes[pixels + i], pz = planes[2 * pixels + i];
    float nx = planes[3 * pixels + i], ny = planes[4 * pixels + i], nz = planes[5 * pixels + i];
    float total = 0;
    for (int l = 0; l < light_count; l++) {
        float4 light = lights[l];
        float dx = light.x - px, dy = light.y - py, dz = light.z - pz;
        float squared = dx * dx + dy * dy + dz * dz + 0.01f;
        float facing = (nx * dx + ny * dy + nz * dz) * rsqrtf(squared);
        if (facing > 0) {
            float response = facing;
            if (model == 1)
                response += 0.25f * facing * facing * facing * facing;
            else if (model == 2)
                response += 0.25f * powf(facing, 20.0f);
            total += fabsf(light.w) * response / (1.0f + squared);
        }
    }
    lit[i] = total;
}

extern "C" void twin_lighting(const float *planes, const float4 *lights, float *lit, int pixels,
                              int light_count, int model)
{
    lighting<<<blocks_for(pixels), BLOCK>>>(planes, lights, lit, pixels, light_count, model);
}
