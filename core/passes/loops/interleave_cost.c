/* How many gangs a foreach should keep in flight: an estimate of the cycles that each takes.
 *
 * More gangs hide the latency of what a loop carries, and of chains that are too long for the CPU
 * to see past. They share uniform work, and their branches are easier to predict. They cost
 * registers, and each runs the guarded code and the iterations that any other wants. */
#include <math.h>

#include "ir/access.h"
#include "ir/edit.h"
#include "ir/gang.h"
#include "ir/metadata.h"
#include "passes/loops/interleave.h"

enum { TRIPS = 16, SPARE_REGISTERS = 2, SPILL_SLOTS = 4, GATHER_SLOTS = 64, PASSES = 3 };
enum { ROW_SLOTS = 8, LONGEST_ADDRESS = 6, WORKING_REGISTERS = 4, MISS_CYCLES = 8 };
enum { SHORT_BLOCK = 48 }; /* a gang's instructions, past which the CPU sees the next gang's */

static const double STREAM_CYCLES = 24; /* of a body's chain, hidden by the next one's loads */
static const double GUARD_TAKEN = 0.85; /* by one gang */
static const double LOOP_WASTE = 0.08;  /* more iterations of a varying loop, for each doubling */
static const double WORTHWHILE_GAIN = 1.1; /* for each doubling */
static const double CROWDING =
    1.5; /* of the registers, up to which spills cost less than waiting */

typedef struct Cost {
    double latency, slots;
    double divider; /* cycles for which it is busy */
} Cost;

typedef struct Step {
    LLVMValueRef instruction;
    const HdBlock *block;
    Cost cost;
    bool is_gather;
    double ready; /* the cycle of its result */
} Step;

typedef struct Likelihood {
    double share; /* of the gangs for which a block runs, if every guard is taken */
    bool is_guarded;
} Likelihood;

typedef struct Model {
    const HdInterleaving *plan;
    const HdInterleaveCosts *costs;
    HdMap likelihoods; /* by block */
    HD_LIST(const HdLoop *) loops;
    HD_LIST(Step) steps;
    HdMap step_of;
    double gangs; /* that are being tried */
} Model;

/* How many vector registers a value takes. */
static double registers_of(const HdInterleaving *plan, LLVMValueRef value)
{
    const HdTarget *target = plan->run->input->target;
    if (!hd_ir_lanes(LLVMTypeOf(value)))
        return 0;
    if (hd_ir_is_mask(value))
        return !hd_target_has(target, "avx512f");
    return ceil((double)LLVMSizeOfTypeInBits(plan->run->layout, LLVMTypeOf(value)) /
                hd_target_vector_bits(target));
}

static double carried_registers(const HdInterleaving *plan, const HdLoop *loop)
{
    double registers = 0;
    HD_EACH_PHI (phi, loop->header->ref)
        if (hd_interleave_is_own(plan, phi) && !hd_map_get(&plan->unread, phi))
            registers += registers_of(plan, phi);
    return registers;
}

/* The most registers that a gang's values take between two instructions of one block. */
static double working_registers(const HdInterleaving *plan, LLVMBasicBlockRef block)
{
    HdMap live = {0};
    double registers = 0, most = 0;
    for (LLVMValueRef user = LLVMGetLastInstruction(block); user && !LLVMIsAPHINode(user);
         user = LLVMGetPreviousInstruction(user)) {
        registers -= hd_map_get(&live, user) ? registers_of(plan, user) : 0;
        for (int i = 0; i < LLVMGetNumOperands(user); i++) {
            LLVMValueRef operand = LLVMIsAInstruction(LLVMGetOperand(user, i));
            if (!operand || LLVMGetInstructionParent(operand) != block || LLVMIsAPHINode(operand) ||
                !hd_interleave_is_own(plan, operand) || hd_map_get(&live, operand))
                continue;
            hd_map_put(plan->run->arena, &live, operand, operand);
            registers += registers_of(plan, operand);
        }
        most = fmax(most, registers);
    }
    return most;
}

