/* Keeps several gangs of a foreach in flight, so that one's work fills another's latency:
 *
 *     for (i = start; end - i >= gangs * width; i += gangs * width) the gangs' bodies, as one
 *     the foreach as it was, from i
 *
 * The gangs share their branches and whatever does not depend on the counter. Code that any of them
 * wants, all run, each under its own mask. Vectors keep their width, so programCount and
 * programIndex mean what they did, and later passes see nothing new.
 *
 * Run it after inlining and before lower-foreach.
 *
 * `jam` does the same with the iterations of a uniform loop that has a loop in it, which is known
 * as unroll-and-jam. Run it before loop-rotate, and after version-strides, whose budget it would
 * use up. */
#include "passes/loops/interleave.h"

#include <assert.h>
#include <llvm-c/DebugInfo.h>

#include "ir/edit.h"
#include "ir/gang.h"
#include "ir/metadata.h"
#include "passes/remarks/remarks.h"

enum { OPTION_MOST, OPTION_ALWAYS, OPTION_ISSUE, OPTION_WINDOW, OPTION_GATHER, OPTION_LARGEST };
enum { MOST_BRIEF_TRIPS = 8 };

static const HdPassOption options[] = {
    [OPTION_MOST] = {"most", 4, 1, HD_MOST_GANGS, "the most gangs in flight"},
    [OPTION_ALWAYS] = {"always", 0, 0, 1, "use that many wherever it is safe, whatever it costs"},
    [OPTION_ISSUE] = {"issue", 3, 1, 16, "vector instructions that the CPU starts in a cycle"},
    [OPTION_WINDOW] = {"window", 104, 1, 4096, "vector instructions that it looks ahead"},
    [OPTION_GATHER] = {"gather", 50, 0, 1000, "cycles from a gather's addresses to its result"},
    [OPTION_LARGEST] = {"largest", 2600, 0, 1000000, "the most instructions in all the gangs"},
};

typedef struct Weave {
    const HdInterleaving *plan;
    LLVMBuilderRef builder;
    HdArena *arena;
    unsigned gangs;
    HdMap copies[HD_MOST_GANGS];
} Weave;

static void share(Weave *weave, LLVMValueRef original, LLVMValueRef copy)
{
    for (unsigned gang = 0; gang < weave->gangs; gang++)
        hd_map_put(weave->arena, &weave->copies[gang], original, copy);
}

static LLVMValueRef clone(Weave *weave, LLVMValueRef original, unsigned gang)
{
    LLVMSetCurrentDebugLocation2(weave->builder, LLVMInstructionGetDebugLoc(original));
    if (LLVMIsAPHINode(original))
        return LLVMBuildPhi(weave->builder, LLVMTypeOf(original), "");
    LLVMValueRef copy = LLVMInstructionClone(original);
    LLVMInsertIntoBuilder(weave->builder, copy);
    for (int i = 0; i < LLVMGetNumOperands(copy); i++)
        LLVMSetOperand(copy, i, hd_ir_copy_of(&weave->copies[gang], LLVMGetOperand(copy, i)));
    /* An inlined call's pointers do not alias each other, but may alias another gang's. */
    hd_ir_set_metadata(copy, "noalias", NULL);
    return copy;
}

/* Copies an instruction for one gang. The first gang's copy of what is shared serves them all. */
static void copy_for(Weave *weave, LLVMValueRef original, unsigned gang)
{
    if (hd_map_get(&weave->copies[gang], original) || hd_ir_is_hint(original))
        return;
    LLVMValueRef copy = clone(weave, original, gang);
    if (hd_interleave_is_own(weave->plan, original))
        hd_map_put(weave->arena, &weave->copies[gang], original, copy);
    else
        share(weave, original, copy);
}

