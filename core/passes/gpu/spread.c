/* Makes each export fill a GPU's grid, with the results that one gang would give.
 *
 * It chooses the nests of loops whose iterations can be dealt out to warps, and does the same with
 * the tasks of each launch. All other code runs in order, between barriers where they are needed.
 * An export with nothing to deal out is left as it is, for one warp.
 *
 * Run it at a width of 32, after inlining and LLVM's loop-simplify. It leaves no foreach marker and
 * no call of the task system. */
#include "passes/gpu/spread.h"

#include <string.h>

#include "ir/access.h"
#include "ir/edit.h"
#include "ir/gang.h"
#include "ir/globals.h"
#include "ir/location.h"
#include "passes/loops/lower_foreach.h"
#include "passes/remarks/remarks.h"

enum { OPTION_GRID, OPTION_THREADS };

static const HdPassOption options[] = {
    [OPTION_GRID] = {"grid", 1, 0, 1, "use more than one warp"},
    [OPTION_THREADS] = {"threads", 64, 1, INT32_MAX,
                        "the most warps that run tasks which use threadIndex or threadCount"},
};

enum {
    MOST_LOOP_DEPTH = 12, /* each level of loops is analysed with all that it holds */
    FEW_ROWS = 32,        /* too few to give each a warp, if what is in them can be spread */
    SMALL_LOCAL = 4096,   /* bytes that each warp fills for itself sooner than wait at a barrier */
};

typedef struct Loop {
    const HdLoop *loop;
    const HdCounted *counted;
    HD_LIST(struct Loop *) children;
    bool has_lanes;     /* it reaches memory with vectors */
    bool is_gang_loop;  /* a foreach's, or one that steps by whole gangs */
    bool has_gang_loop; /* itself included */
    bool has_launch;
} Loop;

typedef struct Chooser {
    HdSpread *spread;
    HdMap loops; /* by header */
    Loop top;
    bool has_warned;
} Chooser;

static void read_block(Loop *loop, LLVMBasicBlockRef block)
{
    HD_EACH_INSTRUCTION (instruction, block) {
        HdAccess access;
        loop->has_launch |= hd_is_launch(instruction) || hd_is_sync(instruction);
        loop->is_gang_loop |=
            LLVMIsACallInst(instruction) && hd_gang_op(instruction) == HD_GANG_FOREACH_NEXT;
        loop->has_lanes |= hd_access_read_any(instruction, &access) ||
                           ((LLVMIsALoadInst(instruction) || LLVMIsACallInst(instruction)) &&
                            hd_ir_lanes(LLVMTypeOf(instruction))) ||
                           (LLVMIsAStoreInst(instruction) &&
                            hd_ir_lanes(LLVMTypeOf(LLVMGetOperand(instruction, 0))));
    }
}

static Loop *loop_of(Chooser *chooser, const HdLoop *loop)
{
    return loop ? hd_map_get(&chooser->loops, loop->header) : &chooser->top;
}

static void find_loops(Chooser *chooser)
{
    HdSpread *spread = chooser->spread;
    HdArena *arena = spread->run->arena;
    const HdCfg *cfg = spread->cfg;
    HD_EACH (i, cfg->blocks) {
        const HdBlock *block = cfg->blocks.items[i];
        if (block->loop && block->loop->header == block) {
            Loop *loop = hd_new(arena, Loop);
            *loop = (Loop){block->loop, .counted = hd_counted_loop(arena, cfg, block->loop)};
            hd_map_put(arena, &chooser->loops, block, loop);
            hd_map_put(arena, &spread->counted, block, loop->counted);
            Loop *parent = loop_of(chooser, block->loop->parent);
            hd_push(arena, &parent->children, loop);
        }
        read_block(loop_of(chooser, block->loop), block->ref);
    }
    HD_EACH (i, cfg->loops) {
        Loop *loop = loop_of(chooser, cfg->loops.items[i]);
        Loop *parent = loop_of(chooser, cfg->loops.items[i]->parent);
        loop->is_gang_loop |=
            loop->counted && loop->counted->step % HD_WARP_WIDTH == 0 && loop->has_lanes;
        loop->has_gang_loop |= loop->is_gang_loop;
        parent->has_gang_loop |= loop->has_gang_loop;
        parent->has_lanes |= loop->has_lanes;
        parent->has_launch |= loop->has_launch;
    }
}

