/* Turns a gang of 32 lanes into one scalar thread of a warp. <32 x T> becomes T, every thread works
 * out the uniform values, and the warp takes a branch as one wherever its threads work together.
 * They do not run in lockstep, so they meet wherever one could tell.
 *
 * It needs foreach and launch lowered. Exports become kernels, and if there are any, functions that
 * they do not reach are dropped. Kernels and libdevice functions that the module has already, and
 * what they call, are left as they are. */
#include "passes/gpu/gang_to_warp.h"

#include <string.h>

#include "base/text.h"
#include "ir/atomic.h"
#include "ir/edit.h"
#include "ir/gang.h"
#include "ir/globals.h"
#include "passes/remarks/remarks_address.h"

static const HdPassOption options[] = {
    [HD_WARP_BLOCK_SIZE] = {"block_size", 128, 32, 1024, "the most threads in a block"},
    [HD_WARP_REGISTERS] = {"registers", HD_WARP_MOST_REGISTERS, 24, HD_WARP_MOST_REGISTERS,
                           "the most registers that a thread uses"},
    [HD_WARP_SHARED_BYTES] = {"shared_bytes", 16384, 0, 49152,
                              "the most shared memory that a block's warps use as their stacks"},
    [HD_WARP_RECURSION_BYTES] = {"recursion_bytes", 32768, 0, 1 << 26,
                                 "the room on a warp's stack for recursive calls"},
    [HD_WARP_THREAD_STACK_BYTES] = {"thread_stack_bytes", 8192, 0, 1 << 18,
                                    "the room on a thread's stack for recursive calls"},
    [HD_WARP_DIVERGE] = {"diverge", 1, 0, 1, "let an idle thread skip code that needs no other"},
};

typedef struct Walk {
    HdWarpModule *module;
    HdArena *arena;
    HdMap is_thread_code;
    HdMap is_seen; /* constants */
    HdValues constants;
    bool has_exports;
} Walk;

static bool is_libdevice(LLVMValueRef function)
{
    return hd_starts_with(hd_ir_name(function), "__nv_");
}

/* The driver supplies these, or later passes do. */
static bool is_provided(LLVMValueRef function)
{
    static const char *const names[] = {"vprintf", "__assertfail", "malloc", "free",
                                        "__nvvm_reflect"};
    for (size_t i = 0; i < HD_COUNT(names); i++)
        if (!strcmp(hd_ir_name(function), names[i]))
            return true;
    return is_libdevice(function);
}

HdWarpFunction *hd_warp_callee(HdWarpModule *module, LLVMValueRef call)
{
    LLVMValueRef callee = LLVMGetCalledValue(call);
    if (LLVMIsAFunction(callee) || LLVMIsAInlineAsm(callee))
        return hd_map_get(&module->by_gang, callee);
    return &module->indirect;
}

bool hd_warp_call_may_read(LLVMValueRef call)
{
    for (unsigned i = 0; i < LLVMGetNumArgOperands(call); i++)
        if (hd_ir_is_pointer(LLVMGetOperand(call, i)))
            return true;
    return false;
}

bool hd_warp_call_has_effects(LLVMValueRef call)
{
    LLVMValueRef callee = LLVMIsAFunction(LLVMGetCalledValue(call));
    if (!callee)
        return true;
    if (LLVMIsAIntrinsicInst(call) || is_libdevice(callee))
        return hd_warp_call_may_read(call) && hd_ir_has_effects(call) &&
               !hd_ir_calls_intrinsic(call, "llvm.assume");
    return hd_ir_has_effects(call) && strcmp(hd_ir_name(callee), "__nvvm_reflect") != 0;
}

