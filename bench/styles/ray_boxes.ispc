// Ray tracing: how many boxes each ray passes through.
// arg f32[24576] -1 1
// arg f32[24576] 0.2 2
// arg f32[144] -1 1
// arg out i32[8192]
// arg i32 rays=8192
// arg i32 box_count=24 fixed
// outliers 0.001
struct Vec { float x, y, z; };
struct Box { Vec low, high; };

export void ray_boxes(const uniform Vec origins[], const uniform Vec inverses[], const uniform Box boxes[],
                      uniform int counts[], uniform int rays, uniform int box_count) {
    foreach (i = 0 ... rays) {
        Vec o = origins[i], d = inverses[i];
        int count = 0;
        for (uniform int b = 0; b < box_count; b++) {
            float x0 = (boxes[b].low.x - o.x) * d.x, x1 = (boxes[b].high.x - o.x) * d.x;
            float y0 = (boxes[b].low.y - o.y) * d.y, y1 = (boxes[b].high.y - o.y) * d.y;
            float z0 = (boxes[b].low.z - o.z) * d.z, z1 = (boxes[b].high.z - o.z) * d.z;
            float enter = max(max(min(x0, x1), min(y0, y1)), min(z0, z1));
            float leave = min(min(max(x0, x1), max(y0, y1)), max(z0, z1));
            if (enter <= leave && leave > 0)
                count++;
        }
        counts[i] = count;
    }
}
