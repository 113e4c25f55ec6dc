/* What the checker's files share.
 *
 * An expression's `type` is never const; a place's constness is in its `object`. Two kinds of node
 * exist only here, both with the void type: a FUNCTION that is still a set of `overloads`, and an
 * AGGREGATE that is still a list in braces. */
#ifndef HD_SEMA_INTERNAL_H
#define HD_SEMA_INTERNAL_H

#include "sema/template.h"

enum { HD_MAX_VECTOR_COUNT = 1024 };

/* Code reaches its stack and its static data with 32-bit displacements. */
#define HD_MAX_VARIABLE_SIZE (UINT64_C(1) << 30)

typedef enum HdSymbolKind {
    HD_SYMBOL_VARIABLE,
    HD_SYMBOL_VALUE,
    HD_SYMBOL_TYPE,
    HD_SYMBOL_FUNCTIONS,
} HdSymbolKind;

typedef HD_LIST(HdFunction *) HdFunctions;
typedef HD_LIST(HdTemplate *) HdTemplates;

typedef struct HdSymbol {
    HdSymbolKind kind;
    const char *name;
    HdLoc loc;
    bool has_escaped;          /* from an unmasked block; a new declaration may replace it */
    struct HdSymbol *previous; /* in the same scope */
    union {
        HdVariable *variable;
        const HdExpr *value; /* an enumerator, or a built-in such as programIndex */
        const HdType *type;
        HdFunctions functions;
    };
    size_t serial;
    uint32_t alignment; /* of a typedef with the attribute */
    /* With `functions`. A copy of the symbol stands for name<given>. */
    HdTemplates templates;
    HdTemplateArguments given;
    bool has_given;
} HdSymbol;

struct HdScope {
    HdScope *parent;
    HdScope *top;  /* the file's scope or the library's, whichever this lies in */
    HdStmt *owner; /* the statement that opened it, if one did */
    HdMap symbols;
    HdSymbol *last;
    /* Inside a template. */
    const HdInstance *instance;
    size_t horizon;
    bool is_pattern;
};

/* sema.c */

/* Reports where something was declared, after an error about it. */
void hd_sema_note(HdSema *sema, HdLoc loc, const char *message);
/* Operands may be NULL. Poison if one is poison, or if the tree grows too deep. */
HdExpr *hd_node(HdSema *sema, HdExprKind kind, HdLoc loc, const HdType *type, HdExpr *a, HdExpr *b,
                HdExpr *c);
/* Gives a new node its list, on the same terms. */
HdExpr *hd_node_with_list(HdSema *sema, HdExpr *node, HdExprs list);

static inline bool hd_is_poison(const HdExpr *expr)
{
    return expr->type->kind == HD_TYPE_POISON;
}

/* A name whose declaration was in error. */
static inline bool hd_is_poison_symbol(const HdSymbol *symbol)
{
    return symbol->kind == HD_SYMBOL_VARIABLE && symbol->variable->type->kind == HD_TYPE_POISON;
}

static inline bool hd_is_overload_set(const HdExpr *expr)
{
    return expr->kind == HD_EXPR_FUNCTION && expr->type->kind == HD_TYPE_VOID;
}

static inline bool hd_is_braces(const HdExpr *expr)
{
    return expr->kind == HD_EXPR_AGGREGATE && expr->type->kind == HD_TYPE_VOID;
}

static inline HdRate hd_rate_join(HdRate a, HdRate b)
{
    return a == HD_VARYING ? a : b;
}

static inline const HdType *hd_uniform(HdSema *sema, HdTypeKind kind)
{
    return hd_type_basic(sema->types, kind, HD_UNIFORM);
}

static inline const HdType *hd_unqualified(HdSema *sema, const HdType *type)
{
    return hd_type_with_const(sema->types, type, false);
}

static inline const char *hd_spell(HdSema *sema, const HdType *type)
{
    return hd_type_name(sema->types, type);
}

/* scope.c */

void hd_scope_push(HdSema *sema, HdStmt *owner);
/* Both return NULL if there is none. */
HdSymbol *hd_scope_find(HdSema *sema, const char *name);
HdSymbol *hd_scope_find_in_library(HdSema *sema, const char *name);
/* If the scope has the name already, reports that; the new symbol then replaces the old. */
HdSymbol *hd_scope_add(HdSema *sema, HdScope *scope, HdSymbolKind kind, HdLoc loc,
                       const char *name);

