/* Gives a whole tile one vector access for each of its columns, where those are what lies together
 * in memory, as in the `out[x * height + y]` of a transpose or a rotation. A store first tests that
 * no two columns overlap, because the highest lane would have to win.
 *
 * Run it after `memory`, and before instcombine, which drops the flags that say an index cannot
 * wrap. */
#include "ir/access.h"
#include "ir/edit.h"
#include "ir/metadata.h"
#include "ir/shape.h"
#include "passes/pass.h"
#include "passes/remarks/remarks.h"

enum { MOST_COLUMNS = 8, DEEPEST = 6, LONGEST_STEP = 8 };

/* Lane `row * columns + column` is `row * step` elements from the top of its column. */
typedef struct Tile {
    unsigned columns, rows;
    int64_t step;
    LLVMValueRef starts[MOST_COLUMNS]; /* the least index in each column, as an i64 */
} Tile;

/* How much an integer grows from each row to the next, if that is a small constant. */
static bool find_step(HdShapes *shapes, LLVMValueRef value, unsigned columns, unsigned depth,
                      int64_t *step)
{
    HdShape shape = hd_shape_extended(shapes, value);
    if (!shape.index && !shape.stride) {
        const int64_t *offsets = shape.offsets;
        *step = offsets ? offsets[columns] : 0;
        for (unsigned lane = columns; offsets && lane < hd_ir_lanes(LLVMTypeOf(value)); lane++)
            if ((uint64_t)offsets[lane] - (uint64_t)offsets[lane - columns] != (uint64_t)*step)
                return false;
        return *step >= -LONGEST_STEP && *step <= LONGEST_STEP;
    }
    int64_t a, b;
    if (depth == DEEPEST || !LLVMIsABinaryOperator(value) ||
        !find_step(shapes, LLVMGetOperand(value, 0), columns, depth + 1, &a) ||
        !find_step(shapes, LLVMGetOperand(value, 1), columns, depth + 1, &b))
        return false;
    LLVMOpcode opcode = LLVMGetInstructionOpcode(value);
    *step = opcode == LLVMSub ? a - b : a + b;
    return (!a && !b) || ((opcode == LLVMAdd || opcode == LLVMSub) &&
                          hd_range_never_wraps(hd_shapes_ranges(shapes), value, true));
}

static bool find_tile(HdShapes *shapes, const HdAccess *access, const HdShape *address, Tile *tile)
{
    if (!address->root || !address->index || address->stride || address->offsets ||
        address->index_is_unsigned || address->scale != access->size ||
        hd_range_bits(LLVMTypeOf(address->index)) != 32 || (access->lanes & (access->lanes - 1)))
        return false;
    for (unsigned columns = 2; columns <= MOST_COLUMNS && columns < access->lanes; columns *= 2) {
        *tile = (Tile){.columns = columns, .rows = access->lanes / columns};
        /* Two narrow elements save less than the test and the shuffles cost. */
        if ((tile->rows > 2 || access->size >= 4) &&
            find_step(shapes, address->index, columns, 0, &tile->step) &&
            (tile->step == 1 || tile->step == -1))
            return true;
    }
    return false;
}

/* The lane whose element is the `rank`th of a column in memory. */
static int lane_at(const Tile *tile, unsigned column, unsigned rank)
{
    return (int)((tile->step > 0 ? rank : tile->rows - 1 - rank) * tile->columns + column);
}

/* An i1: whether the columns go up or down through memory, each clear of the last. */
static LLVMValueRef are_apart(LLVMBuilderRef builder, const Tile *tile)
{
    LLVMValueRef rows = hd_ir_int(LLVMTypeOf(tile->starts[0]), tile->rows);
    LLVMValueRef orders[2] = {0};
    for (unsigned down = 0; down < 2; down++) {
        for (unsigned i = 1; i < tile->columns; i++) {
            LLVMValueRef gap =
                LLVMBuildSub(builder, tile->starts[i - down], tile->starts[i - !down], "");
            LLVMValueRef is_clear = LLVMBuildICmp(builder, LLVMIntSGE, gap, rows, "");
            orders[down] = i > 1 ? LLVMBuildAnd(builder, orders[down], is_clear, "") : is_clear;
        }
    }
    return LLVMBuildOr(builder, orders[0], orders[1], "");
}

