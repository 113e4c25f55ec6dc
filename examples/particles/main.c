/* A window of particles whose kernel and pipeline reload when they are saved.
 * usage: particles [FOLDER]   (the one that holds particles.ispc and pipeline.lua) */
#include <SDL.h>
#include <heddle/heddle.h>
#include <stb/stb_easy_font.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { WIDTH = 1024, HEIGHT = 576, COUNT = 300000, MARGIN = 6, TEXT_SCALE = 2 };

/* As in particles.ispc. */
typedef struct Scene {
    float *x, *y, *age;
    int count;
    float *light;
    uint32_t *pixels;
    int width, height;
    float time, step;
} Scene;

typedef void Advance(const Scene *scene);

typedef struct Status {
    HdReport *report; /* of the latest compile; NULL until the first has ended */
    int version;
    double frame_seconds, kernel_seconds;
} Status;

static double seconds(void)
{
    return (double)SDL_GetPerformanceCounter() / (double)SDL_GetPerformanceFrequency();
}

/* Keeps a time steady enough to read. */
static void blend(double *average, double sample)
{
    *average += (sample - *average) * 0.1;
}

/* The font has printable ASCII alone. Lines are broken to fit the window. */
static void fit_text(char *fitted, size_t size, const char *text)
{
    char *line = fitted, *end = fitted;
    for (*end = '\0'; *text && end + 3 < fitted + size; text++) {
        *end++ = (char)(*text >= ' ' && *text <= '~' ? *text : '?');
        *end = '\0';
        if (stb_easy_font_width(line) > (WIDTH / TEXT_SCALE) - (3 * MARGIN)) {
            char *gap = strrchr(line, ' ');
            line = gap ? gap + 1 : ++end;
            line[-1] = '\n';
            *end = '\0';
        }
    }
}

/* Draws text on a dark strip, and returns where the strip ends. */
static int draw_text(SDL_Renderer *renderer, int top, SDL_Color color, const char *text)
{
    static struct {
        float x, y, z;
        uint32_t color;
    } quads[16384][4];
    char fitted[2048];
    fit_text(fitted, sizeof fitted, text);
    SDL_Rect strip = {0, top, WIDTH, (stb_easy_font_height(fitted) + 2) * TEXT_SCALE};
    SDL_SetRenderDrawColor(renderer, 0, 0, 0, 150);
    SDL_RenderFillRect(renderer, &strip);
    SDL_SetRenderDrawColor(renderer, color.r, color.g, color.b, 255);
    int count = stb_easy_font_print(MARGIN, 3, fitted, NULL, quads, sizeof quads);
    for (int i = 0; i < count; i++) {
        float x = quads[i][0].x, y = quads[i][0].y;
        SDL_RenderFillRectF(renderer, &(SDL_FRect){x * TEXT_SCALE, (y * TEXT_SCALE) + (float)top,
                                                   (quads[i][2].x - x) * TEXT_SCALE,
                                                   (quads[i][2].y - y) * TEXT_SCALE});
    }
    return top + strip.h;
}

static void draw_status(SDL_Renderer *renderer, const Status *status)
{
    static const SDL_Color white = {220, 225, 235, 255}, red = {255, 120, 110, 255},
                           yellow = {250, 210, 110, 255};
    char line[1024];
    (void)snprintf(line, sizeof line,
                   "%d particles    version %d    frame %.1f ms    kernel %.1f ms", COUNT,
                   status->version, status->frame_seconds * 1e3, status->kernel_seconds * 1e3);
    int top = draw_text(renderer, 0, white, status->report ? line : "Compiling...");
    size_t count = 0;
    const HdDiagnostic *all = status->report ? hd_report_diagnostics(status->report, &count) : NULL;
    for (size_t i = 0; i < count && top < HEIGHT / 2; i++) {
        /* A caret would not line up in this font, so show the first line alone. */
        (void)snprintf(line, sizeof line, "%.*s", (int)strcspn(all[i].text, "\n"), all[i].text);
        top = draw_text(renderer, top, all[i].severity == HD_SEVERITY_ERROR ? red : yellow, line);
    }
}

