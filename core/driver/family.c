/* Joins the variants of one kernel into one module, behind a function that picks one. */
#include <inttypes.h>
#include <llvm-c/Comdat.h>
#include <stdlib.h>
#include <string.h>

#include "codegen/attributes.h"
#include "codegen/linker.h"
#include "codegen/reader.h"
#include "driver/context.h"
#include "driver/header.h"
#include "ir/globals.h"

typedef struct Job {
    HdModule *kernel;
    const HdFamily *family;
    HdArena scratch;
    HD_LIST(const char *) exports;
    const char *picker;
    HdModule *joined;
} Job;

typedef struct Row {
    const int32_t *values;
    size_t size; /* in bytes */
    uint32_t variant;
} Row;

static void hide_all_but(LLVMModuleRef llvm, const HdMap *kept)
{
    HD_EACH_GLOBAL(global, llvm)
    {
        if (LLVMIsDeclaration(global) || hd_ir_is_local(global) || hd_map_get(kept, global) ||
            LLVMGetLinkage(global) == LLVMAppendingLinkage)
            continue;
        LLVMSetLinkage(global, LLVMInternalLinkage);
        if (LLVMIsAGlobalObject(global))
            LLVMSetComdat(global, NULL);
    }
}

static bool list_exports(Job *job)
{
    const HdModule *kernel = job->kernel;
    const char *problem = NULL;
    if (kernel->units.count != 1 || kernel->is_dispatcher || kernel->family) {
        problem = "one kernel source, to give its functions their types";
    } else if (kernel->machine.target->architecture != HD_ARCH_X86) {
        problem = "a target for the CPU";
    } else {
        HD_EACH (i, kernel->units.items[0]->functions) {
            const HdFunction *function = kernel->units.items[0]->functions.items[i];
            if (function->linkage == HD_LINKAGE_EXPORT && function->body)
                hd_push(&job->scratch, &job->exports, function->name);
        }
        problem = job->exports.count ? NULL : "a kernel with an export";
    }
    if (problem)
        hd_error(&kernel->context->diagnostics, (HdLoc){0},
                 "variants that are built ahead of time need %s", problem);
    return !problem;
}

static void keep_only_exports(void *data)
{
    Job *job = data;
    HdMap kept = {0};
    if (list_exports(job)) {
        HD_EACH (i, job->exports) {
            LLVMValueRef function = LLVMGetNamedFunction(job->kernel->llvm, job->exports.items[i]);
            if (function)
                hd_map_put(&job->scratch, &kept, function, function);
        }
        hide_all_but(job->kernel->llvm, &kept);
    }
    hd_arena_release(&job->scratch);
}

bool hd_module_keep_only_exports(HdModule *module)
{
    return hd_module_run(module, keep_only_exports, &(Job){.kernel = module});
}

static bool check_family(Job *job)
{
    const HdFamily *family = job->family;
    job->picker = hd_format(&job->scratch, "%s_pick%s%s", family->name, family->suffix ? "_" : "",
                            family->suffix ? family->suffix : "");
    bool is_valid =
        hd_is_identifier(family->name) && hd_is_identifier(job->picker) && family->key_count;
    for (size_t i = 0; i < family->map_count; i++)
        is_valid &= family->choices[i] < family->variant_count;
    for (size_t i = 0; i < family->variant_count; i++) {
        const HdModule *variant = family->variants[i];
        is_valid &= variant->context == job->kernel->context && !variant->has_failed &&
                    !variant->is_busy && variant->units.count == 1 &&
                    variant->units.items[0] == job->kernel->units.items[0];
    }
    if (!is_valid)
        hd_error(&job->kernel->context->diagnostics, (HdLoc){0},
                 "a family needs an identifier for a name, a key, and for each map a clone of its "
                 "kernel");
    return is_valid;
}

static const char *name_in_variant(Job *job, size_t export, size_t variant)
{
    return hd_format(&job->scratch, "%s.variant%zu", job->exports.items[export], variant);
}

static int compare_rows(const void *a, const void *b)
{
    const Row *first = a, *second = b;
    return memcmp(first->values, second->values, first->size);
}

/* A row holds a map's values, and then the index of its variant. */
static void write_maps(Job *job, HdText *text)
{
    const HdFamily *family = job->family;
    Row *rows = hd_new_array(&job->scratch, Row, family->map_count);
    for (size_t i = 0; i < family->map_count; i++)
        rows[i] = (Row){family->values + i * family->key_count, family->key_count * sizeof(int32_t),
                        family->choices[i]};
    qsort(rows, family->map_count, sizeof *rows, compare_rows);
    hd_text_printf(text, "@heddle.maps = private constant [%zu x [%zu x i32]] [", family->map_count,
                   family->key_count + 1);
    for (size_t i = 0; i < family->map_count; i++) {
        hd_text_printf(text, "%s[%zu x i32] [", i ? ",\n" : "", family->key_count + 1);
        for (size_t j = 0; j < family->key_count; j++)
            hd_text_printf(text, "i32 %" PRId32 ", ", rows[i].values[j]);
        hd_text_printf(text, "i32 %" PRIu32 "]", rows[i].variant);
    }
    hd_text_printf(text, "]\n");
}

