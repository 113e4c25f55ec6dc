/* The state that the files of this folder share, and what each offers the others. */
#ifndef HD_EMIT_EMITTER_H
#define HD_EMIT_EMITTER_H

#include "emit/emit.h"
#include "spmd/calls.h"
#include "spmd/control.h"
#include "spmd/observe.h"

/* A function as the rest of the program calls it. */
typedef struct HdCallee {
    const HdFunction *source;
    HdAbi abi;
    LLVMValueRef llvm;
    bool is_started, is_finished;
    HdWork work; /* once finished */
} HdCallee;

typedef struct HdUnitEmitter {
    HdSpmdModule module;
    HdDiagnostics *diagnostics;
    const HdEmitOptions *options;
    HdMap callees; /* by HdFunction */
    HdMap globals; /* by HdVariable */
    HD_LIST(HdCallee *) declared;
    HD_LIST(const HdVariable *) defined_globals;
    int open_functions;
    uint64_t global_bytes, data_bytes; /* the second counts what takes room in an object file */
} HdUnitEmitter;

typedef struct HdEmitter {
    HdUnitEmitter *unit;
    bool is_library;
    HdSpmd spmd;
    HdFrame frame;
    HdMap locals;       /* HdVariable -> HdPlace */
    HdOperand *current; /* what HD_EXPR_CURRENT gives */
    HdMap labels;       /* a LABEL -> its HdLabel; a SWITCH -> its HdSwitch */
    uint64_t local_bytes;
    bool has_labels; /* so any code may be in a loop */
} HdEmitter;

/* functions.c */

/* Declares a function, whose body follows before the unit ends. `use` is where it was needed. */
HdCallee *hd_emit_callee(HdUnitEmitter *unit, const HdFunction *function, HdLoc use);
/* Emits the body now, if it has one and that is safe, so that a caller can see what it costs. */
void hd_emit_body(HdUnitEmitter *unit, HdCallee *callee);
/* Emits the form of an export that C calls, and returns it. */
LLVMValueRef hd_emit_c_entry(HdUnitEmitter *unit, const HdFunction *function);
/* Makes an export's masked form call its C entry, if the mask makes no difference to it. */
void hd_emit_share_entry(HdUnitEmitter *unit, HdCallee *callee, LLVMValueRef entry);

/* inlining.c */

/* Stops forcing `inline`, with a warning, where it would make the file huge or nest too deep. */
void hd_emit_bound_inlining(HdUnitEmitter *unit);

/* specialize.c */

/* The constant for each parameter of an export, where one is given; NULL if none is. */
HdPlace *hd_emit_baked_arguments(HdUnitEmitter *unit, const HdFunction *function);
/* Reports the specializations that name no export. */
void hd_emit_check_specialized(HdUnitEmitter *emitter, const HdUnit *unit);
HdOperand hd_emit_baked_value(HdSpmd *spmd, const HdPassing *parameter, HdOperand given,
                              HdPlace baked);
/* Goes to `otherwise` unless the function's arguments are the baked ones. */
void hd_emit_require_baked(HdEmitter *emitter, const HdPlace *baked, HdJoin *otherwise);

/* mangle.c */

const char *hd_emit_mangle(HdArena *arena, const HdFunction *function, const char *tag);

/* constants.c */

LLVMValueRef hd_emit_literal(HdSpmdModule *module, const HdExpr *constant);
/* An expression as a constant of its memory type, or NULL if it is not one. */
LLVMValueRef hd_emit_constant(HdUnitEmitter *unit, const HdExpr *expr);
/* Counts a variable's bytes as data in the object file. Returns false past the limit, after an
 * error. */
bool hd_emit_reserve_data(HdUnitEmitter *unit, const HdVariable *variable);
/* Declares a variable that is not local; its initializer follows before the unit ends. */
LLVMValueRef hd_emit_global(HdUnitEmitter *unit, const HdVariable *variable);
void hd_emit_global_initializer(HdUnitEmitter *unit, const HdVariable *variable);

/* variables.c */

HdPlace hd_emit_variable(HdEmitter *emitter, const HdVariable *variable);
void hd_emit_declaration(HdEmitter *emitter, const HdVariable *variable);
/* Declares a loop's variable or, if `parameter` is not 0, that parameter. An aggregate value may
 * become the variable itself. */
void hd_emit_bind(HdEmitter *emitter, const HdVariable *variable, HdOperand value,
                  unsigned parameter);

/* arithmetic.c: operations on scalars of either rate */

LLVMValueRef hd_emit_convert(HdSpmd *spmd, LLVMValueRef value, const HdType *from,
                             const HdType *to);
/* Sets the rules for a function that has just begun. */
void hd_emit_set_arithmetic(HdSpmd *spmd, const HdMathOptions *math, bool is_library);
/* An integer as a 64-bit index, at the same rate. */
LLVMValueRef hd_emit_index(HdSpmd *spmd, LLVMValueRef value, const HdType *type);
LLVMValueRef hd_emit_unary(HdSpmd *spmd, HdOperator op, const HdType *type, LLVMValueRef a);
LLVMValueRef hd_emit_binary(HdSpmd *spmd, HdOperator op, const HdType *type, LLVMValueRef a,
                            LLVMValueRef b);

/* expressions.c */

HdOperand hd_emit_value(HdEmitter *emitter, const HdExpr *expr);
/* One of several operands. An aggregate is copied, as a later one may change it. */
HdOperand hd_emit_operand(HdEmitter *emitter, const HdExpr *expr, bool is_last);
/* For an expression whose value is not used. */
void hd_emit_effects(HdEmitter *emitter, const HdExpr *expr);
LLVMValueRef hd_emit_scalar(HdEmitter *emitter, const HdExpr *expr);
/* Evaluates into a new object, which the expression therefore cannot read. */
void hd_emit_initialize(HdEmitter *emitter, HdPlace place, const HdExpr *expr);

/* calls.c */

HdOperand hd_emit_call(HdEmitter *emitter, const HdExpr *call);
void hd_emit_launch(HdEmitter *emitter, const HdExpr *launch);

/* output.c */

void hd_emit_print(HdEmitter *emitter, const HdExpr *print);
void hd_emit_assert(HdEmitter *emitter, const HdExpr *assertion);

/* statements.c */

void hd_emit_statement(HdEmitter *emitter, const HdStmt *stmt);
/* Moves to where a condition is branched on, and lists that branch for the remarks. */
void hd_emit_locate_branch(HdEmitter *emitter, HdLoc loc, const HdExpr *condition);

#endif
