// Sampling: directions about the vertical, by rejection from a square.
// arg out f32[24576]
// arg i32 count=8192
// arg i32 seed=7
// outliers 0.002
static inline float next(unsigned int &state) {
    state = state * 747796405u + 2891336453u;
    unsigned int word = ((state >> ((state >> 28) + 4)) ^ state) * 277803737u;
    return (((word >> 22) ^ word) >> 8) * (2.0f / 16777216) - 1;
}
export void disc_samples(uniform float directions[], uniform int count, uniform int seed) {
    foreach (i = 0 ... count) {
        unsigned int state = i * 9781 + seed;
        float x, y;
        do {
            x = next(state);
            y = next(state);
        } while (x * x + y * y >= 1);
        directions[3 * i] = x;
        directions[3 * i + 1] = y;
        directions[3 * i + 2] = sqrt(1 - x * x - y * y);
    }
}
