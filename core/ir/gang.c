#include "ir/gang.h"

#include <llvm-c/Target.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "ir/edit.h"
#include "ir/gep.h"
#include "ir/globals.h"
#include "ir/metadata.h"

static const char prefix[] = "heddle.";

static const char *const op_names[HD_GANG_OPS] = {
    [HD_GANG_FOREACH_MASK] = "foreach.mask.",
    [HD_GANG_FOREACH_NEXT] = "foreach.next.",
    [HD_GANG_SHUFFLE] = "shuffle.",
    [HD_GANG_RCP] = "rcp.",
    [HD_GANG_RSQRT] = "rsqrt.",
    [HD_GANG_SCALE] = "scale.",
    [HD_GANG_DOT] = "dot.",
    [HD_GANG_GRID_WARP] = "grid.warp.",
    [HD_GANG_GRID_WARPS] = "grid.warps.",
    [HD_GANG_GRID_BARRIER] = "grid.barrier.",
    [HD_GANG_GRID_WORKSPACE] = "grid.workspace.",
    [HD_GANG_ATOMIC] = "atomic.",
    [HD_GANG_PRINT] = "print.",
    [HD_GANG_ASSERT] = "assert.",
};

static void write_name(char *name, size_t size, HdGangOp op, const char *variant, LLVMTypeRef type)
{
    LLVMTypeRef scalar = hd_ir_scalar_type(type);
    LLVMTypeKind kind = LLVMGetTypeKind(scalar);
    const char *letter = kind == LLVMIntegerTypeKind   ? "i"
                         : kind == LLVMPointerTypeKind ? "p"
                                                       : "f";
    unsigned bits = kind == LLVMIntegerTypeKind ? LLVMGetIntTypeWidth(scalar)
                    : kind == LLVMHalfTypeKind  ? 16
                    : kind == LLVMFloatTypeKind ? 32
                                                : 64;
    size_t used = (size_t)snprintf(name, size, "%s%s%s", prefix, op_names[op], variant);
    if (kind == LLVMVoidTypeKind)
        (void)snprintf(name + used, size - used, "void");
    else if (hd_ir_lanes(type))
        (void)snprintf(name + used, size - used, "v%u%s%u", hd_ir_lanes(type), letter, bits);
    else
        (void)snprintf(name + used, size - used, "%s%u", letter, bits);
}

static void mark(LLVMValueRef function, const char *attribute)
{
    hd_ir_add_attribute(function, LLVMAttributeFunctionIndex, attribute, 0);
}

static void describe(LLVMValueRef function, HdGangOp op)
{
    /* LLVM's memory(argmem: read, inaccessiblemem: readwrite) */
    enum { ONLY_OUTPUT = 1 | 3 << 2 };
    mark(function, "nounwind");
    if (op == HD_GANG_GRID_BARRIER) {
        mark(function, "convergent");
    } else if (op == HD_GANG_ATOMIC) {
        mark(function, "willreturn");
    } else if (op == HD_GANG_PRINT) {
        mark(function, "nomerge"); /* so that the format stays a constant */
    } else if (op == HD_GANG_ASSERT) {
        hd_ir_add_attribute(function, LLVMAttributeFunctionIndex, "memory", ONLY_OUTPUT);
    } else {
        static const char *const pure[] = {"memory", "willreturn", "nosync", "nofree"};
        for (size_t i = 0; i < HD_COUNT(pure); i++)
            mark(function, pure[i]);
        /* The foreach operations have to stay where the loop's shape puts them. */
        if (op != HD_GANG_FOREACH_MASK && op != HD_GANG_FOREACH_NEXT)
            mark(function, "speculatable");
    }
}

