/* Generates a module's code, and gathers all that loading it will need once the module is gone. */
#include <llvm-c/Core.h>
#include <stdlib.h>
#include <string.h>

#include "codegen/attributes.h"
#include "codegen/far_imports.h"
#include "codegen/jit.h"
#include "codegen/launch_notes.h"
#include "codegen/legality.h"
#include "driver/child.h"
#include "driver/program.h"
#include "driver/thunks.h"
#include "ir/globals.h"

/* The loader runs no code, and has no storage for each thread. */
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

/* `generated` has been through the back end, so its attributes are sound. */
static void list_requirements(const HdModule *module, LLVMModuleRef generated, HdImage *image)
{
    HdContext *context = module->context;
    HdArena *arena = &context->arena;
    const HdTarget *target = module->machine.target;
    hd_push(arena, &image->requirements,
            (HdRequirement){hd_format(arena, "target '%s'", target->name), target->features});
    HdMap is_listed = {0};
    HD_EACH_FUNCTION (function, generated) {
        if (LLVMIsDeclaration(function) || !target->is_implied)
            continue;
        const char *features = hd_function_target(arena, target, function)->features;
        features = hd_intern_string(arena, &context->names, features);
        if (!hd_map_get(&is_listed, features))
            hd_push(arena, &image->requirements,
                    (HdRequirement){hd_format(arena, "'%s'", hd_ir_name(function)), features});
        hd_map_put(arena, &is_listed, features, features);
    }
}

static void list_imports(HdArena *arena, LLVMModuleRef module, HdImage *image)
{
    HD_EACH_GLOBAL(global, module)
    {
        if (!LLVMIsDeclaration(global) || (LLVMIsAFunction(global) && LLVMGetIntrinsicID(global)))
            continue;
        HdJitUse import = {hd_ir_name(global), hd_place_of_use(arena, global)};
        if (import.loc.line)
            hd_push(arena, &image->imports, import);
    }
}

bool hd_generate_for_cpu(const HdModule *module, HdImage *image)
{
    HdArena *arena = &module->context->arena;
    HdExports *exports = &image->reflection.exports;
    if (!check_loadable(module))
        return false;
    size_t from_source = exports->count;
    if (module->machine.ir_files.count)
        hd_describe_functions(arena, module->llvm, module->units.count != 0, exports);
    list_imports(arena, module->llvm, image);

    LLVMModuleRef copy = LLVMCloneModule(module->llvm);
    if (module->machine.ir_files.count)
        hd_allow_far_imports(arena, copy);
    hd_jit_pass_host_to_sync(copy);
    HD_EACH (i, *exports)
        hd_push(arena, &image->thunks,
                hd_add_thunk(arena, copy, &exports->items[i], i < from_source));
    hd_child_note_step(module->context, "generating code");
    LLVMMemoryBufferRef object = hd_machine_generate(&module->machine, copy, LLVMObjectFile);
    if (object) {
        size_t size = LLVMGetBufferSize(object);
        image->code = (HdBytes){hd_arena_copy(arena, LLVMGetBufferStart(object), size), size};
        LLVMDisposeMemoryBuffer(object);
        list_requirements(module, copy, image);
    }
    LLVMDisposeModule(copy);
    return image->code.data != NULL;
}

bool hd_check_kernels(const HdModule *module, const HdExports *exports)
{
    HdContext *context = module->context;
    HD_EACH (i, *exports) {
        const char *name = exports->items[i].name;
        if (!hd_is_export_kernel(&context->arena, LLVMGetNamedFunction(module->llvm, name))) {
            hd_error(&context->diagnostics, (HdLoc){0},
                     "'%s' is not a GPU kernel: the pipeline must run gang-to-warp", name);
            return false;
        }
    }
    return true;
}

static bool generate_for_gpu(HdModule *module, HdImage *image)
{
    if (!module->units.count) {
        hd_error(&module->context->diagnostics, (HdLoc){hd_ir_module_name(module->llvm), 0, 0},
                 "cannot load code for '%s' from IR alone: only a kernel source's exports can be "
                 "launched",
                 module->machine.target->triple);
        return false;
    }
    image->sm = module->machine.target->sm;
    if (hd_check_kernels(module, &image->reflection.exports))
        image->code = hd_module_generate(module, LLVMAssemblyFile);
    return image->code.data != NULL;
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

HdImage hd_describe_module(const HdModule *module)
{
    HdArena *arena = &module->context->arena;
    const HdTarget *target = module->machine.target;
    HdImage image = {.target = target->name, .cpu = target->cpu};
    HdReflection *reflection = &image.reflection;
    HD_EACH (i, module->units)
        hd_describe_exports(arena, module->units.items[i], &reflection->exports);

    HdMap is_listed = {0};
    HD_EACH (i, module->reflect_keys) {
        const char *key = module->reflect_keys.items[i];
        if (!hd_map_get(&is_listed, key))
            hd_push(arena, &reflection->reflect_keys, key);
        hd_map_put(arena, &is_listed, key, key);
    }
    if (reflection->reflect_keys.count)
        qsort(reflection->reflect_keys.items, reflection->reflect_keys.count, sizeof(const char *),
              compare_keys);

    size_t count;
    const HdFile *files = hd_context_files(module->context, &count);
    for (size_t i = 0; i < count; i++)
        hd_push(arena, &reflection->files, files[i]);
    return image;
}

typedef struct Job {
    HdModule *module;
    HdBytes bytes;
} Job;

static void emit_image(void *data)
{
    Job *job = data;
    HdModule *module = job->module;
    const HdTarget *target = module->machine.target;
    if (target->architecture == HD_ARCH_OTHER) {
        hd_error(&module->context->diagnostics, (HdLoc){0},
                 "cannot load code for '%s' into this process", target->triple);
        return;
    }
    if (!hd_module_verify(module))
        return;
    HdImage image = hd_describe_module(module);
    if (target->architecture == HD_ARCH_NVPTX ? generate_for_gpu(module, &image)
                                              : hd_generate_for_cpu(module, &image))
        job->bytes = hd_image_write(&module->context->arena, &image);
}

bool hd_module_emit_image(HdModule *module, HdBytes *image)
{
    Job job = {.module = module};
    bool succeeded = hd_module_run(module, emit_image, &job);
    *image = job.bytes;
    return succeeded;
}
