/* The ways from one handle to others. */
#include "editor/editor.h"

static LLVMValueRef as_call(LLVMValueRef value)
{
    return LLVMIsACallInst(value) || LLVMIsAInvokeInst(value) ? value : NULL;
}

static LLVMTypeRef value_type(LLVMValueRef value)
{
    if (LLVMIsAGlobalValue(value))
        return LLVMGlobalGetValueType(value);
    if (LLVMIsAAllocaInst(value))
        return LLVMGetAllocatedType(value);
    if (LLVMIsAGetElementPtrInst(value) ||
        (LLVMIsAConstantExpr(value) && LLVMGetConstOpcode(value) == LLVMGetElementPtr))
        return LLVMGetGEPSourceElementType(value);
    return as_call(value) ? LLVMGetCalledFunctionType(value) : NULL;
}

static HdHandle follow_type(HdEditor *editor, LLVMTypeRef type, HdRelation relation)
{
    LLVMTypeKind kind = LLVMGetTypeKind(type);
    if (relation == HD_RELATION_ELEMENT)
        return hd_type_handle(editor, kind == LLVMVectorTypeKind || kind == LLVMArrayTypeKind
                                          ? LLVMGetElementType(type)
                                          : NULL);
    if (relation == HD_RELATION_RESULT)
        return hd_type_handle(editor,
                              kind == LLVMFunctionTypeKind ? LLVMGetReturnType(type) : NULL);
    if (!hd_require_data(editor, type))
        return (HdHandle){0};
    return hd_value_handle(editor, relation == HD_RELATION_ZERO     ? LLVMConstNull(type)
                                   : relation == HD_RELATION_POISON ? LLVMGetPoison(type)
                                                                    : LLVMGetUndef(type));
}

HdHandle hd_editor_follow(HdEditor *editor, HdHandle from, HdRelation relation)
{
    static const unsigned kinds[] = {
        [HD_RELATION_TYPE] = HD_KINDS_VALUE,
        [HD_RELATION_BLOCK] = HD_KIND_INSTRUCTION,
        [HD_RELATION_FUNCTION] = HD_KIND_INSTRUCTION | HD_KIND_BLOCK | HD_KIND_ARGUMENT,
        [HD_RELATION_NEXT] = HD_KIND_INSTRUCTION,
        [HD_RELATION_PREVIOUS] = HD_KIND_INSTRUCTION,
        [HD_RELATION_TERMINATOR] = HD_KIND_BLOCK,
        [HD_RELATION_CALLEE] = HD_KINDS_VALUE,
        [HD_RELATION_INITIALIZER] = HD_KIND_GLOBAL,
        [HD_RELATION_VALUE_TYPE] = HD_KINDS_VALUE,
        [HD_RELATION_ELEMENT] = HD_KIND_TYPE,
        [HD_RELATION_RESULT] = HD_KIND_TYPE,
        [HD_RELATION_ZERO] = HD_KIND_TYPE,
        [HD_RELATION_POISON] = HD_KIND_TYPE,
        [HD_RELATION_UNDEF] = HD_KIND_TYPE,
    };
    void *ref = hd_require(editor, relation < HD_COUNT(kinds), "unknown relation")
                    ? hd_open(editor, from, kinds[relation])
                    : NULL;
    if (!ref)
        return (HdHandle){0};
    switch (relation) {
    case HD_RELATION_TYPE:
        return hd_type_handle(editor, LLVMTypeOf(ref));
    case HD_RELATION_BLOCK:
        return hd_block_handle(editor, LLVMGetInstructionParent(ref));
    case HD_RELATION_FUNCTION:
        return hd_value_handle(editor, hd_holder(ref));
    case HD_RELATION_NEXT:
        return hd_value_handle(editor, LLVMGetNextInstruction(ref));
    case HD_RELATION_PREVIOUS:
        return hd_value_handle(editor, LLVMGetPreviousInstruction(ref));
    case HD_RELATION_TERMINATOR:
        return hd_value_handle(editor, LLVMGetBasicBlockTerminator(LLVMValueAsBasicBlock(ref)));
    case HD_RELATION_CALLEE:
        return hd_value_handle(editor, as_call(ref) ? LLVMGetCalledValue(ref) : NULL);
    case HD_RELATION_INITIALIZER:
        return hd_value_handle(editor, LLVMGetInitializer(ref));
    case HD_RELATION_VALUE_TYPE:
        return hd_type_handle(editor, value_type(ref));
    default:
        return follow_type(editor, ref, relation);
    }
}

