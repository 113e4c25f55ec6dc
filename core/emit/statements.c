/* Statements. */
#include "emit/emitter.h"
#include "passes/remarks/remarks.h"
#include "spmd/foreach.h"

/* Emits a statement whose declarations belong to the scope round it. */
static void emit_unscoped(HdEmitter *emitter, const HdStmt *stmt)
{
    if (stmt->kind != HD_STMT_BLOCK)
        hd_emit_statement(emitter, stmt);
    else
        HD_EACH (i, stmt->list)
            hd_emit_statement(emitter, stmt->list.items[i]);
}

/* A gang that takes a path together has nothing to report. */
static void instrument_if(HdEmitter *emitter, bool is_varying, const HdStmt *stmt, const char *note)
{
    if (!is_varying || !emitter->unit->options->is_instrumented)
        return;
    hd_spmd_locate(&emitter->spmd, stmt->loc);
    hd_spmd_instrument(&emitter->spmd, note);
}

/* Remarks find a statement's branches by its position. */
static void locate_control(HdEmitter *emitter, HdLoc loc, HdOutcome outcome)
{
    hd_spmd_locate(&emitter->spmd, loc);
    if (emitter->unit->options->remarks && !emitter->is_library)
        hd_remarks_add_statement(emitter->unit->options->remarks, loc, outcome);
}

void hd_emit_locate_branch(HdEmitter *emitter, HdLoc loc, const HdExpr *condition)
{
    locate_control(emitter, loc,
                   condition->type->rate == HD_VARYING ? HD_BRANCH_MASKED : HD_BRANCH_UNIFORM);
}

/* The column tells the statements of one line apart. */
static void instrument_statement(HdEmitter *emitter, const HdStmt *stmt)
{
    if (emitter->unit->options->instruments_statements && stmt->kind != HD_STMT_BLOCK &&
        stmt->kind != HD_STMT_LABEL)
        hd_spmd_instrument(&emitter->spmd, hd_format(emitter->unit->module.arena,
                                                     "statement at column %u", stmt->loc.column));
}

static void emit_if(HdEmitter *emitter, const HdStmt *stmt)
{
    LLVMValueRef condition = hd_emit_scalar(emitter, stmt->expr);
    /* The library chooses by the options in this way, and the other side must leave no trace. */
    if (emitter->is_library && stmt->expr->type->rate == HD_UNIFORM &&
        LLVMIsAConstantInt(condition)) {
        const HdStmt *chosen = LLVMIsNull(condition) ? stmt->otherwise : stmt->body;
        if (chosen)
            hd_emit_statement(emitter, chosen);
        return;
    }
    HdIf branch;
    hd_emit_locate_branch(emitter, stmt->loc, stmt->expr);
    hd_spmd_if(&emitter->spmd, &branch, condition, stmt->is_coherent);
    instrument_if(emitter, branch.is_varying, stmt, "if: true statements");
    hd_emit_statement(emitter, stmt->body);
    if (stmt->otherwise) {
        hd_spmd_locate(&emitter->spmd, stmt->loc);
        hd_spmd_else(&emitter->spmd, &branch);
        instrument_if(emitter, branch.is_varying, stmt, "if: false statements");
        hd_emit_statement(emitter, stmt->otherwise);
    }
    hd_spmd_locate(&emitter->spmd, stmt->loc);
    hd_spmd_end_if(&emitter->spmd, &branch);
}

static void emit_iteration(HdEmitter *emitter, const HdStmt *loop)
{
    HdRegion iteration;
    instrument_if(emitter,
                  emitter->spmd.region->parks_lanes ||
                      emitter->unit->options->instruments_statements,
                  loop, loop->kind == HD_STMT_LOOP ? "loop body" : "foreach loop body");
    hd_spmd_begin_iteration(&emitter->spmd, &iteration, loop->inner_jumps, loop->is_coherent);
    hd_emit_statement(emitter, loop->body);
    hd_spmd_locate(&emitter->spmd, loop->loc);
    hd_spmd_end_iteration(&emitter->spmd);
}

static HdOutcome kind_of_loop(const HdStmt *stmt, const HdSpmdLoop *loop)
{
    HdJumps jumps = loop->jumps;
    if (jumps.breaks == HD_JUMP_APART || jumps.returns == HD_JUMP_APART ||
        (loop->region.parks_lanes && !loop->has_varying_test))
        return HD_LOOP_VARYING_WITH_JUMPS;
    if (loop->has_varying_test)
        return HD_LOOP_VARYING;
    return !stmt->expr || jumps.breaks || jumps.returns ? HD_LOOP_UNIFORM_WITH_JUMPS
                                                        : HD_LOOP_UNIFORM;
}

