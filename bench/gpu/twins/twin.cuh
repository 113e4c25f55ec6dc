// What the twins share. Each exports twin_NAME, with the parameters of the kernel NAME.
#pragma once

#include <stdint.h>

constexpr int BLOCK = 256;
const dim3 TILE(32, 8);

inline int blocks_for(int count) { return (count + BLOCK - 1) / BLOCK; }

inline dim3 tiles_for(int width, int height, int depth = 1)
{
    return dim3((width + TILE.x - 1) / TILE.x, (height + TILE.y - 1) / TILE.y, depth);
}

__device__ inline int thread_x() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ inline int thread_y() { return blockIdx.y * blockDim.y + threadIdx.y; }
