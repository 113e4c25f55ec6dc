/* Makes scalar what is declared varying but is the same in all the lanes that read it. A loop or an
 * `if` on such a condition then keeps the mask that it started with, and branches on a scalar.
 *
 * Run it after inlining and SROA, and before instcombine, which hides how masks nest. */
#include "ir/edit.h"
#include "ir/gang.h"
#include "ir/globals.h"
#include "ir/uniform.h"
#include "passes/pass.h"
#include "passes/remarks/remarks.h"

typedef struct Use {
    LLVMValueRef user;
    unsigned operand;
    const HdLaneSet *read;
    LLVMValueRef replacement;
} Use;

typedef HD_LIST(Use) Uses;

typedef struct Rewrite {
    HdPassRun *run;
    HdLaneSets *sets;
    HdUniforms *uniforms;
    HdMap broadcasts; /* a vector -> its twin in every lane */
    HdMap choices;    /* a mask -> a scalar select between its uniform lanes and none */
} Rewrite;

static LLVMValueRef broadcast(Rewrite *rewrite, LLVMValueRef vector, LLVMValueRef twin)
{
    LLVMValueRef built = hd_map_get(&rewrite->broadcasts, vector);
    if (!built) {
        hd_ir_position_after(rewrite->run->builder, vector);
        built = hd_ir_splat(rewrite->run->builder, twin, hd_ir_lanes(LLVMTypeOf(vector)));
        hd_map_put(rewrite->run->arena, &rewrite->broadcasts, vector, built);
    }
    return built;
}

static LLVMValueRef mask_of(const HdLaneSet *lanes, LLVMTypeRef type)
{
    return lanes->mask ? lanes->mask : LLVMConstAllOnes(type);
}

/* Whether all of a mask's lanes keep their values through this pass. */
static bool stays_exact(const Rewrite *rewrite, const HdLaneSet *lanes)
{
    return !lanes->block || hd_lanes_read(rewrite->sets, lanes->mask) == &rewrite->sets->all;
}

/* Whether any lane of an all-or-none mask is on. */
static LLVMValueRef build_test(Rewrite *rewrite, LLVMValueRef mask, HdUniform uniform)
{
    LLVMBuilderRef builder = rewrite->run->builder;
    const HdBlock *home = hd_cfg_block_of(rewrite->sets->cfg, mask);
    hd_ir_position_after(builder, mask);
    if (hd_lanes_within(hd_lanes_running(rewrite->sets, home), uniform.lanes) ||
        hd_gang_op(uniform.lanes->mask) == HD_GANG_FOREACH_MASK)
        return uniform.twin;
    return LLVMBuildSelect(builder, hd_gang_any(builder, uniform.lanes->mask), uniform.twin,
                           LLVMConstNull(LLVMTypeOf(uniform.twin)), "");
}

static const HdLaneSet *running_at(Rewrite *rewrite, const Use *use)
{
    const HdCfg *cfg = rewrite->sets->cfg;
    const HdBlock *block = hd_cfg_block_of(cfg, use->user);
    if (!LLVMIsAPHINode(use->user))
        return hd_lanes_running(rewrite->sets, block);
    const HdBlock *from = hd_cfg_block(cfg, LLVMGetIncomingBlock(use->user, use->operand));
    return hd_lanes_running_on_edge(rewrite->sets, from, block);
}

static LLVMValueRef build_choice(Rewrite *rewrite, LLVMValueRef mask, HdUniform uniform)
{
    LLVMValueRef choice = hd_map_get(&rewrite->choices, mask);
    if (!choice) {
        LLVMTypeRef type = LLVMTypeOf(mask);
        LLVMValueRef test = build_test(rewrite, mask, uniform);
        choice = LLVMBuildSelect(rewrite->run->builder, test, mask_of(uniform.lanes, type),
                                 LLVMConstNull(type), "");
        hd_map_put(rewrite->run->arena, &rewrite->choices, mask, choice);
    }
    return choice;
}

/* A blended counter is cheaper to step than to broadcast afresh. */
static bool steps_blended_value(const Rewrite *rewrite, const Use *use, LLVMValueRef vector)
{
    /* An operation that has a twin of its own stays only if it is such a step. */
    if (LLVMIsABinaryOperator(use->user))
        return hd_lanes_within(hd_lanes_read(rewrite->sets, use->user),
                               hd_uniform(rewrite->uniforms, use->user).lanes);
    return LLVMIsASelectInst(use->user) && use->operand == 1 && LLVMIsABinaryOperator(vector) &&
           LLVMGetOperand(vector, 0) == LLVMGetOperand(use->user, 2);
}

/* NULL to keep the operand. */
static LLVMValueRef better_operand(Rewrite *rewrite, const Use *use)
{
    LLVMValueRef vector = LLVMGetOperand(use->user, use->operand);
    HdUniform uniform = hd_uniform(rewrite->uniforms, vector);
    if (!uniform.lanes || uniform.is_given)
        return NULL;
    bool is_choice =
        hd_uniform_is_all_or_none(rewrite->uniforms, vector) && stays_exact(rewrite, uniform.lanes);
    if (is_choice && hd_lanes_within(running_at(rewrite, use), hd_lanes_of(rewrite->sets, vector)))
        return mask_of(uniform.lanes, LLVMTypeOf(vector));
    bool is_enough = hd_lanes_within(use->read, uniform.lanes);
    if (is_enough && LLVMIsASelectInst(use->user) && use->operand == 0)
        return uniform.twin;
    if (is_choice)
        return build_choice(rewrite, vector, uniform);
    return is_enough && !steps_blended_value(rewrite, use, vector)
               ? broadcast(rewrite, vector, uniform.twin)
               : NULL;
}

