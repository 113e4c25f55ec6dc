/* What the builder's files share.
 *
 * After the first error nothing more is built, so no tree is left to be mended. A function that
 * resolves a handle gives poison when it cannot; its caller asks hd_builder_ok before going on. */
#ifndef HD_BUILDER_INTERNAL_H
#define HD_BUILDER_INTERNAL_H

#include "heddle/builder.h"
#include "parse/grammar.h"
#include "sema/internal.h"

typedef enum HdBlockKind {
    /* These hold any statement. */
    HD_BLOCK_FUNCTION,
    HD_BLOCK_PLAIN, /* ends with its owner, and has no other part */
    HD_BLOCK_THEN,
    HD_BLOCK_CASE,
    HD_BLOCK_BODY,
    HD_BLOCK_DO,
    /* This holds declarations and expressions. */
    HD_BLOCK_INIT,
    /* These hold expressions, and become one. */
    HD_BLOCK_TEST,
    HD_BLOCK_DO_TEST,
    HD_BLOCK_GUARD,
    HD_BLOCK_STEP,
} HdBlockKind;

/* A run of statements, and the lifetime of the nodes that are made in it. */
typedef struct HdBuiltBlock {
    HdBlockKind kind;
    struct HdBuiltBlock *parent;
    HdStmt *owner;  /* the statement that it is a part of */
    HdStmt *holder; /* whose `list` takes its statements */
    size_t depth;
    bool has_scope, has_ended;

    /* Of a guard. */
    bool has_effect;
    HdExpr *result, *use; /* the second becomes the whole of the guard */
    size_t use_depth;
} HdBuiltBlock;

/* What an HdNode stands for. */
typedef struct HdBuiltNode {
    HdExpr *expr;              /* NULL for a function, or for a call that gave nothing */
    HdFunction *function;      /* one overload */
    const HdBuiltBlock *block; /* NULL if it can be used anywhere */
    bool is_spent;             /* a list or a guard that has had its one use */
    bool is_guarded;
} HdBuiltNode;

struct HdBuilder {
    HdParser *parser;
    HdSema *sema;
    uint64_t identity;
    size_t earlier_errors, earlier_diagnostics;
    HdLoc loc;
    HD_LIST(HdBuiltNode) nodes;
    HD_LIST(const HdType *) types;
    HdMap type_handles; /* type -> its HdBuiltType */
    HdMap effects;      /* function -> what is known of its effects */

    /* Of the function that is open. */
    HdBuiltBlock *block; /* the innermost */
    HD_LIST(HdBuiltBlock *) blocks;
    HD_LIST(struct HdBuiltValue *) values;
    size_t epoch; /* advances at each statement, effect and edge of a block */
};

/* builder.c */

bool hd_builder_ok(const HdBuilder *b);
/* Reports at the current line, unless the build has failed already. Returns false. */
HD_PRINTF(2, 3) bool hd_builder_refuse(HdBuilder *b, const char *format, ...);
/* An interned copy; "" after refusing NULL. */
const char *hd_builder_text(HdBuilder *b, const char *text);
/* The same, for a name that source text could declare. */
const char *hd_builder_new_name(HdBuilder *b, const char *name);
/* Whether an array can be read. */
bool hd_builder_has_items(HdBuilder *b, const void *items, size_t count);
/* Between these two, the parser reads a spelling of the caller's. */
bool hd_builder_begin_spelling(HdBuilder *b, const char *spelling, HdDetour *detour);
void hd_builder_end_spelling(HdBuilder *b, HdDetour detour);

HdNode hd_builder_add_node(HdBuilder *b, HdBuiltNode node);
/* A use of the node at the current line. Only the second accepts a list. */
HdExpr *hd_builder_expr(HdBuilder *b, HdNode node);
HdExpr *hd_builder_initializer(HdBuilder *b, HdNode handle);
/* The same for an operand that a choice may leave out, which can be guarded. */
HdExpr *hd_builder_arm(HdBuilder *b, HdNode handle);
HdExprs hd_builder_exprs(HdBuilder *b, const HdNode *nodes, size_t count);

static inline bool hd_is_no_node(HdNode node)
{
    return !node.owner && !node.slot;
}

/* types.c */

const HdType *hd_builder_type(HdBuilder *b, HdBuiltType type);
HdBuiltType hd_builder_type_handle(HdBuilder *b, const HdType *type);
/* Refuses all but a number's kind. */
HdTypeKind hd_builder_number_kind(HdBuilder *b, HdDataKind kind);

/* effects.c */

/* Whether it may do more than give a value. */
bool hd_builder_has_effect(HdBuilder *b, const HdExpr *expr);

/* schedule.c */

/* Has an expression computed here, once. Returns what stands for its value. */
HdExpr *hd_schedule_value(HdBuilder *b, HdExpr *expr);
/* Returns what stands for the open guard, whose value is `result`. */
HdExpr *hd_schedule_guard(HdBuilder *b, HdExpr *result);
/* As hd_schedule_value, for what the checker made of a choice. */
HdExpr *hd_schedule_choice(HdBuilder *b, HdExpr *choice, bool arms_have_effect);
/* Whether this stands for a value that has an effect. */
bool hd_schedule_has_effect(const HdExpr *expr);
/* Where a stand-in's value was made; NULL for any other expression. */
const HdBuiltBlock *hd_schedule_block_of(const HdExpr *expr);
/* Notes that the next statement computes this, which may be NULL. */
void hd_schedule_operand(HdBuilder *b, HdExpr *expr);
/* Adds a statement whose expressions are complete to the open block. */
void hd_schedule_statement(HdBuilder *b, HdStmt *stmt);
/* Gives each value of the open function its final place. */
void hd_schedule_finish(HdBuilder *b);

/* statements.c */

/* Whether the build is sound, and the open block's kind is no later than `last`. */
bool hd_builder_allows(HdBuilder *b, HdBlockKind last, const char *what);
/* Adds an expression that is computed for its effect. */
bool hd_builder_perform(HdBuilder *b, HdExpr *expr);

/* blocks.c */

/* Starts a part of `owner` in a scope of its own, and returns the BLOCK that holds it. */
HdStmt *hd_builder_open_scope(HdBuilder *b, HdBlockKind kind, HdStmt *owner);

#endif
