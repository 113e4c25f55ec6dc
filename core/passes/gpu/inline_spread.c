/* Marks functions as alwaysinline where `spread` has to see inside them: those that hold a foreach
 * or a launch, or call one that does, and those that take a pointer. Run it before the inliner. */
#include "ir/gang.h"
#include "passes/gpu/spread.h"

enum { OPTION_BUDGET };

static const HdPassOption options[] = {
    [OPTION_BUDGET] = {"budget", 40000, 0, INT32_MAX,
                       "the most instructions that all the copies of one function may have"},
};

enum { MOST_CALL_DEPTH = 64 };

typedef struct Callee {
    int64_t size; /* with what is inlined into it */
    bool has_work, is_done, is_recursive, is_marked;
} Callee;

typedef struct Marker {
    HdPassRun *run;
    HdMap callees;
    bool has_marked;
} Marker;

static bool has_attribute(LLVMValueRef function, const char *name)
{
    return hd_ir_attribute(function, LLVMAttributeFunctionIndex, name) != NULL;
}

static bool takes_pointer(LLVMValueRef function)
{
    for (LLVMValueRef at = LLVMGetFirstParam(function); at; at = LLVMGetNextParam(at))
        if (hd_ir_is_pointer(at))
            return true;
    return false;
}

static const Callee *visit(Marker *marker, LLVMValueRef function, unsigned depth)
{
    HdPassRun *run = marker->run;
    Callee *callee = hd_map_get(&marker->callees, function);
    if (callee) {
        callee->is_recursive |= !callee->is_done;
        return callee;
    }
    callee = hd_new(run->arena, Callee);
    hd_map_put(run->arena, &marker->callees, function, callee);
    if (LLVMIsDeclaration(function) || depth > MOST_CALL_DEPTH)
        return callee;
    HD_EACH_BLOCK (block, function) {
        HD_EACH_INSTRUCTION (instruction, block) {
            callee->size++;
            if (!LLVMIsACallInst(instruction) || !LLVMIsAFunction(LLVMGetCalledValue(instruction)))
                continue;
            const Callee *inner = visit(marker, LLVMGetCalledValue(instruction), depth + 1);
            callee->size = HD_MIN(callee->size + (inner->is_marked ? inner->size : 0), INT32_MAX);
            callee->has_work |= inner->has_work || hd_is_launch(instruction) ||
                                hd_gang_op(instruction) == HD_GANG_FOREACH_NEXT;
        }
    }
    callee->is_done = true;
    callee->is_marked = has_attribute(function, "alwaysinline");
    int64_t uses = 0;
    HD_EACH_USE (use, function)
        uses++;
    if (uses && !callee->is_marked && !callee->is_recursive &&
        (callee->has_work || takes_pointer(function)) && !has_attribute(function, "noinline") &&
        hd_pass_enter(run, function) &&
        (uses == 1 || uses * callee->size <= run->options[OPTION_BUDGET])) {
        hd_ir_add_attribute(function, LLVMAttributeFunctionIndex, "alwaysinline", 0);
        callee->is_marked = marker->has_marked = true;
    }
    return callee;
}

static bool inline_spread(HdPassRun *run)
{
    Marker marker = {.run = run};
    HD_EACH_FUNCTION (function, run->input->module)
        visit(&marker, function, 0);
    return marker.has_marked;
}

const HdPass hd_pass_inline_spread = {
    .name = "inline-spread",
    .summary = "marks for inlining the functions that spread has to see into",
    .options = options,
    .option_count = HD_COUNT(options),
    .run = inline_spread,
};