/* any(c ? mask : none) is c, since the mask was tested as part of c. */
static void test_scalar(const Rewrite *rewrite, LLVMValueRef bits, LLVMValueRef mask)
{
    LLVMValueRef choice = hd_map_get(&rewrite->choices, mask);
    if (!choice || LLVMGetOperand(bits, 0) != choice || !LLVMIsASelectInst(choice))
        return;
    HD_EACH_USE (use, bits) {
        if (!hd_mask_tested_by(LLVMGetUser(use)))
            continue;
        hd_remark(rewrite->run, LLVMGetUser(use), HD_BRANCH_PROVED_UNIFORM,
                  "the condition is varying by type, but the same in all lanes that are on");
        LLVMReplaceAllUsesWith(LLVMGetUser(use), LLVMGetOperand(choice, 0));
    }
}

static Uses list_uses(HdLaneSets *sets)
{
    Uses uses = {0};
    HD_EACH (i, sets->cfg->blocks) {
        HD_EACH_INSTRUCTION (user, sets->cfg->blocks.items[i]->ref) {
            for (int operand = 0; operand < LLVMGetNumOperands(user); operand++) {
                LLVMValueRef value = LLVMGetOperand(user, operand);
                const HdLaneSet *read = LLVMIsAInstruction(value) && hd_ir_lanes(LLVMTypeOf(value))
                                            ? hd_lanes_read_by(sets, user, operand)
                                            : NULL;
                if (read)
                    hd_push(sets->arena, &uses, (Use){user, operand, read, NULL});
            }
        }
    }
    return uses;
}

static bool make_scalar(HdPassRun *run, LLVMValueRef function)
{
    Rewrite rewrite = {
        .run = run,
        .sets = hd_lane_sets_analyse(run->arena, hd_cfg_build(run->arena, function)),
    };
    hd_lanes_find_reads(rewrite.sets);
    Uses uses = list_uses(rewrite.sets);
    rewrite.uniforms = hd_uniforms_build(rewrite.sets, run->builder);
    if (!rewrite.uniforms)
        return false;
    HD_EACH (i, uses)
        uses.items[i].replacement = better_operand(&rewrite, &uses.items[i]);
    HD_EACH (i, uses) {
        Use use = uses.items[i];
        if (!use.replacement)
            continue;
        LLVMValueRef old = LLVMGetOperand(use.user, use.operand);
        LLVMSetOperand(use.user, use.operand, use.replacement);
        if (LLVMIsABitCastInst(use.user))
            test_scalar(&rewrite, use.user, old);
    }
    hd_ir_erase_dead(run->arena, function);
    return true;
}

/* Whether every caller is known, and passes a broadcast. */
static bool only_gets_broadcasts(LLVMValueRef function, unsigned index)
{
    HD_EACH_USE (use, function) {
        LLVMValueRef call = LLVMIsACallInst(LLVMGetUser(use));
        if (!call || use != LLVMGetOperandUse(call, LLVMGetNumOperands(call) - 1) ||
            LLVMGetCalledFunctionType(call) != LLVMGlobalGetValueType(function) ||
            !hd_uniform_given(LLVMGetOperand(call, index)))
            return false;
    }
    return hd_ir_is_local(function);
}

/* Spells out that such parameters are broadcasts. Returns whether there were any. */
static bool broadcast_parameters(HdPassRun *run, LLVMValueRef function)
{
    bool found = false;
    for (unsigned i = 0; i < LLVMCountParams(function); i++) {
        LLVMValueRef parameter = LLVMGetParam(function, i);
        unsigned lanes = hd_ir_lanes(LLVMTypeOf(parameter));
        if (lanes < 2 || hd_ir_is_mask(parameter) || !LLVMGetFirstUse(parameter) ||
            !only_gets_broadcasts(function, i))
            continue;
        LLVMValueRef start = hd_ir_first_non_alloca(function);
        hd_ir_position_before(run->builder, start);
        LLVMValueRef lane = LLVMBuildExtractElement(
            run->builder, parameter, hd_ir_int(LLVMInt32TypeInContext(run->context), 0), "");
        LLVMReplaceAllUsesWith(parameter, hd_ir_splat(run->builder, lane, lanes));
        LLVMSetOperand(lane, 0, parameter);
        found = true;
    }
    return found;
}

static bool infer_uniformity(HdPassRun *run)
{
    bool changed = false;
    HD_EACH_FUNCTION (function, run->input->module)
        if (!LLVMIsDeclaration(function) && hd_pass_enter(run, function))
            changed |= make_scalar(run, function);
    HD_EACH_FUNCTION (function, run->input->module) {
        if (!LLVMIsDeclaration(function) && hd_pass_enter(run, function) &&
            broadcast_parameters(run, function)) {
            (void)make_scalar(run, function);
            changed = true;
        }
    }
    return changed;
}

const HdPass hd_pass_uniformity = {
    .name = "uniformity",
    .summary = "makes scalar what is the same in all running lanes",
    .run = infer_uniformity,
};
