/* Builds the instructions that stand for a constant or a step of a GEP. None can trap, so each goes
 * as far out of loops as its operands allow, and serves every later use that it dominates. */
#include "passes/general/preselect.h"

#include "ir/gep.h"

enum {
    DEEPEST_CONSTANT = 256, /* a deeper one stays constant */
    MOST_LOOPS_LEFT = 32,
    MOST_OPERANDS = 3, /* of an expression other than a GEP */
};

/* ---- Placement ---- */

HdExposer hd_exposer_create(HdPassRun *run, HdPool *pool, HdArena *arena, LLVMValueRef function)
{
    const HdCfg *cfg = hd_cfg_build(arena, function);
    HdBlock **landings = hd_new_array(arena, HdBlock *, cfg->blocks.count);
    HdBlock **hosts = hd_new_array(arena, HdBlock *, cfg->blocks.count);
    HD_EACH (i, cfg->blocks) {
        HdBlock *block = cfg->blocks.items[i];
        bool is_closed = LLVMIsACatchSwitchInst(LLVMGetBasicBlockTerminator(block->ref)) != NULL;
        hosts[i] = is_closed ? hosts[block->dominator->index] : block;
        if (!block->loop || block->loop->header != block)
            continue;
        /* Without a preheader, the dominator may be inside an earlier loop. */
        HdBlock *landing = block->dominator;
        while (landing->loop && landing->loop != block->loop->parent)
            landing = landings[landing->loop->header->index];
        landings[i] = hosts[landing->index];
    }
    return (HdExposer){
        .run = run, .pool = pool, .arena = arena, .cfg = cfg, .hosts = hosts, .landings = landings};
}

void hd_exposer_move(HdExposer *exposer, const HdBlock *block, LLVMValueRef user)
{
    exposer->block = exposer->hosts[block->index];
    exposer->user =
        exposer->block == block ? user : LLVMGetBasicBlockTerminator(exposer->block->ref);
}

static bool reaches(const HdExposer *exposer, LLVMValueRef value, const HdBlock *block)
{
    const HdBlock *home = hd_cfg_block_of(exposer->cfg, value);
    return !home || hd_block_dominates(home, block);
}

/* Positions the builder for an instruction with these operands, which all reach the user. */
static LLVMBuilderRef place(HdExposer *exposer, const LLVMValueRef *operands, unsigned count)
{
    const HdBlock *block = exposer->block;
    LLVMValueRef before = exposer->user;
    unsigned levels = exposer->run->options[HD_PRESELECT_HOIST] ? MOST_LOOPS_LEFT : 0;
    for (; levels && block->loop; levels--) {
        block = exposer->landings[block->loop->header->index];
        LLVMValueRef end = LLVMGetBasicBlockTerminator(block->ref);
        bool is_invariant = true;
        for (unsigned i = 0; i < count; i++)
            is_invariant &= operands[i] != end && reaches(exposer, operands[i], block);
        if (!is_invariant)
            break;
        before = end;
    }
    hd_pass_position(exposer->run, before);
    return exposer->run->builder;
}

/* The last value is the only one worth keeping: the walk never returns to a subtree that it left.
 */
static LLVMValueRef find_shared(const HdExposer *exposer, const void *key)
{
    LLVMValueRef value = hd_map_get(&exposer->values, key);
    return value && reaches(exposer, value, exposer->block) ? value : NULL;
}

/* ---- Building without folding ---- */

/* The builder folds constants, so an instruction is built on a stand-in for its first operand. */
static LLVMValueRef stand_in(LLVMBuilderRef builder, LLVMTypeRef type)
{
    return LLVMBuildFreeze(builder, LLVMGetPoison(type), "");
}

static LLVMValueRef with_first(LLVMValueRef instruction, LLVMValueRef operand)
{
    LLVMValueRef standing = LLVMGetOperand(instruction, 0);
    LLVMSetOperand(instruction, 0, operand);
    LLVMInstructionEraseFromParent(standing);
    return instruction;
}

/* A cast to the same type, which instruction selection does not see through from another block. */
static LLVMValueRef build_copy(HdExposer *exposer, LLVMValueRef scalar)
{
    LLVMBuilderRef builder = place(exposer, NULL, 0);
    LLVMTypeRef type = LLVMTypeOf(scalar);
    LLVMValueRef other = stand_in(builder, LLVMVectorType(type, 1));
    return with_first(LLVMBuildBitCast(builder, other, type, ""), scalar);
}

