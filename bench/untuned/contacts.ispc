// Physics: the impulse for each listed pair of spheres.
// arg f32[16384] 0.1 1
// arg i32[16384] 0 2047
// arg out f32[32768]
// arg i32 count=8192
// arg f32 bounce=0.4 fixed
// outliers 0.002
struct Body { float x, y, z, radius, vx, vy, vz, mass; };
struct Impulse { float x, y, z, depth; };
export void contacts(const uniform Body bodies[], const uniform int pairs[], uniform Impulse impulses[],
                     uniform int count, uniform float bounce) {
    foreach (i = 0 ... count) {
        Body a = bodies[pairs[2 * i]], b = bodies[pairs[2 * i + 1]];
        float dx = b.x - a.x, dy = b.y - a.y, dz = b.z - a.z;
        float distance = sqrt(dx * dx + dy * dy + dz * dz);
        Impulse result = { 0, 0, 0, 0 };
        if (distance > 0.01f && distance < a.radius + b.radius) {
            float closing = ((a.vx - b.vx) * dx + (a.vy - b.vy) * dy + (a.vz - b.vz) * dz) / distance;
            float size = max(closing, 0.0f) * (1 + bounce) * a.mass * b.mass / ((a.mass + b.mass) * distance);
            result.x = size * dx;
            result.y = size * dy;
            result.z = size * dz;
            result.depth = a.radius + b.radius - distance;
        }
        impulses[i] = result;
    }
}
