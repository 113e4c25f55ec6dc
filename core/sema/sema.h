/* The checker: constructors that check their operands, insert conversions and fold constants.
 *
 * A constructor that fails reports one error and returns poison; given poison, it returns poison
 * and says nothing. None returns NULL unless it says so. Names are interned in the unit's HdNames.
 */
#ifndef HD_SEMA_SEMA_H
#define HD_SEMA_SEMA_H

#include "sema/tree.h"

typedef struct HdScope HdScope;
struct HdToken;

/* The standard library, whose names are declared when they are first looked up. */
typedef struct HdLibraryLoader {
    void (*declare)(void *user, const char *name);
    const char *(*name_at)(void *user, size_t index); /* NULL past the last */
    void *user;
} HdLibraryLoader;

/* One of LLVM's intrinsics, or else a problem: the rest of a sentence that starts with its name. */
typedef struct HdIntrinsic {
    const char *problem;
    const char *name; /* in full, with the types of its overload */
    const HdType *type;
    bool *needs_constant; /* for each parameter */
} HdIntrinsic;

struct HdSema;
typedef HdIntrinsic HdFindIntrinsic(struct HdSema *sema, const char *name, HdExprs arguments);

typedef struct HdSema {
    HdArena *arena;
    HdNames *names;
    HdDiagnostics *diagnostics;
    HdTypes *types;
    HdUnit *unit;
    HdLibraryLoader loader;
    HdFindIntrinsic *find_intrinsic; /* NULL unless the program may call them */
    HdLoc last_error;
    bool is_muted; /* set by a caller that has reported an error and is unwinding */
    /* While set, an error only rules out an instance: the first is kept, and none is reported. */
    bool is_tentative;
    const char *rejection;
    /* Reads a template's specifiers and declarator in the current scope, given `loader.user`. */
    struct HdDeclaration (*read_head)(void *user, const struct HdToken *tokens);
    /* The library functions and instances in use so far. The caller gives each one its body. */
    HD_LIST(HdFunction *) wanted;

    HdScope *scope, *library_scope, *file_scope;
    HdFunction *function;           /* the one being defined */
    HD_LIST(struct HdMark *) marks; /* its labels, cases and gotos */
    HdMap labels;                   /* name -> its mark */
    HdExpr *poison;
    HdMap loaded;   /* names that the loader was asked for */
    HdMap unknown;  /* names already reported as unknown */
    HdMap linked;   /* name -> the HdVariable that the linker knows by it */
    HdMap cases;    /* interned switch and value -> its label */
    HdMap invented; /* interned name for an anonymous type -> how often it was given */
    HdMap wrappers; /* primitive -> the function that stands for it behind a pointer */

    size_t serial; /* counts declarations, so that a template sees only those before it */
    HD_LIST(const HdType *) stand_ins;
    size_t instance_count, instance_tokens;
    bool has_too_many_instances;
} HdSema;

HdSema *hd_sema_new(HdArena *arena, HdNames *names, HdDiagnostics *diagnostics, unsigned width,
                    HdLibraryLoader loader);
/* Reports an error, and returns poison. */
HD_PRINTF(3, 4) HdExpr *hd_sema_error(HdSema *sema, HdLoc loc, const char *format, ...);
HD_PRINTF(3, 4) void hd_sema_warning(HdSema *sema, HdLoc loc, const char *format, ...);
const char *hd_sema_intern(HdSema *sema, const char *text);

/* Names */

bool hd_name_is_declared(HdSema *sema, const char *name);
/* NULL unless the name is that of a type. */
const HdType *hd_name_type(HdSema *sema, const char *name);
/* Its declaration may have been lost to an error, so it is never reported as unknown. */
void hd_name_excuse(HdSema *sema, const char *name);
/* Reports, once for each name, that there is no such type; returns the poison type. */
const HdType *hd_name_unknown_type(HdSema *sema, HdLoc loc, const char *name);

/* Types. These take unbound types, and give each part the language's default rate. */

/* Applies `uniform`, `varying` or neither. Unless it `replaces`, the type must not have the other.
 */
const HdType *hd_derive_rate(HdSema *sema, HdLoc loc, const HdType *type, HdRate rate,
                             bool replaces);
const HdType *hd_derive_pointer(HdSema *sema, HdLoc loc, const HdType *element, HdRate rate);
const HdType *hd_derive_reference(HdSema *sema, HdLoc loc, const HdType *element);
/* `count` is NULL for an unsized array. */
const HdType *hd_derive_array(HdSema *sema, HdLoc loc, const HdType *element, HdExpr *count);
const HdType *hd_derive_vector(HdSema *sema, HdLoc loc, const HdType *element, HdExpr *count);
const HdType *hd_derive_soa(HdSema *sema, HdLoc loc, const HdType *type, HdExpr *width);