/* ---- What a constant holds ---- */

typedef struct Contents {
    bool has_expression, has_global;
    bool is_fixed; /* it depends on the thread, or cannot be taken apart */
    unsigned height;
} Contents;

static bool is_aggregate(LLVMValueRef value)
{
    return LLVMIsAConstantStruct(value) || LLVMIsAConstantArray(value) ||
           LLVMIsAConstantVector(value);
}

static Contents contents_of(HdExposer *exposer, LLVMValueRef value, unsigned depth)
{
    if (depth > DEEPEST_CONSTANT)
        return (Contents){.is_fixed = true};
    if (LLVMIsAGlobalValue(value)) {
        bool is_per_thread =
            LLVMIsAGlobalAlias(value)
                ? contents_of(exposer, LLVMAliasGetAliasee(value), depth + 1).is_fixed
                : LLVMIsAGlobalVariable(value) && LLVMIsThreadLocal(value);
        return (Contents){.has_global = true, .is_fixed = is_per_thread};
    }
    bool is_expression = LLVMIsAConstantExpr(value) != NULL;
    if (!is_expression && !is_aggregate(value))
        return (Contents){0};
    Contents *contents = hd_map_get(&exposer->contents, value);
    if (contents)
        return *contents;

    contents = hd_new(exposer->arena, Contents);
    contents->has_expression = is_expression;
    /* LLVM-C cannot read the mask of a constant shuffle. They are splats of scalable vectors. */
    contents->is_fixed = is_expression && LLVMGetConstOpcode(value) == LLVMShuffleVector;
    for (int i = 0; i < LLVMGetNumOperands(value); i++) {
        Contents part = contents_of(exposer, LLVMGetOperand(value, i), depth + 1);
        contents->has_expression |= part.has_expression;
        contents->has_global |= part.has_global;
        contents->is_fixed |= part.is_fixed || part.height >= DEEPEST_CONSTANT;
        contents->height = HD_MAX(contents->height, part.height + 1);
    }
    hd_map_put(exposer->arena, &exposer->contents, value, contents);
    return *contents;
}

/* Whether a constant is exposed for the expressions or addresses in it. */
static bool is_symbolic(HdExposer *exposer, LLVMValueRef constant)
{
    const int64_t *options = exposer->run->options;
    Contents contents = contents_of(exposer, constant, 0);
    if (contents.is_fixed)
        return false;
    return contents.has_expression ? options[HD_PRESELECT_EXPRESSIONS]
                                   : contents.has_global && options[HD_PRESELECT_GLOBALS];
}

static bool is_large_integer(const HdPassRun *run, LLVMValueRef constant)
{
    int64_t bits = run->options[HD_PRESELECT_INTEGER_BITS];
    LLVMTypeRef type = LLVMTypeOf(constant);
    if (!bits || !LLVMIsAConstantInt(constant) || LLVMGetTypeKind(type) != LLVMIntegerTypeKind)
        return false;
    int64_t value = LLVMConstIntGetSExtValue(
        LLVMGetIntTypeWidth(type) > 64
            ? LLVMConstTrunc(constant, LLVMInt64TypeInContext(run->context))
            : constant);
    return constant != hd_ir_int(type, value) || (value < 0 ? ~value : value) >> (bits - 1);
}

bool hd_is_exposable(HdExposer *exposer, LLVMValueRef value)
{
    return LLVMIsConstant(value) &&
           (is_symbolic(exposer, value) || is_large_integer(exposer->run, value) ||
            hd_pool_wants(exposer->run, value));
}

/* ---- Addresses ---- */

static LLVMValueRef build_gep(HdExposer *exposer, LLVMTypeRef type, LLVMValueRef *operands,
                              unsigned count, LLVMGEPNoWrapFlags flags)
{
    LLVMBuilderRef builder = place(exposer, operands, count);
    LLVMValueRef base = stand_in(builder, LLVMTypeOf(operands[0]));
    return with_first(
        LLVMBuildGEPWithNoWrapFlags(builder, type, base, operands + 1, count - 1, "", flags),
        operands[0]);
}

static LLVMValueRef step(HdExposer *exposer, LLVMTypeRef type, LLVMValueRef base,
                         LLVMValueRef index, LLVMGEPNoWrapFlags flags)
{
    uintptr_t parts[] = {(uintptr_t)type, (uintptr_t)base, (uintptr_t)index, flags};
    const char *key = hd_intern(exposer->arena, &exposer->steps, parts, sizeof parts);
    LLVMValueRef address = find_shared(exposer, key);
    if (!address) {
        address = build_gep(exposer, type, (LLVMValueRef[]){base, index}, 2, flags);
        hd_map_put(exposer->arena, &exposer->values, key, address);
    }
    return address;
}

