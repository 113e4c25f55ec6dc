/* A sum of products over a foreach waits for each multiply-add before it starts the next. Where the
 * loop has little else to do, this keeps the multiply apart, so that only the quicker addition is
 * waited for. The order of the operations does not change.
 *
 * Run it before any pass copies the loop, so that all the copies round alike. */
#include "ir/access.h"
#include "ir/edit.h"
#include "passes/loops/lower_foreach.h"

enum { OPTION_SLOTS };
enum { LONGEST_CHAIN = 16 };

static const HdPassOption options[] = {
    [OPTION_SLOTS] = {"slots", 8, 0, 64, "operations that fit in the latency of a multiply-add"},
};

static bool is_fusable_product(LLVMValueRef value)
{
    return LLVMIsAInstruction(value) && LLVMGetInstructionOpcode(value) == LLVMFMul &&
           (LLVMGetFastMathFlags(value) & LLVMFastMathAllowContract);
}

/* The additions of a product that lead from a phi to its next value, if nothing else but blends
 * does. */
static HdValues find_links(HdArena *arena, LLVMValueRef phi, LLVMValueRef value)
{
    HdValues links = {0};
    for (int i = 0; i < LONGEST_CHAIN && value != phi && LLVMIsAInstruction(value); i++) {
        LLVMOpcode opcode = LLVMGetInstructionOpcode(value);
        if (opcode == LLVMSelect) {
            value = LLVMGetOperand(value, 1);
        } else if (opcode == LLVMFAdd || opcode == LLVMFSub) {
            unsigned sum = is_fusable_product(LLVMGetOperand(value, 0));
            if (is_fusable_product(LLVMGetOperand(value, !sum)))
                hd_push(arena, &links, value);
            value = LLVMGetOperand(value, sum);
        } else {
            break;
        }
    }
    return value == phi ? links : (HdValues){0};
}

/* Floating-point operations on whole registers. A call that is not a vector access counts too. */
static uint64_t count_slots(const HdPassRun *run, const HdForeachLoop *loop)
{
    uint64_t slots = 0, bits = hd_target_vector_bits(run->input->target);
    HD_EACH (i, loop->blocks) {
        HD_EACH_INSTRUCTION (instruction, loop->blocks.items[i]) {
            LLVMTypeRef type = LLVMTypeOf(instruction);
            LLVMTypeKind kind = LLVMGetTypeKind(hd_ir_scalar_type(type));
            HdAccess access;
            if (hd_access_read(instruction, &access))
                slots += access.form == HD_ACCESS_CONTIGUOUS ? 0 : access.lanes;
            else if (hd_ir_lanes(type) &&
                     (kind == LLVMFloatTypeKind || kind == LLVMDoubleTypeKind) &&
                     (LLVMIsABinaryOperator(instruction) || LLVMIsACallInst(instruction) ||
                      LLVMIsACastInst(instruction)))
                slots += (LLVMSizeOfTypeInBits(run->layout, type) + bits - 1) / bits;
        }
    }
    return slots;
}

/* LLVM-C can only add flags, so this builds the addition again. */
static void forbid_fusing(HdPassRun *run, LLVMValueRef sum)
{
    hd_pass_position(run, sum);
    hd_ir_replace(sum, LLVMBuildBinOp(run->builder, LLVMGetInstructionOpcode(sum),
                                      LLVMGetOperand(sum, 0), LLVMGetOperand(sum, 1), ""));
}

static bool unfuse_loop(HdPassRun *run, const HdForeachLoop *loop)
{
    bool changed = false;
    uint64_t slots = count_slots(run, loop);
    HD_EACH_PHI (phi, loop->header) {
        HdValues links = find_links(run->arena, phi, hd_ir_incoming(phi, loop->latch));
        if (!hd_ir_lanes(LLVMTypeOf(phi)) ||
            slots > links.count * (uint64_t)run->options[OPTION_SLOTS])
            continue;
        HD_EACH (i, links) {
            forbid_fusing(run, links.items[i]);
            changed = true;
        }
    }
    return changed;
}

static bool unfuse_sums(HdPassRun *run, LLVMValueRef function)
{
    if (!hd_target_has(run->input->target, "fma"))
        return false;
    HdForeachLoops loops = hd_foreach_loops(run->arena, function);
    bool changed = false;
    HD_EACH (i, loops)
        changed |= unfuse_loop(run, &loops.items[i]);
    return changed;
}

const HdPass hd_pass_unfuse_sums = {
    .name = "unfuse-sums",
    .summary = "keeps the multiply out of a sum that a foreach waits on",
    .options = options,
    .option_count = HD_COUNT(options),
    .run_function = unfuse_sums,
};