static HdObstacle check(HdNest *nest)
{
    HdObstacle moving = {"its bounds change as it runs", NULL};
    for (size_t i = 0; i < nest->depth; i++)
        if (!hd_nest_is_invariant(nest, hd_counted_start(nest->levels[i])) ||
            !hd_nest_is_invariant(nest, hd_counted_end(nest->levels[i])))
            return moving;
    HdTouches in_header = hd_memory_touches(nest->spread->memory, nest->levels[0]->header->ref);
    HD_EACH (i, in_header)
        if (!hd_nest_is_invariant(nest, in_header.items[i].instruction))
            return moving;
    HdObstacle obstacle = hd_nest_check_carried(nest);
    return obstacle.reason ? obstacle : hd_nest_check_memory(nest);
}

/* The most iterations that a nest may have, up to a bound. */
static int64_t most_iterations(const HdNest *nest)
{
    int64_t product = 1;
    for (size_t i = 0; i < nest->depth; i++) {
        const HdCounted *loop = nest->levels[i];
        int64_t start = hd_range(nest->spread->ranges, hd_counted_start(loop)).least;
        HdRange end = hd_range(nest->spread->ranges, hd_counted_end(loop));
        if (start < INT32_MIN || end.most > INT32_MAX || (loop->is_unsigned && end.least < 0))
            return INT32_MAX;
        int64_t length = HD_MAX(end.most - start + loop->includes_end, 0);
        product =
            HD_MIN(product * HD_MIN((length + loop->step - 1) / loop->step, INT32_MAX), INT32_MAX);
    }
    return product;
}

static bool only_fills_small_locals(HdNest *nest)
{
    bool fills = false;
    HD_EACH (i, nest->touches) {
        LLVMValueRef root = nest->touches.items[i].root;
        if (!nest->touches.items[i].writes || hd_nest_owns(nest, root))
            continue;
        if (!hd_is_local(root) || hd_local_size(nest->spread->run->layout, root) > SMALL_LOCAL)
            return false;
        fills = true;
    }
    return fills && !hd_nest_reduces(nest);
}

static void warn(Chooser *chooser, const Loop *loop, const char *what, HdObstacle obstacle)
{
    HdPassRun *run = chooser->spread->run;
    LLVMValueRef at =
        loop->counted ? loop->counted->test : LLVMGetBasicBlockTerminator(loop->loop->header->ref);
    HdLoc where =
        obstacle.where && LLVMIsAInstruction(obstacle.where) && !LLVMIsAPHINode(obstacle.where)
            ? hd_ir_location(run->arena, obstacle.where)
            : (HdLoc){0};
    HdLoc loop_place = hd_ir_location(run->arena, at);
    if (where.file && loop_place.file && strcmp(where.file, loop_place.file) == 0)
        hd_pass_report(run, HD_SEVERITY_PERFORMANCE, at, "%s, because %s (line %u)", what,
                       obstacle.reason, (unsigned)where.line);
    else
        hd_pass_report(run, HD_SEVERITY_PERFORMANCE, at, "%s, because %s", what, obstacle.reason);
    hd_remark(run, at, HD_LOOP_NOT_SPREAD, "%s, because %s", what, obstacle.reason);
    chooser->has_warned = true;
}

/* The deepest nest that starts at a loop and can be spread, or else NULL and the reason. */
static HdNest *deepest_nest(Chooser *chooser, const Loop *loop, HdObstacle *obstacle)
{
    const HdCounted *levels[HD_MOST_LEVELS];
    size_t depth = 0;
    for (const HdCounted *level = loop->counted; level && depth < HD_MOST_LEVELS;
         level = hd_counted_only_child(chooser->spread, level)) {
        if (!loop_of(chooser, level->header->loop)->has_gang_loop)
            break;
        levels[depth++] = level;
    }
    *obstacle = (HdObstacle){"it does not count up to a bound and end there alone", NULL};
    for (; depth; depth--) {
        HdNest *nest = hd_nest_new(chooser->spread, levels, depth);
        *obstacle = check(nest);
        if (!obstacle->reason)
            return nest;
    }
    return NULL;
}

static bool holds_gang_loop(const Loop *loop)
{
    HD_EACH (i, loop->children)
        if (loop->children.items[i]->has_gang_loop)
            return true;
    return false;
}