static void write_variants(Job *job, HdText *text)
{
    size_t count = job->family->variant_count;
    for (size_t i = 0; i < count; i++)
        HD_EACH (j, job->exports)
            hd_text_printf(text, "declare void @\"%s\"()\n", name_in_variant(job, j, i));
    hd_text_printf(text, "@heddle.variants = private constant [%zu x ptr] [",
                   count * job->exports.count);
    for (size_t i = 0; i < count; i++)
        HD_EACH (j, job->exports)
            hd_text_printf(text, "%sptr @\"%s\"", i || j ? ",\n" : "", name_in_variant(job, j, i));
    hd_text_printf(text, "]\n");
}

static void write_picker(const Job *job, HdText *text)
{
    const HdFamily *family = job->family;
    hd_text_printf(text,
                   "declare ptr @bsearch(ptr, ptr, i64, i64, ptr)\n"
                   "declare i32 @memcmp(ptr, ptr, i64)\n"
                   "define private i32 @heddle.compare(ptr %%a, ptr %%b) nounwind uwtable {\n"
                   "  %%order = call i32 @memcmp(ptr %%a, ptr %%b, i64 %zu)\n"
                   "  ret i32 %%order\n"
                   "}\n"
                   "define ptr @%s(ptr %%keys) nounwind uwtable {\n"
                   "  %%row = call ptr @bsearch(ptr %%keys, ptr @heddle.maps, i64 %zu, i64 %zu,\n"
                   "                           ptr @heddle.compare)\n"
                   "  %%is_missing = icmp eq ptr %%row, null\n"
                   "  br i1 %%is_missing, label %%missing, label %%found\n"
                   "missing:\n"
                   "  ret ptr null\n"
                   "found:\n"
                   "  %%last = getelementptr i32, ptr %%row, i64 %zu\n"
                   "  %%index = load i32, ptr %%last\n"
                   "  %%variant = getelementptr [%zu x ptr], ptr @heddle.variants, i32 %%index\n"
                   "  ret ptr %%variant\n"
                   "}\n",
                   family->key_count * sizeof(int32_t), job->picker, family->map_count,
                   (family->key_count + 1) * sizeof(int32_t), family->key_count,
                   job->exports.count);
}

static bool add_variant(Job *job, size_t index)
{
    HdDiagnostics *diagnostics = &job->kernel->context->diagnostics;
    HdModule *variant = job->family->variants[index];
    if (!hd_module_verify(variant))
        return false;
    LLVMModuleRef copy = LLVMCloneModule(variant->llvm);
    HdMap kept = {0};
    HD_EACH (i, job->exports) {
        LLVMValueRef function = LLVMGetNamedFunction(copy, job->exports.items[i]);
        if (!function || LLVMIsDeclaration(function) || hd_ir_is_local(function)) {
            hd_error(diagnostics, (HdLoc){0}, "the pipeline has removed export '%s'",
                     job->exports.items[i]);
            LLVMDisposeModule(copy);
            return false;
        }
        const char *name = name_in_variant(job, i, index);
        LLVMSetValueName2(function, name, strlen(name));
        hd_map_put(&job->scratch, &kept, function, function);
    }
    hide_all_but(copy, &kept);
    return hd_link_take(diagnostics, job->joined->llvm, copy, HD_LINK_ALL);
}

/* What the header needs of it. */
static const HdFamily *copy_names(HdArena *arena, const HdFamily *family)
{
    const char **keys = hd_new_array(arena, const char *, family->key_count);
    for (size_t i = 0; i < family->key_count; i++)
        keys[i] = hd_format(arena, "%s", family->keys[i]);
    HdFamily *copy = hd_new(arena, HdFamily);
    *copy = (HdFamily){
        .name = hd_format(arena, "%s", family->name), .keys = keys, .key_count = family->key_count};
    return copy;
}

static void join(Job *job)
{
    const HdModule *kernel = job->kernel;
    HdContext *context = kernel->context;
    HdText text = {.arena = &context->arena};
    write_maps(job, &text);
    write_variants(job, &text);
    write_picker(job, &text);
    LLVMModuleRef llvm = hd_read_ir(&context->diagnostics, hd_context_llvm(context), "<family>",
                                    (HdBytes){text.bytes, text.size}, false);
    if (!llvm)
        return;
    HdModule *joined = job->joined = hd_module_new(context, kernel->machine.target);
    joined->llvm = llvm;
    joined->family = copy_names(&context->arena, job->family);
    hd_push(&context->arena, &joined->units, kernel->units.items[0]);
    HD_EACH (i, kernel->machine.ir_files)
        hd_push(&context->arena, &joined->machine.ir_files, kernel->machine.ir_files.items[i]);
    hd_machine_claim(&joined->machine, llvm);
    hd_prepare_functions(joined->machine.target, &context->diagnostics, llvm);

    LLVMValueRef picker = LLVMGetNamedFunction(llvm, job->picker);
    for (size_t i = 0; i < job->family->variant_count; i++)
        if (!add_variant(job, i))
            return;
    HdMap kept = {0};
    hd_map_put(&job->scratch, &kept, picker, picker);
    hide_all_but(llvm, &kept);
    hd_module_declare_hook_of(joined, kernel);
    hd_text_printf(&joined->unverified_makers, "joining the variants");
}

static void create_family(void *data)
{
    Job *job = data;
    if (list_exports(job) && check_family(job))
        join(job);
    hd_arena_release(&job->scratch);
}

HdModule *hd_family_create(HdModule *kernel, const HdFamily *family)
{
    Job job = {.kernel = kernel, .family = family};
    return hd_module_run(kernel, create_family, &job) ? job.joined : NULL;
}
