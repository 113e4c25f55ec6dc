/* LLVM selects and schedules instructions a block at a time, at a cost that grows with the square
 * of its length, or with the cube of its stores. */
#include "codegen/long_blocks.h"

#include "ir/edit.h"

/* An access weighs more, because the scheduler orders it against each of the others. */
enum { HEAVIEST_WHOLE = 4096, PIECE = 1024, WRITE_WEIGHT = 8 };

static int64_t weight_of(LLVMValueRef instruction)
{
    return hd_ir_has_effects(instruction) ? WRITE_WEIGHT : 1;
}

static bool is_long(LLVMBasicBlockRef block)
{
    int64_t weight = 0;
    HD_EACH_INSTRUCTION (instruction, block)
        weight += weight_of(instruction);
    return weight > HEAVIEST_WHOLE;
}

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

static void cut(LLVMBuilderRef builder, LLVMBasicBlockRef block)
{
    LLVMBasicBlockRef first = NULL;
    int64_t weight = 0;
    for (LLVMValueRef each = first_movable(block); !LLVMIsATerminatorInst(each);
         each = LLVMGetNextInstruction(each)) {
        weight += weight_of(each);
        if (weight < PIECE)
            continue;
        LLVMBasicBlockRef piece = hd_ir_split_before(builder, each);
        first = first ? first : piece;
        weight = 0;
    }
    for (LLVMBasicBlockRef piece = first; piece && piece != block;) {
        piece = LLVMGetSuccessor(LLVMGetBasicBlockTerminator(piece), 0);
        keep_apart(piece);
    }
}

void hd_cut_long_blocks(LLVMModuleRef module)
{
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(LLVMGetModuleContext(module));
    HD_EACH_FUNCTION (function, module)
        HD_EACH_BLOCK (block, function)
            if (is_long(block))
                cut(builder, block);
    LLVMDisposeBuilder(builder);
}
