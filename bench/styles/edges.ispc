// Video: Sobel edge strength of an 8-bit image with clamped borders.
// arg u8[65536] 0 255
// arg out u8[65536]
// arg i32 width=512 fixed
// arg i32 height=128
static inline int pixel(const uniform uint8 image[], uniform int width, uniform int height, int x, int y) {
    return image[clamp(y, 0, height - 1) * width + clamp(x, 0, width - 1)];
}

export void edges(const uniform uint8 image[], uniform uint8 strength[], uniform int width,
                  uniform int height) {
    foreach (y = 0 ... height, x = 0 ... width) {
        int across = 0, down = 0;
        for (int k = -1; k <= 1; k++) {
            int weight = k == 0 ? 2 : 1;
            across += weight * (pixel(image, width, height, x + 1, y + k) -
                                pixel(image, width, height, x - 1, y + k));
            down += weight * (pixel(image, width, height, x + k, y + 1) -
                              pixel(image, width, height, x + k, y - 1));
        }
        strength[y * width + x] = min(abs(across) + abs(down), 255);
    }
}
