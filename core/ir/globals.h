/* Functions, variables and aliases, treated alike. */
#ifndef HD_IR_GLOBALS_H
#define HD_IR_GLOBALS_H

#include "ir/build.h"

/* The body may not erase the current item. */
#define HD_EACH_GLOBAL(global, module)                                                             \
    for (LLVMValueRef global = hd_ir_next_global(module, NULL); global;                            \
         global = hd_ir_next_global(module, global))

/* The first after NULL, and NULL after the last. */
LLVMValueRef hd_ir_next_global(LLVMModuleRef module, LLVMValueRef global);
/* NULL if there is none. */
LLVMValueRef hd_ir_named_global(LLVMModuleRef module, const char *name);
/* Whether other modules cannot refer to it. */
bool hd_ir_is_local(LLVMValueRef global);
/* Adds a constant that only this module can name. */
LLVMValueRef hd_ir_private_constant(LLVMModuleRef module, const char *name, LLVMValueRef value);

/* These last until the name changes. */
const char *hd_ir_name(LLVMValueRef value);
const char *hd_ir_module_name(LLVMModuleRef module);

/* A function's string attribute, or NULL. */
const char *hd_ir_string_attribute(HdArena *arena, LLVMValueRef function, const char *key);
/* The same as a decimal number; 0 if it is absent. */
uint64_t hd_ir_number_attribute(HdArena *arena, LLVMValueRef function, const char *key);
/* A NULL value removes it. */
void hd_ir_set_string_attribute(LLVMValueRef function, const char *key, const char *value);

/* As IR spells it. */
const char *hd_ir_type_text(HdArena *arena, LLVMTypeRef type);
/* Gives a direct call the alignments of its callee's byval parameters, which LLVM does not look up.
 */
void hd_ir_align_by_value(LLVMValueRef call);

#endif
