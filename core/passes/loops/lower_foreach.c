/* Lowers the two foreach markers. A masked loop of the shape in ir/gang.h becomes
 *
 *     full_end = start + (the most whole gangs that fit before end)
 *     for (i = start; i < full_end; i += step) body, with every lane on
 *     if (full_end < end) body, with the lanes before end
 *
 * Both are copies. The old header follows them and runs once, so whatever used its values after
 * the loop needs no change. Any other marker becomes arithmetic with the same meaning.
 *
 * Run it after inlining, so that the constant mask reaches the callees' code. */
#include "passes/loops/lower_foreach.h"

#include "ir/access.h"
#include "ir/cfg.h"
#include "ir/edit.h"
#include "ir/gang.h"
#include "ir/metadata.h"
#include "ir/rare.h"
#include "passes/remarks/remarks.h"

enum { OPTION_SPLIT, OPTION_LARGE, OPTION_PER_ACCESS };

/* With mask registers, a mask costs a strided access about this many times what it costs a
 * contiguous one. Without them it costs far more. */
enum { SCATTERED_WEIGHT = 4 };

static const HdPassOption options[] = {
    [OPTION_SPLIT] = {"split", 1, 0, 1, "give each foreach an unmasked main loop"},
    [OPTION_LARGE] = {"large", 200, 0, INT32_MAX,
                      "the fewest instructions in a body whose tail is not unrolled"},
    [OPTION_PER_ACCESS] =
        {"per_access", 48, 0, INT32_MAX,
         "the fewest instructions for each access in a remainder that is not split"},
};

/* How many iterations are left. It may pass INT_MAX, so it is unsigned. */
static LLVMValueRef remaining(LLVMBuilderRef builder, LLVMValueRef counter, LLVMValueRef end)
{
    return LLVMBuildSub(builder, end, counter, "");
}

static LLVMValueRef at_most(LLVMBuilderRef builder, LLVMValueRef count, LLVMValueRef limit)
{
    return hd_ir_simple_intrinsic(builder, "llvm.umin", (LLVMValueRef[]){count, limit}, 2);
}

static LLVMValueRef first_lanes(LLVMBuilderRef builder, LLVMValueRef count, unsigned lanes)
{
    LLVMValueRef counts = hd_ir_splat(builder, count, lanes);
    return LLVMBuildICmp(builder, LLVMIntSLT, hd_ir_ramp(LLVMTypeOf(counts), 1), counts, "");
}

static LLVMValueRef plain_meaning(LLVMBuilderRef builder, LLVMValueRef marker)
{
    LLVMValueRef counter = LLVMGetOperand(marker, 0);
    LLVMValueRef end = LLVMGetOperand(marker, 1);
    LLVMTypeRef type = LLVMTypeOf(counter);
    if (hd_gang_op(marker) == HD_GANG_FOREACH_MASK) {
        unsigned lanes = hd_ir_lanes(LLVMTypeOf(marker));
        LLVMValueRef left = remaining(builder, counter, end);
        return first_lanes(builder, at_most(builder, left, hd_ir_int(type, lanes)), lanes);
    }
    LLVMValueRef step = LLVMGetOperand(marker, 2);
    if (step != hd_ir_int(type, 1))
        step = at_most(builder, remaining(builder, counter, end), step);
    return LLVMBuildNSWAdd(builder, counter, step, "");
}

/* Whether a header does nothing but test `counter < end`, so that running it again is harmless. */
static bool only_tests(LLVMBasicBlockRef header, LLVMValueRef counter, LLVMValueRef end)
{
    LLVMValueRef branch = LLVMGetBasicBlockTerminator(header);
    if (!hd_ir_is_conditional(branch))
        return false;
    HD_EACH_INSTRUCTION (instruction, header)
        if (instruction != branch && hd_ir_has_effects(instruction))
            return false;
    LLVMValueRef test = LLVMIsAICmpInst(LLVMGetCondition(branch));
    if (!test)
        return false;
    unsigned swapped = LLVMGetICmpPredicate(test) == LLVMIntSGT;
    return (swapped || LLVMGetICmpPredicate(test) == LLVMIntSLT) &&
           LLVMGetOperand(test, swapped) == counter && LLVMGetOperand(test, !swapped) == end;
}