/* Whether any gang wants the code behind a vote, or whether none does. */
static LLVMValueRef joint_vote(Weave *weave, LLVMValueRef vote)
{
    LLVMBuilderRef builder = weave->builder;
    bool tests_mask = LLVMIsAICmpInst(vote), wants = hd_interleave_vote(weave->plan, vote) > 0;
    LLVMValueRef part = tests_mask ? LLVMGetOperand(LLVMGetOperand(vote, 0), 0) : vote;
    LLVMValueRef joint = hd_ir_copy_of(&weave->copies[0], part);
    for (unsigned gang = 1; gang < weave->gangs; gang++)
        joint = LLVMBuildBinOp(builder, tests_mask || wants ? LLVMOr : LLVMAnd, joint,
                               hd_ir_copy_of(&weave->copies[gang], part), "");
    if (!tests_mask)
        return joint;
    joint = hd_gang_any(builder, joint);
    return wants ? joint : LLVMBuildNot(builder, joint, "");
}

static void copy_branch(Weave *weave, LLVMValueRef branch)
{
    LLVMValueRef vote = hd_interleave_is_own(weave->plan, branch)
                            ? joint_vote(weave, LLVMGetCondition(branch))
                            : NULL;
    LLVMValueRef copy = clone(weave, branch, 0);
    if (vote)
        LLVMSetCondition(copy, vote);
}

/* Each gang's tail starts from what the gang before it carries. */
static void hand_on(Weave *weave, unsigned gang)
{
    const HdForeachLoop *loop = weave->plan->loop;
    HdMap *copies = &weave->copies[gang];
    HD_EACH_PHI (phi, loop->header)
        if (gang && phi != loop->counter && !hd_map_get(&weave->plan->unread, phi))
            hd_map_put(weave->arena, copies, phi,
                       hd_ir_copy_of(copies - 1, hd_ir_incoming(phi, loop->latch)));
}

/* Copies a block of the tail from `first`, without its branch. It shares nothing, since the gang
 * before may have stored to what it loads. */
static void copy_alone(Weave *weave, LLVMValueRef first, unsigned gang)
{
    HdMap *copies = &weave->copies[gang];
    for (LLVMValueRef original = first; !LLVMIsATerminatorInst(original);
         original = LLVMGetNextInstruction(original))
        if (!hd_map_get(copies, original) && !hd_ir_is_hint(original))
            hd_map_put(weave->arena, copies, original, clone(weave, original, gang));
}

static void connect_phi(const HdMap *copies, LLVMValueRef phi)
{
    for (unsigned i = 0; i < LLVMCountIncoming(phi); i++)
        hd_ir_add_incoming(hd_ir_copy_of(copies, phi),
                           hd_ir_copy_of(copies, LLVMGetIncomingValue(phi, i)),
                           hd_ir_copy_of_block(copies, LLVMGetIncomingBlock(phi, i)));
}

/* A tail that starts at the branch round `last_if`. The last gang has the blocks that were made for
 * all, and each of the others gets its own. */
static void copy_last_if(Weave *weave)
{
    const HdInterleaving *plan = weave->plan;
    LLVMBasicBlockRef blocks[] = {plan->last_if, plan->loop->latch};
    for (unsigned gang = 0; gang < weave->gangs; gang++) {
        HdMap *copies = &weave->copies[gang];
        hd_map_put(weave->arena, copies, LLVMGetInstructionParent(plan->tail),
                   LLVMGetInsertBlock(weave->builder));
        LLVMBasicBlockRef next = hd_ir_copy_of_block(copies, plan->last_if);
        for (size_t i = 0; i < HD_COUNT(blocks) && gang + 1 < weave->gangs; i++)
            hd_map_put(weave->arena, copies, blocks[i],
                       LLVMInsertBasicBlockInContext(plan->run->context, next, "gang"));
        hand_on(weave, gang);
        (void)clone(weave, plan->tail, gang);
        for (size_t i = 0; i < HD_COUNT(blocks); i++) {
            LLVMPositionBuilderAtEnd(weave->builder, hd_ir_copy_of_block(copies, blocks[i]));
            copy_alone(weave, LLVMGetFirstInstruction(blocks[i]), gang);
            if (blocks[i] == plan->last_if || gang + 1 == weave->gangs)
                (void)clone(weave, LLVMGetBasicBlockTerminator(blocks[i]), gang);
        }
        HD_EACH_PHI (phi, plan->loop->latch)
            connect_phi(copies, phi);
    }
}

