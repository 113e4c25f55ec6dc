/* Turns a load from a local array, at an index that selects choose among constants, into the same
 * choice among loads at those constants. SROA can then put the array in registers. That is the
 * shape of an unrolled search for the best element.
 *
 * In a gang, a small varying array is treated so at any index, and for stores too.
 *
 * Run it after unrolling, and follow it with blend-private, SROA and common subexpressions. */
#include "ir/access.h"
#include "ir/gang.h"
#include "ir/gep.h"
#include "ir/shape.h"
#include "passes/pass.h"
#include "passes/remarks/remarks.h"

enum { OPTION_CHOICES, OPTION_ELEMENTS };
enum { MOST_ELEMENTS = 256 };

static const HdPassOption options[] = {
    [OPTION_CHOICES] = {"choices", 16, 0, 256, "the most elements that a load chooses among"},
    [OPTION_ELEMENTS] = {"elements", 16, 0, MOST_ELEMENTS,
                         "the most elements that lanes reach by selects at any index"},
};

enum { MOST_STEPS = 4 };
static const int64_t LARGEST_SCALE = 1 << 16;

typedef struct Lookup {
    HdPassRun *run;
    LLVMValueRef array;
    LLVMTypeRef type;
    int64_t start, scale; /* bytes to index 0, and for each unit of the index */
    int64_t least, most;  /* the indices at which the access fits */
    int64_t choices_left; /* bounds the recursion */
} Lookup;

static bool is_bit(LLVMValueRef index)
{
    return LLVMIsAZExtInst(index) && hd_range_bits(LLVMTypeOf(LLVMGetOperand(index, 0))) == 1;
}

static bool fits(const Lookup *lookup, int64_t index)
{
    return index >= lookup->least && index <= lookup->most;
}

/* A negative one might have been extended either way. */
static bool read_number(LLVMValueRef index, int64_t *number)
{
    return hd_ir_read_int(index, number) && *number >= 0;
}

static bool can_choose(Lookup *lookup, LLVMValueRef index)
{
    int64_t number;
    if (read_number(index, &number))
        return fits(lookup, number);
    if (--lookup->choices_left <= 0)
        return false;
    if (is_bit(index))
        return fits(lookup, 0) && fits(lookup, 1);
    return LLVMIsASelectInst(index) && can_choose(lookup, LLVMGetOperand(index, 1)) &&
           can_choose(lookup, LLVMGetOperand(index, 2));
}

static LLVMValueRef address_of(const Lookup *lookup, int64_t index)
{
    HdPassRun *run = lookup->run;
    LLVMValueRef offset =
        hd_ir_int(LLVMInt64TypeInContext(run->context), lookup->start + index * lookup->scale);
    return LLVMBuildInBoundsGEP2(run->builder, LLVMInt8TypeInContext(run->context), lookup->array,
                                 &offset, 1, "");
}

static unsigned alignment_of(const Lookup *lookup)
{
    int64_t multiples = LLVMGetAlignment(lookup->array) | lookup->start | lookup->scale;
    return (unsigned)(multiples & -multiples);
}

static LLVMValueRef load_at(const Lookup *lookup, int64_t index)
{
    LLVMValueRef load =
        LLVMBuildLoad2(lookup->run->builder, lookup->type, address_of(lookup, index), "");
    LLVMSetAlignment(load, alignment_of(lookup));
    return load;
}

