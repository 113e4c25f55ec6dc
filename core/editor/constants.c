/* Makes types, constants, declarations and globals. Types and constants share their parts, so a few
 * calls could make one that LLVM would walk for ever: all are bounded as trees. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "editor/editor.h"
#include "ir/globals.h"

enum { DEEPEST = 64, MOST_NODES = 1 << 20, MOST_SCALARS = 1 << 28, WIDEST_INTEGER = 128 };

const char *hd_type_class(LLVMTypeRef type)
{
    switch (LLVMGetTypeKind(type)) {
    case LLVMVoidTypeKind:
        return "void";
    case LLVMIntegerTypeKind:
        return "integer";
    case LLVMPointerTypeKind:
        return "pointer";
    case LLVMVectorTypeKind:
        return "vector";
    case LLVMArrayTypeKind:
        return "array";
    case LLVMStructTypeKind:
        return "struct";
    case LLVMFunctionTypeKind:
        return "function";
    default:
        return hd_holds_reals(type) ? "float" : "other";
    }
}

bool hd_holds_integers(LLVMTypeRef type)
{
    return LLVMGetTypeKind(hd_ir_scalar_type(type)) == LLVMIntegerTypeKind;
}

bool hd_holds_reals(LLVMTypeRef type)
{
    LLVMTypeKind kind = LLVMGetTypeKind(hd_ir_scalar_type(type));
    return (kind >= LLVMHalfTypeKind && kind <= LLVMFP128TypeKind) || kind == LLVMBFloatTypeKind;
}

bool hd_holds_pointers(LLVMTypeRef type)
{
    return LLVMGetTypeKind(hd_ir_scalar_type(type)) == LLVMPointerTypeKind;
}

static bool is_scalar(LLVMTypeRef type)
{
    return !hd_ir_lanes(type) &&
           (hd_holds_integers(type) || hd_holds_reals(type) || hd_holds_pointers(type));
}

/* More than MOST_SCALARS for a type that has no fixed size, or is too deep or too bushy. */
static uint64_t count_scalars(LLVMTypeRef type, unsigned depth, size_t *nodes)
{
    const uint64_t too_many = MOST_SCALARS + 1;
    if (depth > DEEPEST || ++*nodes > MOST_NODES)
        return too_many;
    LLVMTypeKind kind = LLVMGetTypeKind(type);
    if (kind == LLVMArrayTypeKind || kind == LLVMVectorTypeKind) {
        uint64_t length = HD_MAX(hd_ir_part_count(type), 1);
        uint64_t each = count_scalars(LLVMGetElementType(type), depth + 1, nodes);
        return HD_MIN(HD_MIN(length, too_many) * each, too_many);
    }
    if (kind != LLVMStructTypeKind)
        return is_scalar(type) ? 1 : too_many;
    uint64_t count = LLVMIsOpaqueStruct(type) ? too_many : 1;
    for (unsigned i = 0; i < hd_ir_part_count(type) && count <= MOST_SCALARS; i++)
        count += count_scalars(hd_ir_part_type(type, i), depth + 1, nodes);
    return count;
}

bool hd_require_data(HdEditor *editor, LLVMTypeRef type)
{
    if (count_scalars(type, 0, &(size_t){0}) <= MOST_SCALARS)
        return true;
    if (!hd_ir_part_count(type))
        return hd_require_sort(editor, false, type, "a type of data");
    hd_complain(editor, "the type is too large, is nested too deeply or has no fixed size");
    return false;
}

static HdHandle data_type_handle(HdEditor *editor, LLVMTypeRef type)
{
    return hd_type_handle(editor, hd_require_data(editor, type) ? type : NULL);
}

HdHandle hd_editor_type(HdEditor *editor, const char *name)
{
    static const struct {
        const char *name;
        LLVMTypeRef (*get)(LLVMContextRef context);
    } named[] = {
        {"void", LLVMVoidTypeInContext},
        {"half", LLVMHalfTypeInContext},
        {"float", LLVMFloatTypeInContext},
        {"double", LLVMDoubleTypeInContext},
    };
    LLVMContextRef context = editor->run->context;
    for (size_t i = 0; i < HD_COUNT(named); i++)
        if (!strcmp(name, named[i].name))
            return hd_type_handle(editor, named[i].get(context));
    if (!strcmp(name, "ptr"))
        return hd_type_handle(editor, LLVMPointerTypeInContext(context, 0));
    char *end = NULL;
    unsigned long bits = name[0] == 'i' ? strtoul(name + 1, &end, 10) : 0;
    if (hd_require(editor, bits >= 1 && bits <= WIDEST_INTEGER && !*end,
                   "unknown type '%.200s'; expected void, ptr, half, float, double or i1 to i%d",
                   name, WIDEST_INTEGER))
        return hd_type_handle(editor, LLVMIntTypeInContext(context, bits));
    return (HdHandle){0};
}