LLVMValueRef hd_gang_call_variant(LLVMBuilderRef builder, HdGangOp op, const char *variant,
                                  LLVMTypeRef result, LLVMValueRef *arguments, unsigned count)
{
    char name[64];
    write_name(name, sizeof name, op, variant, result);
    bool is_declared = LLVMGetNamedFunction(hd_ir_builder_module(builder), name) != NULL;
    LLVMValueRef call = op == HD_GANG_PRINT
                            ? hd_ir_call_variadic(builder, name, result, 1, arguments, count)
                            : hd_ir_call_named(builder, name, result, arguments, count);
    if (!is_declared)
        describe(LLVMGetCalledValue(call), op);
    return call;
}

LLVMValueRef hd_gang_call(LLVMBuilderRef builder, HdGangOp op, LLVMTypeRef result,
                          LLVMValueRef *arguments, unsigned count)
{
    return hd_gang_call_variant(builder, op, "", result, arguments, count);
}

LLVMValueRef hd_gang_dot(LLVMBuilderRef builder, const char *form, LLVMValueRef operands[3])
{
    char variant[16];
    (void)snprintf(variant, sizeof variant, "%s.", form);
    return hd_gang_call_variant(builder, HD_GANG_DOT, variant, LLVMTypeOf(operands[0]), operands,
                                3);
}

HdDotForm hd_gang_dot_form(LLVMValueRef call)
{
    const char *name = hd_ir_name(LLVMGetCalledValue(call));
    return (HdDotForm){
        .is_signed = {!strstr(name, ".u8"), !strstr(name, "u8.")},
        .has_bytes = !strstr(name, ".i16i16."),
        .saturates = strstr(name, ".sat.") != NULL,
    };
}

void hd_gang_enter_failure(LLVMBuilderRef builder, LLVMValueRef assertion)
{
    HdIfElse sides = hd_ir_if_else(builder, assertion, LLVMGetOperand(assertion, HD_ASSERT_FAILS));
    LLVMValueRef branch = LLVMGetUser(
        LLVMGetFirstUse(LLVMBasicBlockAsValue(LLVMGetInstructionParent(sides.then_end))));
    hd_ir_set_likely(branch, false);
    LLVMPositionBuilderBefore(builder, sides.then_end);
}

static bool is_i32(LLVMTypeRef type)
{
    return type == LLVMInt32TypeInContext(LLVMGetTypeContext(type));
}

static bool is_pointer(LLVMTypeRef type)
{
    return LLVMGetTypeKind(type) == LLVMPointerTypeKind;
}

/* IR from elsewhere may give one of the names to a function of any type. */
static bool has_signature(HdGangOp op, LLVMTypeRef signature)
{
    LLVMTypeRef result = LLVMGetReturnType(signature), parameters[HD_ASSERT_OPERANDS];
    unsigned count = LLVMCountParamTypes(signature), lanes = hd_ir_lanes(result);
    if (count > HD_COUNT(parameters))
        return false;
    LLVMGetParamTypes(signature, parameters);
    LLVMTypeRef scalar = hd_ir_scalar_type(result);
    LLVMTypeRef bit = LLVMInt1TypeInContext(LLVMGetTypeContext(result));
    bool is_void = LLVMGetTypeKind(result) == LLVMVoidTypeKind;
    switch (op) {
    case HD_GANG_FOREACH_MASK:
        return count == 2 && is_i32(parameters[0]) && is_i32(parameters[1]) && lanes &&
               lanes <= HD_MAX_LANES && scalar == bit;
    case HD_GANG_FOREACH_NEXT:
        return count == 3 && is_i32(parameters[0]) && is_i32(parameters[1]) &&
               is_i32(parameters[2]) && is_i32(result);
    case HD_GANG_SHUFFLE:
        return count == 2 && parameters[0] == result && lanes && lanes <= HD_MAX_LANES &&
               hd_ir_lanes(parameters[1]) == lanes && is_i32(hd_ir_scalar_type(parameters[1]));
    case HD_GANG_RCP:
    case HD_GANG_RSQRT:
        return count == 1 && parameters[0] == result &&
               (LLVMGetTypeKind(scalar) == LLVMFloatTypeKind ||
                LLVMGetTypeKind(scalar) == LLVMDoubleTypeKind);
    case HD_GANG_SCALE:
        return count == 2 && parameters[0] == result && parameters[1] == result && lanes &&
               lanes <= HD_MAX_LANES && LLVMGetTypeKind(scalar) == LLVMFloatTypeKind;
    case HD_GANG_DOT:
        return count == 3 && parameters[0] == result && parameters[1] == result &&
               parameters[2] == result && lanes && lanes <= HD_MAX_LANES && is_i32(scalar);
    case HD_GANG_ATOMIC:
        return count >= 3 && lanes && lanes <= HD_MAX_LANES &&
               hd_ir_lanes(parameters[0]) == lanes &&
               is_pointer(hd_ir_scalar_type(parameters[0])) && parameters[1] == result &&
               parameters[2] == LLVMVectorType(bit, lanes) &&
               (count == 3 || parameters[3] == result);
    case HD_GANG_PRINT:
        return count == 1 && is_pointer(parameters[0]) && is_void;
    case HD_GANG_ASSERT:
        return count == HD_ASSERT_OPERANDS && parameters[HD_ASSERT_FAILS] == bit &&
               is_pointer(parameters[HD_ASSERT_TEXT]) && is_pointer(parameters[HD_ASSERT_FILE]) &&
               is_i32(parameters[HD_ASSERT_LINE]) && is_void;
    default:
        return true;
    }
}

