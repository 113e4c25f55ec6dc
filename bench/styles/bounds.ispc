// Physics: the world-space box of each body, from its matrix and half extents.
// arg f32[49152] -1 1
// arg f32[12288] 0 1
// arg out f32[24576]
// arg i32 bodies=4096
struct Transform { float m[3][4]; };
struct Box { float low[3], high[3]; };

export void bounds(const uniform Transform transforms[], const uniform float extents[],
                   uniform Box boxes[], uniform int bodies) {
    foreach (b = 0 ... bodies) {
        for (uniform int row = 0; row < 3; row++) {
            float reach = 0;
            for (uniform int column = 0; column < 3; column++)
                reach += abs(transforms[b].m[row][column]) * extents[3 * b + column];
            boxes[b].low[row] = transforms[b].m[row][3] - reach;
            boxes[b].high[row] = transforms[b].m[row][3] + reach;
        }
    }
}
