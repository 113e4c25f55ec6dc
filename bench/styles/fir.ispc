// Audio: decimates by two through a low-pass filter.
// arg f32[32800] -1 1
// arg f32[16] -0.2 0.2
// arg out f32[16384]
// arg i32 frames=16384
// arg i32 tap_count=16 fixed
export void fir(const uniform float input[], const uniform float taps[], uniform float output[],
                uniform int frames, uniform int tap_count) {
    foreach (i = 0 ... frames) {
        float sum = 0;
        for (uniform int k = 0; k < tap_count; k++)
            sum += taps[k] * input[2 * i + k];
        output[i] = sum;
    }
}
