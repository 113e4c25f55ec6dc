/* Gives a function that is called with every lane on a second copy of its body, in which the mask
 * is that constant. One test on entry chooses between them. Without it, a function that is too
 * large to inline would do masked loads, stores and blends even in the main loop of a foreach.
 *
 * Run it after lower-foreach and constant propagation, which leaves no mask to test in a function
 * that only ever runs with every lane on. */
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
    HdMap is_listed;
} Callees;

static void find_all_on_calls(HdArena *arena, Callees *callees, LLVMValueRef function)
{
    HD_EACH_BLOCK (block, function) {
        HD_EACH_INSTRUCTION (call, block) {
            LLVMValueRef callee =
                LLVMIsACallInst(call) ? LLVMIsAFunction(LLVMGetCalledValue(call)) : NULL;
            if (!callee || LLVMIsDeclaration(callee) || !LLVMGetNumArgOperands(call) ||
                LLVMGetCalledFunctionType(call) != LLVMGlobalGetValueType(callee) ||
                LLVMCountParams(callee) != LLVMGetNumArgOperands(call))
                continue;
            LLVMValueRef mask = LLVMGetOperand(call, LLVMGetNumArgOperands(call) - 1);
            if (hd_ir_is_mask(mask) && hd_ir_is_all_ones(mask) &&
                !hd_map_get(&callees->is_listed, callee)) {
                hd_map_put(arena, &callees->is_listed, callee, callee);
                hd_push(arena, &callees->list, callee);
            }
        }
    }
}

static void copy_body(HdPassRun *run, LLVMValueRef function, LLVMValueRef mask)
{
    /* The copies share the locals, which must stay in the entry block. */
    LLVMValueRef start = LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(function));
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
        LLVMValueRef mask = LLVMGetLastParam(function);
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
