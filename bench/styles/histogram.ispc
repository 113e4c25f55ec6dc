// Counts bytes, with a histogram for each lane.
// arg u8[65536] 0 255
// arg out i32[256]
// arg i32 n=65536
export void histogram(const uniform uint8 px[], uniform int hist[], uniform int n) {
    int local[256];
    for (uniform int b = 0; b < 256; b++) local[b] = 0;
    foreach (i = 0 ... n) local[px[i]]++;
    for (uniform int b = 0; b < 256; b++) hist[b] = (uniform int)reduce_add(local[b]);
}
