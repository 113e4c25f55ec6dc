/* Answers __nvvm_reflect("KEY") from the reflect map, and removes the code that the answers make
 * dead: it may hold things that the target cannot compile, so this cannot wait for an optimiser.
 * No query or declaration is left, because LLVM's own pass would answer it differently. */
#include <inttypes.h>
#include <string.h>

#include "ir/cfg.h"
#include "ir/edit.h"
#include "passes/pass.h"

/* NULL unless the value is the address of a constant, NUL-terminated string. */
static const char *constant_string(LLVMValueRef address)
{
    if (!LLVMIsAGlobalVariable(address) || !LLVMIsGlobalConstant(address))
        return NULL;
    LLVMValueRef bytes = LLVMGetInitializer(address);
    if (LLVMIsAConstantAggregateZero(bytes))
        return "";
    if (!LLVMIsAConstantDataArray(bytes) || !LLVMIsConstantString(bytes))
        return NULL;
    size_t size;
    const char *text = LLVMGetAsString(bytes, &size);
    return memchr(text, 0, size) ? text : NULL;
}

/* NULL after reporting an error. */
static LLVMValueRef answer(HdPassRun *run, LLVMValueRef call)
{
    LLVMTypeRef type = LLVMTypeOf(call);
    if (LLVMGetTypeKind(type) != LLVMIntegerTypeKind) {
        hd_pass_report(run, HD_SEVERITY_ERROR, call, "__nvvm_reflect must return an integer");
        return NULL;
    }
    const char *key =
        LLVMGetNumArgOperands(call) == 1 ? constant_string(LLVMGetOperand(call, 0)) : NULL;
    if (!key) {
        hd_pass_report(run, HD_SEVERITY_ERROR, call, "a reflect key must be a constant string");
        return NULL;
    }
    int64_t value = 0;
    if (run->input->reflect && !run->input->reflect(run->input->user, key, &value))
        return NULL;
    LLVMValueRef result = hd_ir_int(type, value);
    if (LLVMConstIntGetSExtValue(result) != value) {
        hd_pass_report(run, HD_SEVERITY_ERROR, call,
                       "the value %" PRId64 " of reflect key '%s' does not fit in %u bits", value,
                       key, LLVMGetIntTypeWidth(type));
        return NULL;
    }
    return result;
}

/* A sweep over a function's blocks, in an order that puts definitions before their uses. */
typedef struct Sweep {
    HdPassRun *run;
    const HdCfg *cfg;
    bool *is_live;             /* by block index; settled for the blocks swept so far */
    LLVMBasicBlockRef *chosen; /* likewise: the one successor that a folded branch kept */
} Sweep;

static bool may_flow(const Sweep *sweep, const HdBlock *from, const HdBlock *to)
{
    if (!from)
        return false;
    if (from->index >= to->index)
        return true;
    LLVMBasicBlockRef chosen = sweep->chosen[from->index];
    return sweep->is_live[from->index] && (!chosen || chosen == to->ref);
}

static bool is_reached(const Sweep *sweep, const HdBlock *block)
{
    HD_EACH (i, block->predecessors) {
        const HdBlock *from = block->predecessors.items[i];
        if (!hd_block_dominates(block, from) && may_flow(sweep, from, block))
            return true;
    }
    return block->index == 0;
}

static LLVMValueRef fold_phi(const Sweep *sweep, const HdBlock *block, LLVMValueRef phi)
{
    LLVMValueRef only = NULL;
    for (unsigned i = 0; i < LLVMCountIncoming(phi); i++) {
        if (!may_flow(sweep, hd_cfg_block(sweep->cfg, LLVMGetIncomingBlock(phi, i)), block))
            continue;
        LLVMValueRef value = LLVMGetIncomingValue(phi, i);
        if (!LLVMIsConstant(value) || (only && only != value))
            return NULL;
        only = value;
    }
    return only;
}

/* The builder folds constants, so building an instruction again evaluates it. */
static LLVMValueRef fold(LLVMBuilderRef builder, LLVMValueRef instruction)
{
    LLVMValueRef operands[3] = {0};
    int count = LLVMGetNumOperands(instruction);
    if (count > (int)HD_COUNT(operands))
        return NULL;
    for (int i = 0; i < count; i++)
        operands[i] = LLVMGetOperand(instruction, i);
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    if (opcode == LLVMSelect && LLVMIsAConstantInt(operands[0]))
        return operands[LLVMIsNull(operands[0]) ? 2 : 1];
    for (int i = 0; i < count; i++)
        if (!LLVMIsAConstantInt(operands[i]) && !LLVMIsAConstantFP(operands[i]))
            return NULL;
    hd_ir_position_before(builder, instruction);
    if (opcode == LLVMICmp)
        return LLVMBuildICmp(builder, LLVMGetICmpPredicate(instruction), operands[0], operands[1],
                             "");
    if (opcode == LLVMFCmp)
        return LLVMBuildFCmp(builder, LLVMGetFCmpPredicate(instruction), operands[0], operands[1],
                             "");
    if (opcode == LLVMFreeze)
        return operands[0];
    if (LLVMIsACastInst(instruction))
        return LLVMBuildCast(builder, opcode, operands[0], LLVMTypeOf(instruction), "");
    if (LLVMIsABinaryOperator(instruction))
        return LLVMBuildBinOp(builder, opcode, operands[0], operands[1], "");
    return NULL;
}

