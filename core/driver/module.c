/* The steps that a pipeline takes on a module, and its outputs. */
#include <llvm-c/BitWriter.h>
#include <string.h>

#include "codegen/optimizer.h"
#include "driver/child.h"
#include "driver/context.h"
#include "driver/header.h"
#include "editor/editor.h"
#include "ir/gang.h"
#include "ir/globals.h"
#include "ir/location.h"
#include "passes/general/reflect_queries.h"
#include "passes/pass.h"
#include "passes/remarks/remarks.h"

HdModule *hd_module_new(HdContext *context, const HdTarget *target)
{
    HdModule *module = hd_new(&context->arena, HdModule);
    hd_push(&context->arena, &context->modules, module);
    module->context = context;
    module->machine = hd_machine_create(target, &context->diagnostics);
    module->unverified_makers.arena = &context->arena;
    return module;
}

static void dispose(void *data)
{
    HdModule *module = data;
    LLVMDisposeModule(module->llvm);
    hd_machine_destroy(&module->machine);
}

void hd_module_destroy(HdModule *module)
{
    if (module) /* if there is no stack to be had, it goes with its context */
        hd_stack_run(&module->context->stack, dispose, module);
}

bool hd_module_run(HdModule *module, void (*work)(void *data), void *data)
{
    if (hd_context_should_stop(module->context))
        return false;
    if (!module->has_failed && !module->is_busy)
        return hd_context_run(module->context, work, data);
    hd_error(&module->context->diagnostics, (HdLoc){0},
             "the module cannot be used, because a pass %s on it",
             module->is_busy ? "is running" : "failed");
    return false;
}

bool hd_module_verify(HdModule *module)
{
    HdText *makers = &module->unverified_makers;
    if (makers->size && !hd_llvm_verify(&module->context->diagnostics, module->llvm, makers->bytes))
        module->has_failed = true;
    *makers = (HdText){.arena = makers->arena};
    return !module->has_failed;
}

bool hd_pass_describe(size_t index, HdPassInfo *info)
{
    const HdPass *pass = hd_pass_at(index);
    if (pass)
        *info = (HdPassInfo){pass->name, pass->summary, pass->options, pass->option_count};
    return pass != NULL;
}

typedef struct PassJob {
    HdModule *module;
    const HdPassRequest *request;
    const HdCustomPass *custom; /* NULL for one of ours */
    bool changed;
} PassJob;

typedef struct Asker {
    const PassJob *job;
    void *user;
} Asker;

static bool ask_host(void *data, const char *key, int64_t *value)
{
    const Asker *asker = data;
    const PassJob *job = asker->job;
    HdContext *context = job->module->context;
    HdDiagnostics *diagnostics = &context->diagnostics;
    size_t errors = diagnostics->errors;
    hd_push(&context->arena, &job->module->reflect_keys,
            hd_intern_string(&context->arena, &context->names, key));
    *value = 0;
    if (!job->request->reflect || job->request->reflect(asker->user, key, value))
        return true;
    if (diagnostics->errors == errors)
        hd_error(diagnostics, (HdLoc){0}, "reflect key '%s' could not be answered", key);
    return false;
}

static const HdPassOverride *route_overrides(HdArena *arena, const PassJob *job)
{
    HdPassOverride *overrides = hd_new_array(arena, HdPassOverride, job->request->override_count);
    for (size_t i = 0; i < job->request->override_count; i++) {
        overrides[i] = job->request->overrides[i];
        Asker *asker = hd_new(arena, Asker);
        *asker = (Asker){job, overrides[i].user};
        overrides[i].user = asker;
    }
    return overrides;
}

