/* Short forms of common LLVM-C sequences. A builder must be positioned inside a function. */
#ifndef HD_IR_BUILD_H
#define HD_IR_BUILD_H

#include <llvm-c/Core.h>

#include "base/arena.h"

/* The widest gang, and so the most lanes in a vector that the helpers here build. */
enum { HD_MAX_LANES = 256 };

typedef HD_LIST(LLVMValueRef) HdValues;

/* The body may not erase the current item. */
#define HD_EACH_FUNCTION(function, module)                                                         \
    for (LLVMValueRef function = LLVMGetFirstFunction(module); function;                           \
         function = LLVMGetNextFunction(function))
#define HD_EACH_BLOCK(block, function)                                                             \
    for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block;                        \
         block = LLVMGetNextBasicBlock(block))
#define HD_EACH_INSTRUCTION(instruction, block)                                                    \
    for (LLVMValueRef instruction = LLVMGetFirstInstruction(block); instruction;                   \
         instruction = LLVMGetNextInstruction(instruction))
#define HD_EACH_USE(use, value)                                                                    \
    for (LLVMUseRef use = LLVMGetFirstUse(value); use; use = LLVMGetNextUse(use))

/* 0 for a type that is not a fixed vector. */
unsigned hd_ir_lanes(LLVMTypeRef type);
/* Whether a type is a struct or an array. */
bool hd_ir_is_aggregate(LLVMTypeRef type);
/* The fields of a struct, the elements of an array or the lanes of a vector; 0 for other types. */
uint64_t hd_ir_part_count(LLVMTypeRef type);
LLVMTypeRef hd_ir_part_type(LLVMTypeRef type, uint64_t index);
/* A vector's element type; any other type itself. */
LLVMTypeRef hd_ir_scalar_type(LLVMTypeRef type);
/* `scalar`, in a vector if `shape` is one. */
LLVMTypeRef hd_ir_type_like(LLVMTypeRef scalar, LLVMTypeRef shape);

/* An integer constant, in every lane if the type is a vector. */
LLVMValueRef hd_ir_int(LLVMTypeRef type, int64_t value);
/* The reverse, for up to 64 bits, read as signed. False for any other value. */
bool hd_ir_read_int(LLVMValueRef value, int64_t *number);
/* How many lanes of a value are worth reading, each of which costs a look-up: 1 for a constant that
 * is plainly the same in all, and 0 for a scalar. */
unsigned hd_ir_distinct_lanes(LLVMValueRef value);
/* The constant <0, step, 2 * step, ...> of an integer vector type. */
LLVMValueRef hd_ir_ramp(LLVMTypeRef type, int64_t step);
bool hd_ir_is_all_ones(LLVMValueRef value);
/* Whether a value is a vector of several i1. */
bool hd_ir_is_mask(LLVMValueRef value);
/* Whether a value is a pointer, or a vector of them. */
bool hd_ir_is_pointer(LLVMValueRef value);
/* Whether a pointer is a variable or a `noalias` parameter, which no other of those overlaps. */
bool hd_ir_is_distinct_object(LLVMValueRef pointer);
/* Whether a value is a branch that has a condition. */
bool hd_ir_is_conditional(LLVMValueRef value);
/* Whether it is an integer division or remainder. */
bool hd_ir_is_division(LLVMOpcode opcode);
/* The scalar that a shuffle puts in every lane; NULL for any other value. */
LLVMValueRef hd_ir_splat_source(LLVMValueRef value);
/* The same, but some lanes may be undefined. */
LLVMValueRef hd_ir_only_scalar(LLVMValueRef value);
/* Which operand of its user a use is. */
unsigned hd_ir_operand_number(LLVMUseRef use);
int64_t hd_ir_instruction_count(LLVMValueRef function);

LLVMModuleRef hd_ir_builder_module(LLVMBuilderRef builder);
/* Appends an empty block to the builder's function. */
LLVMBasicBlockRef hd_ir_new_block(LLVMBuilderRef builder, const char *name);
/* The same, but just after the builder's block. */
LLVMBasicBlockRef hd_ir_next_block(LLVMBuilderRef builder, const char *name);

/* The number of the lowest bit that is set; there must be one. */
LLVMValueRef hd_ir_lowest_bit(LLVMBuilderRef builder, LLVMValueRef bits);
LLVMValueRef hd_ir_clear_lowest_bit(LLVMBuilderRef builder, LLVMValueRef bits);
/* An integer operation whose right operand is a constant. */
LLVMValueRef hd_ir_by_constant(LLVMBuilderRef builder, LLVMOpcode opcode, LLVMValueRef value,
                               int64_t number);
