/* Which path code is on: the main one, a tail or a fallback. See hd_ir_raise_copy_mark. */
#include <llvm-c/DebugInfo.h>

#include "ir/edit.h"
#include "ir/gang.h"
#include "passes/remarks/remarks_parts.h"

static void mark_block(LLVMBasicBlockRef block, HdRemarkPath path)
{
    HD_EACH_INSTRUCTION (instruction, block)
        hd_ir_raise_copy_mark(instruction, path);
}

void hd_remark_path(const HdPassRun *run, const LLVMBasicBlockRef *blocks, size_t count,
                    HdRemarkPath path)
{
    for (size_t i = 0; run->input->remarks && i < count; i++)
        mark_block(blocks[i], path);
}

void hd_remark_copied_path(const HdPassRun *run, HdBlockRefs blocks, const HdMap *copies,
                           HdRemarkPath path)
{
    for (size_t i = 0; run->input->remarks && i < blocks.count; i++)
        mark_block(hd_ir_copy_of_block(copies, blocks.items[i]), path);
}

/* The map holds pointers into this, because 0 is a path. */
static const unsigned paths[HD_PATHS] = {HD_PATH_MAIN, HD_PATH_TAIL, HD_PATH_FALLBACK,
                                         HD_PATH_OUTSIDE};

unsigned hd_remarks_path_of(const HdRemarks *remarks, LLVMValueRef instruction)
{
    const unsigned *outer = hd_map_get(
        &remarks->function_paths, LLVMGetBasicBlockParent(LLVMGetInstructionParent(instruction)));
    unsigned own = hd_ir_copy_mark(instruction);
    own = HD_MIN(own, (unsigned)HD_PATH_FALLBACK);
    return outer ? HD_MAX(own, *outer) : own;
}

typedef struct Search {
    HdRemarks *remarks;
    HdArena arena;
    HD_LIST(LLVMValueRef) waiting;
} Search;

static void reach(Search *search, LLVMValueRef function, unsigned path)
{
    HdRemarks *remarks = search->remarks;
    const unsigned *known = hd_map_get(&remarks->function_paths, function);
    if (known && *known <= path)
        return;
    hd_map_put(remarks->arena, &remarks->function_paths, function, &paths[path]);
    hd_push(&search->arena, &search->waiting, function);
}

static void follow(Search *search, LLVMValueRef instruction)
{
    if (!LLVMIsACallInst(instruction))
        return;
    if (hd_access_is_rare(instruction) && hd_ir_copy_mark(instruction) == HD_PATH_MAIN)
        hd_ir_raise_copy_mark(instruction, HD_PATH_FALLBACK);
    /* A task is an argument of its launch. */
    for (int i = 0; i < LLVMGetNumOperands(instruction); i++) {
        LLVMValueRef callee = LLVMIsAFunction(LLVMGetOperand(instruction, i));
        if (callee && !LLVMIsDeclaration(callee))
            reach(search, callee, hd_remarks_path_of(search->remarks, instruction));
    }
}

static bool is_entry(LLVMValueRef function)
{
    return LLVMGetFunctionCallConv(function) == LLVMPTXKernelCallConv ||
           hd_gang_is_export(function);
}

void hd_remarks_find_paths(HdRemarks *remarks, LLVMModuleRef module)
{
    Search search = {.remarks = remarks};
    remarks->function_paths = (HdMap){0};
    HD_EACH_FUNCTION (function, module)
        if (!LLVMIsDeclaration(function))
            reach(&search, function, is_entry(function) ? HD_PATH_MAIN : HD_PATH_OUTSIDE);
    HD_EACH (i, search.waiting)
        HD_EACH_BLOCK (block, search.waiting.items[i])
            HD_EACH_INSTRUCTION (instruction, block)
                follow(&search, instruction);
    hd_arena_release(&search.arena);
}
