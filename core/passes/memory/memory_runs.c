/* An soa array's lanes are at
 *
 *     base + lane * size + ((first + lane) >> shift) * gap
 *
 * If `first` is aligned, they lie in one block or fill several, and each block is one plain access.
 * Otherwise each block that they can touch is one masked access, or each lane a scalar one.
 *
 * The rows of a tile are runs too, at distances that are known only at run time. */
#include "passes/memory/memory_runs.h"

#include "ir/edit.h"
#include "ir/metadata.h"

enum { MOST_RUNS = 8, MOST_MASKED_BLOCKS = 3, MOST_SCALARS_PER_BLOCK = 2, DEEPEST_ROW = 6 };

typedef struct Blocks {
    HdShape first; /* of what is shifted */
    unsigned shift;
    int64_t gap;
} Blocks;

static const char test_mark[] = "heddle.runs";

void hd_runs_mark_test(LLVMValueRef branch, bool is_test)
{
    if (is_test)
        hd_ir_attach(branch, test_mark, NULL, 0);
    else
        hd_ir_set_metadata(branch, test_mark, NULL);
}

bool hd_runs_is_test(LLVMValueRef branch)
{
    return hd_ir_is_conditional(branch) && hd_ir_metadata(branch, test_mark);
}

static LLVMTypeRef int64_type(LLVMBuilderRef builder)
{
    return LLVMInt64TypeInContext(LLVMGetBuilderContext(builder));
}

/* Runs of `length` lanes start at `pointer` plus each of `starts`. */
static LLVMValueRef access_runs(LLVMBuilderRef builder, const HdAccess *access,
                                LLVMValueRef pointer, const LLVMValueRef *starts, unsigned length)
{
    if (length == access->lanes)
        return hd_access_build(builder, access, pointer);
    LLVMValueRef results[MOST_RUNS] = {0};
    unsigned count = access->lanes / length;
    for (unsigned i = 0; i < count; i++) {
        HdAccess run = *access;
        run.mask = hd_ir_take_lanes(builder, access->mask, NULL, i * length, length);
        run.value = hd_ir_take_lanes(builder, access->value, NULL, i * length, length);
        results[i] = hd_access_build(builder, &run, hd_access_offset(builder, pointer, starts[i]));
    }
    for (; count > 1 && !access->is_store; count /= 2, length *= 2)
        for (size_t i = 0; i < count / 2; i++)
            results[i] =
                hd_ir_take_lanes(builder, results[2 * i], results[2 * i + 1], 0, 2 * length);
    return results[0];
}

static bool can_split(const HdAccess *access, unsigned length)
{
    return length >= 2 && access->lanes / length <= MOST_RUNS;
}

static bool has_runs(const HdAccess *access, const int64_t *offsets, unsigned length)
{
    for (unsigned lane = 1; lane < access->lanes; lane++)
        if (lane % length && (uint64_t)offsets[lane] - (uint64_t)offsets[lane - 1] != access->size)
            return false;
    return true;
}

static LLVMValueRef access_known_runs(LLVMBuilderRef builder, HdShapes *shapes,
                                      const HdAccess *access, const HdShape *address)
{
    for (unsigned length = access->lanes / 2; can_split(access, length); length /= 2) {
        if (!has_runs(access, address->offsets, length))
            continue;
        LLVMValueRef starts[MOST_RUNS] = {0};
        for (unsigned lane = 0; lane < access->lanes; lane += length)
            starts[lane / length] = hd_ir_int(int64_type(builder), address->offsets[lane]);
        LLVMValueRef base = hd_shape_build_base(shapes, builder, address, access->call);
        return access_runs(builder, access, base, starts, length);
    }
    return NULL;
}

static bool has_step(const HdShape *shape, unsigned lanes, int64_t wanted)
{
    int64_t step;
    return !shape->stride && hd_shape_step(shape, lanes, &step) && step == wanted;
}

static bool find_blocks(HdShapes *shapes, const HdAccess *access, const HdShape *address,
                        Blocks *blocks)
{
    LLVMValueRef shift = LLVMIsAInstruction(address->index);
    LLVMOpcode opcode = shift ? LLVMGetInstructionOpcode(shift) : 0;
    if ((opcode != LLVMAShr && opcode != LLVMLShr) || hd_range_bits(LLVMTypeOf(shift)) != 64 ||
        !has_step(address, access->lanes, access->size))
        return false;
    HdRange amount = hd_range(hd_shapes_ranges(shapes), LLVMGetOperand(shift, 1));
    if (amount.least != amount.most || amount.least < 1 || amount.least > 30)
        return false;
    *blocks = (Blocks){hd_shape(shapes, LLVMGetOperand(shift, 0)), (unsigned)amount.least,
                       address->scale};
    /* Such a gap pushes out the top bits, which depend on the sign and on wrapping. */
    return blocks->gap % (1 << blocks->shift) == 0 && !blocks->first.index &&
           has_step(&blocks->first, access->lanes, 1);
}

