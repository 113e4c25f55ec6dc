/* Programs whose kernels are for a GPU, and run in its simulation. */
#include <llvm-c/Core.h>

#include "codegen/attributes.h"
#include "codegen/legality.h"
#include "driver/program.h"
#include "driver/thunks.h"

/* The simulation accepts only what the GPU's back end would. */
static bool check_kernels(const HdModule *module, const HdExports *exports, LLVMModuleRef copy)
{
    HdDiagnostics *diagnostics = &module->context->diagnostics;
    const HdMachine *machine = &module->machine;
    if (machine->target->architecture != HD_ARCH_NVPTX) {
        hd_error(diagnostics, (HdLoc){0}, "only code for a GPU can be simulated, not '%s'",
                 machine->target->name);
        return false;
    }
    if (!hd_check_kernels(module, exports) || !hd_check_layout(diagnostics, copy))
        return false;
    hd_machine_claim(machine, copy);
    hd_prepare_functions(machine->target, diagnostics, copy);
    unsigned ptx;
    return hd_check_legality(machine, copy, &ptx);
}

typedef struct Job {
    HdModule *module;
    const HdSimulationOptions *options;
    HdSimulation *simulation;
    HdBytes image; /* it holds the simulation's address, so it must not be kept */
} Job;

static void emit_image(void *data)
{
    Job *job = data;
    HdModule *module = job->module;
    HdContext *context = module->context;
    HdDiagnostics *diagnostics = &context->diagnostics;
    job->simulation = hd_simulation_create(diagnostics, job->options);
    if (!job->simulation || !hd_module_verify(module))
        return;

    /* Most of the time goes to the services, so better code would gain little. */
    const HdTargetOptions host = {.name = "host", .cpu = "host", .width = HD_WARP_WIDTH};
    HdModule lowered = *module;
    lowered.machine =
        hd_machine_create(hd_target_resolve(&context->arena, diagnostics, &host), diagnostics);
    lowered.machine.ir_files = module->machine.ir_files;
    lowered.llvm = LLVMCloneModule(module->llvm);
    HdImage image = hd_describe_module(&lowered);
    const HdExports *exports = &image.reflection.exports;
    if (check_kernels(module, exports, lowered.llvm) &&
        hd_simulation_lower(job->simulation, diagnostics, lowered.llvm, exports->items,
                            exports->count) &&
        hd_llvm_verify(diagnostics, lowered.llvm, "the simulation")) {
        hd_machine_claim(&lowered.machine, lowered.llvm);
        if (hd_generate_for_cpu(&lowered, &image))
            job->image = hd_image_write(&context->arena, &image);
    }
    LLVMDisposeModule(lowered.llvm);
    hd_machine_destroy(&lowered.machine);
}

HdProgram *hd_program_simulate(HdModule *module, const HdSimulationOptions *options)
{
    Job job = {.module = module, .options = options};
    HdProgram *program = hd_module_run(module, emit_image, &job)
                             ? hd_program_load_image(module->context, job.image, NULL)
                             : NULL;
    if (!program) {
        hd_simulation_destroy(job.simulation);
        return NULL;
    }
    program->simulation = job.simulation;
    /* A launcher does not take a struct by value as C passes it. */
    HD_EACH (i, program->reflection.exports) {
        HdExport *export = &program->reflection.exports.items[i];
        if (hd_passes_aggregate(export))
            export->address = NULL;
    }
    return program;
}

const char *hd_program_fault(const HdProgram *program)
{
    return program->simulation ? hd_simulation_fault(program->simulation) : NULL;
}
