// A recursive filter along each row.
// arg f32[65536] 0 1
// arg out f32[65536]
// arg i32 w=256 fixed
// arg i32 h=256 fixed
// arg f32 a=0.2
export void row_blur(const uniform float src[], uniform float dst[], uniform int w, uniform int h, uniform float a) {
    foreach (y = 0 ... h) {
        float s = src[y * w];
        for (uniform int x = 0; x < w; x++) { s += a * (src[y * w + x] - s); dst[y * w + x] = s; }
    }
}