/* Whether this was declared after the template that is being read. */
static inline bool hd_is_beyond_horizon(const HdSema *sema, size_t serial)
{
    return sema->scope->instance && serial > sema->scope->horizon;
}

/* Finds the known name that is nearest to a misspelt one. */
typedef struct HdSuggestion {
    const char *wanted, *best;
    size_t distance;
} HdSuggestion;

void hd_suggestion_offer(HdSuggestion *suggestion, const char *name);
/* "; did you mean 'name'?", or "". */
const char *hd_suggestion_text(HdSema *sema, const HdSuggestion *suggestion);

/* derive.c */

/* Whether an object can have this bound type. If not, reports why, with `what` as the subject. */
bool hd_require_complete(HdSema *sema, HdLoc loc, const HdType *type, const char *what);
const HdType *hd_array_of(HdSema *sema, HdLoc loc, const HdType *element, uint64_t count);
/* Whether `name` is a member, and if so which. */
bool hd_find_member(const HdRecord *record, const char *name, size_t *index);

/* constant.c */

HdExpr *hd_constant(HdSema *sema, HdLoc loc, const HdType *type, HdScalar value);
HdExpr *hd_literal(HdSema *sema, HdLoc loc, const HdType *type, HdScalar value);
bool hd_is_null_constant(const HdExpr *expr);
/* Returns the constant that a new node computes, or the node itself. */
HdExpr *hd_fold(HdSema *sema, HdExpr *node);

/* convert.c */

/* The constant that a const variable holds, or else the expression itself. */
const HdExpr *hd_known_value(const HdExpr *expr);
/* Readies an expression to be read: an array decays, a function's name becomes a pointer, and a
 * const variable with a constant value becomes that value. */
HdExpr *hd_value(HdSema *sema, HdExpr *expr);
/* The type that hd_value would give, for anything but an overload set. */
const HdType *hd_value_type(HdSema *sema, const HdExpr *expr);
bool hd_same_but_for_const(const HdType *a, const HdType *b);
bool hd_can_convert(HdSema *sema, const HdExpr *expr, const HdType *to);
/* An implicit conversion, or the binding of a reference. `where` ends the message, as in
 * "in an assignment". */
HdExpr *hd_convert(HdSema *sema, HdExpr *expr, const HdType *to, const char *where);
/* Converts a value, unchecked. */
HdExpr *hd_coerce(HdSema *sema, HdExpr *value, const HdType *to);
/* Whether a reference to `element` can be bound to the expression's own storage. */
bool hd_binds_directly(const HdExpr *expr, const HdType *element);
/* Whether each lane can have its own value of this varying type; if not, reports why. */
bool hd_require_per_lane(HdSema *sema, HdLoc loc, const HdType *type);

/* places.c */

/* Makes a place of a choice between two, as in "(c ? a : b) = 0". Leaves all else as it is. */
HdExpr *hd_as_place(HdSema *sema, HdExpr *expr);
HdExpr *hd_variable_place(HdSema *sema, HdLoc loc, HdVariable *variable);
/* What a pointer that stands for a reference refers to: of an soa block, the whole. */
HdExpr *hd_referent(HdSema *sema, HdLoc loc, HdExpr *pointer);
/* For a place that is read or written. Only its address may be one past an array's end. */
void hd_warn_if_past_end(HdSema *sema, HdExpr *place);
/* The address of `a`, as a pointer to `element`. */
HdExpr *hd_address_as(HdSema *sema, HdLoc loc, HdExpr *a, const HdType *element);

/* operators.c */

const char *hd_operator_spelling(HdOperator op);
HdExpr *hd_offset(HdSema *sema, HdLoc loc, HdOperator op, HdExpr *pointer, HdExpr *count);

/* functions.c */

