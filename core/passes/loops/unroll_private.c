/* Asks for loops over small local arrays to be unrolled whole, beyond LLVM's own limit. An array
 * is in registers only if every index is a constant. So are short loops over the fields of a
 * record, whose gathers can then be joined. A loop of unknown length is unrolled with its tests
 * left in, if the array is so short that it bounds the loop.
 *
 * Run it after loop-rotate and indvars, and follow it with loop-unroll and SROA. */
#include "ir/access.h"
#include "ir/gep.h"
#include "ir/heat.h"
#include "ir/metadata.h"
#include "ir/trips.h"
#include "passes/pass.h"
#include "passes/remarks/remarks.h"

enum {
    OPTION_BUDGET,
    OPTION_BYTES,
    OPTION_FIELDS,
    OPTION_BOUNDED,
    OPTION_BY_HEAT,
    OPTION_HOT,
    OPTION_WARM
};
enum { LONGEST_CHAIN = 8, MOST_UNROLLED_WHEN_COLD = 64, HOT_FACTOR = 2 };

static const HdPassOption options[] = {
    [OPTION_BUDGET] = {"budget", 1000, 0, 16000, "the most instructions in an unrolled loop"},
    [OPTION_BYTES] = {"bytes", 256, 0, INT32_MAX, "the most bytes for each lane in the array"},
    [OPTION_FIELDS] = {"fields", 16, 0, 256,
                       "the most trips of a loop that steps a gather or scatter"},
    [OPTION_BOUNDED] = {"bounded", 4, 0, 8,
                        "the most trips of a loop that only an array's length bounds"},
    [OPTION_BY_HEAT] = {"by_heat", 0, 0, 1, "unroll more in hot code, and less in cold"},
    [OPTION_HOT] = {"hot", 10000, 1, INT32_MAX, "how many of an export's instructions are hot"},
    [OPTION_WARM] = {"warm", 300000, 1, INT32_MAX, "how many are not cold"},
};

typedef struct Measure {
    int64_t size; /* in instructions, once the loops inside are unrolled */
    bool indexes_array, steps_fields;
} Measure;

/* Whether constant indices would turn the elements of an object into registers or constants. */
static bool is_foldable(const HdPassRun *run, LLVMValueRef pointer)
{
    for (unsigned i = 0; i < LONGEST_CHAIN && LLVMIsAGetElementPtrInst(pointer); i++)
        pointer = LLVMGetOperand(pointer, 0);
    const HdTarget *target = run->input->target;
    if (LLVMIsAGlobalVariable(pointer))
        return run->options[OPTION_BY_HEAT] && LLVMIsGlobalConstant(pointer) &&
               !LLVMIsDeclaration(pointer);
    /* On a GPU, a lane is a thread with arrays of its own. */
    uint64_t lanes = target->architecture == HD_ARCH_X86 ? target->width : 1;
    return LLVMIsAAllocaInst(pointer) &&
           LLVMABISizeOfType(run->layout, LLVMGetAllocatedType(pointer)) <=
               lanes * (uint64_t)run->options[OPTION_BYTES];
}

static bool indexes_array(const HdPassRun *run, LLVMValueRef instruction)
{
    return hd_ir_has_variable_index(instruction) && is_foldable(run, instruction);
}

/* Notes the loops whose counters add a constant to every lane of an address. */
static void find_counters(const HdCfg *cfg, const HdMap *measures, LLVMValueRef value,
                          unsigned depth)
{
    const HdBlock *block = hd_cfg_block_of(cfg, value);
    if (!block || !block->loop || depth > LONGEST_CHAIN)
        return;
    int64_t factor;
    switch (LLVMGetInstructionOpcode(value)) {
    case LLVMPHI:
        if (block == block->loop->header && !hd_ir_lanes(LLVMTypeOf(value)))
            ((Measure *)hd_map_get(measures, block->loop))->steps_fields = true;
        return;
    case LLVMMul:
    case LLVMShl:
        if (!hd_ir_read_int(LLVMGetOperand(value, 1), &factor))
            return;
        break;
    case LLVMAdd:
    case LLVMOr:
    case LLVMGetElementPtr:
    case LLVMInsertElement:
    case LLVMShuffleVector:
    case LLVMSExt:
    case LLVMZExt:
    case LLVMTrunc:
        break;
    default:
        return;
    }
    for (int i = 0; i < HD_MIN(LLVMGetNumOperands(value), 2); i++)
        find_counters(cfg, measures, LLVMGetOperand(value, i), depth + 1);
}

