/* What the functions of one module share: the LLVM form of each type, and debug info. */
#ifndef HD_SPMD_MODULE_H
#define HD_SPMD_MODULE_H

#include "ir/gang.h"
#include "sema/tree.h"

typedef struct HdSpmdOptions {
    const char *file;
    unsigned dwarf_version; /* 0 for no debug info beyond positions */
    bool is_instrumented;
    bool has_line_tables;
} HdSpmdOptions;

typedef struct HdSpmdModule {
    HdSpmdOptions options;
    HdArena *arena;
    HdTypes *types;
    unsigned width;
    bool wraps_signed_integers;
    LLVMModuleRef llvm;
    LLVMContextRef context;
    LLVMTypeRef bit, byte, int32, int64, pointer, mask;
    LLVMValueRef all_on, all_off;
    HdMap memory_types;
    HdMap strings; /* by their LLVM constant */
    struct HdDebugInfo *debug;
} HdSpmdModule;

void hd_spmd_module_begin(HdSpmdModule *module, HdArena *arena, const HdUnit *unit,
                          LLVMModuleRef llvm, HdSpmdOptions options);
void hd_spmd_module_end(HdSpmdModule *module);

/* The type of a scalar in a register, where a bool is i1. A reference is a pointer. */
LLVMTypeRef hd_spmd_value_type(HdSpmdModule *module, const HdType *type);
/* The type of an object in memory, where a bool is i8. An array is an LLVM array. A struct is
 * packed, and each member is followed by an array of padding; so is a vector's array. */
LLVMTypeRef hd_spmd_memory_type(HdSpmdModule *module, const HdType *type);

uint64_t hd_spmd_size(HdSpmdModule *module, const HdType *type);
/* The alignment to give a new object of this type. */
unsigned hd_spmd_alignment(HdSpmdModule *module, const HdType *type);

/* The number of members or elements of an aggregate, and the type and offset of one. */
uint64_t hd_spmd_part_count(const HdType *type);
const HdType *hd_spmd_part_type(HdSpmdModule *module, const HdType *type, uint64_t index);
uint64_t hd_spmd_part_offset(HdSpmdModule *module, const HdType *type, uint64_t index);

LLVMValueRef hd_spmd_private_constant(HdSpmdModule *module, LLVMValueRef value, const char *name);
/* The address of a C string. */
LLVMValueRef hd_spmd_string(HdSpmdModule *module, const char *text);

#endif
