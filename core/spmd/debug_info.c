#include "spmd/debug_info.h"

#include <llvm-c/Core.h>
#include <llvm-c/DebugInfo.h>
#include <string.h>

struct HdDebugInfo {
    HdArena *arena;
    LLVMContextRef context;
    LLVMDIBuilderRef builder;
    HdMap files; /* by the address of the name */
};

static LLVMMetadataRef file_node(HdDebugInfo *debug, const char *name)
{
    LLVMMetadataRef file = hd_map_get(&debug->files, name);
    if (!file) {
        file = LLVMDIBuilderCreateFile(debug->builder, name, strlen(name), "", 0);
        hd_map_put(debug->arena, &debug->files, name, file);
    }
    return file;
}

HdDebugInfo *hd_debug_info_begin(HdArena *arena, LLVMModuleRef module, const char *file)
{
    static const char producer[] = "heddle";
    static const char version_key[] = "Debug Info Version";
    HdDebugInfo *debug = hd_new(arena, HdDebugInfo);
    debug->arena = arena;
    debug->context = LLVMGetModuleContext(module);
    debug->builder = LLVMCreateDIBuilder(module);
    LLVMDIBuilderCreateCompileUnit(debug->builder, LLVMDWARFSourceLanguageC99,
                                   file_node(debug, file), producer, sizeof producer - 1, true, "",
                                   0, 0, "", 0, LLVMDWARFEmissionNone, 0, false, false, "", 0, "",
                                   0);
    LLVMValueRef version =
        LLVMConstInt(LLVMInt32TypeInContext(debug->context), LLVMDebugMetadataVersion(), false);
    LLVMAddModuleFlag(module, LLVMModuleFlagBehaviorWarning, version_key, sizeof version_key - 1,
                      LLVMValueAsMetadata(version));
    return debug;
}

void hd_debug_info_end(HdDebugInfo *debug)
{
    LLVMDIBuilderFinalize(debug->builder);
    LLVMDisposeDIBuilder(debug->builder);
}

LLVMMetadataRef hd_debug_info_function(HdDebugInfo *debug, LLVMValueRef function, const char *name,
                                       HdLoc loc)
{
    LLVMMetadataRef file = file_node(debug, loc.file);
    LLVMMetadataRef type =
        LLVMDIBuilderCreateSubroutineType(debug->builder, file, NULL, 0, LLVMDIFlagZero);
    LLVMMetadataRef scope =
        LLVMDIBuilderCreateFunction(debug->builder, file, name, strlen(name), "", 0, file, loc.line,
                                    type, false, true, loc.line, LLVMDIFlagZero, true);
    LLVMSetSubprogram(function, scope);
    return scope;
}

LLVMMetadataRef hd_debug_info_location(HdDebugInfo *debug, LLVMMetadataRef scope, HdLoc loc)
{
    LLVMMetadataRef file = file_node(debug, loc.file);
    if (file != LLVMDIScopeGetFile(scope))
        scope = LLVMDIBuilderCreateLexicalBlockFile(debug->builder, scope, file, 0);
    return LLVMDIBuilderCreateDebugLocation(debug->context, loc.line, loc.column, scope, NULL);
}
