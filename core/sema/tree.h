/* The typed tree. Every conversion is explicit and every rate is bound, so a reader checks nothing.
 * A unit that is handed on holds no poison, and its depth is within HD_MAX_NESTING. */
#ifndef HD_SEMA_TREE_H
#define HD_SEMA_TREE_H

#include "sema/type.h"

/* Bounds the depth of expressions, of statements and of types, and so every recursion over them. */
enum { HD_MAX_NESTING = 2000 };

typedef struct HdExpr HdExpr;
typedef struct HdStmt HdStmt;
typedef HD_LIST(HdExpr *) HdExprs;
typedef HD_LIST(HdStmt *) HdStmts;

typedef enum HdStorage {
    HD_STORAGE_LOCAL,  /* on the stack; parameters too */
    HD_STORAGE_STATIC, /* private to the unit, at file scope or in a function */
    HD_STORAGE_GLOBAL, /* defined here and visible to the linker */
    HD_STORAGE_EXTERN, /* defined elsewhere */
} HdStorage;

typedef struct HdVariable {
    const char *name; /* "" for an unnamed parameter */
    HdLoc loc;
    const HdType *type;
    HdStorage storage;
    uint32_t alignment;    /* from an attribute, or 0 */
    bool is_address_taken; /* the operand of an HD_EXPR_ADDRESS */
    bool outlives_block;   /* declared in an unmasked block, and used after it */
    /* NULL if there is none. It has the variable's type; for a reference it is the address. Outside
     * HD_STORAGE_LOCAL it is built only of CONSTANT, AGGREGATE, FUNCTION, and ADDRESS, OFFSET or
     * pointer CONVERT with constant operands over a variable that is not local. */
    HdExpr *initializer;
    size_t position; /* as in HdEnum */
} HdVariable;

typedef HD_LIST(HdVariable *) HdVariables;

typedef enum HdLinkage {
    HD_LINKAGE_STATIC, /* static and library functions */
    HD_LINKAGE_GLOBAL, /* visible to other units, under a mangled name */
    HD_LINKAGE_EXPORT, /* as GLOBAL, and callable from C under its own name */
    HD_LINKAGE_C,      /* extern "C" */
} HdLinkage;

typedef struct HdTemplateArgument {
    const HdType *type; /* the argument itself, or the type of `value` */
    uint64_t value;
    bool is_value;
} HdTemplateArgument;

typedef HD_LIST(HdTemplateArgument) HdTemplateArguments;

/* What a function that comes from a template has besides. Several units may define one. */
typedef struct HdInstance {
    HdTemplateArguments arguments;
    const HdType *pattern; /* its template's signature, which tells overloaded ones apart */

    /* For the checker. */
    struct HdTemplate *template;
    struct HdScope *scope;         /* that of the arguments, once the body is being read */
    HdLoc use;                     /* the first */
    const struct HdInstance *user; /* the instance that holds `use`, if one does */
    size_t depth;
    unsigned specifiers; /* of its explicit instantiation */
    bool is_explicit, is_specialized, is_listed;
} HdInstance;

/* One for each signature, however often it is declared. */
typedef struct HdFunction {
    const char *name;
    HdLoc loc;
    const HdType *type;
    HdLinkage linkage;
    bool is_inline, is_noinline, is_library;
    bool is_unmangled;     /* the linker knows it by its name alone, but it takes a mask */
    bool is_external_only; /* an export whose masked form other units cannot call */
    bool is_regcall;       /* an extern "C" that is only called directly */
    /* Set by __attribute__((primitive("name"))) in the library: emit builds each call in place. */
    const char *primitive;
    HdInstance *instance; /* NULL unless it comes from a template */
    HdVariables parameters;
    HdStmt *body; /* NULL if only declared; never for a library function that is used */

    /* For the checker. */
    HdExpr **defaults; /* a default argument, or NULL, for each parameter */
    const char *deprecation;
    bool is_used;
    size_t serial;
} HdFunction;

/* Signed integers are sign-extended, others zero-extended, and floats rounded to their type. */
typedef union HdScalar {
    uint64_t bits;
    double real;
} HdScalar;

typedef enum HdOperator {
    HD_OP_NEGATE,
    HD_OP_NOT, /* of a bool */
    HD_OP_COMPLEMENT,
    HD_OP_ADD,
    HD_OP_SUBTRACT,
    HD_OP_MULTIPLY,
    HD_OP_DIVIDE,
    HD_OP_REMAINDER,
    HD_OP_SHIFT_LEFT,
    HD_OP_SHIFT_RIGHT,
    HD_OP_BIT_AND,
    HD_OP_BIT_OR,
    HD_OP_BIT_XOR,
    HD_OP_EQUAL,
    HD_OP_NOT_EQUAL,
    HD_OP_LESS,
    HD_OP_LESS_EQUAL,
    HD_OP_GREATER,
    HD_OP_GREATER_EQUAL,
    HD_OP_AND,
    HD_OP_OR,
} HdOperator;

