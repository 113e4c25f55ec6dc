/* Answers __nvvm_reflect("KEY") from the reflect map, and removes the code that the answers make
 * dead: it may hold things that the target cannot compile, so this cannot wait for an optimiser.
 * No query or declaration is left, because LLVM's own pass would answer it differently. */
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "ir/edit.h"
#include "ir/fold.h"
#include "passes/general/reflect_queries.h"
#include "passes/pass.h"

/* A key that starts so names a feature, and the target answers it. */
static const char feature_prefix[] = "__HEDDLE_HAS_";

/* What one function has to fold. */
typedef struct Batch {
    LLVMValueRef function;
    HD_LIST(HdReplacement) replacements;
} Batch;

typedef struct Reflector {
    HdPassRun *run;
    HdQueries queries;
    LLVMTypeRef type;      /* of answers: the widest that a query returns */
    LLVMValueRef *answers; /* by key index */
    HD_LIST(Batch *) batches;
    HdMap batch_of;
} Reflector;

static void replace_later(Reflector *reflector, LLVMValueRef instruction, LLVMValueRef value)
{
    HdArena *arena = reflector->run->arena;
    LLVMValueRef function = LLVMGetBasicBlockParent(LLVMGetInstructionParent(instruction));
    Batch *batch = hd_map_get(&reflector->batch_of, function);
    if (!batch) {
        batch = hd_new(arena, Batch);
        batch->function = function;
        hd_map_put(arena, &reflector->batch_of, function, batch);
        hd_push(arena, &reflector->batches, batch);
    }
    hd_push(arena, &batch->replacements, (HdReplacement){instruction, value});
}

/* NULL after reporting an error. */
static LLVMValueRef look_up(Reflector *reflector, const HdKey *key)
{
    const HdPassInput *input = reflector->run->input;
    int64_t value = 0;
    if (hd_starts_with(key->text, feature_prefix))
        value = hd_target_has(input->target, key->text + strlen(feature_prefix));
    else if (input->reflect && !input->reflect(reflector->run->reflect_user, key->text, &value))
        return NULL;
    LLVMTypeRef type = LLVMTypeOf(key->query);
    unsigned bits = LLVMGetIntTypeWidth(type);
    bool fits = bits >= 64 || (value >= -(INT64_C(1) << (bits - 1)) && value >> bits <= 0);
    if (fits)
        return hd_ir_int(reflector->type, value);
    hd_pass_report(reflector->run, HD_SEVERITY_ERROR, key->query,
                   "the value %" PRId64 " of reflect key '%s' does not fit in %u bits", value,
                   key->text, bits);
    return NULL;
}

/* A choice between keys becomes the same choice between answers. The builder would fold an
 * instruction on constants away, so each starts on a placeholder. */
static LLVMValueRef begin_choice(Reflector *reflector, const HdKey *key)
{
    LLVMBuilderRef builder = reflector->run->builder;
    hd_pass_position(reflector->run, key->source);
    if (LLVMIsAPHINode(key->source))
        return LLVMBuildPhi(builder, reflector->type, "");
    if (LLVMIsAAllocaInst(key->source))
        return LLVMBuildAlloca(builder, reflector->type, "");
    return LLVMBuildFreeze(builder, LLVMGetPoison(reflector->type), "");
}

static LLVMValueRef answer_to(const Reflector *reflector, const HdKey *key)
{
    return key ? reflector->answers[key->index] : LLVMConstNull(reflector->type);
}

/* The same for an instruction that uses the key, whose function may have answers of its own. */
static LLVMValueRef answer_at(Reflector *reflector, const HdKey *key, LLVMValueRef instruction)
{
    HdPassRun *run = reflector->run;
    LLVMValueRef own = NULL;
    if (key && key->text && run->input->override_count) {
        hd_pass_enter(run, LLVMGetBasicBlockParent(LLVMGetInstructionParent(instruction)));
        own = run->reflect_user != run->input->user ? look_up(reflector, key) : NULL;
    }
    return own ? own : answer_to(reflector, key);
}

static LLVMValueRef answer_to_choice(Reflector *reflector, const HdKey *key, size_t index)
{
    return answer_at(reflector, key->choices.items[index], key->source);
}

