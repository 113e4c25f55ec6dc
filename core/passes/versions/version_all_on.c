/* Gives a function that is called with every lane on a second copy of its body, in which the mask
 * is that constant. One test on entry chooses between them. Without it, a function that is too
 * large to inline would do masked loads, stores and blends even in the main loop of a foreach.
 * A task gets the same for the mask of its launch, if that reaches a loop or a call.
 * The masked body is not unrolled if only the tails of foreach loops lead to it, or is a task's.
 *
 * Run it after lower-foreach and constant propagation, which leaves no mask to test in a function
 * that only ever runs with every lane on. */
#include <string.h>

#include <llvm-c/DebugInfo.h>

#include "ir/cfg.h"
#include "ir/edit.h"
#include "ir/gang.h"
#include "ir/heat.h"
#include "ir/rare.h"
#include "passes/pass.h"
#include "passes/remarks/remarks.h"

enum { OPTION_LARGEST, OPTION_BY_HEAT, OPTION_HOT };

static const HdPassOption options[] = {
    [OPTION_LARGEST] = {"largest", 4000, 0, INT32_MAX,
                        "the most instructions in a function that is copied"},
    [OPTION_BY_HEAT] = {"by_heat", 0, 0, 1, "copy only hot functions"},
    [OPTION_HOT] = {"hot", 100000, 1, INT32_MAX, "how many of an export's instructions are hot"},
};

typedef struct Callee {
    LLVMValueRef function, mask;
    LLVMBasicBlockRef masked, all_on; /* the first of each body; NULL if there is only one */
} Callee;

typedef struct Callees {
    HD_LIST(Callee *) list;
    HdMap by_function;
} Callees;

/* Whether a call has every lane on, or hands on `usual`, a mask that usually does; it may be NULL.
 */
static bool calls_with_all_on(LLVMValueRef call, LLVMValueRef callee, LLVMValueRef usual)
{
    if (!LLVMGetNumArgOperands(call) ||
        LLVMGetCalledFunctionType(call) != LLVMGlobalGetValueType(callee) ||
        LLVMCountParams(callee) != LLVMGetNumArgOperands(call))
        return false;
    LLVMValueRef mask = LLVMGetOperand(call, LLVMGetNumArgOperands(call) - 1);
    return hd_ir_is_mask(mask) && (hd_ir_is_all_ones(mask) || mask == usual);
}

