/* Changes, replaces and erases what is already in the module. */
#include <llvm-c/DebugInfo.h>
#include <string.h>

#include "base/text.h"
#include "editor/editor.h"
#include "ir/edit.h"
#include "ir/gep.h"
#include "ir/globals.h"

enum { NAMED_KINDS = HD_KINDS_SYMBOL | HD_KIND_BLOCK | HD_KIND_INSTRUCTION | HD_KIND_ARGUMENT };

static bool require_ours(HdEditor *editor, const HdSlot *slot)
{
    return hd_require(editor, !hd_starts_with(hd_ir_name(slot->ref), "llvm."),
                      "names that start with 'llvm.' are LLVM's");
}

void hd_editor_set_name(HdEditor *editor, HdHandle of, const char *name)
{
    const HdSlot *slot = hd_open_slot(editor, of, NAMED_KINDS);
    if (!slot || !strcmp(hd_editor_word(editor, of, HD_WORD_NAME).data, name) ||
        !hd_require(editor, LLVMGetTypeKind(LLVMTypeOf(slot->ref)) != LLVMVoidTypeKind,
                    "an instruction with no result has no name") ||
        ((slot->kind & HD_KINDS_SYMBOL) &&
         !(require_ours(editor, slot) && hd_require_free_name(editor, name))))
        return;
    LLVMSetValueName2(slot->ref, name, strlen(name));
    editor->changed = true;
}

static bool require_fit(HdEditor *editor, LLVMValueRef user, LLVMValueRef old, LLVMValueRef value)
{
    return hd_require_type(editor, LLVMTypeOf(value), LLVMTypeOf(old)) &&
           hd_require_usable(editor, value, hd_holder(user));
}

static bool picks_field(const HdEditor *editor, LLVMValueRef user, size_t index)
{
    if (LLVMIsAGetElementPtrInst(user))
        for (HdGepStep step = {.gep = user}; hd_ir_next_gep_step(editor->run->layout, &step);)
            if (step.operand == index)
                return !step.index;
    return false;
}

void hd_editor_set_operand(HdEditor *editor, HdHandle instruction, size_t index, HdHandle value)
{
    LLVMValueRef user = hd_open(editor, instruction, HD_KIND_INSTRUCTION);
    LLVMValueRef fresh = hd_open(editor, value, HD_KINDS_DATA | HD_KIND_BLOCK);
    if (!user || !fresh || !hd_editor_operand(editor, instruction, index).slot ||
        !hd_require(editor, !picks_field(editor, user, index), "a struct's index is fixed") ||
        !require_fit(editor, user, LLVMGetOperand(user, index), fresh))
        return;
    editor->changed |= LLVMGetOperand(user, index) != fresh;
    LLVMSetOperand(user, index, fresh);
}

static void mark_erased(HdEditor *editor, LLVMValueRef value)
{
    hd_slot_of(editor, value)->is_erased = true;
    hd_push(&editor->arena, &editor->erased, value);
    editor->changed = true;
}

/* Other instructions must have stopped using it. */
static void erase_instruction(HdEditor *editor, LLVMValueRef instruction)
{
    if (editor->before == instruction) {
        editor->block = LLVMGetInstructionParent(instruction);
        editor->before = LLVMGetNextInstruction(instruction);
    }
    for (int i = 0; i < LLVMGetNumOperands(instruction); i++)
        LLVMSetOperand(instruction, i, NULL);
    LLVMInstructionRemoveFromParent(instruction);
    mark_erased(editor, instruction);
}

/* ---- Phis and blocks ---- */

void hd_editor_add_incoming(HdEditor *editor, HdHandle phi, HdHandle value, HdHandle block)
{
    LLVMValueRef user = hd_open_phi(editor, phi);
    LLVMValueRef entry = hd_open(editor, value, HD_KINDS_DATA);
    LLVMValueRef from = hd_open(editor, block, HD_KIND_BLOCK);
    if (!user || !entry || !from || !require_fit(editor, user, user, entry) ||
        !hd_require_usable(editor, from, hd_holder(user)))
        return;
    hd_ir_add_incoming(user, entry, LLVMValueAsBasicBlock(from));
    editor->changed = true;
}

/* LLVM-C cannot remove an entry, so a new phi takes over the old one's handle. */
static void remove_entry(HdEditor *editor, LLVMValueRef phi, LLVMBasicBlockRef from)
{
    LLVMBuilderRef builder = editor->run->builder;
    LLVMPositionBuilderBeforeInstrAndDbgRecords(builder, phi);
    LLVMSetCurrentDebugLocation2(builder, LLVMInstructionGetDebugLoc(phi));
    LLVMValueRef fresh = LLVMBuildPhi(builder, LLVMTypeOf(phi), "");
    for (unsigned i = 0; i < LLVMCountIncoming(phi); i++) {
        if (LLVMGetIncomingBlock(phi, i) == from)
            from = NULL;
        else
            hd_ir_add_incoming(fresh, LLVMGetIncomingValue(phi, i), LLVMGetIncomingBlock(phi, i));
    }
    LLVMReplaceAllUsesWith(phi, fresh);
    if (editor->before == phi)
        editor->before = fresh;
    HdSlot *slot = hd_slot_of(editor, phi);
    slot->ref = fresh;
    hd_map_put(&editor->arena, &editor->slot_by_ref, fresh, slot);
    hd_map_put(&editor->arena, &editor->slot_by_ref, phi, NULL);
    erase_instruction(editor, phi);
    size_t size;
    const char *name = LLVMGetValueName2(phi, &size);
    LLVMSetValueName2(fresh, name, size);
}