static bool is_short(const HdInterleaving *plan, LLVMBasicBlockRef block)
{
    int count = 0;
    HD_EACH_INSTRUCTION (instruction, block)
        count += hd_interleave_is_own(plan, instruction);
    return count <= SHORT_BLOCK;
}

bool hd_interleave_is_crowded(const HdInterleaving *plan, const HdBlock *block)
{
    bool is_inner = block->loop->header->ref != plan->loop->header;
    return plan->gangs * (carried_registers(plan, block->loop) + SPARE_REGISTERS) >
               plan->registers ||
           (is_inner && is_short(plan, block->ref) &&
            plan->gangs * working_registers(plan, block->ref) > CROWDING * plan->registers);
}

static bool is_fused(LLVMValueRef product)
{
    LLVMUseRef use = LLVMGetFirstUse(product);
    if (!use || LLVMGetNextUse(use))
        return false;
    LLVMOpcode user = LLVMGetInstructionOpcode(LLVMGetUser(use));
    return user == LLVMFAdd || user == LLVMFSub;
}

static Cost cost_of_access(const HdAccess *access)
{
    if (access->form != HD_ACCESS_SCATTERED)
        return (Cost){0, 1, 0};
    LLVMValueRef base = access->address;
    bool is_strided = true;
    for (; LLVMIsAGetElementPtrInst(base); base = LLVMGetOperand(base, 0)) {
        LLVMValueRef index = LLVMGetOperand(base, LLVMGetNumOperands(base) - 1);
        is_strided = is_strided && (LLVMIsConstant(index) || !hd_ir_lanes(LLVMTypeOf(index)));
    }
    if (is_strided && !hd_ir_lanes(LLVMTypeOf(base)))
        return (Cost){0, 6, 0};
    /* A constant table may end up in registers. Any other gather keeps the CPU busy alone. */
    if (LLVMIsAGlobalVariable(base) && LLVMIsGlobalConstant(base))
        return (Cost){6, 4, 0};
    return (Cost){0, GATHER_SLOTS, 0};
}

static bool is_gather(LLVMValueRef instruction)
{
    HdAccess access;
    return hd_access_read(instruction, &access) && !access.is_store &&
           cost_of_access(&access).slots == GATHER_SLOTS;
}

/* Whether only a uniform part of an address moves with a loop, so that `unroll-rows` is likely to
 * join the gathers of several trips. */
static bool walks_row(const HdInterleaving *plan, const HdLoop *loop, LLVMValueRef value, int depth)
{
    if (!hd_interleave_is_own(plan, value) ||
        !hd_loop_contains(loop, hd_cfg_block_of(plan->cfg, value)))
        return true;
    LLVMOpcode opcode = LLVMGetInstructionOpcode(value);
    bool is_linear =
        depth < LONGEST_ADDRESS && (opcode == LLVMAdd || opcode == LLVMSub || opcode == LLVMMul ||
                                    opcode == LLVMSExt || opcode == LLVMGetElementPtr);
    for (int i = 0; is_linear && i < LLVMGetNumOperands(value); i++)
        is_linear = walks_row(plan, loop, LLVMGetOperand(value, i), depth + 1);
    return is_linear;
}

static Cost cost_of_call(LLVMValueRef call)
{
    HdAccess access;
    if (hd_access_read(call, &access))
        return cost_of_access(&access);
    if (hd_ir_calls_intrinsic(call, "llvm.sqrt"))
        return (Cost){15, 1, 5};
    if (hd_gang_op(call) == HD_GANG_FOREACH_MASK)
        return (Cost){0};
    return hd_ir_calls_intrinsic(call, "llvm.fabs") ? (Cost){2, 1, 0} : (Cost){4, 1, 0};
}

