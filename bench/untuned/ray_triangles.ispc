// Ray tracing: the nearest of a list of triangles along each ray.
// arg f32[12288] -1 1
// arg f32[288] -1 1
// arg out f32[2048]
// arg i32 count=2048
// arg i32 triangle_count=32 fixed
// outliers 0.01
struct Vec { float x, y, z; };
struct Ray { Vec from, along; };
struct Triangle { Vec corner, first, second; };
static inline float dot(Vec a, Vec b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
static inline Vec cross(Vec a, Vec b) {
    Vec c = { a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x };
    return c;
}
export void ray_triangles(const uniform Ray rays[], const uniform Triangle triangles[], uniform float nearest[],
                          uniform int count, uniform int triangle_count) {
    foreach (i = 0 ... count) {
        Ray ray = rays[i];
        float best = 100;
        for (uniform int t = 0; t < triangle_count; t++) {
            Triangle triangle = triangles[t];
            Vec p = cross(ray.along, triangle.second);
            float determinant = dot(triangle.first, p);
            if (abs(determinant) < 1e-2f)
                continue;
            float inverse = 1 / determinant;
            Vec s = { ray.from.x - triangle.corner.x, ray.from.y - triangle.corner.y, ray.from.z - triangle.corner.z };
            float u = dot(s, p) * inverse;
            if (u < 0 || u > 1)
                continue;
            Vec q = cross(s, triangle.first);
            float v = dot(ray.along, q) * inverse, distance = dot(triangle.second, q) * inverse;
            if (v >= 0 && u + v <= 1 && distance > 0)
                best = min(best, distance);
        }
        nearest[i] = best;
    }
}
