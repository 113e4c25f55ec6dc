// Video: ordered dithering of a float image to a few levels.
// arg f32[65536] 0 1
// arg out u8[65536]
// arg i32 width=512
// arg i32 height=128
// arg i32 levels=6 fixed
// outliers 0.001
static const uniform int thresholds[4][4] = {{0, 8, 2, 10}, {12, 4, 14, 6}, {3, 11, 1, 9}, {15, 7, 13, 5}};

export void dither(const uniform float image[], uniform uint8 result[], uniform int width,
                   uniform int height, uniform int levels) {
    foreach (y = 0 ... height, x = 0 ... width) {
        int level = (int)(image[y * width + x] * (levels - 1) + thresholds[y % 4][x % 4] / 16.0f);
        result[y * width + x] = level * 255 / (levels - 1);
    }
}