static void add_callee(HdArena *arena, Callees *callees, LLVMValueRef function, LLVMValueRef mask)
{
    if (!mask || hd_map_get(&callees->by_function, function))
        return;
    Callee *callee = hd_new(arena, Callee);
    *callee = (Callee){.function = function, .mask = mask};
    hd_map_put(arena, &callees->by_function, function, callee);
    hd_push(arena, &callees->list, callee);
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

static void note_call(HdArena *arena, Callees *callees, LLVMValueRef call, LLVMValueRef callee,
                      LLVMValueRef usual)
{
    unsigned count = LLVMGetNumArgOperands(call);
    if (count > 1 && strcmp(LLVMGetValueName2(callee, &(size_t){0}), "ISPCLaunch") == 0) {
        LLVMValueRef task = LLVMIsAFunction(LLVMGetOperand(call, 1));
        if (task && !LLVMIsDeclaration(task) && !hd_map_get(&callees->by_function, task))
            add_callee(arena, callees, task, find_task_mask(arena, task));
        return;
    }
    /* One that is to be inlined gets the constant that way. */
    if (!LLVMIsDeclaration(callee) && calls_with_all_on(call, callee, usual) &&
        !hd_ir_attribute(callee, LLVMAttributeFunctionIndex, "alwaysinline"))
        add_callee(arena, callees, callee, LLVMGetLastParam(callee));
}

static void find_all_on_calls(HdArena *arena, Callees *callees, LLVMValueRef function,
                              LLVMValueRef usual)
{
    HD_EACH_BLOCK (block, function)
        HD_EACH_INSTRUCTION (call, block)
            if (LLVMIsACallInst(call) && LLVMIsAFunction(LLVMGetCalledValue(call)))
                note_call(arena, callees, call, LLVMGetCalledValue(call), usual);
}

static void copy_body(HdPassRun *run, Callee *callee)
{
    LLVMValueRef function = callee->function, mask = callee->mask;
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
    callee->masked = body;
    callee->all_on = hd_ir_copy_of_block(&copies, body);
    LLVMSetCurrentDebugLocation2(run->builder, NULL); /* the test belongs to no line */
    LLVMBuildCondBr(run->builder, hd_gang_all(run->builder, mask), callee->all_on, body);
}

/* The masked bodies that run often, as far as this module shows. */
typedef struct Reach {
    HD_LIST(LLVMValueRef) list;
    HdMap is_listed;
} Reach;

static void reach(HdArena *arena, Reach *often, LLVMValueRef function)
{
    if (hd_map_get(&often->is_listed, function))
        return;
    hd_map_put(arena, &often->is_listed, function, function);
    hd_push(arena, &often->list, function);
}

static const Callee *versioned(const Callees *callees, LLVMValueRef function)
{
    const Callee *callee = hd_map_get(&callees->by_function, function);
    return callee && callee->masked ? callee : NULL;
}

static void follow_calls(HdArena *arena, const Callees *callees, Reach *often,
                         LLVMBasicBlockRef first, LLVMBasicBlockRef end, LLVMValueRef usual)
{
    for (LLVMBasicBlockRef block = first; block != end; block = LLVMGetNextBasicBlock(block)) {
        HD_EACH_INSTRUCTION (call, block) {
            LLVMValueRef function = hd_ir_defined_callee(call);
            if (function && !hd_ir_is_rare_call(call) &&
                !(hd_map_get(&callees->by_function, function) &&
                  calls_with_all_on(call, function, usual)))
                reach(arena, often, function);
        }
    }
}

static bool has_address_taken(LLVMValueRef function)
{
    HD_EACH_USE (use, function)
        if (hd_ir_defined_callee(LLVMGetUser(use)) != function)
            return true;
    return false;
}

static void mark_rare_bodies(HdPassRun *run, const Callees *callees)
{
    Reach often = {0};
    HD_EACH_FUNCTION (function, run->input->module) {
        const Callee *callee = hd_map_get(&callees->by_function, function);
        if (callee)
            follow_calls(run->arena, callees, &often,
                         callee->masked ? callee->all_on : LLVMGetFirstBasicBlock(function),
                         callee->masked, callee->mask);
        bool is_task_with_two_bodies = callee && callee->masked && !LLVMIsAArgument(callee->mask);
        if (!is_task_with_two_bodies &&
            (!hd_gang_mask_parameter(function) || has_address_taken(function)))
            reach(run->arena, &often, function);
    }
    HD_EACH (i, often.list) {
        LLVMValueRef function = often.list.items[i];
        const Callee *callee = versioned(callees, function);
        follow_calls(run->arena, callees, &often,
                     callee ? callee->masked : LLVMGetFirstBasicBlock(function), NULL, NULL);
    }
    HD_EACH (i, callees->list) {
        const Callee *callee = callees->list.items[i];
        if (!callee->masked || hd_map_get(&often.is_listed, callee->function))
            continue;
        const HdCfg *cfg = hd_cfg_build(run->arena, callee->function);
        for (LLVMBasicBlockRef block = callee->masked; block; block = LLVMGetNextBasicBlock(block))
            hd_remark_path(run, &block, 1, HD_PATH_TAIL);
        hd_ir_mark_rare(run->arena, run->builder, cfg,
                        (HdTwins){hd_cfg_block(cfg, callee->masked),
                                  hd_cfg_block(cfg, callee->all_on), .are_exclusive = true});
    }
}

static bool version_all_on(HdPassRun *run)
{
    Callees callees = {0};
    HdHeat heat = {.arena = run->arena};
    HD_EACH_FUNCTION (function, run->input->module)
        find_all_on_calls(run->arena, &callees, function, NULL);
    bool changed = false;
    HD_EACH (i, callees.list) {
        Callee *callee = callees.list.items[i];
        LLVMValueRef function = callee->function;
        if (LLVMGetFirstUse(callee->mask) && hd_pass_enter(run, function) &&
            hd_ir_instruction_count(function) <= run->options[OPTION_LARGEST] &&
            (!run->options[OPTION_BY_HEAT] ||
             hd_function_is_hot(&heat, function, run->options[OPTION_HOT]))) {
            copy_body(run, callee);
            changed = true;
        }
        find_all_on_calls(run->arena, &callees, function, callee->mask);
    }
    mark_rare_bodies(run, &callees);
    return changed;
}

const HdPass hd_pass_version_all_on = {
    .name = "version-all-on",
    .summary = "gives called functions a path for when every lane is on",
    .options = options,
    .option_count = HD_COUNT(options),
    .run = version_all_on,
};
