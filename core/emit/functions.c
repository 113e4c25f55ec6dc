/* Declares functions and emits their bodies. An export has two forms: one that C calls, with every
 * lane on, and one that other kernels call with their mask. */
#include <string.h>

#include "emit/emitter.h"
#include "ir/gang.h"
#include "ir/globals.h"
#include "spmd/tasks.h"

/* Bounds the recursion of emitting callees in the middle of their callers. */
enum { MOST_OPEN_FUNCTIONS = 8 };

static void mark(LLVMValueRef function, const char *attribute)
{
    hd_ir_add_attribute(function, LLVMAttributeFunctionIndex, attribute, 0);
}

static LLVMValueRef declare(HdUnitEmitter *unit, const HdFunction *function, const HdAbi *abi,
                            const char *name)
{
    HdSpmdModule *module = &unit->module;
    bool is_task = function->type->is_task;
    LLVMTypeRef type = is_task ? hd_spmd_task_type(module) : abi->type;
    /* The program may declare a function that a launch or a `new` has declared already. */
    LLVMValueRef llvm = LLVMGetNamedFunction(module->llvm, name);
    if (llvm && function->linkage == HD_LINKAGE_C && !function->body &&
        LLVMGlobalGetValueType(llvm) != type)
        return llvm;
    if (!llvm || LLVMGlobalGetValueType(llvm) != type || !LLVMIsDeclaration(llvm) ||
        function->linkage != HD_LINKAGE_C)
        llvm = LLVMAddFunction(module->llvm, name, type);
    mark(llvm, "nounwind");
    if (is_task)
        return llvm;

    hd_abi_mark(module, abi, llvm);
    /* The language forbids aliasing. An inlined function learns it from its caller, for free. */
    if (function->body && !function->is_inline && !function->is_library)
        for (size_t i = 0; i < abi->count; i++) {
            const HdType *parameter = function->type->parameters[i];
            if (parameter->kind == HD_TYPE_POINTER && parameter->rate == HD_UNIFORM)
                hd_ir_add_attribute(llvm, abi->parameters[i].first + 1, "noalias", 0);
        }
    return llvm;
}

static void set_linkage(HdUnitEmitter *unit, const HdFunction *function, LLVMValueRef llvm)
{
    if (!function->body)
        return;
    if (function->is_noinline)
        mark(llvm, "noinline");
    else if (function->is_inline || function->is_library)
        mark(llvm, "alwaysinline");
    if (function->linkage != HD_LINKAGE_C &&
        (function->linkage == HD_LINKAGE_STATIC || function->is_inline ||
         function->is_external_only || unit->options->is_whole_program))
        LLVMSetLinkage(llvm, LLVMInternalLinkage);
    else if (function->instance)
        LLVMSetLinkage(llvm, LLVMWeakODRLinkage);
}

HdCallee *hd_emit_callee(HdUnitEmitter *unit, const HdFunction *function, HdLoc use)
{
    HdCallee *callee = hd_map_get(&unit->callees, function);
    if (callee)
        return callee;
    bool is_defined_elsewhere = function->linkage == HD_LINKAGE_C ||
                                (function->linkage != HD_LINKAGE_STATIC &&
                                 !function->is_external_only && !unit->options->is_whole_program);
    if (!function->body && !is_defined_elsewhere)
        hd_error(unit->diagnostics, use, "'%s' is used but never defined", function->name);

    HdArena *arena = unit->module.arena;
    callee = hd_new(arena, HdCallee);
    callee->source = function;
    callee->abi = hd_abi_of(&unit->module, function->type, false);
    callee->llvm = declare(unit, function, &callee->abi,
                           hd_emit_mangle(arena, function, unit->options->target_tag));
    if (function->is_regcall)
        LLVMSetFunctionCallConv(callee->llvm, LLVMX86RegCallCallConv);
    set_linkage(unit, function, callee->llvm);
    hd_map_put(arena, &unit->callees, function, callee);
    hd_push(arena, &unit->declared, callee);
    return callee;
}