HdHandle hd_editor_vector_type(HdEditor *editor, HdHandle element, uint64_t lanes)
{
    LLVMTypeRef type = hd_open(editor, element, HD_KIND_TYPE);
    if (type && hd_require_sort(editor, is_scalar(type), type, "a scalar type") &&
        hd_require(editor, lanes >= 1 && lanes <= HD_MAX_LANES, "a vector has from 1 to %d lanes",
                   HD_MAX_LANES))
        return hd_type_handle(editor, LLVMVectorType(type, lanes));
    return (HdHandle){0};
}

HdHandle hd_editor_array_type(HdEditor *editor, HdHandle element, uint64_t length)
{
    LLVMTypeRef type = hd_open(editor, element, HD_KIND_TYPE);
    if (type && hd_require_data(editor, type))
        return data_type_handle(editor, LLVMArrayType2(type, length));
    return (HdHandle){0};
}

/* NULL after a complaint. */
static LLVMTypeRef open_struct(HdEditor *editor, const HdHandle *members, size_t count)
{
    LLVMTypeRef *types = (LLVMTypeRef *)hd_open_all(editor, members, count, HD_KIND_TYPE);
    if (!types)
        return NULL;
    size_t nodes = 0;
    for (size_t i = 0; i < count; i++)
        if (count_scalars(types[i], 1, &nodes) > MOST_SCALARS) {
            if (hd_require_data(editor, types[i]))
                hd_complain(editor, "the type is too large, or is nested too deeply");
            return NULL;
        }
    return LLVMStructTypeInContext(editor->run->context, types, count, false);
}

HdHandle hd_editor_struct_type(HdEditor *editor, const HdHandle *members, size_t count)
{
    LLVMTypeRef type = open_struct(editor, members, count);
    return type ? data_type_handle(editor, type) : (HdHandle){0};
}

HdHandle hd_editor_function_type(HdEditor *editor, HdHandle result, const HdHandle *parameters,
                                 size_t count, bool is_variadic)
{
    LLVMTypeRef type = hd_open(editor, result, HD_KIND_TYPE);
    if (!type || (LLVMGetTypeKind(type) != LLVMVoidTypeKind && !hd_require_data(editor, type)) ||
        !open_struct(editor, parameters, count))
        return (HdHandle){0};
    return hd_type_handle(
        editor, LLVMFunctionType(type, (LLVMTypeRef *)editor->refs.items, count, is_variadic));
}

/* ---- Constants ---- */

static bool is_modest(LLVMValueRef constant, unsigned depth, size_t *nodes)
{
    if (depth > DEEPEST || ++*nodes > MOST_NODES)
        return false;
    if (LLVMIsAConstantExpr(constant) || hd_ir_part_count(LLVMTypeOf(constant)))
        for (int i = 0; i < LLVMGetNumOperands(constant); i++)
            if (!is_modest(LLVMGetOperand(constant, i), depth + 1, nodes))
                return false;
    return true;
}

HdHandle hd_constant_handle(HdEditor *editor, LLVMValueRef constant)
{
    if (hd_require(editor, is_modest(constant, 0, &(size_t){0}),
                   "the constant is too large, or is nested too deeply"))
        return hd_value_handle(editor, constant);
    return (HdHandle){0};
}

static HdHandle fill(HdEditor *editor, LLVMTypeRef type, LLVMValueRef scalar)
{
    unsigned lanes = hd_ir_lanes(type);
    if (!lanes)
        return hd_value_handle(editor, scalar);
    editor->refs.count = 0;
    for (unsigned i = 0; i < lanes; i++)
        hd_push(&editor->arena, &editor->refs, scalar);
    return hd_value_handle(editor, LLVMConstVector((LLVMValueRef *)editor->refs.items, lanes));
}

HdHandle hd_editor_real(HdEditor *editor, HdHandle type, double real)
{
    LLVMTypeRef ref = hd_open(editor, type, HD_KIND_TYPE);
    if (ref && hd_require_sort(editor, hd_holds_reals(ref), ref, "a floating-point type"))
        return fill(editor, ref, LLVMConstReal(hd_ir_scalar_type(ref), real));
    return (HdHandle){0};
}

HdHandle hd_editor_integer(HdEditor *editor, HdHandle type, int64_t integer)
{
    LLVMTypeRef ref = hd_open(editor, type, HD_KIND_TYPE);
    if (ref && hd_holds_reals(ref))
        return hd_editor_real(editor, type, (double)integer);
    if (!ref || !hd_require_sort(editor, hd_holds_integers(ref), ref, "a type of number"))
        return (HdHandle){0};
    unsigned bits = LLVMGetIntTypeWidth(hd_ir_scalar_type(ref));
    if (hd_require(editor, bits >= 64 || integer >> bits == 0 || integer >> (bits - 1) == -1,
                   "%lld does not fit in i%u", (long long)integer, bits))
        return fill(editor, ref, hd_ir_int(hd_ir_scalar_type(ref), integer));
    return (HdHandle){0};
}

