// Physics: all-pairs attraction between bodies.
// arg f32[2048] -1 1
// arg out f32[1536]
// arg i32 count=512 fixed
struct Body { float x, y, z, mass; };

export void gravity(const uniform Body bodies[], uniform float accelerations[], uniform int count) {
    foreach (i = 0 ... count) {
        Body me = bodies[i];
        float ax = 0, ay = 0, az = 0;
        for (uniform int j = 0; j < count; j++) {
            float dx = bodies[j].x - me.x, dy = bodies[j].y - me.y, dz = bodies[j].z - me.z;
            float inverse = rsqrt(dx * dx + dy * dy + dz * dz + 0.05f);
            float pull = abs(bodies[j].mass) * inverse * inverse * inverse;
            ax += dx * pull, ay += dy * pull, az += dz * pull;
        }
        accelerations[3 * i] = ax, accelerations[3 * i + 1] = ay, accelerations[3 * i + 2] = az;
    }
}
