/* An image, loaded into this process or onto a GPU, with the description of its exports. */
#include "driver/program.h"

#include <string.h>

#include "driver/symbols.h"

typedef struct Job {
    HdContext *context;
    HdProgram *program;
    HdBytes bytes;
    HdGpuContext *gpu;
} Job;

static bool check_runs_here(HdDiagnostics *diagnostics, const HdImage *image)
{
    HD_EACH (i, image->requirements) {
        const HdRequirement *requirement = &image->requirements.items[i];
        const char *missing = hd_target_missing_feature(
            &(HdTarget){.architecture = HD_ARCH_X86, .features = requirement->features});
        if (missing) {
            hd_error(diagnostics, (HdLoc){0}, "this machine cannot run %s: it lacks %s",
                     requirement->user, missing);
            return false;
        }
    }
    return true;
}

static void link_code(HdProgram *program, HdContext *context, const HdImage *image)
{
    HD_LIST(HdJitSymbol) symbols = {0};
    HD_EACH (i, image->reflection.exports) {
        HdExport *export = &image->reflection.exports.items[i];
        hd_push(&context->arena, &symbols, (HdJitSymbol){export->name, &export->address});
        if (*image->thunks.items[i])
            hd_push(&context->arena, &symbols,
                    (HdJitSymbol){image->thunks.items[i], &export->call});
    }
    HdJitRequest request = {
        .object = image->code,
        .uses = image->imports.items,
        .use_count = image->imports.count,
        .symbols = symbols.items,
        .symbol_count = symbols.count,
    };
    hd_program_link(program, context, request);
}

static void load(void *data)
{
    const Job *job = data;
    HdProgram *program = job->program;
    HdDiagnostics *diagnostics = &job->context->diagnostics;
    HdImage image;
    const char *fault = hd_image_read(&program->arena, job->bytes, &image);
    if (fault) {
        hd_error(diagnostics, (HdLoc){0}, "cannot load the program image: %s", fault);
        return;
    }
    program->reflection = image.reflection;
    if (image.sm)
        program->gpu_module = hd_load_on_gpu(diagnostics, &image, job->gpu);
    else if (check_runs_here(diagnostics, &image))
        link_code(program, job->context, &image);
}

HdProgram *hd_program_load_image(HdContext *context, HdBytes image, HdGpuContext *gpu)
{
    HdArena arena = {0};
    HdProgram *program = hd_new(&arena, HdProgram);
    program->arena = arena;
    atomic_init(&program->owners, 1);
    if (hd_context_run(context, load, &(Job){context, program, image, gpu}))
        return program;
    hd_program_release(program);
    return NULL;
}

HdProgram *hd_program_load(HdModule *module)
{
    HdBytes image;
    if (!hd_module_emit_image(module, &image))
        return NULL;
    return hd_program_load_image(module->context, image, NULL);
}

HdProgram *hd_program_retain(HdProgram *program)
{
    atomic_fetch_add_explicit(&program->owners, 1, memory_order_relaxed);
    return program;
}

/* Returns the list, with the program added if that was its last owner. */
static HdProgram *let_go(HdProgram *program, HdProgram *unowned)
{
    if (!program || atomic_fetch_sub_explicit(&program->owners, 1, memory_order_acq_rel) > 1)
        return unowned;
    program->next_unowned = unowned;
    return program;
}

/* A chain of providers may be longer than the caller's stack is deep. */
void hd_program_release(HdProgram *program)
{
    for (HdProgram *unowned = let_go(program, NULL); unowned;) {
        program = unowned;
        unowned = program->next_unowned;
        hd_jit_destroy(program->jit);
        hd_gpu_unload(program->gpu_module);
        hd_simulation_destroy(program->simulation);
        HD_EACH (i, program->providers)
            unowned = let_go(program->providers.items[i], unowned);
        hd_arena_release(&program->arena);
    }
}

const HdExport *hd_program_exports(const HdProgram *program, size_t *count)
{
    *count = program->reflection.exports.count;
    return program->reflection.exports.items;
}

const HdExport *hd_program_export(const HdProgram *program, const char *name)
{
    HD_EACH (i, program->reflection.exports)
        if (!strcmp(program->reflection.exports.items[i].name, name))
            return &program->reflection.exports.items[i];
    return NULL;
}

HdFunctionPointer hd_program_function(const HdProgram *program, const char *name)
{
    const HdExport *export = hd_program_export(program, name);
    return export ? export->address : NULL;
}

const char *const *hd_program_reflect_keys(const HdProgram *program, size_t *count)
{
    *count = program->reflection.reflect_keys.count;
    return program->reflection.reflect_keys.items;
}

const HdFile *hd_program_files(const HdProgram *program, size_t *count)
{
    *count = program->reflection.files.count;
    return program->reflection.files.items;
}
