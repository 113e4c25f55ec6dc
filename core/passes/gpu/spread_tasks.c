/* Turns launches into loops of calls: over the warps in an export, and in place anywhere else.
 * A warp has run its tasks when it leaves a launch, so the arguments can live in a local. */
#include <string.h>

#include "ir/access.h"
#include "ir/edit.h"
#include "ir/globals.h"
#include "passes/gpu/spread.h"

enum { DIMENSIONS = 3 };

/* A task's parameters. */
enum { DATA, THREAD, THREADS, INDEX, TOTAL, INDICES };
enum { COUNTS = INDICES + DIMENSIONS, TASK_PARAMETERS = COUNTS + DIMENSIONS };

/* Which tasks of a launch a warp runs, and what it tells them. */
typedef struct Share {
    LLVMValueRef first, stride, thread, threads;
} Share;

static bool calls(LLVMValueRef instruction, const char *name, unsigned count)
{
    LLVMValueRef callee =
        LLVMIsACallInst(instruction) ? LLVMIsAFunction(LLVMGetCalledValue(instruction)) : NULL;
    return callee && LLVMGetNumArgOperands(instruction) == count &&
           strcmp(hd_ir_name(callee), name) == 0;
}

bool hd_is_launch(LLVMValueRef instruction)
{
    if (!calls(instruction, "ISPCLaunch", HD_LAUNCH_OPERANDS))
        return false;
    LLVMContextRef context = LLVMGetValueContext(instruction);
    for (unsigned i = 0; i < HD_LAUNCH_OPERANDS; i++)
        if (LLVMTypeOf(LLVMGetOperand(instruction, i)) !=
            (i < HD_LAUNCH_COUNTS ? LLVMPointerTypeInContext(context, 0)
                                  : LLVMInt32TypeInContext(context)))
            return false;
    return !LLVMGetFirstUse(instruction);
}

bool hd_is_sync(LLVMValueRef instruction)
{
    return calls(instruction, "ISPCSync", 1) && !LLVMGetFirstUse(instruction);
}

static bool is_allocation(LLVMValueRef instruction)
{
    return calls(instruction, "ISPCAlloc", 3) &&
           LLVMTypeOf(instruction) ==
               LLVMPointerTypeInContext(LLVMGetValueContext(instruction), 0) &&
           LLVMIsAConstantInt(LLVMGetOperand(instruction, 1)) &&
           LLVMIsAConstantInt(LLVMGetOperand(instruction, 2));
}

static HdValues find(HdArena *arena, LLVMValueRef function, bool (*matches)(LLVMValueRef))
{
    HdValues found = {0};
    HD_EACH_BLOCK (block, function)
        HD_EACH_INSTRUCTION (instruction, block)
            if (matches(instruction))
                hd_push(arena, &found, instruction);
    return found;
}

HdValues hd_tasks_prepare(HdPassRun *run, LLVMValueRef function)
{
    HdValues allocations = find(run->arena, function, is_allocation);
    HD_EACH (i, allocations) {
        LLVMValueRef call = allocations.items[i];
        uint64_t size = LLVMConstIntGetZExtValue(LLVMGetOperand(call, 1));
        unsigned alignment = (unsigned)LLVMConstIntGetZExtValue(LLVMGetOperand(call, 2));
        hd_pass_position(run, call);
        LLVMTypeRef type = LLVMArrayType2(LLVMInt8TypeInContext(run->context), size);
        hd_ir_replace(call, hd_access_new_local(run->builder, type, alignment & -alignment));
    }
    return find(run->arena, function, hd_is_launch);
}

static LLVMValueRef count_tasks(LLVMBuilderRef builder, LLVMValueRef launch)
{
    LLVMTypeRef wide = LLVMInt64TypeInContext(LLVMGetValueContext(launch));
    LLVMValueRef total = hd_ir_int(wide, 1);
    for (unsigned i = 0; i < DIMENSIONS; i++) {
        LLVMValueRef count = LLVMGetOperand(launch, HD_LAUNCH_COUNTS + i);
        LLVMValueRef bounds[] = {count, LLVMConstNull(LLVMTypeOf(count))};
        count = hd_ir_simple_intrinsic(builder, "llvm.smax", bounds, 2);
        total = LLVMBuildMul(builder, total, LLVMBuildZExt(builder, count, wide, ""), "");
    }
    return total;
}

