/* Turns a gather, one operation and a scatter to the same addresses, as in `counts[bin]++` for a
 * varying array, into an update of memory for each lane. No value then passes through a vector, and
 * no gather waits for the last gang's stores. Lanes must be sure to reach different bytes.
 *
 * Run it before `lower-memory`. */
#include "ir/edit.h"
#include "ir/elementwise.h"
#include "passes/remarks/remarks.h"
#include "passes/values/lanewise.h"

enum { OPTION_BUDGET };

static const HdPassOption options[] = {
    [OPTION_BUDGET] = {"budget", 256, 0, INT32_MAX, "the most updates made in one function"},
};

/* In instructions, from the gather to the scatter. */
enum { FURTHEST = 64 };

typedef struct Update {
    HdAccess *store;
    LLVMValueRef load;
} Update;

static bool has_one_use(LLVMValueRef value)
{
    return !LLVMGetNextUse(LLVMGetFirstUse(value));
}

static bool is_cheap(LLVMValueRef operation)
{
    switch (LLVMGetInstructionOpcode(operation)) {
    case LLVMAdd:
    case LLVMSub:
    case LLVMAnd:
    case LLVMOr:
    case LLVMXor:
    case LLVMFAdd:
    case LLVMFSub:
    case LLVMFMul:
        return true;
    default:
        return hd_ir_calls_intrinsic(operation, "llvm.smin") ||
               hd_ir_calls_intrinsic(operation, "llvm.smax") ||
               hd_ir_calls_intrinsic(operation, "llvm.umin") ||
               hd_ir_calls_intrinsic(operation, "llvm.umax");
    }
}

static bool is_still_current(LLVMValueRef load, LLVMValueRef store)
{
    LLVMValueRef next = LLVMGetNextInstruction(load);
    for (int i = 0; i < FURTHEST && next && !hd_ir_has_effects(next); i++)
        next = LLVMGetNextInstruction(next);
    return next == store;
}

/* The gather whose result a scatter changes and writes back; NULL if there is none. */
static LLVMValueRef find_load(const HdAccess *store)
{
    if (store->form != HD_ACCESS_SCATTERED || !store->is_store || !hd_ir_is_all_ones(store->mask) ||
        hd_access_is_rare(store->call) || !is_cheap(store->value) || !has_one_use(store->value))
        return NULL;
    for (unsigned side = 0; side < 2; side++) {
        HdAccess load;
        if (hd_access_read(LLVMGetOperand(store->value, side), &load) &&
            load.address == store->address && load.mask == store->mask && has_one_use(load.call) &&
            is_still_current(load.call, store->call))
            return load.call;
    }
    return NULL;
}

/* Whether an index adds a rising constant to a value, and so gives each lane its own low bits, as
 * in `bin * programCount + programIndex`, or its own range, as in `256 * programIndex + byte`. */
static bool differs_in_each_lane(const HdRanges *ranges, LLVMValueRef index)
{
    LLVMOpcode opcode = LLVMGetInstructionOpcode(index);
    if ((opcode != LLVMAdd && (opcode != LLVMOr || !LLVMGetIsDisjoint(index))) ||
        hd_range_bits(LLVMTypeOf(index)) != 32 || !LLVMIsConstant(LLVMGetOperand(index, 1)))
        return false;
    int64_t last = 0;
    int64_t least_gap = INT32_MAX;
    for (unsigned lane = 0; lane < hd_ir_lanes(LLVMTypeOf(index)); lane++) {
        int64_t number;
        if (!hd_ir_read_int(LLVMGetAggregateElement(LLVMGetOperand(index, 1), lane), &number) ||
            number < last)
            return false;
        least_gap = lane ? HD_MIN(least_gap, number - last) : least_gap;
        last = number;
    }
    HdRange range = hd_range(ranges, LLVMGetOperand(index, 0));
    return range.most - range.least < least_gap ||
           (least_gap > 0 && last >> HD_MIN(range.zeros, 31u) == 0);
}

static bool has_lanes_apart(HdShapes *shapes, const HdAccess *access)
{
    HdShape shape = hd_shape(shapes, access->address);
    if (!shape.root || !shape.index || shape.stride)
        return false;
    if (!shape.offsets)
        return shape.scale >= access->size &&
               differs_in_each_lane(hd_shapes_ranges(shapes), shape.index);
    const int64_t *offsets = shape.offsets;
    shape.offsets = NULL;
    int64_t period = hd_shape_lane_period(shapes, &shape, access->lanes);
    for (unsigned lane = 1; lane < access->lanes; lane++)
        if (offsets[lane] > period - access->size ||
            offsets[lane] < offsets[lane - 1] + access->size)
            return false;
    return true;
}

static LLVMValueRef update_lanes(HdLanewise *lanewise, HdShapes *shapes, Update update)
{
    HdPassRun *run = lanewise->run;
    const HdAccess *access = update.store;
    LLVMValueRef pointers[HD_MAX_LANES];
    hd_lanewise_pointers(lanewise, shapes, access, 0, access->size, pointers);
    HdIntrinsicCache cache = {.arena = run->arena};
    HdElementwise operation = hd_elementwise_read(run->arena, &cache, access->value);
    unsigned side = LLVMGetOperand(access->value, 1) == update.load;
    LLVMValueRef store = NULL;
    for (unsigned lane = 0; lane < access->lanes; lane++) {
        LLVMValueRef operands[2];
        operands[!side] =
            LLVMBuildExtractElement(run->builder, LLVMGetOperand(access->value, !side),
                                    hd_ir_int(LLVMInt64TypeInContext(run->context), lane), "");
        operands[side] = LLVMBuildLoad2(run->builder, access->element, pointers[lane], "");
        store = LLVMBuildStore(run->builder,
                               hd_elementwise_build(run->builder, &operation, operands, 1),
                               pointers[lane]);
        LLVMSetAlignment(operands[side], HD_MIN(access->alignment, access->size));
        LLVMSetAlignment(store, HD_MIN(access->alignment, access->size));
    }
    return store;
}

static bool update_in_place(HdPassRun *run, LLVMValueRef function)
{
    static const char reason[] = "each lane has its own element, and updates it where it is";
    const HdCfg *cfg = hd_cfg_build(run->arena, function);
    HdAccesses accesses = hd_access_list(run->arena, cfg);
    HdLanewise lanewise = {.run = run};
    HdShapes *shapes = NULL;
    int64_t budget = run->options[OPTION_BUDGET];
    HD_EACH (i, accesses) {
        Update update = {&accesses.items[i], find_load(&accesses.items[i])};
        if (!update.load || budget < update.store->lanes)
            continue;
        if (!shapes)
            shapes = hd_shapes_of_addresses(run->arena, cfg, false);
        if (!has_lanes_apart(shapes, update.store))
            continue;
        budget -= update.store->lanes;
        hd_remark(run, update.load, HD_AS_UPDATE, "%s", reason);
        hd_remark(run, update.store->call, HD_AS_UPDATE, "%s", reason);
        update.store->replacement = update_lanes(&lanewise, shapes, update);
    }
    return hd_access_replace_all(run->arena, accesses, function);
}

const HdPass hd_pass_updates = {
    .name = "updates",
    .summary = "turns a gather, an operation and a scatter into an update for each lane",
    .options = options,
    .option_count = HD_COUNT(options),
    .run_function = update_in_place,
};
