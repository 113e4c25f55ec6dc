/* What a pass can ask about one handle. */
#include <string.h>

#include "base/text.h"
#include "editor/editor.h"
#include "ir/location.h"
#include "passes/general/reflect_queries.h"

static HdBytes whole(const char *text)
{
    return (HdBytes){text, text ? strlen(text) : 0};
}

static HdBytes name_of(LLVMValueRef value)
{
    HdBytes name;
    name.data = LLVMGetValueName2(value, &name.size);
    return name.size ? name : whole("");
}

static const char *opcode_of(LLVMValueRef value)
{
    if (LLVMIsAInstruction(value))
        return hd_opcode_name(LLVMGetInstructionOpcode(value));
    return LLVMIsAConstantExpr(value) ? hd_opcode_name(LLVMGetConstOpcode(value)) : NULL;
}

static HdBytes print(HdEditor *editor, const HdSlot *slot)
{
    char *text = slot->kind == HD_KIND_MODULE ? LLVMPrintModuleToString(slot->ref)
                 : slot->kind == HD_KIND_TYPE ? LLVMPrintTypeToString(slot->ref)
                                              : LLVMPrintValueToString(slot->ref);
    editor->word.size = 0;
    hd_text_printf(&editor->word, "%s", text + strspn(text, " \n"));
    LLVMDisposeMessage(text);
    return (HdBytes){editor->word.bytes, editor->word.size};
}

HdBytes hd_editor_word(HdEditor *editor, HdHandle of, HdWord word)
{
    unsigned kinds = word == HD_WORD_KIND || word == HD_WORD_TEXT ? HD_KINDS_ALL
                     : word == HD_WORD_CLASS                      ? HD_KIND_TYPE
                                                                  : HD_KINDS_VALUE;
    const HdSlot *slot = hd_open_slot(editor, of, kinds);
    if (!slot)
        return (HdBytes){0};
    switch (word) {
    case HD_WORD_KIND:
        return whole(hd_kind_name(slot->kind));
    case HD_WORD_CLASS:
        return whole(hd_type_class(slot->ref));
    case HD_WORD_NAME:
        return name_of(slot->ref);
    case HD_WORD_OPCODE:
        return whole(opcode_of(slot->ref));
    case HD_WORD_PREDICATE:
        return whole(hd_predicate_name(slot->ref));
    case HD_WORD_STRING:
        return whole(hd_reflect_string(editor->run->layout, slot->ref));
    case HD_WORD_TEXT:
        return print(editor, slot);
    }
    hd_complain(editor, "unknown word");
    return (HdBytes){0};
}

/* NULL after a complaint. */
static LLVMValueRef open_aligned(HdEditor *editor, HdHandle handle)
{
    LLVMValueRef value = hd_open(editor, handle, HD_KIND_GLOBAL | HD_KIND_INSTRUCTION);
    return value && hd_require(editor,
                               LLVMIsAGlobalVariable(value) || LLVMIsAAllocaInst(value) ||
                                   LLVMIsALoadInst(value) || LLVMIsAStoreInst(value),
                               "expected a global, an alloca, a load or a store")
               ? value
               : NULL;
}

void hd_editor_set_alignment(HdEditor *editor, HdHandle of, uint64_t bytes)
{
    enum { LARGEST_ALIGNMENT = 1 << 16 };
    LLVMValueRef value = open_aligned(editor, of);
    if (!value ||
        !hd_require(editor, __builtin_popcountll(bytes) == 1 && bytes <= LARGEST_ALIGNMENT,
                    "an alignment must be a power of two, up to %d", LARGEST_ALIGNMENT))
        return;
    editor->changed |= LLVMGetAlignment(value) != bytes;
    LLVMSetAlignment(value, bytes);
}

