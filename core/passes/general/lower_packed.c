/* Splits vector operations into scalars, or into narrower vectors.
 *
 * Blocks are visited after their dominators, so only a phi can use a value that has no pieces yet.
 * The old instructions stay until the end. One that something unsplit still uses, such as a call or
 * a return, is then put together from its pieces. */
#include "passes/general/lower_packed.h"

#include "ir/edit.h"
#include "ir/globals.h"

enum { OPTION_WIDTH };

static const HdPassOption options[] = {
    [OPTION_WIDTH] = {"width", 1, 1, HD_PACKED_MAX_LANES,
                      "the most lanes that an operation keeps; 1 gives scalars"},
};

enum { MAX_AGGREGATE_DEPTH = 64 };

typedef struct Lowered {
    LLVMValueRef instruction;
    const HdPieces *pieces;
} Lowered;

typedef struct Lowering {
    HdPacking packing; /* first, so that a step can find the rest */
    HdIntrinsicCache *intrinsics;
    HdMap wide_members; /* an aggregate type -> a wide vector in it, or itself if there is none */
    HD_LIST(Lowered) lowered;
} Lowering;

/* Neither `lower` nor `obstacle` is set for an instruction that is right as it stands. */
typedef struct Plan {
    HdPieces *(*lower)(HdPacking *packing);
    const char *obstacle;
    LLVMTypeRef type; /* the wide one */
} Plan;

static Lowering *lowering_of(HdPacking *packing)
{
    return (Lowering *)packing;
}

static HdPieces *lower_elementwise(HdPacking *packing)
{
    LLVMValueRef instruction = packing->current;
    HdElementwise operation =
        hd_elementwise_read(packing->arena, lowering_of(packing)->intrinsics, instruction);
    enum { USUAL = 4 };
    unsigned count = operation.operand_count;
    const HdPieces *usual_sources[USUAL];
    LLVMValueRef usual_operands[USUAL];
    const HdPieces **sources =
        count <= USUAL ? usual_sources : hd_new_array(packing->arena, const HdPieces *, count);
    LLVMValueRef *operands =
        count <= USUAL ? usual_operands : hd_new_array(packing->arena, LLVMValueRef, count);

    unsigned lanes = hd_ir_lanes(LLVMTypeOf(instruction));
    for (unsigned n = 0; n < count; n++) {
        operands[n] = LLVMGetOperand(instruction, n);
        bool is_vector = hd_ir_lanes(LLVMTypeOf(operands[n])) > 0;
        sources[n] = is_vector ? hd_packed_pieces(packing, operands[n]) : NULL;
        if (sources[n])
            lanes = sources[n]->lanes;
    }
    HdPieces *result = hd_packed_new(packing, lanes);
    for (unsigned i = 0; i < result->count; i++) {
        for (unsigned n = 0; n < count; n++)
            if (sources[n])
                operands[n] = sources[n]->items[i];
        result->items[i] = hd_elementwise_build(packing->builder, &operation, operands,
                                                hd_packed_piece_lanes(packing, result, i));
    }
    return result;
}

/* The struct is the result of an intrinsic that was split. */
static HdPieces *lower_member(HdPacking *packing)
{
    const HdPieces *structs = hd_map_get(&packing->pieces, LLVMGetOperand(packing->current, 0));
    unsigned member = LLVMGetIndices(packing->current)[0];
    HdPieces *result = hd_packed_new(packing, structs->lanes);
    for (unsigned i = 0; i < result->count; i++)
        result->items[i] = LLVMBuildExtractValue(packing->builder, structs->items[i], member, "");
    return result;
}

static HdPieces *lower_bitcast(HdPacking *packing)
{
    const HdPieces *source = hd_packed_pieces(packing, LLVMGetOperand(packing->current, 0));
    return hd_packed_bitcast(packing, source, LLVMTypeOf(packing->current));
}

