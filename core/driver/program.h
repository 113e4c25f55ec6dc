/* What lies behind the public handle of a program. */
#ifndef HD_DRIVER_PROGRAM_H
#define HD_DRIVER_PROGRAM_H

#include <stdatomic.h>

#include "codegen/jit.h"
#include "driver/context.h"
#include "driver/exports.h"
#include "sim/simulation.h"

struct HdProgram {
    HdArena arena;
    atomic_size_t owners;
    HdExports exports;
    HD_LIST(const char *) reflect_keys;
    HD_LIST(HdFile) files;
    HdJit *jit;
    HdSimulation *simulation; /* that the code in `jit` calls */
    HdGpuModule *gpu_module;  /* in place of `jit` */
};

/* Generates code for a valid x86 module, and gives the exports their addresses. To those that the
 * program has, it adds the functions of any IR. */
void hd_link_program(HdProgram *program, const HdModule *module);
/* Adds the exports of the module's sources. Reports an error unless each has become a kernel. */
bool hd_describe_kernels(HdProgram *program, const HdModule *module);
/* `gpu` may be NULL. */
void hd_load_gpu_program(HdProgram *program, HdModule *module, HdGpuContext *gpu);
void hd_load_simulated_program(HdProgram *program, HdModule *module,
                               const HdSimulationOptions *options);

#endif
