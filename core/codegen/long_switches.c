/* LLVM lays out a loop in time that grows with the cube of the targets of a jump table in it. */
#include "codegen/long_switches.h"

#include "ir/edit.h"

/* Cases that are further apart get no one table from LLVM either. */
enum { MOST_WHOLE = 512, LOW_BITS = 7, LEAST_FOR_EACH_GROUP = 8 };

static LLVMValueRef high_bits(LLVMBuilderRef builder, LLVMValueRef value)
{
    return hd_ir_by_constant(builder, LLVMAShr, value, LOW_BITS);
}

static bool is_long(HdArena *arena, LLVMBuilderRef builder, LLVMValueRef branch)
{
    unsigned targets = LLVMIsASwitchInst(branch) ? LLVMGetNumSuccessors(branch) : 0;
    if (targets <= MOST_WHOLE)
        return false;
    HdMap groups = {0};
    for (unsigned i = 1; i < targets; i++)
        hd_map_put(arena, &groups, high_bits(builder, LLVMGetSwitchCaseValue(branch, i)), branch);
    return groups.count <= targets / LEAST_FOR_EACH_GROUP;
}

static void nest(HdArena *arena, LLVMBuilderRef builder, LLVMValueRef branch)
{
    LLVMBasicBlockRef block = LLVMGetInstructionParent(branch);
    unsigned targets = LLVMGetNumSuccessors(branch);
    for (unsigned i = 0; i < targets; i++)
        if (LLVMIsAPHINode(LLVMGetFirstInstruction(LLVMGetSuccessor(branch, i))))
            hd_ir_split_edge(arena, builder, block, LLVMGetSuccessor(branch, i));

    LLVMValueRef selector = LLVMGetOperand(branch, 0);
    LLVMBasicBlockRef otherwise = LLVMGetSwitchDefaultDest(branch);
    hd_ir_position_before(builder, branch);
    LLVMValueRef outer = LLVMBuildSwitch(builder, high_bits(builder, selector), otherwise, 0);
    HdMap groups = {0};
    for (unsigned i = 1; i < targets; i++) {
        LLVMValueRef value = LLVMGetSwitchCaseValue(branch, i), key = high_bits(builder, value);
        LLVMValueRef inner = hd_map_get(&groups, key);
        if (!inner) {
            LLVMPositionBuilderAtEnd(builder, hd_ir_new_block(builder, "cases"));
            LLVMAddCase(outer, key, LLVMGetInsertBlock(builder));
            inner = LLVMBuildSwitch(builder, selector, otherwise, 0);
            hd_map_put(arena, &groups, key, inner);
        }
        LLVMAddCase(inner, value, LLVMGetSuccessor(branch, i));
    }
    LLVMInstructionEraseFromParent(branch);
}

void hd_nest_long_switches(LLVMModuleRef module)
{
    HdArena arena = {0};
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(LLVMGetModuleContext(module));
    HD_EACH_FUNCTION (function, module) {
        bool changed = false;
        HD_EACH_BLOCK (block, function) {
            if (is_long(&arena, builder, LLVMGetBasicBlockTerminator(block))) {
                nest(&arena, builder, LLVMGetBasicBlockTerminator(block));
                changed = true;
            }
        }
        if (changed)
            hd_ir_remove_unreachable(&arena, builder, function);
    }
    LLVMDisposeBuilder(builder);
    hd_arena_release(&arena);
}