static void choose(Chooser *chooser, const Loop *loop, unsigned depth)
{
    HdSpread *spread = chooser->spread;
    if (!loop->has_gang_loop)
        return;
    HdObstacle obstacle = {"it lies in too many loops", NULL};
    HdNest *nest = depth < MOST_LOOP_DEPTH ? deepest_nest(chooser, loop, &obstacle) : NULL;
    if (nest) {
        const Loop *inner = loop_of(chooser, nest->levels[nest->depth - 1]->header->loop);
        if (only_fills_small_locals(nest))
            return;
        if (most_iterations(nest) > (holds_gang_loop(inner) ? FEW_ROWS : 1)) {
            for (size_t i = 0; i < nest->depth; i++)
                hd_remark(spread->run, nest->levels[i]->test, HD_LOOP_SPREAD,
                          "its iterations are independent, so the warps of the grid share them");
            hd_push(spread->run->arena, &spread->nests, nest);
            return;
        }
    }
    size_t chosen = spread->nests.count;
    bool looks_inside = depth < MOST_LOOP_DEPTH && holds_gang_loop(loop);
    for (size_t i = 0; looks_inside && i < loop->children.count; i++)
        choose(chooser, loop->children.items[i], depth + 1);
    if (nest)
        return;
    if (!looks_inside)
        warn(chooser, loop, "this loop runs on one warp", obstacle);
    else if (spread->nests.count > chosen && !loop->has_launch)
        warn(chooser, loop, "this loop's iterations run one after another", obstacle);
}

static void choose_nests(HdSpread *spread)
{
    Chooser chooser = {.spread = spread};
    find_loops(&chooser);
    HD_EACH (i, chooser.top.children)
        choose(&chooser, chooser.top.children.items[i], 0);
    HD_EACH (i, chooser.top.children) {
        const Loop *loop = chooser.top.children.items[i];
        if (!chooser.has_warned && !spread->nests.count && !spread->launches.count &&
            loop->has_lanes && !loop->has_gang_loop)
            warn(&chooser, loop, "this loop runs on one warp",
                 (HdObstacle){"it is no foreach, and has no uniform counter that steps by gangs",
                              NULL});
    }
}

/* Each warp has its own copy of a struct that is passed by value, so one that changes is a local.
 */
static void copy_changing_parameters(HdPassRun *run, LLVMValueRef function)
{
    for (unsigned i = 0; i < LLVMCountParams(function); i++) {
        LLVMAttributeRef by_value = hd_ir_attribute(function, i + 1, "byval");
        LLVMAttributeRef captures = hd_ir_attribute(function, i + 1, "captures");
        if (!by_value || (hd_ir_attribute(function, i + 1, "readonly") && captures &&
                          !LLVMGetEnumAttributeValue(captures)))
            continue;
        LLVMTypeRef type = LLVMGetTypeAttributeValue(by_value);
        unsigned alignment = LLVMABIAlignmentOfType(run->layout, type);
        LLVMValueRef start = hd_ir_first_non_alloca(function);
        hd_pass_position(run, start);
        LLVMValueRef local = LLVMBuildAlloca(run->builder, type, "");
        LLVMReplaceAllUsesWith(LLVMGetParam(function, i), local);
        LLVMBuildMemCpy(run->builder, local, alignment, LLVMGetParam(function, i), alignment,
                        hd_ir_int(LLVMInt64TypeInContext(run->context),
                                  (int64_t)LLVMABISizeOfType(run->layout, type)));
    }
}

static void prepare(HdSpread *spread)
{
    HdPassRun *run = spread->run;
    hd_ir_remove_unreachable(run->arena, run->builder, spread->function);
    copy_changing_parameters(run, spread->function);
    spread->launches = hd_tasks_prepare(run, spread->function);
    HD_EACH (i, spread->launches)
        hd_ir_split_before(run->builder, LLVMGetNextInstruction(spread->launches.items[i]));
    spread->cfg = hd_cfg_build(run->arena, spread->function);
    HD_EACH (i, spread->cfg->loops) {
        const HdCounted *loop =
            hd_counted_loop(run->arena, spread->cfg, spread->cfg->loops.items[i]);
        if (loop)
            hd_counted_rewrite_inductions(run, spread->cfg, loop);
    }
    hd_ir_erase_dead(run->arena, spread->function);
    spread->ranges = hd_ranges_analyse(run->arena, spread->cfg);
}

/* The functions that hold a foreach or a launch. */
static HdMap find_workers(HdPassRun *run)
{
    HdMap is_worker = {0};
    HD_EACH_FUNCTION (callee, run->input->module) {
        HD_EACH_USE (use, callee) {
            LLVMValueRef call = LLVMIsACallInst(LLVMGetUser(use));
            if (call && (hd_gang_op(call) == HD_GANG_FOREACH_NEXT || hd_is_launch(call)))
                hd_map_put(run->arena, &is_worker,
                           LLVMGetBasicBlockParent(LLVMGetInstructionParent(call)), call);
        }
    }
    return is_worker;
}

