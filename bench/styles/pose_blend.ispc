// Animation: blends two poses, each an array of rotations and translations.
// arg f32[28672] -1 1
// arg f32[28672] -1 1
// arg out f32[28672]
// arg i32 joints=4096
// arg f32 t=0.3
struct Quat { float x, y, z, w; };
struct Joint { Quat rotation; float position[3]; };

static inline float dot(Quat a, Quat b) { return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }

export void pose_blend(const uniform Joint from[], const uniform Joint to[], uniform Joint blended[],
                       uniform int joints, uniform float t) {
    foreach (j = 0 ... joints) {
        Quat a = from[j].rotation, b = to[j].rotation;
        float s = dot(a, b) < 0 ? -t : t;
        Quat q = {a.x * (1 - t) + b.x * s, a.y * (1 - t) + b.y * s, a.z * (1 - t) + b.z * s,
                  a.w * (1 - t) + b.w * s};
        float scale = rsqrt(dot(q, q));
        q.x *= scale, q.y *= scale, q.z *= scale, q.w *= scale;
        blended[j].rotation = q;
        for (int k = 0; k < 3; k++)
            blended[j].position[k] = from[j].position[k] * (1 - t) + to[j].position[k] * t;
    }
}
