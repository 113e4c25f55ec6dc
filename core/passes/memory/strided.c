/* Turns the gathers and scatters of an array of structs or an interleaved image into wide accesses
 * and shuffles. No load passes the first or last byte that the source reaches, and no store touches
 * a byte that the source does not write.
 *
 * Run it after unrolling and the last instcombine, and before lower-memory. */
#include <inttypes.h>

#include "passes/memory/strided.h"

#include "passes/remarks/remarks.h"

enum { OPTION_REACH, OPTION_LOADS, OPTION_STORES, OPTION_MASKED };
enum { MOST_LOOKED_BACK = 128 }; /* accesses, which keeps time linear */

static const HdPassOption options[] = {
    /* A gap that is read must be too small to hold a page. */
    [OPTION_REACH] = {"reach", 256, 0, 1024, "the most bytes from one lane's record to the next"},
    [OPTION_LOADS] = {"loads", 1, 0, 1, "widen gathers"},
    [OPTION_STORES] = {"stores", 1, 0, 1, "widen scatters"},
    [OPTION_MASKED] = {"masked", 1, 0, 1, "also widen where some lanes may be idle"},
};

static LLVMValueRef build_pointer(HdShapes *shapes, const HdStrided *group, LLVMValueRef before)
{
    HdShape record = group->fields.items[0].address;
    record.constant = group->start;
    return hd_shape_build_base(shapes, group->run->builder, &record, before);
}

static void widen_loads(HdShapes *shapes, HdStrided *group)
{
    HdPassRun *run = group->run;
    hd_strided_load(group, build_pointer(shapes, group, group->fields.items[0].access->call));
    /* Each is unpacked where it was, so that the back end sees that together with its extension. */
    HD_EACH (i, group->fields) {
        HdField *field = &group->fields.items[i];
        hd_pass_position(run, field->access->call);
        field->access->replacement =
            hd_access_fill_idle(run->builder, field->access, hd_strided_unpack(group, field));
    }
}

static void widen_stores(HdShapes *shapes, HdStrided *group)
{
    LLVMValueRef last = group->fields.items[group->fields.count - 1].access->call;
    LLVMValueRef store = hd_strided_store(group, build_pointer(shapes, group, last));
    HD_EACH (i, group->fields)
        group->fields.items[i].access->replacement = store;
}

static void remark_fields(const HdStrided *group)
{
    HD_EACH (i, group->fields)
        hd_remark(group->run, group->fields.items[i].access->call, HD_AS_STRIDED,
                  "the stride is %" PRId64 " bytes, so a group of %zu shares %s and shuffles",
                  group->step, group->fields.count,
                  group->is_by_lane ? "an access for each lane" : "wide accesses");
}

static bool is_wanted(const HdPassRun *run, const HdAccess *access)
{
    return run->options[access->is_store ? OPTION_STORES : OPTION_LOADS] &&
           (run->options[OPTION_MASKED] || hd_ir_is_all_ones(access->mask));
}

/* The bytes round a masked load, from its address in lane 0, that lie between others which every
 * lane has accessed. After `if (all[i].alive)`, that covers all records but the last. */
static HdByteSpan find_reached(HdPassRun *run, const HdCfg *cfg, HdShapes *shapes,
                               HdAccesses accesses, const HdField *load)
{
    if (load->access->is_store || hd_ir_is_all_ones(load->access->mask))
        return (HdByteSpan){0};
    const HdBlock *block = hd_cfg_block_of(cfg, load->access->call);
    if (!hd_ir_attribute(LLVMGetBasicBlockParent(block->ref), LLVMAttributeFunctionIndex, "nofree"))
        return (HdByteSpan){0};
    HdByteSpan span = {INT64_MAX, INT64_MIN};
    int64_t reach = run->options[OPTION_REACH];
    for (int back = 1; back <= HD_MIN(load->access - accesses.items, MOST_LOOKED_BACK); back++) {
        const HdAccess *earlier = load->access - back;
        if (earlier->form != HD_ACCESS_SCATTERED || earlier->lanes != load->access->lanes ||
            !hd_ir_is_all_ones(earlier->mask) ||
            !hd_block_dominates(hd_cfg_block_of(cfg, earlier->call), block))
            continue;
        HdShape address = hd_shape(shapes, earlier->address);
        int64_t distance;
        if (!hd_shape_distance(&load->address, &address, &distance) || distance < -reach ||
            distance > reach)
            continue;
        for (unsigned lane = 0; lane < earlier->lanes; lane++) {
            span.start = HD_MIN(span.start, distance + address.offsets[lane]);
            span.end = HD_MAX(span.end, distance + address.offsets[lane] + earlier->size);
        }
    }
    return span.start < span.end ? span : (HdByteSpan){0};
}

/* The masked tail of a loop whose accesses are now wide should be small, and give no warning. */
static void mark_tails(HdArena *arena, const HdCfg *cfg, HdAccesses accesses)
{
    HdMap loops = {0}; /* by the source location of a widened access */
    HD_EACH (i, accesses) {
        const HdAccess *access = &accesses.items[i];
        LLVMMetadataRef location = hd_ir_unmarked_location(access->call);
        if (access->replacement && location)
            hd_map_put(arena, &loops, location, hd_cfg_block_of(cfg, access->call)->loop);
    }
    HD_EACH (i, accesses) {
        const HdAccess *access = &accesses.items[i];
        LLVMMetadataRef location = hd_ir_unmarked_location(access->call);
        const HdLoop *loop = location ? hd_map_get(&loops, location) : NULL;
        if (loop && access->form == HD_ACCESS_SCATTERED && !hd_ir_is_all_ones(access->mask) &&
            loop->parent == hd_cfg_block_of(cfg, access->call)->loop)
            hd_access_mark_rare(access->call);
    }
}

static bool widen_groups(HdPassRun *run, LLVMValueRef function)
{
    const HdCfg *cfg = hd_cfg_build(run->arena, function);
    HdAccesses accesses = hd_access_list(run->arena, cfg);
    HdShapes *shapes = NULL;
    HD_EACH (i, accesses)
        if (!shapes && accesses.items[i].form == HD_ACCESS_SCATTERED &&
            !hd_access_is_rare(accesses.items[i].call))
            shapes = hd_shapes_of_addresses(run->arena, cfg, false);
    if (!shapes)
        return false;

    HdFieldGroups groups =
        hd_strided_groups(run, cfg, shapes, accesses, run->options[OPTION_REACH]);
    HD_EACH (i, groups) {
        const HdAccess *first = groups.items[i]->items[0].access;
        HdStrided group;
        if (!is_wanted(run, first) ||
            !hd_strided_plan(run, *groups.items[i],
                             find_reached(run, cfg, shapes, accesses, groups.items[i]->items),
                             &group))
            continue;
        remark_fields(&group);
        if (first->is_store)
            widen_stores(shapes, &group);
        else
            widen_loads(shapes, &group);
    }
    mark_tails(run->arena, cfg, accesses);
    return hd_access_replace_all(run->arena, accesses, function);
}

const HdPass hd_pass_strided = {
    .name = "strided",
    .summary = "turns groups of strided gathers and scatters into wide accesses and shuffles",
    .options = options,
    .option_count = HD_COUNT(options),
    .run_function = widen_groups,
};
