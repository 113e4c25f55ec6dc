/* A gang of bytes or shorts fills only part of a register. This does several iterations of a simple
 * loop over them as one, with vectors that many times as long:
 *
 *     if (no store overlaps another access by less than that)
 *         for (; end - i > factor * step; i += factor * step) the wide body
 *     the loop as it was, from i
 *
 * Run it after narrow-integers, and before anything that is not element-wise is lowered. */
#include <llvm-c/DebugInfo.h>

#include "ir/cfg.h"
#include "ir/edit.h"
#include "ir/elementwise.h"
#include "ir/gep.h"
#include "ir/metadata.h"
#include "passes/pass.h"
#include "passes/remarks/remarks.h"

enum { OPTION_MOST, OPTION_LARGEST };
enum { MOST_FACTOR = 4, MOST_OPERANDS = 4, MOST_ACCESSES = 16, LARGEST_STEP = 1 << 20 };

static const HdPassOption options[] = {
    [OPTION_MOST] = {"most", MOST_FACTOR, 1, MOST_FACTOR,
                     "the most iterations that are done as one"},
    [OPTION_LARGEST] = {"largest", 200, 0, INT32_MAX, "the most instructions in the loop"},
};

typedef struct Loop {
    HdPassRun *run;
    HdIntrinsicCache *intrinsics;
    LLVMBasicBlockRef body, before;
    LLVMValueRef counter, end;
    LLVMIntPredicate runs_while; /* the next counter compares so with the end */
    int64_t step;
    unsigned lanes, factor;
    HdMap advances; /* scalar -> the int64_t by which it grows in each iteration */
    HD_LIST(LLVMValueRef) accesses;
} Loop;

static bool is_inside(const Loop *loop, LLVMValueRef value)
{
    return LLVMIsAInstruction(value) && LLVMGetInstructionParent(value) == loop->body;
}

static bool read_step(LLVMValueRef value, int64_t *number)
{
    *number = LLVMIsAConstantInt(value) ? LLVMConstIntGetSExtValue(value) : 0;
    return *number > 0 && *number <= LARGEST_STEP;
}

static bool is_i64(LLVMValueRef value)
{
    return LLVMTypeOf(value) == LLVMInt64TypeInContext(LLVMGetTypeContext(LLVMTypeOf(value)));
}

static bool read_counter(Loop *loop)
{
    LLVMValueRef branch = LLVMGetBasicBlockTerminator(loop->body);
    if (!hd_ir_is_conditional(branch) || hd_ir_is_unrolling_settled(branch) ||
        !LLVMIsAICmpInst(LLVMGetCondition(branch)) ||
        !LLVMIsABranchInst(LLVMGetBasicBlockTerminator(loop->before)))
        return false;
    LLVMValueRef test = LLVMGetCondition(branch), next = LLVMGetOperand(test, 0);
    loop->end = LLVMGetOperand(test, 1);
    loop->runs_while = LLVMGetICmpPredicate(test);
    if (LLVMGetSuccessor(branch, 0) != loop->body)
        loop->runs_while = loop->runs_while == LLVMIntEQ ? LLVMIntNE : LLVMIntEQ;
    if ((loop->runs_while != LLVMIntNE && loop->runs_while != LLVMIntULT &&
         loop->runs_while != LLVMIntSLT) ||
        !is_i64(next) || !is_inside(loop, next) || is_inside(loop, loop->end) ||
        LLVMGetInstructionOpcode(next) != LLVMAdd)
        return false;
    loop->counter = LLVMGetOperand(next, 0);
    return is_inside(loop, loop->counter) && LLVMIsAPHINode(loop->counter) &&
           hd_ir_incoming(loop->counter, loop->body) == next &&
           read_step(LLVMGetOperand(next, 1), &loop->step);
}

static int64_t advance_of(const Loop *loop, LLVMValueRef scalar)
{
    const int64_t *advance = hd_map_get(&loop->advances, scalar);
    return advance ? *advance : 0;
}

