/* Rewrites the address of a gather or scatter as that of an earlier one plus a constant, where
 * their sums differ in nothing else: `t[4 * (row + (x + 1))]` after `t[4 * (row + x)]`. Lane shapes
 * keep such a sum whole, and would see two unrelated indices.
 *
 * Run it before instcombine, which drops the flags that say an index cannot wrap. */
#include <string.h>

#include "ir/access.h"
#include "ir/gep.h"
#include "ir/terms.h"
#include "passes/pass.h"

/* Equal bytes mean the same addresses in the same lanes. */
typedef struct Key {
    LLVMValueRef mask, pointer;
    HdMultiple multiples[HD_MOST_TERMS];
} Key;

typedef struct Anchor {
    const HdAccess *access;
    uint64_t constant;
} Anchor;

static bool read_address(LLVMTargetDataRef layout, LLVMValueRef pointer, HdTerms *sum, Key *key)
{
    for (; hd_ir_is_gep(pointer) && sum->steps++ < HD_MOST_TERM_STEPS;
         pointer = LLVMGetOperand(pointer, 0)) {
        for (HdGepStep step = {.gep = pointer}; hd_ir_next_gep_step(layout, &step);) {
            if (!step.index)
                sum->constant += (uint64_t)step.bytes;
            else if (step.is_scalable || !hd_terms_add(sum, step.index, (uint64_t)step.bytes))
                return false;
        }
    }
    key->pointer = pointer;
    memcpy(key->multiples, sum->multiples, sizeof key->multiples);
    return true;
}

static bool find_neighbours(HdPassRun *run, LLVMValueRef function)
{
    const HdCfg *cfg = hd_cfg_build(run->arena, function);
    HdAccesses accesses = hd_access_list(run->arena, cfg);
    HdNames keys = {0};
    HdMap anchors = {0};
    HD_EACH (i, accesses) {
        HdAccess *access = &accesses.items[i];
        HdTerms sum = {0};
        Key bytes = {.mask = access->mask};
        if (access->form != HD_ACCESS_SCATTERED || hd_access_is_rare(access->call) ||
            !read_address(run->layout, access->address, &sum, &bytes) || !sum.count)
            continue;
        const char *key = hd_intern(run->arena, &keys, &bytes, sizeof bytes);
        const Anchor *anchor = hd_map_get(&anchors, key);
        if (!anchor || !hd_block_dominates(hd_cfg_block_of(cfg, anchor->access->call),
                                           hd_cfg_block_of(cfg, access->call))) {
            hd_map_put(run->arena, &anchors, key,
                       hd_arena_copy(run->arena, &(Anchor){access, sum.constant}, sizeof(Anchor)));
        } else if (anchor->access->address != access->address) {
            hd_pass_position(run, access->call);
            LLVMValueRef distance = hd_ir_int(LLVMInt64TypeInContext(run->context),
                                              (int64_t)(sum.constant - anchor->constant));
            access->replacement =
                hd_access_build(run->builder, access,
                                hd_access_offset(run->builder, anchor->access->address, distance));
        }
    }
    return hd_access_replace_all(run->arena, accesses, function);
}

const HdPass hd_pass_neighbours = {
    .name = "neighbours",
    .summary = "rewrites a lane's address as an earlier one plus a constant",
    .run_function = find_neighbours,
};