static bool is_vector(LLVMValueRef value)
{
    LLVMTypeKind kind = LLVMGetTypeKind(LLVMTypeOf(value));
    return kind == LLVMVectorTypeKind || kind == LLVMScalableVectorTypeKind;
}

static bool splits(HdExposer *exposer, LLVMValueRef gep)
{
    for (int i = 0; i < LLVMGetNumOperands(gep); i++)
        if (contents_of(exposer, LLVMGetOperand(gep, i), 0).is_fixed)
            return false;
    bool is_in_vector = false;
    for (HdGepStep part = {.gep = gep}; hd_ir_next_gep_step(exposer->run->layout, &part);) {
        /* LLVM's passes disagree on the distance between lanes such as i24. */
        if (is_in_vector && hd_is_padded(exposer->run, part.type))
            return false;
        LLVMTypeKind kind = LLVMGetTypeKind(part.type);
        is_in_vector = kind != LLVMStructTypeKind && kind != LLVMArrayTypeKind;
    }
    return exposer->run->options[HD_PRESELECT_SPLIT];
}

/* Each flag of a GEP is a promise about every partial sum, in order, so each step has them all. */
static LLVMValueRef build_steps(HdExposer *exposer, LLVMValueRef gep)
{
    const HdPassRun *run = exposer->run;
    LLVMTypeRef byte = LLVMInt8TypeInContext(run->context);
    LLVMGEPNoWrapFlags flags = LLVMGEPGetNoWrapFlags(gep);
    LLVMValueRef address = hd_expose(exposer, LLVMGetOperand(gep, 0), HD_OPERAND_LITERAL);
    LLVMValueRef zero_lanes = NULL;
    for (HdGepStep part = {.gep = gep}; hd_ir_next_gep_step(run->layout, &part);) {
        LLVMValueRef index = LLVMGetOperand(gep, part.operand);
        if (is_vector(index))
            zero_lanes = LLVMConstNull(LLVMTypeOf(index));
        if (!part.index)
            index = hd_ir_int(LLVMInt64TypeInContext(run->context), part.bytes);
        LLVMTypeRef stride = part.index ? part.type : byte;
        if (!LLVMIsNull(index))
            address = step(exposer, stride, address, hd_expose(exposer, index, HD_OPERAND_LITERAL),
                           flags);
    }
    /* A vector index makes a vector of addresses, even if it was left out above. */
    return zero_lanes && !is_vector(address) ? step(exposer, byte, address, zero_lanes, flags)
                                             : address;
}

LLVMValueRef hd_expose_steps(HdExposer *exposer, LLVMValueRef gep)
{
    return splits(exposer, gep) ? build_steps(exposer, gep) : NULL;
}

/* ---- Constants ---- */

static LLVMValueRef build_whole_gep(HdExposer *exposer, LLVMValueRef gep)
{
    unsigned count = LLVMGetNumOperands(gep);
    LLVMValueRef *operands = hd_new_array(exposer->arena, LLVMValueRef, count);
    for (unsigned i = 0; i < count; i++)
        operands[i] = hd_expose(exposer, LLVMGetOperand(gep, i), HD_OPERAND_LITERAL);
    return build_gep(exposer, LLVMGetGEPSourceElementType(gep), operands, count,
                     LLVMGEPGetNoWrapFlags(gep));
}

/* Arithmetic loses nsw and nuw, which LLVM-C reads only from instructions. */
static LLVMValueRef build_expression(HdExposer *exposer, LLVMValueRef expression)
{
    LLVMOpcode opcode = LLVMGetConstOpcode(expression);
    if (opcode == LLVMGetElementPtr)
        return splits(exposer, expression) ? build_steps(exposer, expression)
                                           : build_whole_gep(exposer, expression);
    bool has_lane = opcode == LLVMExtractElement || opcode == LLVMInsertElement;
    unsigned count = LLVMGetNumOperands(expression);
    LLVMValueRef operands[MOST_OPERANDS] = {0};
    for (unsigned i = 0; i < count; i++)
        operands[i] = hd_expose(exposer, LLVMGetOperand(expression, i),
                                has_lane && i == count - 1 ? HD_OPERAND_LITERAL : HD_OPERAND_FREE);
    LLVMBuilderRef builder = place(exposer, operands, count);
    LLVMValueRef first = stand_in(builder, LLVMTypeOf(operands[0]));
    LLVMValueRef instruction;
    if (opcode == LLVMExtractElement)
        instruction = LLVMBuildExtractElement(builder, first, operands[1], "");
    else if (opcode == LLVMInsertElement)
        instruction = LLVMBuildInsertElement(builder, first, operands[1], operands[2], "");
    else if (count == 2)
        instruction = LLVMBuildBinOp(builder, opcode, first, operands[1], "");
    else
        instruction = LLVMBuildCast(builder, opcode, first, LLVMTypeOf(expression), "");
    return with_first(instruction, operands[0]);
}