static bool is_after_last_branch(const HdInterleaving *plan, LLVMBasicBlockRef block)
{
    return plan->last_if && (block == plan->last_if || block == plan->loop->latch);
}

static void copy_block(Weave *weave, LLVMBasicBlockRef block)
{
    LLVMValueRef branch = LLVMGetBasicBlockTerminator(block);
    bool is_latch = block == weave->plan->loop->latch;
    LLVMValueRef end = is_latch ? weave->plan->tail : branch;
    LLVMPositionBuilderAtEnd(weave->builder, hd_ir_copy_of_block(&weave->copies[0], block));
    HD_EACH_PHI (phi, block)
        for (unsigned gang = 0; gang < weave->gangs; gang++)
            copy_for(weave, phi, gang);
    /* Gangs take turns by instruction or, where registers are short, by block. */
    unsigned abreast = hd_interleave_is_crowded(weave->plan, hd_cfg_block(weave->plan->cfg, block))
                           ? 1
                           : weave->gangs;
    for (unsigned first = 0; first < weave->gangs; first += abreast)
        for (LLVMValueRef original = hd_ir_first_non_phi(block); original != end;
             original = LLVMGetNextInstruction(original))
            for (unsigned gang = first; gang < first + abreast; gang++)
                copy_for(weave, original, gang);
    if (weave->plan->last_if && branch == weave->plan->tail) {
        copy_last_if(weave);
        return;
    }
    for (unsigned gang = 0; is_latch && gang < weave->gangs; gang++) {
        hand_on(weave, gang);
        copy_alone(weave, weave->plan->tail, gang);
    }
    copy_branch(weave, branch);
}

static void connect_phis(Weave *weave, LLVMBasicBlockRef block)
{
    HD_EACH_PHI (phi, block) {
        unsigned gangs = hd_interleave_is_own(weave->plan, phi) ? weave->gangs : 1;
        for (const HdMap *copies = weave->copies; copies < weave->copies + gangs; copies++)
            connect_phi(copies, phi);
    }
}

/* Gives each gang its counter, and returns whether there is work for all their lanes. */
static LLVMValueRef count_gangs(Weave *weave)
{
    const HdForeachLoop *loop = weave->plan->loop;
    LLVMBuilderRef builder = weave->builder;
    LLVMValueRef counter = hd_ir_copy_of(&weave->copies[0], loop->counter);
    LLVMTypeRef type = LLVMTypeOf(counter);
    int64_t width = weave->plan->step;
    bool is_unsigned = weave->plan->is_unsigned;
    LLVMValueRef end = weave->plan->end;
    if (LLVMIsAInstruction(end) && LLVMGetInstructionParent(end) == loop->header)
        end = clone(weave, end, 0);
    /* The last counter that leaves room. If that saturates, no counter is below it. */
    LLVMValueRef bounds[] = {end, hd_ir_int(type, weave->gangs * width - 1)};
    LLVMValueRef limit =
        hd_ir_simple_intrinsic(builder, is_unsigned ? "llvm.usub.sat" : "llvm.ssub.sat", bounds, 2);
    for (unsigned gang = 0; gang < weave->gangs; gang++) {
        LLVMValueRef next = (is_unsigned ? LLVMBuildNUWAdd : LLVMBuildNSWAdd)(
            builder, counter, hd_ir_int(type, (gang + 1) * width), "");
        hd_map_put(weave->arena, &weave->copies[gang], loop->next, next);
        if (gang + 1 < weave->gangs)
            hd_map_put(weave->arena, &weave->copies[gang + 1], loop->counter, next);
    }
    HD_EACH (i, loop->masks)
        share(weave, loop->masks.items[i], LLVMConstAllOnes(LLVMTypeOf(loop->masks.items[i])));
    return LLVMBuildICmp(builder, is_unsigned ? LLVMIntULT : LLVMIntSLT, counter, limit, "");
}

static bool is_foreach(const HdInterleaving *plan)
{
    return hd_gang_op(plan->loop->next) == HD_GANG_FOREACH_NEXT;
}

