/* The table of opcodes, and the types that each needs of its operands. The builder folds constants
 * and trusts its operands, so these checks cannot be left to the verifier. */
#include <string.h>

#include "editor/editor.h"

static LLVMTypeRef type_at(const HdBuilding *b, unsigned index)
{
    return LLVMTypeOf(b->values[index]);
}

static bool expect(const HdBuilding *b, unsigned index, bool (*test)(LLVMTypeRef type),
                   const char *expected)
{
    return hd_require_sort(b->editor, test(type_at(b, index)), type_at(b, index), expected);
}

static bool expect_type(const HdBuilding *b, unsigned index, LLVMTypeRef type)
{
    return hd_require_type(b->editor, type_at(b, index), type);
}

static bool is_integer(LLVMTypeRef type)
{
    return LLVMGetTypeKind(type) == LLVMIntegerTypeKind;
}

static bool is_pointer(LLVMTypeRef type)
{
    return LLVMGetTypeKind(type) == LLVMPointerTypeKind;
}

static bool is_vector(LLVMTypeRef type)
{
    return hd_ir_lanes(type);
}

static LLVMTypeRef bool_type(const HdBuilding *b)
{
    return LLVMInt1TypeInContext(b->editor->run->context);
}

/* Whether an operand is a constant below `limit`. */
static bool expect_index(const HdBuilding *b, LLVMValueRef value, uint64_t limit, unsigned *index)
{
    bool fits = LLVMIsAConstantInt(value) && is_integer(LLVMTypeOf(value)) &&
                LLVMGetIntTypeWidth(LLVMTypeOf(value)) <= 64 &&
                LLVMConstIntGetZExtValue(value) < limit;
    *index = fits ? LLVMConstIntGetZExtValue(value) : 0;
    return hd_require(b->editor, fits, "expected a constant integer below %llu",
                      (unsigned long long)limit);
}

/* ---- Arithmetic ---- */

static LLVMValueRef binary(const HdBuilding *b)
{
    return expect_type(b, 1, type_at(b, 0))
               ? LLVMBuildBinOp(b->builder, b->opcode, b->values[0], b->values[1], "")
               : NULL;
}

static LLVMValueRef integer_math(const HdBuilding *b)
{
    return expect(b, 0, hd_holds_integers, "integers") ? binary(b) : NULL;
}

static LLVMValueRef real_math(const HdBuilding *b)
{
    if (!expect(b, 0, hd_holds_reals, "floating-point numbers"))
        return NULL;
    return b->opcode == LLVMFNeg ? LLVMBuildFNeg(b->builder, b->values[0], "") : binary(b);
}

static LLVMValueRef freeze(const HdBuilding *b)
{
    return LLVMBuildFreeze(b->builder, b->values[0], "");
}

/* In the order of LLVM's enums. */
static const char *const integer_predicates[] = {"eq",  "ne",  "ugt", "uge", "ult", "ule",
                                                 "sgt", "sge", "slt", "sle", NULL};
static const char *const real_predicates[] = {"false", "oeq", "ogt", "oge",  "olt", "ole",
                                              "one",   "ord", "uno", "ueq",  "ugt", "uge",
                                              "ult",   "ule", "une", "true", NULL};
static const char *const atomic_operations[] = {"xchg", "add", "sub", "and",  "nand", "or",
                                                "xor",  "max", "min", "umax", "umin", NULL};

const char *hd_predicate_name(LLVMValueRef instruction)
{
    if (LLVMIsAICmpInst(instruction))
        return integer_predicates[LLVMGetICmpPredicate(instruction) - LLVMIntEQ];
    if (LLVMIsAFCmpInst(instruction))
        return real_predicates[LLVMGetFCmpPredicate(instruction)];
    if (!LLVMIsAAtomicRMWInst(instruction))
        return NULL;
    LLVMAtomicRMWBinOp operation = LLVMGetAtomicRMWBinOp(instruction);
    return operation <= LLVMAtomicRMWBinOpUMin ? atomic_operations[operation] : "other";
}