/* The aggregate with poison in place of each element that is exposed. */
static LLVMValueRef remainder_of(HdExposer *exposer, LLVMValueRef aggregate)
{
    unsigned count = LLVMGetNumOperands(aggregate);
    LLVMValueRef *elements = hd_new_array(exposer->arena, LLVMValueRef, count);
    for (unsigned i = 0; i < count; i++) {
        LLVMValueRef element = LLVMGetOperand(aggregate, i);
        elements[i] = is_symbolic(exposer, element) ? LLVMGetPoison(LLVMTypeOf(element)) : element;
    }
    if (LLVMIsAConstantVector(aggregate))
        return LLVMConstVector(elements, count);
    if (LLVMIsAConstantArray(aggregate))
        return LLVMConstArray2(LLVMTypeOf(elements[0]), elements, count);
    return LLVMConstNamedStruct(LLVMTypeOf(aggregate), elements, count);
}

static bool is_splat(LLVMValueRef aggregate)
{
    for (int i = 1; i < LLVMGetNumOperands(aggregate); i++)
        if (LLVMGetOperand(aggregate, i) != LLVMGetOperand(aggregate, 0))
            return false;
    return LLVMIsAConstantVector(aggregate) != NULL;
}

static LLVMValueRef build_aggregate(HdExposer *exposer, LLVMValueRef aggregate)
{
    LLVMTypeRef type = LLVMTypeOf(aggregate);
    if (is_splat(aggregate)) {
        LLVMValueRef lane = hd_expose(exposer, LLVMGetOperand(aggregate, 0), HD_OPERAND_FREE);
        return hd_ir_splat(place(exposer, &lane, 1), lane, hd_ir_lanes(type));
    }
    LLVMValueRef value = hd_expose(exposer, remainder_of(exposer, aggregate), HD_OPERAND_FREE);
    for (int i = 0; i < LLVMGetNumOperands(aggregate); i++) {
        LLVMValueRef element = LLVMGetOperand(aggregate, i);
        if (!is_symbolic(exposer, element))
            continue;
        element = hd_expose(exposer, element, HD_OPERAND_FREE);
        LLVMBuilderRef builder = place(exposer, (LLVMValueRef[]){value, element}, 2);
        LLVMValueRef lane = hd_ir_int(LLVMInt64TypeInContext(exposer->run->context), i);
        value = hd_ir_lanes(type) ? LLVMBuildInsertElement(builder, value, element, lane, "")
                                  : LLVMBuildInsertValue(builder, value, element, i, "");
    }
    return value;
}

static LLVMValueRef build_constant(HdExposer *exposer, LLVMValueRef constant)
{
    if (LLVMIsAConstantExpr(constant))
        return build_expression(exposer, constant);
    if (LLVMIsAGlobalValue(constant) || LLVMIsAConstantInt(constant))
        return build_copy(exposer, constant);
    if (is_symbolic(exposer, constant))
        return build_aggregate(exposer, constant);
    LLVMValueRef entry = hd_pool_entry(exposer->run, exposer->pool, constant);
    if (!entry)
        return constant;
    place(exposer, NULL, 0);
    return hd_pool_load(exposer->run, entry);
}

LLVMValueRef hd_expose(HdExposer *exposer, LLVMValueRef value, HdOperandRole role)
{
    if (role == HD_OPERAND_FIXED ||
        !(role == HD_OPERAND_FREE ? hd_is_exposable(exposer, value) : is_symbolic(exposer, value)))
        return value;
    LLVMValueRef exposed = find_shared(exposer, value);
    if (!exposed) {
        exposed = build_constant(exposer, value);
        hd_map_put(exposer->arena, &exposer->values, value, exposed);
    }
    return exposed;
}
