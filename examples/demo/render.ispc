// Renders scene.h a gang of pixels at a time, on one core or on all of them.
#include "scene.h"

static void render_row(uniform int pixels[], uniform int y, uniform int width, uniform int height) {
    foreach (x = 0 ... width)
        pixels[y * width + x] = shade_pixel(x, y, width, height);
}

export void render(uniform int pixels[], uniform int width, uniform int height) {
    for (uniform int y = 0; y < height; y++)
        render_row(pixels, y, width, height);
}

task void row_task(uniform int pixels[], uniform int width) {
    render_row(pixels, taskIndex, width, taskCount);
}

export void render_with_tasks(uniform int pixels[], uniform int width, uniform int height) {
    launch[height] row_task(pixels, width);
}
