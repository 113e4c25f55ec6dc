/* Finds the reflect keys on which a module still depends once some are answered. It takes no
 * advantage of undefined behaviour, which one value of a key may have and another not. */
#include <string.h>

#include "codegen/optimizer.h"
#include "driver/context.h"
#include "ir/fold.h"
#include "passes/general/reflect_queries.h"

typedef struct Job {
    HdModule *module;
    const HdReflectValue *answers;
    size_t answer_count;
    HdArena scratch;
    HD_LIST(const char *) keys;
} Job;

typedef HD_LIST(HdReplacement) Replacements;

static const HdReflectValue *answer_to(const Job *job, const HdKey *key)
{
    for (size_t i = 0; key && key->text && i < job->answer_count; i++)
        if (!strcmp(job->answers[i].key, key->text))
            return &job->answers[i];
    return NULL;
}

static void fold_answers(Job *job, LLVMModuleRef llvm, const HdQueries *queries)
{
    HdMap by_function = {0};
    HD_EACH (i, queries->list) {
        HdQuery query = queries->list.items[i];
        const HdReflectValue *answer = answer_to(job, query.key);
        if (!answer)
            continue;
        LLVMValueRef function = LLVMGetBasicBlockParent(LLVMGetInstructionParent(query.call));
        Replacements *list = hd_map_get(&by_function, function);
        if (!list) {
            list = hd_new(&job->scratch, Replacements);
            hd_map_put(&job->scratch, &by_function, function, list);
        }
        hd_push(&job->scratch, list,
                (HdReplacement){query.call, hd_ir_int(LLVMTypeOf(query.call), answer->value)});
    }
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(LLVMGetModuleContext(llvm));
    HD_EACH_FUNCTION (function, llvm) {
        const Replacements *list = hd_map_get(&by_function, function);
        if (list)
            hd_ir_replace_and_fold(&job->scratch, builder, function, list->items, list->count);
    }
    LLVMDisposeBuilder(builder);
}

/* What takes the value on from one of its users: that, or a variable. NULL if it has an effect. */
static LLVMValueRef carrier(LLVMValueRef user)
{
    switch (LLVMGetInstructionOpcode(user)) {
    case LLVMStore: {
        LLVMValueRef place = LLVMGetOperand(user, 1);
        return hd_ir_is_simple_variable(place, LLVMTypeOf(LLVMGetOperand(user, 0))) ? place : NULL;
    }
    case LLVMSDiv:
    case LLVMUDiv:
    case LLVMSRem:
    case LLVMURem:
        return NULL;
    case LLVMSelect:
    case LLVMPHI:
    case LLVMFreeze:
    case LLVMInsertElement:
    case LLVMShuffleVector:
        return user;
    default:
        return LLVMIsABinaryOperator(user) || LLVMIsACastInst(user) || LLVMIsACmpInst(user) ? user
                                                                                            : NULL;
    }
}

static bool has_effect(LLVMValueRef query)
{
    HdArena arena = {0};
    HdMap is_reached = {0};
    HD_LIST(LLVMValueRef) reached = {0};
    hd_push(&arena, &reached, query);
    bool is_found = false;
    for (size_t i = 0; i < reached.count && !is_found; i++) {
        LLVMValueRef value = reached.items[i];
        HD_EACH_USE (use, value) {
            LLVMValueRef user = LLVMGetUser(use);
            if (LLVMIsAAllocaInst(value) && !LLVMIsALoadInst(user))
                continue;
            LLVMValueRef next = LLVMIsAAllocaInst(value) ? user : carrier(user);
            is_found |= !next;
            if (next && !hd_map_get(&is_reached, next)) {
                hd_map_put(&arena, &is_reached, next, next);
                hd_push(&arena, &reached, next);
            }
        }
    }
    hd_arena_release(&arena);
    return is_found;
}

static void list_live_keys(Job *job, const HdQueries *queries)
{
    HdContext *context = job->module->context;
    bool *is_live = hd_new_array(&job->scratch, bool, queries->keys.count);
    HD_LIST(const HdKey *) pending = {0};
    HD_EACH (i, queries->list) {
        HdQuery query = queries->list.items[i];
        if (query.key && !is_live[query.key->index] && has_effect(query.call))
            hd_push(&job->scratch, &pending, query.key);
        while (pending.count) {
            const HdKey *key = pending.items[--pending.count];
            if (!key || is_live[key->index])
                continue;
            is_live[key->index] = true;
            HD_EACH (j, key->choices)
                hd_push(&job->scratch, &pending, key->choices.items[j]);
            if (key->text)
                hd_push(&context->arena, &job->keys,
                        hd_intern_string(&context->arena, &context->names, key->text));
        }
    }
}

static void find_open_keys(void *data)
{
    Job *job = data;
    HdModule *module = job->module;
    HdDiagnostics *diagnostics = &module->context->diagnostics;
    if (!hd_module_verify(module))
        return;
    LLVMModuleRef copy = LLVMCloneModule(module->llvm);
    HdQueries before, after;
    if (hd_reflect_queries(&job->scratch, diagnostics, copy, &before)) {
        fold_answers(job, copy, &before);
        hd_run_llvm_passes(&module->machine, copy, "globaldce", NULL);
        job->keys.items = hd_new_array(&module->context->arena, const char *, 0);
        if (hd_reflect_queries(&job->scratch, diagnostics, copy, &after))
            list_live_keys(job, &after);
    }
    LLVMDisposeModule(copy);
    hd_arena_release(&job->scratch);
}

const char *const *hd_module_open_keys(HdModule *module, const HdReflectValue *answers,
                                       size_t answer_count, size_t *count)
{
    Job job = {.module = module, .answers = answers, .answer_count = answer_count};
    bool succeeded = hd_module_run(module, find_open_keys, &job);
    *count = succeeded ? job.keys.count : 0;
    return succeeded ? job.keys.items : NULL;
}

void hd_module_set_deciding_keys(HdModule *module, const char *const *keys, size_t count)
{
    HdContext *context = module->context;
    module->reflect_keys.count = 0;
    for (size_t i = 0; i < count; i++)
        hd_push(&context->arena, &module->reflect_keys,
                hd_intern_string(&context->arena, &context->names, keys[i]));
}

static const HdReflectValue *last_value(const char *key, const HdReflectValue *values, size_t count)
{
    while (count--)
        if (!strcmp(values[count].key, key))
            return &values[count];
    return NULL;
}

bool hd_program_serves(const HdProgram *program, const HdReflectValue *own,
                       const HdReflectValue *other, size_t count)
{
    size_t key_count;
    const char *const *keys = hd_program_reflect_keys(program, &key_count);
    for (size_t i = 0; i < key_count; i++) {
        const HdReflectValue *a = last_value(keys[i], own, count);
        const HdReflectValue *b = last_value(keys[i], other, count);
        if (a && b ? a->value != b->value : a || b)
            return false;
    }
    return true;
}