HdHandle hd_editor_operand(HdEditor *editor, HdHandle user, size_t index)
{
    LLVMValueRef value = hd_open(editor, user, HD_KIND_INSTRUCTION | HD_KIND_CONSTANT);
    if (!value || !hd_require(editor, index < (size_t)LLVMGetNumOperands(value),
                              "no such operand: there are %d", LLVMGetNumOperands(value)))
        return (HdHandle){0};
    return hd_value_handle(editor, LLVMGetOperand(value, index));
}

HdHandle hd_editor_find(HdEditor *editor, const char *name)
{
    LLVMValueRef function = LLVMGetNamedFunction(editor->input->module, name);
    return hd_value_handle(editor,
                           function ? function : LLVMGetNamedGlobal(editor->input->module, name));
}

/* ---- Listings ---- */

static void add(HdEditor *editor, LLVMValueRef value)
{
    if (!hd_is_erased(editor, value))
        hd_push(&editor->arena, &editor->listing, hd_value_handle(editor, value));
}

static void add_block(HdEditor *editor, LLVMBasicBlockRef block)
{
    add(editor, LLVMBasicBlockAsValue(block));
}

static bool add_users(HdEditor *editor, LLVMValueRef value)
{
    bool are_direct = true;
    HD_EACH_USE (use, value) {
        LLVMValueRef user = LLVMGetUser(use);
        HdSlot *slot = hd_slot_of(editor, user);
        if (slot->listed_at == editor->listings)
            continue;
        slot->listed_at = editor->listings;
        size_t count = editor->listing.count;
        if (slot->kind == HD_KIND_CONSTANT && !LLVMIsAGlobalValue(user)) {
            add_users(editor, user);
            are_direct &= editor->listing.count == count;
        } else {
            add(editor, user);
        }
    }
    return are_direct;
}

bool hd_list_users(HdEditor *editor, LLVMValueRef value)
{
    editor->listing.count = 0;
    editor->listings++;
    return add_users(editor, value);
}

static void list_instructions(HdEditor *editor, LLVMValueRef holder)
{
    if (LLVMIsAFunction(holder)) {
        HD_EACH_BLOCK (block, holder)
            list_instructions(editor, LLVMBasicBlockAsValue(block));
    } else {
        HD_EACH_INSTRUCTION (instruction, LLVMValueAsBasicBlock(holder))
            add(editor, instruction);
    }
}

static void list_arguments(HdEditor *editor, LLVMValueRef value)
{
    if (LLVMIsAFunction(value)) {
        for (unsigned i = 0; i < LLVMCountParams(value); i++)
            add(editor, LLVMGetParam(value, i));
    } else if (hd_require(editor, as_call(value), "expected a call")) {
        for (unsigned i = 0; i < LLVMGetNumArgOperands(value); i++)
            add(editor, LLVMGetOperand(value, i));
    }
}

static void list_elements(HdEditor *editor, LLVMValueRef value)
{
    enum { MOST_ELEMENTS = 1 << 20 };
    if (LLVMIsAShuffleVectorInst(value)) {
        LLVMTypeRef i32 = LLVMInt32TypeInContext(editor->run->context);
        for (unsigned i = 0; i < LLVMGetNumMaskElements(value); i++) {
            int lane = LLVMGetMaskValue(value, i);
            add(editor, lane < 0 ? LLVMGetPoison(i32) : hd_ir_int(i32, lane));
        }
        return;
    }
    uint64_t count = hd_ir_part_count(LLVMTypeOf(value));
    if (hd_require(editor, count && LLVMIsConstant(value) && LLVMGetAggregateElement(value, 0),
                   "expected a shuffle, or a constant that has elements") &&
        hd_require(editor, count <= MOST_ELEMENTS, "it has more than %d elements", MOST_ELEMENTS))
        for (unsigned i = 0; i < count; i++)
            add(editor, LLVMGetAggregateElement(value, i));
}

static void list_members(HdEditor *editor, LLVMTypeRef type)
{
    bool is_struct = LLVMGetTypeKind(type) == LLVMStructTypeKind;
    if (!hd_require_sort(editor, is_struct || LLVMGetTypeKind(type) == LLVMFunctionTypeKind, type,
                         "a struct or function type"))
        return;
    unsigned count = LLVMGetNumContainedTypes(type);
    LLVMTypeRef *types = hd_new_array(&editor->arena, LLVMTypeRef, count);
    LLVMGetSubtypes(type, types);
    for (unsigned i = is_struct ? 0 : 1; i < count; i++) /* a function's first is its result */
        hd_push(&editor->arena, &editor->listing, hd_type_handle(editor, types[i]));
}

