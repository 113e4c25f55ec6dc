/* Contexts, and the public calls that need nothing more. */
#include "driver/context.h"

#include <errno.h>
#include <llvm-c/Core.h>
#include <string.h>

#include "base/replace.h"
#include "base/scarcity.h"
#include "driver/child.h"

static bool has_memory(HdContext *context)
{
    context->is_starved = context->is_starved || !hd_memory_is_ample();
    if (context->is_starved)
        hd_error(&context->diagnostics, (HdLoc){0}, HD_NO_MEMORY);
    return !context->is_starved;
}

/* The stages ask this in their long loops. */
static bool should_stop(void *data)
{
    HdContext *context = data;
    if (hd_context_should_stop(context))
        return true;
    if (!has_memory(context))
        hd_diagnostics_give_up(&context->diagnostics);
    return context->is_starved;
}

HdContext *hd_context_create(const HdContextOptions *options)
{
    hd_forget_largest_block();
    if (!hd_memory_is_ample())
        return NULL;
    HdArena arena = {0};
    HdContext *context = hd_new(&arena, HdContext);
    context->arena = arena;
    context->diagnostics.should_stop = should_stop;
    context->diagnostics.stop_user = context;
    if (options)
        hd_context_configure(context, options);
    return context;
}

void hd_context_configure(HdContext *context, const HdContextOptions *options)
{
    context->diagnostics.hide_warnings = options->hide_warnings;
    context->diagnostics.hide_performance = options->hide_performance_warnings;
    context->diagnostics.warnings_are_errors = options->warnings_are_errors;
    context->host = options->host;
}

static void dispose_llvm(void *data)
{
    HdContext *context = data;
    LLVMContextDispose(context->llvm); /* and the modules in it */
    HD_EACH (i, context->modules)
        hd_machine_destroy(&context->modules.items[i]->machine);
}

void hd_context_destroy(HdContext *context)
{
    if (!context)
        return;
    HD_EACH (i, context->children)
        hd_child_dismiss(context->children.items[i]);
    if (context->llvm && !hd_stack_run(&context->stack, dispose_llvm, context))
        dispose_llvm(context); /* which seldom goes deep */
    HD_EACH (i, context->providers)
        hd_program_release(context->providers.items[i]);
    hd_stack_drop_spare();
    hd_arena_release(&context->diagnostics.arena);
    hd_arena_release(&context->arena);
}

LLVMContextRef hd_context_llvm(HdContext *context)
{
    if (!context->llvm)
        context->llvm = hd_llvm_context_create(&context->diagnostics);
    return context->llvm;
}

typedef struct Step {
    HdContext *context;
    void (*work)(void *data);
    void *data;
    bool has_run;
} Step;

static void take_step(void *data)
{
    Step *step = data;
    HdContext *context = step->context;
    if (!context->depth)
        hd_forget_largest_block();
    if (!has_memory(context))
        return;
    if (context->depth++ == 0)
        hd_child_note_step(context, "working on the module");
    step->work(step->data);
    if (--context->depth == 0)
        hd_child_note_step(context, "running a script");
    step->has_run = true;
}

bool hd_context_run(HdContext *context, void (*work)(void *data), void *data)
{
    size_t errors = context->diagnostics.errors;
    Step step = {.context = context, .work = work, .data = data};
    if (!hd_stack_run(&context->stack, take_step, &step)) {
        context->is_starved = true;
        hd_error(&context->diagnostics, (HdLoc){0},
                 HD_NO_MEMORY
                 ": the system refused %d MiB of address space for its stack; see ulimit -v",
                 HD_STACK_MIB);
    }
    return step.has_run && context->diagnostics.errors == errors;
}

const HdDiagnostic *hd_context_diagnostics(const HdContext *context, size_t *count)
{
    *count = context->diagnostics.list.count;
    return context->diagnostics.list.items;
}

void hd_context_clear_diagnostics(HdContext *context)
{
    hd_diagnostics_clear(&context->diagnostics);
}

void hd_context_withdraw_error(HdContext *context)
{
    hd_diagnostics_withdraw_error(&context->diagnostics);
}

void hd_context_report(HdContext *context, HdSeverity severity, const char *file, uint32_t line,
                       const char *message)
{
    context->diagnostics.dropped_last = false; /* so that a note can stand alone */
    hd_report(&context->diagnostics, severity, (HdLoc){file, line, 0}, "%s", message);
}

const char *const *hd_context_included_files(const HdContext *context, size_t *count)
{
    *count = context->included.count;
    return context->included.items;
}

bool hd_write_files(HdContext *context, const HdNewFile *files, size_t count)
{
    const HdNewFile *failed = hd_replace_files(&context->arena, files, count);
    if (failed)
        hd_error(&context->diagnostics, (HdLoc){0}, "cannot write '%s': %s", failed->path,
                 strerror(errno));
    return !failed;
}

const HdTarget *hd_target_create(HdContext *context, const HdTargetOptions *options)
{
    return hd_target_resolve(&context->arena, &context->diagnostics, options);
}
