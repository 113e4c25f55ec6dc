// Video: NV12 to packed RGB, in fixed point.
// arg u8[65536] 16 235
// arg u8[32768] 16 240
// arg out u8[196608]
// arg i32 width=512 fixed
// arg i32 height=128
static inline uint8 to_byte(int value) { return clamp(value >> 8, 0, 255); }

export void yuv_to_rgb(const uniform uint8 luma[], const uniform uint8 chroma[], uniform uint8 rgb[],
                       uniform int width, uniform int height) {
    for (uniform int y = 0; y < height; y++) {
        foreach (x = 0 ... width) {
            int c = 298 * ((int)luma[y * width + x] - 16) + 128;
            int at = (y / 2) * width + (x / 2) * 2;
            int u = (int)chroma[at] - 128, v = (int)chroma[at + 1] - 128;
            int out = 3 * (y * width + x);
            rgb[out] = to_byte(c + 409 * v);
            rgb[out + 1] = to_byte(c - 100 * u - 208 * v);
            rgb[out + 2] = to_byte(c + 516 * u);
        }
    }
}
