#include "ir/elementwise.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "ir/metadata.h"

enum {
    FLAG_NUW = 1 << 0,
    FLAG_NSW = 1 << 1,
    FLAG_EXACT = 1 << 2,
    FLAG_DISJOINT = 1 << 3,
    FLAG_NNEG = 1 << 4,
    FLAG_SAME_SIGN = 1 << 5,
};

typedef struct HdCallAttribute {
    LLVMAttributeIndex index;
    LLVMAttributeRef attribute;
} HdCallAttribute;

/* Intrinsics by the types in their mangled names: `r` is the result or its first member, `s` its
 * second member, and a digit an operand. */
typedef struct Family {
    const char *prefix, *overloads, *names;
} Family;

static const Family families[] = {
    {"llvm.", "r",
     "abs smax smin umax umin bitreverse bswap ctpop ctlz cttz fshl fshr clmul expect "
     "sadd.sat uadd.sat ssub.sat usub.sat sshl.sat ushl.sat "
     "smul.fix umul.fix sdiv.fix udiv.fix smul.fix.sat umul.fix.sat sdiv.fix.sat udiv.fix.sat "
     "sadd.with.overflow uadd.with.overflow ssub.with.overflow usub.with.overflow "
     "smul.with.overflow umul.with.overflow "
     "sqrt sin cos tan asin acos atan atan2 sinh cosh tanh sincos sincospi modf "
     "pow exp exp2 exp10 log log2 log10 fma fmuladd fabs copysign canonicalize arithmetic.fence "
     "floor ceil trunc rint nearbyint round roundeven "
     "minnum maxnum minimum maximum minimumnum maximumnum"},
    {"llvm.", "r0", "scmp ucmp lrint llrint lround llround fptosi.sat fptoui.sat fptrunc.round"},
    {"llvm.", "r1", "powi ldexp ptrmask"},
    {"llvm.", "rs", "frexp"},
    {"llvm.", "0", "is.fpclass"},
    {"llvm.experimental.constrained.", "r",
     "fadd fsub fmul fdiv frem fma fmuladd sqrt sin cos tan asin acos atan atan2 sinh cosh tanh "
     "pow powi exp exp2 log log2 log10 floor ceil trunc rint nearbyint round roundeven "
     "minnum maxnum minimum maximum"},
    {"llvm.experimental.constrained.", "r0",
     "fptosi fptoui sitofp uitofp fptrunc fpext lrint llrint lround llround"},
    {"llvm.experimental.constrained.", "r1", "ldexp"},
    {"llvm.experimental.constrained.", "0", "fcmp fcmps"},
};

typedef struct Variant {
    unsigned lanes;
    LLVMValueRef function;
} Variant;

typedef struct Callee {
    const Family *family; /* NULL if it is not element-wise */
    HD_LIST(Variant) variants;
} Callee;

HdAttachments hd_attachments_read(HdArena *arena, LLVMValueRef instruction)
{
    HdAttachments attachments = {0};
    if (!LLVMHasMetadata(instruction))
        return attachments;
    LLVMContextRef context = LLVMGetValueContext(instruction);
    size_t count;
    LLVMValueMetadataEntry *entries =
        LLVMInstructionGetAllMetadataOtherThanDebugLoc(instruction, &count);
    for (unsigned i = 0; i < count; i++) {
        unsigned kind = LLVMValueMetadataEntriesGetKind(entries, i);
        /* These two speak of the very address that the whole access has. */
        if (kind == hd_ir_metadata_kind(context, "tbaa.struct") ||
            kind == hd_ir_metadata_kind(context, "invariant.group"))
            continue;
        LLVMMetadataRef node = LLVMValueMetadataEntriesGetMetadata(entries, i);
        hd_push(arena, &attachments, (HdAttachment){kind, LLVMMetadataAsValue(context, node)});
    }
    LLVMDisposeValueMetadataEntries(entries);
    return attachments;
}

void hd_attachments_apply(HdAttachments attachments, LLVMValueRef instruction)
{
    HD_EACH (i, attachments)
        LLVMSetMetadata(instruction, attachments.items[i].kind, attachments.items[i].node);
}

LLVMTypeRef hd_ir_with_lanes(LLVMTypeRef type, unsigned lanes)
{
    if (!hd_ir_lanes(type))
        return type;
    LLVMTypeRef element = LLVMGetElementType(type);
    return lanes == 1 ? element : LLVMVectorType(element, lanes);
}

