// Physics: one step of heat diffusion on a grid that wraps round.
// arg f32[65536] 0 1
// arg out f32[65536]
// arg i32 width=256 fixed
// arg i32 height=256
export void diffuse(const uniform float heat[], uniform float next[], uniform int width,
                    uniform int height) {
    foreach (y = 0 ... height, x = 0 ... width) {
        int left = x == 0 ? width - 1 : x - 1, right = (x + 1) % width;
        int up = (y + height - 1) % height, down = (y + 1) % height;
        float around = heat[y * width + left] + heat[y * width + right] + heat[up * width + x] +
                       heat[down * width + x];
        next[y * width + x] = 0.2f * (heat[y * width + x] + around);
    }
}