static Cost cost_of_vector(const HdInterleaving *plan, LLVMValueRef instruction)
{
    switch (LLVMGetInstructionOpcode(instruction)) {
    case LLVMPHI:
    case LLVMBitCast:
    case LLVMFreeze:
    case LLVMInsertElement:
    case LLVMGetElementPtr:
        return (Cost){0};
    case LLVMCall:
        return cost_of_call(instruction);
    case LLVMFDiv:
        return (Cost){11, 1, 3};
    case LLVMSDiv:
    case LLVMUDiv:
    case LLVMSRem:
    case LLVMURem:
        return (Cost){16, 8, 0};
    case LLVMFMul:
        if (is_fused(instruction) && hd_target_has(plan->run->input->target, "fma"))
            return (Cost){1, 0, 0};
        return (Cost){3, 1, 0};
    case LLVMFAdd:
    case LLVMFSub:
    case LLVMFCmp:
    case LLVMMul:
    case LLVMFPToSI:
    case LLVMFPToUI:
    case LLVMSIToFP:
    case LLVMUIToFP:
    case LLVMFPExt:
    case LLVMFPTrunc:
        return (Cost){3, 1, 0};
    default:
        return (Cost){1.5, 1, 0};
    }
}

static Cost cost_of(const HdInterleaving *plan, LLVMValueRef instruction)
{
    bool is_own = hd_interleave_is_own(plan, instruction);
    if (LLVMIsABranchInst(instruction))
        return (Cost){.slots = LLVMIsConditional(instruction) ? 1 + is_own : 0};
    if (LLVMIsALoadInst(instruction))
        return (Cost){.slots = 1};
    /* What a uniform loop's iterations share is the reason to do them together. */
    HdAccess access;
    if (!plan->loop->masks.count && hd_access_read(instruction, &access))
        return cost_of_access(&access);
    /* Most other shared work leaves the loop, and scalars have ports of their own. */
    if (!is_own || !(hd_ir_lanes(LLVMTypeOf(instruction)) || LLVMIsACallInst(instruction)))
        return (Cost){0};
    Cost cost = cost_of_vector(plan, instruction);
    double pieces = fmax(1, registers_of(plan, instruction));
    return (Cost){cost.latency, cost.slots * pieces, cost.divider * pieces};
}

static bool is_real_arithmetic(LLVMValueRef instruction)
{
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    return opcode == LLVMFAdd || opcode == LLVMFSub || opcode == LLVMFMul || opcode == LLVMFDiv;
}

static Step read_step(const HdInterleaving *plan, const HdBlock *block, LLVMValueRef instruction)
{
    bool is_own = hd_interleave_is_own(plan, instruction);
    Step step = {instruction, block, cost_of(plan, instruction), is_own && is_gather(instruction),
                 0};
    if (block->loop->header->ref == plan->loop->header)
        return step;
    if (step.is_gather && walks_row(plan, block->loop, LLVMGetOperand(instruction, 0), 0)) {
        step.is_gather = false;
        step.cost.slots = ROW_SLOTS;
    } else if (!is_own && is_real_arithmetic(instruction)) {
        step.cost.slots = 2; /* it runs on the vector ports, and so does its splat */
    }
    return step;
}

static Likelihood likelihood_of(const Model *model, const HdBlock *block)
{
    Likelihood likelihood = *(Likelihood *)hd_map_get(&model->likelihoods, block->dominator);
    LLVMValueRef branch = LLVMGetBasicBlockTerminator(block->dominator->ref);
    if (block->predecessors.count != 1 || LLVMGetNumSuccessors(branch) < 2)
        return likelihood;
    if (hd_loop_is_left_by(model->plan->cfg, block->dominator->loop, branch))
        return likelihood;
    if (!hd_ir_likely_condition(branch))
        likelihood.share *= LLVMGetSuccessor(branch, 0) != block->ref;
    else if (hd_interleave_is_own(model->plan, branch))
        likelihood.is_guarded = true;
    else
        likelihood.share /= LLVMGetNumSuccessors(branch);
    return likelihood;
}

static double share_of(const Model *model, const HdBlock *block)
{
    Likelihood likelihood = *(Likelihood *)hd_map_get(&model->likelihoods, block);
    return likelihood.share * (likelihood.is_guarded ? 1 - pow(1 - GUARD_TAKEN, model->gangs) : 1);
}

/* Runs a loop's own instructions as soon as their operands allow, and returns when the last ends.
 * `carried` receives when the last of what the iteration started from was ready. */