/* Negative after a complaint. */
static int find_detail(const HdBuilding *b, const char *const *names)
{
    for (int i = 0; names[i]; i++)
        if (!strcmp(names[i], b->detail))
            return i;
    hd_complain(b->editor, "%s has no '%.200s'", hd_opcode_name(b->opcode), b->detail);
    return -1;
}

static bool is_comparable(LLVMTypeRef type)
{
    return hd_holds_integers(type) || hd_holds_pointers(type);
}

static LLVMValueRef icmp(const HdBuilding *b)
{
    int at = find_detail(b, integer_predicates);
    return at >= 0 && expect(b, 0, is_comparable, "integers or pointers") &&
                   expect_type(b, 1, type_at(b, 0))
               ? LLVMBuildICmp(b->builder, LLVMIntEQ + at, b->values[0], b->values[1], "")
               : NULL;
}

static LLVMValueRef fcmp(const HdBuilding *b)
{
    int at = find_detail(b, real_predicates);
    return at >= 0 && expect(b, 0, hd_holds_reals, "floating-point numbers") &&
                   expect_type(b, 1, type_at(b, 0))
               ? LLVMBuildFCmp(b->builder, at, b->values[0], b->values[1], "")
               : NULL;
}

static LLVMValueRef choose(const HdBuilding *b)
{
    LLVMTypeRef condition =
        is_vector(type_at(b, 0)) ? hd_ir_type_like(bool_type(b), type_at(b, 1)) : bool_type(b);
    return expect_type(b, 0, condition) && expect_type(b, 2, type_at(b, 1))
               ? LLVMBuildSelect(b->builder, b->values[0], b->values[1], b->values[2], "")
               : NULL;
}

static bool can_cast(LLVMTargetDataRef layout, LLVMOpcode opcode, LLVMTypeRef from, LLVMTypeRef to)
{
    if (hd_ir_is_aggregate(from) || hd_ir_is_aggregate(to))
        return false;
    uint64_t old_bits = LLVMSizeOfTypeInBits(layout, from);
    uint64_t new_bits = LLVMSizeOfTypeInBits(layout, to);
    if (opcode == LLVMBitCast)
        return from == to ||
               (old_bits == new_bits && !hd_holds_pointers(from) && !hd_holds_pointers(to));
    if (hd_ir_lanes(from) != hd_ir_lanes(to))
        return false;
    switch (opcode) {
    case LLVMTrunc:
        return hd_holds_integers(from) && hd_holds_integers(to) && new_bits < old_bits;
    case LLVMZExt:
    case LLVMSExt:
        return hd_holds_integers(from) && hd_holds_integers(to) && new_bits > old_bits;
    case LLVMFPTrunc:
        return hd_holds_reals(from) && hd_holds_reals(to) && new_bits < old_bits;
    case LLVMFPExt:
        return hd_holds_reals(from) && hd_holds_reals(to) && new_bits > old_bits;
    case LLVMFPToUI:
    case LLVMFPToSI:
        return hd_holds_reals(from) && hd_holds_integers(to);
    case LLVMUIToFP:
    case LLVMSIToFP:
        return hd_holds_integers(from) && hd_holds_reals(to);
    case LLVMPtrToInt:
        return hd_holds_pointers(from) && hd_holds_integers(to);
    case LLVMIntToPtr:
        return hd_holds_integers(from) && hd_holds_pointers(to);
    default:
        return hd_holds_pointers(from) && hd_holds_pointers(to) && from != to;
    }
}

static LLVMValueRef cast(const HdBuilding *b)
{
    return hd_require_sort(b->editor,
                           can_cast(b->editor->run->layout, b->opcode, type_at(b, 0), b->types[0]),
                           b->types[0], "a type that this cast can give for that operand")
               ? LLVMBuildCast(b->builder, b->opcode, b->values[0], b->types[0], "")
               : NULL;
}

/* ---- Memory ---- */

