/* Rewrites the address of a gather or scatter as that of an earlier one plus a constant, where
 * their sums differ in nothing else: `t[4 * (row + (x + 1))]` after `t[4 * (row + x)]`. Lane shapes
 * keep such a sum whole, and would see two unrelated indices.
 *
 * Run it before instcombine, which drops the flags that say an index cannot wrap. */
#include "ir/access.h"
#include "ir/gep.h"
#include "ir/range.h"
#include "passes/pass.h"

enum { MOST_TERMS = 8, MOST_STEPS = 48 };

typedef struct Term {
    LLVMValueRef value; /* sign-extended */
    uint64_t factor;
} Term;

/* Equal bytes mean the same addresses in the same lanes. */
typedef struct Key {
    LLVMValueRef mask, pointer;
    Term terms[MOST_TERMS]; /* in order of the values' addresses */
} Key;

typedef struct Sum {
    Key key;
    size_t count;
    uint64_t constant;
    int steps_left; /* bounds the recursion */
} Sum;

typedef struct Anchor {
    const HdAccess *access;
    uint64_t constant;
} Anchor;

static bool add_term(Sum *sum, Term term)
{
    if (sum->count == MOST_TERMS)
        return false;
    Term *terms = sum->key.terms;
    size_t at = sum->count++;
    for (; at && (uintptr_t)terms[at - 1].value > (uintptr_t)term.value; at--)
        terms[at] = terms[at - 1];
    terms[at] = term;
    return true;
}

static bool add_multiple(Sum *sum, LLVMValueRef value, uint64_t factor)
{
    int64_t number;
    if (sum->steps_left-- <= 0 || !hd_range_bits(LLVMTypeOf(value)))
        return false;
    if (hd_ir_read_int(value, &number)) {
        sum->constant += factor * (uint64_t)number;
        return true;
    }
    LLVMOpcode opcode = LLVMGetInstructionOpcode(value);
    if (opcode == LLVMSExt)
        return add_multiple(sum, LLVMGetOperand(value, 0), factor);
    bool is_disjoint = opcode == LLVMOr && LLVMGetIsDisjoint(value);
    if (is_disjoint)
        opcode = LLVMAdd;
    if ((opcode != LLVMAdd && opcode != LLVMSub && opcode != LLVMMul && opcode != LLVMShl) ||
        !(is_disjoint || LLVMGetNSW(value)))
        return add_term(sum, (Term){value, factor});
    LLVMValueRef a = LLVMGetOperand(value, 0);
    LLVMValueRef b = LLVMGetOperand(value, 1);
    if (opcode == LLVMAdd || opcode == LLVMSub)
        return add_multiple(sum, a, factor) &&
               add_multiple(sum, b, opcode == LLVMAdd ? factor : -factor);
    if (hd_ir_read_int(b, &number))
        return add_multiple(
            sum, a, opcode == LLVMMul ? factor * (uint64_t)number : factor << (number & 63));
    if (opcode == LLVMMul && hd_ir_read_int(a, &number))
        return add_multiple(sum, b, factor * (uint64_t)number);
    return add_term(sum, (Term){value, factor});
}

static bool read_address(LLVMTargetDataRef layout, LLVMValueRef pointer, Sum *sum)
{
    for (; hd_ir_is_gep(pointer) && sum->steps_left-- > 0; pointer = LLVMGetOperand(pointer, 0)) {
        for (HdGepStep step = {.gep = pointer}; hd_ir_next_gep_step(layout, &step);) {
            if (!step.index)
                sum->constant += (uint64_t)step.bytes;
            else if (step.is_scalable || !add_multiple(sum, step.index, (uint64_t)step.bytes))
                return false;
        }
    }
    sum->key.pointer = pointer;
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
        Sum sum = {.key.mask = access->mask, .steps_left = MOST_STEPS};
        if (access->form != HD_ACCESS_SCATTERED || hd_access_is_rare(access->call) ||
            !read_address(run->layout, access->address, &sum) || !sum.count)
            continue;
        const char *key = hd_intern(run->arena, &keys, &sum.key, sizeof sum.key);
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
