static inline float falloff(float distance) {
    return __nvvm_reflect("QUALITY") > 1 ? exp(-distance) : 1.0f / (1.0f + distance);
}

export void shade(uniform float light[], uniform float distance[], uniform int cell[],
                  uniform int count) {
    foreach (i = 0 ... count)
        light[i] = falloff(distance[cell[i]]);
}

export void bake_ambient(uniform float light[], uniform int count) {
    foreach (i = 0 ... count) {
#ifdef PRECISE
        light[i] = light[i] + 0.1d;
#else
        light[i] = light[i] + 0.1f;
#endif
    }
}
