/* Does in 16-bit lanes the 32-bit arithmetic that starts from bytes, shorts and invariants, where
 * that takes fewer instructions. Most operations need only the low halves of their operands; the
 * rest need ranges that fit. Conversions to and from floats are made signed where ranges allow. */
#include "ir/edit.h"
#include "ir/range.h"
#include "passes/pass.h"

enum { OPTION_CHAINS, OPTION_CONVERSIONS, OPTION_MULTIPLY_COST };

static const HdPassOption options[] = {
    [OPTION_CHAINS] = {"chains", 1, 0, 1, "work in 16-bit lanes where that is cheaper"},
    [OPTION_CONVERSIONS] = {"conversions", 1, 0, 1, "convert unsigned values as signed ones"},
    [OPTION_MULTIPLY_COST] = {"multiply_cost", 2, 1, 100,
                              "the cost of a 32-bit multiply, where an add costs 1"},
};

typedef enum Fit { FITS_NEITHER, FITS_SIGNED, FITS_UNSIGNED } Fit;

/* An instruction that can be done in 16 bits. */
typedef struct Node {
    LLVMValueRef wide, narrow;
    Fit operands;       /* how it reads them, if that matters */
    bool is_wanted;     /* something uses the narrow form */
    bool has_wide_use;  /* something uses all 32 bits */
    bool stays;         /* that cannot be an extension of the narrow form */
    struct Node *chain; /* leads to the one node that stands for all that are connected */
    int64_t saving;     /* of the chain, in that node */
} Node;

typedef struct Narrowing {
    HdPassRun *run;
    const HdCfg *cfg;
    const HdRanges *ranges;
    HD_LIST(Node *) nodes;
    HdMap by_value;
    HdMap truncated; /* invariant -> its low halves */
} Narrowing;

static unsigned vector_bits(LLVMValueRef value)
{
    return hd_ir_lanes(LLVMTypeOf(value)) ? hd_range_bits(LLVMTypeOf(value)) : 0;
}

static LLVMOpcode opcode_of(LLVMValueRef value)
{
    return LLVMIsAInstruction(value) ? LLVMGetInstructionOpcode(value) : 0;
}

static bool is_extension(LLVMValueRef value)
{
    return (opcode_of(value) == LLVMZExt || opcode_of(value) == LLVMSExt) &&
           vector_bits(value) == 32 && vector_bits(LLVMGetOperand(value, 0)) <= 16;
}

static bool is_truncation(LLVMValueRef value)
{
    return opcode_of(value) == LLVMTrunc && vector_bits(value) && vector_bits(value) <= 16 &&
           vector_bits(LLVMGetOperand(value, 0)) == 32;
}

static Fit fit_of(const Narrowing *narrowing, LLVMValueRef a, LLVMValueRef b)
{
    HdRange first = hd_range(narrowing->ranges, a), second = hd_range(narrowing->ranges, b);
    int64_t least = HD_MIN(first.least, second.least), most = HD_MAX(first.most, second.most);
    if (least >= 0 && most <= UINT16_MAX)
        return FITS_UNSIGNED;
    return least >= INT16_MIN && most <= INT16_MAX ? FITS_SIGNED : FITS_NEITHER;
}

/* The same, preferring the signed form, which is all that SSE has for compares. */
static Fit order_fit(const Narrowing *narrowing, LLVMValueRef a, LLVMValueRef b)
{
    Fit fit = fit_of(narrowing, a, b);
    int64_t most = HD_MAX(hd_range(narrowing->ranges, a).most, hd_range(narrowing->ranges, b).most);
    return fit && most <= INT16_MAX ? FITS_SIGNED : fit;
}

static bool is_constant_in(const Narrowing *narrowing, LLVMValueRef value, int least, int most)
{
    HdRange range = hd_range(narrowing->ranges, value);
    return LLVMIsConstant(value) && range.least == range.most && range.least >= least &&
           range.most <= most;
}

/* Intrinsics of two operands, and their forms for operands that fit each way. */
static const struct {
    const char *name, *forms[3];
} intrinsics[] = {
    {"llvm.smin", {NULL, "llvm.smin", "llvm.umin"}},
    {"llvm.smax", {NULL, "llvm.smax", "llvm.umax"}},
    {"llvm.umin", {NULL, "llvm.umin", "llvm.umin"}},
    {"llvm.umax", {NULL, "llvm.umax", "llvm.umax"}},
    {"llvm.usub.sat", {NULL, NULL, "llvm.usub.sat"}},
    {"llvm.abs", {NULL, "llvm.abs", NULL}},
};

static const char *narrow_intrinsic(LLVMValueRef call, Fit fit)
{
    for (size_t i = 0; i < HD_COUNT(intrinsics); i++)
        if (hd_ir_calls_intrinsic(call, intrinsics[i].name))
            return intrinsics[i].forms[fit];
    return NULL;
}