static void find_thread_code(Walk *walk, LLVMModuleRef module)
{
    HdValues found = {0};
    HD_EACH_FUNCTION (function, module) {
        walk->has_exports |= hd_gang_is_export(function);
        if (LLVMGetFunctionCallConv(function) == LLVMPTXKernelCallConv ||
            (is_libdevice(function) && !LLVMIsDeclaration(function)))
            hd_push(walk->arena, &found, function);
    }
    HD_EACH (i, found) {
        if (hd_map_get(&walk->is_thread_code, found.items[i]))
            continue;
        hd_map_put(walk->arena, &walk->is_thread_code, found.items[i], found.items[i]);
        HD_EACH_BLOCK (block, found.items[i])
            HD_EACH_INSTRUCTION (instruction, block)
                for (int at = 0; at < LLVMGetNumOperands(instruction); at++)
                    if (LLVMIsAFunction(LLVMGetOperand(instruction, at)) &&
                        !LLVMIsDeclaration(LLVMGetOperand(instruction, at)))
                        hd_push(walk->arena, &found, LLVMGetOperand(instruction, at));
    }
}

/* NULL for what is no gang code. `user` is where to report that it is not defined. */
static HdWarpFunction *reach(Walk *walk, LLVMValueRef gang, LLVMValueRef user)
{
    HdWarpModule *module = walk->module;
    HdWarpFunction *function = hd_map_get(&module->by_gang, gang);
    if (LLVMGetIntrinsicID(gang) || hd_gang_op(gang) || hd_map_get(&walk->is_thread_code, gang))
        return NULL;
    if (LLVMIsDeclaration(gang)) {
        const char *name = hd_ir_name(gang), *mangling = strstr(name, "___");
        if (walk->has_exports && !is_provided(gang))
            hd_pass_report(module->run, HD_SEVERITY_ERROR, user,
                           "'%.*s' is not defined in this program, so the GPU cannot call it",
                           (int)(mangling ? (size_t)(mangling - name) : strlen(name)), name);
        LLVMTypeRef type = LLVMGlobalGetValueType(gang);
        if (hd_warp_function_type(module, type, false) == type)
            return NULL;
    }
    if (!function) {
        function = hd_new(walk->arena, HdWarpFunction);
        function->gang = gang;
        hd_map_put(walk->arena, &module->by_gang, gang, function);
        hd_push(walk->arena, &module->functions, function);
    }
    return function;
}

/* Finds the functions whose addresses a constant holds, through variables too. */
static void follow_constant(Walk *walk, LLVMValueRef first, LLVMValueRef user)
{
    hd_push(walk->arena, &walk->constants, first);
    while (walk->constants.count) {
        LLVMValueRef constant = walk->constants.items[--walk->constants.count];
        bool is_global = LLVMIsAGlobalValue(constant) != NULL;
        if ((!is_global && !LLVMGetNumOperands(constant)) || hd_map_get(&walk->is_seen, constant))
            continue;
        hd_map_put(walk->arena, &walk->is_seen, constant, constant);
        if (LLVMIsAFunction(constant)) {
            HdWarpFunction *target = reach(walk, constant, user);
            if (target)
                hd_push(walk->arena, &target->callers, &walk->module->indirect);
            continue;
        }
        if (is_global && walk->has_exports && LLVMIsDeclaration(constant))
            hd_pass_report(walk->module->run, HD_SEVERITY_ERROR, user,
                           "'%s' is not defined in this program, so the GPU cannot reach it",
                           hd_ir_name(constant));
        for (int i = 0; i < LLVMGetNumOperands(constant); i++)
            if (LLVMIsAConstant(LLVMGetOperand(constant, i)))
                hd_push(walk->arena, &walk->constants, LLVMGetOperand(constant, i));
    }
}

static bool is_only_launched(LLVMValueRef function)
{
    return hd_gang_is_export(function) && !LLVMGetFirstUse(function);
}