static void end_choice(Reflector *reflector, const HdKey *key)
{
    LLVMBuilderRef builder = reflector->run->builder;
    LLVMValueRef answer = answer_to(reflector, key);
    HD_EACH (i, key->stores) {
        hd_pass_position(reflector->run, key->stores.items[i]);
        LLVMValueRef store = LLVMBuildStore(builder, answer_to_choice(reflector, key, i), answer);
        replace_later(reflector, store, NULL);
    }
    if (LLVMIsAPHINode(answer)) {
        HD_EACH (i, key->choices)
            hd_ir_add_incoming(answer, answer_to_choice(reflector, key, i),
                               LLVMGetIncomingBlock(key->source, (unsigned)i));
        replace_later(reflector, answer, NULL);
    } else if (LLVMIsAFreezeInst(answer)) {
        hd_pass_position(reflector->run, answer);
        LLVMValueRef value = answer_to_choice(reflector, key, 0);
        if (LLVMIsASelectInst(key->source))
            value = LLVMBuildSelect(builder, LLVMGetOperand(key->source, 0), value,
                                    answer_to_choice(reflector, key, 1), "");
        else if (LLVMIsAAllocaInst(value))
            value = LLVMBuildLoad2(builder, reflector->type, value, "");
        LLVMSetOperand(answer, 0, value);
        replace_later(reflector, LLVMIsASelectInst(value) ? value : answer, NULL);
    }
}

static bool answer_keys(Reflector *reflector)
{
    const HdQueries *queries = &reflector->queries;
    HD_EACH (i, queries->list) {
        LLVMTypeRef type = LLVMTypeOf(queries->list.items[i].call);
        if (!reflector->type || LLVMGetIntTypeWidth(type) > LLVMGetIntTypeWidth(reflector->type))
            reflector->type = type;
    }
    reflector->answers = hd_new_array(reflector->run->arena, LLVMValueRef, queries->keys.count);
    HD_EACH (i, queries->keys)
        if (queries->keys.items[i]->text) {
            reflector->answers[i] = look_up(reflector, queries->keys.items[i]);
            if (!reflector->answers[i])
                return false;
        }
    HD_EACH (i, queries->keys)
        if (queries->keys.items[i]->source)
            reflector->answers[i] = begin_choice(reflector, queries->keys.items[i]);
    HD_EACH (i, queries->keys)
        if (queries->keys.items[i]->source)
            end_choice(reflector, queries->keys.items[i]);
    return true;
}

/* A conversion call may be one that only a GPU can compile. */
static void drop_key(LLVMValueRef query)
{
    LLVMValueRef value = LLVMGetOperand(query, 0);
    LLVMSetOperand(query, 0, LLVMGetPoison(LLVMTypeOf(value)));
    while (LLVMIsAInstruction(value) && !LLVMGetFirstUse(value)) {
        LLVMValueRef inner = LLVMIsAGetElementPtrInst(value) ? LLVMGetOperand(value, 0)
                                                             : hd_reflect_converted(value);
        if (!inner)
            break;
        LLVMInstructionEraseFromParent(value);
        value = inner;
    }
}

static bool run_reflect(HdPassRun *run)
{
    Reflector reflector = {.run = run};
    const HdQueries *queries = &reflector.queries;
    if (!hd_reflect_queries(run->arena, run->input->diagnostics, run->input->module,
                            &reflector.queries) ||
        !answer_keys(&reflector))
        return false;
    HD_EACH (i, queries->list) {
        HdQuery query = queries->list.items[i];
        LLVMPositionBuilderBefore(run->builder, query.call);
        replace_later(&reflector, query.call,
                      LLVMBuildTruncOrBitCast(run->builder,
                                              answer_at(&reflector, query.key, query.call),
                                              LLVMTypeOf(query.call), ""));
        drop_key(query.call);
    }
    HD_EACH (i, reflector.batches) {
        const Batch *batch = reflector.batches.items[i];
        HdArena scratch = {0};
        hd_ir_replace_and_fold(&scratch, run->builder, batch->function, batch->replacements.items,
                               batch->replacements.count);
        hd_arena_release(&scratch);
    }
    HD_EACH (i, queries->functions)
        LLVMDeleteFunction(queries->functions.items[i]);
    return queries->functions.count > 0;
}

const HdPass hd_pass_reflect = {
    .name = "reflect",
    .summary = "answers __nvvm_reflect queries and removes the dead side",
    .run = run_reflect,
};
