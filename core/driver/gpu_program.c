/* Programs that run on a GPU: loading them, and launching an export with HdValue arguments. */
#include <llvm-c/Core.h>
#include <stdlib.h>

#include "codegen/launch_notes.h"
#include "driver/program.h"
#include "ir/globals.h"
#include "runtime/cuda.h"

bool hd_describe_kernels(HdProgram *program, const HdModule *module)
{
    HdContext *context = module->context;
    HD_EACH (i, module->units)
        hd_describe_exports(&program->arena, module->units.items[i], &program->exports);
    HD_EACH (i, program->exports) {
        const char *name = program->exports.items[i].name;
        if (!hd_is_export_kernel(&context->arena, LLVMGetNamedFunction(module->llvm, name))) {
            hd_error(&context->diagnostics, (HdLoc){0},
                     "'%s' is not a GPU kernel: the pipeline must run gang-to-warp", name);
            return false;
        }
    }
    return true;
}

static HdGpuModule *load_ptx(HdModule *module, HdGpuContext *gpu)
{
    HdDiagnostics *diagnostics = &module->context->diagnostics;
    const HdTarget *target = module->machine.target;
    const HdGpuDevice *device = hd_gpu_device(gpu);
    if (device->sm < target->sm) {
        hd_error(diagnostics, (HdLoc){0}, "%s cannot run code for %s: it is sm_%u", device->name,
                 target->cpu, device->sm);
        return NULL;
    }
    HdBytes ptx = hd_module_generate(module, LLVMAssemblyFile);
    if (!ptx.data)
        return NULL;
    HdGpuError error;
    HdGpuModule *loaded = hd_gpu_load(gpu, ptx.data, &error);
    if (!loaded)
        hd_error(diagnostics, (HdLoc){0}, "%s", error.message);
    return loaded;
}

void hd_load_gpu_program(HdProgram *program, HdModule *module, HdGpuContext *gpu)
{
    if (!module->units.count) {
        hd_error(&module->context->diagnostics, (HdLoc){hd_ir_module_name(module->llvm), 0, 0},
                 "cannot load code for '%s' from IR alone: only a kernel source's exports can be "
                 "launched",
                 module->machine.target->triple);
        return;
    }
    if (!hd_module_verify(module) || !hd_describe_kernels(program, module))
        return;
    HdGpuError error;
    gpu = gpu ? hd_gpu_retain(gpu) : hd_gpu_open(0, &error);
    if (gpu)
        program->gpu_module = load_ptx(module, gpu);
    else
        hd_error(&module->context->diagnostics, (HdLoc){0},
                 "this machine cannot run target '%s': %s", module->machine.target->name,
                 error.message);
    hd_gpu_release(gpu);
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
    if (!hd_export_takes_values(exported))
        return hd_gpu_fail(launch->error, "'%s' passes a struct or a short vector by value",
                           exported->name);
    size_t count = exported->parameter_count;
    Slot *slots = malloc((count + 1) * (sizeof(Slot) + sizeof(void *)));
    if (!slots)
        return hd_gpu_fail(launch->error, "not enough memory to launch '%s'", exported->name);
    const void **addresses = (const void **)(slots + count);
    for (size_t i = 0; i < count; i++) {
        slots[i] = narrow(arguments[i], exported->parameters[i].type->kind);
        addresses[i] = &slots[i];
    }
    const HdDataType *type = exported->result;
    Slot returned = {0};
    size_t size = type->kind == HD_DATA_REFERENCE ? sizeof(void *) : type->size;
    bool succeeded = hd_gpu_launch(launch, exported->name, addresses, count, &returned, size);
    free(slots);
    if (succeeded && size)
        *result = widen(returned, type->kind);
    return succeeded;
}
