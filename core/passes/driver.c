/* Runs one pass: checks its settings, walks the module for it and applies its rewrites. */
#include "passes/pass.h"

#include <inttypes.h>
#include <string.h>

#include "base/map.h"
#include "ir/edit.h"
#include "ir/location.h"
#include "passes/remarks/remarks_address.h"

void hd_pass_position(HdPassRun *run, LLVMValueRef instruction)
{
    hd_ir_position_before(run->builder, instruction);
}

void hd_pass_report(HdPassRun *run, HdSeverity severity, LLVMValueRef instruction,
                    const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    HdLoc loc = instruction ? hd_ir_location(run->arena, instruction) : (HdLoc){0};
    hd_vreport(run->input->diagnostics, severity, loc, format, arguments);
    va_end(arguments);
}

static void report_unknown(const HdPass *pass, const HdPassRun *run, const char *name)
{
    HdText known = {.arena = run->arena};
    for (size_t i = 0; i < pass->option_count; i++)
        hd_text_printf(&known, "%s'%s'", i ? ", " : "", pass->options[i].name);
    hd_error(run->input->diagnostics, (HdLoc){0}, "pass '%s' has no setting '%s'; it has %s",
             pass->name, name, known.size ? known.bytes : "none");
}

/* NULL after reporting an error. */
static const int64_t *choose_options(const HdPass *pass, const HdPassRun *run,
                                     const HdPassOverride *given)
{
    int64_t *values = hd_new_array(run->arena, int64_t, pass->option_count);
    for (size_t i = 0; i < pass->option_count; i++)
        values[i] = pass->options[i].initial;
    for (size_t s = 0; s < given->setting_count; s++) {
        const HdPassSetting *setting = &given->settings[s];
        size_t i = 0;
        while (i < pass->option_count && strcmp(pass->options[i].name, setting->name) != 0)
            i++;
        if (i == pass->option_count) {
            report_unknown(pass, run, setting->name);
            return NULL;
        }
        const HdPassOption *option = &pass->options[i];
        if (setting->value < option->least || setting->value > option->most) {
            hd_error(run->input->diagnostics, (HdLoc){0},
                     "setting '%s' of pass '%s' must be from %" PRId64 " to %" PRId64
                     ", not %" PRId64,
                     option->name, pass->name, option->least, option->most, setting->value);
            return NULL;
        }
        values[i] = setting->value;
    }
    return values;
}

typedef struct Choices {
    const int64_t *options;
    void *reflect_user;
    bool is_skipped;
} Choices;

typedef struct HdChooser {
    const Choices *usual;
    HdNames names;
    HdMap by_name;
} HdChooser;

/* NULL after reporting an error. */
static const Choices *choose(const HdPass *pass, HdPassRun *run, const HdPassOverride *given)
{
    Choices *choices = hd_new(run->arena, Choices);
    *choices = (Choices){choose_options(pass, run, given), given->user, given->is_skipped};
    return choices->options ? choices : NULL;
}

static bool apply(HdPassRun *run, const Choices *choices)
{
    run->options = choices->options;
    run->reflect_user = choices->reflect_user;
    return !choices->is_skipped;
}

/* Returns false after reporting an error. */
static bool choose_all(const HdPass *pass, HdPassRun *run)
{
    const HdPassInput *input = run->input;
    HdChooser *chooser = run->chooser = hd_new(run->arena, HdChooser);
    HdPassOverride usual = {NULL, input->settings, input->setting_count, input->is_skipped,
                            input->user};
    chooser->usual = choose(pass, run, &usual);
    if (!chooser->usual)
        return false;
    apply(run, chooser->usual);
    for (size_t i = 0; i < input->override_count; i++) {
        const char *name = input->overrides[i].function;
        const Choices *choices = choose(pass, run, &input->overrides[i]);
        if (!choices)
            return false;
        hd_map_put(run->arena, &chooser->by_name,
                   hd_intern_string(run->arena, &chooser->names, name), choices);
    }
    return true;
}

bool hd_pass_enter(HdPassRun *run, LLVMValueRef function)
{
    HdChooser *chooser = run->chooser;
    const Choices *choices = NULL;
    if (run->input->override_count) {
        size_t size;
        const char *name = hd_ir_source_name(function, &size);
        choices = hd_map_get(&chooser->by_name, hd_intern(run->arena, &chooser->names, name, size));
    }
    return apply(run, choices ? choices : chooser->usual);
}

typedef HD_LIST(LLVMValueRef) Instructions;

/* They are listed first, so that no edit can make the walk miss one, or go on for ever. */
static bool rewrite_function(const HdPass *pass, HdPassRun *run, LLVMValueRef function,
                             Instructions *list)
{
    list->count = 0;
    HD_EACH_BLOCK (block, function)
        HD_EACH_INSTRUCTION (instruction, block)
            if (!pass->opcode || LLVMGetInstructionOpcode(instruction) == pass->opcode)
                hd_push(run->arena, list, instruction);
    bool changed = false;
    HD_EACH (i, *list) {
        LLVMValueRef instruction = list->items[i];
        if (!LLVMGetInstructionParent(instruction) || hd_is_interrupted(run->input->diagnostics))
            continue;
        hd_pass_position(run, instruction);
        LLVMValueRef result = pass->rewrite(run, instruction);
        changed |= result != NULL;
        if (result && result != instruction)
            hd_ir_replace(instruction, result);
    }
    return changed;
}

static bool visit(const HdPass *pass, HdPassRun *run)
{
    if (pass->run && (!run->input->is_skipped || run->input->override_count))
        return pass->run(run);
    bool changed = false;
    Instructions list = {0};
    HD_EACH_FUNCTION (function, run->input->module) {
        if (LLVMIsDeclaration(function) || hd_is_interrupted(run->input->diagnostics))
            continue;
        if (hd_pass_enter(run, function))
            changed |= pass->run_function ? pass->run_function(run, function)
                                          : rewrite_function(pass, run, function, &list);
        else
            hd_remark_skipped(run, pass->name, function);
    }
    return changed;
}

bool hd_pass_run(const HdPass *pass, const HdPassInput *input, bool *changed)
{
    size_t errors = input->diagnostics->errors;
    HdArena arena = {0};
    HdPassRun run = {
        .input = input,
        .arena = &arena,
        .state = input->state,
        .context = LLVMGetModuleContext(input->module),
        .layout = LLVMGetModuleDataLayout(input->module),
    };
    run.builder = LLVMCreateBuilderInContext(run.context);
    if (input->remarks)
        hd_remarks_begin_pass(input->remarks, pass->name, input->module);
    *changed = choose_all(pass, &run) && visit(pass, &run);
    LLVMDisposeBuilder(run.builder);
    hd_arena_release(&arena);
    return input->diagnostics->errors == errors;
}