static void begin(HdEmitter *emitter, HdUnitEmitter *unit, const HdFunction *function, HdAbi abi,
                  LLVMValueRef llvm)
{
    *emitter = (HdEmitter){.unit = unit, .is_library = function->is_library};
    unit->open_functions++;
    hd_spmd_begin(&emitter->spmd, &unit->module, llvm, function);
    hd_emit_set_arithmetic(&emitter->spmd, &unit->options->math, function->is_library);
    emitter->frame = function->type->is_task ? hd_spmd_enter_task(&emitter->spmd, abi)
                                             : hd_spmd_enter_function(&emitter->spmd, abi);
}

static HdWork end(HdEmitter *emitter)
{
    hd_spmd_leave_function(&emitter->spmd, &emitter->frame);
    hd_spmd_end(&emitter->spmd);
    emitter->unit->open_functions--;
    return emitter->spmd.outermost.work;
}

/* `baked` may be NULL. */
static HdWork define(HdUnitEmitter *unit, const HdFunction *function, HdAbi abi, LLVMValueRef llvm,
                     const HdPlace *baked)
{
    HdEmitter emitter;
    begin(&emitter, unit, function, abi, llvm);
    for (size_t i = 0; baked && i < abi.count; i++)
        if (baked[i].address)
            emitter.frame.arguments[i] = hd_emit_baked_value(&emitter.spmd, &abi.parameters[i],
                                                             emitter.frame.arguments[i], baked[i]);
    HD_EACH (i, function->parameters)
        hd_emit_bind(&emitter, function->parameters.items[i], emitter.frame.arguments[i],
                     (unsigned)i + 1);
    /* A debugger stops at the first position, so that comes once the parameters are in place. */
    hd_spmd_describe_mask(&emitter.spmd, function->loc);
    hd_spmd_locate(&emitter.spmd, function->loc);
    hd_spmd_instrument(&emitter.spmd, "function entry");
    emitter.has_labels = function->body->has_entry;
    hd_emit_statement(&emitter, function->body);
    return end(&emitter);
}

void hd_emit_body(HdUnitEmitter *unit, HdCallee *callee)
{
    const HdFunction *function = callee->source;
    if (callee->is_started || !function->body || unit->open_functions >= MOST_OPEN_FUNCTIONS)
        return;
    callee->is_started = true;
    callee->work = define(unit, function, callee->abi, callee->llvm, NULL);
    callee->is_finished = true;
}

/* The value lists the structs that are passed in pieces, as "first:pieces:size:alignment", for
 * targets that must put them together again. */
static void mark_export(HdSpmdModule *module, const HdAbi *abi, LLVMValueRef entry)
{
    HdText structs = {.arena = module->arena};
    hd_text_append(&structs, "", 0);
    for (size_t i = 0; i < abi->count; i++) {
        const HdPassing *passing = &abi->parameters[i];
        if (passing->kind == HD_PASS_REGISTERS)
            hd_text_printf(&structs, "%s%u:%u:%u:%u", structs.size ? " " : "", passing->first,
                           LLVMCountStructElementTypes(passing->pieces),
                           (unsigned)hd_spmd_size(module, passing->type),
                           hd_spmd_alignment(module, passing->type));
    }
    hd_ir_set_string_attribute(entry, HD_EXPORT_KEY, structs.bytes);
}

static void return_from_version(HdEmitter *entry, const HdFunction *function, const HdPlace *baked)
{
    HdUnitEmitter *unit = entry->unit;
    const HdAbi *abi = &entry->frame.abi;
    LLVMValueRef version = declare(unit, function, abi,
                                   hd_format(unit->module.arena, "%s___%s", function->name,
                                             baked ? "specialized" : "general"));
    LLVMSetLinkage(version, LLVMInternalLinkage);
    define(unit, function, *abi, version, baked);
    hd_spmd_return(&entry->spmd, &entry->frame,
                   hd_spmd_call(&entry->spmd, abi, version, entry->frame.arguments));
}

