// Video: packed RGB to luma, mirrored left to right.
// arg u8[196608] 0 255
// arg out u8[65536]
// arg i32 width=512 fixed
// arg i32 height=128
export void greyscale(const uniform uint8 rgb[], uniform uint8 luma[], uniform int width,
                      uniform int height) {
    foreach (y = 0 ... height, x = 0 ... width) {
        int at = 3 * (y * width + width - 1 - x);
        int r = rgb[at], g = rgb[at + 1], b = rgb[at + 2];
        luma[y * width + x] = (77 * r + 150 * g + 29 * b + 128) >> 8;
    }
}
