/* Handles, their checks, and the complaints of calls that are refused. */
#include "editor/editor.h"

void hd_complain(HdEditor *editor, const char *format, ...)
{
    if (editor->complaint.size)
        return;
    va_list arguments;
    va_start(arguments, format);
    hd_text_vprintf(&editor->complaint, format, arguments);
    va_end(arguments);
}

const char *hd_editor_take_complaint(HdEditor *editor)
{
    if (!editor->complaint.size)
        return NULL;
    editor->complaint.size = 0;
    return editor->complaint.bytes;
}

bool hd_require_sort(HdEditor *editor, bool holds, LLVMTypeRef type, const char *expected)
{
    if (holds)
        return true;
    char *text = LLVMPrintTypeToString(type);
    hd_complain(editor, "expected %.200s, got %.200s", expected, text);
    LLVMDisposeMessage(text);
    return false;
}

bool hd_require_type(HdEditor *editor, LLVMTypeRef type, LLVMTypeRef expected)
{
    if (type == expected)
        return true;
    char *text = LLVMPrintTypeToString(expected);
    hd_require_sort(editor, false, type, text);
    LLVMDisposeMessage(text);
    return false;
}

const char *hd_kind_name(HdKind kind)
{
    static const char *const names[] = {"module",   "function", "global", "block", "instruction",
                                        "argument", "constant", "type",   "other"};
    return names[__builtin_ctz(kind)];
}

static HdKind kind_of(LLVMValueRef value)
{
    switch (LLVMGetValueKind(value)) {
    case LLVMInstructionValueKind:
        return HD_KIND_INSTRUCTION;
    case LLVMArgumentValueKind:
        return HD_KIND_ARGUMENT;
    case LLVMBasicBlockValueKind:
        return HD_KIND_BLOCK;
    case LLVMFunctionValueKind:
        return HD_KIND_FUNCTION;
    case LLVMGlobalVariableValueKind:
        return HD_KIND_GLOBAL;
    default:
        return LLVMIsConstant(value) ? HD_KIND_CONSTANT : HD_KIND_OTHER;
    }
}

static HdSlot *slot_for(HdEditor *editor, void *ref, HdKind kind)
{
    HdSlot *slot = hd_map_get(&editor->slot_by_ref, ref);
    if (!slot) {
        slot = hd_new(&editor->arena, HdSlot);
        *slot = (HdSlot){.ref = ref, .number = editor->slots.count + 1, .kind = kind};
        hd_push(&editor->arena, &editor->slots, slot);
        hd_map_put(&editor->arena, &editor->slot_by_ref, ref, slot);
    }
    return slot;
}

HdSlot *hd_slot_of(HdEditor *editor, LLVMValueRef value)
{
    return slot_for(editor, value, kind_of(value));
}

bool hd_is_erased(const HdEditor *editor, LLVMValueRef value)
{
    const HdSlot *slot = editor->erased.count ? hd_map_get(&editor->slot_by_ref, value) : NULL;
    return slot && slot->is_erased;
}

static HdHandle handle_of(const HdEditor *editor, const HdSlot *slot)
{
    return (HdHandle){editor->origin.module, editor->origin.generation, slot->number};
}

HdHandle hd_value_handle(HdEditor *editor, LLVMValueRef value)
{
    return value ? handle_of(editor, hd_slot_of(editor, value)) : (HdHandle){0};
}

HdHandle hd_block_handle(HdEditor *editor, LLVMBasicBlockRef block)
{
    return hd_value_handle(editor, LLVMBasicBlockAsValue(block));
}

HdHandle hd_type_handle(HdEditor *editor, LLVMTypeRef type)
{
    return type ? handle_of(editor, slot_for(editor, type, HD_KIND_TYPE)) : (HdHandle){0};
}

HdHandle hd_editor_module(HdEditor *editor)
{
    return handle_of(editor, slot_for(editor, editor->input->module, HD_KIND_MODULE));
}

