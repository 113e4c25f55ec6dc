// arg out f32[16777216]
// arg i32 width=4096
// arg i32 height=4096
// arg i32 octaves=5
#include "twin.cuh"

// Not __constant__, which serves a warp one address at a time.
__device__ static const float slope_x[8] = {1, 0.7071f, 0, -0.7071f, -1, -0.7071f, 0, 0.7071f};
__device__ static const float slope_y[8] = {0, 0.7071f, 1, 0.7071f, 0, -0.7071f, -1, -0.7071f};

__device__ static float corner(int x, int y, float dx, float dy)
{
    uint32_t h = (uint32_t)x * 374761393u + (uint32_t)y * 668265263u;
    h = (h ^ (h >> 13)) * 1274126177u;
    int pick = (h >> 16) & 7;
    return slope_x[pick] * dx + slope_y[pick] * dy;
}

__device__ static float mix(float a, float b, float t) { return a + (b - a) * t; }

__device__ static float noise(float x, float y)
{
    int ix = (int)floorf(x), iy = (int)floorf(y);
    float dx = x - ix, dy = y - iy;
    float u = dx * dx * (3 - 2 * dx), v = dy * dy * (3 - 2 * dy);
    return mix(mix(corner(ix, iy, dx, dy), corner(ix + 1, iy, dx - 1, dy), u),
               mix(corner(ix, iy + 1, dx, dy - 1), corner(ix + 1, iy + 1, dx - 1, dy - 1), u), v);
}

__global__ void terrain(float *__restrict__ heights, int width, int height, int octaves)
{
    int x = thread_x(), y = thread_y();
    if (x >= width || y >= height)
        return;
    float sum = 0, scale = 0.013f, weight = 1;
    for (int octave = 0; octave < octaves; octave++) {
        sum += weight * noise(x * scale, y * scale);
        scale *= 2.03f;
        weight *= 0.5f;
    }
    heights[y * width + x] = sum;
}

extern "C" void twin_terrain(float *heights, int width, int height, int octaves)
{
    terrain<<<tiles_for(width, height), TILE>>>(heights, width, height, octaves);
}