/* Adds a block of the body. Fails if it leaves the loop, or holds part of another masked foreach:
 * copying those too would double the code for each level. */
static bool add_block(HdArena *arena, const HdCfg *cfg, HdForeachLoop *loop, const HdBlock *body,
                      LLVMBasicBlockRef block)
{
    hd_push(arena, &loop->blocks, block);
    LLVMValueRef branch = LLVMGetBasicBlockTerminator(block);
    for (unsigned i = 0; i < LLVMGetNumSuccessors(branch); i++) {
        LLVMBasicBlockRef to = LLVMGetSuccessor(branch, i);
        if (to != loop->header && !hd_block_dominates(body, hd_cfg_block(cfg, to)))
            return false;
    }
    uint64_t step = LLVMConstIntGetZExtValue(LLVMGetOperand(loop->next, 2));
    HD_EACH_INSTRUCTION (mask, block) {
        if (hd_gang_op(mask) != HD_GANG_FOREACH_MASK)
            continue;
        if (LLVMGetOperand(mask, 0) != loop->counter ||
            LLVMGetOperand(mask, 1) != LLVMGetOperand(loop->next, 1) ||
            hd_ir_lanes(LLVMTypeOf(mask)) != step)
            return false;
        hd_push(arena, &loop->masks, mask);
    }
    return true;
}

static bool recognise(HdArena *arena, const HdCfg *cfg, LLVMValueRef next, HdForeachLoop *loop)
{
    LLVMValueRef counter = LLVMIsAPHINode(LLVMGetOperand(next, 0));
    LLVMValueRef end = LLVMGetOperand(next, 1);
    LLVMValueRef step = LLVMIsAConstantInt(LLVMGetOperand(next, 2));
    const HdBlock *header = counter ? hd_cfg_block_of(cfg, counter) : NULL;
    if (!header || !step || LLVMConstIntGetSExtValue(step) <= 1 ||
        LLVMCountIncoming(counter) != 2 || !only_tests(header->ref, counter, end) ||
        hd_cfg_block_of(cfg, end) == header)
        return false;

    LLVMValueRef branch = LLVMGetBasicBlockTerminator(header->ref);
    const HdBlock *body = hd_cfg_block(cfg, LLVMGetSuccessor(branch, 0));
    unsigned back = LLVMGetIncomingValue(counter, 1) == next;
    *loop = (HdForeachLoop){.header = header->ref,
                            .latch = LLVMGetIncomingBlock(counter, back),
                            .exit = LLVMGetSuccessor(branch, 1),
                            .counter = counter,
                            .next = next};
    if (LLVMGetIncomingValue(counter, back) != next || body->predecessors.count != 1 ||
        !hd_block_dominates(body, hd_cfg_block(cfg, loop->latch)))
        return false;
    hd_push(arena, &loop->blocks, header->ref);
    for (size_t i = 0; i < body->tree_size; i++)
        if (!add_block(arena, cfg, loop, body, cfg->tree[body->tree_index + i]->ref))
            return false;
    return loop->masks.count > 0;
}

/* One copy of the loop's blocks, between two new ones. */
typedef struct Copy {
    HdMap map;               /* starts with what stands in for the counter and the markers */
    LLVMBasicBlockRef first; /* has a phi, without entries, for each value that the loop carries */
    LLVMBasicBlockRef last;  /* empty; the back edge leads here */
} Copy;

static LLVMBasicBlockRef block_before(HdPassRun *run, const HdForeachLoop *loop, const char *name)
{
    return LLVMInsertBasicBlockInContext(run->context, loop->header, name);
}

/* Leaves the builder in the copy's first block, after the phis. */
static Copy begin_copy(HdPassRun *run, const HdForeachLoop *loop, const char *name)
{
    Copy copy = {.first = block_before(run, loop, name)};
    LLVMPositionBuilderAtEnd(run->builder, copy.first);
    HD_EACH_PHI (phi, loop->header)
        hd_map_put(run->arena, &copy.map, phi, LLVMBuildPhi(run->builder, LLVMTypeOf(phi), ""));
    return copy;
}

