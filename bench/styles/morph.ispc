// Animation: adds weighted morph targets to the vertices of a mesh.
// arg f32[12288] -1 1
// arg f32[49152] -0.1 0.1
// arg f32[4] 0 1
// arg out f32[12288]
// arg i32 vertices=4096
// arg i32 targets=4 fixed
struct Vertex { float x, y, z; };

export void morph(const uniform Vertex base[], const uniform Vertex offsets[],
                  const uniform float weights[], uniform Vertex shaped[], uniform int vertices,
                  uniform int targets) {
    foreach (v = 0 ... vertices) {
        Vertex p = base[v];
        for (uniform int t = 0; t < targets; t++) {
            Vertex d = offsets[t * vertices + v];
            p.x += weights[t] * d.x;
            p.y += weights[t] * d.y;
            p.z += weights[t] * d.z;
        }
        shaped[v] = p;
    }
}
