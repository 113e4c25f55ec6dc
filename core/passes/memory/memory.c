/* Turns a gather or scatter of one address into a scalar access, and one of consecutive addresses
 * into a vector access. Any other affine address is rewritten as a scalar pointer plus 64-bit
 * offsets, which stays exact when LLVM later drops the no-wrap flags that it was found from.
 *
 * Run it after inlining and SROA: once before instcombine, and again after unrolling. */
#include "ir/access.h"
#include "ir/edit.h"
#include "ir/gang.h"
#include "ir/metadata.h"
#include "ir/shape.h"
#include "passes/memory/memory_edges.h"
#include "passes/memory/memory_runs.h"
#include "passes/memory/note_records.h"
#include "passes/pass.h"
#include "passes/remarks/remarks.h"

enum { OPTION_WRAP_TESTS, OPTION_RUNS, OPTION_CLAMPED, OPTION_ROWS, OPTION_LEADING };
enum { MOST_VISITS = 32 };

static const HdPassOption options[] = {
    [OPTION_WRAP_TESTS] = {"wrap_tests", 1, 0, 1,
                           "test at run time whether an index that might wrap is contiguous"},
    [OPTION_RUNS] = {"runs", 1, 0, 1, "give each run of consecutive addresses a vector access"},
    [OPTION_CLAMPED] =
        {"clamped", 8, 0, HD_MAX_LANES,
         "the fewest lanes for which a clamped index gets a masked load; 0 for none"},
    [OPTION_ROWS] = {"rows", 1, 0, 1,
                     "keep an index that a loop does not change apart from the rest"},
    [OPTION_LEADING] = {"leading", 0, 0, 1,
                        "give a constant mask of the first few lanes a shorter, plain access"},
};

static LLVMValueRef last_active_lane(LLVMBuilderRef builder, const HdAccess *access)
{
    LLVMValueRef bits = hd_gang_bits(builder, access->mask);
    LLVMTypeRef type = LLVMTypeOf(bits);
    LLVMValueRef last = hd_ir_int(type, access->lanes - 1);
    if (hd_ir_is_all_ones(access->mask))
        return last;
    LLVMValueRef arguments[] = {
        LLVMBuildOr(builder, bits, hd_ir_int(type, 1), ""),
        LLVMConstAllOnes(LLVMInt1TypeInContext(LLVMGetBuilderContext(builder))),
    };
    LLVMValueRef idle = hd_ir_simple_intrinsic(builder, "llvm.ctlz", arguments, 2);
    return LLVMBuildSub(builder, last, idle, "");
}

static LLVMValueRef store_scalar(HdPassRun *run, HdShapes *shapes, const HdAccess *access,
                                 const HdShape *address)
{
    LLVMBuilderRef builder = run->builder;
    hd_remark(run, access->call, HD_AS_SCALAR,
              "every lane has the same address, so the last lane that is on stores");
    LLVMValueRef pointer = hd_shape_build_base(shapes, builder, address, access->call);
    HdShape shape = hd_shape(shapes, access->value);
    LLVMValueRef value = hd_shape_kind(&shape) == HD_SHAPE_UNIFORM
                             ? hd_shape_build_scalar(shapes, builder, access->value, access->call)
                             : LLVMBuildExtractElement(builder, access->value,
                                                       last_active_lane(builder, access), "");
    LLVMValueRef store =
        LLVMBuildStore(builder, value, hd_access_unless_idle(builder, access, pointer));
    LLVMSetAlignment(store, access->alignment);
    return store;
}

static LLVMValueRef load_scalar(HdPassRun *run, HdShapes *shapes, const HdAccess *access)
{
    hd_remark(run, access->call, HD_AS_BROADCAST, "every lane has the same address");
    hd_remark(run, access->call, HD_AS_SCALAR, "every lane has the same address");
    LLVMValueRef scalar = hd_shape_build_load(shapes, run->builder, access->call);
    return hd_access_fill_idle(run->builder, access,
                               hd_ir_splat(run->builder, scalar, access->lanes));
}

