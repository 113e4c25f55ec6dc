#include "ir/fold.h"

#include "ir/cfg.h"
#include "ir/edit.h"

/* Each round lets a variable forget the stores that the last one found dead. */
enum { MOST_ROUNDS = 8 };

typedef struct Folder {
    HdArena *arena;
    LLVMBuilderRef builder;
    LLVMValueRef function;
    HdValues pending;   /* users of replaced values */
    HdValues replaced;  /* they have no uses, and are erased when no list can name them */
    HdValues variables; /* that a constant was stored to */
    HdMap is_variable;
    HD_LIST(LLVMBasicBlockRef) forks; /* whose branch may fold, or that lost an edge */
    bool has_phis;                    /* that may fold */

    /* While the blocks are swept, in an order that puts definitions before their uses: */
    const HdCfg *cfg;
    bool *is_live;             /* by block index; settled for the blocks swept so far */
    LLVMBasicBlockRef *chosen; /* likewise: the one successor that a folded branch kept */
} Folder;

static bool is_number(LLVMValueRef value)
{
    return LLVMIsAConstantInt(value) || LLVMIsAConstantFP(value);
}

/* The result of an instruction that one constant operand decides, or NULL. */
static LLVMValueRef absorb(LLVMOpcode opcode, const LLVMValueRef *operands)
{
    if (opcode == LLVMSelect) {
        if (LLVMIsAConstantInt(operands[0]) && !hd_ir_lanes(LLVMTypeOf(operands[0])))
            return operands[LLVMIsNull(operands[0]) ? 2 : 1];
        return operands[1] == operands[2] ? operands[1] : NULL;
    }
    if (opcode == LLVMAnd || opcode == LLVMMul || opcode == LLVMOr)
        for (size_t i = 0; i < 2; i++)
            if (opcode == LLVMOr ? hd_ir_is_all_ones(operands[i]) : LLVMIsNull(operands[i]))
                return operands[i];
    return NULL;
}

/* The builder folds constants, so building an instruction again evaluates it. */
static LLVMValueRef evaluate(LLVMBuilderRef builder, LLVMValueRef instruction)
{
    LLVMValueRef operands[3] = {0};
    int count = LLVMGetNumOperands(instruction);
    if (count > (int)HD_COUNT(operands))
        return NULL;
    for (int i = 0; i < count; i++)
        operands[i] = LLVMGetOperand(instruction, i);
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    LLVMValueRef decided = absorb(opcode, operands);
    if (decided || !is_number(operands[0]))
        return decided;
    if (opcode == LLVMFreeze || hd_ir_calls_intrinsic(instruction, "llvm.expect"))
        return operands[0];

    LLVMPositionBuilderBefore(builder, instruction);
    if (LLVMIsACastInst(instruction))
        return LLVMBuildCast(builder, opcode, operands[0], LLVMTypeOf(instruction), "");
    if (opcode == LLVMFNeg)
        return LLVMBuildFNeg(builder, operands[0], "");
    if (!is_number(operands[1]))
        return NULL;
    if (opcode == LLVMICmp)
        return LLVMBuildICmp(builder, LLVMGetICmpPredicate(instruction), operands[0], operands[1],
                             "");
    if (opcode == LLVMFCmp)
        return LLVMBuildFCmp(builder, LLVMGetFCmpPredicate(instruction), operands[0], operands[1],
                             "");
    if (LLVMIsABinaryOperator(instruction))
        return LLVMBuildBinOp(builder, opcode, operands[0], operands[1], "");
    return NULL;
}

static void replace(Folder *folder, LLVMValueRef instruction, LLVMValueRef value)
{
    if (LLVMIsConstant(value))
        HD_EACH_USE (use, instruction)
            hd_push(folder->arena, &folder->pending, LLVMGetUser(use));
    LLVMReplaceAllUsesWith(instruction, value);
    hd_push(folder->arena, &folder->replaced, instruction);
}

static void note_variable(Folder *folder, LLVMValueRef address)
{
    if (!LLVMIsAAllocaInst(address) || hd_map_get(&folder->is_variable, address))
        return;
    hd_map_put(folder->arena, &folder->is_variable, address, address);
    hd_push(folder->arena, &folder->variables, address);
}

