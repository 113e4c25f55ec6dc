// Ray tracing: the nearest sphere along each ray, and its shade.
// arg f32[49152] -1 1
// arg f32[64] -1 1
// arg out f32[8192]
// arg i32 rays=8192
// arg i32 sphere_count=16 fixed
// outliers 0.01
struct Ray { float ox, oy, oz, dx, dy, dz; };
struct Sphere { float x, y, z, size; };

static bool hits(const Ray &ray, const uniform Sphere &s, float &t) {
    float x = ray.ox - s.x, y = ray.oy - s.y, z = ray.oz - s.z;
    float a = ray.dx * ray.dx + ray.dy * ray.dy + ray.dz * ray.dz;
    float b = x * ray.dx + y * ray.dy + z * ray.dz;
    float d = b * b - a * (x * x + y * y + z * z - 0.2f * s.size * s.size);
    if (d < 0)
        return false;
    float near = (-b - sqrt(d)) / a;
    if (near < 0 || near >= t)
        return false;
    t = near;
    return true;
}

export void ray_spheres(const uniform Ray all_rays[], const uniform Sphere spheres[],
                        uniform float shades[], uniform int rays, uniform int sphere_count) {
    foreach (i = 0 ... rays) {
        Ray ray = all_rays[i];
        float t = 100;
        int nearest = -1;
        for (uniform int s = 0; s < sphere_count; s++)
            if (hits(ray, spheres[s], t))
                nearest = s;
        shades[i] = nearest < 0 ? 0 : ray.oy + t * ray.dy - spheres[nearest].y;
    }
}
