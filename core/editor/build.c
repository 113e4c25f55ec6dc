/* The builder's place, and the checks that all opcodes share. A terminator is only ever last in its
 * block, which edits of the control flow rely on. */
#include <llvm-c/DebugInfo.h>
#include <string.h>

#include "editor/editor.h"

static LLVMBasicBlockRef current_block(const HdEditor *editor)
{
    return editor->before ? LLVMGetInstructionParent(editor->before) : editor->block;
}

void hd_editor_position(HdEditor *editor, HdHandle place)
{
    LLVMValueRef value = hd_open(editor, place, HD_KIND_INSTRUCTION | HD_KIND_BLOCK);
    if (!value)
        return;
    /* A new block has no line of its own, so it keeps the last one. */
    LLVMBasicBlockRef old = current_block(editor);
    if (LLVMIsAInstruction(value))
        editor->location = LLVMInstructionGetDebugLoc(value);
    else if (!old || LLVMGetBasicBlockParent(old) != hd_holder(value))
        editor->location = NULL;
    editor->before = LLVMIsAInstruction(value);
    editor->block = editor->before ? NULL : LLVMValueAsBasicBlock(value);
}

static bool place_builder(HdEditor *editor, bool ends_block)
{
    LLVMBasicBlockRef block = current_block(editor);
    if (!hd_require(editor, block, "the builder has no position") ||
        !hd_require(editor, !ends_block || !editor->before,
                    "a terminator goes at the end of a block: erase the old one first") ||
        !hd_require(editor, editor->before || !LLVMGetBasicBlockTerminator(block),
                    "the block has ended: put the builder before its terminator"))
        return false;
    /* In a function with debug info, a call without a location is invalid. */
    LLVMMetadataRef scope = LLVMGetSubprogram(LLVMGetBasicBlockParent(block));
    if (scope && !editor->location)
        editor->location =
            LLVMDIBuilderCreateDebugLocation(editor->run->context, 0, 0, scope, NULL);
    LLVMPositionBuilder(editor->run->builder, block, editor->before);
    LLVMSetCurrentDebugLocation2(editor->run->builder, editor->location);
    return true;
}

static bool add_operand(HdBuilding *building, HdHandle handle, char letter)
{
    HdEditor *editor = building->editor;
    unsigned kinds = letter == 'b'                    ? HD_KIND_BLOCK
                     : letter == 't' || letter == 'r' ? HD_KIND_TYPE
                     : letter == '?'                  ? HD_KINDS_DATA | HD_KIND_TYPE
                                                      : HD_KINDS_DATA;
    const HdSlot *slot = hd_open_slot(editor, handle, kinds);
    if (!slot)
        return false;
    if (slot->kind == HD_KIND_TYPE) {
        building->types[building->type_count++] = slot->ref;
        return (letter == 'r' && LLVMGetTypeKind(slot->ref) == LLVMVoidTypeKind) ||
               hd_require_data(editor, slot->ref);
    }
    building->values[building->value_count++] = slot->ref;
    return hd_require_usable(editor, slot->ref, LLVMGetBasicBlockParent(current_block(editor)));
}

static bool add_operands(HdBuilding *building, const char *signature, const HdHandle *operands,
                         size_t count)
{
    size_t fixed = strcspn(signature, "*.");
    const char *group = signature + fixed + 1;
    size_t group_size = signature[fixed] == '*' ? strcspn(group, ".") : 0;
    bool fits = group_size ? count >= fixed && (count - fixed) % group_size == 0 : count == fixed;
    if (!hd_require(building->editor, fits, "expected %zu operands%s, got %zu", fixed,
                    group_size > 1 ? " and then pairs"
                    : group_size   ? " or more"
                                   : "",
                    count))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!add_operand(building, operands[i],
                         i < fixed ? signature[i] : group[(i - fixed) % group_size]))
            return false;
    return true;
}

HdHandle hd_editor_build(HdEditor *editor, const char *opcode, const char *detail,
                         const HdHandle *operands, size_t count)
{
    enum { MOST_OPERANDS = 1024 };
    const HdOpcode *row = hd_opcode_find(opcode);
    if (!hd_require(editor, !hd_is_interrupted(editor->input->diagnostics),
                    "the compile has stopped") ||
        !hd_require(editor, row && row->build, "'%.200s' cannot be built", opcode))
        return (HdHandle){0};
    bool needs_detail = row->signature[0] == 'd';
    LLVMValueRef values[MOST_OPERANDS];
    LLVMTypeRef types[MOST_OPERANDS];
    HdBuilding building = {editor, editor->run->builder, row->llvm, detail, values, types, 0, 0};
    if (!hd_require(editor, needs_detail == (detail != NULL), "%s %s detail", opcode,
                    needs_detail ? "needs a" : "takes no") ||
        !hd_require(editor, count <= MOST_OPERANDS, "more than %d operands", MOST_OPERANDS) ||
        !place_builder(editor, strchr(row->signature, '.')) ||
        !add_operands(&building, row->signature + needs_detail, operands, count))
        return (HdHandle){0};
    LLVMValueRef result = row->build(&building);
    if (LLVMIsAConstant(result))
        return hd_constant_handle(editor, result);
    editor->changed |= result != NULL;
    return hd_value_handle(editor, result);
}