LLVMValueRef hd_ir_splat(LLVMBuilderRef builder, LLVMValueRef scalar, unsigned lanes);
/* The lanes of a and b together that `from` names; a negative one gives poison. */
LLVMValueRef hd_ir_pick_lanes(LLVMBuilderRef builder, LLVMValueRef a, LLVMValueRef b,
                              const int *from, unsigned count);
/* `count` lanes of a and b together, from `first` on; those past their end are poison. `b` may be
 * NULL. */
LLVMValueRef hd_ir_take_lanes(LLVMBuilderRef builder, LLVMValueRef a, LLVMValueRef b,
                              unsigned first, unsigned count);
/* The first `lanes` lanes of some equal pieces put end to end. It overwrites the array. */
LLVMValueRef hd_ir_concatenate(LLVMBuilderRef builder, LLVMValueRef *pieces, unsigned count,
                               unsigned lanes);

/* Calls an LLVM intrinsic that exists; `overloads` are the types in its mangled name. */
LLVMValueRef hd_ir_intrinsic(LLVMBuilderRef builder, const char *name, LLVMTypeRef *overloads,
                             unsigned overload_count, LLVMValueRef *arguments, unsigned count);
/* The same for one that is overloaded on the type of its first argument alone. */
LLVMValueRef hd_ir_simple_intrinsic(LLVMBuilderRef builder, const char *name,
                                    LLVMValueRef *arguments, unsigned count);
/* Calls an external function, declaring it from the arguments' types if the module lacks it. */
LLVMValueRef hd_ir_call_named(LLVMBuilderRef builder, const char *name, LLVMTypeRef result,
                              LLVMValueRef *arguments, unsigned count);
/* The same for one whose parameters after the first `fixed` are "...". */
LLVMValueRef hd_ir_call_variadic(LLVMBuilderRef builder, const char *name, LLVMTypeRef result,
                                 unsigned fixed, LLVMValueRef *arguments, unsigned count);

/* LLVM's number for an enum attribute. */
unsigned hd_ir_attribute_kind(const char *name);
/* Adds an enum attribute to a function or a call; `index` is as in LLVMAddAttributeAtIndex. */
void hd_ir_add_attribute(LLVMValueRef target, LLVMAttributeIndex index, const char *name,
                         uint64_t value);

void hd_ir_remove_attribute(LLVMValueRef function, const char *name);
/* A tag is a string attribute of a call, without a value. */
void hd_ir_tag_call(LLVMValueRef call, const char *tag);
bool hd_ir_has_tag(LLVMValueRef call, const char *tag);

/* A function's enum attribute; NULL if it lacks it. */
LLVMAttributeRef hd_ir_attribute(LLVMValueRef function, LLVMAttributeIndex index, const char *name);
/* Likewise for a parameter; NULL for any other value. */
LLVMAttributeRef hd_ir_parameter_attribute(LLVMValueRef value, const char *name);
/* The alignment that a call gives an argument, counted from 0; 1 if it gives none. */
unsigned hd_ir_argument_alignment(LLVMValueRef call, unsigned index);
/* The function with a body that a value calls; NULL if it is no such call. */
LLVMValueRef hd_ir_defined_callee(LLVMValueRef value);
/* Whether a value is a call of an intrinsic, named without its overloaded types. */
bool hd_ir_calls_intrinsic(LLVMValueRef value, const char *name);
bool hd_ir_calls_one_of(LLVMValueRef value, const char *const *names, size_t count);
/* Whether it is an assumption or the declaration of a scope, which only inform the optimizer. */
bool hd_ir_is_hint(LLVMValueRef value);

/* Loads or stores a vector under a mask. A vector of pointers gathers or scatters, and one pointer
 * with a mask that is all on gives a plain access. Idle lanes of a load are undefined. */
LLVMValueRef hd_ir_masked_load(LLVMBuilderRef builder, LLVMTypeRef type, LLVMValueRef address,
                               LLVMValueRef mask, unsigned alignment);
LLVMValueRef hd_ir_masked_store(LLVMBuilderRef builder, LLVMValueRef value, LLVMValueRef address,
                                LLVMValueRef mask, unsigned alignment);

#endif
