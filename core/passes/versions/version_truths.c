/* Guesses which way a condition goes in all lanes, and tests that by comparing the bounds of its
 * operands. */
#include "ir/predicate.h"
#include "passes/versions/version_facts.h"

static HdTruth truth(bool value)
{
    return value ? HD_TRUTH_TRUE : HD_TRUTH_FALSE;
}

static HdTruth opposite(HdTruth value)
{
    return value ? truth(value == HD_TRUTH_FALSE) : value;
}

/* Whether a comparison is the guard of an inner loop, whose counter's bounds hold only past it. */
static bool guards_counter(const HdGuesser *g, LLVMValueRef comparison)
{
    LLVMValueRef counter = LLVMIsAPHINode(LLVMGetOperand(comparison, 0));
    return counter && LLVMGetInstructionParent(counter) == LLVMGetInstructionParent(comparison) &&
           !hd_fact_precedes_place(g, counter);
}

/* An index is likely to lie between its limits. Without a hint, a limit is taken for the upper. */
static void guess_comparison(HdGuesser *g, HdFact *fact, HdTruth likely, unsigned depth)
{
    if (hd_fact_precedes_place(g, fact->value) || guards_counter(g, fact->value) ||
        !hd_fact_read_operands(g, fact, 2, depth))
        return;
    const HdFact *a = fact->inputs[0], *b = fact->inputs[1];
    bool is_first = fact->varies ? a->varies : a->moves;
    if (fact->varies ? a->varies == b->varies : a->moves == b->moves)
        return;
    LLVMIntPredicate predicate = LLVMGetICmpPredicate(fact->value);
    fact->is_guess = true;
    if (hd_predicate_is_equality(predicate)) {
        fact->truth = truth(predicate == LLVMIntNE);
        LLVMValueRef below = LLVMBuildICmp(g->builder, LLVMIntSLT, a->most, b->least, "");
        LLVMValueRef above = LLVMBuildICmp(g->builder, LLVMIntSGT, a->least, b->most, "");
        hd_fact_require(g, fact, LLVMBuildOr(g->builder, below, above, ""));
        return;
    }
    if (predicate != hd_predicate_as_signed(predicate)) {
        hd_fact_require_natural(g, fact, a);
        hd_fact_require_natural(g, fact, b);
    }
    int64_t limit;
    HdTruth if_below = truth(hd_predicate_is_less(predicate) == is_first);
    if (hd_fact_is_number(is_first ? b : a, &limit) && limit <= HD_NEAR_THE_START)
        fact->truth = opposite(if_below);
    else
        fact->truth = likely ? likely : if_below;
    bool holds = fact->truth == HD_TRUTH_TRUE;
    bool a_is_lower = hd_predicate_is_less(predicate) == holds;
    hd_fact_require(
        g, fact,
        LLVMBuildICmp(g->builder,
                      hd_predicate_is_strict(predicate) == holds ? LLVMIntSLT : LLVMIntSLE,
                      (a_is_lower ? a : b)->most, (a_is_lower ? b : a)->least, ""));
}

/* An and, which is `decisive` as soon as one side is false; or an or. */
static void guess_pair(HdGuesser *g, HdFact *fact, LLVMValueRef outer, LLVMValueRef inner,
                       HdTruth decisive, HdTruth likely, unsigned depth)
{
    HdFact *second = hd_fact_truth(g, inner, likely, depth + 1);
    HdFact *first =
        second->truth == decisive
            ? second
            : hd_fact_truth(g, outer, likely == decisive ? HD_TRUTH_UNKNOWN : likely, depth + 1);
    if (first->truth == decisive)
        second = first;
    fact->inputs[0] = first;
    fact->inputs[1] = second;
    fact->truth = first->truth == second->truth ? first->truth : HD_TRUTH_UNKNOWN;
}

HdFact *hd_fact_truth(HdGuesser *g, LLVMValueRef value, HdTruth likely, unsigned depth)
{
    HdFact *fact;
    if (hd_fact_find(g, value, &fact) || depth > HD_DEEPEST_FACT)
        return fact;
    if (LLVMIsConstant(value)) {
        if (LLVMIsNull(value) || hd_ir_is_all_ones(value))
            fact->truth = truth(!LLVMIsNull(value));
        return fact;
    }
    LLVMOpcode opcode = LLVMGetInstructionOpcode(value);
    LLVMValueRef operands[3] = {0};
    for (int i = 0; opcode && i < HD_MIN(LLVMGetNumOperands(value), 3); i++)
        operands[i] = LLVMGetOperand(value, i);
    if (opcode == LLVMICmp) {
        guess_comparison(g, fact, likely, depth);
    } else if (opcode == LLVMAnd || opcode == LLVMOr) {
        guess_pair(g, fact, operands[0], operands[1], truth(opcode == LLVMOr), likely, depth);
    } else if (opcode == LLVMSelect && LLVMIsNull(operands[2])) {
        guess_pair(g, fact, operands[0], operands[1], HD_TRUTH_FALSE, likely, depth);
    } else if (opcode == LLVMSelect && hd_ir_is_all_ones(operands[1])) {
        guess_pair(g, fact, operands[0], operands[2], HD_TRUTH_TRUE, likely, depth);
    } else if (opcode == LLVMXor && hd_ir_is_all_ones(operands[1])) {
        fact->inputs[0] = hd_fact_truth(g, operands[0], opposite(likely), depth + 1);
        fact->truth = opposite(fact->inputs[0]->truth);
    } else if (hd_ir_only_scalar(value)) {
        fact->inputs[0] = hd_fact_truth(g, hd_ir_only_scalar(value), likely, depth + 1);
        fact->truth = fact->inputs[0]->truth;
    }
    return fact;
}
