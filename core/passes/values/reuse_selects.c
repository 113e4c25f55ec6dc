/* Turns f(select(c, a, b)) into select(c, f(a), f(b)) where the block has worked out both already.
 * An unrolled search then carries its best cost along, and does not compute it again at each step.
 *
 * Run it after SROA and common subexpressions, and follow it with instcombine. */
#include "passes/pass.h"

/* Equal bytes mean the same result. */
typedef struct Expression {
    LLVMBasicBlockRef block;
    LLVMValueRef callee, operands[2];
    unsigned opcode, flags;
} Expression;

typedef struct Known {
    HdArena *arena;
    HdNames expressions;
    HdMap values;
} Known;

static bool read_expression(LLVMValueRef instruction, Expression *expression)
{
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    *expression = (Expression){LLVMGetInstructionParent(instruction), .opcode = opcode};
    bool is_fabs = hd_ir_calls_intrinsic(instruction, "llvm.fabs");
    if (opcode == LLVMAdd || opcode == LLVMSub || opcode == LLVMMul)
        expression->flags = LLVMGetNSW(instruction) + 2 * LLVMGetNUW(instruction);
    else if (opcode == LLVMFAdd || opcode == LLVMFSub || opcode == LLVMFMul || is_fabs)
        expression->flags = LLVMGetFastMathFlags(instruction);
    else if (!hd_ir_calls_intrinsic(instruction, "llvm.abs"))
        return false;
    expression->callee = opcode == LLVMCall ? LLVMGetCalledValue(instruction) : NULL;
    expression->operands[0] = LLVMGetOperand(instruction, 0);
    expression->operands[1] = is_fabs ? NULL : LLVMGetOperand(instruction, 1);
    return true;
}

static const char *key_of(Known *known, const Expression *expression)
{
    return hd_intern(known->arena, &known->expressions, expression, sizeof *expression);
}

static LLVMValueRef value_with(Known *known, Expression expression, int operand, LLVMValueRef value)
{
    expression.operands[operand] = value;
    return hd_map_get(&known->values, key_of(known, &expression));
}

/* NULL unless both sides are known. */
static LLVMValueRef reuse(HdPassRun *run, Known *known, LLVMValueRef instruction,
                          Expression expression)
{
    for (int i = 0; i < 2; i++) {
        LLVMValueRef select = LLVMIsASelectInst(expression.operands[i]);
        if (!select)
            continue;
        LLVMValueRef yes = value_with(known, expression, i, LLVMGetOperand(select, 1));
        LLVMValueRef no = value_with(known, expression, i, LLVMGetOperand(select, 2));
        if (yes && no) {
            hd_pass_position(run, instruction);
            return LLVMBuildSelect(run->builder, LLVMGetOperand(select, 0), yes, no, "");
        }
    }
    return NULL;
}

static bool reuse_selects(HdPassRun *run, LLVMValueRef function)
{
    Known known = {.arena = run->arena};
    HD_LIST(LLVMValueRef) replaced = {0};
    HD_EACH_BLOCK (block, function) {
        HD_EACH_INSTRUCTION (instruction, block) {
            Expression expression;
            if (!read_expression(instruction, &expression))
                continue;
            LLVMValueRef select = reuse(run, &known, instruction, expression);
            hd_map_put(run->arena, &known.values, key_of(&known, &expression),
                       select ? select : instruction);
            if (select) {
                LLVMReplaceAllUsesWith(instruction, select);
                hd_push(run->arena, &replaced, instruction);
            }
        }
    }
    HD_EACH (i, replaced)
        LLVMInstructionEraseFromParent(replaced.items[i]);
    return replaced.count > 0;
}

const HdPass hd_pass_reuse_selects = {
    .name = "reuse-selects",
    .summary = "selects between results that are known, in place of computing on a select",
    .run_function = reuse_selects,
};
