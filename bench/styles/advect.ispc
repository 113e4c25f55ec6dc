// Physics: carries a density field along a velocity field.
// arg f32[32768] 0 1
// arg f32[65536] -3 3
// arg out f32[32768]
// arg i32 width=256 fixed
// arg i32 height=128
export void advect(const uniform float density[], const uniform float velocity[], uniform float next[],
                   uniform int width, uniform int height) {
    foreach (y = 0 ... height, x = 0 ... width) {
        int cell = y * width + x;
        float u = clamp(x - velocity[2 * cell], 0.0f, width - 1.001f);
        float v = clamp(y - velocity[2 * cell + 1], 0.0f, height - 1.001f);
        int left = (int)u, top = (int)v;
        int at = top * width + left;
        float upper = density[at] + (density[at + 1] - density[at]) * (u - left);
        float lower = density[at + width] + (density[at + width + 1] - density[at + width]) * (u - left);
        next[cell] = upper + (lower - upper) * (v - top);
    }
}