/* Unrolled whole, such a foreach may turn the local arrays that it indexes into registers. */
static bool is_brief_foreach(const HdInterleaving *plan, LLVMValueRef start)
{
    int64_t first, end;
    return is_foreach(plan) && hd_ir_read_int(start, &first) && hd_ir_read_int(plan->end, &end) &&
           (uint64_t)end - (uint64_t)first <= MOST_BRIEF_TRIPS * (uint64_t)plan->step;
}

static void build_loop(const HdInterleaving *plan)
{
    unsigned gangs = plan->gangs;
    assert(gangs > 1 && gangs <= HD_MOST_GANGS);
    HdPassRun *run = plan->run;
    const HdForeachLoop *loop = plan->loop;
    Weave weave = {plan, run->builder, run->arena, gangs, {{0}}};
    HD_EACH (i, loop->blocks)
        share(&weave, LLVMBasicBlockAsValue(loop->blocks.items[i]),
              LLVMBasicBlockAsValue(
                  LLVMInsertBasicBlockInContext(run->context, loop->header, "gangs")));
    const HdMap *first = &weave.copies[0], *last = &weave.copies[gangs - 1];
    LLVMBasicBlockRef header = hd_ir_copy_of_block(first, loop->header);
    LLVMBasicBlockRef before =
        LLVMGetIncomingBlock(loop->counter, LLVMGetIncomingBlock(loop->counter, 0) == loop->latch);

    LLVMPositionBuilderAtEnd(run->builder, header);
    HD_EACH_PHI (phi, loop->header) {
        copy_for(&weave, phi, 0);
        if (hd_map_get(&plan->unread, phi))
            share(&weave, phi, hd_ir_copy_of(first, phi));
    }
    LLVMSetCurrentDebugLocation2(run->builder, LLVMInstructionGetDebugLoc(loop->next));
    LLVMBuildCondBr(run->builder, count_gangs(&weave),
                    hd_ir_copy_of_block(first, loop->blocks.items[1]), loop->header);
    for (size_t i = 1; i < loop->blocks.count; i++)
        if (!is_after_last_branch(plan, loop->blocks.items[i]))
            copy_block(&weave, loop->blocks.items[i]);
    for (size_t i = 1; i < loop->blocks.count; i++)
        if (!is_after_last_branch(plan, loop->blocks.items[i]))
            connect_phis(&weave, loop->blocks.items[i]);

    LLVMBasicBlockRef latch = hd_ir_copy_of_block(last, loop->latch);
    if (!is_brief_foreach(plan, hd_ir_incoming(loop->counter, before))) {
        hd_ir_request_unrolling(LLVMGetBasicBlockTerminator(latch), 1);
        hd_ir_request_unrolling(LLVMGetBasicBlockTerminator(loop->latch), 1);
    }
    if (is_foreach(plan))
        hd_gang_mark(loop->next, HD_MARK_REMAINDER);
    hd_ir_redirect(before, loop->header, header);
    HD_EACH_PHI (phi, loop->header) {
        LLVMValueRef copy = hd_ir_copy_of(first, phi);
        hd_ir_add_incoming(copy, hd_ir_incoming(phi, before), before);
        hd_ir_add_incoming(copy, hd_ir_copy_of(last, hd_ir_incoming(phi, loop->latch)), latch);
        hd_ir_add_incoming(phi, copy, header);
    }
}

static unsigned gangs_for(const HdInterleaving *plan)
{
    const HdPassRun *run = plan->run;
    HdInterleaveCosts costs = {
        .most_gangs = (unsigned)run->options[OPTION_MOST],
        .issue = (unsigned)run->options[OPTION_ISSUE],
        .window = (unsigned)run->options[OPTION_WINDOW],
        .gather = (unsigned)run->options[OPTION_GATHER],
        .largest = (unsigned)run->options[OPTION_LARGEST],
    };
    return run->options[OPTION_ALWAYS] ? costs.most_gangs : hd_interleave_choose(plan, &costs);
}

typedef struct Planner {
    HdPassRun *run;
    const HdCfg *cfg;
    HdShapes *shapes;
    HdMap privacy;
    HD_LIST(HdInterleaving) plans;
} Planner;

