/* The statements that hold others, and the order in which their parts must come. */
#include "builder/internal.h"

/* Each block is two statements deep, with its owner. */
enum { DEEPEST_BLOCK = HD_MAX_NESTING / 2 };

static void open_block(HdBuilder *b, HdBlockKind kind, HdStmt *owner, HdStmt *holder)
{
    HdBuiltBlock *block = hd_new(b->sema->arena, HdBuiltBlock);
    *block = (HdBuiltBlock){.kind = kind,
                            .parent = b->block,
                            .owner = owner,
                            .holder = holder,
                            .depth = b->block ? b->block->depth + 1 : 1};
    if (block->depth > DEEPEST_BLOCK)
        hd_builder_refuse(b, "blocks nest deeper than the limit of %d", DEEPEST_BLOCK);
    if (!holder->list.count) /* the cases of a switch share theirs */
        hd_push(b->sema->arena, &b->blocks, block);
    b->block = block;
    b->epoch++;
}

/* Starts a part that has the scope of its owner. */
static HdStmt *open_part(HdBuilder *b, HdBlockKind kind, HdStmt *owner)
{
    open_block(b, kind, owner, hd_stmt_empty(b->sema, b->loc));
    return b->block->holder;
}

HdStmt *hd_builder_open_scope(HdBuilder *b, HdBlockKind kind, HdStmt *owner)
{
    open_block(b, kind, owner, hd_stmt_open(b->sema, b->loc, HD_STMT_BLOCK));
    b->block->has_scope = true;
    return b->block->holder;
}

/* Returns its owner. */
static HdStmt *close_block(HdBuilder *b)
{
    HdBuiltBlock *block = b->block;
    if (block->has_scope)
        hd_stmt_close(b->sema);
    block->has_ended = true;
    b->block = block->parent;
    b->epoch++;
    return block->owner;
}

static bool may_open(HdBuilder *b, const char *what)
{
    return hd_builder_allows(b, HD_BLOCK_DO, what);
}

static bool is_in(const HdBuilder *b, HdBlockKind kind)
{
    return hd_builder_ok(b) && b->block && b->block->kind == kind;
}

static bool require_part(HdBuilder *b, HdBlockKind kind, const char *complaint)
{
    return is_in(b, kind) || hd_builder_refuse(b, "%s", complaint);
}

/* Adds a statement that the checker has opened, and starts its body. */
static bool open_body(HdBuilder *b, HdStmt *stmt, HdBlockKind kind)
{
    hd_schedule_statement(b, stmt);
    stmt->body = hd_builder_open_scope(b, kind, stmt);
    return hd_builder_ok(b);
}

static bool end_statement(HdBuilder *b)
{
    const HdStmt *owner = b->block->owner;
    while (b->block->owner == owner)
        close_block(b);
    hd_stmt_close(b->sema);
    return hd_builder_ok(b);
}

bool hd_build_end(HdBuilder *b)
{
    if (!b->block || !hd_builder_ok(b))
        return hd_builder_refuse(b, "there is nothing to end");
    HdBlockKind kind = b->block->kind;
    if (kind == HD_BLOCK_INIT || kind == HD_BLOCK_TEST)
        return hd_builder_refuse(b, "this loop has no body yet");
    if (kind == HD_BLOCK_DO || kind == HD_BLOCK_DO_TEST)
        return hd_builder_refuse(b, "a do loop must end with a test and its condition");
    if (kind == HD_BLOCK_GUARD)
        return hd_builder_refuse(b, "a guard must end with its value");
    if (kind != HD_BLOCK_FUNCTION)
        return end_statement(b);
    HdStmt *body = b->block->holder;
    close_block(b);
    hd_schedule_finish(b);
    hd_function_close(b->sema, body);
    return hd_builder_ok(b);
}

bool hd_build_guard(HdBuilder *b)
{
    if (!hd_builder_allows(b, HD_BLOCK_STEP, "a guarded operand"))
        return false;
    open_part(b, HD_BLOCK_GUARD, NULL);
    return hd_builder_ok(b);
}

HdNode hd_build_end_guard(HdBuilder *b, HdNode value)
{
    HdExpr *result = hd_value(b->sema, hd_builder_expr(b, value));
    if (!require_part(b, HD_BLOCK_GUARD, "there is no guard to end"))
        return (HdNode){0};
    HdExpr *whole = hd_schedule_guard(b, result);
    close_block(b);
    return hd_builder_add_node(b,
                               (HdBuiltNode){.expr = whole, .block = b->block, .is_guarded = true});
}

bool hd_build_block(HdBuilder *b)
{
    if (!may_open(b, "a block"))
        return false;
    HdStmt *stmt = hd_stmt_open(b->sema, b->loc, HD_STMT_BLOCK);
    hd_schedule_statement(b, stmt);
    open_block(b, HD_BLOCK_PLAIN, stmt, stmt);
    return hd_builder_ok(b);
}

bool hd_build_unmasked(HdBuilder *b)
{
    return may_open(b, "'unmasked'") &&
           open_body(b, hd_stmt_open(b->sema, b->loc, HD_STMT_UNMASKED), HD_BLOCK_PLAIN);
}

bool hd_build_if(HdBuilder *b, HdNode condition)
{
    HdExpr *test = hd_expr_condition(b->sema, hd_builder_expr(b, condition));
    if (!may_open(b, "'if'"))
        return false;
    HdStmt *stmt = hd_stmt_open(b->sema, b->loc, HD_STMT_IF);
    stmt->expr = test;
    return open_body(b, stmt, HD_BLOCK_THEN);
}

