#include "ir/globals.h"

#include <stdlib.h>
#include <string.h>

LLVMValueRef hd_ir_next_global(LLVMModuleRef module, LLVMValueRef global)
{
    if (LLVMIsAGlobalAlias(global))
        return LLVMGetNextGlobalAlias(global);
    LLVMValueRef next;
    if (LLVMIsAGlobalVariable(global)) {
        next = LLVMGetNextGlobal(global);
    } else {
        next = global ? LLVMGetNextFunction(global) : LLVMGetFirstFunction(module);
        next = next ? next : LLVMGetFirstGlobal(module);
    }
    return next ? next : LLVMGetFirstGlobalAlias(module);
}

LLVMValueRef hd_ir_named_global(LLVMModuleRef module, const char *name)
{
    LLVMValueRef found = LLVMGetNamedFunction(module, name);
    found = found ? found : LLVMGetNamedGlobal(module, name);
    return found ? found : LLVMGetNamedGlobalAlias(module, name, strlen(name));
}

bool hd_ir_is_local(LLVMValueRef global)
{
    LLVMLinkage linkage = LLVMGetLinkage(global);
    return linkage == LLVMInternalLinkage || linkage == LLVMPrivateLinkage;
}

const char *hd_ir_name(LLVMValueRef value)
{
    size_t size;
    const char *name = LLVMGetValueName2(value, &size);
    return size ? name : "";
}

const char *hd_ir_module_name(LLVMModuleRef module)
{
    size_t size;
    return LLVMGetModuleIdentifier(module, &size);
}

const char *hd_ir_string_attribute(HdArena *arena, LLVMValueRef function, const char *key)
{
    LLVMAttributeRef attribute =
        LLVMGetStringAttributeAtIndex(function, LLVMAttributeFunctionIndex, key, strlen(key));
    if (!attribute)
        return NULL;
    unsigned size;
    const char *value = LLVMGetStringAttributeValue(attribute, &size);
    return hd_arena_copy(arena, size ? value : "", size);
}

uint64_t hd_ir_number_attribute(HdArena *arena, LLVMValueRef function, const char *key)
{
    const char *text = hd_ir_string_attribute(arena, function, key);
    return text ? strtoull(text, NULL, 10) : 0;
}

void hd_ir_set_string_attribute(LLVMValueRef function, const char *key, const char *value)
{
    LLVMContextRef context = LLVMGetTypeContext(LLVMTypeOf(function));
    if (value)
        LLVMAddAttributeAtIndex(
            function, LLVMAttributeFunctionIndex,
            LLVMCreateStringAttribute(context, key, strlen(key), value, strlen(value)));
    else
        LLVMRemoveStringAttributeAtIndex(function, LLVMAttributeFunctionIndex, key, strlen(key));
}

const char *hd_ir_type_text(HdArena *arena, LLVMTypeRef type)
{
    char *message = LLVMPrintTypeToString(type);
    const char *text = hd_arena_copy(arena, message, strlen(message));
    LLVMDisposeMessage(message);
    return text;
}

void hd_ir_align_by_value(LLVMValueRef call)
{
    LLVMValueRef callee = LLVMGetCalledValue(call);
    for (unsigned index = 1; index <= LLVMCountParams(callee); index++) {
        LLVMAttributeRef alignment = hd_ir_attribute(callee, index, "align");
        if (alignment && hd_ir_attribute(callee, index, "byval"))
            LLVMAddCallSiteAttribute(call, index, alignment);
    }
}

LLVMValueRef hd_ir_private_constant(LLVMModuleRef module, const char *name, LLVMValueRef value)
{
    LLVMValueRef global = LLVMAddGlobal(module, LLVMTypeOf(value), name);
    LLVMSetInitializer(global, value);
    LLVMSetGlobalConstant(global, true);
    LLVMSetLinkage(global, LLVMPrivateLinkage);
    return global;
}