static LLVMValueRef allocate(const HdBuilding *b)
{
    return LLVMBuildAlloca(b->builder, b->types[0], "");
}

static LLVMValueRef load(const HdBuilding *b)
{
    return expect(b, 0, is_pointer, "a pointer")
               ? LLVMBuildLoad2(b->builder, b->types[0], b->values[0], "")
               : NULL;
}

static LLVMValueRef store(const HdBuilding *b)
{
    return expect(b, 1, is_pointer, "a pointer")
               ? LLVMBuildStore(b->builder, b->values[0], b->values[1])
               : NULL;
}

static LLVMValueRef atomic(const HdBuilding *b)
{
    int at = find_detail(b, atomic_operations);
    return at >= 0 && expect(b, 0, is_pointer, "a pointer") &&
                   expect(b, 1, is_integer, "an integer") &&
                   hd_require(b->editor,
                              __builtin_popcount(LLVMGetIntTypeWidth(type_at(b, 1))) == 1 &&
                                  LLVMGetIntTypeWidth(type_at(b, 1)) >= 8,
                              "an atomic integer's size in bytes must be a power of two")
               ? LLVMBuildAtomicRMW(b->builder, at, b->values[0], b->values[1],
                                    LLVMAtomicOrderingSequentiallyConsistent, false)
               : NULL;
}

static LLVMValueRef gep(const HdBuilding *b)
{
    if (!expect(b, 0, hd_holds_pointers, "pointers"))
        return NULL;
    unsigned lanes = hd_ir_lanes(type_at(b, 0));
    LLVMTypeRef type = b->types[0];
    for (unsigned i = 1; i < b->value_count; i++) {
        unsigned own = hd_ir_lanes(type_at(b, i)), member = 0;
        if (!expect(b, i, hd_holds_integers, "integers") ||
            !hd_require(b->editor, !own || !lanes || own == lanes, "the lane counts differ"))
            return NULL;
        lanes = HD_MAX(lanes, own);
        if (i == 1)
            continue;
        if (!hd_require_sort(b->editor, hd_ir_is_aggregate(type), type,
                             "a struct or array to index") ||
            (LLVMGetTypeKind(type) == LLVMStructTypeKind &&
             !(expect_type(b, i, LLVMInt32TypeInContext(b->editor->run->context)) &&
               expect_index(b, b->values[i], hd_ir_part_count(type), &member))))
            return NULL;
        type = hd_ir_part_type(type, member);
    }
    return LLVMBuildGEP2(b->builder, b->types[0], b->values[0], b->values + 1, b->value_count - 1,
                         "");
}

/* ---- Vectors and aggregates ---- */

static LLVMValueRef lane(const HdBuilding *b)
{
    if (!expect(b, 0, is_vector, "a vector") ||
        !expect(b, b->value_count - 1, is_integer, "an integer"))
        return NULL;
    if (b->opcode == LLVMExtractElement)
        return LLVMBuildExtractElement(b->builder, b->values[0], b->values[1], "");
    return expect_type(b, 1, LLVMGetElementType(type_at(b, 0)))
               ? LLVMBuildInsertElement(b->builder, b->values[0], b->values[1], b->values[2], "")
               : NULL;
}

static LLVMValueRef member(const HdBuilding *b)
{
    unsigned index;
    if (!expect(b, 0, hd_ir_is_aggregate, "a struct or an array") ||
        !expect_index(b, b->values[b->value_count - 1], hd_ir_part_count(type_at(b, 0)), &index))
        return NULL;
    if (b->opcode == LLVMExtractValue)
        return LLVMBuildExtractValue(b->builder, b->values[0], index, "");
    return expect_type(b, 1, hd_ir_part_type(type_at(b, 0), index))
               ? LLVMBuildInsertValue(b->builder, b->values[0], b->values[1], index, "")
               : NULL;
}

