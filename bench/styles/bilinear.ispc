// Sampling: filtered look-ups in a float RGBA texture at arbitrary coordinates.
// arg f32[16384] 0 1
// arg f32[16384] 0 0.98
// arg out f32[32768]
// arg i32 count=8192
// arg i32 size=64 fixed
struct Color { float rgba[4]; };

static inline Color mix(Color a, Color b, float t) {
    for (uniform int c = 0; c < 4; c++)
        a.rgba[c] += (b.rgba[c] - a.rgba[c]) * t;
    return a;
}

export void bilinear(const uniform Color texture[], const uniform float coordinates[],
                     uniform Color samples[], uniform int count, uniform int size) {
    foreach (i = 0 ... count) {
        float u = coordinates[2 * i] * (size - 1), v = coordinates[2 * i + 1] * (size - 1);
        int x = (int)u, y = (int)v;
        int at = y * size + x;
        samples[i] = mix(mix(texture[at], texture[at + 1], u - x),
                         mix(texture[at + size], texture[at + size + 1], u - x), v - y);
    }
}
