/* Finds how lanes can leave a statement: a loop's masks depend on a break further down. */
#include "sema/internal.h"

static HdJumps leaving(const HdStmt *stmt);

static HdJumps merge(HdJumps a, HdJumps b)
{
    return (HdJumps){HD_MAX(a.breaks, b.breaks), HD_MAX(a.continues, b.continues),
                     HD_MAX(a.returns, b.returns)};
}

bool hd_stmt_parks_lanes(const HdStmt *stmt)
{
    if (stmt->kind == HD_STMT_FOREACH || stmt->kind == HD_STMT_ACTIVE ||
        stmt->kind == HD_STMT_UNMASKED)
        return true;
    return (stmt->expr && stmt->expr->type->rate == HD_VARYING) ||
           stmt->inner_jumps.breaks == HD_JUMP_APART ||
           (stmt->kind == HD_STMT_LOOP && stmt->inner_jumps.continues == HD_JUMP_APART);
}

/* While some lanes are parked, the others can only jump apart from them. */
static HdJumps through(const HdStmt *stmt, HdJumps jumps)
{
    if (!hd_stmt_parks_lanes(stmt))
        return jumps;
    return (HdJumps){jumps.breaks ? HD_JUMP_APART : HD_JUMP_NEVER,
                     jumps.continues ? HD_JUMP_APART : HD_JUMP_NEVER,
                     jumps.returns ? HD_JUMP_APART : HD_JUMP_NEVER};
}

HdJumps hd_jumps_inside(const HdStmt *stmt)
{
    HdJumps jumps = merge(leaving(stmt->body), leaving(stmt->otherwise));
    HD_EACH (i, stmt->list)
        jumps = merge(jumps, leaving(stmt->list.items[i]));
    return jumps;
}

static HdJumps leaving(const HdStmt *stmt)
{
    if (!stmt)
        return (HdJumps){0};
    HdJumps inner = stmt->inner_jumps;
    switch (stmt->kind) {
    case HD_STMT_BLOCK:
    case HD_STMT_IF:
    case HD_STMT_UNMASKED:
        return through(stmt, hd_jumps_inside(stmt));
    case HD_STMT_LOOP:
        return through(stmt, (HdJumps){.returns = inner.returns});
    case HD_STMT_SWITCH:
        return through(stmt, (HdJumps){.continues = inner.continues, .returns = inner.returns});
    case HD_STMT_BREAK:
        return (HdJumps){.breaks = HD_JUMP_TOGETHER};
    case HD_STMT_CONTINUE:
        return (HdJumps){.continues = HD_JUMP_TOGETHER};
    case HD_STMT_RETURN:
        return (HdJumps){.returns = HD_JUMP_TOGETHER};
    default:
        return (HdJumps){0}; /* nothing leaves a foreach */
    }
}
