// Audio: pans a mono voice into an interleaved stereo bus, with a gain ramp and soft clipping.
// arg f32[32768] -1 1
// arg f32[65536] -1 1
// arg out f32[65536]
// arg i32 frames=32768
// arg f32 pan=0.3
static inline float soft_clip(float x) { return x / (1.0f + abs(x)); }

export void stereo_mix(const uniform float voice[], const uniform float bus[], uniform float mixed[],
                       uniform int frames, uniform float pan) {
    foreach (i = 0 ... frames) {
        float sample = voice[i] * (1.0f - (float)i / frames);
        mixed[2 * i] = soft_clip(bus[2 * i] + sample * (1.0f - pan));
        mixed[2 * i + 1] = soft_clip(bus[2 * i + 1] + sample * pan);
    }
}
