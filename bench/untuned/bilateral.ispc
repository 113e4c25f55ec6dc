// Video: a blur that stops at edges.
// arg f32[16384] 0 1
// arg out f32[16384]
// arg i32 size=128 fixed
// arg i32 radius=2 fixed
export void bilateral(const uniform float image[], uniform float result[], uniform int size, uniform int radius) {
    foreach (y = 0 ... size, x = 0 ... size) {
        float centre = image[y * size + x], sum = 0, total = 0;
        for (uniform int dy = -radius; dy <= radius; dy++)
            for (uniform int dx = -radius; dx <= radius; dx++) {
                if (x + dx < 0 || x + dx >= size || y + dy < 0 || y + dy >= size)
                    continue;
                float value = image[(y + dy) * size + x + dx];
                float weight = exp(-0.2f * (dx * dx + dy * dy) - 8 * (value - centre) * (value - centre));
                sum += weight * value;
                total += weight;
            }
        result[y * size + x] = sum / total;
    }
}
