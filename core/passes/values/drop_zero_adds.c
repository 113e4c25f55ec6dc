/* Drops the `0 + x` with which an unrolled sum starts. It only turns -0 into +0, so it can go
 * wherever nothing tells those apart: the sum is compared, squared or made an integer in the end.
 *
 * Run it after unrolling and SROA. */
#include "ir/edit.h"
#include "passes/pass.h"

typedef enum Use {
    USE_BLIND,  /* gives the same for either zero */
    USE_PASSES, /* or differs only in the sign of a zero result */
    USE_OBSERVES,
} Use;

typedef struct Observed {
    HD_LIST(LLVMValueRef) list;
    HdMap is_listed;
} Observed;

static Use use_by(LLVMValueRef user, LLVMValueRef value)
{
    switch (LLVMGetInstructionOpcode(user)) {
    case LLVMFCmp:
    case LLVMFPToSI:
    case LLVMFPToUI:
        return USE_BLIND;
    case LLVMFMul:
        return LLVMGetOperand(user, 0) == LLVMGetOperand(user, 1) ? USE_BLIND : USE_PASSES;
    case LLVMFDiv:
        return LLVMGetOperand(user, 1) == value ? USE_OBSERVES : USE_PASSES;
    case LLVMFAdd:
    case LLVMFSub:
    case LLVMFNeg:
    case LLVMSelect:
    case LLVMPHI:
        return USE_PASSES;
    default:
        return hd_ir_calls_intrinsic(user, "llvm.fabs") ? USE_BLIND : USE_OBSERVES;
    }
}

static void observe(HdArena *arena, Observed *observed, LLVMValueRef value)
{
    if (!LLVMIsAInstruction(value) || hd_map_get(&observed->is_listed, value))
        return;
    hd_map_put(arena, &observed->is_listed, value, value);
    hd_push(arena, &observed->list, value);
}

static bool is_real_vector(LLVMValueRef value)
{
    LLVMTypeRef type = LLVMTypeOf(value);
    LLVMTypeKind kind = LLVMGetTypeKind(hd_ir_scalar_type(type));
    return hd_ir_lanes(type) && (kind == LLVMFloatTypeKind || kind == LLVMDoubleTypeKind);
}

/* The vectors in which the sign of a zero may matter. */
static Observed find_observed(HdArena *arena, LLVMValueRef function)
{
    Observed observed = {0};
    HD_EACH_BLOCK (block, function) {
        HD_EACH_INSTRUCTION (value, block) {
            if (!is_real_vector(value))
                continue;
            HD_EACH_USE (use, value)
                if (use_by(LLVMGetUser(use), value) == USE_OBSERVES)
                    observe(arena, &observed, value);
        }
    }
    HD_EACH (i, observed.list) {
        LLVMValueRef user = observed.list.items[i];
        for (int k = 0; k < LLVMGetNumOperands(user); k++) {
            LLVMValueRef operand = LLVMGetOperand(user, k);
            if (is_real_vector(operand) && use_by(user, operand) == USE_PASSES)
                observe(arena, &observed, operand);
        }
    }
    return observed;
}

static bool drop_zero_adds(HdPassRun *run, LLVMValueRef function)
{
    HD_LIST(LLVMValueRef) adds = {0};
    HD_EACH_BLOCK (block, function)
        HD_EACH_INSTRUCTION (add, block)
            if (LLVMGetInstructionOpcode(add) == LLVMFAdd && LLVMIsNull(LLVMGetOperand(add, 1)) &&
                is_real_vector(add))
                hd_push(run->arena, &adds, add);
    if (!adds.count)
        return false;
    Observed observed = find_observed(run->arena, function);
    bool changed = false;
    HD_EACH (i, adds) {
        LLVMValueRef add = adds.items[i], term = LLVMGetOperand(add, 0);
        if (hd_map_get(&observed.is_listed, add) || term == add)
            continue;
        hd_ir_replace(add, term);
        changed = true;
    }
    return changed;
}

const HdPass hd_pass_drop_zero_adds = {
    .name = "drop-zero-adds",
    .summary = "drops additions of zero where the sign of a zero cannot be seen",
    .run_function = drop_zero_adds,
};
