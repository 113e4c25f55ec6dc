// Sampling: draws from a distribution by binary search of its running sum.
// arg f32[64] 0 1
// arg out i32[16384]
// arg i32 samples=16384
// arg i32 lights=64 fixed
export void pick_light(const uniform float sums[], uniform int picks[], uniform int samples,
                       uniform int lights) {
    foreach (i = 0 ... samples) {
        uint32 state = (uint32)i * 747796405u + 2891336453u;
        state = (state ^ (state >> 15)) * 277803737u;
        float wanted = (int)(state >> 8) * (1.0f / 16777216);
        int low = 0, high = lights - 1;
        while (low < high) {
            int middle = (low + high) / 2;
            if (sums[middle] < wanted)
                low = middle + 1;
            else
                high = middle;
        }
        picks[i] = low;
    }
}
