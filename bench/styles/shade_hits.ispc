// Ray tracing: interpolates the normal at each hit of an indexed mesh, and lights it.
// arg i32[8192] 0 1023
// arg f32[16384] 0 0.5
// arg i32[3072] 0 767
// arg f32[2304] 0.1 1
// arg out f32[8192]
// arg i32 hits=8192
struct Normal { float x, y, z; };

export void shade_hits(const uniform int triangles[], const uniform float weights[],
                       const uniform int indices[], const uniform Normal normals[],
                       uniform float shades[], uniform int hits) {
    foreach (h = 0 ... hits) {
        int t = triangles[h];
        float u = weights[2 * h], v = weights[2 * h + 1];
        Normal a = normals[indices[3 * t]], b = normals[indices[3 * t + 1]], c = normals[indices[3 * t + 2]];
        float x = a.x * (1 - u - v) + b.x * u + c.x * v;
        float y = a.y * (1 - u - v) + b.y * u + c.y * v;
        float z = a.z * (1 - u - v) + b.z * u + c.z * v;
        shades[h] = max(0.0f, (0.3f * x + 0.9f * y - 0.3f * z) * rsqrt(x * x + y * y + z * z));
    }
}
