// Video: the difference between two frames, summed over each square block.
// arg u8[131072] 0 255
// arg u8[131072] 0 255
// arg out i32[2048]
// arg i32 width=512 fixed
// arg i32 height=256
// arg i32 block=8 fixed
export void block_match(const uniform uint8 now[], const uniform uint8 before[], uniform int costs[],
                        uniform int width, uniform int height, uniform int block) {
    foreach (by = 0 ... height / block, bx = 0 ... width / block) {
        int cost = 0;
        for (uniform int y = 0; y < block; y++)
            for (uniform int x = 0; x < block; x++) {
                int at = (by * block + y) * width + bx * block + x;
                cost += abs((int)now[at] - (int)before[at]);
            }
        costs[by * (width / block) + bx] = cost;
    }
}
