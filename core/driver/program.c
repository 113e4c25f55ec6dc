/* A module's code, loaded into this process, with the description of its exports. */
#include "driver/program.h"

#include <llvm-c/Core.h>
#include <string.h>

#include "codegen/attributes.h"
#include "codegen/legality.h"
#include "ir/globals.h"

typedef struct Job {
    HdModule *module;
    HdProgram *program;
    const HdSimulationOptions *simulation;
    HdGpuContext *gpu;
} Job;

/* `module` has been through the back end, so its attributes are sound. */
static bool check_functions_run_here(const HdMachine *machine, HdArena *arena, LLVMModuleRef module)
{
    HD_EACH_FUNCTION (function, module) {
        if (LLVMIsDeclaration(function) || !machine->target->is_implied)
            continue;
        const char *missing =
            hd_target_missing_feature(hd_function_target(arena, machine->target, function));
        if (missing) {
            hd_error(machine->diagnostics, (HdLoc){0}, "this machine cannot run '%s': it lacks %s",
                     hd_ir_name(function), missing);
            return false;
        }
    }
    return true;
}

/* LLVM's JIT would leave these out in silence, or end the process. */
static bool check_loadable(const HdModule *module)
{
    static const char *const lists[] = {"llvm.global_ctors", "llvm.global_dtors"};
    HdDiagnostics *diagnostics = &module->context->diagnostics;
    HdLoc loc = {hd_ir_module_name(module->llvm), 0, 0};
    size_t errors = diagnostics->errors;
    for (size_t i = 0; i < HD_COUNT(lists); i++) {
        LLVMValueRef list = LLVMGetNamedGlobal(module->llvm, lists[i]);
        if (list && LLVMGetArrayLength2(LLVMGlobalGetValueType(list)))
            hd_error(diagnostics, loc, "cannot load a module that has '%s'", lists[i]);
    }
    HD_EACH_GLOBAL(global, module->llvm)
    if (LLVMIsAGlobalVariable(global) && LLVMIsThreadLocal(global))
        hd_error(diagnostics, loc, "cannot load thread-local variable '%s'", hd_ir_name(global));
    return diagnostics->errors == errors;
}

void hd_link_program(HdProgram *program, const HdModule *module)
{
    HdContext *context = module->context;
    if (!check_loadable(module))
        return;
    if (module->machine.ir_files.count)
        hd_describe_functions(&program->arena, module->llvm, module->units.count != 0,
                              &program->exports);
    LLVMModuleRef copy = LLVMCloneModule(module->llvm);
    HD_LIST(HdJitSymbol) symbols = {0};
    HD_EACH (i, program->exports) {
        HdExport *export = &program->exports.items[i];
        hd_push(&context->arena, &symbols, (HdJitSymbol){export->name, &export->address});
        const char *thunk = hd_add_thunk(&context->arena, copy, export);
        if (thunk)
            hd_push(&context->arena, &symbols, (HdJitSymbol){thunk, &export->call});
    }
    LLVMMemoryBufferRef object = hd_machine_generate(&module->machine, copy, LLVMObjectFile);
    bool runs_here = object && check_functions_run_here(&module->machine, &context->arena, copy);
    LLVMDisposeModule(copy);
    HD_LIST(HdJitUse) uses = {0};
    HD_EACH_GLOBAL(global, module->llvm)
    if (LLVMIsDeclaration(global))
        hd_push(&context->arena, &uses,
                (HdJitUse){hd_ir_name(global), hd_place_of_use(&context->arena, global)});
    if (runs_here)
        program->jit = hd_jit_link(&(HdJitRequest){
            &context->diagnostics,
            &context->host,
            {LLVMGetBufferStart(object), LLVMGetBufferSize(object)},
            uses.items,
            uses.count,
            symbols.items,
            symbols.count,
        });
    LLVMDisposeMemoryBuffer(object);
}

static void load(void *data)
{
    const Job *job = data;
    HdModule *module = job->module;
    HdProgram *program = job->program;
    HdContext *context = module->context;
    if (job->simulation) {
        hd_load_simulated_program(program, module, job->simulation);
        return;
    }
    if (module->machine.target->architecture == HD_ARCH_NVPTX) {
        hd_load_gpu_program(program, module, job->gpu);
        return;
    }
    if (module->machine.target->architecture != HD_ARCH_X86) {
        hd_error(&context->diagnostics, (HdLoc){0}, "cannot load code for '%s' into this process",
                 module->machine.target->triple);
        return;
    }
    const char *missing = hd_target_missing_feature(module->machine.target);
    if (missing) {
        hd_error(&context->diagnostics, (HdLoc){0},
                 "this machine cannot run target '%s': it lacks %s", module->machine.target->name,
                 missing);
        return;
    }
    if (!hd_module_verify(module))
        return;

    HD_EACH (i, module->units)
        hd_describe_exports(&program->arena, module->units.items[i], &program->exports);
    hd_link_program(program, module);
}

static HdProgram *create(Job job)
{
    HdArena arena = {0};
    job.program = hd_new(&arena, HdProgram);
    job.program->arena = arena;
    atomic_init(&job.program->owners, 1);
    if (hd_module_run(job.module, load, &job))
        return job.program;
    hd_program_release(job.program);
    return NULL;
}

HdProgram *hd_program_load(HdModule *module)
{
    return create((Job){.module = module});
}

HdProgram *hd_program_load_on(HdModule *module, HdGpuContext *gpu)
{
    return create((Job){.module = module, .gpu = gpu});
}

HdProgram *hd_program_simulate(HdModule *module, const HdSimulationOptions *options)
{
    return create((Job){.module = module, .simulation = options});
}

HdProgram *hd_program_retain(HdProgram *program)
{
    atomic_fetch_add_explicit(&program->owners, 1, memory_order_relaxed);
    return program;
}

void hd_program_release(HdProgram *program)
{
    if (!program || atomic_fetch_sub_explicit(&program->owners, 1, memory_order_acq_rel) > 1)
        return;
    hd_jit_destroy(program->jit);
    hd_gpu_unload(program->gpu_module);
    hd_simulation_destroy(program->simulation);
    hd_arena_release(&program->arena);
}

const HdExport *hd_program_exports(const HdProgram *program, size_t *count)
{
    *count = program->exports.count;
    return program->exports.items;
}

const HdExport *hd_program_export(const HdProgram *program, const char *name)
{
    HD_EACH (i, program->exports)
        if (!strcmp(program->exports.items[i].name, name))
            return &program->exports.items[i];
    return NULL;
}

HdFunctionPointer hd_program_function(const HdProgram *program, const char *name)
{
    const HdExport *export = hd_program_export(program, name);
    return export ? export->address : NULL;
}

const char *const *hd_program_reflect_keys(const HdProgram *program, size_t *count)
{
    *count = program->reflect_keys.count;
    return program->reflect_keys.items;
}

const HdFile *hd_program_files(const HdProgram *program, size_t *count)
{
    *count = program->files.count;
    return program->files.items;
}