static LLVMValueRef access_vector(HdPassRun *run, HdShapes *shapes, const HdAccess *access,
                                  const HdShape *address)
{
    LLVMBuilderRef builder = run->builder;
    LLVMValueRef pointer = hd_shape_build_base(shapes, builder, address, access->call);
    hd_remark(run, access->call, HD_AS_VECTOR, "the lanes' addresses are consecutive");
    hd_remark(run, access->call, HD_AS_MASKED_VECTOR,
              "the lanes' addresses are consecutive, and some lanes may be off");
    if (!address->assumptions)
        return hd_access_build(builder, access, pointer);

    hd_remark(run, access->call, HD_AS_TESTED,
              "the addresses are consecutive unless the index wraps, which is tested at run time; "
              "a signed 32-bit index needs no test");
    LLVMValueRef holds = hd_shape_build_test(shapes, builder, address, access->call);
    HdIfElse sides = hd_ir_if_else(builder, access->call, holds);
    hd_ir_set_likely(LLVMGetBasicBlockTerminator(LLVMGetInstructionParent(holds)), true);
    hd_ir_position_before(builder, sides.then_end);
    LLVMValueRef fast = hd_access_build(builder, access, pointer);
    hd_ir_position_before(builder, sides.else_end);
    LLVMValueRef slow = hd_access_build(builder, access, access->address);
    hd_access_mark_rare(slow);
    return access->is_store ? fast : hd_ir_join(builder, sides, fast, slow);
}

/* Whether an address is one scalar pointer plus offsets that were never narrow. */
static bool is_spelled_out(LLVMValueRef address)
{
    return LLVMIsConstant(address) ||
           (LLVMIsAGetElementPtrInst(address) && LLVMGetNumOperands(address) == 2 &&
            !hd_ir_lanes(LLVMTypeOf(LLVMGetOperand(address, 0))) &&
            !LLVMIsACastInst(LLVMGetOperand(address, 1)));
}

static LLVMValueRef spell_out(HdPassRun *run, HdShapes *shapes, const HdAccess *access,
                              const HdShape *address)
{
    LLVMBuilderRef builder = run->builder;
    LLVMTypeRef type = LLVMVectorType(LLVMInt64TypeInContext(run->context), access->lanes);
    LLVMValueRef base = hd_shape_build_base(shapes, builder, address, access->call);
    LLVMValueRef offsets = hd_shape_offsets_over(address, 1, type);
    if (address->stride) {
        LLVMValueRef stride = hd_shape_build_stride(shapes, builder, address, access->call);
        LLVMValueRef strides = LLVMBuildMul(builder, hd_ir_splat(builder, stride, access->lanes),
                                            hd_ir_ramp(type, 1), "");
        offsets = address->offsets ? LLVMBuildAdd(builder, strides, offsets, "") : strides;
    }
    return hd_record_copy_note(
        access, hd_access_build(builder, access, hd_access_offset(builder, base, offsets)));
}

/* Whether a value is the same in every trip, though the loop may work it out. */
static bool is_invariant(const HdCfg *cfg, const HdLoop *loop, LLVMValueRef value, int *visits_left)
{
    if (!hd_loop_contains(loop, hd_cfg_block_of(cfg, value)))
        return true;
    if ((*visits_left)-- <= 0 || LLVMIsAPHINode(value))
        return false;
    for (int i = 0; i < LLVMGetNumOperands(value); i++)
        if (!is_invariant(cfg, loop, LLVMGetOperand(value, i), visits_left))
            return false;
    return true;
}

/* In `a[start + k]`, only a scalar then moves with the loop, and its steps stay visible. The size
 * of a variable says more about the whole index, so that is left. */
static LLVMValueRef separate_index(HdPassRun *run, const HdCfg *cfg, HdShapes *shapes,
                                   const HdAccess *access, const HdShape *address)
{
    const HdLoop *loop = hd_cfg_block_of(cfg, access->call)->loop;
    int visits_left = MOST_VISITS;
    if (!loop || !address->root || !address->base || address->stride || address->offsets ||
        address->assumptions || address->scale <= 0 || hd_shape_object_size(address, run->layout) ||
        !is_invariant(cfg, loop, address->index, &visits_left))
        return NULL;
    LLVMBuilderRef builder = run->builder;
    LLVMValueRef base = hd_shape_build_base(shapes, builder, address, access->call);
    return hd_access_build(builder, access, hd_shape_build_indexed(builder, address, base));
}

