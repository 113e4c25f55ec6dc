// arg u8[134217728] 0 255
// arg out i32[25165824]
// arg i32 width=16384
// arg i32 height=8192
#include "twin.cuh"

__global__ void block_encode(const uint8_t *__restrict__ image, uint32_t *__restrict__ blocks,
                             int width, int height)
{
    int bx = thread_x(), by = thread_y();
    if (bx >= width / 4 || by >= height / 4)
        return;
    int texel[16], low = 255, high = 0;
#pragma unroll
    for (int i = 0; i < 16; i++) {
        texel[i] = image[(4 * by + i / 4) * width + 4 * bx + i % 4];
        low = min(low, texel[i]);
        high = max(high, texel[i]);
    }
    int palette[8];
#pragma unroll
    for (int p = 0; p < 8; p++)
        palette[p] = (low * (7 - p) + high * p + 3) / 7;
    uint32_t bits[2] = {0, 0};
#pragma unroll
    for (int i = 0; i < 16; i++) {
        // The least error is kept, as an index that varies would put the palette in local memory.
        int best = 0, least = abs(palette[0] - texel[i]);
#pragma unroll
        for (int p = 1; p < 8; p++) {
            int error = abs(palette[p] - texel[i]);
            if (error < least)
                best = p, least = error;
        }
        bits[i / 8] |= best << (3 * (i % 8));
    }
    int at = 3 * (by * (width / 4) + bx);
    blocks[at] = low | (high << 8);
    blocks[at + 1] = bits[0];
    blocks[at + 2] = bits[1];
}

extern "C" void twin_block_encode(const uint8_t *image, uint32_t *blocks, int width, int height)
{
    block_encode<<<tiles_for(width / 4, height / 4), TILE>>>(image, blocks, width, height);
}
