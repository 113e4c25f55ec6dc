// Physics: the force in each spring of a cloth, whose ends are indices of points.
// arg f32[6144] -1 1
// arg i32[16384] 0 2047
// arg f32[8192] 0.1 1
// arg out f32[24576]
// arg i32 count=8192
// arg f32 stiffness=40
struct Point { float x, y, z; };
struct Link { int first, second; };

export void springs(const uniform Point points[], const uniform Link links[], const uniform float rest[],
                    uniform Point forces[], uniform int count, uniform float stiffness) {
    foreach (s = 0 ... count) {
        Point a = points[links[s].first], b = points[links[s].second];
        Point d = {b.x - a.x, b.y - a.y, b.z - a.z};
        float length = sqrt(d.x * d.x + d.y * d.y + d.z * d.z) + 1e-3f;
        float pull = stiffness * (length - rest[s]) / length;
        Point force = {d.x * pull, d.y * pull, d.z * pull};
        forces[s] = force;
    }
}
