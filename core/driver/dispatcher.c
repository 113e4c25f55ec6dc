/* Makes the modules of one source, for several targets, fit into one program behind a dispatcher.
 */
#include <string.h>

#include "codegen/dispatch.h"
#include "driver/context.h"
#include "driver/header.h"
#include "ir/globals.h"

typedef struct Job {
    HdContext *context;
    const HdTarget *target;
    const HdDispatchPart *parts;
    size_t count;
    HdDispatch dispatch;
    HdMap functions;  /* interned name -> its HdDispatched */
    HdMap signatures; /* an export's interned name -> its type in the first part */
    HdMap shared;     /* the set of the interned names of variables that are dealt with */
    HdModule *dispatcher;
} Job;

static const HdUnit *unit_of(const Job *job, size_t part)
{
    return job->parts[part].module->units.items[0];
}

static bool check_parts(const Job *job)
{
    static const char name_characters[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    bool is_valid =
        job->count >= 1 && job->count <= HD_MAX_PARTS && job->target->architecture == HD_ARCH_X86;
    for (size_t i = 0; is_valid && i < job->count; i++) {
        const HdModule *module = job->parts[i].module;
        const char *suffix = job->parts[i].suffix;
        is_valid = module->context == job->context && module->units.count == 1 &&
                   !module->has_failed && !module->is_busy && !module->is_dispatcher &&
                   !module->family == !job->parts[0].module->family &&
                   module->machine.target->architecture == HD_ARCH_X86 &&
                   !suffix[strspn(suffix, name_characters)];
        for (size_t j = 0; j < i; j++)
            is_valid &= job->parts[j].module != module && strcmp(job->parts[j].suffix, suffix) != 0;
    }
    if (!is_valid)
        hd_error(&job->context->diagnostics, (HdLoc){0},
                 "a dispatcher needs from 1 to %d x86 modules of one kernel source, each with a "
                 "suffix of its own",
                 HD_MAX_PARTS);
    return is_valid;
}

static void add_function(Job *job, size_t part, const HdFunction *function)
{
    HdContext *context = job->context;
    HdArena *arena = &context->arena;
    LLVMModuleRef module = job->parts[part].module->llvm;
    if (function->is_regcall && function->body && !part)
        hd_error(&context->diagnostics, function->loc,
                 "'%s' is __regcall, so it can be defined for one target only", function->name);
    LLVMValueRef llvm = LLVMGetNamedFunction(module, function->name);
    if (!llvm || LLVMIsDeclaration(llvm) || hd_ir_is_local(llvm))
        return;
    const char *name = hd_format(arena, "%s_%s", function->name, job->parts[part].suffix);
    if (hd_ir_named_global(module, name) ||
        hd_map_get(&job->functions, hd_intern_string(arena, &context->names, name)))
        hd_error(&context->diagnostics, function->loc,
                 "with several targets, '%s' needs the name '%s', which is taken", function->name,
                 name);
    LLVMSetValueName2(llvm, name, strlen(name));

    HdDispatched *dispatched = hd_map_get(&job->functions, function->name);
    if (!dispatched) {
        dispatched = hd_new(arena, HdDispatched);
        dispatched->name = function->name;
        hd_push(arena, &job->dispatch.functions, dispatched);
        hd_map_put(arena, &job->functions, function->name, dispatched);
        hd_map_put(arena, &job->signatures, function->name, LLVMGlobalGetValueType(llvm));
    }
    dispatched->parts |= 1U << part;
    if (function->linkage == HD_LINKAGE_EXPORT &&
        hd_map_get(&job->signatures, function->name) != LLVMGlobalGetValueType(llvm))
        hd_error(&context->diagnostics, function->loc,
                 "export '%s' must have the same signature on every target", function->name);
}

/* Whether constants of two modules mean the same. Each target has its own static variables. */
static bool is_same_constant(LLVMValueRef a, LLVMValueRef b)
{
    if (a == b)
        return true;
    if (LLVMGetValueKind(a) != LLVMGetValueKind(b) || LLVMTypeOf(a) != LLVMTypeOf(b))
        return false;
    if (LLVMIsAGlobalValue(a))
        return !strcmp(hd_ir_name(a), hd_ir_name(b)) &&
               ((!hd_ir_is_local(a) && !hd_ir_is_local(b)) ||
                (LLVMIsAGlobalVariable(a) && LLVMIsGlobalConstant(a) &&
                 LLVMGetInitializer(a) == LLVMGetInitializer(b)));
    int count = LLVMGetNumOperands(a);
    bool is_same = count > 0 && count == LLVMGetNumOperands(b);
    for (int i = 0; is_same && i < count; i++)
        is_same = is_same_constant(LLVMGetOperand(a, (unsigned)i), LLVMGetOperand(b, (unsigned)i));
    return is_same;
}

static unsigned long long size_of(LLVMValueRef global)
{
    return LLVMABISizeOfType(LLVMGetModuleDataLayout(LLVMGetGlobalParent(global)),
                             LLVMGlobalGetValueType(global));
}

/* Whether one definition can stand for the other. Only one target runs in a process, so zeros serve
 * any layout that fits in them. */
static bool can_serve(LLVMValueRef owner, LLVMValueRef other)
{
    LLVMValueRef ours = LLVMGetInitializer(owner), theirs = LLVMGetInitializer(other);
    return (LLVMIsNull(ours) && LLVMIsNull(theirs)) || is_same_constant(ours, theirs);
}

/* The target in which a variable is largest defines it. One that would start it with other values
 * keeps a copy of its own. */
static void share_variable(Job *job, const HdVariable *variable)
{
    HD_LIST(LLVMValueRef) copies = {0};
    LLVMValueRef owner = NULL;
    for (size_t i = 0; i < job->count; i++) {
        LLVMValueRef copy = LLVMGetNamedGlobal(job->parts[i].module->llvm, variable->name);
        if (!copy || LLVMIsDeclaration(copy) || hd_ir_is_local(copy))
            continue;
        hd_push(&job->context->arena, &copies, copy);
        if (!owner || size_of(copy) >= size_of(owner))
            owner = copy;
    }
    HD_EACH (i, copies) {
        LLVMValueRef copy = copies.items[i];
        if (copy == owner)
            continue;
        LLVMSetAlignment(owner, HD_MAX(LLVMGetAlignment(owner), LLVMGetAlignment(copy)));
        if (!can_serve(owner, copy)) {
            LLVMSetLinkage(copy, LLVMInternalLinkage);
            if (!LLVMIsGlobalConstant(copy) || size_of(copy) != size_of(owner))
                hd_warning(&job->context->diagnostics, variable->loc,
                           "'%s' starts with a different value on each target, so other files may "
                           "see another copy of it",
                           variable->name);
        } else if (LLVMIsGlobalConstant(copy)) {
            LLVMSetLinkage(copy, LLVMAvailableExternallyLinkage); /* so that loads still fold */
        } else {
            LLVMSetInitializer(copy, NULL);
        }
    }
}

static void share_variables(Job *job, const HdUnit *unit)
{
    HD_EACH (i, unit->globals) {
        const HdVariable *variable = unit->globals.items[i];
        if (variable->storage != HD_STORAGE_GLOBAL || hd_map_get(&job->shared, variable->name))
            continue;
        hd_map_put(&job->context->arena, &job->shared, variable->name, variable);
        share_variable(job, variable);
    }
}

/* One header must describe every part, as the host calls through the struct that it is given. */
static void add_picker(Job *job)
{
    HdContext *context = job->context;
    HdBytes first = {0};
    for (size_t i = 0; i < job->count; i++) {
        const HdModule *part = job->parts[i].module;
        HdBytes header = hd_write_header(&context->arena, &context->diagnostics, part->units.items,
                                         1, part->family, false);
        if (!i)
            first = header;
        if (header.size != first.size ||
            (header.size && memcmp(header.data, first.data, header.size) != 0)) {
            hd_error(&context->diagnostics, (HdLoc){0},
                     "a family's exports and their types must be the same on every target, but "
                     "those for %s and %s differ",
                     job->parts[0].suffix, job->parts[i].suffix);
            return;
        }
    }
    const HdFamily *family = job->dispatcher->family = job->parts[0].module->family;
    HdDispatched *picker = hd_new(&context->arena, HdDispatched);
    picker->name = hd_format(&context->arena, "%s_pick", family->name);
    picker->parts = (1U << job->count) - 1;
    hd_push(&context->arena, &job->dispatch.functions, picker);
    hd_push(&context->arena, &job->dispatcher->units, unit_of(job, 0));
}

static void add_functions(Job *job)
{
    for (size_t i = 0; i < job->count; i++) {
        const HdUnit *unit = unit_of(job, i);
        hd_push(&job->context->arena, &job->dispatcher->units, unit);
        HD_EACH (j, unit->functions) {
            const HdFunction *function = unit->functions.items[j];
            if (function->linkage == HD_LINKAGE_EXPORT || function->linkage == HD_LINKAGE_C)
                add_function(job, i, function);
        }
    }
    /* After the renaming, by which pointers to those functions differ between targets. */
    for (size_t i = 0; i < job->count; i++)
        share_variables(job, unit_of(job, i));
}

static void create_dispatcher(void *data)
{
    Job *job = data;
    HdContext *context = job->context;
    if (!check_parts(job))
        return;
    HdModule *module = job->dispatcher = hd_module_new(context, job->target);
    module->is_dispatcher = true;
    module->llvm = LLVMModuleCreateWithNameInContext(hd_ir_module_name(job->parts[0].module->llvm),
                                                     hd_context_llvm(context));
    hd_machine_claim(&module->machine, module->llvm);

    job->dispatch.part_count = job->count;
    for (size_t i = 0; i < job->count; i++) {
        hd_module_declare_hook_of(module, job->parts[i].module);
        job->dispatch.targets[i] = job->parts[i].module->machine.target;
        job->dispatch.suffixes[i] = job->parts[i].suffix;
    }
    if (job->parts[0].module->family)
        add_picker(job);
    else
        add_functions(job);
    hd_write_dispatcher(job->target, &job->dispatch, module->llvm);
}

HdModule *hd_dispatcher_create(HdContext *context, const HdTarget *target,
                               const HdDispatchPart *parts, size_t count)
{
    Job job = {.context = context, .target = target, .parts = parts, .count = count};
    return hd_context_run(context, create_dispatcher, &job) ? job.dispatcher : NULL;
}