/* In the order of a task function's arguments after its data. */
typedef enum HdTaskValue {
    HD_THREAD_INDEX,
    HD_THREAD_COUNT,
    HD_TASK_INDEX,
    HD_TASK_COUNT,
    HD_TASK_INDEX0,
    HD_TASK_INDEX1,
    HD_TASK_INDEX2,
    HD_TASK_COUNT0,
    HD_TASK_COUNT1,
    HD_TASK_COUNT2,
    HD_TASK_VALUES
} HdTaskValue;

/* Below, a, b and c are operands[0], [1] and [2]. "The same type" ignores const. */
typedef enum HdExprKind {
    HD_EXPR_POISON,
    HD_EXPR_CONSTANT,   /* `constant`; arithmetic, enum or a null pointer, at either rate */
    HD_EXPR_FUNCTION,   /* a uniform pointer to `function` */
    HD_EXPR_MASK,       /* a varying bool: whether each lane is running */
    HD_EXPR_TASK_VALUE, /* `task_value`, a uniform 32-bit integer; only in a task */
    HD_EXPR_REFLECT,    /* __nvvm_reflect(`text`), a uniform int32 */

    /* Places. Used as a value, a place is loaded. */
    HD_EXPR_VARIABLE, /* `variable`; for a reference, what it refers to */
    HD_EXPR_DEREF,    /* *a; p[i] is DEREF(OFFSET(p, i)), and a reference result is DEREF(CALL) */
    HD_EXPR_MEMBER,   /* member `member` of struct a, which need not be a place */
    HD_EXPR_INDEX,    /* a[b]: a is an array or vector and need not be a place; b is any integer */

    HD_EXPR_ADDRESS, /* &a; also an array's decay, and what a reference is bound to. If a is not a
                        place, it is the address of a temporary. Varying if a->is_per_lane. */
    HD_EXPR_OFFSET,  /* pointer a, plus (ADD) or minus (SUBTRACT) integer b elements. The two keep
                        their own rates, and the result is varying if either is. */
    HD_EXPR_DIFFERENCE, /* pointers a - b of the same type, in elements, as an int64 */
    /* To `type`: scalar to scalar (arithmetic, enum, pointer), scalar to vector, vector to vector,
     * struct to the same struct. Any of them may also go from uniform to varying. */
    HD_EXPR_CONVERT,
    HD_EXPR_UNARY, /* `op` a; a scalar, or a vector element by element */
    /* a `op` b, both the same scalar or vector type. Only comparisons take pointers, and only
     * comparisons and bit operators take bools. */
    HD_EXPR_BINARY,
    HD_EXPR_LOGICAL, /* AND or OR of scalar bools, short-circuit; each keeps its own rate */
    /* a ? b : c; b and c have `type`, which may be void. a is a bool, or a vector of bools if b and
     * c are vectors. If a is varying, so is `type`. */
    HD_EXPR_CONDITIONAL,
    HD_EXPR_COMMA, /* a, b */
    /* a = b, where b has a's `type`. Gives the new value or, with `yields_old`, the one before.
     * Compound assignments, ++ and -- are written with CURRENT inside b. */
    HD_EXPR_ASSIGN,
    HD_EXPR_CURRENT, /* the value of the nearest enclosing ASSIGN's target */
    HD_EXPR_SWIZZLE, /* a vector of a's elements swizzle[0 .. type->count) */
    /* `list` gives the first elements or members, each in its own type; the rest are zero. For a
     * varying scalar type, it gives one uniform value for each lane. */
    HD_EXPR_AGGREGATE,
    /* a(`list`), where a is a function pointer of either rate, and the arguments have the
     * parameters' types (a uniform pointer for a reference). `type` is the result's: a uniform
     * pointer for a reference, and made varying if a is. A direct call has a FUNCTION as a. */
    HD_EXPR_CALL,
    HD_EXPR_LAUNCH, /* a is a CALL of a task through a uniform pointer; `list` is three uniform
                       int32 */
    HD_EXPR_SYNC,
    HD_EXPR_ALLOCA,    /* a uniform pointer to a bytes of stack; a is a uniform uint64 */
    HD_EXPR_CONSTRUCT, /* stores b where pointer a points, and gives a */
    HD_EXPR_PRINT,     /* texts[0], then each scalar of `list` and the next of `texts` */
    HD_EXPR_ASSERT,    /* bool a, which was written as `text` */
} HdExprKind;

