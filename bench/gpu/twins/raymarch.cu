// arg f32[32] -1 1
// arg out f32[3145728]
// arg i32 width=2048
// arg i32 height=1536
// arg i32 blobs=8
// outliers 0.01
#include "twin.cuh"

__device__ static float length(float x, float y, float z) { return sqrtf(x * x + y * y + z * z); }

__device__ static float field(float3 p, const float4 *__restrict__ shapes, int blobs)
{
    float nearest = p.y + 1.2f + 0.1f * sinf(2.0f * p.x);
    for (int i = 0; i < blobs; i++) {
        float4 s = shapes[i];
        nearest = fminf(nearest, length(p.x - s.x, p.y - s.y, p.z - s.z) - 0.2f - 0.2f * fabsf(s.w));
    }
    return nearest;
}

__device__ static float trace(float3 from, float3 way, const float4 *__restrict__ shapes, int blobs)
{
    float t = 0;
    for (int step = 0; step < 64; step++) {
        float3 p = make_float3(from.x + way.x * t, from.y + way.y * t, from.z + way.z * t);
        float d = field(p, shapes, blobs);
        if (d < 1e-3f)
            return t;
        t += d;
        if (t > 20.0f)
            break;
    }
    return 20.0f;
}

__global__ void raymarch(const float4 *__restrict__ shapes, float *__restrict__ depth, int width,
                         int height, int blobs)
{
    int x = thread_x(), y = thread_y();
    if (x >= width || y >= height)
        return;
    float dx = (x - 0.5f * width) / height, dy = (0.5f * height - y) / height;
    float size = length(dx, dy, 1);
    float3 way = make_float3(dx / size, dy / size, 1 / size);
    depth[y * width + x] = trace(make_float3(0, 0, -4), way, shapes, blobs);
}

extern "C" void twin_raymarch(const float4 *shapes, float *depth, int width, int height, int blobs)
{
    raymarch<<<tiles_for(width, height), TILE>>>(shapes, depth, width, height, blobs);
}