/* Whether the low halves of the operands settle the low half of the result. */
static bool has_narrow_form(const Narrowing *narrowing, LLVMValueRef value, Fit *fit)
{
    LLVMOpcode opcode = opcode_of(value);
    if (is_extension(value) || is_truncation(value))
        return true;
    if (vector_bits(opcode == LLVMICmp ? LLVMGetOperand(value, 0) : value) != 32)
        return false;
    if (opcode == LLVMSelect || opcode == LLVMFreeze)
        return true;
    if (opcode == LLVMCall
            ? !narrow_intrinsic(value, FITS_SIGNED) && !narrow_intrinsic(value, FITS_UNSIGNED)
            : opcode != LLVMICmp && !LLVMIsABinaryOperator(value))
        return false;
    LLVMValueRef a = LLVMGetOperand(value, 0), b = LLVMGetOperand(value, 1);
    switch (opcode) {
    case LLVMShl:
        return is_constant_in(narrowing, b, 0, 15);
    case LLVMLShr:
    case LLVMAShr:
        *fit = fit_of(narrowing, a, a);
        return is_constant_in(narrowing, b, 0, 15) &&
               (*fit == FITS_UNSIGNED || (*fit && opcode == LLVMAShr));
    case LLVMUDiv:
    case LLVMURem:
    case LLVMSDiv:
    case LLVMSRem:
        *fit = fit_of(narrowing, a, a);
        return is_constant_in(narrowing, b, 1, INT16_MAX) &&
               (*fit == FITS_UNSIGNED || (*fit && (opcode == LLVMSDiv || opcode == LLVMSRem)));
    case LLVMICmp:
        *fit = order_fit(narrowing, a, b);
        return *fit;
    case LLVMCall:
        *fit = order_fit(narrowing, a, b);
        if (!narrow_intrinsic(value, *fit))
            *fit = fit_of(narrowing, a, b);
        return narrow_intrinsic(value, *fit);
    default:
        return true;
    }
}

/* The operands that become 16 bits wide are those of 32. */
static bool is_narrowed_operand(LLVMValueRef instruction, int index)
{
    return vector_bits(LLVMGetOperand(instruction, (unsigned)index)) == 32;
}

/* Whether it costs nothing, or nothing in the loop, to truncate an operand. */
static bool is_invariant(const Narrowing *narrowing, LLVMValueRef operand, const HdBlock *block)
{
    return LLVMIsConstant(operand) ||
           (block->loop && LLVMIsAInstruction(operand) && !LLVMIsATerminatorInst(operand) &&
            !hd_loop_contains(block->loop, hd_cfg_block_of(narrowing->cfg, operand)));
}

static void add_node(Narrowing *narrowing, const HdBlock *block, LLVMValueRef instruction)
{
    Fit fit = FITS_NEITHER;
    if (!has_narrow_form(narrowing, instruction, &fit))
        return;
    for (int i = 0; i < LLVMGetNumOperands(instruction); i++) {
        LLVMValueRef operand = LLVMGetOperand(instruction, (unsigned)i);
        if (is_narrowed_operand(instruction, i) && !hd_map_get(&narrowing->by_value, operand) &&
            !is_invariant(narrowing, operand, block))
            return;
    }
    Node *node = hd_new(narrowing->run->arena, Node);
    *node = (Node){.wide = instruction, .operands = fit, .chain = node};
    hd_push(narrowing->run->arena, &narrowing->nodes, node);
    hd_map_put(narrowing->run->arena, &narrowing->by_value, instruction, node);
}

static Node *chain_of(Node *node)
{
    while (node->chain != node)
        node = node->chain = node->chain->chain;
    return node;
}

static void connect(Node *a, Node *b)
{
    a = chain_of(a);
    b = chain_of(b);
    if (a == b)
        return;
    a->saving += b->saving;
    b->chain = a;
}

static int64_t registers(const Narrowing *narrowing, LLVMValueRef value, unsigned bits)
{
    unsigned size = hd_target_integer_bits(narrowing->run->input->target);
    return (hd_ir_lanes(LLVMTypeOf(value)) * bits + size - 1) / size;
}

/* Whether a narrow value is a field of 32-bit lanes, as strided accesses make and take them. */
static bool comes_from_words(LLVMValueRef value)
{
    return is_truncation(opcode_of(value) == LLVMFreeze ? LLVMGetOperand(value, 0) : value);
}

static bool goes_to_words(LLVMValueRef value)
{
    LLVMUseRef use = LLVMGetFirstUse(value);
    if (use && opcode_of(LLVMGetUser(use)) == LLVMFreeze)
        use = LLVMGetFirstUse(LLVMGetUser(use));
    return use && is_extension(LLVMGetUser(use));
}

