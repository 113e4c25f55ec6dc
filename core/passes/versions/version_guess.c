/* Picks the facts that an access gains from, and puts their guesses into effect. */
#include "ir/edit.h"
#include "passes/versions/version_facts.h"

/* The inputs of a fact were finished before it, so this recursion is no deeper than theirs. */
static void adopt(HdGuesser *g, HdFact *fact)
{
    if (!fact || fact->is_adopted)
        return;
    fact->is_adopted = true;
    for (size_t i = 0; i < HD_COUNT(fact->inputs); i++)
        adopt(g, fact->inputs[i]);
    hd_push(g->arena, &g->adopted, fact);
    g->guess_count += fact->is_guess;
}

bool hd_guess_extends_affine(HdShapes *shapes, LLVMValueRef value)
{
    if (!LLVMIsAZExtInst(value) || hd_range_bits(LLVMTypeOf(LLVMGetOperand(value, 0))) != 32)
        return false;
    HdShape narrow = hd_shape(shapes, LLVMGetOperand(value, 0));
    return hd_shape_kind(&narrow) == HD_SHAPE_AFFINE && hd_shape(shapes, value).index;
}

/* A fact whose inputs make a part of an address affine; NULL if there is none. */
static HdFact *straighten(HdGuesser *g, LLVMValueRef value, unsigned depth)
{
    HdFact *fact = hd_map_get(&g->addresses, value);
    if (fact || depth > HD_DEEPEST_FACT)
        return fact && fact->value ? fact : NULL;
    fact = hd_new(g->arena, HdFact);
    hd_map_put(g->arena, &g->addresses, value, fact);
    HdShape shape = hd_shape(g->shapes, value);
    LLVMOpcode opcode = LLVMGetInstructionOpcode(value);
    if (g->guesses_signs && hd_guess_extends_affine(g->shapes, value) &&
        !hd_fact_precedes_place(g, value) && hd_fact_bounds(g, value, depth)->least) {
        fact->inputs[0] = hd_fact_bounds(g, value, depth);
        fact->is_guess = true;
    } else if (shape.index &&
               (LLVMIsACastInst(value) || opcode == LLVMAdd || opcode == LLVMSub ||
                opcode == LLVMMul || opcode == LLVMShl || opcode == LLVMGetElementPtr)) {
        HdFact *link = fact;
        for (int i = 0; i < LLVMGetNumOperands(value); i++) {
            link->inputs[0] = straighten(g, LLVMGetOperand(value, i), depth + 1);
            if (!link->inputs[0])
                return NULL;
            link = link->inputs[1] = hd_new(g->arena, HdFact);
        }
    } else if (shape.index) {
        fact->inputs[0] = hd_fact_bounds(g, value, depth);
        if (!fact->inputs[0]->least)
            return NULL;
    }
    fact->value = value;
    return fact;
}

bool hd_guess_address(HdGuesser *guesser, LLVMValueRef address)
{
    hd_ir_position_before(guesser->builder, guesser->place);
    HdFact *fact = straighten(guesser, address, 0);
    adopt(guesser, fact);
    return fact && fact->inputs[0];
}

HdTruth hd_guess_mask(HdGuesser *guesser, LLVMValueRef mask)
{
    hd_ir_position_before(guesser->builder, guesser->place);
    HdFact *fact = hd_fact_truth(guesser, mask, HD_TRUTH_TRUE, 0);
    if (fact->truth)
        adopt(guesser, fact);
    return fact->truth;
}

LLVMValueRef hd_guess_build_test(HdGuesser *guesser)
{
    hd_ir_position_before(guesser->builder, guesser->place);
    LLVMValueRef all = NULL;
    HD_EACH (i, guesser->adopted) {
        LLVMValueRef test = guesser->adopted.items[i]->test;
        if (test)
            all = all ? LLVMBuildAnd(guesser->builder, all, test, "") : test;
    }
    /* This also keeps LLVM from copying the loop for each part that does not change in it. */
    return LLVMBuildFreeze(guesser->builder, all, "");
}

static LLVMValueRef build_guess(LLVMBuilderRef builder, const HdFact *fact)
{
    LLVMTypeRef type = LLVMTypeOf(fact->value);
    if (fact->truth)
        return hd_ir_int(type, -(fact->truth == HD_TRUTH_TRUE));
    LLVMValueRef kept = LLVMGetOperand(fact->value, fact->kept);
    LLVMValueRef scalar = fact->only ? fact->only : fact->excess;
    if (!scalar)
        return kept;
    hd_ir_position_before(builder, fact->value);
    scalar = LLVMBuildTruncOrBitCast(builder, scalar, LLVMGetElementType(type), "");
    LLVMValueRef splat = hd_ir_splat(builder, scalar, hd_ir_lanes(type));
    return fact->only ? splat : LLVMBuildNSWSub(builder, kept, splat, "");
}

void hd_guess_apply(HdGuesser *guesser)
{
    HD_EACH (i, guesser->adopted) {
        const HdFact *fact = guesser->adopted.items[i];
        if (fact->never_wraps)
            LLVMSetNSW(fact->value, true);
        else if (fact->is_guess && LLVMIsAZExtInst(fact->value))
            LLVMSetNNeg(fact->value, true);
        else if (fact->is_guess)
            LLVMReplaceAllUsesWith(fact->value, build_guess(guesser->builder, fact));
    }
}