uint64_t hd_editor_measure(HdEditor *editor, HdHandle of, HdMeasure measure)
{
    const HdSlot *slot =
        hd_open_slot(editor, of, measure == HD_MEASURE_ALIGNMENT ? HD_KINDS_ALL : HD_KIND_TYPE);
    if (!slot)
        return 0;
    if (slot->kind != HD_KIND_TYPE)
        return open_aligned(editor, of) ? LLVMGetAlignment(slot->ref) : 0;
    LLVMTypeRef type = slot->ref;
    if (measure == HD_MEASURE_LENGTH)
        return LLVMGetTypeKind(type) == LLVMStructTypeKind ? 0 : hd_ir_part_count(type);
    if (!hd_require_data(editor, type))
        return 0;
    LLVMTargetDataRef layout = editor->run->layout;
    return measure == HD_MEASURE_BITS   ? LLVMSizeOfTypeInBits(layout, hd_ir_scalar_type(type))
           : measure == HD_MEASURE_SIZE ? LLVMABISizeOfType(layout, type)
                                        : LLVMABIAlignmentOfType(layout, type);
}

/* A scalar constant, or the one that is in every lane; otherwise NULL. */
static LLVMValueRef open_scalar(HdEditor *editor, HdHandle handle)
{
    LLVMValueRef value = hd_open(editor, handle, HD_KINDS_VALUE);
    if (!LLVMIsAConstant(value))
        return NULL;
    unsigned lanes = hd_ir_lanes(LLVMTypeOf(value));
    LLVMValueRef first = lanes ? LLVMGetAggregateElement(value, 0) : value;
    for (unsigned i = 1; i < lanes; i++)
        if (LLVMGetAggregateElement(value, i) != first)
            return NULL;
    return first;
}

bool hd_editor_get_integer(HdEditor *editor, HdHandle value, int64_t *integer)
{
    LLVMValueRef scalar = LLVMIsAConstantInt(open_scalar(editor, value));
    if (!scalar || LLVMGetTypeKind(LLVMTypeOf(scalar)) != LLVMIntegerTypeKind)
        return false;
    unsigned bits = LLVMGetIntTypeWidth(LLVMTypeOf(scalar));
    if (bits <= 64)
        *integer = bits == 1 ? !LLVMIsNull(scalar) : LLVMConstIntGetSExtValue(scalar);
    return bits <= 64;
}

bool hd_editor_get_real(HdEditor *editor, HdHandle value, double *real)
{
    LLVMValueRef scalar = LLVMIsAConstantFP(open_scalar(editor, value));
    if (scalar)
        *real = LLVMConstRealGetDouble(scalar, &(LLVMBool){0});
    return scalar != NULL;
}

bool hd_editor_calls(HdEditor *editor, HdHandle value, const char *name)
{
    LLVMValueRef call = hd_open(editor, value, HD_KINDS_VALUE);
    if (!LLVMIsACallInst(call) && !LLVMIsAInvokeInst(call))
        return false;
    LLVMValueRef callee = LLVMIsAFunction(LLVMGetCalledValue(call));
    if (!callee)
        return false;
    if (!strcmp(name_of(callee).data, name))
        return true;
    /* The lookup would also take a name with other types in it. */
    return hd_ir_calls_intrinsic(call, name) && hd_starts_with(name_of(callee).data, name);
}

HdPlace hd_editor_place(HdEditor *editor, HdHandle of)
{
    const HdSlot *slot = hd_open_slot(editor, of, HD_KINDS_ALL);
    if (!slot || !(slot->kind & (HD_KIND_INSTRUCTION | HD_KIND_BLOCK | HD_KIND_FUNCTION)))
        return (HdPlace){0};
    LLVMValueRef value = slot->kind == HD_KIND_BLOCK
                             ? LLVMGetFirstInstruction(LLVMValueAsBasicBlock(slot->ref))
                             : slot->ref;
    HdLoc loc = value ? hd_ir_location(&editor->arena, value) : (HdLoc){0};
    return (HdPlace){loc.file, loc.line, loc.column};
}
