// Grades colours through a table in three dimensions.
// arg u8[65536] 0 255
// arg f32[14739] 0 1
// arg out f32[49152]
// arg i32 n=16384
// arg i32 size=17 fixed
export void lut3d(const uniform uint8 px[], const uniform float lut[], uniform float out[], uniform int n, uniform int size) {
    foreach (i = 0 ... n) {
        float f[3]; int c[3];
        for (uniform int k = 0; k < 3; k++) { float v = px[4 * i + k] * ((size - 1) / 256.0f); c[k] = (int)v; f[k] = v - c[k]; }
        for (uniform int k = 0; k < 3; k++) {
            float s = 0;
            for (uniform int z = 0; z < 2; z++) for (uniform int y = 0; y < 2; y++) for (uniform int x = 0; x < 2; x++)
                s += (x ? f[0] : 1 - f[0]) * (y ? f[1] : 1 - f[1]) * (z ? f[2] : 1 - f[2]) *
                     lut[(((c[2] + z) * size + c[1] + y) * size + c[0] + x) * 3 + k];
            out[3 * i + k] = s;
        }
    }
}