typedef struct HdDeclaredParameter {
    const char *name; /* NULL if it has none */
    HdLoc loc;
    const HdType *type;
    HdExpr *default_argument; /* or NULL */
} HdDeclaredParameter;

typedef HD_LIST(HdDeclaredParameter) HdParameters;

typedef enum HdSpecifier {
    HD_IS_STATIC = 1 << 0,
    HD_IS_EXTERN = 1 << 1,
    HD_IS_EXTERN_C = 1 << 2,
    HD_IS_TYPEDEF = 1 << 3,
    HD_IS_EXPORT = 1 << 4,
    HD_IS_INLINE = 1 << 5,
    HD_IS_NOINLINE = 1 << 6,
    HD_IS_TASK = 1 << 7,
    HD_IS_UNMASKED = 1 << 8,
    HD_IS_REGCALL = 1 << 9,
} HdSpecifier;

const HdType *hd_derive_function(HdSema *sema, HdLoc loc, const HdType *result,
                                 HdParameters parameters, unsigned specifiers);

/* `struct name`, which declares it if it is new. */
const HdType *hd_struct_named(HdSema *sema, HdLoc loc, const char *name);
/* Starts a definition. `name` may be NULL. */
const HdType *hd_struct_open(HdSema *sema, HdLoc loc, const char *name);
void hd_struct_add(HdSema *sema, const HdType *structure, HdMember member);
void hd_struct_close(HdSema *sema, const HdType *structure);

const HdType *hd_enum_named(HdSema *sema, HdLoc loc, const char *name);
/* `name` may be NULL. */
const HdType *hd_enum_open(HdSema *sema, HdLoc loc, const char *name);
/* With a NULL `value`, the enumerator follows the one before. */
void hd_enum_add(HdSema *sema, const HdType *enumeration, HdLoc loc, const char *name,
                 HdExpr *value);

/* Expressions */

/* Uniform constants. */
HdExpr *hd_expr_integer(HdSema *sema, HdLoc loc, HdTypeKind kind, uint64_t value);
HdExpr *hd_expr_real(HdSema *sema, HdLoc loc, HdTypeKind kind, double value);
HdExpr *hd_expr_null(HdSema *sema, HdLoc loc);
/* Reads an integer constant, or reports that `what` must be one and returns false. */
bool hd_expr_read_integer(HdSema *sema, HdExpr *expr, const char *what, int64_t *value);

HdExpr *hd_expr_name(HdSema *sema, HdLoc loc, const char *name);
HdExpr *hd_expr_reflect(HdSema *sema, HdLoc loc, const char *key);
HdExpr *hd_expr_sizeof(HdSema *sema, HdLoc loc, const HdType *type);
/* { items }, which only an initializer may be. */
HdExpr *hd_expr_braces(HdSema *sema, HdLoc loc, HdExprs items);

HdExpr *hd_expr_cast(HdSema *sema, HdLoc loc, const HdType *type, HdExpr *a);
/* Converts to a scalar bool. */
HdExpr *hd_expr_condition(HdSema *sema, HdExpr *a);

HdExpr *hd_expr_plus(HdSema *sema, HdLoc loc, HdExpr *a);
HdExpr *hd_expr_unary(HdSema *sema, HdLoc loc, HdOperator op, HdExpr *a);
HdExpr *hd_expr_binary(HdSema *sema, HdLoc loc, HdOperator op, HdExpr *a, HdExpr *b);
HdExpr *hd_expr_conditional(HdSema *sema, HdLoc loc, HdExpr *test, HdExpr *a, HdExpr *b);
HdExpr *hd_expr_comma(HdSema *sema, HdLoc loc, HdExpr *a, HdExpr *b);

HdExpr *hd_expr_assign(HdSema *sema, HdLoc loc, HdExpr *target, HdExpr *value);
/* target op= value */
HdExpr *hd_expr_update(HdSema *sema, HdLoc loc, HdOperator op, HdExpr *target, HdExpr *value);
/* ++ for HD_OP_ADD, -- for HD_OP_SUBTRACT. */
HdExpr *hd_expr_step(HdSema *sema, HdLoc loc, HdOperator op, HdExpr *target, bool is_postfix);

HdExpr *hd_expr_address(HdSema *sema, HdLoc loc, HdExpr *a);
HdExpr *hd_expr_deref(HdSema *sema, HdLoc loc, HdExpr *a);
HdExpr *hd_expr_index(HdSema *sema, HdLoc loc, HdExpr *a, HdExpr *index);
/* A struct's member, or a vector's element or swizzle. */
HdExpr *hd_expr_member(HdSema *sema, HdLoc loc, HdExpr *a, const char *name);
HdExpr *hd_expr_arrow(HdSema *sema, HdLoc loc, HdExpr *a, const char *name);