/* The type itself if it is too wide, or else such a vector inside it; NULL if there is none. */
static LLVMTypeRef wide_part(Lowering *lowering, LLVMTypeRef type, unsigned depth)
{
    LLVMTypeKind kind = LLVMGetTypeKind(type);
    if (kind == LLVMVectorTypeKind)
        return hd_packed_is_wide(&lowering->packing, type) ? type : NULL;
    if (kind == LLVMScalableVectorTypeKind)
        return type;
    if ((kind != LLVMStructTypeKind && kind != LLVMArrayTypeKind) || depth > MAX_AGGREGATE_DEPTH)
        return NULL;
    LLVMTypeRef found = hd_map_get(&lowering->wide_members, type);
    if (found)
        return found == type ? NULL : found;
    if (kind == LLVMArrayTypeKind)
        found = wide_part(lowering, LLVMGetElementType(type), depth + 1);
    else
        for (unsigned i = 0; !found && i < LLVMCountStructElementTypes(type); i++)
            found = wide_part(lowering, LLVMStructGetTypeAtIndex(type, i), depth + 1);
    hd_map_put(lowering->packing.arena, &lowering->wide_members, type, found ? found : type);
    return found;
}

/* Notes one of an instruction's types, and what it rules out. */
static void weigh_type(Lowering *lowering, Plan *plan, LLVMTypeRef type, bool may_be_aggregate)
{
    LLVMTypeRef wide = plan->obstacle ? NULL : wide_part(lowering, type, 0);
    if (!wide)
        return;
    plan->type = wide;
    if (!hd_ir_lanes(wide))
        plan->obstacle = "its length is not known";
    else if (hd_ir_lanes(wide) > HD_PACKED_MAX_LANES)
        plan->obstacle = "it has more than 1024 lanes";
    else if (wide != type && !may_be_aggregate)
        plan->obstacle = "the vector is inside a struct or an array";
}

static void plan_call(Lowering *lowering, Plan *plan, LLVMValueRef call)
{
    HdAccess access;
    if (hd_is_elementwise(lowering->intrinsics, call)) {
        plan->lower = lower_elementwise;
    } else if (LLVMGetNumOperandBundles(call)) {
        plan->obstacle = "it has an operand bundle";
    } else if (hd_access_read_any(call, &access)) {
        plan->obstacle = hd_packed_masked_obstacle(&lowering->packing, &access);
        plan->lower = hd_packed_masked;
    } else if (hd_packed_is_reduction(call)) {
        plan->lower = hd_packed_reduce;
    } else {
        plan->obstacle = "it has no narrower form";
    }
}

static void plan_bitcast(Lowering *lowering, Plan *plan, LLVMValueRef cast)
{
    LLVMValueRef source = LLVMGetOperand(cast, 0);
    if (LLVMIsACallInst(source) && LLVMGetTailCallKind(source) == LLVMTailCallKindMustTail)
        return; /* nothing may come between that call and the return */
    if (hd_is_elementwise(lowering->intrinsics, cast))
        plan->lower = lower_elementwise;
    else if (hd_packed_can_bitcast(&lowering->packing, LLVMTypeOf(cast)) &&
             hd_packed_can_bitcast(&lowering->packing, LLVMTypeOf(source)))
        plan->lower = lower_bitcast;
    else
        plan->obstacle = "its bits do not make one integer";
}

static void choose_step(Lowering *lowering, Plan *plan, LLVMValueRef instruction, LLVMOpcode opcode)
{
    switch (opcode) {
    case LLVMLoad:
    case LLVMStore:
        plan->obstacle = hd_packed_access_obstacle(&lowering->packing, instruction);
        plan->lower = opcode == LLVMLoad ? hd_packed_load : hd_packed_store;
        break;
    case LLVMExtractElement:
        plan->lower = hd_packed_extract;
        break;
    case LLVMInsertElement:
        plan->lower = hd_packed_insert;
        break;
    case LLVMShuffleVector:
        plan->lower = hd_packed_shuffle;
        break;
    case LLVMBitCast:
        plan_bitcast(lowering, plan, instruction);
        break;
    case LLVMCall:
        plan_call(lowering, plan, instruction);
        break;
    case LLVMAtomicRMW:
    case LLVMAtomicCmpXchg:
        plan->obstacle = "it is atomic";
        break;
    default:
        plan->lower = lower_elementwise;
    }
}