bool hd_build_else(HdBuilder *b)
{
    if (!require_part(b, HD_BLOCK_THEN, "'else' must follow the first part of an 'if'"))
        return false;
    HdStmt *stmt = close_block(b);
    stmt->otherwise = hd_builder_open_scope(b, HD_BLOCK_PLAIN, stmt);
    return true;
}

bool hd_build_switch(HdBuilder *b, HdNode selector)
{
    HdExpr *value = hd_builder_expr(b, selector);
    if (!may_open(b, "'switch'"))
        return false;
    HdStmt *stmt = hd_stmt_open_switch(b->sema, b->loc, value);
    hd_schedule_statement(b, stmt);
    open_block(b, HD_BLOCK_CASE, stmt, stmt);
    return hd_builder_ok(b);
}

/* A jump to the label passes over the values before it, so their block ends. */
static bool add_case(HdBuilder *b, HdExpr *constant)
{
    if (!require_part(b, HD_BLOCK_CASE, "a case must be directly inside a switch"))
        return false;
    HdStmt *label = hd_stmt_case(b->sema, b->loc, constant);
    hd_schedule_statement(b, label);
    HdStmt *stmt = close_block(b);
    open_block(b, HD_BLOCK_CASE, stmt, stmt);
    return hd_builder_ok(b);
}

bool hd_build_case(HdBuilder *b, HdNode constant)
{
    return add_case(b, hd_builder_expr(b, constant));
}

bool hd_build_default(HdBuilder *b)
{
    return add_case(b, NULL);
}

bool hd_build_for(HdBuilder *b)
{
    if (!may_open(b, "a loop"))
        return false;
    HdStmt *loop = hd_stmt_open(b->sema, b->loc, HD_STMT_LOOP);
    hd_schedule_statement(b, loop);
    open_part(b, HD_BLOCK_INIT, loop);
    return hd_builder_ok(b);
}

bool hd_build_while(HdBuilder *b)
{
    if (!is_in(b, HD_BLOCK_INIT) && !hd_build_for(b))
        return false;
    open_part(b, HD_BLOCK_TEST, b->block->owner);
    return hd_builder_ok(b);
}

static bool set_condition(HdBuilder *b, HdNode condition)
{
    HdExpr *value = hd_builder_expr(b, condition);
    const HdBuiltBlock *origin = hd_schedule_block_of(value);
    if (origin && origin != b->block)
        return hd_builder_refuse(b, "a loop's condition must be made in its test");
    b->block->owner->expr = hd_expr_condition(b->sema, value);
    hd_schedule_operand(b, b->block->owner->expr);
    return hd_builder_ok(b);
}

bool hd_build_body(HdBuilder *b, HdNode condition)
{
    if (!require_part(b, HD_BLOCK_TEST, "a loop's body must follow its test") ||
        !set_condition(b, condition))
        return false;
    HdStmt *loop = b->block->owner;
    loop->body = hd_builder_open_scope(b, HD_BLOCK_BODY, loop);
    return hd_builder_ok(b);
}

bool hd_build_step(HdBuilder *b)
{
    if (!require_part(b, HD_BLOCK_BODY, "a step must follow the body of a for or while loop"))
        return false;
    open_part(b, HD_BLOCK_STEP, close_block(b));
    return true;
}

bool hd_build_do(HdBuilder *b)
{
    if (!may_open(b, "a loop"))
        return false;
    HdStmt *loop = hd_stmt_open(b->sema, b->loc, HD_STMT_LOOP);
    loop->tests_last = true;
    return open_body(b, loop, HD_BLOCK_DO);
}

bool hd_build_do_test(HdBuilder *b)
{
    if (!require_part(b, HD_BLOCK_DO, "this test must follow the body of a do loop"))
        return false;
    open_part(b, HD_BLOCK_DO_TEST, close_block(b));
    return true;
}

bool hd_build_end_do(HdBuilder *b, HdNode condition)
{
    return require_part(b, HD_BLOCK_DO_TEST, "the end of a do loop must follow its test") &&
           set_condition(b, condition) && end_statement(b);
}

bool hd_build_foreach(HdBuilder *b, const HdBuiltRange *ranges, size_t count, bool is_tiled)
{
    if (!count)
        return hd_builder_refuse(b, "foreach needs a range");
    HdRanges checked = {0};
    for (size_t i = 0; i < count && hd_builder_has_items(b, ranges, count); i++) {
        HdRange range = {.name = hd_builder_new_name(b, ranges[i].name), .loc = b->loc};
        range.start = hd_builder_expr(b, ranges[i].start);
        range.end = hd_builder_expr(b, ranges[i].end);
        hd_push(b->sema->arena, &checked, range);
    }
    if (!may_open(b, "a loop"))
        return false;
    HdStmt *loop = hd_stmt_open_foreach(b->sema, b->loc, checked);
    loop->is_tiled = is_tiled;
    HD_EACH (i, loop->dimensions) {
        hd_schedule_operand(b, loop->dimensions.items[i].start);
        hd_schedule_operand(b, loop->dimensions.items[i].end);
    }
    return open_body(b, loop, HD_BLOCK_PLAIN);
}

bool hd_build_foreach_active(HdBuilder *b, const char *name)
{
    name = hd_builder_new_name(b, name);
    return may_open(b, "a loop") &&
           open_body(b, hd_stmt_open_active(b->sema, b->loc, name), HD_BLOCK_PLAIN);
}

bool hd_build_foreach_unique(HdBuilder *b, const char *name, HdNode values)
{
    name = hd_builder_new_name(b, name);
    HdExpr *each = hd_builder_expr(b, values);
    return may_open(b, "a loop") &&
           open_body(b, hd_stmt_open_unique(b->sema, b->loc, name, each), HD_BLOCK_PLAIN);
}
