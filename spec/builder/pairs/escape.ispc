export void escape(uniform int counts[], uniform int width, uniform int height, uniform int limit) {
    for (uniform int y = 0; y < height; y++) {
        foreach (x = 0 ... width) {
            float cx = 3.0f * x / width - 2.0f, cy = 2.0f * y / height - 1.0f;
            float zx = 0, zy = 0;
            int steps = 0;
            while (steps < limit) {
                float xx = zx * zx, yy = zy * zy;
                if (xx + yy > 4.0f)
                    break;
                zy = 2.0f * zx * zy + cy;
                zx = xx - yy + cx;
                steps++;
            }
            counts[y * width + x] = steps;
        }
    }
}
