// Audio: a recursive filter on each channel of a multichannel stream, a channel to a lane.
// arg f32[65536] -1 1
// arg f32[640] -0.4 0.4
// arg out f32[65536]
// arg i32 channels=128 fixed
// arg i32 frames=512
struct Biquad { float b0, b1, b2, a1, a2; };

export void biquad_bank(const uniform float input[], const uniform Biquad filters[],
                        uniform float output[], uniform int channels, uniform int frames) {
    foreach (c = 0 ... channels) {
        Biquad f = filters[c];
        float z1 = 0, z2 = 0;
        for (int t = 0; t < frames; t++) {
            float x = input[t * channels + c];
            float y = f.b0 * x + z1;
            z1 = f.b1 * x - f.a1 * y + z2;
            z2 = f.b2 * x - f.a2 * y;
            output[t * channels + c] = y;
        }
    }
}
