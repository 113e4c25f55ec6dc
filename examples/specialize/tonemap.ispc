// One library, whose options cost nothing at run time.
export void tonemap(uniform float pixels[], uniform int count) {
    foreach (i = 0 ... count) {
        float x = pixels[i];
        if (__nvvm_reflect("FILMIC"))
            x = clamp(x * (2.51f * x + 0.03f) / (x * (2.43f * x + 0.59f) + 0.14f), 0.0f, 1.0f);
        else
            x = x / (1.0f + x);
        if (__nvvm_reflect("GAMMA"))
            x = sqrt(x);
        if (__nvvm_reflect("LEVELS"))
            x = round(x * __nvvm_reflect("LEVELS")) * (1.0f / __nvvm_reflect("LEVELS"));
        pixels[i] = x;
    }
}