static int64_t saving_of(const Narrowing *narrowing, const Node *node)
{
    LLVMValueRef value = node->wide;
    LLVMOpcode opcode = opcode_of(value);
    int64_t wide = registers(narrowing, value, 32), narrow = registers(narrowing, value, 16);
    int64_t before = wide, after = narrow;
    if (is_truncation(value) && goes_to_words(value))
        return -wide;
    if (is_truncation(value)) /* it takes a mask and a pack */
        return 2 * wide - (vector_bits(value) < 16 ? 2 * narrow : 0);
    if (is_extension(value) && comes_from_words(LLVMGetOperand(value, 0)))
        after = 3 * wide;
    else if (is_extension(value) && vector_bits(LLVMGetOperand(value, 0)) == 16)
        after = 0;
    else if (opcode == LLVMFreeze)
        before = after = 0;
    else if (opcode == LLVMMul)
        before *= narrowing->run->options[OPTION_MULTIPLY_COST];
    else if (opcode == LLVMSelect && !hd_target_has(narrowing->run->input->target, "avx512bw") &&
             !hd_map_get(&narrowing->by_value, LLVMGetOperand(value, 0)))
        after += wide; /* to pack the mask */
    return node->stays ? -after : before - after - (node->has_wide_use ? wide : 0);
}

/* Its users have been decided already. */
static void decide(Narrowing *narrowing, Node *node)
{
    LLVMValueRef value = node->wide;
    HD_EACH_USE (use, value) {
        const Node *user = hd_map_get(&narrowing->by_value, LLVMGetUser(use));
        node->has_wide_use |= !user || user->stays || is_extension(user->wide);
    }
    if (node->has_wide_use && !is_truncation(value)) {
        node->stays = is_extension(value) || !fit_of(narrowing, value, value);
        node->is_wanted |= !node->stays;
    }
    node->is_wanted |= is_truncation(value);
    if (!node->is_wanted)
        return;
    chain_of(node)->saving += saving_of(narrowing, node);
    for (int i = 0; i < LLVMGetNumOperands(value) && !is_extension(value); i++) {
        Node *source = hd_map_get(&narrowing->by_value, LLVMGetOperand(value, (unsigned)i));
        if (source) {
            source->is_wanted = true;
            connect(node, source);
        }
    }
}

static LLVMTypeRef halves_like(const Narrowing *narrowing, LLVMValueRef value)
{
    return hd_ir_type_like(LLVMInt16TypeInContext(narrowing->run->context), LLVMTypeOf(value));
}

static LLVMValueRef narrow_operand(Narrowing *narrowing, LLVMValueRef operand)
{
    const Node *node = hd_map_get(&narrowing->by_value, operand);
    LLVMValueRef low = node ? node->narrow : hd_map_get(&narrowing->truncated, operand);
    if (low)
        return low;
    if (LLVMIsAInstruction(operand))
        hd_ir_position_after(narrowing->run->builder, operand);
    low = LLVMBuildTrunc(narrowing->run->builder, operand, halves_like(narrowing, operand), "");
    hd_map_put(narrowing->run->arena, &narrowing->truncated, operand, low);
    return low;
}

static LLVMOpcode unsigned_opcode(LLVMOpcode opcode)
{
    return opcode == LLVMAShr   ? LLVMLShr
           : opcode == LLVMSDiv ? LLVMUDiv
           : opcode == LLVMSRem ? LLVMURem
                                : opcode;
}

static LLVMValueRef build_narrow(Narrowing *narrowing, const Node *node)
{
    LLVMBuilderRef builder = narrowing->run->builder;
    LLVMValueRef value = node->wide, operands[3] = {0};
    LLVMOpcode opcode = opcode_of(value);
    for (int i = 0; i < LLVMGetNumOperands(value); i++) {
        operands[i] = LLVMGetOperand(value, (unsigned)i);
        if (is_narrowed_operand(value, i))
            operands[i] = narrow_operand(narrowing, operands[i]);
    }
    hd_pass_position(narrowing->run, value);
    bool is_unsigned = node->operands == FITS_UNSIGNED;
    switch (opcode) {
    case LLVMZExt:
    case LLVMSExt:
        return LLVMBuildIntCast2(builder, operands[0], halves_like(narrowing, value),
                                 opcode == LLVMSExt, "");
    case LLVMTrunc:
        return LLVMBuildTruncOrBitCast(builder, operands[0], LLVMTypeOf(value), "");
    case LLVMFreeze:
        return LLVMBuildFreeze(builder, operands[0], "");
    case LLVMSelect:
        return LLVMBuildSelect(builder, operands[0], operands[1], operands[2], "");
    case LLVMICmp: {
        LLVMIntPredicate predicate = LLVMGetICmpPredicate(value);
        if (is_unsigned && predicate >= LLVMIntSGT)
            predicate -= LLVMIntSGT - LLVMIntUGT;
        return LLVMBuildICmp(builder, predicate, operands[0], operands[1], "");
    }
    case LLVMCall:
        if (hd_ir_calls_intrinsic(value, "llvm.abs")) /* that of -32768 is right, as unsigned */
            operands[1] = LLVMConstNull(LLVMTypeOf(operands[1]));
        return hd_ir_simple_intrinsic(builder, narrow_intrinsic(value, node->operands), operands,
                                      2);
    default:
        return LLVMBuildBinOp(builder, is_unsigned ? unsigned_opcode(opcode) : opcode, operands[0],
                              operands[1], "");
    }
}