static void call_task(LLVMBuilderRef builder, LLVMValueRef launch, Share share, LLVMValueRef index,
                      LLVMValueRef total)
{
    LLVMTypeRef int32 = LLVMTypeOf(share.thread);
    LLVMValueRef arguments[TASK_PARAMETERS] = {[DATA] = LLVMGetOperand(launch, HD_LAUNCH_DATA),
                                               [THREAD] = share.thread,
                                               [THREADS] = share.threads};
    arguments[TOTAL] = LLVMBuildTrunc(builder, total, int32, "");
    LLVMValueRef rest = arguments[INDEX] = LLVMBuildTrunc(builder, index, int32, "");
    for (unsigned i = 0; i < DIMENSIONS; i++) {
        LLVMValueRef count = arguments[COUNTS + i] = LLVMGetOperand(launch, HD_LAUNCH_COUNTS + i);
        arguments[INDICES + i] = LLVMBuildURem(builder, rest, count, "");
        rest = LLVMBuildUDiv(builder, rest, count, "");
    }
    LLVMTypeRef types[TASK_PARAMETERS];
    for (size_t i = 0; i < TASK_PARAMETERS; i++)
        types[i] = LLVMTypeOf(arguments[i]);
    LLVMTypeRef type = LLVMFunctionType(LLVMVoidTypeInContext(LLVMGetValueContext(launch)), types,
                                        TASK_PARAMETERS, false);
    LLVMBuildCall2(builder, type, LLVMGetOperand(launch, HD_LAUNCH_TASK), arguments,
                   TASK_PARAMETERS, "");
}

/* The builder stands before the launch. The share's first and stride have 64 bits. */
static void replace_with_loop(LLVMBuilderRef builder, LLVMValueRef launch, LLVMValueRef total,
                              Share share)
{
    LLVMBasicBlockRef before = hd_ir_split_before(builder, launch);
    hd_ir_reopen(builder, before);
    LLVMBasicBlockRef body = hd_ir_next_block(builder, "task");
    LLVMBasicBlockRef header = hd_ir_next_block(builder, "tasks");
    LLVMBuildBr(builder, header);
    LLVMPositionBuilderAtEnd(builder, header);
    LLVMValueRef index = LLVMBuildPhi(builder, LLVMTypeOf(total), "");
    LLVMBuildCondBr(builder, LLVMBuildICmp(builder, LLVMIntULT, index, total, ""), body,
                    LLVMGetInstructionParent(launch));
    LLVMPositionBuilderAtEnd(builder, body);
    call_task(builder, launch, share, index, total);
    hd_ir_add_incoming(index, share.first, before);
    hd_ir_add_incoming(index, LLVMBuildAdd(builder, index, share.stride, ""), body);
    LLVMBuildBr(builder, header);
    LLVMInstructionEraseFromParent(launch);
}

static bool is_defined_task(LLVMValueRef task)
{
    return LLVMIsAFunction(task) && !LLVMIsDeclaration(task) &&
           LLVMCountParams(task) == TASK_PARAMETERS;
}

/* Whether a task, or one that it launches, may read threadIndex or threadCount. */
static bool asks_for_thread(HdArena *arena, LLVMValueRef task)
{
    HdValues tasks = {0};
    HdMap is_listed = {0};
    hd_push(arena, &tasks, task);
    HD_EACH (i, tasks) {
        if (!is_defined_task(tasks.items[i]))
            return true;
        for (unsigned p = THREAD; p <= THREADS; p++) {
            HdOperandUses uses = hd_operand_uses(arena, LLVMGetParam(tasks.items[i], p));
            HD_EACH (u, uses) {
                if (!LLVMIsACallInst(uses.items[u].user) || uses.items[u].operand != p)
                    return true;
                LLVMValueRef callee = LLVMGetCalledValue(uses.items[u].user);
                if (!hd_map_get(&is_listed, callee))
                    hd_push(arena, &tasks, callee);
                hd_map_put(arena, &is_listed, callee, callee);
            }
        }
    }
    return false;
}

static bool is_launched(LLVMValueRef function)
{
    HD_EACH_USE (use, function)
        if (hd_is_launch(LLVMGetUser(use)))
            return is_defined_task(function);
    return false;
}

typedef struct InPlace {
    LLVMValueRef launch, caller, task;
    bool is_nested;
} InPlace;

