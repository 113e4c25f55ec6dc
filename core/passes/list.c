/* Every pass that a pipeline can name. */
#include "passes/pass.h"

#include <string.h>

#define EACH_PASS(X)                                                                               \
    X(bake_tables)                                                                                 \
    X(blend_private)                                                                               \
    X(columns)                                                                                     \
    X(dead_blends)                                                                                 \
    X(drop_guards)                                                                                 \
    X(drop_locations)                                                                              \
    X(limit_inlining)                                                                              \
    X(drop_zero_adds)                                                                              \
    X(fence_loops)                                                                                 \
    X(fill_registers)                                                                              \
    X(gang_to_warp)                                                                                \
    X(inline_masked)                                                                               \
    X(inline_spread)                                                                               \
    X(interleave)                                                                                  \
    X(jam)                                                                                         \
    X(keep_rolled)                                                                                 \
    X(libdevice_calls)                                                                             \
    X(lower_division)                                                                              \
    X(lower_foreach)                                                                               \
    X(lower_gang)                                                                                  \
    X(lower_half)                                                                                  \
    X(lower_memory)                                                                                \
    X(lower_packed)                                                                                \
    X(memory)                                                                                      \
    X(memory_warnings)                                                                             \
    X(narrow_integers)                                                                             \
    X(merge_masked)                                                                                \
    X(neighbours)                                                                                  \
    X(note_records)                                                                                \
    X(outline_masked)                                                                              \
    X(preselect)                                                                                   \
    X(promote_brief)                                                                               \
    X(read_ahead)                                                                                  \
    X(records)                                                                                     \
    X(reflect)                                                                                     \
    X(reuse_selects)                                                                               \
    X(scalar_indices)                                                                              \
    X(scalarize_phis)                                                                              \
    X(select_private)                                                                              \
    X(single_lanes)                                                                                \
    X(small_quotients)                                                                             \
    X(spread)                                                                                      \
    X(strided)                                                                                     \
    X(uniformity)                                                                                  \
    X(tables)                                                                                      \
    X(unfuse_sums)                                                                                 \
    X(unroll_private)                                                                              \
    X(unroll_rows)                                                                                 \
    X(updates)                                                                                     \
    X(version_aligned)                                                                             \
    X(version_all_on)                                                                              \
    X(version_full)                                                                                \
    X(version_indices)                                                                             \
    X(version_runs)                                                                                \
    X(version_strides)                                                                             \
    X(version_wraps)                                                                               \
    X(widen_masks)

#define DECLARE(name) extern const HdPass hd_pass_##name;
EACH_PASS(DECLARE)

#define ADDRESS(name) &hd_pass_##name,
static const HdPass *const passes[] = {EACH_PASS(ADDRESS)};

const HdPass *hd_pass_at(size_t index)
{
    return index < HD_COUNT(passes) ? passes[index] : NULL;
}

const HdPass *hd_pass_find(const char *name)
{
    for (size_t i = 0; i < HD_COUNT(passes); i++)
        if (strcmp(passes[i]->name, name) == 0)
            return passes[i];
    return NULL;
}