static LLVMValueRef access_columns(LLVMBuilderRef builder, const HdAccess *access, const Tile *tile,
                                   LLVMValueRef base)
{
    LLVMValueRef parts[MOST_COLUMNS] = {0};
    int places[HD_MAX_LANES];
    for (unsigned column = 0; column < tile->columns; column++) {
        int lanes[HD_MAX_LANES];
        for (unsigned rank = 0; rank < tile->rows; rank++) {
            lanes[rank] = lane_at(tile, column, rank);
            places[lanes[rank]] = (int)(column * tile->rows + rank);
        }
        HdAccess part = *access;
        part.mask = hd_ir_take_lanes(builder, access->mask, NULL, 0, tile->rows);
        part.value = hd_ir_pick_lanes(builder, access->value, access->value, lanes, tile->rows);
        LLVMValueRef start = tile->starts[column];
        start = LLVMBuildMul(builder, start, hd_ir_int(LLVMTypeOf(start), access->size), "");
        parts[column] = hd_access_build(builder, &part, hd_access_offset(builder, base, start));
    }
    if (access->is_store)
        return parts[0];
    LLVMValueRef whole = hd_ir_concatenate(builder, parts, tile->columns, access->lanes);
    return hd_ir_pick_lanes(builder, whole, whole, places, access->lanes);
}

/* NULL to keep the access. */
static LLVMValueRef rewrite(HdPassRun *run, HdShapes *shapes, const HdAccess *access)
{
    HdShape address = hd_shape(shapes, access->address);
    Tile tile;
    if (!find_tile(shapes, access, &address, &tile))
        return NULL;
    LLVMBuilderRef builder = run->builder;
    LLVMTypeRef int64 = LLVMInt64TypeInContext(run->context);
    hd_pass_position(run, access->call);
    LLVMValueRef base = hd_shape_build_base(shapes, builder, &address, access->call);
    for (unsigned column = 0; column < tile.columns; column++) {
        LLVMValueRef lane = hd_ir_int(int64, lane_at(&tile, column, 0));
        tile.starts[column] = LLVMBuildSExt(
            builder, LLVMBuildExtractElement(builder, address.index, lane, ""), int64, "");
    }
    if (!access->is_store)
        return access_columns(builder, access, &tile, base);

    LLVMValueRef test = are_apart(builder, &tile);
    HdIfElse sides = hd_ir_if_else(builder, access->call, test);
    hd_ir_set_likely(LLVMGetNextInstruction(test), true);
    hd_pass_position(run, sides.else_end);
    hd_access_mark_rare(hd_access_build(builder, access, access->address));
    hd_pass_position(run, sides.then_end);
    return access_columns(builder, access, &tile, base);
}

static bool find_columns(HdPassRun *run, LLVMValueRef function)
{
    const HdCfg *cfg = hd_cfg_build(run->arena, function);
    HdAccesses accesses = hd_access_list(run->arena, cfg);
    HdShapes *shapes = NULL;
    HD_EACH (i, accesses) {
        HdAccess *access = &accesses.items[i];
        const HdBlock *block = hd_cfg_block_of(cfg, access->call);
        /* Tiles come from a nest of loops. */
        if (access->form != HD_ACCESS_SCATTERED || !hd_ir_is_all_ones(access->mask) ||
            hd_access_is_rare(access->call) || !block->loop || !block->loop->parent)
            continue;
        if (!shapes)
            shapes = hd_shapes_of_addresses(run->arena, cfg, false);
        access->replacement = rewrite(run, shapes, access);
        if (access->replacement)
            hd_remark(run, access->call, HD_AS_RUNS,
                      "each column of the tile is consecutive, and has a vector access");
    }
    return hd_access_replace_all(run->arena, accesses, function);
}

const HdPass hd_pass_columns = {
    .name = "columns",
    .summary = "gives each column of a tile one vector access",
    .run_function = find_columns,
};