static void warn_of_calls(const HdSpread *spread, const HdMap *is_worker)
{
    HD_EACH_BLOCK (block, spread->function) {
        HD_EACH_INSTRUCTION (call, block) {
            bool warns = LLVMIsACallInst(call) && hd_map_get(is_worker, LLVMGetCalledValue(call));
            for (size_t i = 0; warns && i < spread->nests.count; i++)
                warns = !hd_nest_defines(spread->nests.items[i], call);
            if (warns)
                hd_pass_report(spread->run, HD_SEVERITY_PERFORMANCE, call,
                               "this call runs on one warp, because it was not inlined");
        }
    }
}

static void spread_export(HdCallees *callees, const HdMap *is_worker, LLVMValueRef function)
{
    HdPassRun *run = callees->run;
    HdSpread spread = {.run = run, .function = function};
    prepare(&spread);
    spread.memory = hd_memory_analyse(callees, function);
    if (spread.memory->is_lost) {
        hd_pass_report(run, HD_SEVERITY_PERFORMANCE, function,
                       "this export runs on one warp, because its pointers are too hard to follow");
        return;
    }
    choose_nests(&spread);
    warn_of_calls(&spread, is_worker);
    if (!spread.nests.count && !spread.launches.count)
        return;

    hd_grid_begin(&spread);
    HdSerial *serial = hd_serial_plan(&spread);
    /* A nest's plan names values of those before it, which their rewriting replaces. */
    for (size_t i = spread.nests.count; i-- > 0;)
        hd_nest_spread(spread.nests.items[i]);
    hd_serial_finish(serial);
    if (spread.launches.count)
        hd_tasks_spread(&spread, (unsigned)run->options[OPTION_THREADS]);
    hd_grid_finish(&spread);
    hd_ir_remove_unreachable(run->arena, run->builder, function);
    hd_ir_erase_dead(run->arena, function);
}

/* Whether code that may run refers to an export. Its form for other kernels may be a mere jump. */
static bool is_called(LLVMValueRef function)
{
    HD_EACH_USE (use, function) {
        if (!LLVMIsAInstruction(LLVMGetUser(use)))
            return true;
        LLVMValueRef caller = LLVMGetBasicBlockParent(LLVMGetInstructionParent(LLVMGetUser(use)));
        if (LLVMGetFirstUse(caller) || hd_gang_is_export(caller))
            return true;
    }
    return false;
}

/* A global is always safe to read, so LLVM would hoist warp 0's load of one out of its branch, and
 * the other warps would race with its store. This attribute is how to forbid that. It goes on all
 * functions, as one is inlined only into its like. */
static void forbid_speculative_loads(LLVMModuleRef module)
{
    bool has_variable = false;
    bool has_barrier = false;
    for (LLVMValueRef at = LLVMGetFirstGlobal(module); at; at = LLVMGetNextGlobal(at))
        has_variable |= !LLVMIsGlobalConstant(at);
    HD_EACH_FUNCTION (function, module)
        has_barrier |= hd_gang_op(function) == HD_GANG_GRID_BARRIER;
    HD_EACH_FUNCTION (function, module)
        if (has_variable && has_barrier && !LLVMIsDeclaration(function))
            hd_ir_add_attribute(function, LLVMAttributeFunctionIndex, "sanitize_thread", 0);
}

static bool spread_module(HdPassRun *run)
{
    HdCallees callees = {.run = run};
    HdMap is_kernel = {0};
    HdValues kernels = {0};
    HD_EACH_FUNCTION (function, run->input->module) {
        if (!hd_gang_is_export(function) || !hd_pass_enter(run, function) ||
            !run->options[OPTION_GRID] || hd_ir_string_attribute(run->arena, function, HD_GRID_KEY))
            continue;
        if (is_called(function)) {
            hd_pass_report(run, HD_SEVERITY_PERFORMANCE, function,
                           "this export runs on one warp, because a call of it was not inlined");
            continue;
        }
        hd_map_put(run->arena, &is_kernel, function, function);
        hd_push(run->arena, &kernels, function);
    }
    HdMap is_worker = find_workers(run);
    hd_tasks_run_in_place(&callees, &is_kernel);
    HD_EACH (i, kernels) {
        hd_pass_enter(run, kernels.items[i]);
        spread_export(&callees, &is_worker, kernels.items[i]);
    }
    hd_tasks_run_in_place(&callees, &(HdMap){0});
    hd_tasks_erase_runtime(run);
    forbid_speculative_loads(run->input->module);
    HD_EACH_FUNCTION (function, run->input->module)
        hd_lower_foreach_markers(run, function);
    return LLVMGetFirstFunction(run->input->module) != NULL;
}

const HdPass hd_pass_spread = {
    .name = "spread",
    .summary = "deals each export's loops and tasks out to the warps of a grid",
    .options = options,
    .option_count = HD_COUNT(options),
    .run = spread_module,
};