/* NULL if the handle may be used. */
static const char *objection(const HdEditor *editor, HdHandle handle)
{
    if (!handle.slot)
        return "a handle is missing";
    if (handle.module != editor->origin.module)
        return "the handle is of another module";
    if (handle.generation != editor->origin.generation || handle.slot > editor->slots.count)
        return "stale handle: its pass has ended";
    return editor->slots.items[handle.slot - 1]->is_erased ? "stale handle: it was erased" : NULL;
}

bool hd_editor_exists(const HdEditor *editor, HdHandle handle)
{
    return !objection(editor, handle);
}

static void complain_of_kind(HdEditor *editor, HdKind kind, unsigned kinds)
{
    HdArena scratch = {0};
    HdText expected = {.arena = &scratch};
    if ((kinds & HD_KINDS_DATA) == HD_KINDS_DATA) {
        hd_text_printf(&expected, "value");
        kinds &= ~HD_KINDS_VALUE;
    }
    for (; kinds; kinds &= kinds - 1)
        hd_text_printf(&expected, "%s%s", expected.size ? " or " : "", hd_kind_name(kinds));
    hd_complain(editor, "expected %s, got %s", expected.bytes, hd_kind_name(kind));
    hd_arena_release(&scratch);
}

HdSlot *hd_open_slot(HdEditor *editor, HdHandle handle, unsigned kinds)
{
    const char *reason = objection(editor, handle);
    if (!hd_require(editor, !reason, "%s", reason))
        return NULL;
    HdSlot *slot = editor->slots.items[handle.slot - 1];
    if (slot->kind & kinds)
        return slot;
    complain_of_kind(editor, slot->kind, kinds);
    return NULL;
}

void *hd_open(HdEditor *editor, HdHandle handle, unsigned kinds)
{
    const HdSlot *slot = hd_open_slot(editor, handle, kinds);
    return slot ? slot->ref : NULL;
}

void **hd_open_all(HdEditor *editor, const HdHandle *handles, size_t count, unsigned kinds)
{
    editor->refs.count = 0;
    for (size_t i = 0; i < count; i++) {
        void *ref = hd_open(editor, handles[i], kinds);
        if (!ref)
            return NULL;
        hd_push(&editor->arena, &editor->refs, ref);
    }
    hd_push(&editor->arena, &editor->refs, NULL); /* so that there is an array, even of none */
    return editor->refs.items;
}

LLVMValueRef hd_open_phi(HdEditor *editor, HdHandle handle)
{
    LLVMValueRef phi = hd_open(editor, handle, HD_KIND_INSTRUCTION);
    return phi && hd_require(editor, LLVMIsAPHINode(phi), "expected a phi") ? phi : NULL;
}

LLVMValueRef hd_holder(LLVMValueRef value)
{
    switch (kind_of(value)) {
    case HD_KIND_INSTRUCTION:
        return LLVMGetBasicBlockParent(LLVMGetInstructionParent(value));
    case HD_KIND_BLOCK:
        return LLVMGetBasicBlockParent(LLVMValueAsBasicBlock(value));
    case HD_KIND_ARGUMENT:
        return LLVMGetParamParent(value);
    default:
        return NULL;
    }
}

bool hd_require_usable(HdEditor *editor, LLVMValueRef value, LLVMValueRef function)
{
    /* LLVM's back ends take an aggregate apart, in time that grows faster than its size. */
    enum { LARGEST_VALUE = 16 << 10 };
    LLVMValueRef holder = hd_holder(value);
    if (!hd_require(editor, !holder || holder == function, "the %s is of another function",
                    hd_kind_name(kind_of(value))))
        return false;
    LLVMTypeRef type = LLVMTypeOf(value);
    return LLVMValueIsBasicBlock(value) ||
           (hd_require_data(editor, type) &&
            hd_require(editor, LLVMABISizeOfType(editor->run->layout, type) <= LARGEST_VALUE,
                       "an operand may have at most %d bytes", LARGEST_VALUE));
}
