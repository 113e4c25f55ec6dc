// Video: a Bayer mosaic to RGB, by averaging neighbours.
// arg u8[65536] 0 255
// arg out u8[196608]
// arg i32 width=256 fixed
// arg i32 height=256 fixed
export void demosaic(const uniform uint8 raw[], uniform uint8 rgb[], uniform int width, uniform int height) {
    foreach (y = 1 ... height - 1, x = 1 ... width - 1) {
        int at = y * width + x;
        int here = raw[at];
        int across = ((int)raw[at - 1] + (int)raw[at + 1]) / 2;
        int down = ((int)raw[at - width] + (int)raw[at + width]) / 2;
        int corners = ((int)raw[at - width - 1] + (int)raw[at - width + 1] +
                       (int)raw[at + width - 1] + (int)raw[at + width + 1]) / 4;
        int r, g, b;
        if (x % 2 == y % 2) {
            g = (across + down) / 2;
            r = y % 2 == 0 ? here : corners;
            b = y % 2 == 0 ? corners : here;
        } else {
            g = here;
            r = y % 2 == 0 ? across : down;
            b = y % 2 == 0 ? down : across;
        }
        rgb[3 * at] = r;
        rgb[3 * at + 1] = g;
        rgb[3 * at + 2] = b;
    }
}
