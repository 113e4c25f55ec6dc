// arg u8[134217728] 0 255
// arg u8[134217728] 0 255
// arg out u8[134217728]
// arg i32 pixels=33554432
#include "twin.cuh"

__device__ static uint8_t over(uint32_t top, uint32_t bottom, uint32_t alpha)
{
    return (top * alpha + bottom * (255 - alpha) + 127) / 255;
}

__global__ void blend(const uchar4 *__restrict__ top, const uchar4 *__restrict__ bottom,
                      uchar4 *__restrict__ result, int pixels)
{
    int i = thread_x();
    if (i >= pixels)
        return;
    uchar4 t = top[i], b = bottom[i];
    result[i] = make_uchar4(over(t.x, b.x, t.w), over(t.y, b.y, t.w), over(t.z, b.z, t.w),
                            t.w + over(0, b.w, t.w));
}

extern "C" void twin_blend(const uchar4 *top, const uchar4 *bottom, uchar4 *result, int pixels)
{
    blend<<<blocks_for(pixels), BLOCK>>>(top, bottom, result, pixels);
}