/* `name` starts with "llvm". */
HdExpr *hd_expr_intrinsic(HdSema *sema, HdLoc loc, const char *name, HdExprs arguments);
HdExpr *hd_expr_call(HdSema *sema, HdLoc loc, HdExpr *callee, HdExprs arguments);
/* `counts` has up to three items, the fastest dimension first. */
HdExpr *hd_expr_launch(HdSema *sema, HdLoc loc, HdExprs counts, HdExpr *callee, HdExprs arguments);
HdExpr *hd_expr_sync(HdSema *sema, HdLoc loc);

/* `rate` is the pointer's. At most one of `count` and `values`, a list in braces, is not NULL. */
HdExpr *hd_expr_new(HdSema *sema, HdLoc loc, HdRate rate, const HdType *type, HdExpr *count,
                    HdExpr *values);
HdExpr *hd_expr_delete(HdSema *sema, HdLoc loc, HdExpr *pointer);
HdExpr *hd_expr_alloca(HdSema *sema, HdLoc loc, HdExpr *size);

HdExpr *hd_expr_print(HdSema *sema, HdLoc loc, const char *format, HdExprs arguments);
/* `text` is the condition as it was written. */
HdExpr *hd_expr_assert(HdSema *sema, HdLoc loc, HdExpr *condition, const char *text);

/* Declarations */

typedef struct HdDeclaration {
    const char *name;
    HdLoc loc;
    const HdType *type;
    unsigned specifiers;
    HdParameters parameters;                 /* of a function */
    const char *primitive, *deprecation;     /* from attributes, or NULL */
    HdTemplateArguments *template_arguments; /* if not NULL, takes any that follow the name */
    uint32_t alignment;                      /* from an attribute, or 0 */
    uint32_t typedef_alignment;              /* likewise, of the typedef that names its type */
    bool is_unmangled, is_external_only, is_noescape;
} HdDeclaration;

/* The value of an `aligned` attribute; 0 after an error. */
uint32_t hd_read_alignment(HdSema *sema, HdExpr *expr);
/* What a typedef asks of the objects of its type; 0 if nothing. */
uint32_t hd_name_alignment(HdSema *sema, const char *name);
void hd_declare_typedef(HdSema *sema, const HdDeclaration *declaration);

void hd_declare_type(HdSema *sema, HdLoc loc, const char *name, const HdType *type);
/* `initializer` may be NULL. Returns the statement that declares a local variable, or NULL. */
HdStmt *hd_declare_variable(HdSema *sema, const HdDeclaration *declaration, HdExpr *initializer);
HdFunction *hd_declare_function(HdSema *sema, const HdDeclaration *declaration, bool is_definition);

/* Between these two, the parameters are in scope and statements may be built. */
void hd_function_open(HdSema *sema, HdFunction *function);
void hd_function_close(HdSema *sema, HdStmt *body);

/* Statements. One that holds others is opened, which starts a scope; the caller fills in its parts
 * and closes it. */

/* A BLOCK, IF, LOOP or UNMASKED. */
HdStmt *hd_stmt_open(HdSema *sema, HdLoc loc, HdStmtKind kind);

typedef struct HdRange {
    const char *name;
    HdLoc loc;
    HdExpr *start, *end;
} HdRange;

typedef HD_LIST(HdRange) HdRanges;

HdStmt *hd_stmt_open_foreach(HdSema *sema, HdLoc loc, HdRanges ranges);
HdStmt *hd_stmt_open_active(HdSema *sema, HdLoc loc, const char *name);
HdStmt *hd_stmt_open_unique(HdSema *sema, HdLoc loc, const char *name, HdExpr *values);
HdStmt *hd_stmt_open_switch(HdSema *sema, HdLoc loc, HdExpr *selector);
/* Returns the statement that was opened last. */
HdStmt *hd_stmt_close(HdSema *sema);

HdStmt *hd_stmt_empty(HdSema *sema, HdLoc loc);
HdStmt *hd_stmt_expr(HdSema *sema, HdExpr *expr);
/* `value` is NULL for default. */
HdStmt *hd_stmt_case(HdSema *sema, HdLoc loc, HdExpr *value);
/* A LABEL, or a GOTO of one that may come later. */
HdStmt *hd_stmt_mark(HdSema *sema, HdLoc loc, HdStmtKind kind, const char *name);
/* A BREAK or CONTINUE. */
HdStmt *hd_stmt_jump(HdSema *sema, HdLoc loc, HdStmtKind kind);
/* `value` may be NULL. */
HdStmt *hd_stmt_return(HdSema *sema, HdLoc loc, HdExpr *value);

#endif