HdGangOp hd_gang_op(LLVMValueRef value)
{
    LLVMValueRef function = LLVMIsACallInst(value) ? LLVMGetCalledValue(value) : value;
    if (!LLVMIsAFunction(function))
        return HD_GANG_NONE;
    size_t size;
    const char *name = LLVMGetValueName2(function, &size);
    if (size < sizeof prefix || !hd_starts_with(name, prefix))
        return HD_GANG_NONE;
    LLVMTypeRef signature =
        value == function ? LLVMGlobalGetValueType(function) : LLVMGetCalledFunctionType(value);
    for (HdGangOp op = HD_GANG_NONE + 1; op < HD_GANG_OPS; op++)
        if (hd_starts_with(name + sizeof prefix - 1, op_names[op]))
            return has_signature(op, signature) ? op : HD_GANG_NONE;
    return HD_GANG_NONE;
}

static const char *const mark_names[] = {
    [HD_MARK_UNOBSERVED] = "heddle.unobserved",
    [HD_MARK_REMAINDER] = "heddle.remainder",
    [HD_MARK_PARAMETER] = "heddle.parameter",
    [HD_MARK_UNSET] = "heddle.unset",
};

void hd_gang_mark(LLVMValueRef instruction, HdGangMark mark)
{
    hd_ir_attach(instruction, mark_names[mark], NULL, 0);
}

bool hd_gang_has_mark(LLVMValueRef value, HdGangMark mark)
{
    return LLVMIsAInstruction(value) && hd_ir_metadata(value, mark_names[mark]);
}

static const char annotation[] = "llvm.ptr.annotation";
static const char baked[] = "heddle-baked";

LLVMValueRef hd_gang_bake(LLVMBuilderRef builder, LLVMValueRef pointer, LLVMValueRef table)
{
    LLVMTypeRef types[] = {LLVMTypeOf(pointer), LLVMTypeOf(table)};
    LLVMValueRef none = LLVMConstNull(types[1]);
    LLVMValueRef line = hd_ir_int(LLVMInt32TypeInContext(LLVMGetBuilderContext(builder)), 0);
    LLVMValueRef arguments[] = {pointer, table, none, line, none};
    LLVMValueRef call = hd_ir_intrinsic(builder, annotation, types, HD_COUNT(types), arguments,
                                        HD_COUNT(arguments));
    hd_ir_tag_call(call, baked);
    return call;
}

LLVMValueRef hd_gang_baked_table(LLVMValueRef value)
{
    return hd_ir_calls_intrinsic(value, annotation) && hd_ir_has_tag(value, baked)
               ? LLVMIsAGlobalVariable(LLVMGetOperand(value, 1))
               : NULL;
}