struct HdExpr {
    HdExprKind kind;
    HdLoc loc;
    const HdType *type;   /* of the value: varying where a uniform object is reached per lane */
    const HdType *object; /* of a place, the type that is in memory; otherwise NULL */
    /* Of an element of an soa array, or an aggregate inside one: the part of the block that holds
     * it, side by side with its neighbours. Otherwise NULL. */
    const HdType *columns;
    bool is_per_lane; /* of a place: each lane has an address of its own */
    bool is_past_end; /* of an index: it is the array's length, and nothing has warned yet */
    uint32_t height;  /* 1 for a leaf */
    HdExpr *operands[3];
    HdExprs list;
    union {
        struct {
            HdScalar value;
            const HdScalar *lanes; /* NULL, or a value for each lane in place of `value` */
            bool is_literal;       /* a literal or an enumerator, not the result of folding */
        } constant;
        HdFunction *function;
        HdVariable *variable;
        HdTaskValue task_value;
        HdOperator op;
        const char *text;
        const char *const *texts;
        size_t member;
        const uint8_t *swizzle;
        bool yields_old;
        const struct HdSymbol *overloads; /* only inside the checker */
    };
};

/* foreach (variable = start ... end); the bounds are uniform int32. */
typedef struct HdDimension {
    HdVariable *variable;
    HdExpr *start, *end;
} HdDimension;

/* Whether code has a kind of jump, and whether only some of its lanes may take it. */
typedef enum HdJump { HD_JUMP_NEVER, HD_JUMP_TOGETHER, HD_JUMP_APART } HdJump;

typedef struct HdJumps {
    HdJump breaks, continues, returns;
} HdJumps;

typedef enum HdStmtKind {
    HD_STMT_BLOCK,   /* `list`; empty for ";" */
    HD_STMT_EXPR,    /* `expr` */
    HD_STMT_DECLARE, /* `variable`, which is HD_STORAGE_LOCAL */
    HD_STMT_IF,      /* bool `expr`, `body`, and perhaps `otherwise` */
    HD_STMT_LOOP,    /* for, while and do: `body`, and perhaps `init`, bool `expr` and `step` */
    HD_STMT_FOREACH, /* `dimensions`, the outermost first, and `body` */
    HD_STMT_ACTIVE,  /* foreach_active (`variable`) `body`; the variable is a uniform int64 */
    HD_STMT_UNIQUE,  /* foreach_unique (`variable` in `expr`) `body`; expr is a varying scalar */
    HD_STMT_SWITCH,  /* integer `expr`; `list` is the body, and `cases` its labels */
    HD_STMT_CASE, /* a label: `expr` is a uniform CONSTANT of the switch's kind, NULL for default */
    HD_STMT_UNMASKED, /* `body` */
    HD_STMT_BREAK,
    HD_STMT_CONTINUE,
    HD_STMT_RETURN, /* perhaps `expr`, in the result's type: an address for a reference, or void */
    /* No lanes wait anywhere round a GOTO or its `target`, but perhaps outside an UNMASKED. Nor do
     * they between a CASE and its switch, and only blocks lie there if the switch is varying. */
    HD_STMT_LABEL,
    HD_STMT_GOTO,
} HdStmtKind;

struct HdStmt {
    HdStmtKind kind;
    HdLoc loc;
    bool is_coherent; /* cif, cfor, cwhile, cdo */
    bool tests_last;  /* do */
    bool is_tiled;    /* foreach_tiled */
    int unroll;       /* from a pragma: 0 if none, 1 for never, a count, or -1 for fully */
    HdExpr *expr, *step;
    HdStmt *init, *body, *otherwise;
    HdStmts list;
    HdVariable *variable;
    HD_LIST(HdDimension) dimensions;

    HdJumps inner_jumps; /* those that leave the body of a loop of any kind, or of a switch */
    HdStmts cases;
    bool has_entry;  /* control can jump to it or into it: a label in use, or what holds one */
    bool is_guarded; /* of a LABEL: a goto out of an UNMASKED may bring no lanes to it */
    uint32_t unmasked_left; /* of a GOTO: how many UNMASKED it leaves */
    const HdStmt *target;   /* of a GOTO, its label; of a CASE, its switch */
};

typedef struct HdUnit {
    HdTypes *types;
    unsigned width;
    HD_LIST(HdFunction *) functions; /* the program's own, in the order first declared */
    HdVariables globals;             /* the program's own at file scope, likewise */
} HdUnit;

/* Whether it is a constant that is the same in all lanes. */
static inline bool hd_expr_is_single_constant(const HdExpr *expr)
{
    return expr->kind == HD_EXPR_CONSTANT && !expr->constant.lanes;
}

#endif
