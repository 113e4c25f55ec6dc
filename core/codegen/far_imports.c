/* LLVM-C can neither see nor clear `dso_local`, so each import is declared afresh. */
#include "codegen/far_imports.h"

#include <string.h>

#include "base/text.h"
#include "ir/globals.h"

static LLVMValueRef redeclare_function(HdArena *arena, LLVMModuleRef module, LLVMValueRef old)
{
    LLVMValueRef fresh = LLVMAddFunction(module, "", LLVMGlobalGetValueType(old));
    LLVMSetFunctionCallConv(fresh, LLVMGetFunctionCallConv(old));
    for (int index = LLVMAttributeFunctionIndex; index <= (int)LLVMCountParams(old); index++) {
        unsigned count = LLVMGetAttributeCountAtIndex(old, index);
        LLVMAttributeRef *attributes = hd_new_array(arena, LLVMAttributeRef, count);
        LLVMGetAttributesAtIndex(old, index, attributes);
        for (unsigned i = 0; i < count; i++)
            LLVMAddAttributeAtIndex(fresh, index, attributes[i]);
    }
    return fresh;
}

static LLVMValueRef redeclare_variable(LLVMModuleRef module, LLVMValueRef old)
{
    LLVMValueRef fresh = LLVMAddGlobal(module, LLVMGlobalGetValueType(old), "");
    LLVMSetGlobalConstant(fresh, LLVMIsGlobalConstant(old));
    LLVMSetAlignment(fresh, LLVMGetAlignment(old));
    return fresh;
}

void hd_allow_far_imports(HdArena *arena, LLVMModuleRef module)
{
    HD_LIST(LLVMValueRef) imports = {0};
    HD_EACH_GLOBAL(global, module)
    if (LLVMIsDeclaration(global) && !LLVMGetPointerAddressSpace(LLVMTypeOf(global)) &&
        !hd_starts_with(hd_ir_name(global), "llvm."))
        hd_push(arena, &imports, global);
    HD_EACH (i, imports) {
        LLVMValueRef old = imports.items[i];
        bool is_function = LLVMIsAFunction(old);
        LLVMValueRef fresh =
            is_function ? redeclare_function(arena, module, old) : redeclare_variable(module, old);
        LLVMSetLinkage(fresh, LLVMGetLinkage(old));
        const char *name = hd_format(arena, "%s", hd_ir_name(old));
        LLVMReplaceAllUsesWith(old, fresh);
        (is_function ? LLVMDeleteFunction : LLVMDeleteGlobal)(old);
        LLVMSetValueName2(fresh, name, strlen(name));
    }
}