/* A host's pass is not trusted, so the IR is verified before and after, to place the blame. */
static void run_custom_pass(PassJob *job, const HdPassInput *input)
{
    HdModule *module = job->module;
    if (!hd_module_verify(module))
        return;
    HdHandle origin = {.module = module, .generation = ++module->context->custom_runs};
    module->is_busy = true;
    bool succeeded = hd_editor_run(job->custom, input, origin, &job->changed);
    module->is_busy = false;
    if (succeeded && job->changed) {
        hd_text_printf(&module->unverified_makers, "pass '%s'", job->custom->name);
        hd_module_verify(module);
    }
}

static void run_pass(void *data)
{
    PassJob *job = data;
    HdModule *module = job->module;
    HdContext *context = module->context;
    const HdPass *pass = job->custom ? NULL : hd_pass_find(job->request->name);
    if (!pass && !job->custom) {
        hd_error(&context->diagnostics, (HdLoc){0}, "unknown pass '%s'", job->request->name);
        return;
    }
    hd_child_note_step(context, "running pass '%s'", pass ? pass->name : job->custom->name);
    HdPassInput input = {
        .module = module->llvm,
        .target = module->machine.target,
        .diagnostics = &context->diagnostics,
        .settings = job->request->settings,
        .setting_count = job->request->setting_count,
        .reflect = ask_host,
        .user = &(Asker){job, job->request->user},
        .is_skipped = job->request->is_skipped,
        .overrides = route_overrides(&context->arena, job),
        .override_count = job->request->override_count,
        .remarks = module->remarks,
    };
    if (job->custom)
        run_custom_pass(job, &input);
    else if (hd_pass_run(pass, &input, &job->changed) && job->changed)
        hd_text_printf(&module->unverified_makers, "%spass '%s'",
                       module->unverified_makers.size ? " or " : "", pass->name);
}

static bool run_any_pass(HdModule *module, const HdCustomPass *custom, const HdPassRequest *request,
                         bool *changed)
{
    PassJob job = {.module = module, .request = request, .custom = custom};
    module->has_failed = !hd_module_run(module, run_pass, &job);
    if (changed)
        *changed = job.changed;
    return !module->has_failed;
}

bool hd_module_run_pass(HdModule *module, const HdPassRequest *request, bool *changed)
{
    return run_any_pass(module, NULL, request, changed);
}

bool hd_module_run_custom_pass(HdModule *module, const HdCustomPass *pass,
                               const HdPassRequest *request, bool *changed)
{
    return run_any_pass(module, pass, request, changed);
}

typedef struct LlvmJob {
    HdModule *module;
    const char *pipeline;
    bool *changed;
} LlvmJob;

static void run_llvm(void *data)
{
    const LlvmJob *job = data;
    HdModule *module = job->module;
    if (!hd_module_verify(module))
        return;
    const char *passes = job->pipeline + strspn(job->pipeline, " \n");
    int shown = (int)HD_MIN(strcspn(passes, "\n"), (size_t)80);
    hd_child_note_step(module->context, "running LLVM's passes '%.*s%s'", shown, passes,
                       passes[shown] ? "..." : "");
    if (module->remarks)
        hd_remarks_pin_places(module->remarks, module->llvm);
    hd_run_llvm_passes(&module->machine, module->llvm, job->pipeline, job->changed);
    if (module->remarks)
        hd_remarks_restore_places(module->remarks, module->llvm);
}

bool hd_module_run_llvm(HdModule *module, const char *pipeline, bool *changed)
{
    if (changed)
        *changed = false;
    module->has_failed = !hd_module_run(module, run_llvm, &(LlvmJob){module, pipeline, changed});
    return !module->has_failed;
}

static void verify(void *data)
{
    hd_module_verify(data);
}

bool hd_module_check(HdModule *module, const char *maker)
{
    module->unverified_makers = (HdText){.arena = &module->context->arena};
    hd_text_printf(&module->unverified_makers, "%s", *maker ? maker : "a step");
    return hd_module_run(module, verify, module);
}

typedef struct NamesJob {
    HdModule *module;
    HD_LIST(const char *) names;
} NamesJob;

