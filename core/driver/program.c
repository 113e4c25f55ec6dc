/* A module's code, loaded into this process, with the description of its exports. */
#include <llvm-c/Core.h>

#include "codegen/jit.h"
#include "driver/context.h"
#include "driver/exports.h"

struct HdProgram {
    HdArena arena;
    HdExports exports;
    HdJit *jit;
};

typedef struct Job {
    HdModule *module;
    HdProgram *program;
} Job;

static void load(void *data)
{
    const Job *job = data;
    HdModule *module = job->module;
    HdProgram *program = job->program;
    HdContext *context = module->context;
    const char *missing = hd_target_missing_feature(module->machine.target);
    if (missing) {
        hd_error(&context->diagnostics, (HdLoc){0},
                 "this machine cannot run target '%s': it lacks %s", module->machine.target->name,
                 missing);
        return;
    }
    if (!hd_module_verify(module))
        return;

    program->exports = hd_describe_exports(&program->arena, module->unit);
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
    LLVMDisposeModule(copy);
    HdJitRequest request = {&context->diagnostics, module->llvm, symbols.items, symbols.count};
    if (object)
        program->jit = hd_jit_link_take(&request, object);
}

HdProgram *hd_program_load(HdModule *module)
{
    HdArena arena = {0};
    HdProgram *program = hd_new(&arena, HdProgram);
    program->arena = arena;
    if (hd_module_run(module, load, &(Job){module, program}))
        return program;
    hd_program_destroy(program);
    return NULL;
}

void hd_program_destroy(HdProgram *program)
{
    if (!program)
        return;
    hd_jit_destroy(program->jit);
    hd_arena_release(&program->arena);
}

const HdExport *hd_program_exports(const HdProgram *program, size_t *count)
{
    *count = program->exports.count;
    return program->exports.items;
}