/* Whether a scalar is a step in working out an address that is linear in the counter. */
static bool read_scalar(Loop *loop, LLVMValueRef scalar)
{
    LLVMOpcode opcode = LLVMGetInstructionOpcode(scalar);
    int64_t advance = loop->step, number;
    if (opcode != LLVMGetElementPtr && !is_i64(scalar))
        return false;
    if (opcode == LLVMGetElementPtr) {
        advance = advance_of(loop, LLVMGetOperand(scalar, 0));
        for (HdGepStep step = {.gep = scalar}; hd_ir_next_gep_step(loop->run->layout, &step);) {
            if (step.is_scalable || step.bytes > LARGEST_STEP)
                return false;
            advance += step.index ? step.bytes * advance_of(loop, step.index) : 0;
        }
    } else if (opcode == LLVMAdd) {
        advance = advance_of(loop, LLVMGetOperand(scalar, 0)) +
                  advance_of(loop, LLVMGetOperand(scalar, 1));
    } else if (opcode == LLVMShl && read_step(LLVMGetOperand(scalar, 1), &number) && number < 8) {
        advance = advance_of(loop, LLVMGetOperand(scalar, 0)) << number;
    } else if (scalar != loop->counter) {
        return false;
    }
    hd_map_put(loop->run->arena, &loop->advances, scalar,
               hd_arena_copy(loop->run->arena, &advance, sizeof advance));
    return advance >= 0 && advance <= LARGEST_STEP;
}

static LLVMValueRef address_of(LLVMValueRef access)
{
    return LLVMGetOperand(access, LLVMIsAStoreInst(access) != NULL);
}

/* What an instruction works on: the value of a store, or else the result. */
static LLVMTypeRef type_of(LLVMValueRef instruction)
{
    return LLVMTypeOf(LLVMIsAStoreInst(instruction) ? LLVMGetOperand(instruction, 0) : instruction);
}

static unsigned element_bits(const Loop *loop, LLVMTypeRef type)
{
    return (unsigned)LLVMSizeOfTypeInBits(loop->run->layout, hd_ir_scalar_type(type));
}

static unsigned count_uses_inside(const Loop *loop, LLVMValueRef value)
{
    unsigned count = 0;
    HD_EACH_USE (use, value)
        count += is_inside(loop, LLVMGetUser(use));
    return count;
}

/* A sum of integers may be taken in any order. */
static bool is_sum(const Loop *loop, LLVMValueRef phi)
{
    LLVMValueRef next = hd_ir_incoming(phi, loop->body);
    return is_inside(loop, next) && LLVMGetInstructionOpcode(next) == LLVMAdd &&
           (LLVMGetOperand(next, 0) == phi || LLVMGetOperand(next, 1) == phi) &&
           count_uses_inside(loop, phi) == 1 && count_uses_inside(loop, next) == 1;
}

static bool read_vector(Loop *loop, LLVMValueRef instruction)
{
    LLVMTypeRef type = type_of(instruction);
    loop->lanes = loop->lanes ? loop->lanes : hd_ir_lanes(type);
    if (hd_ir_lanes(type) != loop->lanes)
        return false;
    if (LLVMIsAPHINode(instruction))
        return is_sum(loop, instruction);
    if (LLVMIsALoadInst(instruction) || LLVMIsAStoreInst(instruction)) {
        hd_push(loop->run->arena, &loop->accesses, instruction);
        return !LLVMGetVolatile(instruction) && !LLVMIsAtomic(instruction) &&
               element_bits(loop, type) % 8 == 0 && loop->accesses.count <= MOST_ACCESSES &&
               8 * advance_of(loop, address_of(instruction)) ==
                   (int64_t)loop->lanes * element_bits(loop, type);
    }
    for (int i = 0; i < LLVMGetNumOperands(instruction); i++) {
        LLVMValueRef operand = LLVMGetOperand(instruction, (unsigned)i);
        if (!hd_ir_lanes(LLVMTypeOf(operand)) && is_inside(loop, operand))
            return false;
    }
    return LLVMGetNumOperands(instruction) <= MOST_OPERANDS &&
           hd_is_elementwise(loop->intrinsics, instruction);
}

static bool is_control(const Loop *loop, LLVMValueRef instruction)
{
    LLVMValueRef branch = LLVMGetBasicBlockTerminator(loop->body);
    return instruction == branch || instruction == LLVMGetCondition(branch);
}

