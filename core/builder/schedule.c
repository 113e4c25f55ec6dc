/* Turns a graph of values into trees, in which each is computed once and as if where it was made.
 *
 * A new value keeps a slot among the statements, and the checker sees only a stand-in for it: a
 * VARIABLE that is no place. So nothing recurses along a chain. When the function ends, the values
 * are settled, users first. One with a single use replaces its stand-in, if nothing could tell, and
 * that gives the tree that the parser would. Any other fills its slot with a temporary. */
#include "builder/internal.h"

/* A tree is cut at this depth. */
enum { DEEPEST_TREE = 256 };

/* The circumstances in which an expression is computed. */
typedef struct Site {
    size_t epoch, depth;
    bool has_fewer_lanes; /* it is in an arm of a varying choice */
} Site;

typedef struct HdBuiltValue {
    HdVariable temporary; /* first, so that a stand-in leads here; `initializer` computes it */
    HdStmt slot;          /* an empty block until it is needed */
    HdBuiltBlock *block;
    bool is_guard; /* it stands for the whole of its block, and has no slot */
    size_t epoch, use_count;
    bool has_effect;
    HdExpr *last_use;
    Site last_site;
} Value;

static Value *value_of(const HdExpr *expr)
{
    return expr->kind == HD_EXPR_VARIABLE && !expr->object ? (Value *)expr->variable : NULL;
}

const HdBuiltBlock *hd_schedule_block_of(const HdExpr *expr)
{
    const Value *value = value_of(expr);
    return value ? value->block : NULL;
}

bool hd_schedule_has_effect(const HdExpr *expr)
{
    const Value *value = value_of(expr);
    return value && value->has_effect;
}

static Value *add_value(HdBuilder *b, HdExpr *expr, bool has_effect)
{
    Value *value = hd_new(b->sema->arena, Value);
    *value = (Value){
        .temporary = {.name = "value", .loc = b->loc, .type = expr->type, .initializer = expr},
        .slot = {.kind = HD_STMT_BLOCK, .loc = b->loc},
        .block = b->block,
        .epoch = b->epoch,
        .has_effect = has_effect,
    };
    hd_push(b->sema->arena, &b->values, value);
    return value;
}

static HdExpr *stand_in_for(HdBuilder *b, Value *value)
{
    HdExpr *stand_in = hd_variable_place(b->sema, b->loc, &value->temporary);
    stand_in->object = NULL;
    return stand_in;
}

HdExpr *hd_schedule_choice(HdBuilder *b, HdExpr *choice, bool arms_have_effect)
{
    const Value *known = value_of(choice);
    if (known ? !known->is_guard
              : choice->kind == HD_EXPR_TASK_VALUE ||
                    (choice->height < DEEPEST_TREE && !hd_find_dynamic_part(choice)))
        return choice;
    if (!hd_builder_allows(b, HD_BLOCK_STEP, "a value that is not constant"))
        return b->sema->poison;
    Value *value = add_value(b, choice, arms_have_effect || hd_builder_has_effect(b, choice));
    b->epoch += value->has_effect;
    b->block->has_effect |= value->has_effect;
    hd_push(b->sema->arena, &b->block->holder->list, &value->slot);
    return stand_in_for(b, value);
}

HdExpr *hd_schedule_value(HdBuilder *b, HdExpr *expr)
{
    return hd_schedule_choice(b, expr, false);
}

HdExpr *hd_schedule_guard(HdBuilder *b, HdExpr *result)
{
    Value *value = add_value(b, result, b->block->has_effect);
    value->is_guard = true;
    b->block->result = result;
    return stand_in_for(b, value);
}

static void note_uses(HdExpr *expr, Site site)
{
    if (!expr)
        return;
    Value *value = value_of(expr);
    if (value) {
        value->use_count++;
        value->last_use = expr;
        value->last_site = site;
        return;
    }
    site.depth++;
    note_uses(expr->operands[0], site);
    if (expr->kind == HD_EXPR_LOGICAL || expr->kind == HD_EXPR_CONDITIONAL)
        site.has_fewer_lanes |= expr->operands[0]->type->rate == HD_VARYING;
    note_uses(expr->operands[1], site);
    note_uses(expr->operands[2], site);
    HD_EACH (i, expr->list)
        note_uses(expr->list.items[i], site);
}

void hd_schedule_operand(HdBuilder *b, HdExpr *expr)
{
    note_uses(expr, (Site){.epoch = b->epoch});
}

