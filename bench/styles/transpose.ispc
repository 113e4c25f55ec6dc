// Turns an image's rows into columns.
// arg f32[65536] -1 1
// arg out f32[65536]
// arg i32 w=256 fixed
// arg i32 h=256 fixed
export void transpose(const uniform float src[], uniform float dst[], uniform int w, uniform int h) {
    foreach_tiled (y = 0 ... h, x = 0 ... w) dst[x * h + y] = src[y * w + x];
}