static double run_iteration(Model *model, const HdLoop *loop, double gather, double *carried)
{
    double end = 0;
    HD_EACH (i, model->steps) {
        Step *step = &model->steps.items[i];
        if (!hd_loop_contains(loop, step->block))
            continue;
        bool is_phi = LLVMIsAPHINode(step->instruction), is_own = step->block->loop == loop;
        double start = 0;
        for (int j = 0; j < LLVMGetNumOperands(step->instruction); j++) {
            const Step *operand = hd_map_get(&model->step_of, LLVMGetOperand(step->instruction, j));
            start = operand ? fmax(start, operand->ready) : start;
        }
        double latency = step->is_gather ? gather : step->cost.latency;
        step->ready = start + (is_own ? latency * share_of(model, step->block) : 0);
        end = fmax(end, step->ready);
        if (is_phi && step->block == loop->header)
            *carried = fmax(*carried, start);
    }
    return end;
}

static void restart(Model *model)
{
    HD_EACH (i, model->steps)
        model->steps.items[i].ready = 0;
}

/* The cycles from one iteration to the next. A gather counts here alone: the CPU overlaps it with
 * others, unless it leads to the next one's address or mask, as in a walk of a tree or a grid. */
static double recurrence_cycles(Model *model, const HdLoop *loop)
{
    double carried = 0, earlier = 0;
    restart(model);
    for (int pass = 0; pass < PASSES; pass++) {
        earlier = carried;
        (void)run_iteration(model, loop, model->costs->gather, &carried);
    }
    return carried - earlier;
}

/* How many registers' worth of a gang's values an inner loop must load again in each trip, because
 * what the gangs bring into it does not fit. */
static double reloads(const Model *model, const HdLoop *loop)
{
    const HdInterleaving *plan = model->plan;
    HdMap seen = {0};
    double brought = 0;
    HD_EACH (i, model->steps) {
        const Step *step = &model->steps.items[i];
        if (step->block->loop != loop || LLVMIsAPHINode(step->instruction) ||
            share_of(model, step->block) == 0)
            continue;
        for (int j = 0; j < LLVMGetNumOperands(step->instruction); j++) {
            LLVMValueRef operand = LLVMGetOperand(step->instruction, j);
            const Step *source = hd_map_get(&model->step_of, operand);
            if (!source || hd_loop_contains(loop, source->block) || hd_ir_is_mask(operand) ||
                !hd_interleave_is_own(plan, operand) || hd_map_get(&seen, operand))
                continue;
            hd_map_put(plan->run->arena, &seen, operand, operand);
            brought += registers_of(plan, operand);
        }
    }
    double room = (plan->registers - WORKING_REGISTERS) / model->gangs;
    return fmin(brought, fmax(0, brought + carried_registers(plan, loop) + 1 - room));
}

/* Whether a step is a branch round code that no lane may want. */
static bool is_guard(const HdInterleaving *plan, const Step *step)
{
    LLVMValueRef branch = LLVMIsABranchInst(step->instruction);
    return branch && LLVMIsConditional(branch) && hd_interleave_is_own(plan, branch) &&
           hd_ir_likely_condition(branch) &&
           !hd_loop_is_left_by(plan->cfg, step->block->loop, branch);
}

/* The cycles that an iteration takes for each gang, without the loops in it. */
static double iteration_cycles(Model *model, const HdLoop *loop)
{
    const HdInterleaving *plan = model->plan;
    double gangs = model->gangs, slots = 0, divider = 0, guards = 0, length = 1;
    HD_EACH (i, model->steps) {
        const Step *step = &model->steps.items[i];
        if (!hd_loop_contains(loop, step->block))
            continue;
        double share = share_of(model, step->block);
        length += share * step->cost.slots * (step->block->loop == loop ? 1 : TRIPS);
        if (step->block->loop != loop)
            continue;
        share /= hd_interleave_is_own(plan, step->instruction) ? 1 : gangs;
        slots += share * step->cost.slots;
        divider += share * step->cost.divider;
        guards += share * is_guard(plan, step);
    }
    restart(model);
    double carried = 0, chain = run_iteration(model, loop, 0, &carried);
    double copies = gangs;
    if (loop->header->ref == plan->loop->header) {
        copies = 1; /* the gangs hand on what the foreach itself carries */
        chain = fmax(0, chain - STREAM_CYCLES);
    }
    double spilt = fmax(0, copies * (carried_registers(plan, loop) + 1) - plan->registers);
    slots += share_of(model, loop->header) * (SPILL_SLOTS * spilt / gangs + reloads(model, loop));
    double busy = fmax(slots / model->costs->issue, divider);
    double waiting = fmax(recurrence_cycles(model, loop) / copies,
                          chain / fmax(gangs, model->costs->window / length));
    double misses = guards * pow(1 - GUARD_TAKEN, gangs) / gangs;
    return hypot(busy, waiting) + MISS_CYCLES * misses;
}

