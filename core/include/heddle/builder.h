/* Builds kernels by calls, on the same checker as source text. This header is C99, and also C++.
 *
 *     static void build(HdBuilder *b, void *user)
 *     {
 *         HdField parameters[] = {{"x", hd_build_type(b, "uniform float[]")},
 *                                 {"n", hd_build_type(b, "uniform int")}};
 *         hd_build_function(b, "roots", HD_BUILD_EXPORT, hd_build_type(b, "void"), parameters, 2);
 *         HdBuiltRange range = {"i", hd_build_int(b, 0), hd_build_name(b, "n")};
 *         hd_build_foreach(b, &range, 1, false);
 *         HdNode x = hd_build_index(b, hd_build_name(b, "x"), hd_build_name(b, "i"));
 *         hd_build_assign(b, x, "=", hd_build_call(b, hd_build_name(b, "sqrt"), &x, 1));
 *         hd_build_end(b);
 *         hd_build_end(b);
 *     }
 *     HdProgram *program = hd_compile(&(HdOptions){.build = build}, &report);
 *
 * The callback. It runs after any source text, whose functions, templates, types and variables it
 * can name, as it can the standard library's. It may run again for another target or width. It must
 * return, and may not use the context. The builder and its handles last until it does.
 *
 * Failure. A call that fails reports an error at the current line, and returns false or a zeroed
 * handle. So does every call after it, in silence: nest calls freely, and check once or never.
 * Zeroed, stale and foreign handles, NULL text and calls out of order are such failures.
 *
 * Evaluation. Calls build code in the order in which they are made.
 *   - A value is computed once, where it is made, however often it is used. One that is never used
 *     and has no effect is left out. Chains may be of any length.
 *   - A place, such as a variable, a[i], *p or s.x, has its address fixed where it is made. Each
 *     call that is given the place reads or writes what is there then.
 *   - A node can be used until the block in which it was made ends. Constants, functions, global
 *     variables and types can be used anywhere.
 */
#ifndef HEDDLE_BUILDER_H
#define HEDDLE_BUILDER_H

#include "heddle/heddle.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* A value, a place or a function. A zeroed handle is "none", and has a slot of 0. */
typedef struct HdNode {
    uint64_t owner, slot;
} HdNode;

/* Handles of the same type have the same slot. */
typedef struct HdBuiltType {
    uint64_t owner, slot;
} HdBuiltType;

/* ---- The builder ----------------------------------------------------------------------------- */

/* Where later calls are said to be, in diagnostics and debug info. NULL keeps the file. */
void hd_build_locate(HdBuilder *b, const char *file, uint32_t line);
/* Gives the text of a file that hd_build_locate names, so that diagnostics show its lines. */
void hd_build_quote(HdBuilder *b, const char *file, const char *text);
/* The cause of the first failure; NULL if there has been none. */
const char *hd_build_failure(const HdBuilder *b);
/* Fails the build, for a reason of the caller's own. */
void hd_build_fail(HdBuilder *b, const char *message);
void hd_build_warn(HdBuilder *b, const char *message);
/* The lanes in a gang. */
unsigned hd_build_width(const HdBuilder *b);

/* ---- Types ----------------------------------------------------------------------------------- */

/* Any type as a cast would spell it: "float", "const uniform Ray * uniform", "int8<4>[16]". As in
 * source, a type need not have a rate, and then gets the default of the place where it is used. */
HdBuiltType hd_build_type(HdBuilder *b, const char *spelling);
/* From HD_DATA_VOID to HD_DATA_DOUBLE, with no rate. */
HdBuiltType hd_build_scalar(HdBuilder *b, HdDataKind kind);
/* These three replace what the type had. Of a pointer, they qualify the pointer itself. */
HdBuiltType hd_build_uniform(HdBuilder *b, HdBuiltType type);
HdBuiltType hd_build_varying(HdBuilder *b, HdBuiltType type);
HdBuiltType hd_build_const(HdBuilder *b, HdBuiltType type);
HdBuiltType hd_build_pointer(HdBuilder *b, HdBuiltType element);
HdBuiltType hd_build_reference(HdBuilder *b, HdBuiltType element);
/* A count of 0 is for a parameter, or leaves the size to an initializer. */
HdBuiltType hd_build_array(HdBuilder *b, HdBuiltType element, uint64_t count);
HdBuiltType hd_build_vector(HdBuilder *b, HdBuiltType element, uint64_t count);

