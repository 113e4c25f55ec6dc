/* Runs a host's pass under the driver of our own. */
#include <llvm-c/DebugInfo.h>
#include <string.h>

#include "editor/editor.h"
#include "passes/remarks/remarks.h"

static bool has_failed(const HdEditor *editor)
{
    return editor->input->diagnostics->errors != editor->errors;
}

/* NULL if the function, which may be NULL, is not to be visited. */
static HdEditor *enter(HdPassRun *run, LLVMValueRef function)
{
    HdEditor *editor = run->state;
    editor->run = run;
    editor->before = NULL;
    editor->block = NULL;
    const HdSlot *slot = function ? hd_slot_of(editor, function) : NULL;
    return has_failed(editor) || (slot && (slot->is_erased || slot->is_new)) ? NULL : editor;
}

static bool leave(HdEditor *editor)
{
    const char *complaint = hd_editor_take_complaint(editor);
    if (complaint)
        hd_error(editor->input->diagnostics, (HdLoc){0}, "pass '%s': %s", editor->pass->name,
                 complaint);
    return editor->changed;
}

static LLVMValueRef rewrite(HdPassRun *run, LLVMValueRef instruction)
{
    const HdEditor *state = run->state;
    HdEditor *editor = enter(run, state->has_new_functions ? hd_holder(instruction) : NULL);
    if (!editor)
        return NULL;
    HdHandle handle = hd_value_handle(editor, instruction);
    editor->before = instruction;
    editor->location = LLVMInstructionGetDebugLoc(instruction);
    HdHandle result = editor->pass->rewrite(editor, handle, editor->pass->user);
    /* The driver would free the instruction, and its address could come back as another's. */
    if (result.slot && memcmp(&result, &handle, sizeof handle) != 0)
        hd_editor_replace(editor, handle, result);
    return leave(editor) ? instruction : NULL;
}

static bool run_function(HdPassRun *run, LLVMValueRef function)
{
    HdEditor *editor = enter(run, function);
    if (!editor)
        return false;
    editor->pass->run_function(editor, hd_value_handle(editor, function), editor->pass->user);
    return leave(editor);
}

static bool run_module(HdPassRun *run)
{
    HdEditor *editor = enter(run, NULL);
    if (!editor)
        return false;
    editor->pass->run(editor, hd_editor_module(editor), editor->pass->user);
    return leave(editor);
}

/* NULL if the pass is well formed. */
static const char *objection(const HdCustomPass *pass, const HdOpcode *opcode)
{
    if (!!pass->rewrite + !!pass->run_function + !!pass->run != 1)
        return "must give one of rewrite, run_function and run";
    if (pass->opcode && !pass->rewrite)
        return "has an opcode, which only goes with rewrite";
    return pass->opcode && !(opcode && opcode->llvm) ? "has an unknown opcode" : NULL;
}

bool hd_editor_run(const HdCustomPass *pass, const HdPassInput *input, HdHandle origin,
                   bool *changed)
{
    const HdOpcode *opcode = pass->opcode ? hd_opcode_find(pass->opcode) : NULL;
    const char *reason = objection(pass, opcode);
    if (reason) {
        hd_error(input->diagnostics, (HdLoc){0}, "pass '%s' %s", pass->name, reason);
        return false;
    }
    HdEditor editor = {
        .pass = pass,
        .input = input,
        .errors = input->diagnostics->errors,
        .origin = origin,
        .complaint.arena = &editor.arena,
        .word.arena = &editor.arena,
    };
    HdPass descriptor = {
        .name = pass->name,
        .options = pass->options,
        .option_count = pass->option_count,
        .opcode = opcode ? opcode->llvm : 0,
        .rewrite = pass->rewrite ? rewrite : NULL,
        .run_function = pass->run_function ? run_function : NULL,
        .run = pass->run ? run_module : NULL,
    };
    HdPassInput with_editor = *input;
    with_editor.state = &editor;
    hd_pass_run(&descriptor, &with_editor, changed);
    const char *fault = hd_free_erased(&editor);
    if (fault && !has_failed(&editor))
        hd_error(input->diagnostics, (HdLoc){0}, "pass '%s' left invalid IR: %s", pass->name,
                 fault);
    hd_arena_release(&editor.arena);
    return !has_failed(&editor);
}

void hd_editor_report(HdEditor *editor, HdSeverity severity, HdHandle place, const char *message)
{
    if (!hd_require(editor, severity <= HD_SEVERITY_NOTE, "unknown severity") ||
        (place.slot && !hd_open(editor, place, HD_KINDS_ALL)))
        return;
    HdPlace at = place.slot ? hd_editor_place(editor, place) : (HdPlace){0};
    hd_report(editor->input->diagnostics, severity, (HdLoc){at.file, at.line, at.column}, "%s",
              message);
}

void hd_editor_remark(HdEditor *editor, HdHandle instruction, const HdRemark *remark)
{
    LLVMValueRef value = hd_open(editor, instruction, HD_KIND_INSTRUCTION);
    if (value &&
        hd_require(editor, remark->kind <= HD_REMARK_OTHER && remark->cost <= HD_COST_POOR,
                   "a remark's kind or cost is unknown") &&
        hd_require(editor, remark->outcome && *remark->outcome && remark->reason,
                   "a remark needs an outcome and a reason"))
        hd_remark_freely(editor->run, value, remark);
}

int64_t hd_editor_setting(HdEditor *editor, const char *name)
{
    for (size_t i = 0; i < editor->pass->option_count; i++)
        if (!strcmp(editor->pass->options[i].name, name))
            return editor->run->options[i];
    hd_complain(editor, "the pass has no setting '%.200s'", name);
    return 0;
}

int64_t hd_editor_reflect(HdEditor *editor, const char *key)
{
    int64_t value = 0;
    if (!editor->input->reflect(editor->run->reflect_user, key, &value))
        hd_complain(editor, "reflect key '%.200s' has no answer", key);
    return value;
}