/* Belongs to no scope, and has no defaults yet. */
HdFunction *hd_new_function(HdSema *sema, const HdDeclaration *declaration);
void hd_add_defaults(HdSema *sema, HdFunction *function, HdParameters parameters);
/* The symbol that a new overload joins; NULL if the name's declaration was in error. */
HdSymbol *hd_overloads_named(HdSema *sema, HdLoc loc, const char *name);
/* Whether one more may join. If not, it reports that and poisons the name. */
bool hd_overloads_have_room(HdSema *sema, HdLoc loc, const HdSymbol *symbol);

/* deduce.c */

const HdType *hd_stand_in(HdSema *sema, size_t position);
/* An array or a vector in a pattern, which is checked only in its instances. */
const HdType *hd_pattern_sequence(HdSema *sema, HdTypeKind kind, const HdType *element,
                                  const HdExpr *count);
/* Greater for a pattern that fits fewer types. */
int hd_pattern_detail(const HdType *pattern);
/* Both return NULL if no instance fits. With a NULL `signature`, `given` must be complete. */
HdFunction *hd_deduce_call(HdSema *sema, HdTemplate *template, HdTemplateArguments given,
                           HdExprs arguments);
HdFunction *hd_deduce_signature(HdSema *sema, HdTemplate *template, HdTemplateArguments given,
                                const HdType *signature);

/* templates.c */

/* Reads the library's templates of this name, which its other overloads do not bring in. */
HdTemplates hd_library_templates(HdSema *sema, const char *name);
/* Takes an argument for each parameter. NULL if they make the signature wrong. */
HdFunction *hd_instance_of(HdSema *sema, HdTemplate *template, HdTemplateArgument *values);
void hd_instance_use(HdSema *sema, HdLoc loc, HdFunction *function);
const char *hd_spell_instance(HdSema *sema, const char *name, HdTemplateArguments arguments);
/* After an error, says which instances led to it. */
void hd_note_instances(HdSema *sema);

/* overloads.c */

/* Of two that cost the same to call, the greater wins. */
int hd_function_rank(const HdFunction *function);
HdExpr *hd_overload_set(HdSema *sema, HdLoc loc, const HdSymbol *symbol);
/* The overload of this type or, if `type` is NULL, the only one. NULL if there is none. */
HdFunction *hd_overload_of_type(HdSema *sema, const HdSymbol *symbol, const HdType *type);
bool hd_overload_is_viable(HdSema *sema, const HdSymbol *symbol, HdExprs arguments);
/* NULL after reporting an error. */
HdFunction *hd_overload_choose(HdSema *sema, HdLoc loc, const HdSymbol *symbol, HdExprs arguments);

/* calls.c */

/* A pointer to the function, which is now in use. */
HdExpr *hd_function_pointer(HdSema *sema, HdLoc loc, HdFunction *function);
/* A primitive has no address, so this gives an ordinary function that calls it. */
HdFunction *hd_wrap_primitive(HdSema *sema, HdFunction *primitive);
/* Calls the program's `operator<spelling>`; `b` may be NULL. Returns NULL if none fits. */
HdExpr *hd_call_operator(HdSema *sema, HdLoc loc, const char *spelling, HdExpr *a, HdExpr *b);

/* initializer.c */

/* Gives unsized arrays their sizes from the initializer's shape. */
const HdType *hd_size_from_initializer(HdSema *sema, const HdType *type, HdExpr *initializer);
HdExpr *hd_initializer(HdSema *sema, HdExpr *initializer, const HdType *type);
/* The first part that is not known before the program runs, or NULL. */
const HdExpr *hd_find_dynamic_part(const HdExpr *expr);

/* jumps.c */

/* The jumps that leave a statement's parts, whose own loops and switches are closed. */
HdJumps hd_jumps_inside(const HdStmt *stmt);
/* Whether lanes can be off inside a closed statement, and run again after it. */
bool hd_stmt_parks_lanes(const HdStmt *stmt);

/* labels.c */

typedef struct HdMark {
    HdStmt *stmt;
    const HdScope *scope;
    const char *name;
} HdMark;

/* Links the function's gotos to their labels, and checks where those and its cases stand. */
void hd_resolve_labels(HdSema *sema);

/* variables.c */

HdVariable *hd_local_variable(HdSema *sema, HdLoc loc, const char *name, const HdType *type);
void hd_scope_add_variable(HdSema *sema, HdVariable *variable);

#endif