static void emit_loop(HdEmitter *emitter, const HdStmt *stmt)
{
    HdSpmd *spmd = &emitter->spmd;
    HdSpmdLoop loop = {
        .jumps = stmt->inner_jumps,
        .has_varying_test = stmt->expr && stmt->expr->type->rate == HD_VARYING,
        .tests_last = stmt->tests_last,
        .is_coherent = stmt->is_coherent,
        .has_entry = stmt->has_entry,
        .unroll = stmt->unroll,
    };
    /* Variables that end with the loop are declared inside it, where they need no blends. */
    bool declares = stmt->init && stmt->init->kind != HD_STMT_EXPR;
    if (stmt->init && !declares)
        hd_emit_statement(emitter, stmt->init);
    hd_spmd_begin_loop(spmd, &loop);
    locate_control(emitter, stmt->loc, kind_of_loop(stmt, &loop));
    if (declares)
        emit_unscoped(emitter, stmt->init);

    hd_spmd_loop_top(spmd, &loop);
    if (stmt->tests_last)
        emit_iteration(emitter, stmt);
    if (stmt->expr && spmd->mask) {
        LLVMValueRef condition = hd_emit_scalar(emitter, stmt->expr);
        hd_spmd_locate(spmd, stmt->loc);
        hd_spmd_loop_test(spmd, &loop, condition);
    }
    if (!stmt->tests_last)
        emit_iteration(emitter, stmt);
    if (stmt->step && spmd->mask)
        hd_emit_effects(emitter, stmt->step);
    hd_spmd_end_loop(spmd, &loop);
}

static void emit_foreach(HdEmitter *emitter, const HdStmt *stmt)
{
    HdForeach loop = {
        .ranges = hd_new_array(emitter->unit->module.arena, HdRange, stmt->dimensions.count),
        .count = stmt->dimensions.count,
        .is_tiled = stmt->is_tiled,
        .unroll = stmt->unroll,
    };
    HD_EACH (i, stmt->dimensions) {
        loop.ranges[i].start = hd_emit_scalar(emitter, stmt->dimensions.items[i].start);
        loop.ranges[i].end = hd_emit_scalar(emitter, stmt->dimensions.items[i].end);
    }
    locate_control(emitter, stmt->loc, HD_LOOP_FOREACH);
    hd_spmd_begin_foreach(&emitter->spmd, &loop);
    HD_EACH (i, stmt->dimensions)
        hd_emit_bind(emitter, stmt->dimensions.items[i].variable,
                     (HdOperand){.scalar = loop.ranges[i].index}, 0);
    emit_iteration(emitter, stmt);
    hd_spmd_end_foreach(&emitter->spmd, &loop);
}

static void emit_lane_groups(HdEmitter *emitter, const HdStmt *stmt)
{
    HdSpmd *spmd = &emitter->spmd;
    HdLaneGroups groups;
    LLVMValueRef values = stmt->expr ? hd_emit_scalar(emitter, stmt->expr) : NULL;
    locate_control(emitter, stmt->loc, HD_LOOP_SERIAL);
    LLVMValueRef value = hd_spmd_begin_groups(spmd, &groups, values);
    if (!values)
        value = LLVMBuildZExt(spmd->builder, value, spmd->module->int64, "");
    hd_emit_bind(emitter, stmt->variable, (HdOperand){.scalar = value}, 0);
    emit_iteration(emitter, stmt);
    hd_spmd_end_groups(spmd, &groups);
}

static void emit_switch(HdEmitter *emitter, const HdStmt *stmt)
{
    HdSpmd *spmd = &emitter->spmd;
    HdSwitch state = {
        .selector = hd_emit_scalar(emitter, stmt->expr),
        .jumps = stmt->inner_jumps,
    };
    HD_EACH (i, stmt->cases) {
        const HdExpr *value = stmt->cases.items[i]->expr;
        hd_push(spmd->module->arena, &state.labels,
                value ? hd_emit_literal(spmd->module, value) : NULL);
    }
    hd_map_put(spmd->module->arena, &emitter->labels, stmt, &state);
    hd_emit_locate_branch(emitter, stmt->loc, stmt->expr);
    hd_spmd_begin_switch(spmd, &state);
    HD_EACH (i, stmt->list)
        hd_emit_statement(emitter, stmt->list.items[i]);
    hd_spmd_end_switch(spmd, &state);
}

