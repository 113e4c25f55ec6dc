// Edit this file, palette.isph or pipeline.lua while the window is open, and save.
#include "palette.isph"

// main.c declares the same struct, so a reload that changes it is refused.
struct Scene {
    float *x, *y; // in half heights of the window, from its centre
    float *age;   // from 0 to 1
    int count;
    float *light; // red, green, blue and a spare, for each pixel
    uint32 *pixels;
    int width, height;
    float time, step; // in seconds
};

static const uniform float ARMS = 3;
static const uniform float WINDING = 3.4;
static const uniform float TURBULENCE = 0.035;
static const uniform float LIFE = 7, TRAIL = 0.15; // in seconds
static const uniform float EXPOSURE = 0.5;
static const uniform float TAU = 6.2831853;

// From 0 to 1.
static inline float noise(uint32 seed) {
    seed = (seed ^ (seed >> 16)) * 0x7feb352du;
    seed = (seed ^ (seed >> 15)) * 0x846ca68bu;
    return (int)(seed >> 8) * (1.0f / 16777216);
}

// The curl of a few waves: it stirs the particles without bunching them.
static inline float<2> eddies(float x, float y, uniform float time) {
    float a = cos(7 * x + 4 * y + time), b = cos(11 * y - 6 * x - 0.7 * time);
    float c = cos(23 * x + 17 * y + 3 * a);
    float<2> flow = {0.5 * a + b + 0.5 * c, 0.55 * b - 0.9 * a - 0.7 * c};
    return flow * TURBULENCE;
}

task void move(const uniform Scene &scene) {
    uniform int first = scene.count * taskIndex / taskCount;
    foreach (i = first ... scene.count * (taskIndex + 1) / taskCount) {
        float x = scene.x[i], y = scene.y[i];
        float age = scene.age[i] + scene.step / LIFE * (1 + 2 * noise(i));
        if (age >= 1) {
            uint32 seed = 4 * i + intbits(scene.time) * 977;
            float radius = 0.02 + 1.5 * noise(seed) * sqrt(noise(seed + 1));
            float spread = 2 * noise(seed + 2) - 1;
            float angle = floor(ARMS * noise(seed + 3)) * TAU / ARMS - WINDING * radius +
                          spread * spread * spread + 0.2 * scene.time;
            x = radius * cos(angle);
            y = radius * sin(angle);
            age = noise(i + 1) * 0.05;
        }
        float spin = 0.12 + 0.06 * rsqrt(x * x + y * y + 0.01);
        float<2> flow = eddies(x, y, scene.time);
        scene.x[i] = x + (flow.x - y * spin) * scene.step;
        scene.y[i] = y + (flow.y + x * spin) * scene.step;
        scene.age[i] = age;
    }
}

static void shine(const uniform Scene &scene) {
    uniform float scale = 0.5 * scene.height;
    uniform float *uniform light = scene.light;
    foreach (i = 0 ... scene.count) {
        float x = scene.x[i], y = scene.y[i], age = scene.age[i];
        int column = 0.5 * scene.width + scale * (1.15 * x + 0.25 * y);
        int row = scale + scale * (0.66 * y - 0.25 * x);
        if (column >= 0 && column < scene.width && row >= 0 && row < scene.height) {
            float<3> color = palette(sqrt(x * x + y * y) + 0.2 * noise(i)) *
                             (4 * age * (1 - age) * scene.step);
            int at = 4 * (row * scene.width + column);
            // Lanes that land on one pixel count once, which nobody can see.
#pragma ignore warning(perf)
            light[at] += color.r, light[at + 1] += color.g, light[at + 2] += color.b;
        }
    }
}

static inline uint32 develop(float light) {
    float exposed = light * EXPOSURE;
    return (int)(255 * sqrt(exposed / (1 + exposed)));
}

task void expose(const uniform Scene &scene) {
    uniform int size = scene.width * scene.height;
    uniform int first = size * taskIndex / taskCount, end = size * (taskIndex + 1) / taskCount;
    uniform float *uniform light = scene.light;
    uniform uint32 *uniform pixels = scene.pixels;
    foreach (i = first ... end) {
#pragma ignore warning(perf)
        pixels[i] = develop(light[4 * i]) << 16 | develop(light[4 * i + 1]) << 8 |
                    develop(light[4 * i + 2]);
    }
    // The dark of the sky also keeps the light from fading into slow, subnormal numbers.
    uniform float left = exp(-scene.step / TRAIL);
    foreach (i = 4 * first ... 4 * end)
        light[i] = light[i] * left + 0.01 * scene.step;
}

export void advance(const uniform Scene &scene) {
    launch[16] move(scene);
    sync;
    shine(scene);
    launch[16] expose(scene);
}
