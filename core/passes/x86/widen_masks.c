/* Without AVX-512, a mask lives in a vector register, as lanes of all ones or all zeros. LLVM keeps
 * it so within a block, but packs it to narrow lanes and shifts it back at every block boundary.
 * This pass carries such masks, and the logic on them, as integer vectors. Each block then reads
 * the sign bits, which blends, masked moves and movmsk do for free.
 *
 * Run it last: instcombine would undo it. */
#include "ir/cfg.h"
#include "ir/edit.h"
#include "passes/pass.h"

enum { OPTION_BITS };

static const HdPassOption options[] = {
    [OPTION_BITS] = {"bits", 32, 8, 64, "bits in each lane of a mask"},
};

typedef struct Widening {
    HdPassRun *run;
    LLVMTypeRef lane;
    HdMap wide;    /* a mask -> its wide form */
    HdMap carried; /* the masks that are computed in wide form, and go away */
    HdMap narrow;  /* a mask -> the latest reading of its wide form */
    bool changed;
} Widening;

static bool is_logic(LLVMValueRef instruction)
{
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    return hd_ir_is_mask(instruction) &&
           (opcode == LLVMAnd || opcode == LLVMOr || opcode == LLVMXor || opcode == LLVMSelect ||
            opcode == LLVMFreeze || opcode == LLVMPHI);
}

static LLVMBasicBlockRef home_of(LLVMValueRef value)
{
    return LLVMIsAArgument(value) ? LLVMGetEntryBasicBlock(LLVMGetParamParent(value))
                                  : LLVMGetInstructionParent(value);
}

/* Extends a mask where it is defined, unless it has a wide form already. Moves the builder. */
static LLVMValueRef wide_form(Widening *widening, LLVMValueRef mask)
{
    LLVMValueRef wide = hd_map_get(&widening->wide, mask);
    if (wide)
        return wide;
    LLVMBuilderRef builder = widening->run->builder;
    if (LLVMIsAArgument(mask))
        hd_ir_position_before(builder, LLVMGetFirstInstruction(home_of(mask)));
    else if (!LLVMIsConstant(mask))
        hd_ir_position_after(builder, mask);
    wide = LLVMBuildSExt(builder, mask, hd_ir_type_like(widening->lane, LLVMTypeOf(mask)), "");
    hd_map_put(widening->run->arena, &widening->wide, mask, wide);
    widening->changed = true;
    return wide;
}

/* Whether an instruction has to reach an operand through its wide form. */
static bool reads_wide(const Widening *widening, LLVMValueRef user, LLVMValueRef operand)
{
    return hd_ir_is_mask(operand) && !LLVMIsConstant(operand) &&
           (hd_map_get(&widening->carried, operand) || home_of(operand) != home_of(user));
}

static bool fills_lane(const Widening *widening, LLVMTypeRef type)
{
    return LLVMSizeOfTypeInBits(widening->run->layout, hd_ir_scalar_type(type)) ==
           LLVMGetIntTypeWidth(widening->lane);
}

static bool is_wide_comparison(const Widening *widening, LLVMValueRef value)
{
    return LLVMIsACmpInst(value) && hd_ir_is_mask(value) &&
           fills_lane(widening, LLVMTypeOf(LLVMGetOperand(value, 0)));
}

/* Logic is done wide if a mask comes into it wide. LLVM does that too, but only a few steps deep.
 */
static bool is_worth_carrying(const Widening *widening, LLVMValueRef logic)
{
    /* A select on a uniform condition ends as a phi. */
    if (LLVMIsAPHINode(logic) || !hd_ir_is_mask(LLVMGetOperand(logic, 0)))
        return true;
    for (int i = 0; i < LLVMGetNumOperands(logic); i++) {
        LLVMValueRef operand = LLVMGetOperand(logic, i);
        if (reads_wide(widening, logic, operand) || is_wide_comparison(widening, operand))
            return true;
    }
    return false;
}

/* condition ? a : b, by logic alone. The side that is not chosen may be poison. */
static LLVMValueRef choose(LLVMBuilderRef builder, LLVMValueRef condition, LLVMValueRef a,
                           LLVMValueRef b)
{
    a = LLVMIsConstant(a) ? a : LLVMBuildFreeze(builder, a, "");
    b = LLVMIsConstant(b) ? b : LLVMBuildFreeze(builder, b, "");
    if (LLVMIsNull(b))
        return LLVMBuildAnd(builder, condition, a, "");
    if (hd_ir_is_all_ones(a))
        return LLVMBuildOr(builder, condition, b, "");
    LLVMValueRef otherwise = LLVMBuildAnd(builder, LLVMBuildNot(builder, condition, ""), b, "");
    if (LLVMIsNull(a))
        return otherwise;
    return LLVMBuildOr(builder, LLVMBuildAnd(builder, condition, a, ""), otherwise, "");
}

static LLVMValueRef widen_logic(Widening *widening, LLVMValueRef logic)
{
    LLVMBuilderRef builder = widening->run->builder;
    LLVMOpcode opcode = LLVMGetInstructionOpcode(logic);
    LLVMValueRef operands[3] = {0};
    for (int i = 0; opcode != LLVMPHI && i < LLVMGetNumOperands(logic); i++) {
        LLVMValueRef operand = LLVMGetOperand(logic, i);
        operands[i] = hd_ir_is_mask(operand) ? wide_form(widening, operand) : operand;
    }
    hd_ir_position_before(builder, logic);
    switch (opcode) {
    case LLVMPHI:
        return LLVMBuildPhi(builder, hd_ir_type_like(widening->lane, LLVMTypeOf(logic)), "");
    case LLVMFreeze:
        /* A frozen lane could hold any bits, so spread its sign. */
        return LLVMBuildAShr(
            builder, LLVMBuildFreeze(builder, operands[0], ""),
            hd_ir_int(LLVMTypeOf(operands[0]), LLVMGetIntTypeWidth(widening->lane) - 1), "");
    case LLVMSelect:
        if (hd_ir_is_mask(LLVMGetOperand(logic, 0)))
            return choose(builder, operands[0], operands[1], operands[2]);
        return LLVMBuildSelect(builder, operands[0], operands[1], operands[2], "");
    default:
        return LLVMBuildBinOp(builder, opcode, operands[0], operands[1], "");
    }
}