/* Leaves the builder at the end of the copied header, whose branch is the caller's to build. */
static void finish_copy(HdPassRun *run, const HdForeachLoop *loop, Copy *copy, LLVMValueRef mask,
                        LLVMValueRef next)
{
    HD_EACH (i, loop->masks)
        hd_map_put(run->arena, &copy->map, loop->masks.items[i], mask);
    hd_map_put(run->arena, &copy->map, loop->next, next);
    hd_ir_clone_blocks(run->arena, run->builder, &copy->map, loop->blocks.items, loop->blocks.count,
                       loop->header);
    LLVMBasicBlockRef header = hd_ir_copy_of_block(&copy->map, loop->header);
    copy->last = block_before(run, loop, "foreach.next");
    hd_ir_redirect(hd_ir_copy_of_block(&copy->map, loop->latch), header, copy->last);
    hd_ir_reopen(run->builder, header);
}

static LLVMBasicBlockRef copied_body(const HdForeachLoop *loop, const Copy *copy)
{
    return hd_ir_copy_of_block(&copy->map, loop->blocks.items[1]);
}

static void jump(LLVMBuilderRef builder, LLVMBasicBlockRef from, LLVMBasicBlockRef to)
{
    LLVMPositionBuilderAtEnd(builder, from);
    LLVMBuildBr(builder, to);
}

/* Passes each value that the loop carries from the entry through both copies to the old header. */
static void connect_phis(const HdForeachLoop *loop, LLVMBasicBlockRef before,
                         LLVMBasicBlockRef entry, const Copy *full, const Copy *tail)
{
    HD_EACH_PHI (phi, loop->header) {
        LLVMValueRef carried = hd_ir_incoming(phi, loop->latch);
        LLVMValueRef in_full = hd_ir_copy_of(&full->map, phi);
        LLVMValueRef in_tail = hd_ir_copy_of(&tail->map, phi);
        LLVMValueRef targets[] = {in_full, in_tail};
        for (size_t i = 0; i < HD_COUNT(targets); i++) {
            hd_ir_add_incoming(targets[i], hd_ir_incoming(phi, before), entry);
            hd_ir_add_incoming(targets[i], hd_ir_copy_of(&full->map, carried), full->last);
        }
        hd_ir_add_incoming(phi, in_tail, hd_ir_copy_of_block(&tail->map, loop->header));
        hd_ir_add_incoming(phi, hd_ir_copy_of(&tail->map, carried), tail->last);
    }
}

typedef struct Bodies {
    LLVMBasicBlockRef full, tail;
} Bodies;

/* A body that calls a function counts as large. */
static bool is_large(const HdPassRun *run, const HdForeachLoop *loop)
{
    int64_t size = 0;
    HD_EACH (i, loop->blocks)
        HD_EACH_INSTRUCTION (instruction, loop->blocks.items[i])
            if (++size >= run->options[OPTION_LARGE] || hd_ir_defined_callee(instruction))
                return true;
    return false;
}

/* Whether a loop has only a few gangs to run, and a mask would add next to nothing to their time.
 * One masked copy then does the work of two. With a constant end, LLVM often drops one of the two.
 */
static bool is_cheap_remainder(const HdPassRun *run, const HdCfg *cfg, const HdForeachLoop *loop)
{
    if (!hd_gang_has_mark(loop->next, HD_MARK_REMAINDER) ||
        LLVMIsConstant(LLVMGetOperand(loop->next, 1)) || !hd_target_has(run->input->target, "avx"))
        return false;
    bool has_mask_registers = hd_target_has(run->input->target, "avx512bw");
    const HdLoop *own = hd_cfg_block(cfg, loop->header)->loop;
    int64_t size = 0, accesses = 0;
    HD_EACH (i, loop->blocks) {
        bool is_inner = hd_cfg_block(cfg, loop->blocks.items[i])->loop != own;
        HD_EACH_INSTRUCTION (instruction, loop->blocks.items[i]) {
            HdAccess access;
            size++;
            if (hd_ir_defined_callee(instruction))
                return false;
            if (!hd_access_read_any(instruction, &access))
                continue;
            bool is_contiguous = access.form == HD_ACCESS_CONTIGUOUS;
            if (is_inner || !(has_mask_registers || (is_contiguous && access.size >= 4)))
                return false;
            accesses += is_contiguous ? 1 : SCATTERED_WEIGHT;
        }
    }
    return size >= accesses * run->options[OPTION_PER_ACCESS];
}

/* Few iterations are left, so their count needs no clamp, for which version-indices would copy the
 * loop after all. */
