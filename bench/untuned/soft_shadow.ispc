// Sampling: the share of a ring of shadow-map texels that let light through.
// arg f32[65536] 0 1
// arg f32[12288] 0 1
// arg f32[24] -3 3
// arg out f32[4096]
// arg i32 count=4096
// arg i32 size=256 fixed
// arg i32 taps=12 fixed
// outliers 0.01
export void soft_shadow(const uniform float map[], const uniform float points[], const uniform float ring[],
                        uniform float light[], uniform int count, uniform int size, uniform int taps) {
    foreach (i = 0 ... count) {
        float u = points[3 * i] * size, v = points[3 * i + 1] * size, depth = points[3 * i + 2];
        int lit = 0;
        for (int t = 0; t < taps; t++) {
            int x = clamp((int)(u + ring[2 * t]), 0, size - 1), y = clamp((int)(v + ring[2 * t + 1]), 0, size - 1);
            if (map[y * size + x] > depth)
                lit++;
        }
        light[i] = (float)lit / taps;
    }
}