/* NULL to keep the access. */
static LLVMValueRef improve(HdPassRun *run, const HdCfg *cfg, HdShapes *shapes,
                            const HdAccess *access)
{
    HdShape address = hd_shape(shapes, access->address);
    HdShapeKind kind = hd_shape_kind(&address);
    if (kind == HD_SHAPE_UNIFORM)
        return access->is_store ? store_scalar(run, shapes, access, &address)
                                : load_scalar(run, shapes, access);
    int64_t step;
    if (kind == HD_SHAPE_AFFINE && !address.stride &&
        hd_shape_step(&address, access->lanes, &step) && step == access->size)
        return access_vector(run, shapes, access, &address);
    int64_t fewest = run->options[OPTION_CLAMPED];
    LLVMValueRef clamped = fewest && access->lanes >= fewest
                               ? hd_load_clamped(run->builder, shapes, access, &address)
                               : NULL;
    if (clamped) {
        hd_remark(
            run, access->call, HD_AS_MASKED_VECTOR,
            "the index is consecutive but for a clamp, so the lanes inside the edge load together");
        return clamped;
    }
    LLVMValueRef runs =
        run->options[OPTION_RUNS] ? hd_access_runs(run->builder, shapes, access, &address) : NULL;
    if (runs)
        hd_remark(run, access->call, HD_AS_RUNS,
                  "the addresses are consecutive in runs, and each run has a vector access");
    if (!runs && address.index && run->options[OPTION_ROWS])
        return separate_index(run, cfg, shapes, access, &address);
    if (runs || address.index || address.assumptions || is_spelled_out(access->address))
        return runs;
    return spell_out(run, shapes, access, &address);
}

/* How many lanes a constant mask has on, if they are the first ones; or else 0. */
static unsigned leading_lanes(const HdAccess *access)
{
    unsigned count = 0;
    if (!LLVMIsAConstantVector(access->mask))
        return 0;
    for (unsigned lane = 0; lane < access->lanes; lane++) {
        LLVMValueRef bit = LLVMGetOperand(access->mask, lane);
        if (lane == count && hd_ir_is_all_ones(bit))
            count++;
        else if (!LLVMIsNull(bit))
            return 0;
    }
    return count;
}

/* As in `foreach (i = 0 ... 4)` over a struct's array. A masked access would keep a local in
 * memory, and a load cannot take its value from a masked store that is still under way. */
static LLVMValueRef access_leading(HdPassRun *run, const HdAccess *access)
{
    unsigned count = leading_lanes(access);
    /* The back end makes one access for each bit of the count. */
    if (!count || __builtin_popcount(count) > 2)
        return NULL;
    LLVMBuilderRef builder = run->builder;
    hd_pass_position(run, access->call);
    HdAccess part = *access;
    part.mask = hd_ir_take_lanes(builder, access->mask, NULL, 0, count);
    part.value = hd_ir_take_lanes(builder, access->value, NULL, 0, count);
    LLVMValueRef result = hd_access_build(builder, &part, access->address);
    if (access->is_store)
        return result;
    /* Idle lanes get zeros, as from the instruction, and never a slow denormal. */
    result = hd_ir_take_lanes(builder, result, NULL, 0, access->lanes);
    LLVMValueRef idle =
        LLVMIsUndef(access->value) ? LLVMConstNull(LLVMTypeOf(result)) : access->value;
    return LLVMBuildSelect(builder, access->mask, result, idle, "");
}

static bool improve_accesses(HdPassRun *run, LLVMValueRef function)
{
    const HdCfg *cfg = hd_cfg_build(run->arena, function);
    HdAccesses accesses = hd_access_list(run->arena, cfg);
    HdShapes *shapes = NULL;
    HD_EACH (i, accesses) {
        HdAccess *access = &accesses.items[i];
        if (access->form == HD_ACCESS_CONTIGUOUS && hd_ir_is_all_ones(access->mask)) {
            hd_pass_position(run, access->call);
            access->replacement = hd_access_build(run->builder, access, access->address);
        } else if (access->form == HD_ACCESS_CONTIGUOUS && run->options[OPTION_LEADING]) {
            access->replacement = access_leading(run, access);
        }
        if (access->form != HD_ACCESS_SCATTERED || hd_access_is_rare(access->call))
            continue;
        if (!shapes)
            shapes = hd_shapes_of_addresses(run->arena, cfg, run->options[OPTION_WRAP_TESTS]);
        access->replacement = improve(run, cfg, shapes, access);
    }
    return hd_access_replace_all(run->arena, accesses, function);
}

const HdPass hd_pass_memory = {
    .name = "memory",
    .summary = "turns gathers and scatters into scalar and vector accesses",
    .options = options,
    .option_count = HD_COUNT(options),
    .run_function = improve_accesses,
};
