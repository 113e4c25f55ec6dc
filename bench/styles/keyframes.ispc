// Animation: samples cubic curves at each instance's own time.
// arg f32[1024] -1 1
// arg f32[16384] 0 250
// arg out f32[16384]
// arg i32 instances=16384
// arg i32 key_count=256 fixed
struct Key { float value, slope_in, slope_out, weight; };

export void keyframes(const uniform Key keys[], const uniform float times[], uniform float values[],
                      uniform int instances, uniform int key_count) {
    foreach (i = 0 ... instances) {
        int k = min((int)times[i], key_count - 2);
        float t = times[i] - k;
        float t2 = t * t, t3 = t * t * t;
        Key a = keys[k], b = keys[k + 1];
        values[i] = a.weight * ((2 * t3 - 3 * t2 + 1) * a.value + (t3 - 2 * t2 + t) * a.slope_out) +
                    b.weight * ((3 * t2 - 2 * t3) * b.value + (t3 - t2) * b.slope_in);
    }
}
