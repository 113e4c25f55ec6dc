// Sampling: halves an RGBA8 image with a box filter.
// arg u8[262144] 0 255
// arg out u8[65536]
// arg i32 width=256 fixed
// arg i32 height=256
// arg i32 channels=4 fixed
export void mipmap(const uniform uint8 large[], uniform uint8 small[], uniform int width,
                   uniform int height, uniform int channels) {
    foreach (y = 0 ... height / 2, x = 0 ... width / 2) {
        int top = (2 * y * width + 2 * x) * channels;
        int bottom = top + width * channels;
        for (uniform int c = 0; c < channels; c++) {
            int sum = (int)large[top + c] + large[top + channels + c] + large[bottom + c] +
                      large[bottom + channels + c];
            small[(y * (width / 2) + x) * channels + c] = (sum + 2) / 4;
        }
    }
}
