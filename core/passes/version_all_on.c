/* Gives a function that is called with every lane on a second copy of its body, in which the mask
 * is that constant. One test on entry chooses between them. Without it, a function that is too
 * large to inline would do masked loads, stores and blends even in the main loop of a foreach.
 * A task gets the same for the mask of its launch, if that reaches a loop or a call.
 *
 * Run it after lower-foreach and constant propagation, which leaves no mask to test in a function
 * that only ever runs with every lane on. */
#include <string.h>

#include "ir/cfg.h"
#include "ir/edit.h"
#include "ir/gang.h"
#include "passes/pass.h"

enum { OPTION_LARGEST };

static const HdPassOption options[] = {
    [OPTION_LARGEST] = {"largest", 4000, 0, INT32_MAX,
                        "the most instructions in a function that is copied"},
};

typedef struct Callees {
    HD_LIST(LLVMValueRef) list;
    HdMap masks; /* of each in the list */
} Callees;

static void add_callee(HdArena *arena, Callees *callees, LLVMValueRef function, LLVMValueRef mask)
{
    if (!mask || hd_map_get(&callees->masks, function))
        return;
    hd_map_put(arena, &callees->masks, function, mask);
    hd_push(arena, &callees->list, function);
}

static bool is_in_block_of_arguments(LLVMValueRef load, LLVMValueRef task)
{
    LLVMValueRef pointer = LLVMIsALoadInst(load) ? LLVMGetOperand(load, 0) : NULL;
    if (LLVMIsAGetElementPtrInst(pointer))
        pointer = LLVMGetOperand(pointer, 0);
    return pointer && pointer == LLVMGetFirstParam(task);
}

/* The mask is the last of the arguments that a task reads. */
static LLVMValueRef find_task_mask(HdArena *arena, LLVMValueRef task)
{
    LLVMValueRef mask = LLVMGetLastInstruction(LLVMGetEntryBasicBlock(task));
    while (mask && !(LLVMIsAICmpInst(mask) && hd_ir_is_mask(mask) &&
                     is_in_block_of_arguments(LLVMGetOperand(mask, 0), task)))
        mask = LLVMGetPreviousInstruction(mask);
    if (!mask)
        return NULL;
    const HdCfg *cfg = hd_cfg_build(arena, task);
    HD_EACH_USE (use, mask) {
        LLVMValueRef user = LLVMGetUser(use);
        const HdBlock *block = hd_cfg_block_of(cfg, user);
        if ((block && block->loop) || (LLVMIsACallInst(user) && !LLVMIsAIntrinsicInst(user)))
            return mask;
    }
    return NULL;
}

static void note_call(HdArena *arena, Callees *callees, LLVMValueRef call, LLVMValueRef callee)
{
    unsigned count = LLVMGetNumArgOperands(call);
    if (count > 1 && strcmp(LLVMGetValueName2(callee, &(size_t){0}), "ISPCLaunch") == 0) {
        LLVMValueRef task = LLVMIsAFunction(LLVMGetOperand(call, 1));
        if (task && !LLVMIsDeclaration(task) && !hd_map_get(&callees->masks, task))
            add_callee(arena, callees, task, find_task_mask(arena, task));
        return;
    }
    if (LLVMIsDeclaration(callee) || !count || LLVMCountParams(callee) != count ||
        LLVMGetCalledFunctionType(call) != LLVMGlobalGetValueType(callee))
        return;
    LLVMValueRef mask = LLVMGetOperand(call, count - 1);
    if (hd_ir_is_mask(mask) && hd_ir_is_all_ones(mask))
        add_callee(arena, callees, callee, LLVMGetLastParam(callee));
}

static void find_all_on_calls(HdArena *arena, Callees *callees, LLVMValueRef function)
{
    HD_EACH_BLOCK (block, function)
        HD_EACH_INSTRUCTION (call, block)
            if (LLVMIsACallInst(call) && LLVMIsAFunction(LLVMGetCalledValue(call)))
                note_call(arena, callees, call, LLVMGetCalledValue(call));
}

static void copy_body(HdPassRun *run, LLVMValueRef function, LLVMValueRef mask)
{
    /* The copies share the locals, which must stay in the entry block. */
    LLVMValueRef start = LLVMIsAInstruction(mask)
                             ? LLVMGetNextInstruction(mask)
                             : LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(function));
    while (LLVMIsAAllocaInst(start))
        start = LLVMGetNextInstruction(start);
    LLVMBasicBlockRef entry = hd_ir_split_before(run->builder, start);
    LLVMBasicBlockRef body = LLVMGetInstructionParent(start);
    HD_LIST(LLVMBasicBlockRef) blocks = {0};
    for (LLVMBasicBlockRef block = body; block; block = LLVMGetNextBasicBlock(block))
        hd_push(run->arena, &blocks, block);

    HdMap copies = {0};
    hd_map_put(run->arena, &copies, mask, LLVMConstAllOnes(LLVMTypeOf(mask)));
    hd_ir_clone_blocks(run->arena, run->builder, &copies, blocks.items, blocks.count, body);
    hd_ir_reopen(run->builder, entry);
    LLVMBuildCondBr(run->builder, hd_gang_all(run->builder, mask),
                    hd_ir_copy_of_block(&copies, body), body);
}

static bool version_all_on(HdPassRun *run)
{
    Callees callees = {0};
    HD_EACH_FUNCTION (function, run->input->module)
        find_all_on_calls(run->arena, &callees, function);
    bool changed = false;
    HD_EACH (i, callees.list) {
        LLVMValueRef function = callees.list.items[i];
        LLVMValueRef mask = hd_map_get(&callees.masks, function);
        if (!LLVMGetFirstUse(mask) || !hd_pass_enter(run, function) ||
            hd_ir_instruction_count(function) > run->options[OPTION_LARGEST])
            continue;
        copy_body(run, function, mask);
        find_all_on_calls(run->arena, &callees, function);
        changed = true;
    }
    return changed;
}

const HdPass hd_pass_version_all_on = {
    .name = "version-all-on",
    .summary = "gives called functions a path for when every lane is on",
    .options = options,
    .option_count = HD_COUNT(options),
    .run = version_all_on,
};
