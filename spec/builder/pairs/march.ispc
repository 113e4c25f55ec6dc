struct Ball { float<3> centre; float radius; };
static const uniform Ball balls[] = {{{0, 0, 5}, 1.5f}, {{2, 1, 4}, 0.5f}};

static inline float size(const float<3> &v) {
    float<3> square = v * v;
    return sqrt(square.x + square.y + square.z);
}

static float scene(float<3> p) {
    float nearest = p.y + 1;
    for (uniform int k = 0; k < 2; k++)
        nearest = min(nearest, size(p - balls[k].centre) - balls[k].radius);
    return nearest;
}

task void rows(float *uniform image, uniform int side) {
    uniform int top = taskIndex * 8;
    foreach_tiled (y = top ... top + 8, x = 0 ... side) {
        float<3> ray = {(float)x / side, y * 0.25f, 1};
        float t = 0, gap;
        do {
            gap = scene(ray * t);
            t += gap;
        } while (gap > 0.125f && t < 20);
        image[y * side + x] = t < 20 ? 1 / t : -gap;
    }
}

export void march(float *uniform image, uniform int side) {
    assert(image != NULL);
    launch[side / 8] rows(image, side);
    sync;
}