static void emit_case(HdEmitter *emitter, const HdStmt *stmt)
{
    hd_spmd_locate(&emitter->spmd, stmt->target->loc);
    hd_spmd_next_case(&emitter->spmd, hd_map_get(&emitter->labels, stmt->target));
    instrument_if(emitter, stmt->target->expr->type->rate == HD_VARYING, stmt, "switch case");
}

static HdLabel *label_of(HdEmitter *emitter, const HdStmt *stmt)
{
    HdLabel *label = hd_map_get(&emitter->labels, stmt);
    if (!label) {
        label = hd_new(emitter->unit->module.arena, HdLabel);
        hd_map_put(emitter->unit->module.arena, &emitter->labels, stmt, label);
    }
    return label;
}

static void emit_label(HdEmitter *emitter, const HdStmt *stmt)
{
    if (!stmt->has_entry)
        return;
    hd_spmd_place_label(&emitter->spmd, label_of(emitter, stmt));
    if (stmt->is_guarded)
        hd_spmd_guard(&emitter->spmd);
}

static void emit_unmasked(HdEmitter *emitter, const HdStmt *stmt)
{
    HdRegion region;
    hd_spmd_begin_unmasked(&emitter->spmd, &region);
    emit_unscoped(emitter, stmt->body);
    hd_spmd_end_unmasked(&emitter->spmd);
}

static bool has_scope(const HdStmt *stmt)
{
    return stmt->list.count || stmt->init || stmt->dimensions.count ||
           (stmt->variable && stmt->body);
}

void hd_emit_statement(HdEmitter *emitter, const HdStmt *stmt)
{
    HdSpmd *spmd = &emitter->spmd;
    /* A compile that must stop passes over all that it would if it were dead code. */
    if (!stmt->has_entry && (!spmd->mask || hd_is_interrupted(emitter->unit->diagnostics)))
        return;
    if (stmt->kind == HD_STMT_CASE) {
        emit_case(emitter, stmt);
        return;
    }
    if (!spmd->mask)
        hd_spmd_resume_unreached(spmd);
    LLVMMetadataRef scope = has_scope(stmt) ? hd_spmd_open_scope(spmd, stmt->loc) : spmd->scope;
    hd_spmd_show_mask(spmd);
    hd_spmd_locate(spmd, stmt->loc);
    instrument_statement(emitter, stmt);
    switch (stmt->kind) {
    case HD_STMT_BLOCK:
        emit_unscoped(emitter, stmt);
        break;
    case HD_STMT_EXPR:
        hd_emit_effects(emitter, stmt->expr);
        break;
    case HD_STMT_DECLARE:
        hd_emit_declaration(emitter, stmt->variable);
        break;
    case HD_STMT_IF:
        emit_if(emitter, stmt);
        break;
    case HD_STMT_LOOP:
        emit_loop(emitter, stmt);
        break;
    case HD_STMT_FOREACH:
        emit_foreach(emitter, stmt);
        break;
    case HD_STMT_ACTIVE:
    case HD_STMT_UNIQUE:
        emit_lane_groups(emitter, stmt);
        break;
    case HD_STMT_SWITCH:
        emit_switch(emitter, stmt);
        break;
    case HD_STMT_UNMASKED:
        emit_unmasked(emitter, stmt);
        break;
    case HD_STMT_BREAK:
        hd_spmd_jump(spmd, HD_REGION_BREAKABLE);
        break;
    case HD_STMT_CONTINUE:
        hd_spmd_jump(spmd, HD_REGION_ITERATION);
        break;
    case HD_STMT_RETURN:
        hd_spmd_return(spmd, &emitter->frame,
                       stmt->expr ? hd_emit_value(emitter, stmt->expr) : (HdOperand){0});
        break;
    case HD_STMT_LABEL:
        emit_label(emitter, stmt);
        break;
    case HD_STMT_GOTO:
        hd_spmd_goto_label(spmd, label_of(emitter, stmt->target), stmt->unmasked_left);
        break;
    case HD_STMT_CASE:
        break;
    }
    spmd->scope = scope;
}
