#include "ir/build.h"

#include <assert.h>
#include <string.h>

enum { MAX_NAMED_ARGUMENTS = 16 };

unsigned hd_ir_lanes(LLVMTypeRef type)
{
    return LLVMGetTypeKind(type) == LLVMVectorTypeKind ? LLVMGetVectorSize(type) : 0;
}

bool hd_ir_is_aggregate(LLVMTypeRef type)
{
    return LLVMGetTypeKind(type) == LLVMStructTypeKind ||
           LLVMGetTypeKind(type) == LLVMArrayTypeKind;
}

uint64_t hd_ir_part_count(LLVMTypeRef type)
{
    LLVMTypeKind kind = LLVMGetTypeKind(type);
    return kind == LLVMStructTypeKind  ? LLVMCountStructElementTypes(type)
           : kind == LLVMArrayTypeKind ? LLVMGetArrayLength2(type)
                                       : hd_ir_lanes(type);
}

LLVMTypeRef hd_ir_part_type(LLVMTypeRef type, uint64_t index)
{
    return LLVMGetTypeKind(type) == LLVMStructTypeKind ? LLVMStructGetTypeAtIndex(type, index)
                                                       : LLVMGetElementType(type);
}

LLVMTypeRef hd_ir_scalar_type(LLVMTypeRef type)
{
    return hd_ir_lanes(type) ? LLVMGetElementType(type) : type;
}

LLVMTypeRef hd_ir_type_like(LLVMTypeRef scalar, LLVMTypeRef shape)
{
    unsigned lanes = hd_ir_lanes(shape);
    return lanes ? LLVMVectorType(scalar, lanes) : scalar;
}

static LLVMValueRef sequence(LLVMTypeRef type, int64_t first, int64_t step)
{
    LLVMValueRef lanes[HD_MAX_LANES];
    unsigned count = LLVMGetVectorSize(type);
    assert(count <= HD_MAX_LANES);
    for (unsigned i = 0; i < count; i++)
        lanes[i] = i && !step ? lanes[0] : hd_ir_int(LLVMGetElementType(type), first + step * i);
    return LLVMConstVector(lanes, count);
}

LLVMValueRef hd_ir_int(LLVMTypeRef type, int64_t value)
{
    if (hd_ir_lanes(type))
        return sequence(type, value, 0);
    /* LLVM wants the value to fit the type. */
    unsigned bits = LLVMGetIntTypeWidth(type);
    if (bits < 64)
        return LLVMConstInt(type, (uint64_t)value & ((UINT64_C(1) << bits) - 1), false);
    return LLVMConstInt(type, (uint64_t)value, true);
}

unsigned hd_ir_distinct_lanes(LLVMValueRef value)
{
    unsigned lanes = hd_ir_lanes(LLVMTypeOf(value));
    if (!lanes || !LLVMIsAConstantDataVector(value))
        return lanes && LLVMIsAConstantAggregateZero(value) ? 1 : lanes;
    size_t size;
    const char *bytes = LLVMGetRawDataValues(value, &size);
    return memcmp(bytes, bytes + size / lanes, size - size / lanes) ? lanes : 1;
}

bool hd_ir_read_int(LLVMValueRef value, int64_t *number)
{
    unsigned lanes = hd_ir_distinct_lanes(value);
    LLVMValueRef first = lanes && LLVMIsConstant(value) ? LLVMGetAggregateElement(value, 0) : value;
    if (!LLVMIsAConstantInt(first) || LLVMGetIntTypeWidth(LLVMTypeOf(first)) > 64)
        return false;
    for (unsigned lane = 1; lane < lanes; lane++)
        if (LLVMGetAggregateElement(value, lane) != first)
            return false;
    *number = LLVMConstIntGetSExtValue(first);
    return true;
}

LLVMValueRef hd_ir_ramp(LLVMTypeRef type, int64_t step)
{
    return sequence(type, 0, step);
}

bool hd_ir_is_all_ones(LLVMValueRef value)
{
    return LLVMIsConstant(value) && value == LLVMConstAllOnes(LLVMTypeOf(value));
}

bool hd_ir_is_mask(LLVMValueRef value)
{
    LLVMTypeRef type = LLVMTypeOf(value);
    return hd_ir_lanes(type) > 1 &&
           LLVMGetElementType(type) == LLVMInt1TypeInContext(LLVMGetTypeContext(type));
}

bool hd_ir_is_pointer(LLVMValueRef value)
{
    return LLVMGetTypeKind(hd_ir_scalar_type(LLVMTypeOf(value))) == LLVMPointerTypeKind;
}

bool hd_ir_is_distinct_object(LLVMValueRef pointer)
{
    return LLVMIsAAllocaInst(pointer) || LLVMIsAGlobalVariable(pointer) ||
           hd_ir_parameter_attribute(pointer, "noalias");
}

