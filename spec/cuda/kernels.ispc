// What the specs of the GPU runtime launch. Each has a twin in mock_kernels.c.

export void scale(uniform float x[], uniform int n, uniform float k) {
    foreach (i = 0 ... n)
        x[i] *= k;
}

export void add(const uniform float a[], const uniform float b[], uniform float sum[], uniform int n) {
    foreach (i = 0 ... n)
        sum[i] = a[i] + b[i];
}

export uniform int64 total(const uniform int x[], uniform int n) {
    int64 sum = 0;
    foreach (i = 0 ... n)
        sum += x[i];
    return reduce_add(sum);
}

export uniform float *uniform advance(uniform float first[], uniform float x[], uniform int n) {
    return x + n;
}

export void poke(uniform float *uniform at, uniform float value) { *at = value; }

export uniform double mix(uniform bool a, uniform int8 b, uniform float16 c, uniform uint16 d,
                          uniform int64 e, uniform float f, uniform double g) {
    return a ? g + b + (uniform double)c + d + e + f : 0;
}

export uniform int8 negate(uniform int8 x) { return -x; }

struct Box {
    int8 count;
    float width, height;
};

export uniform Box grow(uniform Box box, uniform float &area) {
    area = box.count * box.width * box.height;
    box.count++;
    return box;
}