static void list_functions(void *data)
{
    NamesJob *job = data;
    HdContext *context = job->module->context;
    HdArena scratch = {0};
    HdMap is_listed = {0};
    job->names.items = hd_new_array(&context->arena, const char *, 0);
    HD_EACH_FUNCTION (function, job->module->llvm) {
        size_t size;
        const char *name = hd_ir_source_name(function, &size);
        name = hd_intern(&context->arena, &context->names, name, size);
        if (!LLVMIsDeclaration(function) && !hd_map_get(&is_listed, name)) {
            hd_map_put(&scratch, &is_listed, name, name);
            hd_push(&context->arena, &job->names, name);
        }
    }
    hd_arena_release(&scratch);
}

const char *const *hd_module_function_names(HdModule *module, size_t *count)
{
    NamesJob job = {.module = module};
    hd_module_run(module, list_functions, &job);
    *count = job.names.count;
    return job.names.items;
}

static void list_undefined(void *data)
{
    NamesJob *job = data;
    HdContext *context = job->module->context;
    job->names.items = hd_new_array(&context->arena, const char *, 0);
    HD_EACH_FUNCTION (function, job->module->llvm) {
        const char *name = hd_ir_name(function);
        if (LLVMIsDeclaration(function) && LLVMGetFirstUse(function) &&
            !LLVMGetIntrinsicID(function))
            hd_push(&context->arena, &job->names,
                    hd_intern_string(&context->arena, &context->names, name));
    }
}

const char *const *hd_module_undefined_functions(HdModule *module, size_t *count)
{
    NamesJob job = {.module = module};
    hd_module_run(module, list_undefined, &job);
    *count = job.names.count;
    return job.names.items;
}

int64_t hd_module_instruction_count(HdModule *module)
{
    int64_t count = 0;
    HD_EACH_FUNCTION (function, module->llvm)
        count += hd_ir_instruction_count(function);
    return count;
}

unsigned hd_module_most_blocks(HdModule *module)
{
    unsigned most = 0;
    HD_EACH_FUNCTION (function, module->llvm)
        most = HD_MAX(most, LLVMCountBasicBlocks(function));
    return most;
}

bool hd_module_has_gang_code(HdModule *module)
{
    if (module->units.count)
        return true;
    HD_EACH_FUNCTION (function, module->llvm)
        if (LLVMGetFunctionCallConv(function) != LLVMPTXKernelCallConv &&
            hd_ir_string_attribute(&module->context->arena, function, HD_EXPORT_KEY))
            return true;
    return false;
}

typedef struct KeysJob {
    HdModule *module;
    const char **keys;
    size_t count;
} KeysJob;

static void list_keys(void *data)
{
    KeysJob *job = data;
    HdContext *context = job->module->context;
    HdArena scratch = {0};
    HdQueries queries;
    if (hd_reflect_queries(&scratch, &context->diagnostics, job->module->llvm, &queries)) {
        job->keys = hd_new_array(&context->arena, const char *, queries.keys.count);
        HD_EACH (i, queries.keys) {
            const char *text = queries.keys.items[i]->text;
            if (text)
                job->keys[job->count++] = hd_intern_string(&context->arena, &context->names, text);
        }
    }
    hd_arena_release(&scratch);
}

const char *const *hd_module_reflect_keys(HdModule *module, size_t *count)
{
    KeysJob job = {.module = module};
    hd_module_run(module, list_keys, &job);
    *count = job.count;
    return job.keys;
}

typedef struct RemarksJob {
    HdModule *module;
    const HdRemark *remarks;
    size_t count;
} RemarksJob;

static void list_remarks(void *data)
{
    RemarksJob *job = data;
    HdModule *module = job->module;
    if (module->remarks)
        job->remarks = hd_remarks_report(module->remarks, module->llvm, &job->count);
    else
        hd_error(&module->context->diagnostics, (HdLoc){0},
                 "the module has no remarks; ask for them when it is made from kernel source");
}

