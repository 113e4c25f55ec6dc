/* Runs a GPU's kernels on the CPU, as a harsh judge of what PTX leaves unordered or undefined. */
#ifndef HD_SIM_SIMULATION_H
#define HD_SIM_SIMULATION_H

#include <llvm-c/Types.h>

#include "base/diagnostics.h"
#include "heddle/steps.h"

typedef struct HdSimulation HdSimulation;

/* Returns NULL after reporting an error. */
HdSimulation *hd_simulation_create(HdDiagnostics *diagnostics, const HdSimulationOptions *options);
/* Accepts NULL. */
void hd_simulation_destroy(HdSimulation *simulation);

/* Turns a module that is legal for NVPTX into one for x86, which holds addresses of the simulation.
 * All that it leaves visible is a function in place of each kernel, which launches that. `exports`
 * give the results of the kernels that have one. Returns false after reporting an error. */
bool hd_simulation_lower(HdSimulation *simulation, HdDiagnostics *diagnostics, LLVMModuleRef module,
                         const HdExport *exports, size_t export_count);

/* Why the latest launch stopped, or NULL if it ran to its end. */
const char *hd_simulation_fault(const HdSimulation *simulation);

#endif
