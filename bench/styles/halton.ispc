// Sampling: low-discrepancy points on a hemisphere.
// arg out f32[24576]
// arg i32 count=8192
// arg i32 first_base=2 fixed
// arg i32 second_base=3 fixed
static float radical_inverse(int index, uniform int base) {
    float result = 0, digit = 1.0f / base;
    while (index > 0) {
        result += digit * (index % base);
        index /= base;
        digit *= 1.0f / base;
    }
    return result;
}

export void halton(uniform float directions[], uniform int count, uniform int first_base,
                   uniform int second_base) {
    foreach (i = 0 ... count) {
        float u = radical_inverse(i + 1, first_base);
        float angle = 2 * PI * radical_inverse(i + 1, second_base);
        directions[3 * i] = sqrt(u) * cos(angle);
        directions[3 * i + 1] = sqrt(u) * sin(angle);
        directions[3 * i + 2] = sqrt(1 - u);
    }
}