static void fold_pending(Folder *folder)
{
    while (folder->pending.count) {
        LLVMValueRef user = folder->pending.items[--folder->pending.count];
        LLVMOpcode opcode = LLVMGetInstructionOpcode(user);
        if (opcode == LLVMBr || opcode == LLVMSwitch) {
            hd_push(folder->arena, &folder->forks, LLVMGetInstructionParent(user));
        } else if (opcode == LLVMPHI) {
            folder->has_phis = true;
        } else if (opcode == LLVMStore) {
            note_variable(folder, LLVMGetOperand(user, 1));
        } else if (LLVMGetFirstUse(user)) {
            LLVMValueRef value = evaluate(folder->builder, user);
            if (value && value != user) /* unreachable code can be its own operand */
                replace(folder, user, value);
        }
    }
}

static bool is_lifetime_marker(LLVMValueRef instruction)
{
    return hd_ir_calls_intrinsic(instruction, "llvm.lifetime.start") ||
           hd_ir_calls_intrinsic(instruction, "llvm.lifetime.end");
}

bool hd_ir_is_simple_variable(LLVMValueRef value, LLVMTypeRef type)
{
    if (!LLVMIsAAllocaInst(value))
        return false;
    HD_EACH_USE (use, value) {
        LLVMValueRef user = LLVMGetUser(use);
        LLVMValueRef moved =
            LLVMIsAStoreInst(user) ? LLVMGetOperand(user, 0) : LLVMIsALoadInst(user);
        if (moved ? moved == value || LLVMTypeOf(moved) != type || LLVMGetVolatile(user)
                  : !is_lifetime_marker(user))
            return false;
    }
    return true;
}

/* The one number that every store gives a variable, or NULL. A load that no store precedes may
 * have any value, and so that one. */
static LLVMValueRef only_value(LLVMValueRef variable)
{
    LLVMValueRef only = NULL;
    HD_EACH_USE (use, variable) {
        LLVMValueRef store = LLVMIsAStoreInst(LLVMGetUser(use));
        LLVMValueRef value = store ? LLVMGetOperand(store, 0) : NULL;
        if (!value || LLVMIsUndef(value))
            continue;
        if (!is_number(value) || (only && only != value))
            return NULL;
        only = value;
    }
    return only && hd_ir_is_simple_variable(variable, LLVMTypeOf(only)) ? only : NULL;
}

static void fold_variables(Folder *folder)
{
    HD_EACH (i, folder->variables) {
        LLVMValueRef variable = folder->variables.items[i];
        LLVMValueRef value = only_value(variable);
        if (!value)
            continue;
        HD_EACH_USE (use, variable) {
            LLVMValueRef load = LLVMIsALoadInst(LLVMGetUser(use));
            if (load && LLVMGetFirstUse(load))
                replace(folder, load, value);
        }
        fold_pending(folder);
    }
}

static bool may_flow(const Folder *folder, const HdBlock *from, const HdBlock *to)
{
    if (!from)
        return false;
    if (from->index >= to->index)
        return true;
    LLVMBasicBlockRef chosen = folder->chosen[from->index];
    return folder->is_live[from->index] && (!chosen || chosen == to->ref);
}

static bool is_reached(const Folder *folder, const HdBlock *block)
{
    HD_EACH (i, block->predecessors) {
        const HdBlock *from = block->predecessors.items[i];
        if (!hd_block_dominates(block, from) && may_flow(folder, from, block))
            return true;
    }
    return block->index == 0;
}

static LLVMValueRef evaluate_phi(const Folder *folder, const HdBlock *block, LLVMValueRef phi)
{
    LLVMValueRef only = NULL;
    for (unsigned i = 0; i < LLVMCountIncoming(phi); i++) {
        LLVMValueRef value = LLVMGetIncomingValue(phi, i);
        if (value == phi ||
            !may_flow(folder, hd_cfg_block(folder->cfg, LLVMGetIncomingBlock(phi, i)), block))
            continue;
        if (!LLVMIsConstant(value) || (only && only != value))
            return NULL;
        only = value;
    }
    return only;
}

/* Where a branch or switch on a constant goes; NULL for any other terminator. */
static LLVMBasicBlockRef destination(LLVMValueRef branch)
{
    if (hd_ir_is_conditional(branch) && LLVMIsAConstantInt(LLVMGetCondition(branch)))
        return LLVMGetSuccessor(branch, LLVMIsNull(LLVMGetCondition(branch)) ? 1 : 0);
    if (!LLVMIsASwitchInst(branch) || !LLVMIsAConstantInt(LLVMGetOperand(branch, 0)))
        return NULL;
    for (unsigned i = 1; i < LLVMGetNumSuccessors(branch); i++)
        if (LLVMGetSwitchCaseValue(branch, i) == LLVMGetOperand(branch, 0))
            return LLVMGetSuccessor(branch, i);
    return LLVMGetSwitchDefaultDest(branch);
}