static LLVMValueRef choose(const Lookup *lookup, LLVMValueRef index)
{
    int64_t number;
    if (read_number(index, &number))
        return load_at(lookup, number);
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

static LLVMValueRef select_scalar(HdPassRun *run, LLVMValueRef load)
{
    LLVMValueRef address = LLVMIsAGetElementPtrInst(LLVMGetOperand(load, 0));
    LLVMValueRef array = address ? LLVMIsAAllocaInst(LLVMGetOperand(address, 0)) : NULL;
    HdGepStep step = {.gep = address};
    if (!array || LLVMGetNumOperands(address) != 2 || LLVMGetVolatile(load) || LLVMIsAtomic(load) ||
        !LLVMIsAConstantInt(LLVMGetOperand(array, 0)) || LLVMIsNull(LLVMGetOperand(array, 0)) ||
        !hd_ir_next_gep_step(run->layout, &step) || step.is_scalable || step.bytes <= 0 ||
        !LLVMIsAInstruction(step.index) || LLVMGetIntTypeWidth(LLVMTypeOf(step.index)) > 64)
        return NULL;
    /* x86 chooses between whole vectors by a branch, which costs more than the load. */
    if (run->input->target->architecture == HD_ARCH_X86 && hd_ir_lanes(LLVMTypeOf(load)))
        return NULL;
    uint64_t size = LLVMABISizeOfType(run->layout, LLVMGetAllocatedType(array));
    uint64_t loaded = LLVMStoreSizeOfType(run->layout, LLVMTypeOf(load));
    if (size < loaded || size > INT32_MAX)
        return NULL;
    Lookup lookup = {run, array, LLVMTypeOf(load), .scale = step.bytes,
                     .choices_left = run->options[OPTION_CHOICES]};
    LLVMValueRef index = unscale(&lookup, step.index);
    lookup.most = (int64_t)(size - loaded) / lookup.scale;
    hd_pass_position(run, load);
    return can_choose(&lookup, index) ? choose(&lookup, index) : NULL;
}

/* One of the `span` elements from the `first` that fits. Each halving tests a bit of the index. */
static LLVMValueRef choose_by_bits(const Lookup *lookup, LLVMValueRef rank, int64_t first,
                                   int64_t span)
{
    LLVMBuilderRef builder = lookup->run->builder;
    int64_t half = span / 2;
    if (!half)
        return load_at(lookup, lookup->least + first);
    LLVMValueRef low = choose_by_bits(lookup, rank, first, half);
    if (!fits(lookup, lookup->least + first + half))
        return low;
    LLVMValueRef high = choose_by_bits(lookup, rank, first + half, half);
    LLVMValueRef bit = hd_ir_by_constant(builder, LLVMAnd, rank, half);
    return LLVMBuildSelect(builder, LLVMBuildIsNotNull(builder, bit, ""), high, low, "");
}

static LLVMValueRef store_each(const Lookup *lookup, const HdAccess *access, LLVMValueRef rank)
{
    LLVMBuilderRef builder = lookup->run->builder;
    LLVMValueRef store = NULL;
    for (int64_t index = lookup->least; index <= lookup->most; index++) {
        LLVMValueRef is_here = LLVMBuildICmp(
            builder, LLVMIntEQ, rank, hd_ir_int(LLVMTypeOf(rank), index - lookup->least), "");
        store = hd_ir_masked_store(builder, access->value, address_of(lookup, index),
                                   hd_gang_narrow(builder, access->mask, is_here),
                                   alignment_of(lookup));
    }
    return store;
}

/* For a gather or scatter in which each lane keeps to its own part of a varying element. */
static LLVMValueRef select_lanes(HdPassRun *run, HdShapes *shapes, const HdAccess *access)
{
    HdShape shape = hd_shape(shapes, access->address);
    LLVMValueRef array = LLVMIsAAllocaInst(hd_shape_root(&shape));
    int64_t step;
    HdRange range;
    if (!array || !hd_shape_step(&shape, access->lanes, &step) || step != access->size ||
        shape.scale < step * access->lanes ||
        !hd_shape_indices_inside(shapes, &shape, step * access->lanes, &range))
        return NULL;
    Lookup lookup = {
        run,         array,      LLVMTypeOf(access->value),   shape.constant, shape.scale,
        range.least, range.most, run->options[OPTION_CHOICES]};
    /* Otherwise an element that straddles an end of the array may have active lanes inside it. */
    int64_t room = (int64_t)hd_shape_object_size(&shape, run->layout);
    if (hd_spans_meet(shape.constant + 1, shape.scale, 1, step * access->lanes - 1) ||
        hd_spans_meet(shape.constant + 1 - room, shape.scale, 1, step * access->lanes - 1))
        return NULL;

    LLVMBuilderRef builder = run->builder;
    hd_pass_position(run, access->call);
    if (!access->is_store && can_choose(&lookup, shape.index))
        return hd_access_fill_idle(builder, access, choose(&lookup, shape.index));
    /* A select for each element has to beat a scalar access for each lane of a register. */
    int64_t register_lanes = hd_target_vector_bits(run->input->target) / 8 / HD_MAX(step, 4);
    if (range.most - range.least >= HD_MIN(register_lanes, run->options[OPTION_ELEMENTS])) {
        hd_remark(run, access->call, HD_OBSTACLE,
                  "the local array is too long for selects, which take %d elements here",
                  (int)HD_MIN(register_lanes, run->options[OPTION_ELEMENTS]));
        return NULL;
    }
    LLVMValueRef rank = hd_shape_build_rank(builder, &shape, range.least);
    if (access->is_store)
        return store_each(&lookup, access, rank);
    return hd_access_fill_idle(builder, access, choose_by_bits(&lookup, rank, 0, MOST_ELEMENTS));
}

static bool select_private(HdPassRun *run, LLVMValueRef function)
{
    bool has_local = false;
    HD_EACH_INSTRUCTION (instruction, LLVMGetEntryBasicBlock(function))
        has_local |= LLVMIsAAllocaInst(instruction) != NULL;
    if (!has_local)
        return false;
    const HdCfg *cfg = hd_cfg_build(run->arena, function);
    HdShapes *shapes = NULL;
    HdAccesses accesses = {0};
    HD_EACH (i, cfg->blocks) {
        HD_EACH_INSTRUCTION (instruction, cfg->blocks.items[i]->ref) {
            HdAccess access = {.call = instruction};
            if (LLVMIsALoadInst(instruction)) {
                access.replacement = select_scalar(run, instruction);
            } else if (hd_access_read(instruction, &access) && access.form == HD_ACCESS_SCATTERED) {
                shapes = shapes ? shapes : hd_shapes_of_addresses(run->arena, cfg, false);
                access.replacement = select_lanes(run, shapes, &access);
            }
            if (!access.replacement)
                continue;
            hd_remark(run, instruction, HD_AS_SELECTS,
                      "the local array is small, so selects choose among its elements");
            hd_push(run->arena, &accesses, access);
        }
    }
    return hd_access_replace_all(run->arena, accesses, function);
}

const HdPass hd_pass_select_private = {
    .name = "select-private",
    .summary = "turns indexed accesses of small local arrays into selects",
    .options = options,
    .option_count = HD_COUNT(options),
    .run_function = select_private,
};
