// Audio: a soft-knee compressor's gain, applied to interleaved stereo.
// arg f32[32768] -1 1
// arg out f32[32768]
// arg i32 frames=16384
// arg f32 threshold=-18 fixed
// arg f32 ratio=4 fixed
export void compressor(const uniform float input[], uniform float output[], uniform int frames,
                       uniform float threshold, uniform float ratio) {
    foreach (i = 0 ... frames) {
        float left = input[2 * i], right = input[2 * i + 1];
        float over = 8.685889f * log(max(abs(left), abs(right)) + 1e-6f) - threshold;
        float cut = 0;
        if (over > 3)
            cut = over * (1 - 1 / ratio);
        else if (over > -3)
            cut = (1 - 1 / ratio) * (over + 3) * (over + 3) / 12;
        float gain = exp(-0.1151293f * cut);
        output[2 * i] = left * gain;
        output[2 * i + 1] = right * gain;
    }
}