static bool has_varying_exit(const Model *model, const HdLoop *loop)
{
    HD_EACH (i, model->steps) {
        const Step *step = &model->steps.items[i];
        if (step->block->loop != loop || !LLVMIsABranchInst(step->instruction) ||
            !hd_interleave_is_own(model->plan, step->instruction))
            continue;
        if (hd_loop_is_left_by(model->plan->cfg, loop, step->instruction))
            return true;
    }
    return false;
}

static double total_cycles(Model *model, unsigned gangs)
{
    const HdLoop *foreach = hd_cfg_block(model->plan->cfg, model->plan->loop->header)->loop;
    double total = 0;
    model->gangs = gangs;
    HD_EACH (i, model->loops) {
        double trips = 1;
        bool diverges = false;
        for (const HdLoop *loop = model->loops.items[i]; loop != foreach; loop = loop->parent) {
            trips *= TRIPS;
            diverges = diverges || has_varying_exit(model, loop);
        }
        total += trips * iteration_cycles(model, model->loops.items[i]) *
                 (1 + diverges * log2(gangs) * LOOP_WASTE);
    }
    return total;
}

/* Those of the loop, in reverse postorder. */
static HdBlocks blocks_in_order(const HdInterleaving *plan)
{
    const HdLoop *loop = hd_cfg_block(plan->cfg, plan->loop->header)->loop;
    HdBlocks blocks = {0};
    HD_EACH (i, plan->loop->blocks) {
        HdBlock *block = hd_cfg_block(plan->cfg, plan->loop->blocks.items[i]);
        if (hd_loop_contains(loop, block))
            hd_push(plan->run->arena, &blocks, block);
    }
    hd_blocks_sort(blocks);
    return blocks;
}

unsigned hd_interleave_choose(const HdInterleaving *plan, const HdInterleaveCosts *costs)
{
    HdArena *arena = plan->run->arena;
    const HdBlock *top = hd_cfg_block(plan->cfg, plan->loop->header);
    Model model = {.plan = plan, .costs = costs};
    HdBlocks blocks = blocks_in_order(plan);
    HD_EACH (i, blocks) {
        const HdBlock *block = blocks.items[i];
        Likelihood *likelihood = hd_new(arena, Likelihood);
        *likelihood = block == top ? (Likelihood){.share = 1} : likelihood_of(&model, block);
        hd_map_put(arena, &model.likelihoods, block, likelihood);
        if (block->loop->header == block)
            hd_push(arena, &model.loops, block->loop);
        HD_EACH_INSTRUCTION (instruction, block->ref)
            hd_push(arena, &model.steps, read_step(plan, block, instruction));
        if (2 * model.steps.count > costs->largest)
            return 1;
    }
    HD_EACH (i, model.steps)
        hd_map_put(arena, &model.step_of, model.steps.items[i].instruction, &model.steps.items[i]);

    unsigned best = 1;
    double least = total_cycles(&model, 1);
    for (unsigned gangs = 2;
         gangs <= costs->most_gangs && gangs * model.steps.count <= costs->largest; gangs *= 2) {
        double cycles = total_cycles(&model, gangs) * pow(WORTHWHILE_GAIN, log2(gangs));
        if (cycles < least) {
            least = cycles;
            best = gangs;
        }
    }
    return best;
}