static void keep_masked(HdPassRun *run, const HdForeachLoop *loop)
{
    LLVMBuilderRef builder = run->builder;
    hd_remark_path(run, loop->blocks.items, loop->blocks.count, HD_PATH_TAIL);
    HD_EACH (i, loop->masks) {
        LLVMValueRef mask = loop->masks.items[i];
        hd_pass_position(run, mask);
        LLVMValueRef left = remaining(builder, loop->counter, LLVMGetOperand(mask, 1));
        hd_ir_replace(mask, first_lanes(builder, left, hd_ir_lanes(LLVMTypeOf(mask))));
    }
    hd_pass_position(run, loop->next);
    LLVMValueRef terms[] = {loop->counter, LLVMGetOperand(loop->next, 2)};
    hd_ir_replace(loop->next, hd_ir_simple_intrinsic(builder, "llvm.sadd.sat", terms, 2));
}

/* Returns the copies if the tail is rare. */
static Bodies split(HdPassRun *run, const HdForeachLoop *loop)
{
    LLVMBuilderRef builder = run->builder;
    unsigned outside = LLVMGetIncomingBlock(loop->counter, 0) == loop->latch;
    LLVMBasicBlockRef before = LLVMGetIncomingBlock(loop->counter, outside);
    LLVMValueRef start = LLVMGetIncomingValue(loop->counter, outside);
    LLVMValueRef end = LLVMGetOperand(loop->next, 1);
    LLVMValueRef step = LLVMGetOperand(loop->next, 2);
    LLVMTypeRef mask_type = LLVMTypeOf(loop->masks.items[0]);

    /* What a pragma asked for goes to the main loop alone. */
    unsigned loop_kind = hd_ir_metadata_kind(run->context, "llvm.loop");
    LLVMValueRef hints = LLVMGetMetadata(LLVMGetBasicBlockTerminator(loop->latch), loop_kind);
    LLVMSetMetadata(LLVMGetBasicBlockTerminator(loop->latch), loop_kind, NULL);

    hd_remark(run, loop->next, HD_LOOP_SPLIT,
              "whole gangs run without a mask, and what is left runs once under one");
    hd_pass_position(run, loop->next);
    LLVMBasicBlockRef entry = block_before(run, loop, "foreach");
    hd_ir_redirect(before, loop->header, entry);
    LLVMPositionBuilderAtEnd(builder, entry);
    LLVMValueRef stop =
        hd_ir_simple_intrinsic(builder, "llvm.smax", (LLVMValueRef[]){start, end}, 2);
    LLVMValueRef count = remaining(builder, start, stop);
    LLVMValueRef left_over = LLVMBuildURem(builder, count, step, "");
    LLVMValueRef full_end =
        LLVMBuildAdd(builder, start, LLVMBuildNUWSub(builder, count, left_over, ""), "");
    LLVMValueRef has_full = LLVMBuildICmp(builder, LLVMIntSLT, start, full_end, "");

    Copy full = begin_copy(run, loop, "foreach.full");
    LLVMValueRef next = LLVMBuildNSWAdd(builder, hd_ir_copy_of(&full.map, loop->counter), step, "");
    finish_copy(run, loop, &full, LLVMConstAllOnes(mask_type), next);
    LLVMBuildBr(builder, copied_body(loop, &full));
    jump(builder, full.first, hd_ir_copy_of_block(&full.map, loop->header));

    Copy tail = begin_copy(run, loop, "foreach.tail");
    finish_copy(run, loop, &tail, first_lanes(builder, left_over, hd_ir_lanes(mask_type)), end);
    hd_remark_copied_path(run, (HdBlockRefs){loop->blocks.items, loop->blocks.count, 0}, &tail.map,
                          HD_PATH_TAIL);
    LLVMBuildCondBr(builder, LLVMBuildIsNotNull(builder, left_over, ""), copied_body(loop, &tail),
                    loop->header);
    jump(builder, tail.first, hd_ir_copy_of_block(&tail.map, loop->header));
    jump(builder, tail.last, loop->header);

    LLVMPositionBuilderAtEnd(builder, entry);
    LLVMBuildCondBr(builder, has_full, full.first, tail.first);
    LLVMPositionBuilderAtEnd(builder, full.last);
    LLVMValueRef back_edge = LLVMBuildCondBr(
        builder, LLVMBuildICmp(builder, LLVMIntSLT, next, full_end, ""), full.first, tail.first);
    LLVMSetMetadata(back_edge, loop_kind, hints);
    connect_phis(loop, before, entry, &full, &tail);
    /* The same value, but known without following the main loop. */
    hd_ir_replace(hd_ir_copy_of(&tail.map, loop->counter), full_end);
    hd_ir_reopen(builder, loop->header);
    LLVMBuildBr(builder, loop->exit);
    /* A constant range is often short, so that its tail is much of the work. */
    if ((LLVMIsConstant(start) && LLVMIsConstant(end)) || !is_large(run, loop))
        return (Bodies){0};
    return (Bodies){copied_body(loop, &full), copied_body(loop, &tail)};
}