/* Where a branch or switch on a constant goes; NULL for any other terminator. */
static LLVMBasicBlockRef destination(LLVMValueRef branch)
{
    if (LLVMIsABranchInst(branch) && LLVMIsConditional(branch) &&
        LLVMIsAConstantInt(LLVMGetCondition(branch)))
        return LLVMGetSuccessor(branch, LLVMIsNull(LLVMGetCondition(branch)) ? 1 : 0);
    if (!LLVMIsASwitchInst(branch) || !LLVMIsAConstantInt(LLVMGetOperand(branch, 0)))
        return NULL;
    for (unsigned i = 1; i < LLVMGetNumSuccessors(branch); i++)
        if (LLVMGetSwitchCaseValue(branch, i) == LLVMGetOperand(branch, 0))
            return LLVMGetSuccessor(branch, i);
    return LLVMGetSwitchDefaultDest(branch);
}

static void sweep_block(Sweep *sweep, const HdBlock *block)
{
    LLVMBuilderRef builder = sweep->run->builder;
    LLVMValueRef branch = LLVMGetBasicBlockTerminator(block->ref);
    for (LLVMValueRef next = LLVMGetFirstInstruction(block->ref); next != branch;) {
        LLVMValueRef instruction = next;
        next = LLVMGetNextInstruction(instruction);
        LLVMValueRef value = LLVMIsAPHINode(instruction) ? fold_phi(sweep, block, instruction)
                                                         : fold(builder, instruction);
        if (value)
            hd_ir_replace(instruction, value);
    }
    LLVMBasicBlockRef chosen = sweep->chosen[block->index] = destination(branch);
    if (chosen) {
        hd_ir_reopen(builder, block->ref);
        LLVMBuildBr(builder, chosen);
    }
}

static void remove_dead_sides(HdPassRun *run, LLVMValueRef function)
{
    Sweep sweep = {.run = run, .cfg = hd_cfg_build(run->arena, function)};
    sweep.is_live = hd_new_array(run->arena, bool, sweep.cfg->blocks.count);
    sweep.chosen = hd_new_array(run->arena, LLVMBasicBlockRef, sweep.cfg->blocks.count);
    HD_EACH (i, sweep.cfg->blocks) {
        sweep.is_live[i] = is_reached(&sweep, sweep.cfg->blocks.items[i]);
        if (sweep.is_live[i])
            sweep_block(&sweep, sweep.cfg->blocks.items[i]);
    }
    hd_ir_remove_unreachable(run->arena, run->builder, function);
}

/* Returns false after reporting an error. */
static bool answer_all(HdPassRun *run, LLVMValueRef reflect, LLVMValueRef function)
{
    HD_LIST(LLVMValueRef) queries = {0};
    HD_EACH_BLOCK (block, function)
        HD_EACH_INSTRUCTION (instruction, block)
            if (LLVMIsACallInst(instruction) && LLVMGetCalledValue(instruction) == reflect)
                hd_push(run->arena, &queries, instruction);
    HD_EACH (i, queries) {
        LLVMValueRef value = answer(run, queries.items[i]);
        if (!value)
            return false;
        hd_ir_replace(queries.items[i], value);
    }
    if (queries.count)
        remove_dead_sides(run, function);
    return true;
}

static bool run_reflect(HdPassRun *run)
{
    LLVMValueRef reflect = LLVMGetNamedFunction(run->input->module, "__nvvm_reflect");
    if (!reflect)
        return false;
    if (!LLVMIsDeclaration(reflect)) {
        hd_pass_report(run, HD_SEVERITY_ERROR,
                       LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(reflect)),
                       "__nvvm_reflect must not have a body");
        return false;
    }
    HD_EACH_FUNCTION (function, run->input->module)
        if (!answer_all(run, reflect, function))
            return true;
    if (!LLVMGetFirstUse(reflect)) {
        LLVMDeleteFunction(reflect);
        return true;
    }
    LLVMValueRef user = LLVMIsAInstruction(LLVMGetUser(LLVMGetFirstUse(reflect)));
    hd_pass_report(run, HD_SEVERITY_ERROR, user, "__nvvm_reflect can only be called directly");
    return true;
}

const HdPass hd_pass_reflect = {
    .name = "reflect",
    .summary = "answers __nvvm_reflect queries and removes the dead side",
    .run = run_reflect,
};