static const char *objection(LLVMValueRef function, LLVMValueRef instruction)
{
    switch (hd_gang_op(instruction)) {
    case HD_GANG_FOREACH_MASK:
    case HD_GANG_FOREACH_NEXT:
        return "a foreach must be lowered before gang-to-warp: run spread or lower-foreach";
    case HD_GANG_GRID_WARP:
    case HD_GANG_GRID_WARPS:
    case HD_GANG_GRID_BARRIER:
    case HD_GANG_GRID_WORKSPACE:
        return is_only_launched(function)
                   ? NULL
                   : "this runs over the whole grid, so its function must be an export that no "
                     "other function calls";
    default:
        break;
    }
    switch (LLVMGetInstructionOpcode(instruction)) {
    case LLVMAlloca:
        return LLVMIsAConstantInt(LLVMGetOperand(instruction, 0)) &&
                       LLVMGetInstructionParent(instruction) == LLVMGetEntryBasicBlock(function)
                   ? NULL
                   : "the GPU cannot allocate on the stack while a function runs";
    case LLVMInvoke:
    case LLVMCallBr:
    case LLVMIndirectBr:
    case LLVMVAArg:
        return "a gang cannot run this instruction on the GPU";
    default:
        return NULL;
    }
}

/* They say nothing that holds once variables have moved, and would only count as effects. */
static void erase_lifetimes(LLVMBasicBlockRef block)
{
    for (LLVMValueRef at = LLVMGetFirstInstruction(block), next; at; at = next) {
        next = LLVMGetNextInstruction(at);
        if (hd_ir_calls_intrinsic(at, "llvm.lifetime.start") ||
            hd_ir_calls_intrinsic(at, "llvm.lifetime.end"))
            LLVMInstructionEraseFromParent(at);
    }
}

static void walk_instruction(Walk *walk, HdWarpFunction *function, LLVMValueRef instruction)
{
    hd_atomic_relax(instruction, "device");
    int count = LLVMGetNumOperands(instruction);
    if (LLVMIsACallInst(instruction)) {
        if (LLVMIsAFunction(LLVMGetCalledValue(instruction)))
            reach(walk, LLVMGetOperand(instruction, --count), instruction);
        HdWarpFunction *callee = hd_warp_callee(walk->module, instruction);
        if (callee)
            hd_push(walk->arena, &callee->callers, function);
    }
    for (int i = 0; i < count; i++)
        if (LLVMIsAConstant(LLVMGetOperand(instruction, i)))
            follow_constant(walk, LLVMGetOperand(instruction, i), instruction);
}

static void find_functions(Walk *walk, LLVMModuleRef llvm)
{
    HdWarpModule *module = walk->module;
    HD_EACH_FUNCTION (function, llvm)
        if (walk->has_exports ? hd_gang_is_export(function) : !LLVMIsDeclaration(function))
            reach(walk, function, NULL);
    HD_EACH (i, module->functions) {
        HdWarpFunction *function = module->functions.items[i];
        if (LLVMIsDeclaration(function->gang))
            continue;
        hd_ir_remove_unreachable(walk->arena, module->run->builder, function->gang);
        HD_EACH_BLOCK (block, function->gang) {
            erase_lifetimes(block);
            HD_EACH_INSTRUCTION (instruction, block)
                walk_instruction(walk, function, instruction);
        }
    }
}

static void erase_functions(HdValues functions)
{
    HD_EACH (i, functions)
        LLVMReplaceAllUsesWith(functions.items[i], LLVMConstNull(LLVMTypeOf(functions.items[i])));
    HD_EACH (i, functions)
        LLVMDeleteFunction(functions.items[i]);
}

/* First, so that a call from one of them does not count as a use of an export. */
static void drop_unreached(Walk *walk, LLVMModuleRef llvm)
{
    HdValues unreached = {0};
    HD_EACH_FUNCTION (function, llvm)
        if (!LLVMIsDeclaration(function) && !hd_map_get(&walk->module->by_gang, function) &&
            !hd_map_get(&walk->is_thread_code, function))
            hd_push(walk->arena, &unreached, function);
    erase_functions(unreached);
}