/* A member or a parameter. */
typedef struct HdField {
    const char *name;
    HdBuiltType type;
} HdField;

/* To point at a struct before it is defined, spell it: "struct Node *". */
HdBuiltType hd_build_struct(HdBuilder *b, const char *name, const HdField *members, size_t count);

typedef struct HdBuiltTypeInfo {
    HdDataKind kind;
    const char *name; /* as a programmer writes it */
    bool is_const, is_uniform, is_varying;
    HdBuiltType element; /* what is pointed at, referred to, repeated or returned; or none */
    uint64_t count;      /* of elements, members or parameters */
} HdBuiltTypeInfo;

bool hd_build_describe(HdBuilder *b, HdBuiltType type, HdBuiltTypeInfo *info);
/* Of a place, the type that reading it gives. */
HdBuiltType hd_build_type_of(HdBuilder *b, HdNode node);

typedef struct HdNodeInfo {
    HdBuiltType type; /* none for a function, a list or a call that gave nothing */
    bool is_place, is_void;
    bool has_effect; /* it is computed even if it is never used */
} HdNodeInfo;

/* Unlike hd_build_type_of, this takes any node that a call has just given. */
bool hd_build_inspect(HdBuilder *b, HdNode node, HdNodeInfo *info);

/* ---- Expressions ----------------------------------------------------------------------------- */

/* Uniform constants. One of a given kind is converted to it, as by a cast. */
HdNode hd_build_int(HdBuilder *b, int32_t value);
HdNode hd_build_float(HdBuilder *b, float value);
HdNode hd_build_integer(HdBuilder *b, HdDataKind kind, int64_t value);
HdNode hd_build_real(HdBuilder *b, HdDataKind kind, double value);
HdNode hd_build_null(HdBuilder *b);
HdNode hd_build_sizeof(HdBuilder *b, HdBuiltType type);
/* __nvvm_reflect("key") */
HdNode hd_build_reflect(HdBuilder *b, const char *key);

/* What the name means here: a variable, a parameter, an enumerator, a built-in such as
 * programIndex, or all the overloads of a function. A template may be given arguments: "sum<float,
 * 4>". */
HdNode hd_build_name(HdBuilder *b, const char *name);
/* What a place holds now, as a value that later assignments leave alone. */
HdNode hd_build_read(HdBuilder *b, HdNode place);

/* `op` is one of + - ! ~ * & */
HdNode hd_build_unary(HdBuilder *b, const char *op, HdNode operand);
/* `op` is one of + - * / % << >> & | ^ == != < <= > >= && || */
HdNode hd_build_binary(HdBuilder *b, HdNode left, const char *op, HdNode right);
/* test ? yes : no. The operands of this, && and || were made before it, so guard them to keep
 * lanes from an effect or a fault. */
HdNode hd_build_select(HdBuilder *b, HdNode test, HdNode yes, HdNode no);
/* What is made between these two is computed by the choice that is given the result, and only for
 * the lanes that choose it. The result has one use: as `yes` or `no`, or on the right of && or ||.
 * Like a loop's test, a guard holds no declarations, blocks or jumps. */
bool hd_build_guard(HdBuilder *b);
HdNode hd_build_end_guard(HdBuilder *b, HdNode value);
/* A list can be cast to a struct or a vector, which is varying if an item is and it has no rate. */
HdNode hd_build_cast(HdBuilder *b, HdBuiltType type, HdNode operand);
HdNode hd_build_index(HdBuilder *b, HdNode sequence, HdNode index);
/* A struct's member or a vector's swizzle, also through a pointer. */
HdNode hd_build_member(HdBuilder *b, HdNode whole, const char *name);
/* The call is made whether or not its result is used. */
HdNode hd_build_call(HdBuilder *b, HdNode callee, const HdNode *arguments, size_t count);
/* { items }, for one use as an initializer, in a cast or in a list. Its places are read then. */
HdNode hd_build_list(HdBuilder *b, const HdNode *items, size_t count);

