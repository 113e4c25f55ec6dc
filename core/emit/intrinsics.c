/* Matches a call of one of LLVM's intrinsics to its signature. LLVM-C cannot deduce an overload, so
 * each result that the language has is put to LLVM's parser and verifier. */
#include "emit/intrinsics.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>
#include <string.h>

#include "base/text.h"
#include "ir/build.h"
#include "ir/globals.h"

static const struct {
    HdTypeKind kind;
    const char *text;
} lanes[] = {
    {HD_TYPE_VOID, "void"},    {HD_TYPE_BOOL, "i1"},     {HD_TYPE_INT8, "i8"},
    {HD_TYPE_INT16, "i16"},    {HD_TYPE_INT32, "i32"},   {HD_TYPE_INT64, "i64"},
    {HD_TYPE_FLOAT16, "half"}, {HD_TYPE_FLOAT, "float"}, {HD_TYPE_DOUBLE, "double"},
    {HD_TYPE_POINTER, "ptr"},
};

/* Each of those, uniform and then varying. */
enum { TYPE_COUNT = 2 * HD_COUNT(lanes) };

static const HdType *type_at(HdSema *sema, size_t index)
{
    HdTypeKind kind = lanes[index / 2].kind;
    HdRate rate = index % 2 ? HD_VARYING : HD_UNIFORM;
    if (kind != HD_TYPE_POINTER)
        return hd_type_basic(sema->types, kind, rate);
    const HdType *nothing = hd_type_basic(sema->types, HD_TYPE_VOID, HD_UNIFORM);
    return hd_type_pointer(sema->types, hd_type_with_const(sema->types, nothing, true), rate);
}

/* As LLVM spells a value of this type, which is void, a scalar, or an array that decays. */
static const char *spell(HdSema *sema, const HdType *type)
{
    if (type->kind == HD_TYPE_ARRAY)
        return "ptr";
    const char *lane = hd_format(sema->arena, "i%u", 8 * hd_type_scalar_size(type));
    for (size_t i = 0; i < HD_COUNT(lanes); i++)
        if (lanes[i].kind == type->kind)
            lane = lanes[i].text;
    return type->rate == HD_VARYING ? hd_format(sema->arena, "<%u x %s>", sema->unit->width, lane)
                                    : lane;
}

/* NULL if the language lacks it. */
static const HdType *translate(HdSema *sema, LLVMTypeRef type)
{
    const char *text = hd_ir_type_text(sema->arena, type);
    for (size_t i = 0; i < TYPE_COUNT; i++)
        if (!strcmp(spell(sema, type_at(sema, i)), text))
            return type_at(sema, i);
    return NULL;
}

static HdIntrinsic describe(HdSema *sema, LLVMValueRef function)
{
    HdIntrinsic found = {.name = hd_format(sema->arena, "%s", hd_ir_name(function))};
    unsigned count = LLVMCountParams(function);
    const HdType **parameters = hd_new_array(sema->arena, const HdType *, count + 1);
    const HdType *result = translate(sema, LLVMGetReturnType(LLVMGlobalGetValueType(function)));
    found.needs_constant = hd_new_array(sema->arena, bool, count + 1);
    for (unsigned i = 0; result && i < count; i++) {
        parameters[i] = translate(sema, LLVMTypeOf(LLVMGetParam(function, i)));
        found.needs_constant[i] = hd_ir_attribute(function, i + 1, "immarg");
        result = parameters[i] ? result : NULL;
    }
    if (!result)
        return (HdIntrinsic){.problem =
                                 "takes or gives a type that the language lacks at this width"};
    found.type = hd_type_intern(sema->types, (HdType){.kind = HD_TYPE_FUNCTION,
                                                      .rate = HD_UNIFORM,
                                                      .element = result,
                                                      .count = count,
                                                      .parameters = parameters});
    return found;
}

/* Has no type unless LLVM takes the declaration. The parser gives it the overload's full name. */
static HdIntrinsic try_declaration(HdSema *sema, LLVMContextRef context, const char *text)
{
    LLVMMemoryBufferRef buffer =
        LLVMCreateMemoryBufferWithMemoryRange(text, strlen(text), "", true);
    LLVMModuleRef module = NULL;
    HdIntrinsic found = {0};
    if (!LLVMParseIRInContext2(context, buffer, &module, NULL)) {
        LLVMValueRef function = LLVMGetLastFunction(module);
        if (LLVMGetIntrinsicID(function) && !LLVMVerifyModule(module, LLVMReturnStatusAction, NULL))
            found = describe(sema, function);
        LLVMDisposeModule(module);
    }
    LLVMDisposeMemoryBuffer(buffer);
    return found;
}

static HdIntrinsic find_overload(HdSema *sema, LLVMContextRef context, const char *name,
                                 HdExprs arguments)
{
    HdText types = {.arena = sema->arena}, values = {.arena = sema->arena};
    hd_text_printf(&types, "(");
    hd_text_printf(&values, "(");
    HD_EACH (i, arguments) {
        const HdType *type = arguments.items[i]->type;
        if (!hd_type_is_scalar(type) && type->kind != HD_TYPE_ARRAY)
            return (HdIntrinsic){.problem = "can take only numbers and pointers"};
        hd_text_printf(&types, "%s%s", i ? ", " : "", spell(sema, type));
        hd_text_printf(&values, "%s%s zeroinitializer", i ? ", " : "", spell(sema, type));
    }
    HdIntrinsic only = {0};
    size_t matches = 0;
    for (size_t i = 0; i < TYPE_COUNT; i++) {
        const char *result = spell(sema, type_at(sema, i));
        if (i == 1) /* void has one rate */
            continue;
        HdIntrinsic found = try_declaration(
            sema, context,
            hd_format(sema->arena, "define void @f() { call %s @%s%s) ret void } declare %s @%s%s)",
                      result, name, values.bytes, result, name, types.bytes));
        if (found.type && !strcmp(found.name, name))
            return found;
        if (found.type)
            only = found, matches++;
    }
    if (matches > 1)
        return (HdIntrinsic){.problem = "needs its full name, which gives the type of its result"};
    return matches ? only
                   : (HdIntrinsic){.problem = hd_format(sema->arena, "has no form that takes %s)",
                                                        types.bytes)};
}

HdIntrinsic hd_find_intrinsic(HdSema *sema, const char *name, HdExprs arguments)
{
    unsigned id = LLVMLookupIntrinsicID(name, strlen(name));
    if (!id)
        return (HdIntrinsic){.problem = "is not an intrinsic that LLVM knows"};
    LLVMContextRef context = LLVMContextCreate();
    HdIntrinsic found;
    if (LLVMIntrinsicIsOverloaded(id)) {
        found = find_overload(sema, context, name, arguments);
    } else {
        LLVMModuleRef module = LLVMModuleCreateWithNameInContext("", context);
        found = describe(sema, LLVMGetIntrinsicDeclaration(module, id, NULL, 0));
    }
    LLVMContextDispose(context); /* and its modules */
    return found;
}