static bool refuse(const HdInterleaving *plan, const char *reason)
{
    if (is_foreach(plan))
        hd_remark(plan->run, plan->loop->next, HD_LOOP_ONE_GANG, "%s", reason);
    return false;
}

/* Keeps a plan if it is faster and safe. */
static bool consider(Planner *planner, HdInterleaving plan)
{
    HdPassRun *run = plan.run = planner->run;
    plan.cfg = planner->cfg;
    plan.registers = hd_target_has(run->input->target, "avx512f") ? 32 : 16;
    hd_interleave_find_own(&plan);
    if (!plan.in_lockstep && !hd_gang_has_mark(plan.loop->next, HD_MARK_UNOBSERVED))
        return refuse(
            &plan,
            "the body votes across the gang, or has a uniform effect under a varying condition");
    plan.gangs = gangs_for(&plan);
    if (plan.gangs < 2)
        return refuse(&plan, run->options[OPTION_MOST] < 2
                                 ? "the policy allows only one"
                                 : "more would not be faster: the body does not wait on a long "
                                   "chain of results, or would not fit in registers");
    if (!planner->shapes)
        planner->shapes = hd_shapes_analyse(run->arena, plan.cfg, false);
    if (!hd_interleave_is_safe(&plan, planner->shapes, &planner->privacy))
        return refuse(
            &plan, "more would be faster, but a store may alias another gang's access, or a call "
                   "or a carried value ties the trips together; noalias parameters may help");
    if (is_foreach(&plan))
        hd_remark(run, plan.loop->next, HD_LOOP_INTERLEAVED,
                  "%u gangs run together, to hide each other's latency", plan.gangs);
    else
        hd_remark(
            run, LLVMGetBasicBlockTerminator(plan.loop->header), HD_LOOP_JAMMED,
            "%u trips run together and share the loop inside them, to hide each other's latency",
            plan.gangs);
    hd_push(run->arena, &planner->plans, plan);
    return true;
}

static bool build_loops(const Planner *planner, LLVMValueRef function)
{
    HD_EACH (i, planner->plans)
        build_loop(&planner->plans.items[i]);
    if (planner->plans.count)
        hd_ir_remove_unreachable(planner->run->arena, planner->run->builder, function);
    return planner->plans.count > 0;
}

static bool interleave(HdPassRun *run, LLVMValueRef function)
{
    HdForeachLoops loops = hd_foreach_loops(run->arena, function);
    Planner planner = {run, .cfg = loops.count ? hd_cfg_build(run->arena, function) : NULL};
    HD_EACH (i, loops) {
        LLVMValueRef next = loops.items[i].next;
        (void)consider(&planner,
                       (HdInterleaving){.loop = &loops.items[i],
                                        .end = LLVMGetOperand(next, 1),
                                        .step = LLVMConstIntGetSExtValue(LLVMGetOperand(next, 2))});
    }
    return build_loops(&planner, function);
}

static bool jam(HdPassRun *run, LLVMValueRef function)
{
    Planner planner = {run, .cfg = hd_cfg_build(run->arena, function)};
    HdMap has_inner = {0}, has_plan = {0};
    HD_EACH (i, planner.cfg->loops) {
        HdLoop *loop = planner.cfg->loops.items[i];
        HdInterleaving plan;
        bool is_taken =
            hd_map_get(&has_plan, loop) ||
            (hd_map_get(&has_inner, loop) &&
             hd_interleave_read_uniform(run, planner.cfg, loop, &plan) && consider(&planner, plan));
        if (loop->parent)
            hd_map_put(run->arena, is_taken ? &has_plan : &has_inner, loop->parent, loop);
    }
    return build_loops(&planner, function);
}

const HdPass hd_pass_interleave = {
    .name = "interleave",
    .summary = "keeps several gangs of a foreach in flight",
    .options = options,
    .option_count = HD_COUNT(options),
    .run_function = interleave,
};

const HdPass hd_pass_jam = {
    .name = "jam",
    .summary = "keeps several iterations of an outer uniform loop in flight",
    .options = options,
    .option_count = HD_COUNT(options),
    .run_function = jam,
};