const HdRemark *hd_module_remarks(HdModule *module, size_t *count)
{
    RemarksJob job = {.module = module};
    hd_module_run(module, list_remarks, &job);
    *count = job.count;
    return job.remarks;
}

typedef struct OutputJob {
    HdModule *module;
    HdOutput kind;
    HdBytes output;
} OutputJob;

static HdBytes copy_bytes(HdModule *module, const char *data, size_t size)
{
    return (HdBytes){hd_arena_copy(&module->context->arena, data, size), size};
}

static HdBytes take_buffer(HdModule *module, LLVMMemoryBufferRef buffer)
{
    if (!buffer)
        return (HdBytes){0};
    HdBytes bytes = copy_bytes(module, LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer));
    LLVMDisposeMemoryBuffer(buffer);
    return bytes;
}

HdBytes hd_module_generate(HdModule *module, LLVMCodeGenFileType type)
{
    hd_child_note_step(module->context, "generating code");
    LLVMModuleRef copy = LLVMCloneModule(module->llvm);
    LLVMMemoryBufferRef code = hd_machine_generate(&module->machine, copy, type);
    LLVMDisposeModule(copy);
    return take_buffer(module, code);
}

static HdBytes print_ir(HdModule *module)
{
    char *text = LLVMPrintModuleToString(module->llvm);
    HdBytes bytes = copy_bytes(module, text, strlen(text));
    LLVMDisposeMessage(text);
    return bytes;
}

static HdBytes write_ir(HdModule *module, HdOutput kind)
{
    hd_child_note_step(module->context, "writing IR");
    if (module->has_stand_in_layout)
        LLVMSetDataLayout(module->llvm, "");
    HdBytes bytes = kind == HD_OUTPUT_IR
                        ? print_ir(module)
                        : take_buffer(module, LLVMWriteBitcodeToMemoryBuffer(module->llvm));
    if (module->has_stand_in_layout)
        hd_machine_set_layout(&module->machine, module->llvm);
    return bytes;
}

void hd_module_declare_hook_of(HdModule *module, const HdModule *other)
{
    LLVMValueRef hook = LLVMGetNamedFunction(other->llvm, "ISPCInstrument");
    if (hook && !LLVMGetNamedFunction(module->llvm, hd_ir_name(hook)))
        LLVMAddFunction(module->llvm, hd_ir_name(hook), LLVMGlobalGetValueType(hook));
}

static void emit(void *data)
{
    OutputJob *job = data;
    HdModule *module = job->module;
    HdContext *context = module->context;
    if (!hd_module_verify(module))
        return;
    switch (job->kind) {
    case HD_OUTPUT_OBJECT:
        job->output = hd_module_generate(module, LLVMObjectFile);
        return;
    case HD_OUTPUT_ASSEMBLY:
        job->output = hd_module_generate(module, LLVMAssemblyFile);
        return;
    case HD_OUTPUT_IR:
    case HD_OUTPUT_BITCODE:
        job->output = write_ir(module, job->kind);
        return;
    case HD_OUTPUT_HEADER:
        if (module->units.count == 1 || module->is_dispatcher)
            job->output = hd_write_header(&context->arena, &context->diagnostics,
                                          module->units.items, module->units.count, module->family,
                                          module->machine.target->architecture == HD_ARCH_NVPTX);
        else
            hd_error(&context->diagnostics, (HdLoc){0},
                     "a header describes one kernel source, and this module has %zu",
                     module->units.count);
        if (job->output.data && LLVMGetNamedFunction(module->llvm, "ISPCInstrument"))
            job->output = hd_header_with_instrumentation(&context->arena, job->output);
        return;
    }
    hd_error(&context->diagnostics, (HdLoc){0}, "unknown kind of output %d", (int)job->kind);
}

bool hd_module_emit(HdModule *module, HdOutput kind, HdBytes *output)
{
    OutputJob job = {.module = module, .kind = kind};
    bool succeeded = hd_module_run(module, emit, &job);
    *output = job.output;
    return succeeded;
}
