// Physics: a fluid's density at each particle, from a list of its neighbours.
// arg f32[6144] 0 1
// arg i32[49152] 0 2047
// arg out f32[2048]
// arg i32 count=2048
// arg i32 each=24 fixed
// arg f32 reach=0.6 fixed
export void density(const uniform float positions[], const uniform int neighbours[], uniform float result[],
                    uniform int count, uniform int each, uniform float reach) {
    foreach (i = 0 ... count) {
        float x = positions[3 * i], y = positions[3 * i + 1], z = positions[3 * i + 2], sum = 0;
        for (uniform int n = 0; n < each; n++) {
            int j = neighbours[i * each + n];
            float dx = positions[3 * j] - x, dy = positions[3 * j + 1] - y, dz = positions[3 * j + 2] - z;
            float gap = reach * reach - (dx * dx + dy * dy + dz * dz);
            if (gap > 0)
                sum += gap * gap * gap;
        }
        result[i] = sum;
    }
}
