/* In a function of very many blocks, puts in registers the variables that live through only a few,
 * such as the result of each `?:` or `&&`. SROA would walk all the later blocks for each of them.
 *
 * Run it before SROA. It leaves phis that choose nothing. A module with debug info is left alone.
 */
#include <llvm-c/DebugInfo.h>

#include "ir/cfg.h"
#include "ir/edit.h"
#include "ir/location.h"
#include "passes/pass.h"

enum { OPTION_BLOCKS, OPTION_LIFE };

static const HdPassOption options[] = {
    [OPTION_BLOCKS] = {"blocks", 1000, 0, INT32_MAX, "the most blocks in a function left to SROA"},
    [OPTION_LIFE] = {"life", 64, 0, 1024, "the most blocks that such a variable lives in"},
};

/* A variable's part in one block. */
typedef struct Visit {
    const HdBlock *block;
    LLVMValueRef phi, value; /* what it holds on entry, if that is needed, and at the end */
    bool reads_first, writes;
} Visit;

typedef struct Variable {
    LLVMValueRef slot;
    HD_LIST(LLVMValueRef) accesses; /* in order within each block */
    HD_LIST(Visit *) visits;
    HdMap by_block;
} Variable;

/* The variable that an instruction loads or stores whole; or else NULL. */
static LLVMValueRef slot_accessed(LLVMValueRef instruction)
{
    if (!hd_ir_is_plain_access(instruction))
        return NULL;
    bool is_store = LLVMIsAStoreInst(instruction);
    LLVMValueRef slot = LLVMIsAAllocaInst(LLVMGetOperand(instruction, is_store));
    LLVMTypeRef type = LLVMTypeOf(is_store ? LLVMGetOperand(instruction, 0) : instruction);
    return slot && LLVMGetAllocatedType(slot) == type ? slot : NULL;
}

static bool is_only_accessed(const Variable *variable)
{
    size_t uses = 0;
    HD_EACH_USE (use, variable->slot)
        uses++;
    return uses == variable->accesses.count;
}

static Visit *visit(HdArena *arena, Variable *variable, const HdBlock *block)
{
    Visit *found = hd_map_get(&variable->by_block, block);
    if (!found) {
        found = hd_new(arena, Visit);
        found->block = block;
        hd_map_put(arena, &variable->by_block, block, found);
        hd_push(arena, &variable->visits, found);
    }
    return found;
}

static bool is_live_on_entry(const Visit *each)
{
    return each->reads_first || !each->writes;
}

/* Finds the blocks that it lives in. Returns false if they are too many, or it may be read unset.
 */
static bool trace(const HdPassRun *run, const HdCfg *cfg, Variable *variable)
{
    size_t most = (size_t)run->options[OPTION_LIFE];
    HD_EACH (i, variable->accesses) {
        LLVMValueRef access = variable->accesses.items[i];
        Visit *each = visit(run->arena, variable, hd_cfg_block_of(cfg, access));
        each->writes |= LLVMIsAStoreInst(access) != NULL;
        each->reads_first |= !each->writes;
    }
    HD_EACH (i, variable->visits) {
        const Visit *each = variable->visits.items[i];
        if (!is_live_on_entry(each))
            continue;
        const HdBlocks *sources = &each->block->predecessors;
        if (!sources->count || variable->visits.count + sources->count > most)
            return false;
        HD_EACH (p, *sources)
            visit(run->arena, variable, sources->items[p]);
    }
    return true;
}

static void promote(HdPassRun *run, const HdCfg *cfg, Variable *variable)
{
    LLVMSetCurrentDebugLocation2(run->builder, NULL);
    HD_EACH (i, variable->visits) {
        Visit *each = variable->visits.items[i];
        if (!is_live_on_entry(each))
            continue;
        LLVMPositionBuilderBefore(run->builder, LLVMGetFirstInstruction(each->block->ref));
        each->value = each->phi =
            LLVMBuildPhi(run->builder, LLVMGetAllocatedType(variable->slot), "");
    }
    HD_EACH (i, variable->accesses) {
        LLVMValueRef access = variable->accesses.items[i];
        Visit *each = hd_map_get(&variable->by_block, hd_cfg_block_of(cfg, access));
        if (LLVMIsAStoreInst(access))
            each->value = LLVMGetOperand(access, 0);
        else
            LLVMReplaceAllUsesWith(access, each->value);
    }
    HD_EACH (i, variable->visits) {
        const Visit *each = variable->visits.items[i];
        for (size_t p = 0; each->phi && p < each->block->predecessors.count; p++) {
            const Visit *from = hd_map_get(&variable->by_block, each->block->predecessors.items[p]);
            hd_ir_add_incoming(each->phi, from->value, from->block->ref);
        }
    }
    HD_EACH (i, variable->accesses)
        LLVMInstructionEraseFromParent(variable->accesses.items[i]);
    LLVMInstructionEraseFromParent(variable->slot);
}

static bool promote_brief(HdPassRun *run, LLVMValueRef function)
{
    if (LLVMCountBasicBlocks(function) <= run->options[OPTION_BLOCKS] ||
        (LLVMGetSubprogram(function) && !hd_ir_has_only_locations(run->input->module)))
        return false;
    hd_ir_remove_unreachable(run->arena, run->builder, function);
    const HdCfg *cfg = hd_cfg_build(run->arena, function);
    HD_LIST(Variable *) variables = {0};
    HdMap by_slot = {0};
    /* Dominators come first, so a load is replaced before a store of its value is read. */
    HD_EACH (i, cfg->blocks) {
        HD_EACH_INSTRUCTION (instruction, cfg->blocks.items[i]->ref) {
            LLVMValueRef slot = slot_accessed(instruction);
            if (!slot)
                continue;
            Variable *variable = hd_map_get(&by_slot, slot);
            if (!variable) {
                variable = hd_new(run->arena, Variable);
                variable->slot = slot;
                hd_map_put(run->arena, &by_slot, slot, variable);
                hd_push(run->arena, &variables, variable);
            }
            hd_push(run->arena, &variable->accesses, instruction);
        }
    }
    HD_EACH (i, variables)
        if (is_only_accessed(variables.items[i]) && trace(run, cfg, variables.items[i]))
            promote(run, cfg, variables.items[i]);
    return true;
}

const HdPass hd_pass_promote_brief = {
    .name = "promote-brief",
    .summary = "spares SROA the short-lived variables of a function with very many blocks",
    .options = options,
    .option_count = HD_COUNT(options),
    .run_function = promote_brief,
};