bool hd_ir_is_conditional(LLVMValueRef value)
{
    return LLVMIsABranchInst(value) && LLVMIsConditional(value);
}

bool hd_ir_is_division(LLVMOpcode opcode)
{
    return opcode == LLVMSDiv || opcode == LLVMUDiv || opcode == LLVMSRem || opcode == LLVMURem;
}

static LLVMValueRef shuffled_insert(LLVMValueRef value)
{
    return LLVMIsAShuffleVectorInst(value) ? LLVMIsAInsertElementInst(LLVMGetOperand(value, 0))
                                           : NULL;
}

LLVMValueRef hd_ir_splat_source(LLVMValueRef value)
{
    LLVMValueRef insert = shuffled_insert(value);
    if (!insert || !LLVMIsNull(LLVMGetOperand(insert, 2)))
        return NULL;
    for (unsigned lane = 0; lane < LLVMGetNumMaskElements(value); lane++)
        if (LLVMGetMaskValue(value, lane) != 0)
            return NULL;
    return LLVMGetOperand(insert, 1);
}

LLVMValueRef hd_ir_only_scalar(LLVMValueRef value)
{
    LLVMValueRef insert = shuffled_insert(value);
    return insert && LLVMIsUndef(LLVMGetOperand(insert, 0)) && LLVMIsUndef(LLVMGetOperand(value, 1))
               ? LLVMGetOperand(insert, 1)
               : NULL;
}

unsigned hd_ir_operand_number(LLVMUseRef use)
{
    unsigned operand = 0;
    while (LLVMGetOperandUse(LLVMGetUser(use), operand) != use)
        operand++;
    return operand;
}

int64_t hd_ir_instruction_count(LLVMValueRef function)
{
    int64_t size = 0;
    HD_EACH_BLOCK (block, function)
        HD_EACH_INSTRUCTION (instruction, block)
            size++;
    return size;
}

LLVMModuleRef hd_ir_builder_module(LLVMBuilderRef builder)
{
    return LLVMGetGlobalParent(LLVMGetBasicBlockParent(LLVMGetInsertBlock(builder)));
}

LLVMBasicBlockRef hd_ir_new_block(LLVMBuilderRef builder, const char *name)
{
    return LLVMAppendBasicBlockInContext(
        LLVMGetBuilderContext(builder), LLVMGetBasicBlockParent(LLVMGetInsertBlock(builder)), name);
}

LLVMBasicBlockRef hd_ir_next_block(LLVMBuilderRef builder, const char *name)
{
    LLVMBasicBlockRef block = hd_ir_new_block(builder, name);
    LLVMMoveBasicBlockAfter(block, LLVMGetInsertBlock(builder));
    return block;
}

LLVMValueRef hd_ir_by_constant(LLVMBuilderRef builder, LLVMOpcode opcode, LLVMValueRef value,
                               int64_t number)
{
    return LLVMBuildBinOp(builder, opcode, value, hd_ir_int(LLVMTypeOf(value), number), "");
}

LLVMValueRef hd_ir_splat(LLVMBuilderRef builder, LLVMValueRef scalar, unsigned lanes)
{
    LLVMContextRef context = LLVMGetBuilderContext(builder);
    LLVMValueRef poison = LLVMGetPoison(LLVMVectorType(LLVMTypeOf(scalar), lanes));
    LLVMValueRef first = LLVMBuildInsertElement(builder, poison, scalar,
                                                LLVMConstNull(LLVMInt64TypeInContext(context)), "");
    LLVMValueRef zeros = LLVMConstNull(LLVMVectorType(LLVMInt32TypeInContext(context), lanes));
    return LLVMBuildShuffleVector(builder, first, poison, zeros, "");
}

LLVMValueRef hd_ir_pick_lanes(LLVMBuilderRef builder, LLVMValueRef a, LLVMValueRef b,
                              const int *from, unsigned count)
{
    LLVMTypeRef int32 = LLVMInt32TypeInContext(LLVMGetBuilderContext(builder));
    LLVMValueRef picks[HD_MAX_LANES];
    for (unsigned i = 0; i < count; i++)
        picks[i] = from[i] < 0 ? LLVMGetPoison(int32) : hd_ir_int(int32, from[i]);
    return LLVMBuildShuffleVector(builder, a, b, LLVMConstVector(picks, count), "");
}

LLVMValueRef hd_ir_lowest_bit(LLVMBuilderRef builder, LLVMValueRef bits)
{
    LLVMValueRef is_not_zero =
        LLVMConstAllOnes(LLVMInt1TypeInContext(LLVMGetBuilderContext(builder)));
    return hd_ir_simple_intrinsic(builder, "llvm.cttz", (LLVMValueRef[]){bits, is_not_zero}, 2);
}

