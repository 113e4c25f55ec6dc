// Animation: inverts each tween's cubic timing curve by bisection.
// arg f32[24576] 0 1
// arg out f32[8192]
// arg i32 count=8192
// arg i32 steps=14 fixed
struct Tween { float time, first, second; };

static inline float curve(float a, float b, float t) {
    float s = 1 - t;
    return 3 * s * s * t * a + 3 * s * t * t * b + t * t * t;
}

export void easing(const uniform Tween tweens[], uniform float eased[], uniform int count,
                   uniform int steps) {
    foreach (i = 0 ... count) {
        float low = 0, high = 1;
        for (int step = 0; step < steps; step++) {
            float middle = 0.5f * (low + high);
            if (curve(tweens[i].first, tweens[i].second, middle) < tweens[i].time)
                low = middle;
            else
                high = middle;
        }
        eased[i] = curve(0, 1, low);
    }
}