static void define_specialized(HdUnitEmitter *unit, const HdFunction *function, HdAbi abi,
                               LLVMValueRef entry, const HdPlace *baked)
{
    HdEmitter emitter;
    HdJoin general = {0};
    begin(&emitter, unit, function, abi, entry);
    hd_spmd_locate(&emitter.spmd, function->loc);
    hd_emit_require_baked(&emitter, baked, &general);
    return_from_version(&emitter, function, baked);
    hd_spmd_land(&emitter.spmd, &general, NULL);
    if (emitter.spmd.mask)
        return_from_version(&emitter, function, NULL);
    end(&emitter);
}

LLVMValueRef hd_emit_c_entry(HdUnitEmitter *unit, const HdFunction *function)
{
    HdAbi abi = hd_abi_of(&unit->module, function->type, true);
    LLVMValueRef entry = declare(unit, function, &abi, function->name);
    mark_export(&unit->module, &abi, entry);
    const HdPlace *baked = hd_emit_baked_arguments(unit, function);
    if (baked)
        define_specialized(unit, function, abi, entry, baked);
    else
        define(unit, function, abi, entry, NULL);
    return entry;
}

/* Whether a mask is used for anything but being passed on to functions that do not use it. */
static bool makes_a_difference(HdArena *arena, LLVMValueRef mask)
{
    HdMap seen = {0};
    HD_LIST(LLVMValueRef) masks = {0};
    hd_push(arena, &masks, mask);
    HD_EACH (i, masks) {
        LLVMValueRef current = masks.items[i];
        HD_EACH_USE (use, current) {
            if (hd_spmd_only_shows_mask(LLVMGetUser(use)))
                continue;
            LLVMValueRef call = LLVMIsACallInst(LLVMGetUser(use));
            LLVMValueRef callee = call ? LLVMIsAFunction(LLVMGetCalledValue(call)) : NULL;
            if (!callee || LLVMIsDeclaration(callee) ||
                use != LLVMGetOperandUse(call, LLVMGetNumArgOperands(call) - 1))
                return true;
            if (!hd_map_get(&seen, callee))
                hd_push(arena, &masks, LLVMGetLastParam(callee));
            hd_map_put(arena, &seen, callee, callee);
        }
    }
    return false;
}

void hd_emit_share_entry(HdUnitEmitter *unit, HdCallee *callee, LLVMValueRef entry)
{
    const HdFunction *function = callee->source;
    HdArena *arena = unit->module.arena;
    if (function->type->is_task ||
        (callee->abi.has_mask && makes_a_difference(arena, LLVMGetLastParam(callee->llvm))))
        return;

    LLVMValueRef thunk = declare(unit, function, &callee->abi, "");
    set_linkage(unit, function, thunk);
    LLVMReplaceAllUsesWith(callee->llvm, thunk);
    LLVMDeleteFunction(callee->llvm);
    const char *name = hd_emit_mangle(arena, function, unit->options->target_tag);
    LLVMSetValueName2(thunk, name, strlen(name));
    callee->llvm = thunk;

    HdEmitter emitter;
    HdAbi c_abi = hd_abi_of(&unit->module, function->type, true);
    begin(&emitter, unit, function, callee->abi, thunk);
    hd_spmd_locate(&emitter.spmd, function->loc);
    HdOperand result = hd_spmd_call(&emitter.spmd, &c_abi, entry, emitter.frame.arguments);
    /* Inlining would bring back the second copy. */
    HD_EACH_USE (use, entry)
        hd_ir_add_attribute(LLVMGetUser(use), LLVMAttributeFunctionIndex, "noinline", 0);
    hd_spmd_return(&emitter.spmd, &emitter.frame, result);
    end(&emitter);
}