LLVMValueRef hd_ir_clear_lowest_bit(LLVMBuilderRef builder, LLVMValueRef bits)
{
    return LLVMBuildAnd(builder, bits, hd_ir_by_constant(builder, LLVMAdd, bits, -1), "");
}

LLVMValueRef hd_ir_take_lanes(LLVMBuilderRef builder, LLVMValueRef a, LLVMValueRef b,
                              unsigned first, unsigned count)
{
    unsigned available = hd_ir_lanes(LLVMTypeOf(a)) * (b ? 2 : 1);
    if (!b && first == 0 && count == available)
        return a;
    int from[HD_MAX_LANES];
    for (unsigned i = 0; i < count; i++)
        from[i] = first + i < available ? (int)(first + i) : -1;
    return hd_ir_pick_lanes(builder, a, b ? b : LLVMGetPoison(LLVMTypeOf(a)), from, count);
}

LLVMValueRef hd_ir_concatenate(LLVMBuilderRef builder, LLVMValueRef *pieces, unsigned count,
                               unsigned lanes)
{
    for (; count > 1; count = (count + 1) / 2) {
        unsigned size = 2 * hd_ir_lanes(LLVMTypeOf(pieces[0]));
        for (unsigned i = 0; i < count; i += 2)
            pieces[i / 2] =
                hd_ir_take_lanes(builder, pieces[i], i + 1 < count ? pieces[i + 1] : NULL, 0, size);
    }
    return hd_ir_take_lanes(builder, pieces[0], NULL, 0, lanes);
}

LLVMValueRef hd_ir_intrinsic(LLVMBuilderRef builder, const char *name, LLVMTypeRef *overloads,
                             unsigned overload_count, LLVMValueRef *arguments, unsigned count)
{
    unsigned id = LLVMLookupIntrinsicID(name, strlen(name));
    assert(id && (overload_count > 0) == (LLVMIntrinsicIsOverloaded(id) != 0));
    LLVMValueRef function =
        LLVMGetIntrinsicDeclaration(hd_ir_builder_module(builder), id, overloads, overload_count);
    return LLVMBuildCall2(builder, LLVMGlobalGetValueType(function), function, arguments, count,
                          "");
}

LLVMValueRef hd_ir_simple_intrinsic(LLVMBuilderRef builder, const char *name,
                                    LLVMValueRef *arguments, unsigned count)
{
    LLVMTypeRef type = LLVMTypeOf(arguments[0]);
    return hd_ir_intrinsic(builder, name, &type, 1, arguments, count);
}

static LLVMTypeRef type_taking(LLVMTypeRef result, LLVMValueRef *arguments, unsigned count,
                               bool is_variadic)
{
    LLVMTypeRef parameters[MAX_NAMED_ARGUMENTS];
    assert(count <= MAX_NAMED_ARGUMENTS);
    for (unsigned i = 0; i < count; i++)
        parameters[i] = LLVMTypeOf(arguments[i]);
    return LLVMFunctionType(result, parameters, count, is_variadic);
}

static LLVMValueRef call_as(LLVMBuilderRef builder, const char *name, LLVMTypeRef type,
                            LLVMValueRef *arguments, unsigned count)
{
    LLVMValueRef function =
        LLVMGetOrInsertFunction(hd_ir_builder_module(builder), name, strlen(name), type);
    return LLVMBuildCall2(builder, type, function, arguments, count, "");
}

LLVMValueRef hd_ir_call_named(LLVMBuilderRef builder, const char *name, LLVMTypeRef result,
                              LLVMValueRef *arguments, unsigned count)
{
    return call_as(builder, name, type_taking(result, arguments, count, false), arguments, count);
}

LLVMValueRef hd_ir_call_variadic(LLVMBuilderRef builder, const char *name, LLVMTypeRef result,
                                 unsigned fixed, LLVMValueRef *arguments, unsigned count)
{
    return call_as(builder, name, type_taking(result, arguments, fixed, true), arguments, count);
}

unsigned hd_ir_attribute_kind(const char *name)
{
    return LLVMGetEnumAttributeKindForName(name, strlen(name));
}

void hd_ir_remove_attribute(LLVMValueRef function, const char *name)
{
    LLVMRemoveEnumAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                                   hd_ir_attribute_kind(name));
}

void hd_ir_add_attribute(LLVMValueRef target, LLVMAttributeIndex index, const char *name,
                         uint64_t value)
{
    unsigned kind = hd_ir_attribute_kind(name);
    assert(kind);
    LLVMAttributeRef attribute = LLVMCreateEnumAttribute(LLVMGetValueContext(target), kind, value);
    if (LLVMIsAFunction(target))
        LLVMAddAttributeAtIndex(target, index, attribute);
    else
        LLVMAddCallSiteAttribute(target, index, attribute);
}

