// Ray tracing: steps through a grid of voxels until one is solid.
// arg u8[32768] 0 255
// arg f32[12288] 0.05 1
// arg out i32[4096]
// arg i32 count=4096
// arg i32 size=32 fixed
// outliers 0.01
export void voxel_rays(const uniform uint8 voxels[], const uniform float directions[], uniform int hits[],
                       uniform int count, uniform int size) {
    foreach (i = 0 ... count) {
        float dx = 1 / directions[3 * i], dy = 1 / directions[3 * i + 1], dz = 1 / directions[3 * i + 2];
        float tx = 0.5f * dx, ty = 0.5f * dy, tz = 0.5f * dz;
        int x = i & 7, y = (i >> 3) & 7, z = 0, hit = -1;
        while (x < size && y < size && z < size) {
            int cell = (z * size + y) * size + x;
            if (voxels[cell] > 248) {
                hit = cell;
                break;
            }
            if (tx < ty && tx < tz) {
                x++;
                tx += dx;
            } else if (ty < tz) {
                y++;
                ty += dy;
            } else {
                z++;
                tz += dz;
            }
        }
        hits[i] = hit;
    }
}
