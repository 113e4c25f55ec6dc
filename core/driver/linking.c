/* Modules that come from IR or from other modules: reading, cloning, linking, and their targets. */
#include <string.h>

#include "codegen/attributes.h"
#include "codegen/linker.h"
#include "codegen/reader.h"
#include "driver/child.h"
#include "driver/context.h"
#include "ir/globals.h"
#include "passes/remarks/remarks.h"
#include "target/triple.h"

typedef struct Job {
    HdContext *context;
    HdModule *module;
    const char *name;
    HdBytes bytes;
    HdModule *other;
    HdLinkMode mode;
    const HdTarget *target;
    unsigned level;
} Job;

static LLVMModuleRef read_ir(const Job *job, bool is_lazy)
{
    HdContext *context = job->context;
    HdBytes bytes = job->bytes;
    if (!bytes.data && !hd_context_read_file(context, job->name, &bytes))
        return NULL;
    if (hd_context_should_stop(context))
        return NULL;
    hd_child_note_step(context, "reading '%s'", job->name);
    return hd_read_ir(&context->diagnostics, hd_context_llvm(context), job->name, bytes, is_lazy);
}

static HdTarget *target_implied_by(HdContext *context, LLVMModuleRef llvm)
{
    return hd_target_implied(&context->arena, LLVMGetTarget(llvm), hd_newest_gpu(llvm));
}

/* Passes fold sizes and offsets, so they need a layout even if the module names none. That of
 * x86-64 then stands in: it gives C's types the same places as that of NVPTX does. */
static void supply_layout(HdModule *module)
{
    if (*LLVMGetDataLayoutStr(module->llvm) && !module->has_stand_in_layout)
        return;
    LLVMSetDataLayout(module->llvm, "");
    hd_machine_set_layout(&module->machine, module->llvm);
    module->has_stand_in_layout = !*LLVMGetTarget(module->llvm);
}

static void note_origin(HdModule *module, const char *name)
{
    HdArena *arena = &module->context->arena;
    hd_push(arena, &module->machine.ir_files, hd_format(arena, "%s", name));
}

static void read_module(void *data)
{
    Job *job = data;
    LLVMModuleRef llvm = read_ir(job, false);
    if (!llvm)
        return;
    HdModule *module = job->module =
        hd_module_new(job->context, target_implied_by(job->context, llvm));
    module->llvm = llvm;
    note_origin(module, job->name);
    supply_layout(module);
}

HdModule *hd_module_read(HdContext *context, const char *name, HdBytes bytes)
{
    Job job = {.context = context, .name = name, .bytes = bytes};
    return hd_context_run(context, read_module, &job) ? job.module : NULL;
}

const HdTarget *hd_module_target(const HdModule *module)
{
    return module->machine.target;
}

/* `owner` is what has the triple, for the message. */
static bool check_fit(HdDiagnostics *diagnostics, LLVMModuleRef llvm, const char *triple,
                      const char *owner)
{
    if (hd_triples_agree(LLVMGetTarget(llvm), triple))
        return true;
    hd_error(diagnostics, (HdLoc){hd_ir_module_name(llvm), 0, 0},
             "the IR is for '%s', but %s is for '%s'", LLVMGetTarget(llvm), owner, triple);
    return false;
}

static void set_target(void *data)
{
    const Job *job = data;
    HdModule *module = job->module;
    HdDiagnostics *diagnostics = &module->context->diagnostics;
    if (module->units.count) {
        hd_error(diagnostics, (HdLoc){0}, "a module made from kernel source keeps its target");
        return;
    }
    const char *owner = hd_format(&diagnostics->arena, "target '%s'", job->target->name);
    if (!check_fit(diagnostics, module->llvm, job->target->triple, owner) ||
        !hd_check_layout(diagnostics, module->llvm))
        return;
    hd_machine_retarget(&module->machine, job->target);
    hd_machine_claim(&module->machine, module->llvm);
    module->has_stand_in_layout = false;
    hd_forget_cpus(module->llvm);
    hd_prepare_functions(job->target, diagnostics, module->llvm);
}

bool hd_module_set_target(HdModule *module, const HdTarget *target)
{
    return hd_module_run(module, set_target, &(Job){.module = module, .target = target});
}

static void set_codegen_level(void *data)
{
    const Job *job = data;
    HdMachine *machine = &job->module->machine;
    if (job->level == machine->target->codegen_level ||
        !hd_check_codegen_level(machine->diagnostics, job->level))
        return;
    HdTarget *target = hd_new(&job->module->context->arena, HdTarget);
    *target = *machine->target;
    target->codegen_level = job->level;
    hd_machine_retarget(machine, target);
}

bool hd_module_set_codegen_level(HdModule *module, unsigned level)
{
    return hd_module_run(module, set_codegen_level, &(Job){.module = module, .level = level});
}

