#include "spmd/observe.h"

#include <llvm-c/DebugInfo.h>
#include <string.h>

#include "ir/metadata.h"
#include "spmd/debug_info.h"

bool hd_spmd_is_debugged(const HdSpmd *spmd)
{
    return spmd->scope && spmd->module->options.dwarf_version;
}

LLVMMetadataRef hd_spmd_open_scope(HdSpmd *spmd, HdLoc loc)
{
    LLVMMetadataRef outer = spmd->scope;
    if (hd_spmd_is_debugged(spmd))
        spmd->scope = LLVMDIBuilderCreateLexicalBlock(spmd->module->debug->builder, outer,
                                                      hd_debug_info_file(spmd->module, loc.file),
                                                      loc.line, loc.column);
    return outer;
}

void hd_spmd_describe(HdSpmd *spmd, const HdVariable *variable, HdPlace place, unsigned parameter)
{
    if (!hd_spmd_is_debugged(spmd))
        return;
    HdSpmdModule *module = spmd->module;
    LLVMDIBuilderRef builder = module->debug->builder;
    LLVMMetadataRef file = hd_debug_info_file(module, variable->loc.file);
    LLVMMetadataRef type = hd_debug_type(module, variable->type);
    const char *name = variable->name;
    unsigned line = variable->loc.line;
    LLVMMetadataRef node =
        parameter ? LLVMDIBuilderCreateParameterVariable(builder, spmd->scope, name, strlen(name),
                                                         parameter, file, line, type, true,
                                                         LLVMDIFlagZero)
                  : LLVMDIBuilderCreateAutoVariable(builder, spmd->scope, name, strlen(name), file,
                                                    line, type, true, LLVMDIFlagZero, 0);
    LLVMDIBuilderInsertDeclareRecordAtEnd(
        builder, place.address, node, LLVMDIBuilderCreateExpression(builder, NULL, 0),
        hd_debug_info_location(module, spmd->scope, variable->loc),
        LLVMGetInsertBlock(spmd->entry));
}

void hd_spmd_describe_mask(HdSpmd *spmd, HdLoc loc)
{
    if (!hd_spmd_is_debugged(spmd))
        return;
    HdVariable mask = {"__mask", loc, hd_type_basic(spmd->module->types, HD_TYPE_BOOL, HD_VARYING),
                       .storage = HD_STORAGE_LOCAL};
    HdPlace place = hd_spmd_local(spmd, mask.type, true);
    hd_spmd_describe(spmd, &mask, place, 0);
    spmd->shown_mask = place.address;
    hd_spmd_show_mask(spmd);
}

static const char shown_mark[] = "heddle.shown";

bool hd_spmd_only_shows_mask(LLVMValueRef instruction)
{
    return LLVMIsAZExtInst(instruction) && hd_ir_metadata(instruction, shown_mark);
}

void hd_spmd_show_mask(HdSpmd *spmd)
{
    if (!spmd->shown_mask)
        return;
    /* On a line of its own, the store would come after that line's breakpoint. */
    LLVMMetadataRef location = LLVMGetCurrentDebugLocation2(spmd->builder);
    LLVMSetCurrentDebugLocation2(spmd->builder, NULL);
    LLVMValueRef bytes =
        LLVMBuildZExt(spmd->builder, spmd->mask, LLVMGetAllocatedType(spmd->shown_mask), "");
    if (LLVMIsAInstruction(bytes))
        hd_ir_attach(bytes, shown_mark, NULL, 0);
    LLVMBuildStore(spmd->builder, bytes, spmd->shown_mask);
    LLVMSetCurrentDebugLocation2(spmd->builder, location);
}

void hd_spmd_instrument(HdSpmd *spmd, const char *note)
{
    HdSpmdModule *module = spmd->module;
    if (!module->options.is_instrumented || !spmd->scope || !spmd->mask)
        return;
    LLVMValueRef arguments[] = {
        hd_spmd_string(module, spmd->loc.file),
        hd_spmd_string(module, note),
        hd_ir_int(module->int32, spmd->loc.line),
        LLVMBuildIntCast2(spmd->builder, hd_gang_bits(spmd->builder, spmd->mask), module->int64,
                          false, ""),
    };
    hd_ir_call_named(spmd->builder, "ISPCInstrument", LLVMVoidTypeInContext(module->context),
                     arguments, HD_COUNT(arguments));
}
