// Audio: additive synthesis from a short wavetable, with linear interpolation.
// arg f32[32] -1 1
// arg f32[8] 0 1
// arg out f32[16384]
// arg i32 frames=16384
// arg i32 partials=6 fixed
export void wavetable(const uniform float table[], const uniform float levels[], uniform float sound[],
                      uniform int frames, uniform int partials) {
    foreach (i = 0 ... frames) {
        float sum = 0;
        for (uniform int p = 0; p < partials; p++) {
            uint32 phase = (uint32)i * (p + 1) * 42949673u;
            int at = phase >> 27;
            float between = (int)((phase >> 11) & 0xffff) * (1.0f / 65536);
            float a = table[at], b = table[(at + 1) & 31];
            sum += levels[p] * (a + (b - a) * between);
        }
        sound[i] = sum;
    }
}