void hd_editor_remove_incoming(HdEditor *editor, HdHandle phi, HdHandle block)
{
    LLVMValueRef user = hd_open_phi(editor, phi);
    LLVMValueRef from = hd_open(editor, block, HD_KIND_BLOCK);
    if (user && from &&
        hd_require(editor, hd_ir_incoming(user, LLVMValueAsBasicBlock(from)),
                   "the phi has no entry for that block"))
        remove_entry(editor, user, LLVMValueAsBasicBlock(from));
}

static bool require_no_address(HdEditor *editor, LLVMBasicBlockRef block)
{
    HD_EACH_USE (use, LLVMBasicBlockAsValue(block))
        if (!hd_require(editor, LLVMIsAInstruction(LLVMGetUser(use)),
                        "the block's address is taken"))
            return false;
    return true;
}

HdHandle hd_editor_split(HdEditor *editor, HdHandle instruction)
{
    LLVMValueRef at = hd_open(editor, instruction, HD_KIND_INSTRUCTION);
    if (!at || !hd_require(editor, !LLVMIsAPHINode(at), "a block cannot be split at a phi") ||
        !hd_require(editor, LLVMGetBasicBlockTerminator(LLVMGetInstructionParent(at)),
                    "the block has no terminator") ||
        !require_no_address(editor, LLVMGetInstructionParent(at)))
        return (HdHandle){0};
    editor->changed = true;
    return hd_block_handle(editor, hd_ir_split_before(editor->run->builder, at));
}

/* ---- Replacing ---- */

static LLVMValueRef listed(const HdEditor *editor, size_t index)
{
    return editor->slots.items[editor->listing.items[index].slot - 1]->ref;
}

/* LLVM's own call would also free and remake the constants that use a global. */
void hd_editor_replace_uses(HdEditor *editor, HdHandle old, HdHandle value)
{
    LLVMValueRef from = hd_open(editor, old, NAMED_KINDS);
    LLVMValueRef to = hd_open(editor, value, HD_KINDS_DATA | HD_KIND_BLOCK);
    if (!from || !to || !hd_require_type(editor, LLVMTypeOf(to), LLVMTypeOf(from)) || from == to)
        return;
    bool are_direct = hd_list_users(editor, from);
    HD_EACH (i, editor->listing)
        if (!hd_require(editor, are_direct && LLVMIsAInstruction(listed(editor, i)),
                        "it is used by a constant or a global, which cannot be changed") ||
            !require_fit(editor, listed(editor, i), from, to))
            return;
    HD_EACH (i, editor->listing) {
        LLVMValueRef user = listed(editor, i);
        for (int operand = 0; user != to && operand < LLVMGetNumOperands(user); operand++)
            if (LLVMGetOperand(user, operand) == from) {
                LLVMSetOperand(user, operand, to);
                editor->changed = true;
            }
    }
}

void hd_editor_replace(HdEditor *editor, HdHandle instruction, HdHandle value)
{
    LLVMValueRef old = hd_open(editor, instruction, HD_KIND_INSTRUCTION);
    LLVMValueRef fresh = hd_open(editor, value, HD_KINDS_DATA);
    if (!old || !fresh || old == fresh ||
        !hd_require_type(editor, LLVMTypeOf(fresh), LLVMTypeOf(old)))
        return;
    if (LLVMGetTypeKind(LLVMTypeOf(old)) != LLVMVoidTypeKind) {
        if (!require_fit(editor, old, old, fresh))
            return;
        LLVMReplaceAllUsesWith(old, fresh);
    }
    erase_instruction(editor, old);
}

/* ---- Erasing ---- */

static void erase_block(HdEditor *editor, LLVMBasicBlockRef block)
{
    for (LLVMValueRef last; (last = LLVMGetLastInstruction(block));) {
        if (LLVMGetFirstUse(last))
            LLVMReplaceAllUsesWith(last, LLVMGetPoison(LLVMTypeOf(last)));
        erase_instruction(editor, last);
    }
    if (!editor->before && editor->block == block)
        editor->block = NULL;
    mark_erased(editor, LLVMBasicBlockAsValue(block));
}