static bool narrow_chains(Narrowing *narrowing)
{
    HD_EACH (i, narrowing->cfg->blocks)
        HD_EACH_INSTRUCTION (instruction, narrowing->cfg->blocks.items[i]->ref)
            add_node(narrowing, narrowing->cfg->blocks.items[i], instruction);
    for (size_t i = narrowing->nodes.count; i--;)
        decide(narrowing, narrowing->nodes.items[i]);

    bool changed = false;
    HD_EACH (i, narrowing->nodes) {
        Node *node = narrowing->nodes.items[i];
        if (!node->is_wanted || chain_of(node)->saving <= 0)
            continue;
        node->narrow = build_narrow(narrowing, node);
        changed = true;
    }
    /* Users go first, because an extension's narrow form may be an earlier truncation. */
    for (size_t i = narrowing->nodes.count; i--;) {
        const Node *node = narrowing->nodes.items[i];
        if (!node->narrow || node->stays)
            continue;
        hd_pass_position(narrowing->run, node->wide);
        bool is_signed = fit_of(narrowing, node->wide, node->wide) == FITS_SIGNED;
        LLVMReplaceAllUsesWith(node->wide,
                               LLVMBuildIntCast2(narrowing->run->builder, node->narrow,
                                                 LLVMTypeOf(node->wide), is_signed, ""));
    }
    return changed;
}

static bool is_unsigned_conversion(LLVMValueRef value)
{
    LLVMOpcode opcode = opcode_of(value);
    return (opcode == LLVMUIToFP || opcode == LLVMFPToUI) &&
           vector_bits(opcode == LLVMUIToFP ? LLVMGetOperand(value, 0) : value) >= 32;
}

/* Only AVX-512 has unsigned conversions, and only it converts 64-bit integers. */
static bool convert_as_signed(const Narrowing *narrowing, LLVMValueRef conversion)
{
    LLVMBuilderRef builder = narrowing->run->builder;
    LLVMValueRef source = LLVMGetOperand(conversion, 0), result;
    LLVMTypeRef type = LLVMTypeOf(conversion);
    bool is_to_real = opcode_of(conversion) == LLVMUIToFP;
    HdRange range = hd_range(narrowing->ranges, is_to_real ? source : conversion);
    if (range.least < 0 || range.most > INT32_MAX)
        return false;
    LLVMTypeRef words = hd_ir_type_like(LLVMInt32TypeInContext(narrowing->run->context), type);
    hd_pass_position(narrowing->run, conversion);
    if (is_to_real)
        result =
            LLVMBuildSIToFP(builder, LLVMBuildTruncOrBitCast(builder, source, words, ""), type, "");
    else
        result =
            LLVMBuildZExtOrBitCast(builder, LLVMBuildFPToSI(builder, source, words, ""), type, "");
    LLVMReplaceAllUsesWith(conversion, result);
    return true;
}

static bool narrow_integers(HdPassRun *run, LLVMValueRef function)
{
    HD_LIST(LLVMValueRef) conversions = {0};
    bool has_chains = false;
    HD_EACH_BLOCK (block, function)
        HD_EACH_INSTRUCTION (instruction, block) {
            has_chains |= run->options[OPTION_CHAINS] && is_extension(instruction);
            if (run->options[OPTION_CONVERSIONS] && is_unsigned_conversion(instruction))
                hd_push(run->arena, &conversions, instruction);
        }
    if (!has_chains && !conversions.count)
        return false;

    Narrowing narrowing = {.run = run, .cfg = hd_cfg_build(run->arena, function)};
    narrowing.ranges = hd_ranges_analyse(run->arena, narrowing.cfg);
    bool changed = has_chains && narrow_chains(&narrowing);
    HD_EACH (i, conversions)
        changed |= convert_as_signed(&narrowing, conversions.items[i]);
    if (changed)
        hd_ir_erase_dead(run->arena, function);
    return changed;
}

const HdPass hd_pass_narrow_integers = {
    .name = "narrow-integers",
    .summary = "works in 16-bit lanes, and converts as signed, where ranges allow",
    .options = options,
    .option_count = HD_COUNT(options),
    .run_function = narrow_integers,
};