void hd_tasks_run_in_place(HdCallees *callees, const HdMap *kept)
{
    HdPassRun *run = callees->run;
    HD_LIST(InPlace) all = {0};
    HD_EACH_FUNCTION (function, run->input->module) {
        if (hd_map_get(kept, function))
            continue;
        HdValues launches = hd_tasks_prepare(run, function);
        HD_EACH (i, launches)
            hd_push(run->arena, &all,
                    (InPlace){launches.items[i], function,
                              LLVMGetOperand(launches.items[i], HD_LAUNCH_TASK),
                              is_launched(function)});
    }
    LLVMTypeRef int32 = LLVMInt32TypeInContext(run->context);
    LLVMTypeRef wide = LLVMInt64TypeInContext(run->context);
    HD_EACH (i, all) {
        InPlace site = all.items[i];
        Share share = {hd_ir_int(wide, 0), hd_ir_int(wide, 1),
                       site.is_nested ? LLVMGetParam(site.caller, THREAD) : hd_ir_int(int32, 0),
                       site.is_nested ? LLVMGetParam(site.caller, THREADS) : hd_ir_int(int32, 1)};
        hd_pass_position(run, site.launch);
        replace_with_loop(run->builder, site.launch, count_tasks(run->builder, site.launch), share);
    }
    HD_EACH (i, all)
        if (!all.items[i].is_nested && asks_for_thread(run->arena, all.items[i].task))
            hd_map_put(run->arena, &callees->is_thread_zero, all.items[i].caller, callees);
}

static Share share_among(HdSpread *spread, LLVMValueRef total, unsigned limit)
{
    LLVMBuilderRef builder = spread->run->builder;
    LLVMValueRef bounds[] = {spread->warps, hd_ir_int(LLVMTypeOf(spread->warps), limit)};
    Share share = {.thread = spread->warp,
                   .threads = hd_ir_simple_intrinsic(builder, "llvm.umin", bounds, 2)};
    LLVMValueRef works = LLVMBuildICmp(builder, LLVMIntULT, spread->warp, share.threads, "");
    LLVMValueRef first = LLVMBuildZExt(builder, spread->warp, LLVMTypeOf(total), "");
    share.first = LLVMBuildSelect(builder, works, first, total, "");
    share.stride = LLVMBuildZExt(builder, share.threads, LLVMTypeOf(total), "");
    return share;
}

/* Each launch starts at the warp where the last ended, so that many small ones fill the grid.
 * `turn` holds the first task that this warp takes. */
static Share share_in_turn(HdSpread *spread, LLVMValueRef total, LLVMValueRef turn)
{
    LLVMBuilderRef builder = spread->run->builder;
    LLVMTypeRef wide = LLVMTypeOf(total);
    Share share = {.thread = spread->warp, .threads = spread->warps};
    share.first = LLVMBuildLoad2(builder, wide, turn, "");
    share.stride = LLVMBuildZExt(builder, spread->warps, wide, "");
    LLVMValueRef next = LLVMBuildAdd(builder, share.first, share.stride, "");
    next = LLVMBuildSub(builder, next, LLVMBuildURem(builder, total, share.stride, ""), "");
    LLVMBuildStore(builder, LLVMBuildURem(builder, next, share.stride, ""), turn);
    return share;
}

void hd_tasks_spread(HdSpread *spread, unsigned threads)
{
    HdPassRun *run = spread->run;
    LLVMTypeRef wide = LLVMInt64TypeInContext(run->context);
    hd_ir_position_after(run->builder, spread->per_warp);
    LLVMValueRef turn = hd_access_new_local(run->builder, wide, sizeof(int64_t));
    LLVMBuildStore(run->builder, LLVMBuildZExt(run->builder, spread->warp, wide, ""), turn);
    HD_EACH (i, spread->launches) {
        LLVMValueRef launch = spread->launches.items[i];
        LLVMValueRef task = LLVMGetOperand(launch, HD_LAUNCH_TASK);
        unsigned limit = hd_reaches_thread_zero(spread->memory->callees, task) ? 1
                         : asks_for_thread(run->arena, task)                   ? threads
                                                                               : 0;
        if (limit)
            hd_pass_report(run, HD_SEVERITY_PERFORMANCE, launch,
                           "these tasks run on at most %u warp%s, because they may use threadIndex",
                           limit, limit == 1 ? "" : "s");
        hd_pass_position(run, launch);
        LLVMValueRef total = count_tasks(run->builder, launch);
        Share share =
            limit ? share_among(spread, total, limit) : share_in_turn(spread, total, turn);
        replace_with_loop(run->builder, launch, total, share);
    }
}

void hd_tasks_erase_runtime(HdPassRun *run)
{
    HD_EACH_FUNCTION (function, run->input->module) {
        HdValues syncs = find(run->arena, function, hd_is_sync);
        HD_EACH (i, syncs)
            LLVMInstructionEraseFromParent(syncs.items[i]);
    }
    static const char *const names[] = {"ISPCAlloc", "ISPCLaunch", "ISPCSync"};
    for (size_t i = 0; i < HD_COUNT(names); i++) {
        LLVMValueRef function = LLVMGetNamedFunction(run->input->module, names[i]);
        if (function && LLVMIsDeclaration(function) && !LLVMGetFirstUse(function))
            LLVMDeleteFunction(function);
    }
}
