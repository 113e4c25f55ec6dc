#include "ir/location.h"

#include <llvm-c/DebugInfo.h>
#include <stdio.h>

#include "ir/metadata.h"

static HdLoc in_scope(HdArena *arena, LLVMMetadataRef scope, unsigned line, unsigned column)
{
    LLVMMetadataRef file = LLVMDIScopeGetFile(scope);
    if (!file)
        return (HdLoc){0};
    unsigned size;
    const char *name = LLVMDIFileGetFilename(file, &size);
    return (HdLoc){hd_arena_copy(arena, size ? name : "", size), line, column};
}

static HdLoc of_function(HdArena *arena, LLVMValueRef function)
{
    LLVMMetadataRef scope = LLVMGetSubprogram(function);
    return scope ? in_scope(arena, scope, LLVMDISubprogramGetLine(scope), 1) : (HdLoc){0};
}

HdLoc hd_ir_location(HdArena *arena, LLVMValueRef instruction)
{
    if (LLVMIsAFunction(instruction))
        return of_function(arena, instruction);
    for (LLVMMetadataRef at = LLVMInstructionGetDebugLoc(instruction); at;
         at = LLVMDILocationGetInlinedAt(at))
        if (LLVMDILocationGetLine(at))
            return in_scope(arena, LLVMDILocationGetScope(at), LLVMDILocationGetLine(at),
                            LLVMDILocationGetColumn(at));
    return of_function(arena, LLVMGetBasicBlockParent(LLVMGetInstructionParent(instruction)));
}

const char *hd_ir_source_name(LLVMValueRef function, size_t *size)
{
    /* LLVM-C has no getter for a subprogram's name, but shows its operands. */
    enum { NAME_OPERAND = 2, MOST_OPERANDS = 16 };
    LLVMMetadataRef subprogram = LLVMGetSubprogram(function);
    LLVMValueRef node =
        subprogram ? LLVMMetadataAsValue(LLVMGetTypeContext(LLVMTypeOf(function)), subprogram)
                   : NULL;
    LLVMValueRef operands[MOST_OPERANDS] = {0};
    if (node && LLVMGetMDNodeNumOperands(node) <= MOST_OPERANDS)
        LLVMGetMDNodeOperands(node, operands);
    unsigned length = 0;
    const char *name =
        operands[NAME_OPERAND] ? LLVMGetMDString(operands[NAME_OPERAND], &length) : NULL;
    *size = length;
    if (!length)
        name = LLVMGetValueName2(function, size);
    return *size ? name : "";
}

bool hd_ir_has_only_locations(LLVMModuleRef module)
{
    static const char flag[] = "Dwarf Version";
    return !LLVMGetModuleFlag(module, flag, sizeof flag - 1) && !hd_ir_has_line_tables(module);
}

bool hd_ir_has_line_tables(LLVMModuleRef module)
{
    return LLVMGetModuleFlag(module, HD_LINE_TABLES_FLAG, sizeof HD_LINE_TABLES_FLAG - 1);
}

/* The mark is the number of scopes that only repeat the file of the scope round them. */
static unsigned peel_mark(LLVMContextRef context, LLVMMetadataRef *scope)
{
    unsigned mark = 0;
    for (; LLVMGetMetadataKind(*scope) == LLVMDILexicalBlockFileMetadataKind; mark++) {
        LLVMValueRef file_and_scope[2];
        LLVMGetMDNodeOperands(LLVMMetadataAsValue(context, *scope), file_and_scope);
        LLVMMetadataRef outer = LLVMValueAsMetadata(file_and_scope[1]);
        if (LLVMDIScopeGetFile(outer) != LLVMDIScopeGetFile(*scope))
            break;
        *scope = outer;
    }
    return mark;
}

static LLVMMetadataRef with_scope(LLVMContextRef context, LLVMMetadataRef at, LLVMMetadataRef scope)
{
    return LLVMDIBuilderCreateDebugLocation(context, LLVMDILocationGetLine(at),
                                            LLVMDILocationGetColumn(at), scope,
                                            LLVMDILocationGetInlinedAt(at));
}

unsigned hd_ir_copy_mark(LLVMValueRef instruction)
{
    unsigned most = 0;
    for (LLVMMetadataRef at = LLVMInstructionGetDebugLoc(instruction); at;
         at = LLVMDILocationGetInlinedAt(at)) {
        LLVMMetadataRef scope = LLVMDILocationGetScope(at);
        unsigned mark = peel_mark(LLVMGetValueContext(instruction), &scope);
        most = HD_MAX(most, mark);
    }
    return most;
}