/* Returns the successor that is kept, or NULL if the block's branch is not on a constant. */
static LLVMBasicBlockRef fold_branch(Folder *folder, LLVMBasicBlockRef block)
{
    LLVMBasicBlockRef chosen = destination(LLVMGetBasicBlockTerminator(block));
    if (chosen) {
        hd_ir_reopen(folder->builder, block);
        LLVMBuildBr(folder->builder, chosen);
    }
    return chosen;
}

static void sweep_block(Folder *folder, const HdBlock *block)
{
    HD_EACH_PHI (phi, block->ref) {
        LLVMValueRef value = LLVMGetFirstUse(phi) ? evaluate_phi(folder, block, phi) : NULL;
        if (value)
            replace(folder, phi, value);
    }
    fold_pending(folder);
    folder->chosen[block->index] = fold_branch(folder, block->ref);
}

/* A variable may change when a store to it dies, and is itself gone if its own block does. */
static void note_dead_stores(Folder *folder, LLVMBasicBlockRef block)
{
    HD_EACH_INSTRUCTION (instruction, block)
        if (LLVMIsAStoreInst(instruction))
            note_variable(folder, LLVMGetOperand(instruction, 1));
}

/* Folds a whole chain of phis and branches that decide each other. */
static void sweep(Folder *folder)
{
    folder->cfg = hd_cfg_build(folder->arena, folder->function);
    folder->is_live = hd_new_array(folder->arena, bool, folder->cfg->blocks.count);
    folder->chosen = hd_new_array(folder->arena, LLVMBasicBlockRef, folder->cfg->blocks.count);
    HD_EACH (i, folder->cfg->blocks) {
        const HdBlock *block = folder->cfg->blocks.items[i];
        folder->is_live[i] = is_reached(folder, block);
        if (folder->is_live[i])
            sweep_block(folder, block);
    }
}

static void erase_replaced(Folder *folder)
{
    HD_EACH (i, folder->replaced) {
        LLVMValueRef instruction = folder->replaced.items[i];
        if (LLVMIsAInvokeInst(instruction)) {
            hd_ir_position_before(folder->builder, instruction);
            LLVMPositionBuilderBefore(folder->builder, instruction); /* after its debug records */
            LLVMBuildBr(folder->builder, LLVMGetNormalDest(instruction));
            hd_push(folder->arena, &folder->forks, LLVMGetInstructionParent(instruction));
        }
        LLVMInstructionEraseFromParent(instruction);
    }
    folder->replaced.count = 0;
}

/* Only variables of the entry block are sure to outlive the removal of dead blocks. */
static void keep_entry_variables(Folder *folder)
{
    size_t kept = 0;
    HD_EACH (i, folder->variables) {
        LLVMValueRef variable = folder->variables.items[i];
        if (LLVMGetInstructionParent(variable) == LLVMGetEntryBasicBlock(folder->function))
            folder->variables.items[kept++] = variable;
    }
    folder->variables.count = kept;
}

static void prune(Folder *folder)
{
    HD_EACH (i, folder->forks)
        fold_branch(folder, folder->forks.items[i]);
    folder->forks.count = 0;
    HdReach reach = hd_ir_find_reach(folder->arena, folder->function);
    HD_EACH (i, reach.dead)
        note_dead_stores(folder, reach.dead.items[i]);
    keep_entry_variables(folder);
    folder->has_phis = hd_ir_erase_unreached(folder->arena, folder->builder, &reach);
}

void hd_ir_replace_and_fold(HdArena *arena, LLVMBuilderRef builder, LLVMValueRef function,
                            const HdReplacement *replacements, size_t count)
{
    Folder folder = {.arena = arena, .builder = builder, .function = function};
    for (size_t i = 0; i < count; i++)
        if (replacements[i].value)
            replace(&folder, replacements[i].instruction, replacements[i].value);
        else
            hd_push(arena, &folder.pending, replacements[i].instruction);
    fold_pending(&folder);
    for (int round = 0; round < MOST_ROUNDS; round++) {
        fold_variables(&folder);
        erase_replaced(&folder);
        if (folder.has_phis) {
            sweep(&folder);
            erase_replaced(&folder);
        } else if (!folder.forks.count) {
            break;
        }
        prune(&folder);
    }
}