/* Enough to fill a register with the elements that most of the work is on; 1 if it cannot be done.
 */
static unsigned choose_factor(Loop *loop)
{
    const HdTarget *target = loop->run->input->target;
    int64_t bytes = 0, shorts = 0, wider = 0, size = 0;
    HD_EACH_INSTRUCTION (instruction, loop->body) {
        LLVMTypeRef type = type_of(instruction);
        if (is_control(loop, instruction))
            continue;
        if (++size > loop->run->options[OPTION_LARGEST] ||
            !(hd_ir_lanes(type) ? read_vector : read_scalar)(loop, instruction))
            return 1;
        unsigned bits = hd_ir_lanes(type) ? element_bits(loop, type) : 0;
        if (bits >= 8 && LLVMGetInstructionOpcode(instruction) != LLVMFreeze)
            ++*(bits == 8 ? &bytes : bits == 16 ? &shorts : &wider);
    }
    if (bytes + shorts <= wider)
        return 1;
    unsigned room = hd_target_integer_bits(target) / (loop->lanes * (shorts + wider ? 16 : 8));
    room = HD_MIN(room, (unsigned)loop->run->options[OPTION_MOST]);
    return room >= 4 ? 4 : room >= 2 ? 2 : 1;
}

static LLVMValueRef root_of(LLVMValueRef access)
{
    return hd_ir_gep_base(address_of(access));
}

static bool may_conflict(LLVMValueRef a, LLVMValueRef b)
{
    if ((!LLVMIsAStoreInst(a) && !LLVMIsAStoreInst(b)) || address_of(a) == address_of(b))
        return false;
    return root_of(a) == root_of(b) || !hd_ir_is_distinct_object(root_of(a)) ||
           !hd_ir_is_distinct_object(root_of(b));
}

/* Addresses that advance alike stay the same distance apart, so one test serves. */
static bool can_test_conflicts(const Loop *loop)
{
    HD_EACH (i, loop->accesses)
        for (size_t j = 0; j < i; j++) {
            LLVMValueRef a = loop->accesses.items[i], b = loop->accesses.items[j];
            if (may_conflict(a, b) &&
                advance_of(loop, address_of(a)) != advance_of(loop, address_of(b)))
                return false;
        }
    return true;
}

/* Copies the addresses for another value of the counter. */
static void copy_scalars(const Loop *loop, HdMap *copies, LLVMValueRef counter)
{
    hd_map_put(loop->run->arena, copies, loop->counter, counter);
    HD_EACH_INSTRUCTION (scalar, loop->body) {
        if (scalar == loop->counter || !hd_map_get(&loop->advances, scalar))
            continue;
        LLVMValueRef copy = LLVMInstructionClone(scalar);
        LLVMInsertIntoBuilder(loop->run->builder, copy);
        for (unsigned i = 0; i < (unsigned)LLVMGetNumOperands(copy); i++)
            LLVMSetOperand(copy, i, hd_ir_copy_of(copies, LLVMGetOperand(copy, i)));
        hd_map_put(loop->run->arena, copies, scalar, copy);
    }
}

static LLVMValueRef build_entry_test(const Loop *loop, LLVMValueRef start)
{
    LLVMBuilderRef builder = loop->run->builder;
    LLVMTypeRef type = LLVMTypeOf(start);
    LLVMValueRef passes = LLVMBuildICmp(builder, loop->runs_while, start, loop->end, "");
    HdMap first = {0};
    copy_scalars(loop, &first, start);
    HD_EACH (i, loop->accesses)
        for (size_t j = 0; j < i; j++) {
            LLVMValueRef pair[] = {loop->accesses.items[i], loop->accesses.items[j]};
            if (!may_conflict(pair[0], pair[1]))
                continue;
            int64_t span = loop->factor * advance_of(loop, address_of(pair[0]));
            for (size_t k = 0; k < HD_COUNT(pair); k++)
                pair[k] = LLVMBuildPtrToInt(builder, hd_ir_copy_of(&first, address_of(pair[k])),
                                            type, "");
            LLVMValueRef gap = LLVMBuildSub(builder, pair[0], pair[1], "");
            LLVMValueRef is_far = LLVMBuildICmp(
                builder, LLVMIntUGE, LLVMBuildAdd(builder, gap, hd_ir_int(type, span - 1), ""),
                hd_ir_int(type, 2 * span - 1), "");
            passes = LLVMBuildAnd(
                builder, passes,
                LLVMBuildOr(builder, is_far, LLVMBuildIsNull(builder, gap, ""), ""), "");
        }
    return passes;
}