static LLVMValueRef shuffle(const HdBuilding *b)
{
    LLVMValueRef mask = b->values[2];
    LLVMTypeRef i32 = LLVMInt32TypeInContext(b->editor->run->context);
    if (!expect(b, 0, is_vector, "a vector") || !expect_type(b, 1, type_at(b, 0)) ||
        !expect(b, 2, is_vector, "a vector") ||
        !expect_type(b, 2, hd_ir_type_like(i32, type_at(b, 2))) ||
        !hd_require(b->editor, LLVMIsConstant(mask) && LLVMGetAggregateElement(mask, 0),
                    "a shuffle's mask must be constant"))
        return NULL;
    for (unsigned i = 0, index; i < hd_ir_lanes(type_at(b, 2)); i++) {
        LLVMValueRef pick = LLVMGetAggregateElement(mask, i);
        if (!LLVMIsUndef(pick) && !expect_index(b, pick, 2 * hd_ir_lanes(type_at(b, 0)), &index))
            return NULL;
    }
    return LLVMBuildShuffleVector(b->builder, b->values[0], b->values[1], mask, "");
}

static LLVMValueRef splat(const HdBuilding *b)
{
    return hd_require_sort(b->editor, is_vector(b->types[0]), b->types[0], "a vector type") &&
                   expect_type(b, 0, LLVMGetElementType(b->types[0]))
               ? hd_ir_splat(b->builder, b->values[0], hd_ir_lanes(b->types[0]))
               : NULL;
}

/* ---- Calls and control flow ---- */

static LLVMValueRef call_with(const HdBuilding *b, LLVMValueRef function, unsigned first)
{
    LLVMTypeRef type = LLVMGlobalGetValueType(function);
    unsigned count = b->value_count - first, wanted = LLVMCountParams(function);
    if (!hd_require(b->editor, count == wanted || (count > wanted && LLVMIsFunctionVarArg(type)),
                    "expected %u arguments, got %u", wanted, count))
        return NULL;
    for (unsigned i = 0; i < wanted; i++)
        if (!expect_type(b, first + i, LLVMTypeOf(LLVMGetParam(function, i))))
            return NULL;
    LLVMValueRef call = LLVMBuildCall2(b->builder, type, function, b->values + first, count, "");
    LLVMSetInstructionCallConv(call, LLVMGetFunctionCallConv(function));
    return call;
}

static LLVMValueRef call(const HdBuilding *b)
{
    return hd_require(b->editor, LLVMIsAFunction(b->values[0]), "expected a function to call")
               ? call_with(b, b->values[0], 1)
               : NULL;
}

/* The first type is the result. The others go in the name, or else the first argument's does. */
static LLVMValueRef intrinsic(const HdBuilding *b)
{
    HdEditor *editor = b->editor;
    const char *name = b->detail;
    unsigned id = LLVMLookupIntrinsicID(name, strlen(name));
    if (!hd_require(editor, id, "'%.200s' is not an intrinsic that LLVM knows", name))
        return NULL;
    LLVMTypeRef *parameters = hd_new_array(&editor->arena, LLVMTypeRef, b->value_count);
    for (unsigned i = 0; i < b->value_count; i++)
        parameters[i] = type_at(b, i);
    if (LLVMIntrinsicIsOverloaded(id)) {
        LLVMTypeRef *overloads = b->type_count > 1 ? b->types + 1 : parameters;
        unsigned count = b->type_count > 1 ? b->type_count - 1 : HD_MIN(b->value_count, 1);
        for (unsigned i = 0; i < count; i++)
            if (!hd_require_sort(editor, !hd_ir_is_aggregate(overloads[i]), overloads[i],
                                 "a scalar or vector type"))
                return NULL;
        size_t size;
        char *mangled =
            LLVMIntrinsicCopyOverloadedName2(editor->input->module, id, overloads, count, &size);
        name = hd_arena_copy(&editor->arena, mangled, size);
        LLVMDisposeMessage(mangled);
    }
    LLVMValueRef function =
        hd_declare(editor, name, LLVMFunctionType(b->types[0], parameters, b->value_count, false));
    return function ? call_with(b, function, 0) : NULL;
}