/* The most blocks that the lanes can touch. */
static unsigned count_blocks(const HdAccess *access, const Blocks *blocks)
{
    return 2 + ((access->lanes - 2) >> blocks->shift);
}

static LLVMValueRef access_each_block(LLVMBuilderRef builder, const HdAccess *access,
                                      const Blocks *blocks, LLVMValueRef pointer,
                                      LLVMValueRef first)
{
    LLVMTypeRef int32 = LLVMInt32TypeInContext(LLVMGetBuilderContext(builder));
    LLVMValueRef slot = hd_ir_by_constant(
        builder, LLVMAnd, LLVMBuildTrunc(builder, first, int32, ""), (1 << blocks->shift) - 1);
    LLVMValueRef slots = hd_ir_splat(builder, LLVMBuildFreeze(builder, slot, ""), access->lanes);
    slots = LLVMBuildAdd(builder, slots, hd_ir_ramp(LLVMTypeOf(slots), 1), "");
    LLVMValueRef numbers = hd_ir_by_constant(builder, LLVMLShr, slots, blocks->shift);
    HdAccess part = *access;
    LLVMValueRef result = NULL;
    for (unsigned i = 0; i < count_blocks(access, blocks); i++) {
        LLVMValueRef is_inside =
            LLVMBuildICmp(builder, LLVMIntEQ, numbers, hd_ir_int(LLVMTypeOf(numbers), i), "");
        part.mask = LLVMBuildAnd(builder, access->mask, is_inside, "");
        result = hd_access_build(builder, &part, pointer);
        if (!access->is_store)
            part.value = result;
        pointer = hd_access_offset(builder, pointer, hd_ir_int(int64_type(builder), blocks->gap));
    }
    return result;
}

/* Every lane is on. */
static LLVMValueRef access_each_lane(LLVMBuilderRef builder, const HdAccess *access,
                                     const Blocks *blocks, LLVMValueRef pointer, LLVMValueRef first)
{
    LLVMValueRef slot = hd_ir_by_constant(builder, LLVMAnd, first, (1 << blocks->shift) - 1);
    LLVMValueRef result = access->value;
    for (int64_t lane = 0; lane < access->lanes; lane++) {
        LLVMValueRef number = hd_ir_by_constant(
            builder, LLVMLShr, hd_ir_by_constant(builder, LLVMAdd, slot, lane), blocks->shift);
        LLVMValueRef offset = hd_ir_by_constant(builder, LLVMMul, number, blocks->gap);
        offset = hd_ir_by_constant(builder, LLVMAdd, offset, lane * access->size);
        LLVMValueRef address = hd_access_offset(builder, pointer, offset);
        LLVMValueRef index = hd_ir_int(int64_type(builder), lane);
        LLVMValueRef scalar =
            access->is_store
                ? LLVMBuildStore(
                      builder, LLVMBuildExtractElement(builder, access->value, index, ""), address)
                : LLVMBuildLoad2(builder, access->element, address, "");
        LLVMSetAlignment(scalar, access->alignment);
        result =
            access->is_store ? scalar : LLVMBuildInsertElement(builder, result, scalar, index, "");
    }
    return result;
}

static LLVMValueRef and_assumptions(LLVMBuilderRef builder, HdShapes *shapes,
                                    const HdAccess *access, const HdShape *shape, LLVMValueRef test)
{
    if (!shape->assumptions)
        return test;
    return LLVMBuildAnd(builder, test, hd_shape_build_test(shapes, builder, shape, access->call),
                        "");
}