static LLVMValueRef lengthen(const Loop *loop, LLVMValueRef first, LLVMValueRef rest)
{
    LLVMValueRef pieces[MOST_FACTOR] = {first, rest, rest, rest};
    return hd_ir_concatenate(loop->run->builder, pieces, loop->factor, loop->factor * loop->lanes);
}

/* The builder stands before the wide loop. */
static void lengthen_invariants(const Loop *loop, HdMap *copies)
{
    HD_EACH_INSTRUCTION (instruction, loop->body)
        for (int i = 0; i < LLVMGetNumOperands(instruction) && !LLVMIsAPHINode(instruction); i++) {
            LLVMValueRef operand = LLVMGetOperand(instruction, (unsigned)i);
            if (hd_ir_lanes(LLVMTypeOf(operand)) && !is_inside(loop, operand) &&
                !hd_map_get(copies, operand))
                hd_map_put(loop->run->arena, copies, operand, lengthen(loop, operand, operand));
        }
}

static LLVMValueRef build_wide(const Loop *loop, const HdMap *copies, LLVMValueRef instruction)
{
    LLVMBuilderRef builder = loop->run->builder;
    unsigned lanes = loop->factor * loop->lanes;
    LLVMValueRef operands[MOST_OPERANDS] = {0}, wide;
    for (int i = 0; i < LLVMGetNumOperands(instruction); i++)
        operands[i] = hd_ir_copy_of(copies, LLVMGetOperand(instruction, (unsigned)i));
    if (LLVMGetInstructionOpcode(instruction) == LLVMAdd) /* a part of a sum may overflow */
        return LLVMBuildAdd(builder, operands[0], operands[1], "");
    if (LLVMIsAStoreInst(instruction)) {
        wide = LLVMBuildStore(builder, operands[0], operands[1]);
    } else if (LLVMIsALoadInst(instruction)) {
        wide = LLVMBuildLoad2(builder, hd_ir_with_lanes(LLVMTypeOf(instruction), lanes),
                              operands[0], "");
    } else {
        HdElementwise operation =
            hd_elementwise_read(loop->run->arena, loop->intrinsics, instruction);
        return hd_elementwise_build(builder, &operation, operands, lanes);
    }
    LLVMSetAlignment(wide, LLVMGetAlignment(instruction));
    return wide;
}

static LLVMValueRef add_up_parts(const Loop *loop, LLVMValueRef sums)
{
    LLVMBuilderRef builder = loop->run->builder;
    LLVMValueRef total = hd_ir_take_lanes(builder, sums, NULL, 0, loop->lanes);
    for (unsigned part = 1; part < loop->factor; part++)
        total = LLVMBuildAdd(builder, total,
                             hd_ir_take_lanes(builder, sums, NULL, part * loop->lanes, loop->lanes),
                             "");
    return total;
}