static HdValues find_markers(HdArena *arena, LLVMValueRef function)
{
    HdValues markers = {0};
    HD_EACH_BLOCK (block, function) {
        HD_EACH_INSTRUCTION (instruction, block) {
            HdGangOp op = hd_gang_op(instruction);
            if (op == HD_GANG_FOREACH_MASK || op == HD_GANG_FOREACH_NEXT)
                hd_push(arena, &markers, instruction);
        }
    }
    return markers;
}

HdForeachLoops hd_foreach_loops(HdArena *arena, LLVMValueRef function)
{
    HdForeachLoops loops = {0};
    HdValues markers = find_markers(arena, function);
    const HdCfg *cfg = markers.count ? hd_cfg_build(arena, function) : NULL;
    HD_EACH (i, markers) {
        HdForeachLoop loop;
        if (hd_gang_op(markers.items[i]) == HD_GANG_FOREACH_NEXT &&
            recognise(arena, cfg, markers.items[i], &loop))
            hd_push(arena, &loops, loop);
    }
    return loops;
}

static void split_all(HdPassRun *run, LLVMValueRef function)
{
    HdForeachLoops loops = hd_foreach_loops(run->arena, function);
    Bodies *bodies = hd_new_array(run->arena, Bodies, loops.count);
    const HdCfg *cfg = hd_cfg_build(run->arena, function);
    HD_EACH (i, loops) {
        if (is_cheap_remainder(run, cfg, &loops.items[i]))
            keep_masked(run, &loops.items[i]);
        else
            bodies[i] = split(run, &loops.items[i]);
    }
    hd_ir_remove_unreachable(run->arena, run->builder, function);
    cfg = hd_cfg_build(run->arena, function);
    HD_EACH (i, loops)
        if (bodies[i].tail)
            hd_ir_mark_rare(run->arena, run->builder, cfg,
                            (HdTwins){.rare = hd_cfg_block(cfg, bodies[i].tail),
                                      .common = hd_cfg_block(cfg, bodies[i].full)});
}

void hd_lower_foreach_markers(HdPassRun *run, LLVMValueRef function)
{
    HdValues markers = find_markers(run->arena, function);
    HD_EACH (i, markers) {
        hd_pass_position(run, markers.items[i]);
        hd_ir_replace(markers.items[i], plain_meaning(run->builder, markers.items[i]));
    }
}

static void remark_masked_loops(HdPassRun *run, LLVMValueRef function)
{
    HdValues markers = run->input->remarks ? find_markers(run->arena, function) : (HdValues){0};
    HD_EACH (i, markers)
        if (hd_gang_op(markers.items[i]) == HD_GANG_FOREACH_MASK)
            hd_remark(
                run, markers.items[i], HD_LOOP_MASKED, "every trip runs under a mask, because %s",
                run->options[OPTION_SPLIT] ? "the body holds another foreach, or may leave the loop"
                                           : "the policy switches off 'split'");
}

static bool lower_foreach(HdPassRun *run, LLVMValueRef function)
{
    HdValues markers = find_markers(run->arena, function);
    if (!markers.count)
        return false;
    if (run->options[OPTION_SPLIT])
        split_all(run, function);
    remark_masked_loops(run, function);
    hd_lower_foreach_markers(run, function);
    return true;
}

const HdPass hd_pass_lower_foreach = {
    .name = "lower-foreach",
    .summary = "splits each foreach into an unmasked loop and a masked tail",
    .options = options,
    .option_count = HD_COUNT(options),
    .run_function = lower_foreach,
};
