// Animation: the bend angles of two-bone limbs that reach for targets.
// arg f32[32768] 0.2 1
// arg out f32[8192]
// arg i32 count=4096
// outliers 0.002
struct Limb { float root[3]; float target[3]; float upper, lower; };
struct Bend { float hip, knee; };
export void two_bone(const uniform Limb limbs[], uniform Bend bends[], uniform int count) {
    foreach (i = 0 ... count) {
        float reach = 0;
        for (uniform int k = 0; k < 3; k++) {
            float d = limbs[i].target[k] - limbs[i].root[k];
            reach += d * d;
        }
        float a = limbs[i].upper, b = limbs[i].lower;
        reach = clamp(sqrt(reach), abs(a - b) + 0.05f, a + b - 0.05f);
        bends[i].hip = acos((a * a + reach * reach - b * b) / (2 * a * reach));
        bends[i].knee = acos((a * a + b * b - reach * reach) / (2 * a * b));
    }
}