static void copy_origins(HdModule *module, const HdModule *other)
{
    /* The two may be one module, so the counts are read first. */
    for (size_t i = 0, count = other->units.count; i < count; i++)
        hd_push(&module->context->arena, &module->units, other->units.items[i]);
    for (size_t i = 0, count = other->reflect_keys.count; i < count; i++)
        hd_push(&module->context->arena, &module->reflect_keys, other->reflect_keys.items[i]);
    for (size_t i = 0, count = other->machine.ir_files.count; i < count; i++)
        note_origin(module, other->machine.ir_files.items[i]);
    if (other->remarks && !module->remarks)
        module->remarks = hd_remarks_create(&module->context->arena, &module->context->names);
    if (other->remarks)
        hd_remarks_append(module->remarks, other->remarks);
}

static void clone_module(void *data)
{
    Job *job = data;
    if (!hd_module_verify(job->other))
        return;
    job->module = hd_module_new(job->other->context, job->other->machine.target);
    job->module->llvm = LLVMCloneModule(job->other->llvm);
    job->module->has_stand_in_layout = job->other->has_stand_in_layout;
    job->module->is_dispatcher = job->other->is_dispatcher;
    job->module->family = job->other->family;
    copy_origins(job->module, job->other);
}

HdModule *hd_module_clone(HdModule *module)
{
    Job job = {.other = module};
    return hd_module_run(module, clone_module, &job) ? job.module : NULL;
}

static bool check_link(HdModule *module, LLVMModuleRef other, HdLinkMode mode)
{
    HdDiagnostics *diagnostics = &module->context->diagnostics;
    const char *owner =
        hd_format(&diagnostics->arena, "the module of '%s'", hd_ir_module_name(module->llvm));
    if (!hd_module_verify(module) ||
        !check_fit(diagnostics, other, LLVMGetTarget(module->llvm), owner))
        return false;
    if (!*LLVMGetDataLayoutStr(other))
        LLVMSetDataLayout(other, LLVMGetDataLayoutStr(module->llvm));
    if (strcmp(LLVMGetDataLayoutStr(other), LLVMGetDataLayoutStr(module->llvm)) != 0 &&
        !(hd_check_layout(diagnostics, other) && hd_check_layout(diagnostics, module->llvm)))
        return false;
    return hd_check_link(diagnostics, module->llvm, other, mode);
}

static bool link_take(HdModule *module, LLVMModuleRef other, HdLinkMode mode)
{
    HdDiagnostics *diagnostics = &module->context->diagnostics;
    if (!check_link(module, other, mode)) {
        LLVMDisposeModule(other);
        return false;
    }
    const HdTarget *target = module->machine.target;
    if (!*LLVMGetTarget(module->llvm) && *LLVMGetTarget(other)) {
        LLVMSetTarget(module->llvm, LLVMGetTarget(other));
        if (module->has_stand_in_layout)
            LLVMSetDataLayout(module->llvm, LLVMGetDataLayoutStr(other));
    }
    if (!target->is_implied)
        hd_forget_cpus(other);
    /* The bodies of a lazy module are first seen in the result. */
    hd_text_printf(&module->unverified_makers, "linking '%s'", hd_ir_module_name(other));
    module->has_failed = !hd_link_take(diagnostics, module->llvm, other, mode);
    if (module->has_failed)
        return false;
    if (target->is_implied) {
        HdTarget *implied = target_implied_by(module->context, module->llvm);
        implied->codegen_level = target->codegen_level;
        hd_machine_retarget(&module->machine, implied);
        supply_layout(module);
    } else {
        hd_prepare_functions(target, diagnostics, module->llvm);
    }
    return mode == HD_LINK_ALL || hd_module_verify(module);
}

static void link_module(void *data)
{
    const Job *job = data;
    HdModule *other = job->other;
    if (other->context != job->module->context || other->has_failed) {
        hd_error(&job->module->context->diagnostics, (HdLoc){0},
                 "a module of another context, or one that a pass failed on, cannot be linked");
        return;
    }
    const HdTarget *ours = job->module->machine.target, *theirs = other->machine.target;
    if (other->units.count && (ours->is_implied || strcmp(ours->features, theirs->features) != 0)) {
        hd_error(&job->module->context->diagnostics, (HdLoc){hd_ir_module_name(other->llvm), 0, 0},
                 "a kernel for target '%s' can be linked only into a module for that target",
                 theirs->name);
        return;
    }
    if (!hd_module_verify(other) ||
        !link_take(job->module, LLVMCloneModule(other->llvm), job->mode))
        return;
    size_t units = job->module->units.count;
    copy_origins(job->module, other);
    if (job->mode == HD_LINK_NEEDED) /* it brings no exports */
        job->module->units.count = units;
}

bool hd_module_link(HdModule *module, HdModule *other, HdLinkMode mode)
{
    return hd_module_run(module, link_module,
                         &(Job){.module = module, .other = other, .mode = mode});
}

static void link_ir(void *data)
{
    const Job *job = data;
    LLVMModuleRef other = read_ir(job, job->mode == HD_LINK_NEEDED);
    if (other && link_take(job->module, other, job->mode))
        note_origin(job->module, job->name);
}

bool hd_module_link_ir(HdModule *module, const char *name, HdBytes bytes, HdLinkMode mode)
{
    Job job = {module->context, module, name, bytes, .mode = mode};
    return hd_module_run(module, link_ir, &job);
}