static Plan plan_for(Lowering *lowering, LLVMValueRef instruction)
{
    Plan plan = {0};
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    unsigned operands = 0; /* how many of the first can be wide though the result is not */
    switch (opcode) {
    case LLVMExtractValue:
        if (hd_map_get(&lowering->packing.pieces, LLVMGetOperand(instruction, 0)))
            plan.lower = lower_member;
        return plan;
    case LLVMCall:
        if (!LLVMIsAIntrinsicInst(instruction))
            return plan;
        operands = LLVMGetNumArgOperands(instruction);
        break;
    case LLVMInvoke:
    case LLVMCallBr:
    case LLVMInsertValue:
    case LLVMVAArg:
    case LLVMLandingPad:
        return plan;
    case LLVMStore:
    case LLVMBitCast:
    case LLVMExtractElement:
    case LLVMShuffleVector:
        operands = 1;
        break;
    default:
        break;
    }
    weigh_type(lowering, &plan, LLVMTypeOf(instruction), opcode == LLVMCall);
    for (unsigned i = 0; i < operands; i++)
        weigh_type(lowering, &plan, LLVMTypeOf(LLVMGetOperand(instruction, i)), false);
    if (plan.type && !plan.obstacle)
        choose_step(lowering, &plan, instruction, opcode);
    if (plan.obstacle)
        plan.lower = NULL;
    return plan;
}

static void report(Lowering *lowering, LLVMValueRef instruction, Plan plan)
{
    const char *what = "an operation";
    if (LLVMIsACallInst(instruction))
        what = hd_ir_name(LLVMGetCalledValue(instruction));
    else if (LLVMIsALoadInst(instruction))
        what = "a load";
    else if (LLVMIsAStoreInst(instruction))
        what = "a store";
    else if (LLVMIsAPHINode(instruction))
        what = "a phi";
    LLVMValueRef function = LLVMGetBasicBlockParent(LLVMGetInstructionParent(instruction));
    char *type = LLVMPrintTypeToString(plan.type);
    hd_pass_report(lowering->packing.run, HD_SEVERITY_WARNING, instruction,
                   "cannot split %s of %s in '%s': %s", what, type, hd_ir_name(function),
                   plan.obstacle);
    LLVMDisposeMessage(type);
}

/* Whether a shuffle's lanes from `first` on count up from `from` for at most a piece, and are then
 * poison. */
static bool ends_in_piece(const HdPacking *packing, LLVMValueRef shuffle, unsigned first, int from)
{
    unsigned lanes = LLVMGetNumMaskElements(shuffle);
    unsigned end = HD_MIN(first + packing->width, lanes);
    unsigned lane = first;
    while (lane < end && LLVMGetMaskValue(shuffle, lane) == from + (int)(lane - first))
        lane++;
    while (lane < lanes && LLVMGetMaskValue(shuffle, lane) < 0)
        lane++;
    return lane == lanes;
}

static bool appends_piece(const HdPacking *packing, LLVMValueRef shuffle)
{
    unsigned lanes = LLVMGetNumMaskElements(shuffle);
    unsigned kept = 0;
    while (kept < lanes && LLVMGetMaskValue(shuffle, kept) == (int)kept)
        kept++;
    return kept && kept < lanes && ends_in_piece(packing, shuffle, kept, (int)lanes);
}

/* Whether it only takes a whole value apart or puts one together, as the pass's own output does.
 * That alone is no reason to touch a function, so a second run changes nothing. */