void hd_schedule_statement(HdBuilder *b, HdStmt *stmt)
{
    HdExpr *expr = stmt->kind == HD_STMT_DECLARE ? stmt->variable->initializer : stmt->expr;
    HdStmts *list = &b->block->holder->list;
    const Value *whole = expr ? value_of(expr) : NULL;
    /* Even an effect can join a statement that follows it at once and computes nothing else. */
    bool follows = whole && list->count && list->items[list->count - 1] == &whole->slot &&
                   whole->epoch + whole->has_effect == b->epoch;
    note_uses(expr, (Site){.epoch = follows ? whole->epoch : b->epoch});
    hd_push(b->sema->arena, list, stmt);
    b->block->has_effect = true;
    b->epoch++;
}

static bool can_join_its_user(const Value *value)
{
    HdExprKind kind = value->temporary.initializer->kind;
    bool sees_mask = kind == HD_EXPR_CALL || kind == HD_EXPR_MASK;
    Site site = value->last_site;
    return value->use_count == 1 && site.epoch == value->epoch && site.depth < DEEPEST_TREE &&
           !(sees_mask && site.has_fewer_lanes);
}

static void settle(HdSema *sema, Value *value)
{
    HdExpr *expr = value->temporary.initializer;
    HdStmt *slot = &value->slot;
    if (!value->use_count && (!value->has_effect || value->is_guard))
        return;
    if (value->is_guard) {
        value->block->use = value->last_use;
        value->block->use_depth = value->last_site.depth;
        note_uses(expr, (Site){.epoch = value->epoch, .depth = value->last_site.depth});
        return;
    }
    if (can_join_its_user(value)) {
        *value->last_use = *expr;
        note_uses(value->last_use, value->last_site);
        return;
    }
    note_uses(expr, (Site){.epoch = value->epoch, .depth = value->block->use_depth});
    if (!value->use_count) {
        slot->kind = HD_STMT_EXPR;
        slot->expr = expr;
    } else if (value->block->kind < HD_BLOCK_TEST) {
        slot->kind = HD_STMT_DECLARE;
        slot->variable = &value->temporary;
    } else {
        /* An expression cannot declare it, so it is like a variable that a goto has passed. */
        slot->kind = HD_STMT_EXPR;
        slot->expr = hd_node(sema, HD_EXPR_ASSIGN, slot->loc, expr->type,
                             hd_variable_place(sema, slot->loc, &value->temporary), expr, NULL);
    }
}

static void drop_empty_blocks(HdStmts *list)
{
    size_t kept = 0;
    HD_EACH (i, *list)
        if (list->items[i]->kind != HD_STMT_BLOCK || list->items[i]->list.count)
            list->items[kept++] = list->items[i];
    list->count = kept;
}

/* Either may be NULL. */
static HdExpr *in_turn(HdSema *sema, HdExpr *first, HdExpr *second)
{
    if (!first || !second)
        return first ? first : second;
    return hd_node(sema, HD_EXPR_COMMA, second->loc, second->type, first, second, NULL);
}

/* Balanced, so that it stays shallow. NULL for no statements. */
static HdExpr *as_expression(HdSema *sema, HdStmt *const *stmts, size_t count)
{
    if (count <= 1)
        return count ? stmts[0]->expr : NULL;
    size_t half = count / 2;
    return in_turn(sema, as_expression(sema, stmts, half),
                   as_expression(sema, stmts + half, count - half));
}

static void finish_block(HdSema *sema, const HdBuiltBlock *block)
{
    HdStmts *list = &block->holder->list;
    HdStmt *loop = block->owner;
    drop_empty_blocks(list);
    if (block->kind == HD_BLOCK_GUARD) {
        if (block->use)
            *block->use =
                *in_turn(sema, as_expression(sema, list->items, list->count), block->result);
    } else if (block->kind == HD_BLOCK_STEP)
        loop->step = as_expression(sema, list->items, list->count);
    else if (block->kind >= HD_BLOCK_TEST)
        loop->expr = in_turn(sema, as_expression(sema, list->items, list->count), loop->expr);
    else if (block->kind == HD_BLOCK_INIT && list->count)
        loop->init = list->count == 1 && list->items[0]->expr ? list->items[0] : block->holder;
}

void hd_schedule_finish(HdBuilder *b)
{
    for (size_t i = b->values.count; i--;)
        settle(b->sema, b->values.items[i]);
    for (size_t i = b->blocks.count; i--;) /* a guard is copied, so those in it come first */
        finish_block(b->sema, b->blocks.items[i]);
    b->values.count = b->blocks.count = 0;
}