static LLVMValueRef phi(const HdBuilding *b)
{
    LLVMBasicBlockRef block = LLVMGetInsertBlock(b->builder);
    LLVMPositionBuilderBeforeDbgRecords(b->builder, block, LLVMGetFirstInstruction(block));
    return LLVMBuildPhi(b->builder, b->types[0], "");
}

static LLVMBasicBlockRef block_at(const HdBuilding *b, unsigned index)
{
    return LLVMValueAsBasicBlock(b->values[index]);
}

static LLVMValueRef jump(const HdBuilding *b)
{
    return LLVMBuildBr(b->builder, block_at(b, 0));
}

static LLVMValueRef branch(const HdBuilding *b)
{
    return expect_type(b, 0, bool_type(b))
               ? LLVMBuildCondBr(b->builder, b->values[0], block_at(b, 1), block_at(b, 2))
               : NULL;
}

static LLVMValueRef dispatch(const HdBuilding *b)
{
    if (!expect(b, 0, is_integer, "an integer"))
        return NULL;
    for (unsigned i = 2; i < b->value_count; i += 2)
        if (!expect_type(b, i, type_at(b, 0)) ||
            !hd_require(b->editor, LLVMIsAConstantInt(b->values[i]), "a case must be constant"))
            return NULL;
    LLVMValueRef result =
        LLVMBuildSwitch(b->builder, b->values[0], block_at(b, 1), b->value_count / 2 - 1);
    for (unsigned i = 2; i < b->value_count; i += 2)
        LLVMAddCase(result, b->values[i], block_at(b, i + 1));
    return result;
}

static LLVMValueRef leave(const HdBuilding *b)
{
    LLVMValueRef function = LLVMGetBasicBlockParent(LLVMGetInsertBlock(b->builder));
    LLVMTypeRef type =
        b->value_count ? type_at(b, 0) : LLVMVoidTypeInContext(b->editor->run->context);
    if (!hd_require(b->editor, b->value_count <= 1, "ret takes at most one value") ||
        !hd_require_type(b->editor, type, LLVMGetReturnType(LLVMGlobalGetValueType(function))))
        return NULL;
    return b->value_count ? LLVMBuildRet(b->builder, b->values[0]) : LLVMBuildRetVoid(b->builder);
}

static LLVMValueRef unreachable(const HdBuilding *b)
{
    return LLVMBuildUnreachable(b->builder);
}

