/* A quaternion Julia set on a floor, found by sphere tracing, with soft shadows.
 *
 * This file is both C and kernel source. In native.c it shades one pixel at a time; in render.ispc
 * each value holds a pixel per SIMD lane, and lanes leave the loops at different times. */

struct Vec3 {
    float x, y, z;
};

static inline Vec3 vec3(float x, float y, float z)
{
    Vec3 v = {x, y, z};
    return v;
}

static inline Vec3 along(Vec3 from, Vec3 direction, float t)
{
    return vec3(from.x + direction.x * t, from.y + direction.y * t, from.z + direction.z * t);
}

static inline Vec3 mix(Vec3 a, Vec3 b, float t)
{
    return along(a, along(b, a, -1.0f), t);
}

static inline float dot3(Vec3 a, Vec3 b)
{
    return a.x * b.x + a.y * b.y + a.z * b.z;
}

static inline Vec3 unit(Vec3 v)
{
    return along(vec3(0.0f, 0.0f, 0.0f), v, 1.0f / sqrt(dot3(v, v)));
}

static inline float saturate(float value)
{
    return min(max(value, 0.0f), 1.0f);
}

#define FLOOR_Y (-1.05f)
#define BOUND 1.45f /* the radius of a sphere round the set */

struct Sample {
    float distance; /* a lower bound on how far the set is */
    float trap;     /* how near the orbit came to the origin, which picks the colour */
};

/* Iterates q = q * q + c, with the squared size of its derivative. */
static inline Sample julia(Vec3 p)
{
    float a = p.x, b = p.y, c = p.z, d = 0.0f;
    float size = dot3(p, p);
    float slope = 1.0f, trap = size;
    for (int i = 0; i < 11; i++) {
        slope *= 4.0f * size;
        float twice = 2.0f * a;
        a = twice * a - size - 0.291f;
        b = twice * b - 0.399f;
        c = twice * c + 0.339f;
        d = twice * d + 0.437f;
        size = a * a + b * b + c * c + d * d;
        trap = min(trap, size);
        if (size > 16.0f)
            break;
    }
    Sample sample = {0.25f * sqrt(size / slope) * log(size), trap};
    return sample;
}

static inline float distance_to_set(Vec3 p)
{
    Sample sample = julia(p);
    return sample.distance;
}

struct Hit {
    float t;         /* along the ray; negative for a miss */
    float clearance; /* the ray's narrowest angle to the set, for soft shadows */
};

static Hit trace(Vec3 origin, Vec3 direction)
{
    Hit hit = {-1.0f, 1.0f};
    float middle = -dot3(origin, direction);
    float chord = middle * middle - dot3(origin, origin) + BOUND * BOUND;
    if (chord < 0.0f)
        return hit;
    float t = max(middle - sqrt(chord), 0.01f), end = middle + sqrt(chord);
    for (int step = 0; step < 200 && t < end; step++) {
        float distance = distance_to_set(along(origin, direction, t));
        hit.clearance = min(hit.clearance, distance / t);
        if (distance < 0.0006f) {
            hit.t = t;
            break;
        }
        t += min(distance, 0.2f);
    }
    return hit;
}

static inline float sunlight(Vec3 p, Vec3 sun)
{
    Hit hit = trace(p, sun);
    return saturate(24.0f * hit.clearance);
}

static Vec3 normal_at(Vec3 p)
{
    Vec3 sum = vec3(0.0f, 0.0f, 0.0f);
    for (uniform int i = 0; i < 4; i++) { /* the corners of a tetrahedron */
        Vec3 corner = vec3(i & 1 ? 1.0f : -1.0f, i & 2 ? 1.0f : -1.0f, i % 3 ? -1.0f : 1.0f);
        sum = along(sum, corner, distance_to_set(along(p, corner, 0.0004f)));
    }
    return unit(sum);
}

static inline Vec3 lit(Vec3 colour, float sun, float sky)
{
    return vec3(colour.x * (1.7f * sun + 0.30f * sky), colour.y * (1.45f * sun + 0.40f * sky),
                colour.z * (1.15f * sun + 0.55f * sky));
}

static Vec3 shade_set(Vec3 p, Vec3 view, Vec3 sun)
{
    Vec3 normal = normal_at(p);
    Sample sample = julia(p);
    Vec3 colour = mix(vec3(0.02f, 0.22f, 0.35f), vec3(0.85f, 0.22f, 0.04f),
                      saturate(5.0f * sample.trap - 0.3f));
    colour = mix(colour, vec3(0.95f, 0.75f, 0.35f), saturate(2.5f * sample.trap - 0.7f));
    float open = saturate(distance_to_set(along(p, normal, 0.08f)) * 22.0f);
    float light = saturate(dot3(normal, sun)) * sunlight(along(p, normal, 0.003f), sun);
    float glint = saturate(dot3(normal, unit(along(sun, view, -1.0f))));
    for (uniform int i = 0; i < 6; i++)
        glint *= glint;
    colour = lit(colour, light, (0.25f + 0.75f * open) * (1.0f + 0.4f * normal.y));
    return along(colour, vec3(1.5f, 1.4f, 1.2f), glint * light);
}

static Vec3 shade_floor(Vec3 p, Vec3 sun)
{
    float away = p.x * p.x + p.z * p.z;
    Vec3 colour =
        lit(vec3(0.16f, 0.17f, 0.2f), sun.y * sunlight(p, sun), 1.0f - 0.7f / (1.0f + away));
    return mix(vec3(0.008f, 0.012f, 0.025f), colour, 1.0f / (1.0f + 0.06f * away * away));
}

static inline int to_byte(float light)
{
    return (int)(255.0f * sqrt(saturate(1.3f * light / (1.0f + 0.6f * light))));
}

/* Returns red, green and blue in the low three bytes. */
static inline int shade_pixel(int x, int y, uniform int width, uniform int height)
{
    Vec3 eye = vec3(0.9f, 1.2f, -3.1f), sun = unit(vec3(-0.45f, 0.75f, -0.5f));
    Vec3 forward = unit(vec3(-eye.x, -0.1f - eye.y, -eye.z));
    Vec3 right = unit(vec3(forward.z, 0.0f, -forward.x));
    Vec3 up = unit(along(vec3(0.0f, 1.0f, 0.0f), forward, -forward.y));
    float u = (x - 0.5f * width) / height, v = (0.5f * height - y) / height;
    Vec3 view = unit(along(along(forward, right, 0.73f * u), up, 0.73f * v));

    Hit hit = trace(eye, view);
    Vec3 colour;
    if (hit.t > 0.0f)
        colour = shade_set(along(eye, view, hit.t), view, sun);
    else
        colour = shade_floor(along(eye, view, (FLOOR_Y - eye.y) / min(view.y, -0.01f)), sun);
    return to_byte(colour.x) | to_byte(colour.y) << 8 | to_byte(colour.z) << 16;
}
