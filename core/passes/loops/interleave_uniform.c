/* Finds the uniform loops whose iterations can stand in for the gangs of a foreach. */
#include "ir/edit.h"
#include "ir/metadata.h"
#include "passes/loops/interleave.h"

/* A constant range of fewer trips is better left to be unrolled whole. */
enum { FEWEST_TRIPS = 64, MOST_UNROLLED_TRIPS = 16, LARGEST_STEP = 1 << 16, DEEPEST_NEST = 8 };

/* Whether a pragma, `interleave` or a rare path has settled how a loop or one round it is copied.
 */
static bool is_settled(const HdLoop *loop)
{
    for (int depth = 0; loop && depth < DEEPEST_NEST; loop = loop->parent, depth++) {
        HD_EACH (i, loop->header->predecessors) {
            const HdBlock *from = loop->header->predecessors.items[i];
            if (hd_loop_contains(loop, from) &&
                hd_ir_is_unrolling_settled(LLVMGetBasicBlockTerminator(from->ref)))
                return true;
        }
    }
    return loop != NULL;
}

/* Whether an end comes from before the loop, or is one operation on values that do. */
static bool is_fixed(const HdCfg *cfg, const HdLoop *loop, LLVMValueRef end)
{
    if (!hd_loop_contains(loop, hd_cfg_block_of(cfg, end)))
        return true;
    return LLVMIsABinaryOperator(end) &&
           !hd_loop_contains(loop, hd_cfg_block_of(cfg, LLVMGetOperand(end, 0))) &&
           !hd_loop_contains(loop, hd_cfg_block_of(cfg, LLVMGetOperand(end, 1)));
}

static bool read_counter(const HdCfg *cfg, const HdLoop *natural, HdForeachLoop *loop,
                         HdInterleaving *plan)
{
    const HdBlock *header = natural->header;
    LLVMValueRef branch = LLVMGetBasicBlockTerminator(header->ref);
    if (!hd_ir_is_conditional(branch) || !LLVMIsAICmpInst(LLVMGetCondition(branch)) ||
        header->predecessors.count != 2)
        return false;
    LLVMValueRef test = LLVMGetCondition(branch);
    for (LLVMValueRef other = hd_ir_first_non_phi(header->ref); other != branch;
         other = LLVMGetNextInstruction(other))
        if (other != test && other != LLVMGetOperand(test, 1))
            return false;
    bool back = hd_loop_contains(natural, header->predecessors.items[1]);
    LLVMIntPredicate predicate = LLVMGetICmpPredicate(test);
    *loop = (HdForeachLoop){.header = header->ref,
                            .latch = header->predecessors.items[back]->ref,
                            .exit = LLVMGetSuccessor(branch, 1),
                            .counter = LLVMIsAPHINode(LLVMGetOperand(test, 0))};
    *plan = (HdInterleaving){
        .loop = loop, .end = LLVMGetOperand(test, 1), .is_unsigned = predicate == LLVMIntULT};
    if ((predicate != LLVMIntSLT && !plan->is_unsigned) || !loop->counter ||
        hd_cfg_block_of(cfg, loop->counter) != header || !is_fixed(cfg, natural, plan->end) ||
        hd_loop_contains(natural, hd_cfg_block(cfg, loop->exit)))
        return false;
    loop->next = LLVMIsAInstruction(hd_ir_incoming(loop->counter, loop->latch));
    if (!loop->next || LLVMGetInstructionOpcode(loop->next) != LLVMAdd ||
        LLVMGetOperand(loop->next, 0) != loop->counter ||
        LLVMGetIntTypeWidth(LLVMTypeOf(loop->next)) < 32 ||
        !hd_ir_read_int(LLVMGetOperand(loop->next, 1), &plan->step) || plan->step < 1 ||
        plan->step > LARGEST_STEP)
        return false;
    int64_t end;
    return !hd_ir_read_int(plan->end, &end) || end / plan->step >= FEWEST_TRIPS;
}

/* Whether a loop's header compares with a small constant. */
static bool is_short(const HdBlock *header)
{
    LLVMValueRef branch = LLVMGetBasicBlockTerminator(header->ref);
    int64_t end;
    return hd_ir_is_conditional(branch) && LLVMIsAICmpInst(LLVMGetCondition(branch)) &&
           hd_ir_read_int(LLVMGetOperand(LLVMGetCondition(branch), 1), &end) &&
           end <= MOST_UNROLLED_TRIPS;
}

bool hd_interleave_read_uniform(const HdPassRun *run, const HdCfg *cfg, const HdLoop *natural,
                                HdInterleaving *plan)
{
    HdForeachLoop *loop = hd_new(run->arena, HdForeachLoop);
    if (!read_counter(cfg, natural, loop, plan) || is_settled(natural))
        return false;
    const HdBlock *body =
        hd_cfg_block(cfg, LLVMGetSuccessor(LLVMGetBasicBlockTerminator(loop->header), 0));
    if (body == natural->header)
        return false;
    hd_push(run->arena, &loop->blocks, loop->header);
    bool carries_vector = false;
    for (size_t i = 0; i < body->tree_size; i++) {
        const HdBlock *block = cfg->tree[body->tree_index + i];
        hd_push(run->arena, &loop->blocks, block->ref);
        LLVMValueRef branch = LLVMGetBasicBlockTerminator(block->ref);
        if (hd_loop_is_left_by(cfg, natural, branch))
            return false;
        if (block->loop && block->loop->header == block && !is_short(block))
            HD_EACH_PHI (phi, block->ref)
                carries_vector |= hd_ir_lanes(LLVMTypeOf(phi)) > 0;
    }
    return carries_vector;
}
