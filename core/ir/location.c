#include "ir/location.h"

#include <llvm-c/DebugInfo.h>

static HdLoc in_scope(HdArena *arena, LLVMMetadataRef scope, unsigned line, unsigned column)
{
    LLVMMetadataRef file = LLVMDIScopeGetFile(scope);
    if (!file)
        return (HdLoc){0};
    unsigned size;
    const char *name = LLVMDIFileGetFilename(file, &size);
    return (HdLoc){hd_arena_copy(arena, size ? name : "", size), line, column};
}

HdLoc hd_ir_location(HdArena *arena, LLVMValueRef instruction)
{
    for (LLVMMetadataRef at = LLVMInstructionGetDebugLoc(instruction); at;
         at = LLVMDILocationGetInlinedAt(at))
        if (LLVMDILocationGetLine(at))
            return in_scope(arena, LLVMDILocationGetScope(at), LLVMDILocationGetLine(at),
                            LLVMDILocationGetColumn(at));
    LLVMMetadataRef function =
        LLVMGetSubprogram(LLVMGetBasicBlockParent(LLVMGetInstructionParent(instruction)));
    return function ? in_scope(arena, function, LLVMDISubprogramGetLine(function), 1) : (HdLoc){0};
}