static LLVMValueRef access_blocks(LLVMBuilderRef builder, HdShapes *shapes, const HdAccess *access,
                                  const HdShape *address, const Blocks *blocks)
{
    unsigned length = HD_MIN(access->lanes, 1u << blocks->shift);
    if (!can_split(access, length))
        return NULL;
    LLVMValueRef starts[MOST_RUNS] = {0};
    for (uint64_t i = 0; i < access->lanes / length; i++)
        starts[i] =
            hd_ir_int(int64_type(builder),
                      (int64_t)(i * ((uint64_t)blocks->gap + (uint64_t)length * access->size)));

    LLVMValueRef base = hd_shape_build_base(shapes, builder, address, access->call);
    LLVMValueRef first = hd_shape_build_base(shapes, builder, &blocks->first, access->call);
    LLVMValueRef number = hd_ir_by_constant(builder, LLVMAShr, first, blocks->shift);
    LLVMValueRef pointer =
        hd_access_offset(builder, base, hd_ir_by_constant(builder, LLVMMul, number, blocks->gap));
    bool may_wrap = address->assumptions || blocks->first.assumptions;
    if (!may_wrap && hd_shape_period(&blocks->first) % length == 0 &&
        blocks->first.constant % length == 0)
        return access_runs(builder, access, pointer, starts, length);

    LLVMValueRef is_aligned =
        LLVMBuildIsNull(builder, hd_ir_by_constant(builder, LLVMAnd, first, length - 1), "");
    LLVMValueRef test = LLVMBuildFreeze(builder, is_aligned, "");
    test = and_assumptions(builder, shapes, access, address, test);
    test = and_assumptions(builder, shapes, access, &blocks->first, test);
    HdIfElse sides = hd_ir_if_else(builder, access->call, test);
    LLVMValueRef branch = LLVMGetBasicBlockTerminator(LLVMGetInstructionParent(test));
    hd_ir_set_likely(branch, true);
    hd_runs_mark_test(branch, true);
    hd_ir_position_before(builder, sides.then_end);
    LLVMValueRef fast = access_runs(builder, access, pointer, starts, length);
    hd_ir_position_before(builder, sides.else_end);
    LLVMValueRef slow;
    if (!may_wrap && hd_ir_is_all_ones(access->mask) &&
        access->lanes / count_blocks(access, blocks) <= MOST_SCALARS_PER_BLOCK) {
        slow = access_each_lane(builder, access, blocks, pointer, first);
    } else if (may_wrap || count_blocks(access, blocks) > MOST_MASKED_BLOCKS) {
        slow = hd_access_build(builder, access, access->address);
        hd_access_mark_rare(slow);
    } else {
        slow = access_each_block(builder, access, blocks, pointer, first);
    }
    return access->is_store ? fast : hd_ir_join(builder, sides, fast, slow);
}

/* How much an integer grows from lane to lane within each row of `length` lanes, if that is 0 or a
 * small constant. */
static bool find_row_step(HdShapes *shapes, LLVMValueRef value, unsigned length, unsigned depth,
                          int64_t *step)
{
    HdShape shape = hd_shape_extended(shapes, value);
    if (!shape.index && !shape.stride && !shape.assumptions) {
        *step = shape.offsets ? shape.offsets[1] : 0;
        HdAccess row = {.lanes = hd_ir_lanes(LLVMTypeOf(value)), .size = (unsigned)*step};
        return !shape.offsets ||
               (*step >= 0 && *step <= 8 && has_runs(&row, shape.offsets, length));
    }
    bool is_limit =
        hd_ir_calls_intrinsic(value, "llvm.smin") || hd_ir_calls_intrinsic(value, "llvm.smax");
    int64_t a, b;
    if (depth == DEEPEST_ROW || (!LLVMIsABinaryOperator(value) && !is_limit) ||
        !find_row_step(shapes, LLVMGetOperand(value, 0), length, depth + 1, &a) ||
        !find_row_step(shapes, LLVMGetOperand(value, 1), length, depth + 1, &b))
        return false;
    *step = a + b;
    LLVMOpcode opcode = LLVMGetInstructionOpcode(value);
    return !*step || ((opcode == LLVMAdd || (opcode == LLVMSub && !b)) &&
                      hd_range_never_wraps(hd_shapes_ranges(shapes), value, true));
}

/* Every lane is on, so the first of each row has a true index. */
static LLVMValueRef access_rows(LLVMBuilderRef builder, HdShapes *shapes, const HdAccess *access,
                                const HdShape *address)
{
    if (!hd_ir_is_all_ones(access->mask) || address->assumptions || address->index_is_unsigned ||
        address->scale != access->size || hd_range_bits(LLVMTypeOf(address->index)) != 32)
        return NULL;
    for (unsigned length = access->lanes / 2; can_split(access, length); length /= 2) {
        int64_t step;
        if (!find_row_step(shapes, address->index, length, 0, &step) || step != 1)
            continue;
        LLVMValueRef base = hd_shape_build_base(shapes, builder, address, access->call);
        LLVMValueRef starts[MOST_RUNS] = {0};
        for (unsigned lane = 0; lane < access->lanes; lane += length) {
            LLVMValueRef index = LLVMBuildExtractElement(builder, address->index,
                                                         hd_ir_int(int64_type(builder), lane), "");
            index = LLVMBuildSExt(builder, index, int64_type(builder), "");
            starts[lane / length] = hd_ir_by_constant(builder, LLVMMul, index, access->size);
        }
        return access_runs(builder, access, base, starts, length);
    }
    return NULL;
}

LLVMValueRef hd_access_runs(LLVMBuilderRef builder, HdShapes *shapes, const HdAccess *access,
                            const HdShape *address)
{
    if (!address->root || address->stride || (access->lanes & (access->lanes - 1)))
        return NULL;
    if (!address->offsets)
        return address->index ? access_rows(builder, shapes, access, address) : NULL;
    if (!address->index)
        return address->assumptions ? NULL : access_known_runs(builder, shapes, access, address);
    Blocks blocks;
    return find_blocks(shapes, access, address, &blocks)
               ? access_blocks(builder, shapes, access, address, &blocks)
               : NULL;
}