static void build_loop(const Loop *loop)
{
    HdPassRun *run = loop->run;
    LLVMBuilderRef builder = run->builder;
    enum { ENTRY, HEADER, BODY, EXIT, BLOCKS };
    LLVMBasicBlockRef blocks[BLOCKS];
    for (size_t i = 0; i < BLOCKS; i++)
        blocks[i] = LLVMInsertBasicBlockInContext(run->context, loop->body, "filled");
    LLVMValueRef back_edge = LLVMGetBasicBlockTerminator(loop->body);
    LLVMValueRef stride = hd_ir_int(LLVMTypeOf(loop->counter), loop->factor * loop->step);
    hd_pass_position(run, back_edge);

    HdMap copies = {0};
    HD_EACH_PHI (phi, loop->body) {
        LLVMValueRef start = hd_ir_incoming(phi, loop->before);
        hd_ir_add_incoming(phi, start, blocks[ENTRY]);
        LLVMPositionBuilderAtEnd(builder, blocks[ENTRY]);
        if (phi != loop->counter)
            start = lengthen(loop, start, LLVMConstNull(LLVMTypeOf(start)));
        LLVMPositionBuilderAtEnd(builder, blocks[HEADER]);
        LLVMValueRef copy = LLVMBuildPhi(builder, LLVMTypeOf(start), "");
        hd_ir_add_incoming(copy, start, blocks[ENTRY]);
        hd_map_put(run->arena, &copies, phi, copy);
        LLVMPositionBuilderAtEnd(builder, blocks[EXIT]);
        hd_ir_add_incoming(phi, phi == loop->counter ? copy : add_up_parts(loop, copy),
                           blocks[EXIT]);
    }
    LLVMBuildBr(builder, loop->body);

    LLVMPositionBuilderAtEnd(builder, blocks[ENTRY]);
    lengthen_invariants(loop, &copies);
    LLVMBuildCondBr(builder, build_entry_test(loop, hd_ir_incoming(loop->counter, loop->before)),
                    blocks[HEADER], loop->body);

    LLVMPositionBuilderAtEnd(builder, blocks[HEADER]);
    LLVMValueRef counter = hd_ir_copy_of(&copies, loop->counter);
    LLVMValueRef left = LLVMBuildSub(builder, loop->end, counter, "");
    LLVMBuildCondBr(builder, LLVMBuildICmp(builder, LLVMIntUGT, left, stride, ""), blocks[BODY],
                    blocks[EXIT]);

    LLVMPositionBuilderAtEnd(builder, blocks[BODY]);
    copy_scalars(loop, &copies, counter);
    HD_EACH_INSTRUCTION (instruction, loop->body) {
        if (!hd_ir_lanes(type_of(instruction)) || LLVMIsAPHINode(instruction))
            continue;
        LLVMSetCurrentDebugLocation2(builder, LLVMInstructionGetDebugLoc(instruction));
        hd_map_put(run->arena, &copies, instruction, build_wide(loop, &copies, instruction));
    }
    LLVMSetCurrentDebugLocation2(builder, LLVMInstructionGetDebugLoc(back_edge));
    HD_EACH_PHI (phi, loop->body)
        hd_ir_add_incoming(hd_ir_copy_of(&copies, phi),
                           phi == loop->counter
                               ? LLVMBuildAdd(builder, counter, stride, "")
                               : hd_ir_copy_of(&copies, hd_ir_incoming(phi, loop->body)),
                           blocks[BODY]);
    hd_ir_request_unrolling(LLVMBuildBr(builder, blocks[HEADER]), 1);
    hd_ir_request_unrolling(back_edge, 1);
    hd_ir_redirect(loop->before, loop->body, blocks[ENTRY]);
}

static bool fill_registers(HdPassRun *run, LLVMValueRef function)
{
    const HdCfg *cfg = hd_cfg_build(run->arena, function);
    HdIntrinsicCache intrinsics = {.arena = run->arena};
    bool changed = false;
    HD_EACH (i, cfg->loops) {
        const HdBlock *header = cfg->loops.items[i]->header;
        HdBlock **sources = header->predecessors.items;
        if (header->predecessors.count != 2 || (sources[0] != header && sources[1] != header))
            continue;
        Loop loop = {run, &intrinsics, header->ref, .before = sources[sources[0] == header]->ref};
        if (!read_counter(&loop))
            continue;
        loop.factor = choose_factor(&loop);
        if (loop.factor == 1 || !can_test_conflicts(&loop))
            continue;
        hd_remark(run, LLVMGetBasicBlockTerminator(header->ref), HD_LOOP_FILLED,
                  "its elements are narrow, so %d trips are done as one", (int)loop.factor);
        build_loop(&loop);
        changed = true;
    }
    if (changed) {
        hd_ir_remove_unreachable(run->arena, run->builder, function);
        hd_ir_erase_dead(run->arena, function);
    }
    return changed;
}

const HdPass hd_pass_fill_registers = {
    .name = "fill-registers",
    .summary = "does several iterations of a loop over bytes or shorts as one",
    .options = options,
    .option_count = HD_COUNT(options),
    .run_function = fill_registers,
};