static void check_functions(HdWarpModule *module)
{
    HD_EACH (i, module->functions) {
        HdWarpFunction *entry = module->functions.items[i];
        LLVMValueRef function = entry->gang;
        if (!hd_pass_enter(module->run, function))
            hd_pass_report(module->run, HD_SEVERITY_ERROR, function,
                           "pass 'gang-to-warp' cannot leave one function out");
        entry->options = module->run->options;
        hd_remark_warp_accesses(module->run, function);
        if (entry->options[HD_WARP_BLOCK_SIZE] % HD_WARP_WIDTH)
            hd_pass_report(module->run, HD_SEVERITY_ERROR, NULL,
                           "setting 'block_size' of pass 'gang-to-warp' must be a multiple of 32");
        HD_EACH_BLOCK (block, function) {
            HD_EACH_INSTRUCTION (instruction, block) {
                const char *reason = objection(function, instruction);
                if (reason)
                    hd_pass_report(module->run, HD_SEVERITY_ERROR, instruction, "%s", reason);
            }
        }
    }
}

static bool is_address_taken(const HdWarpModule *module, const HdWarpFunction *function)
{
    HD_EACH (i, function->callers)
        if (function->callers.items[i] == &module->indirect)
            return true;
    return false;
}

static void pass_effects_up(HdWarpModule *module)
{
    HdWarpFunctions stale = {0};
    HD_EACH (i, module->functions)
        hd_push(module->run->arena, &stale, module->functions.items[i]);
    HD_EACH (i, stale) {
        const HdWarpFunction *callee = stale.items[i];
        HD_EACH (c, callee->callers) {
            HdWarpFunction *caller = callee->callers.items[c];
            if (callee->reads > caller->reads || callee->writes > caller->writes ||
                callee->uses_stack > caller->uses_stack)
                hd_push(module->run->arena, &stale, caller);
            caller->reads |= callee->reads;
            caller->writes |= callee->writes;
            caller->uses_stack |= callee->uses_stack;
        }
    }
}

/* From the leaves up. What is left over recurses, or calls something that does. */
static void measure_stacks(HdWarpModule *module)
{
    HdArena *arena = module->run->arena;
    HdWarpFunctions users = {0}, measured = {0};
    uint64_t all_frames = 0;
    HD_EACH (i, module->functions)
        if (module->functions.items[i]->uses_stack)
            hd_push(arena, &users, module->functions.items[i]);
    if (module->indirect.uses_stack)
        hd_push(arena, &users, &module->indirect);
    HD_EACH (i, users) {
        all_frames += users.items[i]->frame_size;
        HD_EACH (c, users.items[i]->callers)
            users.items[i]->callers.items[c]->open_calls++;
    }
    HD_EACH (i, users)
        if (!users.items[i]->open_calls)
            hd_push(arena, &measured, users.items[i]);
    HD_EACH (i, measured) {
        HdWarpFunction *callee = measured.items[i];
        callee->stack_size += callee->frame_size;
        HD_EACH (c, callee->callers) {
            HdWarpFunction *caller = callee->callers.items[c];
            caller->stack_size = HD_MAX(caller->stack_size, callee->stack_size);
            if (!--caller->open_calls)
                hd_push(arena, &measured, caller);
        }
    }
    module->checks_stack = measured.count < users.count;
    HD_EACH (i, users) {
        HdWarpFunction *user = users.items[i];
        if (user->open_calls && user->gang)
            user->stack_size = all_frames + hd_round_up(user->options[HD_WARP_RECURSION_BYTES],
                                                        HD_WARP_FRAME_ALIGNMENT);
    }
}

/* The driver sizes a thread's stack by itself only where it can see the deepest call. */
static void find_recursion(HdWarpModule *module)
{
    HdWarpFunctions bounded = {0};
    HD_EACH (i, module->functions)
        HD_EACH (c, module->functions.items[i]->callers)
            module->functions.items[i]->callers.items[c]->unbounded_calls++;
    HD_EACH (c, module->indirect.callers)
        module->indirect.callers.items[c]->unbounded_calls++;
    HD_EACH (i, module->functions)
        if (!module->functions.items[i]->unbounded_calls)
            hd_push(module->run->arena, &bounded, module->functions.items[i]);
    HD_EACH (i, bounded) {
        HdWarpFunctions callers = bounded.items[i]->callers;
        HD_EACH (c, callers)
            if (callers.items[c] != &module->indirect && !--callers.items[c]->unbounded_calls)
                hd_push(module->run->arena, &bounded, callers.items[c]);
    }
}