static bool is_seam(const HdPacking *packing, LLVMValueRef instruction)
{
    if (LLVMIsAPHINode(instruction)) /* which may have no operand */
        return false;
    LLVMValueRef source = LLVMGetOperand(instruction, 0);
    bool is_from_whole = !LLVMIsAInsertElementInst(source) && !LLVMIsAShuffleVectorInst(source);
    switch (LLVMGetInstructionOpcode(instruction)) {
    case LLVMExtractElement:
        return is_from_whole && LLVMIsAConstantInt(LLVMGetOperand(instruction, 1));
    case LLVMInsertElement:
        return LLVMIsAConstantInt(LLVMGetOperand(instruction, 2)) != NULL;
    case LLVMShuffleVector:
        if (packing->width == 1)
            return false;
        if (hd_packed_is_wide(packing, LLVMTypeOf(instruction)))
            return appends_piece(packing, instruction);
        return is_from_whole &&
               ends_in_piece(packing, instruction, 0, LLVMGetMaskValue(instruction, 0));
    default:
        return false;
    }
}

typedef enum Need { NEED_NOTHING, NEED_REPORTS, NEED_LOWERING } Need;

static Need survey(Lowering *lowering, LLVMValueRef function)
{
    Need need = NEED_NOTHING;
    HD_EACH_BLOCK (block, function) {
        HD_EACH_INSTRUCTION (instruction, block) {
            Plan plan = plan_for(lowering, instruction);
            if (plan.lower && !is_seam(&lowering->packing, instruction))
                return NEED_LOWERING;
            if (plan.obstacle)
                need = NEED_REPORTS;
        }
    }
    return need;
}

/* Why no piece can be trusted to have a place in the function; NULL if each has. */
static const char *function_obstacle(Lowering *lowering, LLVMValueRef function)
{
    HD_EACH_BLOCK (block, function) {
        LLVMValueRef last = LLVMGetBasicBlockTerminator(block);
        if (LLVMIsACatchSwitchInst(last))
            return "the function has a catchswitch";
        if (LLVMIsACallBrInst(last) && hd_packed_is_wide(&lowering->packing, LLVMTypeOf(last)))
            return "the function has a callbr that gives a vector";
    }
    return NULL;
}

/* For a function that stays as it is; `obstacle` may be NULL. */
static void report_all(Lowering *lowering, LLVMValueRef function, const char *obstacle)
{
    HD_EACH_BLOCK (block, function) {
        HD_EACH_INSTRUCTION (instruction, block) {
            Plan plan = plan_for(lowering, instruction);
            if (plan.lower)
                plan.obstacle = obstacle;
            if (plan.obstacle)
                report(lowering, instruction, plan);
        }
    }
}

static void visit(Lowering *lowering, LLVMValueRef instruction)
{
    HdPacking *packing = &lowering->packing;
    Plan plan = plan_for(lowering, instruction);
    if (plan.obstacle)
        report(lowering, instruction, plan);
    if (!plan.lower)
        return;
    packing->current = instruction;
    hd_pass_position(packing->run, instruction);
    HdPieces *pieces = plan.lower(packing);
    if (pieces && wide_part(lowering, LLVMTypeOf(instruction), 0)) {
        pieces->is_lowered = true;
        hd_map_put(packing->arena, &packing->pieces, instruction, pieces);
    } else if (pieces) {
        LLVMReplaceAllUsesWith(instruction, pieces->items[0]);
    }
    hd_push(packing->arena, &lowering->lowered, (Lowered){instruction, pieces});
}