static void list(HdEditor *editor, void *ref, HdListing listing)
{
    switch (listing) {
    case HD_LIST_FUNCTIONS:
        HD_EACH_FUNCTION (function, ref)
            add(editor, function);
        break;
    case HD_LIST_GLOBALS:
        for (LLVMValueRef each = LLVMGetFirstGlobal(ref); each; each = LLVMGetNextGlobal(each))
            add(editor, each);
        break;
    case HD_LIST_BLOCKS:
        HD_EACH_BLOCK (block, ref)
            add_block(editor, block);
        break;
    case HD_LIST_INSTRUCTIONS:
        list_instructions(editor, ref);
        break;
    case HD_LIST_ARGUMENTS:
        list_arguments(editor, ref);
        break;
    case HD_LIST_OPERANDS:
        for (int i = 0; i < LLVMGetNumOperands(ref); i++)
            hd_push(&editor->arena, &editor->listing,
                    hd_value_handle(editor, LLVMGetOperand(ref, i)));
        break;
    case HD_LIST_USERS:
        hd_list_users(editor, ref);
        break;
    case HD_LIST_SUCCESSORS: {
        LLVMValueRef last = LLVMGetBasicBlockTerminator(LLVMValueAsBasicBlock(ref));
        for (unsigned i = 0; last && i < LLVMGetNumSuccessors(last); i++)
            add_block(editor, LLVMGetSuccessor(last, i));
        break;
    }
    case HD_LIST_PREDECESSORS:
        HD_EACH_USE (use, ref)
            if (LLVMIsAInstruction(LLVMGetUser(use)))
                add_block(editor, LLVMGetInstructionParent(LLVMGetUser(use)));
        break;
    case HD_LIST_INCOMING:
        if (hd_require(editor, LLVMIsAPHINode(ref), "expected a phi"))
            for (unsigned i = 0; i < LLVMCountIncoming(ref); i++)
                hd_push(&editor->arena, &editor->listing,
                        hd_block_handle(editor, LLVMGetIncomingBlock(ref, i)));
        break;
    case HD_LIST_CASES:
        if (hd_require(editor, LLVMIsASwitchInst(ref), "expected a switch"))
            for (unsigned i = 1; i < LLVMGetNumSuccessors(ref); i++)
                add(editor, LLVMGetSwitchCaseValue(ref, i));
        break;
    case HD_LIST_ELEMENTS:
        list_elements(editor, ref);
        break;
    case HD_LIST_MEMBERS:
        list_members(editor, ref);
        break;
    }
}

const HdHandle *hd_editor_list(HdEditor *editor, HdHandle of, HdListing listing, size_t *count)
{
    static const unsigned kinds[] = {
        [HD_LIST_FUNCTIONS] = HD_KIND_MODULE,
        [HD_LIST_GLOBALS] = HD_KIND_MODULE,
        [HD_LIST_BLOCKS] = HD_KIND_FUNCTION,
        [HD_LIST_INSTRUCTIONS] = HD_KIND_FUNCTION | HD_KIND_BLOCK,
        [HD_LIST_ARGUMENTS] = HD_KIND_FUNCTION | HD_KIND_INSTRUCTION,
        [HD_LIST_OPERANDS] = HD_KIND_INSTRUCTION | HD_KIND_CONSTANT,
        /* A constant's users may be in any module of the context. */
        [HD_LIST_USERS] = HD_KINDS_SYMBOL | HD_KIND_BLOCK | HD_KIND_INSTRUCTION | HD_KIND_ARGUMENT,
        [HD_LIST_SUCCESSORS] = HD_KIND_BLOCK,
        [HD_LIST_PREDECESSORS] = HD_KIND_BLOCK,
        [HD_LIST_INCOMING] = HD_KIND_INSTRUCTION,
        [HD_LIST_CASES] = HD_KIND_INSTRUCTION,
        [HD_LIST_ELEMENTS] = HD_KIND_INSTRUCTION | HD_KIND_CONSTANT,
        [HD_LIST_MEMBERS] = HD_KIND_TYPE,
    };
    editor->listing.count = 0;
    void *ref = hd_require(editor, listing < HD_COUNT(kinds), "unknown listing")
                    ? hd_open(editor, of, kinds[listing])
                    : NULL;
    if (ref)
        list(editor, ref, listing);
    *count = editor->listing.count;
    return editor->listing.items;
}
