/* LLVM selects and schedules instructions a block at a time, at a cost that grows with the square
 * of its length, or with the cube of its stores. */
#include "codegen/long_blocks.h"

#include "codegen/long_functions.h"
#include "ir/edit.h"

enum { HEAVIEST_WHOLE = 4096, PIECE = 1024 };

/* An alloca that left the entry block would be made at run time. */
static LLVMValueRef first_movable(LLVMBasicBlockRef block)
{
    LLVMValueRef first = hd_ir_first_non_phi(block);
    HD_EACH_INSTRUCTION (instruction, block)
        if (LLVMIsAAllocaInst(instruction))
            first = LLVMGetNextInstruction(instruction);
    return first;
}

/* The back end joins blocks again, unless something holds their addresses. It writes out nothing
 * that is in this section. */
static void keep_apart(LLVMBasicBlockRef block)
{
    LLVMValueRef function = LLVMGetBasicBlockParent(block);
    LLVMValueRef address = LLVMBlockAddress(function, block);
    LLVMValueRef holder =
        LLVMAddGlobal(LLVMGetGlobalParent(function), LLVMTypeOf(address), "heddle.piece");
    LLVMSetInitializer(holder, address);
    LLVMSetLinkage(holder, LLVMPrivateLinkage);
    LLVMSetSection(holder, "llvm.metadata");
}

typedef HD_LIST(LLVMBasicBlockRef) Pieces;

/* Lists each piece but the first. */
static void cut(HdArena *arena, LLVMBuilderRef builder, LLVMBasicBlockRef block, Pieces *pieces)
{
    LLVMBasicBlockRef first = NULL;
    int64_t weight = 0;
    for (LLVMValueRef each = first_movable(block); !LLVMIsATerminatorInst(each);
         each = LLVMGetNextInstruction(each)) {
        weight += hd_instruction_weight(each);
        if (weight < PIECE)
            continue;
        LLVMBasicBlockRef piece = hd_ir_split_before(builder, each);
        first = first ? first : piece;
        weight = 0;
    }
    for (LLVMBasicBlockRef piece = first; piece && piece != block;) {
        piece = LLVMGetSuccessor(LLVMGetBasicBlockTerminator(piece), 0);
        hd_push(arena, pieces, piece);
    }
}

static void cut_all(HdArena *arena, LLVMBuilderRef builder, LLVMValueRef function, Pieces *pieces)
{
    HD_EACH_BLOCK (block, function)
        if (hd_block_weight(block) > HEAVIEST_WHOLE)
            cut(arena, builder, block, pieces);
}

void hd_cut_long_blocks(LLVMModuleRef module, bool is_from_source)
{
    HdArena arena = {0};
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(LLVMGetModuleContext(module));
    Pieces pieces = {0};
    /* Backwards, so that the new functions are not visited. */
    for (LLVMValueRef function = LLVMGetLastFunction(module); function;
         function = LLVMGetPreviousFunction(function)) {
        if (is_from_source && hd_is_long_function(function)) {
            hd_ir_remove_unreachable(&arena, builder, function);
            cut_all(&arena, builder, function, &pieces);
            hd_split_long_function(builder, function);
        }
    }
    /* What a part stores for the others can make a block long again. */
    HD_EACH_FUNCTION (function, module)
        cut_all(&arena, builder, function, &pieces);
    HD_EACH (i, pieces)
        keep_apart(pieces.items[i]);
    LLVMDisposeBuilder(builder);
    hd_arena_release(&arena);
}
