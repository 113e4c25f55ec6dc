// Audio: several voices read a circular delay line at moving, fractional positions.
// arg f32[8192] -1 1
// arg out f32[4096]
// arg i32 count=4096
// arg i32 voices=3 fixed
// outliers 0.01
export void chorus(const uniform float line[], uniform float output[], uniform int count,
                   uniform int voices) {
    foreach (i = 0 ... count) {
        float sum = line[i];
        for (uniform int v = 0; v < voices; v++) {
            float delay = 300 + 40 * sin(i * 0.001f * (v + 1));
            int whole = (int)delay;
            float a = line[(i - whole) & 8191], b = line[(i - whole - 1) & 8191];
            sum += 0.3f * (a + (delay - whole) * (b - a));
        }
        output[i] = sum;
    }
}
