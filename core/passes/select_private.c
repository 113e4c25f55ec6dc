/* Turns a load from a local array, at an index that selects choose among constants, into the same
 * choice among loads at those constants. SROA can then put the array in registers. That is the
 * shape of an unrolled search for the best element.
 *
 * Run it on scalar code after unrolling, and follow it with SROA and common subexpressions. */
#include "ir/gep.h"
#include "passes/pass.h"

enum { OPTION_CHOICES };

static const HdPassOption options[] = {
    [OPTION_CHOICES] = {"choices", 16, 0, 256, "the most elements that a load chooses among"},
};

enum { MOST_STEPS = 4 };
static const int64_t LARGEST_SCALE = 1 << 16;

typedef struct Lookup {
    HdPassRun *run;
    LLVMValueRef load, array;
    int64_t scale;        /* bytes for each unit of the index */
    int64_t last;         /* the last offset at which the load fits */
    int64_t choices_left; /* bounds the recursion */
} Lookup;

static bool is_bit(LLVMValueRef index)
{
    return LLVMIsAZExtInst(index) && LLVMGetIntTypeWidth(LLVMTypeOf(LLVMGetOperand(index, 0))) == 1;
}

static bool fits(const Lookup *lookup, int64_t index)
{
    return index >= 0 && index <= lookup->last / lookup->scale;
}

static bool can_choose(Lookup *lookup, LLVMValueRef index)
{
    if (LLVMIsAConstantInt(index))
        return fits(lookup, LLVMConstIntGetSExtValue(index));
    if (--lookup->choices_left <= 0)
        return false;
    if (is_bit(index))
        return fits(lookup, 1);
    return LLVMIsASelectInst(index) && can_choose(lookup, LLVMGetOperand(index, 1)) &&
           can_choose(lookup, LLVMGetOperand(index, 2));
}

static LLVMValueRef load_at(const Lookup *lookup, int64_t index)
{
    HdPassRun *run = lookup->run;
    LLVMValueRef offset = hd_ir_int(LLVMInt64TypeInContext(run->context), index * lookup->scale);
    LLVMValueRef address = LLVMBuildInBoundsGEP2(run->builder, LLVMInt8TypeInContext(run->context),
                                                 lookup->array, &offset, 1, "");
    LLVMValueRef load = LLVMBuildLoad2(run->builder, LLVMTypeOf(lookup->load), address, "");
    int64_t multiples = LLVMGetAlignment(lookup->array) | lookup->scale;
    LLVMSetAlignment(load, (unsigned)(multiples & -multiples));
    return load;
}

static LLVMValueRef choose(const Lookup *lookup, LLVMValueRef index)
{
    if (LLVMIsAConstantInt(index))
        return load_at(lookup, LLVMConstIntGetSExtValue(index));
    LLVMValueRef yes =
        is_bit(index) ? load_at(lookup, 1) : choose(lookup, LLVMGetOperand(index, 1));
    LLVMValueRef no = is_bit(index) ? load_at(lookup, 0) : choose(lookup, LLVMGetOperand(index, 2));
    return LLVMBuildSelect(lookup->run->builder, LLVMGetOperand(index, 0), yes, no, "");
}

/* Takes extensions and shifts off an index. They cannot wrap on one that stays inside the array, if
 * they work on 32 bits or more. */
static LLVMValueRef unscale(Lookup *lookup, LLVMValueRef index)
{
    for (unsigned i = 0; i < MOST_STEPS && lookup->scale <= LARGEST_SCALE; i++) {
        LLVMOpcode opcode = LLVMGetInstructionOpcode(index);
        LLVMValueRef count = opcode == LLVMShl ? LLVMGetOperand(index, 1) : NULL;
        unsigned bits = LLVMGetIntTypeWidth(LLVMTypeOf(index));
        if (LLVMIsAConstantInt(count) && bits >= 32 && LLVMConstIntGetZExtValue(count) < 8)
            lookup->scale <<= LLVMConstIntGetZExtValue(count);
        else if ((opcode != LLVMZExt && opcode != LLVMSExt) || is_bit(index))
            break;
        index = LLVMGetOperand(index, 0);
    }
    return index;
}

static LLVMValueRef select_private(HdPassRun *run, LLVMValueRef load)
{
    LLVMValueRef address = LLVMIsAGetElementPtrInst(LLVMGetOperand(load, 0));
    LLVMValueRef array = address ? LLVMIsAAllocaInst(LLVMGetOperand(address, 0)) : NULL;
    HdGepStep step = {.gep = address};
    if (!array || LLVMGetNumOperands(address) != 2 || LLVMGetVolatile(load) || LLVMIsAtomic(load) ||
        !LLVMIsAConstantInt(LLVMGetOperand(array, 0)) || LLVMIsNull(LLVMGetOperand(array, 0)) ||
        !hd_ir_next_gep_step(run->layout, &step) || step.is_scalable || step.bytes <= 0 ||
        !LLVMIsAInstruction(step.index) || LLVMGetIntTypeWidth(LLVMTypeOf(step.index)) > 64)
        return NULL;
    uint64_t size = LLVMABISizeOfType(run->layout, LLVMGetAllocatedType(array));
    uint64_t loaded = LLVMStoreSizeOfType(run->layout, LLVMTypeOf(load));
    if (size < loaded || size > INT32_MAX)
        return NULL;
    Lookup lookup = {
        run, load, array, step.bytes, (int64_t)(size - loaded), run->options[OPTION_CHOICES]};
    LLVMValueRef index = unscale(&lookup, step.index);
    return can_choose(&lookup, index) ? choose(&lookup, index) : NULL;
}

const HdPass hd_pass_select_private = {
    .name = "select-private",
    .summary = "turns a load of a local array at a selected index into a select of loads",
    .options = options,
    .option_count = HD_COUNT(options),
    .opcode = LLVMLoad,
    .rewrite = select_private,
};
