/* Bounds what `inline` may cost. Forty functions that each call the last twice would otherwise
 * become a million million instructions. */

#include "emit/emitter.h"

enum {
    MOST_INSTRUCTIONS = 1000000, /* in a file, with all that `inline` asks for */
    LARGEST_COPIED = 2000,       /* in a function that is still copied past that */
    DEEPEST = 128,               /* LLVM copies a function once for each call that is round it */
};

/* A function whose instructions are being counted. */
typedef struct Count {
    const HdCallee *callee; /* NULL for the C form of an export */
    LLVMValueRef function, next;
    int64_t size;
    int depth; /* of the calls that are inlined in it */
} Count;

typedef struct Counter {
    HdUnitEmitter *unit;
    HdMap callees; /* by LLVM's function */
    HdMap counts;  /* likewise */
    bool trims;
} Counter;

static bool is_forced(LLVMValueRef function)
{
    return hd_ir_attribute(function, LLVMAttributeFunctionIndex, "alwaysinline");
}

static Count *begin_count(Counter *counter, LLVMValueRef function)
{
    HdArena *arena = counter->unit->module.arena;
    Count *count = hd_new(arena, Count);
    *count = (Count){hd_map_get(&counter->callees, function), function,
                     .next = LLVMGetFirstInstruction(LLVMGetFirstBasicBlock(function))};
    hd_map_put(arena, &counter->counts, function, count);
    return count;
}

static LLVMValueRef instruction_after(LLVMValueRef instruction)
{
    LLVMValueRef next = LLVMGetNextInstruction(instruction);
    LLVMBasicBlockRef block = LLVMGetInstructionParent(instruction);
    while (!next && (block = LLVMGetNextBasicBlock(block)))
        next = LLVMGetFirstInstruction(block);
    return next;
}

static void stop_forcing(LLVMValueRef function)
{
    hd_ir_remove_attribute(function, "alwaysinline");
}

static void end_chain(const Counter *counter, const Count *count)
{
    if (count->depth < DEEPEST || !is_forced(count->function))
        return;
    stop_forcing(count->function);
    hd_ir_add_attribute(count->function, LLVMAttributeFunctionIndex, "noinline", 0);
    hd_report(counter->unit->diagnostics, HD_SEVERITY_PERFORMANCE, count->callee->source->loc,
              "'%s' stays a call, as inline functions nest deeper than the limit of %d",
              count->callee->source->name, DEEPEST);
}

static void trim(const Counter *counter, const Count *count)
{
    LLVMUseRef use = LLVMGetFirstUse(count->function);
    if (count->size <= LARGEST_COPIED || !is_forced(count->function) || !use ||
        !LLVMGetNextUse(use) || count->callee->source->is_library)
        return;
    stop_forcing(count->function);
    hd_report(counter->unit->diagnostics, HD_SEVERITY_PERFORMANCE, count->callee->source->loc,
              "'%s' may stay a call, as inlining would take the file past the limit of %d "
              "instructions",
              count->callee->source->name, MOST_INSTRUCTIONS);
}

/* Counts no further than just past the limit. A chain of calls may be too long to recurse on. */
static int64_t inlined_size(Counter *counter, LLVMValueRef function)
{
    Count *root = hd_map_get(&counter->counts, function);
    if (root)
        return root->size;
    HD_LIST(Count *) open = {0};
    root = begin_count(counter, function);
    hd_push(counter->unit->module.arena, &open, root);
    while (open.count) {
        Count *count = open.items[open.count - 1];
        if (!count->next) {
            end_chain(counter, count);
            if (counter->trims)
                trim(counter, count);
            open.count--;
            continue;
        }
        LLVMValueRef callee = hd_ir_defined_callee(count->next);
        Count *inner = callee && is_forced(callee) ? hd_map_get(&counter->counts, callee) : NULL;
        if (callee && is_forced(callee) && !inner) {
            inner = begin_count(counter, callee);
            hd_push(counter->unit->module.arena, &open, inner);
            continue;
        }
        count->size = HD_MIN(count->size + (inner ? inner->size : 1), MOST_INSTRUCTIONS + 1);
        count->depth = HD_MAX(count->depth, inner && inner != count ? inner->depth + 1 : 0);
        count->next = instruction_after(count->next);
    }
    return root->size;
}

static int64_t file_size(Counter *counter)
{
    int64_t size = 0;
    counter->counts = (HdMap){0};
    HD_EACH_FUNCTION (function, counter->unit->module.llvm)
        if (!LLVMIsDeclaration(function) &&
            (!is_forced(function) || LLVMGetLinkage(function) != LLVMInternalLinkage))
            size += inlined_size(counter, function);
    return size;
}

void hd_emit_bound_inlining(HdUnitEmitter *unit)
{
    Counter counter = {.unit = unit};
    HD_EACH (i, unit->declared)
        hd_map_put(unit->module.arena, &counter.callees, unit->declared.items[i]->llvm,
                   unit->declared.items[i]);
    counter.trims = file_size(&counter) > MOST_INSTRUCTIONS;
    if (counter.trims)
        (void)file_size(&counter);
}
