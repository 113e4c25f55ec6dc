/* Programs whose kernels are for a GPU, and run in its simulation. */
#include <llvm-c/Core.h>

#include "codegen/attributes.h"
#include "codegen/legality.h"
#include "driver/program.h"

/* The simulation accepts only what the GPU's back end would. */
static bool check_kernels(HdProgram *program, const HdModule *module, LLVMModuleRef copy)
{
    HdDiagnostics *diagnostics = &module->context->diagnostics;
    const HdMachine *machine = &module->machine;
    if (machine->target->architecture != HD_ARCH_NVPTX) {
        hd_error(diagnostics, (HdLoc){0}, "only code for a GPU can be simulated, not '%s'",
                 machine->target->name);
        return false;
    }
    if (!hd_describe_kernels(program, module) || !hd_check_layout(diagnostics, copy))
        return false;
    hd_machine_claim(machine, copy);
    hd_prepare_functions(machine->target, diagnostics, copy);
    unsigned ptx;
    return hd_check_legality(machine, copy, &ptx);
}

void hd_load_simulated_program(HdProgram *program, HdModule *module,
                               const HdSimulationOptions *options)
{
    HdContext *context = module->context;
    HdDiagnostics *diagnostics = &context->diagnostics;
    program->simulation = hd_simulation_create(diagnostics, options);
    if (!program->simulation || !hd_module_verify(module))
        return;

    /* Most of the time goes to the services, so better code would gain little. */
    const HdTargetOptions host = {.name = "host", .cpu = "host", .width = HD_WARP_WIDTH};
    HdModule lowered = *module;
    lowered.machine =
        hd_machine_create(hd_target_resolve(&context->arena, diagnostics, &host), diagnostics);
    lowered.machine.ir_files = module->machine.ir_files;
    lowered.llvm = LLVMCloneModule(module->llvm);
    if (check_kernels(program, module, lowered.llvm) &&
        hd_simulation_lower(program->simulation, diagnostics, lowered.llvm, program->exports.items,
                            program->exports.count) &&
        hd_llvm_verify(diagnostics, lowered.llvm, "the simulation")) {
        hd_machine_claim(&lowered.machine, lowered.llvm);
        hd_link_program(program, &lowered);
    }
    LLVMDisposeModule(lowered.llvm);
    hd_machine_destroy(&lowered.machine);

    /* A launcher does not take a struct by value as C passes it. */
    HD_EACH (i, program->exports)
        if (!program->exports.items[i].call)
            program->exports.items[i].address = NULL;
}

const char *hd_program_fault(const HdProgram *program)
{
    return program->simulation ? hd_simulation_fault(program->simulation) : NULL;
}