static const HdOpcode opcodes[] = {
    {"load", LLVMLoad, "tv", load},
    {"store", LLVMStore, "vv", store},
    {"call", LLVMCall, "v*v", call},
    {"getelementptr", LLVMGetElementPtr, "tv*i", gep},
    {"add", LLVMAdd, "vv", integer_math},
    {"sub", LLVMSub, "vv", integer_math},
    {"mul", LLVMMul, "vv", integer_math},
    {"udiv", LLVMUDiv, "vv", integer_math},
    {"sdiv", LLVMSDiv, "vv", integer_math},
    {"urem", LLVMURem, "vv", integer_math},
    {"srem", LLVMSRem, "vv", integer_math},
    {"shl", LLVMShl, "vv", integer_math},
    {"lshr", LLVMLShr, "vv", integer_math},
    {"ashr", LLVMAShr, "vv", integer_math},
    {"and", LLVMAnd, "vv", integer_math},
    {"or", LLVMOr, "vv", integer_math},
    {"xor", LLVMXor, "vv", integer_math},
    {"fneg", LLVMFNeg, "v", real_math},
    {"fadd", LLVMFAdd, "vv", real_math},
    {"fsub", LLVMFSub, "vv", real_math},
    {"fmul", LLVMFMul, "vv", real_math},
    {"fdiv", LLVMFDiv, "vv", real_math},
    {"frem", LLVMFRem, "vv", real_math},
    {"icmp", LLVMICmp, "dvv", icmp},
    {"fcmp", LLVMFCmp, "dvv", fcmp},
    {"select", LLVMSelect, "vvv", choose},
    {"freeze", LLVMFreeze, "v", freeze},
    {"trunc", LLVMTrunc, "vt", cast},
    {"zext", LLVMZExt, "vt", cast},
    {"sext", LLVMSExt, "vt", cast},
    {"fptrunc", LLVMFPTrunc, "vt", cast},
    {"fpext", LLVMFPExt, "vt", cast},
    {"fptoui", LLVMFPToUI, "vt", cast},
    {"fptosi", LLVMFPToSI, "vt", cast},
    {"uitofp", LLVMUIToFP, "vt", cast},
    {"sitofp", LLVMSIToFP, "vt", cast},
    {"ptrtoint", LLVMPtrToInt, "vt", cast},
    {"inttoptr", LLVMIntToPtr, "vt", cast},
    {"bitcast", LLVMBitCast, "vt", cast},
    {"addrspacecast", LLVMAddrSpaceCast, "vt", cast},
    {"alloca", LLVMAlloca, "t", allocate},
    {"atomicrmw", LLVMAtomicRMW, "dvv", atomic},
    {"extractelement", LLVMExtractElement, "vi", lane},
    {"insertelement", LLVMInsertElement, "vvi", lane},
    {"shufflevector", LLVMShuffleVector, "vvv", shuffle},
    {"extractvalue", LLVMExtractValue, "vi", member},
    {"insertvalue", LLVMInsertValue, "vvi", member},
    {"phi", LLVMPHI, "t", phi},
    {"br", LLVMBr, "b.", jump},
    {"switch", LLVMSwitch, "vb*vb.", dispatch},
    {"ret", LLVMRet, "*v.", leave},
    {"unreachable", LLVMUnreachable, ".", unreachable},

    {"cond_br", 0, "vbb.", branch},
    {"splat", 0, "vt", splat},
    {"intrinsic", 0, "dr*?", intrinsic},

    {"ptrtoaddr", .llvm = LLVMPtrToAddr},
    {"cmpxchg", .llvm = LLVMAtomicCmpXchg},
    {"fence", .llvm = LLVMFence},
    {"va_arg", .llvm = LLVMVAArg},
    {"indirectbr", .llvm = LLVMIndirectBr},
    {"callbr", .llvm = LLVMCallBr},
    {"invoke", .llvm = LLVMInvoke},
    {"resume", .llvm = LLVMResume},
    {"landingpad", .llvm = LLVMLandingPad},
    {"cleanuppad", .llvm = LLVMCleanupPad},
    {"cleanupret", .llvm = LLVMCleanupRet},
    {"catchpad", .llvm = LLVMCatchPad},
    {"catchret", .llvm = LLVMCatchRet},
    {"catchswitch", .llvm = LLVMCatchSwitch},
};

const HdOpcode *hd_opcode_find(const char *name)
{
    for (size_t i = 0; i < HD_COUNT(opcodes); i++)
        if (opcodes[i].name[0] == name[0] && !strcmp(opcodes[i].name, name))
            return &opcodes[i];
    return NULL;
}

const char *hd_opcode_name(LLVMOpcode opcode)
{
    for (size_t i = 0; i < HD_COUNT(opcodes); i++)
        if (opcodes[i].llvm == opcode)
            return opcodes[i].name;
    return NULL;
}

bool hd_opcode_describe(size_t index, HdOpcodeInfo *info)
{
    if (index >= HD_COUNT(opcodes))
        return false;
    const HdOpcode *opcode = &opcodes[index];
    const char *signature = opcode->build ? opcode->signature : "";
    *info = (HdOpcodeInfo){
        .name = opcode->name,
        .is_instruction = opcode->llvm != 0,
        .can_build = opcode->build != NULL,
        .needs_detail = signature[0] == 'd',
        .takes_indices = strchr(signature, 'i') != NULL,
    };
    return true;
}