static void analyse(HdWarpModule *module)
{
    HdArena *arena = module->run->arena;
    HD_EACH (i, module->functions) {
        HdWarpFunction *function = module->functions.items[i];
        if (LLVMIsDeclaration(function->gang)) {
            function->reads = function->writes = !is_libdevice(function->gang);
            continue;
        }
        function->cfg = hd_cfg_build(arena, function->gang);
        function->shapes = hd_shapes_analyse(arena, function->cfg, true);
        hd_warp_find_objects(module, function);
        hd_warp_find_effects(module, function);
        function->uses_stack = function->frame_size > 0;
    }
    module->indirect.reads = module->indirect.writes = true;
    pass_effects_up(module);
    measure_stacks(module);
    find_recursion(module);
    HD_EACH (i, module->functions) {
        HdWarpFunction *function = module->functions.items[i];
        /* A call through a pointer passes the stack to all that it may reach, or to none. */
        function->uses_stack |= module->indirect.uses_stack && is_address_taken(module, function);
        if (function->cfg)
            hd_warp_place_barriers(module, function);
        if (function->cfg && function->options[HD_WARP_DIVERGE])
            hd_warp_diverge(module, function);
    }
}

static void take_name(HdArena *arena, LLVMValueRef from, LLVMValueRef to)
{
    const char *name = hd_format(arena, "%s", hd_ir_name(from));
    LLVMSetValueName2(from, "", 0);
    LLVMSetValueName2(to, name, strlen(name));
}

static void replace_functions(HdWarpModule *module)
{
    HdArena *arena = module->run->arena;
    HdValues old = {0};
    HD_EACH (i, module->functions) {
        HdWarpFunction *function = module->functions.items[i];
        take_name(arena, function->gang, function->kernel ? function->kernel : function->thread);
        if (function->thread)
            LLVMReplaceAllUsesWith(function->gang, function->thread);
        hd_push(arena, &old, function->gang);
    }
    erase_functions(old);
    old.count = 0;
    HD_EACH_FUNCTION (function, module->run->input->module)
        if (LLVMIsDeclaration(function) && !LLVMGetFirstUse(function))
            hd_push(arena, &old, function);
    erase_functions(old);
}

static bool gang_to_warp(HdPassRun *run)
{
    LLVMModuleRef llvm = run->input->module;
    const HdDiagnostics *diagnostics = run->input->diagnostics;
    size_t errors = diagnostics->errors;
    if (run->input->is_skipped)
        return false;
    if (run->input->target->architecture != HD_ARCH_NVPTX) {
        hd_pass_report(run, HD_SEVERITY_ERROR, NULL, "pass 'gang-to-warp' needs an NVPTX target");
        return false;
    }
    HdWarpModule module = {
        .run = run,
        .intrinsics = {.arena = run->arena},
        .bit = LLVMInt1TypeInContext(run->context),
        .byte = LLVMInt8TypeInContext(run->context),
        .int32 = LLVMInt32TypeInContext(run->context),
        .int64 = LLVMInt64TypeInContext(run->context),
        .pointer = LLVMPointerTypeInContext(run->context, 0),
    };
    Walk walk = {.module = &module, .arena = run->arena};
    find_thread_code(&walk, llvm);
    find_functions(&walk, llvm);
    drop_unreached(&walk, llvm);
    check_functions(&module);
    if (diagnostics->errors == errors)
        analyse(&module);
    if (diagnostics->errors > errors)
        return true;

    HD_EACH (i, module.functions)
        if (!is_only_launched(module.functions.items[i]->gang))
            hd_warp_declare(&module, module.functions.items[i]);
    HD_EACH (i, module.functions)
        if (module.functions.items[i]->cfg)
            hd_warp_define(&module, module.functions.items[i]);
    replace_functions(&module);
    return module.functions.count > 0;
}

const HdPass hd_pass_gang_to_warp = {
    .name = "gang-to-warp",
    .summary = "turns a gang of 32 lanes into one scalar thread of a warp",
    .options = options,
    .option_count = HD_COUNT(options),
    .run = gang_to_warp,
};