/* Whether an instruction is mask ? x : 0 or the reverse, on lanes as wide as a mask's. */
static bool clears_lanes(const Widening *widening, LLVMValueRef user)
{
    if (!LLVMIsASelectInst(user) ||
        !(LLVMIsNull(LLVMGetOperand(user, 1)) || LLVMIsNull(LLVMGetOperand(user, 2))))
        return false;
    LLVMTypeRef element = hd_ir_scalar_type(LLVMTypeOf(user));
    return LLVMGetTypeKind(element) != LLVMPointerTypeKind && fills_lane(widening, element);
}

/* What replaces a user that wants whole lanes rather than sign bits; NULL for any other. */
static LLVMValueRef use_lanes(Widening *widening, LLVMValueRef user)
{
    LLVMBuilderRef builder = widening->run->builder;
    bool extends = LLVMIsASExtInst(user) || LLVMIsAZExtInst(user);
    if (!(extends || clears_lanes(widening, user)) ||
        !reads_wide(widening, user, LLVMGetOperand(user, 0)))
        return NULL;
    LLVMValueRef wide = wide_form(widening, LLVMGetOperand(user, 0));
    hd_ir_position_before(builder, user);
    if (extends) {
        wide = LLVMBuildIntCast2(builder, wide, LLVMTypeOf(user), true, "");
        return LLVMIsASExtInst(user) ? wide : LLVMBuildNeg(builder, wide, "");
    }
    LLVMValueRef a = LLVMBuildBitCast(builder, LLVMGetOperand(user, 1), LLVMTypeOf(wide), "");
    LLVMValueRef b = LLVMBuildBitCast(builder, LLVMGetOperand(user, 2), LLVMTypeOf(wide), "");
    return LLVMBuildBitCast(builder, choose(builder, wide, a, b), LLVMTypeOf(user), "");
}

static void use_sign_bits(Widening *widening, LLVMValueRef user)
{
    LLVMBuilderRef builder = widening->run->builder;
    for (int i = 0; i < LLVMGetNumOperands(user); i++) {
        LLVMValueRef mask = LLVMGetOperand(user, i);
        if (!reads_wide(widening, user, mask))
            continue;
        LLVMValueRef narrow = hd_map_get(&widening->narrow, mask);
        if (!narrow || LLVMIsConstant(narrow) || home_of(narrow) != home_of(user)) {
            LLVMValueRef wide = wide_form(widening, mask);
            hd_ir_position_before(builder, user);
            narrow = LLVMBuildICmp(builder, LLVMIntSLT, wide, LLVMConstNull(LLVMTypeOf(wide)), "");
            hd_map_put(widening->run->arena, &widening->narrow, mask, narrow);
        }
        LLVMSetOperand(user, i, narrow);
    }
}

static bool widen_masks(HdPassRun *run, LLVMValueRef function)
{
    Widening widening = {
        .run = run,
        .lane = LLVMIntTypeInContext(run->context, (unsigned)run->options[OPTION_BITS]),
    };
    /* In this order, only a phi comes before one of its operands. */
    HD_LIST(LLVMValueRef) instructions = {0};
    hd_ir_remove_unreachable(run->arena, run->builder, function);
    const HdCfg *cfg = hd_cfg_build(run->arena, function);
    HD_EACH (i, cfg->blocks)
        HD_EACH_INSTRUCTION (instruction, cfg->blocks.items[i]->ref)
            hd_push(run->arena, &instructions, instruction);

    HD_LIST(LLVMValueRef) phis = {0};
    HD_EACH (i, instructions) {
        LLVMValueRef instruction = instructions.items[i];
        if (is_logic(instruction) && is_worth_carrying(&widening, instruction)) {
            hd_map_put(run->arena, &widening.wide, instruction,
                       widen_logic(&widening, instruction));
            hd_map_put(run->arena, &widening.carried, instruction, instruction);
            if (LLVMIsAPHINode(instruction))
                hd_push(run->arena, &phis, instruction);
            continue;
        }
        LLVMValueRef replacement = use_lanes(&widening, instruction);
        if (replacement)
            LLVMReplaceAllUsesWith(instruction, replacement);
        else
            use_sign_bits(&widening, instruction);
    }
    HD_EACH (i, phis) {
        LLVMValueRef phi = phis.items[i];
        for (unsigned edge = 0; edge < LLVMCountIncoming(phi); edge++)
            hd_ir_add_incoming(wide_form(&widening, phi),
                               wide_form(&widening, LLVMGetIncomingValue(phi, edge)),
                               LLVMGetIncomingBlock(phi, edge));
    }
    if (widening.changed)
        hd_ir_erase_dead(run->arena, function);
    return widening.changed;
}

const HdPass hd_pass_widen_masks = {
    .name = "widen-masks",
    .summary = "keeps masks at element width between blocks",
    .options = options,
    .option_count = HD_COUNT(options),
    .run_function = widen_masks,
};
