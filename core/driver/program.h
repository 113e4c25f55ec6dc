/* What lies behind the public handle of a program. */
#ifndef HD_DRIVER_PROGRAM_H
#define HD_DRIVER_PROGRAM_H

#include <stdatomic.h>

#include "driver/context.h"
#include "driver/image.h"
#include "sim/simulation.h"

struct HdProgram {
    HdArena arena;
    atomic_size_t owners;
    HdReflection reflection;
    HdJit *jit;
    HdSimulation *simulation; /* that the code in `jit` calls */
    HdGpuModule *gpu_module;  /* in place of `jit` */

    HD_LIST(HdProgram *) providers; /* retained, because the code refers to them */
    HdProgram *next_unowned;
};

/* An image with the exports of the module's sources, and no code yet. It points into the module. */
HdImage hd_describe_module(const HdModule *module);
/* Adds the code of a valid x86 module, and the functions of any IR as exports. */
bool hd_generate_for_cpu(const HdModule *module, HdImage *image);
/* Reports an error unless each export has become a GPU's kernel. */
bool hd_check_kernels(const HdModule *module, const HdExports *exports);
/* `gpu` may be NULL. Returns NULL after reporting an error. */
HdGpuModule *hd_load_on_gpu(HdDiagnostics *diagnostics, const HdImage *image, HdGpuContext *gpu);

#endif