/* ---- Declarations ---------------------------------------------------------------------------- */

typedef enum HdBuildFlag {
    HD_BUILD_STATIC = 1 << 0,
    HD_BUILD_EXTERN = 1 << 1,
    HD_BUILD_EXTERN_C = 1 << 2,
    /* The rest are for functions. */
    HD_BUILD_EXPORT = 1 << 4,
    HD_BUILD_INLINE = 1 << 5,
    HD_BUILD_NOINLINE = 1 << 6,
    HD_BUILD_TASK = 1 << 7,
    HD_BUILD_UNMASKED = 1 << 8
} HdBuildFlag;

/* A local variable or, outside a function, a global one. The initializer may be none. The name may
 * be NULL if the linker has no need of it. */
HdNode hd_build_variable(HdBuilder *b, const char *name, unsigned flags, HdBuiltType type,
                         HdNode initializer);
/* Declares a function that is defined later, or elsewhere. */
HdNode hd_build_prototype(HdBuilder *b, const char *name, unsigned flags, HdBuiltType result,
                          const HdField *parameters, size_t count);
/* Opens a function's body, in which hd_build_name gives the parameters. */
HdNode hd_build_function(HdBuilder *b, const char *name, unsigned flags, HdBuiltType result,
                         const HdField *parameters, size_t count);

/* ---- Statements ------------------------------------------------------------------------------ */

/* `op` is "=", or a compound assignment such as "+=". */
bool hd_build_assign(HdBuilder *b, HdNode place, const char *op, HdNode value);
bool hd_build_print(HdBuilder *b, const char *format, const HdNode *values, size_t count);
/* `text` is what a failure shows. */
bool hd_build_assert(HdBuilder *b, HdNode condition, const char *text);
/* Up to three counts of tasks, the fastest dimension first. */
bool hd_build_launch(HdBuilder *b, const HdNode *counts, size_t dimensions, HdNode task,
                     const HdNode *arguments, size_t count);
bool hd_build_sync(HdBuilder *b);
bool hd_build_break(HdBuilder *b);
bool hd_build_continue(HdBuilder *b);
/* `value` is none in a void function. */
bool hd_build_return(HdBuilder *b, HdNode value);

/* ---- Blocks ---------------------------------------------------------------------------------- */

/* Closes the innermost function, block, if, loop or switch. */
bool hd_build_end(HdBuilder *b);

bool hd_build_block(HdBuilder *b);
bool hd_build_unmasked(HdBuilder *b);
bool hd_build_if(HdBuilder *b, HdNode condition);
bool hd_build_else(HdBuilder *b);
bool hd_build_switch(HdBuilder *b, HdNode selector);
/* Cases fall through, and each starts a block. */
bool hd_build_case(HdBuilder *b, HdNode constant);
bool hd_build_default(HdBuilder *b);

/* A loop is made of parts, each started by a call. Those in brackets are optional:
 *
 *     [hd_build_for, first values]  hd_build_while, the test  hd_build_body, the body
 *         [hd_build_step, the step]  hd_build_end
 *     hd_build_do, the body  hd_build_do_test, the test  hd_build_end_do
 *
 * The condition must be made in the test, so that it is computed each time round. Only a body holds
 * blocks and jumps, and neither a test nor a step declares variables. */
bool hd_build_for(HdBuilder *b);
bool hd_build_while(HdBuilder *b);
bool hd_build_body(HdBuilder *b, HdNode condition);
bool hd_build_step(HdBuilder *b);
bool hd_build_do(HdBuilder *b);
bool hd_build_do_test(HdBuilder *b);
bool hd_build_end_do(HdBuilder *b, HdNode condition);

/* name = start ... end */
typedef struct HdBuiltRange {
    const char *name;
    HdNode start, end;
} HdBuiltRange;

/* In these three, hd_build_name gives the loop's variables. The outermost range comes first. */
bool hd_build_foreach(HdBuilder *b, const HdBuiltRange *ranges, size_t count, bool is_tiled);
bool hd_build_foreach_active(HdBuilder *b, const char *name);
bool hd_build_foreach_unique(HdBuilder *b, const char *name, HdNode values);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
