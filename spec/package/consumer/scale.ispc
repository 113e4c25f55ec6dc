task void scale_one(uniform float x[], uniform float k) { x[taskIndex] *= k; }

export void scale(uniform float x[], uniform int n, uniform float k) {
    launch[n] scale_one(x, k);
    sync;
    foreach (i = 0 ... n) x[i] += 1;
}
