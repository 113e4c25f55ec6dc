/* Debug info. Every instruction has a source position, so that passes can report at a line. Types,
 * scopes and variables are added, and DWARF is written, only when a DWARF version is given. */
#ifndef HD_SPMD_DEBUG_INFO_H
#define HD_SPMD_DEBUG_INFO_H

#include "spmd/module.h"

typedef struct HdDebugInfo {
    LLVMDIBuilderRef builder;
    LLVMMetadataRef unit;
    HdMap files; /* by the address of the name */
    HdMap types;
    HD_LIST(const HdType *) structs; /* each stands as a placeholder until the unit ends */
} HdDebugInfo;

void hd_debug_info_begin(HdSpmdModule *module);
void hd_debug_info_end(HdSpmdModule *module);

LLVMMetadataRef hd_debug_info_file(HdSpmdModule *module, const char *name);
/* Makes a function able to hold positions, and returns its scope. */
LLVMMetadataRef hd_debug_info_function(HdSpmdModule *module, LLVMValueRef function,
                                       const HdFunction *source);
LLVMMetadataRef hd_debug_info_location(HdSpmdModule *module, LLVMMetadataRef scope, HdLoc loc);
void hd_debug_info_global(HdSpmdModule *module, LLVMValueRef global, const HdVariable *variable);

/* debug_types.c */

/* NULL for void. */
LLVMMetadataRef hd_debug_type(HdSpmdModule *module, const HdType *type);
void hd_debug_define_structs(HdSpmdModule *module);

#endif