static const Family *find_family(unsigned id)
{
    for (size_t i = 0; i < HD_COUNT(families); i++) {
        for (const char *word = families[i].names; *word; word += *word == ' ') {
            int length = (int)strcspn(word, " ");
            char name[64];
            int size = snprintf(name, sizeof name, "%s%.*s", families[i].prefix, length, word);
            if (LLVMLookupIntrinsicID(name, (size_t)size) == id)
                return &families[i];
            word += length;
        }
    }
    return NULL;
}

static Callee *callee_of(HdIntrinsicCache *cache, LLVMValueRef call)
{
    LLVMValueRef function = LLVMGetCalledValue(call);
    Callee *callee = hd_map_get(&cache->by_callee, function);
    if (!callee) {
        unsigned id = LLVMGetIntrinsicID(function);
        callee = hd_new(cache->arena, Callee);
        callee->family = id ? find_family(id) : NULL;
        hd_map_put(cache->arena, &cache->by_callee, function, callee);
    }
    return callee;
}

bool hd_is_elementwise(HdIntrinsicCache *cache, LLVMValueRef instruction)
{
    switch (LLVMGetInstructionOpcode(instruction)) {
    case LLVMFNeg:
    case LLVMICmp:
    case LLVMFCmp:
    case LLVMSelect:
    case LLVMFreeze:
    case LLVMGetElementPtr:
    case LLVMPHI:
        return true;
    case LLVMBitCast:
        return hd_ir_lanes(LLVMTypeOf(instruction)) ==
               hd_ir_lanes(LLVMTypeOf(LLVMGetOperand(instruction, 0)));
    case LLVMCall:
        return LLVMIsAIntrinsicInst(instruction) && !LLVMGetNumOperandBundles(instruction) &&
               callee_of(cache, instruction)->family;
    default:
        return LLVMIsABinaryOperator(instruction) || LLVMIsACastInst(instruction);
    }
}

/* LLVM's getters give garbage for an opcode that lacks the flag. */
static unsigned read_flags(LLVMValueRef instruction, LLVMOpcode opcode)
{
    switch (opcode) {
    case LLVMAdd:
    case LLVMSub:
    case LLVMMul:
    case LLVMShl:
    case LLVMTrunc:
        return (LLVMGetNUW(instruction) ? FLAG_NUW : 0) | (LLVMGetNSW(instruction) ? FLAG_NSW : 0);
    case LLVMUDiv:
    case LLVMSDiv:
    case LLVMLShr:
    case LLVMAShr:
        return LLVMGetExact(instruction) ? FLAG_EXACT : 0;
    case LLVMOr:
        return LLVMGetIsDisjoint(instruction) ? FLAG_DISJOINT : 0;
    case LLVMZExt:
    case LLVMUIToFP:
        return LLVMGetNNeg(instruction) ? FLAG_NNEG : 0;
    case LLVMICmp:
        return LLVMGetICmpSameSign(instruction) ? FLAG_SAME_SIGN : 0;
    default:
        return 0;
    }
}

static void apply_flags(unsigned flags, LLVMValueRef instruction)
{
    if (flags & FLAG_NUW)
        LLVMSetNUW(instruction, true);
    if (flags & FLAG_NSW)
        LLVMSetNSW(instruction, true);
    if (flags & FLAG_EXACT)
        LLVMSetExact(instruction, true);
    if (flags & FLAG_DISJOINT)
        LLVMSetIsDisjoint(instruction, true);
    if (flags & FLAG_NNEG)
        LLVMSetNNeg(instruction, true);
    if (flags & FLAG_SAME_SIGN)
        LLVMSetICmpSameSign(instruction, true);
}

static void read_attributes(HdArena *arena, HdElementwise *operation, LLVMAttributeIndex index)
{
    unsigned count = LLVMGetCallSiteAttributeCount(operation->model, index);
    if (!count)
        return;
    LLVMAttributeRef *attributes = hd_new_array(arena, LLVMAttributeRef, count);
    LLVMGetCallSiteAttributes(operation->model, index, attributes);
    for (unsigned i = 0; i < count; i++)
        hd_push(arena, &operation->attributes, (HdCallAttribute){index, attributes[i]});
}

HdElementwise hd_elementwise_read(HdArena *arena, HdIntrinsicCache *cache, LLVMValueRef instruction)
{
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    HdElementwise operation = {
        .model = instruction,
        .opcode = opcode,
        .flags = read_flags(instruction, opcode),
        .attachments = hd_attachments_read(arena, instruction),
        .cache = cache,
    };
    if (LLVMCanValueUseFastMathFlags(instruction))
        operation.fast_math = LLVMGetFastMathFlags(instruction);
    if (opcode == LLVMCall) {
        operation.operand_count = LLVMGetNumArgOperands(instruction);
        read_attributes(arena, &operation, LLVMAttributeFunctionIndex);
        for (unsigned i = LLVMAttributeReturnIndex; i <= operation.operand_count; i++)
            read_attributes(arena, &operation, i);
    } else if (opcode != LLVMPHI) {
        operation.operand_count = (unsigned)LLVMGetNumOperands(instruction);
    }
    return operation;
}

