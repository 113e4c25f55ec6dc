// A dense layer of a neural network.
// arg f32[65536] -1 1
// arg f32[256] -1 1
// arg out f32[256]
// arg i32 rows=256
// arg i32 cols=256 fixed
export void dense(const uniform float w[], const uniform float x[], uniform float y[], uniform int rows, uniform int cols) {
    for (uniform int r = 0; r < rows; r++) {
        float s = 0;
        foreach (c = 0 ... cols) s += w[r * cols + c] * x[c];
        uniform float t = reduce_add(s);
        y[r] = 1 / (1 + exp(-t));
    }
}
