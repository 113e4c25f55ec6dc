// Animation: quaternions stored as their three smallest parts, in 32 bits.
// arg i32[8192] 0 2000000000
// arg out f32[32768]
// arg i32 count=8192
// outliers 0.002
export void unpack_rotations(const uniform int packed[], uniform float rotations[], uniform int count) {
    foreach (i = 0 ... count) {
        int bits = packed[i];
        int largest = bits & 3;
        float q[4];
        float rest = 1;
        for (int k = 0; k < 3; k++) {
            float part = ((bits >> (2 + 9 * k)) & 511) * (1.0f / 511) - 0.5f;
            q[k < largest ? k : k + 1] = part;
            rest -= part * part;
        }
        q[largest] = sqrt(max(rest, 0.0f));
        for (uniform int k = 0; k < 4; k++)
            rotations[4 * i + k] = q[k];
    }
}
