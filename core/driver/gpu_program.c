/* Programs that run on a GPU: loading them, and launching an export with HdValue arguments. */
#include <stdlib.h>

#include "driver/program.h"
#include "heddle/internal/value.h"
#include "runtime/cuda.h"

static HdGpuModule *load_ptx(HdDiagnostics *diagnostics, const HdImage *image, HdGpuContext *gpu)
{
    const HdGpuDevice *device = hd_gpu_device(gpu);
    if (device->sm < image->sm) {
        hd_error(diagnostics, (HdLoc){0}, "%s cannot run code for %s: it is sm_%u", device->name,
                 image->cpu, device->sm);
        return NULL;
    }
    HdGpuError error;
    HdGpuModule *loaded = hd_gpu_load(gpu, image->code.data, &error);
    if (!loaded)
        hd_error(diagnostics, (HdLoc){0}, "%s", error.message);
    return loaded;
}

HdGpuModule *hd_load_on_gpu(HdDiagnostics *diagnostics, const HdImage *image, HdGpuContext *gpu)
{
    HdGpuError error;
    gpu = gpu ? hd_gpu_retain(gpu) : hd_gpu_open(0, &error);
    if (!gpu) {
        hd_error(diagnostics, (HdLoc){0}, "this machine cannot run target '%s': %s", image->target,
                 error.message);
        return NULL;
    }
    HdGpuModule *loaded = load_ptx(diagnostics, image, gpu);
    hd_gpu_release(gpu);
    return loaded;
}

HdGpuModule *hd_program_gpu_module(const HdProgram *program)
{
    return program->gpu_module;
}

bool hd_export_launch(const HdExport *exported, const HdGpuLaunch *launch, const HdValue *arguments,
                      HdValue *result)
{
    size_t count = exported->parameter_count;
    HdNarrowValue *slots = malloc((count + 1) * (sizeof(HdNarrowValue) + sizeof(void *)));
    if (!slots)
        return hd_gpu_fail(launch->error, "not enough memory to launch '%s'", exported->name);
    const void **addresses = (const void **)(slots + count);
    for (size_t i = 0; i < count; i++) {
        HdDataKind kind = exported->parameters[i].type->kind;
        slots[i] = hd_value_narrow(arguments[i], kind);
        addresses[i] = hd_data_is_aggregate(kind) ? arguments[i].pointer : &slots[i];
    }
    const HdDataType *type = exported->result;
    HdNarrowValue returned = {0};
    size_t size = type->kind == HD_DATA_REFERENCE ? sizeof(void *) : type->size;
    void *room = hd_data_is_aggregate(type->kind) ? result->pointer : &returned;
    bool succeeded = hd_gpu_launch(launch, exported->name, addresses, count, room, size);
    free(slots);
    if (succeeded && size && room == &returned)
        *result = hd_value_widen(returned, type->kind);
    return succeeded;
}