HdHandle hd_editor_aggregate(HdEditor *editor, HdHandle type, const HdHandle *elements,
                             size_t count)
{
    LLVMTypeRef ref = hd_open(editor, type, HD_KIND_TYPE);
    LLVMValueRef *parts = (LLVMValueRef *)hd_open_all(editor, elements, count, HD_KINDS_CONSTANT);
    if (!ref || !parts || !hd_require_data(editor, ref) ||
        !hd_require_sort(editor, !is_scalar(ref), ref, "a vector, array or struct type") ||
        !hd_require(editor, count == hd_ir_part_count(ref), "expected %llu elements, got %zu",
                    (unsigned long long)hd_ir_part_count(ref), count))
        return (HdHandle){0};
    for (size_t i = 0; i < count; i++)
        if (!hd_require_type(editor, LLVMTypeOf(parts[i]), hd_ir_part_type(ref, i)))
            return (HdHandle){0};
    if (LLVMGetTypeKind(ref) == LLVMStructTypeKind)
        return hd_constant_handle(editor, LLVMConstNamedStruct(ref, parts, count));
    return hd_constant_handle(editor, hd_ir_lanes(ref)
                                          ? LLVMConstVector(parts, count)
                                          : LLVMConstArray2(LLVMGetElementType(ref), parts, count));
}

/* ---- Symbols ---- */

static bool is_reserved(const char *name)
{
    return hd_starts_with(name, "llvm.");
}

static bool require_unused(HdEditor *editor, const char *name)
{
    LLVMModuleRef module = editor->input->module;
    return hd_require(editor, *name, "a function or a global needs a name") &&
           hd_require(editor,
                      !hd_editor_find(editor, name).slot &&
                          !LLVMGetNamedGlobalAlias(module, name, strlen(name)) &&
                          !LLVMGetNamedGlobalIFunc(module, name, strlen(name)),
                      "the name '%.200s' is taken", name);
}

bool hd_require_free_name(HdEditor *editor, const char *name)
{
    return hd_require(editor, !is_reserved(name), "names that start with 'llvm.' are LLVM's") &&
           require_unused(editor, name);
}

LLVMValueRef hd_declare(HdEditor *editor, const char *name, LLVMTypeRef type)
{
    LLVMValueRef function = LLVMGetNamedFunction(editor->input->module, name);
    if (function)
        return hd_require_type(editor, type, LLVMGlobalGetValueType(function)) ? function : NULL;
    if (!require_unused(editor, name) ||
        !hd_require(editor, !is_reserved(name) || LLVMLookupIntrinsicID(name, strlen(name)),
                    "'%.200s' is not an intrinsic that LLVM knows", name))
        return NULL;
    function = LLVMAddFunction(editor->input->module, name, type);
    /* LLVM gives an intrinsic its attributes only if the signature is right. */
    if (is_reserved(name) && !LLVMGetAttributeCountAtIndex(function, LLVMAttributeFunctionIndex)) {
        LLVMDeleteFunction(function);
        hd_require_sort(editor, false, type,
                        hd_format(&editor->arena, "the signature of %s", name));
        return NULL;
    }
    editor->changed = true;
    return function;
}

HdHandle hd_editor_declare(HdEditor *editor, const char *name, HdHandle type)
{
    LLVMTypeRef ref = hd_open(editor, type, HD_KIND_TYPE);
    if (ref && hd_require_sort(editor, LLVMGetTypeKind(ref) == LLVMFunctionTypeKind, ref,
                               "a function type"))
        return hd_value_handle(editor, hd_declare(editor, name, ref));
    return (HdHandle){0};
}

HdHandle hd_editor_add_global(HdEditor *editor, const char *name, HdHandle initializer)
{
    const HdSlot *slot = hd_open_slot(editor, initializer, HD_KINDS_CONSTANT | HD_KIND_TYPE);
    if (!slot)
        return (HdHandle){0};
    LLVMTypeRef type = slot->kind == HD_KIND_TYPE ? slot->ref : LLVMTypeOf(slot->ref);
    if (!hd_require_data(editor, type) || !hd_require_free_name(editor, name))
        return (HdHandle){0};
    LLVMValueRef global = LLVMAddGlobal(editor->input->module, type, name);
    if (slot->kind != HD_KIND_TYPE)
        LLVMSetInitializer(global, slot->ref);
    editor->changed = true;
    return hd_value_handle(editor, global);
}

HdHandle hd_editor_string(HdEditor *editor, HdBytes bytes)
{
    LLVMValueRef text =
        LLVMConstStringInContext2(editor->run->context, bytes.data, bytes.size, false);
    LLVMValueRef global = hd_ir_private_constant(editor->input->module, ".str", text);
    LLVMSetUnnamedAddress(global, LLVMGlobalUnnamedAddr);
    editor->changed = true;
    return hd_value_handle(editor, global);
}

HdHandle hd_editor_add_block(HdEditor *editor, HdHandle function, const char *name)
{
    HdSlot *slot = hd_open_slot(editor, function, HD_KIND_FUNCTION);
    if (!slot || !hd_require(editor, !LLVMGetIntrinsicID(slot->ref), "an intrinsic has no body"))
        return (HdHandle){0};
    if (LLVMIsDeclaration(slot->ref))
        slot->is_new = editor->has_new_functions = true;
    editor->changed = true;
    return hd_block_handle(editor,
                           LLVMAppendBasicBlockInContext(editor->run->context, slot->ref, name));
}