bool hd_gang_is_export(LLVMValueRef function)
{
    return !LLVMIsDeclaration(function) &&
           LLVMGetStringAttributeAtIndex(function, LLVMAttributeFunctionIndex, HD_EXPORT_KEY,
                                         strlen(HD_EXPORT_KEY));
}

uint64_t hd_gang_scratch_offset(LLVMValueRef export)
{
    const uint64_t unit = HD_GRID_SCRATCH_ALIGNMENT;
    LLVMAttributeRef through_pointer = hd_ir_attribute(export, 1, "sret");
    LLVMTypeRef result = through_pointer ? LLVMGetTypeAttributeValue(through_pointer)
                                         : LLVMGetReturnType(LLVMGlobalGetValueType(export));
    LLVMTargetDataRef layout = LLVMGetModuleDataLayout(LLVMGetGlobalParent(export));
    uint64_t size = LLVMTypeIsSized(result) ? LLVMABISizeOfType(layout, result) : 0;
    return HD_GRID_BARRIER_BYTES + hd_round_up(size, unit);
}

LLVMValueRef hd_gang_narrow(LLVMBuilderRef builder, LLVMValueRef mask, LLVMValueRef condition)
{
    if (hd_ir_is_all_ones(mask))
        return condition;
    /* An `and` would let poison through from idle lanes. */
    return LLVMBuildSelect(builder, mask, condition, LLVMConstNull(LLVMTypeOf(mask)), "");
}

LLVMValueRef hd_gang_bits(LLVMBuilderRef builder, LLVMValueRef mask)
{
    LLVMTypeRef bits =
        LLVMIntTypeInContext(LLVMGetBuilderContext(builder), hd_ir_lanes(LLVMTypeOf(mask)));
    if (hd_ir_is_all_ones(mask))
        return LLVMConstAllOnes(bits);
    return LLVMBuildBitCast(builder, mask, bits, "");
}

LLVMValueRef hd_gang_blend(LLVMBuilderRef builder, LLVMValueRef mask, LLVMValueRef value,
                           LLVMValueRef load)
{
    bool may_be_unset = hd_gang_has_mark(hd_ir_gep_base(LLVMGetOperand(load, 0)), HD_MARK_UNSET);
    return LLVMBuildSelect(builder, mask, value,
                           may_be_unset ? LLVMBuildFreeze(builder, load, "") : load, "");
}

LLVMValueRef hd_gang_any(LLVMBuilderRef builder, LLVMValueRef mask)
{
    return LLVMBuildIsNotNull(builder, hd_gang_bits(builder, mask), "");
}

LLVMValueRef hd_gang_all(LLVMBuilderRef builder, LLVMValueRef mask)
{
    LLVMValueRef bits = hd_gang_bits(builder, mask);
    return LLVMBuildICmp(builder, LLVMIntEQ, bits, LLVMConstAllOnes(LLVMTypeOf(bits)), "");
}

static const char guard_mark[] = "heddle.guard";

void hd_gang_mark_guard(LLVMValueRef branch)
{
    hd_ir_attach(branch, guard_mark, NULL, 0);
}

bool hd_gang_is_guard(LLVMValueRef branch)
{
    return hd_ir_is_conditional(branch) && hd_ir_metadata(branch, guard_mark);
}

LLVMValueRef hd_gang_first_lane(LLVMBuilderRef builder, LLVMValueRef mask)
{
    LLVMContextRef context = LLVMGetBuilderContext(builder);
    LLVMValueRef lane = hd_ir_lowest_bit(builder, hd_gang_bits(builder, mask));
    return LLVMBuildIntCast2(builder, lane, LLVMInt32TypeInContext(context), false, "");
}

LLVMValueRef hd_gang_mask_parameter(LLVMValueRef function)
{
    LLVMValueRef last = LLVMGetLastParam(function);
    return last && hd_ir_is_mask(last) ? last : NULL;
}
