// Shares each particle's mass between two cells of a grid, one lane at a time, as cells collide.
// arg f32[16384] 0 254
// arg f32[16384] 0 1
// arg out f32[256]
// arg i32 n=16384
export void deposit(const uniform float position[], const uniform float mass[],
                    uniform float grid[], uniform int n) {
    foreach (cell = 0 ... 256) grid[cell] = 0;
    foreach (i = 0 ... n) {
        int cell = (int)position[i];
        float right = mass[i] * (position[i] - cell);
        float left = mass[i] - right;
        foreach_active (lane) {
            grid[cell] += left;
            grid[cell + 1] += right;
        }
    }
}