static void take_report(HdLive *live, Status *status)
{
    HdReport *report = hd_live_poll(live);
    if (!report)
        return;
    (void)fputs(hd_report_text(report), stderr);
    hd_report_destroy(status->report);
    status->report = report;
    status->version += hd_report_succeeded(report);
}

/* The program stays loaded until it is released, whatever the worker swaps in meanwhile. */
static void advance(HdLive *live, const Scene *scene)
{
    HdProgram *program = hd_live_acquire(live);
    Advance *function = program ? (Advance *)hd_program_function(program, "advance") : NULL;
    if (function)
        function(scene);
    hd_program_release(program);
}

static bool is_closed(void)
{
    for (SDL_Event event; SDL_PollEvent(&event);)
        if (event.type == SDL_QUIT ||
            (event.type == SDL_KEYDOWN && event.key.keysym.sym == SDLK_ESCAPE))
            return true;
    return false;
}

static void run(HdLive *live, SDL_Renderer *renderer, SDL_Texture *texture)
{
    /* The state is the host's, so it outlives every reload. */
    static float x[COUNT], y[COUNT], age[COUNT], light[4 * WIDTH * HEIGHT];
    static uint32_t pixels[WIDTH * HEIGHT];
    Scene scene = {x, y, age, COUNT, light, pixels, WIDTH, HEIGHT, 0, 0};
    for (int i = 0; i < COUNT; i++)
        age[i] = 1;

    Status status = {0};
    while (!is_closed()) {
        double start = seconds();
        take_report(live, &status);
        advance(live, &scene);
        blend(&status.kernel_seconds, seconds() - start);

        SDL_UpdateTexture(texture, NULL, pixels, WIDTH * sizeof *pixels);
        SDL_RenderCopy(renderer, texture, NULL, NULL);
        draw_status(renderer, &status);
        SDL_RenderPresent(renderer);

        double elapsed = seconds() - start;
        blend(&status.frame_seconds, elapsed);
        scene.step = (float)SDL_min(elapsed, 0.05);
        scene.time += scene.step;
    }
    hd_report_destroy(status.report);
}

static int fail(const char *what, const char *why)
{
    (void)fprintf(stderr, "particles: %s: %s\n", what, why);
    return 1;
}

int main(int argc, char **argv)
{
    const char *folder = argc > 1 ? argv[1] : PARTICLES_FOLDER;
    if (argc > 2)
        return fail("usage", "particles [FOLDER]");
    if (chdir(folder) != 0)
        return fail(folder, "cannot enter this folder");

    SDL_Window *window;
    SDL_Renderer *renderer;
    SDL_SetHint(SDL_HINT_RENDER_VSYNC, "1");
    if (SDL_Init(SDL_INIT_VIDEO) != 0 ||
        SDL_CreateWindowAndRenderer(WIDTH, HEIGHT, 0, &window, &renderer) != 0)
        return fail("cannot open a window", SDL_GetError());
    SDL_SetWindowTitle(window, "Heddle: edit particles.ispc and save");
    SDL_SetRenderDrawBlendMode(renderer, SDL_BLENDMODE_BLEND);
    SDL_Texture *texture = SDL_CreateTexture(renderer, SDL_PIXELFORMAT_RGB888,
                                             SDL_TEXTUREACCESS_STREAMING, WIDTH, HEIGHT);
    if (!texture)
        return fail("cannot make a texture", SDL_GetError());

    HdOptions options = {.name = "particles.ispc", .pipeline.name = "pipeline.lua"};
    HdLive *live = hd_live_create(&options, &(HdLiveOptions){.watch_milliseconds = 100});
    if (!live)
        return fail("cannot compile", "the system refuses a thread");
    run(live, renderer, texture);
    hd_live_destroy(live);
    SDL_DestroyRenderer(renderer);
    SDL_DestroyWindow(window);
    SDL_Quit();
    return 0;
}
