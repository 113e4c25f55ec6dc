/* Asks for loops over small local arrays to be unrolled whole, beyond LLVM's own limit. An array
 * is in registers only if every index is a constant. So are short loops over the fields of a
 * record, whose gathers can then be joined.
 *
 * Run it after loop-rotate and indvars, and follow it with loop-unroll and SROA. */
#include "ir/access.h"
#include "ir/edit.h"
#include "passes/pass.h"

#include <string.h>

enum { OPTION_BUDGET, OPTION_BYTES, OPTION_FIELDS };
enum { LONGEST_CHAIN = 8 };

static const HdPassOption options[] = {
    [OPTION_BUDGET] = {"budget", 1000, 0, 16000, "the most instructions in an unrolled loop"},
    [OPTION_BYTES] = {"bytes", 256, 0, INT32_MAX, "the most bytes for each lane in the array"},
    [OPTION_FIELDS] = {"fields", 16, 0, 256,
                       "the most trips of a loop that steps a gather or scatter"},
};

typedef struct Measure {
    int64_t size; /* in instructions, once the loops inside are unrolled */
    bool indexes_array, steps_fields;
} Measure;

static bool is_small_local(const HdPassRun *run, LLVMValueRef pointer)
{
    for (unsigned i = 0; i < LONGEST_CHAIN && LLVMIsAGetElementPtrInst(pointer); i++)
        pointer = LLVMGetOperand(pointer, 0);
    const HdTarget *target = run->input->target;
    /* On a GPU, a lane is a thread with arrays of its own. */
    uint64_t lanes = target->architecture == HD_ARCH_X86 ? target->width : 1;
    return LLVMIsAAllocaInst(pointer) &&
           LLVMABISizeOfType(run->layout, LLVMGetAllocatedType(pointer)) <=
               lanes * (uint64_t)run->options[OPTION_BYTES];
}

static bool indexes_array(const HdPassRun *run, LLVMValueRef instruction)
{
    if (!LLVMIsAGetElementPtrInst(instruction))
        return false;
    for (int i = 1; i < LLVMGetNumOperands(instruction); i++)
        if (!LLVMIsConstant(LLVMGetOperand(instruction, i)))
            return is_small_local(run, instruction);
    return false;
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

static bool read_small(LLVMValueRef value, int64_t *number)
{
    if (!LLVMIsAConstantInt(value) || LLVMGetIntTypeWidth(LLVMTypeOf(value)) > 64)
        return false;
    *number = LLVMConstIntGetSExtValue(value);
    return *number == (int32_t)*number;
}

/* About how often the loop runs, if a counter that steps between constants ends it; or else 0. */
static int64_t count_trips(const HdLoop *loop, const HdBlock *before, LLVMValueRef back_edge)
{
    if (!LLVMIsABranchInst(back_edge) || !LLVMIsConditional(back_edge) ||
        !LLVMIsAICmpInst(LLVMGetCondition(back_edge)))
        return 0;
    LLVMValueRef tested = LLVMGetOperand(LLVMGetCondition(back_edge), 0);
    HD_EACH_PHI (phi, loop->header->ref) {
        LLVMValueRef next = hd_ir_incoming(phi, LLVMGetInstructionParent(back_edge));
        int64_t start, step, end;
        if ((tested == phi || tested == next) && LLVMGetInstructionOpcode(next) == LLVMAdd &&
            LLVMGetOperand(next, 0) == phi && read_small(LLVMGetOperand(next, 1), &step) && step &&
            read_small(hd_ir_incoming(phi, before->ref), &start) &&
            read_small(LLVMGetOperand(LLVMGetCondition(back_edge), 1), &end))
            return HD_MAX((end - start) / step, 0);
    }
    return 0;
}

static bool mark(HdPassRun *run, const HdLoop *loop, Measure *measure)
{
    const HdBlocks *sources = &loop->header->predecessors;
    if ((!measure->indexes_array && !measure->steps_fields) || sources->count != 2)
        return false;
    bool latch = hd_loop_contains(loop, sources->items[1]);
    LLVMValueRef back_edge = LLVMGetBasicBlockTerminator(sources->items[latch]->ref);
    int64_t trips = count_trips(loop, sources->items[!latch], back_edge);
    unsigned pragma = LLVMGetMDKindIDInContext(run->context, "llvm.loop", strlen("llvm.loop"));
    if (!trips || trips > run->options[OPTION_BUDGET] / measure->size ||
        (!measure->indexes_array && trips > run->options[OPTION_FIELDS]) ||
        LLVMGetMetadata(back_edge, pragma))
        return false;
    measure->size *= trips;
    hd_ir_request_unrolling(back_edge, -1);
    return true;
}

static bool unroll_private(HdPassRun *run, LLVMValueRef function)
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
        changed |= mark(run, loop, measure);
        if (!loop->parent)
            continue;
        Measure *outer = hd_map_get(&measures, loop->parent);
        outer->size += measure->size;
        outer->indexes_array |= measure->indexes_array;
    }
    return changed;
}

const HdPass hd_pass_unroll_private = {
    .name = "unroll-private",
    .summary = "marks loops over small local arrays for unrolling",
    .options = options,
    .option_count = HD_COUNT(options),
    .run_function = unroll_private,
};
