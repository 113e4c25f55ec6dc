/* LLVM links a declaration to a definition of any type, and the calls then read the wrong
 * registers. So every shared name is compared first. */
#include "codegen/linker.h"

#include <llvm-c/Linker.h>
#include <llvm-c/Target.h>

#include "ir/globals.h"
#include "ir/text_place.h"

/* Each module has struct types of its own, so they are compared by their members. */
static bool types_match(HdArena *arena, LLVMTypeRef a, LLVMTypeRef b)
{
    if (a == b)
        return true;
    LLVMTypeKind kind = LLVMGetTypeKind(a);
    unsigned count = LLVMGetNumContainedTypes(a);
    if (kind != LLVMGetTypeKind(b) || count != LLVMGetNumContainedTypes(b))
        return false;
    if (!(kind == LLVMStructTypeKind && LLVMIsPackedStruct(a) == LLVMIsPackedStruct(b)) &&
        !(kind == LLVMArrayTypeKind && LLVMGetArrayLength2(a) == LLVMGetArrayLength2(b)) &&
        !(kind == LLVMFunctionTypeKind && LLVMIsFunctionVarArg(a) == LLVMIsFunctionVarArg(b)))
        return false;
    LLVMTypeRef *parts = hd_new_array(arena, LLVMTypeRef, 2 * (size_t)count);
    LLVMGetSubtypes(a, parts);
    LLVMGetSubtypes(b, parts + count);
    for (unsigned i = 0; i < count; i++)
        if (!types_match(arena, parts[i], parts[count + i]))
            return false;
    return true;
}

static bool is_function_type(LLVMTypeRef type)
{
    return LLVMGetTypeKind(type) == LLVMFunctionTypeKind;
}

static bool satisfies(HdArena *arena, LLVMValueRef definition, LLVMValueRef user)
{
    LLVMTypeRef defined = LLVMGlobalGetValueType(definition), wanted = LLVMGlobalGetValueType(user);
    if (LLVMTypeOf(definition) != LLVMTypeOf(user) ||
        is_function_type(defined) != is_function_type(wanted))
        return false;
    if (!is_function_type(defined)) {
        /* One variable has many spellings: an array of no length, or a union's other member. */
        LLVMTargetDataRef layout = LLVMGetModuleDataLayout(LLVMGetGlobalParent(definition));
        return !LLVMTypeIsSized(wanted) || !LLVMTypeIsSized(defined) ||
               LLVMABISizeOfType(layout, wanted) <= LLVMABISizeOfType(layout, defined);
    }
    if (LLVMIsAFunction(definition) && LLVMIsAFunction(user) &&
        LLVMGetFunctionCallConv(definition) != LLVMGetFunctionCallConv(user))
        return false;
    if (LLVMIsFunctionVarArg(wanted) && !LLVMCountParamTypes(wanted)) /* C's `int f();` */
        return types_match(arena, LLVMGetReturnType(defined), LLVMGetReturnType(wanted));
    return types_match(arena, defined, wanted);
}

static const char *describe(HdArena *arena, LLVMValueRef global)
{
    HdText text = {.arena = arena};
    hd_text_printf(&text, "'%s'", hd_ir_type_text(arena, LLVMGlobalGetValueType(global)));
    if (LLVMGetPointerAddressSpace(LLVMTypeOf(global)))
        hd_text_printf(&text, " in address space %u",
                       LLVMGetPointerAddressSpace(LLVMTypeOf(global)));
    if (LLVMIsAFunction(global) && LLVMGetFunctionCallConv(global) != LLVMCCallConv)
        hd_text_printf(&text, " with calling convention %u", LLVMGetFunctionCallConv(global));
    return text.bytes;
}

/* The global of `module` that linking would merge with one of another module, or NULL. */
static LLVMValueRef counterpart(LLVMModuleRef module, LLVMValueRef global)
{
    LLVMValueRef found =
        hd_ir_is_local(global) ? NULL : hd_ir_named_global(module, hd_ir_name(global));
    return found && !hd_ir_is_local(found) ? found : NULL;
}

static bool is_strong(LLVMValueRef global)
{
    return !LLVMIsDeclaration(global) && LLVMGetLinkage(global) == LLVMExternalLinkage;
}

static void check_pair(HdDiagnostics *diagnostics, HdArena *arena, LLVMValueRef ours,
                       LLVMValueRef theirs, HdLinkMode mode)
{
    if ((LLVMIsDeclaration(ours) && LLVMIsDeclaration(theirs)) ||
        LLVMGetLinkage(theirs) == LLVMAppendingLinkage)
        return;
    bool is_duplicate = mode == HD_LINK_ALL && is_strong(ours) && is_strong(theirs);
    bool ours_wins = is_strong(ours) || LLVMIsDeclaration(theirs);
    if (!is_duplicate &&
        (ours_wins ? satisfies(arena, ours, theirs) : satisfies(arena, theirs, ours)))
        return;
    const char *name = hd_ir_name(theirs);
    const char *first = hd_ir_module_name(LLVMGetGlobalParent(ours));
    HdLoc loc =
        hd_ir_text_place(diagnostics, hd_ir_module_name(LLVMGetGlobalParent(theirs)), name, "");
    if (is_duplicate)
        hd_error(diagnostics, loc, "'%s' is already defined in the module of '%s'", name, first);
    else
        hd_error(diagnostics, loc, "'%s' is %s here, but %s in the module of '%s'", name,
                 describe(arena, theirs), describe(arena, ours), first);
}

bool hd_check_link(HdDiagnostics *diagnostics, LLVMModuleRef module, LLVMModuleRef other,
                   HdLinkMode mode)
{
    size_t errors = diagnostics->errors;
    HdArena arena = {0};
    HD_EACH_GLOBAL(theirs, other)
    {
        LLVMValueRef ours = counterpart(module, theirs);
        if (ours && diagnostics->errors - errors < HD_MAX_ERRORS)
            check_pair(diagnostics, &arena, ours, theirs, mode);
    }
    hd_arena_release(&arena);
    return diagnostics->errors == errors;
}

bool hd_link_take(HdDiagnostics *diagnostics, LLVMModuleRef module, LLVMModuleRef other,
                  HdLinkMode mode)
{
    size_t errors = diagnostics->errors;
    HdArena arena = {0};
    HD_LIST(const char *) offered = {0};
    /* The linker takes a linkonce definition only if something refers to it. */
    HD_EACH_GLOBAL(theirs, other)
    {
        if (mode == HD_LINK_ALL || LLVMIsDeclaration(theirs) || hd_ir_is_local(theirs) ||
            LLVMGetLinkage(theirs) == LLVMAppendingLinkage)
            continue;
        LLVMSetLinkage(theirs, LLVMLinkOnceODRLinkage);
        LLVMValueRef ours = counterpart(module, theirs);
        if (!ours || LLVMIsDeclaration(ours))
            hd_push(&arena, &offered, hd_format(&arena, "%s", hd_ir_name(theirs)));
    }
    LLVMSetTarget(other, LLVMGetTarget(module));
    LLVMSetDataLayout(other, LLVMGetDataLayoutStr(module));
    if (LLVMLinkModules2(module, other) && diagnostics->errors == errors)
        hd_error(diagnostics, (HdLoc){0}, "the modules cannot be linked");
    HD_EACH (i, offered) {
        LLVMValueRef taken = hd_ir_named_global(module, offered.items[i]);
        if (taken && !LLVMIsDeclaration(taken))
            LLVMSetLinkage(taken, LLVMInternalLinkage);
    }
    hd_arena_release(&arena);
    return diagnostics->errors == errors;
}