/* Gives a loop a test that the array's length makes idle, from which LLVM learns the most trips. */
static void state_bound(HdPassRun *run, const HdLoop *loop, LLVMValueRef back_edge,
                        HdTripBound bound)
{
    hd_pass_position(run, back_edge);
    bool stays_if_true = LLVMGetSuccessor(back_edge, 0) == loop->header->ref;
    LLVMValueRef test =
        LLVMBuildICmp(run->builder, stays_if_true ? LLVMIntNE : LLVMIntEQ, bound.counter,
                      hd_ir_int(LLVMTypeOf(bound.counter), bound.last), "");
    LLVMSetCondition(back_edge, LLVMBuildBinOp(run->builder, stays_if_true ? LLVMAnd : LLVMOr,
                                               LLVMGetCondition(back_edge), test, ""));
}

static bool is_among(const HdPassRun *run, const HdBlock *block, int option)
{
    return !run->options[OPTION_BY_HEAT] ||
           hd_block_is_hot(run->state, block->ref, run->options[option]);
}

static bool mark(HdPassRun *run, const HdCfg *cfg, const HdLoop *loop, Measure *measure)
{
    const HdBlocks *sources = &loop->header->predecessors;
    if (sources->count != 2)
        return false;
    bool latch = hd_loop_contains(loop, sources->items[1]);
    LLVMValueRef back_edge = LLVMGetBasicBlockTerminator(sources->items[latch]->ref);
    if (hd_ir_is_unrolling_settled(back_edge))
        return false;
    /* Once unrolled, each instruction runs as often as the block before the loop. */
    const HdBlock *before = sources->items[!latch];
    int64_t trips = hd_loop_trips(cfg, loop);
    if (!is_among(run, before, OPTION_WARM)) {
        bool would_grow = trips > MOST_UNROLLED_WHEN_COLD / measure->size;
        if (would_grow)
            hd_ir_request_unrolling(back_edge, 1);
        return would_grow;
    }
    const int64_t *limits = run->options;
    int64_t budget = limits[OPTION_BUDGET] * (limits[OPTION_BY_HEAT] ? HOT_FACTOR : 1);
    HdTripBound bound = {0};
    if (!trips && measure->indexes_array) {
        bound = hd_loop_bound(run->arena, cfg, loop, budget);
        trips = bound.trips <= limits[OPTION_BOUNDED] ? bound.trips : 0;
    }
    bool is_wanted = bound.trips || (measure->indexes_array && is_among(run, before, OPTION_HOT)) ||
                     (measure->steps_fields && trips <= limits[OPTION_FIELDS]);
    if (!is_wanted || !trips || trips > budget / measure->size)
        return false;
    if (bound.trips)
        state_bound(run, loop, back_edge, bound);
    hd_remark(run, back_edge, HD_LOOP_GONE,
              "it was unrolled completely, so that the array or record that it indexes can live in "
              "registers");
    measure->size *= trips;
    hd_ir_request_unrolling(back_edge, -1);
    return true;
}

static bool mark_loops(HdPassRun *run, LLVMValueRef function)
{
    const HdCfg *cfg = hd_cfg_build(run->arena, function);
    HdMap measures = {0};
    HD_EACH (i, cfg->loops)
        hd_map_put(run->arena, &measures, cfg->loops.items[i], hd_new(run->arena, Measure));
    HD_EACH (i, cfg->blocks) {
        const HdBlock *block = cfg->blocks.items[i];
        if (!block->loop)
            continue;
        Measure *measure = hd_map_get(&measures, block->loop);
        HD_EACH_INSTRUCTION (instruction, block->ref) {
            measure->size++;
            measure->indexes_array |= indexes_array(run, instruction);
            HdAccess access;
            if (hd_access_read(instruction, &access) && access.form == HD_ACCESS_SCATTERED &&
                !hd_access_is_rare(instruction))
                find_counters(cfg, &measures, access.address, 0);
        }
    }
    bool changed = false;
    HD_EACH (i, cfg->loops) {
        const HdLoop *loop = cfg->loops.items[i];
        Measure *measure = hd_map_get(&measures, loop);
        changed |= mark(run, cfg, loop, measure);
        if (!loop->parent)
            continue;
        Measure *outer = hd_map_get(&measures, loop->parent);
        outer->size += measure->size;
        outer->indexes_array |= measure->indexes_array;
    }
    return changed;
}

static bool unroll_private(HdPassRun *run)
{
    HdHeat heat = {.arena = run->arena};
    run->state = &heat;
    bool changed = false;
    HD_EACH_FUNCTION (function, run->input->module)
        if (!LLVMIsDeclaration(function) && hd_pass_enter(run, function))
            changed |= mark_loops(run, function);
    return changed;
}

const HdPass hd_pass_unroll_private = {
    .name = "unroll-private",
    .summary = "marks loops over small local arrays for unrolling",
    .options = options,
    .option_count = HD_COUNT(options),
    .run = unroll_private,
};