/* Also cuts the old phi from its operands, so that no cycle keeps old instructions in use. */
static void connect_phi(HdPacking *packing, Lowered phi)
{
    packing->current = phi.instruction;
    LLVMValueRef poison = LLVMGetPoison(LLVMTypeOf(phi.instruction));
    for (unsigned edge = 0; edge < LLVMCountIncoming(phi.instruction); edge++) {
        const HdPieces *incoming =
            hd_packed_pieces(packing, LLVMGetIncomingValue(phi.instruction, edge));
        LLVMBasicBlockRef from = LLVMGetIncomingBlock(phi.instruction, edge);
        for (unsigned i = 0; i < incoming->count; i++)
            hd_ir_add_incoming(phi.pieces->items[i], incoming->items[i], from);
        LLVMSetOperand(phi.instruction, edge, poison);
    }
}

/* Users go first, so a use that remains is one that needs the whole value. */
static void erase_lowered(Lowering *lowering)
{
    HdPacking *packing = &lowering->packing;
    LLVMBasicBlockRef block = NULL;
    LLVMValueRef after_phis = NULL;
    for (size_t i = lowering->lowered.count; i-- > 0;) {
        Lowered old = lowering->lowered.items[i];
        if (LLVMGetFirstUse(old.instruction)) {
            hd_pass_position(packing->run, old.instruction);
            if (LLVMIsAPHINode(old.instruction)) {
                if (block != LLVMGetInstructionParent(old.instruction)) {
                    block = LLVMGetInstructionParent(old.instruction);
                    after_phis = hd_ir_first_place(block);
                }
                hd_pass_position(packing->run, after_phis);
            }
            LLVMReplaceAllUsesWith(
                old.instruction, hd_packed_join(packing, old.pieces, LLVMTypeOf(old.instruction)));
        }
        LLVMInstructionEraseFromParent(old.instruction);
    }
    HD_EACH (i, packing->extracted)
        if (!LLVMGetFirstUse(packing->extracted.items[i]))
            LLVMInstructionEraseFromParent(packing->extracted.items[i]);
}

static void lower_all(Lowering *lowering, LLVMValueRef function)
{
    HdPacking *packing = &lowering->packing;
    hd_ir_isolate_invoke_results(packing->arena, packing->builder, function);
    const HdCfg *cfg = hd_cfg_build(packing->arena, function);
    /* Unreachable code has no order: an instruction there may even use itself. */
    if (cfg->blocks.count != LLVMCountBasicBlocks(function))
        hd_ir_remove_unreachable(packing->arena, packing->builder, function);
    HD_EACH (i, cfg->blocks)
        HD_EACH_INSTRUCTION (instruction, cfg->blocks.items[i]->ref)
            visit(lowering, instruction);
    HD_EACH (i, lowering->lowered)
        if (LLVMIsAPHINode(lowering->lowered.items[i].instruction))
            connect_phi(packing, lowering->lowered.items[i]);
    erase_lowered(lowering);
}

static bool lower_packed(HdPassRun *run, LLVMValueRef function)
{
    if (!run->state) {
        HdIntrinsicCache *intrinsics = hd_new(run->arena, HdIntrinsicCache);
        intrinsics->arena = run->arena;
        run->state = intrinsics;
    }
    HdArena arena = {0};
    Lowering lowering = {
        .packing = {.run = run,
                    .arena = &arena,
                    .builder = run->builder,
                    .width = (unsigned)run->options[OPTION_WIDTH]},
        .intrinsics = run->state,
    };
    Need need = survey(&lowering, function);
    const char *obstacle = need == NEED_LOWERING ? function_obstacle(&lowering, function) : NULL;
    bool changes = need == NEED_LOWERING && !obstacle;
    if (changes)
        lower_all(&lowering, function);
    else if (need != NEED_NOTHING)
        report_all(&lowering, function, obstacle);
    hd_arena_release(&arena);
    return changes;
}

const HdPass hd_pass_lower_packed = {
    .name = "lower-packed",
    .summary = "splits vector operations into scalars or narrower vectors",
    .options = options,
    .option_count = HD_COUNT(options),
    .run_function = lower_packed,
};
