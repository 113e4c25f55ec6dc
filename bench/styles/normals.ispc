// The normal of each triangle of an indexed mesh.
// arg f32[12288] -1 1
// arg i32[24576] 0 4095
// arg out f32[24576]
// arg i32 n=8192
typedef float<3> V;
static inline V at(const uniform float p[], int i) { V v = { p[3 * i], p[3 * i + 1], p[3 * i + 2] }; return v; }
export void normals(const uniform float p[], const uniform int tri[], uniform float out[], uniform int n) {
    foreach (t = 0 ... n) {
        V a = at(p, tri[3 * t]); V e = at(p, tri[3 * t + 1]) - a, f = at(p, tri[3 * t + 2]) - a;
        V c = { e.y * f.z - e.z * f.y, e.z * f.x - e.x * f.z, e.x * f.y - e.y * f.x };
        float l = c.x * c.x + c.y * c.y + c.z * c.z;
        if (l > 1e-4f) c = c * rsqrt(l); else { c.x = 0; c.y = 0; c.z = 1; }
        for (uniform int k = 0; k < 3; k++) out[3 * t + k] = c[k];
    }
}