void hd_ir_raise_copy_mark(LLVMValueRef instruction, unsigned mark)
{
    LLVMMetadataRef at = LLVMInstructionGetDebugLoc(instruction);
    if (!at || hd_ir_copy_mark(instruction) >= mark)
        return;
    LLVMContextRef context = LLVMGetValueContext(instruction);
    LLVMMetadataRef scope = LLVMDILocationGetScope(at);
    peel_mark(context, &scope);
    LLVMDIBuilderRef builder = LLVMCreateDIBuilder(
        LLVMGetGlobalParent(LLVMGetBasicBlockParent(LLVMGetInstructionParent(instruction))));
    for (unsigned i = 0; i < mark; i++)
        scope = LLVMDIBuilderCreateLexicalBlockFile(builder, scope, LLVMDIScopeGetFile(scope), 0);
    LLVMDisposeDIBuilder(builder);
    LLVMInstructionSetDebugLoc(instruction, with_scope(context, at, scope));
}

LLVMMetadataRef hd_ir_unmarked_location(LLVMValueRef instruction)
{
    LLVMContextRef context = LLVMGetValueContext(instruction);
    LLVMMetadataRef at = LLVMInstructionGetDebugLoc(instruction);
    LLVMMetadataRef scope = at ? LLVMDILocationGetScope(at) : NULL;
    return at && peel_mark(context, &scope) ? with_scope(context, at, scope) : at;
}

/* The innermost position with a line; NULL if there is none. */
static LLVMMetadataRef known_location(LLVMValueRef value)
{
    LLVMMetadataRef at = LLVMIsAInstruction(value) ? LLVMInstructionGetDebugLoc(value) : NULL;
    while (at && !LLVMDILocationGetLine(at))
        at = LLVMDILocationGetInlinedAt(at);
    return at;
}

static void borrow_location(LLVMValueRef instruction, LLVMValueRef lender)
{
    if (lender && known_location(lender))
        LLVMInstructionSetDebugLoc(instruction, LLVMInstructionGetDebugLoc(lender));
}

/* Work that several paths share belongs to the one that is nearest to the main path. */
static LLVMValueRef main_user(LLVMValueRef instruction)
{
    LLVMValueRef best = NULL;
    HD_EACH_USE (use, instruction) {
        LLVMValueRef user = LLVMGetUser(use);
        if (known_location(user) && (!best || hd_ir_copy_mark(user) <= hd_ir_copy_mark(best)))
            best = user;
    }
    return best;
}

/* LLVM takes the line off what it hoists or merges. That gets a user's, or else an operand's. */
static void lend_locations(LLVMValueRef function)
{
    for (LLVMBasicBlockRef block = LLVMGetLastBasicBlock(function); block;
         block = LLVMGetPreviousBasicBlock(block))
        for (LLVMValueRef instruction = LLVMGetLastInstruction(block); instruction;
             instruction = LLVMGetPreviousInstruction(instruction))
            if (!known_location(instruction))
                borrow_location(instruction, main_user(instruction));
    HD_EACH_BLOCK (block, function)
        HD_EACH_INSTRUCTION (instruction, block)
            for (int i = 0; !known_location(instruction) && i < LLVMGetNumOperands(instruction);
                 i++)
                borrow_location(instruction, LLVMGetOperand(instruction, i));
}

static void show_copy_mark(LLVMValueRef instruction)
{
    LLVMMetadataRef at = known_location(instruction);
    if (at)
        LLVMInstructionSetDebugLoc(instruction,
                                   LLVMDIBuilderCreateDebugLocation(
                                       LLVMGetValueContext(instruction), LLVMDILocationGetLine(at),
                                       1 + hd_ir_copy_mark(instruction), LLVMDILocationGetScope(at),
                                       LLVMDILocationGetInlinedAt(at)));
}

void hd_ir_show_copy_marks(LLVMModuleRef module)
{
    HD_EACH_FUNCTION (function, module) {
        lend_locations(function);
        HD_EACH_BLOCK (block, function)
            HD_EACH_INSTRUCTION (instruction, block)
                show_copy_mark(instruction);
    }
}

/* LLVM prints a warning if it expands a labelled operation into code that loads constants. These
 * are single instructions. */
static bool keeps_label(LLVMValueRef instruction)
{
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    return opcode == LLVMFAdd || opcode == LLVMFSub || opcode == LLVMFMul || opcode == LLVMFDiv;
}

static void label_line(LLVMValueRef function, LLVMValueRef instruction)
{
    LLVMContextRef context = LLVMGetValueContext(instruction);
    LLVMMetadataRef at = known_location(instruction), own = LLVMGetSubprogram(function);
    if (!at || !own || LLVMDIScopeGetFile(LLVMDILocationGetScope(at)) != LLVMDIScopeGetFile(own))
        return;
    char section[sizeof "heddle.line.4294967295.4294967295"];
    int size = snprintf(section, sizeof section, "heddle.line.%u.%u", LLVMDILocationGetLine(at),
                        LLVMDILocationGetColumn(at));
    LLVMMetadataRef name = LLVMMDStringInContext2(context, section, (size_t)size);
    hd_ir_attach(instruction, "pcsections", &name, 1);
}

void hd_ir_label_lines(LLVMModuleRef module)
{
    HD_EACH_FUNCTION (function, module)
        HD_EACH_BLOCK (block, function)
            HD_EACH_INSTRUCTION (instruction, block)
                if (keeps_label(instruction))
                    label_line(function, instruction);
}