LLVMAttributeRef hd_ir_attribute(LLVMValueRef function, LLVMAttributeIndex index, const char *name)
{
    return LLVMGetEnumAttributeAtIndex(function, index, hd_ir_attribute_kind(name));
}

void hd_ir_tag_call(LLVMValueRef call, const char *tag)
{
    LLVMContextRef context = LLVMGetTypeContext(LLVMTypeOf(call));
    LLVMAddCallSiteAttribute(call, LLVMAttributeFunctionIndex,
                             LLVMCreateStringAttribute(context, tag, strlen(tag), "", 0));
}

bool hd_ir_has_tag(LLVMValueRef call, const char *tag)
{
    return LLVMGetCallSiteStringAttribute(call, LLVMAttributeFunctionIndex, tag, strlen(tag));
}

LLVMAttributeRef hd_ir_parameter_attribute(LLVMValueRef value, const char *name)
{
    if (!LLVMIsAArgument(value))
        return NULL;
    LLVMValueRef function = LLVMGetParamParent(value);
    unsigned index = 0;
    while (LLVMGetParam(function, index) != value)
        index++;
    return hd_ir_attribute(function, index + 1, name);
}

unsigned hd_ir_argument_alignment(LLVMValueRef call, unsigned index)
{
    LLVMAttributeRef alignment =
        LLVMGetCallSiteEnumAttribute(call, index + 1, hd_ir_attribute_kind("align"));
    return alignment ? (unsigned)LLVMGetEnumAttributeValue(alignment) : 1;
}

LLVMValueRef hd_ir_defined_callee(LLVMValueRef value)
{
    LLVMValueRef callee =
        LLVMIsACallInst(value) ? LLVMIsAFunction(LLVMGetCalledValue(value)) : NULL;
    return callee && !LLVMIsDeclaration(callee) ? callee : NULL;
}

bool hd_ir_calls_intrinsic(LLVMValueRef value, const char *name)
{
    if (!LLVMIsAIntrinsicInst(value))
        return false;
    /* The look-up is slow, so it only confirms that the name starts right. */
    LLVMValueRef callee = LLVMGetCalledValue(value);
    size_t size, length = strlen(name);
    const char *own = LLVMGetValueName2(callee, &size);
    return size >= length && !memcmp(own, name, length) &&
           LLVMGetIntrinsicID(callee) == LLVMLookupIntrinsicID(name, length);
}

bool hd_ir_calls_one_of(LLVMValueRef value, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (hd_ir_calls_intrinsic(value, names[i]))
            return true;
    return false;
}

bool hd_ir_is_hint(LLVMValueRef value)
{
    return hd_ir_calls_intrinsic(value, "llvm.experimental.noalias.scope.decl") ||
           hd_ir_calls_intrinsic(value, "llvm.assume");
}

static LLVMValueRef aligned(LLVMValueRef access, unsigned alignment)
{
    LLVMSetAlignment(access, alignment);
    return access;
}

LLVMValueRef hd_ir_masked_load(LLVMBuilderRef builder, LLVMTypeRef type, LLVMValueRef address,
                               LLVMValueRef mask, unsigned alignment)
{
    bool gathers = hd_ir_lanes(LLVMTypeOf(address)) > 0;
    if (!gathers && hd_ir_is_all_ones(mask))
        return aligned(LLVMBuildLoad2(builder, type, address, ""), alignment);
    LLVMValueRef call =
        hd_ir_intrinsic(builder, gathers ? "llvm.masked.gather" : "llvm.masked.load",
                        (LLVMTypeRef[]){type, LLVMTypeOf(address)}, 2,
                        (LLVMValueRef[]){address, mask, LLVMGetUndef(type)}, 3);
    hd_ir_add_attribute(call, 1, "align", alignment);
    return call;
}

LLVMValueRef hd_ir_masked_store(LLVMBuilderRef builder, LLVMValueRef value, LLVMValueRef address,
                                LLVMValueRef mask, unsigned alignment)
{
    bool scatters = hd_ir_lanes(LLVMTypeOf(address)) > 0;
    if (!scatters && hd_ir_is_all_ones(mask))
        return aligned(LLVMBuildStore(builder, value, address), alignment);
    LLVMValueRef call =
        hd_ir_intrinsic(builder, scatters ? "llvm.masked.scatter" : "llvm.masked.store",
                        (LLVMTypeRef[]){LLVMTypeOf(value), LLVMTypeOf(address)}, 2,
                        (LLVMValueRef[]){value, address, mask}, 3);
    hd_ir_add_attribute(call, 2, "align", alignment);
    return call;
}
