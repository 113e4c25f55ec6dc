#include "spmd/debug_info.h"

#include <llvm-c/DebugInfo.h>
#include <string.h>

#include "ir/location.h"

LLVMMetadataRef hd_debug_info_file(HdSpmdModule *module, const char *name)
{
    HdDebugInfo *debug = module->debug;
    LLVMMetadataRef file = hd_map_get(&debug->files, name);
    if (!file) {
        /* With no working directory in it, an object is the same wherever it is built. */
        file = LLVMDIBuilderCreateFile(debug->builder, name, strlen(name), "", 0);
        hd_map_put(module->arena, &debug->files, name, file);
    }
    return file;
}

static void add_flag(HdSpmdModule *module, const char *key, unsigned value)
{
    LLVMAddModuleFlag(module->llvm, LLVMModuleFlagBehaviorWarning, key, strlen(key),
                      LLVMValueAsMetadata(hd_ir_int(module->int32, value)));
}

/* The program sees these as constants; a debugger needs them in memory. */
static void describe_built_in(HdSpmdModule *module, const char *name, LLVMValueRef value)
{
    HdRate rate = hd_ir_lanes(LLVMTypeOf(value)) ? HD_VARYING : HD_UNIFORM;
    LLVMValueRef global = LLVMAddGlobal(module->llvm, LLVMTypeOf(value),
                                        hd_format(module->arena, "__%s_x%u", name, module->width));
    LLVMSetInitializer(global, value);
    LLVMSetGlobalConstant(global, true);
    LLVMSetLinkage(global, LLVMWeakODRLinkage);
    LLVMSetVisibility(global, LLVMHiddenVisibility);
    HdVariable variable = {name,
                           {.file = module->options.file},
                           hd_type_basic(module->types, HD_TYPE_INT32, rate),
                           .storage = HD_STORAGE_STATIC};
    hd_debug_info_global(module, global, &variable);
}

void hd_debug_info_begin(HdSpmdModule *module)
{
    static const char producer[] = "heddle";
    unsigned dwarf = module->options.dwarf_version;
    bool has_lines = module->options.has_line_tables;
    LLVMDWARFEmissionKind kind = dwarf       ? LLVMDWARFEmissionFull
                                 : has_lines ? LLVMDWARFEmissionLineTablesOnly
                                             : LLVMDWARFEmissionNone;
    HdDebugInfo *debug = module->debug = hd_new(module->arena, HdDebugInfo);
    debug->builder = LLVMCreateDIBuilder(module->llvm);
    debug->unit = LLVMDIBuilderCreateCompileUnit(debug->builder, LLVMDWARFSourceLanguageC99,
                                                 hd_debug_info_file(module, module->options.file),
                                                 producer, sizeof producer - 1, true, "", 0, 0, "",
                                                 0, kind, 0, false, false, "", 0, "", 0);
    add_flag(module, "Debug Info Version", LLVMDebugMetadataVersion());
    if (has_lines)
        add_flag(module, HD_LINE_TABLES_FLAG, 1);
    if (!dwarf)
        return;
    add_flag(module, "Dwarf Version", dwarf);
    describe_built_in(module, "programIndex",
                      hd_ir_ramp(LLVMVectorType(module->int32, module->width), 1));
    describe_built_in(module, "programCount", hd_ir_int(module->int32, module->width));
}

void hd_debug_info_end(HdSpmdModule *module)
{
    hd_debug_define_structs(module);
    LLVMDIBuilderFinalize(module->debug->builder);
    LLVMDisposeDIBuilder(module->debug->builder);
}

LLVMMetadataRef hd_debug_info_function(HdSpmdModule *module, LLVMValueRef function,
                                       const HdFunction *source)
{
    LLVMDIBuilderRef builder = module->debug->builder;
    LLVMMetadataRef file = hd_debug_info_file(module, source->loc.file);
    LLVMMetadataRef type =
        module->options.dwarf_version
            ? hd_debug_type(module, source->type)
            : LLVMDIBuilderCreateSubroutineType(builder, file, NULL, 0, LLVMDIFlagZero);
    LLVMMetadataRef scope = LLVMDIBuilderCreateFunction(
        builder, file, source->name, strlen(source->name), "", 0, file, source->loc.line, type,
        source->linkage == HD_LINKAGE_STATIC, true, source->loc.line, LLVMDIFlagPrototyped, true);
    LLVMSetSubprogram(function, scope);
    return scope;
}

LLVMMetadataRef hd_debug_info_location(HdSpmdModule *module, LLVMMetadataRef scope, HdLoc loc)
{
    LLVMMetadataRef file = hd_debug_info_file(module, loc.file);
    if (file != LLVMDIScopeGetFile(scope))
        scope = LLVMDIBuilderCreateLexicalBlockFile(module->debug->builder, scope, file, 0);
    return LLVMDIBuilderCreateDebugLocation(module->context, loc.line, loc.column, scope, NULL);
}

void hd_debug_info_global(HdSpmdModule *module, LLVMValueRef global, const HdVariable *variable)
{
    if (!module->options.dwarf_version || !variable->loc.file)
        return;
    HdDebugInfo *debug = module->debug;
    LLVMGlobalAddDebugInfo(
        global, LLVMDIBuilderCreateGlobalVariableExpression(
                    debug->builder, debug->unit, variable->name, strlen(variable->name), "", 0,
                    hd_debug_info_file(module, variable->loc.file), variable->loc.line,
                    hd_debug_type(module, variable->type), variable->storage != HD_STORAGE_GLOBAL,
                    LLVMDIBuilderCreateExpression(debug->builder, NULL, 0), NULL, 0));
}
