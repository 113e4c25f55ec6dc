// arg f32[67108864] -1 1
// arg out f32[67108864]
// arg i32 count=8388608
// arg f32 dt=0.016
// outliers 0.00001
#include "twin.cuh"

struct __align__(16) Particle {
    float3 position;
    float age;
    float3 velocity;
    float drag;
};

__global__ void particles(const Particle *__restrict__ before, Particle *__restrict__ after,
                          int count, float dt)
{
    int i = thread_x();
    if (i >= count)
        return;
    Particle p = before[i];
    float keep = 1.0f - fabsf(p.drag) * dt;
    p.velocity.x *= keep;
    p.velocity.y = p.velocity.y * keep - 9.81f * dt;
    p.velocity.z *= keep;
    p.position.x += p.velocity.x * dt;
    p.position.y += p.velocity.y * dt;
    p.position.z += p.velocity.z * dt;
    if (p.position.y < -0.5f) {
        p.position.y = -1.0f - p.position.y;
        p.velocity.y *= -0.6f;
    }
    p.age += dt;
    after[i] = p;
}

extern "C" void twin_particles(const Particle *before, Particle *after, int count, float dt)
{
    particles<<<blocks_for(count), BLOCK>>>(before, after, count, dt);
}