static LLVMTypeRef overloaded_type(LLVMValueRef call, char place)
{
    if (place != 'r' && place != 's')
        return LLVMTypeOf(LLVMGetOperand(call, place - '0'));
    LLVMTypeRef result = LLVMTypeOf(call);
    if (LLVMGetTypeKind(result) != LLVMStructTypeKind)
        return result;
    return LLVMStructGetTypeAtIndex(result, place == 's');
}

static LLVMValueRef declare(HdIntrinsicCache *cache, LLVMValueRef call, unsigned lanes)
{
    Callee *callee = callee_of(cache, call);
    HD_EACH (i, callee->variants)
        if (callee->variants.items[i].lanes == lanes)
            return callee->variants.items[i].function;

    assert(callee->family);
    LLVMTypeRef types[2];
    size_t count = 0;
    for (const char *place = callee->family->overloads; *place; place++)
        types[count++] = hd_ir_with_lanes(overloaded_type(call, *place), lanes);
    LLVMValueRef old = LLVMGetCalledValue(call);
    LLVMValueRef function = LLVMGetIntrinsicDeclaration(LLVMGetGlobalParent(old),
                                                        LLVMGetIntrinsicID(old), types, count);
    hd_push(cache->arena, &callee->variants, (Variant){lanes, function});
    return function;
}

static LLVMValueRef build_call(LLVMBuilderRef builder, const HdElementwise *operation,
                               LLVMValueRef *operands, unsigned lanes)
{
    LLVMValueRef function = declare(operation->cache, operation->model, lanes);
    LLVMValueRef call = LLVMBuildCall2(builder, LLVMGlobalGetValueType(function), function,
                                       operands, operation->operand_count, "");
    HD_EACH (i, operation->attributes)
        LLVMAddCallSiteAttribute(call, operation->attributes.items[i].index,
                                 operation->attributes.items[i].attribute);
    return call;
}

static LLVMValueRef build_bare(LLVMBuilderRef builder, const HdElementwise *operation,
                               LLVMValueRef *operands, unsigned lanes)
{
    LLVMValueRef model = operation->model;
    switch (operation->opcode) {
    case LLVMFNeg:
        return LLVMBuildFNeg(builder, operands[0], "");
    case LLVMFreeze:
        return LLVMBuildFreeze(builder, operands[0], "");
    case LLVMICmp:
        return LLVMBuildICmp(builder, LLVMGetICmpPredicate(model), operands[0], operands[1], "");
    case LLVMFCmp:
        return LLVMBuildFCmp(builder, LLVMGetFCmpPredicate(model), operands[0], operands[1], "");
    case LLVMSelect:
        return LLVMBuildSelect(builder, operands[0], operands[1], operands[2], "");
    case LLVMGetElementPtr:
        return LLVMBuildGEPWithNoWrapFlags(builder, LLVMGetGEPSourceElementType(model), operands[0],
                                           operands + 1, operation->operand_count - 1, "",
                                           LLVMGEPGetNoWrapFlags(model));
    case LLVMPHI:
        return LLVMBuildPhi(builder, hd_ir_with_lanes(LLVMTypeOf(model), lanes), "");
    case LLVMCall:
        return build_call(builder, operation, operands, lanes);
    default:
        if (operation->operand_count == 2)
            return LLVMBuildBinOp(builder, operation->opcode, operands[0], operands[1], "");
        return LLVMBuildCast(builder, operation->opcode, operands[0],
                             hd_ir_with_lanes(LLVMTypeOf(model), lanes), "");
    }
}

LLVMValueRef hd_elementwise_build(LLVMBuilderRef builder, const HdElementwise *operation,
                                  LLVMValueRef *operands, unsigned lanes)
{
    LLVMValueRef result = build_bare(builder, operation, operands, lanes);
    bool is_plain = !operation->flags && !operation->fast_math && !operation->attachments.count;
    /* The builder folds constants, and a bitcast to the same type. */
    if (is_plain || LLVMIsConstant(result) ||
        (operation->opcode == LLVMBitCast && result == operands[0]))
        return result;
    apply_flags(operation->flags, result);
    if (operation->fast_math)
        LLVMSetFastMathFlags(result, operation->fast_math);
    hd_attachments_apply(operation->attachments, result);
    return result;
}
