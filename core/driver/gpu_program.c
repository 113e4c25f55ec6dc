/* Programs that run on a GPU: loading them, and launching an export with HdValue arguments. */
#include <stdlib.h>

#include "driver/program.h"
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

/* A value as a kernel's parameter holds it. A narrow integer is the first bytes of a wide one. */
typedef union Slot {
    HdValue wide;
    bool truth;
    int8_t int8;
    int16_t int16;
    int32_t int32;
    _Float16 half;
    float single;
} Slot;

static Slot narrow(HdValue value, HdDataKind kind)
{
    switch (kind) {
    case HD_DATA_BOOL:
        return (Slot){.truth = value.integer};
    case HD_DATA_FLOAT16:
        return (Slot){.half = (_Float16)value.real};
    case HD_DATA_FLOAT:
        return (Slot){.single = (float)value.real};
    default:
        return (Slot){value};
    }
}

/* The bytes that the result did not fill are zero. */
static HdValue widen(Slot slot, HdDataKind kind)
{
    switch (kind) {
    case HD_DATA_INT8:
        return (HdValue){.integer = (int64_t)slot.int8};
    case HD_DATA_INT16:
        return (HdValue){.integer = slot.int16};
    case HD_DATA_INT32:
        return (HdValue){.integer = slot.int32};
    case HD_DATA_FLOAT16:
        return (HdValue){.real = slot.half};
    case HD_DATA_FLOAT:
        return (HdValue){.real = slot.single};
    default:
        return slot.wide;
    }
}

bool hd_export_launch(const HdExport *exported, const HdGpuLaunch *launch, const HdValue *arguments,
                      HdValue *result)
{
    size_t count = exported->parameter_count;
    Slot *slots = malloc((count + 1) * (sizeof(Slot) + sizeof(void *)));
    if (!slots)
        return hd_gpu_fail(launch->error, "not enough memory to launch '%s'", exported->name);
    const void **addresses = (const void **)(slots + count);
    for (size_t i = 0; i < count; i++) {
        HdDataKind kind = exported->parameters[i].type->kind;
        slots[i] = narrow(arguments[i], kind);
        addresses[i] = hd_data_is_aggregate(kind) ? arguments[i].pointer : &slots[i];
    }
    const HdDataType *type = exported->result;
    Slot returned = {0};
    size_t size = type->kind == HD_DATA_REFERENCE ? sizeof(void *) : type->size;
    void *room = hd_data_is_aggregate(type->kind) ? result->pointer : &returned;
    bool succeeded = hd_gpu_launch(launch, exported->name, addresses, count, room, size);
    free(slots);
    if (succeeded && size && room == &returned)
        *result = widen(returned, type->kind);
    return succeeded;
}
