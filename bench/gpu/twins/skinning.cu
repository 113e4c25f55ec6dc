// arg f32[25165824] -1 1
// arg i32[33554432] 0 127
// arg f32[33554432] 0 0.5
// arg f32[1536] -1 1
// arg out f32[25165824]
// arg i32 vertices=8388608
// arg i32 influences=4
#include "twin.cuh"

struct Bone {
    float4 rows[3];
};

__global__ void skinning(const float3 *__restrict__ rest, const int *__restrict__ joints,
                         const float *__restrict__ weights, const Bone *__restrict__ bones,
                         float3 *__restrict__ posed, int vertices, int influences)
{
    int v = thread_x();
    if (v >= vertices)
        return;
    float3 p = rest[v];
    float sum[3] = {0, 0, 0};
    for (int k = 0; k < influences; k++) {
        float weight = weights[v * influences + k];
        const Bone *bone = &bones[joints[v * influences + k]];
#pragma unroll
        for (int row = 0; row < 3; row++) {
            float4 m = bone->rows[row];
            sum[row] += weight * (m.x * p.x + m.y * p.y + m.z * p.z + m.w);
        }
    }
    posed[v] = make_float3(sum[0], sum[1], sum[2]);
}

extern "C" void twin_skinning(const float3 *rest, const int *joints, const float *weights,
                              const Bone *bones, float3 *posed, int vertices, int influences)
{
    skinning<<<blocks_for(vertices), BLOCK>>>(rest, joints, weights, bones, posed, vertices,
                                              influences);
}