static void leave_successors(HdEditor *editor, LLVMBasicBlockRef block)
{
    LLVMValueRef last = LLVMGetBasicBlockTerminator(block);
    for (unsigned i = 0; last && i < LLVMGetNumSuccessors(last); i++)
        for (LLVMValueRef next = LLVMGetFirstInstruction(LLVMGetSuccessor(last, i));
             LLVMIsAPHINode(next);) {
            LLVMValueRef phi = next;
            next = LLVMGetNextInstruction(phi);
            if (hd_ir_incoming(phi, block))
                remove_entry(editor, phi, block);
        }
}

static void erase_function(HdEditor *editor, LLVMValueRef function)
{
    HD_EACH_BLOCK (block, function)
        if (!hd_is_erased(editor, LLVMBasicBlockAsValue(block)))
            erase_block(editor, block);
    for (unsigned i = 0; i < LLVMCountParams(function); i++)
        hd_slot_of(editor, LLVMGetParam(function, i))->is_erased = true;
}

static bool is_within(LLVMValueRef user, LLVMValueRef holder)
{
    return user == holder || (LLVMIsAInstruction(user) &&
                              (LLVMBasicBlockAsValue(LLVMGetInstructionParent(user)) == holder ||
                               hd_holder(user) == holder));
}

static bool require_erasable(HdEditor *editor, const HdSlot *slot)
{
    LLVMValueRef value = slot->ref;
    hd_list_users(editor, value);
    HD_EACH (i, editor->listing)
        if (!hd_require(editor, is_within(listed(editor, i), value),
                        "the %s is still used: replace its uses first", hd_kind_name(slot->kind)))
            return false;
    if (slot->kind != HD_KIND_BLOCK)
        return true;
    LLVMBasicBlockRef block = LLVMValueAsBasicBlock(value);
    return hd_require(editor, LLVMGetPreviousBasicBlock(block), "the entry block must stay") &&
           require_no_address(editor, block);
}

void hd_editor_erase(HdEditor *editor, HdHandle handle)
{
    const HdSlot *slot = hd_open_slot(editor, handle, NAMED_KINDS & ~HD_KIND_ARGUMENT);
    if (!slot || !require_erasable(editor, slot))
        return;
    LLVMValueRef value = slot->ref;
    if (slot->kind == HD_KIND_INSTRUCTION) {
        erase_instruction(editor, value);
    } else if (slot->kind == HD_KIND_BLOCK) {
        leave_successors(editor, LLVMValueAsBasicBlock(value));
        erase_block(editor, LLVMValueAsBasicBlock(value));
    } else {
        if (slot->kind == HD_KIND_FUNCTION)
            erase_function(editor, value);
        LLVMSetValueName2(value, "", 0);
        mark_erased(editor, value);
    }
}

/* A phi's blocks are not uses, so erasing a block cannot see them. */
static bool names_erased_block(const HdEditor *editor, LLVMBasicBlockRef block)
{
    HD_EACH_INSTRUCTION (phi, block)
        for (unsigned i = 0; LLVMIsAPHINode(phi) && i < LLVMCountIncoming(phi); i++)
            if (hd_is_erased(editor, LLVMBasicBlockAsValue(LLVMGetIncomingBlock(phi, i))))
                return true;
    return false;
}

/* LLVM leaks the debug records at the end of a block that has no terminator. */
static const char *end_open_blocks(HdEditor *editor)
{
    const char *fault = NULL;
    LLVMBuilderRef builder =
        LLVMCreateBuilderInContext(LLVMGetModuleContext(editor->input->module));
    HD_EACH_FUNCTION (function, editor->input->module) {
        HD_EACH_BLOCK (block, function) {
            bool is_open = !LLVMGetBasicBlockTerminator(block);
            if (is_open) {
                LLVMPositionBuilderAtEnd(builder, block);
                LLVMBuildUnreachable(builder);
            }
            if (fault || hd_is_erased(editor, LLVMBasicBlockAsValue(block)) ||
                !(is_open || names_erased_block(editor, block)))
                continue;
            fault = hd_format(&editor->arena, "%s in function '%.200s'",
                              is_open ? "a block has no terminator"
                                      : "a phi has an entry for an erased block",
                              LLVMGetValueName2(function, &(size_t){0}));
        }
    }
    LLVMDisposeBuilder(builder);
    return fault;
}

const char *hd_free_erased(HdEditor *editor)
{
    const char *fault = editor->erased.count ? end_open_blocks(editor) : NULL;
    HD_EACH (i, editor->erased) {
        LLVMValueRef value = editor->erased.items[i];
        if (LLVMIsAInstruction(value)) {
            LLVMDeleteInstruction(value);
        } else if (LLVMValueIsBasicBlock(value)) {
            if (!fault)
                LLVMDeleteBasicBlock(LLVMValueAsBasicBlock(value));
        } else {
            /* The pass may have kept a constant that holds it, and used that since. */
            LLVMReplaceAllUsesWith(value, LLVMGetPoison(LLVMTypeOf(value)));
            (LLVMIsAFunction(value) ? LLVMDeleteFunction : LLVMDeleteGlobal)(value);
        }
    }
    return fault;
}
