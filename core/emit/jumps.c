/* Finds how lanes can leave a statement: a loop's masks depend on a break further down. */
#include "emit/emitter.h"

static HdJumps merge(HdJumps a, HdJumps b)
{
    return (HdJumps){HD_MAX(a.breaks, b.breaks), HD_MAX(a.continues, b.continues),
                     HD_MAX(a.returns, b.returns)};
}

/* While some lanes are parked, the others can only jump apart from them. */
static HdJumps apart_if(bool parks_lanes, HdJumps jumps)
{
    if (!parks_lanes)
        return jumps;
    return (HdJumps){jumps.breaks ? HD_JUMP_APART : HD_JUMP_NEVER,
                     jumps.continues ? HD_JUMP_APART : HD_JUMP_NEVER,
                     jumps.returns ? HD_JUMP_APART : HD_JUMP_NEVER};
}

HdJumps hd_emit_jumps_of_all(HdUnitEmitter *unit, HdStmts list)
{
    HdJumps jumps = {0};
    HD_EACH (i, list)
        jumps = merge(jumps, hd_emit_jumps(unit, list.items[i]));
    return jumps;
}

static HdJumps leaving_breakable(HdUnitEmitter *unit, const HdStmt *stmt, bool is_varying)
{
    HdJumps *jumps = hd_map_get(&unit->jumps, stmt);
    if (jumps)
        return *jumps;
    bool is_loop = stmt->kind == HD_STMT_LOOP;
    HdJumps inside =
        is_loop ? hd_emit_jumps(unit, stmt->body) : hd_emit_jumps_of_all(unit, stmt->list);
    jumps = hd_new(unit->module.arena, HdJumps);
    *jumps = apart_if(is_varying || inside.breaks == HD_JUMP_APART ||
                          (is_loop && inside.continues == HD_JUMP_APART),
                      inside);
    jumps->breaks = HD_JUMP_NEVER;
    if (is_loop)
        jumps->continues = HD_JUMP_NEVER;
    hd_map_put(unit->module.arena, &unit->jumps, stmt, jumps);
    return *jumps;
}

HdJumps hd_emit_jumps(HdUnitEmitter *unit, const HdStmt *stmt)
{
    if (!stmt)
        return (HdJumps){0};
    bool is_varying = stmt->expr && stmt->expr->type->rate == HD_VARYING;
    switch (stmt->kind) {
    case HD_STMT_BLOCK:
        return hd_emit_jumps_of_all(unit, stmt->list);
    case HD_STMT_IF:
        return apart_if(is_varying, merge(hd_emit_jumps(unit, stmt->body),
                                          hd_emit_jumps(unit, stmt->otherwise)));
    case HD_STMT_LOOP:
    case HD_STMT_SWITCH:
        return leaving_breakable(unit, stmt, is_varying);
    case HD_STMT_UNMASKED:
        return apart_if(true, hd_emit_jumps(unit, stmt->body));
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
